"""The priors and likelihoods that the PyMC models share."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import IntervalTransform

from veribayes import priors
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.models.graph.coordinates import LOG, Standardised, near, with_prior
from veribayes.models.graph.families import Flat


def flat(name: str, centre: Any, width: Any, link: Any = None, **options: Any) -> Any:
    """A variable with a flat prior, sampled `near` a place that may depend on other variables."""
    transform = Standardised(lambda centre, width: (centre, width), link)
    start = link.backward(centre) if link else centre
    return Flat(name, start, centre, width, default_transform=transform, **options)


def location(name: str, prior: Any, centre: Any, width: Any, spread: Any = 0.0) -> Any:
    """A variable with a flat or normal prior, or a fixed value.

    The data put it within `width` of `centre`. The variable `spread` adds to that uncertainty.
    """
    if isinstance(prior, priors.Fixed):
        return prior.value
    if isinstance(prior, priors.Flat):
        return flat(name, centre, pt.sqrt(width**2 + spread**2))
    transform = near(*with_prior(prior, centre, width))
    return pm.Normal(name, prior.mean, prior.sd, default_transform=transform)


def bounded_location(name: str, prior: Any, centre: Any, width: Any, lower: Any) -> Any:
    """A `location` that is at least `lower`."""
    centre, width = with_prior(prior, centre, width)
    excess = pt.exp(pt.arcsinh((centre - lower) / width / 2))  # in widths, at the mode of its log
    frame = pt.log(excess * width), 1 / pt.sqrt(1 + excess**2)
    link = IntervalTransform(lambda *_: (lower, None))
    if isinstance(prior, priors.Flat):
        return flat(name, *frame, link)
    transform = near(*frame, link)
    return pm.TruncatedNormal(name, prior.mean, prior.sd, lower=lower, default_transform=transform)


def spread(name: str, prior: Any, typical: Any) -> Any:
    """A standard deviation with a flat, half-normal or half-Cauchy prior, or a fixed value."""
    if isinstance(prior, priors.Fixed):
        return prior.value
    transform = near(pt.log(_plausible(prior, typical)), 1.0, LOG)
    if isinstance(prior, priors.Flat):
        return pm.HalfFlat(name, default_transform=transform)
    return half_family(prior)(name, prior.scale, default_transform=transform)


def concentration(name: str, spread_prior: Any) -> Any:
    """A concentration κ, given the prior on its spread 1/√κ."""
    if isinstance(spread_prior, priors.Flat):
        kappa = pm.HalfFlat(name)
        pm.Potential(f"{name}_prior", -1.5 * pt.log(kappa))
        return kappa
    half = half_family(spread_prior)
    return pm.CustomDist(
        name,
        spread_prior.scale,
        dist=lambda scale, size: half.dist(scale, size=size) ** -2.0,
        logp=lambda kappa, scale: (
            pm.logp(half.dist(scale), kappa**-0.5) - pt.log(2) - 1.5 * pt.log(kappa)
        ),
        default_transform=LOG,
    )


def noise(name: str, prior: Any, squares: Any, df: Any, power: float) -> Any:
    """σ² (`power=1`) or σ (`power=0.5`), under a power or an inverse-χ² prior on σ².

    The data have the sum of `squares` on `df` degrees of freedom.
    """
    if isinstance(prior, priors.Power):
        transform = near(power * pt.log(squares / df), power * pt.sqrt(2 / df), LOG)
        variable = pm.HalfFlat(name, default_transform=transform)
        pm.Potential(f"{name}_prior", ((1 - prior.exponent / 2) / power - 1) * pt.log(variable))
        return variable
    shape, scale = prior.df / 2, prior.df * prior.scale**2 / 2
    typical, total = (squares + 2 * scale) / (df + prior.df), df + prior.df
    transform = near(power * pt.log(typical), power * pt.sqrt(2 / total), LOG)
    if power == 1:
        return pm.InverseGamma(name, shape, scale, default_transform=transform)
    return pm.CustomDist(
        name,
        shape,
        scale,
        dist=lambda shape, scale, size: pt.sqrt(pm.InverseGamma.dist(shape, scale, size=size)),
        logp=lambda sd, shape, scale: (
            pm.logp(pm.InverseGamma.dist(shape, scale), sd**2) + pt.log(2 * sd)
        ),
        default_transform=transform,
    )


def normal_rows(name: str, mu: Any, sigma: Any, data: Any) -> None:
    """The likelihood of normal observations, or the same from each cell's `Samples`."""
    if isinstance(data, pt.TensorVariable):
        pm.Normal(name, mu, sigma, observed=data, dims="row")
        return
    squares = data.squares + data.n * (data.mean - mu) ** 2
    pm.Potential(name, -(data.n * (pt.log(sigma) + LOG_2PI / 2) + squares / (2 * sigma**2)).sum())


def folded_spread(name: str, prior: Any, floor: Any, typical: Any, groups: Any) -> Any:
    """A spread as floor · |sinh v|, with its prior: the reduced forms' coordinate.

    A likelihood sees the spread's square alone, so it is smooth as v passes through zero. The log
    would stretch that neighbourhood into a long tail, which NUTS explores slowly.
    """
    if isinstance(prior, priors.Fixed):
        return prior.value
    typical, floor = _plausible(prior, typical), _plausible(prior, floor)
    v = pt.arcsinh(typical / floor) + pm.Flat(f"{name}_z") / pt.sqrt(groups)
    value = floor * pt.abs(pt.sinh(v))
    log_prior = (
        0
        if isinstance(prior, priors.Flat)
        else pm.logp(half_family(prior).dist(prior.scale), value)
    )
    pm.Potential(f"{name}_prior", log_prior + pt.log(pt.cosh(v)))
    return pm.Deterministic(name, value)


def population_mean(name: str, prior: Any, origin: Any, pooled: Any, shared: Any = 0.0) -> None:
    """The mean of a normal population, and the likelihood of its `Pooled` estimates."""
    estimate, error = origin + pooled.mean, pt.sqrt(pooled.variance + shared)
    if isinstance(prior, priors.Fixed):
        mean = prior.value
    else:
        mean = flat(name, *with_prior(prior, estimate, error))
    if isinstance(prior, priors.Normal):
        pm.Potential(f"{name}_prior", pm.logp(pm.Normal.dist(prior.mean, prior.sd), mean))
    pm.Potential("likelihood", pooled.log_rest + pm.logp(pm.Normal.dist(mean, error), estimate))


def half_family(prior: Any) -> Any:
    """PyMC's class for a half-normal or half-Cauchy prior."""
    return pm.HalfNormal if isinstance(prior, priors.HalfNormal) else pm.HalfCauchy


def _plausible(prior: Any, spread: Any) -> Any:
    return spread if isinstance(prior, priors.Flat) else pt.minimum(spread, prior.scale)
