"""The local false discovery rate: how likely each z-score is to be a null case."""

import numpy as np
import scipy

from veribayes.analytic.discoveries.null import LEAST_TESTS, Null, untestable
from veribayes.arrays import Array

REACH = 8.0  # null standard deviations; beyond them the null density is below 1e-14
BINS = 160
KNOTS = (4, 6, 8, 11, 15, 20)


def local_fdr(z: Array, null: Null, signed: bool) -> Array:
    """P(null | z) for each score: the null's density over that of all scores.

    The latter is a Poisson regression of a histogram on a natural spline (Lindsey's method). Scores
    beyond the null's reach stay out of it, so that a few huge ones cannot bend the fit.
    """
    u, blank = null.standardise(z), untestable(z)
    near = u[(abs(u) < REACH) & ~blank]
    if len(near) < LEAST_TESTS / 2 or np.ptp(near) < 1:
        return np.full(len(z), np.nan)
    both = near if signed else np.concatenate([near, -near])
    # A margin of empty bins keeps the most extreme score from propping up its own density.
    ends = max(both.min() - 0.25, -REACH), min(both.max() + 0.25, REACH)
    counts, edges = np.histogram(both, BINS, ends)
    centres, width = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    expected = np.count_nonzero(~blank) * width * Null(0, 1, 1).density(centres)
    observed = counts * len(near) / len(both)
    fits = [_poisson_fit(_spline(centres, knots), observed, np.log(expected)) for knots in KNOTS]
    _, log_fitted = min(fits, key=lambda fit: fit[0])
    log_ratio = np.log(null.pi0 * expected) - log_fitted
    # A milder score is never the stronger evidence, as it would be under too wide a null.
    for inwards in (np.flatnonzero(centres <= 0), np.flatnonzero(centres > 0)[::-1]):
        further = np.maximum.accumulate(np.where(counts > 0, log_ratio, -np.inf)[inwards])
        log_ratio[inwards] = np.maximum(log_ratio[inwards], further)
    # The bins are evenly spaced, so no search is needed to interpolate.
    position = np.clip((u - centres[0]) / width, 0, BINS - 1)
    left = np.minimum(position.astype(np.intp), BINS - 2)
    log_fdr = log_ratio[left] + (position - left) * np.diff(log_ratio)[left]
    return np.select([blank, abs(u) < REACH], [1.0, np.exp(np.minimum(log_fdr, 0))], 0.0)


def _spline(x: Array, knots: int) -> Array:
    """An orthonormal basis of the natural cubic splines on even knots, and of x²."""
    t = np.linspace(0, 1, len(x))[:, None]
    at = np.linspace(0, 1, knots)[:-1]
    cubes = np.maximum(t - at, 0) ** 3 / (1 - at)
    return np.linalg.qr(np.hstack([t**0, t, t**2, cubes[:, :-1] - cubes[:, -1:]]))[0]


def _poisson_fit(basis: Array, counts: Array, offset: Array) -> tuple[float, Array]:
    """Akaike's criterion and the fitted log counts. A faint ridge keeps empty stretches finite."""
    ridge = 1e-5

    def means(coefficients: Array) -> Array:
        return np.asarray(np.exp(np.minimum(offset + basis @ coefficients, 100)))

    def cost(coefficients: Array) -> float:
        misfit = np.sum(means(coefficients) - counts * (offset + basis @ coefficients))
        return float(misfit + ridge * coefficients @ coefficients / 2)

    found = scipy.optimize.minimize(
        cost,
        basis.T @ (np.log(counts + 0.5) - offset),
        method="trust-exact",
        jac=lambda at: basis.T @ (means(at) - counts) + ridge * at,
        hess=lambda at: (basis.T * means(at)) @ basis + ridge * np.eye(len(at)),
        options={"initial_trust_radius": 100.0},
    )
    return float(found.fun) + basis.shape[1], offset + basis @ found.x
