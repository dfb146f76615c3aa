"""How every result shows itself: as text, as HTML and as strict JSON."""

import math
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import wraps
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, Protocol, Self

import numpy as np
import pandas as pd

from veribayes.errors import InputError
from veribayes.outputs import replacing, write_csv

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TEXT_WIDTH = 100
PROSE_WIDTH = 24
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
    spread: Any = None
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
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        pads = [str.rjust if numeric else str.ljust for numeric in self._numeric()]
        lines = [
            "  ".join(pad(c, w) for pad, c, w in zip(pads, row, widths, strict=True)).rstrip()
            for row in cells
        ]
        return "\n".join(filter(None, [_wrapped(self.caption), *lines, self._omitted(limit)]))

    def html(self, limit: int = TEXT_ROWS) -> str:
        sides = ["right" if numeric else "left" for numeric in self._numeric()]

        def line(tag: str, row: list[str]) -> str:
            cells = (
                f'<{tag} style="text-align:{side}"{_prose(cell)}>{escape(cell)}</{tag}>'
                for cell, side in zip(row, sides, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        header, *rows = self.cells(limit)
        omitted = self._omitted(limit)
        return (
            f'<p class="caption"><b>{escape(printable(self.caption))}</b></p>'
            f'<div class="table" style="overflow:auto"><table><thead>{line("th", header)}</thead>'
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


class Result(ABC):
    """An answer that shows itself in a terminal and a notebook.

    A dataclass that derives from this needs `repr=False`. If a result has `dropped`, the number
    of rows left out for missing values, every format says so: its `blocks` need not.
    """

    @property
    @abstractmethod
    def title(self) -> str:
        """What the result is, in a few words."""

    @abstractmethod
    def blocks(self) -> list[Block]:
        """Paragraphs and tables, the answer in plain words first."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The result's content by name; `jsonable` turns it into strict JSON."""

    @property
    def rows_dropped(self) -> int:
        """How many rows were left out for missing values, here or on the way here."""
        return max(getattr(self, "dropped", 0), getattr(self, "_dropped_before", 0))

    @property
    def left_out(self) -> list[str]:
        """Sentences on the rows that were not used."""
        return getattr(self, "_left_out", None) or left_out(self.rows_dropped)

    def without_rows(self, dropped: int, sentences: Sequence[str] = ()) -> Self:
        """A copy that tells of `dropped` rows, in these `sentences` if any are given."""
        told = copy(self)
        vars(told).update(vars(self), _dropped_before=dropped, _left_out=list(sentences))
        return told

    def text(self, *, details: bool = False) -> str:
        """The printout, with the `details` if they are wanted."""
        answer, *rest = self.blocks()
        blocks = [answer, *self.left_out, *rest, *(self.details() if details else [])]
        parts = (b.text() if isinstance(b, Table) else _wrapped(b) for b in blocks)
        return "\n\n".join([printable(self.title), *parts])

    def above_plots(self) -> list[Block]:
        """What a report shows first."""
        return self.blocks()

    def brief(self) -> list[Block]:
        """What is shown where this result is part of another."""
        return self.blocks()

    def details(self) -> list[Block]:
        """What a report adds below the plots: diagnostics, the model and its settings."""
        return []

    def figures(self) -> Sequence["Figure"]:
        """The plots of a report."""
        return [self.plot()] if hasattr(self, "plot") else []

    def main_table(self) -> pd.DataFrame:
        """The table that `to_csv` writes: by default the longest that the result shows."""
        tables = [block.frame for block in self.blocks() if isinstance(block, Table)]
        if not tables:
            raise InputError("This result has no table to write as CSV.")
        return max(tables, key=len)

    def to_html(self, path: str | Path, notes: Sequence[str] = ()) -> None:
        """Write a report: one web page that needs no other file, with `notes` at its end."""
        from veribayes.display.page import page

        with replacing(path) as scratch:
            scratch.write_text(page(self, notes), encoding="utf-8")

    def to_csv(self, path: str | Path) -> None:
        """Write the main table, with every row and at full precision."""
        write_csv(self.main_table(), path)

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        answer, *rest = self.blocks()
        parts = (
            b.html() if isinstance(b, Table) else f"<p>{escape(printable(b))}</p>"
            for b in [answer, *self.left_out, *rest]
        )
        # The classes keep a notebook from reading dollar signs in labels as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<h4>{escape(printable(self.title))}</h4>{''.join(parts)}</div>"
        )


def left_out(rows: int) -> list[str]:
    """The sentence that counts dropped rows, if there are any."""
    return [f"Left out {rows:,} row{'s' * (rows > 1)} for missing values."] if rows else []


class HasDropped(Protocol):
    @property
    def dropped(self) -> int: ...


def tells_dropped[M: HasDropped, **P, R: Result](
    method: Callable[Concatenate[M, P], R],
) -> Callable[Concatenate[M, P], R]:
    """Make the result of a model's method tell of the rows that the model left out."""

    @wraps(method)
    def telling(model: M, /, *args: P.args, **kwargs: P.kwargs) -> R:
        result = method(model, *args, **kwargs)
        return result.without_rows(model.dropped) if model.dropped else result

    return telling


def printable(value: object) -> str:
    """Text with its control characters spelled out, so that a terminal cannot obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def format_number(value: float, spread: float = math.nan, digits: int = 4) -> str:
    """`digits` significant digits, or as many as resolve a tenth of `spread`.

    >>> format_number(0.123456), format_number(1000000012.345, spread=2.0)
    ('0.1235', '1000000012.3')
    """
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    exponent = math.floor(math.log10(abs(value)))
    if 0 < spread < math.inf:
        digits = min(max(digits, exponent - math.floor(math.log10(spread)) + 2), 16)
    if -5 < exponent < max(digits, 7):
        return f"{value:.{max(digits - 1 - exponent, 0)}f}"
    return f"{value:.{digits - 1}e}"


def jsonable(value: Any) -> Any:
    """Plain Python values for strict JSON, which has no infinity or NaN: those become null."""
    if isinstance(value, Result):
        dropped = value.rows_dropped
        return jsonable(value.to_dict() | ({"dropped": dropped} if dropped else {}))
    if isinstance(value, pd.DataFrame):
        return jsonable(value.to_dict("records"))
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if hasattr(value, "__array__"):
        return jsonable(np.asarray(value).tolist())
    return value if value is None or isinstance(value, str | int) else str(value)


def _cell(value: object, spread: float) -> str:
    if isinstance(value, float):
        return format_number(value, spread)
    return "" if value is None else printable(value)


def _prose(cell: str) -> str:
    return ' class="prose"' if len(cell) > PROSE_WIDTH else ""


def _wrapped(paragraph: str) -> str:
    return textwrap.fill(printable(paragraph), TEXT_WIDTH, break_on_hyphens=False)
