"""Several files as one dataset: their samples one after another, their features joined by name."""

import os
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from fastfs._utils.types import Array, Block, FilePath, Frame
from fastfs._utils.urls import without_secrets
from fastfs.data.blocks import stack, to_dense
from fastfs.data.dataset import Dataset
from fastfs.data.matrix import Matrix, check_shape, in_memory
from fastfs.data.views import SampleSelection, select_features
from fastfs.errors import InputError, counted, listing

#: The annotation that says where each sample is from.
FILE = "file"

_FEWEST_TO_TELL = 20


class Stacked(Matrix):
    """Matrices with the same features, one below another. Sparse if all are, the same way round."""

    def __init__(self, parts: Sequence[Matrix]) -> None:
        self.parts, first = parts, parts[0]
        self.starts = np.cumsum([0, *(part.shape[0] for part in parts)])
        offsets = [part.offsets for part in parts if part.offsets is not None]
        alike = all(part.by_rows == first.by_rows for part in parts)
        sparse = alike and len(offsets) == len(parts)
        self.shape = check_shape((self.starts[-1], first.shape[1]), "the files", sparse=sparse)
        self.dtype = np.result_type(*(part.dtype for part in parts))
        self.by_rows = first.by_rows or not alike
        self.grain = (max(p.grain[0] for p in parts), max(p.grain[1] for p in parts))
        if sparse and self.by_rows:
            self.offsets = np.append(0, np.concatenate([np.diff(o) for o in offsets]).cumsum())
        elif sparse:
            self.offsets, self.grain = np.sum(offsets, axis=0), (self.shape[0], 1)
        elif not alike:  # No rectangle suits all, and their union would be a whole file.
            self.grain = (1, self.grain[1])
        self.on_disk = all(part.on_disk for part in parts)
        self.read_copies = 1 + max(p.read_copies + (p.dtype != self.dtype) for p in parts)
        self.read_copies += 2 * (bool(offsets) and not sparse)
        self.scratch = max(part.scratch for part in parts)
        self.least_gap = max(part.least_gap for part in parts)

    def read(self, rows: slice, columns: slice) -> Block:
        blocks = []
        for place in range(np.searchsorted(self.starts, rows.start, "right") - 1, len(self.parts)):
            start, stop = self.starts[place : place + 2].tolist()
            if start >= rows.stop:
                break
            within = slice(max(rows.start, start) - start, min(rows.stop, stop) - start)
            block = self.parts[place].read(within, columns)
            blocks.append(
                (block if self.sparse else to_dense(block)).astype(self.dtype, copy=False)
            )
        return stack(blocks, axis=0)

    def describe(self) -> str:
        return f"{super().describe()}, in {counted(len(self.parts), 'file')}"


def open_together(paths: Sequence[FilePath], open_one: Callable[[FilePath], Dataset]) -> Dataset:
    """The samples of all the files, with the features that every one of them has."""
    if not paths:
        raise InputError("The list of files is empty.")
    names = _short_names(paths)
    with ExitStack() as resources:
        parts = [resources.enter_context(open_one(path)) for path in paths]
        dataset = _concatenated(parts, names, lambda: kept.close())
        dataset.joined_paths = tuple(map(without_secrets, paths))
        kept = resources.pop_all()
    return dataset


def _short_names(paths: Sequence[FilePath]) -> list[str]:
    """What tells the files apart: "a" for a.h5ad, and for a/outs/x.h5 beside b/outs/x.h5."""
    shown = [without_secrets(path) for path in paths]
    if len(set(shown)) < len(set(map(str, paths))) == len(paths):  # Only their queries differ.
        return [str(place + 1) for place in range(len(paths))]
    whole = [Path(os.path.normpath(Path(path).expanduser().absolute())) for path in shown]
    if repeated := [path for path, count in Counter(whole).items() if count > 1]:
        raise InputError(f"{shown[whole.index(repeated[0])]} is listed twice.")
    stems = [Path(path.name.removesuffix(".gz").removesuffix(".zip")).stem for path in whole]
    if len(set(stems)) == len(stems):
        return stems
    parts = [path.relative_to(os.path.commonpath(whole)).parts for path in whole]
    while min(map(len, parts)) > 1 and len({each[-1] for each in parts}) == 1:
        parts = [each[:-1] for each in parts]
    return ["/".join(each) for each in parts]


def _concatenated(parts: list[Dataset], names: list[str], close: Callable[[], None]) -> Dataset:
    columns, left_out = _shared_features(parts)
    first, sizes = parts[0], [part.library_sizes for part in parts]
    named = first.given_feature_names is not None
    dataset = Dataset(
        Stacked(_aligned(parts, columns)),
        feature_names=first.feature_names[columns[0]] if named else None,
        sample_names=_sample_names(parts, names),
        samples=_annotations(parts, names),
        features=_feature_annotations(parts, columns),
        label=_agreed([part.label for part in parts]),
        notes=dict.fromkeys(note for part in parts for note in part.notes),
        scale=_agreed([part.scale for part in parts]),
        source=_agreed([part.source for part in parts]),
        library_sizes=None if any(s is None for s in sizes) else np.hstack(sizes),  # type: ignore[arg-type]
        origin=first.origin if len(parts) == 1 else f"{first.origin} and {len(parts) - 1:,} more",
        on_close=close,
    )
    dataset.pvalue_warnings = tuple(dict.fromkeys(w for p in parts for w in p.pvalue_warnings))
    dataset = dataset.with_unranked(dict.fromkeys(c for part in parts for c in part.unranked))
    if left_out:
        dataset = dataset.with_warning(
            f"Left out {counted(len(left_out), 'feature')} that some of the files lack, or have "
            f"twice: {listing(left_out, 3)}. The other {dataset.shape[1]:,} are in all of them."
        )
    if mismatch := _scale_mismatch(parts):
        dataset = dataset.with_warning(mismatch)
    return dataset


