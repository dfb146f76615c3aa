"""Reading a whole table in Python, with the kind of each column taken from its cells."""

from collections.abc import Collection
from pathlib import Path
from typing import Unpack

import pandas as pd
import polars as pl

from veribayes.errors import InputError
from veribayes.workflow.tables import labels as words
from veribayes.workflow.tables.columns import Column, Kind
from veribayes.workflow.tables.formats.opening import open_source
from veribayes.workflow.tables.formats.source import LINE
from veribayes.workflow.tables.header import NO_HEADER, find_name, is_numeric, unnamed
from veribayes.workflow.tables.numbers import holds_numbers
from veribayes.workflow.tables.provenance import Provenance
from veribayes.workflow.tables.reader import TableReader
from veribayes.workflow.tables.settings import FileOptions, Settings


def read_table(
    file: str | Path, *, labels: Collection[str] = (), **settings: Unpack[FileOptions]
) -> pd.DataFrame:
    r"""Read a CSV, TSV, Excel, OpenDocument or Parquet file as the command line does.

    A column holds numbers if most of its cells do, and true or false if all say yes or no.
    Any other holds text as typed. Missing values are NaN. Parquet's columns keep their types.

    Parameters
    ----------
    file
        A path, or "-" for standard input.
    labels
        Columns to keep as text although they look like numbers.
    **settings
        `sheet`, `delimiter`, `decimal`, `encoding`, `na`, `totals` and `similar_labels`, as on the
        command line, and `missing`: "keep" (the default here), "drop" or "raise". An infinite
        number is an error unless `infinite` is "keep".

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("sales.csv").write_text("Sales in May\n\nshop;sum\n007;1.234,5\nNA;12,25\n")
    >>> read_table("sales.csv")
      shop      sum
    0  007  1234.50
    1   NA    12.25
    """
    chosen = Settings.of({"missing": "keep", "similar_labels": "keep", **settings})
    labels = [labels] if isinstance(labels, str) else labels
    with open_source(file, labels, chosen) as source:
        numbered = all(map(str.isdigit, source.names)) and len(source.names) > 1  # such as years
        if is_numeric(source.names) and not numbered:
            raise InputError(NO_HEADER)
        kept = {find_name(name, source.names) for name in labels}
        columns = {
            str(at): Column(
                name, "labels" if at in kept else _likely_kind(source.sample(at), chosen)
            )
            for at, name in enumerate(source.names)
            if name != unnamed(at) or not words.is_missing(source.sample(at)).all()
        }
        reader = TableReader(source, columns, chosen, Provenance())
        values = reader.read().drop(LINE)
    reader.record.warn(of_dropped=True)
    return values.rename({key: column.name for key, column in columns.items()}).to_pandas()


def _likely_kind(cells: pl.Series, settings: Settings) -> Kind:
    if cells.dtype != pl.String:
        return "stored"
    if settings.na:
        cells = cells.filter(~words.is_declared(cells, settings.na))
    if holds_numbers(cells):
        return "values"
    text = cells.filter(~words.is_missing(cells))
    spelled_out = len(text) and (text.str.len_chars() > 1).all()
    return "flags" if spelled_out and not words.flags(text).has_nulls() else "labels"
