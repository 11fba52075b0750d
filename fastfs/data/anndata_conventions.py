"""What the entries of an AnnData mean, whether it is an object or stored."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

from fastfs.data.matrix import Matrix
from fastfs.data.scale import Scale, guess_scale, sample_values

#: The entry of `uns` in which `convert` notes which annotation is the label.
LABEL_KEY = "fastfs_label"
#: What scanpy, CELLxGENE, 10x, loom, GCTX and ARCHS4 call a column, by the name that it has here.
_SYNONYMS = {
    "symbol": (
        *("gene_symbols", "gene_symbol", "Symbol", "SYMBOL", "feature_name", "gene_name"),
        *("gene_names", "Gene", "pr_gene_symbol"),
    ),
    "feature_type": ("feature_types",),
}


def with_standard_columns(features: Any) -> Any:
    """Feature annotations with a copy of the symbols and the types under their names here."""
    if features is None:
        return None
    for name, synonyms in _SYNONYMS.items():
        found = [column for column in synonyms if column in features.columns]
        if found and name not in features.columns:
            features = features.assign(**{name: features[found[0]]})
    return features


def scale_after_log1p(base: Any, matrix: Matrix, source: str | None) -> Scale | None:
    """The scale of X or raw, in an AnnData that has `uns["log1p"]` with this base or None.

    The entry stays when X is scaled afterwards or set back to counts, and is written when only
    a layer is logged. So it is believed only if the values agree.
    """
    if source not in ("X", "raw"):
        return None
    values = sample_values(matrix)
    if values.size and values.min() < 0:
        return Scale("scaled", guessed=source != "X")
    guess = guess_scale(values)
    if values.any() and (guess is None or guess.kind != "log"):
        return None
    logged = Scale("log", float(base) if isinstance(base, Real) and float(base) > 1 else math.e)
    return replace(logged, guessed=source != "X")
