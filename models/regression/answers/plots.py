"""A picture of the average effects. Import this only to draw: it loads matplotlib."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from veribayes.arrays import Array
from veribayes.display import figures
from veribayes.models.regression.answers.contrasts import mean_outcome, usual_values
from veribayes.models.regression.answers.drawn import inverse_link, link
from veribayes.models.regression.answers.fitted import Fitted, quantiles
from veribayes.models.regression.formulas.rows import Rows, level_text

MOST_PANELS = 6
MOST_LEVELS = 12
CHARACTERS = 42  # of the levels' names, across a panel
POINTS = 13  # along a curve
ROWS = 1000  # over which a curve is averaged


def effects(fitted: Fitted) -> figures.Figure:
    """The mean outcome, averaged over the rows, as each of the first predictors is changed."""
    rows, columns = fitted.coding.fitted, fitted.coding.formula.fixed_predictors[:MOST_PANELS]
    if len(rows) > ROWS:
        rows = rows.take(np.random.default_rng(0).choice(len(rows), ROWS, replace=False))
    across = min(len(columns), 2)
    down = math.ceil(len(columns) / across)
    title = f"The {fitted.mean_name} averaged over the rows, with 95% intervals"
    figure, _ = figures.subplots(down, across, title=figures.text(title, 140), sharey=True)
    for axes, column in zip(figure.axes, columns, strict=False):
        values, levels = fitted.coding.fitted.columns[column], usual_values(fitted, column)
        if isinstance(values, np.ndarray) and len(np.unique(values)) > len(levels):
            points = np.linspace(values.min(), values.max(), POINTS)
            lower, median, upper = _ends(fitted, rows, column, list(points))
            axes.fill_between(points, lower, upper, color=figures.SKY, alpha=0.4, linewidth=0)
            axes.plot(points, median, color=figures.BLUE)
        else:
            levels = levels[:MOST_LEVELS]
            _by_level(axes, levels, _ends(fitted, rows, column, levels))
        axes.set_xlabel(figures.text(column))
    for unused in figure.axes[len(columns) :]:
        unused.remove()
    return figure


def _ends(fitted: Fitted, rows: Rows, column: str, values: Sequence[object]) -> Array:
    """The lower ends, medians and upper ends of the mean outcome, at each of a column's values."""
    changed = (fitted.changed({column: value}, rows) for value in values)
    means = np.column_stack([mean_outcome(fitted, fitted.population, each) for each in changed])
    draws = link(fitted.design.family, means)
    widenings = fitted.sandwich.widenings(draws)
    ends = [w.applied(own) for w, own in zip(widenings, quantiles(draws, 0.95).T, strict=True)]
    return inverse_link(fitted.design.family, np.transpose(ends))


def _by_level(axes: Axes, levels: Sequence[object], ends: Array) -> None:
    lower, median, upper = ends
    places = np.arange(len(levels))
    axes.vlines(places, lower, upper, color=figures.BLUE)
    axes.plot(places, median, "o", color=figures.BLUE)
    names = [figures.text(level_text(level), 36) for level in levels]
    room = CHARACTERS // len(names)
    if any(len(word) > room for name in names for word in name.split()):
        axes.set_xticks(places, names, rotation=45, ha="right")
    else:
        axes.set_xticks(places, [textwrap.fill(name, room) for name in names])
    axes.set_xlim(-0.6, len(places) - 0.4)
