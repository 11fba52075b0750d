"""Sums and squares of each feature in each batch, for finding highly variable genes."""

import numpy as np

from fastfs_kernels.exponential import LARGEST_FLOAT32, expm1_float32, exponential
from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.lanes import (
    LANES,
    any_lane,
    convert,
    gather,
    greatest,
    lane_of,
    least,
    load_some,
    prefetch,
    repeat,
)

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
    values, rest = arrays[0], (*arrays[1:], targets, unit, limits, sums)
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
) -> bool:
    """Tell whether the sums hold: float32 may be beyond the reach of its own expm1."""
    largest = repeat(values.dtype.type(0))
    for line in range(len(targets)):
        if targets[line] < 0:
            continue
        totals, stop = sums[targets[line]], offsets[line + 1]
        for at in range(offsets[line], stop, LANES):
            prefetch(values, at + _AHEAD)
            prefetch(indices, at + _AHEAD)
            stored = load_some(values, at, stop - at, 1)
            some = convert(stored, np.float64)
            if unit is not None:
                stored = stored * unit
                if values.itemsize == 4:
                    largest = greatest(stored * stored, largest)
                    some = convert(expm1_float32(stored), np.float64)
                else:
                    power, excess = exponential(some * unit)
                    some = power - 1.0 + excess
            if limits is not None:
                own = gather(limits[targets[line]], load_some(indices, at, stop - at, 1))
                some = least(own, some)
            for lane in range(least(LANES, stop - at)):
                index, value = np.uint32(indices[np.uint64(at + lane)]), lane_of(some, lane)
                totals[index, 0] += value
                totals[index, 1] += value * value
    return not any_lane(largest > LARGEST_FLOAT32**2)
