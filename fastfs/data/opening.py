"""`fastfs.open`: any file or object as a `Dataset`, with its names and its sample sheet."""

import os
import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fastfs.data.categorical import mixed_frame, with_categorical, with_coded_categories
from fastfs.data.concatenation import open_together
from fastfs.data.dataset import Dataset
from fastfs.data.formats import FORMATS, format_name, store_format
from fastfs.data.names import is_paths
from fastfs.data.readers.genepattern import with_cls
from fastfs.data.readers.objects import read_object
from fastfs.data.readers.request import Request
from fastfs.data.readers.sheets import Sheet, read_sheet
from fastfs.data.readers.streams import existing, suffix
from fastfs.errors import InputError, counted, listing, unknown, warn

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(rf"(?im)^(?:\d\d?-(?:{_MONTH})(?:-\d+)?|(?:{_MONTH})-\d\d|\d{{4}}-\d\d-\d\d)$")


def open(
    source: Any,
    *,
    key: str | None = None,
    samples: Any = None,
    features_in: str | None = None,
    feature_names: Any = None,
    sample_names: Any = None,
    format: str | None = None,
    encoding: str | None = None,
    categorical: Any = None,
) -> Dataset:
    """Open a file, a 10x folder or an object in memory as samples × features.

    Args:
        source: A path, array, sparse matrix, DataFrame, AnnData, h5py object or `Dataset`.
        key: The HDF5 dataset or group, h5ad layer or "raw", 10x genome, Excel sheet, or array of
            a .mat or .npz file.
        samples: A sample sheet (a path or a DataFrame), joined by name; or a CLS file.
        features_in: "rows" or "columns". By default the format decides; then the axis whose names
            match the sheet; else features are in columns.
        feature_names, sample_names: A sequence of names, or the dataset, array or column of the
            same file that holds them.
        format: The file's format, where neither its first bytes nor its name show it.
        encoding: The encoding of text files, the sheet included; by default UTF-8.
        categorical: Columns to be categorical features, or True for all columns of text. The
            data is then loaded. By default, text is a sample annotation.
    """
    if features_in not in (None, "rows", "columns"):
        raise unknown("features_in", features_in, ("rows", "columns"))
    request = Request(Path(), key, features_in, encoding, feature_names, sample_names)
    if isinstance(source, str | os.PathLike):
        request = replace(request, path=existing(source))
        name = format_name(request.path, format)
        if name in ("hdf5", "zarr") and samples is not None:  # A sheet must know if it `orients`.
            name = store_format(request.path)
        read, orients = FORMATS[name].read, FORMATS[name].orients
        if key is not None and not FORMATS[name].keyed:
            raise InputError(f"key={key!r} has no meaning for {source}, which holds one matrix.")
    elif is_paths(source):
        shared = {"key": key, "features_in": features_in, "format": format, "encoding": encoding}
        read, orients = partial(_read_several, source, shared), True
    else:
        read, orients = partial(read_object, source), hasattr(source, "var_names")

    if categorical is not None and categorical is not False:
        if mixed_frame(source) is not None:  # Its text columns would be refused.
            read = partial(read_object, with_coded_categories(source))
        read = partial(_read_categorical, read, categorical)
    if samples is None:
        return _load(read, request, lambda dataset: dataset)
    if isinstance(samples, str | os.PathLike) and suffix(Path(samples)) == ".cls":
        return _load(read, request, lambda dataset: with_cls(dataset, existing(samples), encoding))
    sheet = read_sheet(samples, encoding)
    either_way = features_in is None and (not orients or sample_names is not None)
    return _load_with_sheet(read, replace(request, sheet_names=sheet.names), sheet, either_way)


def _read_categorical(
    read: Callable[[Request], Dataset], columns: Any, request: Request
) -> Dataset:
    with read(request) if request.path != Path() else nullcontext(read(request)) as dataset:
        return with_categorical(dataset, columns)


def _read_several(paths: Any, options: dict[str, Any], request: Request) -> Dataset:
    """Names given as text are parts of each file. Sequences of names are for the whole."""
    names = {"feature_names": request.feature_names, "sample_names": request.sample_names}
    parts = {option: name for option, name in names.items() if isinstance(name, str)}
    return open_together(paths, partial(open, **options, **parts))


def _load_with_sheet(
    read: Callable[[Request], Dataset], request: Request, sheet: Sheet, either_way: bool
) -> Dataset:
    try:
        return _load(read, request, sheet.join)
    except InputError as error:
        if not either_way:
            raise
        try:
            return _load(read, replace(request, features_in="rows"), sheet.join)
        except InputError:
            raise error from None


def _load(
    read: Callable[[Request], Dataset], request: Request, annotate: Callable[[Dataset], Dataset]
) -> Dataset:
    dataset = read(request)
    try:
        named = dataset.with_names(
            _sequence(request.feature_names, "feature_names"),
            _sequence(request.sample_names, "sample_names"),
        )
        annotated = annotate(named)
        if request.path != Path() and request.feature_names is None:
            _warn_of_dates(annotated)
        return annotated
    except BaseException:
        if request.path != Path():  # What the caller passed in stays open.
            dataset.close()
        raise


def _sequence(names: Any, option: str) -> Any:
    """The names that replace the source's own. Text means a part of the source, already read."""
    if names is not None and not hasattr(names, "__len__"):
        raise InputError(f"{option} must be a sequence of names, not {names!r}.")
    return None if isinstance(names, str) else names


def _warn_of_dates(dataset: Dataset) -> None:
    if dataset.given_feature_names is None or isinstance(dataset.given_feature_names, range):
        return
    dates = _DATE.findall("\n".join(dataset.feature_names))
    if dates and len(dates) < dataset.shape[1]:
        warn(
            f"{dataset.origin} has {counted(len(dates), 'feature name')} that look like dates: "
            f"{listing(dates, 4)}. A spreadsheet does this to genes such as MARCH1 and SEPT2. "
            "They are kept as written."
        )
