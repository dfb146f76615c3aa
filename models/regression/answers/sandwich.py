"""How much wider an interval must be where the rows vary more than the model allows.

An estimate moves with a row's residual by its posterior covariance with that row's linear
predictor. So each row has a share of the estimate's variance, and the model says how large the
residuals are that carry those shares. Where the real ones are clearly larger, the variance is taken
from them instead: the sandwich of quasi-likelihood, Welch's interval and cluster-robust errors.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from veribayes.analytic.mixed.design import Design
from veribayes.arrays import Array
from veribayes.models.regression.answers.drawn import (
    MOST_CELLS,
    Drawn,
    inverse_link,
    linear_predictor,
    some_rows,
)

FALSE_ALARM = 0.05  # for each cause, over all the estimates
SLIGHT = 0.02  # of an even share, below which a group does not bear on an estimate
FEW_GROUPS = 15
NEGLIGIBLE = 1.1  # an interval that is too narrow by this factor still covers 92%

type Cause = Literal["overdispersion", "uneven spread", "varies by group"]


class Widening(NamedTuple):
    """The `factor` by which an interval is widened about its median."""

    factor: float = 1.0
    cause: Cause | None = None
    grouping: str | None = None

    def applied(self, quantiles: Array) -> Array:
        """To a lower end, a median and an upper end."""
        return widened(quantiles, self.factor)


def widened(ends: Array, factors: Array | float) -> Array:
    """Lower ends, medians and upper ends, along the first axis, stretched about the medians."""
    return np.asarray(ends[1] + factors * (ends - ends[1]))


class _Excess(NamedTuple):
    """A variance as a multiple of the model's, and the degrees of freedom of that figure."""

    ratio: float
    df: float
    cause: Cause
    grouping: str | None = None


