"""Ranking CSR by its rows, which hold few distinct values if they are cells or documents.

A run is the features of one row that share a value. Runs are far fewer than stored values, and
visiting them in order of value visits every feature's values in order: a counter for each
feature is then the rank. Nothing is transposed, and no feature is sorted.

Features are cut into bands that are ranked apart. `feature_ids` lists the features of every run,
numbered within their band. A table of runs has the fields below in its columns, and beside it
their values, or `keys` that sort as those do. Ranks are doubled, as in `run_scores`.
"""

import numpy as np

from fastfs_kernels.jit import Array, inline, kernel
from fastfs_kernels.lanes import prefetch
from fastfs_kernels.moments.sparse import finish_slot
from fastfs_kernels.moments.tables import COUNT, MEAN, SHIFT, SQUARES

#: A run's feature ids are `feature_ids[START:STOP]`, and its row has the class `LABEL`.
START, STOP, LABEL = range(3)
#: A feature's place is its band, shifted by this many bits, plus its number in the band.
BAND_BITS = 16
#: A longer row is grouped in parts, so that the hash table is never more than half full.
_PART, _SLOT_BITS = 2048, 12
#: The bits of -0.0, which no value has once 0.0 is added to it.
_FREE = -(2**63)
_RUNS_AHEAD = 12


@inline
def _span(runs: Array, run: int) -> range:
    return range(np.uint64(runs[run, START]), np.uint64(runs[run, STOP]))


@inline
def _fetch_later(feature_ids: Array, runs: Array, run: int) -> None:
    later = min(run + _RUNS_AHEAD, len(runs) - 1)
    start = np.int64(runs[later, START])
    prefetch(feature_ids, start)
    prefetch(feature_ids, min(start + 32, runs[later, STOP]))


@inline
def _find_slots(values: Array, table: Array, bits: Array, slots: Array, first_seen: Array) -> int:
    """Enter values in a hash table. List where each distinct one first is, and return how many."""
    for at in range(len(values)):  # A loop of its own is vectorised.
        bits[at] = np.float64(np.float64(values[at]) + 0.0).view(np.int64)
        folded = np.uint32((bits[at] >> 32) ^ bits[at])
        slots[at] = np.uint32(folded * np.uint32(0x9E3779B1)) >> np.uint32(32 - _SLOT_BITS)
    found = 0
    for at in range(len(values)):
        if table[slots[at]] != bits[at]:
            while table[slots[at]] != bits[at] and table[slots[at]] != _FREE:
                slots[at] = (slots[at] + 1) & (len(table) - 1)
            if table[slots[at]] == _FREE:
                table[slots[at]], first_seen[found] = bits[at], at
                found += 1
    return found


@kernel
def group_rows(
    stored: Array,
    indices: Array,
    offsets: Array,
    codes: Array,
    places: Array,
    feature_ids: Array,
    runs: Array,
    values: Array,
    starts: Array,
) -> None:
    """Group the rows whose code is not negative into runs, one band after another.

    Fills `feature_ids`, each run's length and label in `runs`, and its value in `values`: each
    needs room for all that those rows store. `starts` gets where each band starts in the feature
    ids and in the runs, and where the last ends.
    """
    bands, per_feature = starts.shape[1] - 1, np.zeros(len(places), np.int32)
    starts[:] = 0
    for row in range(len(codes)):
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + (codes[row] >= 0)])):
            per_feature[np.uint32(indices[at])] += 1
    for feature in range(len(places)):
        starts[0, (places[feature] >> BAND_BITS) + 1] += per_feature[feature]
    for band in range(bands):
        starts[0, band + 1] += starts[0, band]

    # Until their number is known, a band's runs start where its feature ids do.
    next_id, next_run = starts[0].copy(), starts[0].copy()
    table, bits = np.full(1 << _SLOT_BITS, _FREE), np.empty(_PART, np.int64)
    slots, first_seen = np.empty(_PART, np.uint32), np.empty(_PART, np.uint32)
    keys, numbers = np.empty(_PART, np.uint32), np.empty(_PART, np.uint16)
    cursors = np.zeros(bands << _SLOT_BITS, np.uint32)
    for row in range(len(codes)):
        for first in range(offsets[row], offsets[row + (codes[row] >= 0)], _PART):
            part, features = stored[first : min(first + _PART, offsets[row + 1])], indices[first:]
            found = _find_slots(part, table, bits, slots, first_seen)
            for at in range(len(part)):
                place = places[np.uint32(features[at])]
                key = np.uint32(slots[at] * np.uint32(bands) + (place >> np.uint32(BAND_BITS)))
                keys[at], numbers[at] = key, place
                cursors[key] += 1
            for band in range(bands):
                id_at, run = next_id[band], next_run[band]
                for number in range(found):
                    key = np.uint32(slots[first_seen[number]] * bands + band)
                    length = np.int64(cursors[key])
                    if length:
                        runs[run, 0], runs[run, 1] = length, codes[row]
                        values[run], cursors[key] = part[first_seen[number]], id_at
                        id_at, run = id_at + length, run + 1
                next_id[band], next_run[band] = id_at, run
            for at in range(len(part)):
                to = cursors[keys[at]]
                cursors[keys[at]], feature_ids[to] = to + 1, numbers[at]
            for number in range(found):
                slot = slots[first_seen[number]]
                table[slot] = _FREE
                for band in range(bands):
                    cursors[slot * bands + band] = 0

    kept = 0
    for band in range(bands):
        for at in range(starts[0, band], next_run[band]):
            runs[kept, 0], runs[kept, 1], values[kept] = runs[at, 0], runs[at, 1], values[at]
            kept += 1
        starts[1, band + 1] = kept


