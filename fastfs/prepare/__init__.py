"""Preparing data: logarithms, filters, scaling, outliers and missing values, block by block."""

from fastfs.lazy import on_first_use

_HOMES = {
    "filter_expression": "expression",
    "transform": "logarithms",
}
__all__ = list(_HOMES)
__getattr__, __dir__ = on_first_use(__name__, _HOMES)
