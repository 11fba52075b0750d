"""`rank_genes_groups` and `Markers.to_scanpy`, beside scanpy."""

import inspect
import itertools
import warnings

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from fastfs import FastfsWarning, InputError

KINDS = ["T", "B", "10", "2"]
KEY = "rank_genes_groups"


def make_cells():
    """X is scaled and has fewer genes than raw. Five cells have no group, and one gene no count."""
    random = np.random.default_rng(0)
    codes = random.choice(4, 120, p=[0.4, 0.3, 0.2, 0.1])
    counts = random.poisson(
        np.geomspace(0.05, 5, 30) * (1 + 4 * (np.arange(30) % 8 == codes[:, None]))
    )
    counts[:, 5] = 0
    logged = np.log1p(counts / counts.sum(axis=1, keepdims=True) * 100)
    codes[:5] = -1
    obs = pd.DataFrame({"kind": pd.Categorical.from_codes(codes, KINDS)}).rename(index=str)
    var = pd.DataFrame({"even": np.arange(30) % 2 == 0}, [f"g{n}" for n in range(30)])
    layers = {"log": logged, "counts": counts}
    adata = anndata.AnnData(sparse.csr_matrix(logged), obs, var, layers=layers)
    adata.raw = adata
    adata = adata[:, 4:].copy()
    adata.X = (logged[:, 4:] - logged[:, 4:].mean(axis=0)) / (logged[:, 4:].std(axis=0) + 1e-9)
    return adata


@pytest.fixture
def cells():
    return make_cells()


def assert_same_entry(ours, theirs):
    assert ours.keys() == theirs.keys() and ours["params"] == theirs["params"]
    for name in ours.keys() & {"pts", "pts_rest"}:
        pd.testing.assert_frame_equal(ours[name], theirs[name])
    for field in ("scores", "pvals", "pvals_adj", "logfoldchanges", "names"):
        assert ours[field].dtype == theirs[field].dtype and type(ours[field]) is np.recarray
    for group in ours["names"].dtype.names:
        sizes = np.abs(ours["scores"][group])
        np.testing.assert_allclose(sizes, np.abs(theirs["scores"][group]), 1e-5, 1e-6)
        # scanpy leaves the order of equal scores to chance, and so which of them are cut.
        shared, mine, its = np.intersect1d(*(e["names"][group] for e in (ours, theirs)), True, True)
        assert len(shared) >= np.count_nonzero(~np.isclose(sizes, sizes[-1]))
        for field in ("scores", "pvals", "pvals_adj", "logfoldchanges"):
            atol = 0 if field.startswith("p") else 1e-6
            np.testing.assert_allclose(
                ours[field][group][mine], theirs[field][group][its], 1e-5, atol
            )


METHODS = [
    {},
    {"method": "t-test_overestim_var"},
    {"method": "wilcoxon"},
    {"method": "wilcoxon", "tie_correct": True},
]
COMPARISONS = [
    {},
    {"reference": "B"},
    {"groups": ["2", "T"]},
    {"groups": [10], "reference": "T"},
    {"groups": ["2", "B", "T"], "reference": "B"},
]
OUTPUTS = [
    {"pts": True},
    {"n_genes": 5, "corr_method": "bonferroni", "key_added": "mine"},
    {"n_genes": 100, "rankby_abs": True},
    {"use_raw": False, "layer": "log", "mask_var": "even", "n_genes": 3, "pts": True},
]


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS, ids=str)
def test_the_entry_is_scanpys(scanpy, cells, method):
    for comparison, output in itertools.product(COMPARISONS, OUTPUTS):
        options = method | comparison | output
        cells.uns["log1p"] = {"base": 2 if "rankby_abs" in options else None}
        key = options.get("key_added", KEY)
        with warnings.catch_warnings(action="ignore"):
            scanpy.tl.rank_genes_groups(cells, "kind", **options)
        theirs = cells.uns.pop(key)
        assert fastfs.rank_genes_groups(cells, "kind", **options) is None
        assert_same_entry(cells.uns[key], theirs)


@pytest.mark.parametrize("comparison", COMPARISONS, ids=str)
def test_the_arguments_of_scanpy_1_13(scanpy, cells, comparison):
    A = pytest.importorskip("anndata.acc").A  # `make test-newest` has both.
    if "use" not in inspect.signature(scanpy.tl.rank_genes_groups).parameters:
        pytest.skip("needs scanpy 1.13")
    cells.uns["log1p"] = {"base": 2}
    for options in (
        {"mean_in_log_space": False, "method": "wilcoxon", "n_genes": 7},
        {"use": A.layers["log"], "mask": A.var["even"], "mean_in_log_space": False},
        {"use": "layers.log", "mask": "var.even"},
        {"mask": np.arange(26) > 9, "use": A.layers["log"], "pts": True},
    ):
        ours = fastfs.rank_genes_groups(cells, "kind", out=True, **comparison, **options)
        assert KEY not in cells.uns
        theirs = scanpy.tl.rank_genes_groups(cells, "kind", out=True, **comparison, **options)
        assert_same_entry(ours, theirs)


