"""A band of CSR's features, kept as runs, and read back a part at a time.

The runs of each tile are put aside in order of value. Ranks then take a layer, which is a range of
values, from every tile: an external merge sort. More rows make more layers and not more bands, so
the runs stay long in a matrix of any size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import frozen
from fastfs.engine.spill import Store, Ticket


class Piece(NamedTuple):
    """The runs of one tile, put aside: band after band, and each band's by value.

    With batches, each band is as many: one for each batch, whose classes are numbered from 0.
    """

    #: For the feature ids, and for the runs.
    tickets: tuple[Ticket, Ticket]
    #: Where each band starts in the feature ids, and in the runs.
    starts: Array

    @classmethod
    def of(
        cls,
        feature_ids: Array,
        runs: Array,
        values: Array,
        starts: Array,
        store: Store,
        batches: Array | None,
    ) -> Self:
        """From what the kernel `group_rows` gives."""
        from fastfs_kernels.order.row_runs import take_feature_ids

        order = np.concatenate([a + values[a:b].argsort() for a, b in pairwise(starts[1])])
        if batches is not None:
            count, bands = len(batches) - 1, starts.shape[1] - 1
            batch = np.arange(count).repeat(np.diff(batches))[runs[:, 1]]
            runs[:, 1] -= batches[batch]
            own = batch + count * np.arange(bands).repeat(np.diff(starts[1]))
            order = order[
                own.astype(np.min_scalar_type(count * bands))[order].argsort(kind="stable")
            ]
            sizes = [np.bincount(own + 1, each, count * bands + 1) for each in (runs[:, 0], None)]
            starts = np.cumsum(sizes, axis=1, dtype=np.int64)
        table = np.empty(len(order), _run_dtype(values.dtype))
        (table["length"], table["label"]), table["value"] = runs.take(order, 0).T, values[order]
        return cls(
            (store.put(take_feature_ids(feature_ids, runs, order)), store.put(table)), starts
        )


def _run_dtype(value: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype([("length", np.int32), ("label", np.int32), ("value", value)])


class Runs(NamedTuple):
    """Some runs, class by class, laid out as the `row_runs` kernels say."""

    feature_ids: Array
    runs: Array
    values: Array
    #: Where each class's runs start.
    bounds: Array

    def ascending(self) -> tuple[Array, Array, Array]:
        """The feature ids, the runs by value and then by class, and keys that sort as they do."""
        from fastfs_kernels.order.radix import radix_sorted
        from fastfs_kernels.order.row_runs import pack_keys, take_runs

        packed = np.empty(len(self.values), np.int64)
        packed = packed[: pack_keys(frozen(self._keys(), np.int32), self.values, packed)]
        packed = radix_sorted(packed, 32, 64)
        runs, keys = np.empty((len(packed), 3), np.uint32), np.empty(len(packed), np.int32)
        take_runs(packed, self.runs, runs, keys)
        return self.feature_ids, frozen(runs), frozen(keys)

    def _keys(self) -> Array:
        """32-bit integers with the order, the ties and the signs of the values."""
        narrow = self.values.astype(np.float32, copy=False)
        if narrow is self.values or np.array_equal(narrow, self.values):
            bits = narrow.view(np.int32)
            return np.asarray(bits ^ ((bits >> 31) & 0x7FFFFFFF))
        distinct, places = np.unique(self.values, return_inverse=True)
        return np.asarray(places - distinct.searchsorted(0))


def working_bytes(feature_ids: Array, runs: Array, dtype: np.dtype[Any]) -> Array:
    """What so many feature ids and runs take while they are ranked."""
    return np.asarray(2 * feature_ids + (40 if dtype == np.float32 else 76) * runs)


@dataclass
class Band:
    pieces: Sequence[Piece]
    store: Store
    #: Its place among the bands of each piece.
    number: int
    n_features: int
    classes: int
    dtype: np.dtype[Any]
    #: The working bytes of the runs that are read at a time. Equal values may add to a layer's.
    budget: float

    def __post_init__(self) -> None:
        #: `[piece, feature ids or runs, start or stop]`
        self._spans = np.array([p.starts[:, self.number : self.number + 2] for p in self.pieces])
        self._sizes = self._bytes(self._spans)[:, 0]
        #: The same, with where each layer starts and the last stops.
        self._layers = self._spans
        if self._sizes.sum() > self.budget:
            cuts = self._cuts()
            self._layers = np.array([self._edges(piece, cuts) for piece in range(len(self.pieces))])

    @property
    def most_bytes(self) -> float:
        """The working bytes of the largest part that is read."""
        layer = self._bytes(self._layers).sum(axis=0).max()
        return float(max(layer, min(self.budget + self._sizes.max(), self._sizes.sum())))

    def by_rows(self) -> Iterator[Runs]:
        """All runs. No feature's order depends on the bands or on the budget of a layer."""
        parts = (self._sizes.cumsum() - self._sizes) // self.budget
        for part in np.unique(parts):
            yield self._read(np.flatnonzero(parts == part), self._spans[parts == part])

    def layers(self) -> Iterator[Runs]:
        """All runs, in ascending ranges of values. No tie is cut."""
        for at in range(self._layers.shape[2] - 1):
            yield self._read(np.arange(len(self.pieces)), self._layers[:, :, at : at + 2])

    def _bytes(self, edges: Array) -> Array:
        return working_bytes(np.diff(edges[:, 0]), np.diff(edges[:, 1]), self.dtype)

    def _cuts(self) -> Array:
        """The values at which layers start, from evenly spaced ones of each piece.

        A piece errs by less than a step, so all of them by less than a quarter of the budget.
        """
        step, marks = self.budget / 4 / len(self.pieces), []
        for piece in range(len(self.pieces)):
            lengths, values = self._table(piece)
            ends = working_bytes(lengths, np.ones_like(lengths), self.dtype).cumsum()
            marks.append(values[ends.searchsorted(np.arange(step, self._sizes[piece], step))])
        every = 3 * len(self.pieces)
        return np.unique(np.sort(np.concatenate(marks))[every::every])

    def _edges(self, piece: int, cuts: Array) -> Array:
        lengths, values = self._table(piece)
        runs = np.concatenate([[0], values.searchsorted(cuts), [len(values)]])
        return np.asarray(self._spans[piece, :, :1] + [np.append(0, lengths.cumsum())[runs], runs])

    def _table(self, piece: int) -> tuple[Array, Array]:
        """The lengths and the values of a piece's runs."""
        table = self._fetch(1, np.array([piece]), self._spans[piece : piece + 1])
        return table["length"].astype(np.int64), table["value"]

    def _read(self, pieces: Array, spans: Array) -> Runs:
        from fastfs_kernels.order.row_runs import runs_by_class

        feature_ids, found = self._fetch(0, pieces, spans), self._fetch(1, pieces, spans)
        count = np.count_nonzero(found["value"])
        runs, kept = np.empty((count, 3), np.uint32), np.empty(count, self.dtype)
        bounds = np.empty(self.classes + 1, np.int64)
        runs_by_class(found, runs, kept, bounds)
        return Runs(feature_ids, frozen(runs), frozen(kept), frozen(bounds))

    def _fetch(self, field: int, pieces: Array, spans: Array) -> Array:
        """These spans of these pieces' feature ids (field 0) or runs (field 1), joined."""
        starts, stops = spans[:, field].T
        joined, at = np.empty((stops - starts).sum(), _run_dtype(self.dtype) if field else "u2"), 0
        for piece, start, stop in zip(pieces, starts.tolist(), stops.tolist(), strict=True):
            ticket = self.pieces[piece].tickets[field]
            self.store.fetch(ticket, start, joined[at : at + stop - start])
            at += stop - start
        return frozen(joined)
