"""The posterior of a multi-site trial whose treatment effects are partly pooled."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from veribayes import priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics.links import LOG
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.analytic.posterior import Index, Posterior, Variable
from veribayes.analytic.posteriors.groups import of_group
from veribayes.analytic.posteriors.normal.conjugate import ARMS, variance_prior
from veribayes.analytic.posteriors.normal.hierarchy import (
    Hyperparameters,
    MeanPrior,
    NormalHierarchy,
    SpreadPrior,
    spread_moments,
)
from veribayes.analytic.quadrature.averaging import Conditional, Softplus, average, inner_marginal
from veribayes.analytic.quadrature.density import integrate
from veribayes.analytic.quadrature.joint import Axis, JointDensity
from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array
from veribayes.priors import Conjugate


@dataclass(frozen=True, eq=False)
class Trial:
    """Each site's two arms. With a shared baseline, `control` is one cell for all the sites."""

    control: SufficientStatistics
    treated: SufficientStatistics
    shared: bool
    mean_prior: MeanPrior
    prior: Conjugate  # of the baselines and σ²

    @cached_property
    def baselines(self) -> SufficientStatistics:
        """The controls, each cell with the observations that a proper prior stands for."""
        if isinstance(self.prior, priors.Power):
            return self.control
        n, gap = self.control.n + self.prior.n, self.prior.mean - self.control.mean
        conflict = self.control.n * self.prior.n / n * gap**2
        return SufficientStatistics(
            n, self.prior.mean - self.control.n / n * gap, self.control.squares + conflict
        )

    @cached_property
    def effects(self) -> NormalHierarchy:
        """With the baselines integrated out, each site gives a difference of means."""
        control, treated = self.baselines, self.treated
        with np.errstate(divide="ignore"):
            variances = 1 / treated.n + (0 if self.shared else 1 / control.n)
        differences = np.where(np.isfinite(variances), treated.mean - control.mean, 0)
        shared = 1 / control.n[0] if self.shared else 0.0
        return NormalHierarchy(differences, variances, self.mean_prior, shared)

    @cached_property
    def df(self) -> float:
        """The degrees of freedom within the arms, and the prior's."""
        flat_baselines = 0 if self.prior.proper else np.count_nonzero(self.control.n)
        spent = flat_baselines + np.count_nonzero(self.treated.n)
        return self.control.n.sum() + self.treated.n.sum() - spent + variance_prior(self.prior)[0]

    @cached_property
    def squares(self) -> float:
        """The sum of squares within the arms, and the prior's."""
        within = self.baselines.squares.sum() + self.treated.squares.sum()
        return within + variance_prior(self.prior)[1]

    @property
    def noise(self) -> float:
        """The standard deviation within the arms."""
        return float(np.sqrt(self.squares / self.df))

    def log_likelihood(self, tau: Array, sigma: Array) -> Array:
        """Up to a constant that keeps it small however many rows there are."""
        ratio = np.log(self.squares / self.df / sigma**2)
        within = -self.df / 2 * (np.expm1(ratio) - ratio)
        return within + self.effects.log_likelihood(tau, sigma)

    def log_constant(self, prior: priors.NormalInverseChi2) -> float:
        """What `log_likelihood` leaves out, with the normalising constants of a proper prior."""
        df, squares = variance_prior(prior)
        of_prior = np.log(2) + df / 2 * np.log(squares / 2) - special.gammaln(df / 2)
        of_cells = np.log(prior.n / self.baselines.n).sum() - np.log(self.treated.n.clip(1)).sum()
        of_rows = (self.df - df) * LOG_2PI + self.df * (1 + np.log(self.squares / self.df))
        return of_prior + (of_cells - of_rows) / 2

    def baseline(
        self, index: Index, sigma: Array, delta: Array, uncertainty: Array | float = 0.0
    ) -> Normal:
        """A site's baseline given its effect, which is normal with the sd `uncertainty`."""
        control, treated = self.baselines, self.treated
        n = control.n[index] + treated.n[index]
        share = treated.n[index] / n
        mean = (1 - share) * control.mean[index] + share * treated.mean[index]
        return Normal(mean - share * delta, np.sqrt(sigma**2 / n + (share * uncertainty) ** 2))

    def baseline_marginal(self, index: Index, tau: Array, sigma: Array) -> Normal:
        """With the site's effect integrated out."""
        delta = self.effects.marginal(index, tau, sigma)
        return self.baseline(index, sigma, delta.loc, delta.scale)

    def shared_baseline(self, tau: Array, sigma: Array, mu: Array) -> Normal:
        """The baseline of all the sites, given their mean effect."""
        offset = self.effects.offset(tau, sigma, mu)
        return Normal(self.baselines.mean[0] + offset.loc, offset.scale)

    def shared_baseline_marginal(self, tau: Array, sigma: Array) -> Normal:
        """With the mean effect integrated out."""
        offset = self.effects.marginal(slice(1), tau, sigma, effects=0, offsets=1)
        return Normal(self.baselines.mean[0] + offset.loc, offset.scale)

    def outcome(self, index: Index, tau: Array, sigma: Array, treated: Array) -> Normal:
        """Of a new member of a site, in the arms that `treated` gives as 0 or 1."""
        if self.shared:
            shift = self.effects.marginal(index, tau, sigma, effects=treated, offsets=1)
            return Normal(self.baselines.mean[0] + shift.loc, np.hypot(shift.scale, sigma))
        delta = self.effects.marginal(index, tau, sigma)
        baseline = self.baseline(index, sigma, delta.loc)
        share = self.treated.n[index] / (self.baselines.n[index] + self.treated.n[index])
        variance = baseline.scale**2 + ((treated - share) * delta.scale) ** 2 + sigma**2
        return Normal(baseline.loc + treated * delta.loc, np.sqrt(variance))


