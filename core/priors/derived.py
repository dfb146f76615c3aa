"""Priors that are made from another."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from veribayes.arrays import Array, Tensor
from veribayes.priors.base import Prior, improper_variable
from veribayes.priors.families import Flat, Normal


@dataclass(frozen=True)
class PowerOf(Prior):
    """The prior of x to the `power`, where x is above zero and has the prior `base`.

    A concentration is `PowerOf(prior of the spread, -2)`, and σ is `PowerOf(prior of σ², 0.5)`.
    """

    base: Prior
    power: float

    def __post_init__(self) -> None:
        """Its parts are checked already."""

    @property
    def proper(self) -> bool:
        return self.base.proper

    def describe(self, name: str) -> str:
        return self.base.describe({-2: f"1/√{name}", 0.5: f"{name}²"}[self.power])

    def logpdf(self, x: Array) -> Array:
        root = 1 / self.power
        log_jacobian = math.log(abs(root)) + (root - 1) * np.log(x)
        return np.asarray(self.base.logpdf(x**root) + log_jacobian)

    def ppf(self, q: Array) -> Array:
        return self.base.ppf(q if self.power > 0 else 1 - q) ** self.power

    def logp(self, x: Tensor) -> Tensor:
        root = 1 / self.power
        log_jacobian = np.log(abs(root)) + (root - 1) * x.log()
        return self.base.logp(x**root) + log_jacobian

    def variable(self, name: str, dims: str | None = None) -> Tensor:
        import pymc as pm

        if not self.proper:
            return improper_variable(self, name)
        family, root = getattr(pm, self.base.in_pymc), 1 / self.power
        return pm.CustomDist(
            name,
            *self.base._parameters(),
            dist=lambda *given: family.dist(*given[:-1], size=given[-1]) ** self.power,
            logp=lambda x, *given: (
                pm.logp(family.dist(*given), x**root) + np.log(abs(root)) + (root - 1) * x.log()
            ),
            class_name=f"{self.base.in_pymc}^{self.power:g}",
            default_transform=pm.distributions.transforms.log,
        )


@dataclass(frozen=True)
class Above(Prior):
    """A flat or a normal prior, cut off below `lower`."""

    base: Flat | Normal
    lower: float

    def __post_init__(self) -> None:
        """Its parts are checked already."""

    @property
    def proper(self) -> bool:
        return self.base.proper

    def describe(self, name: str) -> str:
        return f"{self.base.describe(name)} above {self.lower:g}"

    def logpdf(self, x: Array) -> Array:
        return self.base.logpdf(x) - self._log_share

    def ppf(self, q: Array) -> Array:
        mirrored = self.base.ppf((1 - q) * math.exp(self._log_share))
        return np.asarray(2 * self.base.ppf(np.array(0.5)) - mirrored)

    @property
    def _log_share(self) -> float:
        if isinstance(self.base, Flat):
            return 0.0
        return float(special.log_ndtr((self.base.mean - self.lower) / self.base.sd))
