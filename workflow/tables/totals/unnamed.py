"""Finding totals by their numbers alone, once the end of a table is in sight."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from veribayes.arrays import Array
from veribayes.inputs import MAX_MAGNITUDE
from veribayes.workflow.tables.totals.pooled import chance_of_pooling, has_studies
from veribayes.workflow.tables.totals.sums import PROVEN, SUSPECT, Earlier, Sums


class Found(NamedTuple):
    rows: list[int]
    holding: str


def find_unnamed(
    values: pl.DataFrame, sums: Sums, rows: Array, earlier: Earlier, odd_end: bool
) -> Found | None:
    """Among these `rows` of the last batch. `odd_end` says that the last is unlike the others."""
    numbers = sums.numbers[rows]
    if not len(rows) or earlier.rows + len(rows) < 3:
        return None
    allowance = 20 if odd_end and rows[-1] == len(values) - 1 else 1
    # In a column of zeros, two equal numbers prove nothing.
    sparse = earlier.rows + np.count_nonzero(numbers, axis=0) < 3
    telling = replace(sums, unit=np.where(sparse, MAX_MAGNITUDE, sums.unit))
    chances = telling.chance(numbers, earlier.sums + numbers.sum(axis=0) - numbers)
    if chances[-1] < 1:
        chances[-1] /= allowance
    chances[1:-1] *= 10  # a total seldom stands between its parts
    if earlier.rows + len(rows) == 3:  # or sums up only two
        chances *= 5
    if chances.min() <= SUSPECT:
        return Found([int(rows[chances.argmin()])], "the sums of all the other rows")
    if earlier.rows:
        return None
    if subtotals := _subtotals(sums, rows):
        return Found(subtotals, "the sums of the rows beside it")
    if len(rows) > 3 and sums.chance_of_means(numbers[-1], numbers[:-1]) <= PROVEN * allowance:
        return Found([int(rows[-1])], "the means of all the other rows")
    if has_studies(values):
        for at in (int(rows[-1]), int(rows[0])):
            if chance_of_pooling(values, at, rows[rows != at]) <= SUSPECT / 5:
                return Found([at], "the pooled estimate of all the other rows")
    return None


def _subtotals(sums: Sums, rows: Array) -> list[int]:
    """Rows that end or begin each section of the table, with their grand total if there is one."""
    numbers = sums.numbers[rows]
    is_a_third = sums.chance(numbers, (numbers.sum(axis=0) - numbers) / 2) < 1
    grand = [int(rows[at]) for at in (-1, 0) if is_a_third[at]][:1]
    for order in (rows, rows[::-1]):
        for outside in ([], grand):
            ends, luck = sums.subtotals(order[~np.isin(order, outside)])
            if len(ends) > 1 and luck <= PROVEN:
                return ends + outside
    return []
