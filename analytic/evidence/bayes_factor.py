"""A Bayes factor as a result: its size, what it means, and how it moves with the prior."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs
from veribayes.analytic.evidence.wording import format_factor, format_percent
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError

JEFFREYS = {
    1: "barely worth mentioning",
    3: "substantial",
    10: "strong",
    30: "very strong",
    100: "decisive",
}


def jeffreys_label(log_bf: float) -> str:
    """Jeffreys' word for the strength of a Bayes factor, whichever side it favours.

    >>> jeffreys_label(math.log(12)), jeffreys_label(-math.log(4))
    ('strong', 'substantial')
    """
    size = abs(inputs.number("log_bf", log_bf))
    return JEFFREYS[max(least for least in JEFFREYS if size >= math.log(least))]


@dataclass(frozen=True)
class PriorWidth:
    """A prior's setting by `name`, its `value`, and the log Bayes factor within `limits`."""

    name: str
    value: float
    log_bf10: Callable[[float], float]
    limits: tuple[float, float] = (0.0, math.inf)


@dataclass(frozen=True, repr=False)
class BayesFactor(Result):
    """How much better the alternative H1 predicted the data than the null H0 did.

    Attributes
    ----------
    log_bf10 : float
        The natural log of the Bayes factor. It stays finite where `bf10` overflows.
    null, alternative : str
        The hypotheses, in words.
    prior_null : float
        The probability of H0 before the data, behind `p_null` and `p_alternative`.
    claims : tuple of str
        What each hypothesis says, as the headline words it.
    remarks : tuple of str
        What a reader should know of the model.
    withheld : str
        Why the factor says nothing about an effect, if the data are unfit to show one.
    """

    log_bf10: float
    null: str
    alternative: str
    prior_null: float = 0.5
    width: PriorWidth | None = field(default=None, compare=False)
    claims: tuple[str, str] = ("H0", "H1")
    remarks: tuple[str, ...] = ()
    withheld: str = ""

    def __post_init__(self) -> None:
        inputs.fraction("prior_null", self.prior_null)

    @property
    def bf10(self) -> float:
        """The Bayes factor for H1 over H0."""
        return math.exp(self.log_bf10) if self.log_bf10 < 709.78 else math.inf

    @property
    def bf01(self) -> float:
        """The Bayes factor for H0 over H1."""
        return math.exp(-self.log_bf10) if self.log_bf10 > -709.78 else math.inf

    @property
    def p_null(self) -> float:
        """The posterior probability of H0."""
        return float(special.expit(special.logit(self.prior_null) - self.log_bf10))

    @property
    def p_alternative(self) -> float:
        """The posterior probability of H1."""
        return float(special.expit(self.log_bf10 - special.logit(self.prior_null)))

    @property
    def label(self) -> str:
        """The strength of the evidence on Jeffreys' scale."""
        return jeffreys_label(self.log_bf10)

    @property
    def favours(self) -> str:
        """The hypothesis that predicted the data better: "H1" or "H0"."""
        return "H1" if self.log_bf10 > 0 else "H0"

    def robustness(self, values: ArrayLike | None = None) -> "Robustness":
        """The Bayes factor at other widths of the prior: by default, a tenth to ten times it."""
        if self.width is None:
            raise InputError("This Bayes factor has no prior width to vary.")
        if values is None:
            around, (least, most) = self.width.value * np.geomspace(0.1, 10, 41), self.width.limits
            values = around[(around > least) & (around <= most)]
        widths = np.sort(inputs.Columns(values=values).positive("values"))
        logs = np.array([self.width.log_bf10(width) for width in widths])
        return Robustness(self.width.name, widths, logs, self.width.value, self.log_bf10)

    title = "Bayes factor"

    @property
    def sentence(self) -> str:
        """The answer in words."""
        if self.withheld:
            return f"No verdict. {self.withheld}"
        size, (null, alternative) = abs(self.log_bf10), self.claims
        factor = f"BF10 = {format_factor(self.log_bf10)}"
        if size < math.log(3):
            return f"The data cannot decide between {alternative} and {null} ({factor})."
        favoured, other = (alternative, null) if self.favours == "H1" else (null, alternative)
        return (
            f"The evidence for {favoured} is {self.label}: the data are {format_factor(size)} "
            f"times as likely under it as under {other} ({factor})."
        )

    @property
    def hypotheses(self) -> Table:
        table = {
            "": ["H0", "H1"],
            "hypothesis": [self.null, self.alternative],
            "before": map(format_percent, [self.prior_null, 1 - self.prior_null]),
            "after": map(format_percent, [self.p_null, self.p_alternative]),
        }
        return Table("Probabilities before and after the data", pd.DataFrame(table))

    def blocks(self) -> list[Block]:
        return [self.sentence] if self.withheld else [self.sentence, *self.remarks, self.hypotheses]

    def to_dict(self) -> dict[str, object]:
        sizes = self._attributes("log_bf10", "bf10", "bf01", "favours", "label")
        claims = self._attributes("null", "alternative", "prior_null", "p_null", "p_alternative")
        return sizes | claims | {"remarks": self.remarks, "withheld": self.withheld or None}

    def figures(self) -> list[Plot]:
        return [self.plot()] if self.width and not self.withheld else []

    def plot(self) -> Plot:
        """The robustness curve."""
        return self.robustness().plot()


@dataclass(frozen=True, repr=False)
class Robustness(Result):
    """The log Bayes factor `log_bf10` at each of the `values` of a prior's width."""

    name: str
    values: Array
    log_bf10: Array
    chosen: float
    chosen_log_bf10: float

    @property
    def table(self) -> pd.DataFrame:
        """A row for each width."""
        evidence = [f"{jeffreys_label(log)}, for H{int(log > 0)}" for log in self.log_bf10]
        return pd.DataFrame(
            {self.name: self.values, "log_bf10": self.log_bf10, "evidence": evidence}
        )

    title = "Robustness of the Bayes factor"

    def blocks(self) -> list[Block]:
        least, most = self.log_bf10.min(), self.log_bf10.max()
        verdict = "changes sides" if least < 0 < most else f"always favours H{int(most > 0)}"
        return [
            f"As the prior's {self.name} goes from {self.values[0]:.3g} to {self.values[-1]:.3g}, "
            f"BF10 stays between {format_factor(least)} and {format_factor(most)}: it {verdict}.",
            Table("", self.table.iloc[:: max(1, len(self.values) // 8)]),
        ]

    def to_dict(self) -> dict[str, object]:
        return {"name": self.name, "chosen": self.chosen, "curve": self.table}

    def plot(self) -> Plot:
        """The Bayes factor against the width."""
        from veribayes.analytic.plots.evidence import plot_robustness

        chosen = self.chosen, self.chosen_log_bf10
        return plot_robustness(self.name, self.values, self.log_bf10, chosen)
