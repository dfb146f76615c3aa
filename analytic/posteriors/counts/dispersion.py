"""Whether the rows that were added up to each group's count vary more than chance allows."""

import numpy as np

from veribayes import inputs
from veribayes.analytic.posteriors.counts.batches import design_effect_of
from veribayes.arrays import Array
from veribayes.errors import InputError


def dispersion(counts: Array, sizes: Array, rows: Array, squares: Array, binomial: bool) -> float:
    """Pearson's χ² over its degrees of freedom, or 1 if the excess may be chance.

    Each group has its total count and size, its number of `rows`, and their sum of count² / size.

    >>> one = np.ones(1)  # a group of the counts 0, 0, 0 and 12
    >>> dispersion(12 * one, 4 * one, 4 * one, 144 * one, binomial=False)
    31.6
    """
    rates = counts / np.where(sizes > 0, sizes, 1)
    variances = rates * (1 - rates) if binomial else rates
    telling = (variances > 0) & (rows > 1)
    chi2 = np.sum((squares - counts * rates)[telling] / variances[telling])
    df = np.sum(rows[telling] - 1)
    return design_effect_of(np.array([chi2 / max(df, 1)]), np.array([df]))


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
        "The rows within a group seem to vary more than chance allows, so the counts' variance is "
        f"taken to be {dispersion:g} times as large. The intervals allow for that."
    ]
