"""Draws from anywhere, as arrays by chain, draw and element."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from veribayes.arrays import Array
from veribayes.errors import InputError

type Draws = object  # anything that `named_arrays` reads

SCANNED_VALUES = 20_000_000  # a larger vector may be lazy, and is read only where it is checked


@dataclass(frozen=True)
class Sample:
    """One variable's draws, shaped (chain, draw, ...), and its elements' labels if it has any."""

    values: Any
    labels: pd.Index | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape[2:])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def elements(self, at: Array) -> Array:
        """The draws of some elements, shaped (chain, draw, element)."""
        flat = (
            self.values
            if self.values.ndim == 3
            else self.values.reshape(*self.values.shape[:2], -1)
        )
        return np.asarray(flat[..., at])

    def not_finite(self) -> Array:
        """The elements that have a NaN or an infinite draw."""
        if not isinstance(self.values, np.ndarray):
            return np.zeros(0, int)
        return np.flatnonzero(~np.isfinite(self.values).all(axis=(0, 1)))


def named_arrays(draws: Any) -> Mapping[str, Any]:
    """The variables in `draws`, by name and not yet converted."""
    if _is_path(draws) or (isinstance(draws, list | tuple) and draws and _is_path(draws[0])):
        from veribayes.validation.draws.files import read_files

        return read_files([draws] if _is_path(draws) else draws)
    if isinstance(draws, xr.DataTree):
        draws = draws.children.get("posterior", draws).to_dataset()
    if isinstance(draws, xr.DataArray) and draws.name is not None:
        draws = draws.to_dataset()
    if isinstance(draws, xr.Dataset):
        return {str(name): array for name, array in draws.data_vars.items()}
    if isinstance(draws, Mapping):
        return draws
    if hasattr(draws, "columns"):
        from veribayes.validation.draws.files import from_table

        return from_table(draws)
    raise InputError(
        "draws must be a DataTree, a dict of arrays by name, a data frame or a file, "
        f'not a {type(draws).__name__}. Name a bare array: {{"x": array}}.'
    )


def as_sample(name: str, array: Any, length: int | None = None) -> Sample:
    """Check one variable's draws. `length` is its number of elements, where that is known."""
    labels = None
    if labelled := isinstance(array, xr.DataArray) and "draw" in array.dims:
        array = array if "chain" in array.dims else array.expand_dims("chain")
        array = array.transpose("chain", "draw", ...)
        # ArviZ numbers a dimension that has no labels of its own, and calls it x_dim_0.
        if array.ndim == 3 and array.dims[2] in array.coords and "_dim_" not in str(array.dims[2]):
            labels = array[array.dims[2]].to_index()
        if array.ndim == 3 and array.dtype.kind == "f" and array.size > SCANNED_VALUES:
            return Sample(array.variable, labels)
    values = _numbers(name, array)
    if not labelled and (values.ndim == 1 or (values.ndim == 2 and values.shape[1] == length)):
        values = values[None]
    if values.ndim < 2 or not values.size:
        raise InputError(f"There are no draws of {name}: its shape is {values.shape}.")
    if not labelled and values.shape[0] > values.shape[1]:
        raise InputError(
            f"The draws of {name} have the shape {values.shape}, which means more chains than "
            "draws. The order is (chain, draw, ...): swap the axes, or add one for a single chain "
            "with array[None]. If it is right, pass a DataArray with dimensions chain and draw."
        )
    return Sample(values, labels)


def _numbers(name: str, array: Any) -> Array:
    try:
        values = np.ma.filled(array.astype(float), np.nan) if np.ma.isMA(array) else array
        values = np.asarray(values)
        if values.dtype.kind not in "cmM":
            return values if values.dtype == np.float32 else values.astype(float, copy=False)
    except (TypeError, ValueError):
        pass
    raise InputError(f"The draws of {name} must be real numbers, in chains of equal length.")


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)
