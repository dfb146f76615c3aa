"""Whether some rows hold the sums or the means of others, and how easily luck would do that."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from veribayes.arrays import Array

# How easily luck may explain a row's numbers, for the row to be asked about or to be left out.
SUSPECT, PROVEN = 0.05, 0.001
LONGEST_SECTION = 5_000


class Earlier(NamedTuple):
    """The rows of data in the batches so far, their sums, and the sums since the last total."""

    rows: int
    sums: Array
    since_total: Array


def last_place(values: Array) -> float:
    """The largest power of ten of which all `values` are multiples.

    >>> last_place(np.array([0.25, 3.0])), last_place(np.array([120.0, 50.0]))
    (0.01, 10.0)
    """
    known = values[np.isfinite(values)]
    for power in range(3, -9, -1):
        units = known / 10.0**power
        if np.allclose(units, units.round(), rtol=0, atol=1e-6):
            return 10.0**power
    return 1e-9


@dataclass(frozen=True)
class Sums:
    """The numbers of some rows (rows by columns), and how closely a sum of them must agree.

    A gap counts as 0, so that in a column with `gaps` a total can exceed the sum of its parts.
    """

    numbers: Array
    is_count: Array
    gaps: Array
    unit: Array

    @classmethod
    def of(cls, values: Array, is_count: Array) -> Self:
        units = np.array([last_place(column[:1000]) for column in values.T])
        known = np.isfinite(values)
        numbers = np.where(known, values, 0)
        return cls(numbers, is_count, ~known.all(axis=0), np.where(is_count, 1, units))

    def matches(self, rows: Array, sums: Array) -> Array:
        """Which numbers of `rows` are the `sums`, but for rounding in their decimals."""
        slack = np.where(self.unit < 1, np.minimum(1.01 * self.unit, 0.002 * abs(sums)), 0)
        return np.asarray(abs(rows - sums) <= slack + 1e-12 * abs(sums))

    def chance(self, rows: Array, sums: Array) -> Array:
        """Roughly how likely luck is to bring each of `rows` this close to its `sums`."""
        same = self.matches(rows, sums)
        width = np.where(self.unit < 1, 3 * self.unit, self.unit)
        luck = np.where(same, width / np.maximum(abs(rows), width), 1).prod(axis=-1)
        differs = ~same & ~(self.gaps & ((rows > sums) | (rows == 0)))
        # Counts must add up. Other columns, such as rates, need not, but then the rest prove less.
        luck = np.where(differs.any(axis=-1), 50 * luck, luck)
        return np.where((differs & self.is_count).any(axis=-1), 1, luck)

    def subtotals(self, order: Array) -> tuple[list[int], float]:
        """The rows that end the sections of a table which is all sections, and the `chance` of it.

        The rows are taken in this `order`.
        """
        ends, luck, start, alone = [], 1.0, 0, 0
        while start < len(order):
            rows = self.numbers[order[start : start + LONGEST_SECTION]]
            chances = self.chance(rows[1:], rows.cumsum(axis=0)[:-1])
            if not len(sizes := np.flatnonzero(chances < 1) + 1):
                return [], 1.0
            size = int(sizes[np.argmin(chances[sizes[:2] - 1])])
            ends.append(int(order[start + size]))
            luck *= chances[size - 1]
            alone += size == 1
            start += size + 1
        return (ends, luck) if 2 * alone <= len(ends) else ([], 1.0)

    def chance_of_means(self, row: Array, others: Array) -> float:
        """As `chance`, for a row that holds the means of the `others`."""
        units = np.minimum([last_place(row[at : at + 1]) for at in range(len(row))], self.unit)
        if (abs(row - others.mean(axis=0)) > 0.51 * units).any():
            return 1.0
        return float(np.prod(units / np.maximum(2.5 * others.std(axis=0), units)))
