"""The log likelihoods that NUTS needs at every step, with their gradients, as machine code.

Each takes a scalar (sigma or the dispersion) and the Cholesky root of the terms' covariance, and
gives the log density first, then its derivatives. `slots` has a column for each entry of the
effects' prior precision: its position, its two terms, and its two unknowns.
"""

import numpy as np

from veribayes.analytic.mixed.algebra.cholesky import (
    Indices,
    U,
    differentiate,
    eliminate,
    substitute_back,
)
from veribayes.analytic.mixed.algebra.compiled import compiled
from veribayes.analytic.mixed.counts.cumulants import cumulant
from veribayes.arrays import Array

BINOMIAL, POISSON, NEGATIVE_BINOMIAL = range(3)


@compiled
def marginal(
    sigma: float,
    root: Array,
    indices: Indices,
    gram: Array,
    prior: Array,
    slots: Array,
    levels: Array,
) -> tuple[float, float, Array]:
    """Of a normal model, with all unknowns integrated out. It lacks the term -rows · log σ."""
    inverse, precision = _inverted(root)
    factor, slopes, value = _factored(indices, gram, sigma**-2, prior, slots, precision)
    value -= factor[0, -1] / 2
    slopes[0, -1] = -0.5
    differentiate(indices, factor, slopes, len(indices.starts) - 2)
    by_sigma = 0.0
    for q in range(len(gram)):
        by_sigma -= 2 * slopes[0, q] * gram[q]
    normaliser, by_root = _by_root(slopes, slots, levels, inverse, precision)
    return value + normaliser, by_sigma / sigma**3, by_root


@compiled
def standardised(
    dispersion: float,
    root: Array,
    scores: Array,
    indices: Indices,
    gram: Array,
    prior: Array,
    slots: Array,
    levels: Array,
    prior_rows: Array,
    family: int,
    counts: Array,
    fixed: Array,
    places: Array,
    columns: Array,
) -> tuple[float, float, Array, Array, Array]:
    """Of counts and the unknowns, given by their `scores` in a normal model. Last, the unknowns.

    `counts` has the rows y, weight and offset; `fixed`, `places` and `columns` have a row for each
    coefficient or term. The negative binomial lacks its ratio of gamma functions.
    """
    starts, rows = indices.starts, indices.rows
    size, effects = len(scores), len(scores) - len(fixed)
    inverse, precision = _inverted(root)
    factor, slopes, value = _factored(indices, gram, 1.0, prior, slots, precision)
    extended = np.empty((1, size + 1))
    for j in range(size):
        extended[0, j] = scores[j]
    extended[0, size] = -1
    substitute_back(indices, factor, extended)
    x = extended[0]

    eta = np.empty(counts.shape[1])
    for i in range(len(eta)):
        eta[i] = counts[2, i]
    for k in range(len(fixed)):
        coefficient = x[effects + k]
        for i in range(len(eta)):
            eta[i] += coefficient * fixed[k, i]
    for k in range(len(places)):
        for i in range(len(eta)):
            eta[i] += x[U(places[k, i])] * columns[k, i]
    likelihood, by_dispersion = _rows(family, dispersion, counts, eta)
    by_x = np.zeros(size)
    for k in range(len(fixed)):
        total = 0.0
        for i in range(len(eta)):
            total += eta[i] * fixed[k, i]
        by_x[effects + k] = total
    for k in range(len(places)):
        for i in range(len(eta)):
            by_x[U(places[k, i])] += eta[i] * columns[k, i]

    for m in range(len(prior_rows)):
        total = 0.0
        for k in range(len(fixed) + 1):
            total += prior_rows[m, k] * x[effects + k]
        value -= total**2 / 2
        for k in range(len(fixed)):
            by_x[effects + k] -= total * prior_rows[m, k]
    for s in range(slots.shape[1]):
        a, b = U(slots[3, s]), U(slots[4, s])
        entry = precision[U(slots[1, s]), U(slots[2, s])] * (0.5 if a == b else 1.0)
        value -= entry * x[a] * x[b]
        by_x[a] -= entry * x[b]
        by_x[b] -= entry * x[a]

    for j in range(size):  # back through the substitution, after which this is by the scores
        top = U(starts[j])
        solved = by_x[j] = by_x[j] / factor[0, top]
        for q in range(top, U(starts[j + 1])):
            slopes[0, q] -= x[U(rows[q])] * solved
        for q in range(top + U(1), U(starts[j + 1] - 1)):
            by_x[U(rows[q])] -= factor[0, q] * solved
    differentiate(indices, factor, slopes, size)
    for s in range(slots.shape[1]):
        a, b = U(slots[3, s]), U(slots[4, s])
        slopes[0, U(slots[0, s])] -= x[a] * x[b] * (0.5 if a == b else 1.0)
    normaliser, by_root = _by_root(slopes, slots, levels, inverse, precision)
    return value + likelihood + normaliser, by_dispersion, by_root, by_x, x[:size].copy()


