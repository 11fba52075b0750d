"""Counting the permutations that match or beat each feature, for its own p and for maxT.

Step-down maxT needs the features from weakest to strongest. The data is therefore read once,
put aside by feature, and fetched back in that order. Permutations are taken in rounds, each of
which passes over all features, so that each is drawn and made into label columns only once.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, pairwise

import numpy as np
from scipy import sparse

from fastfs._utils.threads import in_threads
from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import split_by_weight
from fastfs.engine import spill
from fastfs.engine.blas import blas_threads
from fastfs.engine.maps import map_columns
from fastfs.engine.plan import Cost, threads_within
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.ranking.permutation.permutations import LabelPermutations
from fastfs.ranking.permutation.prepared import FeatureValues
from fastfs.ranking.permutation.products import MOST_DENSE_CLASSES, LabelColumns, ProductScorer
from fastfs_kernels.models.permutations import tally

_TITLE = "Permuting"
#: Feature × permutation × class cells worked out at a time, to stay in cache.
_STEP_CELLS = 1 << 18
#: Values in one batch of features, which bounds the time that Ctrl-C waits for a task.
_BATCH_VALUES = 1 << 20
#: A product with fewer features or permutations spends its time on reading the other side.
_LEAST_FEATURES, _LEAST_PERMUTATIONS = 32, 64
#: Label columns in a round, unless that leaves too few permutations, or idle threads.
_ROUND_BYTES = 1 << 26
#: A feature's own work, in values.
_FEATURE_VALUES = 16
_ENTRY = np.dtype([("value", np.float64), ("observation", np.int32)])


def count_by_products(
    dataset: Dataset,
    scorer: ProductScorer,
    permutations: LabelPermutations,
    order: Array,
    thresholds: Array,
    resources: Resources,
) -> Array:
    """`[own or any weaker, feature in order]`: how many permutations reach the threshold."""
    n_samples, classes = len(scorer.samples), max(2, len(scorer.target.groups))
    # Bytes of label columns for one permutation: while they are made, and afterwards.
    weighing = (
        n_samples * (48 if classes > MOST_DENSE_CLASSES else 9 * classes + 16) + 128 * classes
    )
    column_bytes = n_samples * (16 if classes > MOST_DENSE_CLASSES else 8 * (classes - 1))
    resources.require(8 * weighing, "hold one permutation")
    wanted = max(permutations.block_size, _LEAST_PERMUTATIONS)
    at_once = max(1, min(wanted, resources.memory // 8 // weighing))
    step = max(1, min(_STEP_CELLS, resources.memory // 2048) // (at_once * classes))
    batch_values = min(max(_BATCH_VALUES, _LEAST_FEATURES * n_samples), resources.memory // 256)
    task_bytes = at_once * (weighing + 128 * classes * step) + 32 * batch_values
    threads = threads_within(resources.memory / 2, task_bytes, resources.threads)
    round_bytes = min(
        max(_ROUND_BYTES, 4 * _LEAST_PERMUTATIONS * column_bytes), resources.memory // 4
    )
    in_round = max(threads, round_bytes // (at_once * column_bytes))
    starts = range(0, permutations.count, at_once)
    counts = np.zeros((2, len(order)), np.int64)

    def with_maxima(permuted: Array) -> tuple[LabelColumns, Array]:
        return scorer.label_columns(permuted), np.full(len(permuted), -np.inf)

    def count(steps: list[FeatureValues], limits: Array, part: tuple[LabelColumns, Array]) -> Array:
        (labels, highest), found = part, np.zeros((2, len(limits)), np.int64)
        for at, values in enumerate(steps):
            some, strengths = slice(at * step, (at + 1) * step), scorer.strengths(values, labels)
            tally(strengths, limits[some], highest, found[0, some], found[1, some])
        return found

    def results(aside: _FeatureStore, batches: list[slice]) -> Iterator[tuple[slice, Array]]:
        stream = permutations.stream(threads)
        drawn = (np.array(list(islice(stream, at_once))) for _ in starts)
        for _ in starts[::in_round]:
            parts = list(in_threads(with_maxima, islice(drawn, in_round), threads))
            for batch in batches:
                values = aside.fetch(order[batch])
                steps = [values[at : at + step] for at in range(0, len(values), step)]
                task = partial(count, steps, thresholds[batch])
                yield from ((batch, found) for found in in_threads(task, parts, threads))
            del parts

    matrix = dataset.matrix
    stored = n_samples * dataset.shape[1] if matrix.offsets is None else 2 * int(matrix.offsets[-1])
    with spill.store(on_disk=8 * stored > resources.memory / 4) as store, blas_threads(1):
        aside = _FeatureStore(dataset, scorer, store, resources.halved())
        weights = np.append(0, (aside.sizes[order] + _FEATURE_VALUES).cumsum())
        batches = split_by_weight(weights, batch_values)
        tasks = len(batches) * len(starts)
        for batch, found in tracked(results(aside, batches), tasks, _TITLE, resources.progress):
            counts[:, batch] += found
    return counts


def count_by_rescoring(
    strengths_under: Callable[[Array, Resources], Array],
    permutations: LabelPermutations,
    order: Array,
    thresholds: Array,
    resources: Resources,
) -> Array:
    """The same counts for any score at all, from a scan for each permutation."""
    counts, found = np.zeros((2, 2, len(order)), np.int64)
    for permuted in tracked(permutations.stream(), permutations.count, _TITLE, resources.progress):
        strengths = strengths_under(permuted, replace(resources, progress=False))[order]
        tally(strengths.reshape(-1, 1), thresholds, np.full(1, -np.inf), found[0], found[1])
        counts += found
    return np.asarray(counts)


class _FeatureStore:
    """Every prepared feature, to be fetched in any order."""

    def __init__(
        self, dataset: Dataset, scorer: ProductScorer, store: spill.Store, resources: Resources
    ) -> None:
        self._store, self._n_samples = store, len(scorer.samples)
        self._sparse = dataset.matrix.sparse
        self._tickets: list[spill.Ticket] = []
        #: For each feature: its block, where it starts in that, and how many values it stores.
        self._blocks, self._starts, self.sizes = np.empty((3, dataset.shape[1]), np.int64)
        self._fill_values = np.empty(dataset.shape[1])
        cost = Cost(128 if self._sparse else 64, 64, 16)
        for _, features, values in map_columns(dataset, scorer.prepare, resources, cost):
            entries, offsets = values.entries.ravel(), np.arange(len(values) + 1) * self._n_samples
            if self._sparse:
                entries, offsets = np.empty(len(entries), _ENTRY), values.stored.indptr
                entries["value"], entries["observation"] = values.entries, values.stored.indices
            self._blocks[features] = len(self._tickets)
            self._fill_values[features] = values.fill_value
            self._starts[features], self.sizes[features] = offsets[:-1], np.diff(offsets)
            self._tickets.append(store.put(entries))

    def fetch(self, features: Array) -> FeatureValues:
        offsets = np.append(0, self.sizes[features].cumsum())
        entries = np.empty(offsets[-1], _ENTRY if self._sparse else np.float64)
        places = self._blocks[features].tolist(), self._starts[features].tolist()
        for block, start, span in zip(*places, pairwise(offsets.tolist()), strict=True):
            self._store.fetch(self._tickets[block], start, entries[slice(*span)])
        shape, fill_value = (len(features), self._n_samples), self._fill_values[features]
        if not self._sparse:
            return FeatureValues(entries.reshape(shape), fill_value)
        arrays = entries["value"].copy(), entries["observation"].copy(), offsets.astype(np.int32)
        return FeatureValues(sparse.csr_array(arrays, shape), fill_value)
