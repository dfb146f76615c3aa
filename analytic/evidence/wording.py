"""Estimates as a reader wants them: rounded to what their intervals can tell."""

import math

import numpy as np

from veribayes.arrays import Array
from veribayes.display.blocks import format_number


def rounded(
    value: float, lower: float, upper: float, *, percent: bool = False, signed: bool = False
) -> list[str]:
    """An estimate and the ends of its interval, with two or three digits of the width.

    >>> rounded(1e-17, -0.0284, 0.0284, percent=True, signed=True)
    ['0.0%', '-2.8%', '+2.8%']
    >>> rounded(1520.44, 1310.2, 1748.9)
    ['1,520', '1,310', '1,749']
    """
    return [_text(number, upper - lower, percent, signed) for number in (value, lower, upper)]


def bracketed(
    value: float, lower: float, upper: float, *, percent: bool = False, signed: bool = False
) -> str:
    """The same in one cell of a table: 15.1% [12.9%, 17.3%]."""
    return bracketed_rows(np.array([[value, lower, upper]]), percent=percent, signed=signed)[0]


def bracketed_rows(rows: Array, *, percent: bool = False, signed: bool = False) -> list[str]:
    """A column of such cells, all with the decimals of the narrowest interval."""
    width = np.fmin.reduce(rows[:, 2] - rows[:, 1])
    cells = ([_text(number, width, percent, signed) for number in row] for row in rows)
    return ["-" if cell[0] == "-" else "{} [{}, {}]".format(*cell) for cell in cells]


def _text(number: float, width: float, percent: bool, signed: bool) -> str:
    if math.isnan(number):
        return "-"
    factor, unit = (100, "%") if percent else (1, "")
    number, width = factor * float(number), factor * width
    places = max(0, 1 - math.floor(math.log10(width / 3))) if 0 < width < math.inf else 0
    if places > 9 or abs(number) > 1e15:
        return format_number(0 if abs(number) < width / 1000 else number, width / 4) + unit
    sign = "+" if signed and round(number, places) > 0 else ""
    return f"{sign}{number:z,.{places}f}{unit}"
