"""Simulated sequential experiments. Only sufficient statistics are drawn, so n costs nothing."""

import math
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from veribayes.analytic.distributions import Beta
from veribayes.analytic.evidence.effect_prior import EffectPrior
from veribayes.analytic.evidence.ttest_evidence import size_and_df
from veribayes.analytic.posteriors.counts.arms import ArmCounts
from veribayes.analytic.sequential.scores import arm_score, directed, mean_score, rule_prior
from veribayes.analytic.sequential.stopping import Criterion, StoppingRule
from veribayes.arrays import Array
from veribayes.parallel import map_tasks

if TYPE_CHECKING:
    from scipy.interpolate import RectBivariateSpline

BATCH = 2500
_ORDER = 7  # of the quadrature in simulated comparisons of arms: P(best) to about 1e-5


class Look(NamedTuple):
    """At one look, for each experiment: its score, its estimate, and if its leader is wrong."""

    score: Array
    estimate: Array
    wrong: Array


class Experiment(Protocol):
    @property
    def truth(self) -> float:
        """The true value of what is estimated."""

    def increment(self, count: int, before: int, after: int, rng: np.random.Generator) -> Array:
        """What the observations between two looks add to the totals of `count` experiments."""

    def read(self, totals: Array, n: int) -> Look: ...


@dataclass(frozen=True)
class Means:
    """Normal data in one group, or in two equally large ones whose means differ by `effect`·sd."""

    effect: float
    sd: float
    groups: int
    known_sigma: bool
    by: Criterion
    prior: EffectPrior
    surface: "RectBivariateSpline"  # from `score_surface`

    @property
    def truth(self) -> float:
        return self.effect * self.sd

    def increment(self, count: int, before: int, after: int, rng: np.random.Generator) -> Array:
        """The sum of each group's noise, and then the sum of all its squares."""
        step = after - before
        noise = rng.standard_normal((self.groups, count))
        within = 2 * rng.standard_gamma(self.groups * (step - 1) / 2, count) if step > 1 else 0
        return np.vstack([noise * math.sqrt(step), (noise**2).sum(axis=0) + within]).T

    def read(self, totals: Array, n: int) -> Look:
        sums, squares = totals.T[:-1], totals[:, -1]
        estimate = self.effect + sums.sum(axis=0) / n  # adding y's noise is as subtracting it
        variance = (squares - (sums**2).sum(axis=0) / n) / (self.groups * (n - 1))
        error = np.sqrt((1 if self.known_sigma else np.maximum(variance, 1e-30)) * self.groups / n)
        stretched = np.arcsinh(directed(self.by, estimate / error, self.prior))
        reach = self.surface.get_knots()[1][-1]
        grid = np.linspace(max(stretched.min(), -reach) - 0.01, min(stretched.max(), reach), 500)
        score = _interpolate(stretched, grid, self.surface(math.log(n - 1), grid)[0])
        if self.by == "expected-loss":
            score -= np.log(error * self.sd)
        return Look(score, estimate * self.sd, estimate * self.effect < 0)


def score_surface(
    by: Criterion, looks: Array, prior: EffectPrior, groups: int, known_sigma: bool, effect: float
) -> "RectBivariateSpline":
    """The score as a spline in log(n - 1) and asinh t: one table serves all looks."""
    from scipy.interpolate import RectBivariateSpline

    first, last = math.log(max(looks[0] - 1, 1)), math.log(looks[-1] + 1)
    log_n = np.linspace(first, last, 5 + int((last - first) / 0.15))
    reach = math.asinh(60 + 2 * abs(effect) * math.sqrt(looks[-1]))
    stretched = np.linspace(-reach, reach, int(reach / 0.05))
    n, t = np.meshgrid(np.exp(log_n) + 1, np.sinh(stretched), indexing="ij")
    scores = mean_score(by, t, *size_and_df(n, n * (groups - 1), known_sigma), prior)
    return RectBivariateSpline(log_n, stretched, scores)


def _interpolate(x: Array, grid: Array, values: Array) -> Array:
    """`np.interp` for an even grid, which needs no search."""
    position = np.clip((x - grid[0]) / (grid[1] - grid[0]), 0, len(grid) - 1.000001)
    left = position.astype(int)
    return np.asarray(values[left] + (position - left) * np.diff(values)[left])


