"""`compare=`: several contrasts of one label, each with a name."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any, Literal, TypeAlias

from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.design.arguments import DesignArguments, read_hypothesis
from fastfs.errors import InputError, listing, muted

Compare: TypeAlias = Literal["all", "reference"] | Mapping[Any, Any]
#: All pairs of 20 classes are 190. Each has a model and a table of its own.
_MOST_COMPARISONS = 200


def comparisons(
    dataset: Dataset, arguments: DesignArguments, compare: Compare
) -> dict[Any, DesignArguments]:
    """The arguments of the single call that makes each comparison."""
    named = isinstance(compare, Mapping)
    for other in ("positive", "contrast", "event", "batch", *["reference"] * named):
        if getattr(arguments, other) is not None:
            raise InputError(f"compare does not go with {other}. Give one of them.")
    if isinstance(compare, str) and compare in ("all", "reference"):
        compare = _pairs(dataset, arguments, compare == "all")
    elif (
        not isinstance(compare, Mapping) or not compare or any(c is None for c in compare.values())
    ):
        raise InputError(
            'compare is "all", "reference", or a mapping from a name to a contrast, such as '
            f"{{'drug': 'treated - control'}}, not {compare!r}."
        )
    _refuse_too_many(len(compare), "")
    return {
        name: replace(arguments, contrast=each, reference=None) for name, each in compare.items()
    }


def _pairs(dataset: Dataset, arguments: DesignArguments, every: bool) -> dict[str, dict[Any, int]]:
    """Each class against those before it, or against the reference alone, which comes first."""
    kind = "classes" if arguments.target == "auto" else arguments.target
    with muted():
        label = replace(arguments, reference=None, target=kind)
        target = read_hypothesis(dataset, label, keep_classes=False).target
    if not (classes := list(target.groups)):
        raise InputError(f"compare needs classes, but {target.name} is continuous.")
    if arguments.reference is not None:
        place = Categories(classes, target.codes, target.name).index(arguments.reference)
        classes.insert(0, classes.pop(place))
    elif not every:
        raise InputError(
            f'compare="reference" needs reference (--reference): one of {listing(classes)}.'
        )
    count = len(classes) * (len(classes) - 1) // 2 if every else len(classes) - 1
    _refuse_too_many(count, f" of the {len(classes):,} classes of {target.name}")
    pairs = combinations(classes, 2) if every else ((classes[0], each) for each in classes[1:])
    return {f"{own} vs {other}": {own: 1, other: -1} for other, own in pairs}


def _refuse_too_many(count: int, of: str) -> None:
    if count > _MOST_COMPARISONS:
        raise InputError(
            f"That is {count:,} comparisons{of}, and the most is {_MOST_COMPARISONS}. Name those "
            "that matter, test all classes at once without compare, or use markers to compare "
            "each class with a reference."
        )
