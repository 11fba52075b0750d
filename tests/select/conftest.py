import h5py
import numpy as np
import pytest
from scipy import sparse

import fastfs
from tests.select import twins


@pytest.fixture
def mixed():
    return twins.mixed_data()


@pytest.fixture(params=["dense", "fortran", "csr", "csc", "file"])
def stored(request, tmp_path):
    """Turns an array into each kind of storage."""

    def in_file(X):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.h5"
        with h5py.File(path, "w") as file:
            file.create_dataset("X", data=X, chunks=(min(16, len(X)), 4), compression="gzip")
        dataset = fastfs.open(path)
        request.addfinalizer(dataset.close)
        return dataset

    kinds = {"fortran": np.asfortranarray, "csr": sparse.csr_array, "csc": sparse.csc_matrix}
    return {**kinds, "dense": np.asarray, "file": in_file}[request.param]
