"""Averaging a conditional distribution over hyperparameters, with as few nodes as will do.

A fine grid would make every group's quantiles slow. Gauss rules built for the hyperparameters'
own posterior need few nodes, so they are tried in rising order until probes of the CDF and the
moments stop changing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from veribayes.analytic.distributions import Distribution
from veribayes.analytic.distributions.mixture import Mixture, rough_bulk
from veribayes.analytic.quadrature.density import Density
from veribayes.analytic.quadrature.plane import Plane
from veribayes.arrays import Array

TOLERANCE = 5e-8
PROBES = np.array([-2.0, -0.7, 0.3, 1.6])  # in widths from the centre

type Rule = tuple[Array, Array]  # nodes and weights, along the last axis
type Conditional = Callable[..., Distribution]


@dataclass(frozen=True)
class Knee:
    """Conditionals are smooth in log(1 + exp(slope · (t - at))), t being the outer link.

    A spread matters only once it exceeds some floor. Rules placed in this coordinate keep their
    nodes away from zero spread, where a conditional is too sharp to be averaged. Without a floor,
    the marginal has a spike that probes would miss, and every scale of the spread gets its nodes.
    """

    at: float
    slope: float
    floor: bool = True

    def forward(self, t: Array) -> Array:
        return np.asarray(np.logaddexp(0, self.slope * (t - self.at)))

    def inverse(self, y: Array) -> Array:
        y = np.maximum(y, 1e-300)
        return np.asarray(self.at + (y + np.log(-np.expm1(-y))) / self.slope)


def average(
    over: Density | Plane,
    conditional: Conditional,
    knee: Knee,
    alike: Array | None = None,
    moments: Any = 2,
) -> Mixture:
    """The marginal of a variable whose distribution given the hyperparameters is known.

    Parameters
    ----------
    conditional
        Takes the positions of some elements, then each hyperparameter as a column.
    alike
        For a vector, a key for each element: those with equal keys have the same distribution.
    moments
        How many moments exist, for all elements or for each.
    """
    elements = np.array(0) if alike is None else _representatives(alike)
    outer = over.outer if isinstance(over, Plane) else over
    probe = _Probe(over, conditional, elements, np.broadcast_to(moments, elements.shape))
    best: tuple[list[Array], Array, Array] | None = None
    for nodes, weights in _outer_rules(outer, knee):
        values, weights, probed = probe.across(outer.link.inverse(nodes), weights)
        change = np.inf if best is None else float(_change(probed, best[2]))
        if change < TOLERANCE:
            break
        best = values, weights, probed
    assert best is not None
    columns = [value[:, None] for value in best[0]]
    scalar = conditional(elements[None], *columns) if alike is None else None
    return Mixture(
        best[1] / best[1].sum(),
        lambda positions: scalar or conditional(positions, *columns),
        elements,
        probe.link,
        moments,
        change + outer.error,
    )


def inner_marginal(plane: Plane, knee: Knee) -> Mixture:
    """The marginal of a plane's inner variable."""
    moments = plane.inner_axis.moments
    return average(plane.outer, lambda _, outer: plane.inner_given(outer), knee, moments=moments)


def gauss_rules(nodes: Array, weights: Array, orders: tuple[int, ...]) -> Iterator[Rule]:
    """Gauss rules of rising order for discrete measures, by Lanczos' recurrence."""
    mass = weights.sum(-1, keepdims=True)
    centre = (weights * nodes).sum(-1, keepdims=True) / mass
    x = nodes - centre
    jacobi = np.zeros((*x.shape[:-1], orders[-1] + 1, orders[-1] + 1))
    previous, current, norm = np.zeros_like(x), np.sqrt(weights / mass), np.zeros_like(mass)
    for k in range(orders[-1]):
        diagonal = (x * current**2).sum(-1, keepdims=True)
        following = (x - diagonal) * current - norm * previous
        norm = np.linalg.norm(following, axis=-1, keepdims=True)
        jacobi[..., k, k], jacobi[..., k + 1, k] = diagonal[..., 0], norm[..., 0]
        previous, current = current, following / np.maximum(norm, 1e-300)
        if k + 1 in orders:
            roots, vectors = np.linalg.eigh(jacobi[..., : k + 1, : k + 1])
            yield centre + roots, mass * vectors[..., 0, :] ** 2


