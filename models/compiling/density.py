"""A form's compiled log density, bound to its data."""

import ctypes
import math

import numpy as np

from veribayes.arrays import Array
from veribayes.interrupts import interrupts_noticed
from veribayes.models.compiling.cache import cached
from veribayes.models.compiling.machine_code import MachineCode, processor
from veribayes.models.compiling.programs import Program
from veribayes.models.forms import Form, Layout
from veribayes.progress import progress

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_size_t] * 5)


class LogDensity:
    """The log posterior density of unconstrained coordinates, with its gradient, up to a constant.

    The coordinates are roughly standardised: the posterior lies near zero.

    Attributes
    ----------
    dimension
        The number of coordinates.
    shapes
        The shape of each named value that `expand` gives.
    """

    def __init__(self, form: Form) -> None:
        code, prepare, coordinate_layout, value_layout = cached(form, processor(), _compile)
        lengths = {dim: len(labels) for dim, labels in form.coords.items()}

        def shapes(layout: Layout) -> dict[str, tuple[int, ...]]:
            return {name: tuple(lengths[dim] for dim in dims) for name, dims in layout.items()}

        coordinates = list(shapes(coordinate_layout).values())
        constants = map(np.asarray, prepare(form.inputs))
        data = [array.astype(float if array.dtype.kind == "f" else np.int64) for array in constants]
        start = 1 + sum(1 + len(shape) for shape in coordinates) + sum(1 + a.ndim for a in data)
        views = _views(coordinates, 0) + _views([array.shape for array in data], start)
        words = [np.ravel(array).view(np.int64) for array in data]

        self.shapes = shapes(value_layout)
        self.dimension = sum(map(math.prod, coordinates))
        self.expanded_size = sum(map(math.prod, self.shapes.values()))
        self.address = code.address
        self.density_data, self.expansion_data = (
            np.concatenate([[task, *views], *words]) for task in (0, 1)
        )
        self._entry = _ENTRY(self.address)

    def __call__(self, position: Array) -> tuple[float, Array]:
        """The log density and its gradient. Where either is not finite, -inf and zeros."""
        memory = np.empty(2 * self.dimension + 1)
        memory[: self.dimension] = position
        at, step = memory.ctypes.data, 8 * self.dimension
        if self._entry(self.dimension, at, at + step, at + 2 * step, self.density_data.ctypes.data):
            return -math.inf, np.zeros(self.dimension)
        return float(memory[-1]), memory[self.dimension : -1]

    def expand(self, positions: Array) -> dict[str, Array]:
        """The named variables at an array (..., dimension) of positions."""
        rows = np.ascontiguousarray(positions, dtype=float).reshape(-1, self.dimension)
        values = np.full((len(rows), self.expanded_size), np.nan)
        source, target, data = (a.ctypes.data for a in (rows, values, self.expansion_data))
        for k in range(len(rows)):
            at, to = source + k * rows.strides[0], target + k * values.strides[0]
            self._entry(self.dimension, self.expanded_size, at, to, data)
        return self.named(values.reshape(*np.shape(positions)[:-1], -1))

    def named(self, values: Array) -> dict[str, Array]:
        """Expanded values (..., expanded_size), split by name."""
        stops = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        parts = np.split(values, stops[:-1], axis=-1)
        return {
            name: part.reshape(values.shape[:-1] + shape)
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }


def _compile(form: Form) -> tuple[MachineCode, Program, Layout, Layout]:
    with progress("Compiling the model, once for all data"), interrupts_noticed():
        from veribayes.models.compiling.compiler import compile_form

        return compile_form(form)


def _views(shapes: list[tuple[int, ...]], start: int) -> list[int]:
    """The start and the shape of arrays laid end to end."""
    words = []
    for shape in shapes:
        words += [start, *shape]
        start += math.prod(shape)
    return words
