"""Named columns of a table, each read as the kind of value that it must hold."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import polars as pl

from veribayes.errors import InputError, NotYesOrNoError, Option, Part
from veribayes.inputs import MAX_COUNT, MAX_MAGNITUDE
from veribayes.progress import progress
from veribayes.workflow.tables import labels as words
from veribayes.workflow.tables.header import find_name
from veribayes.workflow.tables.numbers import NumberStyle, number_style
from veribayes.workflow.tables.provenance import Provenance
from veribayes.workflow.tables.settings import Settings
from veribayes.workflow.tables.source import LINE, Source
from veribayes.workflow.tables.totals import TOTAL, Totals

type Kind = Literal["numbers", "counts", "flags", "arms", "labels", "stored"]

NUMERIC = ("numbers", "counts")
MAY_BE_CONSTANT = ("se", "trials", "tested", "exposure")
MAX_CELLS = 200_000_000


class Column(NamedTuple):
    """A column's name in the file, and what it must hold."""

    name: str
    kind: Kind


class TableReader:
    """Reads `columns` under their keys, beside each row's place in the file (`LINE`)."""

    def __init__(
        self, source: Source, columns: Mapping[str, Column], settings: Settings, record: Provenance
    ) -> None:
        self.source, self.columns, self.settings, self.record = source, columns, settings, record
        self._constants = {
            key: number
            for key, (name, _) in columns.items()
            if key in MAY_BE_CONSTANT
            and name not in map(str.strip, source.names)
            and (number := words.as_number(name)) is not None
        }
        columns = {key: column for key, column in columns.items() if key not in self._constants}
        self._at = {key: find_name(column.name, source.names) for key, column in columns.items()}
        self._styles = {
            key: _style(source, self._at[key], settings, column.kind == "counts")
            for key, column in columns.items()
            if column.kind in NUMERIC
        }
        self._totals = Totals(list(self._styles), source.place, settings.totals)
        record.place, record.totals = source.place, self._totals.lines
        record.rows = record.dropped = 0
        record.remarks = []
        self._outcomes: dict[str, pl.Series] = {}
        self._declared = 0
        if settings.event is not None and all(c.kind != "flags" for c in columns.values()):
            raise InputError(Option("event"), " needs a column with an outcome for each row.")

    def read(self) -> pl.DataFrame:
        """All rows at once."""
        batches = []
        for batch in self.batches():
            batches.append(batch)
            if self.record.rows * len(self.columns) > MAX_CELLS:
                raise InputError(
                    f"This analysis needs every row in memory, and takes at most "
                    f"{MAX_CELLS // len(self.columns):,} rows of {len(self.columns)} columns."
                )
        return self.settle(pl.concat(batches))

    def batches(self) -> Iterator[pl.DataFrame]:
        """Checked values in batches of bounded size. Their labels and arms await `settle`."""
        cells = (_without_empty_rows(b) for b in self.source.batches({0, *self._at.values()}))
        filled = (batch for batch in cells if len(batch))
        with progress("Reading the table") as advance:
            for batch, following in itertools.pairwise(itertools.chain(filled, [None])):
                assert batch is not None
                values = self._complete(self._values(batch, last=following is None), batch)
                self.record.rows += len(values)
                advance(len(values))
                yield values
        if self._declared and self.record.dropped:
            self.record.remarks.append(words.NOT_AT_RANDOM)
        for name, levels in self._outcomes.items():
            self.record.remarks += words.other_outcomes(levels, name, str(self.settings.event))
        if not self.record.rows:
            after = " once those with missing values are left out" if self.record.dropped else ""
            raise InputError(f"The table has no rows below its header{after}.")

    def settle(self, values: pl.DataFrame) -> pl.DataFrame:
        """Decide what takes all rows to decide: which labels are one, and which arm is treated."""

        def where(at: int) -> str:
            return f"{self.source.place} {values[LINE][at]}"

        settled = {}
        for key, (name, kind) in self.columns.items():
            if kind == "labels":
                settled[key] = words.settle_similar(values[key], name, self.settings, where)
            elif kind == "arms":
                settled[key] = words.treated(values[key], name, self.settings.control)
        return values.with_columns(**settled)

    def _values(self, batch: pl.DataFrame, last: bool) -> pl.DataFrame:
        named = self._named_totals(batch)
        values = pl.DataFrame(
            {LINE: batch[LINE], **{key: self._convert(key, batch, ~named) for key in self.columns}}
        )
        values = self._totals.remove(values, named)
        if last and not self._totals.lines:
            gaps = any(cell in (None, "") for cell in batch.row(-1))
            return self._totals.without_unnamed(values, gaps)
        return values

    def _named_totals(self, batch: pl.DataFrame) -> pl.Series:
        """The rows that the first column or a label calls a total."""
        labelled = (
            self._at[key] for key, c in self.columns.items() if c.kind in ("labels", "arms")
        )
        texts = [str(at) for at in {0, *labelled} if batch[str(at)].dtype == pl.String]
        if self.settings.totals == "keep" or not texts:
            return pl.repeat(False, len(batch), eager=True)
        return (
            batch.select(pl.any_horizontal(pl.col(texts).str.contains(TOTAL)))
            .to_series()
            .fill_null(False)
        )

    def _convert(self, key: str, batch: pl.DataFrame, checked: pl.Series) -> pl.Series:
        name, kind = self.columns[key]
        if key in self._constants:
            cells = pl.repeat(self._constants[key], len(batch), eager=True)
        else:
            cells = batch[str(self._at[key])]
        if kind == "stored":
            return cells
        if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration):
            raise InputError(f"Column {name!r} must hold numbers or text, but holds {cells.dtype}.")
        if self.settings.na:
            declared = words.is_declared(cells, self.settings.na)
            self._declared += int(declared.sum())
            cells = pl.select(pl.when(~declared).then(cells)).to_series()

        def refuse(offending: pl.Series, objection: Sequence[Part] | NumberStyle) -> None:
            if len(rows := (offending & checked).arg_true()):
                cell = str(cells[rows[0]])
                why = objection.objection(cell) if isinstance(objection, NumberStyle) else objection
                place = f"{self.source.place} {batch[LINE][rows[0]]}"
                error = NotYesOrNoError if kind == "flags" else InputError
                raise error(f"Column {name!r} has {cell[:60]!r} {place}", *why, argument=key)

        if kind in NUMERIC and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean):
            values = cells.cast(pl.Float64).fill_nan(None)
        elif kind in NUMERIC:
            cells = cells.cast(pl.String)
            values = self._styles[key].parse(cells).fill_nan(None)
            if values.null_count() > cells.null_count():
                refuse(values.is_null() & ~words.is_missing(cells), self._styles[key])
        elif kind == "flags":
            cells = words.as_text(cells)
            values = words.by_level(cells, lambda levels: words.flags(levels, self.settings.event))
            if self.settings.event is not None:
                seen = self._outcomes.get(name, cells.clear()).append(cells.filter(checked))
                self._outcomes[name] = seen.unique(maintain_order=True)
            if values.null_count() > cells.null_count():
                refuse(
                    values.is_null() & ~words.is_missing(cells),
                    words.NOT_A_FLAG,
                )
            return values
        else:
            blank = kind == "arms" and not self._may_be_called_na(key)
            return words.by_level(words.as_text(cells), _tidy_arm if blank else words.tidy)
        if self.settings.infinite == "raise":
            refuse(
                values.abs() > MAX_MAGNITUDE,
                [f", but must be finite and within ±{MAX_MAGNITUDE:g}."],
            )
        if kind == "counts":
            wrong = (values < 0) | (values > MAX_COUNT) | (values != values.floor())
            refuse(wrong, [f", but must hold counts (0, 1, 2... up to {MAX_COUNT:g})."])
        return values

    def _may_be_called_na(self, key: str) -> bool:
        """Whether "NA" or "none" in a column of arms is one of its two arms."""
        cells = self.source.sample[str(self._at[key])]
        levels = words.tidy(words.as_text(cells.unique())).drop_nulls()
        return self.settings.control is not None and levels.n_unique() <= 2

    def _complete(self, values: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
        if self.settings.missing == "keep":
            return values
        complete = values.drop_nulls()
        if len(complete) < len(values) and self.settings.missing == "raise":
            row = values.filter(pl.any_horizontal(pl.all().is_null())).row(0, named=True)
            key = next(key for key in self.columns if row[key] is None)
            cells = batch.filter(pl.col(LINE) == row[LINE]).row(0, named=True)
            cell, first = (str(cells[str(at)] or "").strip()[:60] for at in (self._at[key], 0))
            shown = f" ({cell!r})" if cell else f", which begins with {first!r}" if first else ""
            raise InputError(
                f"Column {self.columns[key].name!r} has no value {self.source.place} {row[LINE]}"
                f"{shown}. Fill it in, or leave such rows out with ",
                Option("missing", "drop"),
                ".",
                argument=key,
            )
        self.record.dropped += len(values) - len(complete)
        return complete


def _style(source: Source, at: int, settings: Settings, counts: bool) -> NumberStyle:
    cells = source.sample[str(at)]
    if cells.dtype != pl.String:
        return NumberStyle(".", "")
    given, usual = settings.decimal or source.decimal, source.usual_decimal
    return number_style(
        cells, lambda: source.decimal_marks, given=given, usual=usual, counts=counts
    )


def _tidy_arm(cells: pl.Series) -> pl.Series:
    return words.tidy(cells).set(words.is_missing(cells), None)


def _without_empty_rows(batch: pl.DataFrame) -> pl.DataFrame:
    cells = batch.drop(LINE)
    if set(cells.dtypes) != {pl.String}:
        return batch
    empty = pl.all().str.strip_chars().fill_null("") == ""
    first = cells.to_series()
    if not first.has_nulls() and not first.str.contains(r"^\s*$").any():
        return batch
    return batch.filter(~cells.select(pl.all_horizontal(empty)).to_series())
