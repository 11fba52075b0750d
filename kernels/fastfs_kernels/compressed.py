"""Checking and rearranging compressed sparse matrices. A line is a CSR row or a CSC column."""

import numpy as np

from fastfs_kernels.jit import Array, kernel

CLEAN, DUPLICATES, OUT_OF_RANGE = range(3)


@kernel
def inspect_indices(indices: Array, offsets: Array, size: int) -> int:
    """Tell whether indices lie in 0..size and appear once in a line. Offsets must be valid."""
    low, high = np.int64(0), np.int64(0)
    descents = 0
    used = indices[offsets[0] : offsets[-1]]
    if len(used) == 0:
        return CLEAN
    earlier, later = used[:-1], used[1:]
    for i in range(len(later)):
        descents += later[i] <= earlier[i]
    for line in range(len(offsets) - 1):
        start, stop = offsets[line], offsets[line + 1]
        if start < stop:
            low, high = min(low, indices[start]), max(high, indices[stop - 1])
            if start > offsets[0]:
                descents -= indices[start] <= indices[start - 1]
    if descents == 0:  # Every line ascends, so its ends bound it.
        return OUT_OF_RANGE if low < 0 or high >= size else CLEAN

    verdict = CLEAN
    last_line = np.zeros(size, np.int32)
    for line in range(len(offsets) - 1):
        for index in indices[offsets[line] : offsets[line + 1]]:
            if index < 0 or index >= size:
                return OUT_OF_RANGE
            if last_line[index] == line + 1:
                verdict = DUPLICATES
            last_line[index] = line + 1
    return verdict
