"""svmlight and LIBSVM files."""

import pandas as pd
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from fastfs.data.dataset import Dataset
from fastfs.data.matrix import check_shape, in_memory
from fastfs.io.damage import reading
from fastfs.io.readers.options import ReadOptions
from fastfs.io.readers.streams import open_bytes


def read_svmlight(request: ReadOptions) -> Dataset:
    """Features are named by their indices in the file, which start at 1 unless it uses 0."""
    request.refuse_named_part()
    with reading(request.path, "svmlight"), open_bytes(request.path) as file:
        values, labels = load_svmlight_file(file, zero_based=True)
    first = int(values.indices.min(initial=1))
    shape = (values.shape[0], values.shape[1] - first)
    check_shape(shape, request.origin, sparse=True)
    values = sparse.csr_array((values.data, values.indices - first, values.indptr), shape)
    return Dataset(
        in_memory(values, request.origin),
        feature_names=range(first, first + shape[1]),
        samples=pd.DataFrame({"label": labels}),
        label="label",
        origin=request.origin,
    )
