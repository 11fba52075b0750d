import anndata
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from sklearn.decomposition import PCA

import fastfs
from fastfs import prepare

DATA = "--samples sheet.csv --label group"


@pytest.fixture
def holed(study, tmp_path):
    genes, sheet = study
    genes.iloc[2, 3] = genes.iloc[5, 7] = np.nan
    genes.iloc[9, 0] = 50
    genes.T.to_csv(tmp_path / "holed.tsv", sep="\t", index_label="gene")
    return genes, sheet["group"]


def test_preparation_chains_into_convert(fastfs_cli, holed):
    options = "--outliers mad --outlier-threshold 9 --impute draw --factors 2 --seed 3 --softmax 2"
    result = fastfs_cli(f"convert holed.tsv out.h5ad {DATA} {options}")
    assert "Marked as missing 1 outlying value, in 1 feature and 1 sample" in result.stderr
    expected = prepare.Outliers(9, method="mad").fit_transform(holed[0])
    expected = prepare.Impute("draw", factors=2, random_state=3).fit_transform(expected)
    with fastfs.open("out.h5ad") as written:
        np.testing.assert_allclose(written.read(), prepare.Softmax(2).fit_transform(expected))


def test_dropped_samples_are_named(fastfs_cli, holed):
    options = "--drop-incomplete --outliers sd --outlier-threshold 4 --outlier-action drop"
    result = fastfs_cli(f"rank holed.tsv {DATA} {options}")
    assert "Left out 2 incomplete samples: 's2', 's5'" in result.stderr
    assert "Left out 1 outlying sample: 's9'" in result.stderr
    assert (result.table["n"] == 21).all()


@pytest.mark.parametrize("command", ["rank", "markers"])
def test_single_imputation_brings_its_caution(fastfs_cli, holed, command):
    result = fastfs_cli(f"{command} holed.tsv {DATA} --impute mean --standardize")
    assert "singly imputed" in result.stderr


def test_multiple_imputation_equals_the_python_call(fastfs_cli, holed):
    result = fastfs_cli(f"rank holed.tsv {DATA} --positive case --imputations 4 --seed 2")
    expected = prepare.rank_imputed(*holed, positive="case", imputations=4, seed=2).to_frame()
    np.testing.assert_allclose(result.table, expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rank --imputations 3 --impute mean", "leave out --impute"),
        ("rank --imputations 3 --permutations 9", "does not go with"),
        ("rank --imputations 3 --bins 4", "does not go with --bins"),
        ("rank --outlier-action clip", "need --outliers"),
        ("rank --impute median", "Unknown imputation method"),
        ("extract", "--impute"),
        ("extract --impute mean --n-components 99", "at most 24"),
        ("extract --method tsne", "Unknown method"),
        ("extract --plot a.bmp", "picture format"),
        ("extract -o holed.tsv", "overwrite"),
    ],
)
def test_mistakes_are_explained(fastfs_cli, holed, line, message):
    assert message in fastfs_cli(f"{line} holed.tsv {DATA}", status=2).stderr


def test_extract_writes_scores_weights_and_a_picture(fastfs_cli, study, tmp_path):
    genes, sheet = study
    fastfs_cli(f"extract genes.tsv {DATA} -o scores.tsv --components weights.tsv --plot p.png")
    scores, expected = pd.read_table("scores.tsv", index_col=0), PCA(2).fit(genes)
    assert scores["group"].to_dict() == sheet["group"].to_dict()
    np.testing.assert_allclose(scores[["pca0", "pca1"]], expected.transform(genes))
    np.testing.assert_allclose(pd.read_table("weights.tsv", index_col=0), expected.components_.T)
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("method", ["ica", "lda", "mmc", "orthogonal_centroid"])
def test_extract_with_a_label_that_is_a_column_of_the_matrix(fastfs_cli, study, method):
    study[0].assign(kind=np.arange(24) % 3).to_csv("plain.csv")
    line = f"extract plain.csv --label kind --method {method} --n-components 2 --components w.tsv"
    assert fastfs_cli(line).stdout.startswith("sample\tkind\t")
    assert list(pd.read_table("w.tsv")["feature"]) == list(study[0])


@pytest.mark.parametrize("width", [1, 3])
def test_the_scatter_plot_has_a_series_for_each_class(width):
    scores = np.arange(6.0 * width).reshape(6, width)
    y = ["_a", "$b", "_a", "$b", None, "_a"]
    ax = fastfs.plots.projection(scores, y, ax=Figure().subplots())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$b", "_a", "no label"]
    np.testing.assert_array_equal(ax.collections[1].get_offsets()[:, 0], scores[[0, 2, 5], 0])


def test_counts_in_raw_are_normalised_unless_that_is_turned_off(fastfs_cli):
    y = np.arange(120) % 2
    counts = np.random.default_rng(0).poisson(np.linspace(1, 5, 40) * (1 + y[:, None]))
    logs = np.log1p(1e4 * counts / counts.sum(1, keepdims=True))
    cells = anndata.AnnData(counts, pd.DataFrame({"deep": y}).rename(str))
    cells.write_h5ad("counts.h5ad")
    cells.raw = cells
    cells = cells[:, :20].copy()
    cells.X = stats.zscore(logs[:, :20])
    cells.write_h5ad("scaled.h5ad")
    for line, values in (
        ("rank scaled.h5ad", logs),
        ("rank scaled.h5ad --normalize none", counts),
        ("rank counts.h5ad --standardize", logs),
        ("select scaled.h5ad -k 40", logs),
        ("select counts.h5ad -k 40 --normalize none", counts),
    ):
        result = fastfs_cli(f"{line} --label deep")
        expected = stats.ttest_ind(values[y == 1], values[y == 0]).statistic
        np.testing.assert_allclose(result.table["t"].sort_index(), expected)
        assert ("per 10,000" in result.stderr) == (values is logs)
    fastfs_cli("select counts.h5ad --label deep -k 25 -o kept.h5ad")
    t = fastfs_cli("rank kept.h5ad").table["t"]
    np.testing.assert_allclose(t, stats.ttest_ind(logs[y == 1], logs[y == 0]).statistic[t.index])
