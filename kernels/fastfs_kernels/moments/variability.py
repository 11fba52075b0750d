"""Sums and squares of each feature in each batch, for finding highly variable genes."""

import numpy as np

from fastfs_kernels.exponential import exponential
from fastfs_kernels.jit import Array, kernel
from fastfs_kernels.lanes import LANES, convert, load_some, store


@kernel
def add_powers(
    values: Array,
    indices: Array,
    offsets: Array,
    by_rows: bool,
    batches: Array,
    unit: float,
    limits: Array,
    sums: Array,
) -> None:
    """Add the values of CSR or CSC to `sums[batch, feature]`, with their squares as imaginary.

    That makes the two one addition. Rows of a negative batch are left out. Unless `unit` is 0,
    `expm1(value * unit)` is added instead. Values are cut off at `limits[batch, feature]`, if
    there are any.
    """
    amounts, spare = np.empty((sums.shape[1] if by_rows else len(batches)) + LANES), np.empty(LANES)
    bits = spare.view(np.int64)
    for line in range(len(offsets) - 1):
        if by_rows and batches[line] < 0:
            continue
        stored, across = values[offsets[line] : offsets[line + 1]], indices[offsets[line] :]
        for at in range(0, len(stored), LANES):
            some = convert(load_some(stored, at, len(stored) - at, 1), np.float64)
            if unit:
                power, excess = exponential(some * unit, spare, bits)
                some = power - 1.0 + excess
            store(amounts, at, some)
        if by_rows:
            batch = np.uint32(batches[line])
            for at in range(len(stored) if len(limits) else 0):
                limit = limits[batch, np.uint32(across[at])]
                amounts[at] = limit if amounts[at] > limit else amounts[at]
            totals = sums[batch]
            for at in range(len(stored)):
                totals[np.uint32(across[at])] += complex(amounts[at], amounts[at] * amounts[at])
            continue
        for at in range(len(stored)):
            own, amount = batches[np.uint32(across[at])], amounts[at]
            if own >= 0:
                if len(limits) and amount > limits[own, line]:
                    amount = limits[own, line]
                sums[own, line] += complex(amount, amount * amount)
