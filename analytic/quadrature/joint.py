"""Densities of two variables: the outer one's marginal, and the inner one given it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from veribayes.analytic.numerics.links import IDENTITY, Link
from veribayes.analytic.quadrature.density import Density, accurate, integrate, refine
from veribayes.arrays import Array

BLOCK = 4096  # points evaluated at once, so that a likelihood's work stays in the cache

# What is kept of each row: its outer value, the inner one's mode and width, and its integral.
ROW = np.dtype([(name, float) for name in ("outer", "mode", "width", "log_mass", "error")])


@dataclass(frozen=True)
class Axis:
    """A variable's link to the line, a guess at where it lies there, and how many moments exist."""

    link: Link = IDENTITY
    centre: float = 0.0
    scale: float = 1.0
    moments: int = 2
    second_mode: float | None = None  # where an inner variable may have another, distant mode


@dataclass(frozen=True, eq=False)
class JointDensity:
    """A smooth density of two variables, integrated over the inner one for each outer value.

    Each such row is centred and scaled on its own, so funnels and ridges cost nothing extra.
    The outer variable may have several modes; a row should have one, or several in a group.
    `log_density` takes broadcasting arrays of the outer and inner variable, both on their links'
    scales, and includes the Jacobians.
    """

    log_density: Callable[[Array, Array], Array]
    outer_axis: Axis
    inner_axis: Axis

    @property
    def outer(self) -> Density:
        """The outer variable's marginal."""
        return self._integrated[0]

    def log_mass(self) -> float:
        """The log of the double integral."""
        return float(self.outer.log_mass)

    def inner_given(self, outer: Array) -> Density:
        """The inner variable's distribution at each of an array of outer values."""
        t = self.outer_axis.link.to_line(outer).clip(-300, 300)
        return self._rows(t, self._integrated[1])[0]

    def sheared(self, shift: Callable[[Array], Array]) -> Density:
        """The marginal of the variable that is outer + shift(inner) on the outer link's scale."""
        centre, scale = self.outer.bulk()
        mode, width = self._guess(centre, self._integrated[1])
        return JointDensity(
            lambda t, y: self.log_density(t - shift(y), y),
            replace(self.outer_axis, centre=float(centre + shift(mode)), scale=float(scale)),
            replace(self.inner_axis, centre=float(mode), scale=float(width)),
        ).outer

    @cached_property
    def _integrated(self) -> tuple[Density, Array]:
        """The outer marginal, and the rows that matter to it, in order."""
        known = np.empty(0, ROW)

        def log_mass(t: Array) -> Array:
            nonlocal known
            rows, errors = self._rows(t, known)
            found = np.column_stack([t, rows.centre, rows.scale, rows.log_mass, errors])
            known = np.concatenate([known, found.view(ROW).ravel()])
            known = known[known["log_mass"] >= np.nanmax(known["log_mass"]) - 60]
            known = known[np.argsort(known["outer"])]
            return rows.log_mass

        axis = self.outer_axis
        outer = integrate(log_mass, axis.centre, axis.scale, axis.link, axis.moments)
        weights = np.exp(known["log_mass"] - known["log_mass"].max())
        error = outer.error + np.average(known["error"], weights=weights)
        return replace(outer, error=accurate(float(error))), known

    def _guess(self, t: Array, known: Array) -> tuple[Array, Array]:
        """The mode and width of new rows, from the known ones on either side."""
        axis = self.inner_axis
        if not known.size:
            return np.full(t.shape, axis.centre, float), np.full(t.shape, axis.scale, float)
        log_width = np.interp(t, known["outer"], np.log(known["width"]))
        return np.interp(t, known["outer"], known["mode"]), np.exp(log_width)

    def _rows(self, outer: Array, known: Array) -> tuple[Density, Array]:
        """The inner densities, and the error of each."""
        t, axis = outer.ravel(), self.inner_axis
        centre, scale, height = self._modes(t, *self._guess(t, known))
        if axis.second_mode is not None:
            near_first = abs(centre - axis.centre) < abs(centre - axis.second_mode)
            start = np.where(near_first, axis.second_mode, axis.centre)
            other = self._modes(t, start, np.full(t.size, 0.3))
            centre, scale = np.where(other[2] > height + 1, other[:2], (centre, scale))
        edges, logs, errors = refine(
            lambda z: self._evaluate(t, centre[:, None] + scale[:, None] * z),
            [-10.0, 0.0, 10.0],
            depth=45,
        )
        logs = logs.reshape(outer.shape + logs.shape[1:])
        centre, scale = centre.reshape(outer.shape), scale.reshape(outer.shape)
        return Density(edges, logs, centre, scale, axis.link, error=float(errors.max())), errors

    def _modes(self, t: Array, centre: Array, scale: Array) -> tuple[Array, Array, Array]:
        """Each row's mode, width and height, roughly, from parabolas through three points."""
        best, best_at = np.full(t.size, -np.inf), centre.copy()
        at = np.arange(t.size)
        for _ in range(60):
            points = centre[at, None] + scale[at, None] * [-1, 0, 1]
            below, here, above = np.fmax(self._evaluate(t[at], points), -1e300).T
            overshot = here < best[at] - 0.5
            best_at[at] = np.where(here > best[at], centre[at], best_at[at])
            best[at] = np.maximum(here, best[at])
            curvature = np.maximum(2 * here - below - above, 1e-3)
            move = np.clip((above - below) / 2 / curvature, -6, 6)
            resize = np.clip(np.maximum(curvature**-0.5, np.abs(move) / 3), 0.05, 2)
            centre[at] = np.where(overshot, best_at[at], centre[at] + move * scale[at])
            scale[at] *= np.where(overshot, 0.2, resize)
            at = at[overshot | (np.abs(move) > 1) | (np.abs(np.log(resize)) > 0.5)]
            if not at.size:
                break
        return centre, scale, best

    def _evaluate(self, t: Array, y: Array) -> Array:
        size = max(BLOCK // y.shape[1], 1)
        blocks = [slice(at, at + size) for at in range(0, len(t), size)]
        with np.errstate(all="ignore"):
            return np.concatenate([self.log_density(t[rows, None], y[rows]) for rows in blocks])
