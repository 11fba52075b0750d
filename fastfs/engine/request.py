"""What a scan is asked to find out, and about which samples."""

from dataclasses import dataclass, replace
from enum import Flag, auto
from functools import cached_property
from typing import Self

import numpy as np

from fastfs.data.blocks import frozen
from fastfs.types import Array


class Need(Flag):
    """The summaries from which scores are made."""

    MOMENTS = auto()
    PRESENCE = auto()
    RANKS = auto()
    INFORMATION = auto()
    STUMP = auto()
    BALANCED_STUMP = auto()
    AUC_VARIANCE = auto()
    #: The summaries that come from sorting whole columns.
    ORDER = RANKS | INFORMATION | STUMP | BALANCED_STUMP | AUC_VARIANCE


@dataclass(frozen=True)
class Design:
    """A linear model, for covariates or pairs."""

    #: `[term, observation]`. The last `tested` terms stand for the label.
    terms: Array
    tested: int
    #: The matrix row of each observation.
    rows: Array
    #: With pairs, the row that is subtracted from each of `rows`.
    partners: Array | None
    #: What it was made from, for the record.
    options: dict[str, str]


@dataclass(frozen=True)
class Members:
    """Rows of a block, grouped: class `labels[i]` has `rows[bounds[i]:bounds[i + 1]]`."""

    rows: Array
    bounds: Array
    labels: Array
    #: The matrix row at which the block starts.
    first_row: int = 0

    @classmethod
    def of(cls, rows: Array, codes: Array, first_row: int = 0) -> Self:
        """Group rows that come sorted by their `codes`."""
        fenced = np.concatenate([[-1], codes, [-1]])
        bounds = np.flatnonzero(fenced[1:] != fenced[:-1])
        return cls(frozen(rows, np.int64), frozen(bounds, np.int64), codes[bounds[:-1]], first_row)

    @classmethod
    def of_class(cls, rows: Array, label: int) -> Self:
        return cls(frozen(rows, np.int64), frozen(np.array([0, len(rows)])), np.array([label]))

    @cached_property
    def sizes(self) -> Array:
        return frozen(np.diff(self.bounds))

    def codes(self, height: int) -> Array:
        """For each row of the block, its place in `labels`, or -1."""
        if height not in self._codes:
            codes = np.full(height, -1, np.int32)
            codes[self.rows] = np.arange(len(self.labels), dtype=np.int32).repeat(self.sizes)
            self._codes[height] = frozen(codes)
        return self._codes[height]

    @cached_property
    def _codes(self) -> dict[int, Array]:
        return {}


@dataclass(frozen=True)
class Request:
    needs: Need
    #: For each row of the matrix, its class, or -1 to leave it out. Every class has a row.
    codes: Array
    #: For a continuous target, its distinct values in ascending order, which `codes` index.
    levels: Array | None = None
    #: 0 chooses by the number of values.
    bins: int = 0
    by_width: bool = False
    design: Design | None = None
    #: If not 0, each of this many first classes is compared by itself with the rest...
    contrasts: int = 0
    #: ...or with the last class alone.
    against_last: bool = False
    #: Whether the moments are wanted for their fit alone, and so need not be kept class by class.
    fit_only: bool = False

    @cached_property
    def totals(self) -> Array:
        """How many rows have each code."""
        return frozen(np.bincount(self.codes[self.codes >= 0]), np.int64)

    @property
    def classes(self) -> int:
        return len(self.totals) if self.levels is None else 1

    @property
    def whole_columns(self) -> bool:
        return bool(self.needs & Need.ORDER) or self.design is not None

    @cached_property
    def target(self) -> Array:
        """A continuous target's value in each row, moved near zero."""
        assert self.levels is not None
        return frozen((self.levels - self.levels[len(self.levels) // 2])[self.codes])

    @property
    def entropy_terms(self) -> tuple[Array, float]:
        from fastfs_kernels.binning import entropy_terms

        return entropy_terms(int(self.totals.sum()))

    @cached_property
    def everyone(self) -> Members:
        return self._group(slice(0, len(self.codes)))

    def members(self, rows: slice) -> Members:
        return self.everyone if rows.stop - rows.start == len(self.codes) else self._group(rows)

    def contrast(self, label: int, needs: Need) -> Self:
        """The two-group request for one of the `contrasts`."""
        recode = np.full(self.classes + 1, -1 if self.against_last else 0, np.int32)
        recode[[-1, -2]] = -1, 0
        recode[label] = 1
        return replace(self, needs=needs, codes=frozen(recode[self.codes]), contrasts=0)

    def _group(self, rows: slice) -> Members:
        codes = self.codes[rows] if self.levels is None else np.minimum(self.codes[rows], 0)
        small = codes.astype(np.int16) if self.classes < 2**15 else codes  # Sorts by radix.
        order = np.argsort(small, kind="stable")[np.count_nonzero(codes < 0) :]
        return Members.of(order, codes[order], rows.start)
