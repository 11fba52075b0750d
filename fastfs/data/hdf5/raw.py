"""Reading a dataset straight from its file. HDF5 itself reads and inflates under one lock."""

import os
from io import FileIO
from math import prod
from typing import Any

import h5py
import numpy as np

from fastfs.data.blocks import frozen
from fastfs.data.hdf5.access import filters_of, path_of
from fastfs.data.hdf5.chunk_tree import chunks_in_order
from fastfs.data.hdf5.filters import Pipeline
from fastfs.data.matrix import PlainChunks
from fastfs.positional_io import HAS_PREADV, PositionedFile
from fastfs.types import Array

#: Chunks are fetched and decoded this many bytes at a time, which stay in the cache.
BATCH_BYTES = 1 << 20
#: Unfiltered chunks with rows this long go from the file to their place without another copy.
DIRECT_BYTES = 1 << 10
#: A gap up to this size is cheaper to read through than to skip with another call.
GAP_BYTES = 1 << 13
#: What a direct read holds: a gap, and the system's list of 1,024 places to fill.
DIRECT_SCRATCH = GAP_BYTES + (1 << 14)
#: Each chunk takes 17 bytes of index, and 57 at first. A dataset with more is left to h5py.
MOST_CHUNKS = 1 << 21
_UNWRITTEN = -1


def as_rectangle(shape: tuple[int, ...]) -> tuple[int, int]:
    """A vector is read as one column."""
    return (shape[0], shape[1] if len(shape) > 1 else 1)


def is_unchanging(file: h5py.File) -> bool:
    """Whether this is an ordinary file on disk, with no writes waiting in a buffer."""
    return bool(path_of(file) and file.id.get_intent() == h5py.h5f.ACC_RDONLY)


def can_read_raw(node: h5py.Dataset) -> bool:
    dtype = node.dtype
    if not is_unchanging(node.file) or node.file.userblock_size:
        return False
    if dtype.itemsize > 8 or node.id.get_type() != h5py.h5t.py_create(dtype):
        return False
    if node.chunks is None:  # Compact, virtual, external and unwritten storage has no offset.
        return not node.external and node.id.get_offset() is not None
    # In its newer format, HDF5 lists wrong places for chunks if only the second axis can grow.
    grows_sideways = [length is None for length in node.maxshape] == [False, True]
    return (
        hasattr(node.id, "chunk_iter")
        and not (grows_sideways and h5py.h5o.get_info(node.id).hdr.version > 1)
        and prod(_grid(node.shape, node.chunks)) <= MOST_CHUNKS
        and Pipeline.knows(filters_of(node), dtype.itemsize)
    )


