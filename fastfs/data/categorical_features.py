"""Tables that mix numbers with categories, as a `Dataset`.

The matrix holds a categorical feature as the codes 0, 1, 2, ..., with NaN for missing values.
The feature annotation `LEVELS` lists its levels in JSON, so that views and files keep them. It
is empty for a numeric feature. A column that cannot be scored has no levels, and only NaN.
"""

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.blocks import to_dense
from fastfs.data.categories import Categories
from fastfs.data.dataset import Dataset
from fastfs.data.foreign import is_pandas, packages_of, with_inferred_numbers
from fastfs.data.matrix import in_memory
from fastfs.data.names import fold_case, named_columns
from fastfs.errors import InputError, counted, listing, unknown

if TYPE_CHECKING:
    import pandas as pd

LEVELS = "category_levels"
#: A code must fit in a byte, beside the one for missing values.
MOST_LEVELS = 255
#: Dates that were read as text.
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}")
_RARE = "(rare levels)"
#: What pandas infers for the values of a column that may be a category.
_NOMINAL = {"string", "bytes", "boolean", "categorical", "mixed-integer", "mixed", "interval"}


def categorical_mask(dataset: Dataset) -> Array | None:
    """Which features are not numbers; None if all are."""
    if LEVELS not in dataset.feature_annotation_names:
        return None
    mask = np.array([levels is not None for levels in feature_levels(dataset)])
    return mask if mask.any() else None


def require_numbers(dataset: Dataset, user: str, remedy: str = "Encode or drop them.") -> None:
    """Refuse categorical features, whose codes `user` would take for measurements."""
    if (mask := categorical_mask(dataset)) is not None:
        names = listing(dataset.feature_names[mask], 5)
        raise InputError(f"{user} needs numbers, but these columns hold text: {names}. {remedy}")


def mixed_frame(data: Any, annotations: Iterable[Any] = ()) -> "pd.DataFrame | None":
    """`data` as a pandas DataFrame, if it is a table with features that are not numbers."""
    if packages_of(data) & {"polars", "pyarrow"}:
        import narwhals

        table = narwhals.from_native(data, eager_only=True, pass_through=True)
        kinds = getattr(table, "schema", {}).items() if table is not data else ()
        mixed = any(not kind.is_numeric() and name not in annotations for name, kind in kinds)
        data = table.to_pandas() if mixed else None
    if not is_pandas(data, "DataFrame"):
        return None
    odd = [place for place, dtype in enumerate(data.dtypes) if dtype.kind not in "biuf"]
    columns = (data.iloc[:, place] for place in odd if data.columns[place] not in annotations)
    return data if any(_numbers(column) is None for column in columns) else None


def with_coded_categories(data: Any, *per_sample: Any) -> Any:
    """A mixed table as a `Dataset`, and anything else as it is.

    Those of `per_sample` that name a column make it an annotation, as in `opened`.
    """
    names = named_columns(per_sample, data)
    frame = mixed_frame(data, names)
    if frame is None:
        return data
    named = {fold_case(name) for name in names if name not in frame.columns}
    annotated = np.array([c in names or fold_case(c) in named for c in frame.columns])
    features = frame.loc[:, ~annotated]
    dataset = Dataset(
        in_memory(np.empty(features.shape, order="F"), "the DataFrame"),
        feature_names=features.columns,
        sample_names=frame.index,
        samples=frame.loc[:, annotated],
        origin="the DataFrame",
    )
    return _filled(dataset, features, np.zeros(features.shape[1], bool))


def without_named(dataset: Dataset, names: list[str]) -> Dataset:
    """Drop the categorical features that `names` uses as label or covariates."""
    if LEVELS not in dataset.feature_annotation_names:
        return dataset
    named = set(map(fold_case, names)) & set(map(fold_case, dataset.annotation_names))
    features = np.array([fold_case(name) not in named for name in dataset.feature_names])
    return dataset if features.all() else dataset.take_features(features)


