"""Regression, in coordinates where its posterior is close to a standard normal."""

from typing import NamedTuple

import numpy as np

from veribayes import priors
from veribayes.analytic.mixed import marginal
from veribayes.analytic.mixed.counts.coordinates import Drift
from veribayes.analytic.mixed.marginal import Interpolant
from veribayes.analytic.mixed.scales import MOST_CORRELATED
from veribayes.analytic.mixed.warp import KNOTS, Warp
from veribayes.arrays import Tensor
from veribayes.models.mixed.arguments import Spreads


class ScalePriors(NamedTuple):
    """As `Scales` has them. `pairs` is None where no terms are correlated."""

    warp: Warp
    noise: priors.Prior | None
    sd: list[Spreads]
    pairs: Tensor | None
    beta_shapes: Tensor


def scales_alone(scales: ScalePriors, system: list[Tensor], rows: Tensor) -> None:
    """A normal model, with its coefficients and effects integrated out."""
    import pymc as pm

    from veribayes.models.mixed.ops import Marginal

    _, sigma, root = _scales(scales)
    pm.Potential("response", Marginal()(sigma, root, *system)[0] - rows * sigma.log())


def scales_interpolated(
    scales: ScalePriors, fitted: Interpolant, is_sd: Tensor, is_pair: Tensor
) -> None:
    """The same, where that likelihood is costly and a polynomial stands in for it."""
    import pymc as pm
    import pytensor.tensor as pt

    point, _, _ = _scales(scales)
    of_sd = pt.arcsinh((point * is_sd).exp() / fitted.errors)
    smooth = pt.switch(is_sd, of_sd, pt.switch(is_pair, point.tanh(), point))
    x = (smooth - fitted.centre) / fitted.width
    beyond = pt.maximum(x - 1, 0) + pt.maximum(fitted.floor - x, 0)
    angles = pt.arccos(x.clip(-1 + 1e-9, 1 - 1e-9))
    terms = pt.prod(pt.cos(fitted.polynomial.degrees * angles), 1, no_zeros_in_input=True)
    likelihood = (terms * fitted.polynomial.coefficients).sum()
    pm.Potential("response", likelihood - marginal.WALL * (beyond**2).sum())


def coefficients_alone(mean: Tensor, root: Tensor) -> None:
    """With nothing else unknown, they are standard normals, moved and scaled."""
    import pymc as pm

    noise = (root * pm.Normal("beta_z", dims="coefficient")).sum(1)
    pm.Deterministic("beta", mean + noise, dims="coefficient")


def standardised_counts(
    scales: ScalePriors | None,
    drift: Drift | None,
    system: list[Tensor],
    rows: list[Tensor],
    distinct: Tensor | None,
) -> None:
    """Counts, with the unknowns given by their standard scores in a normal approximation.

    `distinct` has the negative binomial's distinct counts, and how often each occurs.
    """
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.mixed.ops import Standardised

    point, dispersion, root = _scales(scales) if scales else (None, pt.ones(()), pt.zeros((0, 0)))
    scores = pm.Flat("unknowns_z", dims="unknown")
    if drift is not None:
        t = ((point - drift.centre) / 2).tanh()[:, None]
        log_sds = (t * drift.stretches).sum(0)
        scores = (t * drift.shifts).sum(0) + log_sds.exp() * scores
        pm.Potential("drift", log_sds)
    density, *_, unknowns = Standardised()(dispersion, root, scores, *system, *rows)
    pm.Potential("response", density)
    pm.Deterministic("unknowns", unknowns, dims="unknown")
    if distinct is not None:
        pm.Potential(
            "gammas", (distinct[1] * _log_rising_excess(dispersion**-2, distinct[0])).sum()
        )


def _scales(scales: ScalePriors) -> tuple[Tensor, Tensor, Tensor]:
    """Their point with its prior; and from it the noise, and the root of the terms' covariance."""
    import pymc as pm
    import pytensor.tensor as pt

    from veribayes.models.mixed.distributions import spreads_logp

    warp = scales.warp
    w = (warp.mixing * pm.Flat("scales_z", dims="scale")).sum(1)
    gaps = w[:, None] - KNOTS
    lengths = pt.sqrt(1 + gaps**2)
    point = warp.level + warp.slope * w + (warp.bends * lengths).sum(1)
    pm.Deterministic("scales", point, dims="scale")
    pm.Potential("warp", pt.log(warp.slope + (warp.bends * gaps / lengths).sum(1)))

    noise, logs = pt.ones(()), point
    if scales.noise is not None:
        noise, logs = point[0].exp(), point[1:]
        pm.Potential("noise_prior", scales.noise.logp(noise) + point[0])
    if scales.pairs is not None:
        logs, partials = logs[: -scales.beta_shapes.size], logs[-scales.beta_shapes.size :]
        pm.Potential("lkj", -2 * scales.beta_shapes * pt.log(pt.cosh(partials)))
    pm.Potential("sd_prior", spreads_logp(logs.exp(), scales.sd) + logs.sum())
    terms = sum(each.at.size for each in scales.sd)
    unit = pt.eye(terms)
    if scales.pairs is None:
        return point, noise, unit * logs.exp()
    partials = partials.clip(-MOST_CORRELATED, MOST_CORRELATED)
    matrix = (scales.pairs * partials).sum(-1)  # each in the row of its later term
    shrinking, places = pt.log(pt.cosh(matrix)), pt.arange(terms)
    earlier = places < places[:, None]  # a cumulative sum would take seconds to compile
    left = logs[:, None] - (shrinking[:, None] * earlier).sum(-1)
    return point, noise, (unit + matrix.tanh()) * left.exp()


def _log_rising_excess(shape: Tensor, y: Tensor) -> Tensor:
    """log Γ(shape + y) - log Γ(shape) - y log shape, which keeps its digits at a huge shape."""
    import pytensor.tensor as pt

    top = shape + 12
    series = (1 / (top + y) - 1 / top) / 12 - ((top + y) ** -3 - top**-3) / 360
    steps = pt.log1p(y[:, None] / (shape + np.arange(12.0))).sum(1)
    return (top + y - 0.5) * pt.log1p(y / top) - y + series + y * pt.log1p(12 / shape) - steps
