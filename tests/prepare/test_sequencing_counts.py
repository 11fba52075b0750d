"""What the source says decides which values are scored."""

import math
import pickle
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import clone

import fastfs
from fastfs import FastfsWarning, InputError, select
from fastfs.data.blocks import to_dense
from fastfs.data.scale import COUNTS, Scale
from fastfs.depth.scoring import normalized
from fastfs.engine.resources import Resources
from fastfs.plots.excerpt import excerpt
from fastfs.select import MRMR, Filter, HighlyVariable, Stable

REFERENCES = Path(__file__).parents[1] / "references"
DEEP = np.arange(240) % 2
RATES = np.random.default_rng(0).lognormal(0.5, 1, 120) * np.where(DEEP, 3, 1)[:, None]
RATES[DEEP == 0, :3] *= 4
CELLS = np.random.default_rng(1).poisson(RATES)
LOGS = np.log1p(1e4 * CELLS / CELLS.sum(1, keepdims=True))


def annotated(X, y=DEEP):
    adata = anndata.AnnData(X, pd.DataFrame({"kind": pd.Categorical(y)}).rename("c{}".format))
    adata.var_names = [f"g{number}" for number in range(X.shape[1])]
    return adata


def t_of(values, y=DEEP):
    return stats.ttest_ind(values[y == 1], values[y == 0]).statistic


@pytest.fixture(params=["object", "h5ad"])
def source(request, tmp_path):
    def stored(adata):
        adata.write_h5ad(tmp_path / "cells.h5ad")
        return tmp_path / "cells.h5ad"

    return stored if request.param == "h5ad" else lambda adata: adata


@pytest.mark.parametrize("form", [np.float32, sparse.csr_matrix, sparse.csc_matrix])
def test_cells_are_scored_as_logarithms_of_counts_per_10000(source, form):
    data = source(annotated(form(CELLS)))
    ranking = fastfs.rank(data, "kind", scores=["t", "auc"], memory="1MB")
    np.testing.assert_allclose(ranking["t"], t_of(LOGS), rtol=1e-9)
    u = stats.mannwhitneyu(LOGS[DEEP == 1], LOGS[DEEP == 0]).statistic
    np.testing.assert_allclose(ranking["auc"], u / 120**2, rtol=1e-12)
    assert ranking.scale == Scale("log", math.e) and "per 10,000" in ranking.notes[0]
    found = fastfs.markers(data, "kind")
    np.testing.assert_allclose(found[1]["auc"], u / 120**2, rtol=1e-12)
    assert "per 10,000" in found.notes[0]
    raw = fastfs.rank(data, "kind", scores="t", normalize="none")
    np.testing.assert_allclose(raw["t"], t_of(CELLS), rtol=1e-9)
    assert not raw.notes


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_bulk_samples_are_scored_on_edgers_sizes(form):
    counts = pd.read_table(REFERENCES / "voom_counts.tsv", index_col=0).T.to_numpy()
    sizes = pd.read_table(REFERENCES / "voom_samples.tsv")[["TMM"]].to_numpy()
    y = np.arange(len(counts)) % 2
    ranking = fastfs.rank(annotated(form(counts), y), "kind", scores="t")
    logs = np.log2(1 + 1e6 * counts / sizes)
    np.testing.assert_allclose(ranking["mean_diff"], logs[y == 1].mean(0) - logs[y == 0].mean(0))
    assert ranking.scale == Scale("log", 2) and "TMM" in ranking.notes[0]


@pytest.mark.parametrize(
    ("samples", "mean", "seen", "kind"),
    [
        (6, 3000, 0.5, "bulk"),
        (6, 30, 0.2, "bulk"),  # A shallow run.
        (200, 3000, 0.5, "bulk"),
        (200, 3000, 0.15, "cells"),  # In wells.
        (30, 2, 0.2, "cells"),
        (200, 30, 1, "cells"),
    ],
)
def test_cells_are_told_from_bulk_samples(samples, mean, seen, kind):
    random = np.random.default_rng(0)
    counts = random.poisson(mean, (samples, 500)) * (random.random((samples, 500)) < seen)
    ranking = fastfs.rank(anndata.AnnData(counts), np.arange(samples) % 2, scores="t")
    assert f"counts of {kind}" in ranking.notes[0]


def test_only_a_source_that_says_so_is_normalised():
    for own in (CELLS, sparse.csr_array(CELLS), pd.DataFrame(CELLS)):
        np.testing.assert_allclose(fastfs.rank(own, DEEP, scores="t")["t"], t_of(CELLS))
    genotypes = np.random.default_rng(0).binomial(2, 0.3, CELLS.shape)
    for values in (LOGS, genotypes, CELLS[:, :5], CELLS - 1):
        np.testing.assert_allclose(fastfs.rank(annotated(values), DEEP)["t"], t_of(values))
    with pytest.raises(InputError, match="'auto', 'none'"):
        fastfs.rank(CELLS, DEEP, normalize="tmm")


