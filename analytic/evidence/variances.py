"""Whether two normal samples may be given one variance, and Welch's error if they may not."""

import math

from scipy import special

from veribayes.analytic.sufficient import SufficientStatistics
from veribayes.arrays import Array

TOLERATED_WIDTH = 1.1  # of a 95% interval, as a ratio
TOLERATED_SPREAD = 1.2  # of the standard deviations, as a ratio
LEVEL = 0.05  # of the F test
HEAVY_TAILS = 3  # its degrees of freedom are divided by this, as an excess kurtosis of 4 requires


def sample_variances(samples: SufficientStatistics) -> Array:
    """Each sample's variance. That of a constant one is a millionth of the other's, not zero."""
    variances: Array = samples.squares / (samples.n - 1)
    return variances.clip(1e-6 * variances.max())


def welch(squared_errors: Array, df: Array) -> tuple[Array, Array]:
    """The standard error and Satterthwaite's degrees of freedom of a sum along the first axis."""
    total = squared_errors.sum(axis=0)
    return total**0.5, 1 / ((squared_errors / total) ** 2 / df).sum(axis=0)


def variances_differ(samples: SufficientStatistics) -> bool:
    """Whether one variance for two samples would mislead about the difference of their means.

    It would if the spreads differ, and Welch's interval is a tenth wider than the pooled one. A
    narrower one may be luck, above all in a small skewed sample, so it takes an F test as well.

    >>> import numpy as np
    >>> squares = 3 * np.array([2.2, 0.2]) ** 2
    >>> variances_differ(SufficientStatistics(np.array([4, 4]), np.zeros(2), squares))
    True
    """
    n = samples.n
    if len(n) != 2 or n.min() < 2 or not samples.squares.any():
        return False
    variances = sample_variances(samples)
    if variances.max() < TOLERATED_SPREAD**2 * variances.min():
        return False
    error, df = welch(variances / n, n - 1)
    pooled = math.sqrt(samples.squares.sum() / (n.sum() - 2) * (1 / n).sum())
    width = error * special.stdtrit(df, 0.975) / (pooled * special.stdtrit(n.sum() - 2, 0.975))
    below = special.fdtr(*(n - 1) / HEAVY_TAILS, variances[0] / variances[1])
    unequal = 2 * min(below, 1 - below) < LEVEL
    return bool(width > TOLERATED_WIDTH or (unequal and width < 1 / TOLERATED_WIDTH))