def test_fold_changes_of_plain_means(cells):
    options = {"use": "layers.log", "mask": "var.even", "mean_in_log_space": False}
    entry = fastfs.rank_genes_groups(cells, "kind", out=True, **options)
    values, inside = np.expm1(cells.to_df("log")), cells.obs["kind"] == "B"
    expected = np.log2((values[inside].mean() + 1e-9) / (values[~inside].mean() + 1e-9))
    assert set(entry["names"]["B"]) == set(cells.var_names[cells.var["even"]])
    np.testing.assert_allclose(entry["logfoldchanges"]["B"], expected[entry["names"]["B"]], 1e-6)


@pytest.mark.slow
def test_scanpy_filters_plots_and_saves_the_entry(scanpy, cells, tmp_path):
    cells = cells[5:].copy()
    ours = fastfs.rank_genes_groups(cells, "kind", method="wilcoxon", pts=True, copy=True)
    assert KEY not in cells.uns
    scanpy.tl.rank_genes_groups(cells, "kind", method="wilcoxon", pts=True)
    ours.write_h5ad(tmp_path / "a.h5ad")
    ours = anndata.read_h5ad(tmp_path / "a.h5ad")
    kept = []
    for adata in (ours, cells):
        scanpy.tl.filter_rank_genes_groups(adata, max_out_group_fraction=0.9)
        kept.append(pd.DataFrame(adata.uns[f"{KEY}_filtered"]["names"]).stack().dropna().tolist())
    assert kept[0] == kept[1] != []
    frames = [scanpy.get.rank_genes_groups_df(a, None, pval_cutoff=0.01) for a in (ours, cells)]
    pd.testing.assert_frame_equal(*frames, rtol=1e-5)
    fastfs.rank_genes_groups(ours, "kind", method="wilcoxon")
    plot = scanpy.pl.rank_genes_groups_dotplot(
        ours, n_genes=2, values_to_plot="logfoldchanges", dendrogram=False, return_fig=True
    )
    assert list(plot.dot_color_df.index) == KINDS
    scanpy.pl.rank_genes_groups(ours, n_genes=3, show=False)
    scanpy.pl.rank_genes_groups_heatmap(ours, n_genes=1, dendrogram=False, show=False)


@pytest.mark.parametrize("how", ["backed", "backed view", "lazy"])
def test_a_matrix_on_disk_gives_the_same(cells, tmp_path, how):
    cells = cells.raw.to_adata()
    cells.write_h5ad(tmp_path / "a.h5ad")
    if how == "lazy":
        pytest.importorskip("xarray")
        stored = anndata.experimental.read_lazy(tmp_path / "a.h5ad")
    else:
        stored = anndata.read_h5ad(tmp_path / "a.h5ad", backed="r")
    options = {"method": "wilcoxon", "pts": True, "copy": True}
    if how == "backed view":
        stored, cells = stored[10:], cells[10:]
    ours, theirs = (fastfs.rank_genes_groups(a, "kind", **options) for a in (stored, cells))
    assert_same_entry(ours.uns[KEY], theirs.uns[KEY])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "logreg"}, "not offered"),
        ({"method": "wilcox"}, "Did you mean 'wilcoxon'"),
        ({"corr_method": "holm"}, "Unknown corr_method"),
        ({"groups": "T"}, r"such as \['T'\]"),
        ({"groups": ["NK"]}, "Unknown value of kind 'NK'"),
        ({"groups": ["T"], "reference": "T"}, "no class to compare"),
        ({"layer": "log", "use_raw": True}, "Leave out use_raw"),
        ({"layer": "log", "use": "X"}, "only one of"),
        ({"use": "obsm.pca"}, "X or a layer"),
        ({"layer": "lag", "use_raw": False}, "Did you mean 'log'"),
        ({"mask_var": [True, False]}, "each of the 30 genes of raw"),
        ({"n_genes": 0}, "n_genes"),
    ],
)
def test_bad_options_are_named(cells, options, message):
    with pytest.raises(InputError, match=message):
        fastfs.rank_genes_groups(cells, "kind", **options)


