"""Empirical Bayes for counts with no assumed shape of prior."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike
from scipy import special

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.display.blocks import Block, Table
from veribayes.display.result import Plot, Result
from veribayes.errors import InputError

MAX_DISTINCT = 5000
MAX_COUNT = 1e9
GRID_POINTS = 2000
TOLERANCE = 1e-7


@dataclass(frozen=True)
class NonparametricPrior:
    """The distribution of Poisson rates under which the counts are most likely.

    It puts `weights` on a few `rates`. No distribution on its grid of rates has a log likelihood
    more than `gap` above `log_likelihood`.
    """

    rates: Array
    weights: Array
    log_likelihood: float
    gap: float

    def posterior_mean(self, counts: ArrayLike) -> Array:
        """The expected rate of a unit with each of these counts."""
        seen = inputs.Columns(counts=counts).counts("counts")
        distinct, back = np.unique(seen, return_inverse=True)
        if not self.rates.any():
            return np.zeros(len(seen))
        log_joint = np.log(self.weights) - special.kl_div(distinct[:, None], self.rates)
        return np.asarray(special.softmax(log_joint, axis=1) @ self.rates)[back]


@dataclass(frozen=True, repr=False)
class Robbins(Result):
    """The rate to expect of a unit with each count. Arrays follow the order of `values`.

    `estimate` is Robbins' formula and `se` its standard error. Both are NaN where no unit has the
    count or the next one. `smoothed` is defined everywhere and never falls as the count rises.
    """

    values: Array
    frequencies: Array
    estimate: Array
    se: Array
    dropped: int = 0

    @cached_property
    def prior(self) -> NonparametricPrior:
        """The nonparametric maximum-likelihood prior."""
        seen = self.table_of_counts[self.table_of_counts > 0]
        return _most_likely_prior(seen.index.to_numpy(), seen.to_numpy())

    @cached_property
    def smoothed(self) -> Array:
        """The posterior mean under `prior`."""
        return self.prior.posterior_mean(self.values)

    @cached_property
    def table_of_counts(self) -> pd.Series:
        """How many units have each distinct count."""
        return _tally(self.values, self.frequencies)

    @property
    def table(self) -> pd.DataFrame:
        """One row for each distinct count."""
        counts, first = np.unique(self.values, return_index=True)
        units = self.table_of_counts.to_numpy()
        columns = {name: getattr(self, name)[first] for name in ["estimate", "se", "smoothed"]}
        return pd.DataFrame({"count": counts.astype(int), "units": units.astype(int)} | columns)

    @property
    def title(self) -> str:
        return f"Expected rates from the counts of {self.frequencies.sum():,.0f} units"

    def blocks(self) -> list[Block]:
        table = self.table
        return [
            f"A unit with a count of {table['count'][0]:,} can expect {table.smoothed[0]:.3g} "
            "next time. Prefer the smoothed column: Robbins' raw estimate is erratic where units "
            "are few, and has no value where the next count was never seen.",
            Table("Expected rate by count", table),
        ]

    def details(self) -> list[Block]:
        prior = pd.DataFrame({"rate": self.prior.rates, "weight": self.prior.weights})
        return [Table("The most likely prior: trust its averages, not its lumps", prior)]

    def main_table(self) -> pd.DataFrame:
        return self.table

    def to_dict(self) -> dict[str, object]:
        return {"prior": vars(self.prior), "dropped": self.dropped, "summary": self.table}

    def plot(self) -> Plot:
        """Both estimates against the count."""
        from veribayes.analytic.plots.shrinkage import plot_expected_rates

        return plot_expected_rates(self.title, self.table)


def robbins(
    values: ArrayLike, frequencies: ArrayLike | None = None, *, missing: inputs.Missing = "raise"
) -> Robbins:
    """Estimate each unit's Poisson rate from its count and the counts of all the others.

    Robbins' formula is E(rate | x) = (x + 1) n(x + 1) / n(x), where n(x) units have count x. All
    units must have had the same exposure, and those with a count of zero must be included.

    Parameters
    ----------
    values
        Counts: one for each unit, or the distinct ones. At most 5,000 may be distinct.
    frequencies
        How many units have each of `values`. By default, one.
    missing
        "drop" leaves out rows with a missing value.

    Examples
    --------
    >>> claims = robbins(range(8), [7840, 1317, 239, 42, 14, 4, 4, 1])
    >>> claims.estimate.round(2)
    array([0.17, 0.36, 0.53, 1.33, 1.43, 6.  , 1.75,  nan])
    >>> claims.smoothed[4:6].round(1)
    array([2.2, 2.5])
    """
    data = inputs.Columns(missing, values=values, frequencies=frequencies)
    counts = data.counts("values")
    data.require("values", counts <= MAX_COUNT, f"be at most {MAX_COUNT:g}")
    units = np.ones(len(data)) if frequencies is None else data.counts("frequencies")
    if not units.any():
        raise InputError("frequencies are all zero, so there are no units to learn from.")
    tally = _tally(counts, units)
    if len(tally) > MAX_DISTINCT:
        raise InputError(
            f"values has {len(tally):,} distinct counts, past the limit of {MAX_DISTINCT:,}. "
            "Robbins' formula needs counts that recur; fit a Gamma prior instead."
        )
    seen = tally[tally > 0]
    here, above = (seen.reindex(counts + step).to_numpy() for step in (0, 1))
    estimate = (counts + 1) * above / here
    return Robbins(counts, units, estimate, estimate * np.sqrt(1 / here + 1 / above), data.dropped)


def _tally(counts: Array, units: Array) -> pd.Series:
    return pd.Series(units).groupby(counts).sum()


def _grid(counts: Array) -> Array:
    """Rates near the counts, even on the square-root scale, where a count's error is one half."""
    roots, step = np.sqrt(counts), 0.002
    while True:
        reach = np.arange(-np.ceil(1.5 / step), np.ceil(1.5 / step) + 1)
        ticks = np.unique(np.unique(np.round(roots / step))[:, None] + reach)
        if len(ticks) <= GRID_POINTS or step > 0.2:
            return np.unique(np.clip((step * ticks.clip(0)) ** 2, counts[0], counts[-1]))
        step *= 1.5


