"""Parquet files, of which only the columns that are asked for are read."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from veribayes.errors import InputError
from veribayes.workflow.tables.formats.source import LINE, SAMPLE_ROWS, Source

BATCH = 1 << 20


class Parquet(Source):
    """Columns that keep their stored types."""

    def __init__(self, path: Path) -> None:
        from pyarrow.parquet import read_schema

        self._path = path
        with _errors():
            self._schema = read_schema(path)
        self.names = self._schema.names

    @property
    def text_columns(self) -> Sequence[int]:
        types = (getattr(field.type, "value_type", field.type) for field in self._schema)
        return [
            at
            for at, kind in enumerate(types)
            if kind in (pa.string(), pa.large_string(), pa.string_view())
            and not pa.types.is_nested(self._schema.types[at])
            and self.names.count(self.names[at]) == 1
        ]

    def sample(self, at: int) -> pl.Series:
        nothing = pl.DataFrame({str(at): pl.Series(dtype=pl.String)})
        return next(self._read([at], SAMPLE_ROWS), nothing)[str(at)]

    def batches(
        self, needed: Collection[int], measured: Collection[int] = ()
    ) -> Iterator[pl.DataFrame]:
        return self._read(needed, BATCH)

    def _read(self, needed: Collection[int], rows: int) -> Iterator[pl.DataFrame]:
        from pyarrow.parquet import ParquetFile

        names = {str(at): self._schema.names[at] for at in needed}
        done = 0
        with _errors(), ParquetFile(self._path, pre_buffer=False) as file:
            for stored in file.iter_batches(rows, columns=list(names.values())):
                lines = pl.int_range(done + 1, done + 1 + len(stored), eager=True)
                cells = {key: _series(stored[name]) for key, name in names.items()}
                yield pl.DataFrame({**cells, LINE: lines})
                done += len(stored)


def _series(stored: pa.Array) -> pl.Series:
    """With the types that Polars lacks as the nearest that it has, and categories as their text."""
    if pa.types.is_dictionary(stored.type):
        return _series(stored.dictionary).gather(pl.Series(stored.indices))
    if isinstance(stored, pa.ExtensionArray):
        return pl.Series(stored.to_pandas().astype("string"))
    if pa.types.is_decimal256(stored.type):
        return pl.Series(stored.cast(pa.float64()))
    if pa.types.is_timestamp(stored.type) and (stored.type.tz or "").startswith(("+", "-")):
        return pl.Series(pc.local_timestamp(stored))
    return pl.Series(stored)


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, pl.exceptions.PolarsError, KeyError) as error:
        raise InputError(f"The file cannot be read as Parquet ({error}).") from None
