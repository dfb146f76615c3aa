"""What a model tells its critics: which values it expects to follow which distribution."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from veribayes.analytic.distributions import Distribution
from veribayes.arrays import Array

# How data can depart from a model. "shape" is skew, tails and outliers about the right moments.
type Departure = Literal["location", "spread", "uneven spread", "shape"]

BUDGET = 60_000  # values to test, over all draws; past it, one draw is used


class Layer(NamedTuple):
    """By posterior draw, `values` follow `distribution`. `name_of` names one by its position."""

    distribution: Distribution
    values: Array
    name_of: Callable[[int], str]
