"""A multi-site trial's effect: over its own subjects, in the population of sites, at a new site."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from veribayes.analytic.evidence.variances import TOLERATED_WIDTH
from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table, both_ends, format_number
from veribayes.display.result import Plot, Result
from veribayes.display.words import counted, in_a_row

SCOPES = ("subjects in the trial", "population of sites", "a new site")
COLUMNS = ["lower", "median", "upper"]
LEVELS = np.array([0.025, 0.5, 0.975])
PRINTED = 10  # sites; of more, half as many from each end


@dataclass(frozen=True, repr=False, eq=False)
class TrialEffects(Result):
    """Treated minus control, on the outcome's scale: for a binary one, a difference in risk.

    Attributes
    ----------
    table
        The median and the 95% interval of the effect for each scope.
    sites
        The same for each site, with its `control` and `treated` subjects and its `raw` difference.
    risks
        For a binary outcome: the subjects' average `control` and `treated` risk, and their `ratio`.
    arms
        The names of the control and the treated arm.
    """

    table: pd.DataFrame
    sites: pd.DataFrame
    outcome: str = "the outcome"
    arms: tuple[str, str] = ("control", "the treatment")
    adjusted_for: tuple[str, ...] = ()
    risks: pd.DataFrame | None = None
    remarks: tuple[str, ...] = ()
    priors: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"A trial at {counted(len(self.sites), 'site')}"

    @property
    def answer(self) -> str:
        """The three effects in words."""
        own, everywhere, new = (self._numbers(row) for _, row in self.table.iterrows())
        lower, median, upper = own
        subjects = int(self.sites["control"].sum() + self.sites["treated"].sum())
        allowing = f", allowing for {in_a_row(self.adjusted_for)}" if self.adjusted_for else ""
        what = self.outcome if self.risks is None else f"the risk of {self.outcome}"
        points = "" if self.risks is None else " percentage points"
        row, (control, treatment) = self.table.iloc[0], self.arms
        if row["lower"] < 0 < row["upper"]:
            effect = (
                f"has no clear effect on {what} against {control}: on average {median}{points},"
            )
        else:
            verb, size = "raises" if row["median"] > 0 else "lowers", median.lstrip("-")
            effect = f"{verb} {what} by {size}{points} on average against {control}: a change of"
        return (
            f"Over the {subjects:,} subjects in the trial{allowing}, {treatment} {effect} between "
            f"{lower} and {upper} with 95% probability. {self._on_the_risks()}In the population of "
            f"sites like these, the average change lies between {everywhere[0]} and "
            f"{everywhere[2]}; at one new site, between {new[0]} and {new[2]}."
        )

    def blocks(self) -> list[Block]:
        return [self.answer, *self.remarks, *self.brief(), self._sites(PRINTED), *self.priors]

    def brief(self) -> list[Block]:
        unit = "" if self.risks is None else " in percentage points"
        return [self._shown(f"The effect{unit}, with 95% intervals", self.table)]

    def details(self) -> list[Block]:
        return [self._sites(len(self.sites))] if len(self.sites) > PRINTED else []

    def main_table(self) -> pd.DataFrame:
        return self.sites

    def to_dict(self) -> dict[str, object]:
        names = ["sites", "outcome", "arms", "adjusted_for", "risks", "remarks", "priors"]
        return {"effects": self.table} | self._attributes(*names)

    def plot(self) -> Plot:
        """Each site's effect, above the three averages."""
        from veribayes.analytic.plots.trial import plot_trial

        sites, table = self.sites.copy(), self.table.copy()
        sites[[*COLUMNS, "raw"]] *= self._scale
        table[COLUMNS] *= self._scale
        what = self.outcome if self.risks is None else f"risk of {self.outcome}, percentage points"
        return plot_trial(f"{self.arms[1]} against {self.arms[0]}", what, sites, table)

    @property
    def _scale(self) -> float:
        return 1.0 if self.risks is None else 100.0

    def _numbers(self, row: "pd.Series[float]", names: list[str] = COLUMNS) -> list[str]:
        spread = self._scale * (row["upper"] - row["lower"]) / 4
        return [format_number(self._scale * row[name], spread, 2) for name in names]

    def _on_the_risks(self) -> str:
        if self.risks is None:
            return ""
        control, treated, ratio = (row for _, row in self.risks.iterrows())
        before, after = (f"{100 * arm['median']:.3g}%" for arm in (control, treated))
        return (
            f"That is from {before} to {after}, a risk ratio of {ratio['median']:.2f} "
            f"({ratio['lower']:.2f} to {ratio['upper']:.2f}). "
        )

    def _shown(self, caption: str, table: pd.DataFrame) -> Table:
        names = [name for name in ("median", "lower", "upper", "raw") if name in table]
        numbers = [self._numbers(row, names) for _, row in table.iterrows()]
        shown = pd.DataFrame(numbers, table.index, names).replace("nan", "-")
        frame = pd.concat([table.iloc[:, :1], shown, table.drop(columns=names).iloc[:, 1:]], axis=1)
        return Table(caption, frame, as_numbers=names)

    def _sites(self, most: int) -> Table:
        sites = self.sites.sort_values("median", ascending=False, kind="stable")
        caption = "Each site: its effect after pooling, its raw difference and its subjects"
        if len(sites) > most:
            caption += f" (the {most // 2} highest and the {most // 2} lowest)"
        return self._shown(caption, both_ends(sites, most))


def widening(arms: list[SufficientStatistics], weights: Array, common: float) -> float:
    """The standard error of a weighted effect under each cell's own variance, over the model's.

    That has the `common` variance. An arm has a cell for each site, or one for all.
    """
    own = pooled = 0.0
    for arm in arms:
        weight = weights if len(arm.n) == len(weights) else weights.sum()
        share = weight**2 / np.maximum(arm.n, 1)
        own += share @ np.where(arm.n > 1, arm.squares / np.maximum(arm.n - 1, 1), common)
        pooled += share.sum() * common
    ratio = float(np.sqrt(own / pooled))
    return ratio if ratio > TOLERATED_WIDTH else 1.0


def scopes_table(quantiles: list[Array]) -> pd.DataFrame:
    """From each scope's quantiles at `LEVELS`."""
    table = pd.DataFrame(quantiles, columns=COLUMNS)
    return pd.DataFrame({"scope": SCOPES}).join(table)


def sites_table(
    labels: pd.Index, control: Array, treated: Array, raw: Array, quantiles: Array
) -> pd.DataFrame:
    """From the sizes of each site's arms, its raw difference, and its quantiles at `LEVELS`."""
    own = {"control": control.astype(int), "treated": treated.astype(int), "raw": raw}
    return pd.DataFrame({"site": labels, **own, **dict(zip(COLUMNS, quantiles, strict=True))})
