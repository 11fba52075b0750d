"""`fastfs.open`: any file or object as a `Dataset`, with its names and its sample sheet."""

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence, Sized
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from fastfs._utils.sizes import parse_size
from fastfs._utils.types import Data, FilePath, Frame, Names
from fastfs._utils.urls import STORES_ONLY, is_url
from fastfs.data.categorical_features import mixed_frame, with_categorical, with_coded_categories
from fastfs.data.concatenation import open_together
from fastfs.data.dataset import Dataset
from fastfs.data.names import is_paths
from fastfs.errors import InputError, counted, listing, recorded, unknown, warn, whole_number
from fastfs.io.formats import FORMATS, STORE_FORMATS, format_name
from fastfs.io.metadata.summary_counters import without_summary_counters
from fastfs.io.readers.options import Dialect, ReadOptions
from fastfs.io.readers.streams import existing_path, suffix
from fastfs.io.remote.url import Url

Reader = Callable[[ReadOptions], Dataset]

_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = re.compile(rf"(?im)^(?:\d\d?-(?:{_MONTH})(?:-\d+)?|(?:{_MONTH})-\d\d|\d{{4}}-\d\d-\d\d)$")


def open(
    source: Data,
    *,
    key: str | None = None,
    samples: "FilePath | Frame | None" = None,
    features: "FilePath | Frame | None" = None,
    tx2gene: "FilePath | Frame | None" = None,
    features_in: Literal["rows", "columns"] | None = None,
    feature_names: "Names | FilePath | None" = None,
    sample_names: "Names | FilePath | None" = None,
    label_pattern: str | None = None,
    label_from: str | None = None,
    format: str | None = None,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: Literal[".", ","] | None = None,
    quotechar: str | None = None,
    header: int | Literal["infer"] | None = "infer",
    skiprows: int | Collection[int] | Callable[[int], bool] | None = None,
    categorical: bool | str | Collection[str] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    threads: int | None = None,
    memory: str | float | None = None,
) -> Dataset:
    """Open a file, a folder, a URL or an object in memory as samples × features.

    Parameters
    ----------
    source : path, URL, list of them, or object
        A file, a Zarr store, a 10x folder, or a folder with a file of counts for each sample.
        The samples of several files are put together, with their features joined by name. An
        array, sparse matrix, data frame, AnnData, h5py or Zarr object, or `Dataset`. HDF5 and
        Zarr may be at a URL, such as "https://..." or "s3://...".
    key : str, optional
        The part to read: an HDF5 or Zarr array or group, AnnData layer or "raw", MuData modality,
        10x genome or feature type, Excel sheet, array of a .mat or .npz file, object or assay of
        an R file, or the column of values in a long table or in files of counts. For MaxQuant,
        "raw" keeps zeros and decoys.
    samples : path or DataFrame, optional
        A sample sheet or a GEO series matrix, joined by name; or a CLS file.
    features : path or DataFrame, optional
        An annotation or platform table, joined to the features by name. Its gene symbols are
        shown in tables and plots.
    tx2gene : path, DataFrame or mapping, optional
        Each transcript's gene, and perhaps its symbol. A folder of counts is summed to genes.
    features_in : {"rows", "columns"}, optional
        By default the format decides; then the axis whose names match the sheet; then a first
        heading such as "gene"; else features are in columns.
    feature_names, sample_names : sequence or str, optional
        The names, or the dataset, array or column of the same file that holds them. For a Matrix
        Market file, the path of a list.
    label_pattern : str, optional
        A regular expression that takes the label out of each sample's name. Each named group
        becomes an annotation, and the first is the default label. Without named groups, the one
        group or the whole match becomes the annotation "label".
    label_from : str, optional
        The annotation to search in place of the sample names, such as GEO's "title".
    format : str, optional
        The file's format, where neither its first bytes nor its name show it.
    encoding : str, optional
        The encoding of text files, the sheet included; by default UTF-8.
    sep : str, optional
        The character between a table's cells. A space stands for any run of blanks. By default
        the first lines show it.
    decimal : {".", ","}, optional
        The decimal mark. The other one may then group thousands. By default the values show it.
    quotechar : str, optional
        The mark round quoted cells; by default the double quote.
    header : int, None or "infer", default "infer"
        The row of headings, counted from 0 without blank and skipped lines; None if there is none.
    skiprows : int, collection of int, or callable, optional
        How many lines to skip at the start, or which, counted from 0.
    categorical : True, str or list of str, optional
        Columns to be categorical features, or True for all columns of text. The data is then
        loaded. By default, text is a sample annotation.
    storage_options : dict, optional
        For a URL, the options of its fsspec file system: credentials, an endpoint, HTTP headers,
        or `{"anon": True}` for a public bucket.
    threads : int, optional
        Threads that parse a table; by default one for each core.
    memory : str or float, optional
        The most that a table's values may take, as "2GB" or in bytes. A larger table goes to a
        temporary file, and streams from there. By default it is held in memory.

    Returns
    -------
    Dataset
        Close it, or use it in a `with` statement. Its `notes` say what was chosen or left out.

    Examples
    --------
    >>> import fastfs, pandas as pd
    >>> counts = pd.DataFrame({"wt_1": [5, 0], "wt_2": [7, 1], "ko_1": [2, 9]}, ["Myc", "Fos"])
    >>> data = fastfs.open(counts, features_in="rows", label_pattern="wt|ko")
    >>> data.shape, list(data.samples["label"])
    ((3, 2), ['wt', 'wt', 'ko'])
    """
    if features_in not in (None, "rows", "columns"):
        raise unknown("features_in", features_in, ("rows", "columns"))
    if label_from is not None and label_pattern is None:
        raise InputError("label_from says where label_pattern searches: give that too.")
    if storage_options is not None and not isinstance(storage_options, Mapping):
        raise InputError('storage_options must be a mapping, such as {"anon": True}.')
    if storage_options and not any(map(is_url, source if is_paths(source) else [source])):
        raise InputError("storage_options is for data at a URL: leave it out.")
    request = ReadOptions(
        Path(),
        key,
        features_in,
        encoding,
        _checked_names(feature_names, "feature_names"),
        _checked_names(sample_names, "sample_names"),
        format=format,
        tx2gene=tx2gene,
        storage_options=storage_options,
        dialect=Dialect.of(sep, decimal, quotechar, header, skiprows),
        memory=None if memory is None else parse_size(memory),
        threads=None if threads is None else whole_number("threads", threads, 1),
    )
    with recorded() as notes, ExitStack() as on_failure:
        dataset = _open(source, request, samples, categorical)
        if is_file_input(source):
            on_failure.enter_context(dataset)
        if features is not None:
            from fastfs.io.metadata.feature_tables import with_feature_table

            dataset = with_feature_table(dataset, features, encoding)
        if label_pattern is not None:
            from fastfs.io.metadata.label_patterns import with_matched_labels

            dataset = with_matched_labels(dataset, label_pattern, label_from)
        on_failure.pop_all()
    dataset.notes = tuple(dict.fromkeys([*dataset.notes, *notes]))
    return dataset


