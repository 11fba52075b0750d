import h5py
import numpy as np
import pytest
from scipy import sparse

import fastfs


@pytest.fixture
def mixed():
    """Three classes; continuous, discrete, copied, constant, sparse and incomplete features."""
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 150)
    X = random.normal(size=(150, 18)) + y[:, None] * random.uniform(-1, 1, 18)
    X[:, :4] = X[:, :4].round()
    X[:, 4], X[:, 5] = X[:, 10], 7
    X[:, 6:9] *= random.random((150, 3)) < 0.4
    X[:, 9] = X[:, 11] + random.normal(size=150) / 3
    X[:, 12:16][random.random((150, 4)) < 0.15] = np.nan
    X[:, 16], X[:, 17] = 0, np.nan
    return X, y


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
