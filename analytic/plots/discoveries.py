"""The pictures of many tests."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from veribayes.arrays import Array
from veribayes.display import figures

REACH = 8.0  # null standard deviations to either side
MOST_POINTS = 2000


class Scores(NamedTuple):
    z: Array
    signed: bool
    rejected: Array


class NullCurves(NamedTuple):
    """A null's part of the density, its width, and each test's local fdr under it."""

    density: Callable[[Array], Array]
    sd: float
    local_fdr: Array


def plot_discoveries(
    title: str,
    scores: Scores,
    nulls: Mapping[str, NullCurves],
    tails: pd.DataFrame,
    stability: pd.DataFrame,
    q: float,
) -> figures.Figure:
    """Four panels. The upper two show each null, the lower two the null in use."""
    figure, ((histogram, local), (tail, share)) = figures.subplots(2, 2, title=title, width=9)
    z, signed, rejected = scores
    name = "z" if signed else "|z| that has the p-value"
    reach = REACH * max(null.sd for null in nulls.values())
    low, high = np.clip([z.min(), z.max()], np.median(z) - reach, np.median(z) + reach)
    edges = np.linspace(low - 0.01 * signed, high + 0.01, int(np.clip(len(z) ** 0.5, 10, 90)))
    clipped = np.clip(z, low, high)
    bars = [(clipped, "#ccd0d5", ""), (clipped[rejected], figures.INK, "discoveries")]
    for values, colour, label in bars:
        counts = np.histogram(values, edges)[0]
        histogram.stairs(counts, edges, fill=True, color=colour, label=label)
    grid = np.linspace(edges[0], edges[-1], 300)
    order = np.argsort(z)
    order = order[np.unique(np.searchsorted(z[order], grid).clip(max=len(z) - 1))]
    area = np.count_nonzero(z) * (edges[1] - edges[0]) * (1 if signed else 2)
    for label, null in nulls.items():
        histogram.plot(grid, area * null.density(grid), label=f"{label} null")
        local.plot(clipped[order], null.local_fdr[order])
    histogram.set_yscale("function", functions=(lambda y: np.sqrt(abs(y)), np.square))
    ends = ", extremes in the end bins" if (clipped != z).any() else ""
    histogram.set(xlabel=name + ends, ylabel="tests (square-root scale)", ylim=(0, None))
    local.set(xlabel=name, ylabel="chance of no effect (local fdr)", ylim=(0, 1.02))
    _draw_tails(tail, tails, 0.95)
    tail.axhline(q, color=figures.GREY, linewidth=0.8)
    tail.set_xlabel("threshold, in units of the null in use")
    _draw_stability(share, stability)
    figures.legend_below(figure)
    return figure


def plot_ordered_p(title: str, p: Array, rejected: Array, slope: float) -> figures.Figure:
    """The p-values in order, against Benjamini and Hochberg's line: for a few tests."""
    figure, axes = figures.subplots(title=title, height=4.2)
    ranks = np.unique(np.geomspace(1, len(p), min(len(p) ** 2, MOST_POINTS)).round().astype(int))
    shown = np.argsort(p, kind="stable")[ranks - 1]
    heights, found = np.maximum(p[shown], slope / 1e4), rejected[shown]
    axes.plot(ranks, slope * ranks, color=figures.GREY, label="Benjamini and Hochberg's line")
    axes.plot(ranks[~found], heights[~found], "o", markersize=4, label="other tests")
    axes.plot(ranks[found], heights[found], "o", color=figures.RED, label="discoveries")
    floor = ", the smallest drawn at the foot" if (heights > p[shown]).any() else ""
    axes.set(xlabel="rank of the p-value", ylabel=f"p-value{floor}", yscale="log")
    axes.xaxis.get_major_locator().set_params(integer=True)
    figures.legend_below(figure)
    return figure


def plot_tails(title: str, tails: pd.DataFrame, level: float) -> figures.Figure:
    figure, axes = figures.subplots(title=title)
    _draw_tails(axes, tails, level)
    return figure


def plot_stability(stability: pd.DataFrame, within: float, pi0: float) -> figures.Figure:
    figure, axes = figures.subplots(title="Stability of the share of null cases")
    _draw_stability(axes, stability)
    axes.plot(within, pi0, "o")
    return figure


def _draw_tails(axes: Axes, tails: pd.DataFrame, level: float) -> None:
    rows = tails.sort_values("threshold")
    axes.plot(rows.threshold, rows.fdr, ".-")
    axes.fill_between(rows.threshold, rows.lower, rows.upper, alpha=0.2, linewidth=0)
    axes.set(
        xlabel="threshold", ylabel=f"false share beyond it, {100 * level:g}% band", ylim=(0, 1.02)
    )


def _draw_stability(axes: Axes, stability: pd.DataFrame) -> None:
    within, pi0, se = stability.to_numpy().T
    axes.plot(within, pi0)
    axes.fill_between(within, pi0 - 1.96 * se, pi0 + 1.96 * se, alpha=0.2, linewidth=0)
    axes.axhline(1, color="grey", linewidth=0.8)
    axes.set(xlabel="half-width of the central interval", ylabel="share of null tests, 95% band")
