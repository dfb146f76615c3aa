"""The risk of estimators of a proportion, and the minimax estimate."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.analytic.theory.risk import RiskCurves
from veribayes.arrays import Array
from veribayes.display.blocks import Block
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError

MAX_TRIALS = 100_000

type Estimator = tuple[float, float] | Callable[[Array], ArrayLike]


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

    title = "Minimax estimate of a proportion"

    def blocks(self) -> list[Block]:
        return [
            f"The estimate is {self.estimate:.4g}. Its expected squared error is {self.risk:.4g} "
            f"whatever the truth; the raw proportion's reaches {0.25 / self.trials:.4g} at one "
            "half, but is smaller near 0 and 1. The least favourable prior is "
            f"Beta({self.alpha:.4g}, {self.beta:.4g})."
        ]

    def to_dict(self) -> dict[str, object]:
        return dict(vars(self))

    def plot(self) -> Plot:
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


def _summed_risk(
    name: str, rule: Callable[[Array], ArrayLike], n: int, p: Array, a: float, b: float
) -> tuple[Array, float]:
    """The risk at each p and the Bayes risk under Beta(a, b), summed over all outcomes."""
    inputs.whole("trials, for an estimator given as a function,", n, 1, MAX_TRIALS)
    x, label = np.arange(n + 1), f"estimator {name!r}"
    estimate = inputs.Columns(**{"successes": x, label: rule(x)}).numbers(label)
    risk = np.array([scipy.stats.binom.pmf(x, n, each) @ (estimate - each) ** 2 for each in p])
    mean = (a + x) / (a + b + n)
    loss = (estimate - mean) ** 2 + mean * (1 - mean) / (a + b + n + 1)
    return risk, float(scipy.stats.betabinom.pmf(x, n, a, b) @ loss)


def _pair(
    name: str, pair: tuple[float, float], check: Callable[[str, float], float]
) -> tuple[float, float]:
    if np.shape(pair) != (2,):
        raise InputError(f"{name} must be a pair (a, b), but is {pair!r}.")
    return check(name, pair[0]), check(name, pair[1])
