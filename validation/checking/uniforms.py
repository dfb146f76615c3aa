"""Draws as positions in their exact distribution: uniform on (0, 1) if the draws are right."""

import zlib
from collections.abc import Callable

import numpy as np
from scipy import special

from veribayes.arrays import Array

type Function = Callable[[Array], Array]

PRINTED_DIGITS = (6, 8, 9)  # what CmdStan's versions write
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
            lower, upper = (cdf(end) for end in _rounding_interval(x))
        u = np.minimum(lower + (upper - lower) * jitter(x), BELOW_ONE)
        return np.where((upper > 0) & (lower < 1) & (u > 0), u, np.nan)


def jitter(x: Array) -> Array:
    """Uniform noise that is fixed by the draws, so that a check can be repeated."""
    return np.random.default_rng([zlib.crc32(x.tobytes()), x.size]).random(x.shape)


def interpolated(cdf: Function, x: Array, straighten: Function) -> Function:
    """A costly CDF of vectors, evaluated at some of the draws `x` and interpolated between them.

    The normal score is taken as linear in `straighten(x)` from knot to knot.
    """
    ordered = np.sort(x.reshape(-1, x.shape[-1]), axis=0)
    reach = -special.ndtri(0.5 / len(ordered))
    ranks = special.ndtr(np.linspace(-reach, reach, KNOTS)) * len(ordered)
    knots = ordered[np.unique(ranks.astype(int).clip(max=len(ordered) - 1))]
    below, above = _rounding_interval(knots)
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
    """Whether some value comes back, other than by a chain staying where it is."""
    series = x.reshape(x.shape[0] * x.shape[1], -1).T
    ordered = np.sort(series, axis=1)
    equal = (ordered[:, 1:] == ordered[:, :-1]).sum(axis=1)
    stays = (series[:, 1:] == series[:, :-1]).sum(axis=1)
    return bool((equal > stays).any() or (series == np.round(series)).all(axis=1).any())


def _rounding_interval(x: Array) -> tuple[Array, Array]:
    """Numbers just below and above all that are stored, or printed, as `x`."""
    if (x == np.round(x)).all() and (abs(x) < 2**24).all():
        # A CDF of counts may add an offset, which would swallow a step of one bit.
        return x.astype(float) - 1e-8, x.astype(float) + 1e-8
    lower, upper = (np.nextafter(x, x.dtype.type(end)).astype(float) for end in (-np.inf, np.inf))
    tiny = float(np.finfo(x.dtype).tiny)
    ordinary = np.isfinite(x) & (abs(x) > max(tiny, 1e-290))
    if x.dtype == np.float64 and (x != np.round(x)).any():
        size = np.where(ordinary, abs(x), 1)
        for digits in PRINTED_DIGITS:
            unit = 10.0 ** (np.floor(np.log10(size)) + 1 - digits)
            if (abs(size / unit - np.round(size / unit)) < 1e-5).all():
                # Just under a power of ten, the last digit is worth a tenth as much.
                inward = np.where(np.round(size / unit) == 10 ** (digits - 1), unit / 10, unit)
                lower = np.where(ordinary, x - np.where(x > 0, inward, unit) / 2, lower)
                upper = np.where(ordinary, x + np.where(x > 0, unit, inward) / 2, upper)
                break
    underflow = abs(x) <= tiny
    return np.where(underflow, -tiny, lower), np.where(underflow, tiny, upper)
