"""Which of a ranking's features each gene set has."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from fastfs._utils.types import FilePath
from fastfs.errors import InputError, counted, listing, warn
from fastfs.io.gmt import read_gmt
from fastfs.ranking.result import Ranking

Sets: TypeAlias = FilePath | Mapping[str, Iterable[object]]

#: With a smaller share of the sets' genes in the data, the two may be of different species.
_FEW_MATCHES = 0.1


def read_sets(sets: Sets) -> dict[str, set[str]]:
    if isinstance(sets, str | os.PathLike):
        return read_gmt(sets)
    if not isinstance(sets, Mapping) or not sets:
        raise InputError("sets must be a GMT file, or a mapping from each set's name to its genes.")
    for name, genes in sets.items():
        if isinstance(genes, str | bytes) or not isinstance(genes, Iterable):
            raise InputError(f"The set {name!r} must be a list of genes, not {genes!r}.")
    return {name: set(map(str, genes)) for name, genes in sets.items()}


def membership(sets: dict[str, set[str]], ranking: Ranking) -> csr_array:
    """`[set, feature]`, with 1 where the set lists the feature's name or its symbol."""
    spellings = [ranking.names, *([] if ranking.symbols is None else [ranking.symbols])]
    places = defaultdict(list)
    for names in spellings:
        for place, name in enumerate(names):
            places[str(name)].append(place)
    listed = set[str]().union(*sets.values()) - {""}
    known = listed & places.keys()
    if len(known) <= _FEW_MATCHES * len(listed):
        ours = listing((name for names in spellings for name in names[:2]), 4)
        why = (
            f"The sets have {listing(sorted(listed - known), 3)}; the data has {ours}. Genes are "
            "matched by name, or by the feature annotation symbol (--features)."
        )
        if not known:
            raise InputError(f"No gene of the sets is in the data. {why}")
        warn(f"The data has only {len(known):,} of the sets' {counted(len(listed), 'gene')}. {why}")
    rows = [
        sorted({at for gene in genes & known for at in places[gene]}) for genes in sets.values()
    ]
    bounds = np.cumsum([0, *map(len, rows)])
    features = np.array([place for row in rows for place in row])
    return csr_array((np.ones(len(features)), features, bounds), (len(rows), len(ranking.names)))
