"""A t test's Bayes factors, and all that it has to say in one result."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import special

from veribayes.analytic.evidence.bayes_factor import BayesFactor, PriorWidth, Robustness
from veribayes.analytic.evidence.effect_prior import EffectPrior
from veribayes.analytic.evidence.t_statistic import TStatistic
from veribayes.analytic.evidence.wording import bracketed, format_factor, rounded
from veribayes.analytic.marginal import Marginal
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table, format_number
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError


def bayes_factor(data: TStatistic, prior: EffectPrior, prior_null: float) -> BayesFactor:
    """`prior` against an effect size of zero."""
    if data.mu:
        relation = {0: "different from", 1: "above", -1: "below"}[prior.side]
        claims = f"a value of {data.mu:g}", f"a value {relation} {data.mu:g}"
    else:
        sign = {0: "", 1: "positive ", -1: "negative "}[prior.side]
        claims = "no difference", f"a {sign}difference"
    return BayesFactor(
        data.log_bf10(prior),
        "the effect size is 0",
        f"the effect size follows {prior}",
        prior_null,
        PriorWidth("scale", prior.scale, partial(_at_scale, data, prior), prior.scale_limits),
        claims=claims,
        remarks=separate_variances(data),
    )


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
        claims=("a negative effect", "a positive effect"),
        remarks=separate_variances(data),
    )


def _at_scale(data: TStatistic, prior: EffectPrior, scale: float) -> float:
    return data.log_bf10(replace(prior, scale=scale))


def separate_variances(data: TStatistic) -> tuple[str, ...]:
    """The sentence that tells of them, if the test has them."""
    if not data.separate:
        return ()
    first, second = (format_number(sd, digits=3) for sd in data.sample_sds)
    return (
        f"The standard deviations are {first} and {second}, so each sample has its own variance, "
        "as in Welch's test.",
    )


@dataclass(frozen=True, repr=False, eq=False)
class TTestReport(Result):
    """A t test's `bayes_factor`, its `effect_size` under the alternative, and its `p_value`.

    `names` are those of x and, if there is one, of y. `outcome` is what they measure, if known.
    """

    data: TStatistic
    prior: EffectPrior
    paired: bool
    bayes_factor: BayesFactor
    effect_size: Marginal
    level: float
    names: tuple[str, ...]
    outcome: str = ""

    @property
    def p_value(self) -> float:
        """Of the classical test with the same alternative."""
        t, side = self.data.t, self.prior.side
        if side:
            return float(special.stdtr(self.data.df, -side * t))
        return 2 * float(special.stdtr(self.data.df, -abs(t)))

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The effect size, and the mean or the difference in the data's units."""
        data, tail = self.data, (1 - self.level) / 2
        levels = np.array([0.5, tail, 1 - tail])
        error = data.sd / math.sqrt(data.size)
        difference = data.difference + data.mu + error * special.stdtrit(data.df, levels)
        name = " minus ".join(self.names) if len(self.names) == 2 else f"mean of {self.names[0]}"
        rows = [
            ("effect size", str(self.prior), *self.effect_size.distribution.ppf(levels)),
            (name, "flat", *difference),
        ]
        return pd.DataFrame(rows, columns=["quantity", "prior", "median", "lower", "upper"])

    @property
    def title(self) -> str:
        kind = "Paired" if self.paired else "One-sample"
        if len(self.data.samples.n) == 2:
            kind = "Two-sample"
        return f"{kind} {'z' if self.data.sigma else 't'} test"

    def blocks(self) -> list[Block]:
        data, p = self.data, self.p_value
        effect, difference = self.estimates[["median", "lower", "upper"]].to_numpy()
        samples = {
            "": self.names if len(data.samples.n) == 2 else [" minus ".join(self.names)],
            "n": data.samples.n.astype(np.int64),
            "mean": [rounded(mean, *difference[1:])[0] for mean in data.samples.mean],
            "sd": [rounded(sd, *difference[1:])[0] for sd in data.sample_sds],
        }
        statistic = "z" if data.sigma else f"t({round(data.df, 1):,.10g})"
        p_value = f"p = {p:.2g}" if p > 1e-300 else "p < 1e-300"
        logs = self._robustness.log_bf10
        depends_on_prior = logs.min() < -math.log(3) and logs.max() > math.log(3)
        return [
            f"{self._difference(*difference)} {self.bayes_factor.sentence}",
            *self.bayes_factor.remarks,
            *(self._robustness.blocks()[:1] if depends_on_prior else []),
            Table("The data", pd.DataFrame(samples)),
            f"If there is an effect, it is {bracketed(*effect)} standard deviations, under the "
            f"prior {self.prior}. The classical test gives {statistic} = "
            f"{format_number(data.t, digits=3)}, {p_value}.",
        ]

    def details(self) -> list[Block]:
        return [self.bayes_factor.hypotheses, *self._robustness.blocks()]

    def main_table(self) -> pd.DataFrame:
        return self.estimates.assign(log_bf10=self.bayes_factor.log_bf10)

    def to_dict(self) -> dict[str, object]:
        data = self.data
        return self.bayes_factor.to_dict() | {
            "test": self.title,
            "samples": self.names,
            "n": data.samples.n.astype(np.int64),
            "variances": "separate" if data.separate else "equal",
            "t": data.t,
            "df": math.inf if data.sigma else data.df,
            "p_value": self.p_value,
            "level": self.level,
            "estimates": self.estimates,
            "robustness": self._robustness.table,
        }

    def figures(self) -> list[Plot]:
        return [self.plot(), self._robustness.plot()]

    def plot(self) -> Plot:
        """The prior and the posterior of the effect size."""
        from veribayes.analytic.plots.evidence import plot_effect_size

        factor, prior = format_factor(self.bayes_factor.log_bf10), self.prior
        title = f"{' minus '.join(self.names)}, if there is an effect (BF10 = {factor})"
        reach = prior.location + 1.5 * prior.scale * np.array([-1, 1])
        posterior = self.effect_size.distribution
        return plot_effect_size(title, posterior, self._prior_density, reach, self.level)

    def _prior_density(self, effect: Array) -> Array:
        lower, upper = self.prior.support
        inside = (lower <= effect) & (effect <= upper)
        return np.where(inside, np.exp(self.prior.log_density(effect)), 0)

    def _difference(self, median: float, lower: float, upper: float) -> str:
        """The estimate from the data alone, in their units."""
        size, least, most = rounded(median, lower, upper, signed=len(self.names) == 2)
        interval = f"({100 * self.level:g}% interval {least} to {most})"
        if len(self.names) == 1:
            return f"The mean of {self.names[0]} is {size} {interval}."
        subject = f"The difference in {self.outcome}" if self.outcome else "The difference"
        return f"{subject}, {' minus '.join(self.names)}, is {size} on average {interval}."

    @cached_property
    def _robustness(self) -> Robustness:
        return self.bayes_factor.robustness()
