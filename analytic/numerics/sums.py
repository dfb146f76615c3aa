"""Sums over many groups at the cost of a few dozen terms."""

from functools import cache
from itertools import pairwise
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd

from veribayes.analytic.numerics.panels import polynomials
from veribayes.arrays import Array, Tensor

ORDER = 20  # terms that stand in for each factor of e² in the values
HEAD = 54  # from here up, two terms of Stirling's series are good to 1e-12


def distinct(*columns: Array) -> tuple[Array, Array]:
    """Where each distinct row of some columns first occurs, and which of them each row is.

    >>> distinct(np.array([5, 2, 5, 5]), np.array([1, 1, 1, 3]))
    (array([0, 1, 3]), array([0, 1, 0, 2]))
    """
    key = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, values = pd.factorize(column)
        key = key * len(values) + codes
    which, keys = pd.factorize(key)
    first = np.full(len(keys), len(key))
    np.minimum.at(first, which, np.arange(len(key)))
    return first, which


def compress(values: Array, weights: Array) -> tuple[Array, Array]:
    """Fewer positive values, and weights (..., value), that give the same weighted sums.

    This holds to rounding error for any function that is smooth off the negative axis, such as
    log(a + value) or 1 / (a + value): it is interpolated at Chebyshev points in the log.

    >>> values = np.arange(1.0, 100_001)
    >>> nodes, weights = compress(values, np.ones_like(values))
    >>> len(nodes), bool(np.isclose(weights @ np.log(3 + nodes), np.log(3 + values).sum(), 1e-14))
    (107, True)
    """
    if not values.size:
        return values, weights
    order = np.argsort(values)
    values = values[order]
    first = np.flatnonzero(np.append(True, values[1:] > values[:-1]))
    values, weights = values[first], np.add.reduceat(weights.take(order, -1), first, axis=-1)
    logs = np.log(values)
    stretch = (logs - logs[0]) // 2
    cuts = [0, *(np.flatnonzero(stretch[1:] > stretch[:-1]) + 1).tolist(), len(values)]
    points, to_points = _chebyshev(values.dtype)
    nodes, sums = [], []
    for start, stop in pairwise(cuts):
        if stop - start <= ORDER:
            nodes.append(values[start:stop])
            sums.append(weights[..., start:stop])
        else:
            middle, half = (logs[stop - 1] + logs[start]) / 2, (logs[stop - 1] - logs[start]) / 2
            u = (logs[start:stop] - middle) / max(half, 1e-300)
            nodes.append(np.exp(middle + half * points))
            sums.append(weights[..., start:stop] @ polynomials(u.clip(-1, 1), ORDER) @ to_points)
    return np.concatenate(nodes), np.concatenate(sums, axis=-1)


@cache
def _chebyshev(dtype: np.dtype[np.floating]) -> tuple[Array, Array]:
    """Chebyshev's points, and the matrix from sums of his polynomials to weights at the points."""
    angles = (np.arange(ORDER, dtype=dtype) + 0.5) * np.arccos(dtype.type(-1)) / ORDER
    to_points = np.cos(np.outer(np.arange(ORDER), angles)) * 2 / ORDER
    to_points[0] /= 2
    return np.cos(angles), to_points


class Tally(NamedTuple):
    """Counts v, ready for Σ log(a (a+1) ... (a+v-1) / a^v): the heart of Beta and Gamma mixtures.

    The first factors of all the products are gathered as `steps`. What remains of a large count
    follows from Stirling's series at its end, less the same at `HEAD`. Nothing cancels as a → ∞.
    """

    steps: Tensor
    step_weights: Tensor
    ends: Tensor
    end_weights: Tensor

    @classmethod
    def of(cls, counts: Array, frequencies: Array | None = None) -> "Tally":
        """Of counts that occur once each, or as often as `frequencies` says."""
        times = np.ones_like(counts) if frequencies is None else frequencies.astype(counts.dtype)
        # A fractional count is raised by HEAD, and the factors that this adds are taken off again.
        fractional = counts % 1 > 0
        added = (counts[fractional, None] + np.arange(HEAD)).ravel()
        counts = counts + HEAD * fractional
        reached = np.bincount(np.minimum(counts, HEAD).astype(int), times.astype(float))
        beyond = (times.sum() - np.cumsum(reached))[1:-1].astype(counts.dtype)
        steps = compress(
            np.append(np.arange(1, len(beyond) + 1, dtype=counts.dtype), added),
            np.append(beyond, -np.repeat(times[fractional], HEAD)),
        )
        ends, weights = compress(counts[counts > HEAD], times[counts > HEAD])
        if ends.size:
            ends, weights = np.append(ends, HEAD), np.append(weights, -times[counts > HEAD].sum())
        return cls(*steps, ends, weights)

    def log_rising_excess(self, a: Tensor, math: ModuleType = np) -> Tensor:
        """The sum at each `a`. With `math=pytensor.tensor` it is symbolic."""
        a = a[..., None]
        top = a + self.ends
        stirling = (1 / 12 - 1 / (360 * top * top)) / top
        tails = (top - 0.5) * math.log1p(self.ends / a) - self.ends + stirling
        return weigh(math.log1p(self.steps / a), self.step_weights) + weigh(tails, self.end_weights)


def weigh(terms: Tensor, weights: Tensor) -> Tensor:
    """A weighted sum along the last axis. Symbolic sums fuse with their terms; products do not."""
    return terms @ weights if isinstance(terms, np.ndarray) else (terms * weights).sum(-1)


def precise(counts: Array, total: float) -> Array:
    """Counts in extended precision, if log likelihoods on their scale would lose 1e-8 without."""
    return counts.astype(np.longdouble) if total > 1e7 else counts
