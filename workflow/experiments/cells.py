"""Users' rows reduced, in one pass, to the sums that an A/B test needs of each arm and segment."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from veribayes.analytic.decisions.metric import Metric, Sums
from veribayes.arms import natural_order
from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.workflow.tables import LINE

MAX_CELLS = 1_000_000
FEW_CELLS = 4
USERS = "users"
BLANK = "(blank)"


class Measure(NamedTuple):
    """The keys of an outcome's column, and of its covariate's if it has one."""

    outcome: str
    covariate: str | None


@dataclass(frozen=True, eq=False)
class Cells:
    """A row of sums for each combination of labels. They are taken about each column's origin."""

    table: pl.DataFrame
    origins: dict[str, float]

    @classmethod
    def of(
        cls, batches: Iterable[pl.DataFrame], keys: list[str], measures: Sequence[Measure]
    ) -> "Cells":
        names = {name for measure in measures for name in measure if name}
        origins: dict[str, float] = {}
        parts: list[pl.DataFrame] = []
        for batch in filter(len, batches):
            rows = batch.lazy().cast(dict.fromkeys(names, pl.Float64))
            # A typical value as the origin keeps the digits that a large offset would take.
            origins = origins or _typical(rows, names)
            terms = (term.sum() for measure in measures for term in _terms(measure, origins))
            totals = [pl.len().alias(USERS), pl.min(LINE), *terms]
            known = _of_known_cells(rows, parts[-1][keys], totals) if parts else None
            if known is None or known[USERS].sum() < len(batch):
                known = rows.group_by(keys).agg(totals).collect()
            parts.append(known)
            if sum(map(len, parts)) > MAX_CELLS:
                parts = [_merged(parts, keys)]
        return cls(_merged(parts, keys), origins)

    def levels(self, key: str) -> tuple[Array, pd.Index]:
        """Each cell's position among a column's labels, which are in order of name."""
        column = self.table[key].fill_null(BLANK)
        labels = pd.Index(sorted(column.unique(), key=natural_order), name="group")
        return labels.get_indexer(column.to_numpy()), labels

    def sums(self, measure: Measure, cell: Array, shape: tuple[int, ...]) -> Array:
        """The fields of `Sums` along a first axis, with rows added up into an array of `shape`.

        A user without a value of the covariate gets the average one.
        """

        def total(term: str) -> Array:
            values = self.table[f"{measure.outcome} {term}"].to_numpy()
            return np.bincount(cell, values, np.prod(shape)).reshape(shape)

        n = np.bincount(cell, self.table[USERS].to_numpy(), np.prod(shape)).reshape(shape)
        x = x2 = xy = np.zeros(shape)
        if measure.covariate:
            known, x, x2, xy = map(total, ("known", "x", "x2", "xy"))
            mean = x.sum() / max(known.sum(), 1)
            x, x2 = x - mean * known, x2 - 2 * mean * x + mean**2 * known
            xy = xy - mean * total("y known")
        return np.array([n, *map(total, ("y", "y2", "y3", "y4")), x, x2, xy])

    def metric(self, measure: Measure, sums: Array) -> Metric:
        negative = self.table[f"{measure.outcome} < 0"].sum()
        other = self.table[f"{measure.outcome} not 0/1"].sum()
        return Metric(Sums(*sums), self.origins[measure.outcome], not negative, not other)


def _of_known_cells(
    rows: pl.LazyFrame, labels: pl.DataFrame, totals: list[pl.Expr]
) -> pl.DataFrame | None:
    """The totals for each row of `labels`, if they are few: filters then beat grouping."""
    if len(labels) > FEW_CELLS:
        return None
    cells = []
    for cell in labels.iter_rows(named=True):
        own = rows.filter(pl.col(key).eq_missing(pl.lit(label)) for key, label in cell.items())
        cells.append(own.select(totals))
    return labels.hstack(pl.concat(cells).collect(engine="streaming"))


def _typical(rows: pl.LazyFrame, names: Iterable[str]) -> dict[str, float]:
    medians = rows.head(10_001).select(pl.col(names).quantile(0.5).fill_null(0))
    return medians.collect().row(0, named=True)


def _terms(measure: Measure, origins: dict[str, float]) -> list[pl.Expr]:
    """What is summed for one outcome."""
    outcome = pl.col(measure.outcome)
    y = outcome - origins[measure.outcome]
    terms = {"y": y, "y2": y * y, "y3": y * y * y, "y4": (y * y) * (y * y)}
    terms |= {"< 0": outcome < 0, "not 0/1": (outcome != 0) & (outcome != 1)}
    if measure.covariate:
        x = pl.col(measure.covariate) - origins[measure.covariate]
        known = x.is_not_null()
        terms |= {"known": known, "x": x, "x2": x * x, "xy": x * y, "y known": y * known}
    return [term.alias(f"{measure.outcome} {name}") for name, term in terms.items()]


def _merged(parts: list[pl.DataFrame], keys: Sequence[str]) -> pl.DataFrame:
    sums = pl.exclude(*keys, LINE).cast(pl.Float64).sum()
    stacked = pl.concat(parts, how="vertical_relaxed")
    cells = stacked.group_by(keys).agg(pl.min(LINE), sums).sort(LINE)
    if len(cells) > MAX_CELLS / 2:
        raise InputError(
            f"The arms and segments have over {MAX_CELLS // 2:,} combinations, which is the limit."
        )
    return cells
