"""Pictures of an exact posterior: densities, forests and contours, with draws laid over them."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import ticker

from veribayes.analytic.distributions import Distribution
from veribayes.arrays import Array
from veribayes.display import figures
from veribayes.errors import InputError

if TYPE_CHECKING:
    from veribayes.analytic.marginal import Marginal
    from veribayes.analytic.posterior import Posterior

PANELS = 9
OVERLAID = 6  # a vector with more elements gets a forest in place of densities
NAMED_ROWS = 40
EXTREMES = 10
BANDS = 1_500
CONTOURS = (0.95, 0.8, 0.5)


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
    def of(cls, distribution: Distribution, vector: bool = False) -> "Span":
        levels = np.array([0.001, 0.25, 0.5, 0.75, 0.999])
        quantiles = distribution.ppf(levels[:, None] if vector else levels).reshape(5, -1)
        low, q1, median, q3, high = quantiles
        least, most = distribution.support
        if (
            least == 0
            and most == np.inf
            and not distribution.discrete
            and (high > 15 * median).any()
        ):
            decades = np.maximum(q3 / np.maximum(q1, 1e-100), 2) ** 3
            return cls(
                np.maximum(low, q1 / decades).min(), np.minimum(high, q3 * decades).max(), True
            )
        reach = 5 * (q3 - q1) + 5 * distribution.discrete
        low, high = np.maximum(low, q1 - reach).min(), np.minimum(high, q3 + reach).max()
        near = (high - low) / 20
        return cls(
            least if low - least < near else low, most if most - high < near else high, False
        )

    def towards(self, points: Sequence[float]) -> "Span":
        """Widened to take in `points`, but never so far that the distribution is lost."""
        reach = (self.high / self.low) if self.log else 2 * (self.high - self.low)
        limits = (
            (self.low / reach, self.high * reach)
            if self.log
            else (self.low - reach, self.high + reach)
        )
        ends = np.clip([self.low, self.high, *points], *limits)
        return Span(ends.min(), ends.max(), self.log)

    def edges(self, cells: int) -> Array:
        return (np.geomspace if self.log else np.linspace)(self.low, self.high, cells + 1)

    def points(self, cells: int) -> Array:
        """The middles of equal cells, which avoid a bound where the density may be infinite."""
        return self.edges(2 * cells)[1::2]

    def height(self, x: Array, log_density: Array) -> Array:
        """The density on this axis's scale."""
        return np.asarray(np.exp(log_density + (np.log(x) if self.log else 0)))

    def apply(self, axis: Any) -> None:
        axis.axes.set(**{f"{axis.axis_name}scale": "log" if self.log else "linear"})
        axis.axes.set(**{f"{axis.axis_name}lim": (self.low, self.high)})
        if not self.log:
            axis.get_major_locator().set_params(nbins=int(4 + 3 * axis.axes.get_position().width))
            return
        axis.set_minor_formatter(ticker.NullFormatter())
        if self.high < 300 * self.low:
            axis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
            axis.set_major_formatter("{x:g}")


def densities(
    marginals: Sequence["Marginal"],
    draws: Mapping[Any, Any] | None = None,
    priors: Mapping[str, PriorShape] | None = None,
    title: str = "",
) -> figures.Figure:
    """A panel for each variable: its exact density, over its draws or its prior if given."""
    marginals = sorted(marginals, key=lambda marginal: marginal.labels is not None)[:PANELS]
    scalars = sum(marginal.labels is None for marginal in marginals)
    columns = 2 if scalars == 4 else min(max(scalars, 1), 3)
    upper = math.ceil(scalars / columns)
    rows = upper + len(marginals) - scalars  # a vector has a row to itself
    default = "Draws (bars) over the exact posterior (line)" if draws else "Exact posterior"
    figure, grid = figures.subplots(
        rows,
        columns,
        title=title or default,
        height=1.3 + 1.7 * rows,
        squeeze=False,
        gridspec_kw={"wspace": 0.06},
    )
    used = [*grid.flat[:scalars], *grid[upper:, 0]]
    for row in range(upper, rows):
        grid[row, 0].set_subplotspec(grid[row, 0].get_gridspec()[row, :])
    for axes in set(grid.flat) - set(used):
        axes.remove()
    for axes, marginal in zip(used, marginals, strict=True):
        sampled = np.asarray(draws[marginal.name]) if draws and marginal.name in draws else None
        _panel(axes, marginal, sampled, (priors or {}).get(marginal.name))
    return figure


