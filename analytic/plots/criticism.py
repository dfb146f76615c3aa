"""The pictures of a model's criticism."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import special

from veribayes.arrays import Array
from veribayes.display import figures


def plot_scores(title: str, scores: Mapping[str, Array], contradicted: bool) -> figures.Figure:
    """For each layer of a model, its observed normal scores against those that are expected."""
    title += ": if the model suits the data, most dots lie in the band"
    figure, _ = figures.subplots(1, len(scores), title=title, height=3.8)
    for axes, (name, (expected, seen)) in zip(figure.axes, scores.items(), strict=True):
        count = round(0.5 / special.ndtr(expected[0]))  # the scores may have been thinned
        rank = count * special.ndtr(expected) + 0.5
        band = special.ndtri(special.betaincinv(rank, count + 1 - rank, [[0.005], [0.995]]))
        axes.fill_between(expected, *band, color=figures.GREY, alpha=0.2, linewidth=0)
        axes.plot(expected, expected, color=figures.GREY, linewidth=1)
        axes.plot(expected, seen, ".", color=figures.RED if contradicted else figures.BLUE)
        axes.set(xlabel="normal score that the model expects", ylabel=f"score of the {name}")
    return figure


def plot_sandwich(names: Sequence[str], table: pd.DataFrame, level: float) -> figures.Figure:
    """Each credible interval beside its sandwich interval."""
    title = f"{100 * level:g}% intervals, and the coverage to expect of the credible one"
    figure, axes = figures.subplots(title=title, height=1.8 + 0.35 * len(table))
    rows = np.arange(len(table))
    for name, columns, lift, colour in [
        ("credible", ["lower", "upper"], 0.12, figures.BLUE),
        ("sandwich", ["sandwich_lower", "sandwich_upper"], -0.12, figures.ORANGE),
    ]:
        lower, upper = ((table[end] - table.estimate) / table.model_se for end in columns)
        axes.hlines(rows - lift, lower, upper, colour, linewidth=3, label=name)
    covered = zip(names, table.coverage, strict=True)
    figures.name_rows(axes, rows, [f"{name}: {share:.0%}" for name, share in covered])
    axes.set_xlabel("the model's standard errors from the estimate")
    figures.legend_below(figure)
    return figure


def plot_growth(title: str, variable: str, value: float, table: pd.DataFrame) -> figures.Figure:
    """The interval, and the distance from normality, against the number of rows."""
    figure, (top, bottom) = figures.subplots(2, title=title, sharex=True)
    top.semilogx(table.rows, table["median"], ".-")
    top.fill_between(table.rows, table.lower, table.upper, alpha=0.2, linewidth=0)
    top.axhline(value, color=figures.GREY, linewidth=1)
    later = table.iloc[len(table) // 4 :]  # the first intervals would dwarf the rest
    top.set(ylabel=f"{variable}, 95% band", ylim=(later.lower.min(), later.upper.max()))
    bottom.plot(table.rows, table.distance, ".-")
    bottom.set(xlabel="rows", ylabel="distance from normal", ylim=(0, None))
    return figure
