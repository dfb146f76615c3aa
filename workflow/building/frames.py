"""A model's columns from a pandas, Polars or Dask frame, reduced where the frame lives."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeGuard

import pandas as pd
import polars as pl
from pyarrow import ArrowException

from veribayes.arrays import Arguments
from veribayes.errors import InputError, NotYesOrNoError, Option
from veribayes.progress import progress
from veribayes.workflow.building.aggregation import Aggregation
from veribayes.workflow.building.cells import FAULT, MISSING, ROWS, Frame
from veribayes.workflow.tables import LINE, Column, Provenance, Request, Settings, labels
from veribayes.workflow.tables.columns import NUMERIC, WORDS
from veribayes.workflow.tables.formats.frames import from_pandas
from veribayes.workflow.tables.formats.opening import require_own_threads
from veribayes.workflow.tables.header import find_name
from veribayes.workflow.tables.totals.finding import Totals
from veribayes.workflow.tables.totals.names import Names


def frame_columns(
    frame: Frame, request: Request, plan: Aggregation, settings: Settings, source: Provenance
) -> Arguments:
    """The column arguments that `request` names, as rows or as the cells of `plan`."""
    lazy = _is_dask(frame) or isinstance(frame, pl.LazyFrame)
    if plan.reduction is None or (plan.is_optional and not lazy):
        rows = frame_rows(frame, request.columns, settings, source)
        return request.arrays(_settled(rows, plan, settings, source), source)
    if lazy and settings.na:
        raise InputError(Option("na"), " is not for lazy frames. Make such values null.")
    with _errors(), progress("Aggregating the rows"):
        used = _selected(frame, request.columns)
        if _is_dask(used):
            cells = plan.reduction.of_dask(used)
        else:
            data = used if lazy else _data_rows(used, request.columns, settings, source)
            cells = plan.reduction.of_rows(data.lazy())
    _note_missing(int(cells.filter(pl.col(FAULT) == MISSING)[ROWS].sum()), settings, source)
    return plan.arguments(_settled(plan.sound(cells), plan, settings, source))


def frame_rows(
    frame: Frame, columns: Mapping[str, Column], settings: Settings, source: Provenance
) -> pl.DataFrame:
    """As `TableReader.read` for a frame, but with each column in the type that it has there."""
    with _errors():
        rows = _data_rows(_selected(frame, columns), columns, settings, source)
    required = [key for key, column in columns.items() if column.is_required]
    complete = rows if settings.missing == "keep" else rows.drop_nulls(required)
    _note_missing(len(rows) - len(complete), settings, source)
    source.rows = len(complete)
    return complete


@contextmanager
def _errors() -> Iterator[None]:
    require_own_threads()
    try:
        yield
    except (pl.exceptions.PolarsError, ArrowException) as error:
        raise InputError(f"The table cannot be used: {str(error).splitlines()[0]}") from None


def _is_dask(frame: Frame) -> TypeGuard[pd.DataFrame]:
    return hasattr(frame, "to_delayed")


def _data_rows(
    frame: Frame, columns: Mapping[str, Column], settings: Settings, source: Provenance
) -> pl.DataFrame:
    """Numbered, with what is missing as null, and without the rows that sum up others."""
    local = frame.compute() if _is_dask(frame) else frame
    rows = (from_pandas(local) if isinstance(local, pd.DataFrame) else local).lazy()
    rows = rows.with_row_index(LINE, 1).with_columns(pl.selectors.float().fill_nan(None)).collect()
    kinds, source.place = {key: column.kind for key, column in columns.items()}, "in row"
    if settings.na:
        rows = rows.with_columns(
            pl.when(~labels.is_declared(rows[key], settings.na)).then(key) for key in kinds
        )
    numeric = {
        key: "numbers" if kind == "values" else kind
        for key, kind in kinds.items()
        if kind in (*NUMERIC, "values") and rows[key].dtype.is_numeric()
    }
    words = [
        rows[key].cast(pl.String)
        for key, kind in kinds.items()
        if kind in (*WORDS, "values") and rows[key].dtype in (pl.String, pl.Categorical, pl.Enum)
    ]
    names = Names.of([(cells, cells.unique()) for cells in words], len(rows))
    totals = Totals(numeric, source.place, settings.totals)
    source.totals = totals.found
    return totals.remove(rows, names, last=True, odd_end=False) if len(rows) else rows


def _selected(frame: Frame, columns: Mapping[str, Column]) -> Frame:
    """The requested columns, under their keys."""
    if not (isinstance(frame, pl.LazyFrame | pl.DataFrame | pd.DataFrame) or _is_dask(frame)):
        raise InputError(f"table must be a path or a data frame, not a {type(frame).__name__}.")
    names = frame.collect_schema().names() if isinstance(frame, pl.LazyFrame) else frame.columns
    texts = list(map(str, names))
    chosen = {key: names[find_name(column.name, texts)] for key, column in columns.items()}
    if isinstance(frame, pl.LazyFrame | pl.DataFrame):
        return frame.select(pl.nth(texts.index(name)).alias(key) for key, name in chosen.items())
    used = frame[list(dict.fromkeys(chosen.values()))]
    return used.assign(**{key: used[name] for key, name in chosen.items()})[list(chosen)]


def _settled(
    values: pl.DataFrame, plan: Aggregation, settings: Settings, source: Provenance
) -> pl.DataFrame:
    """With the arms and the outcomes of a frame as true and false."""
    if not len(values):
        raise InputError("The table has no complete rows.")
    for name, kind in plan.kinds.items():
        if kind in ("arms", "flags"):
            words = labels.by_level(labels.as_text(values[name]), labels.tidy)
            if kind == "flags" and settings.event is not None:
                levels = words.unique(maintain_order=True)
                source.remarks += labels.other_outcomes(levels, name, settings.event)
            truth = (
                labels.flags(words, settings.event)
                if kind == "flags"
                else labels.treated(words, name, settings.control)
            )
            if truth.has_nulls():
                word = words.filter(truth.is_null())[0]
                raise NotYesOrNoError(f"{name} has {word!r}", *labels.NOT_A_FLAG, argument=name)
            values = values.with_columns(truth.alias(name))
    return values


def _note_missing(rows: int, settings: Settings, source: Provenance) -> None:
    if rows and settings.missing != "drop":
        raise InputError(
            f"A value is missing in {rows:,} of the rows. Fill them in, or leave them out with ",
            Option("missing", "drop"),
            ".",
        )
    source.dropped = rows
