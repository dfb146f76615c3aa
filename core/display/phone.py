"""A figure laid out again for a phone, on which a wide one would shrink past reading."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from veribayes.display import figures

WIDTH = 4.6  # inches: 9-point text is then 10 pixels high on a screen 390 wide
LINE = 0.15  # inches for a line of text
MARGINS = 1.0  # inches for the title, the x axis and a legend
PANEL = 2.4  # inches at most for one of several panels, unless it has named rows
ALONE = 3.4  # and for one that stands alone
NAME = 27  # characters in a line of a row's name


def narrowed(figure: Figure) -> Figure:
    """Changes `figure`: its panels go one above another, and its words on more lines."""
    if isinstance(figure, figures.Figure) and figure.for_phone:
        return figure.for_phone()
    first, *others = panels = figure.axes
    rows = len({round(axes.get_position().y1, 1) for axes in panels})
    height = (figure.get_figheight() - MARGINS) / rows
    named = [_wrap_names(axes) for axes in panels]
    if not others or (named[0] and first.get_shared_y_axes().joined(first, others[0])):
        heights = [max(min(height, ALONE), named[0])]
        for axes in panels if others else ():
            axes.set_xlabel(textwrap.fill(axes.get_xlabel(), 14, break_long_words=False))
    else:
        heights = [max(min(height, PANEL), needed) for needed in named]
        grid = figure.add_gridspec(len(panels), 1, height_ratios=heights)
        for row, axes in enumerate(panels):
            axes.set_subplotspec(grid[row, 0])
            axes.tick_params(labelleft=True)
    title = LINE * (len(figure.get_suptitle()) // 45)
    figure.set_size_inches(WIDTH, MARGINS + title + sum(heights))
    if figure.legends:
        figure.legends.clear()
        figures.legend_below(figure)
    return figure


def _wrap_names(axes: Axes) -> float:
    """Returns the height that the named rows need: none if the y axis has numbers."""
    if axes.get_gid() != figures.NAMED_ROWS:
        return 0
    names = [textwrap.wrap(label.get_text(), NAME) for label in axes.get_yticklabels()]
    axes.set_yticks(axes.get_yticks(), ["\n".join(lines) for lines in names], linespacing=1)
    bottom, top = axes.get_ylim()
    return LINE * ((bottom - top) * max(map(len, names)) + 2)
