"""Normal effects from a normal population, given the population's spread τ and the noise σ."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Normal, NormalUpdate
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.analytic.numerics.sums import compress, weigh
from veribayes.analytic.posterior import Index
from veribayes.analytic.posteriors.normal.conjugate import mean_and_variance
from veribayes.analytic.quadrature.averaging import Softplus
from veribayes.arrays import Array, Tensor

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

    mean: Tensor
    variance: Tensor
    log_rest: Tensor


class Estimates(NamedTuple):
    """Estimates with variances σ² · `variances`, as power sums about `origin` for each variance."""

    origin: Tensor
    variances: Tensor
    counts: Tensor
    sums: Tensor
    squares: Tensor

    @classmethod
    def of(cls, estimates: Array, variances: Array) -> "Estimates":
        origin = estimates[variances.argmin()] if estimates.size else 0.0
        if estimates.size:
            origin += np.average(estimates - origin, weights=variances.min() / variances)
        nodes, sums = compress(variances, (estimates - origin) ** np.arange(3)[:, None])
        return cls(origin, nodes, *sums)

    def pooled(self, tau: Tensor, sigma: Tensor, math: ModuleType = np) -> Pooled:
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
        return np.isfinite(self.variances)

    @cached_property
    def summary(self) -> Estimates:
        return Estimates.of(self.estimates[self.informed], self.variances[self.informed])

    @property
    def decay(self) -> int:
        """The power of τ by which the likelihood falls."""
        groups = int(self.informed.sum())
        return groups if self.mean_prior.proper else groups - 1

    def softplus(self, sigma: float) -> Softplus:
        """Uncertainty about μ hides a τ that is much smaller, unless μ is fixed."""
        if isinstance(self.mean_prior, priors.Fixed):
            return Softplus(np.log(self.typical_spread(sigma)) - 100, 2, floor=False)
        return Softplus(float(np.log(self.mu(np.zeros(()), np.asarray(sigma)).scale)), 2)

    def typical_spread(self, sigma: float) -> float:
        """A rough size of τ, from which to start a search."""
        variances = self.variances[self.informed]
        return float(
            np.hypot(np.std(self.estimates[self.informed]), sigma * np.sqrt(variances.min()))
        )

    def log_likelihood(self, tau: Array, sigma: Array) -> Array:
        """With the effects and μ integrated out."""
        mean, variance, log_rest = self.summary.pooled(tau, sigma)
        if not self.mean_prior.proper:
            return log_rest
        prior_mean, prior_variance = mean_and_variance(self.mean_prior)
        scale = np.sqrt(variance + sigma**2 * self.shared + prior_variance)
        return log_rest + Normal(prior_mean - self.summary.origin, scale).logpdf(mean)

    def mu(self, tau: Array, sigma: Array) -> Normal:
        mean, variance, _ = self.summary.pooled(tau, sigma)
        prior = mean_and_variance(self.mean_prior)
        return NormalUpdate(*prior, self.summary.origin + mean, variance + sigma**2 * self.shared)

    def offset(self, tau: Array, sigma: Array, mu: Array) -> NormalUpdate:
        mean, variance, _ = self.summary.pooled(tau, sigma)
        return NormalUpdate(0, sigma**2 * self.shared, self.summary.origin + mean - mu, variance)

    def effect(
        self, index: Index, tau: Array, sigma: Array, mu: Array, offset: Array | float = 0.0
    ) -> NormalUpdate:
        variance = sigma**2 * self.variances[index]
        return NormalUpdate(mu, tau**2, self.estimates[index] - offset, variance)

    def marginal(
        self,
        index: Index,
        tau: Array,
        sigma: Array,
        effects: Array | float = 1.0,
        offsets: float = 0.0,
    ) -> Normal:
        """Of a group's effect, with μ and the offset integrated out.

        More generally, of `effects` times the effect plus `offsets` times the offset.
        """
        mu = self.mu(tau, sigma)
        offset = self.offset(tau, sigma, mu.loc)
        effect = self.effect(index, tau, sigma, mu.loc, offset.loc)
        # The noise has three independent sources: the effect itself, the offset and μ.
        of_effect = (effects * tau) ** 2 * effect.shrinkage
        by_offset = offsets - effects * effect.weight if self.shared else 0.0
        of_offset = by_offset * offset.scale
        of_mu = effects * mu.scale * effect.shrinkage - offset.weight * mu.scale * by_offset
        variance = of_effect + of_offset**2 + of_mu**2
        return Normal(effects * effect.loc + offsets * offset.loc, np.sqrt(variance))

    def average(self, weights: Array) -> Callable[[Array, Array], Normal]:
        """Of the groups' own effects under `weights` that add up to one, given τ and σ."""
        own, others = weights[self.informed], weights[~self.informed]
        gaps = self.estimates[self.informed] - self.summary.origin
        variances, (shares, sums, squares) = compress(
            self.variances[self.informed], np.stack([own, own * gaps, own**2])
        )

        def given(tau: Array, sigma: Array) -> Normal:
            mu = self.mu(tau, sigma)
            offset = self.offset(tau, sigma, mu.loc)
            groups = NormalUpdate(0, tau[..., None] ** 2, 0, sigma[..., None] ** 2 * variances)
            of_data, of_mu = groups.weight @ shares, groups.shrinkage @ shares + others.sum()
            mean = groups.weight @ sums + of_data * (self.summary.origin - offset.loc)
            within = tau**2 * (groups.shrinkage @ squares + others @ others)
            by_mu = of_mu + of_data * offset.weight
            shared = (of_data * offset.scale) ** 2 + (by_mu * mu.scale) ** 2
            return Normal(mean + of_mu * mu.loc, np.sqrt(within + shared))

        return given

    def new_effect(self, tau: Array, sigma: Array) -> Normal:
        """Of a new group."""
        mu = self.mu(tau, sigma)
        return Normal(mu.loc, np.hypot(mu.scale, tau))


def spread_moments(decay: int, prior: SpreadPrior) -> int:
    """How many moments τ has, up to two. Below zero, its posterior is improper."""
    if not prior.proper:
        return min(decay - 2, 2)
    return min(decay, 2) if isinstance(prior, priors.HalfCauchy) else 2