def is_file_input(data: object) -> bool:
    return isinstance(data, str | os.PathLike) or is_paths(data)


def _checked_names(names: "Names | FilePath | None", option: str) -> "Names | None":
    if names is not None and not isinstance(names, Sized | os.PathLike):
        raise InputError(f"{option} must be a sequence of names, not {names!r}.")
    return os.fspath(names) if isinstance(names, os.PathLike) else names


def _open(
    source: Data,
    request: ReadOptions,
    samples: "FilePath | Frame | None" = None,
    categorical: bool | Collection[str] | None = None,
) -> Dataset:
    """Choose the reader, read the source and join the sample sheet.

    Readers are imported as they are needed, since most bring Arrow and pandas with them.
    """
    name = None
    if isinstance(source, str | os.PathLike):
        url = Url(source, request.storage_options) if is_url(source) else None
        path = Path(str(url)) if url else existing_path(source)
        name = format_name(path, request.format or ("hdf5" if url else None))
        if url and name not in STORE_FORMATS:
            raise InputError(f"Cannot read {url}: {STORES_ONLY}")
        # `orients` depends on the exact format: h5ad has a fixed orientation, plain HDF5 none.
        if name in ("hdf5", "zarr") and samples is not None:
            from fastfs.io.stores.opening import layout_name

            name = layout_name(url or path)
        request = replace(request, path=path, url=url, format=name)
        read, orients = FORMATS[name].read, FORMATS[name].orients
        if request.key is not None and not FORMATS[name].keyed:
            raise InputError(f"key={request.key!r} has no meaning for {source}: it is one matrix.")
    elif is_paths(source):
        name, read, orients = "table", partial(_read_several, source), True
    else:
        from fastfs.io.readers.objects import read_object

        read, orients = partial(read_object, source), hasattr(source, "var_names")
    if request.tx2gene is not None and name != "counts":
        raise InputError(
            "tx2gene is for a folder of counts from salmon, kallisto or RSEM. To sum the features "
            'of a table, use prepare.collapse_features(how="sum").'
        )
    options = [o for o, value in vars(request.dialect).items() if value != getattr(Dialect, o)]
    for option in options if name not in ("table", "excel", "counts") else ():
        if option != "decimal" or name not in ("gct", "geo", "soft"):
            raise InputError(f"{option}= is for tables in text files and workbooks: leave it out.")

    if categorical is not None and categorical is not False:
        if mixed_frame(source) is not None:  # Its text columns would be refused.
            read = partial(read_object, with_coded_categories(source))
        read = partial(_read_categorical, read, categorical)
    if samples is None:
        return _load(read, request, lambda dataset: dataset)
    if isinstance(samples, str | os.PathLike) and suffix(Path(samples)) == ".cls":
        from fastfs.io.readers.genepattern import with_cls

        return _load(
            read, request, lambda data: with_cls(data, existing_path(samples), request.encoding)
        )
    from fastfs.io.metadata.sample_sheets import read_sample_sheet

    sheet = read_sample_sheet(samples, request.encoding)
    request = replace(request, sample_sheet_ids=sheet.names)
    try:
        return _load(read, request, sheet.join)
    except InputError:
        if request.features_in is None and (not orients or request.sample_names is not None):
            with suppress(InputError):
                return _load(read, replace(request, features_in="rows"), sheet.join)
        raise


