"""The tests of a set of normal scores, and their shares of the false-alarm rate."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, special

from veribayes.arrays import Array
from veribayes.validation.checking import features
from veribayes.validation.checking.features import Means
from veribayes.validation.checking.pairs import Pairs
from veribayes.validation.scoring.matched import Scores

# Shares of the false-alarm rate. Those of tests that do not apply go to the others.
SHARES = {"columns": 62.0, "pairs": 12.0, "pooled": 22.0, "outliers": 2.0, "chains": 0.2}
FEATURE_SHARES = np.array([0.6, 0.23, 0.035, 0.035, 0.05, 0.05])

MISSED_MASS, MOST_MISSED = 0.055, 0.02  # see `_missed_mass`
SHARED_NOISE_COLUMNS, SHARED_NOISE_CHAINS = 4, 64


@dataclass(frozen=True, eq=False)
class Battery:
    """Every test's result. Each p-value is adjusted: it is divided by the test's share."""

    columns: Means
    column_p: Array
    pairs: Pairs
    products: Means | None
    pair_p: Array
    pooled_p: Array  # of the sum of the scores and of their squares, by feature
    outlier_p: float
    twins: tuple[int, int]  # the two chains that are most alike
    twin_p: float
    stuck: Array  # (column, chain) of each chain that never moves

    @property
    def p_value(self) -> float:
        arrays = (self.column_p, self.pair_p, self.pooled_p, self.outlier_p, self.twin_p)
        return 0.0 if len(self.stuck) else min(float(np.min(p, initial=1.0)) for p in arrays)

    @property
    def bound(self) -> float:
        pairs = 0.0 if self.products is None else self.products.bound.max()
        return float(max(self.columns.bound.max(), pairs))


def run_battery(scores: Scores, shares: Array, independent: Array, pairs: Pairs) -> Battery:
    """Test scores that have no NaN.

    Parameters
    ----------
    shares
        Each column's part of the false-alarm rate. They sum to one.
    independent
        Marks the columns that are independent under a right sampler.
    """
    z = scores.z
    columns = features.column_means(z, scores.error)
    applies = {
        "pairs": len(pairs.columns) > 0,
        "pooled": independent.sum() > 1,
        "chains": z.shape[1] > 1,
    }
    total = sum(share for test, share in SHARES.items() if applies.get(test, True))
    share = {test: value / total for test, value in SHARES.items()}

    missed = _missed_mass(scores.heavy, columns)
    column_p = columns.p_values(*_excused(missed))
    column_p /= share["columns"] * shares[:, None] * FEATURE_SHARES
    products, pair_p, pooled_p = None, np.ones(0), np.ones((2, len(FEATURE_SHARES)))
    if applies["pairs"]:
        products = features.product_means(z, pairs.columns, pairs.expected, pairs.error, columns)
        pair_p = products.p_values()[:, 0] / (share["pairs"] * pairs.shares)
    if applies["pooled"]:
        pooled_p = _pooled_p(z, independent, missed[independent], columns)
        pooled_p *= 2 / (share["pooled"] * FEATURE_SHARES)
    outlier_p = 2 * z.size * special.ndtr(-float(max(z.max(), -z.min()))) / share["outliers"]
    twins, twin_p = _shared_noise(z[:SHARED_NOISE_COLUMNS, :SHARED_NOISE_CHAINS])
    stuck = np.argwhere((np.ptp(z, axis=2) < 1e-4) & (z.shape[2] >= 100))
    twin_p /= share["chains"]
    return Battery(
        columns, column_p, pairs, products, pair_p, pooled_p, outlier_p, twins, twin_p, stuck
    )


def _missed_mass(heavy: Array, columns: Means) -> Array:
    """How much of each tail a right sampler may leave out of a finite run.

    In a heavy tail, chains make rare, long excursions. Most runs have none, and look biased
    against error bars that come from the run itself. The slower the chains, the more they miss.
    """
    slowness = columns.tau[:, : features.SKEW].max(axis=1, keepdims=True)
    missed = MISSED_MASS * slowness / math.sqrt(columns.chains * columns.draws)
    return np.asarray(heavy * np.minimum(missed, MOST_MISSED))


def _excused(missed: Array) -> tuple[Array, Array]:
    """The lowest and highest feature means that leaving out those tails would bring about."""
    typical = special.ndtri(np.maximum(missed, 1e-9) / math.e) * [1, -1]
    effects = -(features.features(typical) * missed).swapaxes(0, 1)
    return np.minimum(effects, 0).sum(axis=-1), np.maximum(effects, 0).sum(axis=-1)


def _pooled_p(z: Array, independent: Array, missed: Array, columns: Means) -> Array:
    """Tests of the sum of the scores and of their squares, which gather faults shared by many."""
    count = int(independent.sum())
    sums, squares = np.zeros((2, *z.shape[1:]))
    for column in np.flatnonzero(independent):
        sums += z[column]
        squares += z[column] ** 2
    of_squares = special.ndtri(special.chdtr(count, squares)).clip(-9, 9)
    pooled = np.stack([sums / math.sqrt(count), of_squares])
    low, high = (ends[:, :2].sum(axis=0) / math.sqrt(count) for ends in _excused(missed))
    pooled -= np.clip(pooled.mean(axis=(1, 2)), low, high)[:, None, None]
    error = columns.error[independent].sum() / math.sqrt(count)  # the errors may all have one sign
    cosines = columns.cosines[independent].min()  # a slow column hides among fast ones
    means = features.column_means(pooled, error, cosines)
    return means.p_values(*_excused(np.full((2, 2), missed.mean())))


def _shared_noise(z: Array) -> tuple[tuple[int, int], float]:
    """Test whether two chains were driven by the same random numbers.

    The cosine coefficients of independent chains agree in sign half the time, however slowly
    they mix. Hoeffding's bound is taken at a quarter of their number, since neighbouring
    frequencies are not quite independent.
    """
    count, chains, draws = z.shape
    if chains < 2 or draws < 2:
        return (0, 0), 1.0
    coefficients = fft.dct(z, norm="ortho")[..., 1:]
    signs = np.sign(coefficients) * (abs(coefficients) > 1e-9)
    agreement = np.triu(signs @ signs.swapaxes(1, 2), 1).max(axis=0) / (draws - 1)
    first, second = np.unravel_index(agreement.argmax(), agreement.shape)
    excess = max(agreement.max() - 0.1, 0)  # the walkers of an ensemble are a little alike
    tests = count * math.comb(chains, 2)
    return (int(first), int(second)), tests * math.exp(-(draws - 1) / 4 * excess**2 / 2)