def test_a_converted_file_is_scored_as_its_source_was(tmp_path):
    for data, values in ((CELLS, CELLS), (annotated(CELLS), LOGS)):
        path = fastfs.convert(data, tmp_path / "cells.h5ad", y=DEEP)
        for stored in (path, anndata.read_h5ad(path)):
            np.testing.assert_allclose(fastfs.rank(stored, scores="t")["t"], t_of(values))


@pytest.mark.parametrize("key", [None, "raw"])
def test_intensities_are_not_taken_for_counts(tmp_path, key):
    values = np.random.default_rng(0).lognormal(17, 2, (8, 50)).round() * (CELLS[:8, :50] > 0)
    table = pd.DataFrame(values.T).add_prefix("LFQ intensity s")
    table.rename("P{}".format).to_csv(tmp_path / "groups.txt", sep="\t", index_label="Protein IDs")
    with fastfs.open(tmp_path / "groups.txt", key=key) as data:
        fastfs.convert(data, tmp_path / "groups.h5ad")
    for source in (tmp_path / "groups.h5ad", annotated(values, DEEP[:8])):
        with fastfs.open(source) as data:
            assert data.scale != COUNTS
            np.testing.assert_array_equal(np.nan_to_num(data.read()), values)


def test_a_plain_table_of_reads_or_intensities_is_warned_of():
    random, y = np.random.default_rng(0), np.arange(30) % 2
    amounts = random.lognormal(5, 2, 400) * random.uniform(0.5, 2, (30, 400))
    for values, said in ((amounts.round(), "raw counts"), (amounts, "raw intensities")):
        with pytest.warns(FastfsWarning, match=said):
            fastfs.rank(values, y, scores="moderated_t")
        fastfs.rank(values, y, scores="moderated_t", normalize="none")
    for highest in (256, 3):  # Pixels and genotypes.
        fastfs.rank(random.integers(highest, size=(30, 400)), y, scores="t")


def test_the_view_is_sparse_pickles_and_keeps_gaps():
    counts = np.vstack([np.zeros(120), CELLS])
    counts[1, 0] = np.nan
    with pytest.warns(FastfsWarning, match="no counts in 1 sample"):
        view = normalized(
            fastfs.open(anndata.AnnData(sparse.csr_matrix(counts))), "auto", Resources.of()
        )
    values = pickle.loads(pickle.dumps(view.matrix)).read(slice(0, 241), slice(0, 120))
    assert values.nnz == np.count_nonzero(counts) and np.isnan(values[1, 0])
    np.testing.assert_allclose(values.toarray()[2:], LOGS[1:], rtol=1e-14)


def test_a_few_genes_keep_the_sizes_of_the_whole_library():
    data, order = fastfs.open(annotated(CELLS)), np.arange(200)[::-1]
    few = data.take_features(slice(5)).take_samples(order)
    np.testing.assert_allclose(fastfs.rank(few, "kind")["t"], t_of(LOGS[order, :5], DEEP[order]))
    chosen = Filter("t", k=10).fit(data, "kind")
    kept = chosen.transform(data)
    np.testing.assert_array_equal(kept.read(), CELLS[:, chosen.get_support()])
    np.testing.assert_allclose(fastfs.rank(kept, "kind")["t"], t_of(LOGS)[chosen.get_support()])


def test_selectors_choose_as_on_the_logarithms():
    adata = annotated(sparse.csr_matrix(CELLS))
    for selector in (Filter("auc", k=3), Filter(k=4, multiclass="round_robin"), MRMR(3)):
        expected = selector.fit(LOGS, DEEP).order_
        np.testing.assert_array_equal(selector.fit(adata, "kind").order_, expected)
        assert "per 10,000" in selector.notes_[0]
    raw = Filter("t", k=5, multiclass="round_robin", normalize="none")
    for selector in (raw, Stable(raw, n_pairs=3, false_selections=5, random_state=0)):
        expected = selector.fit(CELLS, DEEP).order_
        np.testing.assert_array_equal(selector.fit(adata, "kind").order_, expected)
    np.testing.assert_allclose(fastfs.score_func("t")(adata, DEEP)[0], abs(t_of(LOGS)))


@pytest.mark.parametrize(
    "selector",
    [
        *(getattr(select, name)(k=4) for name in ("MRMR", "JMI", "CMIM", "MarkovBlanket")),
        *(getattr(select, name)(k=4) for name in ("BestPairs", "Lasso", "ReliefF", "Winnow")),
        select.BoostedStumps(4, rounds=5),
        select.Sequential(k=2),
        select.Exhaustive(k=1),
        Stable(Filter(k=5), n_pairs=3, false_selections=5),
    ],
    ids=lambda selector: type(selector).__name__,
)
def test_every_selector_normalises_unless_told_not_to(selector):
    for normalize, values in (("auto", LOGS), ("none", CELLS)):
        found = clone(selector).set_params(normalize=normalize).fit(annotated(CELLS), "kind")
        np.testing.assert_array_equal(found.order_, clone(selector).fit(values, DEEP).order_)


