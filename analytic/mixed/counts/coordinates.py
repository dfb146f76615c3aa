"""The equations whose standard scores serve NUTS as coordinates for a regression of counts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from veribayes.analytic.mixed.algebra.layout import Layout
from veribayes.analytic.mixed.algebra.system import System
from veribayes.analytic.mixed.counts.approximation import Approximation
from veribayes.analytic.mixed.scales import Scales
from veribayes.analytic.mixed.warp import Warp
from veribayes.arrays import Array

AFFORDABLE = 2e-4, 3e-8  # seconds for one factor: outright, and for each row
REACH = 1.5  # in a spread's sds: how far to each side its drift is measured
ROUNDS = 4  # of expectation propagation there


class Drift(NamedTuple):
    """How the scores' true means and sds change with the spreads, as the normal model's cannot.

    Left in, that change ties a spread to hundreds of scores, and NUTS moves it slowly. With
    t = tanh((point - centre) / 2), the means are t @ `shifts`, and the log sds t @ `stretches`.
    """

    centre: Array
    shifts: Array
    stretches: Array


def drift_of(found: Approximation, scales: Scales, warp: Warp) -> Drift:
    """By fitting the normal model anew, with each spread in turn lower and higher."""
    first = scales.sds.start
    centre = np.append(found.log_dispersion[:first], found.mode)
    steps = (REACH * warp.frame[1]).clip(0.2, 1.5)
    system, pattern = found.system, found.system.pattern

    def scores_at(point: Array) -> Array:
        """The means and the log sds."""
        moved = replace(found, mode=point[first:], log_dispersion=(point[0], 0.0))
        for _ in range(ROUNDS):
            moved = moved.updated(*moved.moments())
        at = found.density.scales.unpacked(moved.mode[None])
        old, new = system.factored(*at), moved.system.factored(*at)
        means = pattern.scores(old, system.unknowns(moved.system.named(pattern.solution(new))))
        rescaling = abs(np.diag(moved.system.change) / np.diag(system.change))
        ratios = old[:, pattern.diagonal] / new[:, pattern.diagonal]
        ratios[:, system.layout.effects :] *= rescaling
        return np.vstack([means, np.log(ratios)])

    slopes = np.zeros((2, scales.dimension, pattern.size))
    for k, step in enumerate(np.diag(steps)[: scales.sds.stop]):
        change = scores_at(centre + step) - scores_at(centre - step)
        slopes[:, k] = change / (2 * np.tanh(step[k] / 2))
    return Drift(centre, *slopes)


def affordable_system(found: Approximation) -> System:
    """The approximation's own or, if that is too costly for every gradient, a thinner one.

    In the thinner one the smaller factors' groups are independent of all else. It has the same
    solution at the mode.
    """
    system, layout = found.system, found.system.layout
    affordable = AFFORDABLE[0] + AFFORDABLE[1] * len(found.offset)
    if len(layout.factors) < 2 or system.pattern.sparse_seconds < affordable:
        return system
    thin = Layout.of(layout.coefficients, layout.factors, sparse.csr_array((layout.effects,) * 2))
    gram = system.gram[system.pattern.positions(thin.pattern.indices.rows, thin.pattern.columns)]
    largest = max(factor.size for factor in layout.factors)
    gram[thin.border[largest : layout.effects, :-1]] = 0
    at_mode = found.density.scales.unpacked(found.mode[None])
    solution = system.pattern.solution(system.factored(*at_mode))[0]
    thinned = replace(system, layout=thin, gram=gram)
    root = thin.pattern.lower(thinned.factored(*at_mode)[0])
    gram[thin.pattern.response] = root @ (root.T @ solution) - thinned.prior[thin.pattern.response]
    return thinned
