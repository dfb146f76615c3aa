"""Contrasts and average effects, on the outcome's own scale."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table, spread_of
from veribayes.display.result import Result
from veribayes.errors import InputError
from veribayes.models.regression.answers.drawn import Drawn
from veribayes.models.regression.answers.fitted import Fitted, about, quantiles
from veribayes.models.regression.answers.sandwich import widened
from veribayes.models.regression.formulas.design import predictors_of
from veribayes.models.regression.formulas.functions import name_of
from veribayes.models.regression.formulas.rows import Rows, as_factor, level_text

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

type Setting = Mapping[str, object]  # a value for each of some columns

MAX_CONTRASTS = 200
SAID = 3  # contrasts in the opening sentences


@dataclass(frozen=True, repr=False, eq=False)
class Contrasts(Result):
    """What the mean outcome would be if all rows had one setting, and if they had another.

    Attributes
    ----------
    table : DataFrame
        For each `setting` and the one that it is `against`: the medians of the two means
        (`mean`, `mean_against`); their `difference`, with its `lower` and `upper` ends; and under
        a link their `ratio`, with `ratio_lower` and `ratio_upper`. With `by`, also `among`.
    """

    table: pd.DataFrame
    subject: str
    level: float
    cautions: list[str]

    @property
    def title(self) -> str:
        return f"Average effects on the {self.subject}"

    def sentences(self) -> list[str]:
        said = []
        for row in self.table.to_dict("records"):
            ends = np.array([row["lower"], row["difference"], row["upper"]])
            difference, interval = about(ends, self.level)
            own, other = (about(ends - ends[1] + row[n])[0] for n in ("mean", "mean_against"))
            among = f"the rows with {row['among']}" if "among" in row else "the rows"
            clear = "a" if ends[0] > 0 or ends[2] < 0 else "an unclear"
            said.append(
                f"Averaged over {among}, the {self.subject} is about {own} with {row['setting']} "
                f"and {other} with {row['against']}: {clear} difference of {difference} "
                f"({interval})."
            )
        return said

    def blocks(self) -> list[Block]:
        caption, table = f"Medians and {100 * self.level:g}% intervals", self.table
        if self._one_pair:
            caption += f": {self._one_pair}"
            table = table.drop(columns=["setting", "against"])
        shown = Table(caption, table, spread_of(table))
        return [" ".join(self.sentences()[:SAID]), *self.cautions, shown]

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        described = {"of": self.subject, "level": self.level, "cautions": self.cautions}
        return described | {"contrasts": self.table}

    def plot(self) -> "Figure":
        """The differences, with their intervals."""
        from veribayes.models.regression.answers.intervals import intervals

        table, title = self.table, self.title
        names = table["setting"] + " against " + table["against"]
        if self._one_pair:
            names, title = table["among"], f"{title}: {self._one_pair}"
        elif "among" in table:
            names = table["among"] + ": " + names
        ends = table[["lower", "difference", "upper"]].to_numpy()
        return intervals(list(names), ends, title, f"difference in the {self.subject}")

    @property
    def _one_pair(self) -> str:
        """What is compared, if the rows differ only in whom it is among."""
        pairs = (self.table["setting"] + " against " + self.table["against"]).unique()
        return str(pairs[0]) if "among" in self.table and len(pairs) == 1 else ""


def effect(
    fitted: Fitted,
    column: str,
    values: Sequence[object] | None,
    at: Setting,
    by: str | None,
    level: float,
    these_groups: bool = False,
) -> Contrasts:
    """Each of a column's `values` against the first."""
    formula = fitted.coding.formula
    inputs.choice("The column", column, formula.predictors + formula.groupings)
    if column in at or column == by:
        raise InputError(f"{column} is what changes, so it cannot also be held or split by.")
    if values is not None and (isinstance(values, str) or len(values) < 2):
        raise InputError("values must list at least two, the reference first.")
    reference, *others = usual_values(fitted, column) if values is None else values
    pairs = [({column: value, **at}, {column: reference, **at}) for value in others]
    return contrasts(fitted, pairs, by, level, these_groups)


