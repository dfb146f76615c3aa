"""The kernels as PyTensor operations, whose gradients come with their values."""

from collections.abc import Callable

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch import numba_funcify

from veribayes.analytic.mixed.algebra.cholesky import Indices
from veribayes.arrays import Array, Tensor
from veribayes.models.mixed import kernels

type Outputs = tuple[Array, ...]


class _Kernel(Op):  # type: ignore[misc]
    """Its outputs are a log density, its derivatives by the first inputs, and then any others."""

    __props__ = ()
    differentiable: int
    output_ranks: tuple[int, ...]
    run: Callable[..., Outputs]

    def make_node(self, *inputs: Tensor) -> Tensor:
        outputs = [pt.tensor(dtype="float64", shape=(None,) * rank) for rank in self.output_ranks]
        return Apply(self, list(map(pt.as_tensor, inputs)), outputs)

    def perform(self, node: Tensor, inputs: list[Array], outputs: list[list[Array]]) -> None:
        for output, value in zip(outputs, self.run(*inputs), strict=True):
            output[0] = value

    def connection_pattern(self, node: Tensor) -> list[list[bool]]:
        others = [False] * (len(node.outputs) - 1)
        return [[k < self.differentiable, *others] for k in range(len(node.inputs))]

    def pullback(self, inputs: list[Tensor], outputs: list[Tensor], by: list[Tensor]) -> Tensor:
        slopes = [by[0] * slope for slope in outputs[1 : 1 + self.differentiable]]
        return slopes + [DisconnectedType()() for _ in inputs[self.differentiable :]]


class Marginal(_Kernel):
    differentiable, output_ranks = 2, (0, 0, 2)

    @staticmethod
    def run(sigma, root, starts, rows, row_starts, entries, ends, gram, prior, slots, levels):  # type: ignore[no-untyped-def]
        indices = Indices(starts, rows, row_starts, entries, ends)
        value, by_sigma, by_root = kernels.marginal(
            sigma.item(), np.ascontiguousarray(root), indices, gram, prior, slots, levels
        )
        return np.array(value), np.array(by_sigma), by_root


class Standardised(_Kernel):
    differentiable, output_ranks = 3, (0, 0, 2, 1, 1)

    @staticmethod
    def run(  # type: ignore[no-untyped-def]
        dispersion, root, scores, starts, rows, row_starts, entries, ends, gram, prior, slots,
        levels, prior_rows, family, counts, fixed, places, columns,
    ):  # fmt: skip
        value, by_dispersion, by_root, by_scores, unknowns = kernels.standardised(
            dispersion.item(), np.ascontiguousarray(root), np.ascontiguousarray(scores),
            Indices(starts, rows, row_starts, entries, ends), gram, prior, slots, levels,
            prior_rows, family.item(), counts, fixed, places, columns,
        )  # fmt: skip
        return np.array(value), np.array(by_dispersion), by_root, by_scores, unknowns


@numba_funcify.register(_Kernel)  # type: ignore[untyped-decorator]
def _compiled(op: _Kernel, **_: object) -> Callable[..., Outputs]:
    compiled: Callable[..., Outputs] = numba.njit(op.run, no_cpython_wrapper=True)
    return compiled
