"""P-values that follow Beta(α, 1), with a Gamma prior on α."""

from dataclasses import dataclass

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Distribution, Gamma
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics.links import LOG, LOGIT
from veribayes.analytic.numerics.special import log_rising_excess
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.analytic.quadrature.density import integrate
from veribayes.arrays import Array


@dataclass(frozen=True)
class PowerFunction(Distribution):
    """Beta(α, 1), whose CDF is a power."""

    alpha: Array
    link = LOGIT

    def logpdf(self, x: Array | float) -> Array:
        return np.log(self.alpha) + (self.alpha - 1) * np.log(x)

    def cdf(self, x: Array | float) -> Array:
        return x**self.alpha

    def ppf(self, q: Array | float) -> Array:
        return q ** (1 / self.alpha)

    def mean(self) -> Array:
        return self.alpha / (self.alpha + 1)

    def var(self) -> Array:
        return self.mean() / (self.alpha + 1) / (self.alpha + 2)


@dataclass(frozen=True)
class NextPValue(Distribution):
    """A p-value from Beta(α, 1), where α ~ Gamma(shape, rate)."""

    shape: float
    rate: float
    link = LOGIT

    def logpdf(self, x: Array | float) -> Array:
        inside = (x > 0) & (x <= 1)
        log_x = np.log(np.where(inside, x, 1))
        decay = (self.shape + 1) * np.log1p(-log_x / self.rate)
        return np.where(inside, np.log(self.shape / self.rate) - decay - log_x, -np.inf)

    def cdf(self, x: Array | float) -> Array:
        return np.exp(-self.shape * np.log1p(-LOG.to_line(np.minimum(x, 1)) / self.rate))

    def ppf(self, q: Array | float) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(-self.rate * np.expm1(-LOG.to_line(q) / self.shape))

    def mean(self) -> Array:
        return self._moment(1)

    def var(self) -> Array:
        return self._moment(2) - self._moment(1) ** 2

    def _moment(self, order: int) -> Array:
        """Given α, the moment is α / (α + order)."""
        alpha = Gamma(self.shape, self.rate)
        weighted = integrate(
            lambda t: alpha.logpdf(np.exp(t)) + 2 * t - np.log(np.exp(t) + order),
            np.log(self.shape / self.rate),
            self.shape**-0.5,
        )
        return np.exp(weighted.log_mass)


def p_values_posterior(p: Array, prior: priors.Gamma) -> Posterior:
    """Each -log p is exponential with the rate α, so the Gamma prior is conjugate."""
    count, total = len(p), float(-np.log(p).sum())
    shape, rate = prior.shape + count, prior.rate + total

    def log_evidence() -> float:
        gammas = log_rising_excess(prior.shape, count) + count * np.log(prior.shape / rate)
        return float(gammas - prior.shape * np.log1p(total / prior.rate) + total)

    return Posterior(
        {"alpha": Variable(lambda: Gamma(shape, rate))},
        lambda: Marginal("p", NextPValue(shape, rate)),
        log_evidence,
        priors.Gamma(shape, rate),
    )
