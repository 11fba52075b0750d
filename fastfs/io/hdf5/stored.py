"""`Hdf5Array`: the numbers of one HDF5 dataset, read by the fastest way that is safe."""

import os
from functools import lru_cache
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, TypeAlias
from uuid import uuid4

import h5py
import numpy as np

from fastfs._utils.positional_io import GAP_BYTES
from fastfs._utils.slices import cut_at_multiples, length_of, shifted
from fastfs._utils.types import Array
from fastfs.data.blocks import native_dtype
from fastfs.data.matrix import Matrix
from fastfs.errors import InputError
from fastfs.io.damage import changed_error, reading, stamp_of
from fastfs.io.hdf5 import raw
from fastfs.io.hdf5.access import filter_name, filters_of, open_file, path_of, require_readable
from fastfs.io.locks import ProcessLock
from fastfs.io.remote import file as remote
from fastfs.io.remote.hdf5_stream import raising_failed_reads

#: HDF5 takes some kilobytes for each chunk that one call touches.
_CHUNKS_PER_CALL = 16
#: What a read spends on keeping track of each chunk.
_BYTES_PER_CHUNK = 300
#: A dataset this large, with under a byte stored for every so many cells, was never written.
_SUSPECT_CELLS, _CELLS_PER_BYTE = 10**11, 10**5
_Reader: TypeAlias = "raw.RawReader | _LibraryReader"


