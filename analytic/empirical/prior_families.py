"""Fitted Beta, Gamma and normal priors, each with the full model that it is compared with."""

from dataclasses import dataclass

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Beta, Gamma, Normal, NormalUpdate
from veribayes.analytic.empirical.empirical_bayes import FittedPrior
from veribayes.analytic.numerics.sums import distinct
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors import default_priors
from veribayes.analytic.posteriors.counts import beta_binomial, gamma_poisson
from veribayes.analytic.posteriors.normal.hierarchy import NormalHierarchy
from veribayes.analytic.posteriors.normal.means import normal_means_posterior
from veribayes.arrays import Array
from veribayes.errors import InputError


@dataclass(frozen=True, repr=False, eq=False)
class BetaPrior(FittedPrior):
    """Rates ~ Beta(`alpha`, `beta`), whose sum is the `concentration`."""

    mean: float
    concentration: float
    successes: Array
    trials: Array
    family = "Beta"

    @property
    def alpha(self) -> float:
        return self.mean * self.concentration if self.mean > 0 else 0.0

    @property
    def beta(self) -> float:
        return (1 - self.mean) * self.concentration if self.mean < 1 else 0.0

    @property
    def parameters(self) -> dict[str, float]:
        return {"alpha": self.alpha, "beta": self.beta, "mean": self.mean}

    @property
    def raw(self) -> Array:
        return _ratio(self.successes, self.trials)

    @property
    def _posterior(self) -> Beta:
        return Beta(self.alpha + self.successes, self.beta + (self.trials - self.successes))

    def _quantiles(self, tail: float) -> Array:
        # Beta quantiles are slow, and many groups have the same counts.
        (first, same), rates = distinct(self.successes, self.trials), self._posterior
        return Beta(rates.a[first], rates.b[first]).ppf(np.array([[tail], [1 - tail]]))[:, same]

    def _full(self) -> Posterior:
        likelihood = beta_binomial.BetaBinomialLikelihood(self.successes, self.trials)
        mean, spread = default_priors.binomial_priors(self.successes, self.trials)
        labels = self.labels.rename("group")
        return beta_binomial.hierarchical_binomial_posterior(likelihood, labels, mean, spread)


@dataclass(frozen=True, repr=False, eq=False)
class GammaPrior(FittedPrior):
    """Rates ~ Gamma(`shape`, `rate`); `scale` is 1 / `rate`."""

    mean: float
    shape: float
    counts: Array
    exposure: Array
    frequencies: Array
    family = "Gamma"

    @property
    def scale(self) -> float:
        return self.mean / self.shape

    @property
    def rate(self) -> float:
        return 1 / self.scale if self.scale else np.inf

    @property
    def parameters(self) -> dict[str, float]:
        return {"shape": self.shape, "rate": self.rate, "mean": self.mean}

    @property
    def raw(self) -> Array:
        return _ratio(self.counts, self.exposure)

    @property
    def _group_count(self) -> int:
        return int(self.frequencies.sum())

    @property
    def _posterior(self) -> Gamma:
        return Gamma(self.shape + self.counts, self.rate + self.exposure)

    def _full(self) -> Posterior:
        likelihood = gamma_poisson.GammaPoissonLikelihood(
            self.counts, self.exposure, self.frequencies
        )
        mean_prior = default_priors.poisson_mean(self.counts, self.exposure)
        return gamma_poisson.hierarchical_poisson_posterior(
            likelihood, self.labels.rename("group"), mean_prior, priors.HalfCauchy(1)
        )


@dataclass(frozen=True, repr=False, eq=False)
class NormalPrior(FittedPrior):
    """Effects ~ N(`mu`, `tau`²)."""

    mu: float
    tau: float
    estimates: Array
    se: Array
    family = "normal"

    @property
    def parameters(self) -> dict[str, float]:
        return {"mean": self.mu, "tau": self.tau}

    @property
    def raw(self) -> Array:
        return self.estimates

    @property
    def _posterior(self) -> Normal:
        return NormalUpdate(self.mu, self.tau**2, self.estimates, self.se**2)

    def _full(self) -> Posterior:
        if len(self.se) < 3:
            raise InputError("With two groups, the full fit needs a proper prior on tau.")
        means = NormalHierarchy(self.estimates, self.se**2, priors.Flat())
        spread = default_priors.normal_spread(self.estimates, self.se)
        return normal_means_posterior(means, self.labels.rename("group"), spread)


def _ratio(counts: Array, sizes: Array) -> Array:
    return counts / np.where(sizes > 0, sizes, np.nan)
