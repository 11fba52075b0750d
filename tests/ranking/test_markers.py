import tracemalloc

import anndata
import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from tests import twins

pytestmark = pytest.mark.filterwarnings("ignore::fastfs.FastfsWarning")

X = twins.awkward_matrix(0, 80, 30, missing=0.05)
Y = np.array(list("abcd"))[twins.shuffled_labels(0, 80, 4)]


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("reference", [None, "b"])
@pytest.mark.parametrize(
    "scores", [None, ["t", "chi2"], ["moderated_t"], twins.TWO_GROUP_SCORES], ids=str
)
def test_each_class_gets_what_rank_gives_it(storage, reference, scores):
    found = fastfs.markers(storage(X), Y, scores=scores, reference=reference)
    assert list(found) == [label for label in "abcd" if label != reference]
    for label, ours in found.items():
        theirs = fastfs.rank(X, Y, scores=ours.scores, positive=label, reference=reference)
        for column in theirs:
            twins.assert_close(ours[column], theirs[column], (label, column))


@pytest.mark.parametrize("by", ["auc", "welch", "welch_p", "chi2", "mi"])
def test_features_high_in_the_class_lead_and_low_ones_trail(by):
    data = np.column_stack([X[:, :3], Y != "c", Y == "c"]) * np.linspace(1, 2, 80)[:, None]
    order = fastfs.markers(data, Y, by=by)["c"].order
    assert (order[0], order[-1]) == (4, 3)


@pytest.mark.parametrize("memory", ["1GB", "1MB"])
def test_top_keeps_the_q_values_of_all_features(memory):
    data = sparse.csr_array(np.random.default_rng(0).poisson(0.5, (80, 2000)))
    best, every = fastfs.markers(data, Y, top=7, memory=memory), fastfs.markers(data, Y)
    pd.testing.assert_frame_equal(best.to_frame(), every.top(7))
    assert best["a"].features.tolist() == every["a"].order[:7].tolist()


@pytest.mark.parametrize("top", [1, 5, 11, 50])
def test_top_cuts_ties_and_undefined_scores_as_the_full_order_does(top):
    data = np.column_stack([np.tile(X[:, :2], 4), np.full((80, 4), np.nan)])[:, ::-1]
    best, every = fastfs.markers(data, Y, top=top), fastfs.markers(data, Y)
    pd.testing.assert_frame_equal(best.to_frame(), every.top(top))


@pytest.mark.parametrize("repeats", [1, 2])
def test_memory_with_top_does_not_grow_with_the_classes(repeats):
    samples, budget, random = 40_000, 8_000_000, np.random.default_rng(0)
    words = (np.arange(20) * 100 + random.integers(100, size=(samples, 20))).repeat(repeats)
    offsets = np.arange(samples + 1, dtype=np.int32) * 20 * repeats
    data = sparse.csr_array((np.ones(len(words), "f4"), words.astype(np.int32), offsets))
    y, options = np.arange(samples) % 100, {"scores": "chi2", "top": 3}
    expected = fastfs.markers(data, y, **options).to_frame()
    fastfs.markers(data, y % 3, memory=budget, **options)  # Compiles this budget's kernels.
    tracemalloc.start()
    found = fastfs.markers(data, y, memory=budget, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < budget
    pd.testing.assert_frame_equal(found.to_frame(), expected)


@pytest.mark.parametrize("options", [{}, {"scores": "auc", "top": 10}])
def test_scanpy_reads_the_export(options):
    scanpy = pytest.importorskip("scanpy")
    matplotlib.use("agg")
    counts = np.random.default_rng(0).poisson(1 + 2 * (Y[:, None] == np.resize(Y, 40)))
    obs = pd.DataFrame({"kind": pd.Categorical(Y)}, index=[f"cell{i}" for i in range(80)])
    ours = anndata.AnnData(sparse.csr_matrix(np.log1p(counts)), obs)
    theirs = ours.copy()
    fastfs.markers(ours, "kind", **options).to_scanpy(ours)
    scanpy.tl.rank_genes_groups(theirs, "kind", method="wilcoxon", tie_correct=True)
    found, expected = (
        scanpy.get.rank_genes_groups_df(a, "c").set_index("names") for a in (ours, theirs)
    )
    for column in ("pvals", "pvals_adj", "logfoldchanges"):  # scanpy keeps float32.
        np.testing.assert_allclose(found[column], expected[column][found.index], rtol=1e-5)
    plot = scanpy.pl.rank_genes_groups_dotplot(ours, n_genes=2, dendrogram=False, return_fig=True)
    assert list(plot.var_names[4:6]) == found.index[:2].tolist()
