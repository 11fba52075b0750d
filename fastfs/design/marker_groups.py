"""`MarkerGroups`: what `markers` compares one by one. They overlap if labels are lists."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Array, Label, PerSample
from fastfs.data.categories import COLLECTIONS, Categories, holds_lists
from fastfs.data.dataset import Dataset
from fastfs.data.foreign import is_pandas
from fastfs.data.per_sample import per_sample
from fastfs.design.guides import Targets, targets_of
from fastfs.design.target import REST, Target, read_labels, resolve_target
from fastfs.engine.grouping import Grouping
from fastfs.errors import InputError, counted, listing, muted


@dataclass(frozen=True)
class MarkerGroups:
    #: If samples have several labels, its groups are the distinct sets of them.
    target: Target
    labels: list[Label]
    #: The places in `labels` of those that are ranked, and of the reference if it is not the rest.
    chosen: Sequence[int]
    reference_code: int | None = None
    #: If samples have several labels: `[label, set of labels]`, true where the set has the label.
    memberships: Array | None = None
    #: If the labels are the targets of a screen: the guides, and each one's place in `labels`.
    guides: "tuple[MarkerGroups, Array] | None" = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        y: "PerSample | None",
        groups: Any = None,
        reference: Any = None,
        targets: "Targets | None" = None,
    ) -> Self:
        if targets is not None and reference is None:
            raise InputError("targets needs reference: the control guides, or their target.")
        if (lists := label_lists(dataset, y)) is None:
            target, memberships = _single_labels(dataset, y), None
            labels = target.groups
        elif reference is None:
            target, labels, memberships = _label_sets(*lists)
        else:
            raise InputError(
                f"Samples have several labels in {lists[1]}, so each label is compared with the "
                "rest. Leave out reference."
            )
        every = cls(target, labels, (), None, memberships)
        if targets is None:
            return every.choosing(groups, reference)
        return every._by_target(targets_of(target, targets, dataset), groups, reference)

    def choosing(self, groups: Any, reference: Any) -> Self:
        """Rank `groups`, or with None all labels, against `reference`, or with None the rest."""
        controls = [] if reference is None else self._codes(reference)
        if reference is not None and not controls:
            raise InputError("reference is empty. Leave it out to compare with the rest.")
        chosen = list(range(len(self.labels))) if groups is None else self._codes(groups)
        reference_code = None
        if controls:
            self, recode = self._with_one_reference(controls)
            chosen, reference_code = recode[chosen].tolist(), int(recode[controls[0]])
        chosen = [code for code in dict.fromkeys(chosen) if code != reference_code]
        if not chosen:
            raise InputError(
                f"groups names no class to compare. Choose from {listing(self.labels)}, other "
                "than the reference."
            )
        return replace(self, chosen=chosen, reference_code=reference_code)

    def _codes(self, named: Any, labels: Sequence[Label] = ()) -> list[int]:
        """The places of some labels. Text that is no label may be several, with commas."""
        known = Categories([*(labels or self.labels)], self.target.codes, self.target.name)
        exact = {label: code for code, label in enumerate(known.levels)}
        several = isinstance(named, Iterable) and not isinstance(named, str | bytes)
        codes = []
        for each in named if several else [named]:
            try:
                codes.append(exact[each] if each in exact else known.index(each))
            except InputError:
                if not isinstance(each, str) or "," not in each:
                    raise
                codes += self._codes([part for part in each.split(",") if part.strip()], labels)
        return list(dict.fromkeys(codes))

    def _renamed(self, names: Sequence[Label]) -> tuple[Self, Array]:
        """Classes that get one name become one. Also give each one's new place."""
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        recode = np.array([*(places[name] for name in names), -1], np.int32)
        target = replace(self.target.with_codes(recode[self.target.codes]), groups=list(places))
        return replace(self, target=target, labels=target.groups), recode[:-1]

    def _with_one_reference(self, controls: list[int]) -> tuple[Self, Array]:
        if len(controls) == 1:
            return self, np.arange(len(self.labels))
        names = [str(self.labels[code]) for code in controls]
        name = " + ".join(names if len(names) <= 3 else [*names[:2], f"{len(names) - 2:,} more"])
        name += " together" * (name in self.labels)
        pooled = set(controls)
        merged, recode = self._renamed(
            [name if code in pooled else label for code, label in enumerate(self.labels)]
        )
        note = f"The reference is {len(names):,} classes together: {listing(names)}."
        return replace(merged, notes=(*self.notes, note)), recode

    def _by_target(self, genes: list[str | None], groups: Any, reference: Any) -> Self:
        """Pool each target's guides. The reference may name targets, guides or both."""
        names = [str(guide) for guide in self.labels]
        known = list(dict.fromkeys([*filter(None, genes), *names]))
        named = [known[code] for code in self._codes(reference, known)]
        # A guide that is named goes to the reference without the other guides of its target.
        own = [n if g is None or n in named else g for n, g in zip(names, genes, strict=True)]
        pooled = self._renamed(own)[0].choosing(groups, [n for n in named if n in own])
        guides = self.choosing(
            None, [g for g, n in zip(self.labels, own, strict=True) if n in named]
        )
        places = np.empty(len(guides.labels) + 1, np.int64)
        places[guides.target.codes] = pooled.target.codes
        notes = [
            *pooled.notes,
            "Each target pools the cells of its guides. guides_agreeing counts those that differ "
            "from the reference in the same direction on their own, with p < 0.05.",
        ]
        if lone := [n for n, g in zip(names, genes, strict=True) if g is None and n not in named]:
            count = counted(len(lone), "guide")
            notes.append(f"No target for {count}, so each stands alone: {listing(lone, 3)}.")
        return replace(pooled, guides=(guides, places[:-1]), notes=tuple(notes))

    @property
    def reference(self) -> Label:
        return REST if self.reference_code is None else self.labels[self.reference_code]

    def comparison(self, code: int) -> Target:
        """The two groups of one label."""
        if self.memberships is None:
            return self.target.versus(code, self.reference_code)
        recode = np.append(self.memberships[code], -1).astype(np.int32)
        return replace(self.target, _recoding=recode, groups=[REST, self.labels[code]])

    def grouping(self, dataset: Dataset, batch: Sequence[int]) -> Grouping:
        """Compare some labels in one scan. Samples that they do not tell apart count as one."""
        count, memberships = len(batch), None
        if self.memberships is not None:
            memberships, recode = np.unique(self.memberships[batch], axis=1, return_inverse=True)
        else:
            recode = np.full(len(self.target.groups), count if self.reference_code is None else -1)
            recode[batch] = np.arange(count)
            if self.reference_code is not None:
                recode[self.reference_code] = count
        codes = dataset.spread_codes(np.append(recode, -1)[self.target.codes])
        return Grouping(
            codes,
            comparisons=count,
            against_reference=self.reference_code is not None,
            memberships=memberships,
        )


