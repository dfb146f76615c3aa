"""The t test."""

from typing import NamedTuple

import numpy as np

from veribayes import priors
from veribayes.arrays import Array, Tensor


class Welch(NamedTuple):
    """Each row's sd over σ, and what estimating those costs the noise: df, with their squares."""

    relative_sd: Tensor
    lost_df: Tensor
    lost_squares: Tensor


def ttest(
    y: Array,
    weights: Array,
    summary: Tensor,
    pairs: Tensor,
    two_samples: bool,
    mu: Tensor,
    sigma: Tensor,
    prior: Tensor,
    lower: Tensor,
    upper: Tensor,
    welch: Welch | None,
) -> None:
    """`weights` say how much of the gap each row has: all of it, unless there are two samples."""
    import pymc as pm

    from veribayes.models.graph.families import observe_normal

    y = pm.Data("y", y, dims="row")
    weights = pm.Data("weights", weights, dims="row")

    effect_size = _effect_size(prior, lower, upper)
    if sigma is None:
        sigma = priors.Power(2).variable("sigma2") ** 0.5
    base = pm.Flat("mean") if two_samples else 0.0 if pairs is None else pairs
    gap = mu + effect_size * sigma
    if welch is not None:
        pm.Potential(
            "welch", welch.lost_df * pm.math.log(sigma) + welch.lost_squares / sigma**2 / 2
        )
        sigma = sigma * welch.relative_sd
    observe_normal("x", base + gap * weights, sigma, y, summary)


def _effect_size(prior: Tensor, lower: Tensor, upper: Tensor) -> Tensor:
    """Under an `EffectPrior`, whose support has the ends given: None where it has none."""
    import pymc as pm

    from veribayes.models.graph.coordinates import between

    name, side, bounded = "effect_size", prior.side, lower is not None or upper is not None
    if prior.family == "uniform":
        return pm.Uniform(name, lower, upper)
    if prior.family == "cauchy" and bounded:
        return pm.Truncated(name, pm.Cauchy.dist(prior.location, prior.scale), lower, upper)
    if prior.family == "normal" and bounded:
        return pm.TruncatedNormal(name, prior.location, prior.scale, lower=lower, upper=upper)
    if not bounded and prior.family != "moment":
        family = pm.Normal if prior.family == "normal" else pm.Cauchy
        return family(name, prior.location, prior.scale)

    def logp(value: Tensor, scale: Tensor) -> Tensor:
        whole = pm.logp(pm.Normal.dist(0, scale), value) + pm.math.log((value / scale) ** 2)
        return pm.math.switch(side * value >= 0, whole + abs(side) * np.log(2), -np.inf)

    def draw(scale: Tensor, size: Tensor) -> Tensor:
        magnitude = scale * pm.ChiSquared.dist(3, size=size) ** 0.5
        return magnitude * (side or 2 * pm.Bernoulli.dist(0.5, size=size) - 1)

    return pm.CustomDist(
        name,
        prior.scale,
        dist=draw,
        logp=logp,
        support_point=lambda _, __, scale: (side or 1) * scale,
        class_name="HalfMoment" if side else "Moment",
        default_transform=between(lower, upper) if bounded else None,
    )
