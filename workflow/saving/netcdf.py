"""A record and draws as a netCDF file that ArviZ opens. docs/saving.md specifies the format."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from veribayes.arrays import Array
from veribayes.errors import InputError
from veribayes.interrupts import interrupts_noticed
from veribayes.models.sampling.effects import BLOCK, IN_MEMORY
from veribayes.outputs import replacing
from veribayes.progress import progress
from veribayes.workflow.saving.encoding import decode, encode
from veribayes.workflow.saving.files import Input, Output
from veribayes.workflow.saving.migrations import FORMAT, Record, upgraded

if TYPE_CHECKING:
    import h5netcdf

GROUP = "veribayes"
SLAB = 4_000_000  # values written at once


def write(path: str | Path, record: Record, draws: xr.DataTree | None) -> None:
    """Write the file, whole or not at all."""
    groups = {
        at: _storable_labels(group) for at, group in (draws or xr.DataTree()).to_dict().items()
    }
    arrays: dict[str, Array] = {}
    arrays["record"] = np.frombuffer(json.dumps(encode(record, arrays)).encode(), np.uint8)
    stored = {key: ([f"{key}_{k}" for k in range(a.ndim)], a) for key, a in arrays.items()}
    groups[f"/{GROUP}"] = xr.Dataset(stored, attrs={"format": FORMAT})
    with (
        replacing(path) as scratch,
        interrupts_noticed(deferred=True) as stop_if_interrupted,
        Output(scratch) as file,
    ):

        def stop_if_need_be() -> None:
            stop_if_interrupted()
            file.check()

        try:
            _write_groups(groups, file, stop_if_need_be)
        finally:
            file.check()  # what HDF5 makes of a write that was lost is beside the point
        file.seal()


@contextmanager
def reading(path: str | Path) -> Iterator[tuple[Record, xr.DataTree]]:
    """The record, in today's format, and the draws. Many draws stay in the file until used.

    If the block cannot make sense of them, the file is reported as damaged.
    """
    place, shown = Path(path).expanduser(), repr(str(path))
    if not place.is_file():
        raise InputError(f"There is no file {shown}.")
    try:
        file = Input(place)
    except OSError as error:
        raise InputError(f"Cannot read {shown}: {error.strerror}.") from None
    try:
        file.verify()
        with interrupts_noticed(deferred=True):
            tree = xr.open_datatree(file, engine="h5netcdf", cache=False)
            if place.stat().st_size <= 8 * IN_MEMORY:
                with file, tree:
                    tree.load()
        for group in tree.subtree:
            for variable in group.variables.values():
                variable.encoding = {}  # `drop_encoding` reads the values in some versions
        if GROUP not in tree.children:
            raise InputError(f"{shown} is a netCDF file, but not a fit that veribayes saved.")
        arrays = tree[GROUP].to_dataset()
        if (found := int(arrays.attrs["format"])) > FORMAT:
            raise InputError(
                f"{shown} has format {found}, from a newer veribayes. Upgrade to open it."
            )
        record = decode(json.loads(arrays["record"].to_numpy().tobytes()), arrays)
        yield upgraded(record, found), tree.drop_nodes(GROUP)
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, OverflowError) as error:
        raise InputError(f"{shown} is damaged, or is not a saved fit ({error}).") from None


def _storable_labels(group: xr.Dataset) -> xr.Dataset:
    """With labels as numbers or text, which netCDF holds. The record has the true ones."""
    unusual = {dim: index for dim, index in group.indexes.items() if index.dtype.kind not in "iuf"}
    return group.assign_coords(
        {
            dim: np.array([str(label).replace("\0", "") for label in index], dtype=object)
            for dim, index in unusual.items()
        }
    )


def _write_groups(groups: dict[str, xr.Dataset], file: Output, pause: Callable[[], None]) -> None:
    """With checksums. Large variables go in slabs, as they may be made only on demand."""
    import h5netcdf

    large = {
        at: [name for name, values in group.items() if values.size > SLAB and "draw" in values.dims]
        for at, group in groups.items()
    }
    small = {at: group.drop_vars(large[at]) for at, group in groups.items()}
    checksums = {
        at: {name: {"fletcher32": True} for name, values in group.items() if values.size > 1}
        for at, group in small.items()
    }
    xr.DataTree.from_dict(small).to_netcdf(file, engine="h5netcdf", encoding=checksums)
    pause()
    with h5netcdf.File(file, "r+") as opened:
        for at, names in large.items():
            for name in names:
                _write_in_slabs(opened[at], groups[at][name], pause)


def _write_in_slabs(
    group: "h5netcdf.Group", values: xr.DataArray, pause: Callable[[], None]
) -> None:
    for dim, size in values.sizes.items():
        if dim not in group.dimensions:
            group.dimensions[dim] = size
    width = values.shape[-1]
    step = BLOCK * max(SLAB * width // values.size // BLOCK, 1)
    chunks = (*(min(size, 4096) for size in values.shape[:-1]), min(BLOCK, width))
    stored = group.create_variable(
        values.name, values.dims, values.dtype, chunks=chunks, fletcher32=True
    )
    with progress(f"Saving the draws of {values.name}", width) as advance:
        for start in range(0, width, step):
            slab = slice(start, start + step)
            stored[..., slab] = values.variable[..., slab].to_numpy()
            advance(step)
            pause()
