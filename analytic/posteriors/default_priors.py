"""Default priors that take their scale from the data, so that they outweigh none."""

import numpy as np
from scipy import special

from veribayes import priors
from veribayes.arrays import Array

COMMON_RATE = 0.02
ENOUGH_GROUPS = 5
UNIFORM = priors.Beta(1, 1)


def binomial_priors(
    successes: Array, trials: Array
) -> tuple[priors.Beta, priors.Flat | priors.HalfNormal]:
    """Of the mean and of 1/√(α + β): flat, which is (α + β)^(-5/2), if the data can outweigh that.

    Nearly all of that prior lies where a few groups have a rate near one and the rest near zero,
    which rare events or few groups cannot rule out. They get Jeffreys' prior on the mean, and a
    half-normal with the scale √rate, which lets the rates vary by about their own size. It is up
    to twice as wide where a group lies far above the rest.

    >>> binomial_priors(np.array([1, 2, 0, 3, 1]), np.full(5, 10_000))[1]
    HalfNormal(scale=0.014)
    """
    failures = trials - successes
    rarer = successes if successes.sum() <= failures.sum() else failures
    pooled = (rarer.sum() + 0.5) / (trials.sum() + 1)
    mixed = np.count_nonzero((successes > 0) & (failures > 0))
    if pooled >= COMMON_RATE and mixed >= max(ENOUGH_GROUPS, 1 / pooled):
        return UNIFORM, priors.Flat()
    highest = np.max((rarer - 1) / np.maximum(trials, 1))  # one event alone may be luck
    scale = np.sqrt(max(pooled, highest, 4 * (highest - pooled)))
    return priors.Beta(0.5, 0.5), priors.HalfNormal(_rounded(scale))


def poisson_mean(counts: Array, exposure: Array) -> priors.Gamma:
    """Of the mean rate: wide, about ten times the largest rate of a group that has events."""
    seen = counts > 0
    largest = np.max((counts[seen] + 1) / exposure[seen], initial=1 / exposure.sum())
    return priors.Gamma(0.5, 0.05 / largest)


def normal_spread(estimates: Array, se: Array) -> priors.Flat | priors.HalfCauchy:
    """Of τ: flat from five groups on, where its posterior has a mean and a variance.

    For fewer, a half-Cauchy whose scale is twice the estimates' own spread, or their typical error.
    """
    if len(estimates) >= ENOUGH_GROUPS or len(estimates) < 3:
        return priors.Flat()
    return priors.HalfCauchy(_rounded(2 * max(np.std(estimates, ddof=1), np.median(se))))


def mixture_component(x: Array) -> priors.NormalInverseChi2:
    """Its scale is that of the densest stretch of the data, and at most half their own sd.

    A few points lie close by luck, so for them it leans to the sd within two clusters, and is
    raised. Whatever that scale, a component's mean may lie anywhere among the data.
    """
    scale = half_sd = x.std(ddof=1) / 2
    if len(x) >= 4:
        ordered, lean = np.sort(x), min(5 / len(x), 0.5)
        dense = _densest_sd(ordered)
        guess = dense ** (1 - lean) * (_within_sd(ordered) or dense) ** lean
        scale = min(half_sd, guess * (1 + 4 / (len(x) - 2)))
    return priors.NormalInverseChi2(x.mean(), 0.1 * (scale / half_sd) ** 2, 2, scale)


def _densest_sd(ordered: Array) -> float:
    points = min(max(len(ordered) // 10, 8), len(ordered) // 2)
    widths = ordered[points - 1 :] - ordered[: 1 - points]
    # What so many central points would span, in a standard normal that has half of the data.
    span = 2 * special.ndtri(0.5 + (points - 1) / (len(ordered) + 0.5))
    return float(1.4 * widths[widths > 0].min() / span)  # the shortest of several is short by luck


def _within_sd(ordered: Array) -> float:
    """About the means of two clusters, split where that is least."""
    count, before = len(ordered), np.arange(1, len(ordered))
    between = np.cumsum(ordered - ordered.mean())[:-1] ** 2 / (before * (count - before))
    clusters = np.split(ordered, [between.argmax() + 1])
    return float(np.sqrt(sum(len(c) * (c - c[0]).var() for c in clusters) / (count - 2)))


def _rounded(scale: float) -> float:
    return float(f"{scale:.2g}")