def _single_labels(dataset: Dataset, y: "PerSample | None") -> Target:
    """The classes in a Categorical's own order, if they have one."""
    target = resolve_target(dataset, y, kind="classes", signed=False)
    if any(isinstance(label, float) for label in target.groups) and target.sizes.mean() < 2:
        raise InputError(f"markers needs classes, but {target.name} is continuous. Use rank.")
    with muted():
        found = Categories.of(*read_labels(dataset, y)).in_own_order()
    return replace(target.with_codes(found.codes), groups=found.levels)


def label_lists(dataset: Dataset, y: Any) -> tuple[list[Any], str] | None:
    """Each sample's labels and what to call them, from lists or a table of 0 and 1."""
    shape: Any = getattr(y, "shape", ())
    if len(shape) != 2 or min(shape) < 2:
        with muted():
            several = holds_lists(read_labels(dataset, y)[0])
        if not several:
            return None
        labels, name = read_labels(dataset, y)
        return labels.tolist(), name
    table = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
    if not np.isin(table, (0, 1)).all():
        raise InputError(
            f"y has shape {shape}. Give one value per sample, or for several labels a table "
            "of 0 and 1 with a column for each label."
        )
    names = np.array(y.columns if is_pandas(y, "DataFrame") else range(shape[1]), object)
    lists: Any = np.fromiter((names[row].tolist() for row in table.astype(bool)), object)
    if is_pandas(y, "DataFrame"):
        import pandas as pd

        lists = pd.Series(lists, y.index)
    return per_sample(lists, dataset, "y").tolist(), "y"


def _label_sets(cells: list[Any], name: str) -> tuple[Target, list[Label], Array]:
    """A sample with an empty list is in every label's rest. One with no list is left out."""
    lists = [list(cell) if isinstance(cell, COLLECTIONS) else [cell] for cell in cells]
    found = Categories.of(np.fromiter((item for items in lists for item in items), object), name)
    flat, start = found.codes.tolist(), 0
    sets: dict[frozenset[int], int] = {}
    codes = np.full(len(cells), -1, np.int32)
    for sample, items in enumerate(lists):
        own, start = frozenset(flat[start : start + len(items)]) - {-1}, start + len(items)
        if own or isinstance(cells[sample], COLLECTIONS):
            codes[sample] = sets.setdefault(own, len(sets))
    if len(sets) < 2:
        raise InputError(f"All samples have the same labels in {name}: {listing(found.levels)}.")
    memberships = np.zeros((len(found.levels), len(sets)), bool)
    for own, code in sets.items():
        memberships[list(own), code] = True
    groups: list[Label] = [tuple(found.levels[code] for code in sorted(own)) for own in sets]
    return Target.of(Categories(groups, codes, name)), found.levels, memberships