def _agreed(values: list[Any]) -> Any:
    return values[0] if len(set(values)) == 1 else None


def _shared_features(parts: list[Dataset]) -> tuple[list[Array], list[str]]:
    """Where each file has the features of all, in the first one's order; and the other names."""
    names = [part.feature_names.tolist() for part in parts]
    has_ids = all("id" in part.feature_annotation_names for part in parts)
    # Symbols repeat in 10x files, where the ids tell them apart.
    keys: Sequence[Sequence[Hashable]] = names
    if has_ids and any(len(set(each)) < len(each) for each in names):
        keys = [
            list(zip(n, p.features["id"], strict=True)) for n, p in zip(names, parts, strict=True)
        ]
    if all(each == keys[0] for each in keys):
        return [np.arange(len(keys[0]))] * len(parts), []
    for part in parts:
        if part.given_feature_names is None:
            raise InputError(
                f"{part.origin} has no feature names, and the files do not have the same features."
            )
    single = [{key for key, count in Counter(each).items() if count == 1} for each in keys]
    shared = set.intersection(*single)
    if not shared:
        other = next(
            (p for p, own in zip(parts, single, strict=True) if not own & single[0]), parts[-1]
        )
        raise InputError(
            f"The files have no feature in common: {parts[0].origin} has {listing(names[0], 3)}, "
            f"and {other.origin} has {listing(other.feature_names, 3)}. Choose the names with "
            "feature_names, or set features_in if the features are in rows."
        )
    order = [key for key in keys[0] if key in shared]
    places = [{key: place for place, key in enumerate(each)} for each in keys]
    others = {
        key: name
        for own_keys, own_names in zip(keys, names, strict=True)
        for key, name in zip(own_keys, own_names, strict=True)
        if key not in shared
    }
    return [np.array([place[key] for key in order]) for place in places], list(others.values())


def _aligned(parts: list[Dataset], columns: list[Array]) -> list[Matrix]:
    """Each file's values for the shared features."""
    matrices, any_csr = [], any(part.matrix.sparse and part.matrix.by_rows for part in parts)
    for part, wanted in zip(parts, columns, strict=True):
        matrix = part.matrix
        if any_csr and matrix.resident and matrix.sparse and not matrix.by_rows:
            matrix = in_memory(part.read().tocsr())
        elif part.rows is not None:
            matrix = SampleSelection(matrix, part.rows)
        matrices.append(select_features(matrix, wanted))
    return matrices


def _sample_names(parts: list[Dataset], files: list[str]) -> Array | None:
    """Barcodes recur from one run to the next. Then every name gets its file's as a suffix."""
    if all(part.given_sample_names is None for part in parts):
        return None
    own = [part.sample_names for part in parts]
    names = np.concatenate(own)
    if len(set(names)) == sum(len(set(each)) for each in own):
        return names
    return np.concatenate([each + f"-{file}" for each, file in zip(own, files, strict=True)])


def _annotations(parts: list[Dataset], files: list[str]) -> Frame:
    import pandas as pd

    tables = [part.samples.reset_index(drop=True) for part in parts]
    for part, table in zip(parts, tables, strict=True):
        if table.columns.has_duplicates:
            repeated = listing(table.columns[table.columns.duplicated()], 3)
            raise InputError(f"{part.origin} has several annotations called {repeated}.")
    joined = pd.concat(tables, ignore_index=True)
    for name in joined:  # pandas gives up a column's categories where they differ.
        types = [table[name].dtype for table in tables if name in table]
        if all(kind.name == "category" for kind in types) and joined[name].dtype.name != "category":
            order = dict.fromkeys(category for kind in types for category in kind.categories)
            joined[name] = pd.Categorical(joined[name], list(order))
    own = FILE
    while own in joined:
        own += "_"
    codes = np.arange(len(parts)).repeat([len(table) for table in tables])
    return joined.rename(columns={FILE: own}).assign(
        **{FILE: pd.Categorical.from_codes(codes, files)}
    )


def _feature_annotations(parts: list[Dataset], columns: list[Array]) -> Frame:
    """Those on which all the files agree: ids and symbols, but not one file's means."""
    first, *others = (
        part.features.iloc[wanted].astype(object)
        for part, wanted in zip(parts, columns, strict=True)
    )
    agreed = [n for n in first if all(n in other and other[n].equals(first[n]) for other in others)]
    return parts[0].features.iloc[columns[0]][agreed]


def _scale_mismatch(parts: list[Dataset]) -> str | None:
    """Counts in one file and logarithms in another would pass for a difference between them.

    That is an error where it is evident. Otherwise the result is a warning's text.
    """
    scales = [(part.origin, scale) for part in parts if (scale := part.likely_scale())]
    for origin, scale in scales[1:]:
        first_origin, first = scales[0]
        kinds = {scale.kind, first.kind}
        other_base = scale.base and first.base and scale.base != first.base
        sure = "counts" in kinds or not (scale.guessed or first.guessed)
        if other_base or (len(kinds) > 1 and sure):
            message = (
                f"The files seem to be on different scales: {first_origin} holds {first}, and "
                f"{origin} holds {scale}. Choose the same matrix in each with key= (--key)."
            )
            # Estimated counts look linear, and a few columns can look like anything.
            few = scale.guessed and first.guessed and parts[0].shape[1] < _FEWEST_TO_TELL
            if few or kinds == {"counts", "linear"}:
                return message
            raise InputError(message)
    return None
