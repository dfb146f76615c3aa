"""The posterior of a t test's effect size and variance, under the alternative."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from veribayes import inputs
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.distributions.mixture import Mixture
from veribayes.analytic.evidence.effect_prior import EffectPrior
from veribayes.analytic.evidence.t_statistic import TStatistic
from veribayes.analytic.evidence.ttest_evidence import (
    LogFunction,
    log_likelihood_ratio,
    over_effects,
    over_variances,
)
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics.links import LOG, Link, between
from veribayes.analytic.numerics.unimodal import bracket
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.analytic.quadrature.density import Density, integrate, refine
from veribayes.arrays import Array


@dataclass(frozen=True, eq=False)
class Sides(Distribution):
    """Densities on neighbouring ranges, in rising order, and the probability of each."""

    parts: list[Density]
    shares: Array

    @property
    def support(self) -> tuple[float, float]:
        return self.parts[0].support[0], self.parts[-1].support[1]

    @property
    def error(self) -> float:  # type: ignore[override]
        return float(self.shares @ [part.error for part in self.parts])

    def logpdf(self, x: Array | float) -> Array:
        x = np.where(x == 0, 1e-12 * self.parts[-1].ppf(0.5), x)  # the sides meet at zero
        logs = [part.logpdf(x) for part in self.parts]
        with np.errstate(divide="ignore"):
            return np.max(np.stack(logs, axis=-1) + np.log(self.shares), axis=-1)

    def cdf(self, x: Array | float) -> Array:
        return np.minimum(np.stack([part.cdf(x) for part in self.parts], axis=-1) @ self.shares, 1)

    def ppf(self, q: Array | float) -> Array:
        first, last = self.shares[[0, -1]] + 1e-300
        left = self.parts[0].ppf(np.minimum(q, first) / first)
        right = self.parts[-1].ppf(1 - np.minimum(1 - np.asarray(q), last) / last)
        return np.where((q <= first) & (q < 1), left, right)

    def mean(self) -> Array:
        return self.shares @ [part.mean() for part in self.parts]

    def var(self) -> Array:
        return self.shares @ [part.var() + (part.mean() - self.mean()) ** 2 for part in self.parts]


def ttest_posterior(data: TStatistic, prior: EffectPrior) -> Posterior:
    """Each marginal is one integral, as the other variable can be integrated out in closed form."""
    model = _Marginals(data, prior)
    variables = {"effect_size": Variable(lambda: model.effect)}
    if data.sigma is None:
        variables["sigma2"] = Variable(
            lambda: model.variance, ("effect_size",), model.variance_given
        )
    if len(data.samples.n) == 2:
        if data.sigma:
            variables["mean"] = Variable(lambda: model.mean_given(np.array(data.sd**2)))
        else:
            variables["mean"] = Variable(model.mean, ("sigma2",), model.mean_given)
    proper = data.sigma is not None and len(data.samples.n) == 1
    return Posterior(variables, model.predict, model.log_evidence if proper else None)


@dataclass(frozen=True, eq=False)
class _Marginals:
    data: TStatistic
    prior: EffectPrior

    @cached_property
    def effect(self) -> Sides:
        """Each side of zero has a density of its own: a prior may peak, vanish or end there."""
        parts, log_masses = zip(*(self._side(*ends) for ends in self.prior.sides), strict=True)
        return Sides(list(parts), special.softmax(log_masses))

    def _side(self, lower: float, upper: float) -> tuple[Density, float]:
        data, link = self.data, between(lower, upper)
        t, df = np.array(data.t), np.array(data.df)
        # Far on the wrong side, a constant as large as t² would take all the digits.
        nearest = np.clip(data.t, lower * math.sqrt(data.size), upper * math.sqrt(data.size))

        def log_density(y: Array) -> Array:
            effect = link.inverse(y)
            shift = effect * math.sqrt(data.size)
            if data.sigma:
                likelihood = (shift - nearest) * (t - (shift + nearest) / 2)
            else:
                likelihood = log_likelihood_ratio(shift, t, df)
            return self.prior.log_density(effect) + likelihood + link.log_slope(y)

        side = _integrate(log_density, 0, 80, link)
        offset = -((data.t - nearest) ** 2) / 2 if data.sigma else 0.0
        return side, float(side.log_mass + offset)

    @cached_property
    def variance(self) -> Density:
        data = self.data
        centre = 2 * math.log(data.sd)

        def log_density(y: Array) -> Array:
            own = -(y - centre + np.expm1(centre - y)) * data.df / 2 - (y - centre) / 2
            return own + self._log_marginal(data.t * np.exp((centre - y) / 2))

        reach = 100 / math.sqrt(data.df) + math.log1p((data.t**2 + data.size * 1e4) / data.df)
        return _integrate(log_density, centre, reach, LOG, self._moments(2))

    def _log_marginal(self, z: Array) -> Array:
        """The density of a z statistic under the prior, as the log of √(2π) times it."""
        z, size, prior = np.clip(z[..., None], -1e110, 1e110), np.array(self.data.size), self.prior
        if not prior.is_centred_cauchy:
            return over_effects(lambda shift: -((shift - z) ** 2) / 2, z, size, prior)

        def given(variance: Array) -> Array:
            side = math.log(2) + special.log_ndtr(prior.side * z / np.sqrt(1 + 1 / variance))
            return side - (z**2 / (1 + variance) + np.log1p(variance)) / 2

        return over_variances(given, z, size, prior)

    def variance_given(self, effect: Array) -> Density:
        """Given δ, V = √(squares about the null)/σ has a χ density tilted by exp(tilt·V)."""
        data, count = self.data, self.data.df + 1
        tilt = np.asarray(effect) * math.sqrt(data.size) * data.t / math.hypot(data.df**0.5, data.t)
        mode = math.sqrt(count) * np.exp(np.arcsinh(tilt / (2 * math.sqrt(count))))
        width = 1 / np.sqrt(count + mode**2)

        def log_density(z: Array) -> Array:
            step = -width.reshape(-1, 1) * z
            growth = np.expm1(step)
            return count * (step - growth) - (mode.reshape(-1, 1) * growth) ** 2 / 2

        edges, logs, error = refine(log_density, [-10.0, 0.0, 10.0], depth=45, tail_power=0.5)
        centre = 2 * np.log(data.sd * math.hypot(data.df**0.5, data.t) / mode)
        logs = logs.reshape(mode.shape + logs.shape[1:])
        return Density(edges, logs, centre, 2 * width, LOG, self._moments(2), float(error.max()))

    def mean_given(self, variance: Array) -> Normal:
        return Normal(self.data.grand_mean, np.sqrt(variance / self.data.precisions.sum()))

    def mean(self) -> Mixture:
        nodes, weights = self.variance.rule
        return self._mixture(weights, self.mean_given(np.exp(nodes)))

    def predict(self, sample: str = "x") -> Marginal:
        """A new observation of one sample; for pairs, a new difference."""
        data, n = self.data, self.data.samples.n
        inputs.choice("sample", sample, ("x", "y")[: len(n)])
        effect, weights = self._effect_rule()
        if data.sigma:
            sd, shares = np.full((len(effect), 1), data.sigma), np.ones(1)
        else:
            log_variance, shares = self.variance_given(effect).rule
            sd = np.exp(log_variance / 2)
        gap = data.mu + effect[:, None] * sd
        if len(n) == 2:
            at = ("x", "y").index(sample)
            gap = data.grand_mean + gap * data.gap_shares[at]
            sd = sd * math.sqrt(data.relative_sds[at] ** 2 + 1 / data.precisions.sum())
        return Marginal(sample, self._mixture(weights[:, None] * shares, Normal(gap, sd)))

    def log_evidence(self) -> float:
        """Of one sample with a known σ: the only case in which every prior is proper."""
        data, n = self.data, self.data.samples.n[0]
        within = data.samples.squares[0] / data.sd**2 + n * math.log(2 * math.pi * data.sd**2)
        return float(self._log_marginal(np.array(data.t)) - within / 2)

    def _effect_rule(self) -> tuple[Array, Array]:
        sides, shares = self.effect.parts, self.effect.shares
        values = np.concatenate([side.link.inverse(side.rule[0]) for side in sides])
        weights = np.concatenate([s * side.rule[1] for s, side in zip(shares, sides, strict=True)])
        return values[weights > 1e-15], weights[weights > 1e-15]

    def _mixture(self, weights: Array, parts: Normal) -> Mixture:
        kept = weights > 1e-22
        loc, scale = (
            np.broadcast_to(v, kept.shape)[kept][:, None] for v in (parts.loc, parts.scale)
        )
        return Mixture(
            weights[kept] / weights[kept].sum(),
            lambda at: Normal(loc + np.zeros(len(at)), scale),
            np.array(0),
            moments=self._moments(1),
            error=self.effect.error,
        )

    def _moments(self, power: int) -> int:
        """How many moments σ^power has: the tail of σ falls as σ^-(df + 2)."""
        return int(min(self.data.df // power, 2))


def _integrate(
    log_density: LogFunction, centre: float, reach: float, link: Link, moments: int = 2
) -> Density:
    """`integrate`, from a start that a search within `reach` of `centre` has found."""
    lower, peak, upper = bracket(log_density, np.array(centre - reach), np.array(centre + reach))
    return integrate(log_density, float(peak), float(upper - lower) / 32, link, moments)
