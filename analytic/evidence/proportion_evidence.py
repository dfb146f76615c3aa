"""Bayes factors for one proportion and for several.

Each is a ratio of prior to posterior densities at one point, which keeps its digits at sizes where
differences of log Beta functions do not.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs, priors
from veribayes.analytic.distributions import Beta
from veribayes.analytic.evidence.bayes_factor import BayesFactor, PriorWidth
from veribayes.analytic.evidence.effect_prior import ALTERNATIVES, Alternative
from veribayes.analytic.evidence.rate_priors import TO_ESTIMATE, beta_prior, centred, describe
from veribayes.analytic.numerics.logit_beta import log_above, log_density, log_exceeds
from veribayes.arrays import Array
from veribayes.display.words import labelled
from veribayes.errors import InputError

RELATIONS = {"two-sided": "differs from", "greater": "is above", "less": "is below"}


def proportion_bayes_factor(
    successes: ArrayLike,
    trials: ArrayLike,
    null: float = 0.5,
    *,
    prior: priors.PriorLike | None = None,
    alternative: Alternative = "two-sided",
    prior_null: float = 0.5,
    dispersion: float = 1.0,
) -> BayesFactor:
    """The Bayes factor for a rate with a Beta prior, against the rate `null`.

    By default the prior has its median at `null` and counts as one success: for a null of one
    half, it is uniform. A one-sided `alternative` cuts it at `null`. Rows are batches of one rate,
    in which `dispersion` trials count as one.

    >>> round(proportion_bayes_factor(49581, 98451).bf01, 1)  # Lindley's paradox: p = 0.02
    19.2
    """
    data = inputs.Columns(successes=successes, trials=trials)
    dispersion = inputs.positive("dispersion", dispersion)
    hits, total = (counts.sum() / dispersion for counts in data.binomial("successes", "trials"))
    null = inputs.fraction("null", null)
    chosen = centred(null / (1 - null), TO_ESTIMATE) if prior is None else beta_prior(prior)
    beta = Beta(np.reshape(chosen.a, 1), np.reshape(chosen.b, 1))
    relation = RELATIONS[inputs.choice("alternative", alternative, ALTERNATIVES)]
    width = _weight(partial(_one_rate, hits, total, null, alternative), beta)
    return BayesFactor(
        width.log_bf10(width.value),
        f"the rate is {null:g}",
        f"the rate {relation} {null:g}, with the prior {describe(beta, [None])}",
        prior_null,
        width,
        claims=(f"a rate of {null:g}", f"a rate that {relation} {null:g}"),
    )


def arms_bayes_factor(
    successes: Array,
    trials: Array,
    prior: Beta,
    labels: list[object],
    alternative: Alternative = "two-sided",
    prior_null: float = 0.5,
) -> BayesFactor:
    """Independent rates against one common rate, which has the prior of the first arm: the control.

    "greater" says that the second arm's rate is the higher.
    """
    if inputs.choice("alternative", alternative, ALTERNATIVES) != "two-sided" and len(labels) > 2:
        raise InputError(f"A one-sided test needs two arms, but there are {len(labels)}.")
    control, other = (labelled(label, "arm") for label in labels[:2])
    compared = "the arms" if len(labels) > 2 else f"{other} and {control}"
    claim = {
        "two-sided": f"a difference between {compared}",
        "greater": f"a higher rate in {other} than in {control}",
        "less": f"a lower rate in {other} than in {control}",
    }[alternative]
    each = Beta(*np.broadcast_arrays(prior.a, prior.b, trials)[:2])
    width = _weight(partial(_several_rates, successes, trials, alternative), each)
    return BayesFactor(
        width.log_bf10(width.value),
        "all arms share one rate",
        f"{claim}; prior {describe(prior, labels)}",
        prior_null,
        width,
        claims=("no difference", claim),
    )


def log_bf_unequal(successes: Array, trials: Array, prior: Beta, control: int = 0) -> Array:
    """The two-sided log Bayes factor, for arms along the last axis."""
    failures = trials - successes
    a, b, _ = np.broadcast_arrays(np.asarray(prior.a, float), np.asarray(prior.b, float), failures)
    pooled_a = a[..., [control]] + successes.sum(axis=-1, keepdims=True)
    pooled_b = b[..., [control]] + failures.sum(axis=-1, keepdims=True)
    at = np.log(pooled_a / pooled_b)
    before, after = log_density(at, a, b), log_density(at, a + successes, b + failures)
    common = log_density(at, pooled_a, pooled_b)[..., 0] - before[..., control]
    return np.asarray(common + (before - after).sum(axis=-1))


def _weight(log_bf10: Callable[[Beta], float], prior: Beta) -> PriorWidth:
    """The first arm's a + b, as the setting to vary. The other arms' weights go along with it."""
    weight = float(prior.a[0] + prior.b[0])
    return PriorWidth("weight a + b", weight, partial(_at_weight, log_bf10, prior))


def _at_weight(log_bf10: Callable[[Beta], float], prior: Beta, weight: float) -> float:
    factor = weight / (prior.a[0] + prior.b[0])
    return log_bf10(Beta(prior.a * factor, prior.b * factor))


def _one_rate(hits: float, total: float, null: float, side: str, prior: Beta) -> float:
    a, b = prior.a + np.array([[0], [hits]]), prior.b + np.array([[0], [total - hits]])
    at = np.full(2, special.logit(null))
    logs = log_density(at, a[:, 0], b[:, 0])
    if side != "two-sided":
        logs -= log_above(at, a, b) if side == "greater" else log_above(-at, b, a)
    return float(logs[0] - logs[1])


def _several_rates(successes: Array, trials: Array, side: str, prior: Beta) -> float:
    log_bf = float(log_bf_unequal(successes, trials, prior))
    if side == "two-sided":
        return log_bf
    before, after = (prior.a, prior.b), (prior.a + successes, prior.b + (trials - successes))
    if side == "less":  # a lower rate of successes is a higher one of failures
        before, after = before[::-1], after[::-1]
    return log_bf + log_exceeds(*after) - log_exceeds(*before)
