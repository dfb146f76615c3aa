"""Priors on a standardised effect δ."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from scipy import special

from veribayes import inputs, priors
from veribayes.arrays import Array
from veribayes.errors import InputError, Option

type Family = Literal["cauchy", "normal", "uniform", "moment"]
type Alternative = Literal["two-sided", "greater", "less"]

FAMILIES = get_args(Family.__value__)
ALTERNATIVES = get_args(Alternative.__value__)
DEFAULT_SCALE = math.sqrt(2) / 2
SCALE_LIMITS = (1e-6, 1e6)

BARTLETT = (
    "A Bayes factor needs a proper prior on the tested parameter: the wider the prior, the more "
    "it favours the null, whatever the data (Bartlett's paradox)."
)


@dataclass(frozen=True)
class EffectPrior:
    """The prior on δ = (mean - null value) / σ under the alternative.

    - "cauchy": Cauchy(location, scale)
    - "normal": N(location, scale²)
    - "uniform": from location - scale to location + scale
    - "moment": δ²/scale² · N(δ; 0, scale²), which is zero at the null and peaks at ±√2·scale

    A one-sided `alternative` keeps that side of zero.
    """

    family: Family = "cauchy"
    scale: float = DEFAULT_SCALE
    location: float = 0.0
    alternative: Alternative = "two-sided"

    def __post_init__(self) -> None:
        if str(self.family) in ("flat", "improper", "jeffreys") or str(self.scale) == "inf":
            raise InputError(
                f"{BARTLETT} Use ",
                Option("prior", "cauchy"),
                " with a scale near the likely effect.",
            )
        inputs.choice("prior", self.family, FAMILIES)
        inputs.choice("alternative", self.alternative, ALTERNATIVES)
        object.__setattr__(self, "scale", inputs.positive("scale", self.scale))
        object.__setattr__(self, "location", inputs.number("location", self.location))
        least, most = SCALE_LIMITS
        if not least <= self.scale <= most or abs(self.location) > most:
            raise InputError(
                f"The prior is in standard deviations: scale must lie between {least:g} and "
                f"{most:g} and location within ±{most:g}, but they are {self.scale:g} and "
                f"{self.location:g}."
            )
        if self.location:
            self._check_location()

    def _check_location(self) -> None:
        if self.family == "moment":
            raise InputError("The moment prior is centred on zero, and takes no location.")
        if self.side * self.location <= -self.scale * (1 if self.family == "uniform" else 5):
            raise InputError(
                f"A {self.family} prior at {self.location:g} with scale {self.scale:g} lies on "
                "the wrong side of zero for ",
                Option("alternative", self.alternative),
                ".",
            )

    def __str__(self) -> str:
        centre, scale = self.location, self.scale
        name = {
            "cauchy": f"Cauchy({centre:.4g}, {scale:.4g})",
            "normal": f"Normal({centre:.4g}, {scale:.4g})",
            "uniform": f"Uniform({centre - scale:.4g}, {centre + scale:.4g})",
            "moment": f"Moment({scale:.4g})",
        }[self.family]
        return name + {0: "", 1: " above zero", -1: " below zero"}[self.side]

    @property
    def side(self) -> int:
        """The sign that δ must have, or 0 for either."""
        return {"two-sided": 0, "greater": 1, "less": -1}[self.alternative]

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest δ."""
        reach = self.scale if self.family == "uniform" else math.inf
        lower, upper = self.location - reach, self.location + reach
        return (
            max(lower, 0) if self.side > 0 else lower,
            min(upper, 0) if self.side < 0 else upper,
        )

    @property
    def sides(self) -> list[tuple[float, float]]:
        """The support, cut at zero."""
        lower, upper = self.support
        return [(a, b) for a, b in [(lower, min(upper, 0)), (max(lower, 0), upper)] if a < b]

    @property
    def scale_limits(self) -> tuple[float, float]:
        """For a robustness curve. A narrower prior might lie on the wrong side of zero."""
        least, most = SCALE_LIMITS
        return max(least, -self.side * self.location), most

    def mass(self, side: int) -> float:
        """The probability of one side of zero before truncation, or 1 if `side` is 0."""
        if not side:
            return 1.0
        z = side * self.location / self.scale
        if self.family == "uniform":
            return float(np.clip((1 + z) / 2, 0, 1))
        if self.family == "cauchy":
            return 0.5 + math.atan(z) / math.pi
        return float(special.ndtr(z))

    @property
    def is_centred_cauchy(self) -> bool:
        """Whether δ is a mixture of centred normals, each of which has a closed form."""
        return self.family == "cauchy" and not self.location

    def log_density(self, effect: Array) -> Array:
        """The log density of δ within `support`."""
        z = (effect - self.location) / self.scale
        constant = -math.log(self.scale * self.mass(self.side))
        if self.family == "uniform":
            return np.full_like(z, constant - math.log(2))
        if self.family == "cauchy":
            return np.asarray(constant - math.log(math.pi) - np.log1p(z**2))
        normal = constant - (z**2 + math.log(2 * math.pi)) / 2
        return np.asarray(normal + special.xlogy(2, abs(z)) if self.family == "moment" else normal)


@dataclass(frozen=True)
class StatedEffectPrior(priors.Prior):
    """An `EffectPrior`, as a fit states and plots it."""

    prior: EffectPrior

    def __post_init__(self) -> None:
        """It is checked already."""

    def __str__(self) -> str:
        return str(self.prior)

    def logpdf(self, x: Array) -> Array:
        return self.prior.log_density(x)

    def ppf(self, q: Array) -> Array:
        return np.empty(0)  # a plot need not reach its long tails
