"""What the entries of an AnnData mean, whether it is an object or stored."""

import math
from collections.abc import Container, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fastfs._utils.types import Frame, Names
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import Matrix
from fastfs.data.scale import COUNTS, WORDS, Scale, guess_scale, sample_values

#: The entry of `uns` in which `convert` notes which annotation is the label.
LABEL_KEY = "fastfs_label"
#: The entry by which `convert` notes that whole numbers in X are no sequencing counts.
AS_GIVEN_KEY = "fastfs_as_given"
#: The entry by which it notes that they are counts of words.
WORDS_KEY = "fastfs_words"
#: Fewer features are no library of genes.
_FEWEST_GENES = 20
#: So many stored values of a sparse matrix are looked at.
_STORED_VALUES = 20_000
#: What scanpy, CELLxGENE, 10x, loom, GCTX and ARCHS4 call a column, by the name that it has here.
_SYNONYMS = {
    "symbol": (
        *("gene_symbols", "gene_symbol", "Symbol", "SYMBOL", "feature_name", "gene_name"),
        *("gene_names", "Gene", "pr_gene_symbol"),
    ),
    "feature_type": ("feature_types",),
}
#: No typical gene has more. Intensities do, and are often whole numbers.
_MOST_READS = 1e6


def with_standard_columns(features: Frame) -> Frame:
    """Feature annotations with a copy of the symbols and the types under their names here."""
    if features is None:
        return None
    for name, synonyms in _SYNONYMS.items():
        found = [column for column in synonyms if column in features.columns]
        if found and name not in features.columns:
            features = features.assign(**{name: features[found[0]]})
    return features


def with_shared_annotations(modality: Dataset, names: Names, obs: Frame) -> Dataset:
    """Join the `obs` of a MuData to one modality, by the `names` that it has for its samples."""
    shared = obs.drop(columns=modality.annotation_names, errors="ignore")
    if list(shared.index) != list(names):
        shared = shared[~shared.index.duplicated(keep=False)].reindex(names)
    return modality.with_annotations(shared)


def counts_if_whole(matrix: Matrix) -> Scale | None:
    """The scale of a matrix in a format for sequencing data, if its values can be counts."""
    if matrix.shape[1] < _FEWEST_GENES:
        return None
    if matrix.offsets is None:
        values = sample_values(matrix)
        cells = values.size
    else:  # The first cells or genes may be empty.
        lines = min(int(matrix.offsets.searchsorted(_STORED_VALUES)), len(matrix.offsets) - 1)
        part = (lines, matrix.shape[1]) if matrix.by_rows else (matrix.shape[0], lines)
        values, cells = matrix.read(slice(0, part[0]), slice(0, part[1])).data, part[0] * part[1]
        values = values[np.isfinite(values)]
    if not values.any() or values.min() < 0 or (values != np.round(values)).any():
        return None
    if np.median(values[values > 0]) > _MOST_READS:
        return None
    # Counts that are so often above zero would also be above two: these are genotypes or flags.
    return None if values.max() <= 2 and np.count_nonzero(values) > cells / 5 else COUNTS


def is_scaled(matrix: Matrix) -> bool:
    """Whether the values lie about zero, as after scanpy's `scale` or `regress_out`."""
    values = sample_values(matrix)
    return bool(values.size and values.min() < 0 and abs(values.mean()) < values.std() / 2)


def scale_of(
    matrix: Matrix, source: str | None, log1p: Mapping[str, Any] | None, uns: Container[str]
) -> Scale | None:
    """The scale of a matrix of an AnnData. `log1p` is that entry of its `uns`."""
    if source is None or source.startswith("obsm/"):
        return None
    scale = None if log1p is None else _scale_after_log1p(log1p.get("base"), matrix, source)
    if WORDS_KEY in uns and source == "X" and not (sample_values(matrix) % 1).any():
        return WORDS
    return scale or (None if AS_GIVEN_KEY in uns and source == "X" else counts_if_whole(matrix))


def _scale_after_log1p(base: Any, matrix: Matrix, source: str | None) -> Scale | None:
    """The scale of a matrix, in an AnnData that has `uns["log1p"]` with this base or None.

    The entry stays when X is scaled afterwards or set back to counts, and is written when only
    a layer is logged. So it is believed only if the values agree. Of a layer it is asked only
    for a base that is not the usual one, as scanpy does.
    """
    if source not in ("X", "raw") and not isinstance(base, Real):
        return None
    values = sample_values(matrix)
    if values.size and values.min() < 0:
        return Scale("scaled", guessed=source != "X")
    guess = guess_scale(values)
    if values.any() and (guess is None or guess.kind != "log"):
        return None
    logged = Scale("log", float(base) if isinstance(base, Real) and float(base) > 1 else math.e)
    return replace(logged, guessed=source != "X")
