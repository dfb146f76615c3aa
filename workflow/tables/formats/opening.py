"""Opening a file as the source that its first bytes call for: text, a workbook or Parquet."""

import gzip
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import IO, cast

from veribayes.errors import InputError
from veribayes.workflow.tables import header
from veribayes.workflow.tables.formats.delimited import Delimited
from veribayes.workflow.tables.formats.parquet import Parquet
from veribayes.workflow.tables.formats.source import Source
from veribayes.workflow.tables.formats.workbook import Workbook
from veribayes.workflow.tables.settings import Settings


@contextmanager
def open_source(file: str | Path, wanted: Collection[str], settings: Settings) -> Iterator[Source]:
    """The table in `file`, or on standard input for "-". `wanted` helps to find its header."""
    if not isinstance(file, str | os.PathLike):
        raise InputError(f"file must be a path, not a {type(file).__name__}.")
    require_own_threads()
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
            source.file = str(file)
            yield source
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {str(file)!r}: {reason}.") from None


def require_own_threads() -> None:
    """Raise in a process that was forked after Polars began its threads, where it would hang."""
    if _first_reader() != os.getpid():
        raise InputError(
            "A process that was forked after its parent read a table cannot read tables. Start "
            'workers with multiprocessing.get_context("spawn"), or make the models in the parent.'
        )


@cache
def _first_reader() -> int:
    return os.getpid()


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
