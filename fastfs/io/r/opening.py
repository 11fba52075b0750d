"""Choosing the matrix, data frame or assay of an R file, as a `Dataset`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import pandas as pd

from fastfs._utils.types import Annotation
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import in_memory
from fastfs.errors import InputError, listing, unknown
from fastfs.io.damage import reading
from fastfs.io.metadata.column_types import with_symbol
from fastfs.io.metadata.name_matching import in_sample_sheet
from fastfs.io.r.experiments import assays_of
from fastfs.io.r.frames import as_frame, as_vector, is_frame
from fastfs.io.r.matrices import as_matrix, is_matrix
from fastfs.io.r.objects import RObject, descendants, load
from fastfs.io.readers.options import ReadOptions, transposed_dataset
from fastfs.io.tables.orientation import from_table
from fastfs.io.tables.typed_tables import frame_table


def read_r(request: ReadOptions) -> Dataset:
    """Read `key`, or else the only matrix or experiment, or else the only data frame."""
    with reading(request.path, "an R file"):
        objects = dict(descendants(load(request.path, request.encoding)))
        readers: dict[str, Callable[[], Dataset]] = {}
        defaults: list[str] = []
        owners: dict[str, str] = {}
        for name, value in objects.items():
            if assays := assays_of(value, request.origin):
                keys = {f"{name}${assay}".lstrip("$"): read for assay, read in assays.items()}
                readers |= {key: partial(_assay, key, read, request) for key, read in keys.items()}
                defaults.append(next(iter(keys)))
            elif is_frame(value):
                readers[name] = partial(_frame, value, request)
            elif is_matrix(value):
                readers[name] = partial(_matrix, name, objects, request)
                defaults.append(name)
            owners |= dict.fromkeys(list(readers)[len(owners) :], name)
        if not readers:
            kinds = dict.fromkeys(kind for value in objects.values() for kind in value.classes[:1])
            raise InputError(
                f"{request.path} holds no matrix, data frame or experiment that fastfs reads"
                f"{f', only {listing(kinds)}' if kinds else ''}. Save the matrix alone in R, as "
                'with saveRDS(as.matrix(x), "matrix.rds").'
            )
        return readers[_chosen(owners, defaults, request)]()


def _chosen(keys: dict[str, str], defaults: list[str], request: ReadOptions) -> str:
    """`keys` has the name of the object that each belongs to."""
    if request.key is None:
        if len(defaults or keys) > 1:
            raise InputError(
                f"Choose a matrix of {request.path} with key= (--key): {listing(keys)}."
            )
        return next(iter(defaults or keys))
    # Any run of a key's parts will do, such as "RNA" or "counts", if it leaves one object.
    wanted = str(request.key)
    found = [key for key in keys if f"${wanted}$" in f"${key}$"]
    if wanted not in found and len({keys[key] for key in found}) != 1:
        raise unknown(f"matrix of {request.path}", request.key, found or keys)
    return wanted if wanted in found else found[0]


def _assay(key: str, read: Callable[[], Dataset], request: ReadOptions) -> Dataset:
    request.refuse_named_part("sample_names")
    dataset = read()
    if isinstance(column := request.feature_names, str):
        if column not in dataset.feature_annotation_names:
            raise unknown("column for feature_names", column, dataset.feature_annotation_names)
        dataset = dataset.with_names(dataset.features[column].to_numpy(), None)
    dataset.notes += (f"Read the assay {key!r} of {request.origin}. key= (--key) reads another.",)
    return transposed_dataset(dataset) if request.features_in == "columns" else dataset


def _frame(value: RObject, request: ReadOptions) -> Dataset:
    table = frame_table(as_frame(value, request.origin), request, request.origin)
    return from_table(table, replace(request, key=None))


def _matrix(key: str, objects: dict[str, RObject], request: ReadOptions) -> Dataset:
    """Vectors and frames in the same list annotate the samples."""
    request.refuse_named_part()
    values, *names = as_matrix(objects[key], request.origin)
    frames, vectors = {}, {}
    for path, value in objects.items():
        folder, _, name = path.rpartition("$")
        if folder != key.rpartition("$")[0] or is_matrix(value):
            continue
        if is_frame(value):
            frames[name] = as_frame(value, request.origin)
        elif (vector := as_vector(value)) is not None:
            vectors[name] = vector
    lengths = {len(v) for n, v in (frames | vectors).items() if n in ("y", "samples", "targets")}
    down, across = (in_sample_sheet(axis or (), request.sample_sheet_ids).sum() for axis in names)
    by_length = values.shape[1] in lengths and values.shape[0] not in lengths
    if request.features_in == "rows" or (not request.features_in and (across > down or by_length)):
        values, names = values.T, names[::-1]
    columns: dict[str, Annotation] = {n: v for n, v in vectors.items() if len(v) == values.shape[0]}
    for frame in frames.values():
        if list(map(str, frame.index)) == names[0]:
            columns |= {heading: column.array for heading, column in frame.items()}
    genes = frames.get("genes")
    return Dataset(
        in_memory(values, request.origin),
        sample_names=names[0],
        feature_names=names[1],
        samples=pd.DataFrame(columns),
        features=None if genes is None or len(genes) != values.shape[1] else with_symbol(genes),
        label="y" if "y" in columns else None,
        origin=request.origin,
    )