@compiled
def _rows(family: int, dispersion: float, counts: Array, eta: Array) -> tuple[float, float]:
    """The log likelihood and its slope in the dispersion. `eta` gets the slopes in itself."""
    is_dispersed = family == NEGATIVE_BINOMIAL
    shape, shift = (dispersion**-2, 2 * np.log(dispersion)) if is_dispersed else (0.0, 0.0)
    y, weights, value, by_shape, by_shift = counts[0], counts[1], 0.0, 0.0, 0.0
    for i in range(len(eta)):
        height, slope = cumulant(family == POISSON, eta[i] + shift)
        expected = (weights[i] + shape) * slope
        value += y[i] * eta[i] - (weights[i] + shape) * height
        by_shape -= height
        by_shift -= expected
        eta[i] = y[i] - expected
    return value, 2 * (by_shift - by_shape * shape) / dispersion if is_dispersed else 0.0


@compiled
def _factored(
    indices: Indices, gram: Array, weight: float, prior: Array, slots: Array, precision: Array
) -> tuple[Array, Array, float]:
    """The factor; and minus the log of its determinant, after that number's derivatives by it."""
    factor, slopes = np.empty((1, len(gram))), np.zeros((1, len(gram)))
    for q in range(len(gram)):
        factor[0, q] = weight * gram[q] + prior[q]
    for s in range(slots.shape[1]):
        factor[0, U(slots[0, s])] += precision[U(slots[1, s]), U(slots[2, s])]
    size, value, product = len(indices.starts) - 2, 0.0, 1.0
    eliminate(indices, factor, size)
    for j in range(size):
        pivot = factor[0, U(indices.starts[j])]
        slopes[0, U(indices.starts[j])] = -1 / pivot
        product *= pivot
        if not 1e-100 < product < 1e100:
            value, product = value - np.log(product), 1.0
    return factor, slopes, value - np.log(product)


@compiled
def _inverted(root: Array) -> tuple[Array, Array]:
    """The root's inverse, and the precision matrix."""
    terms = len(root)
    inverse, precision = np.zeros((terms, terms)), np.zeros((terms, terms))
    for i in range(terms):
        for j in range(i + 1):
            total = 1.0 if i == j else 0.0
            for k in range(j, i):
                total -= root[i, k] * inverse[k, j]
            inverse[i, j] = total / root[i, i]
        for j in range(i + 1):
            for k in range(i + 1):
                precision[j, k] += inverse[i, j] * inverse[i, k]
    return inverse, precision


@compiled
def _by_root(
    slopes: Array, slots: Array, levels: Array, inverse: Array, precision: Array
) -> tuple[float, Array]:
    """The effects' log normaliser; and the derivative by the root, of it and through the slots."""
    terms, value = len(levels), 0.0
    by_precision, by_root = np.zeros((terms, terms)), np.zeros((terms, terms))
    for s in range(slots.shape[1]):
        by_precision[U(slots[1, s]), U(slots[2, s])] += slopes[0, U(slots[0, s])]
    for i in range(terms):
        value += levels[i] * np.log(inverse[i, i])
        by_root[i, i] -= levels[i] * inverse[i, i]
        for k in range(terms):
            total = 0.0
            for m in range(terms):
                total += precision[i, m] * (by_precision[m, k] + by_precision[k, m])
            for j in range(i + 1):
                by_root[i, j] -= total * inverse[j, k]
    return value, by_root
