"""Pictures of a posterior: densities and contours, with draws laid over them."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle, product
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.axis import XAxis, YAxis

from veribayes.analytic.distributions import Distribution
from veribayes.arrays import Array
from veribayes.display import figures

PANELS = 9
OVERLAID = 6  # a vector with more elements gets a forest in place of densities
STYLES = list(product(["-", ":", "-."], figures.COLOURS))  # a line and a colour
CONTOURS = (0.95, 0.8, 0.5)


class Variable(Protocol):
    """What a plot needs of a `Marginal`."""

    @property
    def name(self) -> str: ...
    @property
    def distribution(self) -> Distribution: ...
    @property
    def labels(self) -> pd.Index | None: ...


class PriorShape(NamedTuple):
    """A prior's log density, and points that a plot should reach: None if it is improper."""

    logpdf: Callable[[Array], Array]
    bulk: tuple[float, ...] | None


class Span(NamedTuple):
    """The stretch of an axis that shows a distribution, on a log scale if it has a long tail."""

    low: float
    high: float
    log: bool

    @classmethod
    def of(cls, distribution: Distribution, elements: Sequence[int] = (0,)) -> "Span":
        levels = np.array([0.001, 0.25, 0.5, 0.75, 0.999])
        low, q1, median, q3, high = distribution.ppf(levels[:, None])[:, elements]
        least, most = distribution.support
        positive = (least, most) == (0, np.inf) and not distribution.discrete
        if positive and (high > 15 * median).any():
            decades = np.maximum(q3 / np.maximum(q1, 1e-100), 2) ** 3
            low, high = np.maximum(low, q1 / decades).min(), np.minimum(high, q3 * decades).max()
            return cls(low, high, log=True)
        reach = 5 * (q3 - q1) + (5 if distribution.discrete else 0)
        low, high = np.maximum(low, q1 - reach).min(), np.minimum(high, q3 + reach).max()
        near = (high - low) / 20
        start = least if low - least < near else low
        return cls(start, most if most - high < near else high, log=False)

    def towards(self, points: Sequence[float]) -> "Span":
        """Widened to take in `points`, but never so far that the distribution is lost."""
        low, high, log = self
        limits = (low**2 / high, high**2 / low) if log else (3 * low - 2 * high, 3 * high - 2 * low)
        ends = np.clip([low, high, *points], *limits)
        return Span(ends.min(), ends.max(), log)

    def edges(self, cells: int) -> Array:
        return (np.geomspace if self.log else np.linspace)(self.low, self.high, cells + 1)

    def points(self, cells: int) -> Array:
        """The middles of equal cells, which avoid a bound where the density may be infinite."""
        return self.edges(2 * cells)[1::2]

    def height(self, x: Array, log_density: Array) -> Array:
        """The density on this axis's scale."""
        return np.exp(log_density + (np.log(x) if self.log else 0))

    def apply(self, axis: XAxis | YAxis) -> None:
        axis.axes.set(**{f"{axis.axis_name}scale": "log" if self.log else "linear"})
        axis.axes.set(**{f"{axis.axis_name}lim": (self.low, self.high)})
        if not self.log:
            if isinstance(axis, XAxis):
                axis.set_major_locator(figures.SpacedTicks())
            return
        axis.set_minor_formatter(ticker.NullFormatter())
        if self.high < 300 * self.low:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
        if self.high < 300 * self.low or 1e-4 < self.low < self.high < 1e5:
            axis.set_major_formatter("{x:g}")


def densities(
    marginals: Sequence[Variable],
    title: str,
    draws: xr.Dataset | None = None,
    priors: Mapping[str, PriorShape] | None = None,
    meanings: Mapping[str, str] | None = None,
) -> figures.Figure:
    """A panel for each variable: its density, over its draws or its prior if given."""
    panels = [(marginal, elements) for marginal in marginals for elements in _on_one_axis(marginal)]
    panels = sorted(panels, key=lambda panel: len(panel[1]) > 1)[:PANELS]
    scalars = sum(len(elements) == 1 for _, elements in panels)
    columns = 2 if scalars > 1 else 1
    upper = math.ceil(scalars / columns)
    rows = upper + len(panels) - scalars  # a vector has a row to itself
    figure, grid = figures.subplots(
        rows, columns, title=title, height=1.2 + 1.6 * rows, squeeze=False
    )
    grid[0, 0].get_gridspec().update(wspace=0.06)
    used = [*grid.flat[:scalars], *grid[upper:, 0]]
    for row in range(upper, rows):
        grid[row, 0].set_subplotspec(grid[row, 0].get_gridspec()[row, :])
    for axes in set(grid.flat) - set(used):
        axes.remove()
    styles: dict[str, tuple[str, str]] = defaultdict(cycle(STYLES).__next__)  # alike in all panels
    for axes, (marginal, elements) in zip(used, panels, strict=True):
        sampled = np.asarray(draws[marginal.name]) if draws and marginal.name in draws else None
        _panel(axes, marginal, elements, sampled, (priors or {}).get(marginal.name), styles)
        if meaning := (meanings or {}).get(marginal.name):
            axes.set_xlabel(f"{axes.get_xlabel()}: {meaning}")
        axes.set_xlabel(textwrap.fill(axes.get_xlabel(), 44))
    figures.legend_below(figure)
    return figure


