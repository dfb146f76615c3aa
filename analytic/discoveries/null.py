"""What the null cases among many z-scores look like."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from veribayes.analytic.evidence.effect_prior import Alternative
from veribayes.analytic.numerics.panels import panels
from veribayes.arrays import Array

LEAST_TESTS = 200  # below this, a density or a null cannot be estimated to any purpose
QUARTILE = float(special.ndtri(0.75))

type NullFit = Literal["fits", "is doubtful", "does not fit"]


@dataclass(frozen=True)
class Null:
    """A share `pi0` of the z-scores follows N(`mean`, `sd`²)."""

    mean: float
    sd: float
    pi0: float

    def standardise(self, z: Array) -> Array:
        """The scores in units of this null."""
        return (z - self.mean) / self.sd

    def density(self, z: Array) -> Array:
        """The null cases' part of the density of all scores."""
        away = np.minimum(abs(self.standardise(z)), 40)
        return np.asarray(self.pi0 * np.exp(-(away**2) / 2) / (self.sd * np.sqrt(2 * np.pi)))


@dataclass(frozen=True)
class EmpiricalNull(Null):
    """A null fitted to the central scores. `p_value` tests whether they could be N(0, 1)."""

    p_value: float

    @property
    def theory(self) -> NullFit:
        """How N(0, 1) fares. A departure under 10% may be the work of small real effects."""
        departure = max(abs(self.mean) / 2, abs(math.log(self.sd)))
        if self.p_value >= 0.01 or departure < 0.05:
            return "fits"
        return "is doubtful" if departure < 0.1 else "does not fit"

    def reaches_further(self, alternative: Alternative) -> bool:
        """Whether it has a tenth more scores beyond 3 than N(0, 1), which takes them for real."""
        signs = np.array({"two-sided": [1, -1], "greater": [1], "less": [-1]}[alternative])
        beyond = special.ndtr((signs * self.mean - 3) / self.sd).mean()
        return bool(beyond > 1.1 * special.ndtr(-3))


def untestable(z: Array) -> Array:
    """True for scores of exactly zero, if there are far more than rounding would make.

    They come from tests that had nothing to work on, such as of a gene that was never expressed.
    """
    zero = z == 0
    if np.count_nonzero(zero) < 10:
        return np.zeros(len(z), dtype=bool)
    _, ties = np.unique(z[~zero], return_counts=True)
    return np.asarray(zero & (np.count_nonzero(zero) > 2 * ties.max(initial=0)))


def central_share(z: Array, within: Array | float = QUARTILE) -> Array:
    """The share of scores inside ±`within`, over the share that a standard normal puts there."""
    sizes = abs(z)
    inside = np.reshape([np.count_nonzero(sizes <= a) for a in np.ravel(within)], np.shape(within))
    return np.asarray(inside / (len(z) * special.erf(np.divide(within, np.sqrt(2)))))


def empirical_null(z: Array, signed: bool, tests: int | None = None) -> EmpiricalNull | None:
    """Efron's maximum-likelihood null: a truncated normal fitted to the central scores.

    Scores without a sign are taken as symmetric about zero. Returns None if the scores are too few,
    or if their centre is not bell-shaped. `z` may be evenly spaced quantiles of more `tests`.
    """
    copies = (tests or len(z)) / len(z)
    z = z[~untestable(z)]
    z.sort()
    fifth = len(z) // 5
    if len(z) < LEAST_TESTS or (z[fifth:] == z[:-fifth]).any():  # over a fifth are tied
        return None
    if signed:
        mean, sd = _quantile(z, 0.5), (_quantile(z, 0.75) - _quantile(z, 0.25)) / (2 * QUARTILE)
    else:
        mean, sd = 0.0, _quantile(z, 0.5) / QUARTILE
    # Efron's window narrows as the tests multiply, trading variance for bias.
    widths = max(4.3 * math.exp(-0.26 * math.log10(copies * len(z))), 1.0)
    for _ in range(2):
        centre, radius = mean, widths * sd
        if not radius > 1e-6:
            return None
        gaps = (
            z[z.searchsorted(centre - radius) : z.searchsorted(centre + radius, "right")] - centre
        )
        if not (count := len(gaps)):
            return None
        first = float(gaps.sum()) / count / radius if signed else 0.0
        second = float(gaps.dot(gaps)) / count / radius**2
        a, b = _match_moments(first, second, -(widths**2) / 2)
        if not b < -0.02:
            return None
        sd = radius / math.sqrt(-2 * b)
        mean = centre + a * sd**2 / radius if signed else 0.0
        if abs(mean - centre) > radius:
            return None
    theory = -centre * radius, -(radius**2) / 2
    gain = (a - theory[0]) * first + (b - theory[1]) * second - _log_mass(a, b) + _log_mass(*theory)
    p_value = float(special.chdtrc(1 + signed, max(2 * copies * count * gain, 0)))
    inside = _normal_cdf((centre + radius - mean) / sd) - _normal_cdf((centre - radius - mean) / sd)
    return EmpiricalNull(mean, sd, min(count / (len(z) * inside), 1.0), p_value)


# The helpers of that fit work on Python's floats: every list of discoveries waits for it, and on a
# thousand scores NumPy's and SciPy's general routines would take ten times as long.
_NODES, _WEIGHTS = panels(np.array([-1.0, 1.0]), 48)
_LOG_WEIGHTS, _STATISTICS = np.log(_WEIGHTS), np.column_stack([_NODES, _NODES**2])
_WEIGHTED_POWERS = _WEIGHTS * _NODES ** np.arange(5)[:, None]


def _quantile(ordered: Array, q: float) -> float:
    below, fraction = divmod(q * (len(ordered) - 1), 1)
    low, high = ordered[int(below) : int(below) + 2].tolist()
    return float(low + fraction * (high - low))


def _normal_cdf(x: float) -> float:
    return math.erfc(-x / math.sqrt(2)) / 2


def _log_mass(a: float, b: float) -> float:
    return float(np.logaddexp.reduce(_STATISTICS.dot((a, b)) + _LOG_WEIGHTS))


def _match_moments(first: float, second: float, b: float) -> tuple[float, float]:
    """The (a, b) at which the density exp(a·u + b·u²) on [-1, 1] has these two moments, or NaN.

    By Newton's method from a guess at `b`. The Jacobian is the covariance of u and u².
    """
    a = 0.0
    for _ in range(60):
        mass, *sums = _WEIGHTED_POWERS.dot(np.exp(_STATISTICS.dot((a, b)))).tolist()
        m1, m2, m3, m4 = [total / mass for total in sums]
        var_u, covariance, var_square = m2 - m1 * m1, m3 - m1 * m2, m4 - m2 * m2
        determinant = var_u * var_square - covariance**2
        if not determinant > 0:
            break
        step_a = (var_square * (first - m1) - covariance * (second - m2)) / determinant
        step_b = (var_u * (second - m2) - covariance * (first - m1)) / determinant
        length = math.hypot(step_a, step_b)
        damping = max(length / 2, 1)
        a, b = a + step_a / damping, b + step_b / damping
        if length < 1e-5:  # what remains is about its square
            return a, b
    return math.nan, math.nan
