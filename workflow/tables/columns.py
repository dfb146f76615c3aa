"""One column of a table, read as the kind of value that it must hold."""

import math
from typing import Literal, NamedTuple

import polars as pl

from veribayes.errors import InputError, NotYesOrNoError, Option, Part
from veribayes.inputs import MAX_COUNT, MAX_MAGNITUDE
from veribayes.workflow.tables import labels as words
from veribayes.workflow.tables import p_values
from veribayes.workflow.tables.formats.source import LINE, UNDECODED, Source
from veribayes.workflow.tables.header import find_name
from veribayes.workflow.tables.numbers import (
    NOT_AT_RANDOM,
    NumberStyle,
    holds_numbers,
    number_style,
)
from veribayes.workflow.tables.settings import Settings

type Kind = Literal[
    "numbers", "counts", "p-values", "log-p-values",
    "flags", "arms", "labels", "names", "values", "stored",
]  # fmt: skip

NUMERIC = ("numbers", "counts", "p-values", "log-p-values")
WORDS = ("arms", "labels", "names")


class Column(NamedTuple):
    """A column's name in the file, and what it must hold.

    "flags" are yes and no, and "arms" the two arms of a trial. Unlike "labels", "names" may be
    blank or alike. "values" are numbers or labels, as the cells show. "stored" is left as it is.
    """

    name: str
    kind: Kind
    optional: bool = False  # a gap stays null, and costs no row

    @property
    def is_required(self) -> bool:
        return not self.optional and self.kind != "names"


