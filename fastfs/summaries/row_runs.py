"""Moments, presence and ranks of a band of CSR, from the runs of equal values in its rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.blocks import frozen
from fastfs.engine.grouping import Grouping
from fastfs.engine.row_runs import Band
from fastfs_kernels.moments.tables import CLASS_FIELDS

#: The cube of a comparison's size must fit 63 bits.
MOST_IN_A_PAIR = 2_000_000


def band_moments(band: Band, grouping: Grouping) -> Array:
    """`[class, field, feature]`."""
    moments = np.empty((grouping.classes, CLASS_FIELDS, band.n_features))
    _count(band, grouping, moments)
    return moments


def band_presence(band: Band, grouping: Grouping) -> Array:
    """`[values or non-zero values, class, feature]`."""
    if band.presence is None:
        return _count(band, grouping, np.empty((0, 0, 0)))
    return band.presence


def _count(band: Band, grouping: Grouping, moments: Array) -> Array:
    from fastfs_kernels.order.row_runs import class_totals

    band.presence = np.empty((2, grouping.classes, band.n_features), np.int32)
    arrays = band.feature_ids, band.runs, band.values, band.bounds
    class_totals(*arrays, grouping.totals, band.presence, moments)
    return band.presence


def band_ranks(band: Band, grouping: Grouping) -> Columns:
    """The fields of an `OrderTable` in which all classes are ranked together."""
    from fastfs_kernels.order.row_runs import add_ranks

    counts, nonzero = band_presence(band, grouping)
    runs, keys = band.ascending()
    seen = np.zeros((band.n_features, 2), np.int32)
    sums, squares = np.zeros(counts.shape, np.int64), np.zeros(band.n_features)
    negative = keys.searchsorted(0)
    add_ranks(band.feature_ids, runs[:negative], keys[:negative], seen.reshape(-1), sums, squares)

    zeros = counts - nonzero
    below = seen[:, 0].astype(np.int64)
    through = below + zeros.sum(axis=0)
    squares += (below * through).astype(np.float64) * (through - below)
    seen[:] = through[:, None]
    add_ranks(band.feature_ids, runs[negative:], keys[negative:], seen.reshape(-1), sums, squares)
    sums += zeros * (below + through)
    sums -= counts * counts.sum(axis=0)
    return {"counts": counts, "rank_sums": sums.astype(np.float64), "rank_squares": squares}


@dataclass(frozen=True)
class RanksAgainstReference:
    """Each class of a band ranked with the last class alone, but for the zeros."""

    sums: Array
    ties: Array
    negatives: Array
    presence: Array

    @classmethod
    def of(cls, band: Band, grouping: Grouping) -> Self:
        from fastfs_kernels.order.row_runs import add_ranks_against_reference

        presence = band_presence(band, grouping)
        runs, keys = band.ascending()
        seen = np.zeros((band.n_features, 4), np.int32)
        own, other = int(grouping.totals[:-1].max()), int(grouping.totals[-1])
        narrow = own * (own + other + 1) ** 2 < 2**31  # Above either sum, however many tie.
        sums = np.zeros(
            (grouping.classes - 1, band.n_features, 2), np.int32 if narrow else np.int64
        )
        ties, negative = np.zeros(band.n_features, np.int64), keys.searchsorted(0)
        totals = seen.reshape(-1), sums, ties
        add_ranks_against_reference(band.feature_ids, runs[:negative], keys[:negative], *totals)
        negatives = seen[:, 0].copy()
        seen[:, 0] += presence[0, -1] - presence[1, -1]
        add_ranks_against_reference(band.feature_ids, runs[negative:], keys[negative:], *totals)
        return cls(sums, ties, negatives, presence)

    def fields(self, run: slice) -> Columns:
        """Those of an `OrderTable` of some features, one comparison after another."""
        from fastfs_kernels.order.row_runs import finish_ranks_against_reference

        shape = (len(self.sums), run.stop - run.start)
        counts, sums = np.empty((2, *shape), np.int32), np.empty((2, *shape))
        squares = np.empty(shape)
        arrays = frozen(self.sums), frozen(self.ties), frozen(self.negatives), frozen(self.presence)
        finish_ranks_against_reference(*arrays, run.start, counts, sums, squares)
        return {
            "counts": counts.reshape(2, -1),
            "rank_sums": sums.reshape(2, -1),
            "rank_squares": squares.reshape(-1),
        }
