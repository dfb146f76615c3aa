"""Fits as netCDF files that ArviZ opens. docs/saving.md specifies the format."""

import json
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
import xarray as xr

from veribayes.analytic.posterior import plain_labels
from veribayes.arrays import Array
from veribayes.display.page import versions
from veribayes.errors import InputError
from veribayes.models.registry import REGISTRY
from veribayes.models.sampling.effects import BLOCK, IN_MEMORY
from veribayes.outputs import replacing
from veribayes.priors import kebab_case
from veribayes.progress import progress
from veribayes.validation.checking.check import check
from veribayes.validation.checking.report import Report, Verdict
from veribayes.workflow.fit.densities import DensityComparison
from veribayes.workflow.fit.diagnostics import Diagnostics
from veribayes.workflow.fit.result import Fit
from veribayes.workflow.fit.sampling import Sampling
from veribayes.workflow.saving.encoding import decode, encode

FORMAT = 1
GROUP = "veribayes"
SLAB = 4_000_000  # values written at once


def save(fit: Fit, path: str | Path) -> None:
    """Write a fit, whole or not at all."""
    model = fit.model
    name = kebab_case(type(model).__name__)
    if REGISTRY.get(name) is not type(model):
        raise InputError(f"Only models of veribayes can be saved, not {type(model).__name__}.")
    record = {"model": name, "arguments": model.arguments(), "dropped": model.dropped}
    record["column_names"] = model.column_names
    record["versions"] = fit.made_with or versions()
    groups: dict[str, xr.Dataset] = {}
    if sampling := fit.sampling:
        record |= {
            "seed": fit.seed if isinstance(fit.seed, int | np.integer) else None,
            "validation": sampling.validation.to_dict(),
            "diagnostics": sampling.diagnostics.to_dict(),
            "densities": sampling.densities,
        }
        groups = {at: _storable_labels(group) for at, group in sampling.draws.to_dict().items()}
    arrays: dict[str, Array] = {}
    arrays["record"] = np.frombuffer(json.dumps(encode(record, arrays)).encode(), np.uint8)
    stored = {key: ([f"{key}_{k}" for k in range(a.ndim)], a) for key, a in arrays.items()}
    groups[f"/{GROUP}"] = xr.Dataset(stored, attrs={"format": FORMAT})
    with replacing(path) as scratch:
        _write(groups, scratch)


def load(path: str | Path) -> Fit:
    """Restore a fit that `fit.save` or `--save` wrote, in this or any earlier release.

    The result is a `Fit`, with the draws and the verdict that it had, unless it was saved with
    `--exact`. Draws that are too many for memory are read from the file when they are used.

    Examples
    --------
    >>> import veribayes
    >>> veribayes.fit(veribayes.models.Proportion(7, 20), seed=1).save("fit.nc")
    >>> load("fit.nc").verdict
    'pass'
    """
    file, shown = Path(path).expanduser(), repr(str(path))
    if not file.is_file():
        raise InputError(f"There is no file {shown}.")
    try:
        tree = xr.open_datatree(file, engine="h5netcdf", cache=False)
        if file.stat().st_size <= 8 * IN_MEMORY:
            with tree:
                tree.load()
        if GROUP not in tree.children:
            raise InputError(f"{shown} is a netCDF file, but not a fit that veribayes saved.")
        if (found := tree[GROUP].attrs["format"]) > FORMAT:
            raise InputError(
                f"{shown} has format {found}, from a newer veribayes. Upgrade to open it."
            )
        return _restore(tree)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(f"{shown} is damaged, or is not a saved fit ({error}).") from None


def _restore(tree: xr.DataTree) -> Fit:
    arrays = tree[GROUP].to_dataset()
    record = decode(json.loads(arrays["record"].to_numpy().tobytes()), arrays)
    model = REGISTRY[record["model"]](**record["arguments"])
    model = model.with_source(record.get("column_names", {}), record["dropped"])
    if "validation" not in record:
        return Fit(model, made_with=record["versions"])
    checked = bool(record["validation"]["elements"])
    labels = model.exact().coords if checked else {}
    coords = {dim: plain_labels(index) for dim, index in labels.items()}
    groups = {
        at: group.drop_encoding().assign_coords({d: coords[d] for d in coords if d in group.dims})
        for at, group in tree.drop_nodes(GROUP).to_dict().items()
    }
    draws = xr.DataTree.from_dict(groups)
    report = _report(record["validation"])
    if checked:  # the check's plot needs each draw's place in the exact posterior
        most = max(count for count, _ in report.elements.values())
        again = check(draws, model.exact(), variables=report.checked, max_elements=most)
        report = replace(report, matched=again.matched)
    diagnostics = Diagnostics(**record["diagnostics"])
    densities = DensityComparison(*record["densities"]) if record.get("densities") else None
    sampling = Sampling(draws, report, diagnostics, record["seed"], densities)
    return Fit(model, sampling, made_with=record["versions"])


def _report(stored: dict[str, Any]) -> Report:
    report = Report(**{f.name: stored[f.name] for f in fields(Report) if f.name in stored})
    earlier = tuple((draws, Verdict(verdict)) for draws, verdict in report.earlier)
    return replace(report, verdict=Verdict(report.verdict), earlier=earlier)


def _storable_labels(group: xr.Dataset) -> xr.Dataset:
    """With labels as numbers or text, which netCDF holds. The record has the true ones."""
    unusual = {dim: index for dim, index in group.indexes.items() if index.dtype.kind not in "iuf"}
    return group.assign_coords(
        {
            dim: np.array([str(label).replace("\0", "") for label in index], dtype=object)
            for dim, index in unusual.items()
        }
    )


def _write(groups: dict[str, xr.Dataset], path: Path) -> None:
    """With checksums. Large variables go in slabs, as they may be made only on demand."""
    large: dict[str, list[Any]] = {
        at: [name for name, values in group.items() if values.size > SLAB and "draw" in values.dims]
        for at, group in groups.items()
    }
    small = {at: group.drop_vars(large[at]) for at, group in groups.items()}
    checksums: dict[str, Any] = {
        at: {name: {"fletcher32": True} for name, values in group.items() if values.size > 1}
        for at, group in small.items()
    }
    xr.DataTree.from_dict(small).to_netcdf(path, engine="h5netcdf", encoding=checksums)
    with h5netcdf.File(path, "a") as file:
        for at, names in large.items():
            for name in names:
                _write_in_slabs(file[at], name, groups[at][name].variable)


def _write_in_slabs(group: Any, name: str, values: Any) -> None:
    for dim, size in values.sizes.items():
        if dim not in group.dimensions:
            group.dimensions[dim] = size
    width = values.shape[-1]
    step = BLOCK * max(SLAB * width // values.size // BLOCK, 1)
    chunks = (*(min(size, 4096) for size in values.shape[:-1]), min(BLOCK, width))
    stored = group.create_variable(name, values.dims, values.dtype, chunks=chunks, fletcher32=True)
    with progress(f"Saving the draws of {name}", width) as advance:
        for start in range(0, width, step):
            stored[..., start : start + step] = values[..., start : start + step].to_numpy()
            advance(step)
