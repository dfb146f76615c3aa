"""Named columns of a table, in batches, without the rows that are no data."""

import itertools
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from veribayes.errors import InputError, Option
from veribayes.inputs import SHARED
from veribayes.progress import progress
from veribayes.workflow.tables import labels as words
from veribayes.workflow.tables.columns import NUMERIC, WORDS, Column, ColumnReader
from veribayes.workflow.tables.formats.source import LINE, Needs, Source
from veribayes.workflow.tables.numbers import is_plain
from veribayes.workflow.tables.provenance import Provenance
from veribayes.workflow.tables.settings import Settings
from veribayes.workflow.tables.totals.finding import Totals
from veribayes.workflow.tables.totals.names import Names, stands_out

MAX_CELLS = 200_000_000


class TableReader:
    """Reads `columns` under their keys, beside each row's place in the file (`LINE`)."""

    def __init__(
        self, source: Source, columns: Mapping[str, Column], settings: Settings, record: Provenance
    ) -> None:
        self.source, self.settings, self.record = source, settings, record
        self._constants = {
            key: number
            for key, (name, *_) in columns.items()
            if key in SHARED
            and name not in source.names
            and (number := words.as_number(name)) is not None
        }
        self._readers = {
            key: ColumnReader(source, key, column, settings)
            for key, column in columns.items()
            if key not in self._constants
        }
        self.columns = dict(columns) | {
            key: columns[key]._replace(kind=reader.kind) for key, reader in self._readers.items()
        }
        if settings.event is not None and all(c.kind != "flags" for c in columns.values()):
            raise InputError(Option("event"), " needs a column with an outcome for each row.")
        record.file, record.place = source.file, source.place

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
        return self.joined(batches)

    def joined(self, batches: list[pl.DataFrame]) -> pl.DataFrame:
        """All the `batches` as one, settled, with each row's place in the record."""
        values = self.settle(pl.concat(batches))
        self.record.lines = values[LINE].to_numpy()
        return values

    def batches(self) -> Iterator[pl.DataFrame]:
        """Checked values in batches of bounded size. Their labels and arms await `settle`."""
        readers, record = self._readers.values(), self.record
        for reader in readers:
            reader.restart()
        numeric = {reader.key: reader.kind for reader in readers if reader.kind in NUMERIC}
        totals = Totals(numeric, self.source.place, self.settings.totals)
        record.rows, record.dropped, record.totals = 0, 0, totals.found
        filled = (batch for batch in _read_ahead(self.source.batches(self._needs())) if len(batch))
        with progress("Reading the table") as advance:
            for batch, following in itertools.pairwise(itertools.chain(filled, [None])):
                assert batch is not None
                values, names = self._values(batch)
                last = following is None
                values = totals.remove(values, names, last, last and stands_out(batch))
                values = self._complete(values, batch)
                record.rows += len(values)
                advance(len(values))
                yield values
        if not record.rows:
            after = " once those with missing values are left out" if record.dropped else ""
            raise InputError(f"The table has no rows below its header{after}.")
        remarks = [*self.source.remarks, *(said for each in readers for said in each.remarks())]
        record.remarks = list(dict.fromkeys([*record.remarks, *remarks]))

    def settle(self, values: pl.DataFrame) -> pl.DataFrame:
        """Decide what takes all rows to decide: which labels are one, and which arm is treated."""

        def where(at: int) -> str:
            return f"{self.source.place} {values[LINE][at]}"

        settled = {}
        for key, (name, kind, _) in self.columns.items():
            if kind == "labels":
                settled[key] = words.settle_similar(values[key], name, self.settings, where)
            elif kind == "arms":
                settled[key] = words.treated(values[key], name, self.settings.control)
                self.record.arms = words.arm_names(values[key], settled[key])
        return values.with_columns(**settled)

    def _needs(self) -> Needs:
        readers = self._readers.values()
        first = {0} & set(self.source.text_columns)  # it may call a row a total
        plain = {reader.at for reader in readers if reader.is_plain}
        plain |= {at for at in first if is_plain(self.source.sample(at))}
        return Needs(
            used=first | {reader.at for reader in readers},
            measured={reader.at for reader in readers if reader.is_measured},
            plain=plain - {reader.at for reader in readers if not reader.is_plain},
        )

    def _values(self, batch: pl.DataFrame) -> tuple[pl.DataFrame, Names]:
        """The batch's values, and what its rows are called."""
        labelled = {k: r.labels(batch) for k, r in self._readers.items() if r.kind in WORDS}
        texts = list(labelled.values())
        has_first = any(self._readers[key].at == 0 for key in labelled)
        if batch.schema.get("0") == pl.String and not has_first:
            texts.append((batch["0"], batch["0"]))
        names = Names.of([] if self.settings.totals == "keep" else texts, len(batch))
        checked = pl.Series(~names.certain)

        def column(key: str) -> pl.Series:
            if key in self._constants:
                return pl.repeat(self._constants[key], len(batch), eager=True)
            if key in labelled:
                return labelled[key][0]
            return self._readers[key].values(batch, checked)

        return pl.DataFrame({LINE: batch[LINE], **{k: column(k) for k in self.columns}}), names

    def _complete(self, values: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
        required = [key for key, column in self.columns.items() if column.is_required]
        if self.settings.missing == "keep" or not any(values[k].has_nulls() for k in required):
            return values
        if self.settings.missing == "raise":
            row = values.filter(pl.any_horizontal(pl.col(required).is_null())).row(0, named=True)
            reader = next(self._readers[key] for key in required if row[key] is None)
            cells = batch.filter(pl.col(LINE) == row[LINE]).row(0, named=True)
            cell, first = (str(cells.get(str(at)) or "").strip()[:60] for at in (reader.at, 0))
            beginning = f", which begins with {first!r}" if first else ""
            shown = f" ({cell!r})" if cell else beginning
            raise InputError(
                f"Column {reader.name!r} has no value {self.source.place} {row[LINE]}{shown}. "
                "Fill it in, or leave such rows out with ",
                Option("missing", "drop"),
                ".",
                argument=reader.key,
            )
        complete = values.drop_nulls(required)
        self.record.dropped += len(values) - len(complete)
        return complete


def _read_ahead(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The same batches, each parsed on another thread while the one before it is used."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch
