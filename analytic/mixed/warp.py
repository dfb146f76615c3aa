"""Coordinates in which the posterior of the scales is close to a standard normal.

The log of an sd has a long tail towards zero and a wall on the other side. A smooth, rising map
for each coordinate, fitted to its quantiles, takes both away.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from scipy import linalg, special

from veribayes.arrays import Array

KNOTS = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])
SCORES = np.linspace(-3, 3, 25)
LEAST_SLOPE = 0.25  # of the slope in the middle


@dataclass(frozen=True, eq=False)
class Warp:
    """point = level + slope · w + bends · √(1 + (w - knots)²), where w = mixing @ z."""

    mixing: Array
    level: Array
    slope: Array
    bends: Array  # (dimension, knot)

    @classmethod
    def fitted(cls, points: Array, weights: Array) -> Self:
        """To weighted points, shaped (point, dimension)."""
        points, weights = points[weights > 0], weights[weights > 0] / weights.sum()
        # Each column of `steps` has a slope of one between two knots, and of zero elsewhere.
        count = len(KNOTS)
        halves = (np.eye(count, count + 1, 1) - np.eye(count, count + 1)) / 2
        ends = np.array([0.5, *[0] * (count - 1), 0.5])
        steps = np.outer(SCORES, ends) + np.hypot(1, SCORES[:, None] - KNOTS) @ halves
        centred = steps - steps.mean(0)
        levels, slopes, scores = [], [], []
        for column in points.T:
            values, position = np.unique(column, return_inverse=True)
            masses = np.bincount(position, weights)
            own = special.ndtri((masses.cumsum() - masses / 2).clip(1e-9, 1 - 1e-9))
            quantiles = np.interp(SCORES, own, values)
            least = LEAST_SLOPE * max(np.ptp(quantiles[abs(SCORES) <= 1]) / 2, 1e-9)
            excess = quantiles - quantiles.mean() - least * centred.sum(1)
            slopes.append(least + scipy.optimize.nnls(centred, excess)[0])
            levels.append((quantiles - steps @ slopes[-1]).mean())
            scores.append(own[position])
        products = np.array(scores) * weights @ np.transpose(scores)
        products += 1e-3 * np.eye(len(scores))
        mixing = np.linalg.cholesky(products) / np.sqrt(np.diag(products))[:, None]
        return cls(mixing, np.array(levels), slopes @ ends, slopes @ halves.T)

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Of independent groups of coordinates, one after the other."""
        return cls(
            linalg.block_diag(np.empty((0, 0)), *(part.mixing for part in parts)),
            np.concatenate([[], *(part.level for part in parts)]),
            np.concatenate([[], *(part.slope for part in parts)]),
            np.vstack([np.empty((0, len(KNOTS))), *(part.bends for part in parts)]),
        )

    @property
    def frame(self) -> tuple[Array, Array]:
        """Each coordinate's median, and its rough sd."""
        lengths = np.hypot(1, KNOTS)
        return self.level + self.bends @ lengths, self.slope - self.bends @ (KNOTS / lengths)

    def points(self, z: Array) -> tuple[Array, Array]:
        """The points, and the log of the map's Jacobian at each."""
        w = z @ self.mixing.T
        gaps = w[..., None] - KNOTS
        lengths = np.sqrt(1 + gaps**2)
        slopes = self.slope + np.einsum("pdk,dk->pd", gaps / lengths, self.bends)
        points = self.level + self.slope * w + np.einsum("pdk,dk->pd", lengths, self.bends)
        return points, np.log(slopes * np.diag(self.mixing)).sum(1)
