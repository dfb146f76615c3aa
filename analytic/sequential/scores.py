"""The scores that stopping rules act on, for means and for proportions."""

import numpy as np
from scipy import special

from veribayes.analytic.distributions import Beta, StudentT
from veribayes.analytic.evidence.effect_prior import EffectPrior
from veribayes.analytic.evidence.proportion_evidence import log_bf_unequal
from veribayes.analytic.evidence.rate_priors import TO_ESTIMATE, TO_TEST, arms_prior
from veribayes.analytic.evidence.ttest_evidence import log_bf10
from veribayes.analytic.numerics import logit_beta
from veribayes.analytic.sequential.stopping import Criterion
from veribayes.arrays import Array

_TINY = 1e-300


def directed(by: Criterion, t: Array, prior: EffectPrior) -> Array:
    """t as `mean_score` takes it: but for a Bayes factor, positive on the side that would win."""
    if by == "bayes-factor":
        return t
    return prior.side * t if prior.side else abs(t)


def mean_score(by: Criterion, t: Array, size: Array, df: Array, prior: EffectPrior) -> Array:
    """The score of a directed t statistic. An expected loss is counted in standard errors.

    Only the Bayes factor uses `prior`: the other rules rest on a flat prior for the mean.
    """
    if by == "bayes-factor":
        return log_bf10(t, size, df, prior)
    tail = special.stdtr(df, -abs(t))
    if by != "expected-loss":
        return np.asarray(-np.sign(t) * special.ndtri(np.maximum(tail, _TINY)))
    density = np.exp(StudentT(df, 0.0, 1.0).logpdf(t))
    loss = (df + t**2) / (df - 1) * density - abs(t) * tail + np.maximum(-t, 0)
    return np.asarray(-np.log(np.maximum(loss, _TINY)))


def rule_prior(by: Criterion, successes: Array, trials: Array) -> Beta:
    """The default prior of arms, under a rule that tests or under one that estimates."""
    return arms_prior(successes, trials, TO_TEST if by == "bayes-factor" else TO_ESTIMATE)


def arm_score(
    by: Criterion,
    successes: Array,
    trials: Array,
    prior: Beta | None,
    lower_is_better: bool,
    control: int = 0,
    order: int = logit_beta.ORDER,
) -> tuple[Array, Array]:
    """The score and the leading arm, for rows of experiments with a column for each arm."""
    prior = prior or rule_prior(by, successes, trials)
    a, b = prior.a + successes, prior.b + (trials - successes)
    if lower_is_better:
        a, b = b, a
    if by == "bayes-factor":
        return log_bf_unequal(successes, trials, prior, control), (a / (a + b)).argmax(axis=-1)
    p_best, loss = logit_beta.best(a, b, order)
    if by == "expected-loss":
        return -np.log(np.maximum(loss.min(axis=-1), _TINY)), loss.argmin(axis=-1)
    others = np.sort(p_best)[..., :-1].sum(axis=-1)
    return -special.ndtri(np.clip(others, 1e-15, 1 - 1e-15)), p_best.argmax(axis=-1)
