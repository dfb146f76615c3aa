"""A number for each user, reduced to sums, and from those the posterior of each arm's mean.

Nothing is assumed of the outcome's distribution. A mean's likelihood comes from its variance, and
the care is in that: an arm that has missed the rare large values looks both low and precise.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from veribayes.analytic.distributions import Distribution, Gamma, StudentT
from veribayes.arrays import Array

SKEWED = 0.5  # the sd over the mean, above which amounts that cannot be negative get a Gamma


class Sums(NamedTuple):
    """For each arm, sums of y (the outcome less an origin) and x (the covariate less its mean)."""

    n: Array
    y: Array
    y2: Array
    y3: Array
    y4: Array
    x: Array
    x2: Array
    xy: Array

    def squares(self) -> tuple[Array, Array, Array]:
        """The sums of squares and products about each arm's own means: yy, xx and xy."""
        n, y, x = np.maximum(self.n, 1), self.y, self.x
        yy = self.y2 - y**2 / n
        return np.where(yy > 1e-12 * self.y2, yy, 0), self.x2 - x**2 / n, self.xy - x * y / n

    def residual_squares(self, slope: float) -> Array:
        """Those of y less `slope` times x."""
        yy, xx, xy = self.squares()
        return np.maximum(yy - 2 * slope * xy + slope**2 * xx, 1e-12 * yy)


@dataclass(frozen=True, eq=False)
class Metric:
    """An outcome's `sums` about `origin`, and whether it is never negative, or always 0 or 1."""

    sums: Sums
    origin: float
    nonnegative: bool
    binary: bool

    @property
    def observed(self) -> Array:
        """Each arm's plain mean."""
        return self.origin + self.sums.y / self.sums.n

    @cached_property
    def slope(self) -> float:
        """Of the outcome on the covariate, within arms."""
        _, xx, xy = self.sums.squares()
        return float(xy.sum() / xx.sum()) if xx.sum() > 1e-12 * self.sums.x2.sum() else 0.0

    @property
    def means(self) -> Array:
        """What each arm's mean would be with the average covariate of all arms (CUPED)."""
        x, n = self.sums.x, self.sums.n
        return np.asarray(self.observed - self.slope * (x / n - x.sum() / n.sum()))

    @property
    def df(self) -> Array:
        """Of each arm. They share the cost of a slope."""
        n = self.sums.n
        return np.asarray(n - 1 - (1 / len(n) if self.slope else 0))

    @cached_property
    def variances(self) -> Array:
        """Of a user's outcome in each arm, beyond what the covariate foretells."""
        return self.sums.residual_squares(self.slope) / self.df

    @property
    def explained(self) -> float:
        """The share of the variance that the covariate takes away."""
        return 1 - float(self.variances @ self.df / self.sums.squares()[0].sum())

    @property
    def imbalance(self) -> float:
        """The p-value of the F test that the covariate has one mean in all arms."""
        if not self.slope:
            return 1.0
        x, n = self.sums.x, self.sums.n
        between = n @ (x / n - x.sum() / n.sum()) ** 2 / (len(n) - 1)
        within = self.sums.squares()[1].sum() / (n - 1).sum()
        return float(special.fdtrc(len(n) - 1, (n - 1).sum(), between / within))

    @property
    def is_skewed(self) -> bool:
        n = self.sums.n
        spread = np.sqrt(self.sums.squares()[0].sum() / n.sum())
        return self.nonnegative and bool(spread > SKEWED * (self.observed @ n) / n.sum())

    @cached_property
    def posteriors(self) -> list[Distribution]:
        """Of each arm's mean: Gamma for skewed amounts, and otherwise Student's t."""
        n, means, variances = self.sums.n, self.means, self.variances
        if not self.is_skewed:
            variances = self._cautious(variances, variances @ self.df / self.df.sum())
            errors = np.sqrt(np.maximum(variances, 1e-6 * variances.max()) / n)
            return [StudentT(*row) for row in zip(self.df, means, errors, strict=True)]
        # Amounts are taken as events of some size: the variance over the mean.
        means, pooled = np.maximum(means, 0), self.observed @ n / n.sum()
        pooled_size = variances @ self.df / self.df.sum() / pooled
        has_events = (self.observed > 1e-9 * pooled) & (variances > 0)
        sizes = np.full(len(n), pooled_size)
        sizes[has_events] = variances[has_events] / self.observed[has_events]
        sizes = self._cautious(sizes, pooled_size)
        # Few events measure their size poorly: each has two degrees of freedom, as in a χ² sum.
        df = np.minimum(self.df, 2 * n.sum() * pooled / pooled_size + 2)
        sizes *= (special.stdtrit(df, 0.975) / special.ndtri(0.975)) ** 2
        events = n * means / sizes
        # As for rates, the prior counts as one event, and has its median at the pooled mean.
        centre = max(pooled, ((events - 1 - np.sqrt(events)) * sizes / n).max())
        return [Gamma(*row) for row in zip(events + 1, n / sizes + 2 / 3 / centre, strict=True)]

    def _cautious(self, own: Array, pooled: float) -> Array:
        """Spreads raised towards the `pooled` one, which counts for more the heavier the tails."""
        weight = self._excess_kurtosis
        return np.asarray(np.maximum(own, (self.df * own + weight * pooled) / (self.df + weight)))

    @property
    def _excess_kurtosis(self) -> float:
        """The largest among the arms: about how many users it takes to see the spread once."""
        n, y, y2, y3, y4, *_ = self.sums
        with np.errstate(all="ignore"):
            mean = y / n
            fourth = y4 - 4 * mean * y3 + 6 * mean**2 * y2 - 3 * n * mean**4
            kurtosis = np.fmin(n * fourth / self.sums.squares()[0] ** 2, n)
        return float(np.max(kurtosis - 3, initial=0, where=self.sums.squares()[0] > 0))
