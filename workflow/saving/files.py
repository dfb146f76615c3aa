"""Files to hand to HDF5, which crashes after a failed write and can hang on a damaged file."""

import io
import mmap
import os
import re
import zlib
from collections.abc import Buffer
from pathlib import Path

from veribayes.errors import InputError

SEAL = b"\nveribayes crc32 "
SEAL_SIZE = len(SEAL) + 8
BLOCK = 1 << 20
HEAP = re.compile(b"GCOL\x01\0\0\0")
HEADER = 16  # bytes before a global heap's objects, and before each object's data


class Output(io.FileIO):
    """A new file that keeps a failed write from its writer, until `check` is called."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._failure: OSError | None = None

    def write(self, data: Buffer, /) -> int:
        rest = whole = memoryview(data).cast("B")
        try:
            while len(rest) and not self._failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self._failure = error
        return len(whole)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self._failure = self._failure or error
            return size or 0

    def check(self) -> None:
        if self._failure:
            raise self._failure

    def seal(self) -> None:
        """End the file with a checksum of all before it, which other readers ignore."""
        self.check()
        self.write(SEAL + _checksum(self, self.seek(0, os.SEEK_END)))
        self.check()


class Input(io.FileIO):
    """A file as it was when opened: another may take its name, but none may write into it."""

    def __init__(self, path: Path, version: tuple[int, int] | None = None) -> None:
        super().__init__(path.absolute())
        self._version = version or self._current_version()

    def __reduce_ex__(self, protocol: object) -> tuple[object, ...]:
        return Input, (Path(str(self.name)), self._version)

    def __del__(self) -> None:
        self.close()

    def readinto(self, buffer: Buffer, /) -> int:
        if self._current_version() != self._version:
            raise InputError(f"{str(self.name)!r} has changed since it was loaded. Load it again.")
        return super().readinto(buffer) or 0

    def verify(self) -> None:
        """Raise ValueError if the file is damaged, as far as can be told without HDF5."""
        with mmap.mmap(self.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content[-SEAL_SIZE:-8] != SEAL:  # of format 1, or changed by another program
                _verify_heaps(content)
            elif content[-8:] != _checksum(self, len(content) - SEAL_SIZE):
                raise ValueError("its checksum is wrong")
        self.seek(0)

    def _current_version(self) -> tuple[int, int]:
        status = os.fstat(self.fileno())
        return status.st_size, status.st_mtime_ns


def _checksum(file: io.FileIO, size: int) -> bytes:
    """The CRC-32 of a file's first `size` bytes, which leaves the file at their end."""
    file.seek(0)
    checksum = 0
    while block := file.read(min(BLOCK, size - file.tell())):
        checksum = zlib.crc32(block, checksum)
    return b"%08x" % checksum


def _verify_heaps(content: mmap.mmap) -> None:
    """HDF5's global heaps have no checksum, and an object of the wrong size can make it loop."""

    def number(at: int, size: int) -> int:
        return int.from_bytes(content[at : at + size], "little")

    for start in [heap.start() for heap in HEAP.finditer(content)]:
        at, end = start + HEADER, start + number(start + 8, 8)
        while at + HEADER <= end <= len(content):
            is_free_space, size = number(at, 2) == 0, number(at + 8, 8)
            if is_free_space and size < HEADER:
                raise ValueError("a heap has an object without a size")
            at += size if is_free_space else HEADER + size + -size % 8
        if not at <= end <= len(content):
            raise ValueError("a heap runs past its end")
