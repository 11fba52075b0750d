"""Estimated counts, summed to genes and corrected for length (Soneson, Love and Robinson 2015).

A gene that switches to a longer isoform gets more reads from as many molecules.
"""

import os
import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fastfs._utils.types import Array, FilePath, Frame
from fastfs.errors import InputError, counted, listing, warn
from fastfs.io.metadata.side_tables import all_cells
from fastfs.io.objects.frames import as_pandas

#: Ensembl's and RefSeq's versions, and the further names that GENCODE puts after a bar.
_SUFFIX = re.compile(r"(?:(?<=\d{5})\.\d+)?(?:\|.*)?$")


def genes_of(transcripts: Array, tx2gene: "FilePath | Frame", encoding: str | None) -> Frame:
    """Each transcript's gene, or NaN, and perhaps its symbol.

    The column that names most transcripts is theirs. Any header is a row that names none.
    """
    if isinstance(tx2gene, str | os.PathLike):
        frame = all_cells(tx2gene, encoding)
    elif isinstance(tx2gene, Mapping | pd.Series):
        frame = pd.Series(tx2gene).reset_index()
    else:
        frame = pd.DataFrame(as_pandas(tx2gene))
    columns = [column.astype("string").fillna("").str.strip() for _, column in frame.items()]
    columns = [column for column in columns if (column != "").any()]
    ours = pd.Index(transcripts).str.replace(_SUFFIX, "", regex=True)
    names = [column.str.replace(_SUFFIX, "", regex=True) for column in columns]
    matches = [ours.isin(each).sum() for each in names]
    if len(columns) < 2 or not max(matches):
        raise InputError(
            f"tx2gene needs a column of transcripts, such as {listing(transcripts, 3)}, and a "
            f"column of their genes. It starts with {listing(frame.head(1).to_numpy().ravel())}."
        )
    columns.pop(own := int(np.argmax(matches)))
    genes = pd.DataFrame(dict(zip(("gene", "symbol"), columns, strict=False))).set_axis(names[own])
    genes = genes[genes.index.isin(ours) & (genes["gene"] != "")]
    if (several := genes.groupby(level=0)["gene"].nunique() > 1).any():
        raise InputError(f"tx2gene has several genes for {listing(several.index[several], 3)}.")
    genes = genes[~genes.index.duplicated()].reindex(ours)
    if len(lacking := transcripts[genes["gene"].isna().to_numpy()]):
        count = counted(len(lacking), "transcript")
        warn(f"Left out {count} that tx2gene lacks, such as {listing(lacking, 3)}.")
    return genes


def summed(values: Array, codes: Array) -> Array:
    """`[sample, gene]`, from `[sample, transcript]` and each transcript's gene or -1."""
    return np.array([np.bincount(codes + 1, row)[1:] for row in values])


def gene_lengths(counts: Array, lengths: Array, codes: Array) -> Array:
    """Of the average molecule. Without reads: the gene's typical one in the other samples."""
    found = summed(counts * (lengths > 0), codes)
    molecules = summed(counts / np.where(lengths > 0, lengths, np.inf), codes)
    logs = np.ma.log(np.ma.divide(found, molecules))
    return np.asarray(np.exp(np.where(logs.mask, logs.mean(axis=0).filled(0), logs)))


def length_scaled(counts: Array, lengths: Array) -> Array:
    """The reads that each feature would have at its mean length. Samples keep their totals."""
    scaled = counts * (lengths.mean(axis=0) / np.where(lengths > 0, lengths, np.inf))
    totals = scaled.sum(axis=1, keepdims=True)
    return np.asarray(scaled * (counts.sum(axis=1, keepdims=True) / np.where(totals, totals, 1)))
