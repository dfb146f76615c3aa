"""A picture of a scorecard."""

import numpy as np
import pandas as pd

from veribayes.display import figures

MARKS = {
    "pass": (figures.GREEN, "o"),
    "inconclusive": (figures.ORANGE, "s"),
    "fail": (figures.RED, "X"),
}


def plot_scorecard(title: str, table: pd.DataFrame) -> figures.Figure:
    """A row for each target, with a panel for each measure that the sampler has."""
    measures = {
        "bound": "error bound, in posterior sds",
        "ess_per_second": "ESS per second",
        "ess_per_gradient": "ESS per gradient",
    }
    shown = [name for name in measures if np.isfinite(table[name]).any()] or ["bound"]
    figure, grid = figures.subplots(
        1,
        len(shown),
        title=title,
        height=1.7 + 0.22 * len(table),
        sharey=True,
        squeeze=False,
    )
    for axes, name in zip(grid[0], shown, strict=True):
        for verdict, (colour, marker) in MARKS.items():
            values = table.loc[table["verdict"] == verdict, name]
            axes.plot(values, values.index, marker, color=colour, label=verdict)
        axes.set(xlabel=measures[name], xscale="log" if (table[name] > 0).any() else "linear")
        axes.tick_params(which="minor", labelbottom=False)
        axes.grid(axis="y", color=figures.GREY, alpha=0.2)
        low, high = np.log10(np.clip(axes.get_xlim(), 1e-9, None))
        axes.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
    labels = [f"{target} ({grade})" for target, grade in table[["target", "grade"]].values]
    figures.name_rows(grid[0, 0], table.index, labels)
    figures.legend_below(figure)
    return figure
