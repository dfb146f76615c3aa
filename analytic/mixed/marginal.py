"""The posterior density of a normal model's scales, with all else integrated out."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from veribayes.analytic.importance.modes import around_modes
from veribayes.analytic.importance.proposal import Proposal, effective_size
from veribayes.analytic.importance.target import Budget, Target
from veribayes.analytic.mixed.algebra.interpolation import Polynomial, interpolate
from veribayes.analytic.mixed.algebra.system import System
from veribayes.analytic.mixed.scales import Scales
from veribayes.analytic.mixed.warp import Warp
from veribayes.arrays import Array

COSTLY = 3e-5  # seconds for one factor, above which the likelihood is interpolated
DEPTH = 16.0  # how far the log density has fallen at the faces of the interpolated box
WALL = 100.0  # how steeply it goes on falling outside
NEAR_ZERO = 1e-3  # an sd this share of an effect's standard error is as good as zero


@dataclass(frozen=True, eq=False)
class Interpolant:
    """The log likelihood as a polynomial on a box around the posterior.

    Its coordinates are those in which the likelihood is smooth up to the boundary: log σ,
    asinh(sd / `errors`), and the partial correlations. `floor` is the box's lower corner, with
    -inf where it reaches an sd of zero.
    """

    polynomial: Polynomial
    errors: Array
    centre: Array
    width: Array
    floor: Array


@dataclass(frozen=True, eq=False)
class MarginalDensity:
    """Methods take the points of `scales`, shaped (point, dimension)."""

    system: System
    scales: Scales

    def __call__(self, points: Array) -> Array:
        """The log density, whose integral is the evidence. Interpolated if that is worth while."""
        fitted = self.interpolant
        if fitted is None:
            return self.exact(points)
        x = (self._smooth(points, fitted.errors) - fitted.centre) / fitted.width
        beyond = (x - 1).clip(0) + (fitted.floor - x).clip(0)
        likelihood = fitted.polynomial(x.clip(-1, 1)) - WALL * (beyond**2).sum(1)
        return likelihood + self.scales.log_prior(points)

    def exact(self, points: Array) -> Array:
        return self.log_likelihood(points) + self.scales.log_prior(points)

    def log_likelihood(self, points: Array) -> Array:
        return self.system.log_marginal(*self.scales.unpacked(points))

    @cached_property
    def guess(self) -> Array:
        """A point at which the noise and each term explain like shares of the residual."""
        system, scales = self.system, self.scales
        spread = np.sqrt(max(system.gram[-1], 1e-200) / system.rows)
        spread = spread if scales.noise else max(spread, 1)
        sds = spread / 2 * np.sqrt(system.rows / system.information)
        point = np.zeros(scales.dimension)
        point[: scales.sds.stop] = np.log([spread] * scales.sds.start + list(sds))
        return point

    @cached_property
    def modes(self) -> Proposal:
        """The modes and their curvatures."""
        starts = self.guess[None]
        if self.system.pattern.seconds < COSTLY:  # a prior at odds with the data makes a second
            near_prior = np.minimum(self.guess, self.scales.prior_point)
            if (self.guess - near_prior).max() > 1:
                starts = np.vstack([starts, near_prior])
        # The search takes steps of about one, so it is given coordinates in which those are apt.
        counts = np.ones(self.scales.dimension)
        counts[: self.scales.sds.start] = self.system.rows
        counts[self.scales.sds] = self.system.layout.levels
        unit = counts**-0.5
        found = around_modes(Target(lambda z: self.exact(z * unit)), starts / unit, Budget())
        return Proposal(found.shares, found.centres * unit, found.roots * unit[:, None])

    @cached_property
    def warp(self) -> Warp:
        """Fitted to a few rounds of weighted points, each drawn in the coordinates before."""
        dimension, rng = self.scales.dimension, np.random.default_rng(0)
        if not dimension:
            return Warp.joined([])
        count = 1024 if self.system.pattern.seconds > 1e-3 and not self.interpolant else 2048
        z = rng.standard_t(5, (count, dimension)) * 1.2
        log_density = -3 * np.log1p(z**2 / 7.2).sum(1)
        points = self.modes.points(rng.random((count, dimension + 2)))
        logs = self(points) - self.modes.logpdf(points)
        for step in range(5):
            weights = special.softmax(np.nan_to_num(logs, nan=-np.inf))
            warp = Warp.fitted(points, np.minimum(weights, np.sort(weights)[-4]))
            if step and effective_size(weights) > count * 0.4 * 0.9**dimension:
                break
            points, log_jacobians = warp.points(z)
            logs = self(points) + log_jacobians - log_density
        return warp

    @cached_property
    def interpolant(self) -> Interpolant | None:
        """None where the factor is cheap, or the likelihood too rough."""
        seconds = self.system.pattern.seconds
        if seconds < COSTLY or not self.scales.dimension or len(self.modes.shares) > 1:
            return None
        sds, mode = self.scales.sds, self.modes.centres[0]
        sigma = self.scales.unpacked(mode[None])[0]
        errors = sigma * np.sqrt(self.system.layout.levels / self.system.information)
        lower, upper = self._smooth(self._box(), errors)
        from_zero = np.zeros(len(mode), bool)
        from_zero[sds] = lower[sds] < 0.05
        lower[from_zero] = NEAR_ZERO
        centre, width = (upper + lower) / 2, (upper - lower) / 2

        def in_box(x: Array) -> Array:
            points = centre + width * x
            points[:, sds] = np.log(errors * np.sinh(points[:, sds]))
            points[:, sds.stop :] = np.arctanh(points[:, sds.stop :].clip(-1 + 1e-9, 1 - 1e-9))
            return self.log_likelihood(points)

        polynomial = interpolate(in_box, len(mode), min(int(0.3 / seconds), 300), 1200)
        if polynomial is None:
            return None
        floor = np.where(from_zero, -1e300, -1.0)
        return Interpolant(polynomial, errors, centre, width, floor)

    def _smooth(self, points: Array, errors: Array) -> Array:
        sds, smooth = self.scales.sds, points.copy()
        smooth[:, sds] = np.arcsinh(np.exp(points[:, sds].clip(max=300)) / errors)
        smooth[:, sds.stop :] = np.tanh(points[:, sds.stop :])
        return smooth

    def _box(self) -> Array:
        """The lower and upper corner, found along the ridge of each coordinate."""
        mode, root = self.modes.centres[0], self.modes.roots[0]
        ridges = root @ root.T / np.linalg.norm(root, axis=1)[:, None]
        steps = 4.5 * np.vstack([-ridges, ridges])
        least, near = self.exact(mode[None])[0] - DEPTH, np.ones(len(steps), bool)
        for _ in range(12):
            steps[near] *= 1.35
            near[near] = self.exact(mode + steps[near]) > least
            if not near.any():
                break
        return mode + np.stack([np.diag(half) for half in np.split(steps, 2)])
