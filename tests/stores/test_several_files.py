import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from typer.testing import CliRunner

import fastfs
from fastfs import FastfsWarning, InputError
from fastfs.cli.app import app

VALUES = np.random.default_rng(0).poisson(1.0, (60, 8)).astype("f4")
WHOLE = pd.DataFrame(VALUES, [f"cell{n}" for n in range(60)], list("ABCDEFGH"))
KINDS = np.arange(60) % 2


def write(path, frame, storage=np.asarray):
    obs = pd.DataFrame({"kind": KINDS[: len(frame)]}, frame.index)
    path.parent.mkdir(exist_ok=True)
    anndata.AnnData(storage(frame.to_numpy()), obs, frame.T.iloc[:, :0]).write_h5ad(path)
    return path


@pytest.mark.parametrize(
    "storages",
    [
        (sparse.csr_matrix, sparse.csr_matrix),
        (sparse.csc_matrix, sparse.csc_matrix),
        (sparse.csr_matrix, sparse.csc_matrix),
        (np.asarray, sparse.csr_matrix),
    ],
    ids=["csr", "csc", "csr and csc", "dense and csr"],
)
def test_features_are_joined_by_name(tmp_path, storages):
    parts = WHOLE[:20], WHOLE[20:][list("HCAGBFED")]
    paths = list(map(write, (tmp_path / "a.h5ad", tmp_path / "b.h5ad"), parts, storages))
    with fastfs.open(paths) as data:
        assert_array_equal(np.asarray(data), VALUES)
        assert list(data.sample_names) == list(WHOLE.index)
        assert list(data.samples["file"]) == ["a"] * 20 + ["b"] * 40
    ranking = fastfs.rank(paths, "kind", scores=["t", "auc"])
    ones, zeros = (VALUES[side == KINDS].astype(float) for side in (1, 0))
    assert_allclose(ranking["t"], stats.ttest_ind(ones, zeros).statistic, atol=1e-12)
    assert_allclose(ranking["auc"], stats.mannwhitneyu(ones, zeros).statistic / 900)


def test_runs_with_the_same_barcodes_and_other_genes(tmp_path):
    paths = [
        write(tmp_path / "one/x.h5ad", WHOLE),
        write(tmp_path / "two/x.h5ad", WHOLE[["C", "A"]]),
    ]
    with pytest.warns(FastfsWarning, match="Left out 6 features"), fastfs.open(paths) as data:
        assert list(data.feature_names) == ["A", "C"]
        assert list(data.sample_names[[0, 60]]) == ["cell0-one", "cell0-two"]
        assert_array_equal(np.asarray(data), np.tile(VALUES[:, [0, 2]], (2, 1)))


def test_counts_beside_logarithms_are_noted(tmp_path):
    paths = [write(tmp_path / "a.h5ad", 40 * WHOLE), write(tmp_path / "b.h5ad", np.log1p(WHOLE))]
    with pytest.warns(FastfsWarning, match="different scales"):
        fastfs.open(paths).close()


def test_evident_counts_beside_logarithms_are_refused(tmp_path):
    counts = pd.concat([40 * WHOLE.add_suffix(str(n)) for n in range(3)], axis=1)
    paths = [write(tmp_path / "a.h5ad", counts), write(tmp_path / "b.h5ad", np.log1p(counts))]
    with pytest.raises(InputError, match="different scales"):
        fastfs.open(paths)


def test_files_that_cannot_be_joined(tmp_path):
    first = write(tmp_path / "a.h5ad", WHOLE)
    with pytest.raises(InputError, match="listed twice"):
        fastfs.open([first, first])
    with pytest.raises(InputError, match="no feature in common"):
        fastfs.open([first, write(tmp_path / "b.h5ad", WHOLE.add_prefix("mouse "))])


def test_a_command_stacks_files_and_never_takes_one_for_its_output(tmp_path):
    paths = [str(write(tmp_path / f"{n}.h5ad", WHOLE[20 * n :][:20])) for n in range(3)]
    assert CliRunner().invoke(app, ["convert", *paths]).exit_code == 2
    assert CliRunner().invoke(app, ["convert", *paths, str(tmp_path / "all.h5ad")]).exit_code == 0
    joined = anndata.read_h5ad(tmp_path / "all.h5ad")
    assert_array_equal(joined.X, VALUES)
    assert list(joined.obs["file"]) == sorted("012" * 20)


def test_a_sheet_may_have_a_row_for_each_file(tmp_path):
    paths = [tmp_path / f"donor{number}.h5ad" for number in range(3)]
    for cells, path in enumerate(paths, 1):
        anndata.AnnData(np.full((cells, 2), cells, "f4")).write_h5ad(path)
    (tmp_path / "sheet.csv").write_text("id,group\ndonor2,ill\ndonor0,well\n")
    with pytest.warns(FastfsWarning, match="Left out 2 samples that .* lacks: 'donor1'"):
        data = fastfs.open(paths, samples=tmp_path / "sheet.csv")
    with data:
        assert list(data.samples["group"]) == ["well", "ill", "ill", "ill"]
        assert list(data.read()[:, 0]) == [1, 3, 3, 3]


@pytest.mark.parametrize(
    "given",
    [
        list,
        lambda paths: fastfs.open(paths).take_samples([9, 2]),
        lambda paths: fastfs.open(paths, categorical="kind"),
    ],
    ids=["list", "view", "loaded"],
)
@pytest.mark.parametrize("place", [0, 1])
def test_convert_overwrites_none_of_the_files(tmp_path, given, place):
    paths = [write(tmp_path / "a.h5ad", WHOLE[:30]), write(tmp_path / "b.h5ad", WHOLE[30:])]
    before = paths[place].read_bytes()
    with pytest.raises(InputError, match="would overwrite the input"):
        fastfs.convert(given(paths), paths[place])
    assert paths[place].read_bytes() == before


def test_the_label_is_not_noted_as_unranked(tmp_path):
    table = WHOLE.assign(label=np.array(["x", "y"])[KINDS], site="north")
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    table[:30].drop(columns="site").to_csv(paths[0])
    table[30:].to_csv(paths[1])
    notes = fastfs.rank(paths, "label", positive="y").notes
    (note,) = (note for note in notes if note.startswith("Not ranked"))
    assert "the columns 'site'." in note
