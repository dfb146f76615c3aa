"""The exact quadratic risk of some estimators, as curves against the truth."""

from dataclasses import dataclass

import pandas as pd

from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result


@dataclass(frozen=True, repr=False)
class RiskCurves(Result):
    """Expected squared error against the truth. `risk` has one column for each estimator.

    `bayes_risk`, where a prior was given, is each estimator's average risk under it.
    """

    subject: str
    finding: str
    risk: pd.DataFrame
    bayes_risk: pd.Series | None = None

    @property
    def title(self) -> str:
        return f"Risk of estimators of {self.subject}"

    @property
    def worst(self) -> pd.Series:
        """Each estimator's greatest risk over the values considered."""
        return self.risk.max()

    def blocks(self) -> list[Block]:
        table = pd.DataFrame({"least": self.risk.min(), "worst": self.worst})
        if self.bayes_risk is not None:
            table["Bayes risk"] = self.bayes_risk
        truth = self.risk.index
        caption = f"Expected squared error for {truth.name} from {truth.min():g} to {truth.max():g}"
        return [self.finding, Table(caption, table.reset_index(names="estimator"))]

    def to_dict(self) -> dict[str, object]:
        average = None if self.bayes_risk is None else self.bayes_risk.to_dict()
        table = self.risk.reset_index()
        return {"worst": self.worst.to_dict(), "bayes_risk": average, "risk": table}

    def plot(self) -> Plot:
        """The risk curves."""
        from veribayes.analytic.plots.curves import curves

        return curves(self.title, self.risk, "expected squared error")
