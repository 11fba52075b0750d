"""`Target`: what the features are compared against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Array, Label, PerSample
from fastfs.data.categories import Categories, as_numbers, refuse_stray_text
from fastfs.data.dataset import Dataset
from fastfs.data.labels import label_values
from fastfs.data.names import fold_case, label_columns
from fastfs.errors import InputError, counted, listing, unknown, warn

_KINDS = ("auto", "classes", "continuous")
#: Whole numbers are not taken for classes when over this many values have so few samples.
_MANY_VALUES, _FEW_SAMPLES = 20, 5
REST = "rest"


@dataclass(frozen=True)
class Target:
    """What a ranking compared."""

    #: "classes", "continuous", "survival", or "none" where no label is needed.
    kind: str
    #: The annotation's name, or "y".
    name: str
    _codes: Array
    #: The classes. Of two, the second is the positive one.
    groups: list[Label] = field(default_factory=list)
    #: A continuous target's distinct values, ascending.
    levels: Array | None = None
    #: How many samples were left out, by reason.
    omissions: dict[str, int] = field(default_factory=dict)
    #: A lookup from `_codes` to `codes`, so that many one-against-rest targets share one array.
    _recoding: Array | None = None
    #: The contrast or term that is tested, unless that is all differences between the classes.
    hypothesis: str = ""
    #: The reference and the positive class, where the hypothesis is their difference.
    sides: tuple[Label, Label] | None = None
    #: Whether the two groups were chosen with `positive` or `reference`.
    chosen: bool = False
    #: For survival, whether each sample's event was seen. Its time is in `values`.
    events: Array | None = None
    #: The weight of each class, where the hypothesis is one contrast.
    contrast: Mapping[Label, float] = field(default_factory=dict)

    @classmethod
    def of(cls, found: Categories, missing: str = "with no label") -> Self:
        """Classes. `missing` says why a sample without one is left out."""
        count = int(np.count_nonzero(found.codes < 0))
        omissions = {missing: count} if count else {}
        return cls("classes", found.what, found.codes, found.levels, None, omissions)

    @property
    def codes(self) -> Array:
        """For each sample, its place in `groups` (or in `levels`), or -1 if it was left out."""
        return self._codes if self._recoding is None else self._recoding[self._codes]

    def with_codes(self, codes: Array) -> Self:
        return replace(self, _codes=codes, _recoding=None)

    @property
    def positive(self) -> Label:
        return self._sides[1]

    @property
    def reference(self) -> Label:
        return self._sides[0]

    @property
    def _sides(self) -> Sequence[Label]:
        plain = len(self.groups) == 2 and not self.hypothesis
        return self.groups if plain else self.sides or (None, None)

    @property
    def shares(self) -> Array | None:
        """`[reference or positive, class]`: each class's share in its side, if there are two."""
        weights = np.array([self.contrast.get(each, 0.0) for each in self.groups])
        if len(self.groups) == 2 and not self.hypothesis:
            weights = np.array([-1.0, 1.0])
        sides = np.maximum([-weights, weights], 0)
        return sides / sides.sum(axis=1, keepdims=True) if sides.any(axis=1).all() else None

    @property
    def values(self) -> Array | None:
        """A continuous target's value for each sample, or NaN if it was left out."""
        return None if self.levels is None else np.append(self.levels, np.nan)[self.codes]

    @property
    def sizes(self) -> Array:
        codes = self.codes
        return np.bincount(codes[codes >= 0], minlength=len(self.groups))

    @property
    def left_out(self) -> int:
        return sum(self.omissions.values())

    @property
    def omission_notes(self) -> list[str]:
        return [f"Left out {counted(n, 'sample')} {why}." for why, n in self.omissions.items()]

    def describe(self) -> str:
        sizes = self.sizes.tolist()
        samples = counted(sum(sizes), "sample")
        if self.positive is not None:
            other, own = (f"{side} ({sizes[self.groups.index(side)]:,})" for side in self._sides)
            return f"{self.name}: {own} against {other}"
        if self.hypothesis:
            return f"{self.hypothesis} ({samples})"
        if self.events is not None:
            events = counted(int(self.events[self.codes >= 0].sum()), "event")
            return f"survival by {self.name} ({samples}, {events})"
        if self.kind == "none":
            return f"over {samples}"
        if self.kind == "continuous":
            return f"against {self.name} ({samples})"
        return f"across {len(sizes):,} classes of {self.name} ({samples})"

    def versus(self, own: int, other: int | None) -> Self:
        """One class against another, or against the rest."""
        recode = np.full(len(self.groups) + 1, 0 if other is None else -1, np.int32)
        recode[-1], recode[own] = -1, 1
        if other is not None:
            recode[other] = 0
        groups = [REST if other is None else self.groups[other], self.groups[own]]
        return replace(self, _codes=self.codes, _recoding=recode, groups=groups, chosen=True)

    def without(self, samples: Array, reason: str) -> Self:
        """Leave out the samples in a mask. Classes or values that lose all theirs are dropped."""
        count = int(np.count_nonzero(samples & (self.codes >= 0)))
        if not count:
            return self
        codes = np.where(samples, -1, self.codes)
        remaining = np.unique(codes[codes >= 0])
        if len(remaining) < (1 if self.kind == "none" else 2):
            raise InputError(
                f"Nothing is left to compare in {self.name} once {counted(count, 'sample')} "
                f"{reason} are left out."
            )
        renumbered = np.where(codes < 0, -1, np.searchsorted(remaining, codes))
        return replace(
            self.with_codes(renumbered.astype(np.int32)),
            groups=[self.groups[code] for code in remaining] if self.groups else [],
            levels=None if self.levels is None else self.levels[remaining],
            omissions={**self.omissions, reason: self.omissions.get(reason, 0) + count},
        )


