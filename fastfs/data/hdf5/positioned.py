"""Reading pieces of a file straight to their places in memory, in few system calls."""

import os
import sys
import weakref
from collections.abc import Iterable

SUPPORTED = hasattr(os, "preadv") and sys.maxsize > 2**32


class PositionedFile:
    """A file that any thread can read at any position. Reading past its end is a `ValueError`."""

    def __init__(self, path: str) -> None:
        self.descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.descriptor)

    def read(self, target: memoryview, position: int) -> None:
        while target:
            count = os.preadv(self.descriptor, [target], position)
            if not count:
                raise ValueError("the file ends too soon")
            target, position = target[count:], position + count

    def read_packed(self, starts: Iterable[int], sizes: Iterable[int], target: memoryview) -> None:
        """Read pieces one after another, in one call where they adjoin in the file."""
        position = length = 0
        for start, size in zip(starts, sizes, strict=True):
            if start != position + length:
                self.read(target[:length], position)
                target, position, length = target[length:], start, 0
            length += size
        self.read(target[:length], position)
