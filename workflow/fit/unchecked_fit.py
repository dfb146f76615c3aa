"""A fit of data that have no exact posterior, so that the draws cannot be checked."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn, Self

import pandas as pd
import xarray as xr

from veribayes.analytic.marginal import summary_table
from veribayes.display.result import Block
from veribayes.errors import InputError
from veribayes.validation.checking.report import Report, Verdict
from veribayes.validation.criticism.predictive import PredictiveCheck, can_check, predictive_check
from veribayes.workflow.fit.answers import answer
from veribayes.workflow.fit.sampled_fit import Fit, beside


@dataclass(frozen=True, repr=False, eq=False)
class NoReference(Report):
    """The report of a check that could not be made. Its one finding says why."""

    @classmethod
    def of(cls, draws: xr.DataTree, reason: str) -> Self:
        posterior = draws["posterior"]
        return cls(
            verdict=Verdict.INCONCLUSIVE,
            p_value=math.nan,
            bound=math.inf,
            findings=(reason,),
            table=pd.DataFrame(),
            elements={},
            unchecked=tuple(map(str, posterior.data_vars)),
            joint=False,
            chains=posterior.sizes["chain"],
            draws=posterior.sizes["draw"],
            alpha=math.nan,
            tolerance=math.nan,
        )

    @property
    def conclusion(self) -> str:
        return self.findings[0]

    @property
    def scope(self) -> str:
        return f"Nothing was checked in the {self.chains:,} chains of {self.draws:,} draws."

    def blocks(self) -> list[Block]:
        return [self.conclusion, self.scope]

    def plot(self, *_: object) -> NoReturn:
        raise InputError(self.conclusion)


@dataclass(frozen=True, repr=False, eq=False)
class UncheckedFit(Fit):
    """Every number here comes from the draws."""

    @cached_property
    def predictive_check(self) -> PredictiveCheck | None:
        return predictive_check(self.model, self.draws) if can_check(self.model) else None

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each element: the draws' mean, sd, lower, median and upper, and diagnostics."""
        return beside(self._sampled_summary(level), self.diagnostics.table)

    def advice(self) -> list[str]:
        concerns = "; ".join(self.diagnostics.concerns)
        seen = (
            f"Do not trust them: {concerns}." if concerns else "ArviZ's diagnostics see no fault."
        )
        return [f"These draws could not be checked. {self.validation.conclusion} {seen}"]

    def blocks(self) -> list[Block]:
        return [*self.above_plots(), *self._sampling()]

    def above_plots(self) -> list[Block]:
        summary = self._sampled_summary(0.95)
        caption = "Estimates from the draws, with 95% equal-tailed intervals"
        table = replace(summary_table(summary), caption=caption)
        opening = answer(self.model, summary)
        return [opening, *self.advice(), *self._doubts(), table, *self._remarks(summary)]

    def _compared(self) -> list[Block]:
        return []

    def _accuracy(self) -> list[Block]:
        return []

    def _evidence(self) -> dict[str, float | None]:
        return {"log_evidence": None, "quadrature_error": None}
