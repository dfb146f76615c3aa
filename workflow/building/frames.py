"""A model's columns from a pandas, Polars or Dask frame, reduced where the frame lives."""

from collections.abc import Mapping

import pandas as pd
import polars as pl

from veribayes.errors import InputError, NotYesOrNoError, Option
from veribayes.progress import progress
from veribayes.workflow.building.aggregation import Aggregation
from veribayes.workflow.building.cells import FAULT, MISSING, ROWS
from veribayes.workflow.tables import LINE, Column, Provenance, Settings, labels
from veribayes.workflow.tables.columns import NUMERIC, WORDS
from veribayes.workflow.tables.formats.frames import (
    Frame,
    column_names,
    from_pandas,
    is_dask,
    using_polars,
)
from veribayes.workflow.tables.header import find_name
from veribayes.workflow.tables.totals.finding import Totals
from veribayes.workflow.tables.totals.names import Names


def frame_columns(
    frame: Frame, plan: Aggregation, settings: Settings, record: Provenance
) -> dict[str, object]:
    """The column arguments that `plan` names, as rows or as its cells."""
    lazy = is_dask(frame) or isinstance(frame, pl.LazyFrame)
    if plan.reduction is None or (plan.is_optional and not lazy):
        rows = frame_rows(frame, plan.columns, settings, record)
        record.lines = rows[LINE].to_numpy()
        return plan.from_rows(_settled(rows, plan, settings, record))
    if lazy and settings.na:
        raise InputError(Option("na"), " is not for lazy frames. Make such values null.")
    with using_polars(), progress("Aggregating the rows"):
        used = _selected(frame, plan.columns)
        if is_dask(used):
            cells = plan.reduction.of_dask(used)
        else:
            data = used if lazy else _data_rows(used, plan.columns, settings, record)
            cells = plan.reduction.of_rows(data.lazy())
    _note_missing(int(cells.filter(pl.col(FAULT) == MISSING)[ROWS].sum()), settings, record)
    return plan.from_cells(_settled(plan.sound(cells), plan, settings, record))


def frame_rows(
    frame: Frame, columns: Mapping[str, Column], settings: Settings, record: Provenance
) -> pl.DataFrame:
    """As `TableReader.read` for a frame, but with each column in the type that it has there."""
    with using_polars():
        rows = _data_rows(_selected(frame, columns), columns, settings, record)
    required = [key for key, column in columns.items() if column.is_required]
    complete = rows if settings.missing == "keep" else rows.drop_nulls(required)
    _note_missing(len(rows) - len(complete), settings, record)
    record.rows = len(complete)
    return complete


def _data_rows(
    frame: Frame, columns: Mapping[str, Column], settings: Settings, record: Provenance
) -> pl.DataFrame:
    """Numbered, with what is missing as null, and without the rows that sum up others."""
    local = frame.compute() if is_dask(frame) else frame
    rows = (from_pandas(local) if isinstance(local, pd.DataFrame) else local).lazy()
    rows = rows.with_row_index(LINE, 1).with_columns(pl.selectors.float().fill_nan(None)).collect()
    kinds = {key: column.kind for key, column in columns.items()}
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
    totals = Totals(numeric, record.place, settings.totals)
    record.totals = totals.found
    return totals.remove(rows, names, last=True, odd_end=False) if len(rows) else rows


def _selected(frame: Frame, columns: Mapping[str, Column]) -> Frame:
    """The requested columns, under their keys."""
    names = column_names(frame)
    chosen = {key: find_name(column.name, names) for key, column in columns.items()}
    if isinstance(frame, pl.LazyFrame | pl.DataFrame):
        return frame.select(pl.nth(at).alias(key) for key, at in chosen.items())
    own = {key: frame.columns[at] for key, at in chosen.items()}
    used = frame[list(dict.fromkeys(own.values()))]
    return used.assign(**{key: used[name] for key, name in own.items()})[list(own)]


def _settled(
    values: pl.DataFrame, plan: Aggregation, settings: Settings, record: Provenance
) -> pl.DataFrame:
    """With the arms and the outcomes of a frame as true and false."""
    if not len(values):
        raise InputError("The table has no complete rows.")
    for name, kind in plan.kinds.items():
        if kind not in ("arms", "flags"):
            continue
        words = labels.by_level(labels.as_text(values[name]), labels.tidy)
        if kind == "arms":
            truth = labels.treated(words, name, settings.control)
        else:
            if settings.event is not None:
                levels = words.unique(maintain_order=True)
                record.remarks += labels.other_outcomes(levels, name, settings.event)
            truth = labels.flags(words, settings.event)
        if truth.has_nulls():
            word = words.filter(truth.is_null())[0]
            raise NotYesOrNoError(f"{name} has {word!r}", *labels.NOT_A_FLAG, argument=name)
        if kind == "arms":
            record.arms = labels.arm_names(words, truth)
        values = values.with_columns(truth.alias(name))
    return values


def _note_missing(rows: int, settings: Settings, record: Provenance) -> None:
    if rows and settings.missing != "drop":
        raise InputError(
            f"A value is missing in {rows:,} of the rows. Fill them in, or leave them out with ",
            Option("missing", "drop"),
            ".",
        )
    record.dropped = rows
