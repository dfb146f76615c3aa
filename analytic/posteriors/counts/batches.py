"""Rows of counts in the arms of an experiment, and how much they vary beyond binomial chance."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import special

from veribayes.analytic.posteriors.counts.dispersion import design_effect
from veribayes.arrays import Array

RAMP_LEVEL = 0.001  # of the test that the split is the same in every period


@dataclass(frozen=True, eq=False)
class Batches:
    """Each row's successes and trials, with the positions of its arm and, if known, its period."""

    successes: Array
    trials: Array
    arm: Array
    period: Array | None = None

    def totals(self, weights: Array | float = 1.0) -> tuple[Array, Array]:
        """Each arm's successes and trials."""
        return (
            np.bincount(self.arm, weights * self.successes),
            np.bincount(self.arm, weights * self.trials),
        )

    @property
    def assigned(self) -> Array:
        """How many users each arm got: its rows, if they are many and small, or else its trials."""
        rows = np.bincount(self.arm)
        if self.period is None and rows.min() > max(self.trials.mean(), 100):
            return rows
        return self.totals()[1]

    @property
    def is_paired(self) -> bool:
        """Whether the arms ran side by side in two periods or more."""
        return self._table is not None

    @cached_property
    def is_ramped(self) -> bool:
        """Whether the arms' shares of the trials changed from period to period."""
        if self._table is None:
            return False
        trials = self._table[1][self._table[1].any(axis=1)]
        expected = np.outer(trials.sum(axis=1), trials.sum(axis=0) / trials.sum())
        statistic = ((trials - expected) ** 2 / expected).sum()
        df = (trials.shape[0] - 1) * (trials.shape[1] - 1)
        return bool(special.chdtrc(df, statistic) < RAMP_LEVEL)

    @cached_property
    def weights(self) -> Array | float:
        """Of the rows: 1, unless the split changed, which would mix up arms and periods.

        Each period then counts the same in every arm (Mantel and Haenszel's weights), and an arm's
        weighted trials are its effective sample size.
        """
        if self._table is None or not self.is_ramped:
            return 1.0
        return _period_weights(self._table[1])[self.period, self.arm]

    @cached_property
    def design_effect(self) -> float:
        """What the counts must be divided by, as the rows may vary more than chance allows."""
        if self.trials.max() <= 1 and self._table is None:
            return 1.0
        if self._table is None or self.period is None:
            return _within(self.successes, self.trials, self.arm)
        successes, trials = self._table
        weights = _period_weights(trials) if self.is_ramped else trials.all(axis=1)[:, None]
        cell = self.period.astype(int) * trials.shape[1] + self.arm
        return max(
            _between_periods(weights * successes, weights * trials),
            _within(self.successes, self.trials, cell),
        )

    @cached_property
    def _table(self) -> tuple[Array, Array] | None:
        """Successes and trials by period and arm, if the periods pair the arms."""
        if self.period is None:
            return None
        shape = int(self.period.max()) + 1, int(self.arm.max()) + 1
        if shape[0] * shape[1] > 2 * len(self.arm) - 1:  # most periods lack an arm
            return None
        cell = np.ravel_multi_index((self.period, self.arm), shape)
        successes, trials = (
            np.bincount(cell, counts, shape[0] * shape[1]).reshape(shape)
            for counts in (self.successes, self.trials)
        )
        return (successes, trials) if trials.all(axis=1).sum() >= 2 else None


def in_time_order(periods: pd.Index) -> Array:
    """Each period's rank: by number or ISO date if all are such, or else as they come."""
    if periods.dtype.kind in "iufM":
        return periods.argsort().argsort()
    text = periods.astype(str)
    word = text[0].rstrip("0123456789")  # as in "week 3"
    numbered = text.str.removeprefix(word).where(text.str.fullmatch(re.escape(word) + r"\d+"))
    for times in (
        pd.to_numeric(numbered, errors="coerce"),
        pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True),
    ):
        if not times.hasnans and times.is_unique:
            return times.argsort().argsort()
    return np.arange(len(periods))


def _period_weights(trials: Array) -> Array:
    """For each period and arm. A period that lacks an arm has no weight."""
    sizes = np.maximum(trials, 1)
    common = trials.all(axis=1, keepdims=True) / (1 / sizes).mean(axis=1, keepdims=True)
    weights = common / sizes
    return weights * common.sum() / (common * weights).sum(axis=0)


def _within(successes: Array, trials: Array, group: Array) -> float:
    """The design effect of groups of rows: their totals' variance, over the binomial one."""
    hits, size = np.bincount(group, successes), np.maximum(np.bincount(group, trials), 1)
    rate, rest = hits / size, 1 - trials / size[group]
    squares = (successes - trials * rate[group]) ** 2 / np.where(rest > 0, rest, 1)
    binomial = hits * (1 - rate)
    telling = (binomial > 0) & (np.bincount(group, trials > 1) > 0)
    df = size[telling] ** 2 / np.bincount(group, trials**2)[telling] - 1
    if not df.sum() > 0:
        return 1.0
    ratio = np.average(np.bincount(group, squares)[telling] / binomial[telling], weights=df)
    return design_effect(ratio, df.sum(), binomial[telling].sum() / (df + 1).sum())


def _between_periods(successes: Array, trials: Array) -> float:
    """The same for arms, after taking out what they have in common in each period."""
    successes, trials = successes[trials.all(axis=1)], trials[trials.all(axis=1)]
    size, period_size = trials.sum(axis=0), trials.sum(axis=1, keepdims=True)
    rate = successes.sum(axis=0) / size
    excess = successes - trials * rate
    residuals = excess - trials * excess.sum(axis=1, keepdims=True) / period_size
    variance = (residuals**2 / (1 - trials / size) / (1 - trials / period_size)).sum(axis=0)
    # An arm's residuals take in the other arms' noise, so all are measured by the pooled rate.
    pooled = successes.sum() / size.sum()
    binomial = np.maximum(size * pooled * (1 - pooled), 1e-300)
    periods = size**2 / (trials**2).sum(axis=0)
    df = (periods - 1) * (1 - 1 / len(size))
    ratio = np.average(variance / binomial, weights=df)
    return design_effect(ratio, df.sum(), binomial.sum() / periods.sum())
