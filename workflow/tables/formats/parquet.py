"""Parquet files, of which only the columns that are asked for are read."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pyarrow as pa

from veribayes.errors import InputError
from veribayes.workflow.tables.formats.source import SAMPLE_ROWS, Needs, Source, numbered

BATCH = 1 << 20
TEXT = (pa.string(), pa.large_string(), pa.string_view())


class Parquet(Source):
    """Columns that keep their stored types."""

    def __init__(self, path: Path) -> None:
        from pyarrow.parquet import ParquetFile

        self._path = path
        with _errors(), ParquetFile(path) as file:
            self._schema, self._rows = file.schema_arrow, file.metadata.num_rows
            groups = file.metadata.num_row_groups
        self.names = self._schema.names
        # Polars is four times as fast as pyarrow, but holds a whole row group and lacks some types.
        self._suits_polars = (
            self._rows <= 4 * BATCH * groups
            and len(set(self.names)) == len(self.names)
            and all(map(_is_ordinary, self._schema.types))
        )

    @property
    def text_columns(self) -> Sequence[int]:
        return [
            at
            for at, field in enumerate(self._schema)
            if _is_text(field.type) and self.names.count(field.name) == 1
        ]

    def sample(self, at: int) -> pl.Series:
        nothing = pl.DataFrame({str(at): pl.Series(dtype=pl.String)})
        return next(self._read([at], SAMPLE_ROWS), nothing)[str(at)]

    def batches(self, needs: Needs) -> Iterator[pl.DataFrame]:
        return self._read(needs.used, BATCH)

    def _read(self, used: Collection[int], rows: int) -> Iterator[pl.DataFrame]:
        read = self._by_polars if self._suits_polars else self._by_pyarrow
        done = 0
        with _errors():
            for batch in read(used, rows):
                yield numbered(batch, done)
                done += len(batch)

    def _by_polars(self, used: Collection[int], rows: int) -> Iterator[pl.DataFrame]:
        table = pl.scan_parquet(self._path.absolute(), glob=False)
        columns = table.select(pl.nth(at).alias(str(at)) for at in used)
        columns = columns.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
        return (columns.slice(start, rows).collect() for start in range(0, self._rows, rows))

    def _by_pyarrow(self, used: Collection[int], rows: int) -> Iterator[pl.DataFrame]:
        from pyarrow.parquet import ParquetFile

        names = {str(at): self._schema.names[at] for at in used}
        with ParquetFile(self._path, pre_buffer=False) as file:
            for stored in file.iter_batches(rows, columns=list(names.values())):
                yield pl.DataFrame({key: _series(stored[name]) for key, name in names.items()})


def _is_text(kind: pa.DataType) -> bool:
    return not pa.types.is_nested(kind) and getattr(kind, "value_type", kind) in TEXT


def _is_ordinary(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return kind.value_type in TEXT
    if pa.types.is_timestamp(kind):
        return kind.tz in (None, "UTC")
    return kind in TEXT or pa.types.is_primitive(kind)


def _series(stored: pa.Array) -> pl.Series:
    """With the types that Polars lacks as the nearest that it has, and categories as their text."""
    if pa.types.is_dictionary(stored.type):
        return _series(stored.dictionary).gather(pl.Series(stored.indices))
    if isinstance(stored, pa.ExtensionArray):
        return pl.Series(stored.to_pandas().astype("string"))
    if pa.types.is_decimal256(stored.type):
        return pl.Series(stored.cast(pa.float64()))
    if pa.types.is_timestamp(stored.type) and (stored.type.tz or "").startswith(("+", "-")):
        return pl.Series(stored.to_pandas().dt.tz_localize(None))
    return pl.Series(stored)


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, pl.exceptions.PolarsError, KeyError) as error:
        raise InputError(f"The file cannot be read as Parquet ({error}).") from None
