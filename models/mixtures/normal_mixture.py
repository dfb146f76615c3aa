"""A sample from two normal populations."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from veribayes import inputs, priors
from veribayes.analytic.distributions import Distribution, TwoNormals
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.mixtures import allocations
from veribayes.arrays import Array, Seed
from veribayes.errors import InputError
from veribayes.models.base import Model, column, option
from veribayes.models.forms import Form

MAX_ROWS = 1_000_000  # each gradient visits every row


@dataclass(frozen=True, eq=False, repr=False)
class NormalMixture(Model):
    """A sample from two normal populations, with no record of which point is from which.

    ::

        weight ~ Beta(2, 2)
        sigma2_k ~ scaled inverse-χ²(df, scale²)     mu_k ~ N(mean, sigma2_k / n)     mu_0 < mu_1
        x_i ~ weight · N(mu_0, sigma2_0) + (1 - weight) · N(mu_1, sigma2_1)

    The default prior has the sample's mean, n = 0.1, df = 5 and half the sample's sd
    for its scale. With `ordered=False` the components can swap, and the posterior has two modes
    however large the sample. The exact posterior is a sum of 2ⁿ terms, so it exists for up to 16
    points; `validation.calibrate` tests the sampler beyond that. `exact().predictive()` is a new
    observation.

    Examples
    --------
    >>> waits = [79, 54, 74, 62, 85, 55, 88, 85, 51, 85]
    >>> NormalMixture(waits).exact()["mu"].median().values.round()
    array([57., 83.])
    """

    x: Any = column("numbers", "the observations")
    prior: Any = option(
        None,
        "of each component: normal-inverse-chi2(mean, n, df, scale); data-scaled by default",
    )
    weight_prior: Any = option("beta(2, 2)", "of the first component's share: beta(a, a)")
    ordered: Any = option(True, "make the first component the one with the lower mean")

    observed_name = "x"

    def __post_init__(self) -> None:
        x = self._columns("x").numbers("x")
        inputs.whole("The number of points", len(x), 1, MAX_ROWS)
        if self.prior is None and np.ptp(x) == 0:
            raise InputError(
                "x is constant, so it gives the prior no scale. Choose one in your units, such as "
                'prior="normal-inverse-chi2(0, 0.1, 5, 1)".'
            )
        prior = (x.mean(), 0.1, 5, x.std(ddof=1) / 2) if self.prior is None else self.prior
        self._set(
            x=x,
            prior=priors.resolve("prior", prior, (priors.NormalInverseChi2,)),
            weight_prior=priors.resolve("weight_prior", self.weight_prior, (priors.Beta,)),
            ordered=inputs.choice("ordered", self.ordered, (True, False)),
        )
        inputs.number("The prior's mean", self.prior.mean)
        if self.weight_prior.a != self.weight_prior.b:
            raise InputError("weight_prior must treat the components alike, as beta(2, 2) does.")

    @property
    def without_exact(self) -> str | None:
        if len(self.x) <= allocations.MAX_POINTS:
            return None
        return (
            f"There is no exact reference for a mixture of more than {allocations.MAX_POINTS} "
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
        arguments = self.options() | {"x": self.x}
        return Form(
            build,
            arguments,
            {"component": allocations.COMPONENTS, "row": self.observed.indexes["row"]},
        )


@dataclass(frozen=True)
class _FirstAndGap:
    """The link of an ordered pair: the first, and the log of the gap to the second."""

    tie: Any  # the gap that stands in for none

    def forward(self, pair: Any) -> Any:
        import pytensor.tensor as pt

        # PyMC's samplers start with both at the prior's mean, so a tie must have a place.
        gap = pair[..., 1] - pair[..., 0]
        return pair[..., 1].set(pt.log(pt.switch(pt.eq(gap, 0), self.tie, gap)))

    def backward(self, line: Any) -> Any:
        return line[..., 1].set(line[..., 0] + line[..., 1].exp())

    def log_jac_det(self, line: Any) -> Any:
        return line * np.array([0.0, 1.0])


def build(x: Any, prior: Any, weight_prior: Any, ordered: bool) -> None:
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph import coordinates

    unit = pt.sqrt(x.var() + prior.scale**2)
    weight = pm.Beta("weight", weight_prior.a, weight_prior.b)
    sigma2 = pm.InverseGamma(
        "sigma2",
        prior.df / 2,
        prior.df * prior.scale**2 / 2,
        dims="component",
        default_transform=coordinates.near(2 * pt.log(unit / 2), 0.5, coordinates.LOG),
    )
    transform = coordinates.near(x.mean(), unit)
    if ordered:
        centre = pt.stack([x.mean() - unit, pt.log(1.5 * unit)])
        transform = coordinates.near(centre, pt.stack([unit / 2, 0.5]), _FirstAndGap(unit))
    mu = pm.Normal(
        "mu", prior.mean, pt.sqrt(sigma2 / prior.n), dims="component", default_transform=transform
    )
    if ordered:
        pm.Potential("half_of_the_prior", pt.log(pt.as_tensor(2.0, dtype="float64")))
    parameters = weight, mu[0], mu[1], sigma2[0] ** 0.5, sigma2[1] ** 0.5
    pm.CustomDist("x", *parameters, dist=_draw, logp=_logp, observed=x, dims="row")


# pm.NormalMixture is the same distribution, but takes five times as long to compile.
def _draw(weight: Any, mu0: Any, mu1: Any, sd0: Any, sd1: Any, size: Any) -> Any:
    import pymc as pm

    first = pm.Bernoulli.dist(weight, size=size)
    return pm.Normal.dist(pm.math.switch(first, mu0, mu1), pm.math.switch(first, sd0, sd1))


def _logp(x: Any, weight: Any, mu0: Any, mu1: Any, sd0: Any, sd1: Any) -> Any:
    import pymc as pm

    first = weight.log() + pm.logp(pm.Normal.dist(mu0, sd0), x)
    return pm.math.logaddexp(first, (1 - weight).log() + pm.logp(pm.Normal.dist(mu1, sd1), x))
