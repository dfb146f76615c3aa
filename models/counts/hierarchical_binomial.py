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
from veribayes.analytic.posteriors.counts.dispersion import checked_dispersion
from veribayes.analytic.posteriors.default_priors import UNIFORM, binomial_priors
from veribayes.analytic.rankings.effects import Records
from veribayes.arrays import Array
from veribayes.errors import InputError, Option
from veribayes.models.arguments import Labels, Numbers, PriorOf, column, prior_option
from veribayes.models.base import Clean, group_labels
from veribayes.models.counts.summed import SummedCounts
from veribayes.models.forms import Form
from veribayes.models.geometry import hierarchies as geometry
from veribayes.models.joint import hierarchies as joint
from veribayes.models.reduced import hierarchies as reduced


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalBinomial(SummedCounts):
    """Success rates of many groups, each shrunk towards the others.

    ::

        mean ~ Beta(a, b)          1/√concentration ~ flat or half-normal
        alpha = concentration · mean          beta = concentration · (1 - mean)
        theta_j ~ Beta(alpha, beta)
        successes_j ~ Binomial(trials_j, theta_j)

    Flat priors on both are p(α, β) ∝ (α + β)^(-5/2). They are the default unless the outcome is
    rare or the groups are few, which get Beta(½, ½) and a half-normal scaled to the rate. The
    concentration, α and β have no posterior mean, so read their medians.

    `exact().predictive()` is a new group's rate, and `predictive(trials=20)` its successes. With
    `group=`, both are of a group in the data.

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
        None,
        "of the mean rate: beta(a, b); by default uniform, or beta(0.5, 0.5) beside the default "
        "half-normal",
        priors.Beta,
    )
    spread_prior: PriorOf[priors.Spread] = prior_option(
        None,
        "of 1/sqrt(concentration): flat, half-normal(scale) or half-cauchy(scale); by default "
        "flat, unless the outcome is rare or the groups are few",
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
    effect_name, case_mix_columns = "theta", ("successes", "trials")
    mean_name, spread_name, spread_power = "mean", "concentration", -0.5

    def _clean(self) -> Clean:
        data = self._columns("successes", "trials", "groups")
        successes, trials = data.binomial("successes", "trials")
        mean_prior, spread_prior = UNIFORM, self.spread_prior
        if spread_prior is None:
            dispersion = checked_dispersion(self.dispersion)
            mean_prior, spread_prior = binomial_priors(*np.divide([successes, trials], dispersion))
        return {
            "successes": successes,
            "trials": trials,
            "groups": group_labels(data.labels("groups")),
            "mean_prior": self.mean_prior or mean_prior,
            "spread_prior": spread_prior,
        }

    def _check(self) -> None:
        super()._check()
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

    def records(self) -> Records:
        return Records.of_counts(self.successes, self.trials, "binomial", None, self.dispersion)

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        return binomial(self.trials, values["theta"])

    @cached_property
    def _marginal(self) -> BetaBinomialLikelihood:
        return BetaBinomialLikelihood(
            self.successes / self.dispersion, self.trials / self.dispersion
        )

    def _posterior(self) -> Posterior:
        return hierarchical_binomial_posterior(
            self._marginal, self.labels, self.mean_prior, self.spread_prior
        )

    def _joint(self) -> Form:
        successes, trials = self._marginal.successes, self._marginal.trials
        counts = {"successes": successes, "failures": trials - successes}
        return Form(
            joint.hierarchical_binomial,
            {
                "mean_prior": self.mean_prior,
                "spread_prior": self.spread_prior,
                "power": self._power,
            },
            {"group": self.labels},
            data={"y": self.successes, "trials": self.trials},
            geometry=Form(geometry.hierarchical_binomial, {**counts, "prior": self.mean_prior}),
        )

    def _reduced(self) -> Form:
        successes, trials = self._marginal.successes, self._marginal.trials
        outcomes = np.stack([successes, trials - successes])
        sizes, (hits, misses) = compress(np.maximum(trials, 1), outcomes)
        tallies = dict(
            zip(["successes", "failures", "trials"], self._marginal.tallies, strict=True)
        )
        rates = (successes + 0.5) / (trials + 1)
        arguments = {
            "sizes": sizes,
            "hits": hits,
            "misses": misses,
            "groups": float(len(rates)),
            "typical": rates.std() / np.sqrt(rates.mean() * (1 - rates.mean())),
            "mean_prior": self.mean_prior,
            "spread_prior": self.spread_prior,
        }
        acceptance = 0.99 if len(rates) <= 6 else 0.8  # a few groups leave a funnel
        return Form(reduced.hierarchical_binomial, tallies | arguments, target_accept=acceptance)
