"""A figure laid out again for a phone, on which a wide one would shrink past reading."""

import textwrap

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from veribayes.display import figures

WIDTH = 4.6  # inches: 9-point text is then 10 pixels high on a screen 390 wide
LINE = 0.16  # inches for a line of text
MARGINS = 1.0  # inches for the title, the x axis and a legend
NAME = 26  # characters in a line of a row's name


def narrowed(figure: Figure) -> Figure:
    """Changes `figure`: its panels go one above another, and its words on more lines."""
    if isinstance(figure, figures.Figure) and figure.for_phone:
        return figure.for_phone()
    panels, height = figure.axes, figure.get_figheight()
    rows, columns = panels[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    names = [_wrap_names(axes) for axes in panels]
    panel = max((height - MARGINS) / rows, LINE * max(names))
    share_names = names[0] and panels[0].get_shared_y_axes().joined(panels[0], panels[-1])
    if columns > 1 and not share_names:
        _stack(figure)
        rows, columns, panel = len(panels), 1, max(min(panel, 2.6), LINE * max(names))
    characters = (32 if any(names) else 48) // columns
    lines = max(_wrap(axes.xaxis.label, characters) for axes in panels)
    lines += sum(_wrap(title, int(10.5 * WIDTH)) for title in figure.texts)
    figure.set_figwidth(WIDTH)
    if figure.legends:
        figure.legends.clear()
        lines += figures.legend_below(figure)
    figure.set_figheight(MARGINS + rows * panel + LINE * (lines - 2))
    return figure


def _stack(figure: Figure) -> None:
    grid = figure.add_gridspec(len(figure.axes), 1)
    for row, axes in enumerate(figure.axes):
        axes.set_subplotspec(grid[row, 0])
        axes.tick_params(labelleft=True, labelbottom=True)


def _wrap(words: Text, characters: int) -> int:
    """Returns the number of lines."""
    lines = textwrap.wrap(words.get_text(), characters, break_long_words=False)
    words.set_text("\n".join(lines))
    return len(lines)


def _wrap_names(axes: Axes) -> int:
    """Returns the lines of height that the named rows need: none if the y axis has numbers."""
    if axes.get_gid() != figures.NAMED_ROWS or not axes.get_yticklabels():
        return 0
    names = [textwrap.wrap(label.get_text(), NAME) for label in axes.get_yticklabels()]
    axes.set_yticks(axes.get_yticks(), ["\n".join(lines) for lines in names], linespacing=1)
    top, bottom = axes.get_ylim()
    return round(abs(top - bottom) * max(map(len, names))) + 2
