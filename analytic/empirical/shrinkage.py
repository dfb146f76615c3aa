"""The James-Stein estimator and its relatives."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.distributions import NormalUpdate
from veribayes.analytic.empirical.wording import estimates_table, shrunken_range
from veribayes.analytic.predictors import Predictors, read_design
from veribayes.arrays import Array
from veribayes.display.blocks import Block, format_number
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError

type Constant = Literal["stein", "plug-in"]


@dataclass(frozen=True, repr=False)
class Shrinkage(Result):
    """Estimates pulled toward a target: `estimate = target + factor * (raw - target)`.

    `factor` is one number, or an array where each value has its own. `guarantee` says what is
    proved about this variant's risk.
    """

    method: str
    labels: pd.Index
    raw: Array
    se: Array
    target: float
    factor: float | Array
    estimate: Array
    guarantee: str
    dropped: int = 0
    subject: str = ""  # what is estimated, in the reader's words

    @property
    def title(self) -> str:
        return self.method

    @property
    def table(self) -> pd.DataFrame:
        """One row for each value."""
        columns = self._attributes("raw", "se", "factor", "estimate")
        return pd.DataFrame({"label": self.labels, **columns})

    def blocks(self) -> list[Block]:
        least, most = (f"{100 * end(self.factor):.3g}%" for end in (np.min, np.max))
        return [
            shrunken_range(self.labels, self.raw, self.estimate, self.subject),
            f"Each of the {len(self.raw):,} values keeps "
            f"{least if least == most else f'from {least} to {most}'} of its distance from "
            f"{format_number(self.target, float(self.se.min()))}. {self.guarantee}",
            estimates_table("Estimates", self.table),
        ]

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        return self._attributes("method", "target", "guarantee", "dropped") | {
            "summary": self.table
        }

    def plot(self) -> Plot:
        """Each raw value and where it moves."""
        from veribayes.analytic.plots.shrinkage import plot_shrinkage

        fits = {"estimate": (self.estimate, None, None)}
        return plot_shrinkage(self.method, self.labels, self.raw, fits)


def james_stein(
    x: ArrayLike,
    sigma: ArrayLike,
    groups: ArrayLike | None = None,
    *,
    toward: float | Literal["mean"] = 0.0,
    positive: bool = True,
    common_factor: bool = False,
    constant: Constant = "stein",
    missing: inputs.Missing = "raise",
) -> Shrinkage:
    """Estimate several normal means at once, with less total error than the raw values have.

    Parameters
    ----------
    x
        One noisy value for each mean: at least 3, or 4 when shrinking toward their mean.
    sigma
        Their known standard error: one number, or one for each value. With unequal errors the
        noisier values shrink more, by Fay and Herriot's rule, which is James and Stein's when the
        errors are equal.
    groups
        A label for each value.
    toward
        The target: a number, or "mean" for Efron and Morris's estimator.
    positive
        Stop at the target. False gives the original estimator, which can overshoot it.
    common_factor
        With unequal errors, shrink all values by one factor. That keeps the guarantee of lower
        risk, for squared errors measured in standard errors.
    constant
        "stein" uses d - 2 in the factor. "plug-in" uses d, to estimate the factor of least risk.
    missing
        "drop" leaves out rows with a missing value.

    Examples
    --------
    >>> james_stein([2.0, -1.0, 1.0, 2.0], sigma=1).estimate
    array([ 1.6, -0.8,  0.8,  1.6])
    >>> james_stein([12, 9, 11, 12, 6], sigma=[1, 1, 1, 1, 3], toward="mean").estimate.round(1)
    array([11.8,  9.2, 10.9, 11.8,  8.4])
    """
    data = inputs.Columns(missing, x=x, sigma=sigma, groups=groups)
    raw, se = data.numbers("x"), data.positive("sigma")
    if isinstance(toward, str):
        inputs.choice("toward, if not a number,", toward, ["mean"])
    fixed = None if isinstance(toward, str) else inputs.number("toward", toward)
    free = len(raw) - 1 if fixed is None else len(raw)
    if free < 3:
        raise InputError(
            f"Shrinking toward {'the mean' if fixed is None else 'a fixed target'} needs at least "
            f"{4 if fixed is None else 3} values, but x has {len(raw)}. "
            "With fewer, no estimator beats the raw values everywhere."
        )
    stein = inputs.choice("constant", constant, ("stein", "plug-in")) == "stein"
    expected = free - 2 if stein else free

    def spread(extra: float) -> tuple[float, float]:
        """The target, and the squared distance from it, if the means vary with variance `extra`."""
        variance = se**2 + extra
        target = np.average(raw, weights=variance.min() / variance) if fixed is None else fixed
        with np.errstate(over="ignore"):
            return float(target), float(np.sum((raw - target) ** 2 / variance))

    target, distance = spread(0.0)
    equal = se.min() == se.max()
    factor: float | Array
    if equal or common_factor:
        factor = _factor(expected, distance, positive)
        guarantee = _guarantee("" if equal else ", in standard errors,", free, expected)
    elif not positive:
        raise InputError("With unequal errors, positive=False needs common_factor=True.")
    else:
        extra = 0.0
        if distance > expected:
            most = 2 * np.sum((raw - target) ** 2) / expected
            extra = scipy.optimize.brentq(
                lambda v: 1 / spread(v)[1] - 1 / expected, 0, most, xtol=1e-300, maxiter=2000
            )
        target = spread(extra)[0]
        factor = NormalUpdate(target, extra, raw, se**2).weight
        guarantee = (
            "Noisier values move more. That lowers the total squared error when the true values "
            "are alike, but with unequal errors it is not guaranteed to."
        )
    method = ("Efron-Morris" if fixed is None else "James-Stein") + " estimates"
    if not positive:
        method += ", without the positive part"
    estimate = target + factor * (raw - target)
    labels = data.labels("groups")
    return Shrinkage(method, labels, raw, se, target, factor, estimate, guarantee, data.dropped)


def james_stein_regression(
    X: Predictors,
    y: ArrayLike,
    sigma: float | None = None,
    *,
    intercept: bool = True,
    positive: bool = True,
    missing: inputs.Missing = "raise",
) -> Shrinkage:
    """Shrink least-squares slopes toward zero by one factor (Bock's form).

    The factor is 1 - (d - 2) σ² / (b'X'Xb), for the d least-squares slopes b.

    Parameters
    ----------
    X
        The predictors: a table of at least three columns, none a combination of the others.
    y
        The response.
    sigma
        The noise's standard deviation. If None, σ² is the residual sum of squares over its degrees
        of freedom plus 2, which keeps the guarantee.
    intercept
        Centre X and y first. The intercept that goes with the result is
        `mean(y) - mean(X) @ estimate`.
    positive, missing
        As in `james_stein`.

    Examples
    --------
    >>> from veribayes import datasets
    >>> diabetes = datasets.load("diabetes")
    >>> fit = james_stein_regression(diabetes.drop(columns="progression"), diabetes.progression)
    >>> round(fit.factor, 3)
    0.983
    """
    design = read_design(X, y, missing)
    predictors, response = design.X, design.y
    if intercept:
        predictors, response = predictors - predictors.mean(axis=0), response - response.mean()
    rows, slopes = predictors.shape
    if slopes < 3:
        raise InputError(f"X needs at least 3 columns to gain from shrinking, but has {slopes}.")
    lengths = np.linalg.norm(predictors, axis=0)
    u, singular, vt = np.linalg.svd(predictors / np.where(lengths, lengths, 1), full_matrices=False)
    if rows - intercept < slopes or singular[-1] <= 1e-12 * singular[0]:
        raise InputError(
            "Least squares has no single solution: a column of X is constant or a combination of "
            "the others, or there are too few rows. models.Ridge handles such data."
        )
    fitted, free = u.T @ response, rows - slopes - intercept
    if sigma is not None:
        variance = noise = inputs.positive("sigma", sigma) ** 2
    elif free:
        residual = float(np.sum((response - u @ fitted) ** 2))
        variance, noise = residual / free, residual / (free + 2)
    else:
        raise InputError("X fits y exactly, so the noise cannot be estimated. Give sigma.")
    inverse = vt.T / singular / lengths[:, None]
    raw, se = inverse @ fitted, np.sqrt(variance * np.sum(inverse**2, axis=1))
    factor = _factor((slopes - 2) * noise, float(fitted @ fitted), positive)
    guarantee = _guarantee(" of the fitted values", slopes, slopes - 2)
    method = "James-Stein regression slopes"
    return Shrinkage(
        method, design.names, raw, se, 0.0, factor, factor * raw, guarantee, design.dropped
    )


def _factor(expected: float, distance: float, positive: bool) -> float:
    if positive and distance <= expected:
        return 0.0
    if distance == 0:
        raise InputError("Every value equals the target, where only the positive part is defined.")
    return 1 - expected / distance


def _guarantee(scope: str, dimensions: int, constant: int) -> str:
    if constant > 2 * (dimensions - 2):
        return "With so few values, the plug-in constant can do worse than the raw values."
    return (
        f"Whatever the truth, the expected total squared error{scope} is no more than without "
        "shrinking, if the noise is normal. A single estimate can still be worse."
    )
