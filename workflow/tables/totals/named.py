"""Testing the numbers of rows whose names suggest a total."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from veribayes.arrays import Array
from veribayes.workflow.tables.totals.names import Names
from veribayes.workflow.tables.totals.pooled import chance_of_pooling, has_studies
from veribayes.workflow.tables.totals.sums import PROVEN, SUSPECT, Earlier, Sums

MOST_NAMES = 1_000


class Verdicts(NamedTuple):
    """Masks of the rows that seem to be totals, and of those whose numbers leave no doubt."""

    suspect: Array
    proven: Array


def judge_named(
    values: pl.DataFrame, sums: Sums, names: Names, earlier: Earlier, last: bool
) -> Verdicts:
    """For a batch of `values`, which may be the `last` of its table."""
    places = np.flatnonzero(names.certain | names.possible)
    chances, adds_up = np.ones(len(values)), np.zeros(len(values), bool)
    rows = sums.numbers[places]
    for parts, size in _runs(sums.numbers, names, places, earlier):
        adds_up[places] |= (sums.matches(rows, parts) & (rows != 0)).any(axis=1) & (size > 0)
        chance = np.where(size > 1, sums.chance(rows, parts), 1)
        chances[places] = np.minimum(chances[places], chance)
    suspect, proven = names.certain.copy(), names.certain & adds_up

    data = np.flatnonzero(~names.certain)
    whole = sums.numbers[data].sum(axis=0)
    for namesakes in _by_name(names, places):
        first, is_certain = namesakes[0], names.certain[namesakes[0]]
        own = sums.numbers[namesakes].sum(axis=0)
        rest = whole if is_certain else whole - own
        others = len(data) if is_certain else len(data) - len(namesakes)
        luck = float(np.quantile(chances[namesakes], 0.7))
        if others > len(namesakes):  # the margins of a table by two factors hold it twice
            luck = min(luck, *(float(sums.chance(own, times * rest)) for times in (1, 2, 3)))
        if len(namesakes) > 1:  # a group of observations may be called "Combined"
            suspect[namesakes] |= luck <= SUSPECT
            proven[namesakes] |= luck <= PROVEN and is_certain
            continue
        if has_studies(values):  # the numbers may be pooled in more ways than can be tried
            luck = min(luck, chance_of_pooling(values, first, data[data != first]) / 10)
            plausible = True
        elif sums.is_count.any():  # some of its parts may be hidden, or not listed
            plausible = (own >= 0.98 * rest)[sums.is_count].all()
        else:
            plausible = last and first == len(values) - 1
        suspect[first] |= luck <= 0.5 or (plausible and others > 1)
        proven[first] |= luck <= PROVEN
    return Verdicts(suspect, proven)


def _runs(
    numbers: Array, names: Names, places: Array, earlier: Earlier
) -> Iterator[tuple[Array, Array]]:
    """For the rows at `places`, the sums and the sizes of the runs of rows that each may sum up.

    A run reaches up or down, to the next total or to the end of the table. Names that only may
    be those of totals count first as data, and then as totals.
    """
    for totals in (np.flatnonzero(names.certain), places):
        is_data = ~np.isin(np.arange(len(numbers)), totals)
        sums = np.vstack([np.zeros(numbers.shape[1]), (numbers * is_data[:, None]).cumsum(axis=0)])
        sizes = np.concatenate([[0], is_data.cumsum()])
        bounds = np.concatenate([[-1], totals, [len(numbers)]])
        start = bounds[np.searchsorted(bounds, places) - 1] + 1
        stop = bounds[np.searchsorted(bounds, places, side="right")]
        carried = start == 0
        above = sums[places] - sums[start] + np.outer(carried, earlier.since_total)
        yield above, sizes[places] - sizes[start] + carried * earlier.rows
        yield sums[stop] - sums[places + 1], sizes[stop] - sizes[places + 1]
        yield sums[places] + earlier.sums, sizes[places] + earlier.rows
        yield sums[-1] - sums[places + 1], sizes[-1] - sizes[places + 1]


def _by_name(names: Names, places: Array) -> Iterator[Array]:
    rows = pl.DataFrame({"name": names.text[places], "at": places})
    for each in rows.group_by("name", maintain_order=True).agg("at")["at"].head(MOST_NAMES):
        yield each.to_numpy()
