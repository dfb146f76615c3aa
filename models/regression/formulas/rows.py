"""The columns that a formula uses, each as numbers or as a factor whose levels are in order."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Protocol, Self

import numpy as np
import pandas as pd

from veribayes import inputs
from veribayes.arms import find_control, natural_order
from veribayes.arrays import Array
from veribayes.display.words import in_a_row
from veribayes.errors import InputError, Part, Row
from veribayes.models.regression.formulas.syntax import NUMBER

type Column = Array | pd.Categorical

MAX_ARMS = 50  # among more levels, none is taken for a control
PLAIN_NUMBERS = ("integer", "floating", "mixed-integer-float")
NUMBERS = (*PLAIN_NUMBERS, "decimal", "boolean")
TIMES = ("datetime64", "datetime", "date", "timedelta64", "timedelta", "time", "period")


class Table(Protocol):
    """A pandas or Polars frame, or a dictionary of columns."""

    def __getitem__(self, name: str, /) -> object: ...


@dataclass(frozen=True, eq=False)
class Rows:
    """Complete rows, with the place from 0 that each had in the user's table."""

    columns: dict[str, Column]
    places: Array
    dropped: int = 0

    @classmethod
    def of(
        cls,
        table: Table,
        names: Sequence[str],
        labels: Collection[str] = (),
        missing: inputs.Missing = "raise",
    ) -> Self:
        """The columns `names`, of which `labels` are factors whatever they hold."""
        require_columns(names, column_names(table))
        given = {name: _series(name, table[name]) for name in names}
        checked = inputs.Columns(missing, **given)
        complete = ~np.any([series.isna().to_numpy() for series in given.values()], axis=0)
        columns: dict[str, Column] = {}
        for name, series in given.items():
            kept = series[complete] if checked.dropped else series
            if name in labels or not _holds_numbers(name, kept, checked):
                columns[name] = as_factor(kept)
            else:
                columns[name] = checked.numbers(name)
        return cls(columns, np.flatnonzero(complete), checked.dropped)

    def __len__(self) -> int:
        return len(self.places)

    def has(self, names: Sequence[str]) -> bool:
        return all(name in self.columns for name in names)

    def take(self, index: Array | slice) -> "Rows":
        return Rows({name: v[index] for name, v in self.columns.items()}, self.places[index])

    def require(self, what: object, values: Column, holds: Array, rule: str, *remedy: Part) -> None:
        """Raise, naming the first row where `holds` is false: "<what> must <rule>"."""
        if not holds.all():
            at = int(holds.argmin())
            shown = repr(values[at]) if isinstance(values[at], str) else level_text(values[at])
            place = Row(int(self.places[at]) + 1)
            raise InputError(f"{what} must {rule}, but is {shown} ", place, ".", *remedy)


def column_names(table: Table) -> list[str]:
    if hasattr(table, "collect") or hasattr(table, "to_delayed"):
        raise InputError(
            "A lazy frame is read by veribayes.from_table, or must be collected first."
        )
    names = list(table) if isinstance(table, Mapping) else getattr(table, "columns", None)
    if names is None:
        raise InputError(
            f"The data must be a data frame or a dictionary of columns, not a "
            f"{type(table).__name__}. For a file, use veribayes.from_table."
        )
    return [name for name in names if isinstance(name, str)]


def require_columns(names: Sequence[str], present: Sequence[str]) -> None:
    for name in names:
        if present.count(name) > 1:
            raise InputError(f"{name!r} names more than one column. Rename one of them.")
        if name not in present:
            spelled = {other.casefold(): other for other in present}
            near = [spelled[key] for key in get_close_matches(name.casefold(), spelled, 1)]
            guess = f" Did you mean {near[0]!r}?" if near else ""
            shown = in_a_row(list(map(repr, present)), 20)
            raise InputError(f"There is no column {name!r}.{guess} The columns are {shown}.")


