"""Normal regression slopes for PyMC, in coordinates that undo their posterior correlation."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.tensor.random.op import RandomVariable

from veribayes.analytic.posteriors.normal.spectrum import Basis
from veribayes.models.graph.families import Positional


class Whitened(Transform):  # type: ignore[misc]
    """NUTS moves a vector that is standard normal given the variances. The model is unchanged."""

    name = "z"
    ndim_supp = 0

    def __init__(self, basis: Basis) -> None:
        self.basis = basis

    def forward(self, value: Any, *inputs: Any) -> Any:
        sigma2, penalty = inputs[-2:]
        scales = self.basis.scales
        gap = (value - self.basis.mean(penalty)) * scales / pt.sqrt(sigma2)
        return self.basis.colour(gap, penalty, power=0.5) * scales

    def backward(self, value: Any, *inputs: Any) -> Any:
        sigma2, penalty = inputs[-2:]
        return self.basis.mean(penalty) + pt.sqrt(sigma2) * self.basis.colour(value, penalty)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        sigma2, penalty = inputs[-2:]
        narrowing = pt.log1p(self.basis.singular**2 / penalty).sum() / value.shape[-1]
        return (pt.log(sigma2 / penalty) - narrowing) / 2 - pt.log(self.basis.scales)


class _SlopesRV(RandomVariable):  # type: ignore[misc]
    name = "slopes"
    signature = "(),(),()->()"
    dtype = "floatX"
    _print_name = ("Normal", "\\operatorname{Normal}")

    @classmethod
    def rng_fn(cls, rng: Any, scales: Any, sigma2: Any, penalty: Any, size: Any) -> Any:
        return rng.normal(0, (sigma2 / penalty) ** 0.5 / scales, size)


class Slopes(Positional):
    """N(0, sigma2 / penalty / scales²). Both variances are parameters, for `Whitened` to see."""

    rv_op = _SlopesRV()

    def support_point(rv: Any, size: Any, scales: Any, sigma2: Any, penalty: Any) -> Any:
        return pt.zeros(rv.shape)

    def logp(value: Any, scales: Any, sigma2: Any, penalty: Any) -> Any:
        return pm.logp(pm.Normal.dist(0, pt.sqrt(sigma2 / penalty) / scales), value)
