"""Event rates of many groups that share an unknown Gamma distribution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Distribution, Gamma
from veribayes.analytic.distributions.discrete import poisson
from veribayes.analytic.numerics.sums import Tally
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.gamma_poisson import (
    GammaPoissonLikelihood,
    hierarchical_poisson_posterior,
    wide_mean_prior,
)
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.base import column, group_labels, option
from veribayes.models.forms import Form
from veribayes.models.hierarchical import Hierarchical


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalPoisson(Hierarchical):
    """Event rates of many groups, each shrunk towards the others.

    ::

        mean ~ Gamma(1/2, with a mean ten times the largest observed rate)
        1/√shape ~ half-Cauchy(1)
        rate_j ~ Gamma(shape, shape / mean)
        counts_j ~ Poisson(rate_j · exposure_j)

    1/√shape is the rates' coefficient of variation. The shape has no posterior mean, so read its
    median. With `frequencies`, a row stands for that many groups, and `rate` is that of one of
    them. `exact().predictive()` is a new group's rate.

    Examples
    --------
    >>> from veribayes import datasets
    >>> claims = datasets.load("insurance_claims")
    >>> exact = HierarchicalPoisson(claims["claims"], frequencies=claims["policyholders"]).exact()
    >>> exact["rate"].mean().values[:4].round(2)
    array([0.16, 0.4 , 0.63, 0.86])
    """

    counts: Any = column("counts", "events in each group")
    exposure: Any = column("numbers", "each group's time or size at risk; 1 by default", None)
    groups: Any = column("labels", "each group's name", None)
    frequencies: Any = column("counts", "for a frequency table: the groups like each row", None)
    mean_prior: Any = option(None, "of the mean rate: gamma(shape, rate); a wide one by default")
    spread_prior: Any = option(
        "half-cauchy(1)", "of 1/sqrt(shape): half-normal(scale) or half-cauchy(scale)"
    )

    observed_name = "counts"
    effect_name = "rate"
    mean_name, spread_name, spread_power = "mean", "shape", -0.5

    def __post_init__(self) -> None:
        data = self._columns("counts", "exposure", "groups", "frequencies")
        counts, ones = data.counts("counts"), np.ones(len(data))
        exposure = ones if self.exposure is None else data.numbers("exposure")
        data.require("exposure", exposure >= 0, "not be negative")
        data.require(
            "exposure", (exposure > 0) | (counts == 0), "be above zero where there are events"
        )
        frequencies = ones if self.frequencies is None else data.counts("frequencies")
        data.require("frequencies", frequencies > 0, "be at least 1")
        if not exposure.any():
            raise InputError("exposure is zero in every row, so the data say nothing about rates.")
        mean_prior = (
            wide_mean_prior(counts, exposure) if self.mean_prior is None else self.mean_prior
        )
        self._set(
            counts=counts,
            exposure=exposure,
            groups=group_labels(data.labels("groups")),
            frequencies=frequencies,
            mean_prior=priors.resolve("mean_prior", mean_prior, (priors.Gamma,)),
            spread_prior=priors.resolve("spread_prior", self.spread_prior, priors.SPREADS[1:]),
        )

    def population(self, values: dict[str, Array]) -> Distribution:
        return Gamma(values["shape"][..., None], (values["shape"] / values["mean"])[..., None])

    def unpooled(self) -> tuple[Array, Array]:
        exposure = np.where(self.exposure > 0, self.exposure, np.nan)
        return self.counts / exposure, np.sqrt(self.counts + 0.5) / exposure

    @property
    def _frequency_table(self) -> bool:
        return bool((self.frequencies > 1).any())

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return poisson(values["rate"] * self.exposure)

    @cached_property
    def _marginal(self) -> GammaPoissonLikelihood:
        return GammaPoissonLikelihood(self.counts, self.exposure, self.frequencies)

    def _posterior(self) -> Posterior:
        return hierarchical_poisson_posterior(
            self._marginal, self.labels, self.mean_prior, self.spread_prior
        )

    def _joint(self) -> Form:
        names = "counts", "exposure", "mean_prior", "spread_prior"
        arguments = {name: getattr(self, name) for name in names}
        arguments["others"] = self.frequencies - 1 if self._frequency_table else None
        return Form(joint, arguments, {"group": self.labels})

    def _reduced(self) -> Form:
        exposures, groups, events = self._marginal.by_exposure
        rates = (self.counts + 0.5)[self.exposure > 0] / self.exposure[self.exposure > 0]
        arguments = {
            "tally": self._marginal.tally,
            "exposures": exposures,
            "groups": groups,
            "events": events,
            "floor": (self.counts.max() + 1) ** -0.5,
            "typical": min(rates.std() / rates.mean(), 1),
            "mean_prior": self.mean_prior,
            "spread_prior": self.spread_prior,
        }
        return Form(reduced, arguments)


def joint(counts: Any, exposure: Any, mean_prior: Any, spread_prior: Any, others: Any) -> None:
    """`others` counts the further groups that a row of a frequency table stands for."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph import coordinates, families, parts

    shape = parts.concentration("shape", spread_prior)
    pooled = (counts.sum() + mean_prior.shape) / (exposure.sum() + mean_prior.rate)
    about_pooled = coordinates.near(pt.log(pooled), 1.0, coordinates.LOG)
    mean = pm.Gamma("mean", mean_prior.shape, mean_prior.rate, default_transform=about_pooled)
    given_data = coordinates.Standardised(
        lambda a, scale: (pt.log((a + counts) / (1 / scale + exposure)), (a + counts) ** -0.5),
        coordinates.LOG,
    )
    rate = families.Gamma("rate", shape, shape / mean, dims="group", default_transform=given_data)
    pm.Poisson("counts", rate * exposure, observed=counts, dims="group")
    if others is not None:
        each = pm.logp(pm.NegativeBinomial.dist(mu=mean * exposure, alpha=shape), counts)
        pm.Potential("other_groups", (others * each).sum())


def reduced(
    tally: Tally,
    exposures: Any,
    groups: Any,
    events: Any,
    floor: Any,
    typical: Any,
    mean_prior: Any,
    spread_prior: Any,
) -> None:
    """The negative binomial likelihood. `groups` and `events` are the totals at each exposure."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph import parts

    spread = parts.folded_spread("spread", spread_prior, floor, typical, groups.sum())
    shape = pm.Deterministic("shape", spread**-2)
    a, b = mean_prior.shape, mean_prior.rate
    pooled = (a + events.sum()) / (b + (groups * exposures).sum())
    worth = 1 / (1 + pooled * exposures / (shape + 0.1))  # of an event, at each exposure
    seen = a + (worth * events).sum()
    centre = pt.log(seen / (b + (worth * groups * exposures).sum()))
    log_mean = parts.flat("log_mean", centre, seen**-0.5)
    mean = pm.Deterministic("mean", pt.exp(log_mean))
    dilution = ((events + shape * groups) * pt.log1p(mean * exposures / shape)).sum()
    pm.Potential("mean_prior", a * log_mean - b * mean)
    pm.Potential(
        "likelihood", events.sum() * log_mean + tally.log_rising_excess(shape, pt) - dilution
    )
