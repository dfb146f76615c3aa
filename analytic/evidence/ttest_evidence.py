"""Bayes factors from t statistics, on the log scale, for whole arrays at once."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs
from veribayes.analytic.evidence.effect_prior import DEFAULT_SCALE, Alternative, EffectPrior, Family
from veribayes.analytic.numerics.panels import legendre, panels
from veribayes.analytic.numerics.unimodal import NEGLIGIBLE, bracket, log_integral, log_sum
from veribayes.arrays import Array, Numeric
from veribayes.errors import InputError, Part, Row

KNOWN_SIGMA = 1e250  # degrees of freedom at which t is z to the last digit
_STEP, _START, _MARGIN = 0.375, -4.25, 13.0  # the trapezoid rule in log g, good to 1e-10
_LAGUERRE = np.polynomial.laguerre.laggauss(8)
_DEEP_TAIL = 30.0

type LogFunction = Callable[[Array], Array]


def ttest_log_bf10(
    t: ArrayLike,
    n1: ArrayLike,
    n2: ArrayLike | None = None,
    scale: float = DEFAULT_SCALE,
    alternative: Alternative = "two-sided",
    *,
    prior: Family = "cauchy",
    location: float = 0.0,
    known_sigma: bool = False,
) -> Numeric:
    """The natural log of the Bayes factor for an effect against none.

    Parameters
    ----------
    t, n1, n2 : numbers or arrays that broadcast together
        The t statistic and the sample sizes. For one sample or for pairs, leave `n2` out (or 0).
        Two samples share one variance.
    scale : float or array
        The width of the prior on the standardised effect.
    alternative : {"two-sided", "greater", "less"}
    prior : {"cauchy", "normal", "uniform", "moment"}
    location : float
        The centre of a Cauchy, normal or uniform prior.
    known_sigma : bool
        Whether σ is known, so that `t` is a z statistic.

    Returns
    -------
    A float, or an array of the broadcast shape. Values above zero favour an effect.

    Examples
    --------
    >>> round(ttest_log_bf10(55, 1200, 1200), 6)
    973.326907
    >>> np.exp(ttest_log_bf10([0.8, 2.5], 30, alternative="greater")).round(4)
    array([0.4049, 5.3...])
    >>> round(ttest_log_bf10(2.4, 40, 40, scale=0.1, location=0.35), 6)
    2.238123
    """
    t = _numbers("t", t, "be a finite number", lambda x: abs(x) <= inputs.MAX_MAGNITUDE)
    n1 = _sizes("n1", n1, least=1)
    n2 = _sizes("n2", 0 if n2 is None else n2, least=0)
    scales = _numbers("scale", scale, "be positive", lambda x: x > 0) if np.ndim(scale) else None
    try:
        shape = np.broadcast(t, n1, n2, scale).shape
    except ValueError:
        shapes = ", ".join(str(np.shape(value)) for value in (t, n1, n2, scale))
        raise InputError(f"t, n1, n2 and scale must match in shape, but are {shapes}.") from None
    size, df = size_and_df(n1, n2, known_sigma)
    if (df < 1).any():
        raise InputError("A t statistic needs n1 of at least 2, or n1 + n2 of at least 3.")
    t, size, df = (np.full(shape, value) for value in (t, size, df))
    if scales is None:
        result = log_bf10(t, size, df, EffectPrior(prior, scale, location, alternative))
    else:
        result, scales = np.empty(shape), np.full(shape, scales)
        for width in np.unique(scales):
            at, chosen = scales == width, EffectPrior(prior, width, location, alternative)
            result[at] = log_bf10(t[at], size[at], df[at], chosen)
    return result if shape else float(result)


def size_and_df(n1: Array | float, n2: Array | float, known_sigma: bool) -> tuple[Array, Array]:
    """The effective sample size and the degrees of freedom. `n2` is 0 for one sample."""
    size = np.where(n2 > 0, n1 * n2 / (n1 + n2), n1)
    means = np.where(n2 > 0, 2.0, 1.0)
    return size, np.full(size.shape, KNOWN_SIGMA if known_sigma else n1 + n2 - means)


def log_bf10(t: Array, size: Array, df: Array, prior: EffectPrior) -> Array:
    """Log Bayes factors for checked arrays of one shape."""
    if prior.is_centred_cauchy:
        method, batch = _cauchy, 512
    elif prior.family == "normal" and not prior.location:
        method, batch = _normal, 65536
    else:
        method, batch = _general, 16
    columns = [values.reshape(-1, 1) for values in (t, size, df)]
    result = np.empty(t.size)
    for start in range(0, t.size, batch):  # batches small enough to stay in the cache
        rows = slice(start, start + batch)
        result[rows] = method(columns[0][rows], columns[1][rows], columns[2][rows], prior)
    return result.reshape(t.shape)


def _normal(t: Array, size: Array, df: Array, prior: EffectPrior) -> Array:
    return _given_variance(t, df, size * prior.scale**2, prior.side)[:, 0]


def _cauchy(t: Array, size: Array, df: Array, prior: EffectPrior) -> Array:
    return over_variances(
        lambda variance: _given_variance(t, df, variance, prior.side), t, size, prior
    )


def _general(t: Array, size: Array, df: Array, prior: EffectPrior) -> Array:
    return over_effects(lambda shift: log_likelihood_ratio(shift, t, df), t, size, prior)


def over_variances(log_given: LogFunction, t: Array, size: Array, prior: EffectPrior) -> Array:
    """Average a function of the variance of δ√n. A Cauchy prior is N(0, scale²/χ²(1))."""
    spread = size * prior.scale**2
    end = math.log1p(((1 + t**2) / spread).max()) + _MARGIN
    log_g = np.arange(_START, end + _STEP, _STEP)
    g = np.exp(log_g)
    logs = log_given(spread * g) - (log_g + 1 / g) / 2
    logs[..., -1] -= math.log(-math.expm1(-_STEP))  # later terms form a geometric series
    return log_sum(logs, _STEP / math.sqrt(2 * math.pi))


def over_effects(log_given: LogFunction, t: Array, size: Array, prior: EffectPrior) -> Array:
    """Average a likelihood of δ√n over the prior."""
    root = np.sqrt(size)

    def log_joint(effect: Array) -> Array:
        return np.asarray(prior.log_density(effect) + log_given(effect * root))

    reach = abs(prior.location) + ((12 * abs(t) + 12) / root)[..., 0]
    if prior.family == "cauchy":
        return _over_two_peaks(log_joint, log_given, root, reach, prior)
    logs = [  # the other priors are log-concave on each side of zero, so there is one peak
        log_integral(log_joint, np.maximum(lower, -reach), np.minimum(upper, reach))
        for lower, upper in prior.sides
    ]
    return np.asarray(np.logaddexp.reduce(logs))


def _over_two_peaks(
    log_joint: LogFunction, log_given: LogFunction, root: Array, reach: Array, prior: EffectPrior
) -> Array:
    """Over a Cauchy prior: where the likelihood counts, on panels that also resolve the prior."""
    least, most = np.maximum(prior.support[0], -reach), np.minimum(prior.support[1], reach)
    lower, _, upper = bracket(lambda effect: log_given(effect * root), least, most)
    first, last = np.arcsinh((np.array([lower, upper]) - prior.location) / prior.scale)
    for_prior = prior.location + prior.scale * np.sinh(np.linspace(first, last, 25, axis=-1))
    for_likelihood = np.linspace(lower, upper, 13, axis=-1)
    effects, weights = panels(np.sort(np.concatenate([for_prior, for_likelihood], axis=-1)), 10)
    return log_sum(log_joint(effects), weights)


def log_likelihood_ratio(shift: Array, t: Array, df: Array) -> Array:
    """The log density of t at noncentrality `shift` = δ√n, less that at zero.

    It is log E exp(shift·r·V - shift²/2) with r = t/√(df + t²) and V ~ χ(df + 1).
    """
    if np.all(df == KNOWN_SIGMA):
        return np.asarray(shift * (t - shift / 2))
    total = df + t**2
    tilt = shift * t / np.sqrt(total)
    stretch = np.arcsinh(tilt / (2 * np.sqrt(df)))
    mode = np.sqrt(df) * np.exp(stretch)
    # Two forms of tilt·mode - shift², each free of cancellation on its side.
    square = np.where(tilt > 0, tilt * df / mode - shift**2 * (df / total), tilt * mode - shift**2)
    return np.asarray(
        df * stretch + square / 2 + _log_width(mode, df) - _log_width(np.sqrt(df), df)
    )


def _log_width(mode: Array, df: Array) -> Array:
    """The log integral over V of the tilted χ density, divided by its height at the mode."""
    nodes, weights = legendre(48)
    mode, df = mode[..., None], df[..., None]
    reach, slack = math.sqrt(2 * NEGLIGIBLE), NEGLIGIBLE / df
    lower = -np.minimum(mode, reach * mode / np.sqrt(mode**2 + df))
    upper = np.minimum(reach, mode * (np.sqrt(2 * slack) + slack))
    step = lower + (upper - lower) * nodes
    ratio = step / mode
    return log_sum(df * (np.log1p(ratio) - ratio) - step**2 / 2, (upper - lower) * weights)


def _given_variance(t: Array, df: Array, variance: Array, side: int) -> Array:
    """The log Bayes factor when the noncentrality δ√n has the prior N(0, variance)."""
    inflation = 1 + variance
    ratio = (variance / inflation) * t**2 / (df + t**2 / inflation)
    gain = (df + 1) / 2 * np.log1p(ratio)
    if side:
        against = _log_against(gain, ratio, df + 1)
        gain = np.where(
            side * t > 0, gain + np.log(2 - np.exp(np.minimum(against - gain, 0))), against
        )
    return np.asarray(gain - np.log(inflation) / 2)


def _log_against(gain: Array, ratio: Array, df: Array) -> Array:
    """gain + log(2·P), where P is the posterior probability that δ and t differ in sign.

    Far in the tail the two terms cancel, so there their sum is an integral of its own.
    """
    df = np.broadcast_to(df, gain.shape)
    deep = gain > _DEEP_TAIL
    result, near = np.empty(gain.shape), ~deep
    tail = special.stdtr(df[near], -np.sqrt(df[near] * ratio[near]))
    result[near] = gain[near] + np.log(2 * tail)
    half, (nodes, weights) = df[deep] / 2, _LAGUERRE
    integral = (-np.expm1(-(gain[deep, None] + nodes) / half[:, None])) ** -0.5 @ weights
    result[deep] = np.log(integral * special.poch(half, 0.5) / (half * math.sqrt(math.pi)))
    return result


def _sizes(name: str, values: ArrayLike, least: int) -> Array:
    return _numbers(
        name,
        values,
        f"be a whole number from {least} to 1e12",
        lambda n: (n >= least) & (n <= inputs.MAX_COUNT) & (n == np.floor(n)),
    )


def _numbers(name: str, values: ArrayLike, rule: str, holds: Callable[[Array], Array]) -> Array:
    """An array of any shape, checked more cheaply than by `inputs.Columns`."""
    try:
        numbers: Array = np.asarray(values, dtype=float)[()]
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"{name} must {rule}, but is {values!r:.60}.") from None
    if not (good := holds(numbers)).all():
        at = int(good.argmin())
        where: list[Part] = [" ", Row(at + 1)] if numbers.ndim == 1 else []
        raise InputError(f"{name} must {rule}, but is {numbers.flat[at]:g}", *where, ".")
    return numbers
