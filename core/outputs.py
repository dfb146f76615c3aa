"""Writing files so that a failure or Ctrl-C leaves what was there before."""

import os
import secrets
import shutil
import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import pandas as pd

from veribayes.errors import InputError
from veribayes.interrupts import handling, interrupts_noticed


def writable(path: str | Path) -> Path:
    """The file that `path` stands for. Raises if it plainly cannot be written."""
    target = Path(os.path.realpath(Path(path).expanduser()))
    if target.exists() and not target.is_file():
        problem = "it is a folder" if target.is_dir() else "it is not a regular file"
    elif not target.parent.is_dir():
        problem = f"there is no folder {str(Path(path).parent)!r}"
    elif not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        problem = "it is read-only"
    else:
        return target
    raise InputError(f"Cannot write {str(path)!r}: {problem}.")


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A scratch file to write, which takes the place of `path` once it is whole.

    >>> with replacing("note.txt") as scratch:
    ...     _ = scratch.write_text("all or nothing")
    >>> Path("note.txt").read_text()
    'all or nothing'
    """
    try:
        target = writable(path)
        scratch = target.with_name(f".veribayes-{secrets.token_hex(6)}.part")
        try:
            with _removed_on_termination(scratch), interrupts_noticed():
                yield scratch
                with scratch.open("rb+") as file:
                    os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from None


def _removed_on_termination(scratch: Path) -> AbstractContextManager[None]:
    """`kill` ends Python without running its `finally` blocks."""

    def remove_and_end(number: int, frame: object) -> None:
        scratch.unlink(missing_ok=True)
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    ends_us = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    return handling(signal.SIGTERM, remove_and_end) if ends_us else nullcontext()


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write a table in which a spreadsheet finds no formula, whatever its labels are."""
    safe = table.rename(columns=_inert).apply(
        lambda column: column if column.dtype.kind in "fiub" else column.map(_inert)
    )
    with replacing(path) as scratch:
        safe.to_csv(scratch, index=False, encoding="utf-8-sig")  # Excel needs the mark


def _inert(cell: object) -> object:
    runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if runs else cell
