"""The record of what was read, for messages and reports."""

from dataclasses import dataclass, field
from pathlib import Path

from veribayes.arrays import Array
from veribayes.errors import Part, Row


@dataclass
class Provenance:
    """What was read from `file`, and what was left out.

    Attributes
    ----------
    place
        The words before a row's number: "on line" or "in row".
    rows, dropped
        How many rows were used, and how many were left out for a missing value.
    totals, lines
        The places of the rows that sum up others, and of the rows used.
    remarks
        Sentences on what else a reader of the result should know about the file.
    """

    file: str = ""
    place: str = ""
    rows: int = 0
    dropped: int = 0
    totals: list[int] = field(default_factory=list)
    lines: Array | None = None
    remarks: list[str] = field(default_factory=list)

    @property
    def left_out(self) -> list[str]:
        """Sentences on the rows that were not used."""
        said = []
        if self.dropped:
            total = self.rows + self.dropped
            said.append(f"Left out {self.dropped:,} of {total:,} rows for missing values.")
        if self.totals:
            more = f" and {len(self.totals) - 1:,} more" if self.totals[1:] else ""
            said.append(f"Left out the total {self.place} {self.totals[0]}{more}.")
        return said + self.remarks

    def sentences(self) -> list[str]:
        """What a report says of its data."""
        name = "standard input" if self.file == "-" else Path(self.file).name
        rows = f"{self.rows:,} row{'s' * (self.rows > 1)}"
        return [f"Data: {rows} of {name}."] if self.rows and self.file else []

    def locate(self, part: Part) -> Part:
        """A part of a message about the rows used, with a row named by its place in the file."""
        if isinstance(part, Row) and self.lines is not None and 0 < part.number <= len(self.lines):
            return f"{self.place} {self.lines[part.number - 1]}"
        return part
