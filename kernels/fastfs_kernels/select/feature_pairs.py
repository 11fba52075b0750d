"""The information in pairs of features, from bit-packed bins and population counts.

Samples are grouped by class, and class `c` owns the words from `words[c]` to `words[c + 1]`.
`bits[plane, word, feature]` marks the samples in one bin. The last bin has no plane: its counts
follow from `margins[bin, class, feature]`. Where there are missing values, they are bin 0.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic, overload

from fastfs_kernels.jit import Array, helper, kernel

Packed = tuple[Array, Array, Array]
Span = tuple[int, int]

#: Second features handled at a time: the innermost loops run across them, in the L1 cache.
TILE = 128


def _popcount(word: Any) -> int:
    return int(word).bit_count()


@intrinsic  # type: ignore[untyped-decorator]
def _ctpop(context: Any, word: Any) -> Any:
    return numba.int64(word), lambda context, builder, signature, given: builder.ctpop(given[0])


overload(_popcount, strict=False, inline="always")(lambda word: lambda word: _ctpop(word))


@kernel
def pack(
    codes: Array, places: Array, words: Array, first: int, bits: Array, margins: Array
) -> None:
    """Fill the zeroed `bits` and `margins` from features × samples codes, `first` the lowest.

    `places` gives each sample's bit, counted across all words.
    """
    class_of = np.empty(words[-1], np.int64)
    for c in range(len(words) - 1):
        for word in range(words[c], words[c + 1]):
            class_of[word] = c
    for feature in range(len(codes)):
        for sample in range(len(places)):
            plane, place = np.int64(codes[feature, sample]) - first, places[sample]
            margins[plane, class_of[place >> 6], feature] += 1
            if plane < len(bits):
                bits[plane, place >> 6, feature] |= np.uint64(1) << np.uint64(place & 63)


@helper
def _count(packed: Packed, first: int, start: int, size: int, counts: Array) -> None:
    """Fill `counts[first's bin, second's bin, class, second - start]`."""
    bits, margins, words = packed
    last = len(bits)
    for c in range(len(words) - 1):
        for z in range(last + 1):
            rest, margin = counts[last, z, c], margins[z, c, start : start + size]
            for j in range(size):
                rest[j] = margin[j]
        for x in range(last):
            corner, rest = counts[last, last, c], counts[x, last, c]
            rest[:] = margins[x, c, first]
            for z in range(last):
                both, below = counts[x, z, c], counts[last, z, c]
                both[:] = 0
                for word in range(words[c], words[c + 1]):
                    own, others = bits[x, word, first], bits[z, word, start : start + size]
                    for j in range(size):
                        both[j] += _popcount(own & others[j])
                for j in range(size):
                    rest[j] -= both[j]
                    below[j] -= both[j]
            for j in range(size):
                corner[j] -= rest[j]


@helper
def _add_gain(counts: Array, xlogx: Array, total: Array) -> None:
    """Add minus N times the entropy of the class, for `counts[class, second]`."""
    if len(counts) == 2:  # Twice as fast where samples are few.
        one, other = counts[0], counts[1]
        for j in range(len(total)):
            a, b = np.uint32(one[j]), np.uint32(other[j])
            total[j] += xlogx[a] + xlogx[b] - xlogx[np.uint32(a + b)]
        return
    for j in range(len(total)):
        gain, both = 0.0, 0
        for c in range(len(counts)):
            gain += xlogx[np.uint32(counts[c, j])]
            both += counts[c, j]
        total[j] += gain - xlogx[np.uint32(both)]


@helper
def _without_missing(
    counts: Array, xlogx: Array, joint: Array, singles: Array, both: Array
) -> None:
    """Count the samples that have `both`. On them, find n times `joint` and the two single MIs."""
    bins, _, classes, _ = counts.shape
    margins = np.zeros((2, bins, classes, TILE), np.int32)
    for x in range(1, bins):
        for z in range(1, bins):
            for c in range(classes):
                for j in range(len(joint)):
                    margins[0, x, c, j] += counts[x, z, c, j]
                    margins[1, z, c, j] += counts[x, z, c, j]
                    margins[0, 0, c, j] += counts[x, z, c, j]
    prior = np.zeros(len(joint))
    _add_gain(margins[0, 0], xlogx, prior)
    singles[:] = 0
    for x in range(1, bins):
        _add_gain(margins[0, x], xlogx, singles)
        _add_gain(margins[1, x], xlogx, singles)
    for j in range(len(joint)):
        both[j] = sum(margins[0, 0, :, j])
        joint[j] = max(joint[j] - prior[j], 0.0)
        singles[j] -= 2 * prior[j]


@kernel
def score_pairs(
    packed: Packed, single: Array, skip: int, xlogx: Array, firsts: Span, seconds: Span
) -> Array:
    """Joint MI and synergy of two ranges of features, stacked; -inf unless first < second.

    `packed` is `(bits, margins, words)` and `single` each feature's own MI. `skip` is 1 where
    bin 0 holds the missing values: a pair is then weighted by the share of samples with both,
    and a third layer counts those samples.
    """
    margins = packed[1]
    bins, classes, _ = margins.shape
    scores = np.full((2 + skip, firsts[1] - firsts[0], seconds[1] - seconds[0]), -np.inf)
    joints, synergies, sizes = scores[0], scores[1], scores[-1]
    counts = np.zeros((bins, bins, classes, TILE), np.int32)
    samples, prior = 0, 0.0
    for c in range(classes):
        size = sum(margins[:, c, 0])
        samples, prior = samples + size, prior + xlogx[size]
    prior -= xlogx[samples]
    for tile in range(seconds[0], seconds[1], TILE):
        stop = min(tile + TILE, seconds[1])
        for first in range(firsts[0], min(firsts[1], stop - 1)):
            start = max(tile, first + 1)
            joint = joints[first - firsts[0], start - seconds[0] : stop - seconds[0]]
            synergy = synergies[first - firsts[0], start - seconds[0] : stop - seconds[0]]
            _count(packed, first, start, stop - start, counts)
            joint[:] = 0
            for x in range(skip, bins):
                for z in range(skip, bins):
                    _add_gain(counts[x, z], xlogx, joint)
            if skip:
                both = sizes[first - firsts[0], start - seconds[0] : stop - seconds[0]]
                _without_missing(counts, xlogx, joint, synergy, both)
                for j in range(len(joint)):
                    joint[j] /= samples
                    synergy[j] = joint[j] - synergy[j] / samples
            else:
                own, others = single[first], single[start:stop]
                for j in range(len(joint)):
                    joint[j] = max((joint[j] - prior) / samples, 0.0)
                    synergy[j] = joint[j] - (own + others[j])
    return scores
