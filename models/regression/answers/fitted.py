"""All that the answers need of a model: its formula, its rows and draws from its posterior."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.analytic.mixed.design import Design
from veribayes.arrays import Array
from veribayes.display.blocks import format_number
from veribayes.display.words import in_a_row
from veribayes.errors import InputError
from veribayes.models.regression.answers.drawn import Drawn
from veribayes.models.regression.answers.sandwich import Sandwich, Widening
from veribayes.models.regression.formulas.design import size_of
from veribayes.models.regression.formulas.functions import name_of
from veribayes.models.regression.formulas.matrices import Coding
from veribayes.models.regression.formulas.rows import Column, Rows, level_text, positions

ENDS = ["lower", "median", "upper"]


@dataclass(frozen=True, eq=False)
class Fitted:
    """`rows` is how many were fitted: more than `design` holds if they were streamed."""

    coding: Coding
    design: Design
    drawn: Drawn
    rows: int
    event: str | None = None

    @cached_property
    def sandwich(self) -> Sandwich:
        return Sandwich(self.design, self.drawn, self.rows / len(self.design.response))

    @cached_property
    def population(self) -> Drawn:
        """The draws for averages that hold for groups in general, and not just for these."""
        return self.drawn.with_centred_slopes(self.design)

    @cached_property
    def sizes(self) -> Array:
        """Each row's trials or exposure, or else one."""
        exposure = size_of(self.coding, self.coding.fitted, "exposure")
        sizes = self.design.trials if exposure is None else exposure
        return np.ones(len(self.design.response)) if sizes is None else sizes

    @property
    def outcome(self) -> str:
        name = name_of(self.coding.formula.response)
        return name if self.event is None else f"{name} = {self.event}"

    @property
    def rate_name(self) -> str:
        """`mean_name` as a league table has it, where a probability is a rate."""
        return f"rate of {self.outcome}" if self.design.family == "binomial" else self.mean_name

    @property
    def mean_name(self) -> str:
        """What the outcome's mean is called, after "the"."""
        sizes = self.coding.formula.sizes
        if "exposure" in sizes:
            return f"rate of {self.outcome} per unit of {sizes['exposure']}"
        return f"{'probability' if self.design.family == 'binomial' else 'mean'} of {self.outcome}"

    @property
    def ratio_name(self) -> str | None:
        """What the exponential of a coefficient is."""
        names = {"normal": None, "binomial": "odds ratio"}
        return names.get(self.design.family, "rate ratio")

    def effect_name(self, term: str) -> str:
        """What a group's effect on a term is called: it is a departure from the average."""
        scale = {"normal": "", "binomial": "log odds of "}.get(self.design.family, "log rate of ")
        slope = "" if term == "1" else f" for each unit of {term}"
        return f"excess {scale}{self.outcome}{slope}"

    def changed(self, changes: Mapping[str, object], rows: Rows | None = None) -> Rows:
        """The rows, with one value throughout each of some columns."""
        rows = self.coding.fitted if rows is None else rows
        columns = {name: self._constant(name, value, len(rows)) for name, value in changes.items()}
        return Rows(rows.columns | columns, rows.places)

    def allowance(self, widenings: Sequence[Widening], names: Sequence[str]) -> list[str]:
        """Sentences on why the intervals of `names` are wider than the model's own."""
        causes: dict[tuple[str, str | None], list[str]] = {}
        for widening, name in zip(widenings, names, strict=True):
            if widening.cause:
                causes.setdefault((widening.cause, widening.grouping), []).append(name)
        return [self._reason(*cause, which) for cause, which in causes.items()]

    def _reason(self, cause: str, grouping: str | None, names: list[str]) -> str:
        which = in_a_row(names)
        widened = "The intervals shown are widened to allow for that, but the draws are not."
        if cause == "varies by group":
            return (
                f"The answer for {which} seems to vary by {grouping} more than the formula allows. "
                f"{widened} The term for {grouping} could let it vary."
            )
        if cause == "uneven spread":
            return f"{self.outcome} varies most in the rows that bear on {which}. {widened}"
        remedy = "A group term with a group for each row"
        if self.design.family == "poisson":
            remedy = "The negative binomial family"
        model = "its standard errors allow" if self.design.se is not None else "this family allows"
        return (
            f"{self.outcome} is overdispersed: its variance is {self.sandwich.overdispersion:.1f} "
            f"times what {model}. {widened} {remedy} would model it."
        )

    def _constant(self, name: str, value: object, count: int) -> Column:
        formula = self.coding.formula
        column = self.coding.fitted.columns[
            inputs.choice("The column", name, formula.predictors + formula.groupings)
        ]
        if not isinstance(column, pd.Categorical):
            is_text = isinstance(value, str | np.bool)
            number = pd.to_numeric(value, errors="coerce") + 0.0 if is_text else value
            return np.full(count, inputs.number(f"The value of {name}", number))
        (code,) = positions(np.array([level_text(value)], dtype=object), column.categories)
        if code < 0:
            raise InputError(f"{name} is never {value!r}, only {in_a_row(column.categories, 10)}.")
        return pd.Categorical.from_codes(np.full(count, code), column.categories)


def quantiles(draws: Array, level: float) -> Array:
    """The lower end, the median and the upper end, along the first axis."""
    tail = (1 - inputs.fraction("level", level)) / 2
    return np.asarray(np.quantile(draws, [tail, 0.5, 1 - tail], axis=0))


def written(ends: Array) -> list[str]:
    """A lower end, a median and an upper end, with the digits that tell them apart."""
    below, above = np.diff(ends) / 2
    spreads = zip(ends, (below, min(below, above), above), strict=True)
    return [format_number(float(end), spread, digits=3) for end, spread in spreads]


def about(ends: Array, level: float = 0.95) -> tuple[str, str]:
    """A median as text, and its interval: "95% interval 1.2 to 3.4"."""
    lower, median, upper = written(ends)
    return median, f"{100 * level:g}% interval {lower} to {upper}"