def usual_values(fitted: Fitted, column: str) -> list[object]:
    """A factor's levels with its reference first, or the quartiles of a column of numbers."""
    coding = fitted.coding
    for part in (part for term in coding.formula.fixed for part in term):
        if name_of(part) == column and (levels := coding.levels(part)) is not None:
            return list(levels)
    values = coding.fitted.columns[column]
    if isinstance(values, pd.Categorical):
        return list(values.categories)
    quartiles = np.quantile(values, [0.25, 0.75], method="nearest")
    if quartiles[0] == quartiles[1] or len(np.unique(values)) == 2:
        return [values.min(), values.max()]
    return list(quartiles.round(2 - int(np.floor(np.log10(np.ptp(quartiles))))))


def contrasts(
    fitted: Fitted,
    pairs: Sequence[tuple[Setting, Setting]],
    by: str | None,
    level: float,
    these_groups: bool,
) -> Contrasts:
    named = {by, *(name for pair in pairs for setting in pair for name in setting)}
    names_groups = not named.isdisjoint(fitted.coding.formula.groupings)
    source = fitted.drawn if these_groups or names_groups else fitted.population
    parts = _split(fitted, by)
    inputs.whole("The number of contrasts", len(pairs) * len(parts), 1, MAX_CONTRASTS)
    means: dict[tuple[str, str], Array] = {}
    records, drawn = [], []
    for among, rows in parts.items():
        for pair in pairs:
            names = [_described(setting) for setting in pair]
            for name, setting in zip(names, pair, strict=True):
                if (among, name) not in means:
                    means[among, name] = mean_outcome(fitted, source, fitted.changed(setting, rows))
            records.append({"among": among, "setting": names[0], "against": names[1]})
            drawn.append([means[among, name] for name in names])
    own, other = np.transpose(drawn, (1, 2, 0))
    widenings = fitted.sandwich.widenings(own - other, level)
    factors = np.array([widening.factor for widening in widenings])

    table = pd.DataFrame(records).drop(columns=[] if by else ["among"])
    table["mean"], table["mean_against"] = np.median(own, 0), np.median(other, 0)
    lower, median, upper = widened(quantiles(own - other, level), factors)
    table = table.assign(difference=median, lower=lower, upper=upper)
    if fitted.ratio_name:
        log_ratios = quantiles(np.log(own) - np.log(other), level)
        lower, median, upper = np.exp(widened(log_ratios, factors))
        table = table.assign(ratio=median, ratio_lower=lower, ratio_upper=upper)
    cautions = fitted.allowance(widenings, list(table["setting"]))
    return Contrasts(table, fitted.mean_name, level, cautions)


def mean_outcome(fitted: Fitted, drawn: Drawn, rows: Rows) -> Array:
    """By draw: for each trial, for each unit of exposure, or else for each row."""
    design = predictors_of(fitted.coding, rows, fitted.design.family)
    drawn = drawn.with_new_groups(design, np.random.default_rng(0))
    weights = fitted.sizes[np.searchsorted(fitted.coding.fitted.places, rows.places)]
    return drawn.average(design, weights / weights.sum())


def _split(fitted: Fitted, by: str | None) -> dict[str, Rows]:
    rows = fitted.coding.fitted
    if by is None:
        return {"": rows}
    factor = as_factor(rows.columns[inputs.choice("by", by, list(rows.columns))])
    inputs.whole(f"The number of values of {by}", len(factor.categories), 1, MAX_CONTRASTS)
    return {
        _described({by: level}): rows.take(factor.codes == at)
        for at, level in enumerate(factor.categories)
    }


def _described(setting: Setting) -> str:
    shown = {n: f"{v:.10g}" if isinstance(v, float) else level_text(v) for n, v in setting.items()}
    return ", ".join(f"{name} = {value}" for name, value in shown.items()) or "the data as they are"
