"""The target of each guide of a screen."""

import os
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from fastfs._utils.types import FilePath, Frame
from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.data.foreign import is_pandas
from fastfs.data.names import fold_case
from fastfs.design.target import Target
from fastfs.errors import InputError, listing

Targets: TypeAlias = "Mapping[object, object] | FilePath | Frame"
#: What libraries call the column of targets, the likeliest first.
_HEADINGS = ("target", "targetgenename", "targetgenesymbol", "targetgene", "gene", "genesymbol")


def targets_of(guides: Target, targets: Targets, dataset: Dataset) -> list[str | None]:
    """For each class, its target, or None if it has none."""
    found: dict[str, set[str]] = {str(guide).strip(): set() for guide in guides.groups}
    for guide, target in _pairs(guides, targets, dataset):
        if guide in found and target:
            found[guide].add(target)
    if several := [guide for guide, own in found.items() if len(own) > 1]:
        raise InputError(f"targets has several targets for the guides {listing(several, 3)}.")
    if not any(found.values()):
        raise InputError(f"targets has no target for any guide, such as {listing(found, 3)}.")
    return [next(iter(found[str(guide).strip()]), None) for guide in guides.groups]


def _pairs(guides: Target, targets: Targets, dataset: Dataset) -> set[tuple[str, str]]:
    import pandas as pd

    from fastfs.io.metadata.side_tables import all_cells
    from fastfs.io.objects.frames import as_pandas

    names = [str(guide).strip() for guide in guides.groups]
    if isinstance(targets, str) and (targets in dataset.annotation_names or "." not in targets):
        genes = Categories.of(dataset.annotation(targets), targets)
        codes = np.unique([guides.codes, genes.codes], axis=1).T
        return {(names[a], str(genes.levels[b])) for a, b in codes if min(a, b) >= 0}
    if isinstance(targets, str | os.PathLike):
        frame = all_cells(targets)  # Any header is a row that names no guide.
        frame.columns = frame.iloc[0] if len(frame) else frame.columns
    elif isinstance(targets, Mapping) or is_pandas(targets, "Series"):
        frame = pd.DataFrame(list(targets.items()))
    elif is_pandas(frame := as_pandas(targets), "DataFrame"):
        if frame.index.isin(names).any():
            frame = frame.reset_index(allow_duplicates=True)
    else:
        raise InputError("targets must be a mapping, a table, its path, or an annotation's name.")
    columns = [column.astype("string").fillna("").str.strip() for _, column in frame.items()]
    if not any(matches := [len(set(names).intersection(column)) for column in columns]):
        return set()
    own = columns.pop(int(np.argmax(matches)))
    headed = {"".join(filter(str.isalpha, fold_case(str(each.name)))): each for each in columns}
    columns = [headed[heading] for heading in _HEADINGS if heading in headed][:1] or columns
    if len(columns) != 1:
        raise InputError(
            "targets needs a column of guides and one of their targets. Among more columns, head "
            f"that one 'target' or 'gene'. It has {listing(frame.columns)}."
        )
    return set(zip(own, columns[0], strict=True))
