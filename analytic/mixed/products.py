"""All that a normal regression needs of its rows: their cross-products."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg, sparse

from veribayes.analytic.mixed.design import Design, Factor
from veribayes.arrays import Array

BATCH = 200_000  # rows whose columns are copied at once


@dataclass(frozen=True, eq=False)
class CrossProducts:
    """Z'WZ, Z'WD and D'WD, for the effects' columns Z and the weights W = 1 / se².

    D is [1, fixed, response - offset] @ `basis`. The basis takes the means from the columns, and
    a least-squares fit from the response, so that large offsets and close fits cost no digits.

    Attributes
    ----------
    log_se
        The sum of the logs of the known standard errors. None if sigma is unknown.
    """

    coefficients: tuple[str, ...]
    factors: tuple[Factor, ...]
    rows: int
    log_se: float | None
    basis: Array
    zz: sparse.csr_array
    zd: Array
    dd: Array

    @classmethod
    def of(cls, design: Design) -> Self:
        rows = len(design.response)
        response = design.response - (0.0 if design.offset is None else design.offset)
        scale = np.ones(rows) if design.se is None else 1 / design.se
        basis = _basis(design.fixed, response)
        z = design.effect_columns()
        z.data *= np.repeat(scale, np.diff(z.indptr))
        zd, dd = np.zeros((z.shape[1], len(basis))), np.zeros_like(basis)
        for start in range(0, rows, BATCH):
            at = slice(start, start + BATCH)
            d = np.column_stack([np.ones_like(scale[at]), design.fixed[at], response[at]]) @ basis
            d *= scale[at, None]
            zd += z[at].T @ d
            dd += d.T @ d
        log_se = None if design.se is None else float(np.log(design.se).sum())
        zz = sparse.csr_array(z.T @ z)
        return cls(design.coefficients, design.factors, rows, log_se, basis, zz, zd, dd)

    def merged(self, other: Self) -> Self:
        """With another batch of rows under the same terms. Its new levels come last."""
        factors = tuple(
            replace(ours, levels=ours.levels.append(theirs.levels).unique())
            for ours, theirs in zip(self.factors, other.factors, strict=True)
        )
        basis = max(self, other, key=lambda batch: batch.rows).basis
        first, second = (batch._restated(factors, basis) for batch in (self, other))
        return replace(
            first,
            rows=self.rows + other.rows,
            log_se=None if self.log_se is None else self.log_se + (other.log_se or 0.0),
            zz=first.zz + second.zz,
            zd=first.zd + second.zd,
            dd=first.dd + second.dd,
        )

    def moments(self) -> tuple[Array, Array]:
        """The weighted means and covariance matrix of the fixed columns and, last, the response."""
        back = linalg.solve_triangular(self.basis, np.eye(len(self.basis)))
        means = self.dd[0] / self.dd[0, 0]
        covariance = back.T @ (self.dd / self.dd[0, 0] - np.outer(means, means)) @ back
        return (means @ back)[1:], covariance[1:, 1:]

    def _restated(self, factors: tuple[Factor, ...], basis: Array) -> Self:
        """Under more levels and another basis."""
        blocks = [sparse.csr_array((0, 0))]
        for old, new in zip(self.factors, factors, strict=True):
            levels = sparse.eye_array(len(new.levels), format="csr")
            chosen = levels[new.levels.get_indexer(old.levels)]
            blocks.append(sparse.kron(chosen, sparse.eye_array(len(old.terms))))
        into = sparse.csr_array(sparse.block_diag(blocks))
        change = linalg.solve_triangular(self.basis, basis)
        return replace(
            self,
            factors=factors,
            basis=basis,
            zz=sparse.csr_array(into.T @ self.zz @ into),
            zd=into.T @ self.zd @ change,
            dd=change.T @ self.dd @ change,
        )


def _basis(fixed: Array, response: Array) -> Array:
    """A unit upper triangular matrix. Any would be right, so a sample of the rows is enough."""
    step = max(len(response) // 5000, 1)
    sample = np.column_stack([fixed[::step], response[::step]])
    means = sample[0] + (sample - sample[0]).mean(0)
    centred = sample - means
    lengths = np.linalg.norm(centred[:, :-1], axis=0)
    lengths[lengths == 0] = 1
    fit = np.linalg.lstsq(centred[:, :-1] / lengths, centred[:, -1], rcond=1e-6)[0] / lengths
    basis = np.eye(len(means) + 1)
    basis[0, 1:] = -means
    basis[:, -1] -= basis[:, 1:-1] @ fit
    return basis
