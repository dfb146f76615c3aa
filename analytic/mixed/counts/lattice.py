"""The likelihood of counts with the largest factor's effects integrated out, group by group.

Each group's integral is a lattice rule with a random shift, placed by the normal approximation.
The shift makes it unbiased however coarse it is, and a node chosen by its weight is then a
properly weighted draw of the group's effects.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import sparse

from veribayes.analytic.mixed.algebra.system import inverse_roots
from veribayes.analytic.mixed.counts.approximation import Approximation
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
        cells.clip(1e-15, out=cells)
        shifts = self.width * np.log(cells / (1 - cells))
        logs = -np.log((cells * (1 - cells)).prod(1) / self.width**terms)
        diagonal = system.pattern.diagonal[self.places]
        for k in reversed(range(terms)):  # by the inverse of each group's block of the factor
            for later in range(k + 1, terms):
                shifts[:, k] -= factors.T[diagonal[:, k] + later - k, None] * shifts[:, later]
            shifts[:, k] /= factors.T[diagonal[:, k], None]
        effects = unknowns.T[self.places, None] + shifts
        inverses = inverse_roots(roots[:, self.span, self.span])
        for k in range(terms):
            logs -= sum(inverses[:, k, j] * effects[:, j] for j in range(k + 1)) ** 2 / 2

        columns, groups = self._matrices
        eta = (columns @ shifts.reshape(levels * terms, -1)).reshape(-1, self.nodes, points)
        eta += self.approximation.predictors(unknowns)[:, None]
        kernel = counts.log_kernel(eta, dispersion)
        logs += (groups @ kernel.reshape(len(eta), -1)).reshape(logs.shape)
        top = logs.max(1)
        below = np.exp(logs - top[:, None]).cumsum(1)
        chosen = (below < (uniforms * below[:, -1])[:, None]).sum(1)

        drawn = unknowns.copy()
        drawn[:, : self.places.size] = 0  # the rule has counted these effects' squares
        total = (top + np.log(below[:, -1] / self.nodes)).sum(0) + system.log_prior(roots, drawn)
        total += counts.log_constants(dispersion) - np.log(factors[:, diagonal.ravel()]).sum(1)
        picked = np.take_along_axis(effects, chosen[:, None, None], axis=2)
        drawn[:, : self.places.size] = picked.reshape(-1, points).T
        return total, drawn

    @cached_property
    def _matrices(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        """From the effects to the rows, and from the rows to the groups."""
        levels, terms = self.places.shape
        codes = self.approximation.terms[0][self.span.start] // terms
        rows = np.arange(len(codes))
        groups = sparse.csr_array((np.ones(len(rows)), (codes, rows)), (levels, len(rows)))
        return self.approximation.effect_columns[:, : self.places.size], groups


@cache
def _rule(nodes: int, dimension: int) -> Array:
    """Korobov's lattice with the least worst-case error, shaped (dimension, node)."""

    def lattice(generator: int) -> Array:
        steps = [pow(generator, k, nodes) for k in range(dimension)]
        return np.outer(steps, np.arange(nodes)) % nodes / nodes

    def error(x: Array) -> float:
        return float((1 + 2 * np.pi**2 * (x**2 - x + 1 / 6)).prod(0).mean())

    return min(map(lattice, range(1, nodes, 2)), key=error)
