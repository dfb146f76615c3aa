"""Draws in files and tables: netCDF, CmdStan's CSV, and tidy tables with chain and draw columns."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from veribayes.errors import InputError

CHAIN = ("chain", ".chain", "chain__")
DRAW = (".iteration", "iteration", "iter__", "draw", ".draw", "draw__")
VARIABLE = ("variable", ".variable", "parameter")
VALUE = ("value", ".value")
ELEMENT = re.compile(r"(?P<name>.+?)(?:\[(?P<label>.+)\]|\.(?P<position>\d+(?:\.\d+)*))")


def read_files(paths: Sequence[Any]) -> Mapping[str, xr.DataArray]:
    """The variables in one or more files. Each file adds its chains."""
    return join_chains([(str(path), read_file(Path(path))) for path in paths])


def read_file(path: Path) -> Mapping[str, xr.DataArray]:
    """The variables in a netCDF or CSV file."""
    try:
        if is_netcdf(path):
            with xr.open_datatree(path, engine="h5netcdf") as tree:
                group = tree.children.get("posterior", tree).to_dataset().load()
            return {str(name): array for name, array in group.data_vars.items()}
        header = comments(path)
        table = pd.read_csv(
            path, comment="#" if header else None, skipinitialspace=True, low_memory=False
        )
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"Cannot read draws from {path}: {reason}.") from None
    if header and len(table) and table.iloc[-1].isna().iloc[-1] and table.iloc[0].notna().all():
        raise InputError(f"The last line of {path} is cut short. Did the run finish?")
    return from_table(table.iloc[_saved_warm_up(header) :])


def is_netcdf(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x89HDF"


def is_stan(path: Path) -> bool:
    return "stan" in comments(path).lower()


def comments(path: Path) -> str:
    """The comment lines that open a file, where CmdStan lists its settings."""
    with path.open(errors="replace") as file:
        return "".join(takewhile(lambda line: line.startswith("#"), file))


def join_chains(files: Sequence[tuple[str, Mapping[str, Any]]]) -> Mapping[str, xr.DataArray]:
    """The chains of several named files, one after another."""
    (first, variables), *others = files
    for other, more in others:
        if set(more) != set(variables):
            raise InputError(f"{first} and {other} hold different variables.")
    try:
        return {
            name: xr.concat([file[name] for _, file in files], "chain", join="exact")
            for name in variables
        }
    except ValueError:
        names = " and ".join(name for name, _ in files)
        raise InputError(f"{names} must hold equally many draws of the same elements.") from None


def from_table(frame: Any) -> Mapping[str, xr.DataArray]:
    """Variables from a frame with a column for each element, or with variable and value columns."""
    table = frame if isinstance(frame, pd.DataFrame) else pd.DataFrame(dict(frame.to_dict()))
    table = table.reset_index(drop=not any(table.index.names))
    table.columns = [str(name).strip() for name in table.columns]
    if (twice := table.columns[table.columns.duplicated()]).size:
        raise InputError(f"More than one column is called {twice[0]}.")
    if table.empty:
        raise InputError("There are no draws: the table has no rows.")
    chain, draw, variable, value = (_find(table, names) for names in (CHAIN, DRAW, VARIABLE, VALUE))
    for name in filter(None, (chain, draw, variable)):
        if (gaps := table[name].isna()).any():
            raise InputError(f"{name} is missing in row {gaps.argmax() + 1}.")
    chains = pd.factorize(table[chain])[0] if chain else np.zeros(len(table), int)
    keys = [chains, table[variable]] if variable and value else [chains]
    steps = table[draw] if draw else table.groupby(keys).cumcount()
    if (unnumbered := pd.to_numeric(steps, errors="coerce").isna()).any():
        raise InputError(f"{draw} must be a number in row {unnumbered.argmax() + 1}.")
    table.index = pd.MultiIndex.from_arrays([chains, pd.to_numeric(steps), *keys[1:]])
    if (repeated := table.index.duplicated()).any():
        cause = "its chain and draw" if chain else "its draw, and there is no chain column"
        raise InputError(f"An earlier row is repeated in row {repeated.argmax() + 1}: {cause}.")
    if variable and value:
        wide = table[value].unstack()[table[variable].unique()]
        if wide.size != len(table):
            raise InputError("Every variable must have a value for every chain and draw.")
    else:
        wide = table.drop(columns=[name for name in table if name.lower() in CHAIN + DRAW])
    lengths = np.bincount(wide.index.get_level_values(0))
    if lengths.min() != lengths.max():
        raise InputError(
            f"The chains must be equally long, but have {lengths.min()} to {lengths.max()} draws."
        )
    return _variables(wide.sort_index(), len(lengths))


def _variables(wide: pd.DataFrame, chains: int) -> dict[str, xr.DataArray]:
    """Gather columns such as theta[a] and theta[b], or Stan's theta.1 and theta.2."""
    groups: dict[str, dict[Any, Any]] = defaultdict(dict)
    for column in wide:
        if found := ELEMENT.fullmatch(str(column)):
            index = found["label"] or tuple(map(int, found["position"].split(".")))
            if isinstance(index, str) and re.fullmatch(r"\d+(, ?\d+)+", index):
                index = tuple(map(int, index.split(",")))
            groups[found["name"]][index] = column
        else:
            groups[str(column)][()] = column
    arrays = {}
    for name, members in groups.items():
        if len(members) > 1 and () in members:  # pandas renames a second x to x.1
            raise InputError(f"More than one column is called {name}.")
        labelled = any(isinstance(index, str) for index in members)
        order = list(members) if labelled else sorted(members)
        shape = [len(order)] if labelled else [len(set(axis)) for axis in zip(*order, strict=False)]
        shape = shape if math.prod(shape) == len(order) else [len(order)]
        values = wide[[members[index] for index in order]].to_numpy().reshape(chains, -1, *shape)
        dims = ["label"] if labelled else [f"{name}_dim_{axis}" for axis in range(len(shape))]
        coords = {"label": list(map(str, order))} if labelled else None
        arrays[name] = xr.DataArray(values, coords, ["chain", "draw", *dims])
    return arrays


def _find(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    spelled = {column.lower(): column for column in table}
    return next((spelled[name] for name in names if name in spelled), None)


def _saved_warm_up(header: str) -> int:
    """How many rows of a CmdStan file are warm-up."""
    settings = dict(re.findall(r"(\w+) ?= ?(\w+)", header))
    if settings.get("save_warmup") not in ("1", "true"):
        return 0
    warm_up = int(settings.get("num_warmup", settings.get("warmup", 0)))
    return math.ceil(warm_up / int(settings.get("thin", 1)))
