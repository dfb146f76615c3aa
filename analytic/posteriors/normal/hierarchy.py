"""Normal effects from a normal population, given the population's spread τ and the noise σ."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Normal
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.analytic.numerics.sums import compress, weigh
from veribayes.analytic.posterior import Index
from veribayes.analytic.posteriors.normal.conjugate import update_normal
from veribayes.analytic.quadrature.averaging import Knee
from veribayes.arrays import Array

type MeanPrior = priors.Flat | priors.Normal | priors.Fixed
type SpreadPrior = priors.Spread | priors.Fixed


class Hyperparameters:
    """Named priors, in order. One that is `Fixed` is a known value and not a variable."""

    def __init__(self, **by_name: priors.Prior) -> None:
        self._names = tuple(by_name)
        self.fixed = {
            name: np.asarray(prior.value)
            for name, prior in by_name.items()
            if isinstance(prior, priors.Fixed)
        }
        self.free = tuple(name for name in by_name if name not in self.fixed)

    def filled(self, values: tuple[Array, ...]) -> list[Array]:
        """Values of the first free ones, with the fixed ones put in their places."""
        known = self.fixed | dict(zip(self.free[: len(values)], values, strict=True))
        return [known[name] for name in self._names if name in known]


class Pooled(NamedTuple):
    """As a function of μ, the estimates' likelihood is exp(log_rest) · N(mean | μ, variance)."""

    mean: Any
    variance: Any
    log_rest: Any


class Estimates(NamedTuple):
    """Estimates with variances σ² · `variances`, as power sums about `origin` for each variance."""

    origin: Any
    variances: Any
    counts: Any
    sums: Any
    squares: Any

    @classmethod
    def of(cls, estimates: Array, variances: Array) -> "Estimates":
        origin = estimates[variances.argmin()] if estimates.size else 0.0
        if estimates.size:
            origin += np.average(estimates - origin, weights=variances.min() / variances)
        nodes, sums = compress(variances, (estimates - origin) ** np.arange(3)[:, None])
        return cls(origin, nodes, *sums)

    def pooled(self, tau: Any, sigma: Any, math: Any = np) -> Pooled:
        """The pooled mean is about `origin`. With `math=pytensor.tensor` it is symbolic."""
        variance = (tau * tau)[..., None] + (sigma * sigma)[..., None] * self.variances
        weight = 1 / variance
        precision, total = weigh(weight, self.counts), weigh(weight, self.sums)
        mean = total / precision
        misfit = weigh(weight, self.squares) - total * mean
        volume = weigh(math.log(variance), self.counts) + math.log(precision)
        log_rest = -(misfit + volume + (self.counts.sum() - 1) * LOG_2PI) / 2
        return Pooled(mean, 1 / precision, log_rest)


