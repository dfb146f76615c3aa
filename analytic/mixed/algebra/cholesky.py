"""Cholesky factors of many sparse matrices that share a pattern, and their derivatives.

A matrix is a vector of values: its lower triangle, column by column. Its last row and column
belong to the response, and are never pivoted on. So the factor L of a precision A comes with
L⁻¹b in its last row, and the residual sum of squares as its last value.

Nested factors fill nothing in. Crossed ones leave a dense corner, which goes to LAPACK if large.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, sparse

from veribayes.analytic.mixed.algebra.compiled import compiled
from veribayes.arrays import Array
from veribayes.errors import InputError

MAX_ENTRIES = 8_000_000  # in a factor: a dense corner of nearly 4,000 effects


class Indices(NamedTuple):
    """Where a factor's entries are, by column and, without the diagonal, by row."""

    starts: Array
    rows: Array
    row_starts: Array
    row_entries: Array  # positions among the values
    row_ends: Array  # where the column of each of those ends


@dataclass(frozen=True, eq=False)
class Pattern:
    """The entries of a Cholesky factor. Its methods take values shaped (matrix, entry)."""

    indices: Indices

    @classmethod
    def of(cls, matrix: sparse.csr_array, dense: int) -> Self:
        """For a symmetric matrix with `dense` full rows and columns added after it."""
        sparse_size = matrix.shape[0]
        size = sparse_size + dense
        found = np.empty((2, MAX_ENTRIES), np.int64)
        count = _fill_in(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), found)
        if count + dense * size > MAX_ENTRIES:
            raise InputError(
                "These factors are crossed too widely. Beside the factor with the most levels, "
                "there may be about 3,500 crossed effects. Drop a term, or merge rare levels."
            )
        last_rows, last_columns = np.nonzero(np.tri(dense, size, sparse_size - 1, dtype=bool))
        rows = np.concatenate([np.arange(size), found[0, :count], sparse_size + last_rows])
        columns = np.concatenate([np.arange(size), found[1, :count], last_columns])
        columns, rows = np.divmod(np.sort(columns * size + rows), size)
        starts = columns.searchsorted(np.arange(size + 1))
        below = np.flatnonzero(rows > columns)
        by_row = below[np.argsort(rows[below], kind="stable")]
        row_starts = rows[by_row].searchsorted(np.arange(size + 1))
        return cls(Indices(starts, rows, row_starts, by_row, starts[columns[by_row] + 1]))

    @property
    def size(self) -> int:
        """The number of unknowns, which leaves out the response."""
        return len(self.indices.starts) - 2

    @property
    def diagonal(self) -> Array:
        return self.indices.starts[:-2]

    @property
    def response(self) -> Array:
        """The positions of the last row, without its last entry."""
        return np.asarray(self.indices.starts[1:-1] - 1)

    @cached_property
    def columns(self) -> Array:
        return np.repeat(np.arange(self.size + 1), np.diff(self.indices.starts))

    def positions(self, first: Array, second: Array) -> Array:
        """Of entries of the pattern, given by row and column in either order."""
        wanted = np.minimum(first, second) * np.int64(self.size + 1) + np.maximum(first, second)
        return np.asarray(self._keys.searchsorted(wanted))

    def lower(self, values: Array) -> sparse.csc_array:
        """One matrix's lower triangle, without the response."""
        whole = sparse.csc_array((values, self.indices.rows, self.indices.starts))
        return whole[:-1, :-1]

    @property
    def sparse_seconds(self) -> float:
        """Roughly how long one factorisation takes without LAPACK."""
        return float(self._seconds[-1])

    @property
    def seconds(self) -> float:
        """Roughly how long one factorisation takes."""
        return float(self._seconds.min())

    def factored(self, values: Array) -> Array:
        """Overwrite matrices with their factors. One that is not positive definite gets NaNs."""
        eliminate(self.indices, values, self._corner)
        for each in values if self._corner < self.size else ():
            dense = self._unpacked(each)
            root, failed = linalg.lapack.dpotrf(dense[:-1, :-1], lower=True)
            solved = linalg.blas.dtrsv(root, dense[-1, :-1], lower=True)
            dense[:-1, :-1], dense[-1, :-1] = root, solved
            dense[-1, -1] -= solved @ solved
            each[self._corner_start :] = np.nan if failed else dense[self._corner_entries]
        return values

    def inverses(self, factors: Array) -> Array:
        """The entries of each A⁻¹ that lie in the pattern: the derivatives of log det A."""
        slopes = np.zeros_like(factors)
        slopes[:, self.diagonal] = 2 / factors[:, self.diagonal]
        twice = np.where(self.indices.rows == self.columns, 1.0, 2.0)
        for each, into in zip(factors, slopes, strict=True) if self._corner < self.size else ():
            dense = self._unpacked(each)
            dense[:-1, :-1] = linalg.lapack.dpotri(dense[:-1, :-1], lower=True)[0]
            dense[-1] = 0
            into[self._corner_start :] = dense[self._corner_entries] * twice[self._corner_start :]
        differentiate(self.indices, factors, slopes, self._corner)
        return np.asarray(slopes / twice)

    def solution(self, factors: Array, scores: Array | float = 0.0) -> Array:
        """A⁻¹b + L⁻ᵀ scores: for standard normal scores, a draw with the precision A."""
        x = np.full((len(factors), self.size + 1), -1.0)
        x[:, :-1] = scores
        substitute_back(self.indices, factors, x)
        return x[:, :-1]

    def scores(self, factors: Array, x: Array) -> Array:
        """The inverse of `solution`."""
        extended = np.column_stack([x, -np.ones(len(x))])
        products = factors * extended[:, self.indices.rows]
        return np.add.reduceat(products, self.indices.starts[:-1], axis=1)[:, :-1]

    def solved(self, factor: Array, right: Array) -> Array:
        """A⁻¹ right, for one factor and many columns."""
        solution = np.array(right, order="C")
        _solve_columns(self.indices, factor, solution)
        return solution

    @cached_property
    def _keys(self) -> Array:
        return np.asarray(self.columns * (self.size + 1) + self.indices.rows)

    @cached_property
    def _seconds(self) -> Array:
        """For each column at which the dense corner might begin. A model, so that runs repeat."""
        starts, rows = self.indices[:2]
        lengths = np.diff(starts)[:-1].astype(float)
        unbroken = rows[starts[:-2] + 1] + lengths - 2 == self.size
        before = np.cumsum(10 + 5 * lengths + lengths**2 * np.where(unbroken, 0.15, 0.5))
        left = np.arange(self.size, -1, -1.0)
        return (
            np.asarray(np.append(0, before) + left**3 / 100 + 8 * left**2 + 4e4 * (left > 0)) / 1e9
        )

    @cached_property
    def _corner(self) -> int:
        return int(self._seconds.argmin())

    @property
    def _corner_start(self) -> int:
        return int(self.indices.starts[self._corner])

    @cached_property
    def _corner_entries(self) -> tuple[Array, Array]:
        inside = slice(self._corner_start, None)
        return self.indices.rows[inside] - self._corner, self.columns[inside] - self._corner

    def _unpacked(self, values: Array) -> Array:
        dense = np.zeros((self.size + 1 - self._corner,) * 2, order="F")
        dense[self._corner_entries] = values[self._corner_start :]
        return dense


