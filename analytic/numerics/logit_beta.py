"""Beta distributions on the log-odds scale, where each is smooth and has one peak.

Everything here keeps its digits from no data to 1e12 trials.
"""

import math

import numpy as np
from scipy import special

from veribayes.analytic.numerics.panels import Tabulated, panels
from veribayes.analytic.numerics.special import LOG_2PI, stirling_error
from veribayes.analytic.numerics.sums import distinct
from veribayes.analytic.numerics.unimodal import log_integral
from veribayes.arrays import Array

ORDER = 16
LEAST_SHAPE = 0.05  # below it, rates too small for a double hold real mass
REACH = 1000.0  # log odds beyond every Beta's mass
_OUTWARDS = np.concatenate([np.arange(1, 40), np.round(40 * 1.25 ** np.arange(15))])
_LATTICE = np.concatenate([-np.flip(_OUTWARDS), [0], _OUTWARDS])
_CHUNK = 500_000


def log_density(u: Array, a: Array | float, b: Array | float, plain_below: float = 1e4) -> Array:
    """The log density of u = logit(θ) for θ ~ Beta(a, b).

    The plain formula is quicker, and loses as many digits as a + b has.
    """
    if np.max(a + b) < plain_below:
        return a * special.log_expit(u) + b * special.log_expit(-u) - special.betaln(a, b)
    step = u - np.log(a / b)
    stirling = stirling_error(a + b) - stirling_error(a) - stirling_error(b)
    peak = (np.log(a * b / (a + b)) - LOG_2PI) / 2 + stirling
    return peak - a * _log_blend(-step, b, a) - b * _log_blend(step, a, b)


def _log_blend(step: Array, a: Array | float, b: Array | float) -> Array:
    """log((a·exp(step) + b) / (a + b))."""
    capped = np.minimum(step, 600)
    change = a / (a + b) * np.expm1(capped)
    near = np.log1p(np.maximum(change, -0.5))
    if (far := change < -0.5).any():
        near = np.where(far, np.log((a * np.exp(capped) + b) / (a + b)), near)
    return near + (step - capped)


def edges(a: Array, b: Array) -> Array:
    """Edges of panels, in log odds, on which all these Betas are close to polynomials.

    Steps are powers of two, so that similar Betas share their panels.
    """
    a, b = a.reshape(-1, 1), b.reshape(-1, 1)
    step = 2 ** np.floor(np.log2(np.minimum(2 * np.sqrt(1 / a + 1 / b), 1)))
    centre = np.round(np.log(a / b) / step)
    if len(a) > 100:  # of the Betas that share a step and a centre, the widest will do
        widest = np.argsort(-(1 / a + 1 / b)[:, 0])
        kept = widest[distinct(centre[widest, 0], step[widest, 0])[0]]
        a, b, step, centre = a[kept], b[kept], step[kept], centre[kept]
    points = (centre + _LATTICE) * step
    matters = log_density(points, a, b) + np.log(step) > -32
    kept = points[matters | np.roll(matters, 1, axis=1) | np.roll(matters, -1, axis=1)]
    between = np.arange(math.ceil(max(kept.min(), -40)), min(kept.max(), 40))
    return np.union1d(kept, between)


def tabulate(a: Array, b: Array, order: int = ORDER) -> Tabulated:
    """A row for each Beta, on shared panels. A lower order is for work that needs few digits."""
    shared = edges(a, b)
    plain_below = 1e4 if order >= ORDER else 1e10
    logs = log_density(panels(shared, order)[0], a.reshape(-1, 1), b.reshape(-1, 1), plain_below)
    return Tabulated(shared, np.exp(np.maximum(logs, -100)))


def best(a: Array, b: Array, order: int = ORDER) -> tuple[Array, Array]:
    """For independent Betas along the last axis: P(largest), and E(largest - this one).

    Rows share one table of the distinct Betas, so many similar experiments cost little.
    """
    first, which = distinct(a.ravel(), b.ravel())
    table = tabulate(a.ravel()[first], b.ravel()[first], order)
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
        a, b = np.flip(b), np.flip(a)

    def log_joint(u: Array) -> Array:
        return log_density(u, a[0], b[0]) + log_above(u, a[1], b[1])

    return float(log_integral(log_joint, np.array(-REACH), np.array(REACH)))
