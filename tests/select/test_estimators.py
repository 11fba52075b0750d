import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from packaging.version import Version
from scipy import sparse
from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import estimator_checks

import fastfs
from fastfs import select
from fastfs.data.dataset import Dataset
from fastfs.io.inputs import as_dataset
from tests import expect

#: Before 1.8, one of scikit-learn's checks has a class of four, too small for the default folds.
FOLDS = {"cv": 3} if Version(sklearn.__version__) < Version("1.8") else {}
SELECTORS = [
    select.Filter(),
    select.MRMR(2),
    select.MRMR(2, criterion="fcq"),
    select.JMI(2),
    select.CMIM(2),
    select.MarkovBlanket(2),
    select.BestPairs(2),
    select.Sequential("lda", 2, **FOLDS),
    select.Exhaustive("centroid", 1, **FOLDS),
    select.Winnow(2),
    select.BoostedStumps(rounds=10),
    select.Lasso(2),
    select.BestSubset(2),
    select.ReliefF(2),
]
STABLE = select.Stable(select.Filter(k=1), 5, n_pairs=2)
each_selector = pytest.mark.parametrize("selector", SELECTORS, ids=repr)


@pytest.mark.parametrize(
    "selector", [*SELECTORS, STABLE, select.Sequential(GaussianNB(), 1, cv=2)], ids=repr
)
@pytest.mark.slow
@expect.no_variation
@expect.warnings_of("No features were selected")
@expect.warnings_of("X (does not have valid|has) feature names", category="UserWarning")
def test_scikit_learns_checks(selector):
    results = estimator_checks.check_estimator(selector, on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ):
        check(type(selector).__name__, selector)


@each_selector
@expect.gaps
def test_storage_changes_nothing_and_is_kept(selector, mixed, stored):
    X, y = mixed
    data, expected = stored(X), clone(selector).fit(X, y)
    fitted = pickle.loads(pickle.dumps(clone(selector).fit(data, y)))
    assert fitted.order_.tolist() == expected.order_.tolist()
    kept = fitted.transform(data)
    assert type(kept) is type(data)
    kept = kept.read() if isinstance(kept, Dataset) else kept
    np.testing.assert_array_equal(
        kept.toarray() if sparse.issparse(kept) else kept, X[:, expected.get_support()]
    )


@each_selector
@expect.gaps
def test_too_large_a_k_keeps_all(selector, mixed):
    with pytest.warns(fastfs.FastfsWarning, match="only 18 features"):
        assert clone(selector).set_params(k=19).fit(*mixed).get_support().all()


def test_a_label_column_is_not_a_feature(mixed, tmp_path):
    table = pd.DataFrame(mixed[0][:, :12]).add_prefix("g").assign(label=mixed[1])
    table.index = [f"s{number}" for number in table.index]
    table.to_csv(tmp_path / "data.csv")
    expected = table.iloc[:, np.sort(select.MRMR(3).fit(mixed[0][:, :12], mixed[1]).order_)]
    for data in (table, tmp_path / "data.csv"):
        found = select.MRMR(3).set_output(transform="pandas").fit_transform(data, "label")
        pd.testing.assert_frame_equal(found, expected)


def test_a_file_with_other_features_is_refused(mixed, tmp_path):
    table = pd.DataFrame(mixed[0][:, :3], columns=list("abc"))
    table[["a", "c", "b"]].to_csv(tmp_path / "swapped.csv", index=False)
    with pytest.raises(fastfs.InputError, match="is 'c', but was 'b' in fit"):
        select.Filter().fit(table, mixed[1]).transform(tmp_path / "swapped.csv")


@pytest.mark.parametrize("estimator", [*SELECTORS, fastfs.extract.LDA()], ids=repr)
def test_a_frame_and_its_labels_are_paired_by_position(estimator, mixed):
    X, y = mixed[0][:, :12], mixed[1]
    shuffled = pd.Series(y, np.random.default_rng(0).permutation(150))
    with pytest.raises(fastfs.InputError, match="y has the index of X in another order"):
        clone(estimator).fit(pd.DataFrame(X), shuffled)
    found = clone(estimator).fit_transform(pd.DataFrame(X), shuffled.rename(lambda n: n + 150))
    np.testing.assert_allclose(found, clone(estimator).fit_transform(X, y), atol=1e-9)


def test_other_indices_are_paired_by_position_in_silence(mixed):
    found = select.JMI(8).fit(pd.DataFrame(mixed[0]), pd.Series(mixed[1], np.arange(150)[::-1] * 2))
    assert found.order_.tolist() == select.JMI(8).fit(*mixed).order_.tolist()


