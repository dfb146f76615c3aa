"""Highest-density intervals of any distribution."""

import numpy as np

from veribayes.analytic.distributions.base import Distribution, Shape
from veribayes.arrays import Array

SCAN = 17


def shortest_interval(
    distribution: Distribution, level: float, shape: Shape
) -> tuple[Array, Array]:
    """The ends of the shortest interval that holds `level`, for each element of `shape`.

    The unknown is the probability below the interval. A scan finds the best neighbourhood, which
    matters when there are two modes. Within it the density is equal at both ends, unless one of
    them is at the edge of the support or at a point mass.
    """
    from scipy.optimize.elementwise import find_root

    if distribution.discrete:
        return _shortest_run(distribution, level)

    def ends(below: Array) -> Array:
        return distribution.ppf(np.stack([below, np.minimum(below + level, 1)]))

    def density_gap(below: Array, element: Array) -> Array:
        current.flat[element] = below
        lower, upper = np.exp(distribution.logpdf(ends(current)).clip(max=700))
        return ((lower - upper) / (lower + upper + 1e-300)).flat[element]

    scan = np.linspace(0, 1 - level, SCAN)
    lower, upper = ends(scan.reshape((SCAN,) + (1,) * len(shape)))
    best = np.asarray(np.argmin(upper - lower, axis=0))
    current = np.array(scan[best])
    bracket = scan[np.maximum(best.ravel() - 1, 0)], scan[np.minimum(best.ravel() + 1, SCAN - 1)]
    root = find_root(
        density_gap, bracket, args=(np.arange(best.size),), tolerances={"xatol": 1e-13}
    )
    balanced = np.where(root.success, root.x, scan[best.ravel()]).reshape(shape)
    candidates = np.stack([ends(balanced), ends(scan[best]), *_from_atom(distribution, level)])
    shortest = np.argmin(np.diff(candidates, axis=1), axis=0, keepdims=True)
    lower, upper = np.take_along_axis(candidates, shortest, 0)[0]
    return lower, upper


def _from_atom(distribution: Distribution, level: float) -> list[Array]:
    """The intervals that start and that end at a point mass, where no densities balance."""
    if (atom := distribution.atom) is None:
        return []
    upper = distribution.ppf(np.minimum(distribution.cdf(np.nextafter(atom, -np.inf)) + level, 1))
    lower = distribution.ppf(np.maximum(distribution.cdf(atom) - level, 0))
    at_atom = np.full_like(upper, atom)
    return [np.stack([at_atom, upper]), np.stack([lower, at_atom])]


def _shortest_run(distribution: Distribution, level: float) -> tuple[Array, Array]:
    first, last = distribution.ppf(1e-12), distribution.ppf(1 - level)
    lower = np.minimum(np.add.outer(np.arange(np.max(last - first) + 1), first), last)
    below = distribution.cdf(lower - 1)
    upper = distribution.ppf(np.minimum(below + level, 1))
    held = distribution.cdf(upper) - below
    # Of equally short runs, the most probable.
    best = np.argmin(upper - lower - held, axis=0, keepdims=True)
    return np.take_along_axis(lower, best, 0)[0], np.take_along_axis(upper, best, 0)[0]
