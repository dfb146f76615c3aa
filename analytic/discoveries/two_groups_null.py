"""The null under which the two-groups model is fitted."""

import numpy as np

from veribayes import priors
from veribayes.analytic.discoveries.null import empirical_null
from veribayes.analytic.posteriors.mixtures.two_groups import Scores, SlabPrior, TwoGroupsDensity
from veribayes.arrays import Array

DECISIVE = 5.0  # a gain in the log posterior density


def two_groups_null(z: Array, pi0_prior: priors.Beta, slab_prior: SlabPrior) -> priors.Normal:
    """N(0, 1), unless it misfits the central scores and real effects cannot account for that.

    Then the centre is that of the central scores, and the width is fitted with the model.
    """
    central = empirical_null(z, signed=True)
    if central is None or central.theory == "fits":
        return priors.Normal(0, 1)
    from scipy import optimize

    def cost(point: Array, scores: Scores) -> float:
        """At the log of the null's sd, the log of the slab's, and the logit of π₀."""
        scaled = Scores(scores.squares * np.exp(-2 * point[0]), scores.weights)
        density = TwoGroupsDensity(scaled, pi0_prior, slab_prior)
        return float(len(z) * point[0] - density(np.asarray(point[1]), np.asarray(point[2])))

    as_given = Scores.of(z)
    peak = TwoGroupsDensity(as_given, pi0_prior, slab_prior).peak
    theory = optimize.minimize(lambda at: cost(np.r_[0, at], as_given), peak, method="Nelder-Mead")
    start, centred = [np.log(central.sd), 1.0, 3.0], Scores.of(z - central.mean)
    free = optimize.minimize(cost, start, args=(centred,), method="Nelder-Mead")
    if theory.fun - free.fun < DECISIVE:
        return priors.Normal(0, 1)
    return priors.Normal(round(central.mean, 3) + 0, round(float(np.exp(free.x[0])), 3))
