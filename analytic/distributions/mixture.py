"""Finite mixtures: the marginals of variables whose conditionals are known."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from veribayes.analytic.distributions.continuous import Distribution
from veribayes.analytic.numerics.links import IDENTITY, Link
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
    moments: Any = 2
    error: float = 0.0

    def logpdf(self, x: Any) -> Any:
        log_weights = np.log(self.weights)[:, None]
        return self._at(x, lambda parts, x: special.logsumexp(parts.logpdf(x) + log_weights, 0))

    def cdf(self, x: Any) -> Any:
        return self._at(x, lambda parts, x: self.weights @ parts.cdf(x)).clip(0, 1)

    def ppf(self, q: Any) -> Any:
        elements, q = np.broadcast_arrays(self.elements, q)
        tasks, task = np.unique(elements + 1j * q, return_inverse=True)
        quantiles = self._blockwise(self._solve, tasks.real.astype(int), tasks.imag)
        return quantiles[task].reshape(q.shape)

    def mean(self) -> Any:
        absent = np.nan if self.support[0] == -np.inf else np.inf
        return np.where(self.moments >= 1, self._moments[0], absent)

    def var(self) -> Any:
        return np.where(self.moments >= 2, self._moments[1], np.inf)

    @cached_property
    def _moments(self) -> Array:
        def moments(elements: Array) -> Array:
            parts = self.components(elements)
            means = parts.mean()
            mean = means[0] + self.weights @ (means - means[0])
            return np.stack([mean, self.weights @ (parts.var() + (means - mean) ** 2)])

        distinct, position = np.unique(self.elements, return_inverse=True)
        return self._blockwise(moments, distinct)[:, position]

    def _solve(self, elements: Array, q: Array) -> Array:
        """Quantiles by Newton's method on the normal score, which is nearly linear in the link."""
        bulk = rough_bulk(self.weights, self.components(elements))
        centre, width, _ = np.broadcast_arrays(*bulk, q)
        score = special.ndtri(q)
        u = score.copy()  # the link is centre + width * 4 sinh(u / 4)
        low, high = np.full_like(u, -np.inf), np.full_like(u, np.inf)
        at = np.flatnonzero(np.isfinite(score))
        with np.errstate(all="ignore"):
            for step in range(120):
                if not at.size:
                    break
                parts, now = self.components(elements[at]), u[at]
                y = centre[at] + width[at] * 4 * np.sinh(now / 4)
                x = self.link.inverse(y)
                z = special.ndtri((self.weights @ parts.cdf(x)).clip(0, 1))
                density = self.weights @ np.exp(parts.logpdf(x) + self.link.log_slope(y))
                slope = (
                    density * width[at] * np.cosh(now / 4) * np.sqrt(2 * np.pi) * np.exp(z * z / 2)
                )
                gap = score[at] - z
                low[at], high[at] = (
                    np.where(gap > 0, now, low[at]),
                    np.where(gap > 0, high[at], now),
                )
                newton = now + np.clip(gap / slope, -8, 8)
                halved = np.clip((low[at] + high[at]) / 2, now - 8, now + 8)
                trusted = (newton >= low[at]) & (newton <= high[at]) & np.isfinite(slope)
                trusted &= step < 8 or step % 2 == 0  # halve the bracket if Newton dawdles
                u[at] = np.where(trusted, newton, halved)
                at = at[~(trusted & (np.abs(gap) < 1e-4)) & (high[at] - low[at] > 1e-10)]
            return np.asarray(self.link.inverse(centre + width * 4 * np.sinh(u / 4)))

    def _at(self, x: Any, function: Callable[[Distribution, Array], Array]) -> Array:
        elements, x = np.broadcast_arrays(self.elements, x)
        values = self._blockwise(
            lambda elements, x: function(self.components(elements), x), elements.ravel(), x.ravel()
        )
        return values.reshape(x.shape)

    def _blockwise(self, function: Callable[..., Array], *arrays: Array) -> Array:
        size = max(BLOCK // len(self.weights), 1)
        blocks = [[a[at : at + size] for a in arrays] for at in range(0, len(arrays[0]), size)]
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