class Moments(NamedTuple):
    """How many moments each variable has, up to two. `new` is the effect at a new site."""

    tau: int
    sigma: int
    mu: int
    new: int
    delta: Array

    @classmethod
    def of(cls, trial: Trial, spread_prior: SpreadPrior) -> "Moments":
        """Tails are powers, set by how many observations pin down each spread."""
        effects = trial.effects
        tau = spread_moments(effects.decay, spread_prior)
        sigma = min(math.ceil(trial.df) + effects.decay - (1 if spread_prior.proper else 2), 2)
        mu = 2 if trial.mean_prior.proper else min(tau, sigma)
        new = min(tau, mu)
        return cls(tau, sigma, mu, new, np.where(effects.informed, max(sigma, new), new))


class Spreads(NamedTuple):
    """The spreads that are variables, and the `average` of a conditional on (index, σ_δ, σ)."""

    variables: dict[str, Variable]
    log_mass: Callable[[], float]
    average: Callable[[Conditional, Array | None, Array | int], Distribution]


def _noise_alone(trial: Trial, tau: Array, moments: Moments) -> Spreads:
    """Quadrature over log σ, where σ_δ is fixed at `tau`."""
    centre = np.log(trial.noise)
    line = integrate(lambda y: trial.log_likelihood(tau, np.exp(y)), centre, 1, LOG, moments.sigma)
    softplus = Softplus(centre - 20, 1)

    def over_line(given: Conditional, elements: Array | None, moments: Array | int) -> Distribution:
        return average(line, lambda at, sigma: given(at, tau, sigma), softplus, elements, moments)

    return Spreads({"sigma": Variable(lambda: line)}, lambda: float(line.log_mass), over_line)


