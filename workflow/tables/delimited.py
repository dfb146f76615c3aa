"""CSV and its kin, in blocks of bounded size."""

import csv
import io
import itertools
import re
import statistics
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, NamedTuple

import polars as pl
from bs4 import UnicodeDammit

from veribayes.errors import InputError, InputWarning, Option
from veribayes.workflow.tables import header
from veribayes.workflow.tables.settings import Settings
from veribayes.workflow.tables.source import LINE, Source, text_batch

DELIMITERS = ",;\t|"
FIRST_BLOCK = 1 << 20
BLOCK = 1 << 23


class Layout(NamedTuple):
    """One way to split the first lines, with the best first in the order of its fields."""

    wanted_names: int
    worded: bool
    tabular: bool
    regular_rows: int
    width: int
    names: list[str]
    header_line: int


class Delimited(Source):
    """Polars parses regular blocks. Python's `csv` takes those with odd quotes or long rows."""

    place = "on line"

    def __init__(
        self, open_bytes: Callable[[], IO[bytes]], wanted: Collection[str], settings: Settings
    ) -> None:
        self._open_bytes = open_bytes
        self._encoding = settings.encoding or self._first_block_encoding()
        with self._text() as text:
            top = text.read(FIRST_BLOCK).removeprefix("\ufeff")
        if not top.strip():
            raise InputError("The file is empty.")
        if "\0" in top[:200].partition("\n")[0]:
            raise InputError(
                "The file is not CSV, Excel or Parquet. If it is text, name its encoding, as in ",
                Option("encoding", "utf-16-le"),
                ".",
            )
        layouts = {each: _layout(top, each, wanted) for each in settings.delimiter or DELIMITERS}
        self._delimiter = max(layouts, key=lambda each: layouts[each][:5])
        self._layout = layouts[self._delimiter]
        self.names = self._layout.names
        self.usual_decimal = "," if self._delimiter == ";" else "."
        if not (settings.encoding or self._encoding.startswith("utf")):
            warnings.warn(
                InputWarning(
                    "The file is not UTF-8 and was read as Western European text. If its labels "
                    "look wrong, name its encoding, as in ",
                    Option("encoding", "cp1251"),
                    ".",
                ),
                stacklevel=2,
            )

    def batches(self, needed: Collection[int]) -> Iterator[pl.DataFrame]:
        with self._text() as text:
            done = sum(1 for _ in itertools.islice(text, self._layout.header_line))
            size = FIRST_BLOCK
            while block := text.read(size) + text.readline():
                batch = self._regular(block, done)
                if batch is None:
                    batch = self._irregular(block, text, done)
                yield batch
                done, size = batch[LINE][-1], BLOCK

    def _first_block_encoding(self) -> str:
        with self._open_bytes() as file:
            top = file.read(FIRST_BLOCK)
            while not top[-1:].isascii() and (more := file.read(2)):  # end on a whole character
                top += more
        if not top:
            raise InputError("The file is empty.")
        return UnicodeDammit(top, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        try:
            with io.TextIOWrapper(self._open_bytes(), self._encoding) as text:
                yield text
        except UnicodeError:
            raise InputError(
                f"The file is not {self._encoding} text throughout. Save it as UTF-8, or name its "
                "encoding, as in ",
                Option("encoding", "cp1252"),
                ".",
            ) from None

    def _regular(self, block: str, done: int) -> pl.DataFrame | None:
        """The block as a batch, if each of its lines is one row that all parsers read alike."""
        block += "" if block.endswith("\n") else "\n"
        mark = re.escape(self._delimiter)
        plain = rf'\A(?:(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)[\n{mark}])*\z'
        if self._delimiter == " " or (
            '"' in block and not pl.Series([block]).str.contains(plain)[0]
        ):
            return None
        names = self._delimiter.join(map(str, range(self._layout.width)))
        with suppress(pl.exceptions.PolarsError):  # a long row, which the slow path will name
            data = f"{names}\n{block}".encode()
            batch = pl.read_csv(data, separator=self._delimiter, infer_schema=False)
            if len(batch) == block.count("\n"):
                return batch.with_columns(pl.int_range(done + 1, done + 1 + len(batch)).alias(LINE))
        return None

    def _irregular(self, block: str, rest: IO[str], done: int) -> pl.DataFrame:
        """The block as a batch, read on into `rest` if it ends within quotes."""
        width, own = self._layout.width, list(io.StringIO(block))
        lines, rows = [], []
        try:
            for line, row in _rows(itertools.chain(own, rest), self._delimiter, strict=True):
                if len(row) > width and header.filled(row):
                    raise InputError(
                        f"Line {done + line} has {len(row)} cells, but the header has "
                        f"{len(self.names)}. A value that holds {self._delimiter!r} needs quotes."
                    )
                lines.append(done + line)
                rows.append(row)
                if line >= len(own):
                    break
        except csv.Error as error:
            start = (lines[-1] if lines else done) + 1
            raise InputError(
                f"The row that starts on line {start} cannot be read ({error}). "
                "Look for a quotation mark that is not closed."
            ) from None
        return text_batch(lines, rows, width)


def _rows(lines: Iterable[str], delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it ends."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    return ((reader.line_num, row) for row in reader)


def _layout(top: str, delimiter: str, wanted: Collection[str]) -> Layout:
    numbered: list[tuple[int, list[str]]] = []
    with suppress(csv.Error):  # named when the rows are read
        rows_read = _rows(io.StringIO(top), delimiter, strict=False)
        numbered.extend(itertools.islice(rows_read, 2 * header.SEARCHED_ROWS))
    numbered = numbered or [(1, [])]
    at = header.find_header([row for _, row in numbered], wanted)
    line, names = numbered[at]
    body = [row for _, row in numbered[at + 1 :] if header.filled(row)]
    width = len(names)
    if body and not any(header.filled(row[width:]) for row in body):  # all end in a delimiter
        width = max(width, statistics.mode(map(len, body)))
    regular_rows = sum(len(row) == width for row in body)
    return Layout(
        wanted_names=header.matches(names, wanted),
        worded=not header.is_numeric(names),
        tabular=len(names) > 1 and 2 * regular_rows >= len(body),
        regular_rows=regular_rows,
        width=width,
        names=[name.strip() for name in names],
        header_line=line,
    )
