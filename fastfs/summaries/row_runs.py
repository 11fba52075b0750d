"""Moments, presence and ranks of a band of CSR, from the runs of equal values in its rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastfs._utils.types import Array, Columns
from fastfs.data.blocks import frozen
from fastfs.engine.band import Band
from fastfs.engine.grouping import Grouping
from fastfs_kernels.moments.tables import CLASS_FIELDS

#: The cube of a comparison's size must fit 63 bits.
MOST_IN_A_PAIR = 2_000_000


def band_moments(band: Band, grouping: Grouping) -> Array:
    """`[class, field, feature]`."""
    from fastfs_kernels.order.row_runs import finish_moments

    moments = np.zeros((grouping.classes, CLASS_FIELDS * band.n_features))
    finish_moments(_count(band, grouping, moments), moments)
    return moments.reshape(grouping.classes, CLASS_FIELDS, -1)


def band_presence(band: Band, grouping: Grouping) -> Array:
    """`[values or non-zero values, class, feature]`."""
    return _count(band, grouping, np.empty((grouping.classes, 0)))


def _count(band: Band, grouping: Grouping, moments: Array) -> Array:
    from fastfs_kernels.order.row_runs import add_class_totals

    presence = np.zeros((2, grouping.classes, band.n_features), np.int32)
    presence[0] = grouping.totals[:, None]
    for runs in band.by_rows():
        add_class_totals(*runs, presence, moments)
        del runs  # The next need their memory.
    return presence


def _rank(
    band: Band, add: Callable[..., None], totals: tuple[Array, ...], zeros: Callable[[], None]
) -> None:
    """Run the kernel `add` on all runs in order of value, and `zeros` in their turn."""
    below_zero = True
    for layer in band.layers():
        feature_ids, runs, keys = layer.ascending()
        negative = keys.searchsorted(0)
        add(feature_ids, runs[:negative], keys[:negative], *totals)
        if below_zero and negative < len(keys):
            zeros()
            below_zero = False
        add(feature_ids, runs[negative:], keys[negative:], *totals)
        del layer, feature_ids, runs, keys  # The next need their memory.
    if below_zero:
        zeros()


def band_ranks(band: Band, grouping: Grouping) -> Columns:
    """The fields of an `OrderTable` in which all classes are ranked together."""
    from fastfs_kernels.order.row_runs import add_ranks

    counts, nonzero = band_presence(band, grouping)
    seen = np.zeros((band.n_features, 2), np.int32)
    sums, squares = np.zeros(counts.shape, np.int64), np.zeros(band.n_features)

    def add_zeros() -> None:
        zeros, below = counts - nonzero, seen[:, 0].astype(np.int64)
        through = below + zeros.sum(axis=0)
        squares[:] += (below * through).astype(np.float64) * (through - below)
        sums[:] += zeros * (below + through)
        seen[:] = through[:, None]

    _rank(band, add_ranks, (seen.reshape(-1), sums, squares), add_zeros)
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
        seen = np.zeros((band.n_features, 4), np.int32)
        own, other = int(grouping.totals[:-1].max()), int(grouping.totals[-1])
        narrow = own * (own + other + 1) ** 2 < 2**31  # Above either sum, however many tie.
        sums = np.zeros(
            (grouping.classes - 1, band.n_features, 2), np.int32 if narrow else np.int64
        )
        ties, negatives = np.zeros(band.n_features, np.int64), np.empty(band.n_features, np.int32)

        def skip_zeros() -> None:
            negatives[:] = seen[:, 0]
            seen[:, 0] += presence[0, -1] - presence[1, -1]

        _rank(band, add_ranks_against_reference, (seen.reshape(-1), sums, ties), skip_zeros)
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
