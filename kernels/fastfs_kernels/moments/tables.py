"""Counts, means and centred squares, per class and feature.

A table is `[class, field, feature]`. A mean is `SHIFT + MEAN`, kept apart so that differences
stay exact for values far from zero, and a constant has exactly no spread. Class c has the rows
`members[bounds[c]:bounds[c + 1]]`. A continuous target is one class with three more fields.
An infinite value leaves the mean infinite or NaN.
"""

import numpy as np

from fastfs_kernels.jit import Array, helper, kernel

COUNT, SHIFT, MEAN, SQUARES, TARGET_MEAN, TARGET_SQUARES, CROSS = range(7)
CLASS_FIELDS, TARGET_FIELDS = 4, 7


@kernel
def cross_moments_with_missing(flat: Array, starts: Array, target: Array, out: Array) -> None:
    """All seven fields, with the target's own taken over the samples that each feature has."""
    out[:] = 0
    count, shift, total, squares = out[COUNT], out[SHIFT], out[MEAN], out[SQUARES]
    y_total, y_squares, cross = out[TARGET_MEAN], out[TARGET_SQUARES], out[CROSS]
    y_shift = np.zeros(len(shift))
    for at in range(len(starts)):
        row, y = flat[starts[at] : starts[at] + len(shift)], target[at]
        for j in range(len(shift)):
            shift[j], y_shift[j] = (shift[j], y_shift[j]) if count[j] else (row[j], y)
            count[j] += 1.0 if row[j] == row[j] else 0.0
        for j in range(len(shift)):
            dx, dy = (row[j] - shift[j], y - y_shift[j]) if row[j] == row[j] else (0.0, 0.0)
            total[j], squares[j] = total[j] + dx, squares[j] + dx * dx
            y_total[j], y_squares[j] = y_total[j] + dy, y_squares[j] + dy * dy
            cross[j] += dx * dy
    for j in range(len(shift)):
        average = y_total[j] / max(count[j], 1.0)
        y_squares[j] = max(y_squares[j] - y_total[j] * average, 0.0)
        y_total[j], cross[j] = y_shift[j] + average, cross[j] - total[j] * average
        mean = total[j] / max(count[j], 1.0)
        squares[j] = 0.0 if squares[j] < total[j] * mean else squares[j] - total[j] * mean
        total[j], shift[j] = mean, shift[j] if count[j] else 0.0


@helper
def _merge(into: Array, other: Array) -> None:
    """Add one class's `[field, feature]` to another's, by Chan's formulas."""
    count = into[COUNT]
    for j in range(len(count)):
        ours, theirs = count[j], other[COUNT, j]
        if ours == 0:
            for field in range(len(into)):
                into[field, j] = other[field, j]
        elif theirs > 0:
            share = theirs / (ours + theirs)
            step = (other[SHIFT, j] - into[SHIFT, j]) + (other[MEAN, j] - into[MEAN, j])
            count[j] += theirs
            into[MEAN, j] += step * share
            into[SQUARES, j] += other[SQUARES, j] + step * step * ours * share
            if len(into) == TARGET_FIELDS:
                y_step = other[TARGET_MEAN, j] - into[TARGET_MEAN, j]
                into[TARGET_MEAN, j] += y_step * share
                into[TARGET_SQUARES, j] += other[TARGET_SQUARES, j] + y_step**2 * ours * share
                into[CROSS, j] += other[CROSS, j] + step * y_step * ours * share


@kernel
def merge_tables(into: Array, labels: Array, other: Array) -> None:
    """Add `other`, which holds the classes `labels`."""
    for place in range(len(labels)):
        _merge(into[labels[place]], other[place])


@kernel
def pool_the_rest(table: Array, out: Array) -> None:
    """Fill the zeroed `out[c]` with the moments of all classes but c, for the first few classes."""
    both = np.zeros((2, table.shape[1], table.shape[2]))
    before, after = both[0], both[1]
    for label in range(len(table) - 1, -1, -1):
        if label < len(out):
            _merge(out[label], after)
        _merge(after, table[label])
    for label in range(len(out)):
        _merge(out[label], before)
        _merge(before, table[label])
