"""Turning a file's ranges of rows into bands of whole features, across a Dask cluster.

Each range is read once, and cut into a piece for each band. Dask's peer-to-peer rechunking carries
the pieces to the workers' disks, and starts again if a worker is lost. Pieces are deflated, or
they would be several times the size of a compressed file.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import deflate
import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import compressed, is_sparse
from fastfs.data.matrix import Matrix, split_by_weight
from fastfs.data.views import Mapped
from fastfs.engine import plan

if TYPE_CHECKING:
    from distributed import Client, Future

Shared = TypeVar("Shared")

#: Ranges hold so many values if the budget allows, or more where there would be too many ranges.
_RANGE_VALUES, _MOST_RANGES = 1 << 22, 1024
_CUTTING = plan.Cost(per_value=24, per_feature=16)
#: Rows with fewer chunks than this cannot be shared out by features.
_FEW_CHUNKS = 8


def unmapped(matrix: Matrix) -> tuple[Matrix, list[Mapped]]:
    """What to exchange, and the maps to apply afterwards: counts are smaller than logarithms."""
    if not isinstance(matrix, Mapped) or matrix.whole_rows:
        return matrix, []
    stored, maps = unmapped(matrix.source)
    return stored, [*maps, matrix]


def suits(matrix: Matrix, memory: int) -> bool:
    """Whether it is a file stored by samples, and a thread with this `memory` can hold a range."""
    stored = unmapped(matrix)[0]
    if not stored.on_disk or stored.sparse:
        return stored.on_disk and stored.by_rows
    strip = slice(0, stored.grain[0]), slice(0, stored.shape[1])
    fits = plan.tile_bytes(stored, _CUTTING, strip) <= memory
    return fits and stored.grain[1] * _FEW_CHUNKS > stored.shape[1]


def row_ranges(stored: Matrix, memory: int, threads: int) -> list[slice]:
    (n_samples, n_features), total = stored.shape, stored.n_values
    most = int(memory / 2 // (plan.read_bytes(stored) + _CUTTING.per_value))
    most = min(most, max(_RANGE_VALUES, total // _MOST_RANGES), total // threads + 1)
    if stored.offsets is None:
        return plan.even_slices(n_samples, most // n_features, stored.grain[0])
    return split_by_weight(stored.offsets, most)


def exchanged(
    client: "Client",
    shared: "Future",
    cut: Callable[[Shared, slice], Array],
    ranges: Sequence[slice],
    use: Callable[[Shared, slice, Array], object],
    bands: Sequence[slice],
) -> list["Future"]:
    """For each band, `use` on the pieces that `cut` made for it."""
    import dask.array as da
    from dask import delayed

    cutting, using = delayed(cut, pure=False), delayed(use, pure=False)
    rows = [da.from_delayed(cutting(shared, each), (1, len(bands)), object) for each in ranges]
    columns = da.concatenate(rows).rechunk((-1, 1), method="p2p").to_delayed()[0]
    return list(client.compute([using(shared, *each) for each in zip(bands, columns, strict=True)]))


@contextmanager
def quietly() -> Iterator[None]:
    """A scheduler in this process would warn that each exchange has begun, and has ended."""
    logger = logging.getLogger("distributed.shuffle._scheduler_plugin")

    def is_news(record: logging.LogRecord) -> bool:
        return not any(word in str(record.msg) for word in ("initialized", "deactivated"))

    logger.addFilter(is_news)
    try:
        yield
    finally:
        logger.removeFilter(is_news)


class _Piece(NamedTuple):
    n_samples: int
    values: bytes
    #: If sparse, it is CSC: the length of each column, and the steps from one row to the next.
    lengths: bytes = b""
    steps: bytes = b""


class _Pieces(np.ndarray[Any, Any]):
    """An array of objects that tells Dask its true size, by which Dask bounds its buffers."""

    @property
    def nbytes(self) -> int:
        return sum(len(packed) for piece in self.flat for packed in piece[1:])


def pieces_of(block: Block, bands: Sequence[slice]) -> Array:
    """One row, with a piece of the block for each band."""
    pieces, n_samples = np.empty((1, len(bands)), object), block.shape[0]
    if is_sparse(block):
        block, row = block.tocsc(), np.min_scalar_type(n_samples)
        values, lengths = _narrowed(block.data), np.diff(block.indptr).astype(row)
        rows = block.indices.astype(row)
        for number, band in enumerate(bands):
            own = slice(block.indptr[band.start], block.indptr[band.stop])
            steps = rows[own].copy()
            steps[1:] -= rows[own][:-1]  # They wrap around, and so does their sum.
            pieces[0, number] = _Piece(
                n_samples, *map(_packed, (values[own], lengths[band], steps))
            )
    else:
        values = _narrowed(block)
        for number, band in enumerate(bands):
            pieces[0, number] = _Piece(n_samples, _packed(values[:, band].ravel()))
    return pieces.view(_Pieces)


def joined(pieces: Array, stored: Matrix, memory: int) -> Iterator[Block]:
    """A band's columns, dense or CSC, in as many blocks as `memory` requires.

    Sparse bands were planned from a sample of the rows, and may prove larger.
    """
    parts: list[_Piece] = list(pieces.flat)
    if not stored.sparse:
        dense = [_unpacked(part.values).reshape(part.n_samples, -1) for part in parts]
        yield np.concatenate(dense, dtype=stored.dtype, casting="unsafe")
        return
    lengths = sum(_unpacked(part.lengths).astype(np.int64) for part in parts)
    offsets = np.append(0, np.cumsum(lengths))
    for run in split_by_weight(offsets, memory // plan.value_bytes(stored)):
        yield _columns(parts, run, offsets[run.start : run.stop + 1] - offsets[run.start], stored)


def _columns(parts: list[_Piece], run: slice, offsets: Array, stored: Matrix) -> Block:
    values, rows = np.empty(offsets[-1], stored.dtype), np.empty(offsets[-1], np.int32)
    cursors, first = offsets[:-1].copy(), np.int32(0)
    for part in parts:
        lengths, steps = _unpacked(part.lengths).astype(np.int64), _unpacked(part.steps)
        starts = lengths.cumsum() - lengths
        own = slice(starts[run.start], starts[run.start] + lengths[run].sum())
        places = (cursors - starts[run]).repeat(lengths[run]) + np.arange(own.start, own.stop)
        values[places] = _unpacked(part.values)[own]
        rows[places] = steps.cumsum(dtype=steps.dtype)[own] + first
        cursors, first = cursors + lengths[run], first + part.n_samples
    return compressed(values, rows, offsets, (stored.shape[0], len(cursors)), by_rows=False)


def _narrowed(values: Array) -> Array:
    """Counts in one or two bytes, if they fit."""
    if not 0 <= values.min(initial=0) <= (largest := float(values.max(initial=0))) < 1 << 16:
        return values
    narrow = values.astype(np.min_scalar_type(int(largest)))
    return narrow if np.array_equal(narrow, values) else values


def _packed(values: Array) -> bytes:
    """Integers go one byte of each after another, since their high bytes are alike."""
    octets = np.ascontiguousarray(values).view(np.uint8).reshape(-1, values.itemsize)
    ordered = octets if values.dtype.kind == "f" else octets.T
    return f"{values.dtype.str}".encode() + bytes(deflate.gzip_compress(ordered.tobytes(), 1))


def _unpacked(packed: bytes) -> Array:
    dtype = np.dtype(packed[:3].decode())
    octets = np.frombuffer(deflate.gzip_decompress(packed[3:]), np.uint8)
    if dtype.kind != "f":
        octets = np.stack(list(octets.reshape(dtype.itemsize, -1)), axis=1)
    return octets.reshape(-1).view(dtype)
