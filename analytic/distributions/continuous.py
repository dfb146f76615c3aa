"""The interface of a distribution, and the standard continuous families."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from veribayes.analytic.numerics.links import IDENTITY, LOG, LOGIT, Link
from veribayes.analytic.numerics.special import LOG_2PI, beta_cdf, gamma_tail, log_gamma_kernel

type Shape = tuple[int, ...]

TINY_SHAPE = 0.05  # below it, a standard Gamma variable may underflow where a scaled one would not


class Distribution(ABC):
    """What every exact marginal, conditional and predictive distribution offers."""

    link: Link = IDENTITY
    discrete: bool = False
    atom: float | None = None  # the one point mass of an otherwise continuous distribution
    error: float = 0.0  # the estimated error of the CDF

    @property
    def support(self) -> tuple[float, float]:
        return self.link.support

    @abstractmethod
    def logpdf(self, x: Any) -> Any:
        """The log density, or the log probability if the distribution is discrete."""

    @abstractmethod
    def cdf(self, x: Any) -> Any: ...

    @abstractmethod
    def ppf(self, q: Any) -> Any: ...

    @abstractmethod
    def mean(self) -> Any:
        """Infinite or NaN where the mean does not exist."""

    @abstractmethod
    def var(self) -> Any:
        """Infinite where the variance does not exist."""

    def sample(self, rng: np.random.Generator, shape: Shape) -> Any:
        """Independent draws. `shape` ends in the shape of the parameters."""
        return self.ppf(rng.random(shape))

    def bulk(self) -> tuple[Any, Any]:
        """A rough centre and width on the link's scale, from which to start a search."""
        lower, upper = (self.link.to_line(self.ppf(q)) for q in (0.16, 0.84))
        return (upper + lower) / 2, (upper - lower) / 2


@dataclass(frozen=True)
class Normal(Distribution):
    loc: Any
    scale: Any

    def logpdf(self, x: Any) -> Any:
        return -(((x - self.loc) / self.scale) ** 2 + LOG_2PI) / 2 - np.log(self.scale)

    def cdf(self, x: Any) -> Any:
        return special.ndtr((x - self.loc) / self.scale)

    def ppf(self, q: Any) -> Any:
        return self.loc + self.scale * special.ndtri(q)

    def mean(self) -> Any:
        return self.bulk()[0]

    def var(self) -> Any:
        return self.bulk()[1] ** 2

    def sample(self, rng: np.random.Generator, shape: Shape) -> Any:
        return self.loc + self.scale * rng.standard_normal(shape)

    def bulk(self) -> tuple[Any, Any]:
        loc, scale = np.broadcast_arrays(self.loc, self.scale)
        return loc, scale


@dataclass(frozen=True)
class StudentT(Distribution):
    df: Any
    loc: Any
    scale: Any

    def logpdf(self, x: Any) -> Any:
        t = (x - self.loc) / self.scale
        norm = np.log(special.poch(self.df / 2, 0.5) / (np.sqrt(np.pi * self.df) * self.scale))
        return norm - (self.df + 1) / 2 * np.log1p(t * t / self.df)

    def cdf(self, x: Any) -> Any:
        return special.stdtr(self.df, (x - self.loc) / self.scale)

    def ppf(self, q: Any) -> Any:
        return self.loc + self.scale * np.where(q == 0, -np.inf, special.stdtrit(self.df, q))

    def mean(self) -> Any:
        return Normal(self.loc, self.scale).mean() * np.where(self.df > 1, 1, np.nan)

    def var(self) -> Any:
        with np.errstate(divide="ignore"):
            inflation = self.df / np.maximum(self.df - 2, 0)
        return Normal(self.loc, self.scale).var() * inflation

    def sample(self, rng: np.random.Generator, shape: Shape) -> Any:
        return self.loc + self.scale * rng.standard_t(self.df, shape)

    def bulk(self) -> tuple[Any, Any]:
        return Normal(self.loc, self.scale).bulk()


@dataclass(frozen=True)
class Beta(Distribution):
    a: Any
    b: Any
    link = LOGIT

    def logpdf(self, x: Any) -> Any:
        # Two Gamma variables given their sum: no term grows with a + b.
        total, inside = np.asarray(self.a + self.b), np.clip(x, 0, 1)
        parts = log_gamma_kernel(self.a, total * inside) + log_gamma_kernel(
            self.b, total * (1 - inside)
        )
        log_density = parts - log_gamma_kernel(total, total) + np.log(total)
        return np.where((x < 0) | (x > 1), -np.inf, log_density)

    def cdf(self, x: Any) -> Any:
        return beta_cdf(self.a, self.b, np.clip(x, 0, 1))

    def ppf(self, q: Any) -> Any:
        return special.betaincinv(self.a, self.b, q)

    def mean(self) -> Any:
        return self.a / (self.a + self.b)

    def var(self) -> Any:
        total = self.a + self.b
        return self.a / total * (self.b / total) / (total + 1)

    def sample(self, rng: np.random.Generator, shape: Shape) -> Any:
        return rng.beta(self.a, self.b, shape)

    def bulk(self) -> tuple[Any, Any]:
        return np.log(self.a / self.b), np.sqrt(1 / self.a + 1 / self.b)


