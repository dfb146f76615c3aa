"""The picture of many tests."""

from typing import TYPE_CHECKING

import numpy as np

from veribayes.analytic.discoveries.null import REACH
from veribayes.analytic.discoveries.tails import null_proportion, tail_fdr
from veribayes.display import figures

if TYPE_CHECKING:
    from veribayes.analytic.discoveries.fdr import Discoveries


def plot_discoveries(found: "Discoveries", by_null: "list[Discoveries]") -> figures.Figure:
    """Four panels. The upper two show each of `by_null`, the lower two the null in use."""
    figure, ((scores, local), (tails, share)) = figures.subplots(2, 2, title=found.title, width=9)
    z, signed = found.z, found.kind == "z"
    name = "z" if signed else "|z| that has the p-value"
    reach = REACH * max(fit.chosen_null.sd for fit in by_null)
    low, high = np.clip([z.min(), z.max()], np.median(z) - reach, np.median(z) + reach)
    edges = np.linspace(low - 0.01 * signed, high + 0.01, int(np.clip(len(z) ** 0.5, 10, 90)))
    clipped = np.clip(z, low, high)
    bars = [(clipped, "#ccd0d5", ""), (clipped[found.rejected], figures.INK, "discoveries")]
    for values, colour, label in bars:
        counts = np.histogram(values, edges)[0]
        scores.stairs(counts, edges, fill=True, color=colour, label=label)
    grid = np.linspace(edges[0], edges[-1], 300)
    order = np.argsort(z)
    order = order[np.unique(np.searchsorted(z[order], grid).clip(max=len(z) - 1))]
    for fit in by_null:
        height = len(z) * (edges[1] - edges[0]) * (2 - signed) * fit.chosen_null.density(grid)
        scores.plot(grid, height, label=f"{fit.null} null")
        local.plot(clipped[order], fit.local_fdr[order])
    scores.set_yscale("function", functions=(lambda y: np.sqrt(abs(y)), np.square))
    ends = ", extremes in the end bins" if (clipped != z).any() else ""
    scores.set(xlabel=name + ends, ylabel="tests (square-root scale)", ylim=(0, None))
    local.set(xlabel=name, ylabel="local fdr", ylim=(0, 1.02))
    if np.isnan(found.local_fdr).any():
        local.text(0.5, 0.5, "too few null tests", ha="center", transform=local.transAxes)
    standard = found.chosen_null.standardise(z)
    if not signed:  # only their sizes count, and without signs small ones would pass for p-values
        standard = -standard
    cuts = np.linspace(1, np.clip(abs(standard).max(), 2, 6), 30)
    tail_fdr(standard, cuts, alternative=found.alternative).draw(tails)
    tails.axhline(found.q, color=figures.GREY, linewidth=0.8)
    tails.set_xlabel(f"threshold, in units of the {found.null} null")
    null_proportion(standard).draw(share)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
