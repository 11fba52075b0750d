"""What filtering and imputing leave on a dataset, kept in a file as sample annotations."""

import numpy as np

from fastfs.data.dataset import Dataset

_SIZES, _WARNINGS = "fastfs_library_size", "fastfs_warnings"


def with_history_as_annotations(dataset: Dataset) -> Dataset:
    import pandas as pd

    columns = pd.DataFrame(index=range(dataset.shape[0]))
    if dataset.library_sizes is not None or _SIZES in dataset.annotation_names:
        columns[_SIZES] = np.nan if dataset.library_sizes is None else dataset.library_sizes
    if dataset.pvalue_warnings:
        columns[_WARNINGS] = "\n".join(dataset.pvalue_warnings)
    return dataset.with_annotations(columns) if columns.shape[1] else dataset


def with_history_restored(dataset: Dataset) -> Dataset:
    """For a dataset that has just been read from a file."""
    if _WARNINGS in dataset.annotation_names:
        texts = dataset.annotation(_WARNINGS).dropna().unique()
        dataset.pvalue_warnings = tuple(line for text in texts for line in str(text).split("\n"))
    if _SIZES in dataset.annotation_names:
        sizes = dataset.annotation(_SIZES)
        if sizes.dtype.kind == "f" and sizes.notna().all():
            return dataset.with_library_sizes(sizes.to_numpy())
    return dataset
