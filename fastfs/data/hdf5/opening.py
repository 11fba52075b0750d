"""Finding the matrix that a key means, and opening it as a `Dataset`."""

from contextlib import ExitStack
from typing import Any

import h5py

from fastfs.data.dataset import Dataset
from fastfs.data.hdf5.access import explained, open_file
from fastfs.data.hdf5.contents import Axis, Contents, assemble
from fastfs.data.hdf5.formats import FORMATS, format_of, plain_contents
from fastfs.data.hdf5.matrices import is_matrix, is_sparse_group, matrix_of
from fastfs.errors import InputError, unknown
from fastfs.types import FilePath


def open_hdf5(
    path: FilePath,
    *,
    key: str | None = None,
    features_in: str | None = None,
    feature_names: Any = None,
    sample_names: Any = None,
    format: str | None = None,
) -> Dataset:
    """Open a file of any format that is built on HDF5. The options are those of `fastfs.open`."""
    origin = str(path)
    with ExitStack() as resources, explained(origin):
        file = resources.enter_context(open_file(path))
        if format in FORMATS and not FORMATS[format].recognises(file):
            raise InputError(f"{origin} is not in the {format} format, but {format_of(file)}.")
        contents = _find(file, key, origin)
        matrix = matrix_of(contents.node, origin)
        resources.callback(matrix.close)
        dataset = assemble(
            contents,
            matrix,
            file,
            features_in=features_in,
            feature_names=feature_names,
            sample_names=sample_names,
            on_close=lambda: kept.close(),
        )
        kept = resources.pop_all()
    return dataset


def from_h5py(node: Any) -> Dataset:
    """Wrap a dataset, group or file that the caller has open, and closes."""
    if not node:
        raise InputError("The h5py object belongs to a file that has been closed.")
    origin = node.file.filename
    with explained(origin):
        root, contents = node, None
        if isinstance(node, h5py.Group) and not is_sparse_group(node):
            contents = _find(node, None, origin)
        matrix = matrix_of(contents.node if contents else node, origin)
        if contents is None:
            root, contents = node.file, _as_it_is(node, matrix.shape, origin)
        unset: dict[str, Any] = dict.fromkeys(("features_in", "feature_names", "sample_names"))
        return assemble(contents, matrix, root, **unset, on_close=lambda: None)


def survey(path: FilePath) -> tuple[str, dict[str, str]]:
    """The format of a file, and what kind of matrix each of its keys holds."""
    with open_file(path) as file, explained(str(path)):
        name = format_of(file)
        return name, {key: _kind(file.get(at)) for key, at in FORMATS[name].keys(file).items()}


def _kind(node: Any) -> str:
    return (
        " × ".join(f"{n:,}" for n in node.shape or ())
        if isinstance(node, h5py.Dataset)
        else "sparse"
    )


def _find(root: h5py.Group, key: str | None, origin: str) -> Contents:
    name = format_of(root)
    format = FORMATS[name]
    if name == "hdf5":  # Listing every matrix would visit the whole file.
        if key is None and ("X" in root or is_sparse_group(root)):
            key = "X" if "X" in root else "."
        if key and _is_stored(root.get(key)):
            return plain_contents(root, key, origin)
    paths = format.keys(root)
    key = format.default_key(paths, origin) if key is None else str(key)
    path = paths.get(key, key.strip("/"))
    if path in paths.values():
        return format.contents(root, path, origin)
    node = root.get(key) if key else None
    if _is_stored(node):
        return plain_contents(root, key, origin)
    if isinstance(node, h5py.Group):
        return _find(node, None, origin)
    link = root.get(key, getlink=True) if key and key in root else None
    if isinstance(link, h5py.ExternalLink):
        raise InputError(f"{key!r} in {origin} links to {link.filename}, which cannot be opened.")
    raise InputError(f"{origin}: {unknown('key', key, paths)}")


def _is_stored(node: Any) -> bool:
    """Any dataset counts, so that the error says what is wrong with it."""
    return isinstance(node, h5py.Dataset) or is_matrix(node)


def _as_it_is(node: Any, shape: tuple[int, int], origin: str) -> Contents:
    """A matrix passed by itself is samples × features. Names beside it count if they fit."""
    if node.name is None:
        return Contents(node, Axis(None, origin), Axis(None, origin), "columns")
    contents = plain_contents(node.file, node.name, origin)
    contents.stored_features_in = "columns"
    for axis, length in zip((contents.samples, contents.features), shape, strict=True):
        if getattr(axis.group.get(axis.name_keys[0]), "size", None) != length:
            axis.name_keys = ()
    return contents
