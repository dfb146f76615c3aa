"""Coordinates for the t test, which suit the prior on its effect size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from veribayes.arrays import Tensor


def ttest(
    prior: Tensor,
    lower: Tensor,
    upper: Tensor,
    sigma: Tensor,
    t: Tensor,
    df: Tensor,
    sd: Tensor,
    n: Tensor,
    size: Tensor,
    grand_mean: Tensor,
) -> None:
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import LOG, place

    estimate = t / pt.sqrt(size)
    error = pt.sqrt(1 / size + (estimate**2 / (2 * df) if sigma is None else 0))
    effect = _effect_size(prior, lower, upper, *_rough_posterior(prior, estimate, error))
    if sigma is None:
        total = df + t**2
        tilt = effect * pt.sqrt(size) * t / pt.sqrt(total)
        log_mode = pt.log(df + 1) + 2 * pt.arcsinh(tilt / (2 * pt.sqrt(df + 1)))
        frame = pt.log(total * sd**2) - log_mode, 2 / pt.sqrt(df + 1 + pt.exp(log_mode))
        sigma = pt.sqrt(place("sigma2", *frame, LOG))
    if grand_mean is not None:
        place("mean", grand_mean, sigma / pt.sqrt(n))


def _effect_size(
    prior: Tensor, lower: Tensor, upper: Tensor, centre: Tensor, width: Tensor
) -> Tensor:
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import between, place

    if prior.family == "uniform":
        middle, half = (lower + upper) / 2, (upper - lower) / 2
        distance = _inside(half - abs(centre - middle), pt.minimum(width, half))
        centre = middle + pt.sign(centre - middle) * (half - pt.clip(distance, 1e-9 * half, half))
        link = between(lower, upper)
    elif prior.side:
        centre, link = prior.side * _inside(prior.side * centre, width), between(lower, upper)
    elif prior.family == "normal":
        return place("effect_size", centre, width)
    else:
        link = _stretched(prior) if prior.family == "cauchy" else _without_gap(width)
    centre = link.forward(centre)
    width = pt.minimum(width * pt.exp(-link.log_jac_det(centre)), 1)
    return place("effect_size", centre, width, link)


def _rough_posterior(prior: Tensor, estimate: Tensor, error: Tensor) -> tuple[Tensor, Tensor]:
    """A centre and a width for the effect size, ignoring any bounds."""
    import pytensor.tensor as pt

    from veribayes.models.graph.coordinates import shrunken

    if prior.family == "uniform":
        return estimate, error
    variance = prior.scale**2 + (
        (estimate - prior.location) ** 2 if prior.family == "cauchy" else 0
    )
    centre, width = shrunken(prior.location, variance**0.5, estimate, error**-2)
    if prior.family == "moment":  # its mode on the side of the estimate
        centre = pt.switch(centre < 0, -1, 1) * _inside(abs(centre), width * np.sqrt(2))
    return centre, width


def _inside(distance: Tensor, width: Tensor) -> Tensor:
    """About how far a normal variable lies from a bound that cuts it off."""
    return width * (distance / width / 2).arcsinh().exp()


class _Link(NamedTuple):
    forward: Callable[[Tensor], Tensor]
    backward: Callable[[Tensor], Tensor]
    log_jac_det: Callable[[Tensor], Tensor]


def _stretched(prior: Tensor) -> _Link:
    """δ = location + scale·sinh y, which gives a Cauchy's peak and its tails a like width."""
    location, scale = prior.location, prior.scale
    return _Link(
        lambda effect: ((effect - location) / scale).arcsinh(),
        lambda y: location + scale * y.sinh(),
        lambda y: (scale * y.cosh()).log(),
    )


def _without_gap(width: Tensor) -> _Link:
    """δ³ = width³·(y + y³). The Jacobian cancels δ², so NUTS can pass between the two modes."""
    import pytensor.tensor as pt

    third = 3**-0.5
    return _Link(
        lambda effect: 2 * third * pt.sinh(pt.arcsinh(1.5 / third * (effect / width) ** 3) / 3),
        lambda y: width * pt.sign(y) * abs(y + y**3) ** (1 / 3),
        lambda y: pt.log(width * (1 / 3 + y**2)) - 2 / 3 * pt.log(abs(y + y**3)),
    )
