"""`convert`: any input as an .h5ad file that ranks fast."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from fastfs._utils.files import refuse_overwrite, replacing
from fastfs._utils.types import Data, FilePath, PerSample
from fastfs.data.dataset import Dataset
from fastfs.data.labels import label_values
from fastfs.data.names import label_columns
from fastfs.engine.maps import map_columns
from fastfs.engine.plan import Cost, value_bytes
from fastfs.engine.resources import Resources
from fastfs.engine.scan import smallest_column_bytes
from fastfs.errors import InputError, unknown
from fastfs.io.hdf5.writing import write_h5ad
from fastfs.io.inputs import opened
from fastfs.io.metadata.history import with_history_as_annotations

#: A dense chunk holds about this many cells, and is at least this many features wide if they fit.
_CHUNK_CELLS, _NARROWEST = 1 << 16, 16
#: Blocks wait for the writer while the next are read, so reading gets a part of the budget.
_READING_SHARE = 0.4


def convert(
    source: Data,
    destination: FilePath,
    *,
    y: "PerSample | None" = None,
    compression: Literal["gzip"] | None = None,
    threads: int | None = None,
    memory: str | float = "1GB",
    progress: bool = False,
) -> Path:
    """Stream a matrix, its names and its sample annotations into an .h5ad file.

    Sparse data becomes CSC, and dense data chunks of a few whole features, so that every score
    reads the file once. The destination is replaced only when the new file is whole. It keeps
    a dataset's `library_sizes` and its warnings about p-values, as annotations that `open` reads.

    Parameters
    ----------
    source : array, sparse matrix, DataFrame, AnnData, path or Dataset
        Anything that `rank` takes as data, views and transformed datasets too.
    destination : str or path-like
        The file to write, ending in .h5ad.
    y : array-like or str, optional
        The label that `rank` will use by default: an annotation's name, or one value per sample,
        which is stored as "label". By default the label that the source carries.
    compression : {"gzip"}, optional
        Makes a file that is smaller, and slower to rank.
    threads : int, optional
        By default one per core.
    memory : str or int
        The budget for working memory.
    progress : bool
        Whether long scans show a bar.

    Returns
    -------
    Path
        The destination.

    Examples
    --------
    >>> import fastfs, numpy as np
    >>> path = fastfs.convert(np.eye(4), "study.h5ad", y=[0, 0, 1, 1])
    >>> with fastfs.open(path) as data:
    ...     data.shape
    (4, 4)
    """
    resources = Resources.of(threads, memory, progress)
    if compression not in (None, "gzip"):
        raise unknown("compression", compression, ["gzip"])
    refuse_overwrite(destination, source if isinstance(source, str | os.PathLike) else None)
    if Path(destination).suffix.lower() != ".h5ad":
        raise InputError(f"convert writes .h5ad files: give {destination} that suffix.")
    with opened(source, y, memory=resources.memory // 2) as dataset:
        refuse_overwrite(destination, *_files_behind(source, dataset))
        dataset, label = _labelled(dataset, dataset.label if y is None else y)
        matrix = dataset.matrix
        cost = Cost(per_value=value_bytes(matrix), per_feature=8)
        with_selection = replace(cost, per_value=2 * cost.per_value)
        resources.require(
            smallest_column_bytes(matrix, with_selection) / _READING_SHARE + 3,
            "convert this layout",
        )
        dataset = with_history_as_annotations(dataset)
        reading = replace(resources, memory=int(resources.memory * _READING_SHARE))
        blocks = map_columns(dataset, lambda block, *_: block, reading, cost, "Converting")
        chunk = _chunk_shape(dataset, resources.memory / 10)
        with replacing(destination) as draft:
            values = (block for _, _, block in blocks)
            write_h5ad(draft, dataset, values, label=label, chunk=chunk, compression=compression)
    return Path(destination)


def _files_behind(source: Data, dataset: Dataset) -> Iterator[FilePath | None]:
    """The files that an object or an open dataset reads from."""
    yield getattr(source, "__dict__", {}).get("filename")  # A memory-mapped array.
    yield dataset.origin
    yield from dataset.joined_paths
    pending: list[Any] = [dataset.matrix]
    while pending:
        matrix = pending.pop()
        if isinstance(path := getattr(matrix, "path", None), Path):
            yield path
        pending += [matrix.source] if hasattr(matrix, "source") else getattr(matrix, "parts", [])


def _labelled(dataset: Dataset, y: "PerSample | None") -> tuple[Dataset, str | None]:
    """The dataset with the label among its annotations, and the name of that column."""
    if y is None:
        return dataset, None
    values = label_values(y, dataset)
    if label_columns(y, dataset):
        return dataset.with_annotations(values.to_frame()), values.name
    if isinstance(y, str) and hasattr(values, "name"):
        return dataset, str(values.name)
    name = y.rpartition("/")[2] if isinstance(y, str) else "label"
    return dataset.with_annotations(pd.DataFrame({name: values})), name


def _chunk_shape(dataset: Dataset, budget: float) -> tuple[int, int]:
    """A band of chunks, from the first sample to the last, must fit in `budget` bytes."""
    n_samples, n_features = dataset.shape
    fitting = max(1, int(budget // (n_samples * dataset.matrix.dtype.itemsize)))
    wide = min(n_features, max(_NARROWEST, _CHUNK_CELLS // n_samples), fitting)
    # Edge chunks take the room of whole ones, so the chunks are cut to equal sizes.
    down, across = -(-n_samples * wide // (2 * _CHUNK_CELLS)), -(-n_features // wide)
    return -(-n_samples // down), -(-n_features // across)
