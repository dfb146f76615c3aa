"""Rows reduced to cells: for each combination of labels, sums, or a size, a mean and a spread."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl

from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.errors import InputError
from veribayes.models.base import MAX_GROUPS
from veribayes.workflow.tables.formats.frames import over_partitions

ROWS, SQUARES, FAULT = "_rows", "_squares", "_fault"
SIZED_ROWS = "_sized_rows"
NO_FAULT, MISSING, BROKEN_RULE = range(3)
MAX_CELLS = 2 * MAX_GROUPS
PENDING_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Reduction:
    """How to reduce rows, one part at a time. Cells keep their order of first appearance.

    Attributes
    ----------
    keys
        Rows that agree in these share a cell.
    summed
        A count, and perhaps its size, of which a cell holds the sums. For a test of dispersion it
        also holds the sum of count² / size in `SQUARES`, over its `SIZED_ROWS`.
    averaged
        A column of which a cell holds the mean, with its squared deviations in `SQUARES`.
    rule
        What a row must satisfy. Rows that break it, or lack a value, get cells of their own,
        marked in `FAULT`, so that one pass over the data both checks and reduces them.
    kept
        Columns of which a cell holds the first value.
    """

    keys: tuple[str, ...]
    summed: tuple[str, ...] = ()
    averaged: str | None = None
    rule: pl.Expr = pl.lit(True)
    kept: tuple[str, ...] = ()

    def of_rows(self, rows: pl.LazyFrame) -> pl.DataFrame:
        """The cells of some rows, which Polars streams."""
        values = [*self.summed, *filter(None, [self.averaged])]
        for name, kind in rows.select(values).collect_schema().items():
            if kind.is_temporal():
                raise InputError(f"{name} must hold real numbers, but holds {kind} values.")
        rows = rows.with_columns(pl.col(values).cast(pl.Float64))
        rows = rows.with_columns(pl.selectors.float().fill_nan(None))
        if self.summed:
            count = pl.col(self.summed[0])
            size = pl.col(self.summed[1]) if len(self.summed) > 1 else pl.lit(1.0)
            squares = pl.when(size > 0).then(count**2 / size).otherwise(0.0)
            sized = (size > 0).cast(pl.Int64)
            rows = rows.with_columns(squares.alias(SQUARES), sized.alias(SIZED_ROWS))
        missing = pl.any_horizontal(pl.col(*self.keys, *values).is_null())
        fault = pl.when(missing).then(MISSING).when(self.rule).then(NO_FAULT).otherwise(BROKEN_RULE)
        statistics, origin = self._totals(pl.len().cast(pl.Int64)), 0.0
        if self.averaged:
            # Sums are taken about a typical value, so that a large offset costs no digits.
            column = pl.col(self.averaged)
            first = rows.head(10_001).select(column.filter(column.is_finite()).quantile(0.5))
            origin = first.collect().item() or 0.0
            centred = column - origin
            statistics += [centred.mean(), centred.var(ddof=0).alias(SQUARES)]
        grouped = rows.group_by(*self.keys, fault.alias(FAULT), maintain_order=True)
        cells = grouped.agg(statistics).collect(engine="streaming")
        if self.averaged:
            cells = cells.with_columns(column + origin, pl.col(SQUARES) * pl.col(ROWS))
        return _within_limit(cells)

    def merged(self, parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
        """One table from the cells of many parts, in memory that does not grow with the parts."""
        pending: list[pl.DataFrame] = []
        for part in parts:
            pending.append(part)
            if sum(map(len, pending[1:])) > max(len(pending[0]), PENDING_CELLS):
                pending = [self._merge(pending)]
        return self._merge(pending)

    def of_dask(self, frame: pd.DataFrame) -> pl.DataFrame:
        """The cells of a Dask frame. Its workers reduce their partitions, and only cells travel."""
        return over_partitions(frame, lambda part, _: self.of_rows(part.lazy()), self.merged)

    def _totals(self, rows: pl.Expr) -> list[pl.Expr]:
        summed = (*self.summed, SQUARES, SIZED_ROWS) if self.summed else ()
        return [rows.alias(ROWS), pl.col(summed).sum(), pl.col(self.kept).first()]

    def _merge(self, parts: list[pl.DataFrame]) -> pl.DataFrame:
        parts = [part for part in parts if len(part)] or parts[:1]
        stacked, keys = pl.concat(parts, how="vertical_relaxed"), [*self.keys, FAULT]
        cells = stacked.group_by(keys, maintain_order=True).agg(self._totals(pl.col(ROWS).sum()))
        if self.averaged:
            numbered = cells.select(keys).with_row_index("_cell")
            cell = stacked.join(numbered, keys, nulls_equal=True, maintain_order="left")["_cell"]
            codes = cell.to_numpy().astype(int)
            columns = (stacked[name].to_numpy() for name in (ROWS, self.averaged, SQUARES))
            with np.errstate(invalid="ignore"):  # in the cells of faulty rows
                whole = SufficientStatistics(*columns).merged(codes, len(cells))
            cells = cells.with_columns(
                pl.Series(self.averaged, whole.mean), pl.Series(SQUARES, whole.squares)
            )
        return _within_limit(cells)


def _within_limit(cells: pl.DataFrame) -> pl.DataFrame:
    if len(cells) > MAX_CELLS:
        raise InputError(f"The table has more than {MAX_GROUPS:,} groups, which is the limit.")
    return cells
