"""Inner blocks that are Gaussian, or that a Gaussian at their mode serves as a proposal for."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.arrays import Array
from veribayes.validation.reference.blocks.block import Block, Conditionals
from veribayes.validation.reference.blocks.sparse import Layout


@dataclass(frozen=True, eq=False)
class Normals(Conditionals):
    """With `stretch`, each score z is drawn as sinh(stretch z) / stretch, for heavier tails."""

    layout: Layout
    factors: Array
    stretch: float

    def draws(self, uniforms: Array) -> tuple[Array, Array]:
        z = special.ndtri(uniforms)
        log_densities = np.log(self.pivots).sum(axis=1)[:, None] - (z * z + LOG_2PI).sum(axis=2) / 2
        if self.stretch:
            log_densities -= np.log(np.cosh(self.stretch * z)).sum(axis=2)
            z = np.sinh(self.stretch * z) / self.stretch
        return self.modes[:, None] + self.layout.solve_transposed(self.factors, z), log_densities

    def scores(self, inner: Array) -> Array:
        z = self.layout.times_transposed(self.factors, inner - self.modes)
        return np.arcsinh(self.stretch * z) / self.stretch if self.stretch else z


@dataclass(frozen=True, eq=False)
class GaussianBlock(Block):
    """The gradient is affine, so that its differences are the exact precision."""

    layout: Layout

    method: ClassVar[str] = "integrated out in closed form, as a Gaussian block"
    is_gaussian: ClassVar[bool] = True
    step: ClassVar[float] = 1.0  # of a difference, in `scales`
    most_precisions: ClassVar[int] = 1
    worst_tolerance: ClassVar[float] = 1e-5  # one step reaches the mode, so it is always taken

    @property
    def gradients(self) -> int:
        return int(self.layout.colours.max()) + 3

    @property
    def stretch(self) -> float:
        return 0.0

    def given(self, outer: Array, tolerance: float) -> Normals:
        tolerance = min(tolerance, self.worst_tolerance)
        modes = np.tile(self.origin[self.inner], (len(outer), 1))
        heights, slopes = self.evaluate(outer, modes)
        factors = np.full((len(outer), len(self.layout.rows)), np.nan)
        at = np.flatnonzero(np.isfinite(heights))
        for _ in range(self.most_precisions):
            factors[at] = self._factors(outer[at], modes[at], slopes[at])
            at = self._climb(at, outer, factors, modes, heights, slopes, tolerance)
            if not len(at):
                break
        distances = np.linalg.norm(self.layout.solve(factors, slopes), axis=1)
        heights[~(distances < 1)] = np.nan
        pivots = self.layout.diagonal(factors)
        return Normals(modes, heights, pivots, self.layout, factors, self.stretch)

    def _factors(self, outer: Array, inner: Array, slopes: Array) -> Array:
        colours, steps = self.layout.colours, self.step * self.scales
        moves = (colours == np.arange(colours.max() + 1)[:, None]) * steps
        _, moved = self.evaluate(outer, inner[:, None] + moves)
        return self.layout.factor(moved - slopes[:, None], steps)

    def _climb(
        self,
        at: Array,
        outer: Array,
        factors: Array,
        modes: Array,
        heights: Array,
        slopes: Array,
        tolerance: float,
    ) -> Array:
        """Newton's steps with fixed factors, in place. Gives the points that moved."""
        before = modes[at]
        climbing = at
        for _ in range(5):
            scores = self.layout.solve(factors[climbing], slopes[climbing])
            is_far = np.linalg.norm(scores, axis=1) > tolerance
            climbing, scores = climbing[is_far], scores[is_far]
            steps = self.layout.solve_transposed(factors[climbing], scores[:, None])[:, 0]
            trying = climbing
            for _ in range(12):
                if not len(trying):
                    break
                height, slope = self.evaluate(outer[trying], modes[trying] + steps)
                rose = height > heights[trying] - 1e-11 * abs(heights[trying])
                better = trying[rose]
                modes[better] += steps[rose]
                heights[better], slopes[better] = height[rose], slope[rose]
                trying, steps = trying[~rose], steps[~rose] / 4
            climbing = np.setdiff1d(climbing, trying)
            if not len(climbing):
                break
        return np.asarray(at[(modes[at] != before).any(axis=1)])


class LaplaceBlock(GaussianBlock):
    """Not Gaussian: the precision is taken anew until the mode stands still."""

    method = "drawn from Laplace's approximation and weighted"
    is_gaussian = False
    step = 1e-4
    most_precisions = 15
    worst_tolerance = np.inf

    @property
    def gradients(self) -> int:
        return 3 * super().gradients

    @property
    def stretch(self) -> float:
        return float(0.35 / len(self.inner) ** 0.25)
