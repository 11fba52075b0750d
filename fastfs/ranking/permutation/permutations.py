"""The relabellings of a permutation test: all of them where they are few, else seeded draws."""

from collections.abc import Iterator
from itertools import chain, combinations
from math import comb

import numpy as np

from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array

_BLOCK, _BLOCK_LABELS = 512, 1 << 20


class LabelPermutations:
    """Each is the shuffled codes, or for pairs -1 to swap, else 1."""

    def __init__(self, codes: Array, most: int, seed: int, *, paired: bool) -> None:
        self._codes = codes.astype(np.min_scalar_type(-int(codes.max()) - 1))
        self._seed, self._paired = seed, paired
        possible = 2 ** min(len(codes), 64) if paired else _count(codes, most)
        self.exhaustive = possible <= most
        self.count = min(possible, most)
        self.block_size = max(1, min(_BLOCK, _BLOCK_LABELS // len(codes)))

    def stream(self, threads: int = 1) -> Iterator[Array]:
        if self.exhaustive:
            return self._every()
        blocks = range(-(-self.count // self.block_size))
        return chain.from_iterable(in_threads(self._block, blocks, threads))

    def _block(self, number: int) -> Array:
        """It depends on the seed and its own number alone, so threads may draw in any order."""
        random = np.random.default_rng([self._seed, number])
        shape = (min(self.block_size, self.count - number * self.block_size), len(self._codes))
        if self._paired:
            return random.choice(np.array([1, -1], np.int8), shape)
        return random.permuted(np.tile(self._codes, (shape[0], 1)), axis=1)

    def _every(self) -> Iterator[Array]:
        if self._paired:
            bits = np.arange(len(self._codes))
            return ((1 - 2 * (number >> bits & 1)).astype(np.int8) for number in range(self.count))
        sizes = np.bincount(self._codes)
        *smaller, largest = np.argsort(sizes, kind="stable").tolist()
        return _placings(np.full_like(self._codes, largest), largest, smaller, sizes)


def _count(codes: Array, most: int) -> int:
    """The number of distinct orders of the codes, or some number above `most`."""
    count, free = 1, len(codes)
    for size in np.sort(np.bincount(codes))[:-1].tolist():
        count, free = count * comb(free, min(size, 64)), free - size
        if count > most:
            break
    return count


def _placings(codes: Array, filler: int, labels: list[int], sizes: Array) -> Iterator[Array]:
    if not labels:
        yield codes
        return
    for places in combinations(np.flatnonzero(codes == filler).tolist(), sizes[labels[0]]):
        placed = codes.copy()
        placed[list(places)] = labels[0]
        yield from _placings(placed, filler, labels[1:], sizes)
