"""`Matrix`, the one thing that every reader provides, and its forms in memory."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import checked_block, checked_offsets, native_dtype, stack
from fastfs.errors import InputError

#: Longest axis accepted. Each sample and feature costs memory that no budget covers.
MAX_AXIS = 200_000_000
#: Most cells accepted in a dense matrix: 40 TB of float32.
MAX_CELLS = 10**13


def check_shape(shape: tuple[int, ...], origin: str, *, sparse: bool = False) -> tuple[int, int]:
    """Refuse a shape that cannot be scored, before anything is allocated for it."""
    if len(shape) != 2:
        raise InputError(
            f"Expected a 2-D matrix of samples × features, but {origin} has shape {shape}."
        )
    rows, columns = int(shape[0]), int(shape[1])
    if min(rows, columns) <= 0:
        raise InputError(f"The matrix is empty: {origin} has shape {rows} × {columns}.")
    if max(rows, columns) > MAX_AXIS or (not sparse and rows * columns > MAX_CELLS):
        raise InputError(
            f"The matrix is too large to score: {origin} has shape {rows:,} × {columns:,}. "
            f"The limits are {MAX_AXIS:,} on each axis and {MAX_CELLS:.0e} dense cells."
        )
    return rows, columns


def split_by_weight(offsets: Array, most: int, span: slice = slice(None)) -> list[slice]:
    """Split a span of rows (or columns) into slices whose weights sum to at most `most`.

    `offsets` is cumulative, like indptr. A single row that weighs more is a slice of its own.
    """
    first, last, _ = span.indices(len(offsets) - 1)
    edges = [first]
    while edges[-1] < last:
        reach = int(np.searchsorted(offsets, offsets[edges[-1]] + most, side="right")) - 1
        edges.append(min(max(reach, edges[-1] + 1), last))
    return [slice(start, stop) for start, stop in pairwise(edges)]


class Matrix(ABC):
    """Samples × features, read one rectangle at a time, from any thread.

    A matrix can be pickled for Dask workers: one on disk travels as its path, not its values.
    """

    shape: tuple[int, int]
    #: The dtype of the blocks, as `native_dtype` gives it.
    dtype: np.dtype[Any]
    #: The rectangle that is stored as one, such as a chunk. Reading a part costs the whole.
    grain: tuple[int, int] = (1, 1)
    #: Whether a sample's values lie together (C order, CSR) and not a feature's (Fortran, CSC).
    by_rows: bool = True
    #: For a sparse matrix, how many values are stored before each row (CSR) or column (CSC).
    offsets: Array | None = None
    #: Whether blocks are views of memory, and so cost nothing to read.
    resident: bool = False
    #: Whether another process can read it from a pickle that holds none of its values.
    on_disk: bool = True
    #: The most memory that `read` holds at once, in multiples of the block that it returns.
    read_copies: float = 1.0
    #: The bytes that `read` holds besides, whatever the size of the block: a chunk being inflated.
    scratch: int = 0
    #: The fewest values between two rows that are worth skipping, at the price of another read.
    least_gap: int = 1 << 16

    @property
    def sparse(self) -> bool:
        return self.offsets is not None

    @property
    def n_values(self) -> int:
        """Its cells, or if it is sparse its stored values. A view may have fewer."""
        return self.shape[0] * self.shape[1] if self.offsets is None else int(self.offsets[-1])

    @abstractmethod
    def read(self, rows: slice, columns: slice) -> Block:
        """The values in a rectangle, not to be written to. Slices have a start and a stop."""

    def read_rows(self, rows: slice) -> Block:
        return self.read(rows, slice(0, self.shape[1]))

    def read_whole(self) -> Block:
        return self.read_rows(slice(0, self.shape[0]))

    def describe(self) -> str:
        """The layout, in a few words."""
        if self.sparse:
            return f"sparse, by {'sample' if self.by_rows else 'feature'}"
        return "dense"


class DenseArray(Matrix):
    """A NumPy array of any real dtype and strides."""

    def __init__(self, values: Array, origin: str = "the data") -> None:
        self.shape = check_shape(values.shape, origin)
        self.dtype = native_dtype(values.dtype, origin)
        self.values = values
        self.by_rows = abs(values.strides[1]) <= abs(values.strides[0])
        self.resident, self.on_disk = self.dtype == values.dtype, False

    def read(self, rows: slice, columns: slice) -> Block:
        return self.values[rows, columns].astype(self.dtype, copy=False)


class Vector(Protocol):
    """Numbers in memory or on disk."""

    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, part: Any, /) -> Array: ...


class CompressedMatrix(Matrix):
    """CSR or CSC over three array-likes, in memory or on disk. Each block is validated."""

    offsets: Array
    #: Stored values read at a time when only a part of each line is wanted.
    _PIECE = 1 << 20

    def __init__(
        self,
        values: Vector,
        indices: Vector,
        offsets: ArrayLike,
        shape: tuple[int, ...],
        *,
        by_rows: bool,
        origin: str = "the data",
    ) -> None:
        self.shape = check_shape(shape, origin, sparse=True)
        self.dtype = native_dtype(values.dtype, origin)
        self.by_rows = by_rows
        self.grain = (1, self.shape[1]) if by_rows else (self.shape[0], 1)
        lines = self.shape[0 if by_rows else 1]
        self.offsets = checked_offsets(offsets, lines, min(len(values), len(indices)), origin)
        self.resident = isinstance(values, np.ndarray)
        self.on_disk = not self.resident
        self.read_copies = 2.5  # Wide indices are narrowed, and duplicates are added in a copy.
        self._values, self._indices, self._origin = values, indices, origin

    def read(self, rows: slice, columns: slice) -> Block:
        lines, across = (rows, columns) if self.by_rows else (columns, rows)
        if across.stop - across.start == self.shape[1 if self.by_rows else 0]:
            return self._read_lines(lines)
        part = (slice(None), across) if self.by_rows else (across, slice(None))
        runs = split_by_weight(self.offsets, self._PIECE, lines)
        return stack([self._read_lines(run)[part] for run in runs], axis=0 if self.by_rows else 1)

    def gather(self, lines: Array) -> Block:
        """Rows (CSR) or columns (CSC) in any order, of a matrix in memory."""
        starts = self.offsets[lines]
        lengths = self.offsets[lines + 1] - starts
        offsets = np.append(0, lengths.cumsum())
        return self._block(
            (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1]), offsets
        )

    def stored_values(self, stored: slice) -> Array:
        return self._values[stored].astype(self.dtype, copy=False)

    def _read_lines(self, lines: slice) -> Block:
        offsets = self.offsets[lines.start : lines.stop + 1]
        return self._block(slice(int(offsets[0]), int(offsets[-1])), offsets)

    def _block(self, stored: slice | Array, offsets: Array) -> Block:
        count = len(offsets) - 1
        shape = (count, self.shape[1]) if self.by_rows else (self.shape[0], count)
        return checked_block(
            self._values[stored],
            self._indices[stored],
            offsets - offsets[0],
            shape,
            by_rows=self.by_rows,
            origin=self._origin,
        )


def in_memory(values: Block, origin: str = "the data") -> Matrix:
    """The `Matrix` of a NumPy array or of any SciPy sparse matrix."""
    if isinstance(values, np.ndarray):
        return DenseArray(values, origin)
    check_shape(values.shape, origin, sparse=True)
    if values.format not in ("csr", "csc"):
        values = values.tocsr()
    by_rows = values.format == "csr"
    return CompressedMatrix(
        values.data, values.indices, values.indptr, values.shape, by_rows=by_rows, origin=origin
    )
