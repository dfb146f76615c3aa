"""A polynomial that stands in for a costly smooth function on the cube [-1, 1]ᵈ.

It is a sparse grid on Leja points that grows where its coefficients are still large (Chkifa,
Cohen and Schwab, 2014). Each term costs one evaluation, and a nearly additive function needs few.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from veribayes.arrays import Array

HIGHEST_DEGREE = 48

type Degrees = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Polynomial:
    """A sum of products of Chebyshev polynomials, whose `degrees` are (term, dimension)."""

    degrees: Array
    coefficients: Array

    def __call__(self, x: Array) -> Array:
        return _terms(self.degrees, x) @ self.coefficients


def interpolate(
    function: Callable[[Array], Array], dimension: int, cheap: int, most: int
) -> Polynomial | None:
    """With terms down to 0.003, or to 1e-6 while there are under `cheap`. None past `most`."""
    values: dict[Degrees, float] = {}
    tolerance, wanted = 0.003, [(0,) * dimension]
    while len(values) + len(wanted) <= most and np.max(wanted) <= HIGHEST_DEGREE:
        values.update(zip(wanted, function(_leja()[np.array(wanted)]), strict=True))
        degrees, heights = np.array(list(values)), np.array(list(values.values()))
        if not np.isfinite(heights).all():
            return None
        coefficients = np.linalg.solve(_terms(degrees, _leja()[degrees]), heights)
        magnitudes = np.where(degrees.sum(1) < 2, np.inf, abs(coefficients))
        sizes = dict(zip(values, magnitudes, strict=True))
        while not (wanted := _next_terms(sizes, tolerance)):
            if tolerance < 1e-6 or 2 * len(values) > cheap:
                return Polynomial(degrees, coefficients)
            tolerance /= 10
    return Polynomial(degrees, coefficients) if tolerance < 0.003 else None


def _next_terms(sizes: dict[Degrees, float], tolerance: float) -> list[Degrees]:
    """Those just above a large term. Every term below a chosen one must be there too."""

    def moved(term: Degrees, axis: int, step: int) -> Degrees:
        return (*term[:axis], term[axis] + step, *term[axis + 1 :])

    def missing_below(term: Degrees) -> set[Degrees]:
        return set(product(*(range(degree + 1) for degree in term))) - sizes.keys()

    wanted: set[Degrees] = set()
    for term, size in sizes.items():
        if not size > tolerance:
            continue
        for axis, degree in enumerate(term):
            # A coefficient may be small by chance, so a very large one is followed past gaps.
            if degree and size > 10 * tolerance:
                wanted |= missing_below(moved(term, axis, 2 if size > 100 * tolerance else 1))
            elif len(missing := missing_below(moved(term, axis, 1))) == 1:
                wanted |= missing
    return sorted(wanted)


def _terms(degrees: Array, x: Array) -> Array:
    products = np.ones((len(x), len(degrees)))
    for column, of_column in zip(x.T, degrees.T, strict=True):
        products *= chebyshev.chebvander(column, of_column.max())[:, of_column]
    return products


@cache
def _leja() -> Array:
    """Each point is as far as can be from those before it, by the product of the distances."""
    candidates = chebyshev.chebpts2(2001)
    points, products = [0.0], abs(candidates)
    while len(points) <= HIGHEST_DEGREE:
        points.append(candidates[products.argmax()])
        products = products * abs(candidates - points[-1])
    return np.array(points)
