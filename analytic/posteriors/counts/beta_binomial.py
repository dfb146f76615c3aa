"""Binomial rates with a Beta prior: one rate, or many that share an unknown Beta."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from veribayes import inputs, priors
from veribayes.analytic.distributions import Beta, Distribution
from veribayes.analytic.distributions.discrete import Counts
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics import logit_beta
from veribayes.analytic.numerics.links import LOG, LOGIT
from veribayes.analytic.numerics.special import beta_binomial_logpmf, log_choose
from veribayes.analytic.numerics.sums import Tally, precise
from veribayes.analytic.posterior import Index, Posterior, Variable
from veribayes.analytic.posteriors.groups import (
    log_prior_of_concentration,
    of_group,
    representatives,
)
from veribayes.analytic.quadrature.averaging import Softplus, average, inner_marginal
from veribayes.analytic.quadrature.joint import Axis, JointDensity
from veribayes.arrays import Array


def proportion_posterior(
    successes: Array, trials: Array, prior: priors.Beta, dispersion: float
) -> Posterior:
    """The posterior of one rate, from batches of trials. Overdispersed ones have no evidence."""
    hits, total = successes.sum() / dispersion, trials.sum() / dispersion
    theta = Beta(prior.a + hits, prior.b + (total - hits))

    def log_evidence() -> float:
        orderings = log_choose(trials, successes).sum() - log_choose(total, hits)
        return float(orderings + beta_binomial_logpmf(hits, total, prior.a, prior.b))

    return Posterior(
        {"theta": Variable(lambda: theta)},
        lambda trials=1: future_successes(trials, theta, np.ones(1), most=1e7),
        log_evidence if dispersion == 1 else None,
        priors.Beta(float(theta.a), float(theta.b)),
    )


def future_successes(trials: int, rates: Distribution, weights: Array, most: float) -> Marginal:
    """The successes in new trials whose rate is a mixture of Betas."""
    trials = inputs.whole("trials", trials, 0, most)
    counts = np.arange(trials + 1)
    assert isinstance(rates, Beta)
    parts = zip(weights, np.ravel(rates.a), np.ravel(rates.b), strict=True)
    pmf = sum(w * np.exp(beta_binomial_logpmf(counts, trials, a, b)) for w, a, b in parts)
    return Marginal("successes", Counts(np.asarray(pmf)))


@dataclass(frozen=True, eq=False)
class BetaBinomialLikelihood:
    """The likelihood of a Beta population, at a cost that does not grow with the groups."""

    successes: Array
    trials: Array

    @cached_property
    def _distinct(self) -> list[tuple[Array, Array]]:
        counts = self.successes, self.trials - self.successes, self.trials
        return [np.unique(values, return_counts=True) for values in counts]

    @cached_property
    def tallies(self) -> list[Tally]:
        """Of the successes, the failures and the trials."""
        total = self.trials.sum()
        return [Tally.of(precise(values, total), often) for values, often in self._distinct]

    @cached_property
    def totals(self) -> Array:
        """All the successes and all the failures."""
        hits, total = self.successes.sum(), self.trials.sum()
        return precise(np.array([hits, total - hits]), total)

    @cached_property
    def _constant(self) -> float:
        if self.trials.max() > 1e4:  # the factorials would cancel
            return float(log_choose(self.trials, self.successes).sum())
        hits, misses, total = (special.gammaln(v + 1) @ often for v, often in self._distinct)
        return float(total - hits - misses)

    def __call__(self, log_concentration: Array, logit_mean: Array) -> Array:
        """The log likelihood, with its binomial coefficients."""
        kind = self.totals.dtype
        concentration = np.exp(np.asarray(log_concentration, kind))
        logit = np.asarray(logit_mean, kind)
        log_mean, log_rest = special.log_expit(logit), special.log_expit(-logit)
        successes, failures, trials = self.tallies
        log_likelihood = (
            (self.totals[0] * log_mean + self.totals[1] * log_rest + self._constant)
            + successes.log_rising_excess(concentration * np.exp(log_mean))
            + failures.log_rising_excess(concentration * np.exp(log_rest))
            - trials.log_rising_excess(concentration)
        )
        return np.asarray(log_likelihood, dtype=float)


def hierarchical_binomial_posterior(
    likelihood: BetaBinomialLikelihood,
    labels: pd.Index,
    mean_prior: priors.Beta,
    spread_prior: priors.Spread,
) -> Posterior:
    """Quadrature over (log concentration, logit mean); each rate is then a mixture of Betas."""
    successes, failures = likelihood.successes, likelihood.trials - likelihood.successes
    a, b = mean_prior.a, mean_prior.b

    def log_density(log_concentration: Array, logit: Array) -> Array:
        of_mean = logit_beta.log_density(logit, a, b)
        of_spread = log_prior_of_concentration(spread_prior, log_concentration)
        return likelihood(log_concentration, logit) + of_mean + of_spread

    def new_theta(_: Index, concentration: Array, mean: Array) -> Beta:
        rest = np.maximum(1 - mean, 1e-16)  # a mean far out in its tail rounds to one
        return Beta(concentration * mean, concentration * rest)

    def theta_given(index: Index, concentration: Array, mean: Array) -> Beta:
        prior = new_theta(index, concentration, mean)
        return Beta(prior.a + successes[index], prior.b + failures[index])

    def predict(trials: int | None = None, group: Hashable = None) -> Marginal:
        given = new_theta if group is None else of_group(theta_given, labels, group)
        theta = average(joint, given, softplus)
        if trials is None:
            return Marginal("theta", theta)
        return future_successes(trials, theta.components(np.zeros(1, int)), theta.weights, 1e5)

    # The concentration's tail falls as its -3/2 power, so it has no mean; nor have α and β.
    pooled = np.log((successes.sum() + a) / (failures.sum() + b))
    joint = JointDensity(log_density, Axis(LOG, 3.0, moments=0), Axis(LOGIT, pooled, 0.5))
    softplus = Softplus(np.log(likelihood.trials.sum() + 1), -1)
    hyper = ("concentration", "mean")
    variables = {
        "concentration": Variable(lambda: joint.outer),
        "mean": Variable(
            lambda: inner_marginal(joint, softplus), ("concentration",), joint.inner_given
        ),
        "alpha": Variable(
            lambda: joint.sheared(special.log_expit), hyper, formula=lambda k, mean: k * mean
        ),
        "beta": Variable(
            lambda: joint.sheared(lambda logit: special.log_expit(-logit)),
            hyper,
            formula=lambda k, mean: k * (1 - mean),
        ),
        "theta": Variable(
            lambda: average(joint, theta_given, softplus, representatives(successes, failures)),
            hyper,
            theta_given,
            labels=labels,
        ),
    }
    proper = not isinstance(spread_prior, priors.Flat)
    return Posterior(variables, predict, joint.log_mass if proper else None)
