"""Beta distributions on the log-odds scale, where each is smooth and has one peak.

Everything here keeps its digits from no data to 1e12 trials.
"""

import math
from functools import cache

import numpy as np
from numpy.polynomial import legendre as series
from scipy import special

from veribayes.analytic.numerics.special import stirling_error
from veribayes.analytic.numerics.unimodal import legendre, log_integral, panels
from veribayes.arrays import Array

ORDER = 16
LEAST_SHAPE = 0.05  # below it, rates too small for a double hold real mass
REACH = 1000.0  # log odds beyond every Beta's mass
_OUTWARDS = np.r_[1:40, np.round(40 * 1.25 ** np.arange(15))]
_LATTICE = np.r_[-_OUTWARDS[::-1], 0, _OUTWARDS]
_CHUNK = 500_000


def log_density(u: Array, a: Array, b: Array) -> Array:
    """The log density of u = logit(θ) for θ ~ Beta(a, b)."""
    step = u - np.log(a / b)
    peak = (
        np.log(a * b / (2 * math.pi * (a + b))) / 2
        + stirling_error(a + b)
        - stirling_error(a)
        - stirling_error(b)
    )
    return np.asarray(peak - a * _log_blend(-step, b, a) - b * _log_blend(step, a, b))


def _log_blend(step: Array, a: Array, b: Array) -> Array:
    """log((a·exp(step) + b) / (a + b))."""
    capped = np.minimum(step, 600)
    change = a / (a + b) * np.expm1(capped)
    near = np.log1p(np.maximum(change, -0.5))
    if (far := change < -0.5).any():
        near = np.where(far, np.log((a * np.exp(capped) + b) / (a + b)), near)
    return np.asarray(near + (step - capped))


def breaks(a: Array, b: Array) -> Array:
    """Ends of panels, in log odds, on which all these Betas are close to polynomials.

    Steps are powers of two, so that similar Betas share their panels.
    """
    a, b = a.reshape(-1, 1), b.reshape(-1, 1)
    step = 2 ** np.floor(np.log2(np.minimum(2 * np.sqrt(1 / a + 1 / b), 1)))
    centre = np.round(np.log(a / b) / step)
    if len(a) > 100:  # of the Betas that share a step and a centre, the widest will do
        widest = np.argsort(-(1 / a + 1 / b)[:, 0])
        kept = widest[np.unique((centre + 1j * step)[widest], return_index=True)[1]]
        a, b, step, centre = a[kept], b[kept], step[kept], centre[kept]
    points = (centre + _LATTICE) * step
    counts = log_density(points, a, b) + np.log(step) > -32
    kept = points[counts | np.roll(counts, 1, axis=1) | np.roll(counts, -1, axis=1)]
    between = np.arange(math.ceil(max(kept.min(), -40)), min(kept.max(), 40))
    return np.union1d(kept, between)


@cache
def _antiderivative(order: int) -> Array:
    """From values at a panel's nodes to the Legendre series of their integral, per unit width."""
    fit = np.linalg.inv(series.legvander(2 * legendre(order)[0] - 1, order - 1))
    return series.legint(fit, lbnd=-1, scl=0.5).T


class Tabulated:
    """The distribution functions of a column of Betas, as polynomials between shared breaks."""

    def __init__(self, a: Array, b: Array, order: int = ORDER) -> None:
        self.breaks, self.order = breaks(a, b), order
        self.nodes, self.weights = panels(self.breaks, order)
        a, b = a.reshape(-1, 1), b.reshape(-1, 1)
        if (a + b).max() < (1e4 if order >= ORDER else 1e10):  # the plain form keeps enough digits
            logs = np.hstack([a, b]) @ special.log_expit([self.nodes, -self.nodes])
            logs -= logs.max(axis=1, keepdims=True)
        else:
            logs = log_density(self.nodes, a, b)
        self.density = np.exp(np.maximum(logs, -100))
        self.density /= (self.density @ self.weights)[:, None]
        by_panel = self.density.reshape(a.size, -1, order) * np.diff(self.breaks)[:, None]
        masses = by_panel @ legendre(order)[1]
        self._series = by_panel @ _antiderivative(order)
        self._series[..., 0] += np.cumsum(masses, axis=1) - masses

    def cdf_at_nodes(self) -> Array:
        """A row for each Beta."""
        basis = series.legvander(2 * legendre(self.order)[0] - 1, self.order)
        return np.asarray(self._series @ basis.T).reshape(self.density.shape)

    def cdf(self, u: Array) -> Array:
        """The first Beta's distribution function at any log odds."""
        u = np.clip(u, self.breaks[0], self.breaks[-1])
        panel = np.searchsorted(self.breaks[1:-1], u)
        position = 2 * (u - self.breaks[panel]) / np.diff(self.breaks)[panel] - 1
        return np.asarray(series.legval(position, self._series[0].T[:, panel], tensor=False))


def best(a: Array, b: Array, order: int = ORDER) -> tuple[Array, Array]:
    """For independent Betas along the last axis: P(largest), and E(largest - this one).

    Rows share one table of the distinct Betas, so many similar experiments cost little.
    """
    distinct, which = np.unique(a + 1j * b, return_inverse=True)
    table = Tabulated(distinct.real, distinct.imag, order)
    cdf = np.clip(table.cdf_at_nodes(), 1e-30, 1)
    hazard = table.density * table.weights / cdf
    widths = table.weights * special.expit(table.nodes) * special.expit(-table.nodes)
    which = which.reshape(-1, a.shape[-1])
    p_best, loss = np.empty(which.shape), np.empty(which.shape)
    batch = max(1, _CHUNK // (which.shape[1] * len(widths)))
    for start in range(0, len(which), batch):
        rows = slice(start, start + batch)
        below = cdf[which[rows]]
        all_below = below.prod(axis=1, keepdims=True)
        p_best[rows] = (hazard[which[rows]] @ all_below.mT)[..., 0]
        loss[rows] = (below - all_below) @ widths
    return np.minimum(p_best, 1).reshape(a.shape), loss.reshape(a.shape)


def log_above(u: Array, a: Array, b: Array) -> Array:
    """log P(logit θ > u), with relative accuracy however deep the tail."""
    return log_integral(lambda v: log_density(v, a, b), u, np.maximum(u, 0) + REACH)


def log_exceeds(a: Array, b: Array) -> float:
    """log P(θ₁ > θ₀) for two Betas, with relative accuracy however small it is."""
    if 1 / a[0] + 1 / b[0] > 1 / a[1] + 1 / b[1]:  # integrate over the narrower one
        a, b = b[::-1], a[::-1]

    def log_joint(u: Array) -> Array:
        return np.asarray(log_density(u, a[0], b[0]) + log_above(u, a[1], b[1]))

    return float(log_integral(log_joint, np.array(-REACH), np.array(REACH)))
