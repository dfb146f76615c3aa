"""The interface of a distribution."""

from abc import ABC, abstractmethod

import numpy as np

from veribayes.analytic.numerics.links import IDENTITY, Link
from veribayes.analytic.numerics.quantiles import solve_quantiles
from veribayes.arrays import Array

type Shape = tuple[int, ...]


class Distribution(ABC):
    """What every exact marginal, conditional and predictive distribution offers."""

    link: Link = IDENTITY
    discrete: bool = False
    atom: float | None = None  # the one point mass of an otherwise continuous distribution
    error: float = 0.0  # the estimated error of the CDF

    @property
    def support(self) -> tuple[float, float]:
        return self.link.support

    @property
    def absent_mean(self) -> float:
        """What stands for a mean that does not exist."""
        return np.nan if self.support[0] == -np.inf else np.inf

    @abstractmethod
    def logpdf(self, x: Array | float) -> Array:
        """The log density, or the log probability if the distribution is discrete."""

    @abstractmethod
    def cdf(self, x: Array | float) -> Array: ...

    @abstractmethod
    def mean(self) -> Array:
        """Infinite or NaN where the mean does not exist."""

    @abstractmethod
    def var(self) -> Array:
        """Infinite where the variance does not exist."""

    def ppf(self, q: Array | float) -> Array:
        """The quantiles. By default they are solved for, starting from `bulk`."""
        q, centre, width = np.broadcast_arrays(q, *self.bulk())
        y = centre.astype(float)

        def cdf_and_density(at: Array, points: Array) -> tuple[Array, Array]:
            y.flat[at] = points
            x = self.link.inverse(y)
            return self.cdf(x).flat[at], np.exp(self.logpdf(x) + self.link.log_slope(y)).flat[at]

        found = solve_quantiles(
            cdf_and_density, q.ravel(), centre.ravel(), width.ravel(), tolerance=1e-6
        )
        return self.link.inverse(found.reshape(q.shape))

    def sample(self, rng: np.random.Generator, shape: Shape) -> Array:
        """Independent draws. `shape` ends in the shape of the parameters."""
        return self.ppf(rng.random(shape))

    def bulk(self) -> tuple[Array, Array]:
        """A rough centre and width on the link's scale. A subclass defines this or `ppf`."""
        lower, upper = (self.link.to_line(self.ppf(q)) for q in (0.16, 0.84))
        return (upper + lower) / 2, (upper - lower) / 2
