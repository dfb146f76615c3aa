"""Rates of many groups that share an unknown Beta distribution."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Beta, Distribution
from veribayes.analytic.distributions.discrete import binomial
from veribayes.analytic.numerics.sums import Tally, compress
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.beta_binomial import (
    BetaBinomialLikelihood,
    hierarchical_binomial_posterior,
)
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.models.base import column, group_labels, option
from veribayes.models.forms import Form
from veribayes.models.hierarchical import Hierarchical


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalBinomial(Hierarchical):
    """Success rates of many groups, each shrunk towards the others.

    ::

        mean ~ Beta(1, 1)          1/√concentration ~ flat
        alpha = concentration · mean          beta = concentration · (1 - mean)
        theta_j ~ Beta(alpha, beta)
        successes_j ~ Binomial(trials_j, theta_j)

    The default hyperprior is p(α, β) ∝ (α + β)^(-5/2). The concentration, α and β have no posterior
    mean, so read their medians. `exact().predictive()` is a new group's rate, and
    `predictive(trials=20)` its successes.

    Examples
    --------
    >>> from veribayes import datasets
    >>> rats = datasets.load("rat_tumours")
    >>> model = HierarchicalBinomial(rats["tumours"], rats["rats"], rats["experiment"])
    >>> model.exact()["mean"].interval()
    95% equal-tailed interval [0.119223, 0.171963]
    """

    successes: Any = column("counts", "successes in each group")
    trials: Any = column("counts", "trials in each group")
    groups: Any = column("labels", "each group's name", None)
    mean_prior: Any = option("beta(1, 1)", "of the mean rate: beta(a, b)")
    spread_prior: Any = option(
        "flat", "of 1/sqrt(concentration): flat, half-normal(scale) or half-cauchy(scale)"
    )

    observed_name = "successes"
    effect_name = "theta"
    mean_name, spread_name, spread_power = "mean", "concentration", -0.5

    def __post_init__(self) -> None:
        data = self._columns("successes", "trials", "groups")
        successes, trials = data.binomial("successes", "trials")
        self._set(
            successes=successes,
            trials=trials,
            groups=group_labels(data.labels("groups")),
            mean_prior=priors.resolve("mean_prior", self.mean_prior, (priors.Beta,)),
            spread_prior=priors.resolve("spread_prior", self.spread_prior, priors.SPREADS),
        )
        mixed = (successes > 0) & (successes < trials)
        if isinstance(self.spread_prior, priors.Flat) and not mixed.any():
            raise InputError(
                "The posterior is improper: no group has both successes and failures. "
                'Use a proper prior, such as spread_prior="half-normal(1)".'
            )

    def population(self, values: dict[str, Array]) -> Distribution:
        return Beta(values["alpha"][..., None], values["beta"][..., None])

    def unpooled(self) -> tuple[Array, Array]:
        trials = np.where(self.trials > 0, self.trials, np.nan)
        eased = (self.successes + 1) / (trials + 2)  # so that a rate of 0 or 1 has an error
        return self.successes / trials, np.sqrt(eased * (1 - eased) / trials)

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return binomial(self.trials, values["theta"])

    @cached_property
    def _marginal(self) -> BetaBinomialLikelihood:
        return BetaBinomialLikelihood(self.successes, self.trials)

    def _posterior(self) -> Posterior:
        return hierarchical_binomial_posterior(
            self._marginal, self.labels, self.mean_prior, self.spread_prior
        )

    def _joint(self) -> Form:
        names = "successes", "trials", "mean_prior", "spread_prior"
        return Form(joint, {name: getattr(self, name) for name in names}, {"group": self.labels})

    def _reduced(self) -> Form:
        outcomes = np.stack([self.successes, self.trials - self.successes])
        sizes, (hits, misses) = compress(np.maximum(self.trials, 1), outcomes)
        tallies = dict(
            zip(["successes", "failures", "trials"], self._marginal.tallies, strict=True)
        )
        rates = (self.successes + 0.5) / (self.trials + 1)
        arguments = {
            "sizes": sizes,
            "hits": hits,
            "misses": misses,
            "groups": float(len(rates)),
            "typical": rates.std() / np.sqrt(rates.mean() * (1 - rates.mean())),
            "mean_prior": self.mean_prior,
            "spread_prior": self.spread_prior,
        }
        return Form(reduced, tallies | arguments)


def joint(successes: Any, trials: Any, mean_prior: Any, spread_prior: Any) -> None:
    import pymc as pm

    from veribayes.models.graph import coordinates, families, parts

    failures = trials - successes
    concentration = parts.concentration("concentration", spread_prior)
    mean = pm.Beta("mean", mean_prior.a, mean_prior.b)
    alpha = pm.Deterministic("alpha", concentration * mean)
    beta = pm.Deterministic("beta", concentration * (1 - mean))
    given_data = coordinates.Standardised(
        lambda a, b: coordinates.beta_frame(a + successes, b + failures), coordinates.LOGIT
    )
    theta = families.Beta("theta", alpha, beta, dims="group", default_transform=given_data)
    pm.Binomial("successes", trials.astype("int64"), theta, observed=successes, dims="group")


def reduced(
    successes: Tally,
    failures: Tally,
    trials: Tally,
    sizes: Any,
    hits: Any,
    misses: Any,
    groups: Any,
    typical: Any,
    mean_prior: Any,
    spread_prior: Any,
) -> None:
    """The beta-binomial likelihood. `hits` and `misses` are the totals for groups of each size."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.graph import coordinates, parts

    spread = parts.folded_spread("spread", spread_prior, sizes.max() ** -0.5, typical, groups)
    concentration = pm.Deterministic("concentration", spread**-2)
    worth = (concentration + 1) / (concentration + sizes)  # of a trial, in a group of each size
    a, b = mean_prior.a, mean_prior.b
    logit = parts.flat(
        "logit_mean", *coordinates.beta_frame(a + (worth * hits).sum(), b + (worth * misses).sum())
    )
    mean, rest = pm.Deterministic("mean", pt.sigmoid(logit)), pt.sigmoid(-logit)
    alpha = pm.Deterministic("alpha", concentration * mean)
    beta = pm.Deterministic("beta", concentration * rest)
    pm.Potential(
        "likelihood",
        (a + hits.sum()) * pt.log(mean)
        + (b + misses.sum()) * pt.log(rest)
        + successes.log_rising_excess(alpha, pt)
        + failures.log_rising_excess(beta, pt)
        - trials.log_rising_excess(concentration, pt),
    )
