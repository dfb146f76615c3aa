"""Means of standardised features of normal scores, with errors that allow for autocorrelation.

Scores have the shape (columns, chains, draws). Under a right sampler each is N(0, 1), and every
feature has mean 0 and variance 1 exactly.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from veribayes.arrays import Array
from veribayes.parallel import on_threads

FEATURES = ("location", "spread", "skew", "shape", "lower tail", "upper tail")
LOCATION, SPREAD, SKEW, SHAPE, LOWER, UPPER = range(len(FEATURES))
TAILS = slice(LOWER, None)

CLIP = 4.0
TAIL = 0.01
TAIL_SD = math.sqrt(TAIL * (1 - TAIL))
MANY_CHAINS = 100  # so many that their spread alone gives the errors
PILOT_COSINES, MAX_COSINES = 8, 32
BLOCK_VALUES = 50_000  # scores handled at once, so that their features stay in the cache

_DENSITY = math.exp(-(CLIP**2) / 2) / math.sqrt(2 * math.pi)
_BEYOND = math.erfc(CLIP / math.sqrt(2)) / 2
_SECOND = 1 - 2 * (CLIP * _DENSITY + (1 - CLIP**2) * _BEYOND)
_FOURTH = 3 - 2 * ((CLIP**3 + 3 * CLIP) * _DENSITY + (3 - CLIP**4) * _BEYOND)
SQUARE_SD = math.sqrt(_FOURTH / _SECOND**2 - 1)


@dataclass(frozen=True)
class Means:
    """Feature means, shaped (columns, features), with what is needed to judge them."""

    mean: Array
    variance: Array
    tau: Array  # integrated autocorrelation time
    cosines: Array  # how many low frequencies of each chain estimate tau, per column
    chains: int
    draws: int
    slowness: Array  # per column, the autocorrelation time that decides whether a run is too short
    error: Array  # the standard error that the reference adds, per column
    unreached: Array | None = None  # the probability beyond the lowest and the highest draw

    @property
    def se(self) -> Array:
        count = self.chains * self.draws
        of_draws = self.tau * np.maximum(self.variance, 1) / count
        return np.asarray(np.sqrt(of_draws + self.error[:, None] ** 2))

    @property
    def df(self) -> Array:
        return _freedom(self.chains, self.cosines)

    @property
    def bound(self) -> Array:
        """A 99% upper limit for the size of each feature's true mean."""
        distinct, position = np.unique(self.df[:, 0], return_inverse=True)
        limit: Array = abs(self.mean) + special.stdtrit(distinct, 0.99)[position, None] * self.se
        return limit

    def p_values(self, low: Array | float = 0.0, high: Array | float = 0.0) -> Array:
        """Two-sided tests that each true mean lies from `low` to `high`."""
        excess = self.mean - np.clip(self.mean, low, high)
        t = abs(excess) / self.se
        if self.unreached is not None:
            # Rare events are too skewed for a z-test; the binomial deviance is not.
            share = np.clip(TAIL + TAIL_SD * excess[:, TAILS], 0, 1)
            deviance = special.rel_entr(share, TAIL) + special.rel_entr(1 - share, 1 - TAIL)
            # Chains that never came near a tail are judged by all that they left out.
            excused = -TAIL_SD * np.broadcast_to(low, excess.shape)[:, TAILS]
            gap = np.clip(self.unreached - excused - self.error[:, None], 0, 1 - 1e-9)
            deviance = np.where(gap > TAIL, -np.log1p(-gap), deviance)
            count = self.chains * self.draws
            effective = 1 / (self.tau[:, TAILS] / count + self.error[:, None] ** 2)
            t[:, TAILS] = np.sqrt(2 * effective * np.maximum(deviance, 0))
        p: Array = 2 * special.stdtr(self.df, -t)
        return p


def clipped(z: Array) -> Array:
    """Scores cut off far out, so that no single draw decides a mean, with unit variance."""
    c: Array = np.clip(z, -CLIP, CLIP).astype(np.float32, copy=False) / math.sqrt(_SECOND)
    return c


def features(z: Array) -> Array:
    """The `FEATURES` of each score, along a new first axis."""
    c = clipped(z)
    x = (2 * special.ndtr(z) - 1).astype(np.float32)
    square = x * x
    out = np.empty((len(FEATURES), *z.shape), np.float32)
    out[LOCATION] = c
    out[SPREAD] = (c * c - 1) / SQUARE_SD
    out[SKEW] = x * (5 * square - 3) * (math.sqrt(7) / 2)  # Legendre polynomials of 2u - 1
    out[SHAPE] = ((35 * square - 30) * square + 3) * (3 / 8)
    out[LOWER] = x < 2 * TAIL - 1
    out[UPPER] = x > 1 - 2 * TAIL
    out[TAILS] -= TAIL
    out[TAILS] /= TAIL_SD
    return out


