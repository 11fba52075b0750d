import tracemalloc
from itertools import product

import anndata
import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from tests import expect, twins

X = twins.awkward_matrix(0, 80, 30, missing=0.05)
Y = np.array(list("abcd"))[twins.shuffled_labels(0, 80, 4)]


@pytest.mark.parametrize("reference", [None, "b"])
@pytest.mark.parametrize(
    "scores", [None, ["t", "chi2"], ["moderated_t"], twins.TWO_GROUP_SCORES], ids=str
)
@expect.gaps
def test_each_class_gets_what_rank_gives_it(reference, scores):
    layouts = X, sparse.csr_array(X), sparse.csc_array(X)
    found = [fastfs.markers(data, Y, scores=scores, reference=reference) for data in layouts]
    labels = [label for label in "abcd" if label != reference]
    assert [list(each) for each in found] == [labels] * 3
    for label in labels:
        scores = found[0][label].scores
        theirs = fastfs.rank(X, Y, scores=scores, positive=label, reference=reference)
        for ours, column in product(found, set(theirs) - twins.RANK_ALONE):
            twins.assert_close(ours[label][column], theirs[column], (label, column))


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
@pytest.mark.slow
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


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"scores": "auc", "top": 10}])
def test_scanpy_reads_the_export(scanpy, options):
    matplotlib.use("agg")
    counts = np.random.default_rng(0).poisson(1 + 2 * (Y[:, None] == np.resize(Y, 40)))
    obs = pd.DataFrame({"kind": pd.Categorical(Y)}, index=[f"cell{i}" for i in range(80)])
    ours = anndata.AnnData(sparse.csr_matrix(np.log1p(counts)), obs)
    theirs = ours.copy()
    fastfs.markers(ours, "kind", p_values="textbook", **options).to_scanpy(ours)
    scanpy.tl.rank_genes_groups(theirs, "kind", method="wilcoxon", tie_correct=True)
    found, expected = (
        scanpy.get.rank_genes_groups_df(a, "c").set_index("names") for a in (ours, theirs)
    )
    for column in ("pvals", "pvals_adj", "logfoldchanges"):  # scanpy keeps float32.
        np.testing.assert_allclose(found[column], expected[column][found.index], rtol=1e-5)
    plot = scanpy.pl.rank_genes_groups_dotplot(ours, n_genes=2, dendrogram=False, return_fig=True)
    assert list(plot.var_names[4:6]) == found.index[:2].tolist()


@pytest.mark.parametrize("top", [None, 2])
@pytest.mark.parametrize(
    ("direction", "first"), [("up", [1, 3]), ("down", [2, 0]), ("both", [2, 1])]
)
def test_direction_decides_what_top_keeps(direction, first, top):
    noise = np.random.default_rng(0).normal(size=(80, 12))
    data = noise + np.outer(Y == "c", [-1.5, 3, -6, 1.5, *[0] * 8])
    found = fastfs.markers(data, Y, scores="t", reference="a", direction=direction, top=top)
    assert found["c"].top(2).index.tolist() == [str(n) for n in first]
    assert found.top(2).query("`class` == 'c'").index.tolist() == [str(n) for n in first]


@pytest.mark.parametrize("reference", [None, "b"])
def test_groups_leave_the_others_in_the_rest(reference):
    some = fastfs.markers(X, Y, groups=["d", "a"], reference=reference)
    every = fastfs.markers(X, Y, reference=reference)
    assert list(some) == ["d", "a"] and list(fastfs.markers(X, Y, groups="c")) == ["c"]
    for label, ranking in some.items():
        pd.testing.assert_frame_equal(ranking.to_frame(), every[label].to_frame())


