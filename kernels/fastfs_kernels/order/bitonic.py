"""Sorting eight columns at once, one in each lane, with a bitonic network.

A network makes the same comparisons whatever the data, so it needs no branches and no
transposition. Each step sorts a comb of eight rows in registers, which covers three of the
network's stages for one trip to memory. What is known of the comb decides how many comparisons
that takes: 9 for two sorted halves, 12 for a bitonic sequence.
"""

from fastfs_kernels.jit import Array, helper, inline
from fastfs_kernels.lanes import LANES, Lanes, greatest, least, load, store

#: Rows that fit in the level-1 cache.
_CACHED_ROWS = 512
_Four = tuple[Lanes, Lanes, Lanes, Lanes]


def padded_rows(rows: int) -> int:
    return max(8, 1 << (rows - 1).bit_length())


@inline
def _pair(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    return least(a, b), greatest(a, b)


@inline
def _load_four(keys: Array, at: int, step: int) -> _Four:
    far = at + 2 * step
    a, b = load(keys, at), load(keys, at + step)
    return a, b, load(keys, far), load(keys, far + step)


@inline
def _store_four(keys: Array, at: int, step: int, four: _Four) -> None:
    store(keys, at, four[0])
    store(keys, at + step, four[1])
    store(keys, at + 2 * step, four[2])
    store(keys, at + 3 * step, four[3])


@inline
def _merge_fours(keys: Array, low: int, high: int, step: int, unsorted: bool) -> None:
    """Sort the four rows from `low` and the four from `high`, together."""
    a, b, c, d = _load_four(keys, low, step)
    e, f, g, h = _load_four(keys, high, step)
    if unsorted:
        (a, b), (c, d), (e, f), (g, h) = _pair(a, b), _pair(c, d), _pair(e, f), _pair(g, h)
        (a, c), (b, d), (e, g), (f, h) = _pair(a, c), _pair(b, d), _pair(e, g), _pair(f, h)
        (b, c), (f, g) = _pair(b, c), _pair(f, g)
    (a, e), (b, f), (c, g), (d, h) = _pair(a, e), _pair(b, f), _pair(c, g), _pair(d, h)
    (c, e), (d, f) = _pair(c, e), _pair(d, f)
    (b, c), (d, e), (f, g) = _pair(b, c), _pair(d, e), _pair(f, g)
    _store_four(keys, low, step, (a, b, c, d))
    _store_four(keys, high, step, (e, f, g, h))


@helper
def _start_merges(keys: Array, start: int, stop: int, span: int) -> None:
    """In each run of `span` rows, merge combs of the first half with their mirror images."""
    step, low = (span >> 3) * LANES, start
    while low & -step < stop - 4 * step:  # One loop: short inner ones cost more than they do.
        _merge_fours(keys, low, low ^ (5 * step - LANES), step, False)
        low = ((low | 7 * step) + LANES) & ~(7 * step)


@inline
def _sort_bitonic(keys: Array, at: int, step: int, span: int) -> None:
    """Sort eight rows that are bitonic runs of `span`, or one such run."""
    a, b, c, d = _load_four(keys, at, step)
    e, f, g, h = _load_four(keys, at + 4 * step, step)
    if span > 4:
        (a, e), (b, f), (c, g), (d, h) = _pair(a, e), _pair(b, f), _pair(c, g), _pair(d, h)
    if span > 2:
        (a, c), (b, d), (e, g), (f, h) = _pair(a, c), _pair(b, d), _pair(e, g), _pair(f, h)
    (a, b), (c, d), (e, f), (g, h) = _pair(a, b), _pair(c, d), _pair(e, f), _pair(g, h)
    _store_four(keys, at, step, (a, b, c, d))
    _store_four(keys, at + 4 * step, step, (e, f, g, h))


@helper
def _continue_merges(keys: Array, start: int, stop: int, span: int) -> None:
    """Sort the combs of each bitonic run of `span` rows, which leaves runs an eighth as long."""
    step = (span >> 3) * LANES
    if step <= LANES:
        for at in range(start, stop, 8 * LANES):
            _sort_bitonic(keys, at, LANES, span)
        return
    for run in range(start, stop, 8 * step):
        for at in range(run, least(run + step, stop - step), LANES):
            _sort_bitonic(keys, at, step, 8)


@inline
def _merge(keys: Array, start: int, stop: int, size: int) -> None:
    """Merge the sorted halves of each run of `size` rows."""
    _start_merges(keys, start, stop, size)
    for at in range(start, stop, _CACHED_ROWS * LANES):
        span = size >> 3
        while span > 1:
            if at & (span * LANES - 1) == 0:
                _continue_merges(
                    keys, at, least(at + greatest(span, _CACHED_ROWS) * LANES, stop), span
                )
            span >>= 3


@helper
def sort_lanes(keys: Array, rows: int) -> None:
    """Sort each lane of the first `rows` rows. The rest, to `padded_rows`, hold the largest key."""
    end, cached = rows * LANES, _CACHED_ROWS * LANES
    for start in range(0, end, cached):  # Depth first, so that each level of cache is used.
        stop, size = least(start + cached, end), 16
        for at in range(start, stop, 8 * LANES):
            _merge_fours(keys, at, at + 4 * LANES, LANES, True)
        while size < 2 * rows:
            first = start & -(size * LANES)
            if stop < end and stop - first < size * LANES:
                break
            if 2 * (stop - first) > size * LANES:  # Else the second half is empty.
                _merge(keys, first, stop, size)
            size *= 2
