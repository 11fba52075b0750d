"""Writing an .h5ad file, a run of features at a time."""

import io
import math
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

import h5py
import numpy as np
import pandas as pd

from fastfs._utils.files import STOP_SIGNALS, handling
from fastfs._utils.types import Array, Block
from fastfs.data.dataset import Dataset
from fastfs.data.scale import COUNTS
from fastfs.errors import InputError, listing, warn
from fastfs.io.anndata_conventions import AS_GIVEN_KEY, LABEL_KEY, WORDS_KEY, counts_if_whole

_SPARSE_CHUNK = 1 << 16
_VERSIONS = dict.fromkeys(
    ("array", "string", "numeric-scalar", "string-array", "categorical", "dataframe"), "0.2.0"
)


class _Draft(io.FileIO):
    """A file that keeps failures to itself: HDF5 can crash once a write has failed."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        remaining = memoryview(data)
        with self._noting_failure():
            while remaining:
                remaining = remaining[super().write(remaining) :]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        with self._noting_failure():
            super().truncate(size)
        return size or 0

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = error

    def check(self) -> None:
        if self.failure:
            raise self.failure


class _HeldSignals:
    """Signals wait while HDF5 runs. Ctrl-C would land in `_Draft.write`, and fail that write."""

    def __init__(self) -> None:
        found = {number: signal.getsignal(number) for number in STOP_SIGNALS}
        self._handlers = {number: each for number, each in found.items() if callable(each)}
        self._waiting: list[int] = []
        self._held = True

    def _receive(self, number: int, frame: FrameType | None) -> None:
        if self._held:
            self._waiting.append(number)
            return
        self._held = True  # If the handler raises, HDF5 has the file to close.
        self._handlers[number](number, frame)
        self._held = False

    def _release(self) -> None:
        self._held = False
        while self._waiting:
            self._receive(self._waiting.pop(0), None)

    @contextmanager
    def holding(self) -> Iterator[None]:
        try:
            with handling(self._handlers, self._receive):
                yield
        finally:
            self._release()

    def released_for(self, blocks: Iterable[Block], draft: _Draft) -> Iterator[Block]:
        """The blocks, until a write fails. Reading one may take long, and can be interrupted."""
        try:
            self._release()
            for block in blocks:
                self._held = True
                draft.check()
                yield block
                self._release()
        finally:
            self._held = True


def write_h5ad(
    path: Path,
    dataset: Dataset,
    blocks: Iterable[Block],
    *,
    label: str | None,
    chunk: tuple[int, int],
    compression: str | None,
) -> None:
    """`blocks` are whole columns from left to right. `chunk` is for a dense matrix."""
    filters = {"compression": compression, "shuffle": compression is not None}
    signals = _HeldSignals()
    with signals.holding(), _Draft(path, "r+") as draft:
        blocks = signals.released_for(blocks, draft)
        try:
            with h5py.File(draft, "w", rdcc_nbytes=8 * _SPARSE_CHUNK) as file:
                _write_annotations(_tagged(file, "anndata"), dataset, label)
                if dataset.matrix.sparse:
                    _write_csc(file, dataset, blocks, filters)
                else:
                    options = {"dtype": dataset.matrix.dtype, "chunks": chunk, **filters}
                    node = _tagged(file.create_dataset("X", dataset.shape, **options), "array")
                    _write_dense(node, blocks)
        finally:
            draft.check()


def _tagged(node: h5py.HLObject, encoding: str) -> h5py.HLObject:
    node.attrs["encoding-type"] = encoding
    node.attrs["encoding-version"] = _VERSIONS.get(encoding, "0.1.0")
    return node


def _write_dense(node: h5py.Dataset, blocks: Iterable[Array]) -> None:
    """Columns are gathered to the width of a chunk, so that each chunk is written once."""
    wide, done = node.chunks[1], 0
    band = np.empty((len(node), wide), node.dtype)
    for block in blocks:
        while block.shape[1]:
            filled = done % wide
            taken = min(wide - filled, block.shape[1])
            band[:, filled : filled + taken], block = block[:, :taken], block[:, taken:]
            done += taken
            if done % wide == 0 or done == node.shape[1]:
                node[:, done - filled - taken : done] = band[:, : filled + taken]


def _write_csc(
    file: h5py.File, dataset: Dataset, blocks: Iterable[Block], filters: Mapping[str, object]
) -> None:
    group = _tagged(file.create_group("X"), "csc_matrix")
    group.attrs["shape"] = dataset.shape
    chunk = min(dataset.matrix.n_values + 1, _SPARSE_CHUNK)
    options = {"maxshape": (None,), "chunks": (chunk,), **filters}
    values = group.create_dataset("data", (0,), dataset.matrix.dtype, **options)
    rows = group.create_dataset("indices", (0,), np.int32, **options)
    offsets, stored = [np.zeros(1, np.int64)], 0
    for block in blocks:
        block = block if block.has_sorted_indices else block.sorted_indices()
        offsets.append(block.indptr[1:].astype(np.int64) + stored)
        for node, part in ((values, block.data), (rows, block.indices)):
            node.resize((stored + len(part),))
            node[stored:] = part
        stored = len(values)
    group["indptr"] = np.concatenate(offsets).astype(np.int32 if stored < 2**31 else np.int64)


def _write_annotations(file: h5py.File, dataset: Dataset, label: str | None) -> None:
    keys = _write_table(file.create_group("obs"), dataset.samples)
    _write_table(file.create_group("var"), dataset.features)
    for name in ("layers", "obsm", "obsp", "varm", "varp", "uns"):
        _tagged(file.create_group(name), "dict")
    if label is not None:
        _tagged(file["uns"].create_dataset(LABEL_KEY, data=keys[label]), "string")
    scale = dataset.scale
    if scale != COUNTS and counts_if_whole(dataset.matrix):  # Words, say, or the user's own table.
        _tagged(file["uns"].create_dataset(AS_GIVEN_KEY, data=True), "numeric-scalar")
    if dataset.is_corpus:
        _tagged(file["uns"].create_dataset(WORDS_KEY, data=True), "numeric-scalar")
    if scale and scale.kind == "log" and scale.offset == 1 and scale.base and not scale.guessed:
        entry = _tagged(file["uns"].create_group("log1p"), "dict")
        if scale.base != math.e:
            _tagged(entry.create_dataset("base", data=float(scale.base)), "numeric-scalar")


def _column_keys(names: list[str]) -> list[str]:
    """Column names as HDF5 can hold them. A slash is fine where it makes a path of its own."""
    keys: list[str] = []
    for name in names:
        parts = name.split("/")
        clashes = len(parts) > 1 and any(other.split("/")[0] == parts[0] for other in keys)
        unfit = clashes or {"", "."} & set(parts) or (len(parts) > 1 and parts[0] in names)
        key = name.replace("/", "_") + "_" * (name in ("", ".")) if unfit else name
        while key.split("/")[0] == "_index" or key in keys or (key != name and key in names):
            key = key.replace("/", "_") + "_"
        keys.append(key)
    if renamed := [key for key, name in zip(keys, names, strict=True) if key != name]:
        warn(f"An .h5ad file cannot hold some annotation names. They are now {listing(renamed)}.")
    return keys


def _write_table(group: h5py.Group, table: pd.DataFrame) -> dict[str, str]:
    """Returns the key under which each column was written."""
    names = [str(name) for name in table.columns]
    # An attribute holds 64 kB in the format that every HDF5 reads, which is 4,000 names.
    if len(names) > 4000:
        raise InputError(f"An .h5ad file holds 4,000 annotations at most, not {len(names):,}.")
    keys = _column_keys(names)
    _tagged(group, "dataframe").attrs["_index"] = "_index"
    _write_vector(group, "_index", table.index.to_numpy(object))
    for place, key in enumerate(keys):
        _write_column(group, key, table.iloc[:, place])
    group.attrs["column-order"] = np.array(keys, h5py.string_dtype())
    return dict(zip(names[::-1], keys[::-1], strict=True))


def _write_column(table: h5py.Group, key: str, column: pd.Series) -> None:
    column = column.convert_dtypes() if column.dtype == object else column
    kind = column.dtype.kind
    if kind not in "biuf":
        categories = pd.Categorical(column)
        group = _tagged(table.create_group(key), "categorical")
        group.attrs["ordered"] = bool(categories.ordered)
        levels = categories.categories
        if levels.dtype.kind not in "biuf":
            categories = pd.Categorical(categories.map(str, na_action="ignore"))
            levels = categories.categories
        _write_vector(group, "codes", categories.codes)
        _write_vector(group, "categories", np.asarray(levels))
    elif isinstance(column.dtype, np.dtype):
        _write_vector(table, key, column.to_numpy())
    elif kind == "f":
        _write_vector(table, key, column.to_numpy(np.float64, na_value=np.nan))
    else:
        group = table.create_group(key)
        _tagged(group, "nullable-boolean" if kind == "b" else "nullable-integer")
        _write_vector(
            group, "values", column.to_numpy(bool if kind == "b" else f"{kind}8", na_value=0)
        )
        _write_vector(group, "mask", column.isna().to_numpy())


def _write_vector(group: h5py.Group, key: str, values: Array) -> None:
    if values.dtype.kind in "biuf":
        _tagged(group.create_dataset(key, data=values), "array")
        return
    try:
        node = group.create_dataset(key, data=values.astype(object), dtype=h5py.string_dtype())
    except ValueError as error:
        raise InputError(f"An .h5ad file cannot hold the text of {group.name}: {error}") from error
    _tagged(node, "string-array")
