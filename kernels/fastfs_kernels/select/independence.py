"""Statistics for testing that X and Y are independent within strata."""

import numpy as np

from fastfs_kernels.jit import Array, kernel


@kernel
def stratified_statistics(x: Array, y: Array, edges: Array) -> tuple[float, float, float]:
    """G, Pearson's chi-squared and the latter's exact null mean, each summed over the strata.

    `x` and `y` are codes from 0, in which a stratum runs from one of `edges` to the next.
    """
    table = np.zeros((x.max() + 1, y.max() + 1), np.int64)
    x_counts, y_counts = np.zeros(table.shape[0], np.int64), np.zeros(table.shape[1], np.int64)
    g = pearson = expected = 0.0
    for stratum in range(len(edges) - 1):
        start, stop = edges[stratum], edges[stratum + 1]
        size, rows, columns = stop - start, 0, 0
        if size < 2:
            continue
        for i in range(start, stop):
            rows += int(x_counts[x[i]] == 0)
            columns += int(y_counts[y[i]] == 0)
            table[x[i], y[i]] += 1
            x_counts[x[i]] += 1
            y_counts[y[i]] += 1
        expected += (rows - 1) * (columns - 1) * size / (size - 1)
        for i in range(start, stop):
            count, table[x[i], y[i]] = table[x[i], y[i]], 0
            if count and rows > 1 and columns > 1:
                ratio = count * size / (x_counts[x[i]] * y_counts[y[i]])
                g += 2 * count * np.log(ratio)
                pearson += count * (ratio - 1)
        for i in range(start, stop):
            x_counts[x[i]] = y_counts[y[i]] = 0
    return g, pearson, expected
