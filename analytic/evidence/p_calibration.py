"""What a p-value can say about the odds of the null."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs
from veribayes.analytic.evidence.bayes_factor import jeffreys_label
from veribayes.analytic.evidence.wording import format_factor, format_percent
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Result


@dataclass(frozen=True, repr=False)
class PValueCalibration(Result):
    """For each `p`, the largest log Bayes factor against the null and its least probability."""

    p: Array
    max_log_bf10: Array
    min_p_null: Array
    prior_null: float

    title = "Calibrated p-values"

    def blocks(self) -> list[Block]:
        at = self.p.argmin()
        shown = {
            "p": self.p,
            "BF10 at most": map(format_factor, self.max_log_bf10),
            "P(H0) at least": map(format_percent, self.min_p_null),
            "evidence at most": map(jeffreys_label, self.max_log_bf10),
        }
        return [
            f"A p-value of {self.p[at]:.3g} gives odds of at most "
            f"{format_factor(self.max_log_bf10[at])} to 1 against the null, for an alternative "
            "that does not single out a size of effect. From "
            f"{100 * self.prior_null:g}% before the data, its probability falls no lower than "
            f"{format_percent(self.min_p_null[at])}.",
            Table("", pd.DataFrame(shown)),
        ]

    def to_dict(self) -> dict[str, object]:
        return dict(vars(self))


def calibrate_p(p: ArrayLike, prior_null: float = 0.5) -> PValueCalibration:
    """The bound BF01 ≥ -e·p·log p of Sellke, Bayarri and Berger, for one p-value or many.

    It holds whenever p follows a mixture of Beta(α, 1) with α ≤ 1 under the alternative.

    >>> calibrate_p([0.05, 0.01]).min_p_null.round(3)
    array([0.289, 0.111])
    """
    data = inputs.Columns(p=p)
    values = data.probabilities("p")
    data.require("p", values > 0, "be above zero")
    prior_null = inputs.fraction("prior_null", prior_null)
    log_p = np.minimum(np.log(values), -1)
    bound = -1 - log_p - np.log(-log_p)
    least = special.expit(special.logit(prior_null) - bound)
    return PValueCalibration(values, bound, least, prior_null)


def shrinking_level(n: int, exponent: float = 1.2) -> tuple[float, float]:
    """Naaman's significance level n^(-exponent), and the two-sided z that reaches it.

    With an exponent above 1 the levels have a finite sum, so a test repeated at every n makes
    only finitely many errors, and it escapes Lindley's paradox.

    >>> level, z = shrinking_level(1000)
    >>> f"{level:.2g} {z:.3f}"
    '0.00025 3.661'
    """
    log_level = -inputs.positive("exponent", exponent) * math.log(inputs.whole("n", n, least=2))
    return math.exp(log_level), -float(special.ndtri_exp(log_level - math.log(2)))
