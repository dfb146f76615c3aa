"""Draws from anywhere, as arrays by chain, draw and element."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from types import EllipsisType

import numpy as np
import pandas as pd
import xarray as xr

from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.validation.draws.files import read_files
from veribayes.validation.draws.tables import from_table

type Draws = object  # anything that `named_arrays` reads
type Arrays = Mapping[str, object]

LOADED_VALUES = 20_000_000  # a larger vector may be lazy, and is read a block at a time


@dataclass(frozen=True)
class Sample:
    """One variable's draws, shaped (chain, draw, ...), and the labels along each further axis."""

    values: Array | xr.DataArray
    axes: tuple[pd.Index | None, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.values.shape[2:])

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def elements(self, at: Array) -> Array:
        """The draws of some elements, shaped (chain, draw, element)."""
        if isinstance(self.values, xr.DataArray):
            return np.asarray(self.values.variable[..., at])
        if not self.shape:
            return self.values[..., None]
        index: tuple[EllipsisType | Array, ...] = (..., *np.unravel_index(at, self.shape))
        return np.asarray(self.values[index])

    def not_finite(self) -> Array:
        """The elements that have a NaN or an infinite draw, if the draws are in memory."""
        if isinstance(self.values, xr.DataArray):
            return np.zeros(0, int)
        return np.flatnonzero(~np.isfinite(self.values).all(axis=(0, 1)))


def named_arrays(draws: Draws) -> Arrays:
    """The variables in `draws`, by name and not yet converted."""
    if isinstance(draws, str | PathLike):
        return read_files([draws])
    if isinstance(draws, list | tuple) and draws and isinstance(draws[0], str | PathLike):
        return read_files(draws)
    if isinstance(draws, xr.DataTree):
        draws = draws.children.get("posterior", draws).to_dataset()
    if isinstance(draws, xr.DataArray) and draws.name is not None:
        draws = draws.to_dataset()
    if isinstance(draws, xr.Dataset):
        return {str(name): array for name, array in draws.data_vars.items()}
    if isinstance(draws, Mapping):
        return draws
    if hasattr(draws, "columns"):
        return from_table(draws)
    raise InputError(
        "draws must be a DataTree, a dict of arrays by name, a data frame or a file, "
        f'not a {type(draws).__name__}. Name a bare array: {{"x": array}}.'
    )


def as_sample(
    name: str, array: object, shape: tuple[int, ...] = (), dims: tuple[str, ...] = ()
) -> Sample:
    """Check one variable's draws. One draw has this `shape` and these `dims`, if they are known."""
    if isinstance(array, xr.DataArray) and "draw" in array.dims:
        return _labelled(name, array, dims)
    values = _numbers(name, array)
    if values.ndim and values.shape[1:] in ((), shape):
        values = values[None]
    if values.ndim < 2 or not values.size:
        raise InputError(f"There are no draws of {name}: its shape is {values.shape}.")
    if values.shape[0] > values.shape[1]:
        raise InputError(
            f"The draws of {name} have the shape {values.shape}, which means more chains than "
            "draws. The order is (chain, draw, ...): swap the axes, or add one for a single chain "
            "with array[None]. If it is right, pass a DataArray with dimensions chain and draw."
        )
    return Sample(values, (None,) * (values.ndim - 2))


def _labelled(name: str, array: xr.DataArray, dims: tuple[str, ...]) -> Sample:
    array = array if "chain" in array.dims else array.expand_dims("chain")
    array = array.transpose("chain", "draw", *(dims if set(dims) <= set(array.dims) else ()), ...)
    if not array.size:
        raise InputError(f"There are no draws of {name}: its shape is {array.shape}.")
    # ArviZ numbers a dimension that has no labels of its own, and calls it x_dim_0.
    axes = tuple(
        array[dim].to_index() if dim in array.coords and "_dim_" not in str(dim) else None
        for dim in array.dims[2:]
    )
    if array.ndim == 3 and array.dtype.kind == "f" and array.size > LOADED_VALUES:
        return Sample(array, axes)
    return Sample(_numbers(name, array), axes)


def _numbers(name: str, array: object) -> Array:
    try:
        if isinstance(array, np.ma.MaskedArray):
            array = np.ma.filled(array.astype(float), np.nan)
        values = np.asarray(array)
        if values.dtype.kind not in "cmM":
            return values if values.dtype == np.float32 else values.astype(float, copy=False)
    except (TypeError, ValueError):
        pass
    raise InputError(f"The draws of {name} must be real numbers, in chains of equal length.")
