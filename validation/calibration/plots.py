"""A picture of a calibration."""

import math

import pandas as pd

from veribayes.display import figures
from veribayes.validation.checking.plots import ecdf_difference


def plot_ranks(title: str, ranks: pd.DataFrame, curves: int) -> figures.Figure:
    """A panel for each column of independent ranks, which were chosen from `curves`."""
    across = min(ranks.shape[1], 3)
    down = math.ceil(ranks.shape[1] / across)
    figure, grid = figures.subplots(down, across, title=title, width=8, sharey=True, squeeze=False)
    for axes, name in zip(grid.flat, ranks, strict=False):
        ecdf_difference(axes, ranks[name].dropna().to_numpy(), len(ranks), curves)
        axes.set_xlabel(f"rank of the true {figures.text(name, 20)}")
    for axes in grid.flat[ranks.shape[1] :]:
        axes.remove()
    grid[0, 0].set_ylabel("ECDF error, with 95% band")
    return figure
