"""Whether the data could have come from the model: a posterior predictive check.

Given a draw from the posterior, each observation's place in its own distribution is uniform and
independent of the others if the model is right (Johnson, 2007). So a discrepancy's distribution
in replicated data is known, and none have to be simulated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from veribayes import inputs
from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.discrete import poisson
from veribayes.arrays import Array
from veribayes.display.result import Block, Result, Table
from veribayes.errors import InputError
from veribayes.models.base import Model
from veribayes.models.counts.hierarchical_poisson import HierarchicalPoisson
from veribayes.models.hierarchical import Hierarchical

if TYPE_CHECKING:
    from veribayes.display.figures import Figure

LEAST_ROWS = 3
MOST_DRAWS = 15
BUDGET = 60_000  # places to compute; past it, one draw is used
PLOTTED = 400
EDGE = 1e-16


@dataclass(frozen=True, repr=False, eq=False)
class PredictiveCheck(Result):
    """Whether the data contradict the model.

    Attributes
    ----------
    table
        A row for each feature tested: what it is of, the direction in which the data lean (only if
        that is a finding), and the median over posterior draws of the chance that replicated data
        lean as far.
    scores
        For the plot: pairs of expected and observed normal scores, by what they are of.
    """

    table: pd.DataFrame
    scores: dict[str, Array]
    false_alarm: float

    @property
    def p_value(self) -> float:
        """For the model as a whole. It allows for the number of features and for the median."""
        return min(2 * len(self.table) * float(self.table.p_value.min()), 1.0)

    @property
    def contradicted(self) -> bool:
        """Whether the data contradict the model."""
        return self.p_value < self.false_alarm

    @property
    def findings(self) -> list[str]:
        """What the model cannot explain, the clearest first."""
        return list(self.table.sort_values("p_value", kind="stable").direction.dropna())

    @property
    def conclusion(self) -> str:
        """The answer in plain words."""
        if not self.contradicted:
            return (
                "A posterior predictive check found nothing in the data that contradicts the model."
            )
        chance = f"= {self.p_value:.1g}" if self.p_value > 1e-9 else "< 1e-9"
        return (
            f"The data contradict the model (posterior predictive check, p {chance}): "
            f"{'; '.join(self.findings[:2])}. So the posterior may mislead, however well it was "
            "computed."
        )

    @property
    def title(self) -> str:
        return "Posterior predictive check"

    def blocks(self) -> list[Block]:
        shown = self.table[["of", "feature", "p_value"]]
        return [self.conclusion, Table("The chance that replicated data are as extreme", shown)]

    def to_dict(self) -> dict[str, Any]:
        names = ["contradicted", "p_value", "findings", "conclusion"]
        return {name: getattr(self, name) for name in names} | {"features": self.table}

    def plot(self) -> "Figure":
        """Observed against expected normal scores. Under the model they follow the line."""
        from veribayes.display import figures

        figure, _ = figures.subplots(1, len(self.scores), title=self.title, height=3.8)
        for axes, (name, (expected, seen)) in zip(figure.axes, self.scores.items(), strict=True):
            axes.plot(expected, expected, color=figures.GREY, linewidth=1)
            axes.plot(expected, seen, ".", color=figures.RED if self.contradicted else figures.BLUE)
            axes.set(xlabel="normal score that the model expects", ylabel=f"score of the {name}")
        return figure


def predictive_check(
    model: Model, draws: Any = None, *, false_alarm: float = 0.01
) -> PredictiveCheck:
    """Test whether a model's data could have come from it.

    The features are outliers, location, spread, skew, tails, and spread that varies with the
    prediction. In a hierarchical model the groups' effects are tested against their population
    too. Neither the prior nor the independence of the rows is tested.

    Parameters
    ----------
    model
        With at least three rows of data.
    draws
        Posterior draws, as from `model.sample()`. By default they come from the exact posterior.
    false_alarm
        A bound on the chance of contradicting a model that is right.

    Examples
    --------
    >>> from veribayes import datasets, models
    >>> predictive_check(models.Normal(datasets.load("newcomb_light").deviation_ns)).findings[0]
    'the value -44 (row 2) is too extreme'
    """
    false_alarm, rng = inputs.fraction("false_alarm", false_alarm), np.random.default_rng(0)
    if not can_check(model):
        raise InputError(
            f"A predictive check needs at least {LEAST_ROWS} rows of data, not totals."
        )
    units = _units(model, rng)
    count = int(np.clip(BUDGET // len(units), 1, MOST_DRAWS))
    if draws is None:
        values = model.exact().complete({}, list(model.exact()), rng, (count,))
    else:
        values = _thinned(draws, count)
    if isinstance(model, HierarchicalPoisson):  # units that share a row have rates of their own
        values = model.exact().complete(values, ["rate"], rng, (count,), units)
        likelihood: Distribution = poisson(values["rate"] * model.exposure[units])
    else:
        likelihood = model.likelihood(values)
    layers: dict[str, tuple[Distribution, Array, Callable[[int], str]]] = {
        "data": (likelihood, model.observed.values[units], lambda at: _name_row(model, units[at]))
    }
    if isinstance(model, Hierarchical):
        effects = values[model.effect_name]
        labels = model.labels[units] if isinstance(model, HierarchicalPoisson) else model.labels
        if len(labels) >= LEAST_ROWS:
            layers["groups' effects"] = (
                model.population(values),
                effects,
                lambda at: f"the effect of group {labels[at]}",
            )
    rows, scores = [], {}
    for name, (distribution, x, name_of) in layers.items():
        u = _places(distribution, x, count, rng)
        rows += [(name, *test) for test in _tests(u, x, distribution, name, name_of)]
        scores[name] = _for_plot(u[0])
    table = pd.DataFrame(rows, columns=["of", "feature", "direction", "p_value"])
    table["direction"] = table.direction.where(_is_finding(table, false_alarm))
    return PredictiveCheck(table, scores, false_alarm)


def can_check(model: Model) -> bool:
    """Whether a model holds enough rows to check, and not just their summary."""
    return np.size(getattr(model, model.observed_name)) >= LEAST_ROWS


def _is_finding(table: pd.DataFrame, false_alarm: float) -> "pd.Series[bool]":
    """The features that fail, but for shapes that a wrong location would distort.

    A shift moves the spread's score less than its own, so a spread that is clearer still is real.
    """
    failed = 2 * len(table) * table.p_value < false_alarm
    shift = table.of.map(table[failed & (table.feature == "location")].set_index("of").p_value)
    clearer = (table.feature == "spread") & (table.p_value < shift)
    return failed & (shift.isna() | clearer | table.feature.isin(["outliers", "location"]))


def _units(model: Model, rng: np.random.Generator) -> Array:
    """The row of each unit. A frequency table has several in a row, and may be sampled."""
    if not isinstance(model, HierarchicalPoisson):
        return np.arange(model.observed.size)
    frequencies = model.frequencies
    if frequencies.sum() > max(BUDGET, len(frequencies)):
        frequencies = rng.multinomial(BUDGET, frequencies / frequencies.sum())
    return np.repeat(np.arange(len(frequencies)), frequencies.astype(int))


def _thinned(draws: Any, count: int) -> dict[str, Array]:
    posterior = getattr(draws, "posterior", draws)
    picks = np.linspace(0, posterior.sizes["draw"] - 1, count).astype(int)
    return {name: v.variable[0, picks].to_numpy() for name, v in posterior.data_vars.items()}


def _name_row(model: Model, at: int) -> str:
    observed = model.observed
    dim, place = observed.dims[0], f"row {at + 1}{' of those kept' if model.dropped else ''}"
    if dim in observed.coords and not isinstance(observed.indexes[dim], pd.RangeIndex):
        place = f"{dim} {observed.indexes[dim][at]}"
    return f"the value {observed.values[at]:.10g} ({place})"


def _places(distribution: Distribution, x: Array, count: int, rng: np.random.Generator) -> Array:
    """Each value's CDF, by draw. A count takes a random place within its own step."""
    u = np.broadcast_to(distribution.cdf(x), (count, x.shape[-1]))
    if distribution.discrete:
        u = u - rng.random(u.shape) * (u - distribution.cdf(x - 1))
    return np.asarray(u.clip(EDGE, 1 - EDGE))


def _tests(
    u: Array, values: Array, distribution: Distribution, what: str, name_of: Callable[[int], str]
) -> list[tuple[str, str, float]]:
    """Each feature, the way that it leans, and its median p-value."""
    n, x, mean = u.shape[-1], 2 * u - 1, distribution.mean()
    square = x * x
    tail = 2 * np.minimum(u, 1 - u)
    outlier = -np.expm1(n * np.log1p(-tail.min(-1).clip(max=1 - EDGE)))
    worst = int(np.log(tail).sum(0).argmin())
    found = [("outliers", f"{name_of(worst)} is too extreme", float(np.median(outlier)))]

    def add(feature: str, z: Array, below: str, above: str) -> None:
        typical = float(np.median(z))
        direction = f"the {what} {above if typical > 0 else below}"
        found.append((feature, direction, float(2 * special.ndtr(-abs(typical)))))

    shift = _shift(u, values, distribution)
    add(
        "location",
        shift,
        "are lower on average than expected",
        "are higher on average than expected",
    )
    # Legendre polynomials of a uniform variable are uncorrelated, and bounded, so one outlier
    # cannot set them off.
    spread = (3 * square - 1) * (5**0.5 / 2)
    skew = x * (5 * square - 3) * (7**0.5 / 2)
    tails = ((35 * square - 30) * square + 3) * (3 / 8)
    add(
        "spread",
        spread.sum(-1) / n**0.5,
        "are more bunched than expected",
        "are more spread out than expected",
    )
    add("skew", skew.sum(-1) / n**0.5, "are skewed to the left", "are skewed to the right")
    add(
        "tails",
        tails.sum(-1) / n**0.5,
        "have a flatter middle than expected, or two humps",
        "have a sharper peak and heavier tails than expected",
    )
    if np.shape(mean)[-1:] == (n,):
        high = np.broadcast_to(mean > mean.mean(-1, keepdims=True), u.shape)
        side = high - high.mean(-1, keepdims=True)
        if (length := np.linalg.norm(side, axis=-1)).all():
            trend = np.sum(side * spread, -1) / length
            where = "are more spread out where the prediction is"
            add("uneven spread", trend, f"{where} low", f"{where} high")
    return found


def _shift(u: Array, values: Array, distribution: Distribution) -> Array:
    """By draw, a z-score for the location.

    The mean normal score has a known distribution, but a wrong shape can move it too. So it counts
    only as far as the plain mean bears it out, which can only make false alarms rarer.
    """
    scores = special.ndtri(u).sum(-1) / u.shape[-1] ** 0.5
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.broadcast_to(distribution.var(), u.shape).sum(-1) ** 0.5
        plain = np.nan_to_num(np.sum(values - distribution.mean(), -1) / error)
    return np.asarray(scores.clip(np.minimum(plain, 0), np.maximum(plain, 0)))


def _for_plot(u: Array) -> Array:
    """The ordered scores, thinned in the middle, under those that are expected."""
    reach = -special.ndtri(0.5 / len(u))
    ranks = np.arange(len(u))
    if len(u) > PLOTTED:
        ranks = np.unique((len(u) * special.ndtr(np.linspace(-reach, reach, PLOTTED))).astype(int))
    return np.asarray(special.ndtri([(ranks + 0.5) / len(u), np.sort(u)[ranks]]))
