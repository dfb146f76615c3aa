"""A t test's effect size as a PyMC variable, in coordinates that suit its prior."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import IntervalTransform

from veribayes.models.graph import coordinates

NAME = "effect_size"


def variable(prior: Any, lower: Any, upper: Any, estimate: Any, size: Any, df: Any) -> Any:
    """δ under an `EffectPrior` whose support has the ends given. `df` is None if σ is known."""
    centre, width = _rough_posterior(prior, estimate, size, df)
    link: Any = None
    if lower is not None or upper is not None:
        link = IntervalTransform(lambda *_: (lower, upper))
        if prior.family == "uniform":
            middle, half = (lower + upper) / 2, (upper - lower) / 2
            distance = _inside(half - abs(centre - middle), pt.minimum(width, half))
            centre = middle + pt.sign(centre - middle) * (
                half - pt.clip(distance, 1e-9 * half, half)
            )
        else:
            centre = prior.side * _inside(prior.side * centre, width)
    elif prior.family == "cauchy":
        link = _stretched(prior.scale)
    elif prior.family == "moment":
        link = _without_gap(width)
    if link is not None:
        centre = link.forward(centre)
        width = pt.minimum(width * pt.exp(-link.log_jac_det(centre)), 1)
    options = {"default_transform": coordinates.near(centre, width, link)}

    if prior.family == "uniform":
        return pm.Uniform(NAME, lower, upper, **options)
    if prior.family == "normal" and link is None:
        return pm.Normal(NAME, prior.location, prior.scale, **options)
    if prior.family == "normal":
        return pm.TruncatedNormal(
            NAME, prior.location, prior.scale, lower=lower, upper=upper, **options
        )
    return _symmetric(prior.family, prior.scale, prior.side, **options)


def _symmetric(family: str, scale: Any, side: int, **options: Any) -> Any:
    """A Cauchy or a moment prior, or the half of it on `side`."""

    def logp(value: Any, scale: Any) -> Any:
        if family == "cauchy":
            whole = pm.logp(pm.Cauchy.dist(0, scale), value)
        else:
            whole = pm.logp(pm.Normal.dist(0, scale), value) + pt.log((value / scale) ** 2)
        return pt.switch(side * value >= 0, whole + abs(side) * np.log(2), -np.inf)

    def dist(scale: Any, size: Any) -> Any:
        if family == "cauchy":
            magnitude = pm.HalfCauchy.dist(scale, size=size)
        else:
            magnitude = scale * pt.sqrt(pm.ChiSquared.dist(3, size=size))
        return magnitude * (side or 2 * pm.Bernoulli.dist(0.5, size=size) - 1)

    return pm.CustomDist(
        NAME, scale, dist=dist, logp=logp, support_point=lambda _, __, s: (side or 1) * s, **options
    )


def _rough_posterior(prior: Any, estimate: Any, size: Any, df: Any) -> tuple[Any, Any]:
    """A centre and a width for δ, ignoring any bounds."""
    error = pt.sqrt(1 / size + (0 if df is None else estimate**2 / (2 * df)))
    if prior.family == "uniform":
        return estimate, error
    variance = prior.scale**2 + (estimate**2 if prior.family == "cauchy" else 0)
    trust = variance / (variance + error**2)
    centre, width = prior.location + trust * (estimate - prior.location), error * pt.sqrt(trust)
    if prior.family == "moment":  # its mode on the side of the estimate
        centre = pt.switch(centre < 0, -1, 1) * _inside(abs(centre), width * np.sqrt(2))
    return centre, width


def _inside(distance: Any, width: Any) -> Any:
    """About how far a normal variable lies from a bound that cuts it off."""
    return width * pt.exp(pt.arcsinh(distance / width / 2))


@dataclass(frozen=True)
class _Link:
    forward: Callable[[Any], Any]
    backward: Callable[[Any], Any]
    log_jac_det: Callable[[Any], Any]


def _stretched(scale: Any) -> _Link:
    """δ = scale·sinh y, which gives a Cauchy's peak and its tails a like width."""
    return _Link(
        lambda effect: pt.arcsinh(effect / scale),
        lambda y: scale * pt.sinh(y),
        lambda y: pt.log(scale * pt.cosh(y)),
    )


def _without_gap(width: Any) -> _Link:
    """δ³ = width³·(y + y³). The Jacobian cancels δ², so NUTS can pass between the two modes."""
    third = 3**-0.5
    return _Link(
        lambda effect: 2 * third * pt.sinh(pt.arcsinh(1.5 / third * (effect / width) ** 3) / 3),
        lambda y: width * pt.sign(y) * abs(y + y**3) ** (1 / 3),
        lambda y: pt.log(width * (1 / 3 + y**2)) - 2 / 3 * pt.log(abs(y + y**3)),
    )