@dataclass(frozen=True)
class Gamma(Distribution):
    shape: Any
    rate: Any
    link = LOG

    def logpdf(self, x: Any) -> Any:
        log_density = log_gamma_kernel(self.shape, self.rate * x) + np.log(self.rate)
        return np.where((x < 0) | (x == np.inf), -np.inf, log_density)

    def cdf(self, x: Any) -> Any:
        x = np.maximum(x, 0)
        cdf = gamma_tail(self.shape, self.rate * x)
        if np.min(self.shape) > TINY_SHAPE:
            return cdf
        with np.errstate(divide="ignore", over="ignore"):
            log_scaled = np.log(self.rate) + np.log(x)
            first_term = np.exp(self.shape * log_scaled - special.gammaln(self.shape + 1))
        return np.where(log_scaled < -600, first_term, cdf)

    def ppf(self, q: Any) -> Any:
        return special.gammaincinv(self.shape, q) / self.rate

    def mean(self) -> Any:
        return self.shape / self.rate

    def var(self) -> Any:
        return self.mean() / self.rate

    def sample(self, rng: np.random.Generator, shape: Shape) -> Any:
        if np.min(self.shape) > TINY_SHAPE:
            return rng.standard_gamma(self.shape, shape) / self.rate
        log_shrink = (
            -rng.standard_exponential(shape) / self.shape
        )  # Gamma(a) = Gamma(a + 1) U^(1/a)
        return np.exp(np.log(rng.standard_gamma(self.shape + 1, shape) / self.rate) + log_shrink)

    def bulk(self) -> tuple[Any, Any]:
        centre, width = np.broadcast_arrays(np.log(self.mean()), self.shape**-0.5)
        return centre, width


@dataclass(frozen=True)
class InverseChi2(Distribution):
    """A variance, `squares` / χ²(df); or with `power=0.5`, the standard deviation."""

    df: Any
    squares: Any
    power: float = 1.0
    link = LOG

    def logpdf(self, x: Any) -> Any:
        inside = (x > 0) & (x < np.inf)
        x = np.where(inside, x, 1.0)
        gamma = self._gamma(x)
        log_density = Gamma(self.df / 2, 1.0).logpdf(gamma) + np.log(gamma / (self.power * x))
        return np.where(inside, log_density, -np.inf)

    def cdf(self, x: Any) -> Any:
        return gamma_tail(self.df / 2, self._gamma(np.maximum(x, 0)), upper=True)

    def ppf(self, q: Any) -> Any:
        with np.errstate(divide="ignore"):
            return (self.squares / 2 / special.gammainccinv(self.df / 2, q)) ** self.power

    def mean(self) -> Any:
        return self._moment(self.power)

    def var(self) -> Any:
        second = self._moment(2 * self.power)
        return second if self.df <= 4 * self.power else second - self.mean() ** 2

    def sample(self, rng: np.random.Generator, shape: Shape) -> Any:
        return (self.squares / rng.chisquare(self.df, shape)) ** self.power

    def _gamma(self, x: Any) -> Any:
        with np.errstate(divide="ignore", over="ignore"):
            return self.squares / 2 / x ** (1 / self.power)

    def _moment(self, order: float) -> Any:
        if self.df <= 2 * order:
            return np.full(np.shape(self.squares), np.inf)
        return (self.squares / 2) ** order / special.poch(self.df / 2 - order, order)


@dataclass(frozen=True)
class TwoNormals(Distribution):
    """A mixture. `loc` and `scale` have the two components on a further last axis."""

    weight: Any
    loc: Any
    scale: Any

    def logpdf(self, x: Any) -> Any:
        first, second = (part.logpdf(x) for part in self._parts)
        return np.logaddexp(np.log(self.weight) + first, np.log1p(-self.weight) + second)

    def cdf(self, x: Any) -> Any:
        return self._mixed(*(part.cdf(x) for part in self._parts))

    def ppf(self, q: Any) -> Any:
        low, high = np.sort([part.ppf(q) for part in self._parts], axis=0)
        for _ in range(60):
            middle = (low + high) / 2
            low, high = np.where(self.cdf(middle) < q, [middle, high], [low, middle])
        return high

    def mean(self) -> Any:
        return self._mixed(*(part.loc for part in self._parts))

    def var(self) -> Any:
        return self._mixed(*(part.var() + (part.loc - self.mean()) ** 2 for part in self._parts))

    def sample(self, rng: np.random.Generator, shape: Shape) -> Any:
        return np.where(
            rng.random(shape) < self.weight, *(p.sample(rng, shape) for p in self._parts)
        )

    @property
    def _parts(self) -> list[Normal]:
        return [Normal(self.loc[..., k], self.scale[..., k]) for k in range(2)]

    def _mixed(self, first: Any, second: Any) -> Any:
        return self.weight * first + (1 - self.weight) * second


class FromScipy(Distribution):
    """A frozen SciPy distribution, for the families that need no speed."""

    def __init__(self, frozen: Any) -> None:
        self.frozen = frozen
        self.discrete = hasattr(frozen, "logpmf")

    @property
    def support(self) -> tuple[float, float]:
        lower, upper = self.frozen.support()
        return float(np.min(lower)), float(np.max(upper))

    def logpdf(self, x: Any) -> Any:
        return self.frozen.logpmf(x) if self.discrete else self.frozen.logpdf(x)

    def cdf(self, x: Any) -> Any:
        return self.frozen.cdf(x)

    def ppf(self, q: Any) -> Any:
        return np.maximum(self.frozen.ppf(q), self.support[0])

    def mean(self) -> Any:
        return self.frozen.mean()

    def var(self) -> Any:
        return self.frozen.var()

    def sample(self, rng: np.random.Generator, shape: Shape) -> Any:
        return self.frozen.rvs(shape, random_state=rng)
