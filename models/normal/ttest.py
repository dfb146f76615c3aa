"""The t test: one sample, pairs or two samples, with a prior on the effect size."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from veribayes import inputs, priors
from veribayes.analytic.distributions import Distribution, Normal
from veribayes.analytic.evidence import ttest_report
from veribayes.analytic.evidence.bayes_factor import BayesFactor
from veribayes.analytic.evidence.effect_prior import DEFAULT_SCALE, Alternative, EffectPrior, Family
from veribayes.analytic.posterior import Posterior
from veribayes.analytic.posteriors.normal.ttest import TStatistic, ttest_posterior
from veribayes.analytic.sequential.monitoring import Monitoring, monitor_means
from veribayes.analytic.sequential.stopping import StoppingRule, checked_rule
from veribayes.analytic.sufficient import Samples
from veribayes.arrays import Array
from veribayes.display.result import Result, tells_dropped
from veribayes.errors import InputError, Option
from veribayes.models.arguments import (
    OptionalNumbers,
    column,
    option,
)
from veribayes.models.base import Clean, rows_of
from veribayes.models.forms import Form
from veribayes.models.geometry import ttest as geometry
from veribayes.models.joint import ttest as joint
from veribayes.models.normal.rows import NormalRows

MAX_EFFECT = 1e12  # in standard deviations; beyond it a double cannot hold the noise


@dataclass(frozen=True, eq=False, repr=False)
class TTest(NormalRows):
    """Whether a mean, or the difference of two means (x minus y), is `mu`.

    ::

        effect_size ~ Cauchy(0, scale)          p(sigma2) ∝ 1/sigma2          mean ~ flat
        gap = mu + effect_size · sigma
        one sample:   x_i ~ N(gap, sigma2)
        pairs:        x_i - y_i ~ N(gap, sigma2)
        two samples:  x_i ~ N(mean + gap · n_y/n, sigma2),  y_i ~ N(mean - gap · n_x/n, sigma2)

    The posterior is that of the alternative; `bayes_factor()` weighs it against effect_size = 0.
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

    x: OptionalNumbers = column("numbers", "the observations", None)
    y: OptionalNumbers = column("numbers", "a second sample, or each observation's pair", None)
    paired: bool = option(False, "whether x and y are pairs", kw_only=False)
    mu: float = option(0, "the mean, or the difference of means, under the null", kw_only=False)
    scale: float = option(DEFAULT_SCALE, "the width of the prior on the effect size", kw_only=False)
    alternative: Alternative = option("two-sided", "two-sided, greater or less", kw_only=False)
    prior: Family = option("cauchy", "of the effect size: cauchy, normal, uniform or moment")
    location: float = option(0, "the centre of a normal or uniform prior")
    sigma: float | None = option(None, "the standard deviation, if it is known")

    about = "Whether a mean, or the difference of two means, has a given value"
    equations = (
        "gap = mu + effect_size · sigma",
        "one sample: x_i ~ N(gap, sigma2)",
        "pairs: x_i - y_i ~ N(gap, sigma2)",
        "two samples: x_i ~ N(mean + gap · n_y/n, sigma2), y_i ~ N(mean - gap · n_x/n, sigma2)",
    )
    glossary = {"effect_size": "effect, in sds", "sigma2": "variance", "mean": "overall mean"}
    observed_name = "x"

    def _clean(self) -> Clean:
        prior = self.effect_prior
        settings = {
            "paired": inputs.choice("paired", self.paired, (False, True)),
            "mu": inputs.number("mu", self.mu),
            "scale": prior.scale,
            "location": prior.location,
            "sigma": None if self.sigma is None else inputs.positive("sigma", self.sigma),
        }
        return settings | self._read_samples()

    def _check(self) -> None:
        if self.sigma is None:
            self._require_spread()
        if not abs(self.statistic.difference) <= MAX_EFFECT * self.statistic.sd:
            raise InputError(f"The effect is over {MAX_EFFECT:g} standard deviations. Check mu.")

    def _read_samples(self) -> Clean:
        if np.isscalar(self.y):
            raise InputError(
                "y must be a second sample. To test against a value, give ",
                Option("mu", self.y),
                ".",
            )
        if self.paired and not self.summarised:
            if self.y is None:
                raise InputError(Option("paired", True), " needs y, the pair of each x.")
            data, rows = self._read("y")
            return rows | {"y": data.numbers("y")}
        data, rows = self._read()
        if self.summarised and (len(data) > 2 - self.paired or self.y is not None):
            raise InputError(
                "n, mean and sd take a value for x, and one for y if there are two samples. "
                "For pairs, give those of the differences. Leave y out."
            )
        if self.y is None:
            return rows
        second = inputs.Columns(self.missing, y=self.y)
        return rows | {"y": second.numbers("y"), "dropped": data.dropped + second.dropped}

    def _require_spread(self) -> None:
        data = self.statistic
        # Differences that are constant on paper differ in their last bits.
        rounding = 4e-16 * abs(np.r_[self.x, self.y]).max() if self._pairs else 0
        if data.df < 1 or data.sd <= rounding:
            subject = "x - y is" if self._pairs else "x and y are" if self._two else "x is"
            cause = "there are too few observations" if data.df < 1 else f"{subject} constant"
            raise InputError(f"The noise cannot be estimated: {cause}. If it is known, give sigma.")

    def variable_priors(self) -> dict[str, priors.Prior]:
        noise = {"sigma2": priors.Power(2)} if self.sigma is None else {}
        level = {"mean": priors.Flat()} if self._two else {}
        return {"effect_size": _OnEffect(self.effect_prior), **noise, **level}

    def subjects(self) -> dict[str, str]:
        return {"effect_size": "The effect, in standard deviations,"}

    @cached_property
    def effect_prior(self) -> EffectPrior:
        return EffectPrior(self.prior, self.scale, self.location, self.alternative)

    @cached_property
    def statistic(self) -> TStatistic:
        """The sufficient statistics, with `t` and `df`."""
        if summary := self._summary:
            return TStatistic(summary, self.mu, self.sigma)
        samples = self._series
        cell = np.repeat(np.arange(len(samples)), list(map(len, samples)))
        return TStatistic(
            Samples.of(np.concatenate(samples), cell, len(samples)), self.mu, self.sigma
        )

    @tells_dropped
    def bayes_factor(self, *, prior_null: float = 0.5) -> BayesFactor:
        """The model's prior against an effect size of zero, whose prior probability is given."""
        return ttest_report.bayes_factor(self.statistic, self.effect_prior, prior_null)

    @tells_dropped
    def direction(self) -> BayesFactor:
        """A positive effect against a negative one, with no point null: the one-sided test."""
        return ttest_report.direction(self.statistic, self.effect_prior)

    def report(self, *, level: float = 0.95, prior_null: float = 0.5) -> ttest_report.TTestReport:
        """The Bayes factor, its robustness and the effect size, beside the classical test."""
        return ttest_report.TTestReport(
            self.statistic,
            self.effect_prior,
            self.paired,
            self.bayes_factor(prior_null=prior_null),
            self.exact()["effect_size"],
            inputs.fraction("level", level),
            self.dropped,
        )

    @tells_dropped
    def monitor(self, rule: StoppingRule | None = None) -> Monitoring:
        """Apply a stopping rule to the observations, in their order."""
        if self.summarised:
            raise InputError("Monitoring needs the observations, not their summary.")
        return monitor_means(
            self._series, self.mu, self.sigma, self.effect_prior, checked_rule(rule)
        )

    @classmethod
    def ragged(cls, arguments: Mapping[str, object]) -> bool:
        return "y" in arguments and not arguments.get("paired")

    def findings(self) -> dict[str, Result]:
        return {"bayes_factor": self.bayes_factor()}

    @property
    def observed(self) -> xr.DataArray:
        """x; for two samples, x and then y."""
        x = super().observed
        return xr.DataArray(np.r_[x, self.y], dims="row", name="x") if self._two else x

    def likelihood(self, values: dict[str, Array]) -> Distribution:
        sd = self.sigma or np.sqrt(values["sigma2"])[..., None]
        gap = self.mu + values["effect_size"][..., None] * sd
        base = values["mean"][..., None] if self._two else 0.0 if self.y is None else self.y
        return Normal(base + gap * self._weights(by_row=True), sd)

    @property
    def _pairs(self) -> bool:
        return self.paired and not self.summarised

    @property
    def _two(self) -> bool:
        return len(self.statistic.samples.n) == 2

    @property
    def _series(self) -> list[Array]:
        if self.y is None:
            return [self._y]
        return [self._y - self.y] if self.paired else [self._y, self.y]

    def _weights(self, by_row: bool) -> Array:
        """What the gap is multiplied by, in each sample or in each row."""
        n = self.statistic.samples.n
        weights = np.array([n[1], -n[0]]) / n.sum() if self._two else np.ones(1)
        return np.repeat(weights, n.astype(int)) if by_row else weights

    def _posterior(self) -> Posterior:
        return ttest_posterior(self.statistic, self.effect_prior)

    def _joint(self) -> Form:
        if self.summarised:
            return self._reduced()
        pairs = self.y if self._pairs else None
        return self._form(self.observed.to_numpy(), self._weights(by_row=True), None, pairs)

    def _reduced(self) -> Form:
        samples = self.statistic.samples
        return self._form(samples.mean, self._weights(by_row=False), samples, None)

    def _form(self, y: Array, weights: Array, summary: Samples | None, pairs: Array | None) -> Form:
        data = self.statistic
        lower, upper = (end if math.isfinite(end) else None for end in self.effect_prior.support)
        given = {"sigma": self.sigma, "prior": self.effect_prior, "lower": lower, "upper": upper}
        design = {"summary": summary, "pairs": pairs, "two_samples": self._two, "mu": self.mu}
        statistics = {
            "t": data.t,
            "df": data.df,
            "sd": data.sd,
            "n": data.samples.n.sum(),
            "size": data.size,
            "grand_mean": data.grand_mean if self._two else None,
        }
        return Form(
            joint.ttest,
            design | given,
            rows_of(y),
            data={"y": y, "weights": weights},
            geometry=Form(geometry.ttest, statistics | given),
        )


@dataclass(frozen=True)
class _OnEffect(priors.Prior):
    """An `EffectPrior`, as a fit states and plots it."""

    prior: EffectPrior

    def __post_init__(self) -> None:
        """It is checked already."""

    def __str__(self) -> str:
        return str(self.prior)

    def logpdf(self, x: Array) -> Array:
        return self.prior.log_density(x)

    def ppf(self, q: Array) -> Array:
        return np.empty(0)  # a plot need not reach its long tails
