"""What a format says about one of its matrices, and the `Dataset` that follows from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastfs.data.dataset import Dataset
from fastfs.data.feature_types import of_feature_type
from fastfs.data.matrix import Matrix
from fastfs.data.scale import Scale
from fastfs.data.views import Transposed
from fastfs.errors import InputError, unknown
from fastfs.io.anndata_conventions import with_standard_columns
from fastfs.io.stores.columns import as_frame, columns_in, first_column, read_column
from fastfs.io.stores.nodes import child, descendants


@dataclass
class AxisAnnotations:
    """The rows or the columns of a stored matrix, described by the vectors in a group."""

    group: Any
    origin: str
    #: The vectors that may hold the names, the best first.
    name_keys: tuple[str, ...] = ()

    def names(self, length: int | None) -> Any:
        return first_column(self.group, self.name_keys, self.origin)

    def columns(self, length: int) -> dict[str, Any]:
        return columns_in(self.group, length, self.origin)

    def column(self, name: str) -> Any:
        """The vector of that name or path, or None."""
        node = child(self.group, name)
        return None if node is None else read_column(node, self.origin)


@dataclass
class Contents:
    node: Any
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
    #: The only 10x feature type that is wanted.
    feature_type: str | None = None
    #: More annotations, of these samples and perhaps others, to be joined by name.
    shared_samples: AxisAnnotations | None = None
    #: Narrows the dataset to a part of the matrix.
    narrow: Callable[[Dataset], Dataset] = lambda dataset: dataset


def assemble(
    contents: Contents,
    matrix: Matrix,
    root: Any,
    *,
    lookup: Callable[[AxisAnnotations, Any], Callable[[str], Any]],
    features_in: str | None = None,
    feature_names: Any = None,
    sample_names: Any = None,
    on_close: Callable[[], None] | None = None,
) -> Dataset:
    """Turn the matrix the right way round, and give it its names and annotations."""
    samples, features, stored = contents.samples, contents.features, contents.stored_features_in
    origin, flipped = samples.origin, stored == "rows"
    against_format = stored is not None and features_in not in (
        None,
        contents.documented_features_in or stored,
    )
    if against_format:
        samples, features, flipped = features, samples, not flipped
    height, width = matrix.shape[::-1] if flipped else matrix.shape
    row_names = _names(sample_names, samples, height, root)
    column_names = _names(feature_names, features, width, root)
    if stored is None:  # Names in the file can show which way round it is.
        held = [row_names, column_names]
        fit_rows, fit_columns = _fit(held, (width, height)), _fit(held, (height, width))
        flipped = features_in == "rows" if features_in else fit_rows and not fit_columns
    matrix = Transposed(matrix) if flipped else matrix
    columns = samples.columns(matrix.shape[0])
    if contents.shared_samples is not None and not against_format:
        columns |= _shared_columns(contents.shared_samples, samples.names(height), columns)
    # In a plain file nothing says which vectors are about the features.
    about_features = as_frame(features.columns(width)) if stored else None
    dataset = Dataset(
        matrix,
        feature_names=column_names,
        sample_names=row_names,
        samples=as_frame(columns),
        features=with_standard_columns(about_features),
        label=None if against_format else contents.label,
        scale=contents.scale(matrix),
        source=contents.source,
        origin=origin,
        lookup=lookup(samples, root),
        on_close=on_close,
    )
    dataset = of_feature_type(contents.narrow(dataset), contents.feature_type)
    dataset.all_features = None  # Another genome's reads, or a cell's peaks, are another library.
    # A sequence names the features that are kept, so it is applied last.
    given = [None if isinstance(names, str) else names for names in (feature_names, sample_names)]
    return dataset.with_names(*given)


def _shared_columns(table: AxisAnnotations, names: Any, own: dict[str, Any]) -> dict[str, Any]:
    theirs = table.names(None)
    frame = as_frame({n: v for n, v in table.columns(len(theirs)).items() if n not in own})
    if frame is None:
        return {}
    frame = frame.set_axis(theirs)
    if list(theirs) != list(names):
        frame = frame[~frame.index.duplicated(keep=False)].reindex(names)
    return {name: values.array for name, values in frame.items()}


def _fit(names: list[Any], shape: tuple[int, int]) -> bool:
    return all(axis is None or len(axis) == n for axis, n in zip(names, shape, strict=True))


def find_vector(name: str, axis: AxisAnnotations, root: Any) -> Any:
    found = axis.column(name)
    return AxisAnnotations(root, axis.origin).column(name) if found is None else found


def _names(given: Any, axis: AxisAnnotations, length: int, root: Any) -> Any:
    """The names that the file holds. None if a sequence is given to replace them."""
    if given is None:
        return axis.names(length)
    if not hasattr(given, "__len__"):
        raise InputError(f"Names must be a sequence or the path of a dataset, not {given!r}.")
    if not isinstance(given, str):
        return None
    found = find_vector(given, axis, root)
    if found is None:
        paths = [path for path, node in descendants(root) if getattr(node, "ndim", 0) == 1]
        error = unknown("dataset of names", given, paths)
        raise InputError(f"{axis.origin}: {error}")
    return found
