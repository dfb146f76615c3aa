"""The forest plot: each study's own interval and weight, the diamond, and the prediction bar."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from veribayes.arrays import Array
from veribayes.display import figures
from veribayes.display.blocks import format_number
from veribayes.display.phone import WIDTH

NAMED_ROWS = 60  # more studies are drawn in order of their estimates, without names
MOST_ROWS = 400
GAP = 0.6  # below the last study, in rows


def forest(
    studies: pd.DataFrame, pooled: Array, new: Array, axis: str, is_ratio: bool, phone: bool = False
) -> figures.Figure:
    """`pooled` and `new` are each a lower end, a median and an upper end.

    On a `phone`, a row's words stand above its interval, not beside it.
    """
    again = partial(forest, studies, pooled, new, axis, is_ratio, phone=True)
    count, is_named = len(studies), len(studies) <= NAMED_ROWS
    if not is_named:
        ordered = studies.dropna().sort_values("estimate")
        studies = ordered.iloc[np.unique(np.linspace(0, len(ordered) - 1, MOST_ROWS).astype(int))]
    step = 1.0 if is_named else 16 / len(studies)
    rows = step * np.arange(len(studies))
    diamond, bar = rows[-1] + 1 + GAP, rows[-1] + 2 + GAP
    longest = 36 if phone else 48
    names = [figures.text(name, longest) for name in studies["study"]] if is_named else []
    width = WIDTH if phone else 7 + 0.06 * max(max(map(len, names), default=0) - 20, 0)
    figure, axes = figures.subplots(height=1.1 + (0.42 if phone else 0.24) * (bar + 2), width=width)
    figure.for_phone = again
    write = partial(_line, axes, phone)
    written = partial(_written, width=pooled[2] - pooled[0], is_ratio=is_ratio)
    if is_ratio:
        figures.ratio_axis(axes)
    left, right = _limits(studies, pooled, new, is_ratio)
    axes.set(xlim=(left, right), ylim=(bar + 0.8, -0.8), yticks=[])
    axes.set_xlabel(axis)
    axes.spines["left"].set_visible(False)
    axes.axvline(float(is_ratio), color=figures.GREY, linewidth=0.8)
    axes.plot([pooled[1]] * 2, [-0.8, diamond], ":", color=figures.BLUE, linewidth=0.8)

    colour, thickness = (figures.INK, 1) if is_named else (figures.SKY, 0.7)
    axes.hlines(rows, studies["lower"], studies["upper"], color=colour, linewidth=thickness)
    areas = 4 + 90 * studies["weight"] / studies["weight"].max() if is_named else 2
    axes.scatter(studies["estimate"], rows, areas, figures.INK, marker="s", zorder=3)
    corners = diamond + np.array([0, -1, 0, 1]) * (0.2 if phone else 0.38)
    axes.fill(pooled[[0, 1, 2, 1]], corners, color=figures.BLUE)
    axes.hlines(bar, new[0], new[2], color=figures.RED, linewidth=3.5)
    if is_named:  # an arrow for an interval that runs off the plot
        below, above = rows[studies["lower"] < left], rows[studies["upper"] > right]
        for cut, limit, arrow in ((below, left, "<"), (above, right, ">")):
            axes.plot(
                [limit] * len(cut), cut, arrow, c=colour, ms=4, clip_on=False, in_layout=False
            )

    write(-0.7 if phone else -1.2, "Study", "95% interval", "Weight" if is_named else "", bold=True)
    for row, name, study in zip(rows, names, studies.itertuples(), strict=False):
        ends = np.array([study.lower, study.estimate, study.upper])
        write(row, name, written(ends), f"{study.weight:.1f}%")
    if not is_named:
        which = "All" if len(studies) == count else f"{len(studies):,} evenly spaced, of"
        write(rows[-1] / 2, f"{which} {count:,},\nin order of their estimates", "")
    write(diamond, "Pooled", written(pooled), "100%" if is_named else "", bold=True)
    write(bar, "In a new study", written(new))
    return figure


def _limits(studies: pd.DataFrame, pooled: Array, new: Array, is_ratio: bool) -> Array:
    """Every estimate and most of each interval, as a few tiny studies would squeeze the rest."""
    scale, back = (np.log, np.exp) if is_ratio else (np.asarray, np.asarray)
    lower, estimate, upper = scale(studies[["lower", "estimate", "upper"]].dropna().to_numpy().T)
    core = np.r_[estimate, scale(pooled), 0.0]
    reach = max(np.ptp(core) / 2, np.median(upper - lower))
    ends = np.r_[lower, upper, scale(new), 0.0].clip(core.min() - reach, core.max() + reach)
    return np.asarray(back([ends.min() - 0.03 * np.ptp(ends), ends.max() + 0.03 * np.ptp(ends)]))


def _line(
    axes: Axes,
    phone: bool,
    row: float,
    name: str,
    interval: str,
    weight: str = "",
    bold: bool = False,
) -> None:
    """A row's name on the left of the plot, and its figures on the right."""
    # The side of the plot, the points from it, and the end of the text that is there.
    places = [(0, -6, "right"), (1, 112, "right"), (1, 156, "right")]
    if phone:
        places = [(0, 0, "left"), (1, -38 if weight else 0, "right"), (1, 0, "right")]
    for text, (side, shift, end) in zip((name, interval, weight), places, strict=True):
        axes.annotate(
            text,
            (side, row),
            (shift, 12 if phone else 0),
            xycoords=axes.get_yaxis_transform(),
            textcoords="offset points",
            ha=end,
            va="center",
            fontsize=8 if phone else 9,
            color=figures.INK,
            weight="bold" if bold else "normal",
            annotation_clip=False,
        )


def _written(ends: Array, width: float, is_ratio: bool) -> str:
    """To the digits that the `width` of the pooled interval calls for, so that all rows agree."""
    if np.isnan(ends).any():
        return "no estimate"
    if is_ratio and width > 0.05:
        texts = [
            f"{end:.2f}" if 0.01 <= end < 100 else format_number(end, digits=1) for end in ends
        ]
    elif 1e-3 < width < 1e5:
        decimals = max(int(np.ceil(1.5 - np.log10(width))), 0)
        texts = [f"{end:z.{decimals}f}" for end in ends]
    else:
        texts = [format_number(end, width / 4, digits=2) for end in ends]
    lower, median, upper = texts
    return f"{median} [{lower}, {upper}]"
