"""Missing and packed values in files that netCDF4, xarray and rhdf5 wrote."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import fastfs

WRITTEN = Path(__file__).with_name("written")
GAPS = np.array([[1, np.nan], [3, 4], [5, 6]])


@pytest.mark.parametrize("key", ["filled", "by_default", "missing", "packed", "ranged", "unsigned"])
def test_netcdf_is_read_as_its_library_reads_it(key):
    with np.load(WRITTEN / "netcdf_as_read.npz") as read:
        expected, age = read[key], read["age"]
    assert np.isnan(expected[1, 1])
    with fastfs.open(WRITTEN / "netcdf.nc", key=key) as data:
        assert_array_equal(data.read(), expected)
        assert_array_equal(pickle.loads(pickle.dumps(data)).read([1]), expected[:, [1]])
        assert data.annotation_names == ["age"]
        assert_array_equal(data.annotation("age"), age)
    with h5py.File(WRITTEN / "netcdf.nc") as file:
        assert_array_equal(fastfs.open(file[key]).read(), expected)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    "encoding",
    [{"_FillValue": -9.5}, {"dtype": "i2", "_FillValue": -9, "scale_factor": 0.5, "add_offset": 2}],
)
def test_zarr_from_xarray(tmp_path, version, encoding):
    xarray.Dataset({"X": (("sample", "feature"), GAPS)}).to_zarr(
        tmp_path / "x.zarr", encoding={"X": encoding}, zarr_format=version, consolidated=False
    )
    with fastfs.open(tmp_path / "x.zarr") as data:
        assert_array_equal(data.read(), GAPS)


@pytest.mark.parametrize("key", ["integer", "long", "logical"])
def test_the_na_of_rhdf5(key):
    with fastfs.open(WRITTEN / "rhdf5.h5", key=key) as data:
        assert_array_equal(data.read(), (GAPS > 3) + 0 * GAPS if key == "logical" else GAPS)
        assert data.samples.isna().to_numpy().nonzero()[0].tolist() == [1, 2]


@pytest.mark.parametrize("sparse", [False, True])
def test_a_mark_reaches_no_score(tmp_path, sparse):
    values = np.random.default_rng(0).integers(1, 50, (12, 3)).astype("i4")
    values[1, 2] = -(2**31)
    with h5py.File(tmp_path / "x.h5", "w") as file:
        node = file.create_dataset(
            "X/data" if sparse else "X", data=values.ravel() if sparse else values
        )
        node.attrs["rhdf5-NA.OK"] = 1
        if sparse:
            file["X/indices"], file["X/indptr"] = np.tile([0, 1, 2], 12), np.arange(0, 37, 3)
            file["X/shape"] = values.shape
    labels, scores = np.arange(12) // 6, ["t", "auc"]
    found = fastfs.rank(tmp_path / "x.h5", labels, scores=scores)
    expected = fastfs.rank(np.where(values < 0, np.nan, values), labels, scores=scores)
    for column in (*scores, "mean_diff"):
        assert_allclose(found[column], expected[column])
