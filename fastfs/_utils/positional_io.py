"""Reading and writing pieces of a file from any thread, in few system calls."""

import os
import sys
import weakref
from collections.abc import Iterable
from io import FileIO
from threading import Lock

#: Whether one call can read from a position into many places. Windows has no such call.
HAS_PREADV = hasattr(os, "preadv") and sys.maxsize > 2**32
#: macOS and Windows refuse to move 2 GB at once.
_LONGEST = 1 << 30


class PositionedFile:
    """Takes over an unbuffered file. Reading past its end is a `ValueError`."""

    def __init__(self, file: FileIO) -> None:
        self._file, self._lock = file, Lock()
        self.descriptor = file.fileno()
        self.close = weakref.finalize(self, file.close)

    def write(self, source: memoryview, position: int) -> None:
        while source:
            count = self._write_some(source[:_LONGEST], position)
            source, position = source[count:], position + count

    def _write_some(self, source: memoryview, position: int) -> int:
        if HAS_PREADV:
            return os.pwrite(self._file.fileno(), source, position)
        with self._lock:
            self._file.seek(position)
            return int(self._file.write(source))

    def read(self, target: memoryview, position: int) -> None:
        while target:
            count = self._read_some(target[:_LONGEST], position)
            if not count:
                raise ValueError("the file ends too soon")
            target, position = target[count:], position + count

    def _read_some(self, target: memoryview, position: int) -> int:
        if HAS_PREADV:
            return os.preadv(self._file.fileno(), [target], position)
        with self._lock:
            self._file.seek(position)
            return int(self._file.readinto(target))

    def read_packed(self, starts: Iterable[int], sizes: Iterable[int], target: memoryview) -> None:
        """Read pieces one after another, in one call where they adjoin in the file."""
        position = length = 0
        for start, size in zip(starts, sizes, strict=True):
            if start != position + length:
                self.read(target[:length], position)
                target, position, length = target[length:], start, 0
            length += size
        self.read(target[:length], position)