@kernel
def take_feature_ids(feature_ids: Array, found: Array, order: Array) -> Array:
    """The feature ids of runs, given as length and label, with the runs in this order."""
    starts, taken, to = (
        np.zeros(len(found) + 1, np.uint64),
        np.empty_like(feature_ids),
        np.uint64(0),
    )
    for run in range(len(found)):
        starts[run + 1] = starts[run] + np.uint64(found[run, 0])
    for run in order:
        for at in range(starts[run], starts[run + 1]):
            taken[to] = feature_ids[at]
            to += np.uint64(1)
    return taken


@kernel
def runs_by_class(found: Array, runs: Array, kept: Array, bounds: Array) -> None:
    """Tabulate records of length, label and value, class by class. Runs of zeros are dropped.

    `runs` gets the table, `kept` its values, and `bounds` where each class starts.
    """
    bounds[:] = 0
    for run in range(len(found)):
        bounds[found[run]["label"] + 1] += found[run]["value"] != 0
    for label in range(len(bounds) - 1):
        bounds[label + 1] += bounds[label]
    cursors, start = bounds.copy(), 0
    for run in range(len(found)):
        length, label, value = found[run]["length"], found[run]["label"], found[run]["value"]
        if value != 0:
            to = cursors[label]
            runs[to, START], runs[to, STOP], runs[to, LABEL] = start, start + length, label
            kept[to], cursors[label] = value, to + 1
        start += length


@kernel
def pack_keys(keys: Array, values: Array, packed: Array) -> int:
    """Write each key, raised to be positive, above its run's number. Skip NaN; return the count."""
    count = np.uint64(0)
    for run in range(len(keys)):
        packed[count] = np.int64(keys[run]) + 2**31 << 32 | run
        count += np.uint64(values[run] == values[run])
    return int(count)


@kernel
def take_runs(packed: Array, table: Array, runs: Array, keys: Array) -> None:
    """Fill `runs` from `table`, and `keys`, in the order of what `pack_keys` wrote."""
    flat = table.reshape(-1)
    for at in range(len(packed)):
        prefetch(flat, 3 * (packed[min(at + 4 * _RUNS_AHEAD, len(packed) - 1)] & 0xFFFFFFFF))
        run, keys[at] = np.uint32(packed[at]), (packed[at] >> 32) ^ 2**31
        for field in range(3):
            runs[at, field] = table[run, field]


@kernel
def add_class_totals(
    feature_ids: Array, runs: Array, values: Array, bounds: Array, presence: Array, moments: Array
) -> None:
    """Take gaps from `presence[0, class, feature]`. Add to `presence[1]`, or else `moments`.

    Sums are taken around each feature's first value, so that values far from zero lose no digits.
    """
    for label in range(len(moments)):
        counts, nonzero, sums = presence[0, label], presence[1, label], moments[label]
        for run in range(bounds[label], bounds[label + 1]):
            _fetch_later(feature_ids, runs, run)
            value = np.float64(values[run])
            if value != value:
                for at in _span(runs, run):
                    counts[feature_ids[at]] -= 1
            elif len(sums) == 0:
                for at in _span(runs, run):
                    nonzero[feature_ids[at]] += 1
            else:
                bits = np.float64(value).view(np.int64)
                for at in _span(runs, run):
                    slot = np.int64(feature_ids[at]) * 4
                    # The first value is the shift. A branch here would often be mispredicted.
                    first = bits & -np.int64(sums[slot + COUNT] == 0)
                    shift = np.int64(np.float64(sums[slot + SHIFT]).view(np.int64) | first)
                    gap = value - shift.view(np.float64)
                    sums[slot + COUNT] += 1
                    sums[slot + SHIFT] = shift.view(np.float64)
                    sums[slot + MEAN] += gap
                    sums[slot + SQUARES] += gap * gap


@kernel
def finish_moments(presence: Array, moments: Array) -> None:
    """Turn the sums of `add_class_totals` into `[class, field, feature]`, and count non-zeros."""
    n = presence.shape[2]
    for label in range(len(moments)):
        out, sums = moments[label], moments[label].copy()
        for j in range(n):
            count, presence[1, label, j] = presence[0, label, j], sums[4 * j + COUNT]
            shift, mean, squares = finish_slot(sums, j, count)
            out[COUNT * n + j], out[SHIFT * n + j] = count, shift
            out[MEAN * n + j], out[SQUARES * n + j] = mean, squares


