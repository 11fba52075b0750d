"""Rank sums, and counts by bin and class, from the sorted keys of a strip.

A key holds a value's place above its label. The first `n` rows of a lane have values, and the
rest are missing. `firsts` gives each row the first row that has its value.
"""

import numpy as np

from fastfs_kernels.jit import Array, helper, inline
from fastfs_kernels.lanes import (
    LANES,
    Lanes,
    any_lane,
    choose,
    convert,
    count_from,
    gather,
    greatest,
    least,
    load,
    multiply_add,
    repeat,
    store,
)
from fastfs_kernels.order.strips import bin_of

_SPAN = 256


@helper
def find_ties(
    keys: Array, rows: int, label_bits: int, n: Lanes, firsts: Array
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Fill `firsts`. Return the number of distinct values, and the sum of the squared ranks.

    With two classes, also return how many negatives (class 0) there are, and the rank sum of the
    positives; each key is then replaced by the count of negatives up to its row.
    """
    first = distinct = here = negatives = below = n & 0
    squares = excess = repeat(0.0)
    last = (load(keys, 0) >> label_bits) - 1
    # Within a span, pairs fit in 32 bits and squares are exact, however they are summed.
    span = least(greatest(2**53 // rows // rows, 1), _SPAN)
    for start in range(0, rows, span):
        stop, before, pairs = least(start + span, rows), distinct, n & 0
        for at in range(start * LANES, stop * LANES, LANES):
            key = load(keys, at)
            place, present = key >> label_bits, here < n
            new = (place != last) & present
            first, distinct = choose(new, here, first), choose(new, distinct + 1, distinct)
            store(firsts, at, first)
            if label_bits == 1:  # Each pair of unlike labels and values counts, for or against.
                negative, below = (key & 1) - 1, choose(new, negatives, below)
                pairs = pairs + choose(present, below - (first & negative), 0)
                negatives = negatives - choose(present, negative, 0)
                store(keys, at, negatives)
            last, here = place, here + 1
        untied = not any_lane(distinct - before != stop - start)
        squares = squares + _rank_squares(firsts, start, stop, n, untied)
        excess = excess + convert(pairs, np.float64)
    return distinct, squares, negatives, excess


@inline
def _rank_squares(firsts: Array, start: int, stop: int, n: Lanes, untied: bool) -> Lanes:
    """A tie of t values above f others adds f t (f + t). Its rows' terms sum to that."""
    count = stop - start
    if untied:
        return repeat(1.0 * (count * start * stop + (count - 1) * count * (count + 1) // 3))
    squares, here = repeat(0.0), (n & 0) + start
    for at in range(start * LANES, stop * LANES, LANES):
        first = load(firsts, at)
        factor = choose(here < n, here + here + 1 - first, 0)
        squares = multiply_add(convert(first, np.float64), convert(factor, np.float64), squares)
        here = here + 1
    return squares


@inline
def _at_row(array: Array, row: Lanes) -> Lanes:
    return gather(array, greatest(row, 0) * LANES + count_from(0))


@helper
def bin_two_classes(
    negatives: Array, firsts: Array, n: Lanes, rules: tuple[Lanes, Lanes, Lanes], table: Array
) -> None:
    """Fill `table[bin, class, lane]` from the running counts of negatives, at the bins' edges."""
    discrete, slope, _ = rules
    edge = counted = n & 0
    for number in range(len(table) // (2 * LANES)):
        # The next edge is at one end of the tie that holds this row.
        quantile = least(repeat((number + 1) / 2) / slope, convert(n, np.float64))
        row = least(choose(discrete != 0, edge, convert(quantile, np.int32)), n - 1)
        first, stop, step = _at_row(firsts, row), row + 1, 1
        while step:
            tied = (stop + step <= n) & (_at_row(firsts, least(stop + step, n) - 1) == first)
            stop = choose(tied, stop + step, stop)
            step = 2 * step if any_lane(tied) else step >> 1
        start, edge = edge, choose(bin_of(rules, n & 0, first + stop) > number, first, stop)
        in_bin = choose(edge > 0, _at_row(negatives, edge - 1), 0) - counted
        store(table, 2 * number * LANES, in_bin)
        store(table, (2 * number + 1) * LANES, edge - start - in_bin)
        counted = counted + in_bin


@helper
def add_up_classes(
    keys: Array,
    firsts: Array,
    rows: int,
    label_bits: int,
    n: Lanes,
    rules: tuple[Lanes, Lanes, Lanes],
    tables: tuple[Array, Array, Array],
) -> None:
    """Count by bin and class, and sum ranks by class. The caller takes missing values off bin 0."""
    table, by_class, cells = tables
    stop = later = here = (n & 0) + rows
    level = (n & 0) - 1
    for at in range((rows - 1) * LANES, -LANES, -LANES):
        first, label = load(firsts, at), load(keys, at) & ((1 << label_bits) - 1)
        present, cell = here <= n, label * LANES + count_from(0)
        stop = least(choose(first == later, stop, here), n)
        level = choose(first == later, level, level + 1)
        store(keys, at, cell)
        store(firsts, at, choose(present, first + stop - n, 0))
        row = choose(present, bin_of(rules, level, first + stop), 0)
        store(cells, at, row * len(by_class) + cell)
        later, here = first, here - 1
    # Places are quicker to read from memory than to take out of registers.
    for at in range(rows * LANES):
        by_class[np.uint32(keys[at])] += firsts[at]
    for at in range(rows * LANES if len(table) else 0):
        table[np.uint32(cells[at])] += 1
