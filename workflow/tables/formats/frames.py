"""A data frame as a source of cells, so that it is read by the same rules as a file."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd
import polars as pl

from veribayes.errors import InputError
from veribayes.workflow.tables.formats.opening import require_own_threads
from veribayes.workflow.tables.formats.source import LINE, SAMPLE_ROWS, Needs, Source
from veribayes.workflow.tables.header import find_name


class FrameSource(Source):
    """The `wanted` columns of a pandas frame, or of a Polars one, which may be lazy."""

    def __init__(self, frame: object, wanted: Collection[str]) -> None:
        if not isinstance(frame, pd.DataFrame | pl.DataFrame | pl.LazyFrame):
            kind = type(frame).__name__
            raise InputError(f"table must be a path, or a pandas or Polars frame, not a {kind}.")
        require_own_threads()
        lazy = isinstance(frame, pl.LazyFrame)
        names = [str(name) for name in (frame.collect_schema() if lazy else frame.columns)]
        used = sorted({find_name(name, names) for name in wanted})
        self.names, keys = [names[at] for at in used], [str(at) for at in range(len(used))]
        if isinstance(frame, pd.DataFrame):
            rows = from_pandas(frame.iloc[:, used].set_axis(keys, axis="columns")).lazy()
        else:
            rows = frame.lazy().select(
                pl.nth(at).alias(k) for at, k in zip(used, keys, strict=True)
            )
        self._rows = rows.with_row_index(LINE, 1).cast({LINE: pl.Int64})

    @property
    def text_columns(self) -> Sequence[int]:
        schema = self._rows.collect_schema()
        return [at for at in range(len(self.names)) if schema[str(at)] == pl.String]

    def sample(self, at: int) -> pl.Series:
        return self._rows.select(str(at)).head(SAMPLE_ROWS).collect().to_series()

    def batches(self, needs: Needs) -> Iterator[pl.DataFrame]:
        return self._rows.select(*map(str, needs.used), LINE).collect_batches(chunk_size=1 << 20)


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
