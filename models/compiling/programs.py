"""A PyTensor graph that NumPy evaluates, for work that is done too seldom to repay a compile."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from veribayes.arrays import Array, Tensor


class Program(NamedTuple):
    """It pickles and loads in a millisecond, as a `pytensor.function` does not."""

    inputs: list[Tensor]
    nodes: list[Tensor]  # each after those that it needs
    outputs: list[Tensor]

    @classmethod
    def of(cls, inputs: list[Tensor], outputs: list[Tensor]) -> Self:
        from pytensor.compile.builders import OpFromGraph
        from pytensor.compile.rewriting import inline_ofg_node
        from pytensor.graph import FunctionGraph, node_rewriter
        from pytensor.graph.basic import clone
        from pytensor.graph.rewriting.basic import dfs_rewriter
        from pytensor.graph.traversal import io_toposort

        # An operation with a graph inside would compile that when it is first performed.
        inline = node_rewriter([OpFromGraph])(lambda _, node: inline_ofg_node(node))
        graph = FunctionGraph(inputs, outputs)
        dfs_rewriter(inline, ignore_newtrees=False).rewrite(graph)
        inputs, outputs = clone(graph.inputs, graph.outputs)
        return cls(inputs, io_toposort(inputs, outputs), outputs)

    def __call__(self, values: Sequence[Array]) -> list[Array]:
        known = {
            v: np.asarray(value, v.dtype) for v, value in zip(self.inputs, values, strict=True)
        }

        def value_of(variable: Tensor) -> Array:
            is_constant = variable not in known
            return variable.data if is_constant else known[variable]

        last_use = {variable: node for node in self.nodes for variable in node.inputs}
        for node in self.nodes:
            results: list[list[Array]] = [[None] for _ in node.outputs]  # type: ignore[list-item]
            node.op.perform(node, [value_of(v) for v in node.inputs], results)
            known.update(zip(node.outputs, (result for (result,) in results), strict=True))
            for variable in node.inputs:  # on many rows, fresh memory costs more than the sums
                if last_use[variable] is node and variable not in self.outputs:
                    known.pop(variable, None)
        return [value_of(output) for output in self.outputs]
