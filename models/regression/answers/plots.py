"""A picture of the average effects. Import this only to draw: it loads matplotlib."""

import textwrap

import numpy as np

from veribayes.display import figures
from veribayes.models.regression.answers.contrasts import mean_outcome, usual_values
from veribayes.models.regression.answers.drawn import inverse_link, link
from veribayes.models.regression.answers.fitted import Fitted, quantiles
from veribayes.models.regression.formulas.rows import level_text

MOST_PANELS = 6
MOST_LEVELS = 12
CHARACTERS = 42  # of the levels' names, across a panel
POINTS = 13  # along a curve
ROWS = 1000  # over which a curve is averaged


def effects(fitted: Fitted) -> figures.Figure:
    """The mean outcome, averaged over the rows, as each of the first predictors is changed."""
    formula, rows, family = fitted.coding.formula, fitted.coding.fitted, fitted.design.family
    columns = formula.needs(*(part for term in formula.fixed for part in term))[:MOST_PANELS]
    if len(rows) > ROWS:
        rows = rows.take(np.random.default_rng(0).choice(len(rows), ROWS, replace=False))
    wide = min(len(columns), 2)
    title = f"The {fitted.mean_name} averaged over the rows, with 95% intervals"
    figure, _ = figures.subplots(
        -(-len(columns) // wide), wide, title=figures.text(title, 140), sharey=True
    )
    for axes, column in zip(figure.axes, columns, strict=False):
        values, settings = fitted.coding.fitted.columns[column], usual_values(fitted, column)
        is_curve = isinstance(values, np.ndarray) and len(np.unique(values)) > len(settings)
        settings = list(np.linspace(values.min(), values.max(), POINTS)) if is_curve else settings
        settings = settings if is_curve else settings[:MOST_LEVELS]
        draws = np.column_stack(
            [
                mean_outcome(fitted, fitted.population, fitted.changed({column: value}, rows))
                for value in settings
            ]
        )
        draws = link(family, draws)
        widenings = fitted.sandwich.widenings(draws)
        ends = [w.applied(own) for w, own in zip(widenings, quantiles(draws, 0.95).T, strict=True)]
        lower, median, upper = inverse_link(family, np.transpose(ends))
        if is_curve:
            places = np.array(settings)
            axes.fill_between(places, lower, upper, color=figures.SKY, alpha=0.4, linewidth=0)
            axes.plot(places, median, color=figures.BLUE)
        else:
            places = np.arange(len(settings))
            axes.vlines(places, lower, upper, color=figures.BLUE)
            axes.plot(places, median, "o", color=figures.BLUE)
            names = [figures.text(level_text(value), 36) for value in settings]
            room = CHARACTERS // len(names)
            is_crowded = any(len(word) > room for name in names for word in name.split())
            names = names if is_crowded else [textwrap.fill(name, room) for name in names]
            axes.set_xticks(
                places, names, rotation=45 * is_crowded, ha="right" if is_crowded else "center"
            )
            axes.set_xlim(-0.6, len(places) - 0.4)
        axes.set_xlabel(figures.text(column))
    for unused in figure.axes[len(columns) :]:
        unused.remove()
    return figure
