"""AnnData and plain arrays in Zarr, as anndata and zarr write them."""

import pickle
import shutil
import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import fastfs
from fastfs import InputError
from tests import expect

VALUES = np.random.default_rng(0).poisson(1.0, (60, 50)).astype("f4")
OBS = pd.DataFrame(
    {"kind": pd.Categorical(list("ba" * 30), ["b", "a"]), "n": pd.array([1, None] * 30, "Int64")},
    index=[f"cell{number}" for number in range(60)],
)
VAR = pd.DataFrame({"gene_symbols": [f"é{n}" for n in range(50)]}, [f"g{n}" for n in range(50)])


def write(path, X, version=3, **parts):
    data = anndata.AnnData(X, obs=OBS, var=VAR, **parts)
    anndata.io.write_elem(zarr.open_group(path, mode="w", zarr_format=version), "/", data)
    return path


@pytest.mark.parametrize(
    ("version", "storage", "packing"),
    [
        (2, np.asarray, None),
        (3, sparse.csr_matrix, None),
        (2, sparse.csc_matrix, "contents"),
        (3, np.asarray, "folder"),
    ],
)
@expect.warnings_of("zarr v3 autosharding", category="UserWarning")
def test_anndata(tmp_path, version, storage, packing):
    path = write(tmp_path / "x.zarr", storage(VALUES), version, layers={"twice": 2 * VALUES})
    if packing:
        inside = (path,) if packing == "contents" else (tmp_path, "x.zarr")
        path = shutil.make_archive(tmp_path / "packed", "zip", *inside)
    with fastfs.open(path) as data:
        assert_array_equal(np.asarray(data), VALUES)
        assert data.matrix.sparse == (storage is not np.asarray)
        assert data.samples.equals(OBS)
        assert list(data.features.index) == list(VAR.index)
        assert list(data.features["symbol"]) == list(VAR["gene_symbols"])
        sent = pickle.dumps(data)
    assert_array_equal(np.asarray(pickle.loads(sent)), VALUES)
    with fastfs.open(path, key="twice") as data:
        assert (data.source, np.asarray(data).sum()) == ("twice", 2 * VALUES.sum())


@pytest.mark.parametrize(
    "storage",
    [
        {"chunks": (50, 400), "zarr_format": 2},
        {"chunks": (25, 500), "shards": (100, 4000)},
        pytest.param({"chunks": (2, 8000)}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_an_array_streams_within_the_budget(tmp_path, storage):
    values, y = np.random.default_rng(0).random((300, 8000), "f4"), np.arange(300) % 2
    array = zarr.create_array(tmp_path / "x.zarr", data=values, compressors=None, **storage)
    expected = stats.ttest_ind(*(values[y == side].astype(float) for side in (1, 0))).statistic
    assert_allclose(fastfs.rank(tmp_path / "x.zarr", y, scores="t")["t"], expected, atol=1e-9)
    tracemalloc.start()
    ranking = fastfs.rank(array, y, scores="t", memory="4MB", threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(ranking["t"], expected, atol=1e-9)
    assert peak < 4e6 < values.nbytes / 2


def test_a_lost_chunk_of_a_sparse_matrix_is_not_zeros(tmp_path):
    path = write(tmp_path / "x.zarr", sparse.csr_matrix(VALUES), 2)
    (path / "X/data/0").unlink()
    with pytest.raises(InputError, match=r"x\.zarr.*X/data/0 is missing"):
        fastfs.open(path)


def test_a_damaged_or_rewritten_array_is_an_error(tmp_path):
    path = tmp_path / "x.zarr"
    zarr.create_array(path, data=VALUES, chunks=(30, 50), zarr_format=2)
    (path / "1.0").write_bytes((path / "1.0").read_bytes()[:40])
    with fastfs.open(path) as data:
        with pytest.raises(InputError, match=r"x\.zarr.*corrupt"):
            data.read()
        zarr.create_array(path, data=-VALUES, chunks=(6, 50), zarr_format=2, overwrite=True)
        with pytest.raises(InputError, match="changed after it was opened"):
            data.read()


def test_the_old_package_is_named_as_the_cause(tmp_path, monkeypatch):
    array = zarr.create_array(tmp_path / "x.zarr", data=VALUES)
    monkeypatch.setattr(zarr, "__version__", "2.18.7")
    for source in (tmp_path / "x.zarr", array):
        with pytest.raises(InputError, match=r"needs version 3 .* 2\.18\.7 is installed"):
            fastfs.open(source)


def test_the_store_that_scanpy_ships(real_data):
    with fastfs.open(real_data / "formats/zarr/10x_pbmc68k_reduced.zarr.zip") as data:
        assert data.shape == (700, 765)
        assert np.asarray(data, float).sum() == pytest.approx(-243.681058, abs=1e-5)
        assert data.samples["bulk_labels"].nunique() == 10