def _read_categorical(
    read: Reader, columns: bool | Collection[str] | None, request: ReadOptions
) -> Dataset:
    with read(request) if request.path != Path() else nullcontext(read(request)) as dataset:
        return with_categorical(dataset.with_unranked(()), columns)


def _read_several(paths: Sequence[FilePath], request: ReadOptions) -> Dataset:
    """Open and concatenate several files.

    A string in `feature_names` or `sample_names` applies to each file, a list to the result.
    """
    names = {"feature_names": request.feature_names, "sample_names": request.sample_names}
    unset: Any = {option: None for option, name in names.items() if not isinstance(name, str)}
    each = replace(request, **unset)
    return open_together(paths, lambda path: _open(path, each))


def _load(read: Reader, request: ReadOptions, annotate: Callable[[Dataset], Dataset]) -> Dataset:
    dataset = read(request)
    try:
        # Text names a part of the source, which has been read already.
        names = (request.feature_names, request.sample_names)
        annotated = annotate(
            dataset.with_names(*(None if isinstance(n, str) else n for n in names))
        )
        if isinstance(annotated.given_feature_names, range | None):
            return annotated
        if request.path != Path() and request.feature_names is None:
            _warn_of_dates(annotated)
        return without_summary_counters(annotated)
    except BaseException:
        if request.path != Path():  # What the caller passed in stays open.
            dataset.close()
        raise


def _warn_of_dates(dataset: Dataset) -> None:
    dates = _DATE.findall("\n".join(dataset.feature_names))
    if dates and len(dates) < dataset.shape[1]:
        warn(
            f"{dataset.origin} has {counted(len(dates), 'date')} among its feature names: "
            f"{listing(dates, 4)}. A spreadsheet does this to genes such as MARCH1 and SEPT2. "
            "They are kept as written."
        )
