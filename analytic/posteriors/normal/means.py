"""The posterior of normal means with known errors: meta-analysis, and the James-Stein model."""

from collections.abc import Callable, Hashable
from functools import cache

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics.links import LOG
from veribayes.analytic.posterior import EVERY, Index, Posterior, Variable
from veribayes.analytic.posteriors.groups import of_group, representatives
from veribayes.analytic.posteriors.normal.hierarchy import (
    Hyperparameters,
    NormalHierarchy,
    SpreadPrior,
    spread_moments,
)
from veribayes.analytic.quadrature.averaging import average
from veribayes.analytic.quadrature.density import Density, integrate
from veribayes.arrays import Array

ONE = np.ones(())


def normal_means_posterior(
    means: NormalHierarchy, labels: pd.Index, spread_prior: SpreadPrior
) -> Posterior:
    """Quadrature over log τ; given τ everything is normal. A fixed μ or τ is not a variable."""
    hyper = Hyperparameters(tau=spread_prior, mu=means.mean_prior)
    fixed, free = hyper.fixed, hyper.free
    moments = spread_moments(means.decay, spread_prior)
    softplus = means.softplus(1)

    def log_density(log_tau: Array) -> Array:
        tau = np.exp(log_tau)
        return means.log_likelihood(tau, ONE) + spread_prior.logpdf(tau) + log_tau

    @cache
    def spread() -> Density:
        return integrate(log_density, np.log(means.typical_spread(1)), 1, LOG, moments)

    def over_tau(
        given_tau: Callable[[Index, Array], Normal], moments: int, elements: Array | None = None
    ) -> Distribution:
        if "tau" in fixed:
            return given_tau(EVERY, fixed["tau"])
        return average(spread(), given_tau, softplus, elements, moments)

    def theta_given(index: Index, *values: Array) -> Normal:
        tau, mu = hyper.filled(values)
        return means.effect(index, tau, ONE, mu)

    def theta_marginal(index: Index, tau: Array) -> Normal:
        return means.marginal(index, tau, ONE)

    def new_theta(_: Index, tau: Array) -> Normal:
        return means.new_effect(tau, ONE)

    def predict(se: float | None = None, group: Hashable = None) -> Marginal:
        noise = 0.0 if se is None else inputs.positive("se", se)
        given = new_theta if group is None else of_group(theta_marginal, labels, group)

        def measured(index: Index, tau: Array) -> Normal:
            theta = given(index, tau)
            return Normal(theta.mean(), np.sqrt(theta.var() + noise**2))

        found = over_tau(measured, moments if group is None else 2)
        return Marginal("theta" if se is None else "estimate", found)

    def log_evidence() -> float:
        if "tau" in fixed:
            return float(means.log_likelihood(fixed["tau"], ONE))
        return float(spread().log_mass)

    flat_mean = not means.mean_prior.proper
    variables = {
        "tau": Variable(spread),
        "mu": Variable(
            lambda: over_tau(lambda _, tau: means.mu(tau, ONE), moments if flat_mean else 2),
            free[:-1],
            None if "tau" in fixed else lambda tau: means.mu(tau, ONE),
        ),
        "theta": Variable(
            lambda: over_tau(theta_marginal, 2, representatives(means.estimates, means.variances)),
            free,
            theta_given,
            labels=labels,
        ),
    }
    return Posterior(
        {name: variable for name, variable in variables.items() if name not in fixed},
        predict,
        log_evidence if spread_prior.proper and not flat_mean else None,
    )
