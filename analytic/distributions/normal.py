"""The normal distribution, its conjugate update, and mixtures of two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from veribayes.analytic.distributions.base import Distribution, Shape
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.arrays import Array


class Normal(Distribution):
    def __init__(self, loc: ArrayLike, scale: ArrayLike) -> None:
        self.loc, self.scale = np.asarray(loc), np.asarray(scale)

    def logpdf(self, x: Array | float) -> Array:
        return -(((x - self.loc) / self.scale) ** 2 + LOG_2PI) / 2 - np.log(self.scale)

    def cdf(self, x: Array | float) -> Array:
        return special.ndtr((x - self.loc) / self.scale)

    def ppf(self, q: Array | float) -> Array:
        return self.loc + self.scale * special.ndtri(q)

    def mean(self) -> Array:
        return self.bulk()[0]

    def var(self) -> Array:
        return self.bulk()[1] ** 2

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.loc + self.scale * rng.standard_normal(shape)

    def bulk(self) -> tuple[Array, Array]:
        loc, scale = np.broadcast_arrays(self.loc, self.scale)
        return loc, scale


class NormalUpdate(Normal):
    """The posterior of a mean with a normal prior, given an estimate with a known variance.

    It is centred on `weight · estimate + shrinkage · prior_mean`. Either variance may be zero (a
    known value) or infinite (a flat prior, or no data).

    >>> posterior = NormalUpdate(prior_mean=0, prior_variance=3, estimate=8, variance=1)
    >>> float(posterior.shrinkage), float(posterior.mean())
    (0.25, 6.0)
    """

    def __init__(
        self,
        prior_mean: Array | float,
        prior_variance: Array | float,
        estimate: Array | float,
        variance: Array | float,
    ) -> None:
        with np.errstate(divide="ignore", over="ignore"):
            ratio = np.minimum(np.divide(prior_variance, variance), 1e300)
        self.shrinkage = 1 / (1 + ratio)
        self.weight = ratio * self.shrinkage
        self.loc = self.weight * estimate + self.shrinkage * prior_mean
        self._variances = prior_variance, variance

    @cached_property
    def scale(self) -> Array:  # type: ignore[override]
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / np.sqrt(sum(np.divide(1, variance) for variance in self._variances))


@dataclass(frozen=True)
class TwoNormals(Distribution):
    """A mixture. `loc` and `scale` have the two components on a further last axis."""

    weight: Array
    loc: Array
    scale: Array

    def logpdf(self, x: Array | float) -> Array:
        first, second = (part.logpdf(x) for part in self._parts)
        with np.errstate(divide="ignore"):
            return np.logaddexp(np.log(self.weight) + first, np.log1p(-self.weight) + second)

    def cdf(self, x: Array | float) -> Array:
        return self._mixed(*(part.cdf(x) for part in self._parts))

    def mean(self) -> Array:
        return self._mixed(*(part.loc for part in self._parts))

    def var(self) -> Array:
        return self._mixed(*(part.var() + (part.loc - self.mean()) ** 2 for part in self._parts))

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        in_first = rng.random(shape) < self.weight
        return np.where(in_first, *(part.sample(rng, shape) for part in self._parts))

    def bulk(self) -> tuple[Array, Array]:
        return self.mean(), np.sqrt(self.var())

    @property
    def _parts(self) -> list[Normal]:
        return [Normal(self.loc[..., k], self.scale[..., k]) for k in range(2)]

    def _mixed(self, first: Array, second: Array) -> Array:
        return self.weight * first + (1 - self.weight) * second
