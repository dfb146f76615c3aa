"""Gamma and Beta functions in forms that survive huge arguments.

Differences of `gammaln` cancel to noise once an argument passes about 1e12, and the posteriors of
hierarchical models reach far beyond that.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from veribayes.arrays import Array

LOG_2PI = float(np.log(2 * np.pi))

# For large shapes SciPy's incomplete Beta is slow, and its incomplete Gamma stops short in the
# lower tail. From here up, and this near the mean, a saddlepoint formula is good to 1e-8.
LARGE, NEAR = 6000, 0.2


def stirling_error(x: ArrayLike) -> Array:
    """log Γ(x) minus Stirling's approximation (x - ½) log x - x + ½ log 2π."""
    x = np.asarray(x, dtype=float)
    r = 1 / np.maximum(x, 15)
    r2 = r * r
    series = r * (1 / 12 - r2 * (1 / 360 - r2 * (1 / 1260 - r2 * (1 / 1680 - r2 / 1188))))
    error, small = np.asarray(series), x[x < 15]
    error[x < 15] = special.gammaln(small) - (small - 0.5) * np.log(small) + small - LOG_2PI / 2
    return error


def log_rising_excess(a: ArrayLike, n: ArrayLike) -> Array:
    """log(a (a+1) ... (a+n-1) / aⁿ), which tends to zero as `a` grows."""
    a, n = np.asarray(a, dtype=float), np.asarray(n, dtype=float)
    return (a + n - 0.5) * np.log1p(n / a) - n + stirling_error(a + n) - stirling_error(a)


def log_choose(n: ArrayLike, k: ArrayLike) -> Array:
    """The log of the binomial coefficient."""
    n, k = np.asarray(n, dtype=float), np.asarray(k, dtype=float)
    fewer = np.minimum(k, n - k)
    start = n - fewer + 1
    log_falling = fewer * np.log(start) + log_rising_excess(start, fewer)
    return log_falling - special.gammaln(fewer + 1)


def log_gamma_kernel(shape: Array | float, x: Array | float) -> Array:
    """log(x^(shape-1) e^-x / Γ(shape)), the log density of a standard Gamma variable."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ratio = x / shape
        log_density = special.xlogy(shape - 1, ratio) - shape * (ratio - 1)
    return log_density - (np.log(shape) + LOG_2PI) / 2 - stirling_error(shape)


def gamma_tail(shape: Array | float, x: Array | float, upper: bool = False) -> Array:
    """The probability below `x`, or above it, for a standard Gamma variable."""
    exact = special.gammaincc if upper else special.gammainc
    if np.max(shape) < LARGE:
        return exact(shape, x)
    shape, x = np.broadcast_arrays(shape, x)
    near = (shape >= LARGE) & (abs(x - shape) < NEAR * shape)
    tail = np.empty(x.shape)
    tail[~near] = exact(shape[~near], x[~near])
    shape, x = shape[near], x[near]
    sign, sd = -1 if upper else 1, np.sqrt(shape)
    tail[near] = _saddlepoint(sign * (x - shape) / sd, sign * _skew((x - shape) / shape) / sd)
    return tail


def beta_cdf(a: Array | float, b: Array | float, x: Array | float) -> Array:
    """The probability below `x` for a Beta(a, b) variable."""
    if np.max(np.minimum(a, b)) < LARGE:
        return special.betainc(a, b, x)
    a, b, x = np.broadcast_arrays(a, b, x)
    gap, fewer = x * b - (1 - x) * a, np.minimum(a, b)
    near = (fewer >= LARGE) & (abs(gap) < NEAR * fewer)
    cdf = np.empty(x.shape)
    cdf[~near] = special.betainc(a[~near], b[~near], x[~near])
    a, b, gap = a[near], b[near], gap[near]
    share, rest = a / (a + b), b / (a + b)
    sd = np.sqrt(a * rest)
    skew = rest**2 * _skew(gap / a) - share**2 * _skew(-gap / b)
    cdf[near] = _saddlepoint(gap / sd, skew / sd)
    return cdf


def _skew(d: Array) -> Array:
    """h in 2 (d - log(1 + d)) = d² (1 + d h), for small d."""
    return np.polyval([2 * (-1) ** k / k for k in range(14, 2, -1)], d)


def _saddlepoint(z: Array, skew: Array) -> Array:
    """Lugannani and Rice's CDF at a standard score z whose deviance is z² (1 + skew · z)."""
    root = np.sqrt(1 + skew * z)
    deviate = z * root
    correction = np.exp(-(deviate**2 + LOG_2PI) / 2) * skew / (root * (1 + root))
    return np.clip(special.ndtr(deviate) - correction, 0, 1)


def beta_binomial_logpmf(k: ArrayLike, n: ArrayLike, alpha: ArrayLike, beta: ArrayLike) -> Array:
    """The log probability of `k` successes in `n` trials whose rate is Beta(alpha, beta).

    >>> float(beta_binomial_logpmf(55, 200, 0.3e18, 0.7e18).round(10))
    -3.0661021322
    """
    k, n, alpha, beta = (np.asarray(value, dtype=float) for value in (k, n, alpha, beta))
    binomial = log_choose(n, k) - k * np.log1p(beta / alpha) - (n - k) * np.log1p(alpha / beta)
    spread = log_rising_excess(alpha, k) + log_rising_excess(beta, n - k)
    return binomial + spread - log_rising_excess(alpha + beta, n)