class Hdf5Array(Matrix):
    """A matrix or a vector. It pickles as its path and key, and is opened again when read.

    One at a URL takes the places of its chunks along, which would cost each worker many requests.
    """

    def __init__(self, node: h5py.Dataset, origin: str) -> None:
        self.origin, self.key, self._stored_dtype = origin, node.name, node.dtype
        self.dtype = native_dtype(node.dtype, origin)
        self._others = {path: stamp_of(path) for path in require_readable(node, origin)}
        _require_written(node, origin)
        self.shape = raw.as_rectangle(node.shape)
        self.chunk = node.chunks and raw.as_rectangle(node.chunks)
        self.filtered = bool(filters_of(node))
        self.reads_raw = raw.can_read_raw(node)
        # A dataset behind an external link lives in another file than the one that was opened.
        self.path = path_of(node.file)
        self.is_remote = isinstance(self.path, remote.RemoteFile)  # Which notices changes itself.
        watched = raw.is_unchanging(node.file) and not self.is_remote
        self._stamp = stamp_of(_handle(node.file)) if watched else None
        #: A chunk as stored, inflated and unshuffled. It may be far larger than the dataset.
        self.chunk_scratch = int(3 * prod(self.chunk or (0,)) * node.dtype.itemsize)
        self._set_costs(node.dtype.itemsize)
        self.layout = _layout(node)
        self._identity, self._lock = uuid4().hex, ProcessLock()
        self._node: h5py.Dataset | None = node
        # Listed later, its chunks could be asked for under h5py's lock while other threads read.
        self._reader = _reader_of(node, self.reads_raw) if self.is_remote and node.size else None
        self._closed = False

    def _set_costs(self, itemsize: int) -> None:
        tall, wide = self.chunk or self.shape
        self.by_rows = wide > 1 or self.shape[1] == 1
        chunk_bytes, long_row = max(tall * wide * itemsize, 1), raw.LONG_ROW_BYTES // itemsize
        if self.filtered or (self.chunk and not self.reads_raw):
            self.scratch = self.chunk_scratch
        elif not self.by_rows:
            tall = min(tall, long_row)
        elif wide >= long_row or chunk_bytes > raw.BATCH_BYTES or not self.chunk:
            tall, wide = 1, min(wide, long_row)  # Without filters, any part can be read alone.
        else:
            self.scratch = chunk_bytes
        self.scratch += GAP_BYTES
        if self.is_remote:
            tall, wide = self._worth_a_request(itemsize)
            self.least_gap = remote.LEAST_GAP
        self.grain = (min(tall, self.shape[0]), min(wide, self.shape[1]))
        self.read_copies = 1.5 + (self.dtype != self._stored_dtype) + _BYTES_PER_CHUNK / chunk_bytes
        self.read_copies += remote.COPIES * self.is_remote

    def _worth_a_request(self, itemsize: int) -> tuple[int, int]:
        """Whole chunks, or a row of a large plain one, side by side as they lie in the file."""
        tall, wide = self.chunk or self.shape
        if not self.filtered and (not self.chunk or tall * wide * itemsize > raw.BATCH_BYTES):
            tall, wide = 1, 1
        return tall, wide * -(-remote.SHORT_REQUEST // (tall * wide * itemsize))

    def read(self, rows: slice, columns: slice) -> Array:
        if rows.start == rows.stop or columns.start == columns.stop:
            return np.empty(_lengths(rows, columns), self.dtype)
        with reading(self.origin, "HDF5"), raising_failed_reads():
            with self._lock:
                if self._closed or (self._node is not None and not self._node.id.valid):
                    raise InputError(f"Cannot read {self.origin}: the file has been closed.")
                if self._reader is None:
                    self._reader = self._start()
                reader = self._reader
            try:
                return reader.read(rows, columns).astype(self.dtype, copy=False)
            finally:
                # Opening a file to write empties it, even if its lock then fails.
                if self._stamp and stamp_of(reader.descriptor) != self._stamp:
                    raise changed_error(self.origin)
                if any(stamp_of(path) != stamp for path, stamp in self._others.items()):
                    raise changed_error(f"a source of {self.origin}")

    def _start(self) -> _Reader:
        if self._node is not None:
            if self._stamp and stamp_of(_handle(self._node.file)) != self._stamp:
                raise changed_error(self.origin)
            return _reader_of(self._node, self.reads_raw)
        assert self.path is not None
        reopen = _reopened_once if self.reads_raw else _reopened
        reader = reopen(self.path, self.key, self.shape, self._stored_dtype, self._identity)
        if reader is None:
            raise changed_error(self.origin)
        return reader

    def describe(self) -> str:
        return f"dense, {self.layout}"

    def close(self) -> None:
        self._closed, self._reader, self._node = True, None, None

    def __getstate__(self) -> dict[str, Any]:
        if self.path is None or self.key is None:
            raise InputError(
                f"Other processes cannot read {self.origin}: it is not a file on disk."
            )
        travels = self.is_remote and isinstance(self._reader, raw.RawReader)
        reader = self._reader if travels else None
        return {**self.__dict__, "_node": None, "_reader": reader, "_closed": False}


def _handle(file: h5py.File) -> Any:
    """A file's descriptor; or its path on Windows, where an open file cannot be replaced."""
    return file.id.get_vfd_handle() if file.driver == "sec2" else path_of(file)


def _require_written(node: h5py.Dataset, origin: str) -> None:
    cells = prod(node.shape)
    if cells < _SUSPECT_CELLS or node.is_virtual:
        return
    if (stored := node.id.get_storage_size()) < cells // _CELLS_PER_BYTE:
        raise InputError(
            f"The matrix is too large to score: {origin} declares the shape {node.shape}, but "
            f"holds only {stored:,} bytes. Its values were never written."
        )


def _layout(node: h5py.Dataset) -> str:
    if node.chunks is None:
        return "virtual" if node.is_virtual else "external" if node.external else "contiguous"
    filters = [filter_name(number) for number, _ in filters_of(node)]
    return ", ".join(["chunks of " + " × ".join(f"{n:,}" for n in node.chunks), *filters])


def _reader_of(node: h5py.Dataset, reads_raw: bool) -> _Reader:
    if reads_raw and _is_at_its_path(node.file):
        reader = raw.RawReader(node)
        if reader.agrees_with(node):
            return reader
    return _LibraryReader(node)


def _is_at_its_path(file: h5py.File) -> bool:
    """HDF5 keeps reading a file that has been deleted or replaced."""
    path = Path(file.filename)
    if file.driver == "fileobj":
        return True
    return path.exists() and os.path.samestat(path.stat(), os.stat(_handle(file)))  # noqa: PTH116


def _reopened(
    path: Path | remote.RemoteFile,
    key: str,
    shape: tuple[int, int],
    dtype: np.dtype[Any],
    identity: str,
) -> "_Reader | None":
    node = open_file(path)[key]  # The file closes once nothing refers to the dataset.
    if raw.as_rectangle(node.shape) != shape or node.dtype != dtype:
        return None
    require_readable(node, str(path))
    return _reader_of(node, raw.can_read_raw(node))


#: A worker gets a copy of the array with every task, but lists its chunks once. A raw reader
#: holds no lock on the file.
_reopened_once = lru_cache(maxsize=4)(_reopened)


class _LibraryReader:
    """Reads through h5py, which knows every filter and kind of storage."""

    def __init__(self, node: h5py.Dataset) -> None:
        self._node = node
        self.descriptor = _handle(node.file)

    def read(self, rows: slice, columns: slice) -> Array:
        node = self._node
        if node.chunks is None:
            return self._part(rows, columns)
        tall, wide = raw.as_rectangle(node.chunks)
        count = max(_CHUNKS_PER_CALL, min(prod(_lengths(rows, columns)) >> 14, 512))
        across = min(count, -(-length_of(columns) // wide))
        bands = cut_at_multiples(rows, tall * (count // across))
        parts = list(product(bands, cut_at_multiples(columns, wide * count)))
        if len(parts) == 1:
            return self._part(rows, columns)
        out = np.empty(_lengths(rows, columns), node.dtype)
        for down, along in parts:
            place = shifted(down, -rows.start), shifted(along, -columns.start)
            out[place] = self._part(down, along)
        return out

    def _part(self, rows: slice, columns: slice) -> Array:
        values: Array = self._node[(rows, columns)[: self._node.ndim]]
        return values.reshape(_lengths(rows, columns))


def _lengths(rows: slice, columns: slice) -> tuple[int, int]:
    return length_of(rows), length_of(columns)
