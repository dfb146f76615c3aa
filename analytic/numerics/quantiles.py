"""Quantiles of distributions that offer a CDF and a density."""

from collections.abc import Callable

import numpy as np
from scipy import special

from veribayes.arrays import Array

LONGEST_STEP = 8


def solve_quantiles(
    cdf_and_density: Callable[[Array, Array], tuple[Array, Array]],
    q: Array,
    centre: Array,
    width: Array,
    limits: tuple[float, float] = (-np.inf, np.inf),
    tolerance: float = 1e-4,
) -> Array:
    """Newton's method on the normal score, which is nearly linear: two or three steps suffice.

    `cdf_and_density` takes the positions of the unsolved quantiles, and a point on the line for
    each. A last step follows the meeting of `tolerance`, so the error is about its square.
    A quantile beyond `limits` is not pursued.
    """
    score = special.ndtri(q)
    u = score.copy()  # the point is centre + width * 4 sinh(u / 4), to reach far into heavy tails
    low, high = np.full_like(u, -np.inf), np.full_like(u, np.inf)
    at = np.flatnonzero(np.isfinite(score))
    with np.errstate(all="ignore"):
        for step in range(120):
            if not at.size:
                break
            now = u[at]
            y = centre[at] + width[at] * 4 * np.sinh(now / 4)
            cdf, density = cdf_and_density(at, y.clip(*limits))
            z = special.ndtri(cdf.clip(0, 1))
            slope = density * width[at] * np.cosh(now / 4) * np.sqrt(2 * np.pi) * np.exp(z * z / 2)
            gap = score[at] - z
            low[at] = np.where(gap > 0, now, low[at])
            high[at] = np.where(gap > 0, high[at], now)
            newton = now + np.clip(gap / slope, -LONGEST_STEP, LONGEST_STEP)
            halved = np.clip((low[at] + high[at]) / 2, now - LONGEST_STEP, now + LONGEST_STEP)
            trusted = (newton >= low[at]) & (newton <= high[at]) & np.isfinite(slope)
            trusted &= step < 8 or step % 2 == 0  # halve the bracket if Newton is slow
            u[at] = np.where(trusted, newton, halved)
            beyond = np.where(gap > 0, y > limits[1], y < limits[0])
            at = at[~(beyond | (trusted & (abs(gap) < tolerance))) & (high[at] - low[at] > 1e-11)]
        return centre + width * 4 * np.sinh(u / 4)
