"""The paragraphs and tables that a result shows, and the numbers and labels in them."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import zip_longest

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes.arrays import Array

TEXT_WIDTH = 100
TABLE_WIDTH = 120  # in a terminal
PHONE_WIDTH = 52  # characters of a table that fit across a phone
PROSE_WIDTH = 20  # a column of longer text may be put on several lines
PERCENTAGE = re.compile(r"[<>]? ?[-+]?[\d.]+%|-?")
TEXT_ROWS = 30


@dataclass(frozen=True)
class Table:
    """A captioned table, shown without its index.

    `spread` gives each row's uncertainty: its numbers get enough digits to resolve that.
    The columns `as_numbers` hold text, but are aligned as numbers are.
    """

    caption: str
    frame: pd.DataFrame
    spread: ArrayLike | None = None
    as_numbers: Sequence[str] = ()

    def cells(self, limit: int) -> list[list[str]]:
        """The header and up to `limit` rows, as printable text."""
        shown = self.frame.head(limit)
        spreads = np.broadcast_to(np.nan if self.spread is None else self.spread, len(self.frame))
        rows = zip(shown.itertuples(index=False), spreads, strict=False)
        header = [printable(name) for name in shown.columns]
        return [header, *([_cell(value, spread) for value in row] for row, spread in rows)]

    def text(self, limit: int = TEXT_ROWS) -> str:
        cells = self.cells(limit)
        widths = _fitted([max(map(len, column)) for column in zip(*cells, strict=True)])
        pads = [str.rjust if numeric else str.ljust for numeric in self._numeric()]
        lines = [
            "  ".join(pad(c, w) for pad, c, w in zip(pads, line, widths, strict=True)).rstrip()
            for row in cells
            for line in zip_longest(*map(_lines, row, widths), fillvalue="")
        ]
        return "\n".join(filter(None, [wrapped(self.caption), *lines, self._omitted(limit)]))

    def html(self, limit: int = TEXT_ROWS) -> str:
        """With the classes by which page.css scrolls a long table and folds a wide one."""
        header, *rows = cells = self.cells(limit)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        is_wide = len(widths) > 2 and sum(min(w, PROSE_WIDTH) + 1 for w in widths) > PHONE_WIDTH
        attributes = [
            f'style="text-align:{"right" if numeric else "left"}"'
            + ' class="prose"' * (not numeric and width > PROSE_WIDTH)
            + f' title="{escape(name)}"' * is_wide
            for name, numeric, width in zip(header, self._numeric(), widths, strict=True)
        ]

        def line(tag: str, row: list[str]) -> str:
            pairs = zip(attributes, map(escape, row), strict=True)
            return f"<tr>{''.join(f'<{tag} {own}>{cell}</{tag}>' for own, cell in pairs)}</tr>"

        classes = "table" + " wide" * is_wide + " long" * (len(rows) > TEXT_ROWS)
        omitted = self._omitted(limit)
        return (
            f'<p class="caption"><b>{escape(printable(self.caption))}</b></p>'
            f'<div class="{classes}" style="overflow:auto"><table>'
            f"<thead>{line('th', header)}</thead>"
            f"<tbody>{''.join(line('td', row) for row in rows)}</tbody></table></div>"
            + (f"<p>{omitted}</p>" if omitted else "")
        )

    def _numeric(self) -> list[bool]:
        def is_share(cell: object) -> bool:
            return isinstance(cell, str) and bool(PERCENTAGE.fullmatch(cell))

        return [
            column.dtype.kind in "fiu" or name in self.as_numbers or all(map(is_share, column))
            for name, column in self.frame.items()
        ]

    def _omitted(self, limit: int) -> str:
        more = len(self.frame) - limit
        return f"... and {more:,} more rows" if more > 0 else ""


type Block = str | Table


def spread_of(rows: pd.DataFrame) -> Array:
    """About a standard deviation for each row, from the `lower` and `upper` of a 95% interval."""
    return np.asarray(rows["upper"] - rows["lower"]) / 4


def both_ends(rows: pd.DataFrame, most: int) -> pd.DataFrame:
    """All the rows or, if there are more than `most`, half that many from each end."""
    return rows if len(rows) <= most else pd.concat([rows.head(most // 2), rows.tail(most // 2)])


def printable(value: object) -> str:
    """Text with its control characters spelled out, so that a terminal cannot obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def format_number(value: float, spread: float = math.nan, digits: int = 4) -> str:
    """`digits` significant digits, or as many as resolve a tenth of `spread`.

    >>> format_number(0.123456), format_number(1000000012.345, spread=2.0)
    ('0.1235', '1000000012.3')
    """
    if value == 0 or not math.isfinite(value):
        return f"{value:zg}"
    exponent = math.floor(math.log10(abs(value)))
    if 0 < spread < math.inf:
        digits = min(max(digits, exponent - math.floor(math.log10(spread)) + 2), 16)
    if -5 < exponent < max(digits, 7):
        return f"{value:.{max(digits - 1 - exponent, 0)}f}"
    return f"{value:.{digits - 1}e}"


def _fitted(widths: list[int]) -> list[int]:
    """Columns' widths, with the widest narrowed until a terminal need not break the lines."""
    room = TABLE_WIDTH - 2 * (len(widths) - 1)
    for most in range(min(max(widths), room), PROSE_WIDTH, -1):
        if sum(narrowed := [min(width, most) for width in widths]) <= room:
            return narrowed
    return widths


def _lines(cell: str, width: int) -> list[str]:
    return [cell] if len(cell) <= width else textwrap.wrap(cell, width, subsequent_indent="  ")


def _cell(value: object, spread: float) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else format_number(value, spread)
    return "" if value is None else printable(value)


def wrapped(paragraph: str) -> str:
    return textwrap.fill(printable(paragraph), TEXT_WIDTH, break_on_hyphens=False)
