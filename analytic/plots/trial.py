"""The forest plot of a multi-site trial."""

import numpy as np
import pandas as pd

from veribayes.display import figures
from veribayes.display.blocks import both_ends

AT_EACH_END = 15


def plot_trial(arms: str, what: str, sites: pd.DataFrame, scopes: pd.DataFrame) -> figures.Figure:
    """Each site's effect, or those at the two ends, above the effect for each scope."""
    title, count = f"The effect of {figures.text(arms, 120)}, with 95% intervals", len(sites)
    sites = sites.sort_values("median", ascending=False, kind="stable")
    rows = np.arange(count)
    if count > 2 * AT_EACH_END:
        sites = both_ends(sites, 2 * AT_EACH_END)
        rows = np.delete(np.arange(2 * AT_EACH_END + 1), AT_EACH_END)
    below = rows[-1] + 2 + np.arange(len(scopes))
    figure, axes = figures.subplots(title=title, height=2 + 0.22 * below[-1])
    axes.axvline(0, color=figures.GREY, linewidth=1)
    axes.plot(sites["raw"], rows, "x", color=figures.GREY, label="raw difference")
    axes.hlines(rows, sites["lower"], sites["upper"], figures.BLUE, linewidth=1.2)
    axes.plot(sites["median"], rows, "o", markersize=4, label="after pooling")
    axes.hlines(below, scopes["lower"], scopes["upper"], figures.RED, linewidth=2.5)
    axes.plot(scopes["median"], below, "D", color=figures.RED, markersize=6)
    ticks = dict(zip([*rows, *below], [*sites["site"], *scopes["scope"]], strict=True))
    if len(sites) < count:
        ticks[AT_EACH_END] = f"({count - len(sites):,} more)"
    figures.name_rows(axes, list(ticks), ticks.values())
    axes.set_xlabel(f"change in {figures.text(what, 120)}")
    figures.legend_below(figure)
    return figure
