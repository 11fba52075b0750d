"""Adding a block's rows to the sums of their groups. A negative group takes no part."""

from fastfs_kernels.jit import Array, kernel


@kernel
def add_dense(block: Array, groups: Array, start: int, sums: Array) -> None:
    """The block's first column is column `start` of `sums`."""
    for row in range(len(block)):
        if groups[row] >= 0:
            values, into = block[row], sums[groups[row], start:]
            for column in range(len(values)):
                into[column] += values[column]


@kernel
def add_sparse(
    values: Array,
    indices: Array,
    offsets: Array,
    by_rows: bool,
    groups: Array,
    start: int,
    sums: Array,
) -> None:
    """As `add_dense`, for CSR (`by_rows`) or CSC."""
    for line in range(len(offsets) - 1):
        for at in range(offsets[line], offsets[line + 1]):
            row, column = (line, indices[at]) if by_rows else (indices[at], line)
            if groups[row] >= 0:
                sums[groups[row], start + column] += values[at]
