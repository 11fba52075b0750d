"""Sorting eight columns at once, one in each lane, with a bitonic network.

A network makes the same comparisons whatever the data, so it needs no branches and no
transposition. Its one step here is to sort eight rows in registers, which covers three of the
network's stages for one trip to memory.
"""

from fastfs_kernels.jit import Array, helper, inline
from fastfs_kernels.lanes import LANES, Lanes, greatest, least, load, store

#: Rows that fit in the level-1 cache.
_CACHED_ROWS = 512


@inline
def _ordered(a: Lanes, b: Lanes) -> tuple[Lanes, Lanes]:
    return least(a, b), greatest(a, b)


@inline
def _load_four(keys: Array, at: int, step: int, end: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    return (
        load(keys, min(at, end)),
        load(keys, min(at + step, end)),
        load(keys, min(at + 2 * step, end)),
        load(keys, min(at + 3 * step, end)),
    )


@inline
def _store_four(keys: Array, at: int, step: int, end: int, rows: tuple[Lanes, ...]) -> None:
    store(keys, min(at, end), rows[0])
    store(keys, min(at + step, end), rows[1])
    store(keys, min(at + 2 * step, end), rows[2])
    store(keys, min(at + 3 * step, end), rows[3])


@inline
def _sort_eight(keys: Array, low: int, high: int, step: int, end: int) -> None:
    """Sort four rows from `low` and four from `high`. Rows past the end are the sentinel."""
    a, b, c, d = _load_four(keys, low, step, end)
    e, f, g, h = _load_four(keys, high, step, end)
    (a, c), (b, d), (e, g), (f, h) = _ordered(a, c), _ordered(b, d), _ordered(e, g), _ordered(f, h)
    (a, e), (b, f), (c, g), (d, h) = _ordered(a, e), _ordered(b, f), _ordered(c, g), _ordered(d, h)
    (a, b), (c, d), (e, f), (g, h) = _ordered(a, b), _ordered(c, d), _ordered(e, f), _ordered(g, h)
    (c, e), (d, f) = _ordered(c, e), _ordered(d, f)
    (b, e), (d, g) = _ordered(b, e), _ordered(d, g)
    (b, c), (d, e), (f, g) = _ordered(b, c), _ordered(d, e), _ordered(f, g)
    _store_four(keys, low, step, end, (a, b, c, d))
    _store_four(keys, high, step, end, (e, f, g, h))


@helper
def _sweep(keys: Array, start: int, stop: int, rows: int, span: int, mirrored: bool) -> None:
    """Sort every comb of eight evenly spaced rows, in each run of `span` rows."""
    step, end = max(span // 8, 1) * LANES, rows * LANES
    for run in range(start * LANES, stop * LANES, 8 * step):
        if mirrored and step > LANES and run + 4 * step >= end:
            break  # No second half to merge with.
        high, move = (run + 5 * step - LANES, -LANES) if mirrored else (run + 4 * step, LANES)
        for low in range(run, min(run + step, end - step), LANES):
            _sort_eight(keys, low, high, step, end)
            high += move


@helper
def sort_lanes(keys: Array, rows: int) -> None:
    """Sort each lane of the first `rows` rows. The next row must hold the largest integer."""
    size = 8
    while size == 8 or size < 2 * rows:
        # The first round makes all merges that fit the cache. Later ones end inside it too.
        last = max(size, _CACHED_ROWS)
        span = size
        while span > _CACHED_ROWS:
            _sweep(keys, 0, rows, rows, span, span == size)
            span //= 8
        for start in range(0, rows, _CACHED_ROWS):
            stop = min(start + _CACHED_ROWS, rows)
            merged, part = size, span
            while merged <= last and (merged == 8 or merged < 2 * rows):
                while part > 1:
                    _sweep(keys, start, stop, rows, part, part == merged)
                    part //= 8
                merged = part = 2 * merged
        size = 2 * last
