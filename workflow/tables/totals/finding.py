"""Keeping the rows that sum up others out of a table's batches.

A row whose name and numbers both show it is left out. If only one of them does, the user is asked.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from veribayes.arrays import Array
from veribayes.errors import InputError, Option
from veribayes.workflow.tables.formats.source import LINE
from veribayes.workflow.tables.totals.named import judge_named
from veribayes.workflow.tables.totals.names import Names
from veribayes.workflow.tables.totals.sums import PROVEN, Earlier, Sums
from veribayes.workflow.tables.totals.unnamed import find_unnamed

KEEP = ("keep it as data with ", Option("totals", "keep"), ".")


class Totals:
    """Follows a table's batches. `found` has the name of each row that was left out, by its line.

    `kinds` has the numeric columns. `policy` is "check", "drop" (without asking) or "keep".
    """

    def __init__(self, kinds: Mapping[str, str], place: str, policy: str) -> None:
        self._keys = [key for key, kind in kinds.items() if kind in ("numbers", "counts")]
        self._is_count = np.array([kinds[key] == "counts" for key in self._keys], dtype=bool)
        self._place, self._policy = place, policy
        self._earlier = Earlier(0, np.zeros(len(self._keys)), np.zeros(len(self._keys)))
        self._first = pl.DataFrame()
        self.found: dict[int, str] = {}

    def remove(self, values: pl.DataFrame, names: Names, last: bool, odd_end: bool) -> pl.DataFrame:
        """A batch without its totals. `odd_end` says that the last row is unlike the others."""
        if self._policy == "keep":
            return values
        gone: list[int] = []
        if names.certain.any() or names.possible.any():
            suspect, proven = judge_named(values, self._sums(values), names, self._earlier, last)
            doubtful = np.flatnonzero(suspect & ~proven).tolist()
            self._ask(values, names, doubtful, "seems to be a total or an average")
            gone += np.flatnonzero(suspect).tolist()
        if last and self._keys:
            sums, rows = self._sums(values), np.delete(np.arange(len(values)), gone)
            if found := find_unnamed(values, sums, rows, self._earlier, odd_end):
                self._ask(values, names, found.rows, f"holds {found.holding}")
                gone += found.rows
            elif self._earlier.rows:
                self._check_first(sums, self._earlier.sums + sums.numbers[rows].sum(axis=0))
        return self._without(values, names, gone)

    def _sums(self, values: pl.DataFrame) -> Sums:
        columns = np.array([values[key].to_numpy() for key in self._keys], dtype=float)
        return Sums.of(columns.reshape(-1, len(values)).T, self._is_count)

    def _ask(self, values: pl.DataFrame, names: Names, rows: list[int], what: str) -> None:
        if self._policy == "check" and rows:
            at = min(rows)
            name = f" ({names.of_row(at)!r})" if names.of_row(at) else ""
            more = f", and {len(rows) - 1:,} more like it" if len(rows) > 1 else ""
            found = f"The entry {self._place} {values[LINE][at]}{name} {what}{more}."
            raise InputError(
                f"{found} Leave it out with ", Option("totals", "drop"), ", or ", *KEEP
            )

    def _check_first(self, sums: Sums, whole: Array) -> None:
        """The first row of a long table has been passed on by the time that its sums are known."""
        first = self._sums(self._first).numbers[0]
        if sums.chance(first, whole - first) <= PROVEN:
            raise InputError(
                f"The entry {self._place} {self._first[LINE][0]} holds the sums of all the other "
                "rows. In a table this long, delete it, or ",
                *KEEP,
            )

    def _without(self, values: pl.DataFrame, names: Names, gone: list[int]) -> pl.DataFrame:
        def column_sums(rows: pl.DataFrame) -> Array:
            return np.array([rows[key].sum() for key in self._keys], dtype=float)

        self.found |= {values[LINE][at]: names.of_row(at) for at in gone}
        kept = values.filter(~pl.int_range(pl.len()).is_in(gone)) if gone else values
        rows, sums, since_total = self._earlier
        added = column_sums(kept)
        since_total = column_sums(values[max(gone) + 1 :]) if gone else since_total + added
        self._earlier = Earlier(rows + len(kept), sums + added, since_total)
        if not rows:
            self._first = kept.head(1)
        return kept
