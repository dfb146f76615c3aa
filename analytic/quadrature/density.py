"""Distributions known by their log density alone, on a grid that places and refines itself.

The line is cut into panels. On each, a polynomial interpolates the log density, which stays smooth
where the density is sharp and keeps its relative accuracy far into the tails. Panels are halved
until the polynomials' last coefficients are negligible, and added until the density is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, legendre

from veribayes.analytic.distributions import Distribution
from veribayes.analytic.numerics.links import IDENTITY, Link
from veribayes.arrays import Array
from veribayes.errors import InputError

ORDER = 16  # evaluations of the log density on a panel
FINE = 48  # points of a panel at which the interpolated density is integrated
TOLERANCE = 1e-7  # on the last coefficients, which overstate the error of a CDF tenfold or more
FLOOR = -1e6
MAX_PANELS = 150

NODES = chebyshev.chebpts2(ORDER)
TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(NODES, ORDER - 1)).T
_FINE_NODES, _FINE_WEIGHTS = legendre.leggauss(FINE)
_UPSAMPLE = TO_COEFFICIENTS @ chebyshev.chebvander(_FINE_NODES, ORDER - 1).T
_FINE_TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(_FINE_NODES, FINE - 1)).T
_FINE_TO_INTEGRAL = chebyshev.chebint(_FINE_TO_COEFFICIENTS, lbnd=-1, axis=1)
_FINE_TO_CUMULATIVE = _FINE_TO_INTEGRAL @ chebyshev.chebvander(_FINE_NODES, FINE).T

type LogDensity = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Density(Distribution):
    """A tabulated distribution, or an array of them that share their panels.

    The variable is `link.inverse(centre + scale * z)`, and `logs` holds the unnormalised log
    density of its link at the nodes of each panel in z.
    """

    edges: Array
    logs: Array  # (..., panel, node)
    centre: Any = 0.0
    scale: Any = 1.0
    link: Link = IDENTITY
    moments: int = 2  # how many exist
    error: float = 0.0

    @cached_property
    def log_mass(self) -> Any:
        """The log of the integral that normalises the density."""
        return self._peak + np.log(self._heights[1] * self.scale)

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """Nodes on the link's scale, and weights that sum to one, along the last axis."""
        weights = self._fine * _FINE_WEIGHTS * np.diff(self.edges)[:, None] / 2
        z = panel_points(self.edges, _FINE_NODES).ravel()
        nodes = np.asarray(self.centre)[..., None] + np.asarray(self.scale)[..., None] * z
        return nodes, weights.reshape(*weights.shape[:-2], -1)

    def line_logpdf(self, y: Any) -> Any:
        """The log density on the link's scale."""
        row, panel, u, inside = self._find(y)
        log_density = (self._coefficients[row, panel] * polynomials(u, ORDER)).sum(-1)
        return np.where(inside, log_density, -np.inf)

    def logpdf(self, x: Any) -> Any:
        y = self.link.to_line(x)
        return self.line_logpdf(y) - self.link.log_slope(np.where(np.isfinite(y), y, 0))

    def cdf(self, x: Any) -> Any:
        row, panel, u, inside = self._find(self.link.to_line(x))
        within = (self._integrals[row, panel] * polynomials(u, FINE + 1)).sum(-1)
        inner = np.clip(self._below[row, panel] + within, 0, 1)
        return np.where(inside, inner, u > 0)

    def ppf(self, q: Any) -> Any:
        row, q = np.broadcast_arrays(self._rows, q)
        panel = (self._below[row, 1:] < q[..., None]).sum(-1)
        wanted = q - self._below[row, panel]
        fine = self._fine.reshape(-1, *self.logs.shape[-2:-1], FINE)[row, panel]
        half = np.diff(self.edges)[panel] / 2
        cumulative = fine @ _FINE_TO_CUMULATIVE * half[..., None]
        passed = (cumulative < wanted[..., None]).sum(-1)
        bounds = np.concatenate([[-1], _FINE_NODES, [1]])
        low, high = bounds[passed], bounds[passed + 1]
        integral, density = self._integrals[row, panel], fine @ _FINE_TO_COEFFICIENTS
        u = (low + high) / 2
        for _ in range(5):  # Newton's method, between two neighbouring fine nodes
            basis = polynomials(u, FINE + 1)
            slope = np.maximum((density * basis[..., :-1]).sum(-1) * half, 1e-300)
            u = np.clip(u - ((integral * basis).sum(-1) - wanted) / slope, low, high)
        y = self.centre + self.scale * (self.edges[panel] + half * (u + 1))
        return self.link.inverse(np.where(q == 0, -np.inf, np.where(q == 1, np.inf, y)))

    def mean(self) -> Any:
        if self.moments < 1:
            return np.full(self._rows.shape, np.nan if self.support[0] == -np.inf else np.inf)
        return self._expect(lambda x: x)

    def var(self) -> Any:
        if self.moments < 2:
            return np.full(self._rows.shape, np.inf)
        return self._expect(lambda x: (x - self.mean()[..., None]) ** 2)

    def bulk(self) -> tuple[Any, Any]:
        nodes, weights = self.rule
        centre = (nodes * weights).sum(-1)
        return centre, np.sqrt(((nodes - centre[..., None]) ** 2 * weights).sum(-1))

    def _expect(self, function: Callable[[Array], Array]) -> Any:
        nodes, weights = self.rule
        with np.errstate(over="ignore", invalid="ignore"):
            terms = function(self.link.inverse(nodes)) * weights
        return np.asarray(np.where(weights > 1e-40, terms, 0).sum(-1))

    @cached_property
    def _rows(self) -> Array:
        return np.arange(self._peak.size).reshape(self._peak.shape)

    @cached_property
    def _peak(self) -> Array:
        return np.asarray(self.logs.max((-2, -1)))

    @cached_property
    def _heights(self) -> tuple[Array, Array]:
        """The density at the fine nodes relative to its peak, and the integral of that."""
        heights = np.exp(np.minimum((self.logs - self._peak[..., None, None]) @ _UPSAMPLE, 50))
        return heights, np.asarray(heights @ _FINE_WEIGHTS @ np.diff(self.edges) / 2)

    @cached_property
    def _fine(self) -> Array:
        heights, total = self._heights
        return np.asarray(heights / total[..., None, None])

    @cached_property
    def _coefficients(self) -> Array:
        normalised = self.logs - np.asarray(self.log_mass)[..., None, None]
        return np.reshape(normalised @ TO_COEFFICIENTS, (-1, *self.logs.shape[-2:]))

    @cached_property
    def _integrals(self) -> Array:
        integrals = self._fine @ _FINE_TO_INTEGRAL * np.diff(self.edges)[:, None] / 2
        return np.reshape(integrals, (-1, *integrals.shape[-2:]))

    @cached_property
    def _below(self) -> Array:
        masses = np.reshape(self._fine @ _FINE_WEIGHTS, (-1, len(self.edges) - 1))
        masses = masses * np.diff(self.edges) / 2
        return np.asarray(np.cumsum(masses, axis=-1) - masses)

    def _find(self, y: Any) -> tuple[Array, Array, Array, Array]:
        row, z = np.broadcast_arrays(self._rows, (y - self.centre) / self.scale)
        return row, *locate_panel(self.edges, z), (z >= self.edges[0]) & (z <= self.edges[-1])


