"""Bayes factors, probabilities and estimates, rounded as a reader wants them."""

import math

import numpy as np

from veribayes.arrays import Array
from veribayes.display.blocks import format_number


def format_factor(log_bf: float) -> str:
    """A Bayes factor of any size, from its log.

    >>> format_factor(1.0), format_factor(973.326907), format_factor(921.03403)
    ('2.718', '5.135e+422', '1.000e+400')
    """
    if abs(log_bf) < 700:
        return format_number(math.exp(log_bf))
    exponent, fraction = divmod(log_bf / math.log(10), 1)
    digits, _, carry = f"{10**fraction:.3e}".partition("e")  # 9.9999 rounds to 1.000e+01
    return f"{digits}e{exponent + int(carry):+.0f}"


def format_percent(probability: float) -> str:
    """A probability that never rounds to a certainty.

    >>> format_percent(0.96279), format_percent(0.00077), format_percent(1 - 1e-9)
    ('96.3%', '0.08%', '>99.99%')
    """
    nearest = min(probability, 1 - probability)
    if nearest < 1e-4:
        return "<0.01%" if probability < 0.5 else ">99.99%"
    return f"{probability:.{2 if nearest < 0.01 else 1}%}"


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
