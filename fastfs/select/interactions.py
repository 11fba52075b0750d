"""An exhaustive search of pairs of features, which keeps only the best."""

from typing import Any

import numpy as np
import pandas as pd

from fastfs.data.blocks import frozen
from fastfs.data.inputs import opened
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.engine.threads import in_threads
from fastfs.errors import InputError, unknown, whole_number
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Selector
from fastfs.select.binned import BinnedBlock, BinnedFeatures, BinRule, binned
from fastfs.select.information import mutual_information, xlogx_table
from fastfs.types import Array
from fastfs_kernels.pairs import TILE, pack, score_pairs

_PAIR = np.dtype([("first", "i8"), ("second", "i8"), ("joint_mi", "f8"), ("synergy", "f8")])
#: The first and second features of a task. Its two results stay in the L2 cache.
_FIRSTS, _SECONDS = 64, 1024
#: Scores are compared to this many decimals, so that rounding does not break ties.
_DECIMALS = 12
_CELLS_AT_ONCE = 1 << 20


def interactions(
    data: Any,
    y: Any = None,
    *,
    top: int = 100,
    bins: int | str = 3,
    by: str = "synergy",
    binning: str = "quantile",
    positive: Any = None,
    reference: Any = None,
    target: str = "auto",
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> pd.DataFrame:
    """The `top` pairs of features out of all pairs, best first.

    `joint_mi` is the MI of the pair's bins with the target, in nats, and `synergy` is that less
    the two single MIs, all on the samples that have both features. `by` is either.
    """
    resources, rule = Resources.of(threads, memory, progress), BinRule.of(bins, binning)
    with opened(data, y) as dataset:
        labelled = TrainingSet.of(dataset, y, positive=positive, reference=reference, target=target)
        if dataset.shape[1] < 2:
            raise InputError("A search of pairs needs at least 2 features, but the data has 1.")
        pairs = pd.DataFrame(
            _best_pairs(labelled, whole_number("top", top, 1), by, rule, resources)
        )
        for place, side in enumerate(("first", "second"), 2):
            pairs.insert(place, f"{side}_name", dataset.feature_names[pairs[side].to_numpy()])
        return pairs


class BestPairs(Selector):
    """Keeps the features of the best pairs that `interactions` finds, pair after pair."""

    def __init__(
        self,
        k: int = 10,
        *,
        by: str = "joint_mi",
        bins: int | str = 3,
        binning: str = "quantile",
        positive: Any = None,
        reference: Any = None,
        target: str = "auto",
        threads: int | None = None,
        memory: str | float = "1GB",
        progress: bool = False,
    ) -> None:
        self.k, self.by, self.bins, self.binning = k, by, bins, binning
        self.positive, self.reference, self.target = positive, reference, target
        self.threads, self.memory, self.progress = threads, memory, progress

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        k, rule = self._resolve_k(), BinRule.of(self.bins, self.binning)
        enough = (k - 1) * (k - 2) // 2 + 1  # More pairs than k - 1 features can make.
        pairs = _best_pairs(data, enough, self.by, rule, resources)
        members = np.column_stack([pairs["first"], pairs["second"]]).ravel()
        return np.asarray(pd.unique(members)[:k] if len(pairs) else [0])


def _best_pairs(data: TrainingSet, top: int, by: str, rule: BinRule, resources: Resources) -> Array:
    if by not in ("synergy", "joint_mi"):
        raise unknown("order for pairs", by, ("synergy", "joint_mi"))
    y, count = rule.target_codes(data), data.dataset.shape[1]
    top = min(top, count * (count - 1) // 2)
    resources.require(5 * top * _PAIR.itemsize, f"keep the best {top:,} pairs")
    with binned(data.dataset, rule, resources) as features:
        single, skip = mutual_information(features, y), int(features.has_missing)
        packed = _packed(features, y - 1)
    xlogx, floor = xlogx_table(len(y)), -1e9

    # Tasks are only numbered: a list of them would grow with the square of the features.
    across = -(-count // _SECONDS)
    tasks = range(across * -(-(count - 1) // _FIRSTS))

    def search(task: int) -> Array:
        first, second = task // across * _FIRSTS, task % across * _SECONDS
        if second + _SECONDS <= first + 1:
            return np.empty(0, _PAIR)
        spans = (first, min(first + _FIRSTS, count)), (second, min(second + _SECONDS, count))
        joint, synergy = score_pairs(packed, single, skip, xlogx, *spans)
        scores = (synergy if by == "synergy" else joint).ravel()
        # A pair that only ties with the last one kept may still come before it.
        places = np.flatnonzero(scores >= floor - 10.0**-_DECIMALS)
        found = np.empty(len(places), _PAIR)
        rows, columns = np.divmod(places, joint.shape[1])
        found["first"], found["second"] = rows + first, columns + second
        found["joint_mi"], found["synergy"] = joint.ravel()[places], synergy.ravel()[places]
        return _leading(found, by, top)

    results, waiting = in_threads(search, tasks, resources.threads), [np.empty(0, _PAIR)]
    for found in tracked(results, len(tasks), "Scoring pairs", resources.progress):
        if len(found):
            waiting.append(found)
        if sum(map(len, waiting)) >= 2 * top:
            waiting = [_leading(np.concatenate(waiting), by, top)]
            floor = waiting[0][by][-1]
    return _leading(np.concatenate(waiting), by, top)


def _leading(pairs: Array, by: str, top: int) -> Array:
    """The best pairs in order. Among equals, the lower indices lead."""
    key = -pairs[by].round(_DECIMALS)
    if len(pairs) > top:
        contending = key <= np.partition(key, top - 1)[top - 1]
        pairs, key = pairs[contending], key[contending]
    return pairs[np.lexsort((pairs["second"], pairs["first"], key))[:top]]


def _packed(features: BinnedFeatures, classes: Array) -> tuple[Array, Array, Array]:
    """The bits, margins and words that `fastfs_kernels.pairs` describes."""
    sizes = np.bincount(classes)
    words = np.append(0, np.cumsum(-(-sizes // 64)))
    places = np.empty(len(classes), np.int64)
    gaps = 64 * words[:-1] - (sizes.cumsum() - sizes)
    places[np.argsort(classes, kind="stable")] = np.arange(len(classes)) + gaps.repeat(sizes)
    lowest = int(not features.has_missing)
    bins = features.most_levels - lowest
    needed = features.features * bins * (8 * int(words[-1]) + 4 * len(sizes))
    needed += features.resources.threads * 4 * TILE * bins * bins * len(sizes)
    features.resources.require(needed, f"search the pairs of {features.features:,} features")
    bits = np.empty((bins - 1, words[-1], features.features), np.uint64)
    margins = np.empty((bins, len(sizes), features.features), np.int32)
    step = max(1, _CELLS_AT_ONCE // len(classes))

    def fill(panel: BinnedBlock, span: slice) -> None:
        for start in range(0, len(panel.levels), step):
            codes = frozen(panel.dense(slice(start, start + step), len(classes)))
            run = slice(span.start + start, span.start + start + len(codes))
            bits[:, :, run], margins[:, :, run] = pack(codes, places, words, lowest, bins)

    list(features.map(fill))
    return bits, margins, words