@dataclass(frozen=True, eq=False)
class NormalHierarchy:
    """estimate_j ~ N(effect_j + offset, σ² variance_j), effect_j ~ N(μ, τ²).

    A group without an estimate has an infinite variance. The offset, N(0, σ² `shared`), is the
    error of a baseline that all the estimates have in common.
    """

    estimates: Array
    variances: Array
    mean_prior: MeanPrior
    shared: float = 0.0

    @cached_property
    def informed(self) -> Array:
        return np.asarray(np.isfinite(self.variances))

    @cached_property
    def summary(self) -> Estimates:
        return Estimates.of(self.estimates[self.informed], self.variances[self.informed])

    @property
    def decay(self) -> int:
        """The power of τ by which the likelihood falls."""
        return int(self.informed.sum()) - isinstance(self.mean_prior, priors.Flat)

    def knee(self, sigma: float) -> Knee:
        """Uncertainty about μ hides a τ that is much smaller, unless μ is fixed."""
        if isinstance(self.mean_prior, priors.Fixed):
            return Knee(np.log(self.typical_spread(sigma)) - 100, 2, floor=False)
        return Knee(np.log(self.mu(np.zeros(()), np.asarray(sigma)).scale), 2)

    def typical_spread(self, sigma: float) -> float:
        """A rough size of τ, from which to start a search."""
        variances = self.variances[self.informed]
        return float(
            np.hypot(np.std(self.estimates[self.informed]), sigma * np.sqrt(variances.min()))
        )

    def log_likelihood(self, tau: Array, sigma: Array) -> Array:
        """With the effects and μ integrated out."""
        mean, variance, log_rest = self.summary.pooled(tau, sigma)
        if isinstance(self.mean_prior, priors.Flat):
            return np.asarray(log_rest)
        centre, sd = _centre_and_sd(self.mean_prior)
        scale = np.sqrt(variance + sigma**2 * self.shared + sd**2)
        return np.asarray(log_rest + Normal(centre - self.summary.origin, scale).logpdf(mean))

    def mu(self, tau: Array, sigma: Array) -> Normal:
        if isinstance(self.mean_prior, priors.Fixed):
            return Normal(np.full(np.broadcast(tau, sigma).shape, self.mean_prior.value), 0.0)
        mean, variance, _ = self.summary.pooled(tau, sigma)
        variance = variance + sigma**2 * self.shared
        return update_normal(self.mean_prior, self.summary.origin + mean, variance)

    def offset(self, tau: Array, sigma: Array, mu: Array) -> Normal:
        gain, mean, variance = self._offset(tau, sigma)
        return Normal(gain * (mean - mu), np.sqrt(variance))

    def offset_marginal(self, tau: Array, sigma: Array) -> Normal:
        """With μ integrated out."""
        mu, (gain, mean, variance) = self.mu(tau, sigma), self._offset(tau, sigma)
        return Normal(gain * (mean - mu.loc), np.sqrt(variance + (gain * mu.scale) ** 2))

    def effect(
        self, index: Index, tau: Array, sigma: Array, mu: Array, offset: Any = 0.0
    ) -> Normal:
        own, rest = self._shrinkage(index, tau, sigma)
        return Normal(own * (self.estimates[index] - offset) + rest * mu, tau * np.sqrt(rest))

    def effect_marginal(self, index: Index, tau: Array, sigma: Array) -> Normal:
        """With μ and the offset integrated out."""
        own, rest = self._shrinkage(index, tau, sigma)
        mu, (gain, mean, variance) = self.mu(tau, sigma), self._offset(tau, sigma)
        centre = own * (self.estimates[index] - gain * (mean - mu.loc)) + rest * mu.loc
        borrowed = ((rest + own * gain) * mu.scale) ** 2 + own**2 * variance
        return Normal(centre, np.sqrt(rest * tau**2 + borrowed))

    def new_effect(self, tau: Array, sigma: Array, noise: float = 0.0) -> Normal:
        """Of a new group, perhaps as measured with a standard error of `noise`."""
        mu = self.mu(tau, sigma)
        return Normal(mu.loc, np.sqrt(mu.scale**2 + tau**2 + noise**2))

    def _shrinkage(self, index: Index, tau: Array, sigma: Array) -> tuple[Array, Array]:
        """The weights of a group's own estimate and of the population's mean."""
        ratio = (tau / sigma) ** 2 / self.variances[index]
        return ratio / (1 + ratio), 1 / (1 + ratio)

    def _offset(self, tau: Array, sigma: Array) -> tuple[Any, Any, Any]:
        """Given μ, the offset is N(gain · (mean - μ), variance)."""
        if not self.shared:
            return 0.0, 0.0, 0.0
        mean, variance, _ = self.summary.pooled(tau, sigma)
        gain = 1 / (1 + variance / (sigma**2 * self.shared))
        return gain, self.summary.origin + mean, gain * variance


def spread_moments(decay: int, prior: SpreadPrior) -> int:
    """How many moments τ has, up to two. Below zero, its posterior is improper."""
    if isinstance(prior, priors.Flat | priors.HalfCauchy):
        return min(decay - 2 * isinstance(prior, priors.Flat), 2)
    return 2


def _centre_and_sd(prior: priors.Normal | priors.Fixed) -> tuple[float, float]:
    return (prior.value, 0.0) if isinstance(prior, priors.Fixed) else (prior.mean, prior.sd)