def integrate(
    log_density: LogDensity,
    centre: float = 0.0,
    scale: float = 1.0,
    link: Link = IDENTITY,
    moments: int = 2,
) -> Density:
    """Normalise a smooth density on the whole line.

    Parameters
    ----------
    log_density
        The log density on the link's scale, with its Jacobian, up to a constant. Vectorised.
    centre, scale
        A guess. The first grid spans 16 scales on each side; it grows and zooms from there.
    moments
        How many moments exist, which no finite grid can tell.

    Examples
    --------
    >>> from veribayes.analytic.numerics.links import LOG
    >>> gamma = integrate(lambda y: 3 * y - np.exp(y), link=LOG)
    >>> float(gamma.mean().round(9)), float(np.exp(gamma.log_mass).round(9))
    (3.0, 2.0)
    """
    edges, logs, error = refine(
        lambda z: log_density(centre + scale * z)[None],
        [-16.0, -4.0, 0.0, 4.0, 16.0],
        depth=60,  # deep tails, resolved well, so that the moments of heavy ones are right
        tail_power=1 / 3,
    )
    return Density(edges, logs[0], centre, scale, link, moments, accurate(float(error[0])))


def accurate(error: float) -> float:
    """An error estimate, if it is small: a refusal is better than a wrong posterior."""
    if not error < 1e-5:
        raise InputError(
            f"The posterior cannot be integrated accurately (estimated error {error:.0e}). "
            "The data or the prior are too extreme for double precision."
        )
    return error


