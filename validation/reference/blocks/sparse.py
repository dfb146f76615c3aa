"""Many sparse precision matrices of one pattern: measured by few gradients, and factored."""

from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np
from scipy import sparse

from veribayes.analytic.importance.target import NoReferenceError, Obstacle
from veribayes.arrays import Array

MOST_FLOPS = 2e8  # in one factorisation: a dense block of about 850
SINGULAR = 1e-13  # a pivot, as a share of its diagonal entry


@dataclass(frozen=True, eq=False)
class Layout:
    """The entries of a Cholesky factor L, column by column, each with its diagonal first.

    Coordinates of one colour are moved together. The precision's entry `entries[k]` is then the
    change in the gradient's element `read[k]` under the colour of the coordinate `moved[k]`.
    """

    starts: Array
    rows: Array
    colours: Array
    entries: Array
    moved: Array
    read: Array

    @classmethod
    def of(cls, pattern: sparse.csr_array) -> "Layout":
        """From a symmetric pattern with a diagonal, whose densest rows come last."""
        n = pattern.shape[0]
        starts, rows = _filled(pattern)
        colours, first_hub = _colours(pattern)
        lower = sparse.tril(pattern, format="coo")
        row, column = lower.row.astype(int), lower.col.astype(int)
        keys = np.repeat(np.arange(n), np.diff(starts)) * n + rows
        is_hub = row >= first_hub  # its row is read from its column
        moved, read = np.where(is_hub, row, column), np.where(is_hub, column, row)
        return cls(starts, rows, colours, keys.searchsorted(column * n + row), moved, read)

    def factor(self, changes: Array, steps: Array) -> Array:
        """Factors, from the gradient's changes (point, colour, coordinate) over `steps`."""
        factors = np.zeros((len(changes), len(self.rows)))
        factors[:, self.entries] = (
            -changes[:, self.colours[self.moved], self.read] / steps[self.moved]
        )
        _factor(self.starts, self.rows, factors)
        return factors

    def diagonal(self, factors: Array) -> Array:
        return factors[:, self.starts[:-1]]

    def solve(self, factors: Array, vectors: Array) -> Array:
        """L⁻¹ times each point's vector."""
        solved = np.array(vectors, order="C")
        _solve(self.starts, self.rows, factors, solved)
        return solved

    def solve_transposed(self, factors: Array, vectors: Array) -> Array:
        """L⁻ᵀ times vectors shaped (point, vector, coordinate)."""
        solved = np.array(vectors, order="C")
        _solve_transposed(self.starts, self.rows, factors, solved)
        return solved

    def times_transposed(self, factors: Array, vectors: Array) -> Array:
        """Lᵀ times each point's vector."""
        return np.add.reduceat(factors * vectors[:, self.rows], self.starts[:-1], axis=1)


def _filled(pattern: sparse.csr_array) -> tuple[Array, Array]:
    """The pattern of the factor: each column passes its rows on to the first of them."""
    upper = sparse.triu(pattern, format="csr")
    columns = [set(rows.tolist()) for rows in np.split(upper.indices, upper.indptr[1:-1])]
    flops = 0.0
    for j, rows in enumerate(columns):
        if below := rows - {j}:
            columns[min(below)] |= below
        if (flops := flops + len(rows) ** 2) > MOST_FLOPS:
            raise NoReferenceError(
                Obstacle.UNSUPPORTED,
                f"its {len(columns):,} effects are linked too densely to be integrated out",
            )
    starts = np.cumsum([0, *map(len, columns)])
    return starts, np.concatenate([sorted(rows) for rows in columns])


def _colours(pattern: sparse.csr_array) -> tuple[Array, int]:
    """Each coordinate's colour, and the first of the hubs, which have a colour each.

    The others share a colour if no row but a hub's depends on two of them.
    """
    n = pattern.shape[0]

    def least_colours(first_hub: int) -> int:
        return int(n - first_hub + np.diff(pattern[:first_hub, :first_hub].indptr).max())

    hubs = np.unique(np.geomspace(1, n, 60).astype(int)) - 1
    first_hub = int(min(n - hubs, key=least_colours))
    rest = pattern[:first_hub, :first_hub]
    conflicts = (rest @ rest).tocsr()
    colours = np.full(n, -1)
    for j, others in enumerate(np.split(conflicts.indices, conflicts.indptr[1:-1])):
        taken = set(colours[others].tolist())
        colours[j] = next(colour for colour in range(n) if colour not in taken)
    colours[first_hub:] = colours.max() + 1 + np.arange(n - first_hub)
    return colours, first_hub


def kernel[**P](function: Callable[P, None]) -> Callable[P, None]:
    """Compiled once for all processes, and free of Python's lock."""
    compiled: Callable[P, None] = numba.njit(function, cache=True, nogil=True, error_model="numpy")
    return compiled


@kernel
def _factor(starts: Array, rows: Array, factors: Array) -> None:
    """In place. A negative pivot counts by its size, so that Newton's steps still climb."""
    diagonal = np.empty(len(starts) - 1)
    for factor in factors:
        for j in range(len(diagonal)):
            diagonal[j] = abs(factor[starts[j]])
        for j in range(len(diagonal)):
            pivot = abs(factor[starts[j]])
            root = np.sqrt(pivot) if pivot > SINGULAR * diagonal[j] else np.nan
            factor[starts[j]] = root
            for a in range(starts[j] + 1, starts[j + 1]):
                factor[a] /= root
            for a in range(starts[j] + 1, starts[j + 1]):
                at = starts[rows[a]]
                for b in range(a, starts[j + 1]):
                    while rows[at] != rows[b]:
                        at += 1
                    factor[at] -= factor[a] * factor[b]


@kernel
def _solve(starts: Array, rows: Array, factors: Array, vectors: Array) -> None:
    for i in range(len(factors)):
        for j in range(len(starts) - 1):
            vectors[i, j] /= factors[i, starts[j]]
            for a in range(starts[j] + 1, starts[j + 1]):
                vectors[i, rows[a]] -= factors[i, a] * vectors[i, j]


@kernel
def _solve_transposed(starts: Array, rows: Array, factors: Array, vectors: Array) -> None:
    for i in range(len(factors)):
        for k in range(vectors.shape[1]):
            for j in range(len(starts) - 2, -1, -1):
                total = vectors[i, k, j]
                for a in range(starts[j] + 1, starts[j + 1]):
                    total -= factors[i, a] * vectors[i, k, rows[a]]
                vectors[i, k, j] = total / factors[i, starts[j]]
