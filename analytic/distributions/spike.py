"""Effects that are exactly zero with some probability, and otherwise normal."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from veribayes.analytic.distributions.base import Distribution
from veribayes.analytic.distributions.mixture import BLOCK, Mixture
from veribayes.analytic.distributions.normal import Normal, NormalUpdate, TwoNormals
from veribayes.arrays import Array


def z_score(pi0: Array, slab_sd: Array) -> Distribution:
    """A test's score: its effect, which is zero with probability `pi0`, plus standard noise."""
    scale = np.stack([np.ones_like(slab_sd), np.hypot(1, slab_sd)], axis=-1)
    return TwoNormals(pi0, np.zeros(2), scale)


@dataclass(frozen=True)
class Slab(Distribution):
    """The part of an effect's distribution that is not at zero, divided by `total`."""

    z: Array
    slab_sd: Array
    pi0: Array
    total: Array | float = 1.0

    @cached_property
    def normal(self) -> Normal:
        """The effect, if it is not zero."""
        return NormalUpdate(0, self.slab_sd**2, self.z, 1)

    @cached_property
    def log_odds(self) -> Array:
        """That the effect is zero."""
        prior = special.logit(self.pi0.clip(1e-100, 1 - 1e-16)) + np.log1p(self.slab_sd**2) / 2
        return prior - self.normal.loc * self.z / 2

    @cached_property
    def mass(self) -> Array:
        return special.expit(-self.log_odds) / self.total

    def logpdf(self, x: Array | float) -> Array:
        return np.log(self.mass) + self.normal.logpdf(x)

    def cdf(self, x: Array | float) -> Array:
        return self.mass * self.normal.cdf(x)

    def mean(self) -> Array:
        return self.mass * self.normal.loc

    def var(self) -> Array:
        return self.mass * (self.normal.scale**2 + (1 - self.mass) * self.normal.loc**2)

    def bulk(self) -> tuple[Array, Array]:
        return self.normal.bulk()


class _Averages(NamedTuple):
    null: Array  # P(zero)
    real: Array  # P(not zero), without cancellation
    mean: Array
    var: Array
    negative: Array


@dataclass(frozen=True, eq=False)
class Effects(Distribution):
    """Each test's effect, averaged over the nodes of `slab`. Its density leaves out the zeros."""

    weights: Array
    slab: Slab
    error: float = 0.0
    atom = 0.0

    @property
    def null(self) -> Array:
        """The probability that each effect is zero."""
        return self._averages.null

    def mean(self) -> Array:
        return self._averages.mean

    def var(self) -> Array:
        return self._averages.var

    def logpdf(self, x: Array | float) -> Array:
        return np.log(self._averages.real) + self._real.logpdf(x)

    def cdf(self, x: Array | float) -> Array:
        return self._averages.real * self._real.cdf(x) + self.null * (x >= 0)

    def ppf(self, q: Array | float) -> Array:
        null, real, _, _, negative = self._averages
        level = np.where(q < negative, q, q - null) / real
        solve = (q < negative) | (q > negative + null) | (q == 0) | (q == 1)
        quantiles = np.zeros(level.shape)
        if solve.any():
            tests = np.broadcast_to(self._real.elements, level.shape)[solve]
            level = np.where((q == 0) | (q == 1), q, level.clip(0, 1))
            quantiles[solve] = replace(self._real, elements=tests).ppf(level[solve])
        return quantiles

    @cached_property
    def _averages(self) -> _Averages:
        def block(z: Array) -> Array:
            parts = replace(self.slab, z=z)
            means = parts.mean()
            mean = self.weights @ means
            null, variance = special.expit(parts.log_odds), parts.var() + (means - mean) ** 2
            terms = [null, parts.mass, means, variance, parts.cdf(0)]
            return np.stack([self.weights @ term for term in terms])

        z = self.slab.z
        blocks = np.array_split(z, min(1 + z.size * len(self.weights) // BLOCK, z.size))
        return _Averages(*np.concatenate([block(part) for part in blocks], axis=1))

    @cached_property
    def _real(self) -> Mixture:
        """Each effect, given that it is not zero."""
        z, real = self.slab.z, self._averages.real
        return Mixture(
            self.weights, lambda at: replace(self.slab, z=z[at], total=real[at]), np.arange(len(z))
        )
