"""The modes of a density and their curvatures, from which a first proposal is made."""

from functools import partial

import numpy as np
from scipy import optimize, special

from veribayes.analytic.importance.proposal import LEAST_SHARE, Proposal
from veribayes.analytic.importance.target import Budget, NoReferenceError, Obstacle, Target
from veribayes.arrays import Array

MOST_MODES = 24
NEGLIGIBLE = 12.0  # a mode with so much less log mass than the best is left out
ROUGH = 0.05  # a second difference over a millionth of an sd that only rounding can explain
WORST = 1e100  # the cost of a point without a density


def around_modes(target: Target, starts: Array, budget: Budget) -> Proposal:
    """A component at each mode that is reached from `starts`, sharing by Laplace's masses."""
    heights = target.log_density(starts)
    order = np.argsort(-np.nan_to_num(heights, nan=-np.inf))
    centres: list[Array] = []
    roots: list[Array] = []
    for start in starts[order[np.isfinite(heights[order])]]:
        budget.require()
        known = Proposal(np.ones(len(roots)), np.array(centres), np.array(roots)) if roots else None
        if (found := _climb(target, start, known)) is not None:
            centres.append(found[0])
            roots.append(found[1])
    if not centres:
        raise NoReferenceError(
            Obstacle.NOT_FINITE, "the log density is not finite and smooth at any starting point"
        )
    log_masses = target.log_density(np.array(centres)) + np.linalg.slogdet(roots).logabsdet
    kept = np.argsort(-log_masses)[:MOST_MODES]
    kept = kept[log_masses[kept] > log_masses.max() - NEGLIGIBLE]
    shares = np.maximum(special.softmax(log_masses[kept]), LEAST_SHARE)
    return Proposal(shares / shares.sum(), np.array(centres)[kept], np.array(roots)[kept])


def is_rough(target: Target, points: Array, step: Array) -> Array:
    """Whether the log density at each point is rounding noise, judged over tiny steps."""
    shifted = points + np.multiply.outer([-1, 0, 1, 2], step)[:, None]
    heights = target.log_density(shifted.reshape(-1, points.shape[1])).reshape(4, -1)
    with np.errstate(invalid="ignore"):
        return np.asarray((abs(np.diff(heights, 2, axis=0)) > ROUGH).any(axis=0))


def _climb(target: Target, start: Array, known: Proposal | None) -> tuple[Array, Array] | None:
    """The mode above `start` and a root of its covariance, unless it is known or mere noise."""

    def is_known(point: Array) -> bool:
        return known is not None and bool(known.squared_distances(point[None]).min() < 1)

    def stop_if_known(point: Array) -> None:
        if is_known(point):
            raise StopIteration

    # The search begins again in coordinates that the curvature has standardised.
    centre, root = start, np.eye(len(start))
    for _ in range(4):
        if is_known(centre):
            return None
        with np.errstate(all="ignore"):
            found = optimize.minimize(
                partial(_cost, target, centre, root),
                np.zeros(len(centre)),
                jac=True,
                method="L-BFGS-B",
                callback=lambda z, centre=centre, root=root: stop_if_known(centre + root @ z),
                options={"maxiter": 200, "maxfun": 300, "gtol": 1e-2, "ftol": 1e-11, "maxcor": 30},
            )
        centre = centre + root @ found.x
        if is_known(centre):
            return None
        root = _curvature(target, centre, root)
        if np.linalg.norm(_cost(target, centre, root, np.zeros(len(centre)))[1]) < 0.3:
            break
    return None if is_rough(target, centre[None], 1e-6 * root.sum(axis=1))[0] else (centre, root)


def _cost(target: Target, centre: Array, root: Array, z: Array) -> tuple[float, Array]:
    """Minus the log density at `centre + root @ z`, and its gradient in z."""
    point = centre + root @ z
    if target.with_gradient:
        height, gradient = target.with_gradient(point)
        slope = gradient @ root
    else:
        step = 1e-3
        heights = target.log_density(
            np.vstack([point, point + step * root.T, point - step * root.T])
        )
        above, below = heights[1:].reshape(2, -1)
        with np.errstate(invalid="ignore"):
            height, slope = heights[0], (above - below) / (2 * step)
    if np.isfinite(height) and np.isfinite(slope).all():
        return -height, -slope
    return WORST, np.zeros(len(z))


def _curvature(target: Target, centre: Array, root: Array) -> Array:
    """A root of the covariance at a mode, by differences over steps that settle at half an sd."""
    d, step = len(centre), 0.5
    first, second = np.triu_indices(d, 1)
    height = target.log_density(centre[None])[0]

    def bend(directions: Array) -> Array:
        ends = target.log_density(centre + step * np.vstack([directions, -directions]))
        return np.asarray((2 * height - ends.reshape(2, -1).sum(axis=0)) / step**2)

    for _ in range(6):
        for _ in range(12):  # the axes' lengths first, which is cheap
            along = np.nan_to_num(abs(bend(root.T)), nan=1e4, posinf=1e4).clip(1e-2, 1e4)
            if (abs(np.log(along)) < 0.7).all():
                break
            root = root / np.sqrt(along)
        hessian = np.diag(along)
        if d > 1:
            across = 4 * bend((root.T[first] + root.T[second]) / 2) - along[first] - along[second]
            hessian[first, second] = hessian[second, first] = np.where(
                np.isfinite(across), across / 2, 0
            )
        values, vectors = np.linalg.eigh(hessian)
        values = abs(values).clip(1e-2, 1e4)
        root = root @ vectors / np.sqrt(values)
        if values.min() > 0.1:
            break
    # A triangular root lets each coordinate depend on few of Sobol's.
    return np.asarray(np.linalg.qr(root.T, mode="r").T)