def refine(
    log_density: LogDensity, edges: list[float], depth: float, tail_power: float = 1.0
) -> tuple[Array, Array, Array]:
    """Panels that resolve several log densities at once, down to `depth` below their peaks.

    `log_density` maps points to an array (density, point). A panel's error counts by its share of
    the probability raised to `tail_power`. Returns the edges, the values (density, panel, node)
    and each density's estimated error.
    """
    known: dict[tuple[float, float], Array] = {}
    while True:
        new = [panel for panel in pairwise(edges) if panel not in known]
        points = np.concatenate([panel_points(np.array(panel), NODES) for panel in new])
        with np.errstate(all="ignore"):
            values = log_density(points.ravel())
        values = np.where(np.isfinite(values), values, -1e300)
        known.update(zip(new, values.reshape(-1, len(new), ORDER).swapaxes(0, 1), strict=True))
        logs = np.stack([known[panel] for panel in pairwise(edges)], axis=1)
        peak = logs.max((1, 2), keepdims=True)
        relative = np.maximum(logs - peak, FLOOR)
        roughness, share = _roughness(relative, np.diff(edges))
        noise = 1e-14 * np.abs(peak[..., 0])
        rough = (roughness * share**tail_power > TOLERANCE + noise).any(0)
        more = [
            (left + right) / 2
            for (left, right), split in zip(pairwise(edges), rough, strict=True)
            if split
        ]
        if (relative[:, 0, 0] > -depth).any():
            more.append(2 * edges[0])
        if (relative[:, -1, -1] > -depth).any():
            more.append(2 * edges[-1])
        if not more or len(edges) > MAX_PANELS:
            matters = np.flatnonzero((relative.max((0, 2)) > -depth) | rough)
            kept = slice(matters[0], matters[-1] + 1)
            error = (roughness * share).sum(1)
            # Where the density is negligible and falls too fast to follow, a polynomial could soar.
            straight = (
                relative[..., :1] + (relative[..., -1:] - relative[..., :1]) * (NODES + 1) / 2
            )
            logs = np.where(roughness[..., None] < 1, relative, straight) + peak
            return np.array(edges[kept.start : kept.stop + 1]), logs[:, kept], error
        edges = sorted(edges + more)


def panel_points(edges: Array, points: Array) -> Array:
    """Points of [-1, 1] carried to each panel."""
    return np.asarray(edges[:-1, None] + np.diff(edges)[:, None] * (points + 1) / 2)


def locate_panel(edges: Array, z: Array) -> tuple[Array, Array]:
    """The panel of each point, and its place there from -1 to 1."""
    panel = np.clip(np.searchsorted(edges, z) - 1, 0, len(edges) - 2)
    return panel, np.clip(2 * (z - edges[panel]) / np.diff(edges)[panel] - 1, -1, 1)


def polynomials(u: Array, count: int) -> Array:
    """The first Chebyshev polynomials at `u`, along a new last axis."""
    if np.size(u) > 200:  # the recurrence is quicker per point, and slower to start
        return chebyshev.chebvander(u, count - 1)
    return np.cos(np.arccos(u)[..., None] * np.arange(count))


def _roughness(relative: Array, widths: Array) -> tuple[Array, Array]:
    """Each panel's relative error, and a bound on its share of the probability."""
    fine = relative @ _UPSAMPLE
    top = np.maximum(fine.max(-1), relative.max(-1))
    heights = np.exp(fine - top[..., None])
    roughness = np.abs(relative @ TO_COEFFICIENTS[:, -2:]).sum(-1)
    roughness += np.abs(heights @ _FINE_TO_COEFFICIENTS[:, -2:]).sum(-1)
    bound = np.exp(np.minimum(top, 0)) * widths
    total = (bound * (heights @ _FINE_WEIGHTS) / 2).sum(-1, keepdims=True)
    return np.minimum(roughness, 1), np.minimum(bound / (total + 1e-300), 1)
