"""The one costly function in a likelihood of counts, in a form that the processor can vectorise.

A row's log likelihood is y·η - weight · cumulant(η). Under numba the C library's `exp` and `log1p`
take one number at a time, so series stand in for them here. They are right to 13 digits.
"""

import math

import numpy as np

from veribayes.analytic.mixed.algebra.compiled import compiled, inlined
from veribayes.arrays import Array

LOG_2 = math.log(2)
EXP_SERIES = tuple(1 / math.factorial(k) for k in reversed(range(13)))
ATANH_SERIES = tuple(1 / (2 * k + 1) for k in reversed(range(15)))


@inlined
def cumulant(is_poisson: bool, eta: float) -> tuple[float, float]:
    """exp(η), or else log(1 + exp(η)); and its slope."""
    if is_poisson:
        mean = _exp(eta)
        return mean, mean
    odds = _exp(-abs(eta))
    ratio = odds / (2 + odds)
    log_total = 2 * ratio * _polynomial(ATANH_SERIES, ratio * ratio)
    return max(eta, 0.0) + log_total, (1.0 if eta > 0 else odds) / (1 + odds)


@compiled
def cumulants(is_poisson: bool, eta: Array) -> Array:
    """Of each element of a vector."""
    values = np.empty_like(eta)
    for i in range(len(eta)):
        values[i] = cumulant(is_poisson, eta[i])[0]
    return values


@inlined
def _exp(x: float) -> float:
    """A power of two, written into the exponent's bits, times the series of what is left."""
    x = min(max(x, -700.0), 700.0)
    power = np.floor(x / LOG_2 + 0.5)
    scale = np.int64((np.int64(np.int32(power)) + 1023) << 52).view(np.float64)
    return float(scale * _polynomial(EXP_SERIES, x - power * LOG_2))


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total
