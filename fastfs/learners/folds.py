"""Splitting samples for cross-validation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Self, TypeAlias

import numpy as np
from sklearn import model_selection as splitters

from fastfs._utils.types import Array
from fastfs.errors import InputError, counted, whole_number
from fastfs.learners.estimators import as_input_error
from fastfs.learners.training_set import TrainingSet

#: Ascending positions of the training samples and of the test samples.
Fold = tuple[Array, Array]
#: `cv`, as `make_folds` describes it.
Splitting: TypeAlias = float | splitters.BaseCrossValidator | Iterable[Fold] | None
#: A scorer of scikit-learn's, by name or as `scorer(model, X, y)`.
Scoring = str | Callable[..., float] | None
#: What `cv=None` means throughout scikit-learn.
_SKLEARN_FOLDS = 5
#: StratifiedGroupKFold is slow beyond this many groups, and round-robin then balances as well.
_MOST_FITTED_GROUPS = 100


def make_folds(data: TrainingSet, cv: Splitting, seed: int | None) -> list[Fold]:
    """Folds of `data`, stratified by class and never splitting a group.

    `cv` is a number of folds, which are shuffled unless `seed` is None; the share of samples in
    one validation set; a scikit-learn splitter; or pairs of training and test positions.
    """
    if cv is None or isinstance(cv, Integral):
        cv = _k_fold(data, _SKLEARN_FOLDS if cv is None else whole_number("cv", cv, 2), seed)
    elif isinstance(cv, Real):
        cv = _holdout(data, float(cv), seed or 0)
    elif isinstance(cv, str | type):
        raise InputError(f"cv must be a number, a splitter such as KFold(5), or folds, not {cv!r}.")
    with as_input_error():
        if (split := getattr(cv, "split", None)) and not isinstance(cv, splitters.PredefinedSplit):
            strata = data.y if data.events is None else data.events.astype(np.intp)
            folds = list(split(np.empty((len(data.y), 0)), strata, data.groups))
        else:
            folds = _as_given(data, cv)
    if not folds or not all(len(train) > 1 and len(test) for train, test in folds):
        raise InputError("Too few samples for cv: each fold needs 2 to train on and 1 to test on.")
    if not data.continuous and any(np.ptp(data.y[train]) == 0 for train, _ in folds):
        raise InputError("A fold has only one class to train on. Use other folds or groups.")
    units = np.arange(len(data.y)) if data.groups is None else data.groups
    if any(np.isin(units[test], units[train]).any() for train, test in folds):
        raise InputError(
            f"cv has a {'sample' if data.groups is None else 'group'} on both sides of a fold, "
            "which would hide the error. Give cv as a number, or use folds that keep them apart."
        )
    return [(np.sort(train), np.sort(test)) for train, test in folds]


def pooled_folds(data: TrainingSet, folds: list[Fold], scoring: Scoring) -> list[list[Fold]]:
    """Group the folds so that each group tests every class, or for survival a comparable pair.

    A score such as AUC or balanced accuracy means something else, or nothing, on fewer classes.
    """
    if data.events is not None:
        keys = [not data.events[test].any() for _, test in folds]
    elif data.continuous or scoring in (None, "accuracy"):
        return [[fold] for fold in folds]
    else:
        rarity = np.bincount(data.y).argsort().argsort()
        keys = [rarity[data.y[test]].min() for _, test in folds]
    tested = np.unique(data.y[np.concatenate([test for _, test in folds])])

    def is_complete(pool: Array) -> bool:
        rows = np.concatenate([folds[place][1] for place in pool])
        if data.events is None:
            return len(np.unique(data.y[rows])) == len(tested)
        return bool((data.y[rows][data.events[rows]] < data.y[rows].max()).any())

    order = np.argsort(keys, kind="stable")
    for count in range(keys.count(min(keys)), 0, -1):
        pools = [order[start::count] for start in range(count)]
        if all(map(is_complete, pools)):
            break
    return [[folds[place] for place in sorted(pool)] for pool in sorted(pools, key=min)]


def most_folds(data: TrainingSet) -> tuple[int, str]:
    """How many folds the data can fill, and what sets that limit."""
    limits = [(len(data.y), f"there are only {counted(len(data.y), 'sample')}")]
    if not data.continuous:
        sizes = np.bincount(data.y)
        rarest = int(np.where(sizes > 0, sizes, len(data.y)).argmin())
        name, size = str(data.classes[rarest]), int(sizes[rarest])
        limits.append((size, f"the class {name!r} has only {counted(size, 'sample')}"))
    if data.groups is not None:
        count = len(np.unique(data.groups))
        limits.append((count, f"the samples form only {counted(count, 'group')}"))
    return min(limits)


@dataclass(frozen=True)
class InTimeOrder:
    """Folds within the training samples of others that run forward. They test the later half."""

    #: The samples that are left out between training and test.
    gap: int

    @classmethod
    def like(cls, folds: list[Fold]) -> Self | None:
        """None unless the folds are cut at several times, and each tests only what comes later."""
        gap = min(int(test[0] - train[-1]) - 1 for train, test in folds)
        return cls(gap) if gap >= 0 and len({train[-1] for train, _ in folds}) > 1 else None

    def split(self, _: Array, outcomes: Array, groups: Array | None) -> Iterator[Fold]:
        start = (len(outcomes) + self.gap) // 2
        if outcomes.dtype.kind != "f":  # Or more or less, so that each class is learnt and tested.
            start = max(start, np.unique(outcomes, return_index=True)[1].max() + 1 + self.gap)
            since_last = np.unique(outcomes[::-1], return_index=True)[1]
            start = min(start, len(outcomes) - 1 - since_last.max())
        for test in np.array_split(np.arange(start, len(outcomes)), _SKLEARN_FOLDS):
            train = np.arange(test[0] - self.gap if len(test) else 0)
            train = train if groups is None else train[~np.isin(groups[train], groups[test])]
            if len(train) > 1 and (np.ptp(outcomes[train]) or not np.ptp(outcomes)):
                yield train, test


def _k_fold(data: TrainingSet, count: int, seed: int | None) -> Splitting:
    most, reason = most_folds(data)
    if count > most:
        remedy = f"Lower cv to {most}" if most > 1 else "Add samples"
        if len(data.classes) > 2 and np.bincount(data.y).min() < count:
            remedy += ", or leave out the rarest classes"
        raise InputError(f"Too few samples for {count} folds: {reason}. {remedy}.")
    stratified = not data.continuous or (data.events is not None and data.events.sum() >= count)
    if data.groups is None:
        kind = splitters.StratifiedKFold if stratified else splitters.KFold
    elif stratified and len(np.unique(data.groups)) > _MOST_FITTED_GROUPS:
        return _RoundRobinGroups(count, seed)
    else:
        kind = splitters.StratifiedGroupKFold if stratified else splitters.GroupKFold
    return kind(count, shuffle=seed is not None, random_state=seed)


@dataclass(frozen=True)
class _RoundRobinGroups:
    """Sort the groups by their rarest class and size, and assign them to folds in snake order."""

    count: int
    seed: int | None

    def split(self, _: Array, classes: Array, groups: Array) -> Iterator[Fold]:
        units = np.unique(groups, return_inverse=True)[1]
        sizes, rarity = np.bincount(units), np.bincount(classes).argsort().argsort()[classes]
        rarest = np.full(len(sizes), rarity.max())
        np.minimum.at(rarest, units, rarity)
        share = np.bincount(units, rarity == rarest[units])
        ties = np.random.default_rng(self.seed or 0).permutation(len(sizes))
        places = np.lexsort((ties, -sizes, -share, rarest)).argsort()[units]
        turn, seat = np.divmod(places, self.count)
        folds = np.where(turn % 2, self.count - 1 - seat, seat)
        return ((np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(self.count))


def _holdout(data: TrainingSet, share: float, seed: int) -> Splitting:
    if not 0 < share < 1:
        raise InputError(f"cv must be a whole number of folds, or a share below 1, not {share}.")
    kind = splitters.ShuffleSplit if data.continuous else splitters.StratifiedShuffleSplit
    if data.groups is not None:
        kind = splitters.GroupShuffleSplit
    return kind(1, test_size=share, random_state=seed)


def _as_given(data: TrainingSet, cv: Splitting) -> list[Fold]:
    """Map the user's folds, which index all samples, to the samples that were kept."""
    places = np.where(data.kept, data.kept.cumsum() - 1, -1)
    try:
        splits = splitters.check_cv(cv).split()
        folds = [(places[np.asarray(train)], places[np.asarray(test)]) for train, test in splits]
    except (IndexError, TypeError) as error:
        raise InputError(
            f"Each fold of cv must be two lists of positions among {len(places):,} samples: {error}"
        ) from error
    return [(train[train >= 0], test[test >= 0]) for train, test in folds]
