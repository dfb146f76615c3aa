"""The coefficients by name, and the spreads beside them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from veribayes.analytic.marginal import element_name
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table, format_number, spread_of
from veribayes.display.result import Result
from veribayes.display.words import in_a_row
from veribayes.models.regression.answers.fitted import ENDS, Fitted
from veribayes.models.regression.answers.headline import headline
from veribayes.models.regression.formulas.functions import name_of
from veribayes.models.regression.formulas.rows import has_at_most_two_values, level_text
from veribayes.models.regression.formulas.syntax import Node
from veribayes.priors import Normal, Prior

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

RATIOS = ["ratio", "ratio_lower", "ratio_upper"]
PRIOR_SHARE = 0.2  # of a posterior's precision, above which a default prior is worth a word
CONFLICT = 3.0  # prior standard deviations


@dataclass(frozen=True, repr=False, eq=False)
class Coefficients(Result):
    """A regression's coefficients.

    Attributes
    ----------
    table : DataFrame
        Each `coefficient` with its `median`, `lower` and `upper`, and under a link their
        exponentials `ratio`, `ratio_lower` and `ratio_upper`. `widened` is above one where an
        interval allows for rows that vary more than the model says.
    baselines : list
        The coefficients whose exponentials are odds or rates, not ratios: the intercept, or the
        levels of the factor that stands in for it.
    references : dict
        Each factor's reference level.
    steps : list
        For each coefficient, a round and typical change in its column, for which it is plotted.
    """

    table: pd.DataFrame
    level: float
    ratio_name: str | None
    baselines: list[str]
    references: dict[str, str]
    steps: list[float]
    has_interactions: bool
    answer: str
    cautions: list[str]
    outcome: str

    @property
    def title(self) -> str:
        return "Coefficients"

    def blocks(self) -> list[Block]:
        return [self.answer, *self.cautions, self.shown()]

    def shown(self) -> Table:
        table = self.table.drop(columns="widened")
        caption = self._caption
        if self.references:
            against = [f"{name} = {level}" for name, level in self.references.items()]
            caption += f"; factors are against {in_a_row(against, 8)}"
        if self.has_interactions:
            caption += ". A term in an interaction is where the rest of it is zero or the reference"
        if self.ratio_name:
            is_baseline = table["coefficient"].isin(self.baselines)
            caption += self._on_baselines(table[is_baseline])
            table[RATIOS] = table[RATIOS].astype(object).where(~is_baseline, None)
            table = table.set_axis([*table.columns[:4], self.ratio_name, "lower", "upper"], axis=1)
            table = table.iloc[:, :4] if is_baseline.all() else table
        return Table(caption, table, spread_of(self.table), as_numbers=list(table.columns[1:]))

    @property
    def _caption(self) -> str:
        return f"Coefficients, with {100 * self.level:g}% intervals"

    def _on_baselines(self, rows: pd.DataFrame) -> str:
        if rows.empty:
            return ""
        values = []
        for name, ends in zip(rows["coefficient"], rows[RATIOS].to_numpy(), strict=True):
            median, lower, upper = (format_number(value, digits=3) for value in ends)
            whose = "" if name == "Intercept" else f" for {name}"
            values.append(f"{median} ({lower} to {upper}){whose}")
        what = "odds are" if self.ratio_name == "odds ratio" else "rate is"
        return f". With every other term at zero, the baseline {what} {in_a_row(values, 8)}"

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        names = ("table", "level", "ratio_name", "baselines", "references", "answer", "cautions")
        return {name: getattr(self, name) for name in names}

    def plot(self) -> "Figure":
        """The intervals of the changes or ratios; or of the baselines, if there is nothing else."""
        from veribayes.models.regression.answers.intervals import intervals

        names = [
            name if step == 1 else f"{name}, for each {step:g}"
            for name, step in zip(self.table["coefficient"], self.steps, strict=True)
        ]
        ends = self.table[ENDS].to_numpy() * np.array(self.steps)[:, None]
        shown = np.flatnonzero(~self.table["coefficient"].isin(self.baselines))
        label = self.ratio_name or f"change in {self.outcome}"
        if is_baseline := not len(shown):
            shown = np.arange(len(names))
            label = self.ratio_name.removesuffix(" ratio") if self.ratio_name else self.outcome
        names, ratios = [names[at] for at in shown], bool(self.ratio_name)
        return intervals(names, ends[shown], self._caption, label, ratios, not is_baseline)


def coefficients_of(
    fitted: Fitted, summary: Mapping[str, Array], level: float, priors: Mapping[str, Prior]
) -> Coefficients:
    """`summary` has the lower end, median and upper end of each element of `beta` and `sd`."""
    names = fitted.coding.names
    widenings = fitted.sandwich.widenings(fitted.drawn.values["beta"], level)
    ends = np.array([w.applied(own) for w, own in zip(widenings, summary["beta"], strict=True)])
    table = pd.DataFrame({"coefficient": names})
    table[["median", "lower", "upper"]] = ends[:, [1, 0, 2]]
    if fitted.ratio_name:
        table[RATIOS] = np.exp(ends[:, [1, 0, 2]].clip(-700, 700))
    table["widened"] = [widening.factor for widening in widenings]
    answer, cautions = headline(fitted, ends, summary.get("sd", np.empty(0)), level)
    cautions = fitted.allowance(widenings, names) or cautions
    return Coefficients(
        table=table,
        level=level,
        ratio_name=fitted.ratio_name,
        baselines=_baselines(fitted),
        references=_references(fitted),
        steps=[_step(column) for column in fitted.design.fixed.T],
        has_interactions=any(len(term) > 1 for term in fitted.coding.formula.fixed),
        answer=answer,
        cautions=cautions + _prior_cautions(fitted, priors),
        outcome=fitted.outcome,
    )


def spreads(fitted: Fitted, summary: pd.DataFrame) -> list[Block]:
    """The table of the standard deviations and correlations, if the model has any."""
    meanings = {}
    for factor in fitted.design.factors:
        among = f"over {len(factor.levels):,} groups"
        for term, effect in zip(factor.terms, factor.effects, strict=True):
            meanings[f"sd[{effect}]"] = f"sd of {'intercepts' if term == '1' else 'slopes'} {among}"
    meanings["sigma"] = "sd of a row about its mean"
    meanings["dispersion"] = "sd of a row's own rate, over its mean"
    order = ["sd", "correlation", "sigma", "dispersion"]
    rows = pd.concat([summary[summary["variable"] == name] for name in order])
    if rows.empty:
        return []
    table = rows[["median", "lower", "upper"]].copy()
    table.insert(0, "variable", list(map(element_name, rows["variable"], rows["label"])))
    table["meaning"] = table["variable"].map(meanings).fillna("")
    scales = {"normal": "", "binomial": ", in log odds"}
    caption = f"Spreads{scales.get(fitted.design.family, ', in log rates')}, with 95% intervals"
    return [Table(caption, table, spread_of(rows))]


def _step(column: Array) -> float:
    """One for a column of two values, and else the power of ten nearest to its spread."""
    if has_at_most_two_values(column):
        return 1.0
    return float(10 ** np.round(np.log10(1.5 * column.std())))


def _baselines(fitted: Fitted) -> list[str]:
    """The columns of the first term that puts every row in exactly one of them."""
    columns = fitted.coding.fixed
    for term in dict.fromkeys(column.term for column in columns):
        own = [at for at, column in enumerate(columns) if column.term == term]
        if (fitted.design.fixed[:, own].sum(axis=1) == 1).all():
            return [columns[at].name for at in own]
    return []


def _references(fitted: Fitted) -> dict[str, str]:
    """Of the factors that leave a level out."""
    coding = fitted.coding
    used: dict[Node, set[int | None]] = {}
    for column in coding.fixed:
        for part in column.parts:
            if coding.levels(part.expression) is not None:
                used.setdefault(part.expression, set()).add(part.position)
    return {
        name_of(factor): level_text(levels[0])
        for factor, indexes in used.items()
        if 0 not in indexes and (levels := coding.levels(factor)) is not None
    }


def _prior_cautions(fitted: Fitted, priors: Mapping[str, Prior]) -> list[str]:
    """Where the prior, and not the data, decides."""
    leaning, conflicting = [], []
    for name, draws in zip(fitted.coding.names, fitted.drawn.values["beta"].T, strict=True):
        if isinstance(prior := priors.get(f"beta[{name}]"), Normal):
            if abs(draws.mean() - prior.mean) > CONFLICT * prior.sd:
                conflicting.append(name)
            elif draws.var() > PRIOR_SHARE * prior.sd**2:
                leaning.append(name)
    said = []
    if leaning:
        example = ", as when some rows have no events or only events" if fitted.ratio_name else ""
        said.append(
            f"The data say little of how large {in_a_row(leaning)} can be{example}: "
            "the prior sets that limit."
        )
    if conflicting:
        said.append(
            f"The data lie far outside the prior of {in_a_row(conflicting)}. Check its units."
        )
    return said
