"""Simulating a stopping rule, and solving for its bound and its size."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy import special

from veribayes import inputs
from veribayes.analytic.sequential.experiments import Experiment, simulate
from veribayes.analytic.sequential.outcomes import Outcomes, SequentialDesign
from veribayes.analytic.sequential.stopping import StoppingRule
from veribayes.arrays import Seed
from veribayes.errors import InputError, Option

MAX_EXPERIMENTS = 10_000_000
MAX_WORK = 2e9  # experiments times looks times groups
CALIBRATION_FACTOR = 4  # calibration takes this many times the experiments
MOST_GROWTH = 30  # a rule that needs this many times the size of a single look is given up
Z = special.ndtri(0.975)


@dataclass(frozen=True)
class Planner:
    """What stays the same while rules of different sizes are tried.

    Attributes
    ----------
    scenarios
        Makes a rule's experiments: with no effect, and with the effect.
    signal
        The expected z statistic of the effect, divided by √n.
    cost
        Of one look at one experiment.
    alpha
        The false-positive rate that the bound is solved for, if any.
    """

    scenarios: Callable[[StoppingRule], tuple[Experiment, Experiment]]
    signal: float
    cost: int
    alpha: float | None
    experiments: int
    executor: Executor | None

    def __post_init__(self) -> None:
        inputs.whole("experiments", self.experiments, 100, MAX_EXPERIMENTS)
        if self.alpha is not None and self.experiments * inputs.fraction("alpha", self.alpha) < 25:
            raise InputError(
                Option("alpha", self.alpha),
                " needs ",
                Option("experiments", math.ceil(25 / self.alpha)),
                " or more.",
            )

    def design(
        self, rule: StoppingRule, power: float | None, setting: str, seed: Seed
    ) -> SequentialDesign:
        """The rule's error rates, from simulations that took no part in solving for it."""
        if (power is None) == (rule.max_n is None):
            raise InputError(
                "A design needs ",
                Option("max_n"),
                ", the size of each group at the last look, or else a ",
                Option("power"),
                " for which to find that size.",
            )
        *streams, for_bound, for_size = inputs.generator(seed).spawn(4)
        if power is None:
            share = special.ndtr(self.signal * math.sqrt(rule.max_n or 0) - Z)
            shown = "over 99%" if share > 0.99 else f"about {share:.0%}"
            one_look = f"has {shown} power at this size"
        else:
            if not 0.1 <= inputs.fraction("power", power) <= 1 - 10 / self.experiments:
                raise InputError(
                    f"power must lie from 0.1 to {1 - 10 / self.experiments:g}, but is {power:g}."
                )
            fixed = ((Z + special.ndtri(power)) / self.signal) ** 2
            one_look = f"needs about {_round_up(fixed):,} per group"
            rule = self._sized(rule, power, fixed, int(for_size.integers(2**63)))
        scenarios = self._scenarios(rule)
        rule = self._calibrated(scenarios[0], rule, for_bound)
        null, effect = (
            self._outcomes(scenario, rule, rng)
            for scenario, rng in zip(scenarios, streams, strict=True)
        )
        comparison = f"By comparison, a single look at a 95% interval {one_look}."
        is_single_look = rule.by == "interval" and len(rule.schedule()) == 1
        return SequentialDesign(
            rule, null, effect, setting, self.alpha, power, "" if is_single_look else comparison
        )

    def _sized(self, rule: StoppingRule, power: float, guess: float, seed: int) -> StoppingRule:
        """The rule with about the least `max_n` that gives `power`."""
        found: dict[int, float] = {}

        def size(log_n: float) -> int:
            return max(_round_up(math.exp(log_n)), rule.min_n)

        def surplus(log_n: float) -> float:
            if (n := size(log_n)) not in found:
                sized, rng = replace(rule, max_n=n), np.random.default_rng(seed)
                null, real = self._scenarios(sized)
                found[n] = self._outcomes(real, self._calibrated(null, sized, rng), rng).right.value
            return found[n] - power

        lower = upper = math.log(max(guess, rule.min_n))
        while surplus(upper) < 0:
            lower, upper = upper, upper + math.log(2)
            if math.exp(upper) > min(MOST_GROWTH * max(guess, rule.min_n), inputs.MAX_COUNT):
                raise _out_of_reach(rule, power, found)
        while surplus(lower) >= 0:
            if size(lower) == rule.min_n:
                return replace(rule, max_n=rule.min_n)
            lower, upper = lower - math.log(2), lower
        return replace(rule, max_n=size(scipy.optimize.brentq(surplus, lower, upper, xtol=0.01)))

    def _scenarios(self, rule: StoppingRule) -> tuple[Experiment, Experiment]:
        if self.experiments * (looks := len(rule.schedule())) * self.cost > MAX_WORK:
            raise InputError(
                f"{self.experiments:,} experiments with {looks:,} looks are too many. Use at most "
                f"{int(MAX_WORK / self.cost / looks):,} experiments, or fewer looks."
            )
        return self.scenarios(rule)

    def _outcomes(
        self, truth: Experiment, rule: StoppingRule, rng: np.random.Generator
    ) -> Outcomes:
        runs = simulate(truth, rule, rule.schedule(), int(self.experiments), rng, self.executor)
        return Outcomes(runs, truth.truth)

    def _calibrated(
        self, null: Experiment, rule: StoppingRule, rng: np.random.Generator
    ) -> StoppingRule:
        """The rule whose bound at most a share `alpha` of experiments with no effect cross."""
        if self.alpha is None:
            return rule
        count = CALIBRATION_FACTOR * int(self.experiments)
        runs = simulate(null, rule, rule.schedule(), count, rng, self.executor, unbounded=True)
        # Counts tie, so the bound goes a little above the highest peak that must not cross it.
        highest = float(np.quantile(runs["peak"], 1 - self.alpha, method="higher"))
        try:
            return rule.at_score(highest + 1e-4)
        except InputError:
            raise InputError(
                f"No bound is loose enough for a false-positive rate of {self.alpha:g}. "
                "Lower alpha."
            ) from None


def _round_up(n: float) -> int:
    """To three digits, which is all that a simulation can tell."""
    unit = 10 ** max(math.floor(math.log10(max(n, 1))) - 2, 0)
    return int(math.ceil(n / unit) * unit)


def _out_of_reach(rule: StoppingRule, power: float, found: dict[int, float]) -> InputError:
    reached = (
        f"This rule does not reach {100 * power:g}% power: with {max(found):,} per group it has "
        f"{found[max(found)]:.0%}."
    )
    if rule.lower == -math.inf:
        return InputError(f"{reached} Check the direction of the effect, or look later or less.")
    never = Option("null_bound", math.inf)
    return InputError(f"{reached} It may stop too soon for no effect, which ", never, " prevents.")
