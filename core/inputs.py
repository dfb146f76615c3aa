"""Checks of what users pass in. Each returns clean values or raises `InputError`."""

from collections.abc import Collection
from contextlib import suppress
from itertools import combinations
from numbers import Real
from typing import Literal

import numpy as np
import pandas as pd

from veribayes.arms import find_control
from veribayes.arrays import Array, Seed
from veribayes.errors import InputError, Option, Part, RepeatedLabelError, Row

type Missing = Literal["raise", "drop"]

MAX_COUNT = 1e12
MAX_MAGNITUDE = 1e100  # squares and their sums must stay finite
SHARED = ("trials", "tested", "exposure", "se", "sigma")  # one number stands for every row


class Columns:
    """Data arguments of equal length, matched by position and read as the kind each must be.

    Each may be a list, an array, a pandas or Polars column, or one value. Those that are None are
    left out. Errors count rows from 1, as they stood before any were dropped.

    >>> data = Columns("drop", hits=[3, None, 5], team=["a", "b", "a"])
    >>> data.counts("hits"), data.dropped
    (array([3., 5.]), 1)
    """

    def __init__(self, missing: Missing = "raise", /, **columns: object) -> None:
        choice("missing", missing, ("raise", "drop"))
        self._columns = {name: _column(name, v) for name, v in columns.items() if v is not None}
        _require_one_order(
            {name: v.index for name, v in columns.items() if isinstance(v, pd.Series)}
        )
        rows = max(map(len, self._columns.values()), default=0)
        for name in self._columns.keys() & SHARED:
            if np.isscalar(columns[name]) or getattr(columns[name], "ndim", 1) == 0:
                self._columns[name] = self._columns[name].repeat(rows)
        lengths = {name: len(column) for name, column in self._columns.items()}
        if len(set(lengths.values())) > 1:
            found = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise InputError(f"The columns must be equally long, but {found}.")
        self._rows = pd.RangeIndex.from_range(range(max(lengths.values(), default=0)))
        absent = []
        for name, column in self._columns.items():
            gaps = np.isnan(column) if isinstance(column, np.ndarray) else column.isna().to_numpy()
            if not gaps.any():
                continue
            if missing == "raise":
                raise InputError(
                    f"{name} is missing ",
                    Row(int(gaps.argmax()) + 1),
                    f"{_others(gaps)}. Fill it in, or leave such rows out with ",
                    Option("missing", "drop"),
                    ".",
                    argument=name,
                )
            absent.append(gaps)
        self.dropped = 0
        if absent:
            kept = ~np.any(absent, axis=0)
            self.dropped, self._rows = int(np.count_nonzero(~kept)), self._rows[kept]
            self._columns = {name: column[kept] for name, column in self._columns.items()}
        if not len(self):
            after = " once missing values are dropped" if self.dropped else ""
            raise InputError(f"There are no rows in {' and '.join(lengths or columns)}{after}.")

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def row_numbers(self) -> Array:
        """Of the rows that were kept, from 1."""
        return np.asarray(self._rows + 1)

    def require(self, name: str, holds: Array, rule: str, *remedy: Part) -> None:
        """Raise, naming the first row of `name` where `holds` is false: "<name> must <rule>"."""
        if not holds.all():
            raise InputError(*self._breach(name, holds, rule), *remedy, argument=name)

    def numbers(self, name: str) -> Array:
        """Finite numbers, as a read-only copy in double precision."""
        return self._between(name, -MAX_MAGNITUDE, MAX_MAGNITUDE, f"be within ±{MAX_MAGNITUDE:g}")

    def positive(self, name: str) -> Array:
        """Numbers above zero."""
        values = self.numbers(name)
        self.require(name, values > 0, "be above zero")
        self.require(name, values >= 1 / MAX_MAGNITUDE, f"be at least {1 / MAX_MAGNITUDE:g}")
        return values

    def probabilities(self, name: str) -> Array:
        """Numbers from 0 to 1."""
        return self._between(name, 0, 1, "lie between 0 and 1")

    def counts(self, name: str) -> Array:
        """Whole numbers from zero up, as floats so that no sum overflows."""
        values = self.numbers(name)
        self.require(name, (values >= 0) & (values == np.floor(values)), "be a count (0, 1, 2...)")
        self.require(name, values <= MAX_COUNT, f"be at most {MAX_COUNT:g}")
        return values

    def binomial(self, successes: str, trials: str) -> tuple[Array, Array]:
        """Counts of successes, and of the trials that they cannot exceed."""
        hits, total = self.counts(successes), self.counts(trials)
        if (over := hits > total).any():
            self.require(successes, ~over, f"not exceed {trials} ({total[over.argmax()]:.0f})")
        return hits, total

    def flags(self, name: str) -> Array:
        """Which rows are treated: booleans, 0 and 1, or two names of which one means control."""
        column = pd.Series(self._columns.get(name), copy=False)
        if column.empty or column.dtype == bool or column.isin([0, 1, False, True]).all():
            return self.numbers(name).astype(bool)
        arm, labels = pd.factorize(column.astype(str).str.strip().str.lower())
        named = len(labels) == 2 and column.dtype.kind not in "iuf"
        control = find_control(labels) if named else None
        if control is None:
            rule = f"be 0/1 or true/false (compare it with the treated arm's name: {name} == ...)"
            self.require(name, column.isin([0, 1, False, True]).to_numpy(), rule)
        return np.asarray(arm != control)

    def groups(self, name: str) -> tuple[Array, pd.Index]:
        """Each row's group number, and the labels in order of first appearance.

        Without the column, each row is a group, labelled by its position from 0.
        """
        if name not in self._columns:
            return np.arange(len(self)), self._rows
        codes, labels = pd.factorize(self._columns[name])
        return codes, pd.Index(np.asarray(labels)).infer_objects()

    def names(self, name: str) -> pd.Index:
        """One label for each row. Several rows may share one, as probes share a gene's name."""
        if name not in self._columns:
            return self._rows
        codes, labels = self.groups(name)
        return labels if len(labels) == len(codes) else labels[codes]

    def labels(self, name: str) -> pd.Index:
        """One label for each row, none of them repeated."""
        labels = self.names(name)
        if not labels.is_unique:
            raise RepeatedLabelError(
                *self._breach(name, ~labels.duplicated(), "name each row once"),
                " If the rows are separate units, give them separate names, or no names.",
                argument=name,
            )
        return labels

    def _between(self, name: str, least: float, most: float, rule: str) -> Array:
        if name not in self._columns:
            raise InputError(f"{name} is required, but is None.")
        column = self._columns[name]
        if column.dtype.kind in "cmM":
            raise InputError(f"{name} must hold real numbers, but holds {column.dtype} values.")
        values = column.astype(float) if isinstance(column, np.ndarray) else _parsed(name, column)
        if not (least <= values.min() and values.max() <= most):
            self.require(name, ~np.isnan(values), "be a number")
            self.require(name, np.isfinite(values), "be finite")
            self.require(name, (least <= values) & (values <= most), rule)
        values.flags.writeable = False
        return values

    def _breach(self, name: str, holds: Array, rule: str) -> list[Part]:
        at = int(holds.argmin())
        value = pd.Series(self._columns[name]).iloc[at]
        shown = repr(value) if isinstance(value, str) else str(value).removesuffix(".0")
        row = Row(int(self._rows[at]) + 1)
        return [f"{name} must {rule}, but is {shown} ", row, f"{_others(~holds)}."]