# Unsigned positions spare the loops a test for negative ones, which lets them be vectorised.
U = np.uint64


@compiled
def eliminate(indices: Indices, values: Array, stop: int) -> None:
    """Factor the columns before `stop`, and leave the Schur complement in the others."""
    starts, rows, row_starts, row_entries, row_ends = indices
    size = len(starts) - 1
    work = np.empty(size)
    for m in range(len(values)):
        for j in range(size):
            for q in range(U(starts[j]), U(starts[j + 1])):
                work[U(rows[q])] = values[m, q]
            for e in range(U(row_starts[j]), U(row_starts[j + 1])):
                first, end = row_entries[e], row_ends[e]
                if first >= starts[stop]:
                    break
                entry = values[m, U(first)]
                if end - first == size - j > 7:  # no gaps
                    for i in range(U(size - j)):
                        work[U(j) + i] -= entry * values[m, U(first) + i]
                else:
                    for q in range(U(first), U(end)):
                        work[U(rows[q])] -= entry * values[m, q]
            scale = 1 / np.sqrt(work[j]) if j < stop else 1.0
            for q in range(U(starts[j]), U(starts[j + 1])):
                values[m, q] = work[U(rows[q])] * scale


@compiled
def differentiate(indices: Indices, factors: Array, slopes: Array, stop: int) -> None:
    """Turn derivatives by the results of `eliminate` into derivatives by its arguments."""
    starts, rows, row_starts, row_entries, row_ends = indices
    size = len(starts) - 1
    work = np.empty(size)
    for m in range(len(factors)):
        for j in range(size - 1, -1, -1):
            top = U(starts[j])
            if j < stop:
                scale, pivot_slope = 1 / factors[m, top], slopes[m, top]
                for q in range(top + U(1), U(starts[j + 1])):
                    slopes[m, q] *= scale
                    pivot_slope -= slopes[m, q] * factors[m, q]
                slopes[m, top] = pivot_slope * scale / 2
            for q in range(top, U(starts[j + 1])):
                work[U(rows[q])] = slopes[m, q]
            for e in range(U(row_starts[j]), U(row_starts[j + 1])):
                first, end = row_entries[e], row_ends[e]
                if first >= starts[stop]:
                    break
                entry, total = factors[m, U(first)], 0.0
                if end - first == size - j > 7:
                    for i in range(U(size - j)):
                        slopes[m, U(first) + i] -= work[U(j) + i] * entry
                        total += work[U(j) + i] * factors[m, U(first) + i]
                else:
                    for q in range(U(first), U(end)):
                        slopes[m, q] -= work[U(rows[q])] * entry
                        total += work[U(rows[q])] * factors[m, q]
                slopes[m, U(first)] -= total


