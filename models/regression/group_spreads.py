"""How far the default prior lets groups differ, in log odds or log rates.

A few groups cannot bound their spread, so its prior decides what a new group may look like. A wide
one would let a rare outcome become a common one there, which no data had suggested.
"""

import numpy as np
from scipy import special

from veribayes.analytic.mixed.design import Design
from veribayes.arrays import Array

WIDEST = 2.5
COMMON = 0.1  # from this risk on, the widest prior does no harm
CHANCE = 0.01  # how often groups that are alike may seem to differ


def spread_scales(design: Design, factor: int) -> Array:
    """Of the half-normal prior on each term's sd, for a change of one sd in a slope's column.

    It grows with the groups that have events, with the risk, and with what they clearly show.
    """
    if design.family == "normal":
        return np.full(len(design.factors[factor].terms), WIDEST)
    group, events, is_binomial = design.codes[factor], design.response, design.family == "binomial"
    sizes = design.sizes
    if design.offset is not None and not is_binomial:
        sizes = np.exp(design.offset - design.offset.max())
    if is_binomial and events.sum() > sizes.sum() / 2:
        events = sizes - events
    rate = events.sum() / sizes.sum()
    by_risk = WIDEST * rate / COMMON if is_binomial else 0.0
    by_groups = np.sqrt(np.count_nonzero(np.bincount(group, events)) or 1) / 2
    variance = 1 - rate * is_binomial  # of a count, over its mean
    observed, size = np.bincount(group, events), np.maximum(np.bincount(group, sizes), 1e-300)

    def scale(column: Array) -> float:
        if not np.ptp(column):
            return max(by_groups, 2 * _clear_spread(observed - size * rate, size * rate * variance))
        # A slope acts within groups, and a typical change in its column is two sds.
        within = (column - (np.bincount(group, sizes * column) / size)[group]) / column.std()
        information = np.bincount(group, sizes * within**2) * observed / size * variance
        return max(
            by_groups / 2, 2 * _clear_spread(np.bincount(group, events * within), information)
        )

    scales = [max(scale(column), by_risk) for column in design.slopes[factor].T]
    return np.array(scales).round(2).clip(max=WIDEST)


def _clear_spread(scores: Array, information: Array) -> float:
    """DerSimonian and Laird's sd of the groups' effects, from the part of Q that is no chance."""
    telling = information > 1e-9
    scores, information = scores[telling], information[telling]
    if len(scores) < 2:
        return 0.0
    total = information.sum()
    q = np.sum(scores**2 / information) - scores.sum() ** 2 / total
    excess = max(q - special.chdtri(len(scores) - 1, CHANCE), 0)
    return float(np.sqrt(excess / (total - information @ information / total)))
