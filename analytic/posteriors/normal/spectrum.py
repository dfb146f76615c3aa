"""A regression reduced by one singular value decomposition, ready for any ridge penalty."""

from dataclasses import dataclass
from functools import cached_property
from types import ModuleType
from typing import NamedTuple, Self

import numpy as np

from veribayes.analytic.numerics.sums import compress, weigh
from veribayes.arrays import Array, Tensor

ROUNDING = 1e-13
WELL_CONDITIONED = 1e-3  # the least eigenvalue of correlations; products then lose three digits


class Eigenvalues(NamedTuple):
    """What the likelihood of σ² and the penalty needs, in a few dozen terms at most."""

    values: Tensor
    counts: Tensor
    squares: Tensor  # of the response, along each direction
    residual: Tensor  # the sum of squares that no predictor reaches
    df: Tensor

    def misfit(self, penalty: Tensor) -> Tensor:
        """The least penalised sum of squares."""
        return self.residual + weigh(1 / (1 + self.values / penalty[..., None]), self.squares)

    def log_volume(self, penalty: Tensor, math: ModuleType = np) -> Tensor:
        """The price of the coefficients' freedom. `math=pytensor.tensor` makes it symbolic."""
        return -weigh(math.log1p(self.values / penalty[..., None]), self.counts) / 2

    def log_likelihood(self, penalty: Tensor, sigma2: Tensor, math: ModuleType = np) -> Tensor:
        """With the coefficients and the intercept integrated out, up to a constant."""
        fit = self.df * math.log(sigma2) + self.misfit(penalty) / sigma2
        return self.log_volume(penalty, math) - fit / 2


class Basis(NamedTuple):
    """The slopes' posterior given a penalty, for arrays or tensors. `full` means of full rank."""

    directions: Tensor
    singular: Tensor
    along: Tensor
    scales: Tensor
    full: bool

    def mean(self, penalty: Tensor) -> Tensor:
        weights = self.singular * self.along / (self.singular**2 + penalty)
        return _times(weights, self.directions) / self.scales

    def correlate(self, noise: Tensor, penalty: Tensor, power: float = -0.5) -> Tensor:
        """Standard normal noise, given the slopes' covariance over σ². A `power` of ½ undoes it."""
        inside = _times(noise, self.directions.T)
        spread = _times(inside * (self.singular**2 + penalty) ** power, self.directions)
        if not self.full:
            spread += (noise - _times(inside, self.directions)) * penalty**power
        return spread / self.scales


def _times(vectors: Tensor, matrix: Tensor) -> Tensor:
    """The matrix times each vector."""
    return vectors @ matrix.T if isinstance(vectors, np.ndarray) else weigh(matrix, vectors)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """(X - centres) / scales = U · diag(singular) · directions', and U'y = along."""

    rows: int
    centres: Array
    scales: Array
    mean: float
    singular: Array
    directions: Array
    along: Array
    residual: float

    @classmethod
    def of(cls, X: Array, y: Array, standardise: bool) -> Self:
        rows, columns = X.shape
        # Centring twice keeps the digits that a large offset would cost.
        data = np.empty((rows, columns + 1), order="F")
        np.subtract(X, X[0], out=data[:, :-1])
        data[:, -1] = y - y[0]
        shift = data.mean(axis=0)
        data -= shift
        if rows > columns + 1:
            data = _triangle(data)
        scales = np.ones(columns)
        if standardise:
            scales = np.linalg.norm(data[:, :-1], axis=0) / rows**0.5
        u, singular, vt = np.linalg.svd(data[:, :-1] / scales, full_matrices=False)
        rank = min(np.count_nonzero(singular > ROUNDING * singular[0]), rows - 1)
        response = data[:, -1]
        along = response @ u[:, :rank]
        residual = float(np.sum((response - u[:, :rank] @ along) ** 2))
        if rank == rows - 1 or residual <= ROUNDING**2 * (response @ response):
            residual = 0.0
        centres, mean = X[0] + shift[:-1], y[0] + shift[-1]
        return cls(rows, centres, scales, mean, singular[:rank], vt[:rank].T, along, residual)

    @cached_property
    def eigenvalues(self) -> Eigenvalues:
        weights = np.stack([np.ones_like(self.along), self.along**2])
        values, (counts, squares) = compress(self.singular**2, weights)
        return Eigenvalues(values, counts, squares, self.residual, self.rows - 1)

    @property
    def basis(self) -> Basis:
        full = len(self.singular) == len(self.scales)
        return Basis(self.directions, self.singular, self.along, self.scales, full)

    def split(self, weights: Array) -> tuple[Array, Array]:
        """Combinations of the slopes: the part along each direction, and the rest squared."""
        scaled = weights / self.scales
        inside = scaled @ self.directions
        return inside, _beyond(np.sum(scaled**2, -1), inside)

    @cached_property
    def slopes(self) -> tuple[Array, Array]:
        """`split` for each slope on its own."""
        inside = self.directions / self.scales[:, None]
        return inside, _beyond(self.scales**-2, inside)

    def moments(self, inside: Array, beyond: Array, penalty: Array) -> tuple[Array, Array]:
        """The mean, and the variance over σ², of split combinations. `penalty` is a column."""
        precision = self.singular**2 + penalty
        mean = (self.singular * self.along / precision) @ inside.T
        return mean, (1 / precision) @ (inside**2).T + beyond / penalty


def _triangle(data: Array) -> Array:
    """R of the QR decomposition. Cholesky's way is much quicker, where it keeps the digits."""
    products = data.T @ data
    lengths = np.sqrt(products.diagonal())
    if lengths.min() > 1e-100:
        correlations = products / lengths / lengths[:, None]
        if np.linalg.eigvalsh(correlations)[0] > WELL_CONDITIONED:
            return np.linalg.cholesky(correlations, upper=True) * lengths
    return np.linalg.qr(data, mode="r")


def _beyond(total: Array, inside: Array) -> Array:
    rest = total - np.sum(inside**2, -1)
    return np.where(rest > 1e-12 * total, rest, 0)