@dataclass(frozen=True)
class Arms:
    """Binomial arms with true `rates`, the control first, and `shares` times n trials each."""

    rates: Array
    shares: Array
    by: Criterion
    prior: Beta | None  # None for the default
    focus: int  # the arm whose difference from the control is estimated
    lower_is_better: bool = False

    @classmethod
    def alike(cls, arms: ArmCounts, n: float, trials: Array, by: Criterion) -> "Arms":
        """Arms that all have the pooled rate of `arms`, and these `trials` at the size `n`."""
        order = np.r_[arms.control, arms.others[trials[arms.others].argsort()]]
        stated = Beta(arms.prior.a[order], arms.prior.b[order]) if arms.stated_prior else None
        return cls(np.full(len(order), arms.pooled), trials[order] / n, by, stated, len(order) - 1)

    @property
    def truth(self) -> float:
        return float(self.rates[self.focus] - self.rates[0])

    def increment(self, count: int, before: int, after: int, rng: np.random.Generator) -> Array:
        trials = self._trials(after) - self._trials(before)
        return rng.binomial(trials, self.rates, (count, len(self.rates)))

    def read(self, totals: Array, n: int) -> Look:
        trials = self._trials(n)
        prior = self.prior
        if prior is None and self.by != "bayes-factor":
            # Its centre hardly moves these scores, and a common one lets experiments share work.
            prior = rule_prior(self.by, self.rates * trials, trials)
        score, leader = arm_score(
            self.by, totals, trials, prior, self.lower_is_better, order=_ORDER
        )
        observed = totals / np.maximum(trials, 1)
        estimate = observed[:, self.focus] - observed[:, 0]
        top = self.rates.min() if self.lower_is_better else self.rates.max()
        return Look(score, estimate, self.rates[leader] != top)

    def _trials(self, n: int) -> Array:
        return np.asarray(np.round(self.shares * n), dtype=np.int64)


_RUN = np.dtype(
    [("n", int), ("decision", np.int8), ("estimate", float), ("wrong", bool), ("peak", float)]
)


def simulate(
    experiment: Experiment,
    rule: StoppingRule,
    looks: Array,
    count: int,
    rng: np.random.Generator,
    executor: Executor | None,
    *,
    unbounded: bool = False,
) -> Array:
    """A record for each of `count` experiments, as it stood when it ended.

    `decision` is 1 for an effect, -1 for the null and 0 for neither. If `unbounded`, none stops
    for an effect, and `peak` is the strictest bound, as a score, at which it would have.
    """
    sizes = np.diff([*range(0, count, BATCH), count])
    batches = zip(sizes, rng.spawn(len(sizes)), strict=True)
    run = partial(_run, experiment, rule, looks, unbounded)
    return np.concatenate(map_tasks(run, batches, executor, "Simulating experiments"))


def _run(
    experiment: Experiment,
    rule: StoppingRule,
    looks: Array,
    unbounded: bool,
    batch: tuple[int, np.random.Generator],
) -> Array:
    count, rng = batch
    uppers = np.full(len(looks), np.inf) if unbounded else rule.upper(looks)
    runs, running, peak = np.zeros(count, _RUN), np.arange(count), np.full(count, -np.inf)
    totals = np.zeros(())
    for before, n, upper in zip([0, *looks[:-1]], looks, uppers, strict=True):
        totals = totals + experiment.increment(len(running), before, n, rng)
        score, estimate, wrong = experiment.read(totals, n)
        if unbounded:
            peak[running] = np.maximum(peak[running], score / rule.strictness(n))
        decision = (score >= upper).astype(np.int8) - (score <= rule.lower).astype(np.int8)
        if (ended := np.flatnonzero(decision | (n == looks[-1]))).size:
            at = running[ended]
            runs["n"][at], runs["decision"][at] = n, decision[ended]
            runs["estimate"][at], runs["wrong"][at] = estimate[ended], wrong[ended]
            running, totals = running[decision == 0], totals[decision == 0]
        if not running.size:
            break
    runs["peak"] = peak
    return runs
