"""Any array-like object as a `Matrix`: NumPy, SciPy, Dask, h5py, zarr or nested lists."""

from typing import Any

import numpy as np

from fastfs._utils.types import Array
from fastfs.data.foreign import packages_of
from fastfs.data.matrix import Matrix, check_shape, in_memory
from fastfs.errors import InputError


def stored_node(value: Any) -> Any:
    """The h5py or zarr node that a value is, or that anndata's sparse matrix reads. Else None."""
    packages = packages_of(value)
    if "anndata" in packages and not hasattr(value, "var_names"):
        return getattr(value, "group", None)
    return value if packages & {"h5py", "zarr"} else None


def as_matrix(values: Any) -> Matrix:
    if (node := stored_node(values)) is not None:
        from fastfs.io.stores.opening import from_node

        return from_node(node).matrix
    if "dask" in packages_of(values):
        from fastfs.data.dask_arrays import DaskMatrix

        return DaskMatrix(values)
    return in_memory(values if hasattr(values, "tocsr") else _as_array(values))


def _as_array(data: Any) -> Array:
    if np.ma.isMaskedArray(data):
        data = np.where(np.ma.getmaskarray(data), np.nan, data.data)
    try:
        values = np.asarray(data)
    except ValueError as error:
        raise InputError(f"The data is not a matrix: {error}") from error
    check_shape(values.shape, "the data")
    if values.dtype.kind not in "OUST":
        return values
    for (row, column), item in np.ndenumerate(np.array(data, dtype=object)):
        if isinstance(item, str | bytes):
            raise InputError(
                f"The matrix must hold numbers, but has the text {str(item)!r} in row {row}, "
                f"column {column}."
            )
    try:
        return values.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The matrix must hold numbers: {error}") from error
