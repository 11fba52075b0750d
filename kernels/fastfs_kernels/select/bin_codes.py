"""Replacing values by the codes of their bins: 0 for missing, then one for each bin in use."""

import numpy as np

from fastfs_kernels.binning import assign_bins
from fastfs_kernels.jit import Array, helper, kernel


@kernel
def sort_groups(values: Array, order: Array, offsets: Array) -> Array:
    """Sort each run between `offsets`, given the `order` that sorts all the values."""
    # With `np.lexsort` in its place, a fit to sparse data can take twice as long.
    runs, grouped = np.empty(len(values), np.int32), np.empty(len(values), values.dtype)
    for run in range(len(offsets) - 1):
        runs[offsets[run] : offsets[run + 1]] = run
    ends = offsets[:-1].copy()
    for entry in order:
        grouped[ends[runs[entry]]] = values[entry]
        ends[runs[entry]] += 1
    return grouped


@helper
def _distinct(ascending: Array, zeros: int, values: Array, sizes: Array) -> int:
    """List the values but NaN, with `zeros` more zeros than are stored. Returns their number."""
    count = 0
    for value in ascending:
        if zeros and not value < 0:
            values[count], sizes[count] = 0, zeros
            count, zeros = count + 1, 0
        if value != value:
            break
        if count and value == values[count - 1]:
            sizes[count - 1] += 1
        else:
            values[count], sizes[count] = value, 1
            count += 1
    if zeros:
        values[count], sizes[count] = 0, zeros
    return count + (zeros > 0)


@kernel
def encode(
    values: Array,
    ascending: Array,
    offsets: Array,
    samples: int,
    bins: int,
    by_width: bool,
    out: Array,
) -> Array:
    """The code of each value. `out` gets each feature's number of codes, and the code of zero.

    A feature's values run between two `offsets`, and are sorted in `ascending`. Where there are
    fewer than `samples`, the rest are zeros.
    """
    codes, levels, zero_codes = np.empty(len(values), np.uint8), out[0], out[1]
    distinct = np.empty(samples, values.dtype)
    sizes, found = np.empty(samples, np.int32), np.empty(samples, np.int32)
    for feature in range(len(levels)):
        start, stop = offsets[feature], offsets[feature + 1]
        count = _distinct(ascending[start:stop], samples - (stop - start), distinct, sizes)
        assign_bins(distinct[:count], sizes[:count], bins, by_width, found)
        own, coded = values[start:stop], codes[start:stop]
        for i in range(len(own)):
            coded[i] = own[i] == own[i]
        levels[feature], zero_codes[feature] = 2, 1
        for at in range(1, count):
            if found[at] != found[at - 1]:
                edge = distinct[at]
                levels[feature] += 1
                zero_codes[feature] += edge <= 0
                for i in range(len(own)):
                    coded[i] += own[i] >= edge
    return codes
