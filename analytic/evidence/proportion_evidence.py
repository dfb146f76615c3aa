"""Bayes factors for one proportion and for several.

Each is a ratio of prior to posterior densities at one point, which keeps its digits at sizes where
differences of log Beta functions do not.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy import special

from veribayes import inputs, priors
from veribayes.analytic.evidence.bayes_factor import BayesFactor, PriorWidth
from veribayes.analytic.evidence.effect_prior import ALTERNATIVES, BARTLETT, Alternative
from veribayes.analytic.numerics.logit_beta import LEAST_SHAPE, log_above, log_density, log_exceeds
from veribayes.arrays import Array
from veribayes.errors import InputError

NAMED_PRIORS = {"uniform": priors.Beta(1, 1), "jeffreys": priors.Beta(0.5, 0.5)}
_WEIGHT = "weight a + b"


def evidence_prior(prior: Any) -> priors.Beta:
    """The Beta prior that an argument stands for, if a Bayes factor can be computed under it."""
    if str(prior).replace(" ", "").replace(".0", "").lower() in ("haldane", "(0,0)", "beta(0,0)"):
        raise InputError(f'Beta(0, 0) is improper. {BARTLETT} Use prior="uniform".')
    resolved: priors.Beta = priors.resolve("prior", prior, (priors.Beta,), NAMED_PRIORS)
    if not LEAST_SHAPE <= min(resolved.a, resolved.b) <= max(resolved.a, resolved.b) <= 1e13:
        raise InputError(
            f"The prior's a and b must lie from {LEAST_SHAPE} to 1e13, not {resolved}."
        )
    return resolved


def proportion_bayes_factor(
    successes: Any,
    trials: Any,
    null: float = 0.5,
    *,
    prior: Any = "uniform",
    alternative: Alternative = "two-sided",
    prior_null: float = 0.5,
) -> BayesFactor:
    """The Bayes factor for a rate with a Beta prior, against the rate `null`.

    A one-sided `alternative` cuts the prior at `null`. Several rows are batches of one rate.

    >>> round(proportion_bayes_factor(49581, 98451).bf01, 1)  # Lindley's paradox: p = 0.02
    19.2
    """
    data = inputs.Columns(successes=successes, trials=trials)
    hits, total = (counts.sum() for counts in data.binomial("successes", "trials"))
    null, beta = inputs.fraction("null", null), evidence_prior(prior)
    inputs.choice("alternative", alternative, ALTERNATIVES)
    curve = partial(_at_weight, partial(_one_rate, hits, total, null, alternative), beta)
    where = {"two-sided": "differs from", "greater": "is above", "less": "is below"}[alternative]
    return BayesFactor(
        curve(beta.a + beta.b),
        f"the rate is {null:g}",
        f"the rate {where} {null:g}, with the prior {beta}",
        prior_null,
        PriorWidth(_WEIGHT, beta.a + beta.b, curve),
    )


def arms_bayes_factor(
    successes: Array, trials: Array, prior: priors.Beta, alternative: Alternative, prior_null: float
) -> BayesFactor:
    """Independent rates against one common rate. "greater" says that the second is the higher."""
    if inputs.choice("alternative", alternative, ALTERNATIVES) != "two-sided" and len(trials) != 2:
        raise InputError(f"A one-sided test needs two arms, but there are {len(trials)}.")
    curve = partial(_at_weight, partial(_several_rates, successes, trials, alternative), prior)
    claim = {
        "two-sided": "the rates differ",
        "greater": "the rate is above the control's",
        "less": "the rate is below the control's",
    }[alternative]
    return BayesFactor(
        curve(prior.a + prior.b),
        "all arms share one rate",
        f"{claim}, each with the prior {prior}",
        prior_null,
        PriorWidth(_WEIGHT, prior.a + prior.b, curve),
    )


def log_bf_unequal(successes: Array, trials: Array, prior: priors.Beta) -> Array:
    """The two-sided log Bayes factor, for arms along the last axis."""
    a, b, failures = np.array(prior.a), np.array(prior.b), trials - successes
    pooled_a = a + successes.sum(axis=-1, keepdims=True)
    pooled_b = b + failures.sum(axis=-1, keepdims=True)
    at = np.log(pooled_a / pooled_b)
    common = log_density(at, pooled_a, pooled_b) + (successes.shape[-1] - 1) * log_density(at, a, b)
    return np.asarray(common[..., 0] - log_density(at, a + successes, b + failures).sum(axis=-1))


def _at_weight(log_bf10: Any, prior: priors.Beta, weight: float) -> float:
    factor = weight / (prior.a + prior.b)
    return float(log_bf10(priors.Beta(prior.a * factor, prior.b * factor)))


def _one_rate(hits: float, total: float, null: float, side: str, prior: priors.Beta) -> float:
    a, b = prior.a + np.array([[0], [hits]]), prior.b + np.array([[0], [total - hits]])
    at = np.full(2, special.logit(null))
    logs = log_density(at, a[:, 0], b[:, 0])
    if side != "two-sided":
        logs -= log_above(at, a, b) if side == "greater" else log_above(-at, b, a)
    return float(logs[0] - logs[1])


def _several_rates(successes: Array, trials: Array, side: str, prior: priors.Beta) -> float:
    log_bf = float(log_bf_unequal(successes, trials, prior))
    if side == "two-sided":
        return log_bf
    a, b = prior.a + successes, prior.b + (trials - successes)
    return (
        log_bf + float(np.log(2)) + (log_exceeds(a, b) if side == "greater" else log_exceeds(b, a))
    )
