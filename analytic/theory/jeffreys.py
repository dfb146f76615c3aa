"""Fisher information and Jeffreys' prior for standard families, in any parameterisation."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.display.blocks import Block
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError

type Map = Callable[..., Array | tuple[Array, ...]]

REAL, POSITIVE, UNIT = (-np.inf, np.inf), (0.0, np.inf), (0.0, 1.0)


@dataclass(frozen=True)
class Family:
    """Parameters with their ranges, and the diagonal of one observation's information."""

    ranges: dict[str, tuple[float, float]]
    information: Callable[..., list[Array]]
    prior: str
    total: float = np.inf  # the integral of the root of the information


FAMILIES = {
    "binomial": Family({"theta": UNIT}, lambda p: [1 / (p * (1 - p))], "Beta(1/2, 1/2)", np.pi),
    "poisson": Family({"rate": POSITIVE}, lambda rate: [1 / rate], "1/√rate"),
    "exponential": Family({"rate": POSITIVE}, lambda rate: [rate**-2], "1/rate"),
    "p-values": Family({"alpha": POSITIVE}, lambda alpha: [alpha**-2], "1/alpha"),
    "normal-mean": Family({"mu": REAL}, lambda mu: [np.ones_like(mu)], "flat"),
    "normal-variance": Family({"sigma2": POSITIVE}, lambda v: [0.5 / v**2], "1/σ²"),
    "normal": Family({"mu": REAL, "sigma2": POSITIVE}, lambda _, v: [1 / v, 0.5 / v**2], "1/σ³"),
}


@dataclass(frozen=True, repr=False)
class JeffreysPrior(Result):
    """The prior proportional to the root of the determinant of the Fisher information.

    Methods take one argument for each parameter, as numbers or arrays.
    """

    family: str
    sigma: float = 1.0
    to_standard: Map | None = None

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the family's standard parameters."""
        return tuple(FAMILIES[self.family].ranges)

    @property
    def proper(self) -> bool:
        """Whether the prior has a finite integral."""
        return bool(np.isfinite(FAMILIES[self.family].total))

    def reparameterise(self, to_standard: Map) -> "JeffreysPrior":
        """The prior of new parameters, given the smooth one-to-one map from them to the standard.

        The map must accept arrays, and return a tuple where there are two parameters.
        """
        if not callable(to_standard):
            raise InputError(f"to_standard must be a function, but is {to_standard!r}.")
        return replace(self, to_standard=to_standard)

    def information(self, *at: ArrayLike) -> Array:
        """One observation's Fisher information: a number, or a matrix in the last two axes."""
        matrix = self._information(at)
        return matrix[..., 0, 0][()] if len(self.parameters) == 1 else matrix

    def pdf(self, *at: ArrayLike) -> Array:
        """The density. If the prior is improper, it is the root of the determinant, unscaled."""
        root = np.exp(np.linalg.slogdet(self._information(at))[1] / 2)
        return np.asarray(root / (FAMILIES[self.family].total if self.proper else 1))[()]

    def _information(self, at: tuple[ArrayLike, ...]) -> Array:
        family, names = FAMILIES[self.family], self.parameters
        if len(at) != len(names):
            raise InputError(f"Give a value for each of {', '.join(names)}; got {len(at)}.")
        try:
            point = np.array(np.broadcast_arrays(*at), dtype=float)
        except (TypeError, ValueError):
            raise InputError("The parameters must be numbers, or arrays of one shape.") from None
        standard = self._standard(point)
        for values, (name, (low, high)) in zip(standard, family.ranges.items(), strict=True):
            if (outside := ~((low < values) & (values < high))).any():
                raise InputError(
                    f"{name} must lie strictly between {low:g} and {high:g}, "
                    f"but is {values[outside].flat[0]:g}."
                )
        diagonal = np.array(family.information(*standard)) / self.sigma**2
        slopes = np.eye(len(names)) if self.to_standard is None else self._jacobian(point)
        return np.asarray(np.einsum("ki...,k...,kj...->...ij", slopes, diagonal, slopes))

    def _standard(self, point: Array) -> Array:
        if self.to_standard is None:
            return point
        with np.errstate(all="ignore"):
            mapped = self.to_standard(*point)
        if len(point) > 1 and not (isinstance(mapped, tuple | list) and len(mapped) == len(point)):
            raise InputError(f"to_standard must return {' and '.join(self.parameters)}.")
        return np.array(np.broadcast_arrays(*mapped) if len(point) > 1 else [mapped], dtype=float)

    def _jacobian(self, point: Array) -> Array:
        from scipy.differentiate import jacobian

        # The map may vary on the scale of the point or on that of 1: keep the surer derivative.
        with np.errstate(all="ignore"):
            near, far = (
                jacobian(self._standard, point, initial_step=0.01 * scale)
                for scale in (np.where(point == 0, 1, abs(point)), np.ones_like(point))
            )
            errors = [np.nan_to_num(d.error / abs(d.df), nan=np.inf) for d in (near, far)]
        return np.asarray(np.where((errors[1] < errors[0]) | np.isnan(near.df), far.df, near.df))

    @property
    def title(self) -> str:
        return f"Jeffreys' prior for the {self.family} family"

    def blocks(self) -> list[Block]:
        return [
            f"In terms of {' and '.join(self.parameters)}, the prior is "
            f"{FAMILIES[self.family].prior}, which is {'proper' if self.proper else 'improper'}."
            + (" Its methods here take your own parameters." if self.to_standard else "")
        ]

    def to_dict(self) -> dict[str, object]:
        named = self._attributes("family", "parameters", "proper")
        return named | {"prior": FAMILIES[self.family].prior}

    def plot(self, between: tuple[float, float] | None = None) -> Plot:
        """The density of the last parameter, with any other at zero."""
        from veribayes.analytic.plots.curves import curves

        name, (low, high) = list(FAMILIES[self.family].ranges.items())[-1]
        if self.to_standard is not None:
            name, (low, high) = "your parameter", UNIT
        grid = np.linspace(*(between or (max(low, -3), min(high, 3))), 202)[1:-1]
        density = self.pdf(*[0.0] * (len(self.parameters) - 1), grid)
        table = pd.DataFrame({"prior": density}, pd.Index(grid, name=name))
        top = min(1.05 * density.max(), 8 * np.median(density))
        return curves(self.title, table, "density" if self.proper else "unscaled density", top=top)


def jeffreys_prior(family: str, *, sigma: float = 1.0) -> JeffreysPrior:
    """Jeffreys' prior and the Fisher information of a standard family.

    For any other likelihood, see `models.jeffreys_log_prior`.

    Parameters
    ----------
    family
        "binomial", "poisson", "exponential", "p-values" (Beta(α, 1)), "normal-mean",
        "normal-variance" or "normal".
    sigma
        The known standard deviation, for "normal-mean".

    Examples
    --------
    >>> prior = jeffreys_prior("binomial")
    >>> float(prior.information(0.2).round(4)), float(prior.pdf(0.5).round(4))
    (6.25, 0.6366)
    >>> from scipy.special import expit
    >>> float(prior.reparameterise(expit).information(0.0).round(6))  # of the log odds
    0.25
    """
    inputs.choice("family", family, FAMILIES)
    if (sigma := inputs.positive("sigma", sigma)) != 1 and family != "normal-mean":
        raise InputError(f'sigma applies to the "normal-mean" family only, not to {family!r}.')
    return JeffreysPrior(family, sigma)
