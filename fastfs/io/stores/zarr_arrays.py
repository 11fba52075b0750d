"""Opening a Zarr store, and reading its arrays a rectangle at a time."""

from contextlib import ExitStack
from math import prod
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import native_dtype
from fastfs.data.matrix import Matrix
from fastfs.errors import InputError, optional_import
from fastfs.io.damage import changed_error, damaged_error, reading, stamp_of
from fastfs.io.hdf5.raw import as_rectangle
from fastfs.io.remote.file import LEAST_GAP
from fastfs.io.remote.url import Url
from fastfs.io.stores.detection import ZARR_METADATA, zarr_root_in_zip
from fastfs.io.stores.nodes import Node

#: A chunk is held as stored, as decoded and once more by some codecs.
_COPIES_OF_A_CHUNK = 3
#: Zarr leaves out a chunk of zeros. No sparse matrix stores this many zeros in a row.
_IMPLAUSIBLE_ZEROS = 1000


def _zarr() -> ModuleType:
    zarr: ModuleType = optional_import("zarr", "formats")
    if zarr.__version__.startswith("2."):  # Its stores and arrays have another interface.
        raise InputError(
            f"Zarr needs version 3 of the package zarr, and {zarr.__version__} is installed. "
            "Run pip install --upgrade zarr, with anndata 0.12 or later if you use that. Older "
            "stores can still be read."
        )
    return zarr


def open_root(path: Path | Url, resources: ExitStack) -> Node:
    """The group or array at the top of a folder or a zip file, which `resources` will close."""
    zarr = _zarr()
    if isinstance(path, Url):
        from fastfs.io.remote.zarr_store import UrlStore

        store, inside = UrlStore(path), None
    elif (path := path.expanduser().absolute()).is_dir():
        store, inside = zarr.storage.LocalStore(path, read_only=True), None
    else:
        store, inside = zarr.storage.ZipStore(path, mode="r"), zarr_root_in_zip(path)
    try:
        # Consolidated metadata goes stale when a column is added later.
        root = zarr.open_group(store, path=inside, mode="r", use_consolidated=False)
    except ValueError:
        root = zarr.open_array(store, path=inside or "", mode="r")
    resources.callback(store.close)
    return root


def local_path(node: Node) -> Path | None:
    """The folder or zip file of a node's store, if it is on disk."""
    _zarr()  # A node that the caller opened comes here first.
    path = getattr(node.store, "root", getattr(node.store, "path", None))
    return path.absolute() if isinstance(path, Path) else None


class ZarrArray(Matrix):
    """A matrix or a vector, read like a `Hdf5Array`. It pickles as its store and its path."""

    def __init__(self, node: Node, origin: str) -> None:
        self.origin, self.dtype, self._node = origin, native_dtype(node.dtype, origin), node
        self.shape, self.chunk = as_rectangle(node.shape), as_rectangle(node.chunks)
        self.scratch = _COPIES_OF_A_CHUNK * prod(self.chunk) * node.dtype.itemsize
        self.grain = (min(self.chunk[0], self.shape[0]), min(self.chunk[1], self.shape[1]))
        self.by_rows = self.grain[1] > 1 or self.shape[1] == 1
        # zarr decodes many chunks at once, and those at the edges may be mostly padding.
        axes = zip(self.shape, self.grain, strict=True)
        padded = prod(-(-n // step) * step / n for n, step in axes if n)
        self.read_copies = 1 + (self.dtype != node.dtype) + _COPIES_OF_A_CHUNK * padded
        chunks = " × ".join(f"{length:,}" for length in node.chunks)
        codecs = [type(codec).__name__.removesuffix("Codec") for codec in node.compressors]
        self.layout = ", ".join([f"Zarr {node.metadata.zarr_format}, chunks of {chunks}", *codecs])
        self.path = local_path(node)
        self._witness: Path | Url | None = self.path
        if self.path is not None and self.path.is_dir():  # Writing an array anew writes this too.
            names = (self.path / node.path / name for name in ZARR_METADATA)
            self._witness = next(filter(Path.is_file, names), None)
        self.is_remote = isinstance(getattr(node.store, "url", None), Url)
        if self.is_remote:
            self.least_gap = LEAST_GAP
            name = "zarr.json" if node.metadata.zarr_format == 3 else ".zarray"
            self._witness = node.store.url / f"{node.path}/{name}".lstrip("/")
        self._stamp, self._closed = self._stamp_now(), False

    def _stamp_now(self) -> object:
        if isinstance(self._witness, Url):
            return self._witness.version()
        return self._witness and stamp_of(self._witness)

    def read(self, rows: slice, columns: slice) -> Array:
        if self._closed:
            raise InputError(f"Cannot read {self.origin}: the file has been closed.")
        with reading(self.origin, "Zarr"):
            try:
                values = np.asarray(self._node[(rows, columns)[: self._node.ndim]], self.dtype)
            finally:
                if self._stamp_now() != self._stamp:
                    raise changed_error(self.origin)
        return values.reshape(rows.stop - rows.start, columns.stop - columns.start)

    def require_every_chunk(self) -> None:
        """Raise if a sparse matrix's vector lacks a chunk file: Zarr would read it as zeros."""
        node, step = self._node, (self._node.shards or self.chunk)[0]
        if self.is_remote and step >= _IMPLAUSIBLE_ZEROS:  # Its store checks as it reads.
            last, rest = divmod(self.shape[0], step)
            short = f"{node.path}/{node.metadata.encode_chunk_key((last,))}"
            node.store.complete[f"{node.path}/"] = short * (rest < _IMPLAUSIBLE_ZEROS)
        if self.path is None or not self.path.is_dir():
            return
        for place, start in enumerate(range(0, self.shape[0], step)):
            key = Path(node.path, node.metadata.encode_chunk_key((place,)))
            long = min(step, self.shape[0] - start) >= _IMPLAUSIBLE_ZEROS
            if long and not (self.path / key).exists():
                raise damaged_error(self.origin, f"its chunk {key} is missing")

    def describe(self) -> str:
        return f"dense, {self.layout}"

    def close(self) -> None:
        self._closed = True

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_closed": False}
