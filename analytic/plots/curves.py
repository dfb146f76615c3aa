"""Line plots: of risks, of priors, and of densities beside their approximations."""

import math
import textwrap
from collections.abc import Mapping

import pandas as pd

from veribayes.display import figures


def curves(
    title: str,
    table: pd.DataFrame,
    ylabel: str,
    *,
    top: float | None = None,
    log: bool = False,
    marked: pd.Series | None = None,
) -> figures.Figure:
    """A line for each column of `table` against its index, and a dot for each `marked` value."""
    figure, axes = figures.subplots(title=title, height=4.2)
    for name, curve in table.sort_index().items():
        axes.plot(curve.index, curve, label=figures.text(name))
    if marked is not None:
        axes.plot(marked.index, marked, "o", color=figures.INK, clip_on=False)
    axes.set(xlabel=table.index.name, xscale="log" if log else "linear")
    axes.set(ylabel=ylabel, ylim=(0, top))
    if len(table.columns) > 1:
        figures.legend_below(figure)
    return figure


def approximations(title: str, tables: Mapping[str, pd.DataFrame]) -> figures.Figure:
    """A panel for each named table, whose columns are an exact density and a normal one."""
    columns = min(len(tables), 3)
    rows, width = math.ceil(len(tables) / columns), max(3.0 * columns, 6)
    figure, _ = figures.subplots(rows, columns, title=title, width=width)
    for spare in figure.axes[len(tables) :]:
        spare.remove()
    for axes, (name, table) in zip(figure.axes, tables.items(), strict=True):
        axes.plot(table.index, table["exact"], label="exact")
        axes.plot(table.index, table["normal"], "--", label="normal")
        axes.set(xlabel=textwrap.fill(figures.text(name, 96), 34), yticks=[], ylim=(0, None))
    figures.legend_below(figure)
    return figure
