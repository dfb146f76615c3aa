"""Densities of two variables: the outer one's marginal, and the inner one given it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from veribayes.analytic.numerics.links import IDENTITY, Link
from veribayes.analytic.quadrature.density import Density, accurate, integrate, refine
from veribayes.arrays import Array

BLOCK = 4096  # points evaluated at once, so that a likelihood's work stays in the cache


@dataclass(frozen=True)
class Axis:
    """A variable's link to the line, a guess at where it lies there, and how many moments exist."""

    link: Link = IDENTITY
    centre: float = 0.0
    scale: float = 1.0
    moments: int = 2
    rival: float | None = None  # where an inner variable may have a second, distant mode


@dataclass(frozen=True, eq=False)
class Plane:
    """A smooth density of two variables, integrated over the inner one for each outer value.

    Each such row is centred and scaled on its own, so funnels and ridges cost nothing extra.
    The outer variable may have several modes; a row should have one, or several in a group.

    Attributes
    ----------
    log_density
        Takes broadcasting arrays of the outer and inner variable, both on their links' scales,
        and includes the Jacobians.
    """

    log_density: Callable[[Array, Array], Array]
    outer_axis: Axis
    inner_axis: Axis

    @cached_property
    def outer(self) -> Density:
        """The outer variable's marginal. Its `log_mass` is that of the whole plane."""
        axis = self.outer_axis
        outer = integrate(
            lambda t: self._rows(t, self.inner_axis).log_mass,
            axis.centre,
            axis.scale,
            axis.link,
            axis.moments,
        )
        typical = self._rows(
            axis.link.to_line(outer.ppf(np.array([0.02, 0.5, 0.98]))), self.inner_axis
        )
        return replace(outer, error=accurate(outer.error + typical.error))

    def sheared(self, shift: Callable[[Array], Array]) -> Density:
        """The marginal of the variable that is outer + shift(inner) on the outer link's scale."""
        outer, inner = self._located
        moved = replace(outer, centre=outer.centre + float(shift(np.asarray(inner.centre))))
        return Plane(lambda t, y: self.log_density(t - shift(y), y), moved, inner).outer

    def inner_given(self, outer: Any) -> Density:
        """The inner variable's distribution at each of an array of outer values."""
        t = np.asarray(self.outer_axis.link.to_line(outer)).clip(-300, 300)
        return self._rows(t, self._located[1])

    @cached_property
    def _located(self) -> tuple[Axis, Axis]:
        """The axes with the posterior's own centre and scale for their guesses."""
        centre, scale = map(float, self.outer.bulk())
        inner_centre, inner_scale = map(
            float, self._rows(np.asarray(centre), self.inner_axis).bulk()
        )
        first = self.inner_axis
        distant = first.rival is not None and abs(inner_centre - first.rival) < abs(
            inner_centre - first.centre
        )
        rival = first.centre if distant else first.rival
        return (
            replace(self.outer_axis, centre=centre, scale=scale),
            replace(self.inner_axis, centre=inner_centre, scale=inner_scale, rival=rival),
        )

    def _rows(self, outer: Array, inner: Axis) -> Density:
        t = outer.ravel()
        centre, scale, height = self._modes(t, inner.centre, inner.scale)
        if inner.rival is not None:
            other = self._modes(t, inner.rival, 0.3)
            centre, scale = np.where(other[2] > height + 1, other[:2], (centre, scale))
        edges, logs, error = refine(
            lambda z: self._evaluate(t, centre[:, None] + scale[:, None] * z),
            [-10.0, 0.0, 10.0],
            depth=45,
        )
        return Density(
            edges,
            logs.reshape(outer.shape + logs.shape[1:]),
            centre.reshape(outer.shape),
            scale.reshape(outer.shape),
            inner.link,
            error=float(error.max()),
        )

    def _modes(self, t: Array, start: float, step: float) -> tuple[Array, Array, Array]:
        """Each row's mode, width and height, roughly, from parabolas through three points."""
        centre, scale = np.full(t.size, start), np.full(t.size, step)
        best, best_at = np.full(t.size, -np.inf), centre.copy()
        at = np.arange(t.size)
        for _ in range(60):
            points = centre[at, None] + scale[at, None] * [-1, 0, 1]
            below, here, above = np.fmax(self._evaluate(t[at], points), -1e300).T
            overshot = here < best[at] - 0.5
            best_at[at] = np.where(here > best[at], centre[at], best_at[at])
            best[at] = np.maximum(here, best[at])
            bend = np.maximum(2 * here - below - above, 1e-3)
            move = np.clip((above - below) / 2 / bend, -6, 6)
            resize = np.clip(np.maximum(bend**-0.5, np.abs(move) / 3), 0.05, 2)
            centre[at] = np.where(overshot, best_at[at], centre[at] + move * scale[at])
            scale[at] *= np.where(overshot, 0.2, resize)
            at = at[overshot | (np.abs(move) > 1) | (np.abs(np.log(resize)) > 0.5)]
            if not at.size:
                break
        return centre, scale, best

    def _evaluate(self, t: Array, y: Array) -> Array:
        rows = max(BLOCK // y.shape[1], 1)
        with np.errstate(all="ignore"):
            return np.concatenate(
                [
                    self.log_density(t[at : at + rows, None], y[at : at + rows])
                    for at in range(0, len(t), rows)
                ]
            )
