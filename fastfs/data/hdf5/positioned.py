"""Reading pieces of a file straight to their places in memory, in few system calls."""

import ctypes
import os
import sys
import weakref
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from fastfs.types import Array

SUPPORTED = hasattr(os, "preadv") and sys.maxsize > 2**32
#: A gap up to this size is cheaper to read through than to skip with another call.
GAP_BYTES = 1 << 14


@cache
def _preadv() -> Any:
    """C's own: `os.preadv` wants a Python object for each piece, which costs as much as a copy."""
    function = ctypes.CDLL(None).preadv
    function.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_int64]
    function.restype = ctypes.c_ssize_t
    return function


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

    def read_scattered(self, pieces: Array, target: Array) -> None:
        """Each row of `pieces` is a position in the file, a place in `target` and a size."""
        from fastfs_kernels.chunks import plan_calls

        waste, preadv = np.empty(GAP_BYTES, np.uint8), _preadv()
        vectors, calls = plan_calls(
            pieces, target.ctypes.data, target.nbytes, waste.ctypes.data, waste.nbytes
        )
        table, stride = vectors.ctypes.data, vectors.strides[0]
        for position, first, count, size in calls.tolist():
            if preadv(self.descriptor, table + first * stride, count, position) != size:
                # Reading the slow way finishes an interrupted call, or raises the right error.
                for start, place, length in pieces.tolist():
                    self.read(target.data.cast("B")[place : place + length], start)
                return