def _outer_rules(outer: Density, knee: Knee) -> Iterator[Rule]:
    t, weights = outer.rule
    y = knee.forward(t)
    if knee.floor:
        # The wider the posterior, the more of the low orders are sure to fall short.
        hopeless = np.searchsorted([0.05, 0.2, 0.6], np.sqrt(np.cov(y, aweights=weights, ddof=0)))
        for nodes, masses in gauss_rules(y, weights, (3, 5, 8, 13, 20, 30)[hopeless:]):
            yield knee.inverse(nodes), masses
    # Heavy tails defeat one polynomial: each stretch gets its own rule. They shorten near zero.
    stretch = np.where(y < 2, np.log2(y.clip(1e-2)) // 3 - 1, y // 2)
    stretches = [(stretch == k) & (weights > 1e-30) for k in np.unique(stretch[weights > 1e-30])]
    for order in (4, 7, 11, 16) if knee.floor else (11, 16):
        rules = [
            next(gauss_rules(y[s], weights[s], (order,))) if s.sum() > order else (y[s], weights[s])
            for s in stretches
        ]
        nodes, masses = map(np.concatenate, zip(*rules, strict=True))
        yield knee.inverse(nodes), masses


def _inner_rules(rows: Density) -> Iterator[Rule]:
    yield from gauss_rules(*rows.rule, (3, 5, 8, 12))
    # A conditional narrower than the row needs evenly spaced nodes, spreading out in the tails.
    first, last = 3 * np.arcsinh(rows.edges[[0, -1]] / 3)
    for step in 0.4 / 1.6 ** np.arange(9):
        u = np.arange(first, last, step)
        nodes = rows.centre + rows.scale * 3 * np.sinh(u[:, None] / 3)
        weights = np.exp(rows.line_logpdf(nodes)) * np.cosh(u[:, None] / 3)
        yield nodes.T, (weights / weights.sum(0)).T


class _Probe:
    """The CDF at a few points, and the moments, of the most extreme elements."""

    def __init__(
        self, over: Density | Plane, conditional: Conditional, elements: Array, moments: Array
    ) -> None:
        self.over, self.conditional = over, conditional
        outer = over.outer if isinstance(over, Plane) else over
        values = [outer.ppf(np.array([0.1, 0.3, 0.5, 0.7, 0.9]))]
        if isinstance(over, Plane):
            values.append(over.inner_given(values[0]).ppf(np.array([0.3, 0.9, 0.5, 0.1, 0.7])))
        columns = [value[:, None] for value in values]
        parts = conditional(elements.ravel(), *columns)
        centre, width = rough_bulk(np.full(5, 0.2), parts)
        sway = np.ptp(parts.bulk()[0], axis=0) / width
        extremes = [
            pick(trait) for trait in (centre, width, sway) for pick in (np.argmin, np.argmax)
        ]
        chosen = np.unique(extremes)
        self.link, self.elements = parts.link, elements.ravel()[chosen]
        self.points = parts.link.inverse(centre[chosen] + width[chosen] * PROBES[:, None, None])
        self.origin, self.unit = parts.mean()[2, chosen], np.sqrt(parts.var()[:, chosen].mean(0))
        self.moments = moments.ravel()[chosen]

    def across(self, outer: Array, weights: Array) -> tuple[list[Array], Array, Array]:
        """Each hyperparameter's nodes, their weights and the probes, given an outer rule."""
        if not isinstance(self.over, Plane):
            return [outer], weights, weights @ self._features(outer)
        found: list[tuple[Array, ...]] = []
        probed = np.zeros(1)
        pending, before = np.arange(len(outer)), None
        for inner, shares in _inner_rules(self.over.inner_given(outer)):
            nodes = np.broadcast_arrays(outer[:, None], self.over.inner_axis.link.inverse(inner))
            now = (*nodes, shares * weights[:, None])
            live = shares[pending] > 1e-13
            features = self._features(*(node[pending][live] for node in nodes))
            terms = now[2][pending][live][:, None] * features
            sums = np.add.reduceat(terms, np.cumsum(live.sum(1)) - live.sum(1))
            if before is not None:
                settled = _change(sums, before[1]) < TOLERANCE / max(4, len(outer) / 3)
                found.append(tuple(part[pending[settled]].ravel() for part in before[0]))
                probed = probed + before[1][settled].sum(0)
                pending, sums = pending[~settled], sums[~settled]
            before = now, sums
            if not pending.size:
                break
        assert before is not None
        found.append(tuple(part[pending].ravel() for part in before[0]))
        *values, masses = map(np.concatenate, zip(*found, strict=True))
        kept = masses > (1e-12 if self.link.support[1] < np.inf else 1e-35)
        return [value[kept] for value in values], masses[kept], probed + before[1].sum(0)

    def _features(self, *values: Array) -> Array:
        parts = self.conditional(self.elements, *(value[:, None] for value in values))
        with np.errstate(over="ignore", invalid="ignore"):
            first = (parts.mean() - self.origin) / self.unit
            second = first**2 + parts.var() / self.unit**2
        features = [
            *parts.cdf(self.points),
            np.where(self.moments >= 1, first, 0),
            np.where(self.moments >= 2, second, 0),
        ]
        return np.concatenate(features, axis=1)


def _change(new: Array, old: Array) -> Array:
    return np.asarray((np.abs(new - old) / np.maximum(np.abs(new), 1)).max(-1))


def _representatives(keys: Array) -> Array:
    _, first, kind = np.unique(keys, return_index=True, return_inverse=True)
    return first[kind]
