"""The risk of estimators of one normal mean, and of many."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs
from veribayes.analytic.theory.risk import RiskCurves
from veribayes.arrays import Array

MAX_DISTANCE = 1e4


def mean_risk(
    n: int, sigma: float = 1.0, *, factor: float = 0.5, theta: ArrayLike | None = None
) -> RiskCurves:
    """Risk curves of the mean, the median and `factor` times the mean of `n` normal values.

    `theta` gives the true means to consider: by default, those within four standard errors of 0.

    Examples
    --------
    >>> mean_risk(5, theta=[0]).worst.round(4).tolist()
    [0.2, 0.2868, 0.05]
    """
    n, sigma = inputs.whole("n", n, 1, 1e9), inputs.positive("sigma", sigma)
    factor, variance = inputs.number("factor", factor), sigma**2 / n
    truth = np.linspace(-4, 4, 201) * variance**0.5 if theta is None else theta
    mu = inputs.Columns(theta=truth).numbers("theta")
    median = sigma**2 * _median_variance(n)
    risk = {
        "mean": variance,
        "median": median,
        f"{factor:g} × mean": factor**2 * variance + (1 - factor) ** 2 * mu**2,
    }
    finding = (
        f"The median's risk is {median / variance:.3g} times the mean's, whatever the truth. "
        "Scaling the mean down gains near zero and loses further out: for a single mean, nothing "
        "beats the sample mean everywhere."
    )
    table = pd.DataFrame(risk, pd.Index(mu, name="theta"))
    return RiskCurves(f"a normal mean from {n:,} values", finding, table)


def shrinkage_risk(
    dimensions: int, sigma: float = 1.0, *, distance: ArrayLike | None = None
) -> RiskCurves:
    """Risk curves of the James-Stein estimators of several normal means.

    Parameters
    ----------
    dimensions
        The number of means, from 3.
    sigma
        The standard error of each value.
    distance
        Values of ‖θ - target‖, on which alone the risk depends. "Efron-Morris" shrinks toward the
        mean, so for it this is the distance of the true values from their own mean. "best factor"
        is the bound set by the factor ‖θ‖² / (‖θ‖² + dσ²), which needs the unknown θ.

    Examples
    --------
    >>> shrinkage_risk(10, distance=[0]).worst[["raw values", "James-Stein"]].round(6).tolist()
    [10.0, 2.0]
    """
    d, sigma = inputs.whole("dimensions", dimensions, 3, 1e6), inputs.positive("sigma", sigma)
    default = np.linspace(0, 4 * d**0.5, 81) * sigma
    data = inputs.Columns(distance=default if distance is None else distance)
    away = data.numbers("distance")
    within = (away >= 0) & (away <= MAX_DISTANCE * sigma)
    data.require("distance", within, f"be from 0 to {MAX_DISTANCE:,.0f} times sigma")
    squared = (away / sigma) ** 2

    def curve(d: int, constant: int, positive: bool) -> Array:
        return np.array([_stein_risk(d, constant, positive, each) for each in squared])

    risk = {
        "raw values": np.full(len(away), float(d)),
        "James-Stein": curve(d, d - 2, False),
        "positive part": curve(d, d - 2, True),
        "plug-in, positive part": curve(d, d, True),
    }
    if d > 3:
        risk["Efron-Morris"] = 1 + curve(d - 1, d - 3, True)
    risk["best factor"] = d * squared / (d + squared)
    finding = (
        "James-Stein has less risk than the raw values wherever the truth lies, and its positive "
        "part has less still. The gain is greatest when the truth is near the target."
    )
    table = sigma**2 * pd.DataFrame(risk, pd.Index(away, name="distance"))
    return RiskCurves(f"{d:,} normal means", finding, table)


def _stein_risk(d: int, c: int, positive: bool, squared_distance: float) -> float:
    """Stein's unbiased risk estimate, averaged over ‖x‖²: a Poisson mixture of chi-squares."""
    rate = squared_distance / 2
    reach = 10 * rate**0.5 + 30
    k = np.arange(int(max(rate - reach, 0)), int(rate + reach))
    weights = special.softmax(special.xlogy(k, rate) - special.gammaln(k + 1))
    m, stop = d + 2.0 * k, (c if positive else 0)
    stopped = m * special.chdtr(m + 2, stop) - 2 * d * special.chdtr(m, stop)
    shrunk = c * (c - 2 * (d - 2)) * special.chdtrc(m - 2, stop) / (m - 2)
    return float(d + weights @ (stopped + shrunk))


def _median_variance(n: int) -> float:
    """The variance of the median of n standard normal values, from its order statistics."""
    below = (n - 1) // 2
    x = np.linspace(-12, 12, 241)[:, None] / n**0.5
    half_gap = np.zeros(1)
    log_weight: Array = np.zeros(1)
    if n % 2 == 0:  # the two middle values lie at x ± half_gap
        log_weight = np.linspace(-25, 4, 146)
        half_gap = np.exp(log_weight) / n
    tails = special.log_ndtr(x - half_gap) + special.log_ndtr(-x - half_gap)
    middle = (n - 2 * below) * (x**2 + half_gap**2) / 2
    return float(np.sum(special.softmax(below * tails - middle + log_weight) * x**2))
