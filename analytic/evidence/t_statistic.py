"""The sufficient statistics of a t test, with one variance or with Welch's two."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from veribayes.analytic.evidence.effect_prior import EffectPrior
from veribayes.analytic.evidence.ttest_evidence import log_bf10, size_and_df
from veribayes.analytic.evidence.variances import sample_variances, welch
from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array


@dataclass(frozen=True, eq=False)
class TStatistic:
    """One or two `samples` against the null difference `mu`, with `sigma` if it is known.

    With `separate` variances this is Welch's statistic. σ² is then their average, their ratio is
    taken as observed, and the degrees of freedom are cut to pay for that.
    """

    samples: SufficientStatistics
    mu: float
    sigma: float | None
    separate: bool = False

    @property
    def difference(self) -> float:
        """The observed mean, or difference of means, less `mu`."""
        return float(self.samples.mean[0] - self.samples.mean[1:].sum() - self.mu)

    @property
    def size(self) -> float:
        return float(self._size_and_df[0])

    @property
    def df(self) -> float:
        return float(self._size_and_df[1])

    @property
    def sd(self) -> float:
        if self.separate:
            return math.sqrt(sample_variances(self.samples).mean())
        return self.sigma or math.sqrt(self.samples.squares.sum() / self.df)

    @property
    def sample_sds(self) -> Array:
        """Each sample's own: NaN for a single observation."""
        n = self.samples.n
        return np.sqrt(self.samples.squares / np.where(n > 1, n - 1, np.nan))

    @property
    def relative_sds(self) -> Array:
        """Each sample's standard deviation in the model, divided by σ."""
        if self.separate:
            return np.sqrt(sample_variances(self.samples)) / self.sd
        return np.ones(len(self.samples.n))

    @property
    def precisions(self) -> Array:
        """Of the samples' means, times σ²."""
        return np.asarray(self.samples.n / self.relative_sds**2)

    @property
    def gap_shares(self) -> Array:
        """What the gap is multiplied by in each sample's mean, about the grand mean."""
        if len(precisions := self.precisions) == 1:
            return np.ones(1)
        return np.array([precisions[1] / precisions.sum(), -precisions[0] / precisions.sum()])

    @property
    def t(self) -> float:
        return self.difference / self.sd * math.sqrt(self.size)

    @property
    def grand_mean(self) -> float:
        first = self.samples.mean[0]
        return float(first + np.average(self.samples.mean - first, weights=self.precisions))

    def log_bf10(self, prior: EffectPrior) -> float:
        return float(log_bf10(np.array(self.t), *self._size_and_df, prior))

    @cached_property
    def _size_and_df(self) -> tuple[Array, Array]:
        n = self.samples.n
        if not self.separate:
            return size_and_df(n[0], n[1:].sum(), self.sigma is not None)
        error, df = welch(1 / self.precisions, n - 1)
        return np.array(error**-2), np.array(df)
