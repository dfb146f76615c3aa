"""Maps that carry a bounded or heavy-tailed variable to the line, where it is integrated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from veribayes.arrays import Array


@dataclass(frozen=True)
class Link:
    """An increasing map from a variable's support to the whole line."""

    support: tuple[float, float]
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    log_slope: Callable[[Array], Array]  # of the inverse
    limits: tuple[float, float] = (-np.inf, np.inf)  # beyond them, doubles round to a bound

    def to_line(self, x: ArrayLike) -> Array:
        """The forward map, with values beyond the support at ±inf."""
        with np.errstate(divide="ignore"):
            return self.forward(np.clip(x, *self.support))


def _log_expit_slope(y: Array) -> Array:
    return special.log_expit(y) + special.log_expit(-y)


IDENTITY = Link((-np.inf, np.inf), np.asarray, np.asarray, np.zeros_like)
LOG = Link((0.0, np.inf), np.log, np.exp, np.asarray, (-700, 700))
LOGIT = Link((0.0, 1.0), special.logit, special.expit, _log_expit_slope, (-700, 37))


def between(lower: float, upper: float) -> Link:
    """The link of a variable that is bounded on one side or both."""
    if upper == np.inf:
        return Link(
            (lower, upper), lambda x: np.log(x - lower), lambda y: lower + np.exp(y), np.asarray
        )
    if lower == -np.inf:
        return Link(
            (lower, upper), lambda x: -np.log(upper - x), lambda y: upper - np.exp(-y), np.negative
        )
    return Link(
        (lower, upper),
        lambda x: np.log(abs((x - lower) / (upper - x))),
        lambda y: lower * special.expit(-y) + upper * special.expit(y),
        lambda y: np.log(upper - lower) + _log_expit_slope(y),
    )


def heavy_tailed(centre: float, unit: float) -> Link:
    """The link of an unbounded variable whose tails fall as powers."""
    return Link(
        (-np.inf, np.inf),
        lambda x: np.arcsinh((x - centre) / unit),
        lambda y: centre + unit * np.sinh(y),
        lambda y: np.log(unit / 2) + np.logaddexp(y, -y),
    )
