"""Draws in files: netCDF, CmdStan's CSV, and tables with chain and draw columns."""

from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path

import pandas as pd
import xarray as xr

from veribayes.errors import InputError
from veribayes.validation.draws.stan import is_stan, read_stan
from veribayes.validation.draws.tables import from_table

type Variables = Mapping[str, xr.DataArray]
type TableReader = Callable[[Path], pd.DataFrame]


def _read_csv(path: Path) -> pd.DataFrame:
    with path.open(errors="replace") as file:
        comment = "#" if file.read(1) == "#" else None
    return pd.read_csv(path, comment=comment, skipinitialspace=True, low_memory=False)


def read_files(
    paths: Iterable[str | PathLike[str]], read_table: TableReader = _read_csv
) -> Variables:
    """The variables in one or more files. Each file adds its chains."""
    parts = []
    for path in map(Path, paths):
        found = _read(path.expanduser(), read_table)
        for number, variables in enumerate(found, 1):
            name = f"part {number} of {path}" if len(found) > 1 else str(path)
            parts.append((name, variables))
    return _joined(parts)


def _read(path: Path, read_table: TableReader) -> list[Variables]:
    try:
        if path.is_file() and _is_netcdf(path):
            with xr.open_datatree(path, engine="h5netcdf") as tree:
                group = tree.children.get("posterior", tree).to_dataset().load()
            return [{str(name): array for name, array in group.data_vars.items()}]
        tables = read_stan(path) if path.is_file() and is_stan(path) else [read_table(path)]
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"Cannot read draws from {path}: {reason}.") from None
    return [from_table(table) for table in tables]


def _is_netcdf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF"


def _joined(parts: list[tuple[str, Variables]]) -> Variables:
    """The chains of several named sources, one after another."""
    (first, variables), *others = parts
    for other, more in others:
        if set(more) != set(variables):
            raise InputError(f"{first} and {other} hold different variables.")
        for name, array in variables.items():
            if (length := more[name].sizes.get("draw", 0)) != array.sizes.get("draw", 0):
                raise InputError(
                    f"The chains must hold equally many draws, but {first} has "
                    f"{array.sizes.get('draw', 0):,} and {other} has {length:,}."
                )
    if not others:
        return variables
    try:
        return {
            name: xr.concat([part[name] for _, part in parts], "chain", join="exact")
            for name in variables
        }
    except ValueError:
        names = " and ".join(name for name, _ in parts)
        raise InputError(f"{names} must hold the same elements of each variable.") from None
