"""Draws as positions in their reference distribution: uniform on (0, 1) if the draws are right."""

import zlib
from collections.abc import Callable

import numpy as np
from scipy import special

from veribayes.analytic.distributions import Distribution, Normal
from veribayes.arrays import Array
from veribayes.validation.scoring.rounding import rounding_interval

type Function = Callable[[Array], Array]

BELOW_ONE = 1 - 2.0**-53
KNOTS = 65


def uniforms(x: Array, cdf: Function, pmf: Function | None = None) -> Array:
    """The probability integral transform of draws shaped (chain, draw, ...). NaN if impossible.

    A discrete value, a point mass and a value that was rounded each stand for an interval of
    probability, and get a random place in it.
    """
    exact = x.astype(float, copy=False)
    with np.errstate(all="ignore"):
        upper = cdf(exact)
        if pmf is not None and (mass := pmf(exact)).any():
            lower = np.where(mass > 0, np.maximum(upper - mass, 0), np.nan)
        elif ((upper > 0) & (upper < 1)).all() and not _has_ties(x):
            return upper
        else:
            lower, upper = (cdf(end) for end in rounding_interval(x))
        u = np.minimum(lower + (upper - lower) * jitter(x), BELOW_ONE)
        return np.where((upper > 0) & (lower < 1) & (u > 0), u, np.nan)


def scores_in(distribution: Distribution, x: Array) -> Array:
    """The normal scores of those uniforms. A normal's ordinary draws need only be standardised."""
    if isinstance(distribution, Normal):
        with np.errstate(all="ignore"):
            z: Array = (x - distribution.loc) / distribution.scale
        if z.min() > -8 and z.max() < 8 and not _has_ties(x):
            return z
    return np.asarray(special.ndtri(uniforms(x, distribution.cdf)))


def jitter(x: Array, salt: int = 0) -> Array:
    """Uniform noise that is fixed by the draws, so that a check can be repeated."""
    return np.random.default_rng([zlib.crc32(x.tobytes()), x.size, salt]).random(x.shape)


def normal_scores(x: Array, rng: np.random.Generator) -> Array:
    """Scores of the ranks along the last axis, with ties in random order."""
    ranks = np.lexsort([rng.random(x.shape), x]).argsort()
    return np.asarray(special.ndtri((ranks + 0.5) / x.shape[-1]))


def interpolated(cdf: Function, x: Array, straighten: Function) -> Function:
    """A costly CDF of vectors, evaluated at some of the draws `x` and interpolated between them.

    The normal score is taken as linear in `straighten(x)` from knot to knot.
    """
    ordered = np.sort(x.reshape(-1, x.shape[-1]), axis=0)
    reach = -special.ndtri(0.5 / len(ordered))
    ranks = special.ndtr(np.linspace(-reach, reach, KNOTS)) * len(ordered)
    knots = ordered[np.unique(ranks.astype(int).clip(max=len(ordered) - 1))]
    below, above = (end[0] for end in rounding_interval(knots[None]))
    if (np.diff(knots, axis=0) == 0).any():  # there may be a point mass: keep its jump
        knots = np.sort(np.concatenate([below, above]), axis=0)
    else:
        knots = np.concatenate([below[:1], knots[1:-1], above[-1:]])
    scores = special.ndtri(cdf(knots)).clip(-40, 40)
    line = np.nan_to_num(straighten(knots), posinf=1e300, neginf=-1e300)

    def approximate(values: Array) -> Array:
        points = straighten(values)
        z = [np.interp(points[..., k], line[:, k], scores[:, k]) for k in range(x.shape[-1])]
        return np.asarray(special.ndtr(np.stack(z, axis=-1)))

    return approximate


def _has_ties(x: Array) -> bool:
    """Whether some value comes back, other than by a chain staying a while where it is."""
    series = np.ascontiguousarray(x.reshape(x.shape[0] * x.shape[1], -1).T)
    ordered = np.sort(series, axis=1)
    equal = np.count_nonzero(ordered[:, 1:] == ordered[:, :-1], axis=1)
    stays = np.count_nonzero(series[:, 1:] == series[:, :-1], axis=1)
    constant, maybe_whole = ordered[:, 0] == ordered[:, -1], series[series[:, 0] % 1 == 0]
    is_whole = (maybe_whole == np.round(maybe_whole)).all(axis=1)
    return bool(((equal > stays) | constant).any() or is_whole.any())
