"""Fused scalar expressions as single numba functions.

PyTensor compiles each operation in such an expression as a function of its own. At 30 ms apiece,
that is half of a small model's compile time. Plain arithmetic needs no function.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from pytensor import scalar
from pytensor.graph import Apply, Constant
from pytensor.link.numba.dispatch import basic as lowering

OPERATORS = {scalar.Add: " + ", scalar.Mul: " * ", scalar.Sub: " - "}
UFUNCS = (
    *(scalar.Abs, scalar.Neg, scalar.TrueDiv, scalar.Reciprocal, scalar.Sqr, scalar.Sqrt),
    *(scalar.Exp, scalar.Expm1, scalar.Log, scalar.Log1p, scalar.Sinh, scalar.Cosh, scalar.ArcSinh),
)


@contextmanager
def arithmetic_in_line() -> Iterator[None]:
    """PyTensor's own way is back afterwards, for the user's models."""
    dispatcher = lowering.numba_funcify_and_cache_key
    usual = dispatcher.dispatch(scalar.Composite)
    dispatcher.register(scalar.Composite, _as_one_function)
    try:
        yield
    finally:
        dispatcher.register(scalar.Composite, usual)


def _as_one_function(
    expression: scalar.Composite, **_: object
) -> tuple[Callable[..., object], None]:
    """The function, and no key for PyTensor's cache: ours keeps the whole model."""
    graph = expression.fgraph
    names = {variable: f"x{k}" for k, variable in enumerate(graph.inputs)}
    namespace: dict[str, object] = {}

    def name_of(value: object) -> str:
        name = f"known{len(namespace)}"
        namespace[name] = value
        return name

    def term(variable: scalar.ScalarVariable) -> str:
        if isinstance(variable, Constant):
            return name_of(lowering.numba_typify(variable.data, variable=variable))
        return names.setdefault(variable, f"x{len(names)}")

    def formula(node: Apply) -> str:
        terms = [term(variable) for variable in node.inputs]
        in_doubles = all(variable.dtype == "float64" for variable in node.inputs)
        if in_doubles and type(node.op) in OPERATORS:
            return OPERATORS[type(node.op)].join(terms)
        if in_doubles and type(node.op) in UFUNCS:
            function = getattr(np, node.op.nfunc_spec[0])
        else:
            function, _ = lowering.numba_funcify_ensure_cache(node.op, node=node)
        return f"{name_of(function)}({', '.join(terms)})"

    lines = [f"def expression({', '.join(names.values())}):"]
    for node in graph.toposort():
        lines.append(f"{', '.join(map(term, node.outputs))} = {formula(node)}")
    lines.append(f"return {', '.join(map(term, graph.outputs))}")
    exec("\n    ".join(lines), namespace)
    return lowering.numba_njit(namespace["expression"]), None
