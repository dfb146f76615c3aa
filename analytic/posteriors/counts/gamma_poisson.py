"""Poisson rates that share an unknown Gamma distribution."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from veribayes import inputs, priors
from veribayes.analytic.distributions import Gamma
from veribayes.analytic.distributions.discrete import GammaPoisson
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics.links import LOG
from veribayes.analytic.numerics.sums import Tally, compress, precise
from veribayes.analytic.posterior import Index, Posterior, Variable
from veribayes.analytic.posteriors.groups import (
    log_prior_of_concentration,
    of_group,
    representatives,
)
from veribayes.analytic.quadrature.averaging import Softplus, average, inner_marginal
from veribayes.analytic.quadrature.joint import Axis, JointDensity
from veribayes.arrays import Array


@dataclass(frozen=True, eq=False)
class GammaPoissonLikelihood:
    """The likelihood of a Gamma population, at a cost that does not grow with the groups."""

    counts: Array
    exposure: Array
    frequencies: Array  # how many groups each row stands for

    @cached_property
    def events(self) -> float:
        return float(self.counts @ self.frequencies)

    @cached_property
    def tally(self) -> Tally:
        return Tally.of(precise(self.counts, self.events), self.frequencies)

    @cached_property
    def by_exposure(self) -> tuple[Array, Array, Array]:
        """Exposures, with the number of groups and of events at each."""
        seen = self.exposure > 0
        weights = precise(np.stack([self.frequencies, self.frequencies * self.counts]), self.events)
        exposures, (groups, events) = compress(
            self.exposure[seen].astype(weights.dtype), weights[:, seen]
        )
        return exposures, groups, events

    @cached_property
    def _constant(self) -> float:
        terms = special.xlogy(self.counts, self.exposure) - special.gammaln(self.counts + 1)
        return float(terms @ self.frequencies)

    def __call__(self, log_shape: Array, log_mean: Array) -> Array:
        """The negative binomial log likelihood."""
        exposures, groups, events = self.by_exposure
        log_shape, log_mean = (np.asarray(value, events.dtype) for value in (log_shape, log_mean))
        shape = np.exp(log_shape)
        dilution = np.log1p(np.exp(log_mean - log_shape)[..., None] * exposures)
        log_likelihood = (
            (events.sum() * log_mean + self._constant)
            + self.tally.log_rising_excess(shape)
            - dilution @ events
            - dilution @ groups * shape
        )
        return np.asarray(log_likelihood, dtype=float)


def hierarchical_poisson_posterior(
    likelihood: GammaPoissonLikelihood,
    labels: pd.Index,
    mean_prior: priors.Gamma,
    spread_prior: priors.Spread,
) -> Posterior:
    """Quadrature over (log shape, log mean); each rate is then a mixture of Gammas."""
    counts, exposure = likelihood.counts, likelihood.exposure

    def log_density(log_shape: Array, log_mean: Array) -> Array:
        of_mean = Gamma(mean_prior.shape, mean_prior.rate).logpdf(np.exp(log_mean)) + log_mean
        of_spread = log_prior_of_concentration(spread_prior, log_shape)
        return likelihood(log_shape, log_mean) + of_mean + of_spread

    def rate_given(index: Index, shape: Array, mean: Array) -> Gamma:
        return Gamma(shape + counts[index], shape / mean.clip(1e-200) + exposure[index])

    def new_rate(_: Index, shape: Array, mean: Array) -> Gamma:
        return Gamma(shape, shape / mean.clip(1e-200))

    def predict(exposure: float | None = None, group: Hashable = None) -> Marginal:
        given = new_rate if group is None else of_group(rate_given, labels, group)
        moments = of_new if group is None else of_rate[labels.get_loc(group)]
        rate = average(joint, given, softplus, None, moments)
        if exposure is None:
            return Marginal("rate", rate)
        return Marginal("counts", GammaPoisson(rate, inputs.positive("exposure", exposure)))

    # The spread 1/√shape has a density above zero at zero, so the shape has no mean.
    at_risk = exposure @ likelihood.frequencies
    pooled = np.log((likelihood.events + mean_prior.shape) / (at_risk + mean_prior.rate))
    joint = JointDensity(log_density, Axis(LOG, 1.0, moments=0), Axis(LOG, pooled, 0.5))
    softplus = Softplus(np.log(likelihood.events + 1), -1)
    # A new rate's variance is mean² / shape, so it exists where the spread's does.
    of_new = 2 if counts.any() or isinstance(spread_prior, priors.HalfNormal) else 1
    of_rate = np.where(exposure > 0, 2, of_new)
    variables = {
        "shape": Variable(lambda: joint.outer),
        "mean": Variable(lambda: inner_marginal(joint, softplus), ("shape",), joint.inner_given),
        "rate": Variable(
            lambda: average(
                joint, rate_given, softplus, representatives(counts, exposure), of_rate
            ),
            ("shape", "mean"),
            rate_given,
            labels=labels,
        ),
    }
    return Posterior(variables, predict, joint.log_mass)
