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


@kernel
def count_indices(indices: Array, counts: Array) -> None:
    """Add one to `counts` at each index."""
    for index in indices:
        counts[np.uint32(index)] += 1


@kernel
def deal_entries(
    values: Array,
    indices: Array,
    offsets: Array,
    first_row: int,
    panel_of: Array,
    panels: int,
    entries: Array,
) -> Array:
    """Write CSR rows to (row, column, value) `entries`, grouped by panel. Return the offsets."""
    starts = np.zeros(panels + 1, np.int64)
    for index in indices:
        starts[np.uint32(panel_of[np.uint32(index)] + 1)] += 1
    starts = np.cumsum(starts)
    cursors = starts.astype(np.uint64)
    for row in range(len(offsets) - 1):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            panel = np.uint32(panel_of[np.uint32(indices[at])])
            entry = entries[cursors[panel]]
            entry.row, entry.column, entry.value = first_row + row, indices[at], values[at]
            cursors[panel] += np.uint64(1)
    return starts


@kernel
def entries_to_columns(
    entries: Array, first_column: int, offsets: Array, values: Array, rows: Array
) -> bool:
    """Fill the CSC arrays `values` and `rows` from entries. Return whether they fit `offsets`."""
    bounds = offsets.astype(np.uint64)
    cursors = bounds.copy()
    for entry in entries:
        column = np.uint32(entry.column - first_column)
        at = cursors[column]
        if at == bounds[column + np.uint32(1)]:
            return False
        values[at], rows[at] = entry.value, entry.row
        cursors[column] = at + np.uint64(1)
    return True
