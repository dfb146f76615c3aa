"""How a posterior changes as its rows come in."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.analytic.theory.large_samples import normal_approximation
from veribayes.display.blocks import Block, Table, spread_of
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError
from veribayes.models.base import Model

SIZES = 10


@dataclass(frozen=True, repr=False, eq=False)
class Consistency(Result):
    """One variable's posterior after more and more rows.

    `table` has the columns rows, lower, median, upper, `outside` (the probability of being further
    than `within` from `value`) and `distance` (the total variation from the normal approximation).
    """

    variable: str
    value: float
    within: float
    table: pd.DataFrame

    @property
    def title(self) -> str:
        return f"The posterior of {self.variable} as the rows come in"

    def blocks(self) -> list[Block]:
        first, last = self.table.iloc[0], self.table.iloc[-1]
        return [
            f"From {first.rows:,.0f} rows to {last.rows:,.0f}, the probability that "
            f"{self.variable} is more than {self.within:.3g} from {self.value:.6g} goes from "
            f"{first.outside:.2g} to {last.outside:.2g}. Around the truth, it tends to zero.",
            Table("With 95% equal-tailed intervals", self.table, spread_of(self.table)),
        ]

    def to_dict(self) -> dict[str, object]:
        return dict(vars(self))

    def plot(self) -> Plot:
        """The interval, and the distance from normality, against the number of rows."""
        from veribayes.analytic.plots.criticism import plot_growth

        return plot_growth(self.title, self.variable, self.value, self.table)


def consistency(
    model: Model, variable: str, value: float | None = None, within: float | None = None
) -> Consistency:
    """Refit a model to its first rows, at up to ten sizes, to see the posterior close in.

    Parameters
    ----------
    variable
        A scalar variable of the model.
    value, within
        The centre and half-width of a neighbourhood, such as one of the truth in simulated data.
        By default, the final median and the width of the final 95% interval.

    Examples
    --------
    >>> from veribayes import models
    >>> flips = models.Proportion([1, 0, 0, 0] * 250, [1] * 1000)
    >>> consistency(flips, "theta", 0.25, within=0.05).table.outside.round(2).iloc[[0, -1]].tolist()
    [0.83, 0.0]
    """
    final = model.exact()[variable]
    if final.labels is not None:
        raise InputError(f"variable must be a scalar, but {variable} is a vector.")
    value = float(final.median()) if value is None else inputs.number("value", value)
    lower, upper = final.interval()
    within = float(upper - lower) if within is None else inputs.positive("within", within)
    if not model.column_kinds():
        raise InputError(f"consistency cannot take the rows of a {type(model).__name__} apart.")
    columns = (getattr(model, name) for name in model.column_kinds())
    total = max(len(data) for data in columns if data is not None)
    if total < 4:
        raise InputError(f"Following the posterior needs at least 4 rows of data, not {total}.")
    rows = []
    for size in np.unique(np.geomspace(3, total, SIZES).round().astype(int)):
        try:
            early = model.with_rows(slice(size))
        except InputError:  # too few rows yet for a proper posterior
            continue
        marginal = early.exact()[variable]
        outside = 1 - marginal.cdf(value + within) + marginal.cdf(value - within)
        distance = normal_approximation(marginal).distance
        quantiles = marginal.distribution.ppf(np.array([0.025, 0.5, 0.975]))
        rows.append((size, *quantiles, outside, distance))
    names = ["rows", "lower", "median", "upper", "outside", "distance"]
    return Consistency(variable, value, within, pd.DataFrame(rows, columns=names))
