"""Estimates with known errors, from a normal population."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from veribayes import priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.normal.hierarchy import (
    Estimates,
    NormalHierarchy,
    spread_moments,
)
from veribayes.analytic.posteriors.normal.means import normal_means_posterior
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.base import column, group_labels, option
from veribayes.models.forms import Form
from veribayes.models.hierarchical import Hierarchical

MEAN_PRIORS = "flat, normal(mean, sd) or a fixed number"
SPREAD_PRIORS = "flat, half-normal(scale), half-cauchy(scale) or a fixed number"


@dataclass(frozen=True, eq=False, repr=False)
class NormalMeans(Hierarchical):
    """Estimates with known standard errors, each shrunk towards the others: a meta-analysis.

    ::

        mu ~ flat          tau ~ flat
        theta_j ~ N(mu, tau²)
        estimates_j ~ N(theta_j, se_j²)

    `exact().predictive()` is a new group's effect, and `predictive(se=10)` its estimate.

    Examples
    --------
    >>> from veribayes import datasets
    >>> schools = datasets.load("eight_schools")
    >>> model = NormalMeans(schools["estimate"], schools["se"], schools["school"])
    >>> model.exact()["mu"].interval()
    95% equal-tailed interval [-2.09022, 18.2181]
    """

    estimates: Any = column("numbers", "each group's estimate")
    se: Any = column("numbers", "each estimate's standard error")
    groups: Any = column("labels", "each group's name", None)
    mean_prior: Any = option("flat", f"of mu: {MEAN_PRIORS}")
    spread_prior: Any = option("flat", f"of tau: {SPREAD_PRIORS}")

    observed_name = "estimates"
    effect_name = "theta"
    mean_name, spread_name = "mu", "tau"

    def __post_init__(self) -> None:
        data = self._columns("estimates", "se", "groups")
        self._set(
            estimates=data.numbers("estimates"),
            se=data.positive("se"),
            groups=group_labels(data.labels("groups")),
            **population_priors(self.mean_prior, self.spread_prior),
        )
        require_proper(self.hierarchy, self.spread_prior, "groups")

    @cached_property
    def hierarchy(self) -> NormalHierarchy:
        return NormalHierarchy(self.estimates, self.se**2, self.mean_prior)

    def population(self, values: dict[str, Array]) -> Distribution:
        return self._normal_population(values)

    def unpooled(self) -> tuple[Array, Array]:
        return self.estimates, self.se

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return Normal(values["theta"], self.se)

    def _posterior(self) -> Posterior:
        return normal_means_posterior(self.hierarchy, self.labels, self.spread_prior)

    def _joint(self) -> Form:
        names = "estimates", "se", "mean_prior", "spread_prior"
        return Form(joint, {name: getattr(self, name) for name in names}, {"group": self.labels})

    def _reduced(self) -> Form:
        if isinstance(self.mean_prior, priors.Fixed) and isinstance(
            self.spread_prior, priors.Fixed
        ):
            return self._joint()
        arguments = {
            "estimates": self.hierarchy.summary,
            "typical": self.hierarchy.typical_spread(1),
        }
        return Form(
            reduced, arguments | {"mean_prior": self.mean_prior, "spread_prior": self.spread_prior}
        )


def population_priors(mean_prior: Any, spread_prior: Any) -> dict[str, Any]:
    """The priors of a normal population that two arguments stand for."""
    mean = priors.resolve("mean_prior", mean_prior, (priors.Normal, priors.Flat, priors.Fixed))
    spread = priors.resolve("spread_prior", spread_prior, (*priors.SPREADS, priors.Fixed))
    if isinstance(spread, priors.Fixed) and spread.value <= 0:
        raise InputError(f"A fixed spread_prior must be above zero, but is {spread.value:g}.")
    return {"mean_prior": mean, "spread_prior": spread}


def require_proper(hierarchy: NormalHierarchy, spread_prior: Any, units: str) -> None:
    if spread_moments(hierarchy.decay, spread_prior) < 0:
        count = int(hierarchy.informed.sum())
        raise InputError(
            f"The posterior is improper: a flat prior on the spread needs at least "
            f"{count - hierarchy.decay + 2} {units}, and there are {count}. "
            'Use a proper prior, such as spread_prior="half-cauchy(1)" with a scale in your units.'
        )


def population(
    names: tuple[str, str], estimates: Any, precisions: Any, *hyperpriors: Any
) -> tuple[Any, Any]:
    """The mean and the spread of a normal population, in a joint form."""
    import pytensor.tensor as pt

    from veribayes.models.graph import parts

    mean_prior, spread_prior = hyperpriors
    informed = (precisions > 0).sum()
    centre = (estimates * (precisions > 0)).sum() / informed
    typical = pt.sqrt(
        ((estimates - centre) ** 2 * (precisions > 0)).sum() / informed + 1 / precisions.max()
    )
    tau = parts.spread(names[1], spread_prior, typical)
    return parts.location(
        names[0], mean_prior, centre, typical / informed**0.5, tau / informed**0.5
    ), tau


def joint(estimates: Any, se: Any, mean_prior: Any, spread_prior: Any) -> None:
    import pymc as pm

    from veribayes.models.graph import coordinates

    mu, tau = population(("mu", "tau"), estimates, se**-2, mean_prior, spread_prior)
    given_data = coordinates.shrunken(estimates, se**-2)
    theta = pm.Normal("theta", mu, tau, dims="group", default_transform=given_data)
    pm.Normal("estimates", theta, se, observed=estimates, dims="group")


def reduced(estimates: Estimates, typical: Any, mean_prior: Any, spread_prior: Any) -> None:
    """estimates_j ~ N(mu, tau² + se_j²)."""
    import pytensor.tensor as pt

    from veribayes.models.graph import parts

    floor, groups = pt.sqrt(estimates.variances.min()), estimates.counts.sum()
    tau = parts.folded_spread("tau", spread_prior, floor, typical, groups)
    parts.population_mean(
        "mu", mean_prior, estimates.origin, estimates.pooled(tau, pt.ones(()), pt)
    )
