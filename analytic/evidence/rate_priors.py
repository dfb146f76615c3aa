"""Beta priors on success rates, and defaults that do not outweigh the data however rare it is."""

import numpy as np

from veribayes import priors
from veribayes.analytic.distributions import Beta
from veribayes.analytic.evidence.effect_prior import BARTLETT
from veribayes.analytic.numerics.logit_beta import LEAST_SHAPE
from veribayes.arrays import Array
from veribayes.errors import InputError, Option

NAMED_PRIORS = {"uniform": priors.Beta(1, 1), "jeffreys": priors.Beta(0.5, 0.5)}

# How many successes the default prior of an arm counts as. To estimate, one: it hardly matters. To
# test, four, because a Bayes factor needs a prior that expects differences of a realistic size.
TO_ESTIMATE, TO_TEST = 1, 4


def beta_prior(prior: priors.PriorLike) -> priors.Beta:
    """The Beta prior that an argument stands for, if a Bayes factor can be computed under it."""
    if str(prior).replace(" ", "").replace(".0", "").lower() in ("haldane", "(0,0)", "beta(0,0)"):
        raise InputError(
            f"Beta(0, 0) is improper. {BARTLETT} Use ", Option("prior", "uniform"), "."
        )
    resolved: priors.Beta = priors.resolve("prior", prior, (priors.Beta,), NAMED_PRIORS)
    if not LEAST_SHAPE <= min(resolved.a, resolved.b) <= max(resolved.a, resolved.b) <= 1e13:
        raise InputError(
            f"The prior's a and b must lie from {LEAST_SHAPE} to 1e13, not {resolved}."
        )
    return resolved


def one_rate_prior(
    positives: float,
    trials: float,
    sensitivity: float = 1.0,
    specificity: float = 1.0,
    dispersion: float = 1.0,
) -> priors.Beta:
    """Uniform, or Jeffreys' where an outcome is so rare that a whole imagined case would count.

    That is with over 100 trials that say less about it than 10 certain cases would.

    >>> print(one_rate_prior(3, 20), one_rate_prior(3, 10**6), one_rate_prior(300, 10**6))
    beta(1, 1) beta(0.5, 0.5) beta(1, 1)
    """
    share = (positives + 0.5) / (trials + 1)
    margin = max(min(share - (1 - specificity), sensitivity - share), 0)
    cases = trials / dispersion * margin**2 / (share * (1 - share))
    return NAMED_PRIORS["jeffreys" if trials > 100 and cases < 10 else "uniform"]


def centred(odds: Array | float, events: float) -> Beta:
    """The Beta with these odds at its median, which counts as `events` of the rarer outcome.

    >>> rare = centred(1 / 999, 1)
    >>> float(rare.a), float(rare.b)
    (1.0, 670.0)
    """
    common = (events - 1 / 3) * np.maximum(odds, 1 / odds) + 1 / 3
    unit = 10 ** np.floor(np.log10(common) - 1)  # two digits, so that it can be read and typed
    common = np.round(np.round(common / unit) * unit, 1)
    return Beta(np.where(odds < 1, events, common), np.where(odds < 1, common, events))


def arms_prior(successes: Array, trials: Array, events: float) -> Beta:
    """The default prior that arms share, for arms along the last axis.

    It is centred on their pooled rate. If an arm clearly has more of the rarer outcome, it is
    centred on that arm's rate, so that it never counts as more trials than that arm's own.
    """
    successes, trials = np.broadcast_arrays(successes, trials)
    failures = trials - successes
    low = successes.sum(axis=-1, keepdims=True) <= failures.sum(axis=-1, keepdims=True)
    rare = np.where(low, successes, failures)
    pooled = (rare.sum(axis=-1, keepdims=True) + 0.5) / (trials.sum(axis=-1, keepdims=True) + 1)
    clear = ((rare - 1 - np.sqrt(rare)) / np.maximum(trials, 1)).max(axis=-1, keepdims=True)
    rate = np.minimum(np.maximum(pooled, clear), 0.5)
    return centred(np.where(low, rate / (1 - rate), (1 - rate) / rate), events)


def describe(prior: Beta, labels: list[object]) -> str:
    """One prior that all arms share, or each arm's."""
    shapes = np.broadcast_arrays(prior.a, prior.b, np.empty(len(labels)))[:2]
    each = [str(priors.Beta(a, b)) for a, b in zip(*shapes, strict=True)]
    if len(set(each)) == 1:
        return each[0]
    return ", ".join(f"{text} for {label}" for label, text in zip(labels, each, strict=True))
