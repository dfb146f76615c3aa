"""The columns that a call or a command asks of a table, and the record of what it got."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd
import polars as pl

from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.workflow.tables.columns import Column, Kind
from veribayes.workflow.tables.formats.opening import open_source
from veribayes.workflow.tables.formats.source import LINE
from veribayes.workflow.tables.provenance import Provenance
from veribayes.workflow.tables.reader import TableReader
from veribayes.workflow.tables.settings import Settings


@dataclass(frozen=True)
class Request:
    """For each argument, the name of its column (or a list of names), and its kind."""

    names: Mapping[str, str | Sequence[str]]
    kinds: Mapping[str, Kind]

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Each under its argument's name, with its own after that if the argument has several."""
        columns = {}
        for argument, named in self.names.items():
            if isinstance(named, str):
                columns[argument] = Column(named, self.kinds[argument])
            elif isinstance(named, list | tuple | pd.Index) and all(
                isinstance(n, str) for n in named
            ):
                columns |= {f"{argument}: {n}": Column(n, self.kinds[argument]) for n in named}
            else:
                raise InputError(f"{argument} must be the name of a column.")
        return columns

    @contextmanager
    def reading(
        self, file: str | Path, settings: Settings, record: Provenance
    ) -> Iterator[TableReader]:
        """A reader of the columns. What it reads goes into `record`."""
        with open_source(
            file, [column.name for column in self.columns.values()], settings
        ) as source:
            record.file = str(file)
            yield TableReader(source, self.columns, settings, record)

    def arrays(self, values: pl.DataFrame, record: Provenance) -> dict[str, Array | pd.DataFrame]:
        """An array for each argument, or a DataFrame for one with several columns."""
        record.lines = values[LINE].to_numpy()
        return {
            argument: values[argument].to_numpy()
            if isinstance(named, str)
            else pd.DataFrame({name: values[f"{argument}: {name}"].to_numpy() for name in named})
            for argument, named in self.names.items()
        }
