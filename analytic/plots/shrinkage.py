"""The picture of shrinkage: raw values beside their shrunken estimates."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from veribayes.arrays import Array
from veribayes.display import figures

MOST_ROWS = 40
MOST_POINTS = 5000

type Estimates = tuple[Array, Array | None, Array | None]  # the estimate and its interval's ends


def plot_shrinkage(
    title: str, labels: pd.Index, raw: Array, fits: Mapping[str, Estimates]
) -> figures.Figure:
    """A row for each of a few groups; for many, a scatter of shrunken against raw."""
    order = np.argsort(-raw, kind="stable")
    if len(raw) > MOST_ROWS:
        figure = _scatter(title, raw, fits, order)
    else:
        figure = _rows(title, labels, raw, fits, order)
    figures.legend_below(figure)
    return figure


def _scatter(title: str, raw: Array, fits: Mapping[str, Estimates], order: Array) -> figures.Figure:
    """With two fits, a second panel compares the widths of their intervals."""
    shown = order[np.linspace(0, len(raw) - 1, min(len(raw), MOST_POINTS)).astype(int)]
    if len(shown) < len(raw):
        title += f" ({len(shown):,} of {len(raw):,} groups, evenly spaced in rank)"
    figure, _ = figures.subplots(len(fits), title=title, height=2.5 + 2 * len(fits), sharex=True)
    top, bottom = figure.axes[0], figure.axes[-1]
    ends = [np.nanmin(raw), np.nanmax(raw)]
    top.plot(ends, ends, color=figures.GREY, linewidth=1, label="no shrinkage")
    for (name, (estimate, _, _)), marker in zip(fits.items(), "o+", strict=False):
        top.plot(raw[shown], estimate[shown], marker, markersize=4, alpha=0.7, label=name)
    top.set_ylabel("shrunken estimate")
    if len(fits) == 2:
        plug_in, full = (np.ptp(np.array(fit[1:]), axis=0)[shown] for fit in fits.values())
        ratios = np.nan_to_num(plug_in / full)
        bottom.plot(raw[shown], ratios, ".", color=figures.INK)
        bottom.axhline(1, color=figures.GREY, linewidth=1)
        bottom.set(ylabel="interval width, plug-in / full", ylim=(0, 1.1 * max(ratios.max(), 1)))
    bottom.set_xlabel("raw value")
    return figure


def _rows(
    title: str, labels: pd.Index, raw: Array, fits: Mapping[str, Estimates], order: Array
) -> figures.Figure:
    figure, axes = figures.subplots(title=title, height=1.8 + 0.24 * len(raw))
    rows = np.arange(len(raw))
    axes.plot(raw[order], rows, "x", color=figures.GREY, label="raw value")
    for index, (name, (estimate, lower, upper)) in enumerate(fits.items()):
        height = rows - 0.3 * ((len(fits) - 1) / 2 - index)
        (dots,) = axes.plot(estimate[order], height, "o", markersize=4, label=name)
        if lower is None or upper is None:
            axes.hlines(height, raw[order], estimate[order], figures.GREY, linewidth=0.5)
        else:
            axes.hlines(height, lower[order], upper[order], dots.get_color(), linewidth=1.2)
    figures.name_rows(axes, rows, labels[order])
    return figure


def plot_expected_rates(title: str, table: pd.DataFrame) -> figures.Figure:
    """Robbins' estimates and the smoothed ones, against the count."""
    figure, axes = figures.subplots(title=title, height=4.2)
    count = table["count"]
    axes.plot(count, count, color=figures.GREY, linewidth=1, label="the count itself")
    axes.plot(count, table.smoothed, ".-", label="smoothed")
    axes.errorbar(count, table.estimate, table.se, fmt="o", ms=4, label="Robbins ± 1 s.e.")
    axes.set(xlabel="count", ylabel="expected rate", ylim=(0, 1.5 * count.max() + 1))
    figures.legend_below(figure)
    return figure
