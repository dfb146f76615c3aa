"""CSV and its kin, in blocks of bounded size."""

import codecs
import csv
import io
import itertools
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np
import polars as pl

from veribayes.errors import InputError, InputWarning, Option
from veribayes.workflow.tables import header
from veribayes.workflow.tables.formats.layout import find_layout
from veribayes.workflow.tables.formats.source import (
    LINE,
    UNDECODED,
    Needs,
    Source,
    numbered,
    text_batch,
    without_empty_rows,
)
from veribayes.workflow.tables.provenance import ON_LINE
from veribayes.workflow.tables.settings import Settings

FIRST_BLOCK = 1 << 20
BLOCK = 1 << 23
ROW_NAMES = "The header is one cell short, so each row's first cell was taken for its name."

# A stray byte is an error only in a column that is used.
codecs.register_error("veribayes-mark", lambda error: (UNDECODED, getattr(error, "end", 0)))


class Delimited(Source):
    """Polars parses regular blocks. Python's `csv` takes those with odd quotes or long rows."""

    place = ON_LINE

    def __init__(
        self, open_bytes: Callable[[], IO[bytes]], wanted: Collection[str], settings: Settings
    ) -> None:
        self._open_bytes = open_bytes
        self._encoding = settings.encoding or self._first_block_encoding()
        with self._text() as text:
            top = (text.read(FIRST_BLOCK) + text.readline(BLOCK)).removeprefix("\ufeff")
        if not top.strip():
            raise InputError("The file is empty.")
        if "\0" in top[:200].partition("\n")[0]:
            raise InputError(
                "The file is not CSV, Excel or Parquet. If it is text, name its encoding, as in ",
                Option("encoding", "utf-16-le"),
                ".",
            )
        layout = find_layout(top, wanted, settings.delimiter)
        self._dialect, self._width = layout.dialect, layout.fit.width
        self.names, self._header_line = layout.names, layout.header_line
        self.remarks = [ROW_NAMES] if layout.has_row_names else []
        self.usual_decimal = "," if self._dialect.delimiter == ";" else "."
        if not (settings.encoding or self._encoding.startswith(("utf", "ascii"))):
            guess = InputWarning(
                "The file is not UTF-8 and was read as Western European text. If its labels "
                "look wrong, name its encoding, as in ",
                Option("encoding", "cp1251"),
                ".",
            )
            warnings.warn(guess, stacklevel=2)

    def batches(self, needs: Needs) -> Iterator[pl.DataFrame]:
        with self._text() as text:
            done = sum(1 for _ in itertools.islice(text, self._header_line))
            size, plain = FIRST_BLOCK, set[int]()  # messages on a small file quote it as typed
            while block := self._dialect.delimited(text.read(size) + text.readline()):
                batch = self._regular(block, done, plain) if plain else None
                if batch is None:
                    batch = self._regular(block, done)
                    # After a block with other marks, such as NA, more are likely.
                    plain = set(needs.plain) if size == FIRST_BLOCK else set()
                if batch is None:
                    batch = self._irregular(block, text, done)
                done, size = batch[LINE][-1], BLOCK
                yield self._aligned(without_empty_rows(batch))

    def _first_block_encoding(self) -> str:
        with self._open_bytes() as file:
            top = file.read(FIRST_BLOCK)
            while not top[-1:].isascii() and (more := file.read(2)):  # end on a whole character
                top += more
        if top.isascii():  # spares the import, which takes longer than reading most files
            return "utf-8"
        from bs4 import UnicodeDammit

        return UnicodeDammit(top, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        try:
            with io.TextIOWrapper(self._open_bytes(), self._encoding, "veribayes-mark") as text:
                yield text
        except UnicodeError as error:
            raise InputError(f"The file is not {self._encoding} text ({error}).") from None

    def _regular(self, block: str, done: int, plain: Collection[int] = ()) -> pl.DataFrame | None:
        """The block as a batch, if each of its lines is one row that all parsers read alike."""
        delimiter = self._dialect.delimiter
        block += "" if block.endswith("\n") else "\n"
        mark, quoted = re.escape(delimiter), '"' in block
        simple = rf'\A(?:(?:"(?:[^"\n]|"")*"|[^"\n{mark}]*)[\n{mark}])*\z'
        if quoted and not pl.Series([block]).str.contains(simple)[0]:
            return None
        schema = {str(at): pl.Float64 if at in plain else pl.String for at in range(self._width)}
        data = b"%s\n%s" % (delimiter.join(schema).encode(), block.encode())
        with suppress(pl.exceptions.PolarsError):  # a long row, which the slow path will name
            batch = pl.read_csv(data, separator=delimiter, schema=schema, raise_if_empty=False)
            if len(batch) == np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")) - 1:
                return numbered(batch, done)
        return None

    def _irregular(self, block: str, rest: IO[str], done: int) -> pl.DataFrame:
        """The block as a batch, read on into `rest` if it ends within quotes."""
        own, lines, rows = list(io.StringIO(block)), [], []
        try:
            for line, row in self._dialect.rows(itertools.chain(own, rest), strict=True):
                if len(row) > self._width and header.filled(row):
                    mark = "a space" if self._dialect.gap else repr(self._dialect.delimiter)
                    raise InputError(
                        f"Line {done + line} has {len(row)} cells, but the header has "
                        f"{len(self.names)}. Put quotes round a value that holds {mark}, or give "
                        "every column a name."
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
        return text_batch(lines, rows, self._width)

    def _aligned(self, batch: pl.DataFrame) -> pl.DataFrame:
        """Raise at a short row of aligned columns, where nothing shows which cell is blank."""
        if self._dialect.gap and (short := batch[str(self._width - 1)].is_null()).any():
            raise InputError(
                f"Line {batch[LINE].filter(short)[0]} has fewer cells than the header's "
                f"{self._width}. Where spaces part the columns, write NA in an empty cell."
            )
        return batch
