"""Applying a stopping rule to data in the order in which they arrived."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from veribayes.analytic.distributions import Beta, Normal, StudentT
from veribayes.analytic.distributions.contrast import Contrast
from veribayes.analytic.evidence.bayes_factor import evidence_axis, format_factor, format_percent
from veribayes.analytic.evidence.effect_prior import EffectPrior
from veribayes.analytic.evidence.ttest_evidence import size_and_df
from veribayes.analytic.marginal import Interval, Marginal
from veribayes.analytic.posteriors.counts.arms import ArmCounts
from veribayes.analytic.sequential.experiments import (
    Arms,
    Experiment,
    Means,
    score_surface,
    simulate,
)
from veribayes.analytic.sequential.outcomes import Simulated
from veribayes.analytic.sequential.scores import arm_score, directed, mean_score
from veribayes.analytic.sequential.stopping import StoppingRule
from veribayes.arrays import Array
from veribayes.display.result import Block, Result, Table, format_number
from veribayes.errors import InputError

if TYPE_CHECKING:
    from veribayes.display.figures import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Monitoring(Result):
    """Where a stopping rule first crossed a bound, if it did.

    Attributes
    ----------
    path : DataFrame
        A row for each look, including those after the stop: `n` per group, the rule's statistic,
        the `bound` on it, the estimated `difference`, and for arms the `leader`.
    decision : {"effect", "null", "undecided", "continue"}
        "undecided" means that the rule reached its `max_n`.
    at : int
        The row of `path` at the first crossing, or else the last row.
    estimate, interval
        The posterior median of the difference there, and its 95% interval.
    """

    rule: StoppingRule
    path: pd.DataFrame
    decision: str
    at: int
    quantity: str
    estimate: float
    interval: Interval
    null: Callable[[], Experiment]
    simulated_looks: int = 2000
    experiments: int = 2000

    @property
    def stopped_at(self) -> int | None:
        """The sample size per group at the first crossing, or None if there was none."""
        return int(self.path["n"].iloc[self.at]) if self.decision in ("effect", "null") else None

    @cached_property
    def false_positive_rate(self) -> Simulated:
        """How often these looks would stop with an effect if there were none.

        Beyond `simulated_looks`, some are left out, and the true rate is higher.
        """
        looks = self.path["n"].unique()
        if len(looks) > self.simulated_looks:
            spaced = np.geomspace(looks[0], looks[-1], self.simulated_looks)
            looks = np.unique(looks[np.searchsorted(looks, spaced.round())])
        rng = np.random.default_rng(0)
        runs = simulate(self.null(), self.rule, looks, self.experiments, rng, None)
        return Simulated.share(runs["decision"] > 0)

    @property
    def title(self) -> str:
        return "Sequential test"

    def blocks(self) -> list[Block]:
        row, sizes = self.path.astype(object).iloc[self.at], self.path["n"]
        n, value = f"n = {sizes.iloc[self.at]:,} per group", row[self.path.columns[1]]
        found = "a choice now loses little" if "expected_loss" in row else "there is an effect"
        found = f"{row['leader']} leads" if "leader" in row else found
        verdict = {
            "effect": f"Stop at {n}: {found}",
            "null": f"Stop at {n}: the data favour no effect",
            "undecided": f"No bound was crossed by the last look, at {n}",
            "continue": f"Continue: no bound has been crossed by {n}",
        }[self.decision]
        statistic = {
            "log_bf10": lambda: f"BF10 = {format_factor(value)}",
            "probability": lambda: f"posterior probability {format_percent(value)}",
            "expected_loss": lambda: f"expected loss {format_number(value)}",
        }[self.path.columns[1]]()
        spread = (self.interval.upper - self.interval.lower) / 4
        estimate, lower, upper = (format_number(v, spread) for v in (self.estimate, *self.interval))
        caveat = " A stop for an effect tends to overstate it." * (self.decision == "effect")
        about = "at least " * (len(sizes) > self.simulated_looks) + self.false_positive_rate.percent
        shown = np.union1d(np.linspace(0, len(sizes) - 1, 10).round().astype(int), [self.at])
        return [
            f"{verdict} ({statistic}). There, {self.quantity} is {estimate}, with the 95% "
            f"equal-tailed interval [{lower}, {upper}].{caveat}",
            f"Rule: {self.rule}. With no true difference, looks like these up to n = "
            f"{sizes.iloc[-1]:,} stop with an effect in {about} of simulated tests.",
            Table(f"{len(shown)} of {len(sizes):,} looks", self.path.iloc[shown]),
        ]

    def main_table(self) -> pd.DataFrame:
        return self.path

    def to_dict(self) -> dict[str, Any]:
        return {
            "decision": self.decision,
            "stopped_at": self.stopped_at,
            "quantity": self.quantity,
            "estimate": self.estimate,
            **self.interval._asdict(),
            "false_positive_rate": asdict(self.false_positive_rate),
            "rule": asdict(self.rule),
            "path": self.path,
        }

    def plot(self) -> "Figure":
        """The statistic between its bounds, above the estimate."""
        from veribayes.display import figures

        figure, (top, bottom) = figures.subplots(2, title=f"Rule: {self.rule}", sharex=True)
        n, name = self.path["n"], self.path.columns[1]
        for axes, column in ((top, name), (bottom, "difference")):
            axes.plot(n[: self.at + 1], self.path[column][: self.at + 1], linewidth=1.2)
            axes.plot(n[self.at :], self.path[column][self.at :], color=figures.GREY, linewidth=0.8)
        top.plot(n, self.path["bound"], "--", color=figures.RED, linewidth=1, label="effect")
        if np.isfinite(self.rule.lower):
            top.axhline(self.rule.lower, ls="--", color=figures.ORANGE, linewidth=1, label="null")
        if self.stopped_at:
            label = f"stop at n = {self.stopped_at:,}"
            top.plot(self.stopped_at, self.path[name][self.at], "o", color=figures.INK, label=label)
        if name == "log_bf10":
            evidence_axis(top)
        else:
            top.set(
                ylabel=name.replace("_", " "), yscale="linear" if name == "probability" else "log"
            )
        top.legend(frameon=False, fontsize=9)
        bottom.vlines(n[self.at], *self.interval, color=figures.INK, label="95% interval")
        bottom.axhline(0, color=figures.GREY, linewidth=0.8)
        bottom.set(xlabel="n per group", ylabel=figures.text(self.quantity.removeprefix("the ")))
        bottom.legend(frameon=False, fontsize=9)
        return figure


def monitor_means(
    samples: list[Array], mu: float, sigma: float | None, prior: EffectPrior, rule: StoppingRule
) -> Monitoring:
    """Monitor one sample, or two. A look at n takes the first n values of each, or all it has."""
    n = rule.schedule(max(map(len, samples)))
    sizes = [np.minimum(n, len(values)) for values in samples]
    difference, squares = np.full(len(n), samples[0][0] - mu), np.zeros(len(n))
    difference -= sum(values[0] for values in samples[1:])
    for sign, values, size in zip((1, -1), samples, sizes, strict=False):
        shifted = values - values[0]
        total = np.cumsum(shifted)[size - 1]
        difference += sign * total / size
        squares += np.cumsum(shifted**2)[size - 1] - total**2 / size
    size, df = size_and_df(sizes[0], sum(sizes[1:]), sigma is not None)
    usable = (n >= 2 + (rule.by == "expected-loss")) & ((squares > 0) | (sigma is not None))
    _require_a_look(usable.any(), rule, max(map(len, samples)))
    n, difference, squares, size, df = (v[usable] for v in (n, difference, squares, size, df))
    error = (sigma or np.sqrt(squares / df)) / np.sqrt(size)
    score = mean_score(rule.by, directed(rule.by, difference / error, prior), size, df, prior)
    if rule.by == "expected-loss":
        score -= np.log(error)
    path, decision, at = _first_crossing(rule, n, score)
    location = difference[at], error[at]
    posterior = Marginal("difference", Normal(*location) if sigma else StudentT(df[at], *location))
    sd = float(error[-1] * np.sqrt(size[-1]))
    return Monitoring(
        rule,
        path.assign(difference=difference),
        decision,
        at,
        "the difference",
        posterior.median(),
        posterior.interval(),
        partial(_null_means, sd, len(samples), sigma is not None, rule, prior, n),
    )


def _null_means(
    sd: float, groups: int, known: bool, rule: StoppingRule, prior: EffectPrior, looks: Array
) -> Means:
    surface = score_surface(rule.by, looks, prior, groups, known, 0.0)
    return Means(0.0, sd, groups, known, rule.by, prior, surface)


def monitor_arms(
    rows: tuple[Array, Array, Array, Array],
    totals: ArmCounts,
    lower_is_better: bool,
    rule: StoppingRule,
) -> Monitoring:
    """Monitor rows of (successes, trials, arm, period). Periods count from 0; looks follow them."""
    hits, tries, arm, period = rows
    labels, control, prior = totals.labels, totals.control, totals.prior
    reached = np.cumsum(np.bincount(period, tries)) // len(labels)
    ends = np.unique(np.searchsorted(reached, rule.schedule(reached[-1])))
    _require_a_look(ends.size > 0, rule, int(reached[-1]))
    if ends.size * len(labels) > 2_000_000:
        raise InputError(f"{ends.size:,} looks at {len(labels)} arms are too many. Raise every.")
    cell, shape = np.searchsorted(ends, period) * len(labels) + arm, (ends.size + 1, len(labels))
    successes, trials = (
        np.bincount(cell, counts, np.prod(shape)).reshape(shape).cumsum(axis=0)[:-1]
        for counts in (hits, tries)
    )
    chunk = max(1, 200 // len(labels))  # neighbouring looks share their quadrature
    parts = [
        arm_score(rule.by, successes[i : i + chunk], trials[i : i + chunk], prior, lower_is_better)
        for i in range(0, ends.size, chunk)
    ]
    score, leader = (np.concatenate(columns) for columns in zip(*parts, strict=True))
    path, decision, at = _first_crossing(rule, reached[ends].astype(int), score)
    a, b = prior.a + successes, prior.b + (trials - successes)
    means = a / (a + b)
    merit = np.where(np.arange(len(labels)) == control, -2, means[at] * (-1) ** lower_is_better)
    rival = int(merit.argmax())
    gap = Contrast(Beta(a[at, [rival]], b[at, [rival]]), Beta(a[at, control], b[at, control]))
    lower, median, upper = gap.ppf(np.array([[0.025], [0.5], [0.975]]))[:, 0].tolist()
    pooled = np.full(len(labels), totals.pooled)
    return Monitoring(
        rule,
        path.assign(difference=means[:, rival] - means[:, control], leader=labels[leader]),
        decision,
        at,
        f"{labels[rival]} minus {labels[control]}",
        median,
        Interval.of(lower, upper, 0.95, "equal-tailed"),
        partial(Arms, pooled, trials[-1] / trials[-1].mean(), rule.by, prior, rival),
        simulated_looks=2000 if rule.by == "bayes-factor" else max(20, 300 // len(labels)),
        experiments=max(8000 // max(len(labels), 4), 20),
    )


def _require_a_look(possible: Any, rule: StoppingRule, available: int) -> None:
    if not possible:
        raise InputError(
            f"The data, with {available:,} per group, do not reach the rule's first look. Collect "
            f"more, or look sooner than min_n={rule.min_n} or more often."
        )


def _first_crossing(rule: StoppingRule, n: Array, score: Array) -> tuple[pd.DataFrame, str, int]:
    upper = rule.upper(n)
    name, values = rule.statistic(score)
    path = pd.DataFrame({"n": n, name: values, "bound": rule.statistic(upper)[1]})
    crossed = np.flatnonzero((score >= upper) | (score <= rule.lower))
    if not crossed.size:
        return path, "undecided" if n[-1] >= (rule.max_n or np.inf) else "continue", len(n) - 1
    at = int(crossed[0])
    return path, "null" if score[at] <= rule.lower else "effect", at
