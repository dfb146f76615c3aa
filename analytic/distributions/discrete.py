"""Distributions of counts and of indicators, on bare arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from veribayes.analytic.distributions.continuous import Distribution, FromScipy
from veribayes.analytic.numerics.special import beta_cdf, gamma_tail
from veribayes.arrays import Array


class _RowCounts(FromScipy):
    """Every fit checks its rows with the CDF and two moments, so these avoid a slow import."""

    discrete = True

    def __init__(
        self, family: str, parameters: Any, mean: Any, var: Any, cdf: Callable[[Any], Any]
    ) -> None:
        self._family, self._parameters, self._cdf = family, parameters, cdf
        self._mean, self._var = mean, var

    @cached_property
    def frozen(self) -> Any:
        from scipy import stats

        return getattr(stats, self._family)(*self._parameters)

    def cdf(self, x: Any) -> Any:
        return np.where(x < 0, 0, self._cdf(np.floor(np.maximum(x, 0))))

    def mean(self) -> Any:
        return self._mean

    def var(self) -> Any:
        return self._var


def binomial(trials: Array, rate: Array) -> FromScipy:
    def cdf(k: Array) -> Array:
        return np.where(k < trials, 1 - beta_cdf(k + 1, np.maximum(trials - k, 1), rate), 1)

    mean = trials * rate
    return _RowCounts("binom", (trials.astype(np.int64), rate), mean, mean * (1 - rate), cdf)


def poisson(mean: Array) -> FromScipy:
    return _RowCounts("poisson", (mean,), mean, mean, lambda k: gamma_tail(k + 1, mean, upper=True))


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

    def logpdf(self, x: Any) -> Any:
        nearest = np.clip(x, *self.support).astype(int)
        with np.errstate(divide="ignore"):
            return np.log(np.where(nearest == x, self._probabilities[nearest], 0))

    def cdf(self, x: Any) -> Any:
        return self._cumulative[np.searchsorted(self._values, x, side="right")]

    def ppf(self, q: Any) -> Any:
        return np.searchsorted(self._cumulative[1:], q).clip(max=self._values[-1]).astype(float)

    def mean(self) -> Any:
        return self._probabilities @ self._values

    def var(self) -> Any:
        return self._probabilities @ (self._values - self.mean()) ** 2


@dataclass(frozen=True)
class Indicators(Distribution):
    """One with probability `p`, and otherwise zero."""

    p: Array
    discrete = True

    @property
    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def logpdf(self, x: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.p * (x == 1) + (1 - self.p) * (x == 0))

    def cdf(self, x: Any) -> Any:
        return np.where(x >= 1, 1, (1 - self.p) * (x >= 0))

    def ppf(self, q: Any) -> Any:
        return np.asarray(q > 1 - self.p, dtype=float)

    def mean(self) -> Any:
        return self.p

    def var(self) -> Any:
        return self.p * (1 - self.p)
