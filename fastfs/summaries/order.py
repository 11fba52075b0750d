"""The summaries that come from sorting each column of a block once.

They are, with features on the last axis: `counts` and `rank_sums` per class, `rank_squares`,
`rank_correlation`, `information` and its `information_df`, `stump`, `balanced_stump` and
`auc_variance`. Ranks are doubled and centred, so a positive group's rank sum is 2 U - n0 n1.

Dense values are ranked eight features at a time (strips): counted if heavily tied, else sorted.
All else is sorted into runs of equal values, where the zeros of sparse data are one counted tie.
`engine.routes` chooses. CSR with few distinct values in a row comes through `of_band`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from itertools import pairwise
from operator import sub
from typing import TYPE_CHECKING, Self

import numpy as np

from fastfs._utils.threads import cached_property
from fastfs._utils.types import Array, Block, Columns
from fastfs.data.blocks import frozen, is_sparse
from fastfs.data.matrix import Matrix
from fastfs.engine import routes
from fastfs.engine.band import Band
from fastfs.engine.grouping import Grouping, Members
from fastfs.engine.layout import exact_floats, flat
from fastfs.engine.plan import Cost
from fastfs.engine.routes import Fact
from fastfs.engine.summary import Summary
from fastfs.summaries.row_runs import MOST_IN_A_PAIR, RanksAgainstReference, band_ranks

if TYPE_CHECKING:
    from fastfs_kernels.order.runs import Runs

#: Strips tabulate bins × classes for eight features, which must stay small.
_STRIP_TABLE = 1 << 15
#: With fewer features than this, most of a strip's lanes and memory would be idle.
_NARROWEST_STRIP = 4
#: Counting pays while its levels × classes are few beside the rows, and stay in cache.
_CELLS_PER_ROW, _MOST_CELLS, _FEWEST_LEVELS = 0.4, 1 << 14, 8
_FIRST_PROBE, _PROBED_ROWS = 64, 1024
_NO_TERMS = (np.empty(0, np.int64), 0.0)
_SORTED_CELLS = 1 << 18
#: Strips are so much quicker than runs that they may sort a value this many times over.
_STRIP_PASSES, _STRIP_COMPARISONS = 5, 32


class Need(Flag):
    """What can be had from sorted columns."""

    RANKS = auto()
    INFORMATION = auto()
    STUMP = auto()
    BALANCED_STUMP = auto()
    AUC_VARIANCE = auto()


_BY_STRETCHES = Need.STUMP | Need.BALANCED_STUMP | Need.AUC_VARIANCE


@dataclass
class OrderTable:
    """With two groups, class 1 is the positive one."""

    fields: Columns

    def __getitem__(self, name: str) -> Array:
        return self.fields[name]

    @cached_property
    def n(self) -> Array:
        return np.asarray(self["counts"].sum(axis=0))

    @cached_property
    def pairs(self) -> Array:
        """How many pairs have a sample from each of the two groups."""
        return np.asarray(np.multiply(self["counts"][0], self["counts"][1], dtype=np.float64))

    @property
    def effect(self) -> Array:
        """Pairs in which the positive sample is higher, less those in which it is lower."""
        return np.asarray(self["rank_sums"][1])


@dataclass(frozen=True, eq=False)
class Order(Summary[OrderTable]):
    needs: Need = Need.RANKS
    #: 0 chooses by the number of values.
    bins: int = 0
    by_width: bool = False
    #: The routes that have been logged. Every block chooses its own.
    logged: set[str] = field(default_factory=set, repr=False)

    @property
    def entropy_terms(self) -> tuple[Array, float]:
        from fastfs_kernels.binning import entropy_terms

        binned = Need.INFORMATION in self.needs
        return entropy_terms(int(self.grouping.totals.sum())) if binned else _NO_TERMS

    def joined(self, other: Self) -> Self:
        return replace(self, needs=self.needs | other.needs)

    def cost(self, matrix: Matrix) -> Cost:
        return Cost(48, 24 * self.grouping.classes, keeps_cached=not self.grouping.comparisons)

    def of_block(self, block: Block, members: Members) -> OrderTable:
        summarise = _compared_order if self.grouping.comparisons else block_order
        return OrderTable(summarise(block, self))

    def band_bytes(self) -> float | None:
        totals = self.grouping.totals
        too_large = (
            self.grouping.against_reference and totals[:-1].max() + totals[-1] > MOST_IN_A_PAIR
        )
        return None if too_large or self.needs != Need.RANKS else 64 + 32 * len(totals)

    def of_band(self, band: Band) -> Callable[[slice], OrderTable]:
        if self.grouping.against_reference:
            ranks = RanksAgainstReference.of(band, self.grouping)
            return lambda run: OrderTable(ranks.fields(run))
        order = band_ranks(band, self.grouping)

        def of_features(run: slice) -> OrderTable:
            some = {name: values[..., run] for name, values in order.items()}
            return OrderTable(_against_the_rest(some, self.grouping))

        return of_features


def _against_the_rest(order: Columns, grouping: Grouping) -> Columns:
    """The ranks of the comparisons, if there are any. All of them rank the same values."""
    if not grouping.comparisons:
        return order
    sums = {name: grouping.compared_sums(order[name]) for name in ("counts", "rank_sums")}
    return {**sums, "rank_squares": np.tile(order["rank_squares"], grouping.comparisons)}


def _block_facts(block: Block, request: Order) -> dict[Fact, bool]:
    binned = Need.INFORMATION in request.needs
    return {
        Fact.DENSE: not is_sparse(block),
        Fact.FILLS_STRIP: block.shape[1] >= _NARROWEST_STRIP,
        Fact.STRIP_SCORES: request.grouping.levels is None
        and not request.needs & ~(Need.RANKS | Need.INFORMATION)
        and not (binned and request.by_width)
        and request.grouping.classes * (request.bins or 32 if binned else 1) <= _STRIP_TABLE,
    }


def _compared_order(block: Block, request: Order) -> Columns:
    grouping = request.grouping
    totals, count = grouping.totals, grouping.comparisons
    shared = totals[-1] if grouping.against_reference else totals.sum()
    few = count <= _STRIP_COMPARISONS and (count - 1) * shared <= (_STRIP_PASSES - 1) * totals.sum()
    by_strips = block.dtype.kind == "f" and all(_block_facts(block, request).values())
    facts = {
        Fact.SAME_RANKS: request.needs == Need.RANKS and not grouping.against_reference,
        Fact.DISJOINT: grouping.memberships is None,
        Fact.SLOW_APART: not (few and by_strips),
    }
    route = next(routes.choose("comparisons", facts, request.logged))
    if route == "shared ranks":
        together = replace(request, grouping=grouping.uncompared)
        return _against_the_rest(block_order(block, together), grouping)
    if route == "one sort":
        order = _by_runs(block, request)
        return {name: values.reshape(*values.shape[:-2], -1) for name, values in order.items()}
    each = (replace(request, grouping=grouping.comparison(label)) for label in range(count))
    return _side_by_side([block_order(block, one) for one in each])


def block_order(block: Block, request: Order) -> Columns:
    """The order summaries of a dense or CSC block that has all rows of the matrix."""
    facts = _block_facts(block, request)
    suits = facts[Fact.DENSE] and facts[Fact.STRIP_SCORES]
    levels = _levels_to_count(block, request.grouping.classes) if suits else 0
    facts[Fact.HEAVY_TIES] = levels > 0
    return _by_routes(block, request, routes.choose("ranks", facts, request.logged), levels)


def _by_routes(block: Block, request: Order, names: Iterator[str], levels: int = 0) -> Columns:
    """Take the next route, and leave to those after it the features that it cannot do."""
    route = next(names)
    if route == "runs":
        return _by_runs(block, request)
    if route == "strips":  # Integers are counted as they are, but sorted as floats.
        block, levels = exact_floats(block), 0
        if block.dtype.kind != "f":
            return _by_routes(block, request, names)
    order, undone = _by_strips(block, request, levels)
    if undone.any():
        for name, values in _by_routes(block[:, undone], request, names).items():
            if values.shape[:-1] != order[name].shape[:-1]:  # Runs counted all classes as one.
                order[name] = order[name].sum(axis=0, keepdims=True)
            order[name][..., undone] = values
    return order


def _side_by_side(parts: list[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def _levels_to_count(block: Array, classes: int) -> int:
    """How many levels would keep each feature's values apart, or 0 where sorting is quicker.

    It is a guess from a few features. A wrong one costs time, and changes no result.
    """
    n_samples, n_features = block.shape
    most = min(int(n_samples * _CELLS_PER_ROW), _MOST_CELLS) // classes
    # A few values are enough to rule out continuous data.
    few = sorted({value for value in block[:_FIRST_PROBE, 0].tolist() if value == value} or [0])
    if most < _FEWEST_LEVELS or few[-1] - few[0] > most * min(map(sub, few[1:], few), default=1):
        return 0
    probes = block[:: -(-n_samples // _PROBED_ROWS), :: -(-n_features // 3)].T
    probes = np.sort(probes.astype(np.promote_types(block.dtype, np.float32), order="C"))
    gaps = np.diff(probes)
    spans = np.where(gaps > 0, gaps, 0).sum(axis=1)
    needed = 1.5 * (spans / np.where(gaps > 0, gaps, np.inf).min(axis=1)).max() + 2
    if not needed <= most:
        return 0
    return int(needed) if (np.floor(probes) < probes).any() else most


def _by_strips(block: Array, request: Order, levels: int) -> tuple[Columns, Array]:
    """Count in so many `levels`, or else sort. Also tell which features are left undone."""
    from fastfs_kernels.order.strip_count import count_strips
    from fastfs_kernels.order.strip_sort import sort_strips
    from fastfs_kernels.order.strips import StripBinning, StripOutputs, StripSamples

    values, down, across = flat(block)
    grouping, n_features = request.grouping, block.shape[1]
    binned = Need.INFORMATION in request.needs
    order: Columns = {
        "counts": np.empty((grouping.classes, n_features), np.int32),
        "rank_sums": np.empty((grouping.classes, n_features)),
        "rank_squares": np.empty(n_features),
        "information": np.empty(n_features * binned),
        "information_df": np.empty(n_features * binned),
    }
    rows, labels = grouping.by_class if levels else grouping.kept
    samples = StripSamples(values, rows, down, across, labels, grouping.totals)
    binning = StripBinning(request.bins, *request.entropy_terms)
    out = StripOutputs._make(
        [*(part.ravel() for part in order.values()), np.empty(n_features, np.int32)]
    )
    if levels:
        count_strips(samples, binning, levels, out)
    else:
        sort_strips(samples, binning, out)
    return {name: part for name, part in order.items() if part.size}, out.needs_retry != 0


def _by_runs(block: Block, request: Order) -> Columns:
    """Dense columns are treated as sparse ones that store every value, a few strips at a time."""
    from fastfs_kernels.lanes import LANES

    if is_sparse(block):
        arrays = exact_floats(block.data), block.indices, block.indptr
        return _from_runs(_runs(*arrays, request.grouping.codes, request), request)
    block = exact_floats(block)
    kept, codes = request.grouping.kept
    n_samples = len(kept)
    step = min(max(_SORTED_CELLS // n_samples // LANES, 1) * LANES, block.shape[1])
    rows = np.tile(np.arange(n_samples, dtype=np.int32), step)
    parts = []
    for start in range(0, block.shape[1], step):
        some = block[:, start : start + step]
        columns = (some if n_samples == len(block) else some[kept]).ravel(order="F")
        offsets = np.arange(some.shape[1] + 1) * n_samples
        parts.append(_from_runs(_runs(columns, rows, offsets, codes, request), request))
    return _side_by_side(parts)


def _runs(values: Array, rows: Array, offsets: Array, codes: Array, request: Order) -> "Runs":
    from fastfs_kernels.order.runs import Runs, find_runs
    from fastfs_kernels.order.sort_keys import count_keys, make_keys

    values, rows, offsets = frozen(values), frozen(rows, np.int32), frozen(offsets, np.int64)
    n_keys = count_keys(values, offsets)
    by_length = np.flatnonzero(n_keys)
    by_length = by_length[np.argsort(n_keys[by_length])]
    lengths = n_keys[by_length]
    ends = np.append(0, lengths.cumsum())
    slots, keys = np.zeros_like(n_keys), np.empty(ends[-1], np.int64)
    slots[by_length] = ends[:-1]
    make_keys(values, rows, offsets, codes, slots, n_keys, keys)
    for first, last in pairwise(np.flatnonzero(np.diff(lengths, prepend=0, append=0)).tolist()):
        keys[ends[first] : ends[last]].reshape(last - first, -1).sort()

    n_features, stored = len(n_keys), int(offsets[-1])
    runs = Runs(
        first_run=np.empty(n_features + 1, np.int64),
        values=np.empty(stored + n_features),
        sizes=np.empty(stored + n_features, np.int32),
        zero_run=np.empty(n_features, np.int64),
        first_entry=np.empty(n_features + 1, np.int64),
        first_missing=np.empty(n_features, np.int64),
        labels=np.empty(stored + 1, np.int32),
        run_of=np.empty(stored, np.int32),
    )
    find_runs(
        values, rows, offsets, codes, slots, n_keys, keys, int(request.grouping.totals.sum()), runs
    )
    return runs


def _from_runs(runs: "Runs", request: Order) -> Columns:
    from fastfs_kernels.order import run_scores

    n_features, needs, totals = len(runs.zero_run), request.needs, request.grouping.totals
    if request.grouping.comparisons:
        return _compared_runs(runs, request)
    order: Columns = {}

    def output(name: str, *shape: int, dtype: type = np.float64) -> Array:
        order[name] = np.empty((*shape, n_features), dtype)
        return order[name]

    if request.grouping.levels is None and (needs != Need.INFORMATION or len(totals) == 2):
        counts = output("counts", len(totals), dtype=np.int32)
        sums = output("rank_sums", len(totals))
        run_scores.rank_sums(runs, totals, counts, sums, output("rank_squares"))
    else:  # All classes as one.
        missing = runs.first_entry[1:] - runs.first_missing
        output("counts", 1, dtype=np.int32)[:] = totals.sum() - missing
        if Need.RANKS in needs:
            outputs = output("rank_correlation"), output("rank_squares")
            run_scores.rank_correlations(runs, totals, *outputs)
    if Need.INFORMATION in needs:
        levels = frozen(np.empty(0) if request.grouping.levels is None else request.grouping.levels)
        binning = (request.bins, request.by_width, *request.entropy_terms)
        outputs = output("information"), output("information_df")
        run_scores.mutual_information(runs, totals, levels, *binning, *outputs)
    if needs & _BY_STRETCHES:
        found, stretch_outputs = _stretch_outputs(needs, n_features)
        run_scores.two_group_scores(runs, totals, stretch_outputs)
        order |= found
    return order


def _compared_runs(runs: "Runs", request: Order) -> Columns:
    """The fields of many two-group comparisons, each `[..., comparison, feature]`."""
    from fastfs_kernels.order import class_pairs, run_scores

    grouping, needs, n_features = request.grouping, request.needs, len(runs.zero_run)
    totals, shape = grouping.totals, (grouping.comparisons, n_features)
    counts = np.empty((len(totals), n_features), np.int32)
    order, outputs = _stretch_outputs(needs, *shape)
    if grouping.against_reference:
        sums, order["rank_squares"] = np.empty((2, *shape)), np.empty(shape)
        class_pairs.ranks_against_reference(runs, totals, counts, sums[1], order["rank_squares"])
        sums[0], order["rank_sums"] = -sums[1], sums
    else:
        by_class, squares = np.empty(counts.shape), np.empty(n_features)
        run_scores.rank_sums(runs, totals, counts, by_class, squares)
        order["rank_sums"] = grouping.compared_sums(by_class).reshape(2, *shape)
        order["rank_squares"] = np.tile(squares, (shape[0], 1))
    order["counts"] = grouping.compared_sums(counts).reshape(2, *shape)
    binned = Need.INFORMATION in needs
    mutual, df = np.empty((2, shape[0] * binned, n_features))
    if binned or needs & _BY_STRETCHES:
        binning = request.bins, request.by_width, *request.entropy_terms
        with_rest = not grouping.against_reference
        class_pairs.compare_classes(runs, totals, shape[0], with_rest, binning, mutual, df, outputs)
    return order | {"information": mutual, "information_df": df} if binned else order


def _stretch_outputs(needs: Need, *shape: int) -> tuple[Columns, tuple[Array, Array, Array]]:
    """The fields that `stretch_scores` is to fill, and the same as that kernel takes them."""
    fields = {
        "stump": np.empty((4, *shape) if Need.STUMP in needs else 0),
        "balanced_stump": np.empty((4, *shape) if Need.BALANCED_STUMP in needs else 0),
        "auc_variance": np.empty(shape if Need.AUC_VARIANCE in needs else 0),
    }
    plain, balanced, variances = fields.values()
    outputs = plain.reshape(4, -1), balanced.reshape(4, -1), variances.ravel()
    return {name: values for name, values in fields.items() if values.size}, outputs
