"""Each model's priors as densities of its own variables, to plot beside the posterior."""

from typing import Any

import numpy as np
from scipy import stats

from veribayes import priors
from veribayes.analytic.plots.posterior import PriorShape
from veribayes.models.base import Model

# The variables that each option can be the prior of. A model has at most one from each list.
TARGETS = {
    "prior": ["theta", "prevalence", "alpha", "mu"],
    "mean_prior": ["mean", "mu", "mu_delta"],
    "spread_prior": ["concentration", "shape", "penalty", "sigma_delta", "tau"],
    "weight_prior": ["weight"],
    "pi0_prior": ["pi0"],
    "slab_prior": ["slab_sd"],
}
INVERSE_SQUARES = {"concentration", "shape", "penalty"}  # of the spread that has the prior
BULK = [0.01, 0.99]


def prior_shapes(model: Model) -> dict[str, PriorShape]:
    """By variable. Those without a prior of their own, such as the groups', are left out."""
    variables = model.exact().variables
    shapes: dict[str, PriorShape] = {}
    for option, prior in model.options().items():
        name = next((name for name in TARGETS.get(option, ()) if name in variables), None)
        if isinstance(prior, priors.Power | priors.InverseChi2 | priors.NormalInverseChi2):
            shapes |= _of_normal_model(prior)
        elif name and (shape := _of_one(prior)):
            shapes[name] = _power_of(shape, -2) if name in INVERSE_SQUARES else shape
    if (lower := getattr(model, "lower", None)) is not None and isinstance(
        prior := model.options()["prior"], priors.Normal
    ):
        shapes["mu"] = _proper(
            stats.truncnorm((lower - prior.mean) / prior.sd, np.inf, prior.mean, prior.sd)
        )
    if (effect := getattr(model, "effect_prior", None)) is not None:
        shapes["effect_size"] = PriorShape(effect.log_density, ())
    return {name: shapes[name] for name in model.exact().free if name in shapes}


def _of_one(prior: Any) -> PriorShape | None:
    match prior:
        case priors.Flat():
            return PriorShape(np.zeros_like, None)
        case priors.Normal(mean, sd):
            return _proper(stats.norm(mean, sd))
        case priors.HalfNormal(scale):
            return _proper(stats.halfnorm(0, scale))
        case priors.HalfCauchy(scale):
            return _proper(stats.halfcauchy(0, scale))
        case priors.Beta(a, b):
            return _proper(stats.beta(a, b))
        case priors.Gamma(shape, rate):
            return _proper(stats.gamma(shape, 0, 1 / rate))
    return None


def _of_normal_model(prior: Any) -> dict[str, PriorShape]:
    if isinstance(prior, priors.Power):
        variance = PriorShape(lambda x: -prior.exponent / 2 * np.log(x), None)
        means = [PriorShape(np.zeros_like, None)] * 2
    else:
        variance = _proper(stats.invgamma(prior.df / 2, 0, prior.df * prior.scale**2 / 2))
        means = []
    if isinstance(prior, priors.NormalInverseChi2):
        scales = prior.scale * np.sqrt(np.diag(np.linalg.inv(prior.precision)))
        pairs = zip(np.atleast_1d(prior.mean), scales, strict=True)
        means = [_proper(stats.t(prior.df, mean, scale)) for mean, scale in pairs]
    of_means = dict(zip(["mu", "delta"], means, strict=False))
    return of_means | {"sigma2": variance, "sigma": _power_of(variance, 0.5)}


def _proper(distribution: Any) -> PriorShape:
    return PriorShape(distribution.logpdf, tuple(distribution.ppf(BULK)))


def _power_of(shape: PriorShape, power: float) -> PriorShape:
    """The density of a positive variable raised to `power`."""
    root = 1 / power
    return PriorShape(
        lambda x: shape.logpdf(x**root) + np.log(abs(root)) + (root - 1) * np.log(x),
        shape.bulk and tuple(value**power for value in shape.bulk),
    )
