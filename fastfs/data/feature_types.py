"""10x Genomics' feature types: antibodies, guides and peaks that lie among the genes."""

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.dataset import Dataset
from fastfs.errors import unknown

GENES = "Gene Expression"


def feature_types(dataset: Dataset) -> Array | None:
    """The 10x feature types, or None unless "Gene Expression" is among them.

    Other tools put biotypes in that column.
    """
    if "feature_type" not in dataset.feature_annotation_names:
        return None
    column = dataset.features["feature_type"].astype(object)
    types: Array = column.where(column.notna(), GENES).to_numpy()
    return types if (column == GENES).any() else None


def gene_mask(dataset: Dataset) -> Array | None:
    """Which features count towards a cell's total. None if all do."""
    types = feature_types(dataset)
    return None if types is None or (types == GENES).all() else np.asarray(types == GENES)


def of_feature_type(dataset: Dataset, wanted: str | None = None) -> Dataset:
    """The features of one type; or with None all of them, and a warning if they are mixed."""
    types = feature_types(dataset)
    names = [] if types is None else list(dict.fromkeys(types))
    if wanted is not None:
        if wanted not in names:
            raise unknown("key", wanted, names)
        return dataset.take_features(types == wanted)
    if len(names) < 2:
        return dataset
    others = ", ".join(f"{np.sum(types == n):,} of {n!r}" for n in names if n != GENES)
    return dataset.with_warning(
        f"{dataset.origin} has features of several kinds, and all are read: beside the genes, "
        f"{others}. Only the genes count towards a cell's total. To read one kind, open it with "
        f"key={GENES!r} (--key), or use take_features with features.feature_type."
    )
