import pickle
import tracemalloc

import h5py
import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.feature_selection import SelectFdr, SelectKBest, f_classif
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import fastfs
from fastfs.select import Filter

random = np.random.default_rng(0)
y = np.arange(80) % 2
X = random.normal(size=(80, 40)) + y[:, None] * np.linspace(-1.5, 1.5, 40)
t, p = stats.ttest_ind(X[y == 1], X[y == 0])
ORDER = np.argsort(-abs(t))
Q = stats.false_discovery_control(p)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 10),
        ({"k": 3}, 3),
        ({"share": 0.3}, 12),
        ({"threshold": 4}, (abs(t) >= 4).sum()),
        ({"by": "t_p", "threshold": 0.001}, (p <= 0.001).sum()),
        ({"fdr": 0.01}, (Q <= 0.01).sum()),
        ({"fdr": 0.01, "k": 4}, 4),
    ],
)
def test_rules(options, count):
    fitted = Filter(**options).fit(X, np.array(["case", "control"])[y])
    assert fitted.order_.tolist() == ORDER[:count].tolist()
    np.testing.assert_allclose(fitted.pvalues_, p)


def test_auto_follows_the_target():
    many = np.arange(80) % 4
    np.testing.assert_allclose(Filter().fit(X, many).scores_, f_classif(X, many)[0])
    np.testing.assert_allclose(
        Filter().fit(X[:, 1:], X[:, 0]).scores_, abs(np.corrcoef(X.T)[0, 1:])
    )


def test_a_stumps_threshold_is_a_ceiling():
    errors = fastfs.rank(X, y, scores="stump")["stump"]
    assert (Filter("stump", threshold=0.25).fit(X, y).get_support() == (errors <= 0.25)).all()


def test_nothing_kept():
    with pytest.warns(fastfs.FastfsWarning, match="No features"):
        assert Filter(threshold=99).fit_transform(X, y).shape == (80, 0)


def test_a_word_seen_once_is_no_discovery():
    labels, word = np.arange(200) < 3, np.arange(200)[:, None] == np.arange(0, 200, 20)
    assert not Filter("chi2", fdr=0.05).fit(word, labels).get_support().any()
    assert Filter("chi2", fdr=0.05, p_values="textbook").fit(word, labels).order_.tolist() == [0]


@pytest.fixture
def words():
    """Two common classes with ten strong words each, and a rare one with two."""
    labels = np.array(["a", "b", "rare"]).repeat([200, 200, 12])
    rates = np.full((412, 30), 0.05)
    rates[:200, :10], rates[200:400, 10:20], rates[400:, 20:22] = 0.8, 0.7, 0.6
    return sparse.csr_array(np.random.default_rng(0).random(rates.shape) < rates), labels


def test_round_robin_serves_the_rare_class(words):
    assert Filter("chi2", k=6).fit(*words).order_.max() < 20
    fitted = Filter("chi2", k=6, multiclass="round_robin").fit(*words)
    assert (fitted.order_ // 10).tolist() == [0, 1, 2] * 2
    assert fitted.picked_for_.tolist() == ["a", "b", "rare"] * 2
    everything = Filter("chi2", k=30, multiclass="round_robin").fit(*words).order_
    assert (sorted(everything), list(everything[:6])) == (list(range(30)), list(fitted.order_))
    assert set(
        Filter(fdr=1e-3, p_values="textbook", multiclass="round_robin").fit(*words).order_
    ) == set(range(22))


def test_a_two_group_score_takes_each_features_best_class(words):
    dense, labels = words[0].toarray(), words[1]
    areas = [max(roc_auc_score(labels == c, column) for c in set(labels)) for column in dense.T]
    fitted = Filter("auc", k=15).fit(*words)
    np.testing.assert_allclose(fitted.scores_[fitted.order_] + 0.5, np.sort(areas)[::-1][:15])


def test_a_file_is_never_loaded(tmp_path):
    values = np.random.default_rng(0).random((2000, 2000), np.float32)
    labels = values[:, 77] + values[:, 1500] > 1
    with h5py.File(tmp_path / "big.h5", "w") as file:
        file.create_dataset("X", data=values, chunks=(100, 100))
    with fastfs.open(tmp_path / "big.h5") as dataset:
        selector = Filter(k=2, memory="2MB")
        selector.fit_transform(dataset, labels).read()  # Compiles the kernels.
        tracemalloc.start()
        kept = selector.fit_transform(dataset, labels).read()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < values.nbytes / 4
    assert (kept == values[:, [77, 1500]]).all()


def test_a_pipeline_takes_any_storage(stored):
    pipeline, data = make_pipeline(Filter(k=3), SVC()), stored(X)
    expected = SVC().fit(X[:, ORDER[:3]], y).predict(X[:, ORDER[:3]])
    assert (pipeline.fit(data, y).predict(data) == expected).all()


@pytest.mark.slow
def test_in_a_parallel_grid_search():
    ours = make_pipeline(Filter(), GaussianNB())
    mixed = make_pipeline(SelectKBest(fastfs.score_func("t")), GaussianNB())
    theirs = make_pipeline(SelectKBest(), GaussianNB())
    scores = [
        GridSearchCV(p, {f"{p.steps[0][0]}__k": [1, 3]}, cv=2, n_jobs=jobs).fit(X, y).cv_results_
        for p, jobs in ((ours, 2), (mixed, 2), (theirs, 1))
    ]
    assert len({tuple(each["mean_test_score"]) for each in scores}) == 1


def test_score_func_gives_strength():
    function = pickle.loads(pickle.dumps(fastfs.score_func("t")))
    np.testing.assert_allclose(function(X, y), (abs(t), p))
    assert (SelectFdr(function, alpha=0.01).fit(X, y).get_support() == (Q <= 0.01)).all()
    assert fastfs.score_func("stump")(np.column_stack([X, y]), y).argmax() == 40
    with pytest.raises(fastfs.InputError, match="Did you mean 'welch'"):
        fastfs.score_func("welsh")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "info_gain", "fdr": 0.05}, "needs p-values"),
        ({"by": "auc", "threshold": 0.8}, "roc_area"),
        ({"share": 10}, "at most 1"),
        ({"multiclass": "each"}, "round_robin"),
        ({"by": "tt"}, "Unknown score"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fastfs.InputError, match=message):
        Filter(**options).fit(X, y)
