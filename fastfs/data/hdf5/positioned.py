"""Reading pieces of a file straight to their places in memory, in few system calls."""

import os
import sys
import weakref
from collections.abc import Iterable
from io import FileIO
from threading import Lock

#: Whether one call can read from a position into many places. Windows has no such call.
SCATTERS = hasattr(os, "preadv") and sys.maxsize > 2**32
#: macOS and Windows refuse to read 2 GB at once.
_LONGEST_READ = 1 << 30


class PositionedFile:
    """A file that any thread can read at any position. Reading past its end is a `ValueError`."""

    def __init__(self, path: str) -> None:
        self._file, self._lock = FileIO(path), Lock()
        self.descriptor = self._file.fileno()
        weakref.finalize(self, self._file.close)

    def read(self, target: memoryview, position: int) -> None:
        while target:
            count = self._read_some(target[:_LONGEST_READ], position)
            if not count:
                raise ValueError("the file ends too soon")
            target, position = target[count:], position + count

    def _read_some(self, target: memoryview, position: int) -> int | None:
        if SCATTERS:
            return os.preadv(self.descriptor, [target], position)
        with self._lock:
            self._file.seek(position)
            return self._file.readinto(target)

    def read_packed(self, starts: Iterable[int], sizes: Iterable[int], target: memoryview) -> None:
        """Read pieces one after another, in one call where they adjoin in the file."""
        position = length = 0
        for start, size in zip(starts, sizes, strict=True):
            if start != position + length:
                self.read(target[:length], position)
                target, position, length = target[length:], start, 0
            length += size
        self.read(target[:length], position)
