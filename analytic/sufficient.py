"""Sufficient statistics of normal samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from veribayes.arrays import Array


@dataclass(frozen=True, eq=False)
class SufficientStatistics:
    """The size, mean and sum of squared deviations of each cell. An empty cell is all zeros."""

    n: Array
    mean: Array
    squares: Array

    @classmethod
    def of(cls, values: Array, cell: Array, cells: int) -> Self:
        """From observations and the cell of each."""
        return cls(np.broadcast_to(1.0, len(values)), values, np.zeros(1)).merged(cell, cells)

    def merged(self, cell: Array, cells: int) -> Self:
        """These cells gathered into new ones, `cell` saying where each goes.

        Sums are taken about a member of the new cell, so that a large offset costs no digits and
        a constant sample has exactly no spread.
        """
        origin = np.zeros(cells)
        origin[cell[self.n > 0]] = self.mean[self.n > 0]
        deviation = self.mean - origin[cell]
        n = np.bincount(cell, self.n, cells)
        shift = np.bincount(cell, self.n * deviation, cells) / np.maximum(n, 1)
        squares = self.squares + self.n * (deviation - shift[cell]) ** 2
        return type(self)(n, origin + shift, np.bincount(cell, squares, cells))
