"""Plots of sequential tests: one that was run, and many that were simulated."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from veribayes.analytic.plots.evidence import evidence_axis
from veribayes.arrays import Array
from veribayes.display import figures


def plot_path(
    title: str,
    path: pd.DataFrame,
    at: int,
    stopped: bool,
    null_bound: float,
    quantity: str,
    interval: tuple[float, float],
) -> figures.Figure:
    """The statistic between its bounds, above the estimate. Looks after row `at` are grey."""
    figure, (top, bottom) = figures.subplots(2, title=title, sharex=True)
    n, name = path["n"], path.columns[1]
    marker = "." if len(path) <= 40 else None
    for axes, column in ((top, name), (bottom, "difference")):
        axes.plot(n[at:], path[column][at:], color=figures.GREY, linewidth=0.8)
        axes.plot(n[: at + 1], path[column][: at + 1], linewidth=1.2, marker=marker)
    top.plot(n, path["bound"], "--", color=figures.RED, linewidth=1, label="stop for an effect")
    if np.isfinite(null_bound):
        top.axhline(null_bound, ls="--", color=figures.ORANGE, linewidth=1, label="stop for none")
    if stopped:
        top.plot(n[at], path[name][at], "o", color=figures.INK, label=f"stop at n = {n[at]:,}")
    if name == "log_bf10":
        evidence_axis(top)
    else:
        top.set(ylabel=name.replace("_", " "), yscale="linear" if name == "probability" else "log")
    bottom.vlines(n[at], *interval, color=figures.INK, label="95% interval")
    bottom.axhline(0, color=figures.GREY, linewidth=0.8)
    bottom.set(xlabel="n per group", ylabel="estimate")
    bottom.set_title(f"The estimate of {figures.text(quantity, 140)}", fontsize=10, loc="left")
    bottom.xaxis.set_major_formatter("{x:,.0f}")
    figures.legend_below(figure)
    return figure


def plot_endings(title: str, looks: Array, scenarios: Mapping[str, Array]) -> figures.Figure:
    """For each scenario's simulated runs, the share that has ended in each way as n grows."""
    figure, panels = figures.subplots(1, len(scenarios), title=title, width=8, sharey=True)
    sizes = np.r_[0, looks]
    for axes, (heading, runs) in zip(panels, scenarios.items(), strict=True):
        decision, wrong = runs["decision"], runs["wrong"]
        endings = {
            "found an effect": ((decision > 0) & ~wrong, figures.BLUE),
            "wrong sign or arm": ((decision > 0) & wrong, figures.RED),
            "found no effect": (decision < 0, figures.ORANGE),
        }
        for name, (ended, colour) in endings.items():
            if ended.any():
                share = np.searchsorted(np.sort(runs["n"][ended]), sizes, "right") / ended.size
                label = f"{name}: {share[-1]:.1%}"
                axes.step(sizes, share, where="post", color=colour, label=label)
        axes.set(xlabel="n per group", ylim=(-0.01, 1.01))
        axes.set_title(heading, fontsize=10)
        axes.xaxis.set_major_formatter("{x:,.0f}")
        if axes.lines:
            axes.legend(frameon=False, fontsize=9)
    panels[0].set_ylabel("experiments that have stopped")
    panels[0].yaxis.set_major_formatter("{x:.0%}")
    return figure