def _on_one_axis(marginal: Variable) -> list[list[int]]:
    """A vector's elements all together or, if some would then be spikes, each alone."""
    lower, upper = marginal.distribution.ppf(np.array([[0.05], [0.95]]))
    elements = list(range(len(lower)))
    together = upper.max() - lower.min() <= 25 * (upper - lower).min()
    return [elements] if together else [[at] for at in elements]


def _panel(
    axes: Axes,
    marginal: Variable,
    elements: list[int],
    draws: Array | None,
    prior: PriorShape | None,
    styles: Mapping[str, tuple[str, str]],
) -> None:
    distribution, labels = marginal.distribution, marginal.labels
    span = Span.of(distribution, elements)
    span = span.towards(prior.bulk or ()) if prior else span
    x = span.points(300)
    if distribution.discrete:
        x = np.unique(np.round(span.edges(300)))
        span = Span(x[0] - 0.6, x[-1] + 0.6, False)
    heights = span.height(x[:, None], distribution.logpdf(x[:, None])[:, elements])
    names = [""] if labels is None else [_label(label) for label in labels[elements]]
    for at, name in enumerate(names if len(names) > 1 else [""]):
        line, colour = styles[name] if name else STYLES[0]
        if distribution.discrete:
            width = np.ptp(x) / len(x) or 0.8
            axes.bar(x, heights[:, at], width, color=colour, alpha=0.7, label=name)
            continue
        axes.plot(x, heights[:, at], line, color=colour, label=name)
        if draws is None:
            axes.fill_between(x, heights[:, at], color=colour, alpha=0.15, linewidth=0)
        else:
            values = draws.reshape(-1, 1 if labels is None else len(labels))[:, elements[at]]
            edges = span.edges(40)
            widths = np.diff(np.log(edges) if span.log else edges)
            shares = np.histogram(values, edges)[0] / len(values)
            axes.stairs(shares / widths, edges, fill=True, color=colour, alpha=0.3)
    # A density that is infinite at a bound is cut off.
    top = heights.max() if distribution.discrete else min(heights.max(), 2 * heights[6:-6].max())
    if prior is not None:
        before = span.height(x, prior.logpdf(x))
        if prior.bulk is None:
            before *= 0.3 * top / np.quantile(before, 0.9)
            axes.set_title("improper prior, at an arbitrary height", fontsize=8, color=figures.GREY)
        axes.plot(x, before, color=figures.INK, linestyle="--", linewidth=1, zorder=3)
        top = max(top, np.quantile(before, 0.9))
    span.apply(axes.xaxis)
    if distribution.discrete:
        axes.locator_params(axis="x", integer=True)
    element = f"[{names[0]}]" if labels is not None and len(names) == 1 else ""
    axes.set(xlabel=figures.text(marginal.name) + element, yticks=[], ylim=(0, 1.15 * top))
    axes.spines["left"].set_visible(False)


def _label(label: object) -> str:
    return figures.text(", ".join(map(str, label)) if isinstance(label, tuple) else label, 56)


def contours(
    inner: Variable,
    outer: Variable,
    conditional: Callable[[Array], Distribution],
    title: str,
    draws: xr.Dataset | None = None,
) -> figures.Figure:
    """Highest-density regions on the axes' scales. `conditional` is of `inner` given `outer`."""
    pair = inner.name, outer.name
    across, up = Span.of(inner.distribution), Span.of(outer.distribution)
    x, y = across.points(120), up.points(120)[:, None]
    rows = conditional(y).logpdf(np.broadcast_to(x, (y.size, x.size)))
    density = across.height(x, rows) * up.height(y, outer.distribution.logpdf(y))
    cell = math.prod(np.ptp(np.log(s[:2]) if s.log else s[:2]) / 120 for s in (across, up))
    falling = np.sort(density, axis=None)[::-1]
    mass = np.cumsum(falling) * cell
    shares = [share for share in CONTOURS if share < mass[-1]]
    heights = falling[np.searchsorted(mass, shares)]
    figure, axes = figures.subplots(title=title, height=4.4)
    if draws:
        dots = (np.ravel(draws[name])[:: max(np.size(draws[name]) // 4000, 1)] for name in pair)
        axes.plot(*dots, ".", color=figures.SKY, markersize=2, alpha=0.35, zorder=0)
    across.apply(axes.xaxis)
    up.apply(axes.yaxis)
    lines = axes.contour(x, y.ravel(), density, heights, colors=figures.BLUE, linewidths=1.2)
    labels = {height: f"{share:.0%}" for height, share in zip(heights, shares, strict=True)}
    axes.clabel(lines, fmt=labels, fontsize=8, colors=figures.INK)
    axes.set(xlabel=pair[0], ylabel=pair[1])
    return figure
