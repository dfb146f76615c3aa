"""Bayes' rule for a diagnostic test."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.analytic.evidence.wording import format_percent
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result


@dataclass(frozen=True, repr=False)
class PredictiveValues(Result):
    """What a test's result says about the person tested.

    `ppv` is P(condition | positive) and `npv` is P(no condition | negative). Each is NaN if
    that result cannot occur. `positive` is the probability of a positive result.
    """

    prevalence: float
    sensitivity: float
    specificity: float
    ppv: float
    npv: float
    positive: float

    title = "Predictive values of a test"

    def blocks(self) -> list[Block]:
        ill, well = 1e4 * self.prevalence, 1e4 * (1 - self.prevalence)
        people = {
            "result": ["positive", "negative"],
            "with the condition": [ill * self.sensitivity, ill * (1 - self.sensitivity)],
            "without it": [well * (1 - self.specificity), well * self.specificity],
        }
        after = [
            f"A {result} result cannot occur."
            if np.isnan(chance)
            else f"After a {result} result it is {_percent(chance)}."
            for result, chance in [("positive", self.ppv), ("negative", 1 - self.npv)]
        ]
        return [
            f"Before the test, the chance of the condition is {_percent(self.prevalence)}. "
            + " ".join(after),
            Table("Of 10,000 people tested", pd.DataFrame(people)),
        ]

    def to_dict(self) -> dict[str, object]:
        return asdict(self)

    def plot(self) -> Plot:
        """The chance of the condition after each result, against its prevalence."""
        from veribayes.analytic.plots.curves import curves

        prevalence = np.geomspace(min(1e-3, max(self.prevalence, 1e-12) / 10), 1, 300)
        ppv, npv = _bayes_rule(prevalence, self.sensitivity, self.specificity)
        after = {"after a positive result": ppv, "after a negative result": 1 - npv}
        table = pd.DataFrame(after, pd.Index(prevalence, name="prevalence"))
        here = pd.Series([self.ppv, 1 - self.npv], [self.prevalence] * 2)
        title = "The chance of the condition after the test"
        return curves(title, table, "probability", log=True, marked=here)


def predictive_values(
    prevalence: float, sensitivity: float, specificity: float
) -> PredictiveValues:
    """The chance of a condition after a positive or a negative test.

    Parameters
    ----------
    prevalence
        The share of those tested who have the condition. To estimate it, see `models.Prevalence`.
    sensitivity, specificity
        P(positive | condition) and P(negative | no condition).

    Examples
    --------
    >>> mammography = predictive_values(prevalence=0.01, sensitivity=0.8, specificity=0.904)
    >>> round(mammography.ppv, 4)
    0.0776
    """
    prevalence = inputs.probability("prevalence", prevalence)
    sensitivity = inputs.probability("sensitivity", sensitivity)
    specificity = inputs.probability("specificity", specificity)
    ppv, npv = _bayes_rule(np.array(prevalence), sensitivity, specificity)
    positive = float(positive_rate(np.array(prevalence), sensitivity, specificity))
    return PredictiveValues(prevalence, sensitivity, specificity, float(ppv), float(npv), positive)


def _percent(chance: float) -> str:
    """Three digits, or as many more as keep it from reading as a certainty."""
    return format_percent(chance) if 0.999 < chance < 1 else f"{100 * chance:.3g}%"


def positive_rate(prevalence: Array, sensitivity: float, specificity: float) -> Array:
    """The chance of a positive result, with the person's true state summed out."""
    return np.asarray(prevalence * sensitivity + (1 - prevalence) * (1 - specificity))


def _bayes_rule(prevalence: Array, sensitivity: float, specificity: float) -> tuple[Array, Array]:
    """The positive and negative predictive values."""
    caught, cleared = prevalence * sensitivity, (1 - prevalence) * specificity
    with np.errstate(invalid="ignore"):
        return (
            caught / positive_rate(prevalence, sensitivity, specificity),
            cleared / (cleared + prevalence * (1 - sensitivity)),
        )
