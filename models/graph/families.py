"""PyMC's distributions, where its own lose their digits, are slow to compile or are missing."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.continuous import BetaClippedRV
from pymc.logprob.transforms import IntervalTransform, Transform
from pytensor.tensor.random.basic import GammaRV

from veribayes.arrays import Tensor

LOG_2PI = np.log(2 * np.pi)


class _BetaRV(BetaClippedRV):  # type: ignore[misc]
    pass


class Beta(pm.Beta):  # type: ignore[misc]
    """PyMC's Beta, with a log density that keeps its digits when α + β is huge."""

    rv_op = _BetaRV()

    def logp(value: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
        log_value, log_rest = pt.log(value), pt.log1p(-value)
        return (
            _gamma_kernel(alpha, log_value + pt.log1p(beta / alpha))
            + _gamma_kernel(beta, log_rest + pt.log1p(alpha / beta))
            - _gamma_kernel(alpha + beta, 0.0)
            - log_value
            - log_rest
        )


class _GammaRV(GammaRV):  # type: ignore[misc]
    pass


class Gamma(pm.Gamma):  # type: ignore[misc]
    """PyMC's Gamma, with a log density that keeps its digits when the shape is huge."""

    rv_op = _GammaRV()

    def logp(value: Tensor, shape: Tensor, scale: Tensor) -> Tensor:
        return _gamma_kernel(shape, pt.log(value) - pt.log(shape * scale)) - pt.log(value)


def _gamma_kernel(shape: Tensor, log_ratio: Tensor) -> Tensor:
    """The log density of the log of a Gamma variable's ratio to its mean."""
    top = shape + 12
    series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * top**2)) / top**2) / top**2) / top
    steps = pt.log1p(np.arange(1.0, 12) / pt.as_tensor(shape)[..., None]).sum(-1)
    stirling_error = series + (top - 0.5) * pt.log1p(12 / shape) - 12 - steps
    return (
        shape * (log_ratio - pt.expm1(log_ratio)) + (pt.log(shape) - LOG_2PI) / 2 - stirling_error
    )


def observe_normal(name: str, mu: Tensor, sigma: Tensor, y: Tensor, summary: Tensor) -> None:
    """`pm.Normal(name, mu, sigma, observed=y)`, where each `y` may be the mean of a sample.

    `summary` then has each sample's size `n` and its sum of `squares`.
    """
    if summary is None:
        pm.Normal(name, mu, sigma, observed=y, dims="row")
    else:
        squares = summary.squares + summary.n * (y - mu) ** 2
        pm.Potential(name, -summary.n * (pt.log(sigma) + LOG_2PI / 2) - squares / (2 * sigma**2))


def observe_two_normals(name: str, weight: Tensor, mu: Tensor, sd: Tensor, y: Tensor) -> None:
    """`pm.NormalMixture` of two components, which itself takes five times as long to compile."""

    def draw(
        weight: Tensor, mu0: Tensor, mu1: Tensor, sd0: Tensor, sd1: Tensor, size: Tensor
    ) -> Tensor:
        first = pm.Bernoulli.dist(weight, size=size)
        return pm.Normal.dist(pt.switch(first, mu0, mu1), pt.switch(first, sd0, sd1))

    def logp(
        y: Tensor, weight: Tensor, mu0: Tensor, mu1: Tensor, sd0: Tensor, sd1: Tensor
    ) -> Tensor:
        first = weight.log() + pm.logp(pm.Normal.dist(mu0, sd0), y)
        return pt.logaddexp(first, (1 - weight).log() + pm.logp(pm.Normal.dist(mu1, sd1), y))

    parameters = weight, mu[0], mu[1], sd[0], sd[1]
    pm.CustomDist(
        name, *parameters, dist=draw, logp=logp, class_name="NormalMixture", observed=y, dims="row"
    )


def flat_above(name: str, lower: Tensor) -> Tensor:
    """`pm.HalfFlat`, moved to start at `lower`."""
    return pm.CustomDist(
        name,
        lower,
        logp=lambda value, lower: pt.switch(value >= lower, 0.0, -np.inf),
        support_point=lambda _, __, lower: lower + 1,
        class_name="FlatAbove",
        default_transform=IntervalTransform(lambda *_: (lower, None)),
    )


class OrderedPair(Transform):  # type: ignore[misc]
    """PyMC's `ordered`, but its samplers can start where both are at the prior's mean.

    The coordinates are the first, and the log of the gap to the second. `tie` stands in for none.
    """

    name, ndim_supp = "ordered", 0

    def __init__(self, tie: Tensor) -> None:
        self.tie = tie

    def forward(self, pair: Tensor, *_: Tensor) -> Tensor:
        gap = pair[..., 1] - pair[..., 0]
        return pair[..., 1].set(pt.log(pt.switch(pt.eq(gap, 0), self.tie, gap)))

    def backward(self, line: Tensor, *_: Tensor) -> Tensor:
        return line[..., 1].set(line[..., 0] + line[..., 1].exp())

    def log_jac_det(self, line: Tensor, *_: Tensor) -> Tensor:
        return line * np.array([0.0, 1.0])
