"""Features as bin codes, a byte for each stored value, in memory or in a temporary file."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array, Block
from fastfs.data.blocks import frozen, is_sparse, to_dense
from fastfs.data.categorical_features import categorical_mask
from fastfs.data.dataset import Dataset
from fastfs.engine import spill
from fastfs.engine.maps import map_columns
from fastfs.engine.plan import Cost, threads_within
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, unknown, whole_number
from fastfs.learners.training_set import TrainingSet
from fastfs_kernels.binning import AUTO
from fastfs_kernels.select.bin_codes import encode, sort_groups

Result = TypeVar("Result")

#: A code is one byte, and 0 is for missing values.
MOST_BINS = 255
_NO_ROWS = frozen(np.empty(0, np.int32))


class BinnedBlock(NamedTuple):
    """Some adjacent features, as `fastfs_kernels.select.information` describes."""

    codes: Array
    rows: Array
    offsets: Array
    levels: Array
    defaults: Array

    def dense(self, features: slice, samples: int) -> Array:
        """Features × samples codes."""
        offsets = self.offsets[features.start : features.stop + 1]
        stored = slice(offsets[0], offsets[-1])
        if not self.defaults[0]:
            return self.codes[stored].reshape(-1, samples)
        codes = self.defaults[features, None].astype(np.uint8).repeat(samples, axis=1)
        owners = np.arange(len(codes)).repeat(np.diff(offsets))
        codes[owners, self.rows[stored]] = self.codes[stored]
        return codes


@dataclass(frozen=True)
class BinRule:
    """`bins` and `binning`, with the meaning that they have in `rank`."""

    bins: int
    by_width: bool

    @classmethod
    def of(cls, bins: int | str, binning: str = "quantile") -> Self:
        if binning not in ("quantile", "width"):
            raise unknown("binning", binning, ("quantile", "width"))
        is_auto = isinstance(bins, str) and bins == "auto"
        count = AUTO if is_auto else whole_number("bins", bins, 2)
        if count > MOST_BINS:
            raise InputError(f"bins must be at most {MOST_BINS} for this method, not {count:,}.")
        return cls(count, binning == "width")

    def block(self, values: Block, categorical: Array | None = None) -> BinnedBlock:
        """Bin whole columns, dense or CSC. Each level of a `categorical` one is a bin."""
        if categorical is not None and categorical.any():
            values = to_dense(values)
            found = self.block(values)
            own = np.nan_to_num(values[:, categorical].T + 1.0).astype(np.uint8)
            codes, levels = found.codes.reshape(values.shape[::-1]).copy(), found.levels
            codes[categorical], levels[categorical] = own, own.max(axis=1, initial=1) + np.int32(1)
            return found._replace(codes=frozen(codes.ravel()))
        samples, features = values.shape
        # NumPy sorts floats fastest, but they cannot hold every 64-bit integer.
        wide = values.dtype.itemsize == 8
        dtype = values.dtype if wide else np.promote_types(values.dtype, np.float32)
        if is_sparse(values):
            stored, offsets = frozen(values.data, dtype), frozen(values.indptr, np.int64)
            ascending = sort_groups(stored, np.argsort(stored), offsets)
            rows = frozen(values.indices.astype(np.int32))
        else:
            stored, rows = frozen(values.T, dtype), _NO_ROWS
            offsets, ascending = frozen(np.arange(features + 1) * samples), np.sort(stored)
        levels, zero_codes = out = np.empty((2, features), np.int32)
        codes = encode(
            stored.ravel(), ascending.ravel(), offsets, samples, self.bins, self.by_width, out
        )
        defaults = zero_codes * np.int32(is_sparse(values))
        return BinnedBlock(frozen(codes), rows, offsets, levels, defaults)

    def target_codes(self, data: TrainingSet) -> Array:
        """The classes, or the bins of a continuous target, counted from 1."""
        return self.block(data.y[:, None]).codes if data.continuous else data.y + 1


class BinnedFeatures:
    """All the features of a dataset, as a series of blocks."""

    def __init__(self, dataset: Dataset, resources: Resources, store: spill.Store | None):
        self.n_samples, self.n_features = dataset.shape
        self.categorical = categorical_mask(dataset)
        self.resources, self._store = resources, store
        self.has_missing = False
        #: Which features have the two values that it takes to tell anything.
        self.observed = np.ones(self.n_features, bool)
        self.most_levels = 0
        self._spans: list[slice] = []
        self._blocks: list[tuple[BinnedBlock, Any]] = []
        self._largest = 0

    def add(self, span: slice, block: BinnedBlock) -> None:
        if not block.codes.all():
            self.has_missing = True
            gaps = np.searchsorted(np.flatnonzero(block.codes == 0), block.offsets)
            self.observed[span] = np.diff(gaps) < self.n_samples - 1
        self.most_levels = max(self.most_levels, int(block.levels.max()))
        tickets = None
        if self._store is not None:
            self._largest = max(self._largest, block.codes.nbytes + block.rows.nbytes)
            tickets = [(self._store.put(part), len(part), part.dtype) for part in block[:2]]
            block = block._replace(codes=_NO_ROWS, rows=_NO_ROWS)
        self._spans.append(span)
        self._blocks.append((block, tickets))

    def map(self, function: Callable[[BinnedBlock, slice], Result]) -> Iterator[Result]:
        """Call `function(block, features)` on threads, and yield the results from left to right."""
        threads = threads_within(self.resources.memory, self._largest + 1, self.resources.threads)
        numbers = range(len(self._spans))
        return in_threads(lambda at: function(self._load(at), self._spans[at]), numbers, threads)

    def feature_block(self, feature: int) -> BinnedBlock:
        """The block of just one feature."""
        number = bisect_right(self._spans, feature, key=lambda span: span.start) - 1
        at = feature - self._spans[number].start
        codes, rows, offsets, levels, defaults = self._load(number)
        return BinnedBlock(
            codes, rows, offsets[at : at + 2], levels[at : at + 1], defaults[at : at + 1]
        )

    def column(self, feature: int) -> Array:
        """One feature's code for each sample."""
        return self.feature_block(feature).dense(slice(0, 1), self.n_samples).ravel()

    def _load(self, number: int) -> BinnedBlock:
        block, tickets = self._blocks[number]
        if self._store is None:
            return block
        codes, rows = (np.empty(length, dtype) for _, length, dtype in tickets)
        self._store.fetch(tickets[0][0], 0, codes)
        self._store.fetch(tickets[1][0], 0, rows)
        return block._replace(codes=frozen(codes), rows=frozen(rows))


@contextmanager
def binned(dataset: Dataset, rule: BinRule, resources: Resources) -> Iterator[BinnedFeatures]:
    """Read the data once. Codes that would take over half of the budget go to a temporary file."""
    offsets = dataset.matrix.offsets
    size = dataset.shape[0] * dataset.shape[1] if offsets is None else 5 * int(offsets[-1])
    on_disk = size > resources.memory / 2
    reading = resources if on_disk else replace(resources, memory=resources.memory - size)
    cost = Cost(per_value=18 if offsets is None else 34, per_feature=16, per_sample=12)
    with spill.store(on_disk=on_disk) as store:
        result = BinnedFeatures(dataset, resources, store if on_disk else None)
        categorical = result.categorical

        def to_bins(values: Block, _: slice, span: slice) -> BinnedBlock:
            return rule.block(values, None if categorical is None else categorical[span])

        for _, span, block in map_columns(dataset, to_bins, reading, cost, "Binning"):
            result.add(span, block)
        yield result
