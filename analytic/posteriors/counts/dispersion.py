"""By how much counts are discounted, as their rows may vary more than chance allows."""

import numpy as np
from scipy import special

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.errors import InputError

MATERIAL = 1.05  # a smaller design effect changes an interval by less than a fortieth


def design_effect(ratio: float, df: float, variance: float) -> float:
    """From the rows' variance over that of chance, its df, and one row's `variance` by chance.

    Few rows measure the `ratio` poorly, so it is raised by (t/z)², which gives the interval of a t
    test of the rows (Korn and Graubard). No test comes first: few rows would often pass it wrongly.

    >>> design_effect(1.0, 12, 100), design_effect(1.0, 1, 100), design_effect(1.0, 1, 2)
    (1.24, 42.0, 1.0)
    """
    student = ratio * (special.stdtrit(max(df, 1), 0.975) / special.ndtri(0.975)) ** 2
    # Rates whose cv is c give a ratio of about 1 + c² × variance: small counts can hide little.
    plausible = max(variance / 2, 1) * max(ratio, 1) ** 2
    one_event_left = variance * (df + 1)
    effect = max(ratio, min(student, plausible, one_event_left))
    return float(f"{effect:.3g}") if effect >= MATERIAL else 1.0


def dispersion(counts: Array, sizes: Array, rows: Array, squares: Array, binomial: bool) -> float:
    """The design effect, by Pearson's χ² within groups.

    Each group has its total count and size, its number of `rows`, and their sum of count² / size.

    >>> one = np.ones(1)  # a group of the counts 0, 0, 0 and 12
    >>> dispersion(12 * one, 4 * one, 4 * one, 144 * one, binomial=False)
    12.0
    """
    rates = counts / np.where(sizes > 0, sizes, 1)
    variances = rates * (1 - rates) if binomial else rates
    telling = (variances > 0) & (rows > 1)
    chi2 = np.sum((squares - counts * rates)[telling] / variances[telling])
    if not (df := np.sum(rows[telling] - 1)):
        return 1.0
    return design_effect(chi2 / df, df, (sizes * variances)[telling].sum() / rows[telling].sum())


def dispersion_of_rows(group: Array, counts: Array, sizes: Array, binomial: bool) -> float:
    """From each row's group number, count and size."""
    by_row = counts, sizes, sizes > 0, counts**2 / np.where(sizes > 0, sizes, 1)
    total, size, rows, squares = (np.bincount(group, column) for column in by_row)
    return dispersion(total, size, rows, squares, binomial)


def checked_dispersion(given: float) -> float:
    """A dispersion that a user states."""
    if (stated := inputs.number("dispersion", given)) < 1:
        raise InputError(f"dispersion must be at least 1, but is {stated:g}.")
    return stated


def dispersion_remarks(dispersion: float) -> list[str]:
    """The sentence that tells of a dispersion, if there is one."""
    if dispersion == 1:
        return []
    return [
        "The rows within a group may vary more than chance allows, so the counts' variance is "
        f"taken to be {dispersion:g} times as large. The intervals allow for that."
    ]
