"""What a format says about one of its matrices, and the `Dataset` that follows from it."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py

from fastfs._utils.types import Annotation, Array, Frame, Names
from fastfs.data.dataset import Dataset
from fastfs.data.feature_types import of_feature_type
from fastfs.data.matrix import Matrix
from fastfs.data.scale import Scale
from fastfs.data.views import Transposed
from fastfs.errors import InputError, muted, unknown
from fastfs.io import heartbeat
from fastfs.io.anndata_conventions import is_scaled, with_shared_annotations, with_standard_columns
from fastfs.io.damage import reading
from fastfs.io.hdf5.access import open_file, path_of
from fastfs.io.readers.options import ReadOptions
from fastfs.io.remote.file import RemoteFile
from fastfs.io.remote.hdf5_stream import raising_failed_reads
from fastfs.io.stores.columns import as_frame, columns_in, is_column, read_column
from fastfs.io.stores.matrices import decoded, matrix_of
from fastfs.io.stores.nodes import Node, child, descendants, is_group


@dataclass
class AxisAnnotations:
    """The rows or the columns of a stored matrix, described by the vectors in a group."""

    group: Node
    origin: str
    #: The vectors that may hold the names, the best first.
    name_keys: tuple[str, ...] = ()
    #: The vectors that are no annotations.
    hidden: tuple[str, ...] = ()
    #: Undoes the format's way of writing a value.
    decode: Callable[[Array], Array] | None = None

    def names(self, length: int | None) -> "Annotation | None":
        key = next((key for key in self.name_keys if is_column(child(self.group, key))), None)
        return None if key is None else self._read(self.group[key], length)

    def columns(self, length: int) -> dict[str, Annotation]:
        keys = [key for key in columns_in(self.group, length) if key not in self.hidden]
        return {key: self._read(self.group[key], length) for key in keys}

    def _read(self, node: Node, length: int | None) -> Annotation:
        values = read_column(node, self.origin)
        return self.decode(values) if self.decode else values

    def column(self, name: str) -> "Annotation | None":
        """The vector of that name or path, or None."""
        node = child(self.group, name)
        return None if node is None else read_column(node, self.origin)


@dataclass
class Contents:
    node: Node
    samples: AxisAnnotations
    features: AxisAnnotations
    #: The axis of `node` that holds the features. None where the format does not say.
    stored_features_in: str | None
    #: The `features_in` that users give for this format, if not the stored one: GCTX is "rows",
    #: but is stored transposed.
    documented_features_in: str | None = None
    label: str | None = None
    #: "X", "raw" or a layer.
    source: str | None = None
    scale: Callable[[Matrix], Scale | None] = lambda matrix: None
    #: The `raw` of an AnnData, beside its X.
    raw: "Callable[[], Contents] | None" = None
    #: More annotations, of these samples and perhaps others, to be joined by name.
    shared_samples: Callable[[], Frame] | None = None
    #: Narrows the dataset to the genome or the 10x feature type that is wanted.
    narrow: Callable[[Dataset], Dataset] = of_feature_type


def assemble(
    contents: Contents,
    root: Node,
    request: ReadOptions,
    resources: ExitStack,
    on_close: Callable[[], None] | None = None,
) -> Dataset:
    """Turn the matrix the right way round, and give it its names and annotations."""
    samples, features, stored = contents.samples, contents.features, contents.stored_features_in
    origin, flipped, features_in = samples.origin, stored == "rows", request.features_in
    numbers = resources.enter_context(closing(matrix_of(contents.node, origin)))
    matrix = decoded(numbers, contents.node)
    usual = contents.documented_features_in or stored
    against_format = stored is not None and features_in not in (None, usual)
    if against_format:
        samples, features, flipped = features, samples, not flipped
    n_samples, n_features = matrix.shape[::-1] if flipped else matrix.shape
    row_names = _names(request.sample_names, samples, n_samples, root)
    column_names = _names(request.feature_names, features, n_features, root)
    if stored is None:  # Names in the file can show which way round it is.
        names = [row_names, column_names]
        only_turned = _fit(names, matrix.shape[::-1]) and not _fit(names, matrix.shape)
        flipped = features_in == "rows" if features_in else only_turned
    matrix = Transposed(matrix) if flipped else matrix
    # In a plain file nothing says which vectors are about the features.
    about_features = as_frame(features.columns(n_features)) if stored else None
    dataset = Dataset(
        matrix,
        feature_names=column_names,
        sample_names=row_names,
        samples=as_frame(samples.columns(matrix.shape[0])),
        features=with_standard_columns(about_features),
        label=None if against_format else contents.label,
        scale=contents.scale(matrix),
        source=contents.source,
        origin=origin,
        lookup=_Lookup(samples, root),
        on_close=on_close,
    )
    if contents.shared_samples and not against_format:
        dataset = with_shared_annotations(dataset, samples.names(None), contents.shared_samples())
    dataset = contents.narrow(dataset)
    dataset.all_features = None  # Another genome's reads, or a cell's peaks, are another library.
    by_default = features_in is None and request.feature_names is None
    by_name = str(request.key).rpartition("/")[2] == "X"
    if contents.raw and by_default and not by_name and is_scaled(dataset.matrix):
        with muted():  # X has said the same of its features.
            raw = assemble(contents.raw(), root, ReadOptions(Path()), resources)
        dataset.raw = None if is_scaled(raw.matrix) else raw
    return dataset


def _fit(names: "list[Annotation | None]", shape: tuple[int, int]) -> bool:
    return all(axis is None or len(axis) == n for axis, n in zip(names, shape, strict=True))


def _find_vector(name: str, axis: AxisAnnotations, root: Node) -> "Annotation | None":
    found = axis.column(name)
    return AxisAnnotations(root, axis.origin).column(name) if found is None else found


def _names(
    choice: "Names | str | None", axis: AxisAnnotations, length: int, root: Node
) -> "Annotation | None":
    """The names that the file holds. None if a sequence is given to replace them."""
    if choice is None:
        return axis.names(length)
    if not isinstance(choice, str):
        return None
    found = _find_vector(choice, axis, root)
    if found is None:
        paths = [path for path, node in descendants(root) if getattr(node, "ndim", 0) == 1]
        error = unknown("dataset of names", choice, paths)
        raise InputError(f"{axis.origin}: {error}")
    return found


@contextmanager
def inspecting(origin: str) -> Iterator[None]:
    with (
        heartbeat.listener.watching(origin),
        reading(origin, "HDF5 or Zarr"),
        raising_failed_reads(),
    ):
        yield


@dataclass
class _Lookup:
    """Fetches an annotation by its name or path. A pickled copy opens an HDF5 file anew."""

    axis: AxisAnnotations
    root: Node

    def __call__(self, name: str) -> "Annotation | None":
        if isinstance(self.root, h5py.HLObject) and not self.root.id.valid:
            return None
        with inspecting(self.axis.origin):
            return _find_vector(name, self.axis, self.root)

    def __reduce__(self) -> tuple[object, ...]:
        axis, root = self.axis, self.root
        if not isinstance(root, h5py.HLObject):
            return _Lookup, (axis, root)
        if not root.id.valid:
            return _Lookup, (AxisAnnotations(None, axis.origin), None)
        folder = axis.group.name if is_group(axis.group) else ""
        return partial, (_look_up_in_file, path_of(root.file), root.name, folder, axis.origin)


def _look_up_in_file(
    path: Path | RemoteFile, root: str, folder: str, origin: str, name: str
) -> "Annotation | None":
    with inspecting(origin), open_file(path) as file:
        return _Lookup(AxisAnnotations(child(file, folder), origin), file[root])(name)
