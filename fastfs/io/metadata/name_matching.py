"""Matching sample names that R's make.names changed, or that are paths of BAM or CEL files."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.names import fold_case

_FOLDER = re.compile(r"^.*[/\\](?=.*\.(bam|sam|cram)$)|^(.*[/\\].*|\.+)[/\\]|^lfq intensity ")
_ENDING = re.compile(
    r"([._]?aligned\.(sortedbycoord\.)?out|[._]sorted)?\.(bam|sam|cram|cel(\.gz)?)$"
)


def respellings(ours: Iterable[str], theirs: Iterable[str]) -> set[tuple[str, str]]:
    """Pairs of which one can be made from the other. Two that merely look alike are no pair."""
    ours, theirs = set(ours), set(theirs)
    return _derived(ours, theirs) | {(a, b) for b, a in _derived(theirs, ours)}


def in_sample_sheet(names: Collection[str], sample_sheet_ids: frozenset[str]) -> Array:
    """Which of the names a sample sheet has, in some spelling."""
    spare = {fold_case(name) for name in names} - sample_sheet_ids if sample_sheet_ids else set()
    found = sample_sheet_ids | {
        name for name, _ in respellings(spare, sample_sheet_ids if spare else ())
    }
    return np.array([fold_case(name) in found for name in names], bool)


def _derived(longer: set[str], shorter: set[str]) -> set[tuple[str, str]]:
    plain, by_r = defaultdict(list), defaultdict(list)
    for name in shorter:
        plain[fold_case(name)].append(name)
        by_r[_as_r_spells(fold_case(name))].append(name)
    pairs = set[tuple[str, str]]()
    for name in longer - {""}:
        base = _FOLDER.sub("", fold_case(name))
        for form in {fold_case(name), base, _ENDING.sub("", base)} - {""}:
            others = (*plain.get(form, ()), *by_r.get(form, ()), *plain.get(_as_r_spells(form), ()))
            pairs.update((name, other) for other in others if other)
    return pairs


def _as_r_spells(folded: str) -> str:
    """R's make.names."""
    return ("" if re.match(r"[^\W\d_]|\.(?!\d)", folded) else "x") + re.sub(r"[^\w.]", ".", folded)
