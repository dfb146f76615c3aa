"""Plots of A/B tests."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from veribayes.analytic.distributions import Distribution
from veribayes.display import figures


def plot_arms(
    title: str,
    quantity: str,
    arms: Sequence[tuple[object, str, Distribution]],
    differences: Sequence[Distribution],
    percent: bool,
    rope: tuple[float, float] | None,
) -> figures.Figure:
    """The densities of (label, P(best), posterior), the control first, and of the differences."""
    figure, (top, bottom) = figures.subplots(2, title=figures.text(title, 200))
    colours = [figures.GREY, *figures.COLOURS]
    labels = [f"{figures.text(label, 36)}: P(best) {p_best}" for label, p_best, _ in arms]
    for axes, curves, first in ((top, [arm[2] for arm in arms], 0), (bottom, differences, 1)):
        for at, curve in enumerate(curves, first):
            x = np.linspace(curve.ppf(5e-4), curve.ppf(1 - 5e-4), 120)
            x, density = x.ravel(), np.exp(curve.logpdf(x)).ravel()
            axes.plot(x, density, color=colours[at], label=labels[at])
            axes.fill_between(x, density, color=colours[at], alpha=0.12, linewidth=0)
        axes.set(yticks=[], ylim=(0, 1.05 * axes.get_ylim()[1]))
        axes.spines["left"].set_visible(False)
    bottom.axvline(0, color=figures.INK, linewidth=0.8)
    if rope:
        bottom.axvspan(*rope, color=figures.GREY, alpha=0.2, lw=0, label="counts as no difference")
    if percent:
        top.xaxis.set_major_formatter(lambda value, _: f"{100 * value:.6g}%")
        bottom.xaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 12):z.6g}")
    unit = ", in percentage points" if percent else ""
    top.set_xlabel(figures.text(quantity, 60))
    bottom.set_xlabel(f"difference from {figures.text(arms[0][0])}{unit}")
    figures.legend_below(figure)
    return figure


def plot_intervals(title: str, axis: str, rows: pd.DataFrame, percent: bool) -> figures.Figure:
    """Rows of label, estimate, lower and upper; and perhaps `alone`, before pooling."""
    figure, axes = figures.subplots(title=figures.text(title, 200), height=1.5 + 0.28 * len(rows))
    y = np.arange(len(rows))
    axes.hlines(y, rows["lower"], rows["upper"], color=figures.BLUE)
    axes.plot(rows["estimate"], y, "o", color=figures.BLUE, label="partially pooled")
    axes.axvline(0, color=figures.INK, linewidth=0.8)
    if "alone" in rows:
        axes.set_xlim(axes.get_xlim())  # a tiny segment's own estimate may lie anywhere
        axes.plot(rows["alone"], y, "x", color=figures.GREY, label="from its own users alone")
        figures.legend_below(figure)
    figures.name_rows(axes, y, rows["label"])
    axes.set_xlabel(figures.text(axis, 140))
    if percent:
        axes.xaxis.set_major_formatter(lambda value, _: f"{round(100 * value, 9):z.6g}%")
    return figure