def as_factor(values: Column | pd.Series) -> pd.Categorical:
    """The levels that occur: in a categorical column's own order, or else in natural order.

    A level that plainly means the control comes first, so that it is the reference.

    >>> list(as_factor(np.array(["dose 10", "dose 2", "placebo"])).categories)
    ['placebo', 'dose 2', 'dose 10']
    """
    if isinstance(values.dtype, pd.CategoricalDtype):
        factor = pd.Categorical(values)
        used = np.bincount(factor.codes, minlength=len(factor.categories)) > 0
        codes, levels = (used.cumsum() - 1)[factor.codes], factor.categories[used]
        return pd.Categorical.from_codes(codes, _plain(levels))
    codes, found = pd.factorize(values)
    levels = _plain(pd.Index(found))
    if levels.dtype.kind in "if":
        order = levels.argsort()
    else:
        keys = list(map(_natural_key, levels))
        order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
        if len(levels) <= MAX_ARMS and (control := find_control(levels)) is not None:
            order = np.r_[control, order[order != control]]
    return pd.Categorical.from_codes(order.argsort()[codes], levels[order])


def is_flag(values: Array) -> Array:
    """Which of the values are 0 or 1."""
    return np.asarray((values == 0) | (values == 1))


def has_at_most_two_values(values: Array) -> bool:
    return bool(((values == values.min()) | (values == values.max())).all())


def level_text(level: object) -> str:
    """A level as it is written, and as new rows are matched to it: 3.0 is "3"."""
    return str(level).removesuffix(".0") if isinstance(level, float) else str(level)


def positions(values: Column, levels: pd.Index) -> Array:
    """Each value's place among `levels`, or -1."""
    factor = values if isinstance(values, pd.Categorical) else as_factor(values)
    if factor.categories.equals(levels):
        return np.asarray(factor.codes)
    found = levels.map(level_text).get_indexer(factor.categories.map(level_text))
    return np.asarray(found[factor.codes])


def _plain(levels: pd.Index) -> pd.Index:
    """Whole numbers, other numbers, or text: what can be saved, and what ArviZ can hold."""
    if pd.api.types.infer_dtype(levels) not in PLAIN_NUMBERS:
        texts = pd.Index([level_text(level) for level in levels], dtype=object)
        if texts.has_duplicates:
            raise InputError(f"{texts[texts.duplicated()][0]} is a level as a number and as text.")
        return texts
    numbers = pd.Index(np.asarray(levels.tolist()))
    is_whole = numbers.dtype.kind == "f" and ((numbers % 1 == 0) & (abs(numbers) < 2**53)).all()
    return numbers.astype(np.int64) if is_whole else numbers


def _natural_key(level: str) -> tuple[float, object]:
    """Numbers by their value, and then words."""
    value = float(level) if NUMBER.fullmatch(level.removeprefix("-")) else np.inf
    return value, natural_order(level)


def _series(name: str, values: object) -> pd.Series:
    if hasattr(values, "to_pandas") and hasattr(values, "dtype"):  # a Polars column
        series = values.to_pandas()
        # Only an Enum's order is chosen. A Categorical's is that of the rows.
        is_unordered = isinstance(series.dtype, pd.CategoricalDtype) and not series.cat.ordered
        return _in_natural_order(series) if is_unordered else series
    if getattr(values, "ndim", 1) > 1 or isinstance(values, dict | set):
        raise InputError(f"{name} must be one column of values.")
    return values if isinstance(values, pd.Series) else pd.Series(values)


def _in_natural_order(series: pd.Series) -> pd.Series:
    series = series.cat.remove_unused_categories()
    return series.cat.reorder_categories(as_factor(series.cat.categories.to_numpy()).categories)


def _holds_numbers(name: str, series: pd.Series, checked: inputs.Columns) -> bool:
    """Numbers are never taken for a factor in silence, as one stray word would make them."""
    kind = pd.api.types.infer_dtype(series)
    if kind in NUMBERS or kind == "categorical":
        return kind in NUMBERS
    if kind in TIMES:
        raise InputError(
            f"{name} holds dates or times. Convert it to a number, such as days since the start, "
            f"or write C({name}) for a factor."
        )
    codes, levels = pd.factorize(series)
    is_number = pd.to_numeric(pd.Series(levels), errors="coerce").notna().to_numpy()
    if 2 * is_number.sum() <= len(levels):
        return False
    as_labels = f" If its values are labels, write C({name})."
    checked.require(name, is_number[codes], "be a number", as_labels)
    return True
