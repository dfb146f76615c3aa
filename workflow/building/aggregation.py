"""Which models can do without their rows, and what they take in their place."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Self

import polars as pl

from veribayes.analytic.posteriors.counts.dispersion import dispersion
from veribayes.arrays import Arguments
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
from veribayes.workflow.tables import LINE


@dataclass(frozen=True, eq=False)
class Aggregation:
    """How a model's column arguments are read and, if `reduction` allows, reduced.

    Measurements need reducing only when they are many. Outcomes and events always do.
    """

    observed: str
    size: str | None  # the argument that says out of how much each count is
    kinds: dict[str, Kind]
    reduction: Reduction | None = None
    rule: str = ""
    dispersed: str | None = None  # "trials" or "exposure", if the dispersion is to be measured

    @classmethod
    def of(cls, model: type[Model], given: Collection[str], sum_rows: bool) -> Self:
        """For the arguments `given`. `sum_rows` adds up rows that come with their sizes."""
        declared = {f.name: f.metadata["kind"] for f in fields(model) if "kind" in f.metadata}
        kinds = {name: kind for name, kind in declared.items() if name in given}
        observed, size = model.observed_name, model.size_name
        keys = tuple(name for name, kind in kinds.items() if kind in ("labels", "arms"))
        values, count = set(kinds) - set(keys), pl.col(observed)
        is_count, rule = (count >= 0) & (count == count.floor()), "be a count"
        measured = "dispersion" in {f.name for f in fields(model)} - set(given)
        dispersed = model.reduction if measured else None
        if size and values == {observed} and model.reduction == "trials":
            return cls(observed, size, kinds | {observed: "flags"}, Reduction((*keys, observed)))
        if size and values == {observed} and (keys or sum_rows):
            sums = Reduction(keys, (observed,), rule=is_count)
            return cls(observed, size, kinds, sums, rule, dispersed)
        if size and values == {observed, size} and sum_rows:
            total = pl.col(size)
            if model.reduction == "exposure":
                fits, rule = (
                    (total > 0) | ((total == 0) & (count == 0)),
                    f"{rule}, in {size} above 0",
                )
            else:
                fits, rule = (count <= total) & (total == total.floor()), f"{rule}, at most {size}"
            sums = Reduction(keys, (observed, size), rule=is_count & fits)
            return cls(observed, size, kinds, sums, rule, dispersed)
        if sum_rows:
            raise InputError(Option("sum_rows", True), " needs counts, with no frequencies.")
        if model.reduction == "summaries" and values == {observed}:
            finite = count.abs() <= MAX_MAGNITUDE
            return cls(
                observed, size, kinds, Reduction(keys, averaged=observed, rule=finite), "be finite"
            )
        return cls(observed, size, kinds)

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

    def arguments(self, cells: pl.DataFrame) -> Arguments:
        """The model's column arguments, from cells whose labels, arms and outcomes are settled."""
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
            columns = (
                cells.group_by(keys, maintain_order=True).agg(totals)
                if keys
                else cells.select(totals)
            )
        arguments: Arguments = {column.name: column.to_numpy() for column in columns}
        if self.dispersed:
            sums = arguments[observed], arguments[str(self.size)]
            spread = arguments.pop(SIZED_ROWS), arguments.pop(SQUARES)
            arguments["dispersion"] = dispersion(*sums, *spread, self.dispersed == "trials")
        return arguments
