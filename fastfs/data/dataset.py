"""`Dataset`: a lazy matrix with the names and annotations that go with it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np

from fastfs._utils.types import Array, Block, FilePath, Frame, Label, Names, Selection
from fastfs.data.alignment import by_feature, check_names, positions, with_columns
from fastfs.data.blocks import frozen, to_dense
from fastfs.data.categories import COLLECTIONS
from fastfs.data.conditions import Condition, having, meeting
from fastfs.data.foreign import is_pandas
from fastfs.data.kept_rows import reading_only
from fastfs.data.matrix import Matrix
from fastfs.data.names import as_names, fold_case
from fastfs.data.scale import COUNTS, Scale, guess_scale, sample_values
from fastfs.data.views import FeatureSubset, SampleSelection, select_features
from fastfs.errors import InputError, listing, unknown, warn

_UNRANKED = "Not ranked, as they hold text, categories or dates: the columns"
_NO_ANNOTATIONS = (
    "Join a sample sheet with samples= (--samples), or set features_in (--features-in) if the "
    "data is the other way round."
)


class Dataset:
    """Samples × features, with names and annotations. Values are read when needed.

    Get one from `fastfs.open` or `fastfs.open_text`. It is a context manager, and it pickles. Views
    share the open file of their source.

    Attributes
    ----------
    shape : tuple of int
        The numbers of samples and of features.
    sample_names, feature_names : ndarray of str
        The names, or without any the positions.
    samples, features : DataFrame
        The annotations of each axis, indexed by name.
    label : str or None
        The annotation that is the label by default.
    notes : tuple of str
        What was left out in reading, or is doubtful.
    library_sizes : ndarray or None
        Each sample's total count, if it was recorded before features were left out.

    Examples
    --------
    >>> import fastfs, pandas as pd
    >>> table = pd.DataFrame({"TP53": [7.1, 9.0, 9.4], "MYC": [5.2, 5.0, 5.1]}, ["a", "b", "c"])
    >>> fastfs.open(table).take_samples(["c", "a"]).read("MYC")
    array([[5.1],
           [5.2]])
    """

    def __init__(
        self,
        matrix: Matrix,
        *,
        feature_names: "Names | None" = None,
        sample_names: "Names | None" = None,
        samples: "Frame | None" = None,
        features: "Frame | None" = None,
        label: str | None = None,
        notes: Iterable[str] = (),
        scale: Scale | None = None,
        source: str | None = None,
        library_sizes: Array | None = None,
        origin: str = "the data",
        lookup: Callable[[str], Any] | None = None,
        on_close: Callable[[], None] | None = None,
    ) -> None:
        """Names, `samples`, `features` and `library_sizes` follow the matrix by position.

        `label` is the annotation that the format carries as its label. `lookup` fetches an
        annotation that `samples` does not list, or returns None. `source` is the AnnData matrix
        that was read: "X", "raw" or a layer. `origin` names the data in messages.
        """
        check_names(sample_names, feature_names, matrix.shape, origin)
        self.matrix = matrix
        #: The rows of `matrix` that this view keeps, ascending; None for all. Others may read as 0.
        self.rows: Array | None = None
        #: What the rows are called if they have no names and were reordered.
        self._numbers: Array | None = None
        self.label, self.origin = label, origin
        #: The files that were put together, of which `origin` names only the first.
        self.joined_paths: tuple[FilePath, ...] = ()
        #: Reasons to distrust p-values from these values. `rank` repeats them as warnings.
        self.pvalue_warnings: tuple[str, ...] = ()
        self.given_feature_names, self.given_sample_names = feature_names, sample_names
        #: The heading of the table's column that was read as the samples' names.
        self.names_heading: str | None = None
        self._samples, self._features = _with_any_column(samples), _with_any_column(features)
        self._lookup, self._on_close = lookup, on_close
        #: Non-numeric columns that were read as annotations, and that this call does not use as
        #: label or covariate.
        self.unranked: tuple[str, ...] = ()
        self._text: dict[str, Array] = {}
        self.notes, self.scale, self.source = tuple(notes), scale, source
        if self._features is not None and len(self._features) != matrix.shape[1]:
            raise InputError(
                f"There are annotations of {len(self._features):,} features for the "
                f"{matrix.shape[1]:,} features of {origin}."
            )
        self.library_sizes = _checked_sizes(library_sizes, self.shape)
        #: These samples in the `raw` of an AnnData whose X is scaled.
        self.raw: Dataset | None = None
        #: These samples before most features of their counts were left out, for library sizes.
        self.all_features: Dataset | None = None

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
            labels = self._numbers if self.given_sample_names is None else self.given_sample_names
            names = as_names(labels, self.matrix.shape[0])
            self._text["samples"] = names if self.rows is None else names[self.rows]
        return self._text["samples"]

    @property
    def samples(self) -> Frame:
        """The sample annotations, indexed by sample name."""
        table = self._samples
        if table is not None and self.rows is not None:
            table = table.iloc[self.rows]
        return _indexed(table, self.sample_names, "sample")

    @property
    def features(self) -> Frame:
        """The feature annotations, indexed by feature name."""
        return _indexed(self._features, self.feature_names, "feature")

    @property
    def feature_annotation_names(self) -> list[Label]:
        """The columns of `features`, without the cost of naming every feature."""
        return [] if self._features is None else list(self._features.columns)

    @property
    def symbols(self) -> Array | None:
        """The feature annotation "symbol", with "" for a feature that has none."""
        if self._features is None or "symbol" not in self._features:
            return None
        return np.asarray(self._features["symbol"].to_numpy(object, na_value=""))

    @property
    def is_corpus(self) -> bool:
        """Whether the values are counts of words."""
        return self.scale is not None and self.scale.words

    def likely_scale(self, memory: int = 1 << 30) -> Scale | None:
        """`scale` if it is recorded, or else a guess from the values of a few samples."""
        return self.scale or guess_scale(sample_values(self.matrix, self.rows, memory))

    @property
    def annotation_names(self) -> list[str]:
        """The columns of `samples`, without the cost of naming every sample."""
        return [] if self._samples is None else list(self._samples.columns)

    def annotation(self, name: str) -> Any:
        """Get a sample annotation.

        Parameters
        ----------
        name : str
            The column's name. An exact match wins; otherwise case and surrounding spaces are
            ignored.

        Returns
        -------
        Series or ndarray
            One value per sample.
        """
        columns = self.annotation_names
        alike = [c for c in columns if c == name] or [
            c for c in columns if fold_case(c) == fold_case(name)
        ]
        if len(alike) > 1:
            raise InputError(f"Several annotations are called {name!r}: {listing(alike)}.")
        if alike:
            return self.samples[alike[0]]
        values = self._lookup(name) if self._lookup else None
        if values is None:
            named = self.given_sample_names is not None
            if named and fold_case(name) in map(fold_case, self.sample_names):
                raise wrong_way_round(name, self.origin)
            error = unknown("sample annotation", name, columns)
            raise error if columns else InputError(f"{error} {_NO_ANNOTATIONS}")
        if len(values) != self.matrix.shape[0]:
            raise length_mismatch(repr(name), len(values), self.matrix.shape)
        return values if self.rows is None else values[self.rows]

    def feature_indices(self, features: Selection) -> Array:
        """The positions of features given as names, positions, a slice or a mask."""
        named = self.given_feature_names is not None
        return positions(features, "feature", self.shape[1], lambda: self.feature_names, named)

    def read(self, features: "Selection | None" = None) -> Block:
        """Load the values.

        Parameters
        ----------
        features : name, position, or a list, slice or mask of them, optional
            The features to load, in this order. By default all.

        Returns
        -------
        ndarray or sparse matrix
            Samples × features.
        """
        matrix, rows, order = self.matrix, self.rows, None
        if features is not None:
            ascending, order = np.unique(self.feature_indices(features), return_inverse=True)
            if not len(ascending):
                return np.empty((self.shape[0], 0), matrix.dtype)
            matrix = FeatureSubset(matrix, ascending)
        if rows is not None and not self.matrix.resident:  # All rows may not fit in memory.
            matrix, rows = SampleSelection(matrix, rows), None
        block = matrix.read_whole()
        if order is not None:
            block = block[:, order]
        if rows is not None:
            return block[rows]
        return block.copy() if matrix.resident or matrix.sparse else block

    def where(
        self, column: str | Iterable[str], values: Label | Iterable[Label] | None = None
    ) -> Self:
        """Keep the samples that meet a condition. Parts of a file that hold none are never read.

        Parameters
        ----------
        column : str or list of str
            A condition, as "age>=50" or "tissue=liver,lung", with =, !=, <, <=, > or >=. Of a list
            all must hold, but of several = for one column any will do. A missing value meets
            only "age=NA". With `values`, the name of the annotation.
        values : object or list, optional
            The value, or several of which any will do.

        Returns
        -------
        Dataset
            A view. Nothing is read.

        Examples
        --------
        >>> import fastfs, numpy as np, pandas as pd
        >>> sheet = pd.DataFrame({"age": [71, 45, 60], "tissue": ["lung", "lung", "skin"]})
        >>> data = fastfs.open(np.eye(3)).with_annotations(sheet)
        >>> data.where("age>=50").where("tissue", ["lung"]).shape
        (1, 3)
        """
        whole = self._view(rows=None)  # A value that only this view lacks is no slip.
        if values is None:
            texts = column if isinstance(column, COLLECTIONS) else [column]
            conditions = [Condition.of(text, self.annotation_names) for text in texts]
            if not conditions:
                return self
            keep = meeting(conditions, whole.annotation)
        else:
            if not isinstance(values, Iterable) or isinstance(values, str | bytes):
                values = [values]
            keep = having(whole.annotation(column), column, values)  # type: ignore[arg-type]
        return self.take_samples(keep if self.rows is None else keep[self.rows])

    def spread_codes(self, codes: Array) -> Array:
        """Codes of the samples as codes of the rows of `matrix`, with -1 outside the view."""
        if self.rows is None:
            return frozen(codes, np.int32)
        spread = np.full(self.matrix.shape[0], -1, np.int32)
        spread[self.rows] = codes
        return frozen(spread)

    def take_samples(self, keep: Selection) -> Self:
        """Keep some samples, in the order given.

        Parameters
        ----------
        keep : name, position, or a list, slice or mask of them
            The samples to keep. A mask has one value per sample.

        Returns
        -------
        Dataset
            A view. Nothing is read.
        """
        named = self.given_sample_names is not None
        places = positions(keep, "sample", self.shape[0], lambda: self.sample_names, named)
        if not len(places):
            raise InputError(f"No samples of {self.origin} are left.")
        view, rows = self._view(), places if self.rows is None else self.rows[places]
        view.raw = self.raw and self.raw.take_samples(places)
        view.all_features = self.all_features and self.all_features.take_samples(places)
        if self.library_sizes is not None:
            view.library_sizes = self.library_sizes[places]
        if (rows[1:] > rows[:-1]).all():
            view.matrix, view.rows = reading_only(self.matrix, rows), rows
            return view
        view.matrix, view.rows = SampleSelection(self.matrix, rows), None
        view._numbers = rows if self._numbers is None else self._numbers[rows]
        if (names := self.given_sample_names) is not None:
            indexable = names if is_pandas(names, "Index") else np.array(names)
            view.given_sample_names = indexable[rows]
        if self._samples is not None:
            view._samples = self._samples.iloc[rows]
        if self._lookup is not None:
            view._lookup = partial(_looked_up, self._lookup, self.matrix.shape, rows)
        return view

    def take_features(self, features: Selection) -> Self:
        """Keep some features, in the data's own order.

        Parameters
        ----------
        features : name, position, or a list, slice or mask of them
            The features to keep.

        Returns
        -------
        Dataset
            A view. Nothing is read.
        """
        indices = np.unique(self.feature_indices(features))
        if not len(indices):
            raise InputError(f"No features of {self.origin} are left.")
        view = self.with_matrix(FeatureSubset(self.matrix, indices))
        view.given_feature_names = self.feature_names[indices]
        view._features = None if self._features is None else self._features.iloc[indices]
        if self.is_corpus or (self.scale == COUNTS and 2 * len(indices) < self.shape[1]):
            view.all_features = self.all_features or self
        return view

    def unscaled(self, *, same_features: bool = False) -> Self:
        """A view of `raw` if X is scaled: of all its features, or only of those of X."""
        if (raw := self.raw) is None:
            return self
        note = f"X of {self.origin} is scaled, so its raw was used."
        if not same_features:
            view = self.with_matrix(raw.matrix)
            view.given_feature_names, view._features = raw.given_feature_names, raw._features
        elif np.array_equal(raw.feature_names, self.feature_names):
            view = self.with_matrix(raw.matrix)
        else:
            places = {name: place for place, name in enumerate(raw.feature_names)}
            if len(places) < raw.shape[1] or not places.keys() >= set(self.feature_names):
                return self
            columns = np.array([places[name] for name in self.feature_names])
            view = self.with_matrix(select_features(raw.matrix, columns))
            view.all_features = raw
            note += f' Open it with key="raw" for the {raw.shape[1]:,} features that raw has.'
        view.scale, view.source, view.notes = raw.scale, raw.source, (*self.notes, note)
        return view

    def with_matrix(self, matrix: Matrix) -> Self:
        """The same samples and names over other values, with as many rows as `self.matrix`."""
        return self._view(matrix=matrix, raw=None)

    def with_names(self, feature_names: "Names | None", sample_names: "Names | None") -> Self:
        """A view under other names. None keeps those that an axis has."""
        check_names(sample_names, feature_names, self.shape, self.origin)
        view = self._view()
        if feature_names is not None:
            view.given_feature_names = feature_names
        if sample_names is not None:
            view.given_sample_names = as_names(None, self.matrix.shape[0])
            kept = slice(None) if self.rows is None else self.rows
            view.given_sample_names[kept] = as_names(sample_names, self.shape[0])
        return view

    def with_annotations(self, columns: Frame) -> Self:
        """Add sample annotations.

        Parameters
        ----------
        columns : DataFrame
            A row for each sample, by position. Its columns replace those of the same name.

        Returns
        -------
        Dataset
            A view. Nothing is read.
        """
        if len(columns) != self.shape[0]:
            raise length_mismatch("columns", len(columns), self.shape)
        if self.rows is not None:  # Hidden rows repeat the first: NaN would change the dtypes.
            columns = columns.iloc[self.spread_codes(np.arange(len(columns))).clip(0)]
        return self._view(_samples=_with_any_column(with_columns(self._samples, columns)))

    def with_features(self, columns: Frame) -> Self:
        """Join more feature annotations, such as gene symbols.

        Parameters
        ----------
        columns : DataFrame
            Indexed by feature name. Its columns replace those of the same name.

        Returns
        -------
        Dataset
            A view. Nothing is read.
        """
        added = by_feature(columns, self.feature_names, self.origin)
        return self._view(_features=with_columns(self._features, added))

    def with_scale(self, scale: Scale | None) -> Self:
        """A view whose values are recorded as being on this scale."""
        return self._view(scale=scale)

    def with_library_sizes(self, sizes: Array | None) -> Self:
        """A view that records a total for each of its samples, or with None forgets them."""
        return self._view(library_sizes=_checked_sizes(sizes, self.shape))

    def with_warning(self, message: str) -> Self:
        """Warn, and return a view that keeps the message in its `notes`."""
        view = self._view()
        if message not in self.notes:
            warn(message)
            view.notes = (*self.notes, message)
        return view

    def with_unranked(self, columns: Iterable[str]) -> Self:
        """A view whose `notes` name these columns of its file as holding no numbers to rank."""
        view = self._view(unranked=tuple(columns))
        view.notes = tuple(note for note in self.notes if not note.startswith(_UNRANKED))
        if view.unranked:
            view.notes += (
                f"{_UNRANKED} {listing(view.unranked)}. To score them too, open the data with "
                "categorical=True (--categorical all).",
            )
        return view

    def _view(self, **changes: object) -> Self:
        view = object.__new__(type(self))
        view.__dict__.update(self.__dict__, _text={}, **changes)
        return view

    def close(self) -> None:
        """Close the file, for this dataset and all its views."""
        if self._on_close:
            self._on_close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy in another process opens the file for itself."""
        return {**self.__dict__, "_on_close": None, "_text": {}}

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


def _with_any_column(table: "Frame | None") -> "Frame | None":
    return table if table is not None and table.shape[1] else None


def _indexed(table: "Frame | None", names: Array, axis: str) -> Frame:
    import pandas as pd

    index = pd.Index(names, name=axis)
    return pd.DataFrame(index=index) if table is None else table.set_axis(index)


def _checked_sizes(sizes: Array | None, shape: tuple[int, int]) -> Array | None:
    if sizes is not None and len(sizes) != shape[0]:
        raise length_mismatch("library_sizes", len(sizes), shape)
    return None if sizes is None else np.array(sizes, np.float64)


def _looked_up(lookup: Callable[[str], Any], shape: tuple[int, int], rows: Array, name: str) -> Any:
    values = lookup(name)
    if values is not None and len(values) != shape[0]:
        raise length_mismatch(repr(name), len(values), shape)
    return None if values is None else values[rows]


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
