"""A row of intervals for each name. Import this only to draw: it loads matplotlib."""

from collections.abc import Sequence

import numpy as np

from veribayes.arrays import Array
from veribayes.display import figures

MOST_ROWS = 40


def intervals(
    names: Sequence[str],
    ends: Array,
    title: str,
    label: str,
    ratios: bool = False,
    changes: bool = True,
) -> figures.Figure:
    """A row for each name. With `ratios`, the `ends` are logarithms and the axis undoes them.

    `changes` get a line where there is none.
    """
    if len(names) > MOST_ROWS:
        title += f" (the first {MOST_ROWS} of {len(names)})"
    lower, median, upper = (np.exp(ends) if ratios else ends)[:MOST_ROWS].T
    rows = np.arange(len(median))
    figure, axes = figures.subplots(title=figures.text(title, 200), height=1.3 + 0.26 * len(rows))
    if changes:
        axes.axvline(float(ratios), color=figures.GREY, linewidth=0.8)
    axes.hlines(rows, lower, upper, color=figures.BLUE)
    axes.plot(median, rows, "o", color=figures.BLUE, markersize=5)
    figures.name_rows(axes, rows, names[:MOST_ROWS])
    axes.set_xlabel(figures.text(label, 140))
    if ratios:
        figures.ratio_axis(axes)
    return figure