def test_pairs_and_relevance_are_of_logarithms():
    few = fastfs.open(annotated(CELLS)).take_features([0, 50, 51])
    for normalize, values in (("auto", LOGS), ("none", CELLS)):
        found = fastfs.interactions(annotated(CELLS), "kind", normalize=normalize)
        np.testing.assert_allclose(found.synergy, fastfs.interactions(values, DEEP).synergy)
        labels = fastfs.relevance(few, "kind", normalize=normalize)
        assert labels.tolist() == fastfs.relevance(values[:, [0, 50, 51]], DEEP).tolist()


@pytest.mark.parametrize("model", [select.Winnow(), select.BoostedStumps(rounds=5)], ids=str)
def test_classifiers_vote_on_the_scale_that_they_learned(model):
    expected = clone(model).fit(LOGS, DEEP).decision_function(LOGS)
    model = clone(model).fit(annotated(CELLS), "kind")
    for data in (annotated(CELLS), annotated(CELLS[:3], DEEP[:3]), annotated(LOGS)):
        np.testing.assert_allclose(model.decision_function(data), expected[: len(data)])


def test_the_model_in_evaluate_learns_no_depth():
    counts, options = CELLS[:, 3:], {"ks": [10], "cv": 4}  # These genes differ in depth alone.
    logs = np.log1p(1e4 * counts / counts.sum(1, keepdims=True))
    found = fastfs.evaluate(annotated(counts), "kind", Filter(), **options)
    np.testing.assert_allclose(found.error, fastfs.evaluate(logs, DEEP, Filter(), **options).error)
    assert any("per 10,000" in note for note in found.notes)
    raw = fastfs.evaluate(annotated(counts), "kind", Filter(normalize="none"), **options)
    assert raw.error[0] < 0.01 < found.error[0]


def test_each_flavor_of_variable_genes_gets_its_own_scale():
    adata = annotated(sparse.csr_matrix(CELLS))
    logged = normalized(fastfs.open(adata), "auto", Resources.of())
    for flavor, values in (("seurat", LOGS), ("seurat_v3", CELLS)):
        expected = HighlyVariable(10, flavor).fit(values).scores_
        for data in (adata, logged, CELLS):
            np.testing.assert_allclose(HighlyVariable(10, flavor).fit(data).scores_, expected)


@pytest.mark.parametrize("scores", ["auc", "bns"])
def test_fold_changes_are_of_normalised_counts(scores):
    adata = annotated(sparse.csr_matrix(CELLS))
    fastfs.markers(adata, "kind", scores=scores).to_scanpy(adata)
    entry = adata.uns["rank_genes_groups"]
    own, other = (np.expm1(LOGS[kind == DEEP].mean(0)) for kind in (0, 1))
    genes = adata.var_names.get_indexer(entry["names"]["0"])
    np.testing.assert_allclose(entry["logfoldchanges"]["0"], np.log2(own / other)[genes], atol=1e-6)


def scaled(raw):
    """As after scanpy's steps. The markers are not among the genes of X."""
    adata = annotated(raw)
    adata.raw = adata
    adata = adata[:, 60:].copy()
    adata.X = stats.zscore(LOGS[:, 60:])
    return adata


@pytest.mark.parametrize("raw", [LOGS, sparse.csr_matrix(CELLS)], ids=["logs", "counts"])
def test_raw_is_scored_where_x_is_scaled(source, raw):
    data, differences = source(scaled(raw)), LOGS[DEEP == 1].mean(0) - LOGS[DEEP == 0].mean(0)
    ranking = fastfs.rank(data, "kind")
    np.testing.assert_allclose(ranking["mean_diff"], differences)
    assert ranking.source == "raw" and "raw was used" in ranking.notes[0]
    assert set(fastfs.markers(data, "kind")[0].top(3).index) == {"g0", "g1", "g2"}

    chosen = Filter(k=3).fit(data, "kind")
    assert list(chosen.get_feature_names_out()) == ["g0", "g1", "g2"]
    with chosen.transform(data) as kept:
        np.testing.assert_array_equal(to_dense(kept.read()), to_dense(raw)[:, :3])

    with fastfs.open(data) as opened, fastfs.open(data, key="X") as asked:
        assert opened.shape[1] == 60 and opened.scale != COUNTS
        turned = fastfs.rank(opened.take_samples(np.arange(240)[::-1]), "kind")
        np.testing.assert_allclose(turned["mean_diff"], differences[60:])
        assert fastfs.rank(asked, "kind").source == "X"


def test_plots_show_the_values_that_were_scored():
    adata = scaled(CELLS)
    shown = excerpt(fastfs.rank(adata, "kind"), adata, ["g1"])
    np.testing.assert_allclose(shown.values, LOGS[:, [1]])


def test_raw_of_a_view_of_a_backed_file(tmp_path):
    scaled(LOGS).write_h5ad(tmp_path / "cells.h5ad")
    backed = anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    np.testing.assert_allclose(fastfs.rank(backed[40:], "kind")["t"], t_of(LOGS[40:], DEEP[40:]))
    backed.file.close()


def test_x_stays_where_it_is_not_scaled():
    adata = annotated(CELLS)
    adata.raw = adata
    adata.X = LOGS - 0.1
    assert fastfs.rank(adata, "kind").source == "X"
