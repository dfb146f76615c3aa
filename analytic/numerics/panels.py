"""Integration on panels: a line is cut at some edges, and each piece gets a Gauss-Legendre rule.

Whoever knows the integrand places the edges. `density.refine` does it for any smooth density.
"""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from veribayes.arrays import Array


@cache
def legendre(order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    return (nodes + 1) / 2, weights / 2


def panels(edges: Array, order: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights between neighbouring edges, along the last axis."""
    nodes, weights = legendre(order)
    starts, widths = edges[..., :-1, None], np.diff(edges)[..., None]
    shape = (*edges.shape[:-1], -1)
    return np.reshape(starts + widths * nodes, shape), np.reshape(widths * weights, shape)


def polynomials(u: Array, count: int) -> Array:
    """The first Chebyshev polynomials at `u`, along a new last axis."""
    # The recurrence is slower to start, and quicker per point: far quicker in extended precision.
    if u.size > 200 or u.dtype == np.longdouble:
        return chebyshev.chebvander(u, count - 1)
    return np.cos(np.arccos(u)[..., None] * np.arange(count))


def locate(edges: Array, z: Array) -> tuple[Array, Array]:
    """The panel of each point, and its place there from -1 to 1."""
    panel = np.searchsorted(edges[1:-1], z)
    return panel, np.clip(2 * (z - edges[panel]) / np.diff(edges)[panel] - 1, -1, 1)


def evaluate(edges: Array, series: Array, row: Array | int, z: Array) -> Array:
    """Piecewise polynomials, from their Chebyshev series (row, panel, term)."""
    panel, u = locate(edges, z)
    return np.einsum("...k,...k", series[row, panel], polynomials(u, series.shape[-1]))


class Operators(NamedTuple):
    """Matrices that act on a function's values at the Gauss nodes of [-1, 1]."""

    to_series: Array
    to_integral: Array  # the series of the integral from -1
    to_cumulative: Array  # that integral at the nodes


@cache
def operators(order: int) -> Operators:
    basis = chebyshev.chebvander(2 * legendre(order)[0] - 1, order)
    to_series = np.linalg.inv(basis[:, :-1]).T
    to_integral = chebyshev.chebint(to_series, lbnd=-1, axis=1)
    return Operators(to_series, to_integral, to_integral @ basis.T)


class Tabulated:
    """Rows of densities, given up to a factor by their heights (row, node) at `panels`' nodes."""

    def __init__(self, edges: Array, heights: Array) -> None:
        self.edges, self.order = edges, heights.shape[1] // (len(edges) - 1)
        self.nodes, self.weights = panels(edges, self.order)
        self.total = heights @ self.weights
        self.density = heights / self.total[:, None]

    def cdf(self, row: Array | int, z: Array) -> Array:
        return evaluate(self.edges, self._cdf_series, row, z).clip(0, 1)

    def cdf_at_nodes(self) -> Array:
        within = self._by_panel @ operators(self.order).to_cumulative
        return np.reshape(self._below[..., None] + within, self.density.shape)

    def ppf(self, row: Array, q: Array | float) -> Array:
        """By Newton's method, between the two nodes that enclose each quantile."""
        row, q = np.broadcast_arrays(row, q)
        to_series, to_integral, to_cumulative = operators(self.order)
        panel = (self._below[row, 1:] < q[..., None]).sum(-1)
        heights, wanted = self._by_panel[row, panel], q - self._below[row, panel]
        passed = (heights @ to_cumulative < wanted[..., None]).sum(-1)
        nodes = np.concatenate([[-1], 2 * legendre(self.order)[0] - 1, [1]])
        low, high = nodes[passed], nodes[passed + 1]
        integral, density = heights @ to_integral, heights @ to_series
        u = (low + high) / 2
        for _ in range(5):
            basis = polynomials(u, self.order + 1)
            slope = np.maximum((density * basis[..., :-1]).sum(-1), 1e-300)
            u = np.clip(u - ((integral * basis).sum(-1) - wanted) / slope, low, high)
        return self.edges[panel] + np.diff(self.edges)[panel] * (u + 1) / 2

    @cached_property
    def _by_panel(self) -> Array:
        """The density (row, panel, node) of the place in a panel, which runs from -1 to 1."""
        by_panel = self.density.reshape(len(self.density), -1, self.order)
        return by_panel * (np.diff(self.edges)[:, None] / 2)

    @cached_property
    def _below(self) -> Array:
        """The probability below each panel."""
        masses = self._by_panel @ (2 * legendre(self.order)[1])
        return np.cumsum(masses, axis=1) - masses

    @cached_property
    def _cdf_series(self) -> Array:
        series = self._by_panel @ operators(self.order).to_integral
        series[..., 0] += self._below
        return series
