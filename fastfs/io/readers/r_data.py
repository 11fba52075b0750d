"""R's .rds and .RData files: matrices, data frames, dgCMatrix, and lists of them."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.errors import InputError, listing, optional_import, unknown
from fastfs.io.damage import reading
from fastfs.io.metadata.column_types import with_symbol
from fastfs.io.metadata.name_matching import in_sample_sheet
from fastfs.io.readers.options import ReadOptions
from fastfs.io.readers.streams import open_bytes
from fastfs.io.tables.orientation import from_table
from fastfs.io.tables.typed_tables import frame_table


def read_r(request: ReadOptions) -> Dataset:
    """The matrix is `key` or the only one. Vectors and frames beside it annotate the samples."""
    objects = dict(_named(_load(request), ""))
    key = _chosen(objects, request)
    found = objects.pop(key)
    if isinstance(found, pd.DataFrame):
        return from_table(
            frame_table(_plain(found), request, request.origin), replace(request, key=None)
        )
    request.refuse_named_part()
    values, names = _matrix(found)
    beside = {
        n.rpartition("$")[2]: v
        for n, v in objects.items()
        if n.rpartition("$")[0] == key.rpartition("$")[0]
    }
    lengths = {len(v) for n, v in beside.items() if n in ("y", "samples", "targets")}
    down, across = (in_sample_sheet(axis or (), request.sample_sheet_ids).sum() for axis in names)
    by_length = values.shape[1] in lengths and values.shape[0] not in lengths
    if request.features_in == "rows" or (not request.features_in and (across > down or by_length)):
        values, names = values.T, names[::-1]
    columns: dict[str, Any] = {}
    for name, value in beside.items():
        if isinstance(value, pd.DataFrame) and list(map(str, value.index)) == names[0]:
            columns |= {str(heading): column.array for heading, column in value.items()}
        elif np.ndim(value) == 1 and len(value) == values.shape[0]:
            columns[name] = value if isinstance(value, pd.Categorical) else _with_nan(value)
    genes = beside.get("genes")
    annotated = isinstance(genes, pd.DataFrame) and len(genes) == values.shape[1]
    return Dataset(
        in_memory(values, request.origin),
        sample_names=names[0],
        feature_names=names[1],
        samples=pd.DataFrame(columns),
        features=with_symbol(_plain(genes)) if annotated else None,
        label="y" if "y" in columns else None,
        origin=request.origin,
    )


def _load(request: ReadOptions) -> Any:
    rdata = optional_import("rdata", "formats")
    with reading(request.path, "an R file"), open_bytes(request.path) as file:
        data = file.read()
        # rdata remarks on each class that it leaves as a list, and has no switch for that.
        with warnings.catch_warnings(action="ignore"):
            parsed = rdata.parser.parse_data(
                data, extension=".rda" if data[:2] == b"RD" else ".rds"
            )
            return rdata.conversion.convert(parsed, default_encoding=request.encoding or "utf-8")


def _named(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The members of nested lists, named as in R: "alon$x"."""
    if hasattr(value, ".Data") and hasattr(value, "names"):  # A DGEList or an EList.
        value = dict(zip(value.names, getattr(value, ".Data"), strict=False))
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _named(member, f"{name}${key}" if name else str(key))
    elif hasattr(value, "shape") or hasattr(value, "Dim"):
        yield name, value


def _chosen(objects: dict[str, Any], request: ReadOptions) -> str:
    frames = [name for name, value in objects.items() if isinstance(value, pd.DataFrame)]
    matrices = [
        name
        for name, value in objects.items()
        if name not in frames
        if hasattr(value, "p") or (np.ndim(value) == 2 and value.dtype.kind in "biuf")
    ]
    choices = matrices + frames
    if request.key is not None:
        found = [name for name in choices if request.key in (name, name.rpartition("$")[2])]
        if len(found) != 1 and request.key not in choices:
            raise unknown(f"matrix of {request.path}", request.key, choices)
        return request.key if request.key in choices else found[0]
    if not choices:
        raise InputError(
            f"{request.path} holds no matrix or data frame. From a Bioconductor or Seurat object, "
            'save the matrix alone in R, as with saveRDS(assay(x), "matrix.rds") or exprs(x).'
        )
    if len(matrices or frames) > 1:
        raise InputError(
            f"Choose a matrix of {request.path} with key= (--key): {listing(choices)}."
        )
    return choices[0]


def _matrix(found: Any) -> tuple[Any, list[list[str] | None]]:
    """The values, and the names of the rows and of the columns."""
    if hasattr(found, "Dim"):
        from scipy import sparse

        with reading("the R object", "a dgCMatrix"):
            if getattr(found, "class")[0] != "dgCMatrix":
                raise InputError(
                    'Save the sparse matrix with as(as(x, "generalMatrix"), "CsparseMatrix").'
                )
            values = sparse.csc_array((found.x, found.i, found.p), tuple(found.Dim))
        names = list(
            found.Dimnames.values() if isinstance(found.Dimnames, dict) else found.Dimnames
        )
    elif hasattr(found, "coords"):
        values = _with_nan(found.data)
        names = [found.coords[axis].data if axis in found.coords else None for axis in found.dims]
    else:
        values, names = _with_nan(found), [None, None]
    return values, [None if axis is None else list(map(str, axis)) for axis in names]


def _with_nan(values: Any) -> Any:
    """R's missing integers and logicals come masked."""
    masked = np.ma.isMaskedArray(values) and values.dtype.kind in "biuf"
    return values.astype(float).filled(np.nan) if masked else np.asarray(values)


def _plain(frame: Any) -> Any:
    """Without the numbers from 1 that R gives rows that have no names."""
    numbered = (
        list(frame.index[:3]) == [1, 2, 3][: len(frame)] and frame.index.is_monotonic_increasing
    )
    return (frame.reset_index(drop=True) if numbered else frame).rename(columns=str)
