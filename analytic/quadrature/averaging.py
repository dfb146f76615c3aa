"""Averaging a conditional distribution over hyperparameters, with as few nodes as will do.

A fine grid would make every group's quantiles slow. Gauss rules built for the hyperparameters'
own posterior need few nodes, so they are tried in rising order until probes of the CDF and the
moments stop changing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.mixture import Mixture, rough_bulk
from veribayes.analytic.quadrature.density import Density
from veribayes.analytic.quadrature.joint import JointDensity
from veribayes.arrays import Array

TOLERANCE = 5e-8
PROBES = np.array([-2.0, -0.7, 0.3, 1.6])  # in widths from the centre

type Rule = tuple[Array, Array]  # nodes and weights, along the last axis
type Conditional = Callable[..., Distribution]


@dataclass(frozen=True)
class Softplus:
    """The change of variable log(1 + exp(slope · (t - threshold))) of the outer link t.

    A spread matters only once it exceeds some floor. Rules placed in this coordinate keep their
    nodes away from zero spread, where a conditional is too sharp to be averaged. Without a floor,
    the marginal has a spike that probes would miss, and every scale of the spread gets its nodes.
    """

    threshold: float
    slope: float
    floor: bool = True

    def forward(self, t: Array) -> Array:
        return np.logaddexp(0, self.slope * (t - self.threshold))

    def inverse(self, y: Array) -> Array:
        y = np.maximum(y, 1e-300)
        return self.threshold + (y + np.log(-np.expm1(-y))) / self.slope


def average(
    over: Density | JointDensity,
    conditional: Conditional,
    softplus: Softplus,
    elements: Array | None = None,
    moments: Array | int = 2,
) -> Mixture:
    """The marginal of a variable whose distribution given the hyperparameters is known.

    Parameters
    ----------
    conditional
        Takes the positions of some elements, then each hyperparameter as a column.
    elements
        For a vector, each element's position, or that of one with the same distribution.
    moments
        How many moments exist, for all elements or for each.
    """
    elements = np.array(0) if elements is None else elements
    probe = _Probe(over, conditional, elements, np.broadcast_to(moments, elements.shape))
    grids = (probe.across(*rule) for rule in _outer_rules(probe.outer, softplus))
    grid = next(grids)
    for finer in grids:
        change = float(_change(finer.probes, grid.probes))
        if change < TOLERANCE:
            break
        grid = finer
    of_scalar = None if elements.ndim else conditional(elements[None], *grid.nodes)  # made once
    return Mixture(
        grid.weights / grid.weights.sum(),
        lambda positions: of_scalar or conditional(positions, *grid.nodes),
        elements,
        probe.link,
        moments,
        change + probe.outer.error,
    )


def inner_marginal(joint: JointDensity, softplus: Softplus) -> Mixture:
    """The marginal of a joint density's inner variable."""
    moments = joint.inner_axis.moments
    return average(joint.outer, lambda _, outer: joint.inner_given(outer), softplus, None, moments)


def gauss_rules(nodes: Array, weights: Array, orders: tuple[int, ...]) -> Iterator[Rule]:
    """Gauss rules of rising order for discrete measures, by Lanczos' recurrence."""
    mass = weights.sum(-1, keepdims=True)
    centre = (weights * nodes).sum(-1, keepdims=True) / mass
    x = nodes - centre
    jacobi = np.zeros((*x.shape[:-1], orders[-1] + 1, orders[-1] + 1))
    previous, current, norm = np.zeros_like(x), np.sqrt(weights / mass), np.zeros_like(mass)
    for k in range(orders[-1]):
        following = x * current
        diagonal = np.vecdot(following, current)[..., None]
        following -= diagonal * current + norm * previous
        norm = np.sqrt(np.vecdot(following, following))[..., None]
        jacobi[..., k, k], jacobi[..., k + 1, k] = diagonal[..., 0], norm[..., 0]
        previous, current = current, following / np.maximum(norm, 1e-300)
        if k + 1 in orders:
            roots, vectors = np.linalg.eigh(jacobi[..., : k + 1, : k + 1])
            yield centre + roots, mass * vectors[..., 0, :] ** 2


