"""Long tables, which have a row for each pair of a sample and a feature."""

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.data.names import fold_case
from fastfs.errors import InputError, counted, listing, unknown
from fastfs.io.metadata.column_types import annotation_frame
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables.headings import (
    is_feature_annotation_heading,
    is_feature_id_heading,
    is_label_heading,
    is_numeric_id_heading,
)
from fastfs.io.tables.table import Table

#: What melt and pivot_longer call the column of features.
_MELTED = ("variable", "name", "key", "analyte", "metabolite")
_AS_IT_STANDS = 'To read each row as a sample, set features_in="columns" (--features-in).'


def pivoted(table: Table, request: ReadOptions) -> Dataset | None:
    """The table as samples × features if it is long. `request.key` names the column of values."""
    headings, worded = table.headings, set(table.worded)
    if not table.header or len(headings) > 50:
        return None
    melted = _MELTED if "value" in map(fold_case, headings) else ()
    ids = [c for c, h in enumerate(headings) if h and (c in worded or is_numeric_id_heading(h))]
    ids.sort(key=lambda column: column not in worded)
    across = [
        c for c in ids if is_feature_id_heading(headings[c]) or fold_case(headings[c]) in melted
    ]
    down = [c for c in ids if c not in across and is_numeric_id_heading(headings[c])]
    down = down or [c for c in ids if melted and c not in across]
    if not across or not down:
        return None
    import pandas as pd

    if isinstance(request.feature_names, str):
        across = [table.column_named(request.feature_names, "feature_names")]
    if isinstance(request.sample_names, str):
        down = [table.column_named(request.sample_names, "sample_names")]
    (rows, samples), (columns, features) = map(pd.factorize, table.columns([down[0], across[0]]))
    shape, pair = (len(samples), len(features)), listing([headings[down[0]], headings[across[0]]])
    if min(shape) < 2 or 2 * max(shape) > len(rows):
        return None
    values = [
        c
        for c, h in enumerate(headings)
        if h and c not in ids and not is_feature_annotation_heading(h)
    ]
    if request.key is not None and request.key not in headings:
        raise unknown("key", request.key, [headings[column] for column in values])
    values = values if request.key is None else [headings.index(request.key)]
    values = [c for c in values if fold_case(headings[c]) == "value"] or values
    values = [c for c in values if not is_label_heading(headings[c])] or values
    absent = shape[0] * shape[1] - len(rows)
    if not values or absent > (len(rows) if len(values) > 1 else 100_000_000):
        table.notes.append(f"Each row of {table.origin} is a sample, though {pair} repeat.")
        return None
    if len(np.unique(rows * shape[1] + columns)) < len(rows):
        raise InputError(
            f"{table.origin} is like a long table, but has several rows for some pairs of {pair}. "
            f"If it is one, give each replicate its own name, or average them. {_AS_IT_STANDS}"
        )
    if len(values) > 1:
        raise InputError(
            f"{table.origin} is a long table, with a row for each pair of {pair}. Choose values "
            f"with key= (--key), from {listing(headings[c] for c in values)}. {_AS_IT_STANDS}"
        )
    numbers = table.matrix(table.rows, values).read_whole()[:, 0]
    if absent and numbers.min() == 1 and not (numbers % 1).any():
        raise InputError(
            f"{table.origin} is a long table of counts with no zeros, and no row for "
            f"{counted(absent, 'pair')} of {pair}. Those could be zeros or missing values: add "
            f"their rows, with 0 or with NA. {_AS_IT_STANDS}"
        )
    wide = np.full(shape, np.nan)
    wide[rows, columns] = numbers
    gaps = f"{counted(absent, 'pair')} had no row and became NaN. " if absent else ""
    table.notes.append(
        f"{table.origin} is read as a long table of {headings[values[0]]!r}, with a row for "
        f"each pair of {pair}. {gaps}{_AS_IT_STANDS}"
    )
    others = [c for c, h in enumerate(headings) if h and c not in (*values, *across, down[0])]
    first, cells = np.unique(rows, return_index=True)[1], table.columns(others)
    own = [
        (headings[c], v[first])
        for c, v in zip(others, cells, strict=True)
        if (v[first][rows] == v).all()
    ]
    return Dataset(
        in_memory(wide, table.origin),
        feature_names=features,
        sample_names=samples,
        samples=annotation_frame(own, table.origin),
        origin=table.origin,
    )
