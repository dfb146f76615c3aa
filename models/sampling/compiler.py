"""Compiling a form's log density to machine code, with PyTensor and numba."""

import math
import warnings
from typing import Any

import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_graph
from pytensor.graph import clone_replace, rewrite_graph

from veribayes.arrays import Tensor
from veribayes.models.forms import Form
from veribayes.models.graph.coordinates import density_at

type Layout = dict[str, tuple[str, ...]]  # each variable's dimensions

# nutpie calls two C functions of five word-sized arguments, and this one serves as both, which
# halves the compile time. The first word of the packed data says which is wanted:
#   log density (size, position, gradient, logp, data)
#   expansion   (size, expanded size, position, values, data)
ENTRY = """
def entry(size, second, third, fourth, packed):
    header = carray(advanced(packed, 0), {header_size}, np.int64)
    expanding = header[0] == 1
    position = third if expanding else second
    try:
        logp, gradient, values = evaluate({arguments})
    except Exception:
        return 1
    if expanding:
        for k in range(values.size):
            fourth[k] = values[k]
        return 0
    total = fourth[0] = logp[()]
    for k in range(gradient.size):
        third[k] = gradient[k]
        total += gradient[k]
    return 0 if math.isfinite(total) else 4
"""
REWRITES = ["canonicalize", "stabilize", "local_remove_check_parameter"]
FLAGS = {"floatX": "float64"}  # whatever the user has set
WIDE = {"f": "float64", "i": "int64"}
POINTER = numba.types.CPointer(numba.float64)
SIGNATURE = numba.int64(numba.int64, POINTER, POINTER, POINTER, POINTER)


def compile_form(form: Form, for_sampling: bool) -> tuple[Any, Layout, Layout]:
    """numba's result for `ENTRY`, the coordinates, and the values that it expands to.

    Unless it is `for_sampling`, the coordinates are the variables themselves, with no gradient.
    """
    with pytensor.config.change_flags(**FLAGS):
        model, data = form.with_inputs()
        data += [model.dim_lengths[dim] for dim in form.coords]
        if for_sampling:
            coordinates, named = model.value_vars, model.free_RVs + model.deterministics
            logp, values = model.logp(), model.replace_rvs_by_values(named)
        else:
            coordinates, named = [variable.type() for variable in model.free_RVs], []
            logp, values = (
                density_at(model, dict(zip(model.free_RVs, coordinates, strict=True)))[0],
                [],
            )
        logp = rewrite_graph(logp, include=REWRITES)
        gradient = pt.grad(logp, coordinates, disconnected_inputs="ignore") if for_sampling else []

        # PyMC narrows whole numbers to 32 bits, and the packed data have 64.
        inputs = coordinates + data
        symbols = [v.type.clone(dtype=WIDE[v.dtype[0]])() for v in inputs]
        narrowed = {v: s.astype(v.dtype) for v, s in zip(inputs, symbols, strict=True)}
        outputs = clone_replace([logp, _joined(gradient), _joined(values)], narrowed)
        model.check_bounds = False
        with model:
            function = compile_graph(symbols, outputs, mode="NUMBA", on_unused_input="ignore")

    def layout(variables: list[Tensor]) -> Layout:
        return {v.name: tuple(model.named_vars_to_dims.get(v.name, ())) for v in variables}

    source = _entry_source(symbols, len(coordinates))
    namespace = {"advanced": _advanced, "carray": numba.carray, "np": np, "math": math}
    namespace["evaluate"] = function.vm.jit_fn
    exec(source, namespace)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        entry = numba.njit(SIGNATURE, no_cpython_wrapper=True, error_model="numpy")(
            namespace["entry"]
        )
    return entry.overloads[SIGNATURE.args], layout(model.free_RVs), layout(named)


def _joined(tensors: list[Tensor]) -> Tensor:
    flat = [tensor.ravel().astype("float64") for tensor in tensors]
    return pt.concatenate(flat) if flat else pt.constant(np.empty(0))


def _entry_source(symbols: list[Tensor], coordinates: int) -> str:
    """Each argument is a view that the header describes by its start and its shape."""
    arguments, at = [], 1
    for k, symbol in enumerate(symbols):
        start = f"advanced({'position' if k < coordinates else 'packed'}, header[{at}])"
        shape = "".join(f"header[{at + 1 + axis}], " for axis in range(symbol.ndim))
        arguments.append(f"carray({start}, ({shape}), np.{symbol.dtype})")
        at += 1 + symbol.ndim
    return ENTRY.format(header_size=at, arguments=", ".join(arguments))


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _advanced(_: Any, pointer: Any, words: Any) -> Any:
    """Pointer arithmetic, which compiles far more quickly than slicing and reshaping."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        untyped = context.get_value_type(signature.return_type)
        return builder.bitcast(builder.gep(arguments[0], arguments[1:]), untyped)

    return numba.types.voidptr(pointer, numba.int64), generate
