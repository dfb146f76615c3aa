"""A model with its exact posterior, and all that can be said of it without draws."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from veribayes.analytic.marginal import summary_table
from veribayes.analytic.posterior import Posterior
from veribayes.display.page import listed
from veribayes.display.result import Block, Result
from veribayes.models.base import Model
from veribayes.progress import progress
from veribayes.validation.criticism.predictive import PredictiveCheck, can_check, predictive_check
from veribayes.workflow.fit.answers import answer, method

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from veribayes.validation.criticism.misspecification import Criticism


@dataclass(frozen=True, repr=False, eq=False)
class ExactFit(Result):
    """A model's exact posterior, shown with what there is to say about the model."""

    model: Model
    made_with: dict[str, str] | None = field(default=None, kw_only=True)  # of a loaded fit

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "findings"}

    @property
    def dropped(self) -> int:
        return self.model.dropped

    @property
    def exact(self) -> Posterior:
        return self.model.exact()

    @cached_property
    def predictive_check(self) -> PredictiveCheck | None:
        """Whether the data contradict the model. None for totals, or fewer than three rows."""
        return predictive_check(self.model) if can_check(self.model) else None

    def criticise(self, level: float = 0.95) -> "Criticism":
        """The predictive check, the normal approximation and the sandwich intervals."""
        from veribayes.validation.criticism.misspecification import criticise

        return criticise(self.model, level)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """A row for each element: mean, sd, and the equal-tailed lower, median and upper."""
        return self._exact_summary.copy() if level == 0.95 else self.exact.summary(level)

    @property
    def title(self) -> str:
        return f"{type(self.model).__name__}: exact posterior"

    def blocks(self) -> list[Block]:
        summary = self._exact_summary
        table = summary_table(self._shown(summary))
        return [
            answer(self.model, summary),
            *self._doubts(),
            table,
            *self.exact.remarks(),
            *self._remarks(summary),
        ]

    def details(self) -> list[Block]:
        earlier = [f"The fit was made with {listed(self.made_with)}."] if self.made_with else []
        return [*method(self.model), *self._accuracy(), *earlier]

    def plot(self, kind: str | None = None, variable: str | None = None) -> "Figure":
        """A picture of the fit.

        Parameters
        ----------
        kind
            "density" (the default: exact densities, over the draws), "forest", "shrinkage",
            "contours", "prior" or "predictive". With draws also "check", and ArviZ's "trace",
            "rank" and "energy". A kind that does not suit the model is refused.
        variable
            Show this one alone.
        """
        from veribayes.workflow.fit import plots

        return plots.plot(self, kind, variable)

    def figures(self) -> list["Figure"]:
        from veribayes.workflow.fit import plots

        found = [figure for result in self.findings.values() for figure in result.figures()]
        return [*plots.report_figures(self), *found]

    def save(self, path: str | Path) -> None:
        """Write a netCDF file that ArviZ opens, and that `veribayes.load` restores whole."""
        from veribayes.workflow.saving import netcdf as saving

        saving.save(self, path)

    def main_table(self) -> pd.DataFrame:
        return self.summary()

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": type(self.model).__name__,
            "options": self.model.options(),
            "dropped": self.model.dropped,
            "verdict": None,
            "predictive_check": self.predictive_check,
            "summary": self.summary(),
            **self._evidence(),
            **self.findings,
        }

    @cached_property
    def findings(self) -> dict[str, Result]:
        """The model's ranking, Bayes factor or comparison of arms, if it has one."""
        return self.model.findings()

    @cached_property
    def _exact_summary(self) -> pd.DataFrame:
        with progress("Summarising the exact posterior"):
            return self.exact.summary()

    def _accuracy(self) -> list[Block]:
        error = max(self.exact.error, 1e-12)
        return [f"The exact posterior's probabilities are good to {error:.0e}."]

    def _evidence(self) -> dict[str, float | None]:
        return {"log_evidence": self.exact.log_evidence, "quadrature_error": self.exact.error}

    def _shown(self, summary: pd.DataFrame) -> pd.DataFrame:
        return summary[summary["variable"].isin(list(self.exact))]

    def _doubts(self) -> list[Block]:
        """Contradicting data come before the numbers that they undermine."""
        check = self.predictive_check
        return [check.conclusion] if check and check.contradicted else []

    def _remarks(self, summary: pd.DataFrame) -> list[Block]:
        remarks: list[Block] = []
        if self.predictive_check and not self.predictive_check.contradicted:
            remarks.append(self.predictive_check.conclusion)
        if len(heavy := summary.loc[~np.isfinite(summary["sd"]), "variable"].unique()):
            remarks.append(
                f"For {', '.join(heavy)}, a tail is so heavy that moments shown as inf or nan do "
                "not exist. Read the median and the interval."
            )
        return remarks + [block for found in self.findings.values() for block in found.brief()]
