"""What a format says about one of its matrices, and the `Dataset` that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import h5py

from fastfs.data.dataset import Dataset
from fastfs.data.hdf5.access import explained
from fastfs.data.hdf5.columns import as_frame, columns_in, first_column, read_column
from fastfs.data.matrix import Matrix
from fastfs.data.views import Transposed
from fastfs.errors import InputError, unknown


@dataclass
class Axis:
    """The rows or the columns of a stored matrix, described by the vectors in a group."""

    group: Any
    origin: str
    #: The vectors that may hold the names, the best first.
    name_keys: tuple[str, ...] = ()

    def names(self, length: int) -> Any:
        return first_column(self.group, self.name_keys, self.origin)

    def columns(self, length: int) -> dict[str, Any]:
        return columns_in(self.group, length, self.origin)

    def column(self, name: str) -> Any:
        """The vector of that name or path, or None."""
        node = self.group.get(name) if isinstance(self.group, h5py.Group) and name else None
        return None if node is None else read_column(node, self.origin)


@dataclass
class Contents:
    node: Any
    samples: Axis
    features: Axis
    #: The axis of `node` that holds the features. None where the format does not say.
    stored_features_in: str | None
    #: The value of `features_in` that means what the format means, where that is another.
    called: str | None = None
    label: str | None = None
    #: Narrows the dataset to a part of the matrix.
    narrow: Callable[[Dataset], Dataset] = lambda dataset: dataset


def assemble(
    contents: Contents,
    matrix: Matrix,
    root: h5py.Group,
    *,
    features_in: str | None,
    feature_names: Any,
    sample_names: Any,
    on_close: Callable[[], None],
) -> Dataset:
    """Turn the matrix the right way round, and give it its names and annotations."""
    samples, features, stored = contents.samples, contents.features, contents.stored_features_in
    origin, flipped = samples.origin, stored == "rows"
    against_format = stored is not None and features_in not in (None, contents.called or stored)
    if against_format:
        samples, features, flipped = features, samples, not flipped
    height, width = matrix.shape[::-1] if flipped else matrix.shape
    row_names = _names(sample_names, samples, height, root)
    column_names = _names(feature_names, features, width, root)
    if stored is None:  # Names in the file can show which way round it is.
        held = [
            n if given is None or isinstance(given, str) else None
            for n, given in ((row_names, sample_names), (column_names, feature_names))
        ]
        fit_rows, fit_columns = _fit(held, (width, height)), _fit(held, (height, width))
        flipped = features_in == "rows" if features_in else fit_rows and not fit_columns
    matrix = Transposed(matrix) if flipped else matrix

    def lookup(name: str) -> Any:
        if not root.id.valid:
            return None
        with explained(origin):
            return _vector(name, samples, root)

    dataset = Dataset(
        matrix,
        feature_names=column_names,
        sample_names=row_names,
        samples=as_frame(samples.columns(matrix.shape[0])),
        label=None if against_format else contents.label,
        origin=origin,
        lookup=lookup,
        on_close=on_close,
    )
    return contents.narrow(dataset)


def _fit(names: list[Any], shape: tuple[int, int]) -> bool:
    return all(axis is None or len(axis) == n for axis, n in zip(names, shape, strict=True))


def _vector(name: str, axis: Axis, root: h5py.Group) -> Any:
    found = axis.column(name)
    return Axis(root, axis.origin).column(name) if found is None else found


def _names(given: Any, axis: Axis, length: int, root: h5py.Group) -> Any:
    if given is None:
        return axis.names(length)
    if not hasattr(given, "__len__"):
        raise InputError(f"Names must be a sequence or the path of a dataset, not {given!r}.")
    if not isinstance(given, str):
        return given
    found = _vector(given, axis, root)
    if found is None:
        error = unknown("dataset of names", given, vector_paths(root))
        raise InputError(f"{axis.origin}: {error}")
    return found


def vector_paths(root: h5py.Group) -> list[str]:
    paths: list[str] = []
    root.visititems(
        lambda path, node: paths.append(path) if getattr(node, "ndim", 0) == 1 else None
    )
    return paths
