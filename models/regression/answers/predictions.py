"""Predictions for new rows, in the groups that were fitted or in new ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from veribayes.analytic.mixed.design import Design
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table, spread_of
from veribayes.display.result import Result
from veribayes.display.words import counted, in_a_row
from veribayes.errors import InputError
from veribayes.models.regression.answers.drawn import inverse_link, linear_predictor, outcomes
from veribayes.models.regression.answers.fitted import ENDS, Fitted, about, quantiles
from veribayes.models.regression.answers.sandwich import widened
from veribayes.models.regression.formulas import rows as tables
from veribayes.models.regression.formulas.design import predictors_of, with_sizes

MAX_ROWS = 1_000_000
CHECKED_ROWS = 50  # in a longer table, all rows get the typical allowance of this many


@dataclass(frozen=True, repr=False, eq=False)
class Predictions(Result):
    """A row for each new row.

    Attributes
    ----------
    table : DataFrame
        The columns that were given; the `median`, `lower` and `upper` of the mean outcome or the
        probability; `new_lower` and `new_upper`, which hold a single new outcome; and `new_group`,
        the factors in which the row's group was not fitted.
    """

    table: pd.DataFrame
    subject: str
    level: float
    cautions: list[str]

    @property
    def title(self) -> str:
        return f"Predictions of the {self.subject}"

    def blocks(self) -> list[Block]:
        table, caption = self.table, f"The {self.subject}, with {100 * self.level:g}% intervals"
        ends = table[ENDS].to_numpy()
        if len(table) == 1:
            median, interval = about(ends[0], self.level)
            answer = f"The {self.subject} is about {median} ({interval})."
        else:
            low, _ = about(ends[table["median"].argmin()])
            high, _ = about(ends[table["median"].argmax()])
            answer = f"Over the {len(table):,} rows, the {self.subject} runs from {low} to {high}."
        if "new_lower" in table:
            caption += "; a single new outcome lies from new_lower to new_upper"
        return [answer, *self.cautions, Table(caption, table.map(_shown), spread_of(table))]

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        described = {"of": self.subject, "level": self.level, "cautions": self.cautions}
        return described | {"predictions": self.table}


def predict(
    fitted: Fitted, table: tables.Table, level: float, rng: np.random.Generator
) -> Predictions:
    rows = _new_rows(fitted, table)
    design = _design(fitted, rows)
    has_outcomes = design.trials is not None or design.family != "binomial"
    has_outcomes &= (design.se is None) == (fitted.design.se is None)
    ends, new = np.empty((3, len(rows))), np.empty((2, len(rows)))
    for at in fitted.drawn.batches(len(rows)):
        part = _design(fitted, rows.take(at))
        values = fitted.drawn.with_new_groups(part, rng).values
        eta = linear_predictor(part, values)
        ends[:, at] = quantiles(eta, level)
        if has_outcomes:
            drawn = outcomes(part, values).sample(rng, eta.shape)
            new[:, at] = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2], 0, method="nearest")

    checked = np.unique(np.linspace(0, len(rows) - 1, CHECKED_ROWS).astype(int))
    sample = _design(fitted, rows.take(checked))
    eta = linear_predictor(sample, fitted.drawn.with_new_groups(sample, rng).values)
    widenings = fitted.sandwich.widenings(eta, level)
    factors = np.array([widening.factor for widening in widenings])
    ends = widened(ends, factors if len(checked) == len(rows) else np.median(factors))

    lower, median, upper = inverse_link(design.family, ends)
    columns = {"median": median, "lower": lower, "upper": upper}
    if has_outcomes and not fitted.sandwich.overdispersion:
        columns |= {"new_lower": new[0], "new_upper": new[1]}
    if (unseen := _new_groups(fitted, design.codes, len(rows))).any():
        columns["new_group"] = unseen
    given = {f"{name}_" if name in columns else name: v for name, v in rows.columns.items()}
    exposure = fitted.coding.formula.sizes.get("exposure")
    has_exposure = exposure is not None and rows.has(fitted.coding.formula.needs(exposure))
    subject = f"mean of {fitted.outcome}" if has_exposure else fitted.mean_name
    allowed = fitted.allowance(widenings, [f"row {at + 1}" for at in checked])
    cautions = [*allowed, *_extrapolations(fitted, rows)]
    return Predictions(pd.DataFrame(given | columns), subject, level, cautions)


def _design(fitted: Fitted, rows: tables.Rows) -> Design:
    return with_sizes(predictors_of(fitted.coding, rows, fitted.design.family), fitted.coding, rows)


def _new_rows(fitted: Fitted, table: tables.Table) -> tables.Rows:
    formula, known = fitted.coding.formula, fitted.coding.fitted.columns
    present = tables.column_names(table)
    optional = [*formula.groupings, *formula.needs(*formula.sizes.values())]
    names = list(dict.fromkeys([*formula.predictors, *(n for n in optional if n in present)]))
    if isinstance(table, dict):  # one value stands for every row
        count = max((np.size(values) for values in table.values()), default=1)
        table = {name: v if np.ndim(v) else [v] * count for name, v in table.items()}
    if not names:
        return tables.Rows({}, np.arange(len(pd.Series(table[present[0]])) if present else 1))
    rows = tables.Rows.of(table, names, [n for n in names if isinstance(known[n], pd.Categorical)])
    if len(rows) > MAX_ROWS:
        raise InputError(f"At most {MAX_ROWS:,} rows can be predicted at once.")
    return rows


def _new_groups(fitted: Fitted, codes: tuple[Array, ...], count: int) -> Array:
    """For each row, the factors in which its group is new."""
    names = np.full(count, "", dtype=object)
    for factor, own in zip(fitted.design.factors, codes, strict=True):
        names[own >= len(factor.levels)] += f", {factor.levels.name}"
    return np.array([text.removeprefix(", ") for text in names], dtype=object)


def _extrapolations(fitted: Fitted, rows: tables.Rows) -> list[str]:
    known, beyond = fitted.coding.fitted.columns, {}
    for name in fitted.coding.formula.predictors:
        if isinstance(values := known[name], np.ndarray):
            outside = (rows.columns[name] < values.min()) | (rows.columns[name] > values.max())
            if outside.any():
                beyond[f"{name} ({values.min():g} to {values.max():g})"] = outside
    if not beyond:
        return []
    count = int(np.any(list(beyond.values()), axis=0).sum())
    return [
        f"{counted(count, 'row lies', 'rows lie')} outside the fitted range of "
        f"{in_a_row(list(beyond))}, where only the formula's shape speaks."
    ]


def _shown(value: object) -> object:
    """Whole numbers without decimals."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
