"""Undoing HDF5's filters, and putting chunks in their place."""

import numpy as np

from fastfs_kernels.jit import Array, inline, kernel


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
