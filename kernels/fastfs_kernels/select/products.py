"""Products of blocks with a few vectors, in float64, without a widened copy of the block."""

import numpy as np

from fastfs_kernels.jit import Array, kernel
from fastfs_kernels.lanes import LANES, load, repeat, store


@kernel
def centred_product(cells: Array, stride: int, centre: Array, vector: Array, out: Array) -> None:
    """Add `vector @ (block - centre)`, for a block whose rows lie `stride` apart in `cells`."""
    whole = len(vector) // 4 * 4
    for i in range(0, whole, 4):  # Four rows share the loads of `centre` and `out`.
        a, b = cells[i * stride :], cells[(i + 1) * stride :]
        c, d = cells[(i + 2) * stride :], cells[(i + 3) * stride :]
        va, vb, vc, vd = vector[i], vector[i + 1], vector[i + 2], vector[i + 3]
        for j in range(len(out)):
            m = centre[j]
            out[j] += (va * (a[j] - m) + vb * (b[j] - m)) + (vc * (c[j] - m) + vd * (d[j] - m))
    for i in range(whole, len(vector)):
        for j in range(len(out)):
            out[j] += vector[i] * (cells[i * stride + j] - centre[j])


@kernel
def compressed_product(
    values: Array, indices: Array, offsets: Array, vectors: Array, scatter: bool, out: Array
) -> None:
    """Add a CSR block's product with `vectors`, or with `scatter`, that of its transpose.

    `vectors` and `out` have a multiple of `LANES` columns.
    """
    width, source, sums = out.shape[1], vectors.ravel(), out.ravel()
    for line in range(len(offsets) - 1):
        for lane in range(0, width, LANES):
            own = line * width + lane
            if scatter:
                mine = load(source, own)
                for at in range(offsets[line], offsets[line + 1]):
                    other = indices[at] * width + lane
                    store(sums, other, load(sums, other) + mine * np.float64(values[at]))
            else:
                total = repeat(0.0)
                for at in range(offsets[line], offsets[line + 1]):
                    total = total + load(source, indices[at] * width + lane) * np.float64(
                        values[at]
                    )
                store(sums, own, total)