@inline
def _end_of_tie(keys: Array, first: int) -> int:
    last = first + 1
    while last < len(keys) and keys[last] == keys[first]:
        last += 1
    return last


@kernel
def add_ranks(
    feature_ids: Array, runs: Array, keys: Array, seen: Array, sums: Array, squares: Array
) -> None:
    """Rank ascending runs among all classes, above the values that were `seen` before.

    `seen[2 * feature:]` counts the values below the current one, and those up to it. Their sum
    goes to `sums[class, feature]`. Their product, over all values, adds up to the squared ranks.
    """
    first, flat, n_features = 0, sums.reshape(-1), np.uint64(len(squares))
    while first < len(runs):
        last = _end_of_tie(keys, first)
        for run in range(first, last):
            _fetch_later(feature_ids, runs, run)
            own = np.uint64(runs[run, LABEL]) * n_features
            for at in _span(runs, run):
                j = np.int64(feature_ids[at])
                flat[own + feature_ids[at]] += seen[2 * j]
                seen[2 * j + 1] += 1
        for run in range(first, last):
            own = np.uint64(runs[run, LABEL]) * n_features
            for at in _span(runs, run):
                j = np.int64(feature_ids[at])
                below, through = np.int64(seen[2 * j]), np.int64(seen[2 * j + 1])
                flat[own + feature_ids[at]] += through
                squares[j] += np.float64(below * through) * (through - below)
                seen[2 * j] = through
        first = last


@kernel
def add_ranks_against_reference(
    feature_ids: Array, runs: Array, keys: Array, seen: Array, sums: Array, ties: Array
) -> None:
    """Rank ascending runs among the last class's values alone. Ties are in order of class.

    `seen[4 * feature:]` counts that class's values below the current one, those equal to it, and
    the current class's equal ones. `sums[class, feature]` gains 2 U, and a third of the tie term.
    `ties` gains the last class's own tie term, whole.
    """
    reference, first, flat, n_features = len(sums), 0, sums.reshape(-1), sums.shape[1]
    while first < len(runs):
        last = others = _end_of_tie(keys, first)
        while others > first and runs[others - 1, LABEL] == reference:
            others -= 1
            for at in _span(runs, others):
                seen[4 * np.int64(feature_ids[at]) + 1] += 1
        while first < others:
            label, stop = runs[first, LABEL], first + 1
            while stop < others and runs[stop, LABEL] == label:
                stop += 1
            several = stop > first + 1
            for run in range(first, stop):
                _fetch_later(feature_ids, runs, run)
                for at in _span(runs, run):
                    j = np.int64(feature_ids[at])
                    slot, equal = 2 * (label * n_features + j), np.int64(seen[4 * j + 1])
                    tied = equal + seen[4 * j + 2]
                    flat[np.uint64(slot)] += 2 * np.int64(seen[4 * j]) + equal
                    flat[np.uint64(slot + 1)] += tied * (tied + 1)
                    if several:
                        seen[4 * j + 2] += 1
            for run in range(first, stop if several else first):
                for at in _span(runs, run):
                    seen[4 * np.int64(feature_ids[at]) + 2] = 0
            first = stop
        for run in range(others, last):
            for at in _span(runs, run):
                j = np.int64(feature_ids[at])
                tied = np.int64(seen[4 * j + 1])
                ties[feature_ids[at]] += (tied * tied - 1) * tied
                seen[4 * j], seen[4 * j + 1] = seen[4 * j] + tied, 0
        first = last


@kernel
def finish_ranks_against_reference(
    sums: Array,
    ties: Array,
    negatives: Array,
    presence: Array,
    first: int,
    counts: Array,
    ranks: Array,
    squares: Array,
) -> None:
    """Add the zeros, which lie above the reference's `negatives`, to `add_ranks_against_reference`.

    The outputs start at the feature `first`. Counts and rank sums are `[last or own, class, ...]`.
    """
    last = len(squares)
    for label in range(last):
        for at in range(squares.shape[1]):
            j = np.uint64(first + at)
            own, other = np.int64(presence[0, label, j]), np.int64(presence[0, last, j])
            zeros, other_zeros = own - presence[1, label, j], other - presence[1, last, j]
            wins = sums[label, j, 0] + zeros * (2 * np.int64(negatives[j]) + other_zeros)
            n, tied = own + other, zeros + other_zeros
            untied = (n * n - 1) * n - (tied * tied - 1) * tied - ties[j]
            counts[0, label, at], counts[1, label, at] = other, own
            ranks[0, label, at], ranks[1, label, at] = own * other - wins, wins - own * other
            squares[label, at] = np.int64(np.uint64(untied) // np.uint64(3)) - sums[label, j, 1]