def _panel(axes: Any, marginal: "Marginal", draws: Array | None, prior: PriorShape | None) -> None:
    distribution, labels = marginal.distribution, marginal.labels
    span = Span.of(distribution, vector=labels is not None)
    span = span.towards(prior.bulk or ()) if prior else span
    x = span.points(300)
    if distribution.discrete:
        x = np.unique(np.round(span.edges(300)))
        span = Span(x[0] - 0.6, x[-1] + 0.6, False)
    heights = span.height(x[:, None], distribution.logpdf(x[:, None]))
    names = [None] if labels is None else [figures.text(label, 28) for label in labels]
    for at, (name, colour) in enumerate(zip(names, figures.COLOURS, strict=False)):
        if distribution.discrete:
            axes.bar(
                x, heights[:, at], np.ptp(x) / len(x) or 0.8, color=colour, alpha=0.7, label=name
            )
            continue
        axes.plot(x, heights[:, at], color=colour, label=name)
        if draws is None:
            axes.fill_between(x, heights[:, at], color=colour, alpha=0.15, linewidth=0)
        else:
            values, edges = draws.reshape(-1, len(names))[:, at], span.edges(40)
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
    axes.set(xlabel=figures.text(marginal.name), yticks=[], ylim=(0, 1.15 * top))
    axes.spines["left"].set_visible(False)
    if labels is not None:
        axes.set_ylim(top=(1.2 + 0.2 * math.ceil(len(labels) / 3)) * top)
        axes.legend(frameon=False, fontsize=8, ncols=3, loc="upper center")


def forest(summary: pd.DataFrame, level: float = 0.95) -> figures.Figure:
    """Medians and intervals of a vector's elements: each by name, or all as a band and the ends."""
    name = figures.text(summary["variable"].iloc[0])
    ranked = summary.sort_values("median", ascending=False, kind="stable")
    title = f"Posterior medians of {name}, with {100 * level:g}% equal-tailed intervals"
    if len(ranked) <= NAMED_ROWS:
        figure, axes = figures.subplots(title=title, height=1.4 + 0.22 * len(ranked))
        _named_rows(axes, ranked, np.arange(len(ranked)), name)
        return figure
    figure, (band, ends) = figures.subplots(1, 2, title=title, height=5.4, sharex=True)
    shown = ranked.iloc[np.unique(np.linspace(0, len(ranked) - 1, BANDS).round().astype(int))]
    rank = np.linspace(1, len(ranked), len(shown))
    width = np.clip(200 / len(shown), 0.2, 1.5)
    band.hlines(rank, shown["lower"], shown["upper"], color=figures.SKY, linewidth=width)
    band.plot(shown["median"], rank, color=figures.BLUE)
    which = "All" if len(shown) == len(ranked) else f"{len(shown):,} evenly spaced, of"
    band.set_title(f"{which} {len(ranked):,}", fontsize=10)
    band.set(xlabel=name, ylabel="rank", ylim=(1.01 * len(ranked), 1 - 0.01 * len(ranked)))
    places = np.arange(2 * EXTREMES) + np.repeat([0, 1], EXTREMES)
    _named_rows(ends, pd.concat([ranked.head(EXTREMES), ranked.tail(EXTREMES)]), places, name, 22)
    ends.axhline(EXTREMES, color=figures.GREY, linewidth=0.6, linestyle=":")
    ends.set_title(f"The {EXTREMES} highest and lowest", fontsize=10)
    return figure


