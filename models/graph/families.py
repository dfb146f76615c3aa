"""PyMC distributions of our own: a flat prior that a transform can follow, and stable densities."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.continuous import BetaClippedRV
from pytensor.tensor.random.basic import GammaRV
from pytensor.tensor.random.op import RandomVariable

from veribayes.analytic.numerics.special import LOG_2PI


class Positional(pm.Continuous):  # type: ignore[misc]
    """A distribution whose parameters go to its random variable as they are given."""

    @classmethod
    def dist(cls, *parameters: Any, **options: Any) -> Any:
        return super().dist(parameters, **options)


class _FlatRV(RandomVariable):  # type: ignore[misc]
    name = "flat"
    signature = "(),(),()->()"
    dtype = "floatX"
    _print_name = ("Flat", "\\operatorname{Flat}")

    @classmethod
    def rng_fn(cls, *_: Any) -> None:
        raise NotImplementedError("Cannot sample from a flat prior")


class Flat(Positional):
    """A flat prior. Its parameters leave the density alone: a transform can see no others."""

    rv_op = _FlatRV()

    def support_point(rv: Any, size: Any, start: Any, centre: Any, width: Any) -> Any:
        return pt.full(rv.shape, start)

    def logp(value: Any, start: Any, centre: Any, width: Any) -> Any:
        return pt.zeros_like(value)


class _BetaRV(BetaClippedRV):  # type: ignore[misc]
    pass


class Beta(pm.Beta):  # type: ignore[misc]
    """PyMC's Beta, with a log density that keeps its digits when α + β is huge."""

    rv_op = _BetaRV()

    def logp(value: Any, alpha: Any, beta: Any) -> Any:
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

    def logp(value: Any, shape: Any, scale: Any) -> Any:
        return _gamma_kernel(shape, pt.log(value) - pt.log(shape * scale)) - pt.log(value)


def _gamma_kernel(shape: Any, log_ratio: Any) -> Any:
    """The log density of the log of a Gamma variable's ratio to its mean."""
    top = shape + 12
    series = (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * top**2)) / top**2) / top**2) / top
    steps = pt.log1p(np.arange(1.0, 12) / pt.as_tensor(shape)[..., None]).sum(-1)
    stirling_error = series + (top - 0.5) * pt.log1p(12 / shape) - 12 - steps
    return (
        shape * (log_ratio - pt.expm1(log_ratio)) + (pt.log(shape) - LOG_2PI) / 2 - stirling_error
    )
