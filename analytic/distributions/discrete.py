"""Distributions of counts and of indicators, on bare arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from scipy import special

from veribayes.analytic.distributions.base import Distribution, Shape
from veribayes.analytic.distributions.continuous import Gamma
from veribayes.analytic.distributions.mixture import Mixture
from veribayes.analytic.numerics.links import LOG
from veribayes.analytic.numerics.special import beta_cdf, gamma_tail, log_rising_excess
from veribayes.arrays import Array, Frozen


@dataclass(frozen=True)
class ScipyCounts(Distribution):
    """A family of `scipy.stats`. Every fit needs its CDF and moments, which avoid a slow import."""

    family: str
    parameters: tuple[Array, ...]
    moments: tuple[Array, Array]
    cdf_of_count: Callable[[Array], Array]
    discrete = True

    @cached_property
    def _frozen(self) -> Frozen:
        return getattr(scipy.stats, self.family)(*self.parameters)

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, float(np.max(self._frozen.support()[1]))

    def logpdf(self, x: Array | float) -> Array:
        return self._frozen.logpmf(x)

    def cdf(self, x: Array | float) -> Array:
        return np.where(x < 0, 0, self.cdf_of_count(np.floor(np.maximum(x, 0))))

    def ppf(self, q: Array | float) -> Array:
        return np.maximum(self._frozen.ppf(q), 0)

    def mean(self) -> Array:
        return self.moments[0]

    def var(self) -> Array:
        return self.moments[1]

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self._frozen.rvs(shape, random_state=rng)


def binomial(trials: Array, rate: Array) -> Distribution:
    def cdf(k: Array) -> Array:
        return np.where(k < trials, 1 - beta_cdf(k + 1, np.maximum(trials - k, 1), rate), 1)

    mean = trials * rate
    return ScipyCounts("binom", (trials.astype(np.int64), rate), (mean, mean * (1 - rate)), cdf)


def poisson(mean: Array) -> Distribution:
    def cdf(k: Array) -> Array:
        return gamma_tail(k + 1, mean, upper=True)

    return ScipyCounts("poisson", (mean,), (mean, mean), cdf)


class Counts(Distribution):
    """A count from zero up, given by the probability of each value."""

    discrete = True

    def __init__(self, probabilities: Array) -> None:
        self._probabilities = probabilities / probabilities.sum()
        self._cumulative = np.concatenate([[0], np.cumsum(self._probabilities[:-1]), [1]])
        self._values = np.arange(len(probabilities))

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, float(self._values[-1])

    def logpdf(self, x: Array | float) -> Array:
        nearest = np.clip(x, *self.support).astype(int)
        with np.errstate(divide="ignore"):
            return np.log(np.where(nearest == x, self._probabilities[nearest], 0))

    def cdf(self, x: Array | float) -> Array:
        return self._cumulative[np.searchsorted(self._values, x, side="right")]

    def ppf(self, q: Array | float) -> Array:
        return np.searchsorted(self._cumulative[1:], q).clip(max=self._values[-1]).astype(float)

    def mean(self) -> Array:
        return self._probabilities @ self._values

    def var(self) -> Array:
        return self._probabilities @ (self._values - self.mean()) ** 2


class GammaPoisson(Distribution):
    """The events in some `exposure`, whose rate is a mixture of Gammas: negative binomials."""

    discrete = True
    link = LOG

    def __init__(self, rate: Mixture, exposure: float) -> None:
        gammas = rate.components(np.zeros(1, int))
        assert isinstance(gammas, Gamma)
        self._rate, self._exposure, self.error = rate, exposure, rate.error
        self._shape, self._odds = gammas.shape.ravel(), exposure / gammas.rate.ravel()

    def logpdf(self, x: Array | float) -> Array:
        possible = (x >= 0) & (x == np.floor(x)) & np.isfinite(x)
        k, shape, odds = np.where(possible, x, 0)[..., None], self._shape, self._odds
        logs = log_rising_excess(shape, k) + k * np.log(shape * odds) - special.gammaln(k + 1)
        total = special.logsumexp(logs - (shape + k) * np.log1p(odds), -1, self._rate.weights)
        return np.where(possible, total, -np.inf)

    def cdf(self, x: Array | float) -> Array:
        k = np.floor(np.clip(x, 0, 1e100))[..., None]
        above = beta_cdf(k + 1, self._shape, self._odds / (1 + self._odds)) @ self._rate.weights
        return np.where(x < 0, 0, 1 - above.clip(0, 1))

    def ppf(self, q: Array | float) -> Array:
        """By doubling, then bisection."""
        low, high = np.full(np.shape(q), -1.0), np.where(q == 1, np.inf, 0)
        while (short := (self.cdf(high) < q) & (high < 1e100)).any():
            low, high = np.where(short, [high, 2 * high + 1], [low, high])
        while ((low < (middle := np.floor((low + high) / 2))) & (middle < high)).any():
            low, high = np.where(self.cdf(middle) < q, [middle, high], [low, middle])
        return np.maximum(high, 0)

    def mean(self) -> Array:
        return self._exposure * self._rate.mean()

    def var(self) -> Array:
        return self.mean() + self._exposure**2 * self._rate.var()

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        part = rng.choice(len(self._shape), shape, p=self._rate.weights)
        return rng.poisson(rng.gamma(self._shape[part], self._odds[part]).clip(max=1e18))


@dataclass(frozen=True)
class Indicators(Distribution):
    """One with probability `p`, and otherwise zero."""

    p: Array
    discrete = True

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def logpdf(self, x: Array | float) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.p * (x == 1) + (1 - self.p) * (x == 0))

    def cdf(self, x: Array | float) -> Array:
        return np.where(x >= 1, 1, (1 - self.p) * (x >= 0))

    def ppf(self, q: Array | float) -> Array:
        return np.asarray(q > 1 - self.p, dtype=float)

    def mean(self) -> Array:
        return self.p

    def var(self) -> Array:
        return self.p * (1 - self.p)
