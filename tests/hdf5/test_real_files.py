"""Files as real tools wrote them, against the figures that their usual readers give."""

import csv

import anndata
import numpy as np
import pandas as pd
import pytest

import fastfs
from fastfs import InputError
from fastfs.data.blocks import to_dense

pytestmark = pytest.mark.filterwarnings("ignore:::anndata")


def test_manifest(real_data):
    with (real_data / "manifest.tsv").open() as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t", quoting=csv.QUOTE_NONE))
    rows = [row for row in rows if row["path"].endswith((".h5", ".h5ad", ".loom", ".gctx"))]
    assert len(rows) >= 16
    for row in rows:
        path = real_data / row["path"]
        if not row["sum"]:
            with pytest.raises(InputError, match="no matrix X"):
                fastfs.open(path)
            continue
        with fastfs.open(
            path, key="hg19_chr21" if "two genomes" in row["format"] else None
        ) as data:
            assert data.shape == (int(row["samples"]), int(row["features"]))
            assert to_dense(data.read()).sum(dtype="f8") == pytest.approx(
                float(row["sum"]), abs=1e-5
            )
            assert data.feature_names[0] == row["first_feature"]
            assert data.sample_names[0] == row["first_sample"]
            for label in row["labels"].split(" | "):
                column, _, counts = label.partition(": ")
                if "=" in counts:
                    found = data.samples[column.rpartition("/")[2]].value_counts(dropna=False)
                    assert {f"{k}={n}" for k, n in found.items()} == set(counts.split(", "))


def test_h5ad_as_anndata_reads_it(real_data):
    for path in (real_data / "formats/h5ad").glob("*.h5ad"):
        if path.name == "derived_compat_0.14.h5ad":  # Too new for anndata itself to read.
            continue
        expected = anndata.read_h5ad(path)
        matrices = {"X": expected.X, "raw": expected.raw and expected.raw.X, **expected.layers}
        for key, values in matrices.items():
            if values is None:
                continue
            with fastfs.open(path, key=key) as data:
                np.testing.assert_array_equal(to_dense(data.read()), to_dense(values))
                names = (expected.raw if key == "raw" else expected).var_names
                assert list(data.feature_names) == list(names)
                pd.testing.assert_frame_equal(
                    data.samples, expected.obs, check_names=False, check_dtype=False
                )


def test_square_matrices_are_the_right_way_round(real_data):
    import h5py

    for name, key, flipped in [
        ("loom/L1_DRG_20_example.loom", "matrix", True),
        ("hdf5_other/archs4_human_v9_sample.h5", "data/expression", True),
        ("gctx/mini_gctoo_for_testing.gctx", "0/DATA/0/matrix", False),
    ]:
        path = real_data / "formats" / name
        with h5py.File(path) as file:
            expected = file[key][()].T if flipped else file[key][()]
        for options in ({}, {"key": key, "features_in": "rows"}):
            with fastfs.open(path, **options) as data:
                np.testing.assert_array_equal(data.read(), expected)


def test_genomes_and_other_names(real_data):
    folder = real_data / "formats"
    with pytest.raises(InputError, match=r"key.*another_genome.*hg19_chr21"):
        fastfs.open(folder / "10x_h5/v2_multiple_genomes.h5")
    path = folder / "10x_h5/v3_filtered_feature_bc_matrix.h5"
    for names in ("id", "matrix/features/id"):
        with fastfs.open(path, key="GRCh38_chr21", feature_names=names) as data:
            assert (data.shape, data.feature_names[0]) == ((1107, 507), "ENSG00000279493")
    with fastfs.open(folder / "gctx/mini_gctoo_for_testing.gctx") as data:
        assert data.samples["mfc_plate_id"].isna().all()
