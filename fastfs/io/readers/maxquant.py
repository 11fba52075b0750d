"""MaxQuant's proteinGroups.txt, which has several columns of each kind for every sample."""

import numpy as np

from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.data.scale import Scale, guess_scale
from fastfs.errors import InputError, counted, unknown
from fastfs.io.metadata.column_types import feature_frame
from fastfs.io.metadata.name_matching import in_sample_sheet
from fastfs.io.readers.options import ReadOptions
from fastfs.io.tables.table import Table

#: The first that the file has is read, unless the sample sheet names the columns of another.
_QUANTITIES = ("LFQ intensity ", "Reporter intensity corrected ", "Intensity ", "iBAQ ")
#: The last is of peptides.txt, which is laid out alike.
_NAMES = ("Protein IDs", "Majority protein IDs", "Sequence")
_FLAGS = ("Reverse", "Potential contaminant", "Contaminant", "Only identified by site")
_FACTS = (*_NAMES, "Proteins", "Protein names", "Gene names", "Peptides", "Score")


def is_maxquant(table: Table) -> bool:
    """Users delete columns, so any one that only MaxQuant writes will do."""
    own = ("Peptide counts (all)", "LFQ intensity ", *_FLAGS)
    has_both = all(any(h.startswith(kind) for h in table.headings) for kind in (_QUANTITIES, own))
    return has_both and any(name in table.headings for name in _NAMES)


def intensities(table: Table, request: ReadOptions) -> Dataset:
    """`key="raw"` keeps the zeros and the flagged rows."""
    request.refuse_named_part("sample_names")
    if request.key not in (None, "raw"):
        raise unknown("key", request.key, ["raw"])
    headings = table.headings
    named = np.flatnonzero(in_sample_sheet(headings, request.sample_sheet_ids))
    kinds = ([c for c, h in enumerate(headings) if h.startswith(kind)] for kind in _QUANTITIES)
    samples = next((k for k in kinds if k and set(named) <= set(k)), named.tolist())
    ids = next(headings.index(name) for name in _NAMES if name in headings)
    names_at = table.column_named(request.feature_names, "feature_names", ids)
    facts = [c for c, h in enumerate(headings) if h in _FACTS + _FLAGS and c != names_at]
    rows, notes = table.rows, []
    if request.key is None:
        flagged = (table.columns([c for c, h in enumerate(headings) if h in _FLAGS]) == "+").any(0)
        flagged |= [name.startswith(("REV__", "CON__")) for name in table.column(ids)]
        rows = rows[~flagged]
        if not len(rows):
            raise InputError(f'Every row of {table.origin} is flagged. key="raw" reads them.')
    values = table.matrix(rows, samples, transposed=True).read_whole()
    if request.key is None:
        notes.append(
            f"Read {counted((values == 0).sum(), 'zero')} of {table.origin} as missing, since "
            f"MaxQuant quantified nothing there. Left out {counted(flagged.sum(), 'row')} of "
            "decoys, contaminants and proteins only identified by site. "
            'key="raw" (--key) keeps both.'
        )
        values = np.where(values == 0, np.nan, values)
    # Intensities are whole numbers, but no counts. Perseus saves their logarithms in this form.
    guess = guess_scale(values[np.isfinite(values)])
    return Dataset(
        in_memory(values, table.origin),
        feature_names=table.text(rows, [names_at])[:, 0],
        sample_names=[headings[column] for column in samples],
        features=feature_frame(table, rows, facts),
        notes=notes,
        scale=Scale("linear") if guess and guess.kind in ("counts", "linear") else None,
        origin=table.origin,
    )
