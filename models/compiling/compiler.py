"""Compiling a form's log density to machine code, with PyTensor and numba."""

import math
import warnings
from itertools import batched
from typing import Any

import numba
import pytensor
import pytensor.tensor as pt
from pytensor.graph import clone_replace
from pytensor.scalar import ScalarType, get_scalar_type

from veribayes.arrays import Tensor
from veribayes.models.compiling.expressions import arithmetic_in_line
from veribayes.models.compiling.graphs import is_one_number, own_settings, sampling_graph
from veribayes.models.compiling.machine_code import MachineCode
from veribayes.models.compiling.programs import Program
from veribayes.models.forms import Form, Layout

type Numba = Any  # one of numba's types, values or builders, which have no annotations

# nutpie calls two C functions of five word-sized arguments, and this one serves as both, which
# halves the compile time. The first word of the packed data says which is wanted:
#   log density (size, position, gradient, logp, data)
#   expansion   (size, expanded size, position, values, data)
ENTRY = """
def entry(size, second, third, fourth, packed):
    header = words(packed)
    expanding = header[0] == 1
    position = third if expanding else second
    arguments = {arguments}
    try:
        logp, {results}, = evaluate(*arguments)
    except Exception:
        return 1
    if expanding:
        {write_values}
        return 0
    {write_gradient}
    total = fourth[0] = logp
    for k in range(size):
        total += third[k]
    return 0 if math.isfinite(total) else 4
"""
LONGEST_TUPLE = 25  # Python builds longer ones in a way that numba cannot follow
POINTER = numba.types.CPointer(numba.float64)
SIGNATURE = numba.int64(numba.int64, POINTER, POINTER, POINTER, POINTER)


def compile_form(form: Form) -> tuple[MachineCode, Program, Layout, Layout]:
    """The code of `ENTRY`, what makes its constants, its coordinates and its named values."""
    with own_settings(), arithmetic_in_line(), warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        graph = sampling_graph(form)
        entry = _compile(graph.coordinates, graph.constants, graph.outputs)
    return entry, graph.prepare, graph.coordinate_layout, graph.value_layout


def _compile(
    coordinates: list[Tensor], constants: list[Tensor], outputs: list[Tensor]
) -> MachineCode:
    inputs = coordinates + constants
    symbols = [_symbol(v.squeeze() if v in constants and is_one_number(v) else v) for v in inputs]
    replacements = {
        variable: _as_type_of(variable, symbol)
        for variable, symbol in zip(inputs, symbols, strict=True)
    }
    outputs = [
        output.ravel() if output.ndim else pt.scalar_from_tensor(output.astype("float64"))
        for output in clone_replace(outputs, replacements)
    ]
    borrowed = [pytensor.Out(output, borrow=True) for output in outputs]
    function = pytensor.function(symbols, borrowed, mode="NUMBA", on_unused_input="ignore")

    results = [(f"result{k}", output.ndim) for k, output in enumerate(outputs[1:])]
    arguments = _arguments(symbols, len(coordinates))
    source = ENTRY.format(
        arguments=" + ".join(f"({', '.join(some)},)" for some in batched(arguments, LONGEST_TUPLE)),
        results=", ".join(name for name, _ in results),
        write_gradient=_writing(results[: len(coordinates)], "third"),
        write_values=_writing(results[len(coordinates) :], "fourth"),
    )
    namespace = {"advanced": _advanced, "words": _words, "copied": _copied}
    namespace |= {"carray": numba.carray, "math": math, "evaluate": function.vm.jit_fn}
    exec(source, namespace)
    jit = numba.njit(SIGNATURE, no_cpython_wrapper=True, error_model="numpy")
    return MachineCode(jit(namespace["entry"]).overloads[SIGNATURE.args])


def _symbol(variable: Tensor) -> Tensor:
    """An input of 64 bits. A plain scalar compiles far more quickly than an array of one."""
    dtype = "float64" if variable.dtype.startswith("float") else "int64"
    return variable.type.clone(dtype=dtype)() if variable.ndim else get_scalar_type(dtype)()


def _as_type_of(variable: Tensor, symbol: Tensor) -> Tensor:
    if isinstance(variable.type, ScalarType):
        return symbol.astype(variable.dtype)
    return pt.atleast_Nd(symbol, n=variable.ndim).astype(variable.dtype)


def _arguments(symbols: list[Tensor], coordinates: int) -> list[str]:
    """Each argument is a view that the header describes by its start and its shape."""
    arguments, at = [], 1
    for k, symbol in enumerate(symbols):
        start = f"advanced({'position' if k < coordinates else 'packed'}, header[{at}])"
        start = start if symbol.dtype == "float64" else f"words({start})"
        shape = "".join(f"header[{at + 1 + axis}], " for axis in range(symbol.ndim))
        arguments.append(f"carray({start}, ({shape}))" if shape else f"{start}[0]")
        at += 1 + symbol.ndim
    return arguments


def _writing(results: list[tuple[str, int]], target: str) -> str:
    """A line that writes scalars and vectors one after another."""
    steps = (
        f"at = copied({name}, {target}, at)" if ndim else f"{target}[at] = {name}; at += 1"
        for name, ndim in results
    )
    return "; ".join(["at = 0", *steps])


@numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)  # type: ignore[untyped-decorator]
def _copied(vector: Numba, target: Numba, at: int) -> int:
    for k in range(len(vector)):
        target[at + k] = vector[k]
    return at + len(vector)


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _advanced(_: Numba, pointer: Numba, words: Numba) -> Numba:
    """Pointer arithmetic, which compiles far more quickly than slicing and reshaping."""

    def generate(context: Numba, builder: Numba, signature: Numba, arguments: Numba) -> Numba:
        return builder.gep(arguments[0], arguments[1:])

    return pointer(pointer, numba.int64), generate


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def _words(_: Numba, pointer: Numba) -> Numba:
    """The same memory, as whole numbers."""

    def generate(context: Numba, builder: Numba, signature: Numba, arguments: Numba) -> Numba:
        return builder.bitcast(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.CPointer(numba.int64)(pointer), generate
