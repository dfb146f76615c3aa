"""Distributions known by their log density alone, on a grid that places and refines itself.

The line is cut into panels. On each, a polynomial interpolates the log density, which stays smooth
where the density is sharp and keeps its relative accuracy far into the tails. Panels are halved
until the polynomials' last coefficients are negligible, and added until the density is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, pairwise

import numpy as np
from numpy.polynomial import chebyshev

from veribayes.analytic.distributions import Distribution
from veribayes.analytic.numerics.links import IDENTITY, Link
from veribayes.analytic.numerics.panels import Tabulated, evaluate, legendre, operators
from veribayes.arrays import Array
from veribayes.errors import NumericalError

ORDER = 16  # evaluations of the log density on a panel
FINE = 48  # points of a panel at which the interpolated density is integrated
TOLERANCE = 1e-7  # on the last coefficients, which overstate the error of a CDF tenfold or more
FLOOR = -1e6
MAX_PANELS = 150

NODES = chebyshev.chebpts2(ORDER)
TO_COEFFICIENTS = np.linalg.inv(chebyshev.chebvander(NODES, ORDER - 1)).T
_UPSAMPLE = TO_COEFFICIENTS @ chebyshev.chebvander(2 * legendre(FINE)[0] - 1, ORDER - 1).T

type LogDensity = Callable[[Array], Array]


@dataclass(frozen=True, eq=False)
class Density(Distribution):
    """A tabulated distribution, or an array of them that share their panels.

    The variable is `link.inverse(centre + scale * z)`, and `logs` holds the unnormalised log
    density of its link at the nodes of each panel in z.
    """

    edges: Array
    logs: Array  # (..., panel, node)
    centre: Array | float = 0.0
    scale: Array | float = 1.0
    link: Link = IDENTITY
    moments: int = 2  # how many exist
    error: float = 0.0

    @cached_property
    def log_mass(self) -> Array:
        """The log of the integral that normalises the density."""
        return self._peak + np.log(self._table.total[self._rows] * self.scale)

    @cached_property
    def rule(self) -> tuple[Array, Array]:
        """Nodes on the link's scale, and weights that sum to one, along the last axis."""
        table = self._table
        nodes = np.expand_dims(self.centre, -1) + np.expand_dims(self.scale, -1) * table.nodes
        return nodes, np.reshape(table.density * table.weights, (*self._rows.shape, -1))

    def standard_logpdf(self, z: Array) -> Array:
        """The log density on the link's scale, at `centre + scale * z`."""
        inside = (z >= self.edges[0]) & (z <= self.edges[-1])
        return np.where(inside, evaluate(self.edges, self._series, self._rows, z), -np.inf)

    def line_logpdf(self, y: Array) -> Array:
        """The log density on the link's scale."""
        return self.standard_logpdf((y - self.centre) / self.scale)

    def logpdf(self, x: Array | float) -> Array:
        y = self.link.to_line(x)
        return self.line_logpdf(y) - self.link.log_slope(np.where(np.isfinite(y), y, 0))

    def cdf(self, x: Array | float) -> Array:
        z = (self.link.to_line(x) - self.centre) / self.scale
        inside = (z >= self.edges[0]) & (z <= self.edges[-1])
        return np.where(inside, self._table.cdf(self._rows, z), z > self.edges[0])

    def ppf(self, q: Array | float) -> Array:
        y = self.centre + self.scale * self._table.ppf(self._rows, q)
        return self.link.inverse(np.where(q == 0, -np.inf, np.where(q == 1, np.inf, y)))

    def mean(self) -> Array:
        return np.where(self.moments >= 1, self._mean_and_var[0], self.absent_mean)

    def var(self) -> Array:
        return np.where(self.moments >= 2, self._mean_and_var[1], np.inf)

    def bulk(self) -> tuple[Array, Array]:
        nodes, weights = self.rule
        centre = (nodes * weights).sum(-1)
        return centre, np.sqrt(((nodes - centre[..., None]) ** 2 * weights).sum(-1))

    @cached_property
    def _mean_and_var(self) -> tuple[Array, Array]:
        nodes, weights = self.rule
        with np.errstate(over="ignore", invalid="ignore"):
            x = self.link.inverse(nodes)
            mean = np.sum(x * weights, -1, where=weights > 1e-40)
            return mean, np.sum((x - mean[..., None]) ** 2 * weights, -1, where=weights > 1e-40)

    @cached_property
    def _rows(self) -> Array:
        return np.arange(self._peak.size).reshape(self._peak.shape)

    @cached_property
    def _peak(self) -> Array:
        return self.logs.max((-2, -1))

    @cached_property
    def _table(self) -> Tabulated:
        relative = (self.logs - self._peak[..., None, None]) @ _UPSAMPLE
        return Tabulated(self.edges, np.exp(relative.clip(max=50)).reshape(self._rows.size, -1))

    @cached_property
    def _series(self) -> Array:
        normalised = self.logs - self.log_mass[..., None, None]
        return np.reshape(normalised @ TO_COEFFICIENTS, (-1, *self.logs.shape[-2:]))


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
        raise NumericalError(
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
        points = _across(*np.transpose(new))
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
        more = [sum(panel) / 2 for panel in compress(pairwise(edges), rough)]
        more += _further(edges[0], relative[:, 0, 0].max(), depth)
        more += _further(edges[-1], relative[:, -1, -1].max(), depth)
        more = sorted(set(more) - set(edges))  # at a cliff, a panel grows too narrow to halve
        if not more or len(edges) > MAX_PANELS:
            matters = np.flatnonzero((relative.max((0, 2)) > -depth) | rough)
            kept = slice(matters[0], matters[-1] + 1)
            error = (roughness * share).sum(1)
            # Where the density is negligible and falls too fast to follow, a polynomial could soar.
            straight = _across(relative[..., 0], relative[..., -1])
            logs = np.where(roughness[..., None] < 1, relative, straight) + peak
            return np.array(edges[kept.start : kept.stop + 1]), logs[:, kept], error
        edges = sorted(edges + more)


def _across(start: Array, stop: Array) -> Array:
    """Straight lines at the nodes of a panel, along a new last axis."""
    return start[..., None] + (stop - start)[..., None] * (NODES + 1) / 2


def _further(edge: float, height: float, depth: float) -> list[float]:
    """Up to two more edges: as many doublings as an exponential tail needs to reach `depth`."""
    return [2 * reach * edge for reach in (1, 2) if reach * height > -depth]


def _roughness(relative: Array, widths: Array) -> tuple[Array, Array]:
    """Each panel's relative error, and a bound on its share of the probability."""
    fine = relative @ _UPSAMPLE
    top = np.maximum(fine.max(-1), relative.max(-1))
    heights = np.exp(fine - top[..., None])
    roughness = np.abs(relative @ TO_COEFFICIENTS[:, -2:]).sum(-1)
    roughness += np.abs(heights @ operators(FINE).to_series[:, -2:]).sum(-1)
    bound = np.exp(np.minimum(top, 0)) * widths
    total = (bound * (heights @ legendre(FINE)[1])).sum(-1, keepdims=True)
    return np.minimum(roughness, 1), np.minimum(bound / (total + 1e-300), 1)
