"""Reading a dataset straight from its file. HDF5 itself reads and inflates under one lock."""

from io import FileIO
from math import prod

import h5py
import numpy as np

from fastfs._utils.positional_io import GAP_BYTES, PositionedFile
from fastfs._utils.types import Array
from fastfs.io.hdf5.access import filters_of, path_of
from fastfs.io.hdf5.filters import Bytes, Pipeline
from fastfs.io.remote.file import RemoteFile
from fastfs.io.remote.hdf5_stream import remote_file_of

#: Chunks are fetched and decoded this many bytes at a time, which stay in the cache.
BATCH_BYTES = 1 << 20
#: A part of a row is worth a read of its own from a page on, the least that a disk delivers.
LONG_ROW_BYTES = 1 << 12
#: Each chunk takes 17 bytes of index. A dataset with more is left to h5py.
MOST_CHUNKS = 1 << 21
_UNWRITTEN = -1


def as_rectangle(shape: tuple[int, ...]) -> tuple[int, int]:
    """A vector is read as one column."""
    return (shape[0], shape[1] if len(shape) > 1 else 1)


def is_unchanging(file: h5py.File) -> bool:
    """Whether this is an ordinary file, on disk or at a URL, with no writes waiting in a buffer."""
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
        self._file = remote_file_of(node.file) or PositionedFile(FileIO(node.file.filename))
        self._is_remote = isinstance(self._file, RemoteFile)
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

    @property
    def descriptor(self) -> int:
        assert isinstance(self._file, PositionedFile)
        return self._file.descriptor

    def _checked_index(self, node: h5py.Dataset) -> list[Array]:
        """The position in the file, the stored size and the filter mask of each chunk."""
        grid = _grid(node.shape, node.chunks or node.shape)
        index = [np.full(grid, _UNWRITTEN), np.zeros(grid, np.int64), np.zeros(grid, np.uint8)]
        positions, sizes, masks = (part.ravel().data for part in index)
        (tall, wide), across = self._chunk, grid[1]

        def note(chunk: tuple[tuple[int, ...], int, int, int]) -> None:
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
        if (index[1] > self._file.size - index[0]).any():
            raise ValueError("a chunk lies beyond the end of the file")
        if not self._filtered and (index[1][written] != self._chunk_bytes).any():
            raise ValueError("the stored size does not fit the shape")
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

    def _read(self, rows: slice, columns: slice) -> Array:
        out = np.empty((rows.stop - rows.start, columns.stop - columns.start), self._dtype)
        tall, wide = self._chunk
        down = slice(rows.start // tall, -(-rows.stop // tall))
        across = slice(columns.start // wide, -(-columns.stop // wide))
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
        long_runs = same_width or wide * out.itemsize >= LONG_ROW_BYTES
        small = GAP_BYTES if long_runs and not self._is_remote else BATCH_BYTES
        if self._filtered or self._chunk_bytes <= small:
            self._read_in_batches(positions, sizes[order], masks[order], tops, lefts, out)
            return out
        for position, top, left in np.c_[positions, tops, lefts].tolist():
            before = (max(-top, 0) * wide + max(-left, 0)) * out.itemsize
            part = out[max(top, 0) : top + tall, max(left, 0) : left + wide]
            budget = min(BATCH_BYTES, out.nbytes // 8)
            self._file.read_rows(part, position + before, wide * out.itemsize, budget)
        return out

    def _read_in_batches(
        self, positions: Array, sizes: Array, masks: Array, tops: Array, lefts: Array, out: Array
    ) -> None:
        # A small block has small batches, so that they fit the budget with it.
        step = max(1, min(BATCH_BYTES, out.nbytes // 8) // self._chunk_bytes)
        edges = np.append(0, sizes.cumsum())
        fetched = step * (len(sizes) + 1 if self._is_remote else 1)  # Requests are slow to start.
        bounds = np.append(edges[:-1:fetched], edges[-1])
        staging = np.empty(np.diff(bounds).max(initial=0), np.uint8).data
        places = (edges[:-1] - bounds[np.arange(len(sizes)) // fetched]).tolist()
        starts, lengths, skipped = positions.tolist(), sizes.tolist(), masks.tolist()
        decode, whole = self._pipeline.decode, self._chunk_bytes
        encoded = ((masks != self._pipeline.all_skipped) | (sizes != whole)).tolist()
        decoded = np.empty(min(step, len(sizes)) * whole * any(encoded) * (step > 1), np.uint8).data
        for first in range(0, len(starts), step):
            batch = slice(first, first + step)
            if first % fetched == 0:
                ahead = slice(first, first + fetched)
                self._file.read_packed(starts[ahead], lengths[ahead], staging)
            stored, length = staging[places[first] :], len(starts[batch]) * whole
            values: Bytes
            if not any(encoded[batch]):
                values = stored[:length]
            elif step == 1:
                values = decode(stored[: lengths[first]], skipped[first])
            else:
                values, slots = decoded[:length], range(0, length, whole)
                chunks = zip(slots, places[batch], lengths[batch], skipped[batch], strict=True)
                for slot, at, size, mask in chunks:
                    decode(staging[at : at + size], mask, decoded[slot : slot + whole])
            _place(values, self._chunk, tops[batch], lefts[batch], out)


def _place(buffer: Bytes, shape: tuple[int, int], tops: Array, lefts: Array, out: Array) -> None:
    from fastfs_kernels.layout.chunks import place_chunks

    bits = f"u{out.itemsize}"  # One compiled kernel serves every type of a size.
    place_chunks(np.frombuffer(buffer, bits).reshape(-1, *shape), tops, lefts, out.view(bits))
