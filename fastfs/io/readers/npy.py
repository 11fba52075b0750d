"""NumPy's .npy files, read a block at a time."""

import os
from contextlib import closing
from io import FileIO
from pathlib import Path

import numpy as np

from fastfs._utils.positional_io import PositionedFile
from fastfs._utils.types import Block
from fastfs.data.blocks import native_dtype
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import Matrix, check_shape
from fastfs.io.damage import changed_error, reading
from fastfs.io.readers.options import ReadOptions

_STAGING_BYTES = 1 << 20


class NpyMatrix(Matrix):
    """Reads, not maps: a map counts as memory, and kills the process if the file shrinks."""

    #: Lines up to this long are planned to be read whole.
    _SHORT = 4096
    read_copies = 2.0

    def __init__(self, path: Path) -> None:
        with reading(path, "a .npy file of numbers"):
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
        position = self._start + (lines.start * self._length + across.start) * block.itemsize
        with (
            reading(self._path, "a .npy file"),
            closing(PositionedFile(FileIO(self._path))) as file,
        ):
            file.read_rows(block, position, self._length * block.itemsize, _STAGING_BYTES)
            if _stamp(os.fstat(file.descriptor)) != self._stamp:
                raise changed_error(str(self._path))
        return (block if self.by_rows else block.T).astype(self.dtype, copy=False)

    def describe(self) -> str:
        return "dense, on disk"


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """Each read opens the file anew, so it must be the same file, as it was."""
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_npy(request: ReadOptions) -> Dataset:
    request.refuse_named_part()
    return Dataset(NpyMatrix(request.path), origin=request.origin)