def _outer_rules(outer: Density, softplus: Softplus) -> Iterator[Rule]:
    t, weights = outer.rule
    y = softplus.forward(t)
    if softplus.floor:
        # The wider the posterior, the more of the low orders are sure to fall short.
        skipped = np.searchsorted([0.05, 0.2, 0.6], np.sqrt(np.cov(y, aweights=weights, ddof=0)))
        for nodes, masses in gauss_rules(y, weights, (3, 5, 8, 13, 20, 30)[skipped:]):
            yield outer.link.inverse(softplus.inverse(nodes)), masses
    # Heavy tails defeat one polynomial: each stretch gets its own rule. They shorten near zero.
    stretch = np.where(y < 2, np.log2(y.clip(1e-2)) // 3 - 1, y // 2)
    stretches = [(stretch == k) & (weights > 1e-30) for k in np.unique(stretch[weights > 1e-30])]
    for order in (4, 7, 11, 16) if softplus.floor else (11, 16):
        rules = [
            next(gauss_rules(y[s], weights[s], (order,))) if s.sum() > order else (y[s], weights[s])
            for s in stretches
        ]
        nodes, masses = map(np.concatenate, zip(*rules, strict=True))
        yield outer.link.inverse(softplus.inverse(nodes)), masses


def _inner_rules(rows: Density) -> Iterator[Rule]:
    for nodes, weights in gauss_rules(*rows.rule, (3, 5, 8, 12)):
        yield rows.link.inverse(nodes), weights
    # A conditional narrower than the row needs evenly spaced nodes, spreading out in the tails.
    first, last = 3 * np.arcsinh(rows.edges[[0, -1]] / 3)
    for step in 0.4 / 1.6 ** np.arange(9):
        u = np.arange(first, last, step)[:, None]
        z = 3 * np.sinh(u / 3)
        weights = np.exp(rows.standard_logpdf(z)) * np.cosh(u / 3)
        yield rows.link.inverse(rows.centre + rows.scale * z).T, (weights / weights.sum(0)).T


class _Grid(NamedTuple):
    nodes: list[Array]  # a column for each hyperparameter
    weights: Array
    probes: Array


class _Probe:
    """The CDF at a few points, and the moments, of the most extreme elements."""

    def __init__(
        self, over: Density | JointDensity, given: Conditional, elements: Array, moments: Array
    ) -> None:
        self.over, self.conditional = over, given
        self.outer = over.outer if isinstance(over, JointDensity) else over
        values = [self.outer.ppf(np.array([0.1, 0.3, 0.5, 0.7, 0.9]))]
        if isinstance(over, JointDensity):
            values.append(over.inner_given(values[0]).ppf(np.array([0.3, 0.9, 0.5, 0.1, 0.7])))
        parts = given(elements.ravel(), *(value[:, None] for value in values))
        centre, width = rough_bulk(np.full(5, 0.2), parts)
        sensitivity = np.ptp(parts.bulk()[0], axis=0) / width
        traits = np.stack([centre, width, sensitivity])
        chosen = np.union1d(traits.argmin(axis=1), traits.argmax(axis=1))
        self.link, self.elements = parts.link, elements.ravel()[chosen]
        self.points = parts.link.inverse(centre[chosen] + width[chosen] * PROBES[:, None, None])
        self.origin, self.unit = parts.mean()[2, chosen], np.sqrt(parts.var()[:, chosen].mean(0))
        self.moments = moments.ravel()[chosen]

    def across(self, outer: Array, weights: Array) -> _Grid:
        """The grid of an outer rule. Each of its nodes gets the coarsest inner rule that holds."""
        if not isinstance(self.over, JointDensity):
            return _Grid([outer[:, None]], weights, weights @ self._probes(outer))
        bounded = self.link.support[1] < np.inf  # otherwise the far tails count in the moments
        rules: dict[int, Rule] = {}  # for each row, the last rule that changed its probes
        probes = np.full((len(outer), (len(PROBES) + 2) * len(self.elements)), np.inf)
        pending = np.arange(len(outer))
        for inner, shares in _inner_rules(self.over.inner_given(outer)):
            row, column = np.nonzero(shares[pending] > (1e-13 if bounded else 1e-24))
            row = pending[row]
            masses = shares * weights[:, None]
            terms = masses[row, column, None] * self._probes(outer[row], inner[row, column])
            sums = np.add.reduceat(terms, np.searchsorted(row, pending))
            settled = _change(sums, probes[pending]) < TOLERANCE / max(4, len(outer) / 3)
            pending = pending[~settled]
            probes[pending] = sums[~settled]
            rules |= {at: (inner[at], masses[at]) for at in pending.tolist()}
            if not pending.size:
                break
        outer = np.repeat(outer, [len(nodes) for nodes, _ in rules.values()])
        inner, masses = map(np.concatenate, zip(*rules.values(), strict=True))
        kept = masses > (1e-12 if bounded else 1e-35)
        return _Grid([outer[kept, None], inner[kept, None]], masses[kept], probes.sum(0))

    def _probes(self, *values: Array) -> Array:
        parts = self.conditional(self.elements, *(value[:, None] for value in values))
        with np.errstate(over="ignore", invalid="ignore"):
            first = (parts.mean() - self.origin) / self.unit
            second = first**2 + parts.var() / self.unit**2
        moments = np.where(self.moments >= 1, first, 0), np.where(self.moments >= 2, second, 0)
        return np.concatenate([*parts.cdf(self.points), *moments], axis=1)


def _change(new: Array, old: Array) -> Array:
    return (np.abs(new - old) / np.maximum(np.abs(new), 1)).max(-1)