def number(name: str, value: object) -> float:
    """One finite number."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    with suppress(OverflowError):  # an integer may be too large for a float
        if isinstance(value, Real) and abs(float(value)) <= MAX_MAGNITUDE:
            return float(value)
    raise InputError(f"{name} must be a finite number, but is {value!r}.")


def positive(name: str, value: object) -> float:
    """One number above zero."""
    if (checked := number(name, value)) <= 0:
        raise InputError(f"{name} must be above zero, but is {checked:g}.")
    return checked


def fraction(name: str, value: object) -> float:
    """One number strictly between 0 and 1, such as the level of an interval."""
    if not 0 < (checked := number(name, value)) < 1:
        raise InputError(f"{name} must lie between 0 and 1, but is {checked:g}.")
    return checked


def probability(name: str, value: object) -> float:
    """One number from 0 to 1, ends included."""
    if not 0 <= (checked := number(name, value)) <= 1:
        hint = f" For {checked:g}%, give {checked / 100:g}." if 1 < checked <= 100 else ""
        raise InputError(f"{name} must lie between 0 and 1, but is {checked:g}.{hint}")
    return checked


def whole(name: str, value: object, least: int = 0, most: float = MAX_COUNT) -> int:
    """One whole number within limits."""
    checked = number(name, value)
    if not (checked.is_integer() and least <= checked <= most):
        raise InputError(
            f"{name} must be a whole number from {least:,} to {most:,.0f}, but is {value}."
        )
    return int(checked)


def choice[T](name: str, value: T, choices: Collection[T]) -> T:
    """One of a few named options."""
    if not any(isinstance(value, type(option)) and value == option for option in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def generator(seed: Seed) -> np.random.Generator:
    """The random generator for a `seed` argument."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number from 0 up, but is {seed!r}.") from None


def _column(name: str, values: object) -> Array | pd.Series:
    """A plain array of numbers stays one, as a Series takes longer to make than a small job."""
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind in "biuf":
        return values
    if isinstance(values, dict | set | frozenset):
        raise InputError(f"{name} must be a list or a column, not a {type(values).__name__}.")
    if hasattr(values, "has_nulls") and hasattr(values, "to_list") and values.has_nulls():
        values = values.to_list()  # a Polars column
    if isinstance(values, list) and any(value is None for value in values):
        values = pd.Series(values, dtype=object)  # else whole numbers would become floats
    if hasattr(values, "__array__") and not isinstance(values, pd.Series | np.ma.MaskedArray):
        values = np.atleast_1d(np.asarray(values))
    if getattr(values, "ndim", 1) == 1:
        series = pd.Series(values)
        if series.dtype != object or not series.map(pd.api.types.is_list_like).any():
            return series
    raise InputError(f"{name} must be one column of values, but is a table.")


def _parsed(name: str, column: pd.Series) -> Array:
    """A copy in double precision, with NaN for what is not a number."""
    try:
        numbers: Array = pd.to_numeric(column, errors="coerce").to_numpy(float, True, np.nan)
    except (TypeError, OverflowError) as error:
        raise InputError(f"{name} must hold ordinary numbers ({error}).") from None
    return numbers


def _require_one_order(indexes: dict[str, pd.Index]) -> None:
    """Series with the same labels in another order were surely meant to be matched by label."""
    for (name, index), (other, its) in combinations(indexes.items(), 2):
        if len(index) == len(its) and not index.equals(its) and index.isin(its).all():
            raise InputError(
                f"{name} and {other} have the same index in different orders, and columns are "
                f"matched by position. Pass {other}.loc[{name}.index], or {other}.to_numpy()."
            )


def _others(offending: Array) -> str:
    more = int(offending.sum()) - 1
    return f" (and in {more:,} more)" if more else ""
