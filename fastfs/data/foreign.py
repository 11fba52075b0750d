"""Recognising other libraries' objects without importing those libraries."""

import sys
from typing import TYPE_CHECKING, TypeGuard

if TYPE_CHECKING:
    import pandas as pd


def packages_of(value: object) -> set[str]:
    """The packages that define a value's type and its bases. Asking imports none of them."""
    return {kind.__module__.partition(".")[0] for kind in type(value).__mro__}


def is_pandas(value: object, *kinds: str) -> TypeGuard["pd.DataFrame | pd.Series | pd.Index"]:
    """Whether a value is, say, a "Series", without importing pandas to find out."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, tuple(getattr(pandas, k) for k in kinds))


def with_inferred_numbers(column: "pd.Series") -> "pd.Series":
    """A column of Python's numbers in a numeric dtype. SQL, Arrow and Polars give Decimals."""
    from pandas.api.types import infer_dtype

    if column.dtype.kind != "O" or column.dtype.name in ("category", "string", "str"):
        return column
    cells = column.astype(object).where(column.notna(), None)
    if infer_dtype(cells, skipna=True) == "decimal":
        return cells.astype(float)
    return (
        column.where(column.notna(), float("nan")).infer_objects()
        if column.dtype == object
        else column
    )
