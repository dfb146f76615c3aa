"""The means and covariances of a design's columns: for its default priors, and for its rank."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from veribayes.analytic.mixed.design import Design
from veribayes.analytic.mixed.products import CrossProducts
from veribayes.arrays import Array
from veribayes.errors import InputError

COLLINEAR = 1e-11  # the share of a column's variance that earlier columns leave unexplained
CONSTANT = 1e-26  # a variance, as a share of the squared mean
BATCH = 100_000


@dataclass(frozen=True, eq=False)
class Moments:
    """Of some named columns. An intercept, if there is one, is the first."""

    names: Sequence[str]
    means: Array
    covariance: Array

    @classmethod
    def of(cls, names: Sequence[str], columns: Array) -> Self:
        means = columns.mean(0)
        batches = (columns[at : at + BATCH] - means for at in range(0, len(columns), BATCH))
        return cls(names, means, np.sum([rows.T @ rows for rows in batches], 0) / len(columns))

    @property
    def has_intercept(self) -> bool:
        return self.names[0] in ("Intercept", "1") and bool(np.isclose(self.means[0], 1))

    @cached_property
    def products(self) -> Array:
        """X'X / n, with the other columns centred if there is an intercept."""
        if not self.has_intercept:
            return np.asarray(self.covariance + np.outer(self.means, self.means))
        return np.asarray(linalg.block_diag(1.0, self.covariance[1:, 1:]))

    @cached_property
    def inverse(self) -> Array:
        """Of `products`."""
        sizes = np.sqrt(np.outer(np.diag(self.products), np.diag(self.products)))
        return np.asarray(np.linalg.inv(self.products / sizes) / sizes)

    def constants(self) -> Array:
        """Which columns are the same in every row."""
        return np.asarray(np.diag(self.covariance) <= CONSTANT * self.means**2)

    def require_full_rank(self, where: str = "") -> None:
        """Raise, naming the first column that the earlier ones determine, and those."""
        variances = np.diag(self.products)
        for name, variance, mean in zip(self.names, variances, self.means, strict=True):
            if variance <= CONSTANT * mean**2:
                cause = "zero in every row" if mean == 0 else "the same in every row"
                raise InputError(f"{name}{where} is {cause}, so it has no effect to estimate.")
        correlations = self.products / np.sqrt(np.outer(variances, variances))
        lower = np.eye(len(variances))
        for at in range(1, len(lower)):
            earlier = lower[:at, :at]
            lower[at, :at] = linalg.solve_triangular(earlier, correlations[at, :at], lower=True)
            left = 1 - lower[at, :at] @ lower[at, :at]
            if left < COLLINEAR:
                weights = linalg.solve_triangular(earlier.T, lower[at, :at])
                raise InputError(self._collinear(at, np.flatnonzero(abs(weights) > 1e-5), where))
            lower[at, at] = np.sqrt(left)

    def _collinear(self, at: int, others: Array, where: str) -> str:
        named = [self.names[other] for other in others]
        shown = ", ".join(named[:8]) + (f" and {len(named) - 8} more" if len(named) > 8 else "")
        return (
            f"{self.names[at]}{where} is collinear with {shown}: the data cannot tell their "
            "effects apart. Take one of them out of the formula or, if they are powers or "
            "products of a column that is far from zero, center() it."
        )


@dataclass(frozen=True, eq=False)
class DesignMoments:
    """Of the coefficients' columns, of each factor's, and of the outcome less its offset."""

    fixed: Moments
    varying: list[Moments]
    outcome: Moments

    @classmethod
    def of(cls, design: Design) -> Self:
        outcome = design.response - (0.0 if design.offset is None else design.offset)
        varying = zip(design.factors, design.slopes, strict=True)
        return cls(
            Moments.of(design.coefficients, design.fixed),
            [Moments.of(factor.terms, slopes) for factor, slopes in varying],
            Moments.of(["outcome"], outcome[:, None]),
        )

    @classmethod
    def of_products(cls, products: CrossProducts) -> Self:
        means, covariance = products.moments()
        varying, start = [], 0
        for factor in products.factors:
            own, terms = slice(start, start + factor.size), len(factor.terms)
            entries, squares = products.zz[own, own].tocoo(), np.zeros((terms, terms))
            np.add.at(squares, (entries.row % terms, entries.col % terms), entries.data)
            mean = products.zd[own, 0].reshape(-1, terms).sum(0) / products.rows
            varying.append(
                Moments(factor.terms, mean, squares / products.rows - np.outer(mean, mean))
            )
            start = own.stop
        return cls(
            Moments(products.coefficients, means[:-1], covariance[:-1, :-1]),
            varying,
            Moments(["outcome"], means[-1:], covariance[-1:, -1:]),
        )
