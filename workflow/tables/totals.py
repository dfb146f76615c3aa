"""Rows of totals, which would count every observation twice."""

import math
from collections.abc import Sequence

import polars as pl

from veribayes.errors import InputError, Option
from veribayes.workflow.tables.source import LINE

TOTAL = (
    r"(?i)^\s*(?:(?:grand |sub-? ?)?totals?|total général|totaal|totale|sum|summe|gesamt"
    r"|gesamtergebnis|overall|average|mean|合計|合计|总计|итого)[\s:]*$"
)
WAY_OUT = (
    "Leave it out with ",
    Option("totals", "drop"),
    ", or keep it as data with ",
    Option("totals", "keep"),
    ".",
)


class Totals:
    """Follows the sums of a table's numeric columns, to recognise a row that repeats them."""

    def __init__(self, columns: Sequence[str], place: str, policy: str) -> None:
        self._sums = dict.fromkeys(columns, 0.0)
        self._place = place
        self._policy = policy
        self._rows = 0
        self._first = pl.DataFrame()
        self.lines: list[int] = []

    def remove(self, values: pl.DataFrame, named: pl.Series) -> pl.DataFrame:
        """`values` without the rows `named` as totals. Raises unless their sums bear that out."""
        if self._policy == "check" and named.any():
            for at in named.arg_true():
                if not any(self._repeats_sums(values, at)):
                    raise InputError(
                        f"There seems to be a total or an average {self._place} "
                        f"{values[LINE][at]}. ",
                        *WAY_OUT,
                    )
        self.lines += values[LINE].filter(named).to_list()
        kept = values.filter(~named)
        for name in self._sums:
            self._sums[name] += float(kept[name].sum())
        if not self._rows:
            self._first = kept.head(1)
        self._rows += len(kept)
        return kept

    def without_unnamed(self, last: pl.DataFrame, gaps: bool) -> pl.DataFrame:
        """The last batch, less a row that is the sum of all others under some other name.

        One column can add up by chance, so then the row must be the last, and have `gaps`.
        """
        several = len(self._sums) > 1
        if self._policy == "keep" or not self._sums or self._rows < (4 if several else 5):
            return last
        suspects = pl.concat([self._first, last]) if several else last.tail(int(gaps))
        found = suspects.filter(
            (pl.col(name).abs() > 1) & ((2 * pl.col(name) - total).abs() <= 1e-9 * abs(total))
            for name, total in self._sums.items()
        )
        if not len(found):
            return last
        line = found[LINE][-1]
        said = f"The numbers {self._place} {line} are the sums of all the other rows."
        if self._policy == "check":
            raise InputError(f"{said} ", *WAY_OUT)
        if line not in last[LINE]:  # it has been passed on already
            raise InputError(f'{said} In a table this long, delete that row or call it "Total".')
        self.lines.append(line)
        return last.filter(pl.col(LINE) != line)

    def _repeats_sums(self, values: pl.DataFrame, at: int) -> list[bool]:
        return [
            math.isclose(values[name][at], before + float(values[name].head(at).sum()))
            for name, before in self._sums.items()
            if values[name][at]
        ]
