import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastfs import Dataset, FastfsWarning, InputError
from fastfs.data.blocks import to_dense
from fastfs.io.inputs import as_dataset
from fastfs.prepare import Impute, Outliers, Softmax, Standardize, drop_incomplete, drop_outlying
from tests import expect


@pytest.fixture
def X():
    """Heavy tails, gaps and zeros. In feature 0, zero is an outlier."""
    random = np.random.default_rng(0)
    values = random.standard_t(3, (60, 200))
    values[:, 0] += 50
    values[random.random(values.shape) < 0.05] = np.nan
    values[:, 1:][random.random((60, 199)) < 0.1] = 0
    values[7, 0] = 0
    return values


def test_scaling_follows_the_formulas(X, layout):
    z = StandardScaler().fit_transform(X)
    np.testing.assert_allclose(Standardize(memory="200KB").fit_transform(layout(X)), z, atol=1e-12)
    np.testing.assert_allclose(Softmax(2).fit_transform(layout(X)), 1 / (1 + np.exp(-z / 2)))
    uncentred = Standardize(center=False).fit_transform(layout(X))
    assert sparse.issparse(uncentred) == sparse.issparse(layout(X))
    np.testing.assert_allclose(to_dense(uncentred), X / np.nanstd(X, 0))


def test_constant_empty_and_infinite_features_have_defined_results():
    X = np.array([[0.1, np.nan, 1], [0.1, np.nan, np.inf], [0.1, np.nan, 3]])
    with pytest.warns(FastfsWarning, match="infinite"), pytest.warns(match="without any value"):
        z = Standardize().fit_transform(X)
    np.testing.assert_array_equal(z, [[0, np.nan, -1], [0, np.nan, np.inf], [0, np.nan, 1]])
    assert (Softmax().fit_transform(X[:, :1]) == 0.5).all()
    with pytest.warns(FastfsWarning, match="infinite"):
        assert list(Outliers(1.4).fit(X).counts_) == [0, 0, 1]


@pytest.mark.parametrize("method", ["sd", "mad"])
def test_outliers_are_marked_clipped_and_reported(X, layout, method):
    centre, scale = np.nanmean(X, 0), np.nanstd(X, 0)
    if method == "mad":
        centre = np.nanmedian(X, 0)
        scale = stats.median_abs_deviation(X, scale="normal", nan_policy="omit")
    far = np.abs(X - centre) > 2.5 * scale
    assert far[7, 0]
    marker = Outliers(2.5, method=method, memory="300KB").fit(layout(X))
    np.testing.assert_array_equal(marker.transform(layout(X)), np.where(far, np.nan, X))
    np.testing.assert_array_equal(marker.counts_, far.sum(0))
    report = marker.report(layout(X))
    np.testing.assert_array_equal(report[["row", "column"]], np.argwhere(far))
    np.testing.assert_allclose(report["z"], ((X - centre) / scale)[far])
    clipped = Outliers(2.5, method=method, action="clip").fit_transform(layout(X[:, 1:]))
    assert sparse.issparse(clipped) == sparse.issparse(layout(X))
    expected = np.clip(X, centre - 2.5 * scale, centre + 2.5 * scale)[:, 1:]
    np.testing.assert_allclose(to_dense(clipped), expected)


def test_huber_estimates_solve_hubers_equations(X):
    fitted = Outliers(method="huber").fit(X[:, :5])
    variance = stats.norm.expect(lambda z: min(z * z, 2.25), epsabs=1e-12, lb=-12, ub=12)
    for values, location, scale in zip(X.T, fitted.location_, fitted.scale_, strict=False):
        x = values[values == values]

        def equations(guess, x=x):
            psi = np.clip((x - guess[0]) / guess[1], -1.5, 1.5)
            return psi.sum(), psi @ psi - (len(x) - 1) * variance

        expected = optimize.fsolve(equations, (np.median(x), 1), xtol=1e-12)
        np.testing.assert_allclose((location, scale), expected, atol=1e-7)


def test_a_zero_mad_does_not_make_every_other_value_an_outlier(layout):
    X = np.array([[0, 1], [0, 2], [0, 3], [1, 2], [2, 90.0]])
    with pytest.warns(FastfsWarning, match="1 feature in which most values are equal"):
        assert list(Outliers(method="mad").fit(layout(X)).counts_) == [0, 1]


def test_views_drop_incomplete_and_outlying_samples(X, layout):
    missing = np.isnan(X).mean(1)
    assert list(drop_incomplete(layout(X), max_share=0.05).rows) == list(
        np.flatnonzero(missing <= 0.05)
    )
    few = X[:, :6]
    np.testing.assert_array_equal(
        to_dense(drop_incomplete(layout(few)).read()), pd.DataFrame(few).dropna()
    )
    far = np.abs(StandardScaler().fit_transform(few)) > 3
    assert list(drop_outlying(layout(few)).rows) == list(np.flatnonzero(~far.any(1)))
    with pytest.raises(InputError, match="max_share"):
        drop_incomplete(layout(X))


@pytest.mark.parametrize(
    "transformer", [Standardize(), Softmax(), Outliers(), Impute(), Impute("draw")], ids=repr
)
def test_a_dataset_gives_a_lazy_dataset_with_the_same_values(X, transformer):
    kept = np.arange(60) % 4 > 0
    view = transformer.fit_transform(as_dataset(pd.DataFrame(X).add_prefix("g")).take_samples(kept))
    assert isinstance(view, Dataset)
    assert view.feature_names[3] == "g3"
    expected = transformer.fit_transform(X[kept])
    transformer.fit(X * 2)  # A view keeps the parameters that it was made with.
    np.testing.assert_allclose(pickle.loads(pickle.dumps(view)).read(), expected, atol=1e-9)
    np.testing.assert_allclose(view.read([9, 2]), expected[:, [9, 2]], atol=1e-9)


@pytest.mark.parametrize(
    "transformer",
    [Softmax(0), Outliers(-1), Outliers(method="iqr"), Outliers(action="drop"), Impute("median")],
    ids=repr,
)
def test_bad_options_are_refused(X, transformer):
    with pytest.raises(InputError):
        transformer.fit(X)


@parametrize_with_checks(
    [
        Standardize(),
        Softmax(),
        Outliers(),
        Outliers(method="huber", action="clip"),
        Impute(),
        Impute("conditional"),
        Impute("draw", factors=1),
    ]
)
@expect.warnings_of("Found .* in which most values are equal")
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_threshold_that_no_value_could_pass_is_refused():
    X = np.array([[1.0], [2], [3], [4], [5], [1e9]])
    with pytest.raises(InputError, match="Among 6 samples"):
        Outliers().fit(X)
    assert Outliers(2.2).fit(X).counts_ == Outliers(method="mad").fit(X).counts_ == [1]
