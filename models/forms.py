"""A PyMC model as a recipe, which can be named and given its data without importing PyMC."""

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from veribayes.arrays import Array, Tensor

if TYPE_CHECKING:
    import pymc as pm

type Layout = dict[str, tuple[str, ...]]  # each variable's dimensions


@dataclass(frozen=True, eq=False)
class Form:
    """A function that adds variables to the current PyMC model, and its keyword arguments.

    Numbers and arrays are inputs of the compiled code, which thus serves every data set. All else
    (text, booleans, None, a prior's family) is structure: each variation is compiled once.

    Attributes
    ----------
    arguments
        Their numbers, also within lists, named tuples and dataclasses, reach `build` as tensors.
    coords
        The labels of each dimension. Every vector variable must name its `dims`.
    data
        Further arguments, which reach `build` as arrays. It puts each into a `pm.Data` of the
        same name.
    geometry
        The coordinates in which NUTS samples: a form that `place`s every free variable. Without
        it they are PyMC's own. Either way sampling starts near zero.
    names
        The user's names for variables and dimensions, by the generic ones in `arguments` and
        `coords`. They are no part of the structure.
    unpack
        Makes the model's variables from sampled ones, where the form holds them in another shape.
    target_accept
        The acceptance rate that NUTS aims for, unless the user names one.
    borrowed
        Files of code that `build` imports only as it runs.
    """

    build: Callable[..., object]
    arguments: Mapping[str, object]
    coords: Mapping[str, pd.Index] = field(default_factory=dict)
    _: KW_ONLY
    data: Mapping[str, Array] = field(default_factory=dict)
    geometry: "Form | None" = None
    names: Mapping[str, str] = field(default_factory=dict)
    unpack: Callable[[Mapping[str, Array]], dict[str, Array]] | None = None
    target_accept: float = 0.8
    borrowed: tuple[Path, ...] = ()

    @property
    def as_stated(self) -> "Form":
        """The model alone, without its geometry."""
        return replace(self, geometry=None)

    @cached_property
    def numbers(self) -> list[Array]:
        """The data and the numeric arguments, in a fixed order."""
        found = [_widened(array) for array in self.data.values()]
        self._mapped(found.append)
        return found + (self.geometry.numbers if self.geometry else [])

    @property
    def inputs(self) -> list[Array]:
        """The `numbers`, and then the length of each dimension."""
        return self.numbers + [np.array(len(labels)) for labels in self.coords.values()]

    @property
    def structure(self) -> str:
        """All that tells this form's code from another's."""
        name = f"{self.build.__module__}.{self.build.__qualname__}"
        data = {name: _kind(_widened(array[:0])) for name, array in self.data.items()}
        geometry = self.geometry and self.geometry.structure
        return f"{name}({self._mapped(_kind)}, {data}) {list(self.coords)} {geometry}"

    @cached_property
    def sources(self) -> list[Path]:
        """The files of `build`, of what its module imports from ours, and of its arguments."""
        used = [*self.build.__globals__.values(), *map(type, self.arguments.values())]
        names = {v.__name__ if inspect.ismodule(v) else getattr(v, "__module__", "") for v in used}
        ours = {inspect.getfile(sys.modules[n]) for n in names if n.startswith("veribayes.")}
        files = [Path(file) for file in [self.build.__code__.co_filename, *sorted(ours)]]
        return [*files, *self.borrowed] + (self.geometry.sources if self.geometry else [])

    def to_pymc(self) -> "pm.Model":
        """A fresh PyMC model."""
        import pytensor.tensor as pt

        return self._renamed(self.names)._model(pt.constant)[0]

    def variables(self, sampled: Mapping[str, Array]) -> dict[str, Array]:
        """The model's variables, from draws of those of `with_inputs`."""
        named = {self.names.get(name, name): values for name, values in sampled.items()}
        return self.unpack(named) if self.unpack else named

    def with_inputs(self) -> tuple["pm.Model", list[Tensor]]:
        """A PyMC model whose code does not depend on the data, and its inputs for `numbers`."""
        import pytensor

        return self._model(pytensor.shared)

    def _model(self, as_tensor: Callable[[Array], Tensor]) -> tuple["pm.Model", list[Tensor]]:
        import pymc as pm

        from veribayes.models.graph.coordinates import sample_in_place

        tensors: list[Tensor] = []

        def recorded(array: Array) -> Tensor:
            tensors.append(as_tensor(array))
            return tensors[-1]

        with pm.Model(model=None) as stated:  # apart from any model that the user has open
            for dim, labels in self.coords.items():
                stated.add_coord(dim, None if dim == "row" else labels, length=len(labels))
            self.build(**self.data, **self._mapped(recorded))
        data = [stated[name] for name in self.data]
        if self.geometry is None:
            return stated, data + tensors
        with pm.Model(model=None) as placed:
            for dim, labels in stated.coords.items():
                placed.add_coord(dim, labels, length=stated.dim_lengths[dim])
            self.geometry.build(**self.geometry._mapped(recorded))
            sample_in_place(stated)
        return placed, data + tensors

    def _renamed(self, names: Mapping[str, str]) -> "Form":
        if not names:
            return self
        return replace(
            self,
            arguments={k: _map_numbers(np.asarray, v, names) for k, v in self.arguments.items()},
            coords={names.get(dim, dim): labels for dim, labels in self.coords.items()},
            geometry=self.geometry and self.geometry._renamed(names),
        )

    def _mapped(self, function: Callable[[Array], object]) -> dict[str, object]:
        return {name: _map_numbers(function, value, {}) for name, value in self.arguments.items()}


def _map_numbers(
    function: Callable[[Array], object], value: object, names: Mapping[str, str]
) -> object:
    if isinstance(value, str):
        return names.get(value, value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, tuple) and hasattr(value, "_make"):
        return value._make(_map_numbers(function, item, names) for item in value)
    if isinstance(value, list):  # of priors, say; a plain tuple is an array
        return [_map_numbers(function, item, names) for item in value]
    if is_dataclass(value) and not isinstance(value, type):
        twin = copy.copy(value)  # made anew, it would check its fields, and refuse tensors
        vars(twin).clear()
        vars(twin).update(
            {f.name: _map_numbers(function, getattr(value, f.name), names) for f in fields(value)}
        )
        return twin
    return function(_widened(np.asarray(value)))


def _widened(array: Array) -> Array:
    return array.astype(np.int64 if array.dtype.kind in "iu" else np.float64, copy=False)


def _kind(array: Array) -> str:
    return f"{array.dtype}[{array.ndim}]"
