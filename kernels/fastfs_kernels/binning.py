"""The rule that puts values in bins, and the mutual information of the resulting counts."""

from functools import lru_cache

import numpy as np

from fastfs_kernels.jit import Array, helper, inline

#: As a number of bins, this means the cube root of the number of values.
AUTO = 0
MOST_AUTO_BINS = 32


def entropy_terms(most: int) -> tuple[Array, float]:
    """c log c for each count up to at least `most`, in fixed point, and the value of its unit.

    Integer sums do not depend on their order, so features with mirrored tables tie exactly.
    """
    return _entropy_terms(max(256, 1 << most.bit_length()))


@lru_cache(maxsize=2)
def _entropy_terms(length: int) -> tuple[Array, float]:
    counts = np.arange(length, dtype=np.float64)
    terms = counts * np.log(np.maximum(counts, 1))
    unit = 2.0 ** (np.ceil(np.log2(terms[-1] + 1)) - 60)
    return np.rint(terms / unit).astype(np.int64), float(unit)


@inline
def information(cells: int, margins: int, n: int, terms: Array, unit: float) -> float:
    """Mutual information, from the summed terms of a table's cells and of both its margins."""
    total = cells - margins + terms[n]
    if total <= (terms[n] >> 50) + 8:  # No more than the rounding of the terms.
        return 0.0 if n else np.nan
    return float(total * unit / n)


@inline
def bin_count(bins: int, n: int) -> int:
    if bins != AUTO:
        return bins
    count = 2
    while count < MOST_AUTO_BINS and count * count * count < n:
        count += 1
    return count


@inline
def is_discrete(bins: int, count: int, distinct: int, whole: bool) -> bool:
    """Whether each value gets a bin of its own."""
    return distinct <= count and (whole or bins != AUTO)


@inline
def quantile_scale(count: int, n: int) -> tuple[float, float]:
    """`(a, b)` such that `int(a * r + b)` is exactly `count * r // (2 * n)`, with no division."""
    size = n + (n == 0)
    return count / (2 * size), 0.25 / size


@helper
def assign_bins(values: Array, sizes: Array, bins: int, by_width: bool, out: Array) -> None:
    """Bin ascending distinct `values`, each seen `sizes` times (possibly never)."""
    n = distinct = 0
    whole, low, high = True, np.inf, -np.inf
    for size in sizes:
        n += size
        distinct += size > 0
    count = bin_count(bins, n)
    if by_width or distinct <= count:
        for at in range(len(sizes)):
            value = float(values[at])
            if sizes[at] > 0 and np.isfinite(value):
                whole &= value == np.floor(value)
                low, high = min(low, value), max(high, value)

    below = 0
    if is_discrete(bins, count, distinct, whole):
        for at in range(len(sizes)):
            out[at] = min(below, count - 1)
            below += sizes[at] > 0
    elif by_width:
        for at in range(len(sizes)):
            place = (np.float64(values[at]) - low) * count / (high - low)
            out[at] = int(min(place, count - 1)) if place > 0 else 0
    else:
        slope, start = quantile_scale(count, n)
        for at in range(len(sizes)):
            out[at] = min(int((2 * below + sizes[at]) * slope + start), count - 1)
            below += sizes[at]
