"""Products of a dense block's centred features with a few vectors, in one read of the block."""

import numpy as np

from fastfs_kernels.jit import Array, lean_kernel
from fastfs_kernels.lanes import (
    LANES,
    convert,
    least,
    load,
    load_some,
    multiply_add,
    store,
)

#: Samples that are taken at a time.
ROWS = 4


@lean_kernel
def centred_products(
    values: Array, samples: int, pitch: int, centres: Array, vectors: Array, out: Array
) -> None:
    """Sample i has its features side by side from `values[i * pitch]`.

    `vectors` is `[samples / ROWS, vector, ROWS]`, padded with zeros, and `out` is flat
    `[features / LANES, vector, LANES]`.
    """
    width, count = len(centres), vectors.shape[1]
    panel = (2**12 // count + 8) * LANES  # Its sums stay in the level 2 cache.
    for first in range(0, width, panel):
        for i in range(0, samples, ROWS):
            rows = vectors[i // ROWS]
            a, b = i * pitch, least(i + 1, samples - 1) * pitch
            c, d = least(i + 2, samples - 1) * pitch, least(i + 3, samples - 1) * pitch
            for j in range(first, least(first + panel, width), LANES):
                centre = load_some(centres, j, width - j, 1)
                xa = convert(load_some(values, a + j, width - j, 1), np.float64) - centre
                xb = convert(load_some(values, b + j, width - j, 1), np.float64) - centre
                xc = convert(load_some(values, c + j, width - j, 1), np.float64) - centre
                xd = convert(load_some(values, d + j, width - j, 1), np.float64) - centre
                for v in range(count):
                    at = j * count + v * LANES
                    total = multiply_add(xa, rows[v, 0], load(out, at))
                    total = multiply_add(xb, rows[v, 1], total)
                    total = multiply_add(xc, rows[v, 2], total)
                    store(out, at, multiply_add(xd, rows[v, 3], total))
