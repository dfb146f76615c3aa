"""The normal equations of a regression's effects and coefficients, at any variances.

With the columns C = [Z, X] and the weights W, the unknowns are normal given the variances, with
the precision C'WC / σ² + their prior's. One Cholesky factor of it integrates them all out.

The unknowns are the effects, the largest factor's first, and then coordinates γ in which the
fixed columns are orthonormal: beta = origin + change @ γ.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from veribayes.analytic.mixed.algebra.cholesky import Pattern
from veribayes.analytic.mixed.algebra.layout import Layout
from veribayes.analytic.mixed.design import Priors
from veribayes.analytic.mixed.products import CrossProducts
from veribayes.analytic.numerics.special import LOG_2PI
from veribayes.arrays import Array
from veribayes.parallel import on_threads
from veribayes.priors import Normal

BATCH = 250_000  # values of matrices held at once
SHARPEST = 3e7  # see `sharpness`


@dataclass(frozen=True, eq=False)
class System:
    """Methods take σ shaped (point,), and roots of the terms' covariance as (point, term, term).

    Attributes
    ----------
    gram
        The values of [Z, X, y]'W[Z, X, y], with X and y in the coordinates of γ.
    prior_rows
        The coefficients' normal priors, as rows whose products with (γ, -1) are N(0, 1).
    log_prior_constant
        What normalises the prior density of γ.
    """

    layout: Layout
    gram: Array
    prior_rows: Array
    log_prior_constant: float
    origin: Array
    change: Array
    rows: int
    log_se: float

    @classmethod
    def of(cls, products: CrossProducts, priors: Priors, layout: Layout | None = None) -> Self:
        layout = layout or Layout.of(products.coefficients, products.factors, products.zz)
        origin, change, columns = _orthonormal(products)
        zz = products.zz.tocoo()
        gram = np.zeros(len(layout.pattern.columns))
        gram[layout.pattern.positions(layout.place[zz.row], layout.place[zz.col])] = zz.data
        gram[layout.border[layout.place]] = products.zd @ columns
        gram[layout.border[layout.effects :]] = columns.T @ products.dd @ columns

        normal = {k: prior for k, prior in enumerate(priors.beta) if isinstance(prior, Normal)}
        means, sds = np.reshape([(p.mean, p.sd) for p in normal.values()], (-1, 2)).T
        of_beta = priors.combinations[list(normal)]
        rows = np.column_stack([of_beta @ change, means - of_beta @ origin]) / sds[:, None]
        constant = np.log(abs(np.diag(change))).sum() - np.log(sds).sum() - len(sds) * LOG_2PI / 2
        log_se = products.log_se or 0.0
        return cls(layout, gram, rows, float(constant), origin, change, products.rows, log_se)

    @property
    def pattern(self) -> Pattern:
        return self.layout.pattern

    @cached_property
    def prior(self) -> Array:
        """What the coefficients' priors add to the values."""
        values = np.zeros_like(self.gram)
        values[self.layout.border[self.layout.effects :]] = self.prior_rows.T @ self.prior_rows
        return values

    @cached_property
    def information(self) -> Array:
        """For each term, the weighted sum of its column's squares."""
        sums = [self.gram[self.pattern.diagonal[at]].sum() for at in self.layout.places]
        return np.maximum(sums, 1e-100)

    @property
    def log_jacobian(self) -> float:
        """Of the change from γ to beta."""
        return float(np.log(abs(np.diag(self.change))).sum())

    def factored(self, sigma: Array, roots: Array) -> Array:
        """The Cholesky factors of the precisions."""
        values = np.multiply.outer(sigma**-2.0, self.gram)
        values += self.prior
        entries, later, earlier = self.layout.slots
        values[:, entries] += precisions(roots)[:, later, earlier]
        return self.pattern.factored(values)

    def log_marginal(self, sigma: Array, roots: Array) -> Array:
        """The log likelihood with all unknowns integrated out. NaN where rounding swamps it.

        Under flat priors on the coefficients, this is the restricted (REML) likelihood.
        """

        def integrated(at: slice) -> Array:
            factors = self.factored(sigma[at], roots[at])
            return self.log_volumes(factors) - factors[:, -1] / 2

        with np.errstate(all="ignore"):
            total = self.in_batches(integrated, len(sigma)) + self._log_constant(sigma, roots)
            total += self.pattern.size * LOG_2PI / 2
            return np.where(self.sharpness(sigma, roots) < SHARPEST, total, np.nan)

    def moments(self, sigma: Array, roots: Array) -> tuple[Array, Array]:
        """The means of the unknowns, and the variances of the effects and of beta."""
        layout = self.layout

        def both(at: slice) -> Array:
            factors = self.factored(sigma[at], roots[at])
            inverses = self.pattern.inverses(factors)
            variances = inverses[:, self.pattern.diagonal]
            of_gamma = inverses[:, layout.border[layout.effects : -1, :-1]]
            variances[:, layout.effects :] = (self.change @ of_gamma * self.change).sum(-1)
            return np.stack([self.pattern.solution(factors), variances], axis=1)

        found = self.in_batches(both, len(sigma))
        return found[:, 0], found[:, 1]

    def log_prior(self, roots: Array, unknowns: Array) -> Array:
        """The prior density of the unknowns."""
        return self._log_prior_constant(roots) - self._prior_squares(roots, unknowns) / 2

    def _prior_squares(self, roots: Array, unknowns: Array) -> Array:
        gamma = unknowns[:, self.layout.effects :]
        squares = ((gamma @ self.prior_rows[:, :-1].T - self.prior_rows[:, -1]) ** 2).sum(1)
        inverses = inverse_roots(roots)
        for span in self.layout.spans:
            effects = unknowns[:, np.array(self.layout.places[span])]
            squares += ((inverses[:, span, span] @ effects) ** 2).sum((1, 2))
        return squares

    def log_volumes(self, factors: Array) -> Array:
        """The log Jacobians of `Pattern.solution`."""
        with np.errstate(all="ignore"):
            return -np.log(factors[:, self.pattern.diagonal]).sum(1)

    def sharpness(self, sigma: Array, roots: Array) -> Array:
        """How far the widest term exceeds its standard error. Rounding grows as the square."""
        variances = (roots**2).sum(-1) * self.information
        return np.sqrt(variances.max(1, initial=0)) / sigma

    def named(self, unknowns: Array) -> dict[str, Array]:
        """The coefficients and each term's effects."""
        values = self.layout.named(unknowns)
        if "beta" in values:
            values["beta"] = self.origin + values["beta"] @ self.change.T
        return values

    def unknowns(self, values: Mapping[str, Array]) -> Array:
        """The inverse of `named`, with the leading axes made one."""
        unknowns = self.layout.joined(values)
        shifts = unknowns[:, self.layout.effects :] - self.origin
        gamma = linalg.solve_triangular(self.change, shifts.T, check_finite=False)
        unknowns[:, self.layout.effects :] = gamma.T
        return unknowns

    def in_batches(self, function: Callable[[slice], Array], count: int) -> Array:
        """A function of slices of `count` points, with as many factors at once as is quick."""
        step = max(BATCH // len(self.gram), 1)
        batches = [slice(start, start + step) for start in range(0, max(count, 1), step)]

        def quietly(at: slice) -> Array:
            with np.errstate(all="ignore"):
                return function(at)

        spread = on_threads if count * self.pattern.seconds > 0.01 else map
        return np.concatenate(list(spread(quietly, batches)))

    def _log_constant(self, sigma: Array, roots: Array) -> Array:
        of_rows = self.rows * (np.log(sigma) + LOG_2PI / 2) + self.log_se
        return self._log_prior_constant(roots) - of_rows

    def _log_prior_constant(self, roots: Array) -> Array:
        log_widths = np.log(np.diagonal(roots, axis1=1, axis2=2)) + LOG_2PI / 2
        return self.log_prior_constant - log_widths @ self.layout.levels


def inverse_roots(roots: Array) -> Array:
    """The inverses of many small lower triangular matrices. A NaN spoils only its own."""
    inverses = np.zeros_like(roots)
    for k, unit in enumerate(np.eye(roots.shape[-1])):
        known = np.einsum("pi,pij->pj", roots[:, k, :k], inverses[:, :k])
        inverses[:, k] = (unit - known) / roots[:, k, k, None]
    return inverses


def precisions(roots: Array) -> Array:
    inverses = inverse_roots(roots)
    return inverses.mT @ inverses


def _orthonormal(products: CrossProducts) -> tuple[Array, Array, Array]:
    """The least-squares fit, the change of coordinates, and the new X and y in terms of D."""
    original = linalg.solve_triangular(products.basis, np.eye(len(products.basis)))[:, 1:]
    lengths = np.sqrt(np.diag(products.dd))
    scale = np.where(lengths > 0, lengths, 1)
    values, vectors = np.linalg.eigh(products.dd / np.outer(scale, scale))
    root = np.sqrt(values.clip(0))[:, None] * vectors.T * lengths
    upper = np.linalg.qr(root @ original, mode="r")
    change = linalg.solve_triangular(upper[:-1, :-1], np.eye(len(upper) - 1))
    origin = change @ upper[:-1, -1]
    residual = original[:, -1] - original[:, :-1] @ origin
    return origin, change, np.column_stack([original[:, :-1] @ change, residual])
