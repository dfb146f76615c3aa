"""The record of what was read, for messages and reports."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from veribayes.arrays import Array
from veribayes.display.result import Result
from veribayes.display.words import counted
from veribayes.errors import InputError, InputWarning, Part, Row
from veribayes.models.places import Places

NAMED_ROWS = 10
ON_LINE, IN_ROW = "on line", "in row"


@dataclass
class Provenance:
    """What was read from `file`, and what was left out.

    Attributes
    ----------
    place
        The words before a row's number: `ON_LINE` or `IN_ROW`.
    rows, dropped
        How many rows were used, and how many were left out for a missing value.
    totals
        The names of the rows that sum up others, by their places.
    lines
        The places of the rows used.
    arms
        The labels of the "control" and the "treatment", if a column of arms was read.
    remarks
        Sentences on what else a reader of the result should know about the file.
    """

    file: str = ""
    place: str = IN_ROW
    rows: int = 0
    dropped: int = 0
    totals: dict[int, str] = field(default_factory=dict)
    lines: Array | None = None
    arms: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)

    @property
    def left_out(self) -> list[str]:
        """Sentences on the rows that were not used, and then the `remarks`."""
        said = []
        if self.dropped:
            total = self.rows + self.dropped
            said.append(f"Left out {self.dropped:,} of {total:,} rows for missing values.")
        places = [
            f"{name!r} {self.place} {line}" if name else f"the row {self.place} {line}"
            for line, name in sorted(self.totals.items())[:NAMED_ROWS]
        ]
        if more := len(self.totals) - len(places):
            places.append(f"and {more:,} more")
        if places:
            what = "totals" if len(places) > 1 else "a total"
            said.append(f"Left out as {what} of other rows: {', '.join(places)}.")
        return said + self.remarks

    def sentences(self) -> list[str]:
        """What a report says of its data."""
        name = "standard input" if self.file == "-" else Path(self.file).name
        rows = counted(self.rows, "row")
        return [f"Data: {rows} of {name}."] if self.rows and self.file else []

    def locate(self, part: Part) -> Part:
        """A part of a message about the rows used, with a row named by its place in the file."""
        if isinstance(part, Row) and self.lines is not None and 0 < part.number <= len(self.lines):
            return f"{self.place} {self.lines[part.number - 1]}"
        return part

    @contextmanager
    def locating(self, opening: str = "") -> Iterator[None]:
        """Within this, an `InputError` names rows as `locate` does, after the words `opening`."""
        try:
            yield
        except InputError as error:
            error.reword(opening, *map(self.locate, error.parts))
            raise

    def trace(self, places: Places | None) -> Places | None:
        """Where rows stood in the table, from their `places` among those that were read."""
        if self.lines is None or places is None:
            return places
        unit = "line" if self.place == ON_LINE else "row"
        return Places.of(self.lines[places.numbers() - 1], unit)

    def tell[R: Result](self, result: R) -> R:
        """The result, telling of all the rows that the reader or the analysis left out."""
        if not self.left_out:
            return result
        dropped = max(self.dropped, result.rows_dropped)
        in_all = replace(self, rows=self.rows + self.dropped - dropped, dropped=dropped)
        return result.without_rows(dropped, in_all.left_out)

    def warn(self, *, of_dropped: bool = False) -> None:
        """Warn the caller's caller of what was left out. Results tell of dropped rows anyway."""
        for sentence in (self if of_dropped else replace(self, dropped=0)).left_out:
            warnings.warn(InputWarning(sentence), stacklevel=3)
