"""What the importance sampler needs to know of a posterior, and how it declines one."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np

from veribayes.arrays import Array
from veribayes.errors import NumericalError


class Obstacle(StrEnum):
    """What kind of thing stands in the way of a reference."""

    UNSUPPORTED = "unsupported"  # discrete variables, no gradient, too many parameters
    NOT_FINITE = "not finite"
    IMPROPER = "improper"
    UNEVEN_WEIGHTS = "uneven weights"
    TIME = "time"


class NoReferenceError(NumericalError):
    """No reference could be certified. `reason` says why, as a clause in plain words."""

    def __init__(self, obstacle: Obstacle, reason: str) -> None:
        super().__init__(obstacle, reason)
        self.obstacle, self.reason = obstacle, reason

    def __str__(self) -> str:
        return f"No reference could be certified: {self.reason}."


@dataclass(frozen=True)
class Budget:
    """A time limit, which runs from when it is made."""

    seconds: float = math.inf
    start: float = field(default_factory=time.monotonic)

    @property
    def spent(self) -> float:
        return time.monotonic() - self.start

    def require(self, seconds: float = 0.0) -> None:
        """Give up unless so much time is left."""
        if self.spent + seconds > self.seconds:
            raise NoReferenceError(
                Obstacle.TIME, f"it needs more than the time budget of {self.seconds:g} seconds"
            )


@dataclass(frozen=True)
class Target:
    """A density on the whole of a space, known up to its integral.

    Attributes
    ----------
    log_density
        Takes points shaped (point, dimension), and gives -inf where the density is zero and NaN
        where it cannot be computed. It is smooth, and has no randomness.
    weigh
        Where `log_density` is an approximation, such as Laplace's: takes points and a generator,
        and gives the log of an unbiased estimate of the true density. The result rests on this.
    with_gradient
        Takes one point, and gives `log_density` and its gradient, in place of differences.
    """

    log_density: Callable[[Array], Array]
    weigh: Callable[[Array, np.random.Generator], Array] | None = None
    with_gradient: Callable[[Array], tuple[float, Array]] | None = None

    def estimate(self, points: Array, rng: np.random.Generator) -> Array:
        """The log density that weights are made of."""
        return self.weigh(points, rng) if self.weigh else self.log_density(points)
