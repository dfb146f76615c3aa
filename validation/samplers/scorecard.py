"""How a sampler did on the suite."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.display.words import counted
from veribayes.validation.checking.report import Report, Verdict, worst_verdict


@dataclass(frozen=True)
class Score:
    """A sampler's last run on one target.

    Attributes
    ----------
    ess
        The smallest bulk effective sample size among the variables.
    seconds, gradients
        Of the run, with its warm-up. A sampler that uses no gradients has none.
    report
        None if the sampler raised an error. `error` then holds the traceback.
    """

    target: str
    grade: str
    dimension: int
    verdict: Verdict
    findings: tuple[str, ...]
    report: Report | None = None
    ess: float = np.nan
    seconds: float = np.nan
    gradients: int = 0
    error: str = ""

    def row(self) -> dict[str, object]:
        return {
            "target": self.target,
            "grade": self.grade,
            "dimension": self.dimension,
            "verdict": str(self.verdict),
            "bound": np.nan if self.report is None else self.report.bound,
            "p_value": np.nan if self.report is None else self.report.p_value,
            "draws": 0 if self.report is None else self.report.chains * self.report.draws,
            "ess": self.ess,
            "ess_per_second": self.ess / self.seconds,
            "ess_per_gradient": self.ess / (self.gradients or np.nan),
            "findings": "; ".join(self.findings),
        }


@dataclass(frozen=True, repr=False, eq=False)
class Scorecard(Result):
    """A sampler's scores. `scorecard["coin"].report` is the whole report on one target."""

    sampler: str
    scores: Mapping[str, Score]

    def __getitem__(self, target: str) -> Score:
        return self.scores[target]

    @property
    def verdict(self) -> Verdict:
        """The worst verdict on any target."""
        return worst_verdict(score.verdict for score in self.scores.values())

    def __bool__(self) -> bool:
        """True only if every target passed."""
        return self.verdict == Verdict.PASS

    @property
    def table(self) -> pd.DataFrame:
        """A row for each target: its verdict, error bound, and ESS per second and per gradient."""
        return pd.DataFrame([score.row() for score in self.scores.values()])

    @property
    def title(self) -> str:
        return f"Scorecard of {self.sampler}: {self.verdict}"

    def blocks(self) -> list[Block]:
        counts = Counter(score.verdict for score in self.scores.values())
        table = self.table
        measures = {
            "bound": _text(table["bound"], "{:.2f}"),
            "ESS/second": _text(table["ess_per_second"], "{:,.0f}"),
            "ESS/1,000 gradients": _text(1000 * table["ess_per_gradient"], "{:.1f}"),
        }
        shown = table[["target", "grade", "dimension", "verdict", "draws"]].assign(**measures)
        return [
            f"Of {counted(len(table), 'target')}: "
            f"{', '.join(f'{counts[verdict]} {verdict}' for verdict in Verdict)}. "
            "The bound is the largest error, in posterior sds, that the draws leave possible.",
            *(
                Table(
                    f"{grade.capitalize()} targets", rows.drop(columns="grade"), None, [*measures]
                )
                for grade, rows in shown.groupby("grade", sort=False)
            ),
            *(f"- {name}: {s.findings[0]}" for name, s in self.scores.items() if s.findings),
        ]

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        rows = [s.row() | {"findings": s.findings, "error": s.error} for s in self.scores.values()]
        return {"sampler": self.sampler, "verdict": self.verdict, "targets": rows}

    def plot(self) -> Plot:
        """Each target's error bound and speed, marked by its verdict."""
        from veribayes.validation.samplers.plots import plot_scorecard

        return plot_scorecard(self.title, self.table)


def _text(values: pd.Series, template: str) -> list[str]:
    return ["" if np.isnan(value) else template.format(value) for value in values]
