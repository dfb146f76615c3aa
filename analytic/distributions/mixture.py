"""Finite mixtures: the marginals of variables whose conditionals are known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from veribayes.analytic.distributions.base import Distribution
from veribayes.analytic.numerics.links import IDENTITY, Link
from veribayes.analytic.numerics.quantiles import solve_quantiles
from veribayes.analytic.numerics.sums import distinct
from veribayes.arrays import Array
from veribayes.parallel import on_threads

BLOCK = 50_000  # components times points evaluated at once


@dataclass(frozen=True, eq=False)
class Mixture(Distribution):
    """An array of mixtures that share their weights.

    Attributes
    ----------
    components
        Takes the positions of some elements, and makes their components as one distribution
        whose parameters are (component, element).
    elements
        Each element's position. Elements with the same distribution may share one, to save work.
    moments
        How many moments exist, for all elements or for each.
    """

    weights: Array
    components: Callable[[Array], Distribution]
    elements: Array
    link: Link = IDENTITY
    moments: Array | int = 2
    error: float = 0.0

    def logpdf(self, x: Array | float) -> Array:
        log_weights = np.log(self.weights)[:, None]
        return self._at(x, lambda parts, x: special.logsumexp(parts.logpdf(x) + log_weights, 0))

    def cdf(self, x: Array | float) -> Array:
        return self._at(x, lambda parts, x: self.weights @ parts.cdf(x)).clip(0, 1)

    def ppf(self, q: Array | float) -> Array:
        elements, q = np.broadcast_arrays(self.elements, q)
        first, same = distinct(elements.ravel(), q.ravel())
        quantiles = self._blockwise(self._solve, elements.ravel()[first], q.ravel()[first])
        return quantiles[same].reshape(q.shape)

    def mean(self) -> Array:
        return np.where(self.moments >= 1, self._moments[0], self.absent_mean)

    def var(self) -> Array:
        return np.where(self.moments >= 2, self._moments[1], np.inf)

    @cached_property
    def _moments(self) -> Array:
        def moments(elements: Array) -> Array:
            parts = self.components(elements)
            means = parts.mean()
            mean = means[0] + self.weights @ (means - means[0])
            return np.stack([mean, self.weights @ (parts.var() + (means - mean) ** 2)])

        elements, position = np.unique(self.elements, return_inverse=True)
        return self._blockwise(moments, elements)[:, position]

    def _solve(self, elements: Array, q: Array) -> Array:
        every = self.components(elements)

        def cdf_and_density(at: Array, y: Array) -> tuple[Array, Array]:
            parts = every if len(at) == len(elements) else self.components(elements[at])
            x = self.link.inverse(y)
            densities = np.exp(parts.logpdf(x) + self.link.log_slope(y))
            return self.weights @ parts.cdf(x), self.weights @ densities

        _, centre, width = np.broadcast_arrays(q, *rough_bulk(self.weights, every))
        return self.link.inverse(
            solve_quantiles(cdf_and_density, q, centre, width, self.link.limits)
        )

    def _at(self, x: Array | float, function: Callable[[Distribution, Array], Array]) -> Array:
        elements, x = np.broadcast_arrays(self.elements, x)
        values = self._blockwise(
            lambda elements, x: function(self.components(elements), x), elements.ravel(), x.ravel()
        )
        return values.reshape(x.shape)

    def _blockwise(self, function: Callable[..., Array], *arrays: Array) -> Array:
        size = max(BLOCK // len(self.weights), 1)
        blocks = [[a[at : at + size] for a in arrays] for at in range(0, len(arrays[0]), size)]
        if not blocks:
            return np.empty(0)
        return np.concatenate(list(on_threads(lambda block: function(*block), blocks)), -1)


def rough_bulk(weights: Array, parts: Distribution) -> tuple[Array, Array]:
    """A mixture's centre and width on the link's scale, little moved by very wide components."""
    centres, widths = parts.bulk()
    typical = np.exp(weights @ np.log(widths))
    pull = weights[:, None] / np.maximum(widths / typical, 1)
    centre = (pull * centres).sum(0) / pull.sum(0)
    variances = widths**2 + (centres - centre) ** 2
    cap = 10 * np.exp(weights @ np.log(variances))
    return centre, np.sqrt(weights @ np.minimum(variances, cap))
