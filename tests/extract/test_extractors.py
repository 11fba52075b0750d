import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse
from sklearn import datasets, decomposition
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastfs import FastfsWarning, InputError
from fastfs.extract import ICA, LDA, MMC, PCA, OrthogonalCentroid, scatter
from tests import expect

layouts = pytest.mark.parametrize(
    "layout", [np.array, np.asfortranarray, sparse.csr_array, sparse.csc_array]
)
shapes = pytest.mark.parametrize("shape", [(150, 260), (260, 150)], ids=["wide", "tall"])


def classes(samples, features):
    """Three unequal classes, half zeros, and one feature whose mean dwarfs its spread."""
    random = np.random.default_rng(0)
    y = random.choice(3, samples, p=[0.5, 0.3, 0.2])
    X = random.normal(1, 1, (samples, features)) + random.normal(size=(3, features))[y]
    X *= random.random(X.shape) < 0.5
    X[:, 3] += 1e7
    return X, y


def scatters(X, y):
    within = X - np.array([X[y == c].mean(0) for c in range(y.max() + 1)])[y]
    between = X - X.mean(0) - within
    return between.T @ between / len(X), within.T @ within / len(X)


def assert_same_up_to_sign(ours, theirs, tolerance=1e-6):
    signs = np.sign((ours * theirs).sum(1, keepdims=True))
    np.testing.assert_allclose(ours * signs, theirs, atol=tolerance * np.abs(theirs).max())


@pytest.fixture(params=["direct", "formed", "streamed"])
def route(request, monkeypatch):
    """Small data is sent down the routes that large data takes."""
    if request.param != "direct":
        monkeypatch.setattr(scatter, "_SMALL", 0)
    if request.param == "streamed":
        monkeypatch.setattr(scatter, "_LONGEST", 0)
        monkeypatch.setattr(scatter, "_LONGEST_WIDE_DENSE", 0)
    return request.param