def test_a_dataset_is_joined_by_name_and_labels_may_be_missing(mixed):
    names = [f"s{number}" for number in range(150)]
    table = as_dataset(pd.DataFrame(mixed[0], names))
    labels = pd.Series(mixed[1], names).where(np.arange(150) >= 40)[::-1]
    with pytest.warns(fastfs.FastfsWarning, match="40 samples with no label"):
        found = select.JMI(8).fit(table, labels).order_
    assert found.tolist() == select.JMI(8).fit(mixed[0][40:], mixed[1][40:]).order_.tolist()


X_SMALL = np.random.default_rng(0).normal(size=(40, 4))
Y_SMALL = (X_SMALL[:, 2] > 0).astype(int)


@pytest.mark.parametrize("labels", [Y_SMALL, np.array(["a", "b"])[Y_SMALL]])
def test_a_polars_frame_may_hold_its_label(labels):
    polars = pytest.importorskip("polars")
    table = polars.DataFrame({"label": labels, **dict(zip("abcd", X_SMALL.T, strict=True))})
    fitted = select.Filter(k=1).fit(table, "label")
    assert list(fitted.get_feature_names_out()) == ["c"]
    for given in (table, table.drop("label")):
        np.testing.assert_array_equal(fitted.transform(given), X_SMALL[:, [2]])
    assert fitted.set_output(transform="polars").transform(table).equals(table.select("c"))


def test_several_files_are_stacked(tmp_path):
    table = pd.DataFrame(X_SMALL).add_prefix("g").rename("s{}".format).assign(y=Y_SMALL)
    paths = [tmp_path / "a.csv", tmp_path / "b.csv"]
    table[:20].to_csv(paths[0])
    table[20:].to_csv(paths[1])
    kept = select.Filter(k=1).fit(paths, "y").transform(paths)
    np.testing.assert_allclose(kept.read(), X_SMALL[:, [2]], rtol=1e-6)


def test_a_zarr_array_is_not_loaded():
    stored = pytest.importorskip("zarr").array(X_SMALL)
    kept = select.Filter(k=1).fit_transform(stored, Y_SMALL)
    assert isinstance(kept, Dataset)
    np.testing.assert_array_equal(kept.read(), X_SMALL[:, [2]])


@pytest.mark.parametrize(
    ("selector", "nested"),
    [
        (select.MarkovBlanket("all"), True),
        (select.Sequential("lda", "all", prefilter=4), True),
        (select.Sequential("lda", "all", direction="backward"), False),
        (select.Exhaustive("lda", "all"), False),
    ],
)
def test_first_picks_after_keeping_all(selector, nested):
    picks = clone(selector).fit(X_SMALL, Y_SMALL).first_picks(1)
    assert picks.tolist() == [2] if nested else picks is None


@pytest.mark.parametrize(
    "call",
    [
        lambda path, **run: select.Filter(k=1, **run).fit(path, Y_SMALL).transform(path),
        lambda path, **run: fastfs.evaluate(path, Y_SMALL, select.Filter(), ks=1, cv=2, **run),
        lambda path, **run: fastfs.interactions(path, Y_SMALL, **run),
        lambda path, **run: fastfs.score_func("t", **run)(path, Y_SMALL),
        lambda path, **run: fastfs.prepare.library_sizes(path, **run),
        lambda path, **run: fastfs.prepare.aggregate(path, Y_SMALL, **run),
        lambda path, **run: fastfs.prepare.rank_imputed(path, Y_SMALL, **run),
        lambda path, **run: fastfs.prepare.drop_incomplete(path, **run),
        lambda path, **run: fastfs.prepare.drop_outlying(path, **run),
        lambda path, **run: fastfs.prepare.transform(path, "log1p", **run),
        lambda path, **run: fastfs.prepare.collapse_features(
            path, {f"g{j}": "gene" for j in range(4)}, **run
        ),
        lambda path, **run: fastfs.write_report(
            fastfs.rank(path, Y_SMALL, scores="t", **run), path.with_suffix(".html"), path, **run
        ),
    ],
)
def test_the_budget_reaches_the_reading_of_a_table(call, tmp_path, monkeypatch):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(50, (40, 4))).add_prefix("g")
    counts.rename("s{}".format).to_csv(tmp_path / "counts.csv")
    budgets = set()

    def spy(path, memory=None):
        budgets.add(memory)
        return fastfs.open(path, memory=memory)

    monkeypatch.setattr("fastfs.io.inputs.open", spy)
    call(tmp_path / "counts.csv", memory=50_000_000)
    assert budgets == {50_000_000}


def test_a_polars_frame_is_paired_by_position():
    table = pytest.importorskip("polars").DataFrame(X_SMALL)
    for index in (np.arange(40)[::-1], np.arange(100, 140)):
        fitted = select.Filter(k=1).fit(table, pd.Series(Y_SMALL, index))
        assert fitted.order_.tolist() == [2]
        assert fitted.notes_ == []
