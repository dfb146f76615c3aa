"""P-values as programs and papers print them: <0.001, or as -log10 p."""

import re

import polars as pl

LOG_NAME = re.compile(r"(?i)(?:neg|minus|m)?log10p(?:val(?:ue)?)?|lp|p(?:val(?:ue)?)?m?log10")
BELOW = r"^\s*(?:[pP]\s*)?(?:<=?|≤)\s*"
ABOVE = r"^\s*(?:[pP]\s*)?(?:>=?|≥)\s*[0-9.,]+\s*$"
SMALLEST = 1e-300


def is_logarithmic(name: str) -> bool:
    """Whether a column's name says that it holds the logarithms of p-values.

    >>> [is_logarithmic(name) for name in ("LOG10P", "-log10(p-value)", "p")]
    [True, True, False]
    """
    return bool(LOG_NAME.fullmatch(re.sub(r"[\W_]", "", name)))


def is_censored(cells: pl.Series) -> pl.Series:
    return cells.str.contains(f"{BELOW}|{ABOVE}").fill_null(False)


def at_upper_bounds(cells: pl.Series) -> pl.Series:
    """Each censored p-value as the largest that it can be, which claims no false discovery."""
    return cells.str.replace(BELOW, "").str.replace(ABOVE, "1")


def from_logarithms(values: pl.Series) -> pl.Series:
    """No p-value is above 1, so log10 p and -log10 p can be read alike."""
    return (10.0 ** -values.abs()).clip(SMALLEST)
