"""A stable radix sort of integers by some of their bits, read without a sign.

NumPy's sort is as quick on most processors, but its AVX-512 code takes six times as long on Zen 4.
"""

import numpy as np
from numpy import uint64 as u64

from fastfs_kernels.jit import Array, kernel

#: More buckets than 2 ** 11 would not stay in cache.
_WIDEST_DIGIT = 11


@kernel
def _sort_by_digit(keys: Array, shift: int, bits: int, out: Array) -> None:
    starts, mask = np.zeros(1 << bits, np.uint64), u64((1 << bits) - 1)
    for key in keys:
        starts[u64(key) >> u64(shift) & mask] += u64(1)
    total = u64(0)
    for digit in range(len(starts)):
        starts[digit], total = total, total + starts[digit]
    for key in keys:
        bucket = u64(key) >> u64(shift) & mask
        to = starts[bucket]
        out[to], starts[bucket] = key, to + u64(1)


def radix_sorted(keys: Array, first_bit: int, stop_bit: int) -> Array:
    """The keys in the order of these bits. The array that is passed in is overwritten."""
    spare = np.empty_like(keys)
    for passes in range(-((first_bit - stop_bit) // _WIDEST_DIGIT), 0, -1):
        bits = (stop_bit - first_bit) // passes
        _sort_by_digit(keys, first_bit, bits, spare)
        keys, spare, first_bit = spare, keys, first_bit + bits
    return keys
