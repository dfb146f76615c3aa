"""Forest plots: an interval for each element of a vector."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from veribayes.arrays import Array
from veribayes.display import figures
from veribayes.display.blocks import both_ends

NAMED_ROWS = 40
EXTREMES = 10
BANDS = 1_500


def forest(summary: pd.DataFrame, level: float = 0.95, meaning: str = "") -> figures.Figure:
    """Medians and intervals of a vector's elements: each by name, or all as a band and the ends."""
    name = figures.text(summary["variable"].iloc[0])
    if meaning:
        name += f" ({meaning})"
    ranked = summary.sort_values("median", ascending=False, kind="stable")
    title = f"Estimates of {name}: medians and {100 * level:g}% intervals"
    if len(ranked) <= NAMED_ROWS:
        figure, axes = figures.subplots(title=title, height=1.4 + 0.22 * len(ranked))
        _named_rows(axes, ranked, np.arange(len(ranked)), name)
        return figure
    figure, (band, ends) = figures.subplots(1, 2, title=title, height=5.4, sharex=True)
    shown = ranked.iloc[np.unique(np.linspace(0, len(ranked) - 1, BANDS).round().astype(int))]
    rank = np.linspace(1, len(ranked), len(shown))
    width = np.clip(200 / len(shown), 0.2, 1.5)
    band.hlines(rank, shown["lower"], shown["upper"], color=figures.SKY, linewidth=width)
    band.plot(shown["median"], rank, color=figures.BLUE)
    band.set_title(f"All {len(ranked):,}, in order", fontsize=10)
    band.set(xlabel=name, ylabel="rank", ylim=(1.01 * len(ranked), 1 - 0.01 * len(ranked)))
    places = np.arange(2 * EXTREMES) + np.repeat([0, 1], EXTREMES)
    _named_rows(ends, both_ends(ranked, 2 * EXTREMES), places, name)
    ends.axhline(EXTREMES, color=figures.GREY, linewidth=0.6, linestyle=":")
    ends.set_title(f"The top and bottom {EXTREMES}", fontsize=10)
    return figure


def _named_rows(axes: Axes, rows: pd.DataFrame, places: Array, name: str) -> None:
    axes.hlines(places, rows["lower"], rows["upper"], color=figures.SKY, linewidth=2)
    axes.plot(rows["median"], places, "o", color=figures.BLUE, markersize=4)
    figures.name_rows(axes, places, rows["label"])
    axes.set_xlabel(name)
    if rows["lower"].min() < 0 < rows["upper"].max():
        axes.axvline(0, color=figures.GREY, linewidth=0.8, zorder=0)
