"""Rates of many groups that share an unknown Beta distribution."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Beta, Distribution
from veribayes.analytic.distributions.discrete import binomial
from veribayes.analytic.numerics.sums import compress
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.counts.beta_binomial import (
    BetaBinomialLikelihood,
    hierarchical_binomial_posterior,
)
from veribayes.arrays import Array
from veribayes.errors import InputError, Option
from veribayes.models.arguments import (
    Labels,
    Numbers,
    PriorOf,
    column,
    prior_option,
)
from veribayes.models.base import Clean, group_labels
from veribayes.models.forms import Form
from veribayes.models.geometry import hierarchies as geometry
from veribayes.models.hierarchical import Hierarchical
from veribayes.models.joint import hierarchies as joint
from veribayes.models.reduced import hierarchies as reduced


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

    successes: Numbers = column("counts", "successes in each group")
    trials: Numbers = column("counts", "trials in each group")
    groups: Labels = column("labels", "each group's name", None)
    mean_prior: PriorOf[priors.Beta] = prior_option(
        "beta(1, 1)", "of the mean rate: beta(a, b)", priors.Beta
    )
    spread_prior: PriorOf[priors.Spread] = prior_option(
        "flat",
        "of 1/sqrt(concentration): flat, half-normal(scale) or half-cauchy(scale)",
        *priors.SPREADS,
    )

    about = "Success rates of many groups, each shrunk towards the others"
    equations = (
        "alpha = concentration · mean",
        "beta = concentration · (1 - mean)",
        "theta_j ~ Beta(alpha, beta)",
        "successes_j ~ Binomial(trials_j, theta_j)",
    )
    glossary = {
        "mean": "average rate",
        "theta": "each group's rate",
        "concentration": "how alike the groups are",
    }
    observed_name, reduction, size_name = "successes", "trials", "trials"
    effect_name, effect_noun = "theta", "rate"
    mean_name, spread_name, spread_power = "mean", "concentration", -0.5

    def _clean(self) -> Clean:
        data = self._columns("successes", "trials", "groups")
        successes, trials = data.binomial("successes", "trials")
        groups = group_labels(data.labels("groups"))
        return {"successes": successes, "trials": trials, "groups": groups}

    def _check(self) -> None:
        mixed = (self.successes > 0) & (self.successes < self.trials)
        if not self.spread_prior.proper and not mixed.any():
            raise InputError(
                "The posterior is improper: no group has both successes and failures. "
                "Use a proper prior, such as ",
                Option("spread_prior", "half-normal(1)"),
                ".",
            )

    @property
    def _effect_in_words(self) -> str:
        return self.named("successes", "rate of {}", "rate")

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
        counts = {"successes": self.successes, "failures": self.trials - self.successes}
        return Form(
            joint.hierarchical_binomial,
            {"mean_prior": self.mean_prior, "spread_prior": self.spread_prior},
            {"group": self.labels},
            data={"y": self.successes, "trials": self.trials},
            geometry=Form(geometry.hierarchical_binomial, {**counts, "prior": self.mean_prior}),
        )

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
        return Form(reduced.hierarchical_binomial, tallies | arguments)
