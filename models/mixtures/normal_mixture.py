"""A sample from two normal populations."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from veribayes import inputs, priors
from veribayes.analytic.distributions import Distribution, TwoNormals
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.default_priors import mixture_component
from veribayes.analytic.posteriors.mixtures import allocations
from veribayes.arrays import Array, Seed
from veribayes.errors import InputError, Option
from veribayes.models import wording
from veribayes.models.arguments import Numbers, PriorOf, column, option, prior_option
from veribayes.models.base import Clean, Model, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import mixtures as geometry
from veribayes.models.joint import mixtures as joint
from veribayes.models.reduced import mixtures as reduced

MAX_ROWS = 1_000_000  # each gradient visits every row


@dataclass(frozen=True, eq=False, repr=False)
class NormalMixture(Model):
    """A sample from two normal populations, with no record of which point is from which.

    ::

        weight ~ Beta(1, 1)
        sigma2_k ~ scaled inverse-χ²(df, scale²)     mu_k ~ N(mean, sigma2_k / n)     mu_0 < mu_1
        x_i ~ weight · N(mu_0, sigma2_0) + (1 - weight) · N(mu_1, sigma2_1)

    The default prior has the sample's mean, df = 2, and the scale of the sample's densest stretch.
    With `ordered=False` the components can swap, and the posterior has two modes
    however large the sample. The exact posterior is a sum of 2ⁿ terms, so it exists for up to 16
    points. Beyond that, a fit is checked against a reference by importance sampling.
    `exact().predictive()` is a new observation.

    Examples
    --------
    >>> waits = [79, 54, 74, 62, 85, 55, 88, 85, 51, 85]
    >>> NormalMixture(waits).exact()["mu"].median().values.round()
    array([57., 83.])
    """

    x: Numbers = column("numbers", "the observations")
    prior: PriorOf[priors.NormalInverseChi2] = prior_option(
        None,
        "of each component: normal-inverse-chi2(mean, n, df, scale); data-scaled by default",
        priors.NormalInverseChi2,
    )
    weight_prior: PriorOf[priors.Beta] = prior_option(
        "beta(1, 1)", "of the first component's share: beta(a, a)", priors.Beta
    )
    ordered: bool = option(True, "make the first component the one with the lower mean")

    about = "A sample from two normal populations"
    equations = ("x_i ~ weight · N(mu_0, sigma2_0) + (1 - weight) · N(mu_1, sigma2_1)",)
    glossary = {"weight": "first component's share", "mu": "means", "sigma2": "variances"}
    observed_name = "x"

    def _clean(self) -> Clean:
        x = self._columns("x").numbers("x")
        inputs.whole("The number of points", len(x), 1, MAX_ROWS)
        if self.prior is None and np.ptp(x) == 0:
            raise InputError(
                "x is constant, so it gives the prior no scale. Choose one in your units, such as ",
                Option("prior", "normal-inverse-chi2(0, 0.1, 5, 1)"),
                ".",
            )
        return {
            "x": x,
            "prior": self.prior or mixture_component(x),
            "ordered": inputs.choice("ordered", self.ordered, (True, False)),
        }

    def _check(self) -> None:
        inputs.number("The prior's mean", self.prior.mean)
        if self.weight_prior.a != self.weight_prior.b:
            raise InputError("weight_prior must treat the components alike, as beta(2, 2) does.")

    def variable_priors(self) -> dict[str, priors.Prior]:
        return {"weight": self.weight_prior, "mu": self.prior.of_mean(), "sigma2": self.prior}

    def subjects(self) -> dict[str, str]:
        return {"weight": "The first component's share"}

    def vectors(self) -> list[str]:
        return ["mu", "sigma2"]

    def answer(self, summary: pd.DataFrame) -> str:
        mean = "the mean" + self.named("x", " of {}")
        return f"{super().answer(summary)} {wording.extremes(mean, summary, 'mu', 'component')}"

    @property
    def without_exact(self) -> str | None:
        if len(self.x) <= allocations.MAX_POINTS:
            return None
        return (
            f"There is no exact posterior for a mixture of more than {allocations.MAX_POINTS} "
            f"points, and x has {len(self.x):,}."
        )

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return TwoNormals(
            values["weight"][..., None],
            values["mu"][..., None, :],
            values["sigma2"][..., None, :] ** 0.5,
        )

    def sample_prior(self, draws: int = 1000, seed: Seed = None) -> xr.DataTree:
        tree = super().sample_prior(draws, seed)  # forward sampling ignores the order
        if self.ordered:
            values = {name: array.to_numpy() for name, array in tree["prior"].items()}
            for name, array in allocations.relabelled(values).items():
                tree["prior"][name].data[...] = array
        return tree

    def _posterior(self) -> Posterior:
        return allocations.mixture_posterior(
            allocations.Allocations(self.x, self.prior, self.weight_prior.a, self.ordered)
        )

    def _joint(self) -> Form:
        return Form(
            joint.normal_mixture,
            self.options(),
            {"component": allocations.COMPONENTS, **rows_of(self.x)},
            data={"y": self.x},
            geometry=Form(geometry.normal_mixture, {**self._scale, "ordered": self.ordered}),
        )

    def _reduced(self) -> Form:
        if not self.ordered:
            return self._joint()
        arguments = {"x": self.x, "prior": self.prior, "weight_prior": self.weight_prior}
        return Form(reduced.unordered_mixture, arguments | self._scale, unpack=reduced.in_order)

    @property
    def _scale(self) -> dict[str, float]:
        return {"mean": self.x.mean(), "unit": np.hypot(self.x.std(), self.prior.scale)}
