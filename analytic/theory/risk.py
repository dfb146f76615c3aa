"""Exact quadratic risk: of estimators of a proportion, of one normal mean and of many."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Result
from veribayes.errors import InputError

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

MAX_TRIALS = 100_000
MAX_DISTANCE = 1e4

type Estimator = tuple[float, float] | Callable[[Array], ArrayLike]


@dataclass(frozen=True, repr=False)
class RiskCurves(Result):
    """Expected squared error against the truth. `risk` has one column for each estimator.

    `bayes_risk`, where a prior was given, is each estimator's average risk under it.
    """

    subject: str
    finding: str
    risk: pd.DataFrame
    bayes_risk: pd.Series | None = None

    @property
    def title(self) -> str:
        return f"Risk of estimators of {self.subject}"

    @property
    def worst(self) -> pd.Series:
        """Each estimator's greatest risk over the values considered."""
        return self.risk.max()

    def blocks(self) -> list[Block]:
        table = pd.DataFrame({"least": self.risk.min(), "worst": self.worst})
        if self.bayes_risk is not None:
            table["Bayes risk"] = self.bayes_risk
        truth = self.risk.index
        caption = f"Expected squared error for {truth.name} from {truth.min():g} to {truth.max():g}"
        return [self.finding, Table(caption, table.reset_index(names="estimator"))]

    def to_dict(self) -> dict[str, object]:
        average = None if self.bayes_risk is None else self.bayes_risk.to_dict()
        table = self.risk.reset_index()
        return {"worst": self.worst.to_dict(), "bayes_risk": average, "risk": table}

    def plot(self) -> "Figure":
        """The risk curves."""
        from veribayes.analytic.plots.curves import curves

        return curves(self.title, self.risk, "expected squared error")


@dataclass(frozen=True, repr=False)
class Minimax(Result):
    """The estimate of a proportion whose worst-case squared error is least.

    It is the posterior mean under the least favourable prior, Beta(`alpha`, `beta`), and has the
    same `risk` whatever the proportion.
    """

    estimate: float
    risk: float
    alpha: float
    beta: float
    trials: int

    @property
    def title(self) -> str:
        return "Minimax estimate of a proportion"

    def blocks(self) -> list[Block]:
        return [
            f"The estimate is {self.estimate:.4g}. Its expected squared error is {self.risk:.4g} "
            f"whatever the truth; the raw proportion's reaches {0.25 / self.trials:.4g} at one "
            "half, but is smaller near 0 and 1. The least favourable prior is "
            f"Beta({self.alpha:.4g}, {self.beta:.4g})."
        ]

    def to_dict(self) -> dict[str, object]:
        return dict(vars(self))

    def plot(self) -> "Figure":
        """Its risk beside that of other estimators."""
        return proportion_risk(self.trials).plot()


def minimax_proportion(successes: int, trials: int) -> Minimax:
    """The minimax estimate of a proportion: (successes + √n/2) / (n + √n).

    Examples
    --------
    >>> best = minimax_proportion(3, 16)
    >>> best.estimate, best.risk
    (0.25, 0.01)
    """
    trials = inputs.whole("trials", trials, 1)
    successes, root = inputs.whole("successes", successes, 0, trials), trials**0.5
    estimate = (successes + root / 2) / (trials + root)
    return Minimax(estimate, 1 / (4 * (1 + root) ** 2), root / 2, root / 2, trials)


def proportion_risk(
    trials: int,
    estimators: Mapping[str, Estimator] | None = None,
    *,
    prior: tuple[float, float] = (1.0, 1.0),
    theta: ArrayLike | None = None,
) -> RiskCurves:
    """Risk curves of estimators of a binomial proportion, and their Bayes risks.

    Parameters
    ----------
    trials
        The sample size.
    estimators
        Yours, by name, to set beside the usual four. A pair (a, b) is the posterior mean under
        Beta(a, b). A function takes an array of success counts and returns the estimates; it
        allows up to 100,000 trials.
    prior
        The Beta prior over which the Bayes risk averages.
    theta
        The true proportions to consider. By default, 201 from 0 to 1.

    Examples
    --------
    >>> curves = proportion_risk(16, {"add two": (2, 2), "rounded": lambda x: (x / 16).round(1)})
    >>> curves.worst[["raw proportion", "minimax"]].round(6).tolist()
    [0.015625, 0.01]
    """
    n = inputs.whole("trials", trials, 1)
    a, b = _pair("prior", prior, inputs.positive)
    truth = inputs.Columns(theta=np.linspace(0, 1, 201) if theta is None else theta)
    p = truth.probabilities("theta")
    usual: dict[str, Estimator] = {
        "raw proportion": (0, 0),
        "Jeffreys prior": (0.5, 0.5),
        "uniform prior": (1, 1),
        "minimax": (n**0.5 / 2, n**0.5 / 2),
    }
    mean, variance = a / (a + b), a * b / ((a + b) ** 2 * (a + b + 1))
    risk, average = {}, {}
    for name, rule in (usual | dict(estimators or {})).items():
        if callable(rule):
            risk[name], average[name] = _summed_risk(name, rule, n, p, a, b)
            continue
        hits, misses = _pair(f"estimator {name!r}", rule, inputs.number)
        if min(hits, misses) < 0:
            raise InputError(f"estimator {name!r} must not be negative, but is {rule!r}.")
        added = hits + misses
        risk[name] = (n * p * (1 - p) + (hits - added * p) ** 2) / (n + added) ** 2
        noise, bias = n * variance * (a + b), (hits - added * mean) ** 2 + added**2 * variance
        average[name] = (noise + bias) / (n + added) ** 2
    finding = (
        f"No estimator has a worst case below {minimax_proportion(0, n).risk:.4g}, the minimax "
        f"risk. None has an average under the Beta({a:g}, {b:g}) prior below "
        f"{variance * (a + b) / (a + b + n):.4g}, which that prior's posterior mean reaches."
    )
    table = pd.DataFrame(risk, pd.Index(p, name="theta"))
    return RiskCurves(f"a proportion from {n:,} trials", finding, table, pd.Series(average))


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
    m, stop = d + 2.0 * k, c if positive else 0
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


def _summed_risk(
    name: str, rule: Callable[[Array], ArrayLike], n: int, p: Array, a: float, b: float
) -> tuple[Array, float]:
    """The risk at each p and the Bayes risk under Beta(a, b), summed over all outcomes."""
    from scipy import stats

    inputs.whole("trials, for an estimator given as a function,", n, 1, MAX_TRIALS)
    x, label = np.arange(n + 1), f"estimator {name!r}"
    estimate = inputs.Columns(**{"successes": x, label: rule(x)}).numbers(label)
    risk = np.array([stats.binom.pmf(x, n, each) @ (estimate - each) ** 2 for each in p])
    mean = (a + x) / (a + b + n)
    loss = (estimate - mean) ** 2 + mean * (1 - mean) / (a + b + n + 1)
    return risk, float(stats.betabinom.pmf(x, n, a, b) @ loss)


def _pair(
    name: str, pair: tuple[float, float], check: Callable[[str, float], float]
) -> tuple[float, float]:
    if np.shape(pair) != (2,):
        raise InputError(f"{name} must be a pair (a, b), but is {pair!r}.")
    return check(name, pair[0]), check(name, pair[1])
