"""The equations whose standard scores serve NUTS as coordinates for a regression of counts."""

from dataclasses import replace

from scipy import sparse

from veribayes.analytic.mixed.algebra.layout import Layout
from veribayes.analytic.mixed.algebra.system import System
from veribayes.analytic.mixed.counts.approximation import Approximation

AFFORDABLE = 2e-4, 3e-8  # seconds for one factor: outright, and for each row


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
