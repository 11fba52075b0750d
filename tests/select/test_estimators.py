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
from fastfs.data.inputs import as_dataset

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
    select.ReliefF(2),
]
STABLE = select.Stable(select.Filter(k=1), 5, n_pairs=2)
each_selector = pytest.mark.parametrize("selector", SELECTORS, ids=repr)
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize(
    "selector", [*SELECTORS, STABLE, select.Sequential(GaussianNB(), 1, cv=2)], ids=repr
)
def test_scikit_learns_checks(selector):
    results = estimator_checks.check_estimator(selector, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    for check in (
        estimator_checks.check_dataframe_column_names_consistency,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
        estimator_checks.check_global_output_transform_pandas,
    ):
        check(type(selector).__name__, selector)


@each_selector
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
    with pytest.warns(fastfs.FastfsWarning, match="y has the index of X in another order"):
        found = clone(estimator).fit_transform(pd.DataFrame(X), shuffled)
    np.testing.assert_allclose(found, clone(estimator).fit_transform(X, y), atol=1e-9)


@pytest.mark.filterwarnings("error")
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
