"""Paired samples, such as a tumour and normal tissue from one patient."""

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.categories import Categories
from fastfs.design.target import Target
from fastfs.errors import InputError, listing


def partners(target: Target, blocks: Categories) -> Array:
    """`[positive or reference, pair]` of the samples, for complete pairs in two groups."""
    samples = np.flatnonzero(target.codes >= 0)
    by_pair = samples[np.lexsort((target.codes[samples], blocks.codes[samples]))]
    return np.array([by_pair[1::2], by_pair[0::2]])


def complete_pairs(target: Target, blocks: Categories) -> Target:
    """Leave out the samples that have no partner."""
    used = (target.codes >= 0) & (blocks.codes >= 0)
    sizes = np.bincount(blocks.codes[used], minlength=len(blocks.levels))
    complete = sizes > 1
    if len(target.groups) == 2:
        positives = np.bincount(blocks.codes[used], target.codes[used], len(sizes))
        complete = (positives > 0) & (positives < sizes)
        crowded = [blocks.levels[code] for code in np.flatnonzero(complete & (sizes > 2))]
        if crowded:
            raise InputError(
                f"A pair has one sample in each group, but these have more: {listing(crowded, 5)}. "
                "For blocks of any size, pass the column in covariates or replicate instead."
            )
    if not complete.any():
        raise InputError(
            f"There are no complete pairs: within every pair id, all samples have the same "
            f"{target.name}. Check that pairs names the right column."
        )
    return target.without(~np.append(complete, False)[blocks.codes], "in incomplete pairs")
