"""The posterior of the scales: by quadrature for one or two, and else by importance sampling."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import combinations_with_replacement
from math import comb

import numpy as np
import scipy
from numpy.polynomial import chebyshev
from scipy import special

from veribayes.analytic.distributions import Distribution, Shape
from veribayes.analytic.importance.proposal import Proposal
from veribayes.analytic.importance.sampler import importance_sample
from veribayes.analytic.importance.target import Target
from veribayes.analytic.joint import Joint, WeightedPoints
from veribayes.analytic.mixed.algebra.system import SHARPEST
from veribayes.analytic.mixed.marginal import MarginalDensity
from veribayes.analytic.numerics.links import LOG
from veribayes.analytic.quadrature.density import integrate
from veribayes.arrays import Array
from veribayes.errors import NumericalError

STEP = 1 / 3
GRID = np.arange(-24, 25) * STEP  # of a trapezoid rule, which `_stretched` carries to ±55 sds
QUADRATURE_ERROR = 1e-4  # beyond it, importance sampling takes over
SAMPLING_ERROR = 0.01


@dataclass(frozen=True, eq=False)
class Integral:
    """The scales' posterior: weighted points, each variable's marginal, and draws."""

    points: Array
    weights: Array
    log_evidence: float
    marginals: Mapping[str, Distribution]
    joint: Joint
    is_exact: bool

    @property
    def error(self) -> float:
        return max((marginal.error for marginal in self.marginals.values()), default=0.0)

    def few_points(self, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """A cubature rule of at most so many of the points, which keeps their low moments."""
        dimension = self.points.shape[1]
        if not dimension:
            return self.points, self.weights
        points, weights = self.points[self.weights > 1e-12], self.weights[self.weights > 1e-12]
        centred = points - weights @ points
        squashed = np.tanh(centred / np.sqrt(weights @ centred**2) / 3)
        degree = max(d for d in range(2, 15) if d == 2 or comb(dimension + d, d) <= most)
        tables = chebyshev.chebvander(squashed.T, degree).transpose(0, 2, 1).copy()
        features = []  # every product of polynomials whose degrees add up to at most `degree`
        for axes in combinations_with_replacement(range(dimension + 1), degree):
            degrees = np.bincount(axes, minlength=dimension + 1)[:-1]
            features.append(reduce(np.multiply, tables[range(dimension), degrees]))
        squares = np.exp(2 * centred.T.clip(max=8))  # for the variances of the effects
        matrix = np.vstack([*features, squares / (squares @ weights)[:, None]])
        keys = rng.exponential(size=len(weights)) / weights**0.3
        candidates = np.argsort(keys)[: 8 * len(matrix) + 100]
        found = scipy.optimize.nnls(
            matrix[:, candidates], matrix @ weights, maxiter=50 * len(matrix)
        )[0]
        return points[candidates[found > 0]], found[found > 0] / found.sum()


def integral_of(density: MarginalDensity, moments: Array, rng: np.random.Generator) -> Integral:
    """`moments` says how many exist, for the noise and each sd."""
    scales = density.scales
    if not scales.dimension:
        point, weight = np.empty((1, 0)), np.ones(1)
        return Integral(point, weight, density(point)[0], {}, WeightedPoints({}, weight), True)
    if scales.dimension <= 2:
        with suppress(NumericalError):
            return _by_quadrature(density, moments)

    def warped(z: Array) -> Array:
        points, log_jacobians = density.warp.points(z)
        return density(points) + log_jacobians

    first = Proposal.standard(scales.dimension)
    sample = importance_sample(Target(warped), first, rng, error=SAMPLING_ERROR, most_points=2**16)
    points = density.warp.points(sample.points)[0]
    values = scales.values(points)
    marginals = {name: sample.marginal(values[name], link) for name, link in scales.links.items()}
    joint = WeightedPoints(values, sample.weights)
    return Integral(points, sample.weights, sample.log_evidence, marginals, joint, False)


def _by_quadrature(density: MarginalDensity, moments: Array) -> Integral:
    """Each marginal is adaptive in its own variable, and sums over a fixed rule in the other."""
    scales, modes = density.scales, density.modes
    centre, widths = modes.centres[0], np.linalg.norm(modes.roots[0], axis=1).clip(max=0.7)

    def taper(points: Array) -> Array:
        return (density.system.sharpness(*scales.unpacked(points)) / (SHARPEST / 5)) ** 4

    def tapered(points: Array) -> Array:
        """Brought smoothly to nothing before rounding swamps it, in the farthest tails."""
        with np.errstate(over="ignore"):
            return np.fmax(density(points) - taper(points), -np.inf)

    def on_grid(u: Array) -> tuple[Array, Array]:
        points, log_steps = _stretched(u, centre, widths)
        return points, tapered(points) + log_steps.sum(1)

    def log_marginal(axis: int, t: Array) -> Array:
        if scales.dimension == 1:
            return tapered(t[:, None])
        other, log_steps = _stretched(GRID, centre[1 - axis], widths[1 - axis])
        points = np.empty((len(t), len(GRID), 2))
        points[..., axis], points[..., 1 - axis] = t[:, None], other
        logs = tapered(points.reshape(-1, 2)).reshape(len(t), -1)
        return special.logsumexp(logs + log_steps, axis=1)

    parts = [
        integrate(partial(log_marginal, k), centre[k], widths[k], LOG, int(moments[k]))
        for k in range(scales.dimension)
    ]
    grid = np.stack(np.meshgrid(*[GRID] * scales.dimension), -1).reshape(-1, scales.dimension)
    points, logs = on_grid(grid)
    gap = float(np.ptp([special.logsumexp(logs), *(part.log_mass for part in parts)]))
    with np.errstate(over="ignore"):
        gap += special.softmax(logs) @ np.expm1(taper(points).clip(max=10))
    if not gap < QUADRATURE_ERROR:
        raise NumericalError("The rules of quadrature disagree.")
    parts = [replace(part, error=part.error + gap) for part in parts]
    marginals = {
        name: _Stacked(parts[scales.sds]) if name == "sd" else parts[0] for name in scales.labels
    }
    joint = _GridDraws(tuple(marginals), grid, logs, on_grid, scales.values)
    return Integral(points, special.softmax(logs), float(parts[0].log_mass), marginals, joint, True)


def _stretched(u: Array, centre: Array, width: Array) -> tuple[Array, Array]:
    """Points whose spacing grows into the tails, and the log of that spacing."""
    return centre + 2 * width * np.sinh(u / 2), np.log(STEP * width * np.cosh(u / 2))


@dataclass(frozen=True, eq=False)
class _GridDraws(Joint):
    """Each draw is chosen by its weight among eight points from the cells of the grid."""

    names: tuple[str, ...]
    grid: Array
    logs: Array
    on_grid: Callable[[Array], tuple[Array, Array]]
    values_at: Callable[[Array], dict[str, Array]]

    def sample(
        self, values: Mapping[str, Array], rng: np.random.Generator, shape: Shape
    ) -> dict[str, Array]:
        cells = rng.choice(len(self.grid), 8 * int(np.prod(shape)), p=special.softmax(self.logs))
        u = self.grid[cells] + STEP * rng.uniform(-0.5, 0.5, self.grid[cells].shape)
        points, logs = self.on_grid(u)
        keys = (logs - self.logs[cells] + rng.gumbel(size=len(cells))).reshape(-1, 8)
        drawn = self.values_at(points[8 * np.arange(len(keys)) + keys.argmax(1)])
        return {name: value.reshape(shape + value.shape[1:]) for name, value in drawn.items()}


class _Stacked(Distribution):
    """A vector of positive scalars, each with its own distribution."""

    link = LOG

    def __init__(self, parts: Sequence[Distribution]) -> None:
        self.parts, self.error = parts, max(part.error for part in parts)

    def logpdf(self, x: Array | float) -> Array:
        return np.stack([part.logpdf(each) for part, each in self._paired(x)], -1)

    def cdf(self, x: Array | float) -> Array:
        return np.stack([part.cdf(each) for part, each in self._paired(x)], -1)

    def ppf(self, q: Array | float) -> Array:
        return np.stack([part.ppf(each) for part, each in self._paired(q)], -1)

    def mean(self) -> Array:
        return np.array([part.mean() for part in self.parts])

    def var(self) -> Array:
        return np.array([part.var() for part in self.parts])

    def _paired(self, x: Array | float) -> list[tuple[Distribution, Array]]:
        whole = x + np.zeros(len(self.parts))
        return [(part, whole[..., k]) for k, part in enumerate(self.parts)]
