import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from fastfs import FastfsWarning, InputError
from fastfs.stats import acceptance_interval, t_test, z_test

random = np.random.default_rng(0)
A, B = random.normal(1, 1, (12, 30)), random.normal(0, 1, (9, 30))
A[0, :10] = np.nan


@pytest.mark.parametrize(
    ("df", "digits", "alphas", "table"),
    [
        (None, 3, [0.2, 0.15, 0.1, 0.05], [1.282, 1.440, 1.645, 1.960]),
        (None, 3, [0.02, 0.01, 0.002, 0.001], [2.326, 2.576, 3.090, 3.291]),
        (10, 2, [0.1, 0.05, 0.025, 0.01, 0.005], [1.81, 2.23, 2.63, 3.17, 3.58]),
        (20, 2, [0.1, 0.05, 0.025, 0.01, 0.005], [1.72, 2.09, 2.42, 2.85, 3.15]),
    ],
)
def test_acceptance_intervals_match_the_textbook(df, digits, alphas, table):
    found = np.round([acceptance_interval(alpha, df) for alpha in alphas], digits)
    assert found.tolist() == [[-x, x] for x in table]


@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_t_tests_match_scipy(layout):
    means = np.linspace(0, 2, 30)
    for ours, theirs in (
        (
            t_test(layout(A), mean=means, alpha=0.1),
            stats.ttest_1samp(A - means, 0, nan_policy="omit"),
        ),
        (
            t_test(layout(A), B, difference=0.3, alpha=0.1),
            stats.ttest_ind(A - 0.3, B, nan_policy="omit"),
        ),
    ):
        np.testing.assert_allclose(ours.statistic, theirs.statistic, rtol=1e-10)
        np.testing.assert_allclose(ours.p, theirs.pvalue, rtol=1e-9)
        np.testing.assert_array_equal(ours.df, theirs.df)
        np.testing.assert_array_equal(ours.reject, theirs.pvalue < 0.1)


def test_z_tests_follow_the_formula():
    one = z_test([1.0, 2, 3, 6], sigma=2, mean=1)
    assert one.statistic == pytest.approx([2])
    assert one.p == pytest.approx([2 * stats.norm.sf(2)])
    assert (
        one.reject[0]
        and not z_test(pd.Series([1.0, 2, 3, 6]), sigma=2, mean=1, alpha=0.04).reject[0]
    )
    two = z_test(A[1:], B, sigma=1.5, difference=1).to_frame()
    expected = (A[1:].mean(0) - B.mean(0) - 1) / (1.5 * np.sqrt(1 / 11 + 1 / 9))
    np.testing.assert_allclose(two["statistic"], expected)


def test_undefined_tests_are_told_and_never_rejected():
    X = np.array([[1, np.nan, 1, np.inf], [1, np.nan, np.nan, 1], [1, np.nan, np.nan, 2]])
    with pytest.warns(FastfsWarning, match="undefined for 4 features"):
        assert not t_test(X, mean=1).reject.any()


def test_mistakes_are_explained():
    with pytest.raises(InputError, match="not labels"):
        t_test(A, np.arange(12) % 2)
    with pytest.raises(InputError, match="against difference"):
        t_test(A, B, mean=1)
    with pytest.raises(InputError, match="same order"):
        t_test(pd.DataFrame(A), pd.DataFrame(B).iloc[:, ::-1])
    with pytest.raises(InputError, match="sigma"):
        z_test(A, sigma=0)
    with pytest.raises(InputError, match="alpha"):
        acceptance_interval(5)


def test_alpha_sets_the_interval():
    values = np.random.default_rng(0).normal(size=(12, 3))
    assert t_test(values, alpha=0.01).high == pytest.approx([stats.t.ppf(0.995, 11)] * 3)
    assert z_test(values, sigma=1, alpha=0.1).high == pytest.approx([stats.norm.ppf(0.95)] * 3)
    assert acceptance_interval(alpha=0.2) == acceptance_interval(0.2)
