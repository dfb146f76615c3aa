"""The prevalence of a condition, seen through a test that makes mistakes."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import special

from veribayes import inputs, priors
from veribayes.analytic.distributions.discrete import Counts
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.numerics import logit_beta
from veribayes.analytic.numerics.links import LOGIT
from veribayes.analytic.numerics.panels import panels
from veribayes.analytic.numerics.special import log_choose
from veribayes.analytic.posterior import Posterior, Variable
from veribayes.analytic.quadrature.density import Density, integrate
from veribayes.arrays import Array

MAX_PREDICTED = 10_000


def locate_prevalence(
    positives: float, tested: float, sensitivity: float, specificity: float
) -> tuple[float, float]:
    """About where, and how wide, the likelihood is on the logit scale."""
    margin, youden = 1 / (tested + 2), sensitivity + specificity - 1
    rate = (positives + 1) * margin
    guess = np.clip((rate - (1 - specificity)) / youden, margin, 1 - margin)
    width = np.sqrt(rate * (1 - rate) * margin) / (youden * guess * (1 - guess))
    return float(special.logit(guess)), float(min(width, 1))


def prevalence_posterior(
    positives: Array, tested: Array, sensitivity: float, specificity: float, prior: priors.Beta
) -> Posterior:
    """Quadrature over the logit of the prevalence. The predictive values are shifts of that logit.

    A predictive value that a perfect sensitivity or specificity makes certain is left out.
    """
    counts = positives.sum(), tested.sum() - positives.sum()
    youden = sensitivity + specificity - 1

    def chances(logit: Array | float) -> tuple[Array, Array]:
        """Of a positive and of a negative result."""
        ill, well = special.expit(logit), special.expit(-logit)
        return (
            sensitivity * ill + (1 - specificity) * well,
            (1 - sensitivity) * ill + specificity * well,
        )

    # The likelihood is taken relative to a point near its peak, so that huge counts lose no digits.
    start, width = locate_prevalence(counts[0], sum(counts), sensitivity, specificity)
    at_start = chances(start)

    def log_density(logit: Array) -> Array:
        total = logit_beta.log_density(logit, prior.a, prior.b)
        side = 1 if start < 0 else -1
        rise = side * youden * (special.expit(side * logit) - special.expit(side * start))
        for count, now, before, change in zip(
            counts, chances(logit), at_start, (rise, -rise), strict=True
        ):
            close = special.xlog1py(count, np.clip(change / before, -0.5, 0.5))
            total += np.where(abs(change) < before / 2, close, special.xlogy(count, now / before))
        return total

    @cache
    def logit_density(sign: int) -> Density:
        return integrate(lambda t: log_density(sign * t), sign * start, width, LOGIT)

    def predictive_value(sign: int, likelihood_ratio: float) -> Variable:
        """Bayes' rule for the odds of the condition (`sign` 1) or against it (-1)."""
        shift = np.log(likelihood_ratio)
        return Variable(
            lambda: replace(logit_density(sign), centre=logit_density(sign).centre + shift),
            ("prevalence",),
            formula=lambda p: special.expit(sign * special.logit(p) + shift),
        )

    def log_evidence() -> float:
        constant = log_choose(tested, positives).sum()
        return float(logit_density(1).log_mass + constant + np.dot(counts, np.log(at_start)))

    variables = {"prevalence": Variable(lambda: logit_density(1))}
    if specificity < 1:
        variables["ppv"] = predictive_value(1, sensitivity / (1 - specificity))
    if sensitivity < 1:
        variables["npv"] = predictive_value(-1, specificity / (1 - sensitivity))
    return Posterior(
        variables,
        lambda tested=1: _future_positives(tested, logit_density(1), chances),
        log_evidence,
    )


def _future_positives(
    tested: int, logit: Density, chances: Callable[[Array], tuple[Array, Array]]
) -> Marginal:
    """A mixture of binomials, on panels that resolve both the posterior and each binomial."""
    tested = inputs.whole("tested", tested, 0, MAX_PREDICTED)
    own = logit.centre + logit.scale * np.linspace(logit.edges[:-1], logit.edges[1:], 4).ravel()
    even = 2 * np.log(np.tan(np.linspace(0, np.pi / 2, int(tested**0.5) + 4)[1:-1]))
    edges = np.union1d(own, even.clip(own.min(), own.max()))
    nodes, weights = panels(edges, 16)
    weights *= np.exp(logit.line_logpdf(nodes))
    k = np.arange(tested + 1)
    ways, pmf = log_choose(tested, k), np.zeros(tested + 1)
    for panel, shares in zip(nodes.reshape(-1, 16, 1), weights.reshape(-1, 16), strict=True):
        positive, negative = chances(panel)
        log_binomial = ways + special.xlogy(k, positive) + special.xlogy(tested - k, negative)
        pmf += shares @ np.exp(log_binomial)
    return Marginal("positives", Counts(pmf))
