"""Pictures of a check."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special

from veribayes.analytic.marginal import element_name
from veribayes.arrays import Array
from veribayes.display import figures
from veribayes.display.words import in_a_row
from veribayes.errors import InputError
from veribayes.validation.scoring.matched import Matched, each_element
from veribayes.validation.scoring.uniforms import Function

MOST_PANELS = 12
BINS = 40
SHOWN_TAIL = 0.005


def plot_report(
    title: str, matched: Sequence[Matched], worst: pd.DataFrame, variables: Sequence[str] | None
) -> figures.Figure:
    """A row for each chosen element: its density on the left, its ECDF's error on the right.

    `worst` is a report's table, with the worst rows first.
    """
    columns, rows = each_element(matched), _chosen(worst, variables)
    figure, grid = figures.subplots(
        len(rows), 2, title=title, width=8, height=0.9 + 2 * len(rows), squeeze=False
    )
    for row, (left, right) in zip(rows, grid, strict=True):
        variable, element = columns[row]
        name = figures.text(element_name(variable.name, variable.labels[element]))
        given = figures.text(f" given {', '.join(variable.given)}" if variable.given else "", 36)
        x, u = variable.draws(element), variable.uniforms(element)
        if variable.marginal is None:
            _density(left, special.ndtri(u), special.ndtr, f"normal score of {name}")
        else:
            _density(left, x, variable.marginal(element).cdf, name)
        ess = 1 / (1 / worst["ess"][row] + variable.scores.error[element] ** 2)
        ecdf_difference(right, u[~np.isnan(u)], ess, len(columns))
        right.set_xlabel(f"true probability below {name}{given}")
    figures.legend_below(figure)
    return figure


def _chosen(worst: pd.DataFrame, variables: Sequence[str] | None) -> list[int]:
    if variables is None:
        return sorted(worst.drop_duplicates("variable").index[:4])
    names = np.array(list(map(element_name, worst["variable"], worst["label"])))
    rows: list[int] = []
    for name in [variables] if isinstance(variables, str) else variables:
        found = worst.index[(names == name) | (worst["variable"] == name)]
        if found.empty:
            checked = in_a_row(worst.sort_index()["variable"].unique(), 8)
            raise InputError(f"{name!r} was not checked on its own. Choose from {checked}.")
        rows += sorted(found[:4])
    if not 0 < len(rows) <= MOST_PANELS:
        raise InputError(f"variables must name 1 to {MOST_PANELS} elements, not {len(rows)}.")
    return rows


def _density(axes: Axes, x: Array, cdf: Function, name: str) -> None:
    axes.set(xlabel=name, yticks=[])
    axes.spines["left"].set_visible(False)
    x = x[np.isfinite(x)]
    if not x.size:
        return
    low, median, high = np.quantile(x, [0.01, 0.5, 0.99])
    discrete = (x == np.round(x)).all() and 1 <= np.ptp(x) < 2e3
    if discrete:
        low, high = _span(x, cdf)
        width = np.ceil((high - low + 1) / BINS)
        points = np.arange(np.floor(low) - 0.5, high + width, width)
    elif x.min() > 0 and high - median > 6 * (median - low) and high > 10 * low:
        axes.set_xscale("log")
        span = _span(np.log(x), lambda y: cdf(np.exp(y.clip(-700, 700))))
        points = np.exp(np.linspace(*span, 3 * BINS + 1))
    else:
        points = np.linspace(*_span(x, cdf), 3 * BINS + 1)
    edges = points if discrete else points[::3]
    shares = np.histogram(x, edges)[0] / x.size
    axes.stairs(shares, edges, fill=True, color=figures.SKY, label="draws")
    step = 1 if discrete else 3  # the reference's share of a bin's width, around each point
    below = cdf(points)
    centres, expected = (points[step:] + points[:-step]) / 2, below[step:] - below[:-step]
    axes.plot(
        centres, expected, "o" if discrete else "-", color=figures.INK, ms=3, label="reference"
    )


def _span(x: Array, cdf: Function) -> tuple[float, float]:
    """A range that holds the bulk of the draws and of the exact distribution."""
    low, first, third, high = np.quantile(x, [SHOWN_TAIL, 0.25, 0.75, 1 - SHOWN_TAIL])
    if third > first:  # heavy tails would leave the centre a sliver
        low, high = max(low, first - 5 * (third - first)), min(high, third + 5 * (third - first))
    steps = (high - low or abs(high) / 100 or 1) * np.append(0, np.geomspace(0.005, 30, 40))
    tail = SHOWN_TAIL if third == first or high - low < 8 * (third - first) else 0.05
    below, above = low - steps, high + steps
    low, high = below[np.argmax(cdf(below) < 2 * tail)], above[np.argmax(cdf(above) > 1 - 2 * tail)]
    return (low, high) if high > low else (low - steps[-1], high + steps[-1])


def _band(curves: int) -> float:
    """The limit that so many standardised Brownian bridges all keep to, 95 times in 100.

    From the asymptotic rate at which one crosses a high level between its 0.5% and 99.5% points.
    """
    x = np.linspace(3, 8, 500)
    crossings = np.exp(-x * x / 2) / np.sqrt(2 * np.pi) * ((x - 1 / x) * 2 * np.log(199) + 4 / x)
    return float(x[np.argmax(curves * crossings < 0.05)])


def ecdf_difference(axes: Axes, u: Array, ess: float, curves: int) -> None:
    grid = np.linspace(0, 1, 401)[1:-1]
    ess = min(ess, max(u.size, 1))
    levels = special.ndtr(_band(curves) * np.array([[-1], [1]]))
    limits = special.betaincinv(ess * grid, ess * (1 - grid), levels)
    axes.fill_between(
        grid, *(limits - grid), color=figures.GREY, alpha=0.25, lw=0, label="95% band"
    )
    if u.size:
        ecdf = np.searchsorted(np.sort(u), grid, side="right") / u.size
        axes.plot(grid, ecdf - grid, color=figures.BLUE, label="draws' share, less the true one")
    axes.axhline(0, color=figures.GREY, lw=0.6)
    axes.set_xlim(0, 1)
