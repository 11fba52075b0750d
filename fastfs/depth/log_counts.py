"""Counts as logarithms of their share of the sample's library."""

import math
from functools import partial

import numpy as np

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, is_sparse
from fastfs.data.entries import per_entry, values_of, with_values
from fastfs.data.matrix import Matrix
from fastfs.data.views import Mapped


class LogCounts(Mapped):
    """log(1 + count / size × total), with a size for each row. `source` still has the counts."""

    def __init__(self, counts: Matrix, sizes: Array, total: float, base: float) -> None:
        super().__init__(counts, partial(_logs, sizes, total, base), keeps_zeros=True)


def _logs(
    sizes: Array, total: float, base: float, block: Block, rows: slice, columns: slice
) -> Block:
    # Dividing first makes equal shares tie exactly, whatever the sizes.
    counts = values_of(block)
    if is_sparse(block) and block.format == "csr":  # Without AVX-512, NumPy takes twice as long.
        from fastfs_kernels.layout.log_counts import log_rows

        logs = np.empty(len(counts))
        log_rows(frozen(counts), frozen(block.indptr, np.int64), frozen(sizes[rows]), total, logs)
    else:
        logs = np.divide(counts, per_entry(sizes[rows], block, 0), dtype=np.float64)
        logs *= total
        with np.errstate(all="ignore"):  # Rows outside a view were not checked to be counts.
            np.log1p(logs, out=logs)
    if base != math.e:
        logs /= math.log(base)
    return with_values(block, logs)