def with_categorical(dataset: Dataset, columns: Any, *, verbatim: bool = False) -> Dataset:
    """Load a dataset, and make categorical features of some annotations or numeric features.

    `columns` names them. True stands for all annotations but the label and row counters.
    With `verbatim` they are to be written, not scored: numbers stay numbers, and ids are levels.
    """
    import pandas as pd

    samples, kept = dataset.samples, {fold_case(dataset.label)} if dataset.label else set()
    declared = []
    if columns is True:
        ids = [n for n, values in samples.items() if values.dtype.kind == "i" and values.is_unique]
        columns = [n for n in samples if fold_case(n) not in kept and n not in ids]
    else:
        columns = declared = [columns] if isinstance(columns, str) else list(columns)
    for name in columns:
        if name not in samples and name not in dataset.feature_names:
            raise unknown("column", name, [*samples, *dataset.feature_names])
        if fold_case(name) in kept:
            raise InputError(f"{name!r} cannot be both a categorical feature and the label.")
    moved = [name for name in samples if name in columns and name not in dataset.feature_names]
    features = pd.concat([decoded(dataset), samples[moved]], axis=1)
    mixed = Dataset(
        in_memory(np.empty(features.shape, order="F"), dataset.origin),
        feature_names=features.columns,
        sample_names=None if dataset.given_sample_names is None else dataset.sample_names,
        samples=samples,
        features=dataset.features.reset_index(drop=True).reindex(range(features.shape[1])),
        label=dataset.label,
        notes=dataset.notes,
        origin=dataset.origin,
    )
    mixed.pvalue_warnings, mixed.joined_paths = dataset.pvalue_warnings, dataset.joined_paths
    mixed.names_heading = dataset.names_heading
    declared = [n for n in declared if not verbatim or _numbers(features[n]) is None]
    return _filled(mixed, features, features.columns.isin(declared), verbatim)


def decoded(dataset: Dataset) -> "pd.DataFrame":
    """Load a dataset as a DataFrame, in which categorical features have their levels again."""
    import pandas as pd

    frame = pd.DataFrame(to_dense(dataset.read()), dataset.sample_names)
    for place, levels in enumerate(feature_levels(dataset)):
        if levels is not None:
            frame[place] = pd.Categorical.from_codes(frame[place].fillna(-1).astype(int), levels)
    return frame.set_axis(dataset.feature_names, axis=1)


def feature_levels(dataset: Dataset) -> list[list[Any] | None]:
    if LEVELS not in dataset.feature_annotation_names:
        return [None] * dataset.shape[1]
    texts = dataset.features[LEVELS]
    return [json.loads(text) if isinstance(text, str) and text else None for text in texts]


def _filled(
    dataset: Dataset, features: "pd.DataFrame", declared: Array, ids: bool = False
) -> Dataset:
    """Put the values of the columns into the empty matrix of `dataset`."""
    import pandas as pd

    values = dataset.matrix.read_whole()
    listed, unscorable, pooled = [], [], []
    for place, (name, column) in enumerate(features.items()):
        numbers = None if declared[place] or column.dtype.kind == "b" else _numbers(column)
        if numbers is not None:
            values[:, place] = numbers
            listed.append("")
            continue
        codes, levels = _categories(column, declared[place], ids)
        if len(levels) > MOST_LEVELS:
            codes, levels = _commonest(codes, levels)
            pooled.append(name)
        if not levels and column.notna().any():
            unscorable.append(name)
        values[:, place] = np.where(codes < 0, np.nan, codes)
        listed.append(json.dumps(levels, default=str))
    dataset = dataset.with_features(pd.DataFrame({LEVELS: listed}))
    if unscorable:
        dataset = dataset.with_warning(
            f"Cannot score {counted(len(unscorable), 'column')} of dates, ids or free text: "
            f"{listing(unscorable)}. Drop them, or turn them into numbers or categories."
        )
    if pooled:
        dataset = dataset.with_warning(
            f"Over {MOST_LEVELS} levels in {listing(pooled)}: the rarest were scored as one. "
            "Group them yourself to choose how."
        )
    return dataset


def _numbers(column: "pd.Series") -> Array | None:
    column = with_inferred_numbers(column)
    return column.to_numpy(np.float64, na_value=np.nan) if column.dtype.kind in "biuf" else None


def _categories(column: "pd.Series", declared: bool, ids: bool) -> tuple[Array, list[Any]]:
    """The codes and the levels; all -1 and none for dates, lists and, unless `ids`, free text."""
    from pandas.api.types import infer_dtype

    nothing: tuple[Array, list[Any]] = np.full(len(column), -1), []
    if not declared and infer_dtype(column) not in _NOMINAL:
        return nothing
    try:
        found = Categories.of(column, str(column.name))
    except InputError:
        return nothing
    if not declared and all(_DATE.match(str(level)) for level in found.levels):
        return nothing
    sizes = np.bincount(found.codes[found.codes >= 0])
    is_id = np.count_nonzero(sizes == 1) > max(sizes.sum() / 2, 2)
    return nothing if is_id and not ids else (found.codes, found.levels)


def _commonest(codes: Array, levels: list[Any]) -> tuple[Array, list[Any]]:
    kept = np.sort(np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: MOST_LEVELS - 1])
    recode = np.full(len(levels) + 1, len(kept))
    recode[kept], recode[-1] = np.arange(len(kept)), -1
    return recode[codes], [*(levels[code] for code in kept), _RARE]
