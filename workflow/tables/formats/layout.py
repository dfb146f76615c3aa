"""What parts the cells of a text file, and which line is its header."""

import csv
import io
import itertools
import re
import statistics
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from veribayes.workflow.tables import header

LONGEST_CELL = 1 << 24
SPACED_NUMBER = r"[+-]?\d{1,3}( \d{3})*([.,]\d+)?"


class Dialect(NamedTuple):
    """Cells parted by a `delimiter`, or aligned by a `gap` (a pattern) that is read as one."""

    delimiter: str
    gap: str | None = None

    def delimited(self, text: str) -> str:
        """The same lines, with one delimiter in the place of each gap."""
        if self.gap is None:
            return text
        lines = pl.Series(text.split("\n")).str.strip_chars()
        if '"' not in text:
            return str(lines.str.replace_all(self.gap, self.delimiter).str.join("\n")[0])
        quoted_or_gap = re.compile(rf'(?<!\S)("[^"\n]*")|{self.gap}')
        return quoted_or_gap.sub(lambda found: found[1] or self.delimiter, "\n".join(lines))

    def rows(self, lines: Iterable[str], strict: bool) -> Iterator[tuple[int, list[str]]]:
        """Each row of delimited lines, with the line on which it ends."""
        csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)
        return ((reader.line_num, row) for row in reader)


DELIMITED = [Dialect(mark) for mark in ",;\t|"]
ALIGNED = [Dialect("\t", gap=r"[ \t]+"), Dialect("\t", gap=r"[ \t]{2,}|\t")]


class Fit(NamedTuple):
    """How well a dialect suits the first lines, in order of importance."""

    wanted_names: int
    worded: bool
    tabular: bool
    regular_rows: int
    width: int

    @property
    def essentials(self) -> tuple[int, bool, bool]:
        return self.wanted_names, self.worded, self.tabular


class Layout(NamedTuple):
    dialect: Dialect
    fit: Fit
    names: list[str]
    header_line: int
    body: list[list[str]]
    has_row_names: bool


def find_layout(top: str, wanted: Collection[str], delimiter: str | None) -> Layout:
    """The best way to split the first lines of a file, with the `delimiter` if one is given."""

    def best(dialects: Iterable[Dialect]) -> Layout:
        return max((_layout(top, each, wanted) for each in dialects), key=lambda each: each.fit)

    if delimiter is not None:
        return best(ALIGNED if delimiter == " " else [Dialect(delimiter)])
    delimited = best(DELIMITED)
    if delimited.fit.tabular and delimited.fit.wanted_names == len(set(wanted)):
        return delimited
    aligned = best(ALIGNED)
    if not aligned.fit.tabular or aligned.fit.essentials <= delimited.fit.essentials:
        return delimited
    names_more = aligned.fit.wanted_names > delimited.fit.wanted_names
    return aligned if names_more or _is_plainly_a_table(aligned) else delimited


def _is_plainly_a_table(layout: Layout) -> bool:
    """Spaces also stand within the cells of a single column, as in "ward 1" and "1 234"."""
    body = layout.body
    if not any(header.is_numeric([cell]) for row in body for cell in row):
        return False
    if any(header.is_numeric([name]) for name in layout.names):
        return False
    is_one_number = all(re.fullmatch(SPACED_NUMBER, " ".join(row)) for row in body)
    return len(layout.names) > 2 or (len({row[0] for row in body}) > 1 and not is_one_number)


def _layout(top: str, dialect: Dialect, wanted: Collection[str]) -> Layout:
    text = dialect.delimited("".join(itertools.islice(io.StringIO(top), 20 * header.SEARCHED_ROWS)))
    numbered: list[tuple[int, list[str]]] = []
    with suppress(csv.Error):  # named when the rows are read
        rows = dialect.rows(io.StringIO(text), strict=False)
        numbered.extend(itertools.islice(rows, 2 * header.SEARCHED_ROWS))
    numbered = numbered or [(1, [])]
    rows_read = [row for _, row in numbered]
    has_row_names = _has_row_names(rows_read, dialect, quoted=text.startswith('"'))
    at = 0 if has_row_names else header.find_header(rows_read, wanted)
    line, names = numbered[at]
    names = [name.strip() for name in (["", *names] if has_row_names else names)]
    body = [row for row in rows_read[at + 1 :] if header.filled(row)]
    width = len(names)
    if body and not any(header.filled(row[width:]) for row in body):  # all end in a delimiter
        width = max(width, statistics.mode(map(len, body)))
    regular_rows = sum(len(row) == width for row in body)
    tabular = len(names) > 1 and 2 * regular_rows >= len(body)
    fit = Fit(
        header.matches(names, wanted), not header.is_numeric(names), tabular, regular_rows, width
    )
    return Layout(dialect, fit, names, line, body, has_row_names)


def _has_row_names(rows: list[list[str]], dialect: Dialect, quoted: bool) -> bool:
    """Whether the header is one cell short of rows that each begin with a name, as R writes them.

    A decimal comma in every row looks the same, so with commas the header must be quoted.
    """
    names, body = rows[0], [row for row in rows[1:] if header.filled(row)]
    if not body or any(len(row) != len(names) + 1 for row in body):
        return False
    is_header = len(names) > 1 and not any(header.is_numeric([cell]) for cell in names)
    below_is_data = any(header.is_numeric([cell]) for cell in body[0][1:])
    return (
        (quoted or (is_header and below_is_data and dialect.delimiter != ","))
        and any(header.filled(row[-1:]) for row in body)
        and len({row[0] for row in body}) == len(body)
    )
