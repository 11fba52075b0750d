"""Handing blocks to kernels in the few forms that they are compiled for."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import as_strided

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen
from fastfs.data.matrix import Matrix

#: Up to here, float64 holds every integer.
EXACT_INTEGERS = 2**53
_CACHED_CELLS = 1 << 17


def flat(block: Array) -> tuple[Array, int, int]:
    """The memory under a 2-D block as a 1-D array, and the steps to the next row and column."""
    size = block.itemsize
    if not block.flags.aligned or any(stride < 0 or stride % size for stride in block.strides):
        block = block.copy()
    down, across = (stride // size for stride in block.strides)
    span = (block.shape[0] - 1) * down + (block.shape[1] - 1) * across + 1
    return as_strided(_numeric(block), (span,), (size,), writeable=False), down, across


def flat_rows(table: Array) -> tuple[Array, int]:
    """`flat` without the step between columns. A table in which that is not 1 is copied."""
    return flat(table if table.strides[1] == table.itemsize else table.copy())[:2]


def row_major(block: Array) -> Iterator[tuple[Array, int, int]]:
    """Ranges of a block's columns, each as flat values, the step between rows, and its width.

    A block in C order is one run and is not copied. Others are turned a cacheful at a time.
    """
    values, down, across = flat(block)
    n_samples, n_features = block.shape
    if across == 1 or n_features == 1:
        yield values, down, n_features
        return
    from fastfs_kernels.layout.transpose import transpose

    step = max(_CACHED_CELLS // n_samples // 32, 1) * 32
    buffer = np.empty(n_samples * min(step, n_features), values.dtype)
    for start in range(0, n_features, step):
        run = min(step, n_features - start)
        if down == 1 and min(n_samples, run) >= 8:
            transpose(values[start * across :], across, n_samples, run, buffer)
        else:
            buffer[: n_samples * run].reshape(n_samples, run)[:] = block[:, start : start + run]
        yield frozen(buffer), run, run


def row_major_bytes(matrix: Matrix) -> float:
    """The memory that `row_major` takes for each value. A small or narrow block is one run."""
    return 0 if matrix.by_rows or matrix.sparse else matrix.dtype.itemsize


def sparse_arrays(block: Block) -> tuple[Array, Array, Array]:
    return frozen(_numeric(block.data)), frozen(block.indices), frozen(block.indptr, np.int64)


def exact_floats(values: Array) -> Array:
    """Values as the narrowest float that holds them all; 64-bit integers stay if none does."""
    if values.dtype.kind == "f":
        return values
    if values.itemsize <= 2 or values.size == 0:
        return values.astype(np.float32)
    largest = max(int(values.max()), -int(values.min()))
    if largest > EXACT_INTEGERS:
        return values
    return values.astype(np.float32 if largest <= 2**24 else np.float64)


def _numeric(values: Array) -> Array:
    return values.view(np.uint8) if values.dtype == np.bool_ else values
