"""The likelihood of counts with the largest factor's effects integrated out, group by group.

Each group's integral is a lattice rule with a random shift, placed by the normal approximation.
The shift makes it unbiased however coarse it is, and a node chosen by its weight is then a
properly weighted draw of the group's effects.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from veribayes.analytic.mixed.algebra.cholesky import U
from veribayes.analytic.mixed.algebra.compiled import compiled
from veribayes.analytic.mixed.algebra.system import inverse_roots
from veribayes.analytic.mixed.counts.approximation import Approximation
from veribayes.analytic.mixed.counts.cumulants import cumulant
from veribayes.arrays import Array


@dataclass(frozen=True, eq=False)
class Lattice:
    """A rule of `nodes` points, carried to the line by a logistic distribution of some `width`."""

    approximation: Approximation
    nodes: int
    width: float

    @cached_property
    def span(self) -> slice:
        """The largest factor's terms."""
        layout = self.approximation.system.layout
        return next(span for span in layout.spans if layout.places[span.start][0] == 0)

    @cached_property
    def places(self) -> Array:
        """Of its effects, as (level, term). They come first among the unknowns."""
        return np.column_stack(self.approximation.system.layout.places[self.span])

    def integrate(
        self,
        dispersion: Array,
        roots: Array,
        factors: Array,
        unknowns: Array,
        uniforms: Array,
        rng: np.random.Generator,
    ) -> tuple[Array, Array]:
        """For each point, the log density of the data and the other unknowns, and a draw.

        `unknowns` holds the centres of the rule where this factor's effects belong. `uniforms`,
        shaped (level, point), choose the nodes that are drawn.
        """
        counts, system = self.approximation.counts, self.approximation.system
        (levels, terms), points = self.places.shape, len(unknowns)
        # Arrays are (level, term, node, point), so that the rows gather whole blocks.
        cells = rng.random((levels, terms, 1, points)) + _rule(self.nodes, terms)[..., None]
        cells -= cells >= 1
        left, right = np.log(cells + 1e-15), np.log(1 - cells)
        shifts, logs = self.width * (left - right), (np.log(self.width) - left - right).sum(1)
        diagonal = system.pattern.diagonal[self.places]
        for k in reversed(range(terms)):  # by the inverse of each group's block of the factor
            for later in range(k + 1, terms):
                shifts[:, k] -= factors.T[diagonal[:, k] + later - k, None] * shifts[:, later]
            shifts[:, k] /= factors.T[diagonal[:, k], None]
        effects = unknowns.T[self.places, None] + shifts
        inverses = inverse_roots(roots[:, self.span, self.span])
        for k in range(terms):
            logs -= sum(inverses[:, k, j] * effects[:, j] for j in range(k + 1)) ** 2 / 2

        places, columns = (each[self.span] for each in self.approximation.terms)
        _add_rows(
            logs.reshape(levels, -1),
            shifts.reshape(levels, terms, -1),
            self.approximation.predictors(unknowns),
            places[0] // terms,
            columns,
            counts.is_poisson,
            counts.design.response,
            counts.weights,
            *counts.by_dispersion(np.tile(dispersion, self.nodes)),
        )
        top = logs.max(1)
        below = np.exp(logs - top[:, None])
        for node in range(1, self.nodes):  # several times as fast as `cumsum` along this axis
            below[:, node] += below[:, node - 1]
        chosen = (below < (uniforms * below[:, -1])[:, None]).sum(1)

        drawn = unknowns.copy()
        drawn[:, : self.places.size] = 0  # the rule has counted these effects' squares
        total = (top + np.log(below[:, -1] / self.nodes)).sum(0) + system.log_prior(roots, drawn)
        total += counts.log_constants(dispersion) - np.log(factors[:, diagonal.ravel()]).sum(1)
        picked = np.take_along_axis(effects, chosen[:, None, None], axis=2)
        drawn[:, : self.places.size] = picked.reshape(-1, points).T
        return total, drawn


@compiled
def _add_rows(
    logs: Array,
    moves: Array,
    centres: Array,
    codes: Array,
    columns: Array,
    is_poisson: bool,
    y: Array,
    weights: Array,
    shapes: Array,
    shifts: Array,
) -> None:
    """Add each row's `Counts.log_kernel` to its group's `logs`, at every node of every point."""
    eta, points = np.empty(logs.shape[1]), U(centres.shape[1])
    for i in range(len(codes)):
        for start in range(U(0), U(len(eta)), points):
            for p in range(points):
                eta[start + p] = centres[i, p]
        for k in range(len(columns)):
            column, move = columns[k, i], moves[codes[i], k]
            for m in range(len(eta)):
                eta[m] += column * move[m]
        count, weight, into = y[i], weights[i], logs[codes[i]]
        for m in range(len(eta)):
            height = cumulant(is_poisson, eta[m] + shifts[m])[0]
            into[m] += count * eta[m] - (weight + shapes[m]) * height


@cache
def _rule(nodes: int, dimension: int) -> Array:
    """Korobov's lattice with the least worst-case error, shaped (dimension, node)."""

    def lattice(generator: int) -> Array:
        steps = [pow(generator, k, nodes) for k in range(dimension)]
        return np.outer(steps, np.arange(nodes)) % nodes / nodes

    def error(x: Array) -> float:
        return float((1 + 2 * np.pi**2 * (x**2 - x + 1 / 6)).prod(0).mean())

    return min(map(lattice, range(1, nodes, 2)), key=error)
