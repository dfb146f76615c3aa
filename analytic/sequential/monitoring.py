"""The result of applying a stopping rule to data in the order in which they arrived."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes.analytic.evidence.wording import format_factor, format_percent, rounded
from veribayes.analytic.marginal import Interval
from veribayes.analytic.sequential.experiments import Experiment, simulate
from veribayes.analytic.sequential.outcomes import Simulated
from veribayes.analytic.sequential.stopping import StoppingRule
from veribayes.display.blocks import Block, Table, format_number
from veribayes.display.result import Plot, Result

STATISTICS: dict[str, tuple[str, Callable[[float], str]]] = {
    "log_bf10": ("BF10", format_factor),
    "probability": ("probability", format_percent),
    "expected_loss": ("expected loss", format_number),
}


@dataclass(frozen=True, repr=False, eq=False)
class Monitoring(Result):
    """Where a stopping rule first crossed a bound, if it did.

    Attributes
    ----------
    path : DataFrame
        A row for each look, including those after the stop: `n` per group, the rule's statistic,
        the `bound` on it, the estimated `difference`, and for arms the `leader`.
    decision : {"effect", "null", "undecided", "continue", "withheld"}
        "undecided" means that the rule reached its `max_n`, and "withheld" a broken split.
    at : int
        The row of `path` at the first crossing, or else the last row.
    estimate, interval
        The posterior median of the difference there, and its 95% interval.
    remarks
        What a reader should know of the model, or why the decision is withheld.
    """

    rule: StoppingRule
    path: pd.DataFrame
    decision: str
    at: int
    quantity: str
    estimate: float
    interval: Interval[float]
    null: Callable[[], Experiment]
    simulated_looks: int = 2000
    experiments: int = 2000
    remarks: tuple[str, ...] = ()

    @property
    def stopped_at(self) -> int | None:
        """The sample size per group at the first crossing, or None if there was none."""
        return int(self.path["n"].iloc[self.at]) if self.decision in ("effect", "null") else None

    @cached_property
    def false_positive_rate(self) -> Simulated:
        """How often these looks would stop with an effect if there were none.

        Beyond `simulated_looks`, some are left out, and the true rate is higher.
        """
        looks = self.path["n"].unique()
        if len(looks) > self.simulated_looks:
            spaced = np.geomspace(looks[0], looks[-1], self.simulated_looks)
            looks = np.unique(looks[np.searchsorted(looks, spaced.round())])
        rng = np.random.default_rng(0)
        runs = simulate(self.null(), self.rule, looks, self.experiments, rng, None)
        return Simulated.share(runs["decision"] > 0)

    title = "Sequential test"

    def blocks(self) -> list[Block]:
        if self.decision == "withheld":
            return [f"No advice. {self.remarks[0]}"]
        row, sizes, name = self.path.iloc[self.at], self.path["n"], self.path.columns[1]
        n = f"n = {sizes.iloc[self.at]:,} per group"
        found = f"{self.path['leader'].iloc[self.at]} leads" if "leader" in row else ""
        if name == "expected_loss":
            found = f"{found or 'one side leads'}, and choosing it loses little"
        verdict = {
            "effect": f"Stop at {n}: {found or 'there is an effect'}",
            "null": f"Stop at {n}: the data favour no effect",
            "undecided": f"No bound was crossed by the last look, at {n}",
            "continue": f"Continue: no bound has been crossed by {n}",
        }[self.decision]
        heading, form = STATISTICS[name]
        estimate, lower, upper = rounded(self.estimate, *self.interval)
        caveat = " A stop for an effect tends to overstate it." if self.decision == "effect" else ""
        at_least = "at least " if len(sizes) > self.simulated_looks else ""
        about = at_least + self.false_positive_rate.percent
        rows = np.union1d(np.linspace(0, len(sizes) - 1, 8).round().astype(int), [self.at])
        looks = self.path.iloc[rows]
        shown = looks.assign(
            **{column: looks[column].map(form) for column in (name, "bound")},
            difference=[rounded(value, *self.interval)[0] for value in looks["difference"]],
        )
        some = f"{len(rows)} of {len(sizes):,} looks" if len(rows) < len(sizes) else "Every look"
        return [
            f"{verdict} ({heading} = {form(row[name])}). There, {self.quantity} is {estimate} "
            f"(95% interval {lower} to {upper}).{caveat}",
            *self.remarks,
            Table(some, shown.rename(columns={name: heading})),
            f"Rule: {self.rule}. With no true difference, looks like these up to n = "
            f"{sizes.iloc[-1]:,} stop with an effect in {about} of simulated tests.",
        ]

    def main_table(self) -> pd.DataFrame:
        return self.path

    def to_dict(self) -> dict[str, object]:
        return {
            **self._attributes("decision", "stopped_at", "quantity", "estimate"),
            **self.interval._asdict(),
            "false_positive_rate": asdict(self.false_positive_rate),
            "rule": asdict(self.rule),
            **self._attributes("path", "remarks"),
        }

    def figures(self) -> list[Plot]:
        return [] if self.decision == "withheld" else [self.plot()]

    def plot(self) -> Plot:
        """The statistic between its bounds, above the estimate."""
        from veribayes.analytic.plots.sequential import plot_path

        rule, stopped = self.rule, self.stopped_at is not None
        return plot_path(
            f"Rule: {rule}", self.path, self.at, stopped, rule.lower, self.quantity, self.interval
        )
