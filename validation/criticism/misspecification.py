"""How far a fit's intervals can be trusted if its model is wrong."""

from dataclasses import dataclass, fields

import pandas as pd

from veribayes import inputs
from veribayes.analytic.marginal import element_name
from veribayes.analytic.theory.large_samples import NormalApproximation, normal_approximation
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError
from veribayes.models.base import Model
from veribayes.progress import progress
from veribayes.validation.criticism.predictive import PredictiveCheck, can_check, predictive_check
from veribayes.validation.criticism.sandwich import NoSandwich, sandwich_intervals

MANY_ROWS = 50


@dataclass(frozen=True, repr=False, eq=False)
class Criticism(Result):
    """A model's fit to its data, and what its intervals are worth.

    Attributes
    ----------
    predictive
        The posterior predictive check; None if the model holds totals, or under three rows.
    normal
        The normal approximation, with its distance from the exact posterior.
    intervals
        For each parameter of the likelihood: the credible interval (lower, upper), the
        maximum-likelihood `estimate` with `model_se` and `sandwich_se`, the sandwich interval, and
        the `coverage` to expect of the credible one. None if `no_intervals` gives a reason.
    """

    predictive: PredictiveCheck | None
    normal: NormalApproximation
    intervals: pd.DataFrame | None
    no_intervals: str
    level: float
    rows: int

    title = "Does the model suit its data?"

    def blocks(self) -> list[Block]:
        checked: list[Block] = [self.predictive.conclusion] if self.predictive else []
        if self.intervals is None:
            absent = f"There is no sandwich interval: {self.no_intervals}."
            return [*checked, absent]
        worst = self.intervals.loc[self.intervals.coverage.idxmin()]
        cover = (
            f"In large samples of data like these, the {100 * self.level:g}% credible interval of "
            f"{element_name(worst.variable, worst.label)} would cover its best-fitting value "
            f"{worst.coverage:.0%} of the time"
            f"{', the least of any' if len(self.intervals) > 1 else ''}. The sandwich interval "
            "needs only that the rows are independent and many; it ignores the prior."
        )
        if self.rows < MANY_ROWS:
            cover += f" With only {self.rows} rows, both it and the coverage are rough."
        shown = self.intervals.drop(columns=["estimate", "model_se", "sandwich_se"])
        shown = shown if shown.label.notna().any() else shown.drop(columns="label")
        table = Table("Credible and sandwich intervals", shown, self.intervals.model_se.to_numpy())
        return [*checked, cover, table]

    def details(self) -> list[Block]:
        return [*(self.predictive.blocks()[1:] if self.predictive else []), *self.normal.blocks()]

    def main_table(self) -> pd.DataFrame:
        if self.intervals is None:
            return self.normal.table
        return self.normal.table.merge(self.intervals, "left", ["variable", "label"])

    def to_dict(self) -> dict[str, object]:
        return self._attributes(*(field.name for field in fields(self)))

    def figures(self) -> list[Plot]:
        parts = [self.predictive, None if self.intervals is None else self, self.normal]
        return [part.plot() for part in parts if part is not None]

    def plot(self) -> Plot:
        """Each credible interval beside its sandwich interval, or else the normal approximation."""
        from veribayes.analytic.plots.criticism import plot_sandwich

        if self.intervals is None:
            return self.normal.plot()
        table = self.intervals.sort_values("coverage", ascending=False).tail(30)
        return plot_sandwich(
            list(map(element_name, table.variable, table.label)), table, self.level
        )


def criticise(model: object, level: float = 0.95) -> Criticism:
    """Ask whether the model fits, and what its intervals are worth if it does not.

    Parameters
    ----------
    model
        A model, or a fit of one.
    level
        Of the intervals.

    Examples
    --------
    >>> from veribayes import datasets, models
    >>> light = criticise(models.Normal(datasets.load("newcomb_light").deviation_ns))
    >>> light.intervals.set_index("variable").coverage.round(2).to_dict()
    {'sigma2': 0.39, 'mu': 0.95}
    """
    model, level = getattr(model, "model", model), inputs.fraction("level", level)
    if not isinstance(model, Model):
        raise InputError(f"model must be a model or a fit, not a {type(model).__name__}.")
    predictive = predictive_check(model) if can_check(model) else None
    rows = model.observed.size if predictive else 0
    with progress("Criticising the model"):
        normal = normal_approximation(model.exact())
        try:
            intervals, why_not = sandwich_intervals(model, level), ""
        except NoSandwich as reason:
            intervals, why_not = None, str(reason)
    criticism = Criticism(predictive, normal, intervals, why_not, level, rows)
    return criticism.without_rows(model.dropped)
