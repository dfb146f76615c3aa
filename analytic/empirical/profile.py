"""The maximum of a hierarchy's marginal likelihood, over its concentration and its mean.

Newton's method takes the whole grid at once, and is several times as fast as SciPy's optimisers.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from veribayes.arrays import Array

STENCIL = 0.01 * np.arange(-2, 3)
DERIVATIVES = np.array([[1, -8, 0, 8, -1], [-100, 1600, -3000, 1600, -100]]).T / 0.12
NEGLIGIBLE = 1e-9  # a gain in log likelihood that does not count

# From log concentrations and guesses at their best means, to the log likelihoods and those means.
type Profile = Callable[[Array, Array], tuple[Array, Array]]


class Optimum(NamedTuple):
    log_likelihood: float
    log_concentration: float
    mean: float


def maximise_profile(profile: Profile, mean: float, low: float, high: float) -> tuple[float, float]:
    """The best concentration from `low` to `high`, or infinity if that is as good, and its mean.

    The profile can have several peaks, so each one that a grid shows is climbed.
    """
    grid = np.append(np.arange(low, high + 1), high + 60)
    heights, means = profile(grid, np.full(len(grid), mean))
    best = Optimum(float(heights[-1]), np.inf, float(means[-1]))
    inner = heights[1:-1]
    noise = NEGLIGIBLE + 1e-13 * abs(best.log_likelihood)
    peaks = (inner >= heights[:-2]) & (inner >= heights[2:]) & (abs(inner - heights[-1]) > noise)
    for at in 1 + np.flatnonzero(peaks):
        peak = _climb(profile, grid[at], means[at])
        if peak.log_likelihood > best.log_likelihood + noise:
            best = peak
    return best.log_concentration, best.mean


def profiled(log_likelihood: Callable[[Array, Array], Array]) -> Profile:
    """The profile of a likelihood that has one peak in the mean, found by Newton's method."""

    def profile(log_concentration: Array, mean: Array) -> tuple[Array, Array]:
        mean, best, at = mean.copy(), np.empty(len(mean)), np.arange(len(mean))
        for _ in range(300):
            heights = log_likelihood(log_concentration[at, None], mean[at, None] + STENCIL)
            step, gain = _newton(heights)
            mean[at], best[at] = mean[at] + step, heights[:, 2] + gain
            if not (at := at[abs(step) > 1e-4]).size:
                break
        return best, mean

    return profile


def _climb(profile: Profile, start: float, mean: float) -> Optimum:
    at, low, high, means = start, start - 1, start + 1, np.full(len(STENCIL), mean)
    for _ in range(40):
        heights, means = profile(at + STENCIL, means)
        step, gain = map(float, _newton(heights))
        if abs(step) < 1e-4 or high - low < 1e-8:
            break
        low, high = (at, high) if step > 0 else (low, at)
        at = at + step if low < at + step < high else (low + high) / 2
    drift = (means - means[2]) @ DERIVATIVES[:, 0]
    return Optimum(float(heights[2] + gain), float(at + step), float(means[2] + step * drift))


def _newton(heights: Array) -> tuple[Array, Array]:
    """A step of at most one toward the peak of values on the stencil, and the gain to expect."""
    slope, second = ((heights - heights[..., 2:3]) @ DERIVATIVES).T
    step = slope / np.maximum(np.maximum(-second, abs(slope)), 1e-300)
    return step, slope * step / 2
