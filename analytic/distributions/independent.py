"""Independent variables compared by quadrature: their difference, their ratio and the largest."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from veribayes.analytic.distributions.base import Distribution, Shape
from veribayes.analytic.numerics.panels import panels
from veribayes.arrays import Array

ORDER = 10
LEVELS = special.ndtr(np.arange(-7, 7.1, 0.5))  # of the quantiles at which panels end


@dataclass(frozen=True, eq=False)
class _Pair(Distribution):
    """A contrast of two independent scalars, which is x where arm = shift + factor · control."""

    arm: Distribution
    control: Distribution
    error = 1e-8

    @abstractmethod
    def _line(self, x: float) -> tuple[float, float]:
        """The shift and the factor."""

    @abstractmethod
    def _slope(self, control: Array) -> Array | float:
        """How fast the arm changes with x."""

    def logpdf(self, x: Array | float) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(np.vectorize(self._pdf, [float])(x))

    def cdf(self, x: Array | float) -> Array:
        return np.vectorize(self._cdf, [float])(x)

    @cached_property
    def _breaks(self) -> tuple[Array, Array]:
        return self.arm.ppf(LEVELS), self.control.ppf(LEVELS)

    def _rule(self, x: float) -> tuple[Array, Array, Array]:
        """Values of the control that resolve both, their probabilities, and the arm's values."""
        (arm, control), (shift, factor) = self._breaks, self._line(x)
        carried = np.clip((arm - shift) / (factor or 1), control[0], control[-1])
        nodes, weights = panels(np.union1d(control, carried), ORDER)
        weights = weights * np.exp(self.control.logpdf(nodes))
        return nodes, weights / weights.sum(), shift + factor * nodes

    def _cdf(self, x: float) -> float:
        if np.isinf(x):
            return float(x > 0)
        _, weights, arm = self._rule(x)
        return float(np.clip(weights @ self.arm.cdf(arm), 0, 1))

    def _pdf(self, x: float) -> float:
        control, weights, arm = self._rule(x)
        return float(weights @ (np.exp(self.arm.logpdf(arm)) * self._slope(control)))

    def _middles(self) -> tuple[Array, Array]:
        """The medians of the arm and the control, and their rough widths."""
        lower, median, upper = np.transpose(
            [part.ppf(np.array([0.16, 0.5, 0.84])) for part in (self.arm, self.control)]
        )
        return median, (upper - lower) / 2


class Difference(_Pair):
    """`arm` minus `control`. Of two Student variables, this is the Behrens-Fisher distribution.

    >>> from veribayes.analytic.distributions import Normal
    >>> float(Difference(Normal(5, 3), Normal(1, 4)).ppf(0.975).round(6))
    13.79982
    """

    def mean(self) -> Array:
        return self.arm.mean() - self.control.mean()

    def var(self) -> Array:
        return self.arm.var() + self.control.var()

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.arm.sample(rng, shape) - self.control.sample(rng, shape)

    def bulk(self) -> tuple[Array, Array]:
        (arm, control), widths = self._middles()
        return arm - control, np.hypot(*widths)

    def _line(self, x: float) -> tuple[float, float]:
        return x, 1.0

    def _slope(self, control: Array) -> float:
        return 1.0


class Lift(_Pair):
    """`arm` / `control` - 1, for a control that is all but sure to be positive.

    It may come near zero all the same, so the moments are taken not to exist.
    """

    def mean(self) -> Array:
        return np.array(np.nan)

    def var(self) -> Array:
        return np.array(np.inf)

    def bulk(self) -> tuple[Array, Array]:
        (arm, control), (arm_width, control_width) = self._middles()
        return arm / control - 1, np.hypot(arm_width, control_width * arm / control) / control

    def _line(self, x: float) -> tuple[float, float]:
        return 0.0, 1 + x

    def _slope(self, control: Array) -> Array:
        return abs(control)


def largest(parts: Sequence[Distribution], sign: int = 1) -> tuple[Array, Array]:
    """For independent scalars: P(largest), and E(largest - this one). With sign -1, smallest."""
    nodes, weights = panels(np.unique([part.ppf(LEVELS) for part in parts]), ORDER)
    below = np.array([part.cdf(nodes) for part in parts])
    beaten = np.clip(below if sign > 0 else 1 - below, 1e-300, 1)
    all_beaten = beaten.prod(axis=0)
    density = np.exp([part.logpdf(nodes) for part in parts])
    p_best = (density * (all_beaten / beaten)) @ weights
    return p_best / p_best.sum(), (beaten - all_beaten) @ weights
