"""A table's cells in batches, whatever the format of its file."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import polars as pl

from veribayes.workflow.tables.numbers import decimal_evidence
from veribayes.workflow.tables.provenance import IN_ROW

LINE = "(line in the file)"  # a name that no column of a user will have
SAMPLE_ROWS = 20_000
UNDECODED = "\ufdd0"  # no character, so it can stand for bytes that the encoding lacks


class Needs(NamedTuple):
    """What a reader will do with the columns, by their positions.

    Attributes
    ----------
    used
        Those that batches must have.
    measured
        Those in which a cell that is merged over several rows does not stand for each.
    plain
        Those that may come as numbers in place of text, if all are written as programs write them.
    """

    used: Collection[int]
    measured: Collection[int] = ()
    plain: Collection[int] = ()


class Source(ABC):
    """Batches have a column "0", "1"... for each of `names`, and each row's place in `LINE`."""

    names: list[str]
    file = ""
    place = IN_ROW
    decimal: str | None = None  # the decimal mark, where the source is sure of it
    usual_decimal = "."
    remarks: Sequence[str] = ()  # what was assumed about the file

    @abstractmethod
    def batches(self, needs: Needs) -> Iterator[pl.DataFrame]:
        """The rows below the header, with at least the columns that are needed."""

    @property
    def text_columns(self) -> Sequence[int]:
        return range(len(self.names))

    def sample(self, at: int) -> pl.Series:
        """The first cells of a column, which show how the file writes its values."""
        return self._top[str(at)]

    @cached_property
    def decimal_marks(self) -> set[str]:
        """Those that some cell of the samples cannot be read without."""
        return set(decimal_evidence(pl.concat(map(self.sample, self.text_columns))))

    @cached_property
    def _top(self) -> pl.DataFrame:
        filled = (batch for batch in self.batches(Needs(self.text_columns)) if len(batch))
        return next(filled, text_batch([], [], len(self.names))).head(SAMPLE_ROWS)


def text_batch(lines: Sequence[int], rows: Sequence[Sequence[str]], width: int) -> pl.DataFrame:
    """Rows of text as a batch. Short rows end in empty cells."""
    cells = {
        str(at): pl.Series([row[at] if at < len(row) else None for row in rows], dtype=pl.String)
        for at in range(width)
    }
    return pl.DataFrame({**cells, LINE: pl.Series(lines, dtype=pl.Int64)})


def numbered(batch: pl.DataFrame, done: int) -> pl.DataFrame:
    """With the places of its rows, which follow the `done` that came before."""
    return batch.with_columns(pl.int_range(done + 1, done + 1 + len(batch)).alias(LINE))


def without_empty_rows(batch: pl.DataFrame) -> pl.DataFrame:
    if any(column.dtype.is_float() and not column.has_nulls() for column in batch):
        return batch
    if batch.to_series().cast(pl.String).is_between(pl.lit("!"), pl.lit("~")).sum() == len(batch):
        return batch  # every row begins with a visible character
    cells = pl.exclude(LINE).cast(pl.String).str.strip_chars().fill_null("")
    return batch.filter(pl.any_horizontal(cells != ""))
