"""The standard continuous families."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from veribayes.analytic.distributions.base import Distribution, Shape
from veribayes.analytic.distributions.normal import Normal
from veribayes.analytic.numerics.links import LOG, LOGIT
from veribayes.analytic.numerics.special import beta_cdf, gamma_tail, log_gamma_kernel
from veribayes.arrays import Array

TINY_SHAPE = 0.05  # below it, a standard Gamma variable may underflow where a scaled one would not


class StudentT(Distribution):
    def __init__(self, df: ArrayLike, loc: ArrayLike, scale: ArrayLike) -> None:
        self.df, self.loc, self.scale = np.asarray(df), np.asarray(loc), np.asarray(scale)

    def logpdf(self, x: Array | float) -> Array:
        t = (x - self.loc) / self.scale
        norm = np.log(special.poch(self.df / 2, 0.5) / (np.sqrt(np.pi * self.df) * self.scale))
        return norm - (self.df + 1) / 2 * np.log1p(t * t / self.df)

    def cdf(self, x: Array | float) -> Array:
        return special.stdtr(self.df, (x - self.loc) / self.scale)

    def ppf(self, q: Array | float) -> Array:
        return self.loc + self.scale * np.where(q == 0, -np.inf, special.stdtrit(self.df, q))

    def mean(self) -> Array:
        return np.where(self.df > 1, self.bulk()[0], np.nan)

    def var(self) -> Array:
        with np.errstate(divide="ignore"):
            inflation = self.df / np.maximum(self.df - 2, 0)
        return self.bulk()[1] ** 2 * inflation

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return self.loc + self.scale * rng.standard_t(self.df, shape)

    def bulk(self) -> tuple[Array, Array]:
        return Normal(self.loc, self.scale).bulk()


class Beta(Distribution):
    link = LOGIT

    def __init__(self, a: ArrayLike, b: ArrayLike) -> None:
        self.a, self.b = np.asarray(a), np.asarray(b)

    def logpdf(self, x: Array | float) -> Array:
        # Two Gamma variables given their sum: no term grows with a + b.
        total, inside = self.a + self.b, np.clip(x, 0, 1)
        first = log_gamma_kernel(self.a, total * inside)
        second = log_gamma_kernel(self.b, total * (1 - inside))
        log_density = first + second - log_gamma_kernel(total, total) + np.log(total)
        return np.where((x < 0) | (x > 1), -np.inf, log_density)

    def cdf(self, x: Array | float) -> Array:
        return beta_cdf(self.a, self.b, np.clip(x, 0, 1))

    def ppf(self, q: Array | float) -> Array:
        return special.betaincinv(self.a, self.b, q)

    def mean(self) -> Array:
        return self.a / (self.a + self.b)

    def var(self) -> Array:
        total = self.a + self.b
        return self.a / total * (self.b / total) / (total + 1)

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return rng.beta(self.a, self.b, shape)

    def bulk(self) -> tuple[Array, Array]:
        return np.log(self.a / self.b), np.sqrt(1 / self.a + 1 / self.b)


class Gamma(Distribution):
    link = LOG

    def __init__(self, shape: ArrayLike, rate: ArrayLike) -> None:
        self.shape, self.rate = np.asarray(shape), np.asarray(rate)

    def logpdf(self, x: Array | float) -> Array:
        log_density = log_gamma_kernel(self.shape, self.rate * x) + np.log(self.rate)
        return np.where((x < 0) | (x == np.inf), -np.inf, log_density)

    def cdf(self, x: Array | float) -> Array:
        x = np.maximum(x, 0)
        cdf = gamma_tail(self.shape, self.rate * x)
        if np.min(self.shape) > TINY_SHAPE:
            return cdf
        with np.errstate(divide="ignore", over="ignore"):
            log_scaled = np.log(self.rate) + np.log(x)
            first_term = np.exp(self.shape * log_scaled - special.gammaln(self.shape + 1))
        return np.where(log_scaled < -600, first_term, cdf)

    def ppf(self, q: Array | float) -> Array:
        return special.gammaincinv(self.shape, q) / self.rate

    def mean(self) -> Array:
        return self.shape / self.rate

    def var(self) -> Array:
        return self.mean() / self.rate

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        if np.min(self.shape) > TINY_SHAPE:
            return rng.standard_gamma(self.shape, shape) / self.rate
        # Gamma(a) = Gamma(a + 1) · U^(1/a)
        log_shrink = -rng.standard_exponential(shape) / self.shape
        return np.exp(np.log(rng.standard_gamma(self.shape + 1, shape) / self.rate) + log_shrink)

    def bulk(self) -> tuple[Array, Array]:
        centre, width = np.broadcast_arrays(np.log(self.mean()), self.shape**-0.5)
        return centre, width


class InverseChi2(Distribution):
    """A variance, `squares` / χ²(df); or with `power=0.5`, the standard deviation."""

    link = LOG

    def __init__(self, df: ArrayLike, squares: ArrayLike, power: float = 1.0) -> None:
        self.df, self.squares, self.power = np.asarray(df), np.asarray(squares), power

    def logpdf(self, x: Array | float) -> Array:
        inside = (x > 0) & (x < np.inf)
        x = np.where(inside, x, 1.0)
        gamma = self._gamma(x)
        log_density = Gamma(self.df / 2, 1.0).logpdf(gamma) + np.log(gamma / (self.power * x))
        return np.where(inside, log_density, -np.inf)

    def cdf(self, x: Array | float) -> Array:
        return gamma_tail(self.df / 2, self._gamma(np.maximum(x, 0)), upper=True)

    def ppf(self, q: Array | float) -> Array:
        with np.errstate(divide="ignore"):
            return (self.squares / 2 / special.gammainccinv(self.df / 2, q)) ** self.power

    def mean(self) -> Array:
        return self._moment(self.power)

    def var(self) -> Array:
        second = self._moment(2 * self.power)
        return second if self.df <= 4 * self.power else second - self.mean() ** 2

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        return (self.squares / rng.chisquare(self.df, shape)) ** self.power

    def _gamma(self, x: Array | float) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return self.squares / 2 / x ** (1 / self.power)

    def _moment(self, order: float) -> Array:
        if self.df <= 2 * order:
            return np.full(np.shape(self.squares), np.inf)
        return (self.squares / 2) ** order / special.poch(self.df / 2 - order, order)
