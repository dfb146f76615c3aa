"""Benjamini and Hochberg's procedure, on the p-values of some or all of the `tests` made."""

import numpy as np

from veribayes.arrays import Array

USUAL_CUTOFFS = (0.001, 0.01, 0.05, 0.1)


def step_up(p: Array, ordered: Array, q: float, tests: int) -> Array:
    """Reject the k smallest p-values, for the largest k at which the k-th is at most kq/tests.

    `ordered` is `p`, sorted.
    """
    q *= 1 + 1e-15  # a p-value on the line is rejected, however the product rounds
    candidates = ordered[: ordered.searchsorted(q, "right")]
    (passing,) = (candidates <= q * np.arange(1, len(candidates) + 1) / tests).nonzero()
    return np.asarray(p <= (candidates[passing[-1]] if len(passing) else -1))


def adjust(p: Array, ordered: Array, tests: int) -> Array:
    """The least level at which `step_up` rejects each p-value."""
    scaled = ordered * (tests / np.arange(1.0, len(p) + 1))
    scaled[-1] = min(scaled[-1], 1)
    adjusted = np.empty(len(p))
    adjusted[p.argsort()] = np.minimum.accumulate(scaled[::-1])[::-1]
    return adjusted


def looks_filtered(p: Array) -> bool:
    """Whether the p-values crowd up to a small value and stop, as if the others had been removed.

    Where every effect is real, they thin out towards their largest instead.

    >>> looks_filtered(np.linspace(0.001, 0.049, 30)), looks_filtered(0.1 ** np.arange(2, 32))
    (True, False)
    """
    largest = p.max()
    if largest > 0.25:
        return False
    crowd = len(np.unique(p[p > largest / 2]))
    at_a_cutoff = any(0.8 * cutoff < largest <= cutoff for cutoff in USUAL_CUTOFFS)
    return crowd >= (5 if at_a_cutoff else 12)
