"""The distribution of a response, given its linear predictor η."""

import numpy as np
from scipy import special

from veribayes.analytic.distributions import Distribution, Normal, discrete
from veribayes.analytic.mixed.design import Family
from veribayes.analytic.numerics.special import beta_cdf
from veribayes.arrays import Array


def observations(
    family: Family, eta: Array, scale: Array | None = None, trials: Array | None = None
) -> Distribution:
    """`scale` is sigma, the known standard errors, or the dispersion."""
    if family == "binomial":
        return discrete.binomial(np.asarray(1 if trials is None else trials), special.expit(eta))
    if family == "poisson":
        return discrete.poisson(np.exp(eta))
    assert scale is not None
    if family == "normal":
        return Normal(eta, scale)
    mean, shape = np.exp(eta), np.maximum(scale, 1e-5) ** -2
    return discrete.ScipyCounts(
        "nbinom",
        (shape, shape / (shape + mean)),
        (mean, mean + mean**2 / shape),
        lambda k: 1 - beta_cdf(k + 1, shape, mean / (shape + mean)),
    )