def _both_spreads(trial: Trial, prior: priors.Spread, moments: Moments) -> Spreads:
    """Quadrature over (log σ_δ, log σ)."""
    typical = np.log(trial.effects.typical_spread(trial.noise))
    softplus = trial.effects.softplus(trial.noise)
    # If the prior forbids the spread that the sites show, the noise may have to explain it.
    second_mode = typical if isinstance(prior, priors.HalfNormal) else None
    joint = JointDensity(
        lambda t, y: trial.log_likelihood(np.exp(t), np.exp(y)) + prior.logpdf(np.exp(t)) + t,
        Axis(LOG, typical, moments=moments.tau),
        Axis(LOG, np.log(trial.noise), (2 * trial.df) ** -0.5, moments.sigma, second_mode),
    )
    variables = {
        "sigma_delta": Variable(lambda: joint.outer),
        "sigma": Variable(
            lambda: inner_marginal(joint, softplus), ("sigma_delta",), joint.inner_given
        ),
    }
    return Spreads(
        variables, joint.log_mass, lambda given, *rest: average(joint, given, softplus, *rest)
    )


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class TrialPosterior(Posterior):
    """`average_effect(weights)` is the posterior of a weighted mean of the sites' own effects."""

    average_effect: Callable[[Array], Marginal]


def partial_pooling_posterior(
    trial: Trial, labels: pd.Index, spread_prior: SpreadPrior
) -> TrialPosterior:
    """Quadrature over the spreads σ_δ and σ; given both, everything is normal."""
    effects, moments = trial.effects, Moments.of(trial, spread_prior)
    hyper = Hyperparameters(sigma_delta=spread_prior, sigma=trial.prior, mu_delta=trial.mean_prior)
    if isinstance(spread_prior, priors.Fixed):
        spreads = _noise_alone(trial, hyper.fixed["sigma_delta"], moments)
    else:
        spreads = _both_spreads(trial, spread_prior, moments)

    def scalar(given: Callable[[Array, Array], Normal], moments: int) -> Distribution:
        return spreads.average(lambda _, tau, sigma: given(tau, sigma), None, moments)

    def by_site(given: Conditional, moments: Array) -> Distribution:
        return spreads.average(given, np.arange(len(labels)), moments)

    def delta_given(index: Index, *values: Array) -> Normal:
        offset = values[-1] - trial.baselines.mean[0] if trial.shared else 0.0
        tau, sigma, mu = hyper.filled(values[: len(hyper.free)])
        return effects.effect(index, tau, sigma, mu, offset)

    def predict(group: Hashable = None) -> Marginal:
        if group is None:
            return Marginal("delta", scalar(effects.new_effect, moments.new))
        outcome = of_group(trial.outcome, labels, group)
        tails = min(moments.sigma, moments.delta[labels.get_loc(group)])
        arms = spreads.average(
            lambda arm, tau, sigma: outcome(arm, tau, sigma, arm), np.arange(2), tails
        )
        return Marginal("outcome", arms, ARMS)

    variables = dict(spreads.variables)
    if "mu_delta" in hyper.free:
        variables["mu_delta"] = Variable(
            lambda: scalar(effects.mu, moments.mu),
            tuple(spreads.variables),
            lambda *values: effects.mu(*hyper.filled(values)),
        )
    if trial.shared:
        variables["baseline"] = Variable(
            lambda: scalar(trial.shared_baseline_marginal, moments.sigma),
            hyper.free,
            lambda *values: trial.shared_baseline(*hyper.filled(values)),
        )
    variables["delta"] = Variable(
        lambda: by_site(effects.marginal, moments.delta),
        (*hyper.free, "baseline") if trial.shared else hyper.free,
        delta_given,
        labels=labels,
    )
    if not trial.shared:
        of_baseline = np.minimum(np.where(trial.baselines.n > 0, 2, moments.delta), moments.sigma)
        variables["baseline"] = Variable(
            lambda: by_site(trial.baseline_marginal, of_baseline),
            ("sigma", "delta"),
            trial.baseline,
            labels=labels,
        )

    def average_effect(weights: Array) -> Marginal:
        given = effects.average(weights / weights.sum())
        return Marginal("average_effect", scalar(given, moments.delta[weights > 0].min()))

    def log_evidence() -> float:
        assert isinstance(trial.prior, priors.NormalInverseChi2)
        return spreads.log_mass() + trial.log_constant(trial.prior)

    proper = all(prior.proper for prior in (trial.prior, trial.mean_prior, spread_prior))
    return TrialPosterior(
        variables, predict, log_evidence if proper else None, average_effect=average_effect
    )
