"""A regression's rows, read in parts. Those of a normal model reduce to their cross-products."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import polars as pl

from veribayes.analytic.mixed.products import CrossProducts
from veribayes.errors import InputError, Row
from veribayes.inputs import Missing
from veribayes.models.regression.formulas import functions
from veribayes.models.regression.formulas.design import design_of, family_of
from veribayes.models.regression.formulas.matrices import Coding
from veribayes.models.regression.formulas.rows import Rows
from veribayes.models.regression.formulas.terms import Formula
from veribayes.models.regression.totals import Totals, as_arrays
from veribayes.workflow import tables
from veribayes.workflow.building.rows import with_factors
from veribayes.workflow.tables import LINE, Provenance
from veribayes.workflow.tables.formats.frames import over_partitions

KEPT_ROWS = 1_000_000
SAMPLED_ROWS = 50_000
CHANCE = "\0chance"


@dataclass(frozen=True)
class Parts:
    """A table that can be gone through more than once, a part at a time.

    Its parts come from `batches`, or else they are the partitions of a `dask` frame.
    """

    batches: Callable[[], Iterable[pl.DataFrame]] | None = None
    dask: pd.DataFrame | None = None
    settle: Callable[[pl.DataFrame], pl.DataFrame] = pl.DataFrame.clone

    def fold[T](self, of_part: Callable[[pl.DataFrame, int], T], merge: Callable[[T, T], T]) -> T:
        """`of_part(part, its number)` for every part, merged. Dask's workers do their own."""
        if self.batches:
            return reduce(merge, (of_part(part, at) for at, part in enumerate(self.batches())))
        return over_partitions(self.dask, of_part, lambda found: reduce(merge, found))


class Sample(NamedTuple):
    """All of the `total` rows or, past `KEPT_ROWS`, some at random and among them each level."""

    rows: pl.DataFrame
    total: int


def read_parts(
    parts: Parts,
    formula: Formula,
    given: Mapping[str, object],
    missing: Missing,
    record: Provenance,
    can_stream: bool,
) -> tuple[pl.DataFrame, Totals | None, int]:
    """The rows to hold, the totals of all rows if those are a sample, and the rows left out."""
    if can_stream and _is_row_by_row(formula) and given.get("event") is None:
        sample = parts.fold(_numbered, partial(_merged, formula))
        if sample.total <= KEPT_ROWS:
            return parts.settle(sample.rows), None, 0
        rows = parts.settle(_thinned(formula, sample.rows))
        record.lines = rows[LINE].to_numpy() if LINE in rows else None
        held = Rows.of(with_factors(rows, record), formula.columns, formula.labels)
        coding = Coding(formula, held)
        if family_of(coding, cast(str | None, given.get("family"))) == "normal":
            products, dropped = parts.fold(partial(_products, coding, missing, record), _added)
            assert products is not None
            return rows, as_arrays(products), dropped
    whole = parts.fold(_numbered, lambda one, other: _within_limit(_stacked(one, other)))
    return parts.settle(whole.rows), None, 0


def _is_row_by_row(formula: Formula) -> bool:
    """Whether a part's cross-products need nothing of the other parts but their levels."""
    return not formula.sizes and not any(map(functions.needs_all_rows, formula.expressions()))


def _numbered(part: pl.DataFrame, number: int) -> Sample:
    chances = np.random.default_rng(number).random(len(part))
    return Sample(part.with_columns(pl.Series(CHANCE, chances)), len(part))


def _stacked(one: Sample, other: Sample) -> Sample:
    rows = pl.concat([one.rows, other.rows], how="vertical_relaxed")
    return Sample(rows, one.total + other.total)


def _merged(formula: Formula, one: Sample, other: Sample) -> Sample:
    rows, count = _stacked(one, other)
    return Sample(_thinned(formula, rows) if len(rows) > KEPT_ROWS else rows, count)


def _thinned(formula: Formula, rows: pl.DataFrame) -> pl.DataFrame:
    """The complete rows with the least chances: of all, of each level and of each group."""
    rows = rows.with_columns(pl.selectors.float().fill_nan(None)).drop_nulls()
    factors = [name for name in formula.columns if not rows[name].dtype.is_numeric()]
    factors += formula.needs(*filter(functions.only_labels, formula.expressions()))
    keys = [[name] for name in factors] + [formula.needs(*g.grouping) for g in formula.groups]
    chance = pl.col(CHANCE)
    firsts = [chance == chance.min().over(pl.selectors.by_name(key)) for key in keys]
    return rows.filter(pl.any_horizontal(chance <= chance.bottom_k(SAMPLED_ROWS).max(), *firsts))


def _within_limit(sample: Sample) -> Sample:
    if sample.total * sample.rows.width > tables.MAX_CELLS:
        raise InputError(
            "Only a normal model of plain columns can stream. This one needs every row in memory, "
            f"and takes at most {tables.MAX_CELLS // sample.rows.width:,} of them."
        )
    return sample


def _products(
    coding: Coding, missing: Missing, record: Provenance, part: pl.DataFrame, number: int
) -> tuple[CrossProducts | None, int]:
    """A part's cross-products if it has a complete row, and the rows that it left out."""
    formula, count = coding.formula, len(part)
    if missing == "drop":
        part = part.with_columns(pl.selectors.float().fill_nan(None)).drop_nulls()
    if not len(part):
        return None, count
    try:
        factors = [n for n, v in coding.fitted.columns.items() if isinstance(v, pd.Categorical)]
        rows = Rows.of(part.cast({pl.String: pl.Categorical}), formula.columns, factors)
        return CrossProducts.of(design_of(coding, rows, "normal", None)), count - len(part)
    except InputError as error:

        def place(row: Row) -> str:
            if LINE in part:
                return f"{record.place} {part[LINE][row.number - 1]}"
            return f"{row} of partition {number}"

        error.reword(*(place(each) if isinstance(each, Row) else each for each in error.parts))
        raise


def _added(
    one: tuple[CrossProducts | None, int], other: tuple[CrossProducts | None, int]
) -> tuple[CrossProducts | None, int]:
    both = one[0].merged(other[0]) if one[0] and other[0] else one[0] or other[0]
    return both, one[1] + other[1]