@dataclass(frozen=True, eq=False)
class Sandwich:
    """`design` holds the fitted rows, or a random sample that is one in `thinning` of them."""

    design: Design
    drawn: Drawn
    thinning: float = 1.0

    @cached_property
    def overdispersion(self) -> float | None:
        """The rows' variance over the model's, if the model fixes that and is clearly wrong."""
        if self._has_scale or self._is_yes_or_no:
            return None
        kept, squares = 1 - self._leverage, self._residuals**2
        ratio = squares.sum() / kept.sum()
        df = 2 * kept.sum() ** 2 / (kept @ (2 + kept * self._kurtosis))
        return float(ratio) if special.chdtrc(df, df * ratio) < FALSE_ALARM else None

    def widenings(self, estimates: Array, level: float = 0.95) -> list[Widening]:
        """For each column of draws of something that is computed from the variables."""
        alarm = FALSE_ALARM / max(estimates.shape[1] - 1, 1)
        return [self._widening(draws - draws.mean(), level, alarm) for draws in estimates.T]

    def _widening(self, centred: Array, level: float, alarm: float) -> Widening:
        covariances = {name: centred @ v / len(centred) for name, v in self.drawn.values.items()}
        influence = linear_predictor(replace(self.design, offset=None), covariances)
        influence *= np.sqrt(self._information)
        total = influence @ influence
        if not 0 < total < np.inf:
            return Widening()
        from_rows = min(self.thinning * total / centred.var(), 1.0)
        widest = Widening()
        for ratio, df, cause, grouping in self._excesses(influence / np.sqrt(total), alarm):
            variance, tail = 1 + from_rows * (ratio - 1), (1 + level) / 2
            df *= (variance / (from_rows * ratio)) ** 2
            factor = np.sqrt(variance) * special.stdtrit(df, tail) / special.ndtri(tail)
            if variance > NEGLIGIBLE**2 and factor > widest.factor:
                widest = Widening(float(factor), cause, grouping)
        return widest

    def _excesses(self, influence: Array, alarm: float) -> list[_Excess]:
        """Those that are clear, for influences whose squares sum to one."""
        shares, found, by_row = influence**2, [], 1.0
        if not self._is_yes_or_no:
            by_row = float(shares @ (self._residuals**2 / (1 - self._leverage)))
            # A scale that is fitted makes the plain mean of the squares one.
            uneven = shares - shares.mean() * ("sigma" in self.drawn.values)
            df = 2 / max(uneven**2 @ (2 + self._kurtosis), 1e-12)
            is_clear = special.chdtrc(df, df * by_row) < alarm
            if is_clear or self.overdispersion:
                cause: Cause = "overdispersion" if self.overdispersion else "uneven spread"
                found.append(_Excess(by_row, max(1 / float(shares @ shares) - 1, 1), cause))
        if self.overdispersion:
            df = max((1 - self._leverage).sum(), 1)
            found.append(_Excess(self.overdispersion, df, "overdispersion"))
        for factor, codes in zip(self.design.factors, self.design.codes, strict=True):
            own, sums = np.bincount(codes, shares), np.bincount(codes, influence * self._residuals)
            informed = own > SLIGHT / len(own)
            if (df := informed.sum() - 1) < 1 or len(own) == len(codes):
                continue
            # Cochran's test of whether the groups' own estimates differ, and their variance by
            # DerSimonian and Laird's moments. Few groups give it little power, so a laxer level.
            q, chance = np.sum(sums[informed] ** 2 / own[informed]), max(by_row, 1)
            if special.chdtrc(df, q / chance) < alarm * min(1 + FEW_GROUPS / df, 4):
                between = (q - df * chance) / (1 - own @ own) * self.thinning
                ratio = chance + between * (own @ own)
                found.append(_Excess(float(ratio), int(df), "varies by group", factor.levels.name))
        return found

    @property
    def _has_scale(self) -> bool:
        return "sigma" in self.drawn.values or "dispersion" in self.drawn.values

    @cached_property
    def _is_yes_or_no(self) -> bool:
        return self.design.family == "binomial" and bool(np.max(self._trials) <= 1)

    @property
    def _trials(self) -> Array:
        return np.ones(1) if self.design.trials is None else self.design.trials

    @cached_property
    def _mean(self) -> Array:
        return inverse_link(self.design.family, linear_predictor(self.design, self.drawn.means))

    @cached_property
    def _variance(self) -> Array:
        """Of each row's outcome."""
        design, mean, values = self.design, self._mean, self.drawn.values
        if design.family == "normal":
            sd = np.median(values["sigma"]) if design.se is None else design.se
            return np.asarray(sd**2 * np.ones_like(mean))
        if design.family == "binomial":
            return np.asarray(self._trials * mean * (1 - mean)).clip(min=1e-100)
        return np.maximum(mean + (self._dispersion * mean) ** 2, 1e-100)

    @property
    def _dispersion(self) -> float:
        return float(np.median(self.drawn.values.get("dispersion", 0.0)))

    @cached_property
    def _information(self) -> Array:
        """What each row tells of its linear predictor."""
        if self.design.family == "binomial":
            return self._variance
        return np.asarray((1 if self.design.family == "normal" else self._mean**2) / self._variance)

    @cached_property
    def _kurtosis(self) -> Array:
        """The excess, or a bound on it."""
        if self.design.family == "normal":
            return np.zeros_like(self._mean)
        return np.minimum(1 / self._variance + 6 * self._dispersion**2, 1e4)

    @cached_property
    def _leverage(self) -> Array:
        count = int(np.clip(MOST_CELLS // len(self._mean), 10, len(self.drawn)))
        few = Drawn(self.drawn.first(count))
        parts = (some_rows(self.design, at) for at in few.batches(len(self._mean), MOST_CELLS // 8))
        spread = np.concatenate([linear_predictor(p, few.values).var(0, ddof=1) for p in parts])
        return np.asarray(self._information * spread).clip(max=0.9)

    @cached_property
    def _residuals(self) -> Array:
        """In standard deviations."""
        expected = self._mean * (self._trials if self.design.family == "binomial" else 1)
        residuals = (self.design.response - expected) / np.sqrt(self._variance)
        if "sigma" in self.drawn.values:
            residuals /= np.sqrt(residuals @ residuals / (1 - self._leverage).sum()) or 1
        return np.asarray(residuals)
