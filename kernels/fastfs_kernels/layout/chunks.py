"""Undoing HDF5's filters, and putting chunks in their place."""

import ctypes
from typing import Any

import numba
import numpy as np
from numba.types import ExternalFunction, int32, int64

from fastfs_kernels.jit import Array, Integer, helper, inline, kernel

_MOST_VECTORS = 1024  # IOV_MAX
_MOST_ATTEMPTS = 4


def _interpreted_preadv(descriptor: int, vectors: int, count: int, position: int) -> int:
    function = ctypes.CDLL(None).preadv
    function.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_int64]
    function.restype = ctypes.c_ssize_t
    return int(function(descriptor, vectors, count, position))


#: C's own, so that thousands of short reads need not each take the GIL. Linked by name, because
#: a kernel that holds an address cannot be cached.
_preadv: Any = (
    _interpreted_preadv
    if numba.config.DISABLE_JIT
    else ExternalFunction("preadv", int64(int32, int64, int32, int64))
)


@helper
def read_fully(
    descriptor: int, position: int, address: Integer, length: int, vector: Array
) -> bool:
    """Go on after a call that a signal cut short. `vector` is room for two integers."""
    attempts = 0
    while length and attempts < _MOST_ATTEMPTS:
        vector[0], vector[1] = address, length
        count = _preadv(descriptor, vector.ctypes.data, 1, position)
        if count > 0:
            position, address, length = position + count, address + count, length - count
            attempts = 0
        else:
            attempts += 1
    return not length


@inline
def _copy(source: Array, target: Array) -> None:
    # Slice assignment checks for overlap and broadcasts, which costs more than a short copy.
    for i in range(len(target)):
        target[i] = source[i]


@inline
def _overlap(top: int, left: int, tall: int, wide: int, height: int, width: int) -> tuple[int, ...]:
    """A chunk's runs inside a block: where they start in each, their number and their length."""
    row, column = max(top, 0), max(left, 0)
    runs, length = min(top + tall, height) - row, min(left + wide, width) - column
    if length == wide == width:
        runs, length = 1, runs * length
    return (row - top) * wide + column - left, row * width + column, runs, length


@kernel
def place_chunks(chunks: Array, tops: Array, lefts: Array, out: Array) -> None:
    """Copy the parts of `chunks` (count × tall × wide) that fall inside `out` (height × width).

    `tops` and `lefts` say where each chunk's first cell would be. Every chunk overlaps `out`.
    """
    tall, wide = chunks.shape[1:]
    height, width = out.shape
    source, target = chunks.reshape(-1), out.reshape(-1)
    for chunk in range(len(chunks)):
        start, at, runs, length = _overlap(tops[chunk], lefts[chunk], tall, wide, height, width)
        start += chunk * tall * wide
        for _ in range(runs):
            _copy(source[start : start + length], target[at : at + length])
            start += wide
            at += width


@kernel
def read_chunks(
    descriptor: int,
    positions: Array,
    tops: Array,
    lefts: Array,
    chunk_shape: tuple[int, int],
    out: Array,
    waste: Array,
) -> bool:
    """`place_chunks` for unfiltered chunks at `positions` in a file, without a copy on the way.

    `out` and `waste` are bytes, and widths count bytes. One call reads as many runs as lie close
    together in the file, and what is between them goes to `waste`. False if a call fell short.
    """
    (tall, wide), (height, width) = chunk_shape, out.shape
    vectors = np.empty((_MOST_VECTORS, 2), np.int64)  # Address and length.
    target, used, begin, end = np.int64(out.ctypes.data), 0, 0, 0
    for chunk in range(len(positions)):
        start, at, runs, length = _overlap(tops[chunk], lefts[chunk], tall, wide, height, width)
        for run in range(runs):
            position = positions[chunk] + start + run * wide
            if used and not (0 <= position - end <= len(waste) and used + 2 <= _MOST_VECTORS):
                if _preadv(descriptor, vectors.ctypes.data, used, begin) != end - begin:
                    return False
                used = 0
            if not used:
                begin = position
            elif position > end:
                vectors[used, 0], vectors[used, 1] = waste.ctypes.data, position - end
                used += 1
            vectors[used, 0], vectors[used, 1] = target + at + run * width, length
            used, end = used + 1, position + length
    return bool(not used or _preadv(descriptor, vectors.ctypes.data, used, begin) == end - begin)


@inline
def _interleave(planes: Array, size: int, out: Array) -> None:
    count = len(planes) // size
    for i in range(count):
        for byte in range(size):
            out[np.uint64(i * size + byte)] = planes[np.uint64(byte * count + i)]
    _copy(planes[count * size :], out[count * size :])


@kernel
def unshuffle(planes: Array, size: int, out: Array) -> None:
    """Bytes grouped by their place in a value of `size` bytes, back into values."""
    # Only a loop with a constant size is vectorised.
    if size == 4:
        _interleave(planes, 4, out)
    elif size == 8:
        _interleave(planes, 8, out)
    elif size == 2:
        _interleave(planes, 2, out)
    else:
        _copy(planes, out)


@inline
def _folded(total: int) -> int:
    """A sum with end-around carry in 16 bits, which is 0 only if nothing was added."""
    return (total - 1) % 65535 + 1 if total else 0


@kernel
def fletcher32(data: Array) -> int:
    """HDF5's checksum of some bytes: Fletcher's, over big-endian 16-bit words."""
    low = high = 0
    for start in range(0, len(data) - 1, 1 << 16):
        part = data[start : start + (1 << 16)]
        words = len(part) // 2
        high += words * low
        for i in range(words):
            word = np.int64(part[2 * i]) << 8 | np.int64(part[2 * i + 1])
            low += word  # type: ignore[assignment]
            high += (words - i) * word  # type: ignore[assignment]
        low, high = _folded(low), _folded(high)
    if len(data) % 2:
        low += np.int64(data[-1]) << 8  # type: ignore[assignment]
        high += low
    return _folded(high) << 16 | _folded(low)
