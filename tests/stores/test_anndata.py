"""AnnData's layouts and lazy objects, MuData, and 10x feature types."""

import pickle
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fastfs
from fastfs import FastfsWarning, InputError
from tests.released.converted import make as released
from tests.released.converted import make_marked as marked
from tests.released.converted import make_words as words

VALUES = np.arange(1.0, 25).reshape(6, 4)
OBS = pd.DataFrame({"kind": pd.Categorical(list("aabbab"))}, index=list("uvwxyz"))
TYPES = ["Gene Expression", "Antibody Capture", "Gene Expression", "CRISPR Guide Capture"]


def cells(**var):
    return anndata.AnnData(sparse.csr_matrix(VALUES), OBS, pd.DataFrame(var, index=list("ABCD")))


@pytest.fixture
def path(tmp_path):
    cells().write_h5ad(tmp_path / "cells.h5ad")
    return tmp_path / "cells.h5ad"


@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_what_the_released_convert_wrote_opens_whole(name):
    with fastfs.open(Path(released.__file__).with_name(f"{name}.h5ad")) as data:
        assert_array_equal(np.asarray(data), released.VALUES, strict=True)
        assert (data.label, data.matrix.sparse) == ("group", name == "sparse")
        assert list(data.feature_names) == released.GENES
        expected = released.SAMPLES.astype({"group": "category"})
        pd.testing.assert_frame_equal(data.samples, expected, check_names=False)


def test_what_convert_marked_is_still_understood():
    with fastfs.open(Path(marked.__file__).with_name("marked.h5ad")) as data:
        assert_array_equal(np.asarray(data), marked.VALUES)
        assert_array_equal(data.library_sizes, marked.SIZES)
        assert (data.scale, data.pvalue_warnings) == (None, (marked.WARNING,))


def test_a_converted_corpus_is_still_one():
    with fastfs.open(Path(words.__file__).with_name("words.h5ad")) as data:
        counted = fastfs.open_text(words.TEXTS)
        assert_array_equal(np.asarray(data), np.asarray(counted))
        assert list(data.feature_names) == list(counted.feature_names)
        assert list(data.annotation(data.label)) == words.LABELS
        assert (data.is_corpus, str(data.scale)) == (True, "word counts")


def test_the_numbered_layout_of_anndata_0_14(path):
    with h5py.File(path, "r+") as file:
        obs, layers = file["obs"], file["layers"]
        obs.move("_index", "column_0"), obs.move("kind", "column_1")
        obs.attrs.clear()
        obs.attrs.update({"encoding-type": "dataframe", "encoding-version": "0.3.0", "df:index": 0})
        obs["columns"] = ["", "CD4/CD8"]
        layers.attrs["encoding-version"] = "0.2.0"
        layers["keys"], layers["item_0"] = ["a/b"], -VALUES
    with fastfs.open(path, key="a/b") as data:
        assert_array_equal(np.asarray(data), -VALUES)
        assert data.samples["CD4/CD8"].to_dict() == OBS["kind"].to_dict()


def test_a_file_that_anndata_0_14_wrote(real_data):
    for key in (None, "counts"):
        with fastfs.open(real_data / "formats/h5ad/derived_compat_0.14.h5ad", key=key) as data:
            assert [*data.feature_names, *data.samples] == [*"ABCD", "kind", "CD4/CD8"]


@pytest.mark.parametrize("node", ["/", "X", "obs", "obs/kind"])
@pytest.mark.parametrize("change", [{"encoding-version": "7.0.0"}, {"encoding-type": "novel"}])
def test_an_unknown_encoding_is_refused(path, node, change):
    with h5py.File(path, "r+") as file:
        file[node].attrs.update(change)
    with pytest.raises(InputError, match=r"cells\.h5ad.*encoding.*does not know"):
        fastfs.open(path)


