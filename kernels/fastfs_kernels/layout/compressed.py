"""Checking and rearranging compressed sparse matrices. A line is a CSR row or a CSC column."""

import numpy as np

from fastfs_kernels.jit import Array, inline, kernel
from fastfs_kernels.lanes import prefetch

ASCENDING, UNSORTED, DUPLICATES, OUT_OF_RANGE = range(4)
_LINES_AHEAD, _VALUES_AHEAD = 4, 256
#: The ends of this many lines are still in the cache after their indices have been compared.
_CACHED_LINES = 64


@inline
def entries_of(values: Array, indices: Array, offsets: Array, lines: Array, at: int) -> range:
    """Where line `lines[at]` is stored. Lines lie anywhere, so a later one is fetched too."""
    prefetch(offsets, lines[min(at + 3 * _LINES_AHEAD, len(lines) - 1)])
    later = lines[min(at + _LINES_AHEAD, len(lines) - 1)]
    for entry in range(
        offsets[later], min(offsets[later + 1], offsets[later] + _VALUES_AHEAD) + 7, 8
    ):
        prefetch(values, entry)
        prefetch(indices, entry)
    return range(np.uint64(offsets[lines[at]]), np.uint64(offsets[lines[at] + 1]))


@inline
def _descents(indices: Array) -> int:
    """How many indices do not exceed the one before."""
    earlier, later, found = indices[:-1], indices[1:], 0
    for at in range(len(later)):
        found += later[at] <= earlier[at]
    return found


@kernel
def inspect_indices(indices: Array, offsets: Array, size: int) -> int:
    """Tell whether indices lie in 0..size and appear once in a line. Offsets must be valid."""
    low = high = descents = 0
    for first in range(0, len(offsets) - 1, _CACHED_LINES):
        edges = offsets[first : first + _CACHED_LINES + 1]
        descents += _descents(indices[edges[0] : edges[-1]])
        for line in range(len(edges) - 1):
            start, stop = edges[line], edges[line + 1]
            if start < stop:
                low, high = min(low, indices[start]), max(high, indices[stop - 1])
                if start > edges[0]:
                    descents -= indices[start] <= indices[start - 1]
    if descents == 0:  # Every line ascends, so its ends bound it.
        return OUT_OF_RANGE if low < 0 or high >= size else ASCENDING

    verdict = UNSORTED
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
def group_by_panel(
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
    cursors, words = starts.astype(np.uint64), entries.view(np.int32)
    for row in range(len(offsets) - 1):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            panel = np.uint32(panel_of[np.uint32(indices[at])])
            entry = entries[cursors[panel]]
            entry["row"], entry["column"], entry["value"] = first_row + row, indices[at], values[at]
            cursors[panel] += np.uint64(1)
            # The processor follows only a few streams of writes by itself.
            prefetch(words, np.int64(cursors[panel]) * (entries.itemsize // 4) + 48)
    return starts


@kernel
def entries_to_columns(
    entries: Array, first_column: int, cursors: Array, ends: Array, values: Array, rows: Array
) -> bool:
    """Append entries to CSC columns, at their `cursors`. Return whether all lie before `ends`."""
    for entry in entries:
        column = np.uint32(entry["column"] - first_column)
        at = cursors[column]
        if at == ends[column]:
            return False
        values[np.uint64(at)], rows[np.uint64(at)] = entry["value"], entry["row"]
        cursors[column] = at + 1
    return True
