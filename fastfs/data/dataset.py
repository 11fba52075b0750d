"""`Dataset`: a lazy matrix with the names and annotations that go with it."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fastfs.data.blocks import frozen, to_dense
from fastfs.data.matrix import Matrix
from fastfs.data.views import FeatureSubset
from fastfs.errors import InputError, listing, unknown
from fastfs.types import Array, Block

if TYPE_CHECKING:
    import pandas as pd

_NO_ANNOTATIONS = (
    "Join a sample sheet with samples= (--samples), or set features_in (--features-in) if the "
    "data is the other way round."
)


def as_names(names: Any, length: int) -> Array:
    """Names as an object array of text. Without any, they are the positions."""
    text = np.empty(length, dtype=object)
    text[:] = [str(name) for name in (range(length) if names is None else names)]
    return text


class Dataset:
    """Samples × features, with names and sample annotations. Values are read when needed.

    Get one from `fastfs.open` or `fastfs.open_text`. Views share their source's open file.
    """

    def __init__(
        self,
        matrix: Matrix,
        *,
        feature_names: Any = None,
        sample_names: Any = None,
        samples: "pd.DataFrame | None" = None,
        label: str | None = None,
        origin: str = "the data",
        lookup: Callable[[str], Any] | None = None,
        on_close: Callable[[], None] | None = None,
    ) -> None:
        """Names and `samples` follow the matrix by position.

        `label` is the annotation that the format carries as its label. `lookup` fetches an
        annotation that `samples` does not list, or returns None.
        """
        _check_names(sample_names, feature_names, matrix.shape, origin)
        self.matrix = matrix
        #: The rows of `matrix` that this view keeps, ascending; None for all.
        self.rows: Array | None = None
        self.label, self.origin = label, origin
        #: Reasons to distrust p-values from these values. `rank` repeats them as warnings.
        self.cautions: tuple[str, ...] = ()
        self.given_feature_names, self.given_sample_names = feature_names, sample_names
        self._samples, self._lookup, self._on_close = samples, lookup, on_close
        self._text: dict[str, Array] = {}

    @property
    def shape(self) -> tuple[int, int]:
        rows, features = self.matrix.shape
        return (rows if self.rows is None else len(self.rows), features)

    @property
    def feature_names(self) -> Array:
        if "features" not in self._text:
            self._text["features"] = as_names(self.given_feature_names, self.shape[1])
        return self._text["features"]

    @property
    def sample_names(self) -> Array:
        if "samples" not in self._text:
            names = as_names(self.given_sample_names, self.matrix.shape[0])
            self._text["samples"] = names if self.rows is None else names[self.rows]
        return self._text["samples"]

    @property
    def samples(self) -> "pd.DataFrame":
        """The sample annotations, indexed by sample name."""
        import pandas as pd

        index = pd.Index(self.sample_names, name="sample")
        if self._samples is None or self._samples.shape[1] == 0:
            return pd.DataFrame(index=index)
        kept = self._samples if self.rows is None else self._samples.iloc[self.rows]
        return kept.set_axis(index)

    @property
    def annotation_names(self) -> list[Any]:
        """The columns of `samples`, without the cost of naming every sample."""
        return [] if self._samples is None else list(self._samples.columns)

    def annotation(self, name: str) -> Any:
        """One value per sample. Letter case and outer spaces count only to tell columns apart."""
        columns = self.annotation_names
        alike = [c for c in columns if c == name] or [c for c in columns if fold(c) == fold(name)]
        if len(alike) > 1:
            raise InputError(f"Several annotations are called {name!r}: {listing(alike)}.")
        if alike:
            return self.samples[alike[0]]
        values = self._lookup(name) if self._lookup else None
        if values is None:
            if self.given_sample_names is not None and fold(name) in map(fold, self.sample_names):
                raise wrong_way_round(name, self.origin)
            error = unknown("sample annotation", name, columns)
            raise error if columns else InputError(f"{error} {_NO_ANNOTATIONS}")
        if len(values) != self.matrix.shape[0]:
            raise length_mismatch(repr(name), len(values), self.matrix.shape)
        return values if self.rows is None else values[self.rows]

    def feature_indices(self, features: Any) -> Array:
        """The positions of features given as names, positions, a slice or a mask."""
        count = self.shape[1]
        if isinstance(features, slice):
            return np.arange(count)[features]
        wanted = np.atleast_1d(np.asarray(features))
        if wanted.dtype.kind == "b" and wanted.shape == (count,):
            return np.flatnonzero(wanted)
        if wanted.dtype.kind in "iu" or wanted.size == 0:
            outside = wanted[(wanted < -count) | (wanted >= count)]
            if outside.size:
                raise InputError(f"There is no feature {outside[0]}: the data has {count:,}.")
            return wanted.astype(np.intp) % count
        places: dict[str, list[int]] = {str(name): [] for name in wanted}
        for place, name in enumerate(self.feature_names):
            if name in places:
                places[name].append(place)
        for name, found in places.items():
            if not found:
                raise unknown("feature", name, self.feature_names)
            if len(found) > 1:
                raise InputError(f"Features {found} are all called {name!r}: give a position.")
        return np.array([places[str(name)][0] for name in wanted])

    def read(self, features: Any = None) -> Block:
        """Load all features, or the given ones in their order, as an array or a sparse matrix."""
        matrix, order = self.matrix, None
        if features is not None:
            ascending, order = np.unique(self.feature_indices(features), return_inverse=True)
            if not len(ascending):
                return np.empty((self.shape[0], 0), matrix.dtype)
            matrix = FeatureSubset(matrix, ascending)
        block = matrix.read(slice(0, matrix.shape[0]), slice(0, matrix.shape[1]))
        if order is not None:
            block = block[:, order]
        if self.rows is not None:
            return block[self.rows]
        return block.copy() if matrix.resident or matrix.sparse else block

    def where(self, column: str, values: Any) -> Self:
        """A view of the samples whose annotation has the given value, or one of several."""
        from fastfs.data.labels import Categories

        several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
        found = Categories.of(self.annotation(column), column)
        codes = [found.index(value) for value in (values if several else [values])]
        return self.take_samples(np.isin(found.codes, codes))

    def spread_codes(self, codes: Array) -> Array:
        """Codes of the samples as codes of the rows of `matrix`, with -1 outside the view."""
        spread = np.full(self.matrix.shape[0], -1, np.int32)
        spread[slice(None) if self.rows is None else self.rows] = codes
        return frozen(spread)

    def take_samples(self, keep: Array) -> Self:
        """A view of the samples where a mask is true."""
        if not keep.any():
            raise InputError(f"No samples of {self.origin} are left.")
        view = self._view()
        view.rows = np.flatnonzero(keep) if self.rows is None else self.rows[keep]
        return view

    def take_features(self, features: Any) -> Self:
        """A view of some features, in the data's own order."""
        indices = np.unique(self.feature_indices(features))
        if not len(indices):
            raise InputError(f"No features of {self.origin} are left.")
        view = self.with_matrix(FeatureSubset(self.matrix, indices))
        view.given_feature_names = self.feature_names[indices]
        return view

    def with_matrix(self, matrix: Matrix) -> Self:
        """The same samples and names over other values, with as many rows as `self.matrix`."""
        view = self._view()
        view.matrix = matrix
        return view

    def with_names(self, feature_names: Any, sample_names: Any) -> Self:
        """A view under other names. None keeps those that an axis has."""
        _check_names(sample_names, feature_names, self.shape, self.origin)
        view = self._view()
        if feature_names is not None:
            view.given_feature_names = feature_names
        if sample_names is not None:
            view.given_sample_names = as_names(None, self.matrix.shape[0])
            kept = slice(None) if self.rows is None else self.rows
            view.given_sample_names[kept] = as_names(sample_names, self.shape[0])
        return view

    def with_annotations(self, columns: "pd.DataFrame") -> Self:
        """A view with more annotations, which have a row per sample and replace namesakes."""
        import pandas as pd

        view = self._view()
        every_row = pd.RangeIndex(self.matrix.shape[0])
        added = columns.set_axis(every_row if self.rows is None else self.rows).reindex(every_row)
        if self._samples is not None and self._samples.shape[1]:
            kept = self._samples.drop(columns=added.columns, errors="ignore")
            added = pd.concat([kept.set_axis(every_row), added], axis=1)
        view._samples = added
        return view

    def _view(self) -> Self:
        view = copy(self)
        view._text = {}
        return view

    def close(self) -> None:
        if self._on_close:
            self._on_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        """Load it as a dense array, as the model after a selector in a pipeline does."""
        return np.asarray(to_dense(self.read()), dtype)

    def __repr__(self) -> str:
        samples, features = self.shape
        return f"<Dataset: {samples:,} samples × {features:,} features, {self.matrix.describe()}>"


def _check_names(samples: Any, features: Any, shape: tuple[int, int], origin: str) -> None:
    for axis, names, length in zip(("sample", "feature"), (samples, features), shape, strict=True):
        if names is not None and len(names) != length:
            raise InputError(
                f"There are {len(names):,} {axis} names for the {length:,} {axis}s of "
                f"{origin}. If the matrix is the other way round, set features_in."
            )


def wrong_way_round(name: str, origin: str) -> InputError:
    """The error for an annotation that only the other orientation has."""
    return InputError(
        f"{name!r} in {origin} has a value for each feature, not for each sample. If the data is "
        'the other way round, set features_in="rows" or "columns" in fastfs.open (--features-in).'
    )


def length_mismatch(what: str, length: int, shape: tuple[int, int]) -> InputError:
    """The error for per-sample values of the wrong length."""
    message = f"{what} has {length:,} values, but the data has {shape[0]:,} samples."
    if length == shape[1]:
        message += (
            " That is its number of features: transpose it, or say which way round it is with "
            'features_in="rows" or "columns" in fastfs.open (--features-in).'
        )
    return InputError(message)


def fold(name: object) -> str:
    """A name as it is matched when letter case and outer spaces do not count."""
    return str(name).strip().casefold()
