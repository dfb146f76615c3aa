"""Draws in tables: a column for each element, or columns of variables and values."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from veribayes.errors import InputError, Row

CHAIN = ("chain", ".chain", "chain__")
DRAW = (".iteration", "iteration", "iter__", "draw", ".draw", "draw__")
VARIABLE = ("variable", ".variable", "parameter")
VALUE = ("value", ".value")
ELEMENT = re.compile(r"(?P<name>.+?)(?:\[(?P<label>.+)\]|\.(?P<position>\d+(?:\.\d+)*))")

# Stan and R write theta[1] for the first element. Elsewhere it may be the one labelled 1.
MARKS_OF_STAN_OR_R = (".chain", ".iteration", ".draw", "chain__", "lp__")
POSITIONS, LABELS = "position in brackets", "label in brackets"  # the dimension of each kind


def from_table(frame: pd.DataFrame) -> dict[str, xr.DataArray]:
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
            raise InputError(f"{name} is missing ", Row(gaps.argmax() + 1), ".")
    chains = pd.factorize(table[chain])[0] if chain else np.zeros(len(table), int)
    keys = [chains, table[variable]] if variable and value else [chains]
    steps = table[draw] if draw else table.groupby(keys).cumcount()
    if (unnumbered := pd.to_numeric(steps, errors="coerce").isna()).any():
        raise InputError(f"{draw} must be a number ", Row(unnumbered.argmax() + 1), ".")
    table.index = pd.MultiIndex.from_arrays([chains, pd.to_numeric(steps), *keys[1:]])
    if (repeated := table.index.duplicated()).any():
        cause = "its chain and draw" if chain else "its draw, and there is no chain column"
        raise InputError("An earlier row is repeated ", Row(repeated.argmax() + 1), f": {cause}.")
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
    by_position = any(name in table for name in MARKS_OF_STAN_OR_R)
    return _variables(wide.sort_index(), len(lengths), POSITIONS if by_position else LABELS)


def _variables(wide: pd.DataFrame, chains: int, dim: str) -> dict[str, xr.DataArray]:
    """Gather columns such as theta[a] and theta[b], or Stan's theta.1 and theta.2."""
    groups: dict[str, dict[str | tuple[int, ...], str]] = defaultdict(dict)
    for column in wide:
        name, index = _parsed(str(column))
        groups[name][index] = column
    arrays = {}
    for name, members in groups.items():
        if len(members) > 1 and () in members:  # pandas renames a second x to x.1
            raise InputError(f"More than one column is called {name}.")
        places = sorted(index for index in members if isinstance(index, tuple))
        if len(places) == len(members):
            shape = [len(set(axis)) for axis in zip(*places, strict=False)]
            shape = shape if math.prod(shape) == len(places) else [len(places)]
            values = wide[[members[place] for place in places]].to_numpy()
            dims = ["chain", "draw", *(f"{name}_dim_{axis}" for axis in range(len(shape)))]
            arrays[name] = xr.DataArray(values.reshape(chains, -1, *shape), dims=dims)
        else:
            values = wide[list(members.values())].to_numpy().reshape(chains, -1, len(members))
            labels = {dim: list(map(str, members))}
            arrays[name] = xr.DataArray(values, labels, ["chain", "draw", dim])
    return arrays


def _parsed(column: str) -> tuple[str, str | tuple[int, ...]]:
    """A column's variable, and its element's label or its position along each dimension."""
    found = ELEMENT.fullmatch(column)
    if not found:
        return column, ()
    if found["position"] or re.fullmatch(r"\d+(, ?\d+)+", found["label"]):
        numbers = re.findall(r"\d+", found["position"] or found["label"])
        return found["name"], tuple(map(int, numbers))
    return found["name"], found["label"]


def _find(table: pd.DataFrame, names: Sequence[str]) -> str | None:
    spelled = {column.lower(): column for column in table}
    return next((spelled[name] for name in names if name in spelled), None)
