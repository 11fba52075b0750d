"""Preparing data: logarithms, filters, scaling, outliers and missing values, block by block."""

from fastfs.lazy import on_first_use

_HOMES = {
    "Impute": "impute",
    "Outliers": "outliers",
    "Softmax": "scaling",
    "Standardize": "scaling",
    "drop_incomplete": "samples",
    "drop_outlying": "samples",
    "filter_expression": "expression",
    "rank_imputed": "multiple",
    "transform": "logarithms",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = on_first_use(__name__, _HOMES)
