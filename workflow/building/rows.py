"""Columns of a file or a frame under the user's names, as a regression takes them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import polars as pl

from veribayes.errors import InputError, Option
from veribayes.models.places import Places
from veribayes.models.regression.formulas.rows import Rows, Table, column_names, require_columns
from veribayes.workflow.building.frames import frame_rows
from veribayes.workflow.tables import (
    LINE,
    Column,
    Provenance,
    Settings,
    Source,
    TableReader,
    open_source,
)

type FileOrTable = str | Path | Table

NA_IS_FOR_FILES = (Option("na"), " is for files. In a frame, make such values null.")


def read_rows(
    table: FileOrTable,
    values: Sequence[str],
    labels: Sequence[str],
    settings: Settings,
    record: Provenance,
) -> Rows:
    """Complete rows of the columns `labels`, and of `values`, which hold numbers or labels."""
    names = [*values, *labels]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"The column {twice[0]!r} is given in two roles.")
    columns = {
        f"column {at}": Column(name, "labels" if name in labels else "values")
        for at, name in enumerate(names)
    }
    if isinstance(table, str | Path):
        with open_source(table, names, settings) as source:  # the event is left to the model
            table = read_named(source, columns, replace(settings, event=None), record)
    elif settings.na:
        raise InputError(*NA_IS_FOR_FILES)
    table = without_totals(table, columns, settings, record)
    with record.locating():
        return Rows.of(table, names, labels, "drop" if settings.missing == "drop" else "raise")


def without_totals(
    table: Table, columns: Mapping[str, Column], settings: Settings, record: Provenance
) -> Table:
    """A frame without the rows that sum up others. Plain columns are taken as they are."""
    if not isinstance(table, pd.DataFrame | pl.DataFrame):
        return table
    require_columns([column.name for column in columns.values()], column_names(table))
    kept = frame_rows(table, columns, replace(settings, missing="keep"), record)[LINE]
    if not record.totals:
        return table
    record.lines = kept.to_numpy()
    places = record.lines - 1
    return table.iloc[places] if isinstance(table, pd.DataFrame) else table[places]


def read_named(
    source: Source, columns: Mapping[str, Column], settings: Settings, record: Provenance
) -> dict[str, pl.Series]:
    """Whole columns of a file, by their names there."""
    values = with_factors(TableReader(source, columns, settings, record).read(), record)
    return {column.name: values[key] for key, column in columns.items()}


def with_factors(rows: pl.DataFrame, record: Provenance) -> pl.DataFrame:
    """The reader of a file has told numbers from labels, so its text is to stay labels."""
    return rows.cast({pl.String: pl.Categorical}) if record.file else rows


def places_of(rows: Rows, record: Provenance) -> Places:
    """Where the rows that `read_rows` gave stood in their table."""
    places = Places.of(rows.places + 1)
    return record.trace(places) or places


def listed(names: str | Sequence[str]) -> list[str]:
    """One column's name, or several."""
    return [names] if isinstance(names, str) else list(names)
