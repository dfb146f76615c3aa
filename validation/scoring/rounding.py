"""What was lost when draws were stored in binary, or printed with few digits."""

import numpy as np

from veribayes.arrays import Array

# Shorter numbers are taken to end in zeros, so that a chain stuck at 0.5 is not excused.
FEWEST_DIGITS, FEWEST_DECIMALS = 3, 2
MOST_DIGITS = 10
INSPECTED_DRAWS = 400


def rounding_interval(x: Array) -> tuple[Array, Array]:
    """Numbers just below and above all that are stored, or printed, as `x`.

    The draws are shaped (chain, draw, ...), and each element may have its own digits.
    """
    exact = x.astype(float)
    lower, upper = (np.nextafter(x, x.dtype.type(end)).astype(float) for end in (-np.inf, np.inf))
    if x.dtype == np.float32:
        lower, upper = (lower + exact) / 2, (upper + exact) / 2
    tiny = float(np.finfo(x.dtype).tiny)
    underflow = abs(exact) <= tiny
    lower, upper = np.where(underflow, -tiny, lower), np.where(underflow, tiny, upper)

    inspected = _inspected(exact)
    if np.isinf(_printed_precision(inspected[:8])[0]).all():  # a few suffice to show all digits
        return lower, upper
    digits, decimals = _printed_precision(inspected)
    with np.errstate(all="ignore"):
        power = 10.0 ** np.floor(np.log10(abs(exact)))
        outward = power * 10.0 ** (1 - digits)
        # Just under a power of ten, the last digit is worth a tenth as much.
        inward = np.where(abs(exact) < power + outward / 2, outward / 10, outward)
        inward, outward = (np.fmax(unit, 10.0**-decimals) / 2 for unit in (inward, outward))
        lower = np.fmin(lower, exact - np.where(exact > 0, inward, outward))
        upper = np.fmax(upper, exact + np.where(exact > 0, outward, inward))
    return lower, upper


def coarseness(x: Array) -> Array:
    """The typical width of each element's rounding interval, in sds of its draws."""
    some = _inspected(x)[None]
    with np.errstate(all="ignore"):
        lower, upper = rounding_interval(some)
        ratio = np.median(upper - lower, axis=(0, 1)) / some.std(axis=(0, 1), dtype=float)
    return np.asarray(np.nan_to_num(ratio, nan=0.0))


def _inspected(x: Array) -> Array:
    """Draws from all over the run, along the first axis."""
    chains, draws = x.shape[:2]
    taken = np.linspace(0, chains * draws - 1, min(chains * draws, INSPECTED_DRAWS)).astype(int)
    return np.asarray(x[taken // draws, taken % draws])


def _printed_precision(x: Array) -> tuple[Array, Array]:
    """The fewest significant digits, and decimals, that hold each element's draws; else inf."""
    ordinary = np.isfinite(x) & (abs(x) > 1e-290) & (abs(x) < 1e290)
    size = np.where(ordinary, abs(x), 1)
    leading = size / 10.0 ** np.floor(np.log10(size))
    digits = 1 + _fewest_decimals(leading, FEWEST_DIGITS - 1, MOST_DIGITS - 1)
    decimals = _fewest_decimals(size, FEWEST_DECIMALS, MOST_DIGITS)
    return digits, np.where(np.isfinite(digits), decimals, np.inf)


def _fewest_decimals(size: Array, least: int, most: int) -> Array:
    fewest = np.full(size.shape[1:], np.inf)
    for decimals in range(most, least - 1, -1):
        scaled = size * 10.0**decimals
        fits = (abs(scaled - np.round(scaled)) <= 1e-13 * scaled).all(axis=0)
        if not fits.any():
            break
        fewest = np.where(fits, decimals, fewest)
    return fewest
