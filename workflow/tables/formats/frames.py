"""A data frame as a source of cells, so that it is read by the same rules as a file."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched
from typing import TypeGuard

import pandas as pd
import polars as pl
from pyarrow import ArrowException

from veribayes.errors import InputError
from veribayes.workflow.tables.formats.opening import require_own_threads
from veribayes.workflow.tables.formats.source import LINE, SAMPLE_ROWS, Needs, Source
from veribayes.workflow.tables.header import find_name

type Frame = pl.DataFrame | pl.LazyFrame | pd.DataFrame  # Dask's frames pass for pandas'

FAN_IN = 8  # partial results that one of Dask's tasks merges


class FrameSource(Source):
    """The `wanted` columns of a pandas frame, or of a Polars one, which may be lazy."""

    def __init__(self, frame: object, wanted: Collection[str]) -> None:
        if not isinstance(frame, pd.DataFrame | pl.DataFrame | pl.LazyFrame):
            kind = type(frame).__name__
            raise InputError(f"table must be a path, or a pandas or Polars frame, not a {kind}.")
        require_own_threads()
        names = column_names(frame)
        used = sorted({find_name(name, names) for name in wanted})
        self.names, keys = [names[at] for at in used], [str(at) for at in range(len(used))]
        if isinstance(frame, pd.DataFrame):
            rows = from_pandas(frame.iloc[:, used].set_axis(keys, axis="columns")).lazy()
        else:
            rows = frame.lazy().select(pl.nth(at).alias(str(k)) for k, at in enumerate(used))
        self._rows = rows.with_row_index(LINE, 1).cast({LINE: pl.Int64})

    @property
    def text_columns(self) -> Sequence[int]:
        schema = self._rows.collect_schema()
        return [at for at in range(len(self.names)) if schema[str(at)] == pl.String]

    def sample(self, at: int) -> pl.Series:
        return self._rows.select(str(at)).head(SAMPLE_ROWS).collect().to_series()

    def batches(self, needs: Needs) -> Iterator[pl.DataFrame]:
        return self._rows.select(*map(str, needs.used), LINE).collect_batches(chunk_size=1 << 20)


def is_dask(frame: object) -> TypeGuard[pd.DataFrame]:
    return hasattr(frame, "to_delayed")


def column_names(frame: object) -> list[str]:
    if isinstance(frame, pl.LazyFrame):
        return frame.collect_schema().names()
    if isinstance(frame, pl.DataFrame | pd.DataFrame) or is_dask(frame):
        return list(map(str, frame.columns))
    raise InputError(f"table must be a path or a data frame, not a {type(frame).__name__}.")


@contextmanager
def using_polars() -> Iterator[None]:
    """Within this, what Polars cannot do with a user's frame is an `InputError`."""
    require_own_threads()
    try:
        yield
    except (pl.exceptions.PolarsError, ArrowException) as error:
        raise InputError(f"The table cannot be used: {str(error).splitlines()[0]}") from None


def over_partitions[T](
    frame: pd.DataFrame, of_part: Callable[[pl.DataFrame, int], T], merge: Callable[[list[T]], T]
) -> T:
    """`of_part(part, its number)` for each partition of a Dask frame, merged by its workers."""
    from dask.delayed import delayed

    reduced, merged = delayed(of_part, traverse=False), delayed(merge, traverse=False)
    found = [reduced(delayed(from_pandas)(part), at) for at, part in enumerate(frame.to_delayed())]
    while len(found) > 1:
        found = [merged(list(some)) for some in batched(found, FAN_IN)]
    whole: T = found[0].compute()
    return whole


def from_pandas(rows: pd.DataFrame) -> pl.DataFrame:
    """The same rows, with periods, intervals and mixed values, which Polars lacks, as text."""

    def needs_text(column: pd.Series) -> bool:
        values = column.cat.categories if column.dtype == "category" else column
        kind = pd.api.types.infer_dtype(values)
        return kind in ("period", "interval", "mixed", "mixed-integer")

    text = {
        name: rows[name].map(str, na_action="ignore") for name in rows if needs_text(rows[name])
    }
    return pl.from_pandas(rows.assign(**text).astype(dict.fromkeys(text, "string")))