def _named_rows(axes: Any, rows: pd.DataFrame, places: Array, name: str, width: int = 32) -> None:
    axes.hlines(places, rows["lower"], rows["upper"], color=figures.SKY, linewidth=2)
    axes.plot(rows["median"], places, "o", color=figures.BLUE, markersize=4)
    axes.set_yticks(places, [figures.text(label, width) for label in rows["label"]])
    axes.set(xlabel=name, ylim=(places[-1] + 0.7, -0.7))
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=5)
    if rows["lower"].min() < 0 < rows["upper"].max():
        axes.axvline(0, color=figures.GREY, linewidth=0.8, zorder=0)


def contour_pair(posterior: "Posterior") -> tuple[str, str] | None:
    """The first two scalars whose joint density is a marginal times a conditional, if any."""
    for name, variable in posterior.variables.items():
        scalars = not any(posterior.variables[each].dims for each in (name, *variable.given))
        if scalars and variable.conditional is not None and len(variable.given) == 1:
            return name, variable.given[0]
    return None


def contours(posterior: "Posterior", draws: Mapping[Any, Any] | None = None) -> figures.Figure:
    """Highest-density regions of two variables, on the scales of the axes."""
    if (pair := contour_pair(posterior)) is None:
        raise InputError("Contours need two dependent scalar variables, which this model lacks.")
    across, up = (Span.of(posterior[name].distribution) for name in pair)
    x, y = across.points(120), up.points(120)[:, None]
    inner = posterior.factor(pair[0], {pair[1]: y}).logpdf(np.broadcast_to(x, (y.size, x.size)))
    density = across.height(x, inner) * up.height(y, posterior[pair[1]].distribution.logpdf(y))
    cell = math.prod(np.ptp(np.log(s[:2]) if s.log else s[:2]) / 120 for s in (across, up))
    falling = np.sort(density, axis=None)[::-1]
    mass = np.cumsum(falling) * cell
    shares = [share for share in CONTOURS if share < mass[-1]]
    heights = falling[np.searchsorted(mass, shares)]
    title = "Exact joint posterior" + (" (contours) over the draws (dots)" if draws else "")
    figure, axes = figures.subplots(title=title, height=4.4)
    if draws:
        dots = (np.ravel(draws[name])[:: max(np.size(draws[name]) // 4000, 1)] for name in pair)
        axes.plot(*dots, ".", color=figures.SKY, markersize=2, alpha=0.35, zorder=0)
    across.apply(axes.xaxis)
    up.apply(axes.yaxis)
    lines = axes.contour(x, y.ravel(), density, heights, colors=figures.BLUE, linewidths=1.2)
    axes.clabel(
        lines,
        fmt={h: f"{s:.0%}" for h, s in zip(heights, shares, strict=True)},
        fontsize=8,
        colors=figures.INK,
    )
    axes.set(xlabel=pair[0], ylabel=pair[1])
    return figure


def split(posterior: "Posterior", only: str | None = None) -> tuple[list[str], list[str]]:
    """The variables that a density panel can show, and those that a forest can."""
    sizes = {
        name: 0 if variable.labels is None else len(variable.labels)
        for name, variable in posterior.variables.items()
        if only in (None, name)
    }
    panels = [name for name in sizes if not sizes[name] or _can_overlay(posterior[name])]
    return panels, [name for name in sizes if sizes[name]]


def _can_overlay(vector: "Marginal") -> bool:
    """Whether a vector's elements are few, and alike enough in width to share an axis."""
    if vector.labels is None or len(vector.labels) > OVERLAID:
        return False
    widths = np.ptp(vector.distribution.ppf(np.array([[0.05], [0.95]])), axis=0)
    return bool(widths.max() <= 25 * widths.min())


def plot_marginal(marginal: "Marginal") -> figures.Figure:
    if marginal.labels is None or _can_overlay(marginal):
        return densities([marginal], title=marginal.title)
    return forest(marginal.summary())


def plot_posterior(posterior: "Posterior") -> figures.Figure:
    panels, vectors = split(posterior)
    if panels:
        return densities([posterior[name] for name in panels])
    return plot_marginal(posterior[vectors[0]])
