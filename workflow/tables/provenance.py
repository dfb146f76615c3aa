"""The record of what was read, for messages and reports."""

from dataclasses import dataclass, field
from pathlib import Path

from veribayes.arrays import Array
from veribayes.display.words import counted
from veribayes.errors import Part, Row

NAMED_ROWS = 10


@dataclass
class Provenance:
    """What was read from `file`, and what was left out.

    Attributes
    ----------
    place
        The words before a row's number: "on line" or "in row".
    rows, dropped
        How many rows were used, and how many were left out for a missing value.
    totals
        The names of the rows that sum up others, by their places.
    lines
        The places of the rows used.
    remarks
        Sentences on what else a reader of the result should know about the file.
    """

    file: str = ""
    place: str = ""
    rows: int = 0
    dropped: int = 0
    totals: dict[int, str] = field(default_factory=dict)
    lines: Array | None = None
    remarks: list[str] = field(default_factory=list)

    @property
    def left_out(self) -> list[str]:
        """Sentences on the rows that were not used."""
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
            what = "totals" if places[1:] else "a total"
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
