"""Finding the matrix that a key means in an HDF5 file or a Zarr store, as a `Dataset`."""

from contextlib import ExitStack
from pathlib import Path

import h5py

from fastfs._utils.types import FilePath
from fastfs._utils.urls import STORES_ONLY
from fastfs.data.dataset import Dataset
from fastfs.errors import InputError, unknown
from fastfs.io.damage import reading
from fastfs.io.hdf5.access import open_file
from fastfs.io.metadata.history import with_history_restored
from fastfs.io.readers.options import ReadOptions
from fastfs.io.remote.file import RemoteFile
from fastfs.io.remote.hdf5_stream import Stream
from fastfs.io.remote.url import RefusedError, Url
from fastfs.io.stores.contents import AxisAnnotations, Contents, assemble, inspecting
from fastfs.io.stores.detection import ZARR_METADATA, has_hdf5_signature, is_zarr
from fastfs.io.stores.formats import LAYOUTS, layout_of, plain_contents
from fastfs.io.stores.matrices import is_matrix, is_sparse_group, matrix_of
from fastfs.io.stores.nodes import Node, child, is_array, is_group
from fastfs.io.stores.zarr_arrays import local_path, open_root

#: How far into a remote file HDF5's signature is looked for.
_LONGEST_USER_BLOCK = 1 << 13


def open_store(request: ReadOptions) -> Dataset:
    """Open any format that is built on HDF5 or Zarr."""
    origin = request.origin
    with ExitStack() as resources, inspecting(origin):
        root = _open_root(request.url or request.path, resources)
        layout = LAYOUTS.get(request.format or "")
        if layout and not layout.recognises(root):
            raise InputError(
                f"{origin} is not in the {request.format} format, but {_format_name(root)}."
            )
        contents = _find(root, request.key, origin)
        dataset = assemble(contents, root, request, resources, on_close=lambda: kept.close())
        kept = resources.pop_all()
    return with_history_restored(dataset) if dataset.source == "X" else dataset


def from_node(node: Node, key: str | None = None) -> Dataset:
    """Wrap an array, group or file of h5py or zarr that the caller has open, and closes."""
    if isinstance(node, h5py.HLObject) and not node:
        raise InputError("The h5py object belongs to a file that has been closed.")
    if not (is_array(node) or is_group(node)):
        raise InputError(
            f"Expected an array or a group, not a {type(node).__name__}. Pass its path, or open "
            "it first, as with zarr.open(store, mode='r')."
        )
    is_hdf5 = isinstance(node, h5py.HLObject)
    origin = node.file.filename if is_hdf5 else str(local_path(node) or "the Zarr store")
    with reading(origin, "HDF5 or Zarr"):
        if key is not None or (is_group(node) and not is_sparse_group(node)):
            root, contents = node, _find(node, key, origin)
        else:
            root = node.file if is_hdf5 else node
            contents = _as_it_is(node, root, origin)
        return assemble(contents, root, ReadOptions(Path(), key), ExitStack())


def layout_name(path: "FilePath | Url") -> str:
    with ExitStack() as resources, inspecting(str(path)):
        return layout_of(_open_root(path, resources))


def list_matrices(path: "FilePath | Url") -> tuple[str, dict[str, str]]:
    """The format of a path, and what kind of matrix each of its keys holds."""
    with ExitStack() as resources, inspecting(str(path)):
        root = _open_root(path, resources)
        paths = LAYOUTS[layout_of(root)].keys(root, str(path))
        return _format_name(root), {key: _kind(child(root, at)) for key, at in paths.items()}


def _open_root(path: "FilePath | Url", resources: ExitStack) -> Node:
    if isinstance(path, Url):
        return _open_url(path, resources)
    if is_zarr(Path(path).expanduser()):
        return open_root(Path(path), resources)
    return resources.enter_context(open_file(path))


def _open_url(url: Url, resources: ExitStack) -> Node:
    """Servers answer for a folder in many ways, so whatever is no HDF5 file may be Zarr."""
    refusal: InputError = InputError(f"Cannot read {url}: {STORES_ONLY}")
    try:
        file = RemoteFile(url)
        if has_hdf5_signature(Stream(file), min(file.size, _LONGEST_USER_BLOCK + 1)):
            return resources.enter_context(open_file(file))
    except RefusedError as error:
        refusal = error
    for name in ZARR_METADATA:
        try:
            (url / name).version()
        except RefusedError:
            continue
        return open_root(url, resources)
    raise refusal


def _format_name(root: Node) -> str:
    name = layout_of(root)
    if isinstance(root, h5py.HLObject):
        return name
    return {"h5ad": "anndata-zarr", "h5mu": "mudata-zarr"}.get(name, "zarr")


def _kind(node: Node) -> str:
    if node is None:
        return "some features"
    return " × ".join(f"{n:,}" for n in node.shape or ()) if is_array(node) else "sparse"


def _find(root: Node, key: str | None, origin: str) -> Contents:
    name = layout_of(root)
    layout = LAYOUTS[name]
    if name == "hdf5":  # Listing every matrix would visit the whole file.
        if key is None and (is_array(root) or is_sparse_group(root)):
            key = "."
        elif key is None and "X" in root:
            key = "X"
        if key and _is_stored(child(root, key)):
            return plain_contents(root, key, origin)
    paths = layout.keys(root, origin)
    key = layout.default_key(paths, origin) if key is None else str(key)
    short = key.removeprefix("mod/" if name == "h5mu" else "layers/")
    path = paths.get(key) or paths.get(short) or key.strip("/")
    if path in paths.values():
        return layout.contents(root, path, origin)
    node = child(root, key)
    if _is_stored(node):
        return plain_contents(root, key, origin)
    if is_group(node):
        return _find(node, None, origin)
    is_link = isinstance(root, h5py.Group) and key and key in root
    if is_link and isinstance(link := root.get(key, getlink=True), h5py.ExternalLink):
        raise InputError(f"{key!r} in {origin} links to {link.filename}, which cannot be opened.")
    raise InputError(f"{origin}: {unknown('key', key, paths)}")


def _is_stored(node: Node) -> bool:
    """Any array counts, so that the error says what is wrong with it."""
    return is_array(node) or is_matrix(node)


def _as_it_is(node: Node, root: Node, origin: str) -> Contents:
    """A matrix passed by itself is samples × features. Names beside it count if they fit."""
    if node.name is None or root is node:
        unnamed = AxisAnnotations(None, origin)
        return Contents(node, unnamed, unnamed, "columns")
    contents = plain_contents(root, node.name, origin)
    contents.stored_features_in, shape = "columns", matrix_of(node, origin).shape
    for axis, length in zip((contents.samples, contents.features), shape, strict=True):
        if getattr(child(axis.group, axis.name_keys[0]), "size", None) != length:
            axis.name_keys = ()
    return contents
