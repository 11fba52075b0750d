"""Reading and writing pieces of a file from any thread, in few system calls."""

import os
import sys
import weakref
from collections.abc import Iterable
from io import FileIO
from threading import Lock

import numpy as np

from fastfs._utils.types import Array

#: Whether one call can read from a position into many places. Windows has no such call.
HAS_PREADV = hasattr(os, "preadv") and sys.maxsize > 2**32
#: macOS and Windows refuse to move 2 GB at once.
_LONGEST = 1 << 30
#: Up to this size, a gap is cheaper to read through than to skip.
GAP_BYTES = 1 << 14


class PositionedFile:
    """Takes over an unbuffered file. Reading past its end is a `ValueError`."""

    def __init__(self, file: FileIO) -> None:
        self._file, self._lock = file, Lock()
        self.descriptor = file.fileno()
        self.close = weakref.finalize(self, file.close)

    @property
    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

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

    def read_rows(self, rows: Array, position: int, pitch: int, budget: int) -> None:
        """Fill rows that lie `pitch` bytes apart, through a buffer of at most `budget` bytes."""
        rows = rows.view(np.uint8)
        length, step = rows.shape[1], min(budget // pitch, len(rows))
        if length == pitch and rows.flags.c_contiguous:
            self.read(rows.ravel().data, position)
        elif step < 2 or pitch - length > GAP_BYTES:
            for row, values in enumerate(rows):
                self.read(values.data, position + row * pitch)
        else:
            staging = np.empty((step, pitch), np.uint8)
            for row in range(0, len(rows), step):
                band = staging[: len(rows) - row]
                self.read(band.ravel()[: band.size - pitch + length].data, position + row * pitch)
                rows[row : row + step] = band[:, :length]

    def read_packed(self, starts: Iterable[int], sizes: Iterable[int], target: memoryview) -> None:
        """Read pieces one after another, in one call where they adjoin in the file."""
        position = length = 0
        for start, size in zip(starts, sizes, strict=True):
            if start != position + length:
                self.read(target[:length], position)
                target, position, length = target[length:], start, 0
            length += size
        self.read(target[:length], position)
