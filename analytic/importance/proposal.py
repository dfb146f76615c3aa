"""Mixtures of t distributions that are drawn from Sobol points and fitted to weighted ones."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from veribayes.arrays import Array

# Each component is a blend of three t distributions: a close fit, and two that guard its tails.
# A fourth part has a Cauchy distribution along each axis, for a heavy tail in one variable alone.
TAIL_SHARES = np.array([26, 4, 1, 1]) / 32
TAIL_DFS = np.array([16.0, 4.0, 1.0])
TAIL_WIDTHS = np.array([1.0, 1.3, 1.5])
LEAST_SHARE = 0.01


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture, by its components' shares, centres and square roots of their scale matrices."""

    shares: Array
    centres: Array
    roots: Array

    @classmethod
    def standard(cls, dimension: int) -> "Proposal":
        """One component at the origin, with unit scales."""
        return cls(np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None])

    @property
    def dimension(self) -> int:
        return int(self.centres.shape[1])

    def points(self, uniforms: Array) -> Array:
        """From uniforms shaped (point, dimension + 2): the first two pick a part and a radius."""
        uniforms = uniforms.clip(1e-12, 1 - 1e-12)
        edges = np.outer(self.shares, TAIL_SHARES).cumsum()[:-1]
        component, tail = np.divmod(edges.searchsorted(uniforms[:, 0]), len(TAIL_SHARES))
        is_axial, tail = tail == len(TAIL_DFS), tail % len(TAIL_DFS)
        half_df = TAIL_DFS[tail] / 2
        radius = TAIL_WIDTHS[tail] * np.sqrt(half_df / special.gammaincinv(half_df, uniforms[:, 1]))
        points = special.ndtri(uniforms[:, 2:]) * radius[:, None]
        for k, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            points[component == k] = centre + points[component == k] @ root.T
        cauchy, owner = np.tan(np.pi * (uniforms[is_axial, 2:] - 0.5)), component[is_axial]
        points[is_axial] = self.centres[owner] + self._axial_scales[owner] * cauchy
        return points

    def logpdf(self, points: Array) -> Array:
        return np.logaddexp.reduce(self._log_parts(points))

    def squared_distances(self, points: Array) -> Array:
        """Mahalanobis distances, shaped (component, point)."""
        pairs = zip(self.centres, self._inverse_roots, strict=True)
        return np.stack([(((points - c) @ inverse.T) ** 2).sum(axis=1) for c, inverse in pairs])

    def joined(self, other: "Proposal", share: float) -> "Proposal":
        """With the components of `other`, which get `share` between them."""
        return Proposal(
            np.concatenate([(1 - share) * self.shares, share * other.shares]),
            np.concatenate([self.centres, other.centres]),
            np.concatenate([self.roots, other.roots]),
        )

    def refitted(self, points: Array, weights: Array) -> "Proposal":
        """One EM step towards weighted points. A component that few points inform moves little."""
        distances = self.squared_distances(points)
        memberships = special.softmax(self._log_parts(points), axis=0) * weights
        # As in fitting a t, far points count for less: the moments need not exist.
        df = 2 * TAIL_DFS[0]
        pulls = memberships * (df + self.dimension) / (df + distances)
        centres, roots = self.centres.copy(), self.roots.copy()
        for k, pull in enumerate(pulls):
            if pull.sum() < 1e-100:
                continue
            pull = pull / pull.sum()
            size = effective_size(pull)
            trust = size / (size + self.dimension + 2)
            standard = (points - centres[k]) @ self._inverse_roots[k].T
            shift = pull @ standard
            # The scatter's root comes from QR: squaring far points would round its thin axes away.
            deviations = np.sqrt(trust * pull)[:, None] * (standard - shift)
            unchanged = np.sqrt(1 - trust) * np.eye(self.dimension)
            upper = np.linalg.qr(np.vstack([deviations, unchanged]), mode="r")
            centres[k] += roots[k] @ shift * size / (size + 1)
            roots[k] = roots[k] @ upper.T * np.sign(upper.diagonal())
        shares = np.maximum(memberships.sum(axis=1) / weights.sum(), LEAST_SHARE)
        return Proposal(shares / shares.sum(), centres, roots)

    def split(self, points: Array, weights: Array) -> "Proposal":
        """With one more component, towards the weighted points that this mixture serves worst."""
        pull = weights**2 / (weights**2).sum()
        memberships = special.softmax(self._log_parts(points), axis=0) * pull
        k = memberships.sum(axis=1).argmax()
        centre = points[memberships[k].argmax()]
        added = Proposal(np.ones(1), ((centre + self.centres[k]) / 2)[None], self.roots[[k]])
        return self.joined(added, self.shares[k] / 3)

    def guarded(self, points: Array, weights: Array) -> "Proposal":
        """With a few small components more, at the heaviest of some points that it serves badly."""
        centres = points[np.argsort(-weights)[:4]]
        roots = 1.5 * self.roots[self.squared_distances(centres).argmin(axis=0)]
        return self.joined(Proposal(np.full(len(roots), 1 / len(roots)), centres, roots), 0.1)

    @cached_property
    def _inverse_roots(self) -> Array:
        return np.linalg.inv(self.roots)

    @cached_property
    def _axial_scales(self) -> Array:
        return np.linalg.norm(self.roots, axis=2) / 2

    def _log_parts(self, points: Array) -> Array:
        """Each component's share times its density."""
        distances = self.squared_distances(points)
        d, density = self.dimension, np.full(distances.shape, -np.inf)
        for share, df, width in zip(TAIL_SHARES[:-1], TAIL_DFS, TAIL_WIDTHS, strict=True):
            norm = special.gammaln((df + d) / 2) - special.gammaln(df / 2)
            norm += np.log(share) - d / 2 * np.log(np.pi * df * width**2)
            kernel = -(df + d) / 2 * np.log1p(distances / (df * width**2))
            density = np.logaddexp(density, norm + kernel)
        density -= np.linalg.slogdet(self.roots).logabsdet[:, None]
        for k, (centre, scales) in enumerate(zip(self.centres, self._axial_scales, strict=True)):
            axial = -np.log(np.pi * scales * (1 + ((points - centre) / scales) ** 2)).sum(axis=1)
            density[k] = np.logaddexp(density[k], np.log(TAIL_SHARES[-1]) + axial)
        return density + np.log(self.shares)[:, None]


def effective_size(weights: Array) -> float:
    """How many equally weighted points these are worth."""
    return float(weights.sum() ** 2 / (weights**2).sum())
