"""Finding the rows that sum up others, by their names and by their numbers.

A row whose name and numbers both show it is left out. If only one of them does, the user is asked.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from veribayes.arrays import Array
from veribayes.errors import InputError, Option
from veribayes.workflow.tables.formats.source import LINE
from veribayes.workflow.tables.totals.names import Names
from veribayes.workflow.tables.totals.pooled import chance_of_pooling, has_studies
from veribayes.workflow.tables.totals.sums import Sums

# How easily luck may explain a row's numbers, for the row to be asked about or to be left out.
SUSPECT, PROVEN = 0.05, 0.001
MOST_NAMES = 1_000


class Totals:
    """Follows a table's batches. `found` has the name of each row that was left out, by its line.

    `kinds` has the numeric columns. `policy` is "check", "drop" (without asking) or "keep".
    """

    def __init__(self, kinds: Mapping[str, str], place: str, policy: str) -> None:
        self._keys = [key for key, kind in kinds.items() if kind in ("numbers", "counts")]
        self._is_count = np.array([kinds[key] == "counts" for key in self._keys], dtype=bool)
        self._place, self._policy = place, policy
        self._rows = 0
        self._before = np.zeros(len(self._keys))  # the sums of the batches so far
        self._section = np.zeros(len(self._keys))  # and of their rows since the last total
        self._first = pl.DataFrame()
        self.found: dict[int, str] = {}

    def remove(self, values: pl.DataFrame, names: Names, last: bool, odd_end: bool) -> pl.DataFrame:
        """A batch without its summaries. `odd_end` says that the last row is unlike the others."""
        if self._policy == "keep":
            return values
        gone = np.zeros(len(values), bool)
        named = names.certain.any() or names.possible.any()
        if named or (last and self._keys):
            numbers = np.array([values[key].to_numpy() for key in self._keys], dtype=float)
            sums = Sums.of(numbers.reshape(-1, len(values)).T, self._is_count)
            if named:
                gone, proven = self._named(values, sums, names, last)
                self._ask(values, names, gone & ~proven, "seems to be a total or an average")
            if last and self._keys:
                rows, what = self._unnamed(values, sums, np.flatnonzero(~gone), odd_end)
                self._ask(values, names, np.isin(np.arange(len(values)), rows), what)
                gone[rows] = True
        return self._without(values, names, gone)

    def _without(self, values: pl.DataFrame, names: Names, gone: Array) -> pl.DataFrame:
        kept, places = values, np.flatnonzero(gone)
        if len(places):
            self.found |= {values[LINE][at]: names.of_row(at) for at in places.tolist()}
            kept = values.filter(pl.Series(~gone))
        added = np.array([kept[key].sum() for key in self._keys], dtype=float)
        self._before += added
        self._section += added
        if len(places):
            self._section[:] = [values[key][int(places[-1]) + 1 :].sum() for key in self._keys]
        if not self._rows:
            self._first = kept.head(1)
        self._rows += len(kept)
        return kept

    def _ask(self, values: pl.DataFrame, names: Names, rows: Array, what: str) -> None:
        if self._policy == "check" and rows.any():
            at, more = int(rows.argmax()), int(rows.sum()) - 1
            name = f" ({names.of_row(at)!r})" if names.of_row(at) else ""
            others = f", and {more:,} more like it" if more else ""
            raise InputError(
                f"There {what} {self._place} {values[LINE][at]}{name}{others}. Leave it out with ",
                Option("totals", "drop"),
                ", or keep it as data with ",
                Option("totals", "keep"),
                ".",
            )

    def _named(
        self, values: pl.DataFrame, sums: Sums, names: Names, last: bool
    ) -> tuple[Array, Array]:
        """The rows whose names make them suspect, and those whose numbers bear that out."""
        suspect, proven = names.certain.copy(), np.zeros(len(values), bool)
        places = np.flatnonzero(names.certain | names.possible)
        chances, adds_up = np.ones(len(values)), np.zeros(len(values), bool)
        for parts, size in self._sections(sums.numbers, names, places):
            rows = sums.numbers[places]
            adds_up[places] |= (sums.matches(rows, parts) & (rows != 0)).any(axis=1) & (size > 0)
            luck = np.where(size > 1, sums.chance(rows, parts), 1)
            chances[places] = np.minimum(chances[places], luck)
        proven |= names.certain & adds_up
        data = np.flatnonzero(~names.certain)
        whole = sums.numbers[data].sum(axis=0)
        for rows in _namesakes(names, places):
            own, among = sums.numbers[rows].sum(axis=0), not names.certain[rows[0]]
            rest, others = whole - among * own, len(data) - among * len(rows)
            luck = np.median(chances[rows]) if len(rows) < 3 else np.quantile(chances[rows], 0.7)
            if others > len(rows):  # the margins of a table by two factors hold it twice
                luck = min(luck, *(sums.chance(own, times * rest) for times in (1, 2, 3)))
            if len(rows) == 1 and has_studies(values.schema):
                luck = min(
                    luck, 0.1 * chance_of_pooling(_numbers(values), rows[0], data[data != rows[0]])
                )
            doubtful = len(rows) == 1 and others > 1 and (
                (own >= 0.98 * rest)[self._is_count].all() or adds_up[rows[0]]
                if self._is_count.any()
                else has_studies(values.schema) or (last and rows[0] == len(values) - 1)
            )  # fmt: skip
            suspect[rows] |= doubtful or luck <= (0.5 if len(rows) == 1 else SUSPECT)
            proven[rows] |= luck <= PROVEN and (len(rows) == 1 or names.certain[rows[0]])
        return suspect, proven

    def _sections(
        self, numbers: Array, names: Names, places: Array
    ) -> Iterator[tuple[Array, Array]]:
        """For the rows at `places`, the sums and the sizes of each run that they may sum up."""
        for ends in (np.flatnonzero(names.certain), places):
            is_data = ~np.isin(np.arange(len(numbers)), ends)
            sums = np.vstack([0 * self._before, (numbers * is_data[:, None]).cumsum(axis=0)])
            sizes = np.concatenate([[0], is_data.cumsum()])
            bounds = np.concatenate([[-1], ends, [len(numbers)]])
            start = bounds[np.searchsorted(bounds, places) - 1] + 1
            stop = bounds[np.searchsorted(bounds, places, side="right")]
            carried = start == 0
            above = sums[places] - sums[start] + np.outer(carried, self._section)
            yield above, sizes[places] - sizes[start] + carried * self._rows
            yield sums[stop] - sums[places + 1], sizes[stop] - sizes[places + 1]
            yield sums[places] + self._before, sizes[places] + self._rows
            yield sums[-1] - sums[places + 1], sizes[-1] - sizes[places + 1]

    def _unnamed(
        self, values: pl.DataFrame, sums: Sums, rows: Array, odd_end: bool
    ) -> tuple[list[int], str]:
        """Those of the last batch's `rows` that only their numbers give away, and what they are."""
        if self._rows + len(rows) < 3 or not len(rows):
            return [], ""
        numbers = sums.numbers[rows]
        whole = self._before + numbers.sum(axis=0)
        allowance = 20 if odd_end and rows[-1] == len(values) - 1 else 1
        chances = sums.chance(numbers, whole - numbers)
        if not self._rows and np.count_nonzero(numbers.any(axis=1)) < 3:  # twins among zeros
            return [], ""
        chances[1:-1] *= 10  # a total seldom stands between its parts
        chances *= 5 if self._rows + len(rows) == 3 else 1  # or sums up only two
        chances[-1] /= allowance if chances[-1] < 1 else 1
        if chances.min() <= SUSPECT:
            return [int(rows[chances.argmin()])], "is the sum of all the other rows"
        if self._rows:
            self._refuse_first(sums, whole)
            return [], ""
        thirds = sums.chance(numbers, (whole - numbers) / 2) < 1  # a total among subtotals
        grand = [int(rows[at]) for at in (0, -1) if thirds[at]][-1:]
        for order in (rows, rows[::-1]):
            for outside in ([], grand):
                ends, luck = sums.subtotals(order[~np.isin(order, outside)])
                if len(ends) > 1 and luck <= PROVEN:
                    return ends + outside, "is the sum of the rows beside it"
        if len(rows) > 3 and sums.chance_of_means(numbers[-1], numbers[:-1]) <= PROVEN * allowance:
            return [int(rows[-1])], "is the mean of all the other rows"
        if has_studies(values.schema):
            for at in (rows[-1], rows[0]):
                if chance_of_pooling(_numbers(values), at, rows[rows != at]) <= SUSPECT / 5:
                    return [int(at)], "is the pooled estimate of all the other rows"
        return [], ""

    def _refuse_first(self, sums: Sums, whole: Array) -> None:
        """The first row of a long table has been passed on by the time that its sums are known."""
        first = np.nan_to_num(self._first.select(self._keys).to_numpy()[0].astype(float))
        if sums.chance(first, whole - first) <= PROVEN:
            raise InputError(
                f"There is the sum of all the other rows {self._place} {self._first[LINE][0]}. In "
                "a table this long, delete that row, or keep it as data with ",
                Option("totals", "keep"),
                ".",
            )


def _namesakes(names: Names, places: Array) -> Iterator[Array]:
    """The rows at `places`, by name."""
    rows = pl.DataFrame({"name": names.text[places], "at": places})
    for each in rows.group_by("name", maintain_order=True).agg("at")["at"].head(MOST_NAMES):
        yield each.to_numpy()


def _numbers(values: pl.DataFrame) -> dict[str, Array]:
    return {column.name: column.to_numpy() for column in values if column.dtype.is_numeric()}
