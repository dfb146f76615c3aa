"""Opening a file as the source that its first bytes call for: text, a workbook or Parquet."""

import gzip
import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, cast

import polars as pl

from veribayes.errors import InputError, Option
from veribayes.workflow.tables import header
from veribayes.workflow.tables.delimited import Delimited
from veribayes.workflow.tables.numbers import decimal_evidence
from veribayes.workflow.tables.settings import Settings
from veribayes.workflow.tables.source import LINE, Source, text_batch

PARQUET_BATCH = 1 << 20


@contextmanager
def open_source(file: str | Path, wanted: Collection[str], settings: Settings) -> Iterator[Source]:
    """The table in `file`, or on standard input for "-". `wanted` helps to find its header."""
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"file must be a path, not a {type(file).__name__}.")
    path = Path(file).expanduser()
    try:
        with ExitStack() as stack:
            if file == "-" or not path.is_file():  # a pipe can be read only once
                pipe = sys.stdin.buffer if file == "-" else stack.enter_context(path.open("rb"))
                path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "table"
                with path.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
            source = _source(path, wanted, settings)
            source.names = [name or header.unnamed(at) for at, name in enumerate(source.names)]
            yield source
    except (OSError, EOFError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {str(file)!r}: {reason}.") from None


def _source(path: Path, wanted: Collection[str], settings: Settings) -> Source:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return Workbook(path, wanted, settings)
    if settings.sheet is not None:
        raise InputError(f"The file is not a workbook, so it has no sheet {settings.sheet!r}.")
    if magic == b"PAR1":
        return Parquet(path)
    if magic.startswith(b"\x1f\x8b"):
        return Delimited(lambda: cast(IO[bytes], gzip.open(path)), wanted, settings)
    return Delimited(lambda: path.open("rb"), wanted, settings)


class Workbook(Source):
    """One sheet of an Excel or OpenDocument file: the one named, or the only one that fits."""

    def __init__(self, path: Path, wanted: Collection[str], settings: Settings) -> None:
        sheets = _sheets(path, settings.sheet)
        tops = {
            name: [[_cell_text(cell, ".") for cell in row] for row in rows[: header.SEARCHED_ROWS]]
            for name, rows in sheets.items()
        }
        headers = {name: header.find_header(top, wanted) for name, top in tops.items()}
        found = {name: header.matches(tops[name][at], wanted) for name, at in headers.items()}
        sheet, *rivals = (name for name in found if found[name] == max(found.values()))
        if rivals:
            raise InputError(
                f"The workbook has the sheets {header.listed([sheet, *rivals])}. "
                "Choose one, as in ",
                Option("sheet", sheet),
                ".",
            )
        at = headers[sheet]
        self.names = [name.strip() for name in tops[sheet][at]]
        body = sheets[sheet][at + 1 :]
        # Stored numbers are written with the decimal mark of those that were typed as text.
        typed = pl.Series([c for row in body for c in row if isinstance(c, str)], dtype=pl.String)
        self.decimal = settings.decimal or next(iter(decimal_evidence(typed)), None)
        mark = self.decimal or "."
        rows = [[_cell_text(cell, mark) for cell in row] for row in body]
        self._batch = text_batch(range(at + 2, at + 2 + len(rows)), rows, len(self.names))

    def batches(self, needed: Collection[int]) -> Iterator[pl.DataFrame]:
        yield self._batch


def _sheets(path: Path, chosen: str | None) -> dict[str, list[list[object]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if chosen is not None:
            names = [book.sheet_names[header.find_name(chosen, book.sheet_names, "sheet")]]
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=True) for name in names}
        cells = {name: _cells(s) for name, s in sheets.items() if s.height}
    except CalamineError as error:
        raise InputError(f"The file cannot be read as a workbook ({error}).") from None
    if not cells:
        raise InputError("The sheet is empty." if chosen else "The workbook is empty.")
    return cells


def _cells(sheet: Any) -> list[list[object]]:
    """A sheet's rows. A label that is merged over several rows stands in each of them."""
    rows: list[list[object]] = sheet.to_python(skip_empty_area=False)
    top = [[str(cell) for cell in row] for row in rows[: header.SEARCHED_ROWS]]
    below_header = header.find_header(top, ()) + 1
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        inside = below_header <= first < len(rows) and column < len(rows[first])
        if inside and (column == 0 or isinstance(rows[first][column], str)):
            for row in rows[first : last + 1]:
                row[column] = rows[first][column]
    return rows


def _cell_text(cell: object, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell)


class Parquet(Source):
    """Columns that keep their stored types."""

    def __init__(self, path: Path) -> None:
        from pyarrow.parquet import ParquetFile

        self._path = path
        with _parquet_errors(), ParquetFile(path) as file:
            self.names = file.schema_arrow.names

    def batches(self, needed: Collection[int]) -> Iterator[pl.DataFrame]:
        from pyarrow.parquet import ParquetFile

        numbered = {self.names[at]: str(at) for at in needed}
        done = 0
        with _parquet_errors(), ParquetFile(self._path, pre_buffer=False) as file:
            for stored in file.iter_batches(PARQUET_BATCH, columns=list(numbered)):
                lines = pl.int_range(done + 1, done + 1 + len(stored)).alias(LINE)
                yield pl.DataFrame(stored).rename(numbered).with_columns(lines)
                done += len(stored)


@contextmanager
def _parquet_errors() -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except ArrowException as error:
        raise InputError(f"The file cannot be read as Parquet ({error}).") from None
