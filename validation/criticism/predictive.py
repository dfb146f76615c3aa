"""Whether the data could have come from the model: a posterior predictive check."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError
from veribayes.models.assumptions import BUDGET, Departure
from veribayes.models.base import Model
from veribayes.validation.criticism.features import features_of, places

LEAST_ROWS = 3
MANY_ROWS = 20
MOST_DRAWS = 15
PLOTTED = 400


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
    departures
        The kinds of the findings.
    unseen
        What the model assumes, and the check cannot see.
    """

    table: pd.DataFrame
    scores: dict[str, Array]
    false_alarm: float
    departures: frozenset[Departure]
    rows: int
    unseen: str

    title = "Posterior predictive check"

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
    def contradiction(self) -> str:
        """The clearest findings, as a sentence."""
        chance = f"= {self.p_value:.1g}" if self.p_value > 1e-9 else "< 1e-9"
        return f"The data contradict the model (p {chance}): {'; '.join(self.findings[:2])}."

    @property
    def conclusion(self) -> str:
        """The answer in plain words."""
        if self.contradicted:
            return f"{self.contradiction} So the posterior may mislead, however well computed."
        if self.rows < MANY_ROWS:
            return f"With only {self.rows} rows, a predictive check can say little about the model."
        return (
            f"A predictive check of the {self.rows:,} rows found no outlier, and no wrong "
            f"location, spread or shape. It cannot see {self.unseen}."
        )

    def blocks(self) -> list[Block]:
        shown = self.table[["of", "feature", "p_value"]]
        return [self.conclusion, Table("The chance that replicated data are as extreme", shown)]

    def to_dict(self) -> dict[str, object]:
        said = self._attributes("contradicted", "p_value", "findings", "conclusion")
        return said | {"features": self.table}

    def plot(self) -> Plot:
        """Observed against expected normal scores. Under the model they follow the line."""
        from veribayes.analytic.plots.criticism import plot_scores

        return plot_scores(self.title, self.scores, self.contradicted)


def predictive_check(
    model: Model, draws: xr.DataTree | xr.Dataset | None = None, *, false_alarm: float = 0.01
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
    if not model.describes_rows:
        raise InputError("This model allows for rows that vary freely, so they cannot be checked.")
    if not can_check(model):
        raise InputError(
            f"A predictive check needs at least {LEAST_ROWS} rows of data, not totals."
        )
    count = int(np.clip(BUDGET // model.observed.size, 1, MOST_DRAWS))
    if draws is None:
        values = model.exact().complete({}, list(model.exact()), rng, (count,))
    else:
        values = _thinned(draws, count)
    features, scores, rows = {}, {}, 0
    for name, layer in model.layers(values, rng).items():
        if layer.values.shape[-1] >= LEAST_ROWS:
            u = places(layer, rng)
            features[name], scores[name] = features_of(layer, u, name), _for_plot(u[0])
            rows = max(rows, u.shape[-1])
    level = false_alarm / (2 * sum(len(each.tests) for each in features.values()))
    findings = [test for each in features.values() for test in each.findings(level)]
    table = pd.DataFrame(
        [
            (name, test.feature, test.direction if test in findings else None, test.p_value)
            for name, each in features.items()
            for test in each.tests
        ],
        columns=["of", "feature", "direction", "p_value"],
    )
    departures = frozenset(test.departure for test in findings)
    return PredictiveCheck(table, scores, false_alarm, departures, rows, model.unseen)


def can_check(model: Model) -> bool:
    """Whether a model holds enough rows to check, and not just their summary."""
    return model.describes_rows and np.size(getattr(model, model.observed_name)) >= LEAST_ROWS


def _thinned(draws: xr.DataTree | xr.Dataset, count: int) -> dict[str, Array]:
    posterior = getattr(draws, "posterior", draws)
    picks = np.linspace(0, posterior.sizes["draw"] - 1, count).astype(int)
    return {str(name): v.variable[0, picks].to_numpy() for name, v in posterior.data_vars.items()}


def _for_plot(u: Array) -> Array:
    """The ordered scores, thinned in the middle, under those that are expected."""
    reach = -special.ndtri(0.5 / len(u))
    ranks = np.arange(len(u))
    if len(u) > PLOTTED:
        ranks = np.unique((len(u) * special.ndtr(np.linspace(-reach, reach, PLOTTED))).astype(int))
    return np.asarray(special.ndtri([(ranks + 0.5) / len(u), np.sort(u)[ranks]]))
