"""An experiment's effect in each segment of its users, partially pooled."""

import numpy as np
import pandas as pd

from veribayes import priors
from veribayes.analytic.decisions.metric import Metric, Sums
from veribayes.analytic.posteriors.normal.hierarchy import NormalHierarchy
from veribayes.analytic.posteriors.normal.means import normal_means_posterior
from veribayes.arrays import Array

BORROWED = 30  # users or events: a segment with fewer takes its variance mostly from the others


def pool_segments(whole: Metric, segments: Sums, relative: bool, level: float) -> pd.DataFrame:
    """The effect in each row of `segments`, whose two columns are the control and another arm.

    The segments' differences or, if `relative`, their log ratios come from one normal population.
    Its sd has a half-Cauchy prior with the scale of a typical segment's standard error.

    Returns
    -------
    DataFrame
        `users`; the segment's estimate `alone`; the pooled `estimate`, `lower` and `upper`; and
        whether that interval `stands_out` from the average: 1 above, -1 below, or else 0.
    """
    n, tail = segments.n, (1 - level) / 2
    means = whole.origin + (segments.y - whole.slope * segments.x) / np.maximum(n, 1)
    squares = segments.residual_squares(whole.slope).sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        effects, variances = (_log_ratios if relative else _differences)(n, means, squares)
        alone = means[:, 1] / means[:, 0] - 1 if relative else effects
    known = n.all(axis=1) & np.isfinite(effects) & (variances > 0) & (variances < np.inf)
    levels, pooled = np.array([0.5, tail, 1 - tail]), np.full((3, len(n)), np.nan)
    stands_out = np.zeros(len(n), int)
    if known.any():
        precisions = 1 / variances[known]
        posterior = normal_means_posterior(
            NormalHierarchy(effects[known], variances[known], priors.Flat()),
            pd.RangeIndex(known.sum(), name="group"),
            priors.HalfCauchy(precisions.mean() ** -0.5),
        )
        pooled[:, known] = posterior["theta"].distribution.ppf(levels[:, None])
        if not known.all():  # such a segment is as a new one would be
            pooled[:, ~known] = posterior.predictive().distribution.ppf(levels)[:, None]
        average = np.average(effects[known], weights=precisions)
        stands_out = (pooled[1] > average).astype(int) - (pooled[2] < average)
    estimate, lower, upper = np.expm1(pooled) if relative else pooled
    return pd.DataFrame(
        {
            "users": n.sum(axis=1).astype(np.int64),
            "alone": np.where(known & np.isfinite(alone), alone, np.nan),
            "estimate": estimate,
            "lower": lower,
            "upper": upper,
            "stands_out": stands_out,
        }
    )


def _differences(n: Array, means: Array, squares: Array) -> tuple[Array, Array]:
    df = np.maximum(n - 1, 0).sum(axis=1)
    variances = (squares + BORROWED * squares.sum() / df.sum()) / (df + BORROWED)
    return means[:, 1] - means[:, 0], variances * (1 / n).sum(axis=1)


def _log_ratios(n: Array, means: Array, squares: Array) -> tuple[Array, Array]:
    """From the arm's share of each segment's total, as if amounts were events of some size.

    A small segment's own log ratio is biased or infinite. So the estimate is one Newton step from a
    share that leans on the overall ratio, and for a large segment that ends at its own.
    """
    amounts = n * np.maximum(means, 0)
    total, overall = amounts.sum(axis=1), amounts.sum(axis=0) / n.sum(axis=0)
    unbiased = squares * n.sum(axis=1) / np.maximum(np.maximum(n - 1, 0).sum(axis=1), 1)
    usual_size = unbiased.sum() / total.sum()
    borrowed = BORROWED * usual_size
    sizes = (unbiased + borrowed * usual_size) / (total + borrowed)
    expected = n[:, 1] * overall[1] / (n @ overall)
    share = (amounts[:, 1] + borrowed * expected) / (total + borrowed)
    information = total * share * (1 - share)
    start = np.log(share / (1 - share) * n[:, 0] / n[:, 1])
    return start + (amounts[:, 1] - share * total) / information, sizes / information
