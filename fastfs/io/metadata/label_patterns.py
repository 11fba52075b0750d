"""Labels that are only a part of a sample's name or title."""

import re

from fastfs.data.dataset import Dataset
from fastfs.errors import InputError, counted, listing, warn
from fastfs.io.metadata.column_types import annotation_frame


def with_matched_labels(dataset: Dataset, pattern: str, column: str | None) -> Dataset:
    """Each named group becomes an annotation. Without any, the group or the match is "label"."""
    try:
        compiled = re.compile(pattern)
    except (re.error, TypeError) as error:
        raise InputError(
            f"label_pattern {pattern!r} is not a regular expression: {error}."
        ) from error
    if compiled.groups > 1 and not compiled.groupindex:
        raise InputError(
            "Name the groups of label_pattern, as in (?P<genotype>wt|ko), or keep one."
        )
    texts = dataset.sample_names if column is None else dataset.annotation(column).astype(object)
    where = "the sample names" if column is None else repr(column)
    matches = [None if t is None or t != t else compiled.search(str(t)) for t in texts]
    lacking = [text for text, match in zip(texts, matches, strict=True) if not match]
    if len(lacking) == len(matches):
        raise InputError(
            f"label_pattern {pattern!r} matches none of {where}: {listing(lacking, 3)}. To search "
            'an annotation such as "title", name it with label_from= (--label-from).'
        )
    if lacking:
        warn(
            f"label_pattern {pattern!r} leaves {counted(len(lacking), 'sample')} without a label: "
            f"{listing(lacking, 3)}. Widen it if they should have one."
        )
    groups = compiled.groupindex or {"label": compiled.groups}
    cells = ((name, [(m and m[group]) or "" for m in matches]) for name, group in groups.items())
    labelled = dataset.with_annotations(annotation_frame(cells, where))
    labelled.label = next(iter(groups))
    return labelled