def _most_likely_prior(counts: Array, units: Array) -> NonparametricPrior:
    """Wang's constrained Newton method: add the rates that would help most, then reweigh all."""
    grid, share = _grid(counts), units / units.sum()
    roots = np.sqrt(grid)
    # Beyond 12 standard errors a rate cannot have produced a count.
    first, last = np.searchsorted(roots, np.sqrt(counts) + np.array([[-6], [6]]))
    rows = np.repeat(np.arange(len(counts)), last - first)
    columns = np.concatenate([np.arange(*span) for span in zip(first, last, strict=True)])
    entries = np.exp(-special.kl_div(counts[rows], grid[columns]))  # P(count | rate), over its best
    kernel = scipy.sparse.csc_array((entries, (rows, columns)), shape=(len(counts), len(grid)))
    nearest = np.searchsorted(roots, np.round(np.sqrt(counts))).clip(max=len(grid) - 1)
    nearest = np.maximum(nearest, first).clip(max=last - 1)
    weights = np.bincount(nearest, share, len(grid))
    for _ in range(200):
        marginal = kernel @ weights
        gradient = kernel.T @ (share / marginal)
        if gradient.max() < 1 + TOLERANCE:
            break
        padded = np.pad(gradient, 1)
        peaks = (gradient > 1) & (gradient >= padded[:-2]) & (gradient >= padded[2:])
        active = np.flatnonzero(peaks | (weights > 0))
        # This least-squares problem is the Newton step, and needs no constraint on the sum.
        scaled = np.sqrt(share)[:, None] * (kernel[:, active].toarray() / marginal[:, None] - 2)
        system = np.vstack([scaled, np.ones(len(active))])
        wanted = np.append(np.zeros(len(counts)), 1)
        solution = scipy.optimize.nnls(system, wanted, maxiter=50 * len(active))[0]
        step = -weights
        step[active] += solution / solution.sum()
        change = (kernel @ step) / marginal
        size = 1.0
        while size > 1e-9 and (size * change.min() < -0.9 or share @ np.log1p(size * change) < 0):
            size /= 2
        weights = weights + size * step
    marginal, kept = kernel @ weights, weights > 1e-14 * share.min()
    best = special.xlogy(counts, counts) - counts - special.gammaln(counts + 1)
    gap = units.sum() * max(np.max(kernel.T @ (share / marginal)) - 1, 0)
    log_likelihood = units @ (np.log(marginal) + best)
    return NonparametricPrior(grid[kept], weights[kept], float(log_likelihood), float(gap))