@pytest.mark.parametrize("count", [2, 12])
@expect.gaps
def test_classes_keep_the_order_of_their_categories(count):
    order = [str(n) for n in range(count)][::-1]
    y = pd.Categorical(np.resize(order, 80), [*order, "unused"])
    found = fastfs.markers(X, y)
    assert list(found) == order == found.top(1)["class"].tolist()
    twins.assert_close(found["1"]["auc"], fastfs.rank(X, y, positive="1")["auc"])


@pytest.mark.parametrize("by", ["auc", "welch_p", "stump", "moderated_t"])
@pytest.mark.parametrize("k", [0, 3, 30])
def test_the_table_of_all_classes_is_that_of_each(by, k):
    found = fastfs.markers(X, Y, by=by, min_nonzero=30)
    found["b"].add_column("symbol", np.array([f"s{n}" for n in range(30)]))
    table = found.top(k)
    for label, ranking in found.items():
        own = table[table["class"] == label]
        pd.testing.assert_frame_equal(own[ranking.columns], ranking.top(k), check_dtype=False)
        np.testing.assert_array_equal(ranking["auc_q"], ranking.adjusted("auc"))
    assert table["symbol"].notna().tolist() == (table["class"] == "b").tolist()


@pytest.mark.parametrize("form", ["lists", "table", "frame"])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_each_of_several_labels_is_ranked_against_the_samples_that_lack_it(form, storage):
    has = np.random.default_rng(0).random((80, 3)) < 0.4
    labels = [0, 1, 2] if form == "table" else ["corn", "oil", "wheat"]
    y = {
        "lists": [np.array(labels)[row].tolist()[::-1] for row in has],
        "table": has.astype(int),
        "frame": pd.DataFrame(has, columns=labels),
    }[form]
    scores = ["info_gain", "auc", "welch", "mi"]
    found = fastfs.markers(storage(X), y, scores=scores)
    assert list(found) == labels
    for inside, ours in zip(has.T, found.values(), strict=True):
        theirs = fastfs.rank(X, inside, scores=scores)
        assert ours.target.sizes.tolist() == theirs.target.sizes.tolist()
        for column in theirs:
            twins.assert_close(ours[column], theirs[column], column)
    best = fastfs.markers(storage(X), y, scores="auc", groups=labels[1:], top=3)
    twins.assert_close(
        best[labels[2]]["auc"],
        np.sort(found[labels[2]]["auc"])[::-1][np.isnan(found[labels[2]]["auc"]).sum() :][:3],
    )
    with pytest.raises(fastfs.InputError, match="Leave out reference"):
        fastfs.markers(X, y, reference=labels[0])


def test_notes_keep_the_warnings_and_say_how_it_was_made():
    values = np.log1p(np.random.default_rng(0).poisson(3, (80, 5)))
    obs = pd.DataFrame({"kind": ["A", "A", None, *Y[3:]]}).rename(index=str)
    adata = anndata.AnnData(values, obs, uns={"log1p": {"base": None}})
    with pytest.warns(fastfs.FastfsWarning) as said:
        found = fastfs.markers(fastfs.open(adata).with_warning("Mind this."), "kind", scores="t")
    assert "logarithm undone" in found.notes[-1]
    assert found.notes[:-1] == ["Left out 1 sample with no label.", *(str(w.message) for w in said)]
    assert found["b"].notes == found.notes and len(said) == 2
    assert "from 'X' (ln(x + 1))" in repr(found)


@pytest.mark.parametrize("top", [None, 1])
@pytest.mark.parametrize(("direction", "order"), [("up", [1, 2, 3, 0]), ("down", [0, 3, 2, 1])])
def test_a_signed_function_orders_by_direction(direction, order, top):
    def shift(X, y):
        return X[y == 1].mean(0) - X[y == 0].mean(0)

    y = np.array(["a", "b"] * 4)
    values = np.outer(y == "a", [-8.0, 5, 1, -2])
    found = fastfs.markers(values, y, scores=shift, direction=direction, top=top)
    assert list(found["a"].to_frame().index) == list(map(str, order[:top]))
