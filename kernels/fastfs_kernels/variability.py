"""Sums and squares of each feature in each batch, for finding highly variable genes."""

import math

import numpy as np

from fastfs_kernels.jit import Array, inline, kernel

_SLOT_BITS = 10


@inline
def _undo_log(values: Array, unit: float, known: Array, out: Array) -> None:
    """A cell has few distinct values, so recent ones are `known`, with their results."""
    for at in range(len(values)):
        value = np.float64(values[at])
        mixed = np.float64(value).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
        slot = mixed >> np.uint64(64 - _SLOT_BITS)
        if known[0, slot] != value:
            known[0, slot], known[1, slot] = value, math.expm1(value * unit)
        out[at] = known[1, slot]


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
    """Add the values of CSR or CSC, and their squares, to `sums[batch, 2 * feature:]`.

    Rows of a negative batch are left out. Unless `unit` is 0, `expm1(value * unit)` is added
    instead. Values are cut off at `limits[batch, feature]`, if there are any.
    """
    known = np.zeros((2, 1 << _SLOT_BITS))
    amounts = np.empty(sums.shape[1] // 2 if by_rows else len(batches))
    for line in range(len(offsets) - 1):
        if by_rows and batches[line] < 0:
            continue
        stored, across = values[offsets[line] : offsets[line + 1]], indices[offsets[line] :]
        if unit:
            _undo_log(stored, unit, known, amounts)
        for at in range(0 if unit else len(stored)):
            amounts[at] = stored[at]
        if by_rows:
            batch = np.uint32(batches[line])
            for at in range(len(stored) if len(limits) else 0):
                limit = limits[batch, np.uint32(across[at])]
                amounts[at] = limit if amounts[at] > limit else amounts[at]
            for at in range(len(stored)):
                slot, amount = 2 * np.int64(np.uint32(across[at])), amounts[at]
                sums[batch, slot] += amount
                sums[batch, slot + 1] += amount * amount
            continue
        for at in range(len(stored)):
            own, amount = batches[np.uint32(across[at])], amounts[at]
            if own >= 0:
                if len(limits) and amount > limits[own, line]:
                    amount = limits[own, line]
                sums[own, 2 * line] += amount
                sums[own, 2 * line + 1] += amount * amount
