"""The look that all plots share. Import this inside `plot` methods: it loads matplotlib."""

import io
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, TypedDict, Unpack

import matplotlib.figure
from matplotlib import ticker
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from veribayes.display.blocks import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#d55e00",
    "#cc79a7",
    "#56b4e9",
)
GREY = "#80868d"
INK = "#24292f"
NAMED_ROWS = "named-rows"  # the id of axes that `name_rows` has labelled


class Figure(matplotlib.figure.Figure):
    """A figure that a notebook shows without pyplot, so that nothing has to be closed."""

    for_phone: "Callable[[], Figure] | None" = None  # where `phone.narrowed` would not do

    def _repr_png_(self) -> bytes:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


class Grid(TypedDict, total=False):
    """How the axes of a figure relate, as in `pyplot.subplots`."""

    sharex: bool
    sharey: bool
    squeeze: bool
    width_ratios: Sequence[float]
    height_ratios: Sequence[float]


def subplots(
    rows: int = 1,
    columns: int = 1,
    *,
    title: str = "",
    width: float = 7.0,
    height: float | None = None,
    **options: Unpack[Grid],
) -> tuple[Figure, Any]:  # matplotlib gives its axes no type, as their shape varies
    """A styled figure and its axes, as from `pyplot.subplots`. Sizes are in inches.

    Pass users' labels through `text` before they go into the title or anywhere else.

    >>> figure, axes = subplots(title="Posterior of the rate")
    >>> _ = axes.plot([0, 1], [0, 2], label=text("$5 off"))
    """
    figure = Figure(figsize=(width, height or 1.2 + 2.4 * rows), dpi=100, layout="constrained")
    if title:
        figure.suptitle(title, fontsize=11, color=INK, wrap=True)
    grid = figure.subplots(rows, columns, **options)
    for axes in figure.axes:
        axes.set_prop_cycle(color=COLOURS)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[:].set_color(GREY)
        axes.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=9)
        axes.xaxis.set_major_locator(SpacedTicks())
        for words in (axes.xaxis.label, axes.yaxis.label, axes.title):
            words.set_wrap(True)
    return figure, grid


def name_rows(axes: Axes, places: ArrayLike, names: Iterable[object]) -> None:
    """Put users' names on the y axis, the first at the top, and widen the figure for long ones."""
    shown = [text(name, 60) for name in names]
    axes.set_yticks(places, shown)
    if figure := axes.get_figure(root=True):
        figure.set_figwidth(figure.get_figwidth() + 0.05 * max(max(map(len, shown)) - 24, 0))
    axes.set(ylim=(axes.get_yticks().max() + 0.7, -0.7), gid=NAMED_ROWS)
    axes.tick_params(axis="y", length=0)


def legend_below(figure: matplotlib.figure.Figure) -> None:
    """One legend for all the panels, in as many columns as fit, with room made for it."""
    marks = [mark for axes in figure.axes for mark in axes.get_legend_handles_labels()[0]]
    labelled = {str(mark.get_label()): mark for mark in marks}
    if not labelled:
        return
    columns = max(int(13 * figure.get_figwidth()) // (max(map(len, labelled)) + 6), 1)
    place: Final = "outside lower center"
    figure.legend(labelled.values(), labelled, loc=place, ncols=columns, frameon=False, fontsize=9)
    figure.set_figheight(figure.get_figheight() + 0.18 * ((len(labelled) - 1) // columns))


class SpacedTicks(ticker.MaxNLocator):
    """As many round numbers as fit along an x axis without touching."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        room = 3 * self.axis.get_tick_space()  # type: ignore[union-attr]  # in text heights
        for bins in range(8, 1, -1):
            self.set_params(nbins=bins, steps=[1, 2, 2.5, 5, 10])
            ticks = super().tick_values(vmin, vmax)
            if (len(ticks) - 2) * (0.65 * max(len(f"{tick:.6g}") for tick in ticks) + 2) <= room:
                break
        return ticks


def ratio_axis(axes: Axes) -> None:
    """Make the x axis logarithmic, with ticks in plain numbers such as 0.5, 1 and 2."""
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(_RatioTicks())
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(ticker.NullLocator())


class _RatioTicks(ticker.LogLocator):
    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        if vmax < 4 * vmin:
            return ticker.MaxNLocator(4, steps=[1, 2, 5]).tick_values(vmin, vmax)
        steps = (1, 2, 5) if vmax < 300 * vmin else (1,)
        return ticker.LogLocator(subs=steps, numticks=6).tick_values(vmin, vmax)


def text(label: object, width: int = 48) -> str:
    r"""A user's label as matplotlib must get it to show it as typed, cut to `width` characters.

    >>> print(text("$5 or $10"), text("a rather long name for a school", 12))
    \$5 or \$10 a rath…chool
    """
    shown = printable(label)
    if len(shown) > width:
        shown = f"{shown[: width // 2]}…{shown[-((width - 1) // 2) :]}"
    # A legend leaves out labels that begin with an underscore.
    return (" " if shown.startswith("_") else "") + shown.replace("$", r"\$")
