"""Ranking an HDF5 file, beside h5py merely reading it: python -m benchmarks.hdf5"""

import tempfile
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
from scipy import stats

import fastfs
from benchmarks import workloads
from benchmarks.harness import LONG, THREADS, Row, best_times, print_rows

#: How the file is stored, with the floor. `chunks=True` is h5py's own choice.
FILES = {
    "a gzip HDF5 file": ({"chunks": True, "compression": "gzip"}, 2),
    "a Zstd HDF5 file": ({"chunks": True, **hdf5plugin.Zstd()}, 1.5),
    "a Blosc HDF5 file": ({"chunks": True, **hdf5plugin.Blosc()}, 1.5),
    "an LZF HDF5 file": ({"chunks": True, "compression": "lzf", "shuffle": True}, 1.5),
    # Without shuffling, LZF cannot shrink these values, and stores them as they are.
    "an unshuffled LZF file": ({"chunks": True, "compression": "lzf"}, 1.5),
    "an uncompressed chunked file": ({"chunks": True}, 1),
}


def read(path):
    with h5py.File(path) as file:
        return file["X"][()]


def rank(path, y):
    ranking = fastfs.rank(path, y, scores="t", threads=THREADS)
    return ranking["t"], ranking["t_p"]


def rows():
    values, y = workloads.cohort()
    expected = stats.ttest_ind(values[y == 1].astype(float), values[y == 0].astype(float))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cohort.h5")
        for name, (storage, floor) in FILES.items():
            with h5py.File(path, "w") as file:
                file.create_dataset("X", data=values, **storage)
            np.testing.assert_allclose(rank(path, y), expected, rtol=1e-9, atol=1e-12)
            ours, theirs = best_times(lambda: rank(path, y), lambda: read(path), budget=LONG)
            yield Row(f"`t` from {name}, cohort", ours, "h5py merely reading it", theirs, floor)


if __name__ == "__main__":
    print_rows(rows())
