"""Sums and squares of each feature in each batch, for finding highly variable genes."""

import numpy as np

from fastfs_kernels.exponential import LARGEST_FLOAT32, expm1_float32, exponential
from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.lanes import (
    LANES,
    add_pair,
    any_lane,
    convert,
    gather,
    greatest,
    interleave,
    least,
    load_some,
    prefetch,
    repeat,
    store,
)
from fastfs_kernels.order.strips import aligned

#: Values are added this long after they are worked out, so that the processor does both at once.
_LAG = 64
#: The places for the pairs that wait meanwhile: a power of two.
_WAITING = 4 * _LAG
_AHEAD = 1024


def add_powers(
    arrays: tuple[Array, Array, Array],
    targets: Array,
    unit: float | None,
    limits: Array | None,
    sums: Array,
) -> None:
    """Add each value of a sparse line, and its square, to the pair `sums[targets[line], index]`.

    Lines with a negative target are left out. With a `unit`, `expm1(value * unit)` is added
    instead. Values are cut off at `limits[target, index]`, if there are any.
    """
    (values, indices, offsets), waiting = arrays, aligned(_WAITING, np.float64)
    rest = (indices, offsets, targets, unit, limits, sums.reshape(len(sums), -1), waiting)
    if not _add_powers(values, *rest):
        sums[:] = 0
        _add_powers(values.astype(np.float64), *rest)


@lean_kernel
def _add_powers(
    values: Array,
    indices: Array,
    offsets: Array,
    targets: Array,
    unit: float | None,
    limits: Array | None,
    sums: Array,
    waiting: Array,
) -> bool:
    """Tell whether the sums hold: float32 may be beyond the reach of its own expm1."""
    largest = repeat(values.dtype.type(0))
    for line in range(len(targets)):
        if targets[line] < 0:
            continue
        totals, added, stop = sums[targets[line]], offsets[line], offsets[line + 1]
        first = added
        for at in range(first, stop, LANES):
            prefetch(values, at + _AHEAD)
            prefetch(indices, at + _AHEAD)
            given = load_some(values, at, stop - at, 1)
            some = convert(given, np.float64)
            if unit is not None:
                given = given * unit
                if values.itemsize == 4:
                    largest = greatest(given * given, largest)
                    some = convert(expm1_float32(given), np.float64)
                else:
                    power, excess = exponential(some * unit)
                    some = power - 1.0 + excess
            if limits is not None:
                own = gather(limits[targets[line]], load_some(indices, at, stop - at, 1))
                some = least(own, some)
            low, high = interleave(some, some * some)
            place = 2 * (at - first) & (_WAITING - 1)
            store(waiting, place, low)
            store(waiting, place + LANES, high)
            if at - added >= _LAG:
                place = 2 * (added - first) & (_WAITING - 1)
                for lane in range(LANES):
                    index = np.uint32(indices[np.uint64(added + lane)])
                    add_pair(totals, 2 * np.int64(index), waiting, place + 2 * lane)
                added += LANES
        for at in range(added, stop):
            index = np.uint32(indices[np.uint64(at)])
            add_pair(totals, 2 * np.int64(index), waiting, 2 * (at - first) & (_WAITING - 1))
    return not any_lane(largest > LARGEST_FLOAT32**2)
