"""A PyMC model as a recipe, which can be named and given its data without importing PyMC."""

import copy
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from veribayes.arrays import Array

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, eq=False)
class Form:
    """A function that adds variables to the current PyMC model, and its keyword arguments.

    Numbers and arrays, also within tuples and dataclasses such as priors, reach `build` as tensors.
    They are inputs of the compiled code, which thus serves every data set. All else (text,
    booleans, None, a prior's family) is structure: each variation is compiled once.

    Every vector variable must name its `dims`. Sampling starts near zero on the unconstrained
    scale, so `build` should centre and scale its coordinates.
    """

    build: Callable[..., None]
    arguments: Mapping[str, Any]
    coords: Mapping[str, pd.Index] = field(default_factory=dict)

    @cached_property
    def data(self) -> list[Array]:
        """The numeric arguments, in a fixed order."""
        found: list[Array] = []
        self._mapped(found.append)
        return found

    @property
    def structure(self) -> str:
        """All that tells this form's code from another's."""
        shapes = self._mapped(lambda array: f"{array.dtype}[{array.ndim}]")
        return f"{self.build.__module__}.{self.build.__qualname__}({shapes}) {list(self.coords)}"

    @cached_property
    def sources(self) -> list[Path]:
        """The files of `build` and of the classes of its arguments, whose methods it may call."""
        classes = {type(value) for value in self.arguments.values()}
        ours = {inspect.getfile(c) for c in classes if c.__module__.startswith("veribayes.")}
        return [Path(file) for file in [self.build.__code__.co_filename, *sorted(ours)]]

    def to_pymc(self) -> "pm.Model":
        """A fresh PyMC model, with the data as constants."""
        import pymc as pm
        import pytensor.tensor as pt

        with pm.Model(coords=self.coords) as model:
            self.build(**self._mapped(pt.constant))
        return model

    def with_inputs(self) -> tuple["pm.Model", list[Any]]:
        """A PyMC model whose code does not depend on the data, and its inputs for `data`."""
        import pymc as pm
        import pytensor

        inputs = [pytensor.shared(array) for array in self.data]
        remaining = iter(inputs)
        with pm.Model(coords=self.coords) as model:
            self.build(**self._mapped(lambda _: next(remaining)))
            # A transform may use only the inputs that some distribution uses. This is a constant.
            pm.Normal("every_input", 0 * sum(each.size for each in inputs), observed=0.0)
        return model, inputs

    def _mapped(self, function: Callable[[Array], Any]) -> dict[str, Any]:
        return {name: _map_numbers(function, value) for name, value in self.arguments.items()}


def _map_numbers(function: Callable[[Array], Any], value: Any) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(_map_numbers(function, item) for item in value))
    if is_dataclass(value) and not isinstance(value, type):
        twin = copy.copy(value)
        vars(twin).clear()
        vars(twin).update(
            {f.name: _map_numbers(function, getattr(value, f.name)) for f in fields(value)}
        )
        return twin
    array = np.asarray(value)
    return function(array.astype(np.int64 if array.dtype.kind in "iu" else np.float64))
