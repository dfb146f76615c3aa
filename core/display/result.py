"""How every result shows itself: as text, as HTML and as strict JSON."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import wraps
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, Protocol, Self, overload

import numpy as np
import pandas as pd

from veribayes.display.blocks import Block, Table, printable, wrapped
from veribayes.display.words import counted
from veribayes.errors import InputError
from veribayes.outputs import replacing, write_csv

if TYPE_CHECKING:
    import matplotlib.figure

    from veribayes.display.figures import Figure

type Plot = Figure  # a name that can be imported without loading matplotlib
type Json = dict[str, Json] | list[Json] | str | float | None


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
    def to_dict(self) -> dict[str, object]:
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
        parts = (b.text() if isinstance(b, Table) else wrapped(b) for b in blocks)
        return "\n\n".join([wrapped(self.title), *parts])

    def above_plots(self) -> list[Block]:
        """What a report shows first."""
        return self.blocks()

    def brief(self) -> list[Block]:
        """What is shown where this result is part of another."""
        return self.blocks()

    def details(self) -> list[Block]:
        """What a report adds below the plots: diagnostics, the model and its settings."""
        return []

    def figures(self) -> Sequence["matplotlib.figure.Figure"]:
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
            answer, *rest = self.above_plots()
            blocks, details = [answer, *self.left_out, *rest], [*self.details(), *notes]
            html = page(self.title, blocks, self.figures(), details, getattr(self, "verdict", None))
            scratch.write_text(html, encoding="utf-8")

    def to_csv(self, path: str | Path) -> None:
        """Write the main table, with every row and at full precision."""
        write_csv(self.main_table(), path)

    def _attributes(self, *names: str) -> dict[str, object]:
        """Some attributes by name, for `to_dict`."""
        return {name: getattr(self, name) for name in names}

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
    return [f"Left out {counted(rows, 'row')} for missing values."] if rows else []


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


@overload
def jsonable(value: Result) -> dict[str, Json]: ...
@overload
def jsonable(value: object) -> Json: ...
def jsonable(value: object) -> Json:
    """Plain Python values for strict JSON, which has no infinity or NaN: those become null."""
    if isinstance(value, Result):
        dropped = value.rows_dropped
        value = value.to_dict() | ({"dropped": dropped} if dropped else {})
    elif isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    elif hasattr(value, "__array__") and not isinstance(value, Mapping):
        value = np.asarray(value).tolist()
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)
