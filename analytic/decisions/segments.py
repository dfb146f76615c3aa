"""An experiment's effect in each segment of its users, partially pooled."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd

from veribayes import priors
from veribayes.analytic.decisions.metric import Metric
from veribayes.analytic.posteriors.normal.hierarchy import NormalHierarchy
from veribayes.analytic.posteriors.normal.means import normal_means_posterior
from veribayes.arrays import Array

LEAST_USERS = 5  # in each arm, for a segment to say anything of its own


def pool_segments(
    segments: Mapping[Hashable, Metric], relative: bool, level: float
) -> pd.DataFrame:
    """A row for each segment, whose `Metric` has two arms: the control, and then the other.

    The segments' differences or, if `relative`, their log ratios come from one normal population.
    Its sd has a half-Cauchy prior with the scale of a typical segment's standard error.

    Returns
    -------
    DataFrame
        `users`; the segment's estimate `alone`; the pooled `estimate`, `lower` and `upper`; and
        whether that interval `stands_out` from the average of all segments' estimates.
    """
    alone, variances = np.transpose([_effect(metric, relative) for metric in segments.values()])
    known = np.isfinite(variances)
    tail = (1 - level) / 2
    levels, pooled = np.array([0.5, tail, 1 - tail]), np.full((3, len(alone)), np.nan)
    stands_out = np.zeros(len(alone), bool)
    if known.any():
        spread = priors.HalfCauchy(float(np.mean(1 / variances[known]) ** -0.5))
        hierarchy = NormalHierarchy(alone[known], variances[known], priors.Flat())
        names = pd.RangeIndex(known.sum(), name="group")
        posterior = normal_means_posterior(hierarchy, names, spread)
        effects = posterior["theta"].distribution
        pooled[:, known] = effects.ppf(levels[:, None])
        if not known.all():  # such a segment is as a new one would be
            pooled[:, ~known] = posterior.predictive().distribution.ppf(levels)[:, None]
        below = effects.cdf(np.average(alone[known], weights=1 / variances[known]))
        stands_out[known] = np.minimum(below, 1 - below) < tail
    estimate, lower, upper = np.expm1(pooled) if relative else pooled
    return pd.DataFrame(
        {
            "segment": list(segments),
            "users": [int(metric.sums.n.sum()) for metric in segments.values()],
            "alone": np.expm1(alone) if relative else alone,
            "estimate": estimate,
            "lower": lower,
            "upper": upper,
            "stands_out": stands_out,
        }
    )


def _effect(metric: Metric, relative: bool) -> Array:
    """A segment's own estimate and its variance, which is infinite if it has too little data."""
    if metric.sums.n.min() < LEAST_USERS or not metric.varies:
        return np.array([np.nan, np.inf])
    means = np.array([posterior.mean() for posterior in metric.posteriors])
    variances = np.array([posterior.var() for posterior in metric.posteriors])
    if relative and means.min() <= 0:
        return np.array([np.nan, np.inf])
    if relative:
        means, variances = np.log(means), variances / means**2
    return np.array([means[1] - means[0], variances.sum()])