@layouts
@shapes
def test_pca_matches_scikit_learn(layout, shape, route):
    X, _ = classes(*shape)
    ours = PCA(4, memory="3MB", tol=1e-9).fit(layout(X))
    theirs = decomposition.PCA(4, svd_solver="full").fit(X)
    assert (ours.n_iter_ > 1) == (route != "direct")
    np.testing.assert_allclose(ours.components_, theirs.components_, atol=1e-7)
    np.testing.assert_allclose(ours.explained_variance_ratio_, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(ours.explained_variance_, theirs.explained_variance_)
    np.testing.assert_allclose(ours.transform(layout(X)), theirs.transform(X), atol=1e-6)


@layouts
@shapes
def test_lda_matches_the_generalised_eigenproblem(layout, shape, route):
    X, y = classes(*shape)
    between, within = scatters(X, y)
    shrunk = 0.7 * within + 0.3 * np.diag(np.diag(within))
    expected = linalg.eigh(between, shrunk)[1][:, :-3:-1].T
    assert_same_up_to_sign(LDA(shrinkage=0.3, memory="3MB").fit(layout(X), y).components_, expected)


@layouts
@shapes
def test_mmc_matches_the_eigenproblem(layout, shape, route):
    X, y = classes(*shape)
    values, vectors = np.linalg.eigh(np.subtract(*scatters(X, y)))
    ours = MMC(memory="3MB").fit(layout(X), y)
    assert_same_up_to_sign(ours.components_, vectors[:, :-3:-1].T)
    np.testing.assert_allclose(ours.margins_, values[:-3:-1])


@pytest.mark.parametrize("load", ["load_iris", "load_breast_cancer", "load_digits"])
def test_lda_matches_scikit_learn_where_samples_suffice(load):
    X, y = getattr(datasets, load)(return_X_y=True)
    ours, theirs = LDA().fit(X, y), LinearDiscriminantAnalysis().fit(X, y)
    assert ours.shrinkage_ == 0
    # Older versions of scikit-learn divide by samples - classes.
    scores, expected = ours.transform(X), theirs.transform(X)
    assert_same_up_to_sign((scores / scores.std(0)).T, (expected / expected.std(0)).T)
    np.testing.assert_allclose(scatters(scores, y)[1], np.eye(scores.shape[1]), atol=1e-7)


def test_lda_estimates_its_shrinkage_on_wide_data(route):
    X, y = classes(150, 260)
    X += np.random.default_rng(1).normal(size=(150, 8)) @ np.cos(np.outer(range(8), range(260)))
    within = scatters(X, y)[1]
    norm = np.square(within / np.sqrt(np.outer(np.diag(within), np.diag(within)))).sum()
    expected = (norm + 260**2) / (148 * (norm - 260))
    tolerance = 0.15 if route == "streamed" else 1e-8
    assert LDA().fit(X, y).shrinkage_ == pytest.approx(expected, rel=tolerance)
    with pytest.raises(InputError, match="cannot be inverted"):
        LDA(shrinkage=0).fit(X, y)


def test_lda_copes_with_duplicate_and_separating_features():
    X, y = datasets.load_iris(return_X_y=True)
    doubled = LDA().fit_transform(np.hstack([X, X[:, :1]]), y)
    assert_same_up_to_sign(doubled.T, LDA().fit_transform(X, y).T)
    assert LDA().fit(np.column_stack([X, y]), y).shrinkage_ > 0


def test_mmc_with_negative_margins_stays_in_the_span_of_the_samples():
    X, y = classes(20, 50)
    span = linalg.orth((X - X.mean(0)).T, 1e-6)
    vectors = span @ np.linalg.eigh(span.T @ np.subtract(*scatters(X, y)) @ span)[1]
    assert_same_up_to_sign(MMC(5).fit(X, y).components_, vectors[:, :-6:-1].T)


@layouts
def test_orthogonal_centroid_spans_the_centroids(layout):
    X, y = classes(40, 60)
    basis = OrthogonalCentroid().fit(layout(X), y).components_
    centroids = np.array([X[y == c].mean(0) for c in range(3)])
    np.testing.assert_allclose(basis @ basis.T, np.eye(3), atol=1e-12)
    np.testing.assert_allclose(centroids @ basis.T @ basis, centroids, atol=1e-7)
    assert_same_up_to_sign(basis[:2], np.linalg.eigh(scatters(X, y)[0])[1][:, :-3:-1].T)


@layouts
def test_ica_matches_scikit_learn_and_finds_the_sources(layout):
    random = np.random.default_rng(0)
    sources = random.laplace(size=(400, 3))
    X = sources @ random.normal(size=(3, 420))
    ours = ICA(3).fit(layout(X))
    found = ours.transform(layout(X))
    theirs = decomposition.FastICA(3, tol=1e-10, random_state=1).fit_transform(X)
    assert np.abs(np.corrcoef(found.T, theirs.T)[:3, 3:]).max(1).min() > 1 - 1e-6
    assert np.abs(np.corrcoef(found.T, sources.T)[:3, 3:]).max(0).min() > 0.98
    np.testing.assert_allclose(np.cov(found.T, ddof=0), np.eye(3), atol=1e-9)
    np.testing.assert_allclose(ours.inverse_transform(found), X, atol=1e-9)


def test_pca_by_share_of_variance_and_past_the_rank():
    X = datasets.load_digits().data
    assert PCA(0.9).fit(X).n_components_ == decomposition.PCA(0.9).fit(X).n_components_
    full = PCA().fit(X[:9])
    np.testing.assert_allclose(full.components_ @ full.components_.T, np.eye(9), atol=1e-12)
    np.testing.assert_allclose(full.inverse_transform(full.transform(X[:9])), X[:9], atol=1e-10)


@pytest.mark.parametrize("extractor", [PCA, ICA, LDA, MMC, OrthogonalCentroid])
@pytest.mark.slow
def test_fits_a_file_several_times_the_budget(extractor, tmp_path):
    random = np.random.default_rng(0)
    y = np.arange(400) % 3
    X = (random.normal(size=(400, 6000)) + random.normal(size=(3, 6000))[y]).astype("f8")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        file.create_dataset("X", data=X, chunks=(50, 200))
        file["y"] = y
    expected = extractor(2, threads=1).fit_transform(X, y)
    extractor(2, threads=1).fit(tmp_path / "x.h5", "y")  # Imports and compiles.
    tracemalloc.start()
    found = extractor(2, memory="6MB").fit_transform(tmp_path / "x.h5", "y")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6e6
    assert_same_up_to_sign(found.T, expected.T, 1e-3 if extractor is ICA else 1e-6)


def test_unusable_input_is_explained():
    X, y = classes(12, 20)
    with pytest.raises(InputError, match="at most 12 here: the data has 12 samples"):
        PCA(13).fit(X)
    with pytest.raises(InputError, match="at most 2 here"):
        LDA(3).fit(X, y)
    with pytest.raises(InputError, match="varies in only 2 directions"):
        ICA(3).fit(X[:, [0, 1, 0]])
    with pytest.raises(InputError, match="constant"):
        PCA(1).fit(np.full((5, 3), 0.1))
    with pytest.raises(InputError, match="continuous"):
        MMC().fit(X, X[:, 3])
    with pytest.raises(InputError, match="memory="):
        PCA(2, memory="1KB").fit(X)
    fitted = PCA(2).fit(X)
    X[4, 7] = np.nan
    with pytest.raises(InputError, match=r"'g7'.*Impute"):
        PCA(2).fit(pd.DataFrame(X).add_prefix("g"))
    with pytest.raises(InputError, match="sample '4'"):
        fitted.transform(X)


def test_unlabelled_samples_are_left_out_and_slow_convergence_is_told(monkeypatch):
    X, y = classes(150, 260)
    with pytest.warns(FastfsWarning, match="Left out 10 samples"):
        partly = MMC().fit(X, [None] * 10 + list(y[10:]))
    np.testing.assert_allclose(partly.components_, MMC().fit(X[10:], y[10:]).components_)
    monkeypatch.setattr(scatter, "_SMALL", 0)
    with pytest.warns(FastfsWarning, match="not converged"):
        PCA(4, max_iter=2).fit(X)


@parametrize_with_checks([PCA(), ICA(), LDA(), MMC(), OrthogonalCentroid()])
@expect.warnings_of("ICA had not converged")
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)
