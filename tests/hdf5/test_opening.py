"""Keys, names, labels and orientation; and AnnData objects."""

import subprocess
import sys

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from fastfs import InputError
from fastfs.data.blocks import to_dense
from fastfs.io.inputs import as_dataset

VALUES = np.arange(24.0).reshape(6, 4) % 7
GENES, CELLS = ["007", "NA", "é", "é"], list("uvwxyz")
FORMS = [np.array, sparse.csr_matrix, sparse.csc_matrix]


def plain(tmp_path, **datasets):
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.update({key.replace("__", "/"): values for key, values in datasets.items()})
    return tmp_path / "x.h5"


def example(form=np.array):
    obs = pd.DataFrame({"kind": pd.Categorical(list("aabbab")), "age": range(6)}, index=CELLS)
    var = pd.DataFrame({"symbol": GENES}, index=list("abcd"))
    data = anndata.AnnData(form(VALUES), obs, var, layers={"twice": form(2 * VALUES)})
    data.raw = anndata.AnnData(form(np.hstack([VALUES, VALUES])), obs)
    return data


def test_names_and_labels_beside_the_matrix(tmp_path):
    path = plain(
        tmp_path,
        study__values=VALUES,
        study__feature_names=GENES,
        study__sample_names=np.array(CELLS, "S"),
        study__kind=np.array(list("aabbab"), "S"),
        study__column=np.arange(6.0).reshape(6, 1),
        meta__age=np.arange(6, dtype=">i4"),
        meta__ids=[5, 6, 7, 8],
    )
    with fastfs.open(path) as data:
        assert (list(data.feature_names), list(data.sample_names)) == (GENES, CELLS)
        assert list(data.samples.columns) == ["column", "kind"]
        assert data.where("kind", "b").annotation("/meta/age").tolist() == [2, 3, 5]
        with pytest.raises(InputError, match="features_in"):
            data.annotation("meta/ids")
        with pytest.raises(InputError, match="'kind'"):
            data.annotation("knd")
    with fastfs.open(path, feature_names="meta/ids") as data:
        assert list(data.feature_names) == ["5", "6", "7", "8"]
    with pytest.raises(InputError, match="meta/ids"):
        fastfs.open(path, feature_names="meta/id")
    with h5py.File(path) as file:
        for node in (file, file["study"], file["study/values"]):
            with as_dataset(node) as data:
                assert list(data.feature_names) == GENES
        assert file.id.valid


def test_keys(tmp_path):
    path = plain(tmp_path, a=VALUES, g__b=VALUES[:2], cube=np.ones((2, 2, 2)), text=[["a"] * 2] * 2)
    for key, message in [
        (None, r"several.*'a', 'g/b'"),
        ("c", r"Unknown key 'c'.*'a', 'g/b'"),
        ("", "Unknown key"),
        ("cube", "2-D"),
        ("text", "not real numbers"),
    ]:
        with pytest.raises(InputError, match=message):
            fastfs.open(path, key=key)
    for key in ("g", "g/b", "/g/b"):
        with fastfs.open(path, key=key) as data:
            assert data.shape == (2, 4)
    with pytest.raises(InputError, match="not in the loom format"):
        fastfs.open(path, format="loom")
    with pytest.raises(InputError, match="no matrix"):
        fastfs.open(plain(tmp_path, y=[1, 2]))  # Writing shows that no failure left it open.


def test_features_in_rows(tmp_path):
    sheet = pd.DataFrame({"sample": CELLS[::-1], "dose": range(6)})
    for datasets, options in [
        ({}, {"features_in": "rows"}),
        ({"feature_names": GENES}, {}),
        ({}, {"sample_names": CELLS, "samples": sheet}),
    ]:
        with fastfs.open(plain(tmp_path, X=VALUES.T, y=range(6), **datasets), **options) as data:
            np.testing.assert_array_equal(data.read(), VALUES)
            assert list(data.annotation("y")) == list(range(6))


def test_factor_written_as_an_enumeration(tmp_path):
    codes = np.array([0, 1, 1, 0, 2, 0], h5py.enum_dtype({"case": 0, "control": 1, "NA": 2}))
    with fastfs.open(plain(tmp_path, X=VALUES, y=codes)) as data:
        assert data.where("y", "control").shape[0] == 2
        assert data.samples["y"].isna().sum() == 1


def test_loom_text_and_layers(tmp_path):
    path = plain(
        tmp_path,
        matrix=VALUES.T,
        layers__spliced=2 * VALUES.T,
        row_attrs__Gene=np.array(["caf&#233;", "a&b", "c", "d"], "S"),
        col_attrs__CellID=CELLS,
    )
    with fastfs.open(path, key="spliced") as data:
        np.testing.assert_array_equal(data.read(), 2 * VALUES)
        assert list(data.feature_names[:2]) == ["café", "a&b"]


@pytest.mark.parametrize("form", FORMS)
def test_h5ad(tmp_path, form):
    path = tmp_path / "x.h5ad"
    example(form).write_h5ad(path)
    wide = np.hstack([VALUES, VALUES])
    for key, expected in [("layers/twice", 2 * VALUES), ("twice", 2 * VALUES), ("raw/X", wide)]:
        with fastfs.open(path, key=key) as data:
            np.testing.assert_array_equal(to_dense(data.read()), expected)
    with fastfs.open(path, feature_names="symbol") as data:
        assert list(data.feature_names) == GENES
    with fastfs.open(path, features_in="rows") as data:
        assert (list(data.feature_names), list(data.samples["symbol"])) == (CELLS, GENES)
    with h5py.File(path, "r+") as file:
        del file["X"]
    with pytest.raises(InputError, match=r"no matrix X.*'twice'"):
        fastfs.open(path)
    with pytest.raises(InputError, match=r"no matrix X.*'twice'"):
        as_dataset(anndata.read_h5ad(path, backed="r"))


def test_nullable_index_without_anndata(tmp_path):
    example().write_h5ad(tmp_path / "x.h5ad")
    with h5py.File(tmp_path / "x.h5ad", "r+") as file:
        del file["obs/_index"]
        file["obs"].update({"_index/values": CELLS, "_index/mask": np.zeros(6, bool)})
    script = "import fastfs, sys; names = fastfs.open(sys.argv[1]).sample_names\n"
    script += "print(*names, 'anndata' in sys.modules)"
    printed = subprocess.check_output(
        [sys.executable, "-c", script, tmp_path / "x.h5ad"], text=True
    )
    assert printed.split() == [*CELLS, "False"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("backed", [None, "r", "r+"])
def test_anndata_objects(tmp_path, form, backed):
    example(form).write_h5ad(tmp_path / "x.h5ad")
    whole = anndata.read_h5ad(tmp_path / "x.h5ad", backed=backed)
    every = slice(None)
    for index in [None, (VALUES[:, 0] > 2, every), (slice(1, 5), [0, 3]), ([4, 0, 2], every)]:
        given = whole if index is None else whole[index]
        data, expected = as_dataset(given), example()[index or every]
        np.testing.assert_array_equal(to_dense(data.read()), expected.X)
        assert list(data.sample_names) == list(expected.obs_names)
        assert list(data.feature_names) == list(expected.var_names)
        assert list(data.annotation("kind")) == list(expected.obs["kind"])
        if backed and index is not None and not isinstance(index[0], list):
            assert not data.matrix.resident
    assert as_dataset(whole.raw).where("kind", "a").shape == (3, 8)
    np.testing.assert_array_equal(to_dense(as_dataset(whole.X).read()), VALUES)
