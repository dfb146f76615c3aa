"""Reading a regression's predictors and response."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from veribayes import inputs
from veribayes.arrays import Array
from veribayes.errors import InputError

MAX_PREDICTORS = 20_000

type Predictors = pd.DataFrame | Mapping[str, ArrayLike] | ArrayLike


@dataclass(frozen=True)
class Design:
    """Checked regression data: `X` has a row for each value of `y` and a column for each name."""

    X: Array
    y: Array
    names: pd.Index
    dropped: int
    row_numbers: Array  # of those that were kept, from 1

    def __post_init__(self) -> None:
        self.X.flags.writeable = False


def read_design(X: Predictors, y: ArrayLike, missing: inputs.Missing) -> Design:
    """Check predictors given as a pandas or Polars table, a dict of columns, or rows of numbers."""
    if y is None:
        raise InputError("y is required, but is None.")
    table = as_table(X)
    if not 0 < table.shape[1] <= MAX_PREDICTORS:
        raise InputError(
            f"X must have from 1 to {MAX_PREDICTORS:,} columns, but has {table.shape[1]:,}."
        )
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()][0]
        raise InputError(f"X has two columns named {twice!r}. Rename or remove one.")
    kinds = table.dtypes.tolist()
    for name, kind in zip(table.columns, kinds, strict=True):
        if isinstance(kind, pd.CategoricalDtype):
            raise InputError(
                f"Column {name!r} of X is categorical, and one slope would treat its levels as "
                "amounts. Give a 0/1 column for each level, as pandas.get_dummies makes, or use "
                "Regression. If the levels are amounts, convert the column to numbers."
            )
    if np.size(y) != len(table) and np.ndim(y) < 2:
        raise InputError(f"X has {len(table):,} rows, but y has {np.size(y):,}.")
    response = inputs.Columns(missing, y=y)
    if not response.dropped and all(isinstance(t, np.dtype) and t.kind in "biuf" for t in kinds):
        predictors = table.to_numpy(float, copy=True)
        if -inputs.MAX_MAGNITUDE <= predictors.min() <= predictors.max() <= inputs.MAX_MAGNITUDE:
            return Design(predictors, response.numbers("y"), table.columns, 0, response.row_numbers)
    # Column by column is slower, but names the fault or drops its row.
    columns = {f"column {name!r} of X": column for name, column in table.items()}
    data = inputs.Columns(missing, y=y, **columns)
    predictors = np.array([data.numbers(name) for name in columns]).T
    return Design(predictors, data.numbers("y"), table.columns, data.dropped, data.row_numbers)


def as_table(X: Predictors) -> pd.DataFrame:
    """Predictors as a DataFrame, which may share their memory."""
    if hasattr(X, "get_columns"):  # Polars, whose own conversion needs PyArrow
        X = {column.name: column for column in X.get_columns()}
    if isinstance(X, dict):
        X = {name: _plain(column) for name, column in X.items()}
    try:
        return pd.DataFrame(X, copy=False)
    except (ValueError, TypeError):
        raise InputError("X must be a table with one equally long column per predictor.") from None


def _plain(column: object) -> Array | pd.Categorical:
    """Without its index, but still categorical if pandas or Polars had it so."""
    values = np.asarray(column)
    kind = type(getattr(column, "dtype", None)).__name__
    categorical = kind in ("CategoricalDtype", "Categorical", "Enum")
    return pd.Categorical(values) if categorical else values
