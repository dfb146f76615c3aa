"""Applying a stopping rule to means and to the arms of an A/B test."""

from functools import partial

import numpy as np
import pandas as pd

from veribayes.analytic.distributions import Beta, Distribution, Normal, StudentT
from veribayes.analytic.distributions.contrast import Contrast
from veribayes.analytic.evidence.effect_prior import EffectPrior
from veribayes.analytic.evidence.rate_priors import TO_ESTIMATE, arms_prior
from veribayes.analytic.evidence.ttest_evidence import size_and_df
from veribayes.analytic.evidence.variances import welch
from veribayes.analytic.marginal import Interval
from veribayes.analytic.posteriors.counts.arms import ArmCounts
from veribayes.analytic.sequential.experiments import Arms, Means, score_surface
from veribayes.analytic.sequential.monitoring import Monitoring
from veribayes.analytic.sequential.scores import arm_score, directed, mean_score
from veribayes.analytic.sequential.stopping import StoppingRule
from veribayes.arrays import Array
from veribayes.errors import InputError, Option


def monitor_means(
    samples: list[Array],
    mu: float,
    sigma: float | None,
    separate: bool,
    prior: EffectPrior,
    rule: StoppingRule,
    quantity: str,
) -> Monitoring:
    """Monitor one sample, or two. A look at n takes the first n values of each, or all it has."""
    n = rule.schedule(max(map(len, samples)))
    sizes = np.array([np.minimum(n, len(values)) for values in samples])
    difference = np.full(len(n), samples[0][0] - mu - sum(values[0] for values in samples[1:]))
    squares = np.empty(sizes.shape)
    for at, (values, size) in enumerate(zip(samples, sizes, strict=True)):
        shifted = values - values[0]
        total = np.cumsum(shifted)[size - 1]
        difference += (-total if at else total) / size
        squares[at] = np.cumsum(shifted**2)[size - 1] - total**2 / size
    varies = (squares.sum(axis=0) > 0) | (sigma is not None)
    usable = varies & (n >= (3 if rule.by == "expected-loss" else 2))
    _require_a_look(usable.any(), rule, max(map(len, samples)))
    n, difference, sizes, squares = (v[..., usable] for v in (n, difference, sizes, squares))
    if separate:
        variances = squares / (sizes - 1)
        error, df = welch(variances / sizes, sizes - 1)
        size = variances.mean(axis=0) / error**2
    else:
        size, df = size_and_df(sizes[0], sizes[1:].sum(axis=0), sigma is not None)
        error = (sigma or np.sqrt(squares.sum(axis=0) / df)) / np.sqrt(size)
    score = mean_score(rule.by, directed(rule.by, difference / error, prior), size, df, prior)
    if rule.by == "expected-loss":
        score -= np.log(error)
    path, decision, at = _first_crossing(rule, n, score)
    location = difference[at], error[at]
    posterior = Normal(*location) if sigma else StudentT(df[at], *location)
    sd = float(error[-1] * np.sqrt(size[-1]))
    return Monitoring(
        rule,
        path.assign(difference=difference),
        decision,
        at,
        quantity,
        *_median_and_interval(posterior),
        partial(_null_means, sd, len(samples), sigma is not None, rule, prior, n),
        remarks=("The spreads differ, so each sample has its own variance.",) if separate else (),
    )


def _null_means(
    sd: float, groups: int, known: bool, rule: StoppingRule, prior: EffectPrior, looks: Array
) -> Means:
    surface = score_surface(rule.by, looks, prior, groups, known, 0.0)
    return Means(0.0, sd, groups, known, rule.by, prior, surface)


def monitor_arms(
    arms: ArmCounts, period: Array, lower_is_better: bool, rule: StoppingRule
) -> Monitoring:
    """Monitor rows whose periods count from 0. Looks fall at the ends of periods."""
    labels, control, stated = arms.labels, arms.control, arms.stated_prior
    n, successes, trials = _at_looks(arms, period, rule)
    chunk = max(1, 200 // len(labels))  # neighbouring looks share their quadrature
    looks = (slice(start, start + chunk) for start in range(0, len(n), chunk))
    parts = [
        arm_score(rule.by, successes[look], trials[look], stated, lower_is_better, control)
        for look in looks
    ]
    score, leader = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    path, decision, at = _first_crossing(rule, n, score)
    prior = stated or arms_prior(successes, trials, TO_ESTIMATE)
    a, b = prior.a + successes, prior.b + (trials - successes)
    means = a / (a + b)
    rival = arms.others[(np.argmin if lower_is_better else np.argmax)(means[at, arms.others])]
    gap = Contrast(Beta(a[at, [rival]], b[at, [rival]]), Beta(a[at, control], b[at, control]))
    return Monitoring(
        rule,
        path.assign(difference=means[:, rival] - means[:, control], leader=labels[leader]),
        "withheld" if arms.split.broken else decision,
        at,
        f"{labels[rival]} minus {labels[control]}",
        *_median_and_interval(gap),
        partial(Arms.alike, arms, n[-1], trials[-1], rule.by),
        simulated_looks=2000 if rule.by == "bayes-factor" else max(20, 300 // len(labels)),
        experiments=max(8000 // max(len(labels), 4), 20),
        remarks=tuple(filter(None, [arms.split.objection, *arms.remarks])),
    )


def _at_looks(arms: ArmCounts, period: Array, rule: StoppingRule) -> tuple[Array, Array, Array]:
    """The mean trials per arm at each look, and each arm's weighted counts by then."""
    rows, count = arms.rows, len(arms.labels)
    reached = np.cumsum(np.bincount(period, rows.trials)) // count
    ends = np.unique(np.searchsorted(reached, rule.schedule(reached[-1])))
    _require_a_look(ends.size > 0, rule, int(reached[-1]))
    if ends.size * count > 2_000_000:
        raise InputError(
            f"{ends.size:,} looks at {count} arms are too many. Raise ", Option("every"), "."
        )
    cell, shape = np.searchsorted(ends, period) * count + rows.arm, (ends.size + 1, count)
    successes, trials = (
        np.bincount(cell, arms.weights * counts, np.prod(shape)).reshape(shape).cumsum(axis=0)[:-1]
        for counts in (rows.successes, rows.trials)
    )
    return reached[ends].astype(int), successes, trials


def _median_and_interval(difference: Distribution) -> tuple[float, Interval[float]]:
    lower, median, upper = difference.ppf(np.array([[0.025], [0.5], [0.975]]))[:, 0].tolist()
    return median, Interval.of(lower, upper, 0.95)


def _require_a_look(possible: bool | np.bool, rule: StoppingRule, available: int) -> None:
    if not possible:
        raise InputError(
            f"The data, with {available:,} per group, do not reach the rule's first look. Collect "
            "more, or look sooner than ",
            Option("min_n", rule.min_n),
            " or more often.",
        )


def _first_crossing(rule: StoppingRule, n: Array, score: Array) -> tuple[pd.DataFrame, str, int]:
    upper = rule.upper(n)
    name, values = rule.statistic(score)
    path = pd.DataFrame({"n": n, name: values, "bound": rule.statistic(upper)[1]})
    crossed = np.flatnonzero((score >= upper) | (score <= rule.lower))
    if not crossed.size:
        is_over = rule.max_n is not None and n[-1] >= rule.max_n
        return path, "undecided" if is_over else "continue", len(n) - 1
    at = int(crossed[0])
    return path, "null" if score[at] <= rule.lower else "effect", at
