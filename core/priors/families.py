"""The families of priors."""

import math
from dataclasses import dataclass, fields

import numpy as np
from scipy import special

from veribayes import inputs
from veribayes.arrays import Array, Tensor
from veribayes.errors import InputError
from veribayes.priors.base import Prior, improper_variable


@dataclass(frozen=True)
class Flat(Prior):
    """The improper uniform prior."""

    in_pymc = "Flat"

    @property
    def proper(self) -> bool:
        return False

    def logpdf(self, x: Array) -> Array:
        return np.zeros_like(x)

    def positive_variable(self, name: str) -> Tensor:
        import pymc as pm

        return pm.HalfFlat(name)


@dataclass(frozen=True)
class Fixed(Prior):
    """A known value. Wherever this is allowed, so is the bare number."""

    value: float
    signed = ("value",)

    def describe(self, name: str) -> str:
        return f"{name} = {self.value:g}"

    def variable(self, name: str, dims: str | None = None) -> Tensor:
        return self.value


@dataclass(frozen=True)
class Normal(Prior):
    mean: float
    sd: float
    signed = ("mean",)
    in_pymc = "Normal"

    def logpdf(self, x: Array) -> Array:
        return -(((x - self.mean) / self.sd) ** 2) / 2 - math.log(self.sd * math.tau**0.5)

    def ppf(self, q: Array) -> Array:
        return np.asarray(self.mean + self.sd * special.ndtri(q))


@dataclass(frozen=True)
class HalfNormal(Prior):
    scale: float
    in_pymc = "HalfNormal"

    def logpdf(self, x: Array) -> Array:
        return np.asarray(np.log(np.sqrt(2 / np.pi) / self.scale) - (x / self.scale) ** 2 / 2)

    def ppf(self, q: Array) -> Array:
        return np.asarray(self.scale * special.ndtri((1 + q) / 2))


@dataclass(frozen=True)
class HalfCauchy(Prior):
    scale: float
    in_pymc = "HalfCauchy"

    def logpdf(self, x: Array) -> Array:
        return np.asarray(np.log(2 / np.pi / self.scale) - np.log1p((x / self.scale) ** 2))

    def ppf(self, q: Array) -> Array:
        return self.scale * np.tan(np.pi / 2 * q)


type Spread = Flat | HalfNormal | HalfCauchy
PROPER_SPREADS = (HalfNormal, HalfCauchy)
SPREADS = (Flat, *PROPER_SPREADS)


@dataclass(frozen=True)
class Beta(Prior):
    a: float
    b: float
    in_pymc = "Beta"

    def logpdf(self, x: Array) -> Array:
        kernel = special.xlogy(self.a - 1, x) + special.xlog1py(self.b - 1, -x)
        return np.asarray(kernel - special.betaln(self.a, self.b))

    def ppf(self, q: Array) -> Array:
        return np.asarray(special.betaincinv(self.a, self.b, q))


@dataclass(frozen=True)
class Gamma(Prior):
    shape: float
    rate: float
    in_pymc = "Gamma"

    def logpdf(self, x: Array) -> Array:
        kernel = special.xlogy(self.shape - 1, self.rate * x) - self.rate * x
        return np.asarray(kernel + math.log(self.rate) - math.lgamma(self.shape))

    def ppf(self, q: Array) -> Array:
        return np.asarray(special.gammaincinv(self.shape, q) / self.rate)


@dataclass(frozen=True)
class Power(Prior):
    """An improper prior on a normal model: flat in its means, and σ^-exponent in σ².

    Its density and its variable are those of σ².
    """

    exponent: float
    signed = ("exponent",)

    @property
    def proper(self) -> bool:
        return False

    def describe(self, name: str) -> str:
        return f"p({name}) ∝ 1/{name}" + ("" if self.exponent == 2 else f"^{self.exponent / 2:g}")

    def logpdf(self, x: Array) -> Array:
        return -self.exponent / 2 * np.log(x)

    def logp(self, x: Tensor) -> Tensor:
        return -self.exponent / 2 * x.log()

    def variable(self, name: str, dims: str | None = None) -> Tensor:
        return improper_variable(self, name)


class _OnVariance(Prior):
    """The scaled inverse-χ² density of σ²."""

    df: float
    scale: float
    in_pymc = "InverseGamma"

    def describe(self, name: str) -> str:
        return f"{name} ~ inverse-chi2({self.df:.3g}, {self.scale:.3g})"

    def logpdf(self, x: Array) -> Array:
        return np.asarray(Gamma(*self._parameters()).logpdf(1 / x) - 2 * np.log(x))

    def ppf(self, q: Array) -> Array:
        return 1 / Gamma(*self._parameters()).ppf(1 - q)

    def _parameters(self) -> list[Tensor]:
        return [self.df / 2, self.df * self.scale**2 / 2]


@dataclass(frozen=True)
class InverseChi2(_OnVariance):
    """A prior on σ² that counts as `df` observations with a standard deviation of `scale`."""

    df: float
    scale: float


type Nested = float | tuple["Nested", ...]


@dataclass(frozen=True)
class NormalInverseChi2(_OnVariance):
    """σ² ~ InverseChi2(df, scale), and given σ² a normal prior like `n` observations at `mean`.

    For several coefficients, `mean` has a value for each and `n` is a list (they are independent)
    or a matrix (their precision, times σ²). Its density and its variable are those of σ².
    """

    mean: Tensor  # a number or nested tuples, which a compiled form replaces by a tensor
    n: Tensor
    df: float
    scale: float

    def __post_init__(self) -> None:
        variance = InverseChi2(self.df, self.scale)
        read = np.vectorize(lambda value: inputs.number("A prior's mean and n", value), [float])
        mean, n = (read(np.array(value, dtype=object)) for value in (self.mean, self.n))
        values = _nested(mean), _nested(n), variance.df, variance.scale
        for field, value in zip(fields(self), values, strict=True):
            object.__setattr__(self, field.name, value)
        precision = self.precision
        square = mean.ndim < 2 and precision.shape == (mean.size, mean.size)
        if not (
            square and np.allclose(precision, precision.T) and np.linalg.eigvalsh(precision)[0] > 0
        ):
            raise InputError(
                "A prior's n must be above zero for each mean, or a positive definite matrix."
            )

    @property
    def precision(self) -> Array:
        n = np.atleast_1d(self.n)
        return np.diag(n) if n.ndim == 1 else n

    def of_mean(self, which: int = 0) -> "StudentT":
        """The prior of one coefficient, whatever σ² is."""
        width = self.scale * np.linalg.inv(self.precision)[which, which] ** 0.5
        return StudentT(self.df, np.atleast_1d(self.mean)[which], width)


type Conjugate = Power | NormalInverseChi2  # to a normal model's means and variance


@dataclass(frozen=True)
class StudentT(Prior):
    df: float
    mean: float
    scale: float
    signed = ("mean",)

    def logpdf(self, x: Array) -> Array:
        squares = ((x - self.mean) / self.scale) ** 2 / self.df
        constant = special.betaln(0.5, self.df / 2) + math.log(self.scale * self.df**0.5)
        return np.asarray(-(self.df + 1) / 2 * np.log1p(squares) - constant)

    def ppf(self, q: Array) -> Array:
        return np.asarray(self.mean + self.scale * special.stdtrit(self.df, q))


def _nested(values: Array) -> Nested:
    return tuple(map(_nested, values)) if values.ndim else float(values)
