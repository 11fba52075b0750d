"""Random numbers that depend on a seed and a position only, never on blocks, threads or order."""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fastfs._utils.types import Array, Block
from fastfs.data.blocks import to_dense
from fastfs.errors import whole_number


def split_mix(seeds: Array | int, positions: Array) -> Array:
    """A new seed for each pair of seed and position (SplitMix64). The two broadcast."""
    state = np.asarray(seeds, np.uint64) + (positions.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return np.asarray(state ^ (state >> 31))


def uniform(seeds: Array | int, positions: Array) -> Array:
    """Strictly between 0 and 1."""
    return ((split_mix(seeds, positions) >> 12) + 0.5) / 2.0**52


def normal(seeds: Array | int, positions: Array) -> Array:
    return np.asarray(ndtri(uniform(seeds, positions)))


@dataclass(frozen=True)
class RowSeeds:
    """A seed for each row of a block: from its content, or else from its position."""

    seed: int
    by_content: bool = False

    def __call__(self, block: Block, rows: slice) -> Array:
        if not self.by_content:
            return split_mix(self.seed, np.arange(rows.start, rows.stop))
        canonical = np.ascontiguousarray(to_dense(block), "<f8") + 0.0  # No negative zero.
        canonical[np.isnan(canonical)] = np.nan
        return split_mix(self.seed, np.array([zlib.crc32(row.data) for row in canonical]))


def generator(seed: int) -> np.random.Generator:
    """Not `default_rng(seed)`: simulated data may have been drawn from that very stream."""
    return np.random.default_rng([whole_number("seed", seed), 0xFA57F5])


def new_seed(random: np.random.Generator) -> int:
    return int(random.integers(2**63))
