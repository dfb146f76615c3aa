"""The false discovery rate of a tail of z-scores, and the share of null cases."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs
from veribayes.analytic.discoveries.null import QUARTILE, central_share
from veribayes.analytic.evidence.effect_prior import ALTERNATIVES, Alternative
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError


def read_scores(data: inputs.Columns) -> Array:
    """The column z, unless it plainly holds p-values or has lost its signs."""
    z = data.numbers("z")
    if len(z) >= 5 and 0 <= z.min() < z.max() <= 1:
        raise InputError("Every z lies between 0 and 1, as p-values do, but z must hold z-scores.")
    if len(z) >= 30 and 0 <= z.min() < z.max() and np.mean(z < 0.5) > 0.1:
        raise InputError(
            "No z is negative although many are near zero, so they look like absolute values. "
            "Give the z-scores with their signs, or their p-values."
        )
    return z


def extremity(z: Array, alternative: Alternative) -> Array:
    """How far each score lies in the direction of the alternative."""
    if alternative == "two-sided":
        return abs(z)
    return z if alternative == "greater" else -z


def null_tail(beyond: Array, alternative: Alternative) -> Array:
    """The chance that a standard normal's extremity exceeds `beyond`."""
    tail: Array = special.ndtr(-beyond)
    return 2 * tail if alternative == "two-sided" else tail


@dataclass(frozen=True, repr=False)
class TailFdr(Result):
    """For each threshold, the chance `fdr` that a score beyond it is null.

    `bias` and `sd` are the estimate's to first order, and `lower` and `upper` bound it at `level`.
    All four take the tests as independent and `pi0` as known. Empty tails give NaN.
    """

    threshold: Array
    count: Array
    expected_null: Array
    fdr: Array
    bias: Array
    sd: Array
    lower: Array
    upper: Array
    pi0: float
    level: float
    alternative: Alternative

    title = "False discovery rate by threshold"

    @property
    def table(self) -> pd.DataFrame:
        """One row for each threshold."""
        return pd.DataFrame({k: v for k, v in vars(self).items() if isinstance(v, np.ndarray)})

    def blocks(self) -> list[Block]:
        rule = {"two-sided": "|z| ≥ t", "greater": "z ≥ t", "less": "z ≤ -t"}[self.alternative]
        return [
            f"Among the scores with {rule} for a threshold t, a share fdr is expected to be null, "
            f"if {self.pi0:.1%} of all tests are null. The {100 * self.level:g}% interval takes "
            "the tests as independent; correlation makes the estimate less certain.",
            Table("Tail Fdr", self.table),
        ]

    def to_dict(self) -> dict[str, object]:
        return self._attributes("pi0", "level", "alternative") | {"tails": self.table}

    def plot(self) -> Plot:
        """The rate and its interval against the threshold."""
        from veribayes.analytic.plots.discoveries import plot_tails

        return plot_tails(self.title, self.table, self.level)


def tail_fdr(
    z: ArrayLike,
    threshold: ArrayLike = (2, 2.5, 3, 3.5, 4),
    *,
    alternative: Alternative = "two-sided",
    pi0: float = 1.0,
    level: float = 0.95,
) -> TailFdr:
    """The expected share of null cases among the z-scores beyond a threshold.

    Parameters
    ----------
    z
        Scores that are standard normal for null cases.
    threshold
        One or several distances from zero.
    alternative
        The tail: both, the right ("greater") or the left ("less").
    pi0
        The share of null cases. The default of 1 errs on the safe side; see `null_proportion`.
    level
        Of the interval, which inverts Clopper and Pearson's for the tail's probability.

    Examples
    --------
    >>> from veribayes import datasets
    >>> tails = tail_fdr(datasets.load("hiv_z").z, 4, alternative="greater")
    >>> tails.count, tails.fdr.round(3)
    (array([14]), array([0.017]))
    """
    scores = read_scores(inputs.Columns(z=z))
    inputs.choice("alternative", alternative, ALTERNATIVES)
    given = inputs.Columns(threshold=threshold)
    cuts = given.numbers("threshold")
    given.require("threshold", cuts >= 0, 'be 0 or more (alternative="less" is the left tail)')
    pi0, level = inputs.probability("pi0", pi0), inputs.fraction("level", level)
    n = len(scores)
    ordered = np.sort(extremity(scores, alternative))
    count = n - np.searchsorted(ordered, cuts)
    null = pi0 * null_tail(cuts, alternative)
    seen = np.where(count > 0, count, np.nan)
    fdr = np.minimum(n * null / seen, 1)
    relative_variance = (1 - seen / n) / seen
    fewest = special.betaincinv(seen, n - seen + 1, (1 - level) / 2)
    most = np.where(seen == n, 1, special.betaincinv(seen + 1, n - seen, (1 + level) / 2))
    bias, sd = fdr * relative_variance, fdr * np.sqrt(relative_variance)
    lower, upper = np.minimum(null / most, 1), np.minimum(null / fewest, 1)
    return TailFdr(cuts, count, n * null, fdr, bias, sd, lower, upper, pi0, level, alternative)


@dataclass(frozen=True, repr=False)
class NullProportion(Result):
    """The share `pi0` of null cases, with its standard error `se`.

    `stability` repeats the estimate, uncapped, for other central intervals.
    """

    pi0: float
    se: float
    within: float
    stability: pd.DataFrame

    title = "Share of null cases"

    def blocks(self) -> list[Block]:
        answer = (
            f"About {self.pi0:.1%} of the tests are null (standard error {self.se:.1%}), going by "
            f"the scores within ±{self.within:.3g}. Real effects there make this too high."
        )
        if any(self.stability.pi0 - 4 * self.stability.se > 1):
            answer += " The centre holds more scores than N(0, 1) allows: that null is too wide."
        return [
            answer,
            Table("The estimate from other intervals", self.stability.iloc[1::4], self.se),
        ]

    def to_dict(self) -> dict[str, object]:
        return dict(vars(self))

    def plot(self) -> Plot:
        """The estimate against the interval's half-width: trust it where the curve is flat."""
        from veribayes.analytic.plots.discoveries import plot_stability

        return plot_stability(self.stability, self.within, self.pi0)


def null_proportion(z: ArrayLike, within: float = QUARTILE) -> NullProportion:
    """Estimate π₀, the share of null cases, by taking all z-scores near zero to be null.

    Parameters
    ----------
    z
        Scores that are standard normal for null cases.
    within
        The half-width of the central interval. The default holds half of the null cases.

    Examples
    --------
    >>> null_proportion([-0.3, 0.1, 0.5, -1.2, 0.9, 1.5, 3.8, -4.1, 4.4, 5.0]).pi0
    0.6000...
    """
    scores = read_scores(inputs.Columns(z=z))
    if (within := inputs.positive("within", within)) > 5:
        raise InputError(f"within must be at most 5, but is {within:g}.")
    widths = np.append(np.linspace(0.1, 2, 20), within)
    null_mass = 1 - null_tail(widths, "two-sided")
    share = central_share(scores, widths)
    inside = np.minimum(share * null_mass, 1)
    se = np.sqrt(inside * (1 - inside) / len(scores)) / null_mass
    stability = pd.DataFrame({"within": widths, "pi0": share, "se": se}).iloc[:-1]
    return NullProportion(min(float(share[-1]), 1.0), float(se[-1]), within, stability)
