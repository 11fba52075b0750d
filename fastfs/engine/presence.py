"""How many values a block has in each class, and how many of them are not zero."""

import numpy as np

from fastfs.data.blocks import is_sparse
from fastfs.engine.layout import row_major, sparse_arrays
from fastfs.engine.request import Members
from fastfs.types import Array, Block
from fastfs_kernels.presence import csc_presence, csr_presence, dense_presence


def block_presence(block: Block, members: Members) -> tuple[Array, Array]:
    """The counts and the non-zero counts, each `[class, feature]`."""
    classes = len(members.labels)
    if is_sparse(block):
        tallies = np.zeros((2, classes, block.shape[1]), np.int32)
        if block.format == "csr":
            csr_presence(*sparse_arrays(block), members.rows, members.bounds, *tallies)
        else:
            csc_presence(*sparse_arrays(block), members.codes(block.shape[0]), *tallies)
    else:
        parts = []
        for values, down, width in row_major(block):
            parts.append(np.zeros((2, classes, width), np.int32))
            dense_presence(values, members.rows * down, members.bounds, *parts[-1])
        tallies = np.concatenate(parts, axis=2)
    nonzero, missing = tallies
    nonzero -= missing
    return np.subtract(members.sizes.astype(np.int32)[:, None], missing, out=missing), nonzero