class ColumnReader:
    """Turns the cells of a column into values, with null for those that are missing."""

    def __init__(self, source: Source, key: str, column: Column, settings: Settings) -> None:
        self.source, self.key, self.settings = source, key, settings
        self.name, self.kind = column.name, column.kind
        self.is_measured = self.kind in (*NUMERIC, "flags")
        self.at = find_name(self.name, source.names)
        sample = source.sample(self.at)
        is_unreadable = sample.dtype.is_nested() or sample.dtype in (pl.Binary, pl.Duration)
        if is_unreadable and self.kind != "stored":
            raise InputError(
                f"Column {self.name!r} must hold numbers or text, but holds {sample.dtype}."
            )
        sample = self._without_declared(sample)
        if self.kind == "values":
            self.kind = "numbers" if holds_numbers(sample) else "labels"
        if self.kind == "p-values" and p_values.is_logarithmic(self.name):
            self.kind = "log-p-values"
        self._style = self._number_style(sample)
        self.is_plain = self.kind in NUMERIC and self._style.is_plain(source.sample(self.at))
        # "NA" or "none" can be the name of one of two arms.
        self._na_is_a_label = self.kind != "arms" or (
            settings.control is not None
            and words.tidy(words.as_text(sample.unique())).drop_nulls().n_unique() <= 2
        )
        self._tidy = pl.Series(dtype=pl.String)
        self.restart()

    def restart(self) -> None:
        """Forget what the batches so far have shown."""
        self._declared = self._censored = 0
        self._outcomes = pl.Series(dtype=pl.String)

    def labels(self, batch: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """Tidy words, and their distinct values."""
        cells = words.as_text(self._cells(batch))
        # A few labels are found far sooner by comparing with each than by hashing.
        if len(self._tidy) <= 4:
            counts = pl.Series(
                [cells.eq_missing(known).sum() for known in self._tidy], dtype=pl.Int64
            )
            if counts.sum() == len(cells):
                return cells, self._tidy.filter(counts > 0)
        written = cells.unique()
        if written.is_in(self._tidy.implode(), nulls_equal=True).all():  # as the batch before
            return cells, written
        if (undecoded := written.str.contains(UNDECODED, literal=True)).any():
            self._refuse(
                batch,
                cells.is_in(written.filter(undecoded).implode()),
                ", in another encoding. Save the file as UTF-8, or name its encoding, as in ",
                Option("encoding", "cp1252"),
                ".",
            )
        levels = words.tidy(written)
        if not self._na_is_a_label:
            levels = levels.set(words.is_missing(written), None)
        self._tidy = written.filter(levels.eq_missing(written))
        if not levels.equals(written):
            cells = cells.replace_strict(written, levels)
        return cells, levels

    def values(self, batch: pl.DataFrame, checked: pl.Series) -> pl.Series:
        """Numbers or flags. Raises at the first of the `checked` rows that holds anything else."""
        cells = self._cells(batch)
        if self.kind == "stored":
            return cells
        if self.kind == "flags":
            return self._flags(batch, words.as_text(cells), checked)
        values = self._numbers(batch, cells, checked)

        def require(holds: pl.Series, *objection: Part) -> None:
            self._refuse(batch, ~holds & checked, *objection)

        if self.kind == "log-p-values":
            return p_values.from_logarithms(values)
        if self.settings.infinite == "raise" and not _is_moderate(values):
            limit = f", but must be finite and within ±{MAX_MAGNITUDE:g}."
            require(values.abs() <= MAX_MAGNITUDE, limit)
        if self.kind == "counts":
            is_count = values.is_between(0, MAX_COUNT) & (values == values.floor())
            require(is_count, f", but must hold counts (0, 1, 2... up to {MAX_COUNT:g}).")
        if self.kind == "p-values":
            advice = ", but a p-value lies between 0 and 1. For -log10 p, name the column with "
            require(values.is_between(0, 1), advice, Option("log10_p"), ".")
        return values

    def remarks(self) -> list[str]:
        """What a reader of the result should know, once every batch has been read."""
        said = [NOT_AT_RANDOM] if self._declared and self.kind in NUMERIC else []
        if self._censored:
            said.append(
                f"{self.name!r} gives only a bound in {self._censored:,} of its rows, which were "
                "read as the largest p-value that the bound allows."
            )
        if self.kind == "log-p-values":
            said.append(f"{self.name!r} was read as the base-10 logarithms of p-values.")
        if self.kind == "flags" and self.settings.event is not None:
            said += words.other_outcomes(self._outcomes, self.name, self.settings.event)
        return said

    def _cells(self, batch: pl.DataFrame) -> pl.Series:
        cells = batch[str(self.at)]
        known = self._without_declared(cells)
        self._declared += known.null_count() - cells.null_count()
        return known

    def _without_declared(self, cells: pl.Series) -> pl.Series:
        if not self.settings.na or cells.dtype.is_nested():
            return cells
        is_known = ~words.is_declared(cells, self.settings.na)
        return pl.select(pl.when(is_known).then(cells)).to_series()

    def _numbers(self, batch: pl.DataFrame, cells: pl.Series, checked: pl.Series) -> pl.Series:
        if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
            values = cells.cast(pl.Float64)
            return values.fill_nan(None) if math.isnan(values.sum()) else values  # spares a copy
        cells = cells.cast(pl.String)
        if self.kind == "p-values" and (censored := p_values.is_censored(cells)).any():
            self._censored += int(censored.sum())
            cells = p_values.at_upper_bounds(cells)
        values = self._style.parse(cells).fill_nan(None)
        if values.null_count() > cells.null_count():
            unread = values.is_null() & ~words.is_missing(cells) & checked
            if unread.any():
                self._refuse(batch, unread, *self._style.objection(cells.filter(unread)))
        return values

    def _flags(self, batch: pl.DataFrame, cells: pl.Series, checked: pl.Series) -> pl.Series:
        event = self.settings.event
        values = words.by_level(cells, lambda levels: words.flags(levels, event))
        if event is not None:
            seen = pl.concat([self._outcomes, cells.filter(checked).unique(maintain_order=True)])
            self._outcomes = seen.unique(maintain_order=True)
        if values.null_count() > cells.null_count():
            unread = values.is_null() & ~words.is_missing(cells) & checked
            self._refuse(batch, unread, *words.NOT_A_FLAG)
        return values

    def _number_style(self, sample: pl.Series) -> NumberStyle:
        if self.kind not in NUMERIC or sample.dtype != pl.String:
            return NumberStyle(".")
        return number_style(
            p_values.at_upper_bounds(sample) if self.kind == "p-values" else sample,
            lambda: self.source.decimal_marks,
            given=self.settings.decimal or self.source.decimal,
            usual=self.source.usual_decimal,
            counts=self.kind == "counts",
        )

    def _refuse(self, batch: pl.DataFrame, offending: pl.Series, *objection: Part) -> None:
        if offending.any():
            row = batch.filter(offending).head(1)
            cell = str(row[str(self.at)][0])[:60].replace(UNDECODED, "\ufffd")
            found = f"Column {self.name!r} has {cell!r} {self.source.place} {row[LINE][0]}"
            error = NotYesOrNoError if self.kind == "flags" else InputError
            raise error(found, *objection, argument=self.key)


def _is_moderate(values: pl.Series) -> bool:
    """Whether all are within the limit. The ends show that far sooner than a test of each."""
    ends = pl.Series([values.min(), values.max()], dtype=pl.Float64)
    return bool((ends.abs() <= MAX_MAGNITUDE).all())
