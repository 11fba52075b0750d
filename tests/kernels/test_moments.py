"""Sums over rows wide enough for the loop that expects no missing values."""

import numpy as np
import pytest
from scipy import stats

import fastfs
from fastfs_kernels.moments import dense
from tests import expect, twins


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@expect.gaps
@expect.infinities
@expect.warnings_of("After omitting NaNs", category="RuntimeWarning")  # SciPy's word for the gaps.
def test_a_late_missing_or_infinite_value_spoils_no_neighbour(dtype):
    X, y = np.random.default_rng(0).normal(50, 1, (45, 1003)).astype(dtype), np.arange(45) % 2
    X[0, 7], X[20, 100], X[21, 109], X[44, 1002], X[y == 1, 150] = [np.nan] * 5
    X[25, 60] = np.inf
    ranking = fastfs.rank(X, y, scores="t")
    X[:, 60] = np.nan
    expected = stats.ttest_ind(*(X[y == c].astype(float) for c in (1, 0)), nan_policy="omit")
    twins.assert_close(ranking["t"], expected.statistic)
    np.testing.assert_array_equal(np.delete(ranking["n"] - (X == X).sum(axis=0), 60), 0)


@pytest.mark.parametrize("width", [1, 13, 3001])
@pytest.mark.parametrize("scores", ["t", "t,cohens_d", "cohens_d,t"])
def test_a_fit_overwrites_only_moments_that_no_score_needs(width, scores):
    X, y = np.random.default_rng(width).normal(5, 1, (30, width)), np.arange(30) % 2
    ranking, expected = fastfs.rank(X, y, scores=scores), stats.ttest_ind(X[y == 1], X[y == 0])
    twins.assert_close(ranking["t"], expected.statistic)
    twins.assert_close(ranking["t_p"], expected.pvalue)
    if "cohens_d" in scores:
        twins.assert_close(ranking["cohens_d"], expected.statistic * (2 / 15) ** 0.5)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
@pytest.mark.parametrize("continuous", [False, True])
def test_panels_change_no_bit(dtype, continuous, monkeypatch):
    random = np.random.default_rng(0)
    X = random.normal(50, 9, (43, 1003)).astype(dtype)
    if X.dtype.kind == "f":
        X[0, 7], X[20, 400], X[42, 1002] = [np.nan] * 3
    y = random.normal(size=43) if continuous else np.arange(43) % 2
    whole = fastfs.rank(X, y, scores="r")
    monkeypatch.setattr(dense, "_WIDEST_PANEL", 100)
    in_panels = fastfs.rank(X, y, scores="r")
    for column in whole:
        np.testing.assert_array_equal(whole[column], in_panels[column], column)
    expected = [stats.pearsonr(x[x == x].astype(float), y[x == x]).statistic for x in X.T[::20]]
    twins.assert_close(in_panels["r"][::20], expected)
