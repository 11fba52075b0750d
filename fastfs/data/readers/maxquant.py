"""MaxQuant's proteinGroups.txt, which has several columns of each kind for every sample."""

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.data.metadata.column_types import feature_frame
from fastfs.data.metadata.name_matching import in_sample_sheet
from fastfs.data.readers.options import ReadOptions
from fastfs.data.tables import column_roles
from fastfs.data.tables.table import Table
from fastfs.errors import counted, warn

#: The first that the file has is read, unless the sample sheet names the columns of another.
_QUANTITIES = ("LFQ intensity ", "Reporter intensity corrected ", "Intensity ", "iBAQ ")
_FLAGS = ("Reverse", "Potential contaminant", "Contaminant", "Only identified by site")
_FACTS = ("Protein IDs", "Majority protein IDs", "Protein names", "Gene names", "Peptides", "Score")


def is_protein_groups(table: Table) -> bool:
    quantified = any(heading.startswith(_QUANTITIES) for heading in table.headings)
    return quantified and {"Protein IDs", "Peptide counts (all)"} <= set(table.headings)


def intensities(table: Table, request: ReadOptions) -> Dataset:
    request.refuse_named_part("sample_names")
    headings, named = (
        table.headings,
        np.flatnonzero(in_sample_sheet(table.headings, request.sample_sheet_ids)),
    )
    kinds = ([c for c, h in enumerate(headings) if h.startswith(kind)] for kind in _QUANTITIES)
    samples = next((k for k in kinds if k and set(named) <= set(k)), named.tolist())
    chosen = request.feature_names if isinstance(request.feature_names, str) else "Protein IDs"
    names_at = column_roles.name_column(table, chosen, "feature", frozenset())
    feature_annotations = [
        c for c, heading in enumerate(headings) if heading in _FACTS + _FLAGS and c != names_at
    ]
    features = feature_frame(table, table.rows, feature_annotations)
    matrix = table.matrix(table.rows, samples, transposed=True)
    zeros = np.count_nonzero(table.numbers(table.rows, samples) == 0)
    flagged = 0 if features is None else features.filter(_FLAGS).eq("+").any(axis=1).sum()
    if zeros or flagged:
        warn(
            f"{table.origin} is read as written, with {counted(zeros, 'zero')} where MaxQuant "
            f"quantified nothing, and {counted(flagged, 'flagged protein')} (decoys and "
            'contaminants). Under a logarithm, undefined="missing" (--undefined missing) makes '
            "the zeros missing. Delete the flagged rows, or drop them with take_features."
        )
    return Dataset(
        matrix,
        feature_names=table.columns([names_at or 0])[0],
        sample_names=[headings[column] for column in samples],
        features=features,
        origin=table.origin,
    )
