"""Error rates and sample sizes of a sequential test, before the experiment."""

import math
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from veribayes import inputs, priors
from veribayes.analytic.distributions import Beta
from veribayes.analytic.evidence.effect_prior import DEFAULT_SCALE, Alternative, EffectPrior, Family
from veribayes.analytic.evidence.rate_priors import beta_prior, describe
from veribayes.analytic.posteriors.counts.arms import MAX_ARMS
from veribayes.analytic.sequential.experiments import Arms, Means, score_surface
from veribayes.analytic.sequential.outcomes import SequentialDesign
from veribayes.analytic.sequential.planning import Planner
from veribayes.analytic.sequential.scores import rule_prior
from veribayes.analytic.sequential.stopping import StoppingRule, checked_rule
from veribayes.arrays import Seed
from veribayes.errors import InputError


def design_ttest(
    rule: StoppingRule,
    effect: float,
    *,
    groups: int = 2,
    power: float | None = None,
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
        It needs a `max_n`, unless `power` is given.
    effect : float
        The true difference, in standard deviations.
    groups : {1, 2}
        1 for one sample or for pairs; 2 for two samples that grow together.
    power : float, optional
        Solve for the `max_n` that gives this power.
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

    def scenarios(sized: StoppingRule) -> tuple[Means, Means]:
        surface = score_surface(rule.by, sized.schedule(), chosen, groups, known_sigma, effect)
        real = Means(effect, sd, groups, known_sigma, rule.by, chosen, surface)
        return replace(real, effect=0.0), real

    design = "Two-sample" if groups == 2 else "One-sample or paired"
    test = f"{design} {'z' if known_sigma else 't'}"
    belief = f"the prior {chosen}" if rule.by == "bayes-factor" else "a flat prior"
    setting = f"{test} test with {belief}. The effect is {effect:g} standard deviations."
    signal = abs(effect) / math.sqrt(groups)
    planner = Planner(scenarios, signal, groups, alpha, experiments, executor)
    return planner.design(rule, power, setting, seed)


def design_proportions(
    rule: StoppingRule,
    rates: ArrayLike,
    *,
    power: float | None = None,
    alpha: float | None = None,
    prior: priors.PriorLike | None = None,
    lower_is_better: bool = False,
    experiments: int = 10_000,
    seed: Seed = None,
    executor: Executor | None = None,
) -> SequentialDesign:
    """Simulate a sequential A/B/n test, with every arm at the control's rate and with `rates`.

    `rates` holds the true rate of each arm, the control first. A rule with neither `every` nor
    `looks` gets 20 looks. The default `prior` is that of `Proportions`. Other arguments are those
    of `design_ttest`.

    >>> rule = StoppingRule("probability", 0.95, max_n=10_000, looks=20)
    >>> design = design_proportions(rule, [0.10, 0.11], experiments=1000, seed=1)
    >>> round(design.false_positive_rate.value, 1)
    0.4
    """
    rule, stated = checked_rule(rule), None if prior is None else beta_prior(prior)
    true = inputs.Columns(rates=rates).probabilities("rates")
    if len(true) > MAX_ARMS or not np.ptp(true):
        raise InputError(
            f"rates must hold from 2 to {MAX_ARMS:,} rates, the control first, and not all equal. "
            "Every design also shows what happens with no difference."
        )
    if not (rule.every or rule.looks):
        rule = replace(rule, looks=20)
    beta = None if stated is None else Beta(stated.a, stated.b)
    focus = int(abs(true - true[0]).argmax())
    real = Arms(true, np.ones(len(true)), rule.by, beta, focus, lower_is_better)
    null = replace(real, rates=np.full(len(true), true[0]))
    typical = describe(rule_prior(rule.by, true * 1e12, np.array(1e12)), [None])
    belief = f"the default prior, here about {typical}" if stated is None else f"the prior {stated}"
    listed = ", ".join(f"{rate:g}" for rate in true)
    setting = f"A/B test with {belief}. With an effect, the rates are {listed}."
    angles = np.arcsin(np.sqrt(true))  # on this scale, a trial's variance is always a quarter
    signal = float(abs(angles[focus] - angles[0]) * math.sqrt(2))
    cost = len(true) * (1 if rule.by == "bayes-factor" else 10)
    planner = Planner(lambda _: (null, real), signal, cost, alpha, experiments, executor)
    return planner.design(rule, power, setting, seed)
