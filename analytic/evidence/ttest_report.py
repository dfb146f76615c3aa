"""A t test's Bayes factors, and all that it has to say in one result."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from veribayes.analytic.evidence.bayes_factor import BayesFactor, PriorWidth, format_factor
from veribayes.analytic.evidence.effect_prior import SCALE_LIMITS, EffectPrior
from veribayes.analytic.evidence.p_calibration import calibrate_p
from veribayes.analytic.marginal import Marginal
from veribayes.analytic.posteriors.normal.ttest import TStatistic
from veribayes.display.result import Block, Result, Table, format_number
from veribayes.errors import InputError

if TYPE_CHECKING:
    from veribayes.display.figures import Figure


def bayes_factor(data: TStatistic, prior: EffectPrior, prior_null: float) -> BayesFactor:
    """`prior` against an effect size of zero."""
    return BayesFactor(
        data.log_bf10(prior),
        "the effect size is 0",
        f"the effect size follows {prior}",
        prior_null,
        PriorWidth("scale", prior.scale, partial(_at_scale, data, prior)),
    )


def _at_scale(data: TStatistic, prior: EffectPrior, scale: float) -> float:
    return data.log_bf10(replace(prior, scale=scale))


def direction(data: TStatistic, prior: EffectPrior) -> BayesFactor:
    """The part of `prior` above zero against the part below it."""
    if prior.side or not 0 < prior.mass(-1) < 1:
        raise InputError(f"A test of direction needs a prior on both sides of zero, not {prior}.")
    above, below = replace(prior, alternative="greater"), replace(prior, alternative="less")
    return BayesFactor(
        data.log_bf10(above) - data.log_bf10(below),
        f"the effect size follows {below}",
        f"the effect size follows {above}",
        prior.mass(-1),
    )


@dataclass(frozen=True, repr=False, eq=False)
class TTestReport(Result):
    """A t test's `bayes_factor`, its `effect_size` under the alternative, and its `p_value`."""

    data: TStatistic
    prior: EffectPrior
    paired: bool
    bayes_factor: BayesFactor
    effect_size: Marginal
    level: float
    dropped: int

    @property
    def p_value(self) -> float:
        """Of the classical test with the same alternative."""
        t, side = self.data.t, self.prior.side
        return float(special.stdtr(self.data.df, -side * t if side else -abs(t))) * (2 - abs(side))

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The effect size, and the difference in the data's units."""
        data, tail = self.data, (1 - self.level) / 2
        levels = np.array([0.5, tail, 1 - tail])
        error = data.sd / math.sqrt(data.size)
        difference = data.difference + data.mu + error * special.stdtrit(data.df, levels)
        name = "mean of x" if len(data.samples.n) == 1 and not self.paired else "mean of x - y"
        rows = [
            ("effect size", str(self.prior), *self.effect_size.ppf(levels)),
            (name, "flat", *difference),
        ]
        return pd.DataFrame(rows, columns=["quantity", "prior", "median", "lower", "upper"])

    @property
    def title(self) -> str:
        two = len(self.data.samples.n) == 2
        kind = "Two-sample" if two else "Paired" if self.paired else "One-sample"
        return f"{kind} {'z' if self.data.sigma else 't'} test"

    def blocks(self) -> list[Block]:
        data, p, table = self.data, self.p_value, self.estimates
        statistic = "z" if data.sigma else f"t({data.df:,.0f})"
        sizes = " and ".join(f"{n:,.0f}" for n in data.samples.n)
        classical = f"With n = {sizes}, against {data.mu:g}: {statistic} = {format_number(data.t)}"
        if p > 1e-300:
            bound = format_factor(calibrate_p(p).max_log_bf10[0])
            classical += f", p = {p:.3g}, which alone would allow odds of at most {bound} to 1"
        caption = (
            f"Medians with {100 * self.level:g}% equal-tailed intervals: the effect size if H1 "
            "holds, and the mean from the data alone"
        )
        return [
            *self.bayes_factor.blocks(),
            Table(caption, table, (table["upper"] - table["lower"]).to_numpy() / 4),
            *self._robustness.blocks()[:1],
            f"{classical}.",
            *self._unequal_spreads(),
        ]

    def main_table(self) -> pd.DataFrame:
        return self.estimates.assign(log_bf10=self.bayes_factor.log_bf10)

    def to_dict(self) -> dict[str, Any]:
        data = self.data
        return self.bayes_factor.to_dict() | {
            "test": self.title,
            "n": data.samples.n.astype(np.int64),
            "t": data.t,
            "df": math.inf if data.sigma else data.df,
            "p_value": self.p_value,
            "level": self.level,
            "estimates": self.estimates,
            "robustness": self._robustness.table,
            "remarks": self._unequal_spreads(),
        }

    def figures(self) -> "list[Figure]":
        return [self.plot(), self._robustness.plot()]

    def plot(self) -> "Figure":
        """The prior and the posterior of the effect size."""
        from veribayes.display import figures

        factor = format_factor(self.bayes_factor.log_bf10)
        figure, axes = figures.subplots(title=f"{self.title}: BF10 = {factor}")
        bulk = np.linspace(self.effect_size.ppf(1e-4), self.effect_size.ppf(1 - 1e-4), 300)
        reach = self.prior.location + 1.5 * self.prior.scale * np.array([-1, 1])
        x = np.union1d(
            bulk, np.linspace(min(bulk[0], reach[0], 0), max(bulk[-1], reach[1], 0), 300)
        )
        lower, upper = self.prior.support
        prior = np.where((lower <= x) & (x <= upper), np.exp(self.prior.log_density(x)), 0)
        posterior = self.effect_size.pdf(x)
        ends = self.effect_size.interval(self.level)
        axes.plot(x, prior, "--", color=figures.GREY, label="prior")
        axes.plot(x, posterior, label="posterior")
        inside, label = (ends.lower <= x) & (x <= ends.upper), f"{100 * self.level:g}% interval"
        axes.fill_between(x, posterior, where=inside, color=figures.BLUE, alpha=0.15, label=label)
        axes.axvline(0, color=figures.INK, linewidth=0.8)
        axes.set(xlabel="effect size, in standard deviations", ylabel="density", ylim=(0, None))
        axes.legend(frameon=False)
        return figure

    @cached_property
    def _robustness(self) -> Any:
        scales = self.prior.scale * np.geomspace(0.1, 10, 41)
        wrong_side = max(-self.prior.side * self.prior.location, 0)
        return self.bayes_factor.robustness(scales[scales > wrong_side].clip(*SCALE_LIMITS))

    def _unequal_spreads(self) -> list[str]:
        """A common variance misleads when both the spreads and the sizes differ."""
        data, (n, squares) = self.data, (self.data.samples.n, self.data.samples.squares)
        if data.sigma or len(n) == 1 or n.min() < 2:
            return []
        variances = squares / (n - 1)
        separate = data.difference / math.sqrt((variances / n).sum())
        if abs(separate - data.t) <= 0.2 * max(abs(data.t), 1):
            return []
        first, second = map(format_number, np.sqrt(variances))
        return [
            f"Take care: the test assumes one variance, but the standard deviations are {first} "
            f"and {second}. With a variance for each sample, t would be {format_number(separate)}."
        ]
