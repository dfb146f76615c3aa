"""Estimates as a reader wants them: rounded to what their intervals can tell."""

import math

from veribayes.display.result import format_number


def rounded(
    value: float, lower: float, upper: float, *, percent: bool = False, signed: bool = False
) -> list[str]:
    """An estimate and the ends of its interval, with two or three digits of the width.

    >>> rounded(1e-17, -0.0284, 0.0284, percent=True, signed=True)
    ['0.0%', '-2.8%', '+2.8%']
    >>> rounded(1520.44, 1310.2, 1748.9)
    ['1,520', '1,310', '1,749']
    """
    factor, unit = (100, "%") if percent else (1, "")
    width = factor * (upper - lower)
    places = max(0, 1 - math.floor(math.log10(width / 3))) if 0 < width < math.inf else 0

    def text(number: float) -> str:
        if math.isnan(number):
            return "-"
        if places > 9 or abs(number) > 1e15:
            return format_number(number, width / 4) + unit
        return f"{'+' * (signed and round(number, places) > 0)}{number:z,.{places}f}{unit}"

    return [text(factor * float(number)) for number in (value, lower, upper)]


def bracketed(
    value: float, lower: float, upper: float, *, percent: bool = False, signed: bool = False
) -> str:
    """The same in one cell of a table: 15.1% [12.9%, 17.3%]."""
    if math.isnan(value):
        return "-"
    return "{} [{}, {}]".format(*rounded(value, lower, upper, percent=percent, signed=signed))
