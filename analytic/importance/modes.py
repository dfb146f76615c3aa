"""The modes of a density and their curvatures, from which a first proposal is made."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import scipy
from scipy import special

from veribayes.analytic.importance.proposal import LEAST_SHARE, Proposal
from veribayes.analytic.importance.target import Budget, NoReferenceError, Obstacle, Target
from veribayes.arrays import Array

MOST_MODES = 24
PATIENCE = 6  # searches in a row that find nothing new, for each mode that is known
NEGLIGIBLE = 12.0  # a mode with so much less log mass than the best is left out
ROUGH = 0.05  # a second difference over a millionth of an sd that only rounding can explain
WORST = 1e100  # the cost of a point without a density


def around_modes(target: Target, starts: Array, budget: Budget) -> Proposal:
    """A component at each mode that is reached from `starts`, sharing by Laplace's masses.

    Where there are several modes there may be more, so the search goes on among them until it
    has long found nothing new.
    """
    modes = _Modes(target, budget)
    heights = target.log_density(starts)
    order = np.argsort(-np.nan_to_num(heights, nan=-np.inf))
    for start in starts[order[np.isfinite(heights[order])]]:
        modes.search_from(start)
    if not modes.centres:
        raise NoReferenceError(
            Obstacle.NOT_FINITE, "the log density is not finite and smooth at any starting point"
        )
    rng, fruitless = np.random.default_rng(0), 0
    while len(centres := modes.proposal().centres) > 1 and fruitless < PATIENCE * len(centres):
        modes.search_from(rng.normal(centres.mean(axis=0), 1.5 * centres.std(axis=0)))
        fruitless = 0 if len(modes.proposal().centres) != len(centres) else fruitless + 1
    return modes.proposal()


@dataclass
class _Modes:
    target: Target
    budget: Budget
    centres: list[Array] = field(default_factory=list)
    roots: list[Array] = field(default_factory=list)
    log_masses: list[float] = field(default_factory=list)

    def search_from(self, start: Array) -> None:
        self.budget.require()
        known = Proposal(np.ones(len(self.roots)), np.array(self.centres), np.array(self.roots))
        if (found := _climb(self.target, start, known if self.roots else None)) is None:
            return
        centre, root = found
        log_mass = self.target.log_density(centre[None])[0] + np.linalg.slogdet(root).logabsdet
        if np.isfinite(log_mass):
            self.centres.append(centre)
            self.roots.append(root)
            self.log_masses.append(log_mass)

    def proposal(self) -> Proposal:
        """Of the modes that matter, the largest first."""
        log_masses = np.array(self.log_masses)
        kept = np.argsort(-log_masses)[: np.sum(log_masses > log_masses.max() - NEGLIGIBLE)]
        if len(kept) > MOST_MODES:
            raise NoReferenceError(
                Obstacle.UNEVEN_WEIGHTS, f"the posterior has more than {MOST_MODES} modes"
            )
        shares = np.maximum(special.softmax(log_masses[kept]), LEAST_SHARE)
        centres, roots = np.array(self.centres)[kept], np.array(self.roots)[kept]
        return Proposal(shares / shares.sum(), centres, roots)


def is_rough(target: Target, points: Array, step: Array) -> Array:
    """Whether the log density at each point is rounding noise, judged over tiny steps."""
    shifted = points + np.multiply.outer([-1, 0, 1, 2], step)[:, None]
    heights = target.log_density(shifted.reshape(-1, points.shape[1])).reshape(4, -1)
    with np.errstate(invalid="ignore"):
        return (abs(np.diff(heights, 2, axis=0)) > ROUGH).any(axis=0)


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
            found = scipy.optimize.minimize(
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
        return (2 * height - ends.reshape(2, -1).sum(axis=0)) / step**2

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
    return np.linalg.qr(root.T, mode="r").T
