"""The pictures of league tables, of differences between groups, and of other ways to pool."""

from functools import partial
from string import ascii_uppercase

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special, stats

from veribayes.arrays import Array
from veribayes.display import figures
from veribayes.display.blocks import both_ends

AT_EACH_END = 15
NAMED = 8  # in a funnel, at most
SHORT_NAME = 14
MOST_LINES = 60
COLOURS = {"above": figures.RED, "": figures.BLUE, "below": figures.PURPLE}
LIMITS = {0.95: "--", 0.998: ":"}
CENTRED = {"ha": "center", "va": "center", "color": figures.GREY, "fontsize": 9}


def plot_ranking(title: str, table: pd.DataFrame, subject: str, level: float) -> figures.Figure:
    """A row for each group of a ranking's table, or for those at its two ends."""
    count, rows = len(table), np.arange(len(table))
    title = f"{figures.text(title, 120)}, with {100 * level:g}% intervals"
    if count > 2 * AT_EACH_END:
        table = both_ends(table, 2 * AT_EACH_END)
        rows = np.delete(np.arange(2 * AT_EACH_END + 1), AT_EACH_END)
        title += f": the first {AT_EACH_END} and the last {AT_EACH_END}"
    figure, (values, ranks) = figures.subplots(
        1, 2, title=title, height=2 + 0.2 * len(rows), sharey=True, width_ratios=[3, 2]
    )
    colours = table["side"].map(COLOURS).tolist()
    values.hlines(rows, table["lower"], table["upper"], colours, alpha=0.6)
    values.scatter(table["estimate"], rows, 16, colours)
    figures.name_rows(values, rows, table["group"])
    values.set_xlabel(figures.text(subject))
    ranks.hlines(rows, table["rank_lower"], table["rank_upper"], colours, alpha=0.6)
    ranks.scatter(table["mean_rank"], rows, 16, colours)
    ranks.set_xlabel("rank")
    ranks.set_xticks(sorted({1, (count + 1) // 2, count} if count < 100 else {1, count}))
    if len(table) < count:
        left_out = f"{count - len(table):,} more"
        for axes in (values, ranks):
            place = axes.get_yaxis_transform()
            axes.text(0.5, AT_EACH_END, left_out, transform=place, **CENTRED)
    _label_sides(values, table["side"])
    figures.legend_below(figure)
    return figure


def plot_funnel(title: str, own: pd.DataFrame, family: str, dispersion: float) -> figures.Figure:
    """Counts as observed over expected; measurements as their distance from what is expected."""
    figure, axes = figures.subplots(title=figures.text(title, 200), height=4.6)
    own = own[own["raw"].notna()]
    if family == "normal":
        weights = own["se"] ** -2
        x, y, centre = 1 / own["se"], own["raw"], np.average(own["raw"], weights=weights)
        axes.set(xlabel="precision: 1 / standard error", ylabel="own estimate")
        if "expected" in own:
            y, centre = own["raw"] - own["expected"], 0.0
            axes.set_ylabel("observed minus expected")
        limit = partial(_normal_limit, centre)
    else:
        own = own[own["expected"] > 0]
        x, y, centre = own["expected"], own["ratio"], 1.0
        rate = own["observed"].sum() / own["size"].sum() if family == "binomial" else 0.0
        axes.set(xlabel="expected events", ylabel="observed / expected")
        limit = partial(_count_limit, rate, dispersion)
    if not len(own):
        axes.text(0.5, 0.5, "no events", transform=axes.transAxes, **CENTRED)
        return figure
    grid = np.geomspace(0.85 * x.min(), 1.15 * x.max(), 200)
    axes.axhline(centre, color=figures.GREY, linewidth=1)
    for level, style in LIMITS.items():
        for q, label in [((1 - level) / 2, f"{100 * level:g}% limits"), ((1 + level) / 2, "")]:
            axes.plot(grid, limit(grid, q), style, color=figures.INK, linewidth=1, label=label)
    size = 22 if len(own) <= 300 else 7
    axes.scatter(x, y, size, own["side"].map(COLOURS), alpha=0.75, linewidths=0, zorder=1)
    if x.max() > 30 * x.min():
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    surprise = abs(y - centre) / (limit(x.to_numpy(), 0.975) - centre)
    named = surprise if len(own) <= NAMED else surprise[own["side"] != ""]
    rows = named.nlargest(NAMED).index
    _label_sides(axes, own["side"])
    _name_points(axes, own["group"][rows].tolist(), np.column_stack([x[rows], y[rows]]))
    figures.legend_below(figure)
    return figure


def _name_points(axes: Axes, names: list[object], points: Array) -> None:
    """In order, leaving out any that would cover an earlier one. Long names go in the legend."""
    axes.autoscale_view()
    is_short = all(len(str(name)) <= SHORT_NAME for name in names)
    keys, taken = iter(ascii_uppercase), np.empty((0, 2))
    places = (axes.transScale + axes.transLimits).transform(points)
    for name, point, place in zip(names, points, places, strict=True):
        if (abs(taken - place) < [0.26 if is_short else 0.04, 0.04]).all(axis=1).any():
            continue
        taken, side = np.vstack([taken, place]), "right" if place[0] > 0.7 else "left"
        text = figures.text(name) if is_short else next(keys)
        axes.annotate(text, point, (0, 4), textcoords="offset points", ha=side, fontsize=8)
        if not is_short:
            axes.plot([], [], " ", label=f"{text}: {figures.text(name, 52)}")


def _normal_limit(centre: float, precision: Array, q: float) -> Array:
    return np.asarray(centre + special.ndtri(q) / precision)


def _count_limit(rate: float, dispersion: float, expected: Array, q: float) -> Array:
    """Spiegelhalter's limits: the count's quantile, interpolated between whole numbers."""
    mean = expected / dispersion
    if 0 < rate < 1:
        trials = np.ceil(mean / rate)
        counts = stats.binom(trials, mean / trials)
    else:
        counts = stats.poisson(mean)
    whole = counts.ppf(q)
    return np.asarray(
        np.maximum(whole + 0.5 - (counts.cdf(whole) - q) / counts.pmf(whole), 0) / mean
    )


def _label_sides(axes: Axes, sides: "pd.Series[str]") -> None:
    for side in ("above", "below"):
        if (sides == side).any():
            axes.scatter([], [], 22, COLOURS[side], label=f"clearly {side} average")


def plot_pairs(table: pd.DataFrame, alone: float, corrected: float) -> figures.Figure:
    """Each pair's z-score after pooling against that before it, with the critical values."""
    figure, axes = figures.subplots(title="Pooling shrinks the z-scores", height=4.2)
    sign = np.where(table["z_unpooled"] < 0, -1, 1)
    axes.plot(sign * table["z_unpooled"], sign * table["z"], ".", alpha=0.6, rasterized=True)
    axes.axline((0, 0), slope=1, color=figures.GREY, linewidth=0.8, label="no shrinkage")
    axes.axhline(alone, color=figures.GREEN, ls="--", linewidth=1, label=f"z = {alone:.2f}")
    axes.axvline(alone, color=figures.GREEN, ls="--", linewidth=1)
    axes.axvline(corrected, color=figures.RED, ls=":", label=f"Bonferroni: {corrected:.2f}")
    axes.set(xlabel="z without pooling", ylabel="z with partial pooling")
    figures.legend_below(figure)
    return figure


def plot_sensitivity(
    title: str, priors: pd.DataFrame, estimates: pd.DataFrame, name: str
) -> figures.Figure:
    """The spread under each prior, beside the groups' estimates."""
    figure, (spreads, groups) = figures.subplots(1, 2, title=title, sharey=True)
    rows = np.arange(len(priors))
    spreads.hlines(rows, priors["spread_lower"], priors["spread_upper"], color=figures.SKY)
    spreads.plot(priors["spread"], rows, "o")
    figures.name_rows(spreads, rows, priors["prior"])
    spreads.set(xlabel="spread: median and 95% interval", xlim=(0, None))
    ordered = estimates.sort_values(estimates.columns[0]).to_numpy()
    shown = ordered[np.unique(np.linspace(0, len(ordered) - 1, MOST_LINES).round().astype(int))]
    groups.plot(shown.T, rows, ".-", color=figures.BLUE, alpha=0.5, linewidth=0.7)
    groups.set_xlabel(f"each group's estimate of {name}")
    return figure


def plot_subgroups(title: str, table: pd.DataFrame) -> figures.Figure:
    """Each group's estimate within its subgroup, against that in one population."""
    figure, axes = figures.subplots(title=title, height=4.2)
    for name, rows in table.groupby("subgroup", sort=False):
        axes.plot(rows["all_together"], rows["mean"], "o", markersize=4, label=figures.text(name))
    middle = table["all_together"].mean()
    axes.axline((middle, middle), slope=1, color=figures.GREY, linewidth=0.8)
    axes.set(xlabel="estimate with all groups pooled", ylabel="estimate within its subgroup")
    if table["subgroup"].nunique() <= len(figures.COLOURS):
        figures.legend_below(figure)
    return figure