def test_mudata_offers_its_modalities_with_the_shared_annotations(tmp_path):
    path = tmp_path / "both.h5mu"
    with h5py.File(path, "w") as file:
        anndata.io.write_elem(file, "mod", {"rna": cells(), "atac": cells()[[4, 1], :2].copy()})
        anndata.io.write_elem(file, "obs", pd.DataFrame({"donor": range(6)}, OBS.index))
    with pytest.raises(InputError, match=r"MuData.*'atac', 'rna'"):
        fastfs.open(path)
    for key in ("atac", "mod/atac"):
        with fastfs.open(path, key=key) as data:
            assert_array_equal(np.asarray(data), VALUES[[4, 1], :2])
            assert data.samples["donor"].to_dict() == {"y": 4, "v": 1}


def test_the_file_that_muon_ships(real_data):
    with fastfs.open(real_data / "formats/h5mu/test_rna_atac.h5mu", key="rna") as data:
        assert (data.shape, np.asarray(data, float).sum()) == ((1000, 45), 63338)


def test_objects_that_read_a_file(path):
    backed = anndata.read_h5ad(path, backed="r")
    assert_array_equal(np.asarray(fastfs.open(backed.X)), VALUES)
    part = fastfs.open(backed[[4, 1], [3, 0]])
    assert_array_equal(np.asarray(part), VALUES[[4, 1]][:, [3, 0]])
    assert [*part.sample_names, *part.feature_names, *part.samples["kind"]] == list("yvDAaa")
    with pytest.raises(InputError, match=r"fastfs.open\(\[paths\]\)"):
        fastfs.open(anndata.experimental.AnnCollection([backed]))


@pytest.mark.parametrize("kind", ["object", "h5ad", "10x"])
def test_antibodies_and_guides_are_noted_or_left_out(tmp_path, kind):
    source = tmp_path / "cells.h5" if kind != "object" else cells(feature_types=TYPES)
    if kind == "h5ad":
        cells(feature_types=TYPES).write_h5ad(source)
    if kind == "10x":
        matrix = sparse.csc_matrix(VALUES.T.astype("i4"))
        with h5py.File(source, "w") as file:
            for part in ("data", "indices", "indptr", "shape"):
                file[f"matrix/{part}"] = getattr(matrix, part)
            file["matrix/barcodes"], file["matrix/features/name"] = list("uvwxyz"), list("ABCD")
            file["matrix/features/feature_type"] = TYPES
    with pytest.warns(FastfsWarning, match="1 of 'Antibody Capture', 1 of 'CRISPR") as caught:
        data = fastfs.open(source)
    assert data.notes == (str(caught[0].message),)
    assert_array_equal(fastfs.prepare.library_sizes(data, "none"), VALUES[:, [0, 2]].sum(1))
    genes = fastfs.open(source, key="Gene Expression")
    assert list(genes.feature_names) == ["A", "C"]
    assert_array_equal(np.asarray(genes), VALUES[:, [0, 2]])
    renamed = fastfs.open(source, key="Gene Expression", feature_names=["p", "q"])
    assert list(renamed.feature_names) == ["p", "q"]


@pytest.mark.parametrize("driver", ["sec2", "windows"])
def test_a_dataset_pickles_as_its_path(path, driver, monkeypatch):
    monkeypatch.setattr(h5py.File, "driver", driver)
    with fastfs.open(path) as data:
        sent = pickle.dumps(data.where("kind", "b").take_features(["B", "D"]))
    copy = pickle.loads(sent)
    assert_array_equal(np.asarray(copy), VALUES[[2, 3, 5]][:, [1, 3]])
    assert list(copy.annotation("kind")) == list("bbb")


def test_a_pickled_dataset_does_not_read_a_newer_file(path):
    with fastfs.open(path) as data:
        sent = pickle.dumps(data)
    anndata.AnnData(sparse.csr_matrix(-VALUES), OBS.assign(more=1)).write_h5ad(path)
    with pytest.raises(InputError, match="changed after it was opened"):
        pickle.loads(sent).read()
