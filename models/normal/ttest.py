"""The t test: one sample, pairs or two samples, with a prior on the effect size."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from veribayes import inputs, priors
from veribayes.analytic.decisions import ttest_report
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.evidence.bayes_factor import BayesFactor
from veribayes.analytic.evidence.effect_prior import (
    DEFAULT_SCALE,
    Alternative,
    EffectPrior,
    Family,
    StatedEffectPrior,
)
from veribayes.analytic.evidence.t_statistic import TStatistic
from veribayes.analytic.evidence.variances import variances_differ
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.normal.ttest import ttest_posterior
from veribayes.analytic.sequential.monitoring import Monitoring
from veribayes.analytic.sequential.monitors import monitor_means
from veribayes.analytic.sequential.stopping import StoppingRule, checked_rule
from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array
from veribayes.display.result import Result, tells_dropped
from veribayes.errors import InputError, Option
from veribayes.models.arguments import option
from veribayes.models.base import Clean, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import ttest as geometry
from veribayes.models.joint import ttest as joint
from veribayes.models.normal.samples import OneOrTwoSamples

MAX_EFFECT = 1e12  # in standard deviations; beyond it a double cannot hold the noise


@dataclass(frozen=True, eq=False, repr=False)
class TTest(OneOrTwoSamples):
    """Whether a mean, or the difference of two means (x minus y), is `mu`.

    ::

        effect_size ~ Cauchy(location, scale)   p(sigma2) ∝ 1/sigma2          mean ~ flat
        gap = mu + effect_size · sigma
        one sample:   x_i ~ N(gap, sigma2)
        pairs:        x_i - y_i ~ N(gap, sigma2)
        two samples:  x_i ~ N(mean + gap · n_y/n, sigma2),  y_i ~ N(mean - gap · n_x/n, sigma2)

    The posterior is that of the alternative; `bayes_factor()` weighs it against effect_size = 0.
    Two samples whose spreads differ get separate `variances`, as in Welch's test.
    In place of x and y, give `n`, `mean` and `sd` with one value each, or two. A new observation
    is `exact().predictive()`, or `predictive(sample="y")`.

    Examples
    --------
    >>> test = TTest([10] * 6, [7, 9, 6, 8, 10, 7], paired=True)
    >>> round(test.bayes_factor().log_bf10, 6)
    1.604787
    >>> TTest(n=[20, 20], mean=[5.3, 4.1], sd=[1.2, 1.0]).bayes_factor().label
    'strong'
    """

    mu: float = option(0, "the mean, or the difference of means, under the null", kw_only=False)
    scale: float = option(DEFAULT_SCALE, "the width of the prior on the effect size", kw_only=False)
    alternative: Alternative = option("two-sided", "two-sided, greater or less", kw_only=False)
    prior: Family = option("cauchy", "of the effect size: cauchy, normal, uniform or moment")
    location: float = option(0, "the centre of the prior on the effect size")
    sigma: float | None = option(None, "the standard deviation, if it is known")
    variances: Literal["auto", "equal", "separate"] = option(
        "auto", "of two samples: equal, separate, or auto to let the data decide"
    )

    about = "Whether a mean, or the difference of two means, has a given value"
    equations = (
        "gap = mu + effect_size · sigma",
        "one sample: x_i ~ N(gap, sigma2)",
        "pairs: x_i - y_i ~ N(gap, sigma2)",
        "two samples: x_i ~ N(mean + gap · n_y/n, sigma2), y_i ~ N(mean - gap · n_x/n, sigma2)",
    )
    glossary = {"effect_size": "effect, in sds", "sigma2": "variance", "mean": "overall mean"}

    def _clean(self) -> Clean:
        prior = self.effect_prior
        settings = {
            "paired": inputs.choice("paired", self.paired, (False, True)),
            "mu": inputs.number("mu", self.mu),
            "scale": prior.scale,
            "location": prior.location,
            "sigma": None if self.sigma is None else inputs.positive("sigma", self.sigma),
        }
        self._set(**settings, **self._read_samples())
        return {"variances": "separate" if self._has_separate_variances() else "equal"}

    def _has_separate_variances(self) -> bool:
        if inputs.choice("variances", self.variances, ("auto", "equal", "separate")) == "auto":
            return self.sigma is None and variances_differ(self._sample_sums)
        samples = self._sample_sums
        possible = len(samples.n) == 2 and samples.n.min() > 1 and self.sigma is None
        if self.variances == "separate" and not possible:
            raise InputError(
                Option("variances", "separate"),
                " needs two samples, each of at least two observations, and no sigma.",
            )
        return self.variances == "separate" and bool(samples.squares.any())

    def _check(self) -> None:
        if self.sigma is None:
            self._require_spread()
        if not abs(self.statistic.difference) <= MAX_EFFECT * self.statistic.sd:
            raise InputError(f"The effect is over {MAX_EFFECT:g} standard deviations. Check mu.")

    def _require_spread(self) -> None:
        data = self.statistic
        # Differences that are constant on paper differ in their last bits.
        rounding = 0 if self._pairs is None else 4e-16 * abs(np.r_[self._y, self._pairs]).max()
        if data.df < 1 or data.sd <= rounding:
            samples = "x and y are" if self._has_two_samples else "x is"
            subject = samples if self._pairs is None else "x - y is"
            cause = "there are too few observations" if data.df < 1 else f"{subject} constant"
            raise InputError(f"The noise cannot be estimated: {cause}. If it is known, give sigma.")

    def variable_priors(self) -> dict[str, priors.Prior]:
        noise = {"sigma2": priors.Power(2)} if self.sigma is None else {}
        level = {"mean": priors.Flat()} if self._has_two_samples else {}
        return {"effect_size": StatedEffectPrior(self.effect_prior), **noise, **level}

    def subjects(self) -> dict[str, str]:
        what = " minus ".join([*self._names, f"{self.mu:g}"] if self.mu else self._names)
        return {"effect_size": f"The effect ({what}), in standard deviations,"}

    def caveats(self) -> list[str]:
        return list(ttest_report.separate_variances(self.statistic))

    @cached_property
    def effect_prior(self) -> EffectPrior:
        return EffectPrior(self.prior, self.scale, self.location, self.alternative)

    @cached_property
    def statistic(self) -> TStatistic:
        """The sufficient statistics, with `t` and `df`."""
        return TStatistic(self._sample_sums, self.mu, self.sigma, self.variances == "separate")

    @tells_dropped
    def bayes_factor(self, *, prior_null: float = 0.5) -> BayesFactor:
        """The model's prior against an effect size of zero, whose prior probability is given."""
        return ttest_report.bayes_factor(self.statistic, self.effect_prior, prior_null)

    @tells_dropped
    def direction(self) -> BayesFactor:
        """A positive effect against a negative one, with no point null: the one-sided test."""
        return ttest_report.direction(self.statistic, self.effect_prior)

    @tells_dropped
    def report(self, *, level: float = 0.95, prior_null: float = 0.5) -> ttest_report.TTestReport:
        """The Bayes factor, its robustness and the effect size, beside the classical test."""
        return ttest_report.TTestReport(
            self.statistic,
            self.effect_prior,
            self.paired,
            self.bayes_factor(prior_null=prior_null),
            self.exact()["effect_size"],
            inputs.fraction("level", level),
            self._names,
            self.column_names.get("outcome", ""),
        )

    @tells_dropped
    def monitor(self, rule: StoppingRule | None = None) -> Monitoring:
        """Apply a stopping rule to the observations, in their order."""
        if self.summarised:
            raise InputError("Monitoring needs the observations, not their summary.")
        names, separate = self._names, self.variances == "separate"
        quantity = " minus ".join(names) if len(names) > 1 else f"the mean of {names[0]}"
        if self.mu:
            quantity += f", less {self.mu:g},"
        prior, rule = self.effect_prior, checked_rule(rule)
        return monitor_means(self._series, self.mu, self.sigma, separate, prior, rule, quantity)

    def findings(self) -> dict[str, Result]:
        return {"bayes_factor": self.bayes_factor()}

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        data = self.statistic
        sd = self.sigma or np.sqrt(values["sigma2"])[..., None]
        gap = self.mu + values["effect_size"][..., None] * sd
        pairs = 0.0 if self._pairs is None else self._pairs
        base = values["mean"][..., None] if self._has_two_samples else pairs
        shares, relative_sds = map(self._by_row, (data.gap_shares, data.relative_sds))
        return Normal(base + gap * shares, sd * relative_sds)

    def _posterior(self) -> Posterior:
        return ttest_posterior(self.statistic, self.effect_prior)

    def _joint(self) -> Form:
        if self.summarised:
            return self._reduced()
        return self._form(self.observed.to_numpy(), None, self._pairs)

    def _reduced(self) -> Form:
        samples = self.statistic.samples
        return self._form(samples.mean, samples, None)

    def _form(self, y: Array, summary: SufficientStatistics | None, pairs: Array | None) -> Form:
        data = self.statistic
        weights, relative_sd = data.gap_shares, data.relative_sds
        if summary is None:
            weights, relative_sd = self._by_row(weights), self._by_row(relative_sd)
        welch = None
        if data.separate:
            within = (data.samples.squares / data.relative_sds**2).sum()
            lost_df = data.samples.n.sum() - 2 - data.df
            welch = joint.Welch(relative_sd, lost_df, within - data.df * data.sd**2)
        lower, upper = (end if math.isfinite(end) else None for end in self.effect_prior.support)
        given = {"sigma": self.sigma, "prior": self.effect_prior, "lower": lower, "upper": upper}
        design = {
            "summary": summary,
            "pairs": pairs,
            "two_samples": self._has_two_samples,
            "mu": self.mu,
        }
        statistics = {
            "t": data.t,
            "df": data.df,
            "sd": data.sd,
            "n": data.precisions.sum(),
            "size": data.size,
            "grand_mean": data.grand_mean if self._has_two_samples else None,
        }
        return Form(
            joint.ttest,
            design | given | {"welch": welch},
            rows_of(y),
            data={"y": y, "weights": weights},
            geometry=Form(geometry.ttest, statistics | given),
        )
