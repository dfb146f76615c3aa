"""Error rates and sample sizes of a sequential test, before the experiment."""

import math
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from veribayes import inputs
from veribayes.analytic.evidence.effect_prior import DEFAULT_SCALE, Alternative, EffectPrior, Family
from veribayes.analytic.evidence.proportion_evidence import evidence_prior
from veribayes.analytic.posteriors.counts.arms import MAX_ARMS
from veribayes.analytic.sequential.experiments import (
    Arms,
    Experiment,
    Means,
    score_surface,
    simulate,
)
from veribayes.analytic.sequential.outcomes import Outcomes, SequentialDesign
from veribayes.analytic.sequential.stopping import StoppingRule, checked_rule
from veribayes.arrays import Seed
from veribayes.errors import InputError

MAX_EXPERIMENTS = 10_000_000
MAX_WORK = 2e9  # experiments times looks times groups
CALIBRATION_FACTOR = 4  # calibration takes this many times the experiments


def design_ttest(
    rule: StoppingRule,
    effect: float,
    *,
    groups: int = 2,
    alpha: float | None = None,
    scale: float = DEFAULT_SCALE,
    alternative: Alternative = "two-sided",
    prior: Family = "cauchy",
    location: float = 0.0,
    sd: float = 1.0,
    known_sigma: bool = False,
    experiments: int = 10_000,
    seed: Seed = None,
    executor: Executor | None = None,
) -> SequentialDesign:
    """Simulate a sequential test of means, with no effect and with the effect to be found.

    Parameters
    ----------
    rule : StoppingRule
        It needs a `max_n`.
    effect : float
        The true difference, in standard deviations.
    groups : {1, 2}
        1 for one sample or for pairs; 2 for two samples that grow together.
    alpha : float, optional
        Replace the rule's bound by the one with this false-positive rate. The rates reported
        come from fresh simulations.
    scale, alternative, prior, location, known_sigma
        As in `ttest_log_bf10`.
    sd : float
        The data's standard deviation: the unit of an expected loss and of the bias.
    experiments : int
        How many to simulate under each hypothesis.
    executor : concurrent.futures.Executor, optional
        Where to run them. The result depends on `seed` alone.

    Examples
    --------
    >>> design = design_ttest(StoppingRule("interval", max_n=200), effect=0.5, seed=1)
    >>> round(design.false_positive_rate.value, 1)  # peeking at a 95% interval
    0.3
    """
    rule, effect = checked_rule(rule), inputs.number("effect", effect)
    chosen = EffectPrior(prior, scale, location, alternative)
    groups, sd = inputs.whole("groups", groups, 1, 2), inputs.positive("sd", sd)
    if not 0 < abs(effect) <= 100:
        raise InputError(
            f"effect is in standard deviations, such as 0.5: it must be within ±100 and not zero, "
            f"but is {effect:g}. Every design also shows what happens with no effect."
        )
    inputs.whole("min_n", rule.min_n, least=3 if rule.by == "expected-loss" else 2)
    surface = score_surface(rule.by, rule.schedule(), chosen, groups, known_sigma, effect)
    real = Means(effect, sd, groups, known_sigma, rule.by, chosen, surface)
    test = ("One-sample or paired", "Two-sample")[groups - 1] + (" z" if known_sigma else " t")
    belief = f"the prior {chosen}" if rule.by == "bayes-factor" else "a flat prior"
    setting = f"{test} test with {belief}. The effect is {effect:g} standard deviations."
    scenarios = replace(real, effect=0.0), real
    return _design(scenarios, groups, rule, setting, alpha, experiments, seed, executor)


def design_proportions(
    rule: StoppingRule,
    rates: Any,
    *,
    alpha: float | None = None,
    prior: Any = "uniform",
    lower_is_better: bool = False,
    experiments: int = 10_000,
    seed: Seed = None,
    executor: Executor | None = None,
) -> SequentialDesign:
    """Simulate a sequential A/B/n test, with every arm at the control's rate and with `rates`.

    `rates` holds the true rate of each arm, the control first. A rule with neither `every` nor
    `looks` gets 20 looks. Other arguments are those of `design_ttest`.

    >>> rule = StoppingRule("probability", 0.95, max_n=10_000, looks=20)
    >>> design = design_proportions(rule, [0.10, 0.11], experiments=1000, seed=1)
    >>> round(design.false_positive_rate.value, 1)
    0.4
    """
    rule, beta = checked_rule(rule), evidence_prior(prior)
    true = inputs.Columns(rates=rates).probabilities("rates")
    if len(true) > MAX_ARMS or not np.ptp(true):
        raise InputError(
            f"rates must hold from 2 to {MAX_ARMS:,} rates, the control first, and not all equal. "
            "Every design also shows what happens with no difference."
        )
    if rule.max_n and not (rule.every or rule.looks):
        rule = replace(rule, looks=20)
    focus = int(abs(true - true[0]).argmax())
    real = Arms(true, np.ones(len(true)), rule.by, beta, focus, lower_is_better)
    listed = ", ".join(f"{rate:g}" for rate in true)
    setting = f"A/B/n test with the prior {beta}. With an effect, the rates are {listed}."
    scenarios = replace(real, rates=np.full(len(true), true[0])), real
    cost = len(true) * (1 if rule.by == "bayes-factor" else 10)
    return _design(scenarios, cost, rule, setting, alpha, experiments, seed, executor)


def _design(
    scenarios: tuple[Experiment, Experiment],
    cost: int,
    rule: StoppingRule,
    setting: str,
    alpha: float | None,
    experiments: int,
    seed: Seed,
    executor: Executor | None,
) -> SequentialDesign:
    count = inputs.whole("experiments", experiments, 100, MAX_EXPERIMENTS)
    if count * (looks := len(rule.schedule())) * cost > MAX_WORK:
        raise InputError(
            f"{count:,} experiments with {looks:,} looks are too many. Use at most "
            f"{int(MAX_WORK / cost / looks):,} experiments, or fewer looks."
        )
    *streams, spare = inputs.generator(seed).spawn(3)
    if alpha is not None:
        alpha = inputs.fraction("alpha", alpha)
        rule = _calibrated(scenarios[0], rule, alpha, count, spare, executor)
    null, effect = (
        Outcomes(simulate(scenario, rule, rule.schedule(), count, rng, executor), scenario.truth)
        for scenario, rng in zip(scenarios, streams, strict=True)
    )
    return SequentialDesign(rule, null, effect, setting, alpha)


def _calibrated(
    null: Experiment,
    rule: StoppingRule,
    alpha: float,
    count: int,
    rng: np.random.Generator,
    executor: Executor | None,
) -> StoppingRule:
    """The rule whose bound is crossed by at most a share `alpha` of experiments with no effect."""
    if count * alpha < 25:
        raise InputError(f"alpha={alpha:g} needs experiments={math.ceil(25 / alpha)} or more.")
    runs = simulate(
        null, rule, rule.schedule(), CALIBRATION_FACTOR * count, rng, executor, unbounded=True
    )
    peaks = runs["peak"]
    # Counts tie, so the bound goes a little above the highest peak that must not cross it.
    highest = float(np.quantile(peaks, 1 - alpha, method="higher"))
    try:
        return rule.at_score(highest + 1e-4)
    except InputError:
        raise InputError(
            f"No bound is loose enough for a false-positive rate of {alpha:g}. Lower alpha."
        ) from None
