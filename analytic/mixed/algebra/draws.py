"""Draws of the unknowns, each at its own variances."""

import numpy as np

from veribayes.analytic.mixed.algebra.system import System, inverse_roots
from veribayes.arrays import Array
from veribayes.errors import NumericalError
from veribayes.parallel import on_threads

COLUMNS = 64  # draws that are solved for together
TOLERANCE = 0.02  # in sds, for the worst linear combination of a draw; a typical one is far better
MOST_STEPS = 200


def draw_unknowns(system: System, sigma: Array, roots: Array, rng: np.random.Generator) -> Array:
    """Shaped (point, unknown)."""
    if len(sigma) > 16 and system.pattern.seconds > 1e-3 + 8e-9 * len(system.gram):
        return by_conjugate_gradients(system, sigma, roots, rng)
    scores = rng.standard_normal((len(sigma), system.pattern.size))
    return system.in_batches(
        lambda at: system.pattern.solution(system.factored(sigma[at], roots[at]), scores[at]),
        len(sigma),
    )


def by_conjugate_gradients(
    system: System, sigma: Array, roots: Array, rng: np.random.Generator
) -> Array:
    """Without a factor for each draw: A⁻¹(b + e) has the precision A if e has the covariance A.

    One factor, at typical variances, preconditions all the equations.
    """
    pattern, layout = system.pattern, system.layout
    covariance = (roots @ roots.mT / sigma[:, None, None] ** 2).mean(0) * np.median(sigma) ** 2
    typical = system.factored(np.median(sigma)[None], np.linalg.cholesky(covariance)[None])[0]
    lower = pattern.lower(system.gram)
    gram = (lower + lower.T).tocsr()
    gram.setdiag(lower.diagonal())
    gram.eliminate_zeros()
    ridged = system.gram.copy()  # the columns are collinear, so their root needs a slight ridge
    ridged[pattern.diagonal] = ridged[pattern.diagonal] * (1 + 1e-10) + 1e-200
    gram_root = pattern.lower(pattern.factored(ridged[None])[0]).tocsr()
    prior_rows, prior_means = system.prior_rows[:, :-1], system.prior_rows[:, -1:]
    tables = [np.array(layout.places[span]) for span in layout.spans]
    unknowns = np.empty((len(sigma), pattern.size))

    def solve(task: tuple[int, np.random.Generator]) -> None:
        at, noise = slice(task[0], task[0] + COLUMNS), task[1].standard_normal
        scale, inverses = 1 / sigma[at], inverse_roots(roots[at])
        precisions = inverses.mT @ inverses

        def add_by_term(into: Array, matrices: Array, x: Array) -> None:
            for span, table in zip(layout.spans, tables, strict=True):
                into[table] += np.einsum("pij,jlp->ilp", matrices[:, span, span], x[table])

        def times_precision(x: Array) -> Array:
            product = gram @ x * scale**2
            product[layout.effects :] += prior_rows.T @ (prior_rows @ x[layout.effects :])
            add_by_term(product, precisions, x)
            return product

        shape = pattern.size, len(scale)
        residual = system.gram[pattern.response, None] * scale**2 + gram_root @ noise(shape) * scale
        residual[layout.effects :] += prior_rows.T @ (
            prior_means + noise((len(prior_rows), shape[1]))
        )
        add_by_term(residual, inverses.mT, noise(shape))
        x, direction, previous = np.zeros(shape), np.zeros(shape), np.ones(len(scale))
        for _ in range(MOST_STEPS):
            solved = pattern.solved(typical, residual)
            size = np.einsum("ip,ip->p", residual, solved)
            if size.max() < TOLERANCE**2:
                unknowns[at] = (x + solved).T
                return
            direction = solved + size / previous * direction
            product = times_precision(direction)
            step = size / np.einsum("ip,ip->p", direction, product)
            x += step * direction
            residual -= step * product
            previous = size
        raise NumericalError("Conjugate gradients did not converge on the draws of the effects.")

    starts = range(0, len(sigma), COLUMNS)
    list(on_threads(solve, list(zip(starts, rng.spawn(len(starts)), strict=True))))
    return unknowns