def read_labels(dataset: Dataset, y: "PerSample | None") -> tuple[Any, str]:
    """The label of each sample, and what to call it."""
    if y is None and dataset.label is None:
        columns = dataset.annotation_names
        choices = f" The annotations are {listing(columns)}." if columns else ""
        raise InputError(
            f"No label: {dataset.origin} carries none. Give y (--label): one value per sample, "
            f"or the name of a sample annotation.{choices}"
        )
    y = dataset.label if y is None else y
    name = (
        y if isinstance(y, str) else ",".join(label_columns(y, dataset)) or getattr(y, "name", None)
    )
    name = name if isinstance(name, str) else "y"
    return label_values(y, dataset, name), name


def resolve_target(
    dataset: Dataset,
    y: "PerSample | None",
    *,
    kind: str = "auto",
    positive: Label = None,
    reference: Label = None,
    correlating: bool = False,
    signed: bool = True,
    strict: bool = False,
) -> Target:
    """`correlating` says that a correlation was asked for; `signed`, that direction matters.

    With `strict`, classes that may be one misspelt are refused, unless `kind` vouches for them.
    """
    strict = strict and kind == "auto" and reference is None
    if kind not in _KINDS:
        raise unknown("target", kind, _KINDS)
    labels, name = read_labels(dataset, y)
    found = Categories.of(labels, name)
    if len(found.levels) < 2:
        has = f"only the value {listing(found.levels)}" if found.levels else "no values at all"
        raise InputError(f"Ranking needs at least two classes or values, but {name} has {has}.")
    grouping = positive is not None or reference is not None
    if kind == "auto":
        if not grouping:
            refuse_stray_text(found)
        plain = grouping or len(found.levels) == 2 or as_numbers(labels) is None
        kind = "classes" if plain else _guess_kind(found, correlating)
    if kind == "continuous":
        if grouping:
            raise InputError('positive and reference need classes, not target="continuous".')
        return replace(Target.of(found), kind=kind, groups=[], levels=_finite_levels(found))

    _check_spellings(found, strict)
    if len(found.levels) > 2:  # Of two, the one that sorts last is positive in any order.
        found = found.in_own_order()
    target = Target.of(found)
    if grouping:
        return _two_groups(target, found, positive, reference)
    if signed and len(found.levels) == 2 and isinstance(target.positive, str):
        warn(
            f"Taking {target.positive!r} as the positive class, because it sorts after "
            f"{target.reference!r}. Choose with positive= (--positive)."
        )
    return target


def _guess_kind(found: Categories, correlating: bool) -> str:
    if correlating or not all(isinstance(level, int) for level in found.levels):
        return "continuous"
    sizes = np.bincount(found.codes[found.codes >= 0])
    thin = np.count_nonzero(sizes < _FEW_SAMPLES)
    if thin > _MANY_VALUES or (len(sizes) > _MANY_VALUES and sizes.mean() < _FEW_SAMPLES):
        raise InputError(
            f"{found.what} holds {len(sizes):,} different whole numbers, {thin:,} of them with "
            f'under {_FEW_SAMPLES} samples. Say what they are: target="continuous" for a '
            'measurement such as age, or target="classes" (--target).'
        )
    return "classes"


def _finite_levels(found: Categories) -> Array:
    text = [level for level in found.levels if not isinstance(level, int | float)]
    if text:
        raise InputError(
            f"A continuous target must be numbers, but {found.what} has {listing(text, 3)}."
        )
    levels = np.array(found.levels, np.float64)
    if not np.isfinite(levels).all():
        raise InputError(f"{found.what} has infinite values. Set them to NaN to leave them out.")
    return levels


def _check_spellings(found: Categories, strict: bool) -> None:
    spellings: dict[str, list[str]] = {}
    for level in found.levels:
        if isinstance(level, str):
            spellings.setdefault(fold_case(level), []).append(level)
    alike = [level for group in spellings.values() if len(group) > 1 for level in group]
    if alike and strict and len(spellings) > 1:  # In AA, Aa and aa the case is the meaning.
        raise InputError(
            f"These classes of {found.what} differ only in letter case or spaces: "
            f"{listing(alike)}. If they are one class, spell them alike. If they differ, say "
            'target="classes" (--target).'
        )
    if alike:
        warn(
            f"These classes of {found.what} differ only in letter case or spaces, and are kept "
            f"apart: {listing(alike)}."
        )


def _two_groups(target: Target, found: Categories, positive: Label, reference: Label) -> Target:
    count = len(found.levels)
    if positive is None and count > 2:
        raise InputError(
            f"reference alone needs two classes, but {found.what} has {listing(found.levels)}. "
            "Give positive too, or use markers to compare each class with the reference."
        )
    own = 1 - found.index(reference) if positive is None else found.index(positive)
    other = 1 - own if reference is None and count == 2 else None
    if reference is not None:
        other = found.index(reference)
    if own == other:
        raise InputError(f"positive and reference are both {found.levels[own]!r}.")
    return target.versus(own, other)
