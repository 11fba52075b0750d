"""Counting values and non-zero values, in `[class, feature]` arrays.

The arguments are laid out as in `tables` and `sparse`. `nonzero` starts at zero, and `counts` at
the size of each class, from which NaNs are taken off.
"""

import numpy as np

from fastfs_kernels.binning import information
from fastfs_kernels.jit import Array, kernel
from fastfs_kernels.layout.compressed import entries_of


@kernel
def dense_presence(
    flat: Array, starts: Array, bounds: Array, span: tuple[int, int], counts: Array, nonzero: Array
) -> None:
    for label in range(len(nonzero)):
        n, found = counts[label, span[0] : span[1]], nonzero[label, span[0] : span[1]]
        for start in starts[bounds[label] : bounds[label + 1]]:
            row = flat[start : start + len(found)]
            for j in range(len(found)):
                found[j] += (row[j] != 0) & (row[j] == row[j])
                n[j] -= row[j] != row[j]


@kernel
def csr_presence(
    values: Array,
    indices: Array,
    offsets: Array,
    members: Array,
    bounds: Array,
    counts: Array,
    nonzero: Array,
) -> None:
    for label in range(len(nonzero)):
        found = nonzero[label]
        for member in range(bounds[label], bounds[label + 1]):
            for at in entries_of(values, indices, offsets, members, member):
                found[np.uint32(indices[at])] += 1
                if not abs(float(values[at])) > 0:
                    found[indices[at]] -= 1
                    counts[label, indices[at]] -= values[at] != 0


@kernel
def csc_presence(
    values: Array, rows: Array, offsets: Array, codes: Array, counts: Array, nonzero: Array
) -> None:
    for j in range(nonzero.shape[1]):
        for at in range(np.uint64(offsets[j]), np.uint64(offsets[j + 1])):
            label = codes[np.uint32(rows[at])]
            if label >= 0 and values[at] == values[at]:
                nonzero[label, j] += values[at] != 0
            elif label >= 0:
                counts[label, j] -= 1


@kernel
def presence_totals(
    nonzero: Array, nonzero_step: int, counts: Array, counts_step: int, classes: int, out: Array
) -> None:
    """Add to the rows of `out`: values, non-zero values, classes with values, and then the sum
    over classes of their squared deviations from the expected non-zeros, over their size.

    The two tables are flat, and each class starts a step after the last.
    """
    n, found, groups, deviations = out[0], out[1], out[2], out[3]
    for label in range(classes):
        size, seen = counts[label * counts_step :], nonzero[label * nonzero_step :]
        for j in range(len(n)):
            n[j], found[j] = n[j] + size[j], found[j] + seen[j]
            groups[j] += size[j] > 0
    for label in range(classes):
        size, seen = counts[label * counts_step :], nonzero[label * nonzero_step :]
        for j in range(len(n)):
            deviations[j] += (seen[j] * n[j] - size[j] * found[j]) ** 2 / (size[j] or 1)


@kernel
def presence_information(nonzero: Array, counts: Array, terms: Array, unit: float) -> Array:
    """The mutual information of class and presence."""
    sums = np.zeros((4, counts.shape[1]), np.int64)
    cells, margins, n, found = sums[0], sums[1], sums[2], sums[3]
    for label in range(len(counts)):
        for j in range(len(n)):
            size, seen = np.uint32(counts[label, j]), np.uint32(nonzero[label, j])
            cells[j] += terms[seen] + terms[size - seen]
            margins[j], n[j], found[j] = margins[j] + terms[size], n[j] + size, found[j] + seen
    out = np.empty(len(n))
    for j in range(len(n)):
        both = margins[j] + terms[found[j]] + terms[n[j] - found[j]]
        out[j] = information(cells[j], both, n[j], terms, unit)
    return out
