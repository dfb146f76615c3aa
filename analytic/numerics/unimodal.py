"""Many one-dimensional integrals at once, on the log scale, of functions with a single peak."""

from collections.abc import Callable

import numpy as np

from veribayes.analytic.numerics.panels import panels
from veribayes.arrays import Array

NEGLIGIBLE = 40.0  # this far below its peak, in logs, an integrand adds nothing to a double
_SCAN = np.linspace(0, 1, 25)
_PANELS = np.array([0, 1 / 9, 1 / 3, 1])  # from the peak outwards


def log_sum(logs: Array, weights: Array | float) -> Array:
    """log Σ weights·exp(logs) along the last axis."""
    peak = logs.max(axis=-1, keepdims=True)
    return np.log((np.exp(logs - peak) * weights).sum(axis=-1)) + peak[..., 0]


def bracket(log_f: Callable[[Array], Array], lower: Array, upper: Array) -> tuple[Array, ...]:
    """The lower end, the rough peak and the upper end of the range where each function counts."""
    lower, upper = np.broadcast_arrays(np.asarray(lower)[..., None], np.asarray(upper)[..., None])
    while True:
        x = lower + (upper - lower) * _SCAN
        logs = log_f(x)
        matters = logs >= logs.max(axis=-1, keepdims=True) - NEGLIGIBLE
        first = np.maximum(matters.argmax(axis=-1) - 1, 0)
        last = np.minimum(len(_SCAN) - matters[..., ::-1].argmax(axis=-1), len(_SCAN) - 1)
        width = upper - lower
        lower, peak, upper = (
            np.take_along_axis(x, at[..., None], -1) for at in (first, logs.argmax(axis=-1), last)
        )
        if not (upper - lower < width / 2).any():
            return lower[..., 0], peak[..., 0], upper[..., 0]


def log_integral(log_f: Callable[[Array], Array], lower: Array, upper: Array) -> Array:
    """The log of each integral of exp(log_f) from `lower` to `upper`.

    `log_f` takes points along an added last axis and must be smooth, with one peak.

    >>> log_integral(lambda x: 1000 - x, np.array([0.0, 5.0]), np.array(1e9)).round(9)
    array([1000.,  995.])
    """
    lower, peak, upper = (end[..., None] for end in bracket(log_f, lower, upper))
    left, right = peak + (lower - peak) * np.flip(_PANELS[1:]), peak + (upper - peak) * _PANELS
    x, weights = panels(np.concatenate([left, right], axis=-1), 16)
    return log_sum(log_f(x), weights)
