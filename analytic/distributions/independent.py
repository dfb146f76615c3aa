"""Independent variables compared by quadrature: their difference, their ratio and the largest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from veribayes.analytic.distributions.continuous import Distribution, Shape
from veribayes.analytic.numerics.unimodal import panels
from veribayes.arrays import Array

ORDER = 10
LEVELS = special.ndtr(np.arange(-7, 7.1, 0.5))  # of the quantiles at which panels end


@dataclass(frozen=True, eq=False)
class Difference(Distribution):
    """`arm` minus `control`, two independent scalars.

    Of two Student variables, this is the Behrens-Fisher distribution.

    >>> from veribayes.analytic.distributions import Normal
    >>> float(Difference(Normal(5, 3), Normal(1, 4)).ppf(0.975).round(6))
    13.79982
    """

    arm: Distribution
    control: Distribution
    error = 1e-8

    def logpdf(self, x: ArrayLike) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.vectorize(self._pdf, [float])(x)))

    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(np.vectorize(self._cdf, [float])(x))

    def ppf(self, q: ArrayLike) -> Array:
        return np.asarray(np.vectorize(self._ppf, [float])(q))

    def mean(self) -> Array:
        return np.asarray(self.arm.mean() - self.control.mean())

    def var(self) -> Array:
        return np.asarray(self.arm.var() + self.control.var())

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return np.asarray(self.arm.sample(rng, shape) - self.control.sample(rng, shape))

    def ratio_ppf(self, q: float) -> float:
        """A quantile of arm / control, for a control that is all but sure to be positive."""
        return _root(lambda ratio: self._cdf(0.0, ratio) - q, *self._ratio_bounds(q))

    @cached_property
    def _breaks(self) -> tuple[Array, Array]:
        return self.arm.ppf(LEVELS), self.control.ppf(LEVELS)

    def _rule(self, shift: float, factor: float) -> tuple[Array, Array]:
        """Nodes of shift + factor · control and their probabilities, fine enough for both."""
        arm, control = self._breaks
        carried = np.clip((arm - shift) / (factor or 1), control[0], control[-1])
        nodes, weights = panels(np.union1d(control, carried), ORDER)
        weights = weights * np.exp(self.control.logpdf(nodes))
        return shift + factor * nodes, weights / weights.sum()

    def _cdf(self, shift: float, factor: float = 1.0) -> float:
        """P(arm ≤ shift + factor · control)."""
        nodes, weights = self._rule(shift, factor)
        return float(np.clip(weights @ self.arm.cdf(nodes), 0, 1))

    def _pdf(self, shift: float) -> float:
        nodes, weights = self._rule(shift, 1.0)
        with np.errstate(invalid="ignore"):
            return float(weights @ np.exp(self.arm.logpdf(nodes)))

    def _extremes(self, q: float) -> tuple[Array, Array]:
        """Values of the arm and the control whose contrasts lie below and above its quantile."""
        levels = np.array([q / 4, (3 + q) / 4])
        return self.arm.ppf(levels), self.control.ppf(1 - levels)

    def _ppf(self, q: float) -> float:
        if q in (0, 1):
            return self.support[int(q)]
        arm, control = self._extremes(q)
        return _root(lambda shift: self._cdf(shift) - q, *(arm - control))

    def _ratio_bounds(self, q: float) -> tuple[float, float]:
        arm, control = self._extremes(q)
        ratios = arm[:, None] / control
        return ratios.min(), ratios.max()


def largest(parts: Sequence[Distribution], sign: int = 1) -> tuple[Array, Array]:
    """For independent scalars: P(largest), and E(largest - this one). With sign -1, smallest."""
    nodes, weights = panels(np.unique([part.ppf(LEVELS) for part in parts]), ORDER)
    below = np.array([part.cdf(nodes) for part in parts])
    beaten = np.clip(below if sign > 0 else 1 - below, 1e-300, 1)
    all_beaten = beaten.prod(axis=0)
    density = np.exp([part.logpdf(nodes) for part in parts])
    p_best = (density * (all_beaten / beaten)) @ weights
    return p_best / p_best.sum(), (beaten - all_beaten) @ weights


def _root(function: Callable[[float], float], lower: float, upper: float) -> float:
    from scipy.optimize import brentq

    return float(brentq(function, lower, upper, xtol=1e-12 * (upper - lower)))