def _grid(shape: tuple[int, ...], chunk: tuple[int, ...]) -> tuple[int, int]:
    return as_rectangle(
        tuple(-(-length // step) for length, step in zip(shape, chunk, strict=True))
    )


class RawReader:
    """Reads rectangles from any thread. A contiguous dataset is one large chunk.

    It keeps a file descriptor of its own, and nothing of h5py's. Damage raises `ValueError`.
    """

    def __init__(self, node: h5py.Dataset) -> None:
        self._file = PositionedFile(FileIO(node.file.filename))
        self.descriptor = self._file.descriptor
        self._dtype = node.dtype
        self._chunk = as_rectangle(node.chunks or node.shape)
        self._chunk_bytes = prod(self._chunk) * node.dtype.itemsize
        filters = [number for number, _ in filters_of(node)] if node.chunks else []
        self._pipeline = Pipeline(filters, node.dtype.itemsize, self._chunk_bytes)
        self._filtered = bool(filters)
        never_filled = node.id.get_create_plist().get_fill_time() == h5py.h5d.FILL_TIME_NEVER
        self._fill = 0 if never_filled else node.fillvalue
        self._index = self._checked_index(node)
        # A chunk of one column is a chunk of one row of the transpose, which needs no shuffling.
        self._flipped = self._chunk[1] == 1 < as_rectangle(node.shape)[1]
        if self._flipped:
            self._chunk, self._index = self._chunk[::-1], [part.T for part in self._index]

    def _checked_index(self, node: h5py.Dataset) -> list[Array]:
        """The position in the file, the stored size and the filter mask of each chunk."""
        grid = _grid(node.shape, node.chunks or node.shape)
        if node.chunks and (chunks := chunks_in_order(node, self._file, grid)) is not None:
            fields = {"position": np.int64, "size": np.int64, "mask": np.uint8}
            index = [chunks[name].astype(dtype) for name, dtype in fields.items()]
        else:
            index = self._listed_by_h5py(node, grid)
        positions, sizes, _ = index
        if (sizes > os.fstat(self.descriptor).st_size - positions).any():
            raise ValueError("a chunk lies beyond the end of the file")
        if not self._filtered and (sizes[positions != _UNWRITTEN] != self._chunk_bytes).any():
            raise ValueError("the stored size does not fit the shape")
        return index

    def _listed_by_h5py(self, node: h5py.Dataset, grid: tuple[int, int]) -> list[Array]:
        index = [np.full(grid, _UNWRITTEN), np.zeros(grid, np.int64), np.zeros(grid, np.uint8)]
        positions, sizes, masks = (part.ravel().data for part in index)
        (tall, wide), across = self._chunk, grid[1]

        def note(chunk: Any) -> None:
            corner, mask, position, size = chunk
            column = corner[1] // wide if len(corner) > 1 else 0
            cell = corner[0] // tall * across + column if column < across else len(positions)
            positions[cell], sizes[cell], masks[cell] = position, size, mask & 255

        if node.chunks:
            node.id.chunk_iter(note)
        else:
            note(((0, 0), 0, node.id.get_offset(), node.id.get_storage_size()))
        written = index[0] != _UNWRITTEN
        if node.chunks and not written.all() and written.sum() != node.id.get_num_chunks():
            raise ValueError("two chunks claim the same place")
        return index

    def agrees_with(self, node: h5py.Dataset) -> bool:
        """Rule out a rare option that h5py cannot report: edge chunks stored without filters."""
        _, sizes, masks = self._index
        suspects = (sizes == self._chunk_bytes) & (masks == 0)
        suspects[:-1, :-1] = False
        if not self._filtered or not suspects.any():
            return True
        corners = (np.argwhere(suspects) * self._chunk)[:, :: -1 if self._flipped else 1]
        chunk, shape = as_rectangle(node.chunks), as_rectangle(node.shape)
        for corner in corners[(corners + chunk > shape).any(axis=1)][-1:]:
            part = tuple(map(slice, corner.tolist(), np.minimum(corner + chunk, shape).tolist()))
            try:
                return bool(self.read(*part).tobytes() == node[part[: node.ndim]].tobytes())
            except ValueError:
                return False
        return True

    def read(self, rows: slice, columns: slice) -> Array:
        return self._read(columns, rows).T if self._flipped else self._read(rows, columns)

    def plain_chunks(self, rows: slice, columns: slice) -> PlainChunks | None:
        """Of a dataset without filters. None if some are unwritten, or kernels cannot read."""
        positions = frozen(self._index[0][self._covering(rows, columns)], np.int64)
        readable = HAS_PREADV and (positions != _UNWRITTEN).all()
        return PlainChunks(self._file, positions) if readable else None

    def _covering(self, rows: slice, columns: slice) -> tuple[slice, slice]:
        tall, wide = self._chunk
        down = slice(rows.start // tall, -(-rows.stop // tall))
        return down, slice(columns.start // wide, -(-columns.stop // wide))

    def _read(self, rows: slice, columns: slice) -> Array:
        out = np.empty((rows.stop - rows.start, columns.stop - columns.start), self._dtype)
        (tall, wide), (down, across) = self._chunk, self._covering(rows, columns)
        positions, sizes, masks = (part[down, across].ravel() for part in self._index)
        order = np.argsort(positions, kind="stable")
        if positions[order[0]] == _UNWRITTEN:
            out.fill(self._fill)
            order = order[positions[order] != _UNWRITTEN]
        tops, lefts = np.divmod(order, across.stop - across.start)
        tops = (tops + down.start) * tall - rows.start
        lefts = (lefts + across.start) * wide - columns.start
        positions = positions[order]

        same_width = out.shape[1] == wide and columns.start % wide == 0
        if not self._filtered and (same_width or wide * out.itemsize >= DIRECT_BYTES):
            self._read_directly(positions, tops, lefts, out)
        elif not self._filtered and self._chunk_bytes > BATCH_BYTES:
            self._read_in_bands(positions, tops, lefts, out)
        else:
            self._read_in_batches(positions, sizes[order], masks[order], tops, lefts, out)
        return out

    def _read_directly(self, positions: Array, tops: Array, lefts: Array, out: Array) -> None:
        from fastfs_kernels.layout.chunks import read_chunks

        (tall, wide), size = self._chunk, out.itemsize
        places = positions, tops, lefts * size, (tall, wide * size)
        waste = np.empty(GAP_BYTES, np.uint8)
        if not HAS_PREADV or not read_chunks(self.descriptor, *places, out.view(np.uint8), waste):
            # The slow way finishes an interrupted call, or raises the right error.
            self._read_in_bands(positions, tops, lefts, out)

    def _read_in_bands(self, positions: Array, tops: Array, lefts: Array, out: Array) -> None:
        """Of a tall unfiltered chunk only the rows that are wanted are read, a few at a time."""
        tall, wide = self._chunk
        row_bytes = wide * out.itemsize
        step = min(max(1, BATCH_BYTES // row_bytes), len(out))
        staging = np.empty(step * row_bytes, np.uint8).data
        for chunk, (position, top) in enumerate(
            zip(positions.tolist(), tops.tolist(), strict=True)
        ):
            stop = min(top + tall, len(out))
            for row in range(max(top, 0), stop, step):
                rows = min(step, stop - row)
                band = staging[: rows * row_bytes]
                self._file.read(band, position + (row - top) * row_bytes)
                _place(band, (rows, wide), np.array([row]), lefts[chunk : chunk + 1], out)

    def _read_in_batches(
        self, positions: Array, sizes: Array, masks: Array, tops: Array, lefts: Array, out: Array
    ) -> None:
        # A small block has small batches, so that they fit the budget with it.
        step = max(1, min(BATCH_BYTES, out.nbytes // 8) // self._chunk_bytes)
        edges = np.append(0, sizes.cumsum())
        bounds = np.append(edges[:-1:step], edges[-1])
        staging = np.empty(np.diff(bounds).max(initial=0), np.uint8).data
        places = (edges[:-1] - bounds[:-1].repeat(step)[: len(sizes)]).tolist()
        starts, lengths, skipped = positions.tolist(), sizes.tolist(), masks.tolist()
        decode = self._pipeline.decode
        for first in range(0, len(starts), step):
            batch = slice(first, first + step)
            self._file.read_packed(starts[batch], lengths[batch], staging)
            values: Any = staging[: len(starts[batch]) * self._chunk_bytes]
            if self._filtered:
                stored = zip(places[batch], lengths[batch], skipped[batch], strict=True)
                values = [decode(staging[at : at + size], mask) for at, size, mask in stored]
                values = values[0] if len(values) == 1 else bytearray().join(values)
            _place(values, self._chunk, tops[batch], lefts[batch], out)


def _place(buffer: Any, shape: tuple[int, int], tops: Array, lefts: Array, out: Array) -> None:
    from fastfs_kernels.layout.chunks import place_chunks

    bits = f"u{out.itemsize}"  # One compiled kernel serves every type of a size.
    place_chunks(np.frombuffer(buffer, bits).reshape(-1, *shape), tops, lefts, out.view(bits))
