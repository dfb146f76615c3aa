"""The null under which the two-groups model is fitted."""

from dataclasses import replace

import numpy as np

from veribayes import priors
from veribayes.analytic.discoveries.null import empirical_null
from veribayes.analytic.posteriors.mixtures.two_groups import Scores, SlabPrior, TwoGroupsDensity
from veribayes.arrays import Array

GAIN = 0.5  # in the log posterior density; a null 3% too wide already misleads about π₀


def two_groups_null(z: Array, pi0_prior: priors.Beta, slab_prior: SlabPrior) -> priors.Normal:
    """N(0, 1), unless the model fits better with a null of another width.

    Its centre is that of the central scores, if they contradict N(0, 1).
    """
    central = empirical_null(z, signed=True)
    if central is None:
        return priors.Normal(0, 1)
    from scipy import optimize

    def cost(point: Array, scores: Scores) -> float:
        return _cost(point, TwoGroupsDensity(scores, pi0_prior, slab_prior))

    as_given = Scores.of(z)
    peak = TwoGroupsDensity(as_given, pi0_prior, slab_prior).peak
    theory = optimize.minimize(lambda at: cost(np.r_[0, at], as_given), peak, method="Nelder-Mead")
    mean = 0.0 if central.theory == "fits" else central.mean
    start, centred = [np.log(central.sd), 1.0, 3.0], Scores.of(z - mean) if mean else as_given
    free = optimize.minimize(cost, start, args=(centred,), method="Nelder-Mead")
    if theory.fun - free.fun < GAIN:
        return priors.Normal(0, 1)
    return priors.Normal(round(mean, 3) + 0, round(float(np.exp(free.x[0])), 3))


def null_widening(density: TwoGroupsDensity) -> float:
    """How much wider the interval of logit π₀ is if the null's width is unknown, by Laplace."""
    from scipy import optimize

    peak = optimize.minimize(_cost, np.r_[0, density.peak], args=(density,), method="Nelder-Mead").x

    def slope(point: Array) -> Array:
        return np.asarray(optimize.approx_fprime(point, _cost, 1e-4, density))

    curvature = optimize.approx_fprime(peak, slope, 1e-3)
    free, fixed = np.linalg.pinv(curvature)[2, 2], np.linalg.pinv(curvature[1:, 1:])[1, 1]
    return float(np.sqrt(free / fixed)) if free > fixed > 0 else 1.0


def _cost(point: Array, density: TwoGroupsDensity) -> float:
    """Minus the log density at the log of the null's sd, that of the slab's, and logit π₀."""
    squares, weights = density.scores
    scaled = replace(density, scores=Scores(squares * np.exp(-2 * point[0]), weights))
    return float(weights.sum() * point[0] - scaled(np.asarray(point[1]), np.asarray(point[2])))
