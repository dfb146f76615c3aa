"""Which models can do without their rows, and what they take in their place."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import pandas as pd
import polars as pl

from veribayes.analytic.posteriors.counts.dispersion import dispersion
from veribayes.errors import InputError, Option
from veribayes.inputs import MAX_MAGNITUDE
from veribayes.models.arguments import Kind
from veribayes.models.base import Model
from veribayes.workflow.building.cells import (
    BROKEN_RULE,
    FAULT,
    NO_FAULT,
    ROWS,
    SIZED_ROWS,
    SQUARES,
    Reduction,
)
from veribayes.workflow.tables import LINE, Column


@dataclass(frozen=True, eq=False)
class Aggregation:
    """How a model's column arguments are read and, if `reduction` allows, reduced.

    Measurements need reducing only when they are many. Outcomes and events always do.
    """

    observed: str
    size: str | None  # the argument that says out of how much each count is
    names: Mapping[str, str | list[str]]  # by argument, the name of its column, or of several
    kinds: Mapping[str, Kind]
    reduction: Reduction | None = None
    rule: str = ""  # the reduction's, in words
    dispersed: str | None = None  # "trials" or "exposure", if the dispersion is to be measured

    @classmethod
    def of(cls, model: type[Model], given: Mapping[str, object], sum_rows: bool) -> Self:
        """For the arguments `given`. `sum_rows` adds up rows that come with their sizes."""
        kinds = {name: kind for name, kind in model.column_kinds().items() if name in given}
        observed, size = model.observed_name, model.size_name
        plan = cls(observed, size, {name: _named(name, given[name]) for name in kinds}, kinds)
        keys = tuple(name for name, kind in kinds.items() if kind in ("labels", "arms"))
        values, column = set(kinds) - set(keys), pl.col(observed)
        is_count = (column >= 0) & (column == column.floor())
        is_open = "dispersion" not in given and "dispersion" in (f.name for f in model.declared())
        dispersed = model.reduction if is_open else None

        if size and values == {observed} and model.reduction == "trials":
            outcomes = Reduction((*keys, observed))
            return replace(plan, kinds=kinds | {observed: "flags"}, reduction=outcomes)
        if size and values == {observed} and (keys or sum_rows):
            sums = Reduction(keys, (observed,), rule=is_count)
            return replace(plan, reduction=sums, rule="be a count", dispersed=dispersed)
        if size and values == {observed, size} and sum_rows:
            total = pl.col(size)
            if model.reduction == "exposure":
                fits, rule = (total > 0) | ((total == 0) & (column == 0)), f"in {size} above 0"
            else:
                fits, rule = (column <= total) & (total == total.floor()), f"at most {size}"
            sums = Reduction(keys, (observed, size), rule=is_count & fits)
            return replace(plan, reduction=sums, rule=f"be a count, {rule}", dispersed=dispersed)
        if sum_rows:
            raise InputError(Option("sum_rows", True), " needs counts, with no frequencies.")
        if model.reduction == "summaries" and values == {observed}:
            means = Reduction(keys, averaged=observed, rule=column.abs() <= MAX_MAGNITUDE)
            return replace(plan, reduction=means, rule="be finite")
        return plan

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Each under its argument's name, with its own after that if the argument has several."""
        columns = {}
        for argument, named in self.names.items():
            if isinstance(named, str):
                columns[argument] = Column(named, self.kinds[argument])
            else:
                columns |= {f"{argument}: {n}": Column(n, self.kinds[argument]) for n in named}
        return columns

    @property
    def is_optional(self) -> bool:
        return self.reduction is None or self.reduction.averaged is not None

    def sound(self, cells: pl.DataFrame, place: str = "") -> pl.DataFrame:
        """The cells of complete rows. Raises if any row broke the rule."""
        if len(broken := cells.filter(pl.col(FAULT) == BROKEN_RULE)):
            first = f", first {place} {broken[LINE].min()!r}" if place else ""
            raise InputError(
                f"{self.observed} must {self.rule}, but is not in {broken[ROWS].sum():,} of the "
                f"rows{first}."
            )
        return cells.filter(pl.col(FAULT) == NO_FAULT)

    def from_rows(self, rows: pl.DataFrame) -> dict[str, object]:
        """The model's column arguments: an array each, or a DataFrame of several columns."""
        return {
            argument: rows[argument].to_numpy()
            if isinstance(named, str)
            else pd.DataFrame({name: rows[f"{argument}: {name}"].to_numpy() for name in named})
            for argument, named in self.names.items()
        }

    def from_cells(self, cells: pl.DataFrame) -> dict[str, object]:
        """The same, from cells whose labels, arms and outcomes are settled."""
        assert self.reduction is not None
        reduction, observed, rows = self.reduction, self.observed, pl.col(ROWS)
        keys = [key for key in reduction.keys if key != observed]
        if reduction.averaged:  # models merge the cells that settling has made alike
            sd = (pl.col(SQUARES) / (rows - 1).clip(1)).sqrt()
            columns = cells.select(*keys, n=rows, mean=observed, sd=sd)
        else:
            size = str(self.size)
            count = pl.col(observed) * (1 if reduction.summed else rows)
            totals = (
                count.sum(),
                pl.col(size if size in reduction.summed else ROWS).sum().alias(size),
                pl.col([SIZED_ROWS, SQUARES] if self.dispersed else []).sum(),
            )
            if keys:
                columns = cells.group_by(keys, maintain_order=True).agg(totals)
            else:
                columns = cells.select(totals)
        arrays = {column.name: column.to_numpy() for column in columns}
        if not self.dispersed:
            return dict(arrays)
        sums = arrays[observed], arrays[str(self.size)]
        spread = arrays.pop(SIZED_ROWS), arrays.pop(SQUARES)
        return {**arrays, "dispersion": dispersion(*sums, *spread, self.dispersed == "trials")}


def _named(argument: str, given: object) -> str | list[str]:
    if isinstance(given, str):
        return given
    if isinstance(given, list | tuple | pd.Index) and all(isinstance(n, str) for n in given):
        return list(given)
    raise InputError(f"{argument} must be the name of a column.")