@compiled
def substitute_back(indices: Indices, factors: Array, x: Array) -> None:
    """Overwrite each row of `x` with L⁻ᵀx. Its last element, the response's, stays as it is."""
    starts, rows = indices.starts, indices.rows
    for m in range(len(factors)):
        for j in range(len(starts) - 3, -1, -1):
            total = x[m, j]
            for q in range(U(starts[j] + 1), U(starts[j + 1])):
                total -= factors[m, q] * x[m, U(rows[q])]
            x[m, j] = total / factors[m, U(starts[j])]


@compiled
def _solve_columns(indices: Indices, factor: Array, x: Array) -> None:
    starts, rows = indices.starts, indices.rows
    size, count = x.shape
    work = np.empty(count)
    for j in range(size):
        for k in range(count):
            work[k] = x[j, k] = x[j, k] / factor[starts[j]]
        for q in range(starts[j] + 1, starts[j + 1] - 1):
            row, entry = U(rows[q]), factor[q]
            for k in range(count):
                x[row, k] -= entry * work[k]
    for j in range(size - 1, -1, -1):
        for k in range(count):
            work[k] = x[j, k]
        for q in range(starts[j] + 1, starts[j + 1] - 1):
            row, entry = U(rows[q]), factor[q]
            for k in range(count):
                work[k] -= entry * x[row, k]
        for k in range(count):
            x[j, k] = work[k] / factor[starts[j]]


@compiled
def _fill_in(starts: Array, columns: Array, found: Array) -> int:
    """List the factor's rows and columns below its diagonal, by climbing the elimination tree."""
    size, count = len(starts) - 1, 0
    parent, visited = np.empty(size, np.int64), np.empty(size, np.int64)
    for row in range(size):
        parent[row], visited[row] = -1, row
        for q in range(starts[row], starts[row + 1]):
            column = columns[q]
            while column < row and visited[column] != row:
                if count == found.shape[1]:
                    return count
                found[0, count], found[1, count] = row, column
                count += 1
                visited[column] = row
                if parent[column] < 0:
                    parent[column] = row
                column = parent[column]
    return count
