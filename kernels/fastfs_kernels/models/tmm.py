"""Upper quartiles, and the trimmed mean of M-values (Robinson and Oshlack 2010).

Both need a few order statistics of each sample. Counting 16-bit keys, many at a time, narrows one
down to a few genes, and only those get their exact values. `counts` is samples × genes, and holds
finite float64 values from zero on.
"""

import math

import numpy as np

from fastfs_kernels.jit import Array, helper, inline, kernel
from fastfs_kernels.lanes import LANES, any_lane, load_some
from fastfs_kernels.logarithm import log2

#: The share of genes that is cut from each end, by M (the log ratio) and by A (the abundance).
_TRIMS = (0.3, 0.05)
#: The key of a gene that takes no part. It is far above infinity's.
_ABSENT = 0x7FFF


@inline
def _key(value: float) -> int:
    """The first bits of a float32, which step by less than 1%."""
    return int(np.float32(value).view(np.int32) >> 16)


@helper
def _count_below(keys: Array, limit: int) -> int:
    count = np.int32(0)
    for gene in range(len(keys)):
        count = np.int32(count + (keys[gene] < np.int16(limit)))
    return int(count)


@helper
def _key_at(keys: Array, place: int) -> int:
    """`np.sort(keys)[place]`, bit by bit."""
    key = 0
    for bit in range(14, -1, -1):
        if _count_below(keys, key + (1 << bit)) <= place:
            key += 1 << bit
    return key


@helper
def _list_between(keys: Array, lowest: int, highest: int, genes: Array) -> int:
    count = 0
    for start in range(0, len(keys), LANES):
        some = load_some(keys, start, len(keys) - start, 1)
        if any_lane((some >= lowest) & (some <= highest)):
            for gene in range(np.uint64(start), np.uint64(min(start + LANES, len(keys)))):
                genes[np.uint64(count)] = gene
                count += (lowest <= keys[gene]) & (keys[gene] <= highest)
    return count


@helper
def _value_at(values: Array, place: int) -> float:
    """`np.sort(values)[place]`, by halving the range. Ties make it quicker."""
    low, high = np.inf, -np.inf
    for value in values:
        low, high = min(low, value), max(high, value)
    while low < high:
        middle = low / 2 + high / 2
        middle = middle if low <= middle < high else low
        count, before, after = 0, low, high
        for value in values:
            count += value <= middle
            before = max(before, value if value <= middle else low)
            after = min(after, value if value > middle else high)
        low, high = (low, before) if count > place else (after, high)
    return low


@kernel
def quantiles(counts: Array, place: float, found: Array) -> None:
    """Each sample's value at a place in ascending order, which may lie between two genes."""
    n_genes, first, last = counts.shape[1], math.floor(place), math.ceil(place)
    keys, genes = np.empty(n_genes, np.int16), np.empty(n_genes, np.int32)
    values = np.empty(n_genes)
    for sample in range(len(counts)):
        own = counts[sample]
        for gene in range(n_genes):
            keys[gene] = _key(abs(own[gene]))
        lowest = _key_at(keys, first)
        near = _list_between(keys, lowest, _key_at(keys, last), genes)
        for at in range(near):
            values[at] = own[genes[at]]
        below = _count_below(keys, lowest)
        low, high = _value_at(values[:near], first - below), _value_at(values[:near], last - below)
        found[sample] = low + (place - first) * (high - low)


@helper
def _trim(
    pair: tuple[Array, Array, float, float],
    by_ratio: bool,
    keys: Array,
    place: int,
    side: int,
    scratch: tuple[Array, Array],
    kept: Array,
) -> None:
    """Drop the genes that rank below `place` (`side` -1) or above (1). Ties go by mean rank."""
    (own, other, own_total, other_total), (genes, values) = pair, scratch
    key = _key_at(keys, place)
    near = _list_between(keys, key - 1, key + 1, genes)  # Rounding may cross to the next key.
    lowest, highest = (key - 1, _ABSENT) if side < 0 else (0, key + 1)
    for gene in range(len(keys)):
        kept[gene] &= (np.int16(lowest) <= keys[gene]) & (keys[gene] <= np.int16(highest))
    for at in range(near):
        # Rounding decides which genes tie, so these are the paper's very formulas.
        x, y = own[genes[at]] / own_total, other[genes[at]] / other_total
        values[at] = math.log2(x / y) if by_ratio else (math.log2(x) + math.log2(y)) / 2
    place -= _count_below(keys, key - 1)
    limit, doubled_rank = _value_at(values[:near], place), -1
    for value in values[:near]:
        doubled_rank += (value < limit) + 1 * (value <= limit)
    ties_stay = side * (doubled_rank - 2 * place) <= 0
    for at in range(near):
        kept[genes[at]] &= (side * values[at] < side * limit) | (ties_stay & (values[at] == limit))


@kernel
def trimmed_means(
    counts: Array, totals: Array, reference: Array, reference_total: float, means: Array
) -> None:
    """The weighted mean of each sample's log2 ratios to the reference, without the extremes."""
    n_genes = len(reference)
    keys, kept = np.empty((2, n_genes), np.int16), np.empty(n_genes, np.bool_)
    ratios, weights = np.empty(n_genes), np.empty(n_genes)
    scratch = np.empty(n_genes, np.int32), ratios  # Trimming is over before the ratios are needed.
    for sample in range(len(counts)):
        own, total = counts[sample], totals[sample]
        for gene in range(n_genes):
            kept[gene] = both = (own[gene] > 0) & (reference[gene] > 0)
            keys[0, gene] = _key(own[gene] / reference[gene]) if both else _ABSENT
            keys[1, gene] = _key(own[gene] * reference[gene]) if both else _ABSENT
        shared, pair = _count_below(keys[0], _ABSENT), (own, reference, total, reference_total)
        for row in range(2 if shared else 0):
            cut = int(shared * _TRIMS[row])
            for place, side in ((cut, -1), (shared - 1 - cut, 1)):
                _trim(pair, row == 0, keys[row], place, side, scratch, kept)

        depths = 1 / total + 1 / reference_total
        for gene in range(n_genes):
            x, y = own[gene], reference[gene]
            ratios[gene] = log2(x * reference_total / (y * total)) if kept[gene] else 0.0
            weights[gene] = x * y / (x + y - x * y * depths) if kept[gene] else 0.0
        weighted = weight = 0.0
        for gene in range(n_genes):
            weighted += ratios[gene] * weights[gene]
            weight += weights[gene]
        means[sample] = weighted / weight if 0 < weight < np.inf else 0.0