def test_a_group_of_one_cell_is_refused_unless_left_out(cells):
    cells.obs["kind"] = ["lone", *"ab" * 59, "a"]
    with pytest.raises(ValueError, match="'lone' since they only contain one sample"):
        fastfs.rank_genes_groups(cells, "kind")
    fastfs.rank_genes_groups(cells, "kind", groups=["a"])


@pytest.mark.parametrize(("layer", "message"), [(None, "look scaled"), ("counts", "never logged")])
def test_values_on_another_scale_get_a_warning(cells, layer, message):
    with pytest.warns(FastfsWarning, match=message):
        entry = fastfs.rank_genes_groups(cells, "kind", use_raw=False, layer=layer, out=True)
    counts, inside = cells.to_df("counts")[entry["names"]["B"]], cells.obs["kind"] == "B"
    expected = np.log2((counts[inside].mean() + 1e-9) / (counts[~inside].mean() + 1e-9))
    np.testing.assert_allclose(entry["logfoldchanges"]["B"], expected if layer else np.nan, 1e-6)


def exported(cells, data, **options):
    """The fold changes of the group B by gene, and the parameters."""
    fastfs.markers(data, cells.obs["kind"].values, **options).to_scanpy(cells)
    entry = cells.uns[KEY]
    assert entry["names"].dtype.names == tuple(KINDS) and entry["params"]["groupby"] == "kind"
    return pd.Series(entry["logfoldchanges"]["B"], entry["names"]["B"]), entry["params"]


def means(cells, layer):
    values, kind = cells.to_df(layer), cells.obs["kind"]
    return values[kind == "B"].mean(), values[kind.notna() & (kind != "B")].mean()


@pytest.mark.parametrize("scores", [None, "auc", "chi2"])
@pytest.mark.parametrize("source", ["raw", "log", "frame", "base 2", "view"])
def test_fold_changes_come_from_the_matrix_that_was_ranked(cells, source, scores):
    own, other = np.expm1(means(cells, "log")) + 1e-9
    expected = pd.Series(np.log2(own / other), cells.var_names)
    if source == "frame":  # Its genes are in another order.
        cells.X = cells.layers["log"]
        data = cells.to_df().iloc[:, ::-1]
    elif source == "base 2":
        cells.X, cells.uns["log1p"] = cells.layers["log"] / np.log(2), {"base": 2}
        data = cells
    elif source == "view":
        cells.X = np.expm1(cells.layers["log"])
        data = fastfs.prepare.transform(cells, "log1p").take_features(slice(3, None))
    else:
        data = fastfs.open(cells, key=source)
    found, params = exported(cells, data, scores=scores, top=20)
    shared = found.index.intersection(expected.index)
    np.testing.assert_allclose(found[shared], expected[shared], atol=1e-9)
    assert len(shared) > 10
    assert (params["use_raw"], params["layer"]) == (
        source == "raw",
        "log" if source == "log" else None,
    )


def test_counts_and_scaled_values_are_exported_with_a_warning(cells):
    own, other = means(cells, "counts")
    with pytest.warns(FastfsWarning) as said:
        found, _ = exported(cells, fastfs.open(cells, key="counts"), normalize="none")
    assert any("ratios of mean counts" in str(each.message) for each in said)
    assert found["g9"] == pytest.approx(np.log2(own["g9"] / other["g9"]))
    with pytest.warns(FastfsWarning, match='look scaled.*key="raw"'):
        exported(cells, fastfs.open(cells, key="X"))


def test_another_anndata_is_refused(cells):
    found = fastfs.markers(fastfs.open(cells, key="log"), "kind")
    with pytest.raises(InputError, match="not those of this AnnData"):
        found.to_scanpy(anndata.AnnData(np.ones((3, 2))))


@pytest.mark.parametrize("reference", ["rest", "c2"])
def test_groups_of_plain_text_come_in_scanpys_order(scanpy, cells, reference):
    ours = cells.copy()
    ours.obs["text"] = [f"c{number % 12}" for number in range(len(ours))]
    theirs = ours.copy()
    fastfs.rank_genes_groups(ours, "text", reference=reference, pts=True)
    scanpy.tl.rank_genes_groups(theirs, "text", reference=reference, pts=True)
    found, expected = (each.uns["rank_genes_groups"] for each in (ours, theirs))
    assert found["names"].dtype.names == expected["names"].dtype.names
    pd.testing.assert_frame_equal(found["pts"], expected["pts"], check_index_type=False)
    pd.testing.assert_series_equal(ours.obs["text"], theirs.obs["text"])
