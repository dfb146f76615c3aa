"""The effect of a treatment in one trial."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.normal.conjugate import ARMS, treatment_effect_posterior
from veribayes.analytic.sufficient import Samples
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.base import column, option
from veribayes.models.forms import Form
from veribayes.models.normal.one_sample import conjugate_prior
from veribayes.models.normal.rows import NormalRows


@dataclass(frozen=True, eq=False, repr=False)
class TreatmentEffect(NormalRows):
    """The difference that a treatment makes to a numeric outcome.

    ::

        p(mu, delta, sigma²) ∝ 1/sigma²
        outcome_i ~ N(mu + delta · treated_i, sigma²)

    Under this prior the interval for `delta` is that of the pooled two-sample t-test.
    `exact().predictive()` is a new outcome in each arm.

    Examples
    --------
    >>> from veribayes import datasets
    >>> star = datasets.load("star_kindergarten")
    >>> TreatmentEffect(star["score"], star["small"]).exact()["delta"].interval()
    95% equal-tailed interval [9.10221, 18.6958]
    """

    outcome: Any = column("numbers", "each subject's outcome", None)
    treated: Any = column("arms", "each subject's arm", None)
    prior: Any = option(
        "reference",
        "reference (1/sigma^2), jeffreys or normal-inverse-chi2((mu, delta), (n, n), df, scale)",
    )

    observed_name = "outcome"

    def __post_init__(self) -> None:
        treated = self._read("treated").flags("treated")
        self._set(treated=treated, prior=conjugate_prior(self.prior, means=2))
        if isinstance(self.prior, priors.Power):
            example = "normal-inverse-chi2((0, 0), (1, 1), 1, 1)"
            remedy = f'Use a proper prior, such as prior="{example}" in your units.'
            n = self.arms.n
            if not n.all():
                raise InputError(
                    f"The posterior is improper: the {ARMS[n.argmin()]} arm is empty. {remedy}"
                )
            df = min(n.sum() - 2, n.sum() - 4 + self.prior.exponent)
            self._require_noise(df, self.arms.squares.sum(), " within the arms", remedy)

    @cached_property
    def arms(self) -> Samples:
        """The sufficient statistics of the control and the treated arm."""
        return self._samples(self.treated.astype(int), 2)

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        mu, delta, sigma = (values[name][..., None] for name in ("mu", "delta", "sigma"))
        return Normal(mu + delta * self.treated, sigma)

    def _posterior(self) -> Posterior:
        return treatment_effect_posterior(self.arms, self.prior)

    def _joint(self) -> Form:
        return self._form(self._rows, self.treated.astype(float), self._coords)

    def _reduced(self) -> Form:
        return self._form(self.arms, np.array([0.0, 1.0]), {})

    def _form(self, outcome: Any, treated: Array, coords: Any) -> Form:
        arguments = {"outcome": outcome, "treated": treated, "arms": self.arms, "prior": self.prior}
        if isinstance(self.prior, priors.NormalInverseChi2):
            arguments["prior"] = priors.InverseChi2(self.prior.df, self.prior.scale)
            arguments |= {"means": np.array(self.prior.mean), "precision": self.prior.precision}
        return Form(build, arguments, coords)


def build(
    outcome: Any, treated: Any, arms: Any, prior: Any, means: Any = None, precision: Any = None
) -> None:
    import pymc as pm

    from veribayes.models.graph import coordinates, parts

    n, mean, squares = arms.n, arms.mean, arms.squares.sum()
    if means is None:
        sigma = parts.noise("sigma", prior, squares, n.sum() - 2, power=0.5)
        delta = parts.flat("delta", mean[1] - mean[0], sigma * (1 / n).sum() ** 0.5)
        level = mean[0] + n[1] / n.sum() * (mean[1] - mean[0] - delta)
        mu = parts.flat("mu", level, sigma / n.sum() ** 0.5)
    else:
        # The bivariate normal prior, as delta and then mu given delta.
        slope = precision[0, 1] / precision[0, 0]
        worth = precision[1, 1] - precision[0, 1] * slope
        misfit = (
            n / (1 + n / precision[0, 0]) * (mean - means[0] - means[1] * np.array([0, 1])) ** 2
        ).sum()
        sigma = parts.noise("sigma", prior, squares + misfit, n.sum(), power=0.5)
        delta = pm.Normal(
            "delta",
            means[1],
            sigma / worth**0.5,
            default_transform=coordinates.updated(mean[1] - mean[0], n.prod() / n.sum() / worth),
        )
        mu = pm.Normal(
            "mu",
            means[0] - slope * (delta - means[1]),
            sigma / precision[0, 0] ** 0.5,
            default_transform=coordinates.updated(mean[0], n[0] / precision[0, 0]),
        )
    parts.normal_rows("outcome", mu + delta * treated, sigma, outcome)
