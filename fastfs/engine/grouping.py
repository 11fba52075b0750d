"""Which rows a scan uses, and the class of each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array
from fastfs.data.blocks import frozen


@dataclass(frozen=True)
class Members:
    """Rows of a block, grouped: class `labels[i]` has `rows[bounds[i]:bounds[i + 1]]`."""

    rows: Array
    bounds: Array
    labels: Array
    #: The matrix row at which the block starts.
    first_row: int = 0

    @classmethod
    def of(cls, codes: Array, classes: int, first_row: int = 0) -> Self:
        """Group the rows whose code is not -1."""
        small = codes.astype(np.min_scalar_type(-classes))  # Sorts by radix.
        order = small.argsort(kind="stable")
        edges = small[order].searchsorted(np.arange(-1, classes, dtype=small.dtype), "right")
        labels = (edges[1:] > edges[:-1]).nonzero()[0]
        bounds = np.append(edges[labels], edges[-1]) - edges[0]
        return cls(frozen(order[edges[0] :], np.int64), frozen(bounds, np.int64), labels, first_row)

    @classmethod
    def of_class(cls, rows: Array, label: int) -> Self:
        return cls(frozen(rows, np.int64), frozen(np.array([0, len(rows)])), np.array([label]))

    @cached_property
    def sizes(self) -> Array:
        return frozen(np.diff(self.bounds))

    def codes(self, n_samples: int) -> Array:
        """For each row of the block, its place in `labels`, or -1."""
        if n_samples not in self._codes:
            codes = np.full(n_samples, -1, np.int32)
            codes[self.rows] = np.arange(len(self.labels), dtype=np.int32).repeat(self.sizes)
            self._codes[n_samples] = frozen(codes)
        return self._codes[n_samples]

    @cached_property
    def _codes(self) -> dict[int, Array]:
        return {}


@dataclass(frozen=True, eq=False)
class Grouping:
    #: For each row of the matrix, its class, or -1 to leave it out. Every class has a row.
    codes: Array
    #: For a continuous target, its distinct values in ascending order, which `codes` index.
    levels: Array | None = None
    #: For markers: classes 0 to `comparisons - 1` are each compared with the rest...
    comparisons: int = 0
    #: ...or with the last class alone.
    against_reference: bool = False
    #: Where the groups overlap: `[comparison, class]`, true for the classes that make up each.
    memberships: Array | None = None
    #: Where rows are summarised by batch: batch b has the classes from `batches[b]` to the next.
    batches: Array | None = None

    @cached_property
    def totals(self) -> Array:
        """How many rows have each code."""
        return frozen(np.bincount(self.codes + 1)[1:], np.int64)

    @cached_property
    def kept(self) -> tuple[Array, Array]:
        """The rows that are used, in order, and their codes."""
        rows = np.flatnonzero(self.codes >= 0)
        return frozen(rows), frozen(self.codes[rows])

    @cached_property
    def by_class(self) -> tuple[Array, Array]:
        """As `kept`, one class after another."""
        return self.everyone.rows, frozen(self.codes[self.everyone.rows])

    @property
    def classes(self) -> int:
        return len(self.totals) if self.levels is None else 1

    @cached_property
    def target(self) -> Array:
        """A continuous target's value in each row, moved near zero."""
        assert self.levels is not None
        return frozen((self.levels - self.levels[len(self.levels) // 2])[self.codes])

    @cached_property
    def everyone(self) -> Members:
        return self._group(slice(0, len(self.codes)))

    def members(self, rows: slice) -> Members:
        return self.everyone if rows.stop - rows.start == len(self.codes) else self._group(rows)

    @cached_property
    def uncompared(self) -> Self:
        """The same classes, without the comparisons of single classes."""
        return replace(self, comparisons=0, against_reference=False, memberships=None)

    def comparison(self, label: int) -> Self:
        """The two groups of one of the `comparisons`."""
        recode = np.full(self.classes + 1, -1 if self.against_reference else 0, np.int32)
        recode[[-1, -2]] = -1, 0
        recode[label if self.memberships is None else np.flatnonzero(self.memberships[label])] = 1
        return replace(self, codes=frozen(recode[self.codes]), comparisons=0, memberships=None)

    def compared_sums(self, table: Array) -> Array:
        """`[class, feature]` of something additive, as `[other or own, comparison × feature]`."""
        own = table[: self.comparisons]
        if self.memberships is not None:
            own = np.array([table[inside].sum(0, table.dtype) for inside in self.memberships])
        others = table[-1] if self.against_reference else table.sum(axis=0, dtype=table.dtype) - own
        return np.stack(np.broadcast_arrays(others, own)).reshape(2, -1)

    def _group(self, rows: slice) -> Members:
        codes = self.codes[rows] if self.levels is None else np.minimum(self.codes[rows], 0)
        return Members.of(codes, self.classes, rows.start)
