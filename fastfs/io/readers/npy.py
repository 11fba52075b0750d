"""NumPy's .npy files, read a block at a time."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import native_dtype
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import Matrix, check_shape
from fastfs.errors import InputError
from fastfs.io.damage import changed_error
from fastfs.io.readers.options import ReadOptions
from fastfs.io.readers.streams import wrapping_read_errors


class NpyMatrix(Matrix):
    """Reads, not maps: a map counts as memory, and kills the process if the file shrinks."""

    #: Lines up to this long are read whole, many at a time.
    _SHORT = 4096
    read_copies = 2.0

    def __init__(self, path: Path) -> None:
        with wrapping_read_errors(path, "a .npy file of numbers"):
            self._stamp = _stamp(path.stat())
            mapped = np.lib.format.open_memmap(path, "r")
        self.shape = check_shape(mapped.shape, str(path))
        self.dtype = native_dtype(mapped.dtype, str(path))
        self.by_rows = mapped.flags.c_contiguous
        self._length = self.shape[1 if self.by_rows else 0]
        run = min(self._length, self._SHORT)
        self.grain = (1, run) if self.by_rows else (run, 1)
        self._path, self._start, self._stored = path.resolve(), mapped.offset, mapped.dtype

    def read(self, rows: slice, columns: slice) -> Block:
        lines, across = (rows, columns) if self.by_rows else (columns, rows)
        block = np.empty((lines.stop - lines.start, across.stop - across.start), self._stored)
        if block.shape[1] == self._length:
            self._fill([(lines.start * self._length, block)])
        elif self._length > self._SHORT:
            starts = range(lines.start * self._length + across.start, 2**63, self._length)
            self._fill(zip(starts, block, strict=False))
        else:
            for first in range(0, len(block), 64):
                whole = np.empty((len(block[first : first + 64]), self._length), self._stored)
                self._fill([((lines.start + first) * self._length, whole)])
                block[first : first + 64] = whole[:, across]
        return (block if self.by_rows else block.T).astype(self.dtype, copy=False)

    def _fill(self, parts: Iterable[tuple[int, Array]]) -> None:
        """Read into each array from the cell that it is paired with."""
        with wrapping_read_errors(self._path), self._path.open("rb") as file:
            for cell, part in parts:
                file.seek(self._start + cell * self._stored.itemsize)
                if file.readinto(part.reshape(-1).view(np.uint8).data) != part.nbytes:
                    raise InputError(f"{self._path} was cut short while it was being read.")
            if _stamp(os.fstat(file.fileno())) != self._stamp:
                raise changed_error(str(self._path))

    def describe(self) -> str:
        return "dense, on disk"


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """Each read opens the file anew, so it must be the same file, as it was."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_npy(request: ReadOptions) -> Dataset:
    request.refuse_named_part()
    return Dataset(NpyMatrix(request.path), origin=request.origin)
