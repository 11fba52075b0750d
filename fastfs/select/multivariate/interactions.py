"""An exhaustive search of pairs of features, which keeps only the best."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np
import pandas as pd

from fastfs._utils.threads import in_threads
from fastfs._utils.types import (
    Array,
    Binning,
    Bins,
    Data,
    FeatureCount,
    Label,
    PerSample,
    TargetKind,
)
from fastfs.data.blocks import frozen
from fastfs.data.categorical_features import with_coded_categories
from fastfs.depth.scoring import Normalize, opened_for_scoring
from fastfs.engine.progress import tracked
from fastfs.engine.resources import Resources
from fastfs.errors import InputError, unknown, whole_number
from fastfs.learners.training_set import TrainingSet
from fastfs.select.base import Comparing
from fastfs.select.information.binned import BinnedBlock, BinnedFeatures, BinRule, binned
from fastfs.select.information.mutual import mutual_information, xlogx_table
from fastfs_kernels.select.feature_pairs import TILE, pack, score_pairs

_PAIR = np.dtype(
    [("first", "i8"), ("second", "i8"), ("joint_mi", "f8"), ("synergy", "f8"), ("n", "i8")]
)
#: The first and second features of a task. Its two results stay in the L2 cache.
_FIRSTS, _SECONDS = 64, 1024
#: Scores are compared to this many decimals, so that rounding does not break ties.
_DECIMALS = 12
_CELLS_AT_ONCE = 1 << 20
#: The budget for each pair of a task: its scores and their copies, in half of the memory.
_PAIR_BYTES = 400
#: Ctrl-C waits for the tasks that are running.
_WORDS_PER_TASK = 1 << 27


def interactions(
    data: Data,
    y: "PerSample | None" = None,
    *,
    top: int = 100,
    bins: Bins = 3,
    by: Literal["synergy", "joint_mi"] = "synergy",
    binning: Binning = "quantile",
    positive: Label | None = None,
    reference: Label | None = None,
    target: TargetKind = "auto",
    normalize: Normalize = "auto",
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> pd.DataFrame:
    """Search all pairs of features for those that tell most about the target together.

    Parameters
    ----------
    data, y
        As in `fastfs.rank`.
    top : int
        The number of pairs to return.
    bins : int or "auto"
        The number of bins for each feature, up to 255; "auto" is the cube root of the samples.
    by : {"synergy", "joint_mi"}
        What orders the pairs: the information that the two have together, or with "synergy" what
        that adds to their two single ones.
    binning, positive, reference, target, normalize, threads, memory, progress
        As in `fastfs.rank`.

    Returns
    -------
    DataFrame
        A row for each pair, best first: the positions `first` and `second`, their names, `joint_mi`
        and `synergy`. Information is in nats, on the samples that have both features. Where a table
        of numbers has gaps, `n` counts those samples, and the order is by information times `n`.

    References
    ----------
    - McGill (1954). Multivariate information transmission. Psychometrika 19, 97-116.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).integers(2, size=(400, 50))
    >>> y = X[:, 3] ^ X[:, 7]
    >>> fastfs.interactions(X, y, top=1)[["first", "second"]].to_numpy()
    array([[3, 7]])
    """
    resources, rule = Resources.of(threads, memory, progress), BinRule.of(bins, binning)
    data = with_coded_categories(data, y)
    with opened_for_scoring(data, y, normalize=normalize, resources=resources) as dataset:
        training = TrainingSet.of(dataset, y, positive=positive, reference=reference, target=target)
        if dataset.shape[1] < 2:
            raise InputError("A search of pairs needs at least 2 features, but the data has 1.")
        with binned(training.dataset, rule, resources) as features:
            found = _best_pairs(
                features, rule.target_codes(training), whole_number("top", top, 1), by
            )
        pairs = pd.DataFrame(found)
        if features.has_missing and features.categorical is None:
            for column in ("joint_mi", "synergy"):
                pairs[column] *= features.n_samples / np.maximum(found["n"], 1)
        else:
            del pairs["n"]
        for place, side in enumerate(("first", "second"), 2):
            pairs.insert(place, f"{side}_name", dataset.feature_names[pairs[side].to_numpy()])
        return pairs


@dataclass(eq=False, repr=False)
class BestPairs(Comparing):
    """Keeps the features of the best pairs that `interactions` finds, pair after pair.

    Parameters
    ----------
    k : int, "all" or "auto"
        The number of features to keep.
    by, bins
        As in `fastfs.interactions`, but by default the pairs go by "joint_mi".
    binning, positive, reference, target, normalize, threads, memory, progress
        As in `fastfs.rank`.
    cv
        As in `Filter`.

    Attributes
    ----------
    order_ : ndarray
        The positions of the features kept, as they were picked.

    References
    ----------
    - McGill (1954). Multivariate information transmission. Psychometrika 19, 97-116.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> X = np.random.default_rng(0).integers(2, size=(400, 50))
    >>> y = X[:, 3] ^ X[:, 7]
    >>> fastfs.select.BestPairs(2).fit(X, y).order_
    array([3, 7])
    """

    k: FeatureCount = 10
    _: KW_ONLY
    by: Literal["joint_mi", "synergy"] = "joint_mi"
    bins: Bins = 3
    binning: Binning = "quantile"

    _takes_categories = _nonlinear = True

    def _select(self, data: TrainingSet, resources: Resources) -> Array:
        k, rule = self._resolve_k(), BinRule.of(self.bins, self.binning)
        enough = (k - 1) * (k - 2) // 2 + 1  # More pairs than k - 1 features can make.
        with binned(data.dataset, rule, resources) as features:
            pairs = _best_pairs(features, rule.target_codes(data), enough, self.by)
        members = np.column_stack([pairs["first"], pairs["second"]]).ravel()
        return np.asarray(pd.unique(np.append(members, np.arange(k)))[:k])


def _best_pairs(features: BinnedFeatures, y: Array, top: int, by: str) -> Array:
    """Information is weighted by the share of the samples that have both features."""
    if by not in ("synergy", "joint_mi"):
        raise unknown("order for pairs", by, ("synergy", "joint_mi"))
    count, resources = features.n_features, features.resources
    top = min(top, count * (count - 1) // 2)
    resources.require(5 * top * _PAIR.itemsize, f"keep the best {top:,} pairs")
    if features.categorical is not None:
        return _best_mixed_pairs(features, y, top, by)
    single, skip = mutual_information(features, y), int(features.has_missing)
    packed, xlogx, floor = _packed(features, y - 1), xlogx_table(len(y)), -1e9
    planes, words, _ = packed[0].shape
    effort = (planes + 1) ** 2 * (words + 4 * int(y.max()))
    at_once = min(_WORDS_PER_TASK // effort, resources.memory // (_PAIR_BYTES * resources.threads))
    seconds = int(np.clip(at_once, 1, _SECONDS))
    firsts = int(np.clip(at_once // seconds, 1, _FIRSTS))

    # Tasks are only numbered: a list of them would grow with the square of the features.
    across = -(-count // seconds)
    tasks = range(across * -(-(count - 1) // firsts))

    def search(task: int) -> Array:
        first, second = task // across * firsts, task % across * seconds
        if second + seconds <= first + 1:
            return np.empty(0, _PAIR)
        spans = (first, min(first + firsts, count)), (second, min(second + seconds, count))
        joint, synergy, *both = score_pairs(packed, single, skip, xlogx, *spans)
        scores = (synergy if by == "synergy" else joint).ravel()
        # A pair that only ties with the last one kept may still come before it.
        places = np.flatnonzero(scores >= floor - 10.0**-_DECIMALS)
        rows, columns = np.divmod(places, joint.shape[1])
        found = _pairs(
            rows + first, columns + second, joint.ravel()[places], synergy.ravel()[places]
        )
        if skip:
            found["n"] = both[0].ravel()[places]
        return _leading(found, by, top)

    results, waiting = in_threads(search, tasks, resources.threads), [np.empty(0, _PAIR)]
    for found in tracked(results, len(tasks), "Scoring pairs", resources.progress):
        if len(found):
            waiting.append(found)
        if sum(map(len, waiting)) >= 2 * top > 0:
            waiting = [_leading(np.concatenate(waiting), by, top)]
            floor = waiting[0][by][-1]
    return _leading(np.concatenate(waiting), by, top)


def _best_mixed_pairs(features: BinnedFeatures, y: Array, top: int, by: str) -> Array:
    """Categories have too many levels to pack as bits, and their MI needs a chance correction."""
    single, leaders = mutual_information(features, y, adjusted=True), np.empty(0, _PAIR)
    usable = np.flatnonzero(features.observed)
    for first in tracked(
        usable.tolist(), len(usable), "Scoring pairs", features.resources.progress
    ):
        seconds = usable[usable > first]
        added = mutual_information(features, y, features.column(first), adjusted=True)
        added = added[seconds]
        found = _pairs(first, seconds, single[first] + added, added - single[seconds])
        leaders = _leading(np.concatenate([leaders, found]), by, top)
    return leaders


def _pairs(first: Array | int, second: Array, joint_mi: Array, synergy: Array) -> Array:
    pairs = np.zeros(len(second), _PAIR)
    pairs["first"], pairs["second"] = first, second
    pairs["joint_mi"], pairs["synergy"] = joint_mi, synergy
    return pairs


def _leading(pairs: Array, by: str, top: int) -> Array:
    """The best pairs in order. Among equals, the lower indices lead."""
    key = -pairs[by].round(_DECIMALS)
    if len(pairs) > top:
        contending = key <= np.partition(key, top - 1)[top - 1]
        pairs, key = pairs[contending], key[contending]
    return pairs[np.lexsort((pairs["second"], pairs["first"], key))[:top]]


def _packed(features: BinnedFeatures, classes: Array) -> tuple[Array, Array, Array]:
    """The bits, margins and words that `fastfs_kernels.select.feature_pairs` describes."""
    sizes = np.bincount(classes)
    words = np.append(0, np.cumsum(-(-sizes // 64)))
    places = np.empty(len(classes), np.int64)
    gaps = 64 * words[:-1] - (sizes.cumsum() - sizes)
    places[np.argsort(classes, kind="stable")] = np.arange(len(classes)) + gaps.repeat(sizes)
    lowest = int(not features.has_missing)
    bins = features.most_levels - lowest
    needed = features.n_features * bins * (8 * int(words[-1]) + 4 * len(sizes))
    needed += features.resources.threads * 4 * TILE * bins * bins * len(sizes)
    features.resources.require(needed, f"search the pairs of {features.n_features:,} features")
    bits = np.empty((bins - 1, words[-1], features.n_features), np.uint64)
    margins = np.empty((bins, len(sizes), features.n_features), np.int32)
    step = max(1, _CELLS_AT_ONCE // len(classes))

    def fill(block: BinnedBlock, span: slice) -> None:
        for start in range(0, len(block.levels), step):
            codes = frozen(block.dense(slice(start, start + step), len(classes)))
            run = slice(span.start + start, span.start + start + len(codes))
            parts = [np.zeros_like(whole[:, :, run], order="C") for whole in (bits, margins)]
            pack(codes, places, words, lowest, *parts)
            bits[:, :, run], margins[:, :, run] = parts

    list(features.map(fill))
    return bits, margins, words