def column_means(z: Array, error: Array | float = 0.0, most_cosines: int = MAX_COSINES) -> Means:
    """The six features of each column."""
    count, chains, draws = z.shape
    mean, variance, power = _in_blocks(lambda at: features(z[at]).swapaxes(0, 1), count, z[0].size)
    pilot = _tau(variance, power, np.full(count, PILOT_COSINES), chains, draws)[:, :SKEW].max(1)
    cosines = np.minimum(draws // (5 * np.maximum(pilot, 1)), most_cosines)
    cosines = np.where(cosines < 2, 0 if chains > 1 else 1, cosines).astype(int)
    tau = _tau(variance, power, cosines, chains, draws)
    # A few slow chains may have the same mean, by chance or because each sweeps the whole range.
    slowness = tau[:, :SKEW].max(axis=1)
    if chains < MANY_CHAINS:
        slowness = np.where(cosines < 2, np.maximum(slowness, pilot), slowness)
    # A tail that was never visited tells nothing of how long a visit lasts.
    own = np.where(variance[:, TAILS] > 1e-6, tau[:, TAILS], 0)
    tau[:, TAILS] = np.maximum(own, np.maximum(tau[:, [SPREAD]], 1))
    unreached = special.ndtr(np.stack([z.min(axis=(1, 2)), -z.max(axis=(1, 2))], 1, dtype=float))
    error = np.broadcast_to(error, count)
    return Means(mean, variance, tau, cosines, chains, draws, slowness, error, unreached)


def product_means(z: Array, pairs: Array, expected: Array, error: Array, columns: Means) -> Means:
    """The product of the clipped scores of each pair of columns, less its `expected` value."""

    def products(at: slice) -> Array:
        centre = expected[at, None, None].astype(np.float32)
        product = clipped(z[pairs[at, 0]]) * clipped(z[pairs[at, 1]])
        return np.asarray((product - centre) / np.sqrt(1 + centre**2))[:, None]

    mean, variance, power = _in_blocks(products, len(pairs), z[0].size)
    cosines = columns.cosines[pairs].min(axis=1)
    tau = _tau(variance, power, cosines, columns.chains, columns.draws)
    error = np.hypot(error, columns.error[pairs].max(axis=1))
    return Means(mean, variance, tau, cosines, columns.chains, columns.draws, tau[:, 0], error)


def _in_blocks(series: Callable[[slice], Array], columns: int, values: int) -> list[Array]:
    """The `_spectrum` of so many columns of so many values, a few at a time."""
    step = max(BLOCK_VALUES // values, 1)
    blocks = [slice(start, start + step) for start in range(0, columns, step)]
    parts = on_threads(lambda block: _spectrum(series(block)), blocks)
    return [np.concatenate(part) for part in zip(*parts, strict=True)]


def _spectrum(series: Array) -> tuple[Array, Array, Array]:
    """Mean, variance and cumulative low-frequency power of series shaped (..., chains, draws)."""
    *_, chains, draws = series.shape
    level = series[..., :1, :1]
    series = np.subtract(series, level, order="C")  # constant series come out as exact zeros
    flat = series.reshape(-1, draws)
    coefficients = (flat @ _cosine_basis(draws)).reshape(*series.shape[:-1], -1).astype(float)
    centre = coefficients[..., 0].mean(axis=-1)
    coefficients[..., 0] -= centre[..., None]
    mean = centre / math.sqrt(draws)
    squares = np.vecdot(series, series).sum(axis=-1, dtype=float) / (chains * draws)
    power = (coefficients**2).sum(axis=-2).cumsum(axis=-1)
    return mean + level[..., 0, 0], np.maximum(squares - mean**2, 0), power


def _tau(variance: Array, power: Array, cosines: Array, chains: int, draws: int) -> Array:
    """Long-run variance over variance, from each column's first `cosines` frequencies."""
    cosines = np.minimum(cosines, power.shape[-1] - 1)
    long_run = power[np.arange(len(power)), :, cosines] / _freedom(chains, cosines)
    moving = variance > 1e-6
    return np.where(moving, np.maximum(long_run / np.where(moving, variance, 1), 1e-3), draws)


def _freedom(chains: int, cosines: Array) -> Array:
    """Degrees of freedom of a long-run variance: the chains' means lose one to their average."""
    return np.asarray(np.maximum(chains * (cosines[:, None] + 1) - 1, 1))


@lru_cache(maxsize=2)
def _cosine_basis(draws: int) -> Array:
    """The first orthonormal DCT-II vectors, as columns."""
    frequencies = np.arange(min(MAX_COSINES + 1, draws))
    basis = np.cos(np.outer(np.arange(draws) + 0.5, frequencies) * (np.pi / draws))
    basis[:, 1:] *= math.sqrt(2)
    return (basis / math.sqrt(draws)).astype(np.float32)
