"""What must hold for any data."""

import tempfile
from pathlib import Path

import h5py
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import fastfs
from tests import expect, twins

# Any drawn matrix may have these.
pytestmark = [
    expect.gaps,
    expect.no_variation,
    expect.no_zeros,
    expect.warnings_of("The values look like raw"),
]

SIGNED = ["t", "welch", "snr", "r", "spearman", "bns", "log_odds"]
BY_ORDER = ["auc", "spearman", "kruskal", "stump", "balanced_stump", "mi"]


@st.composite
def problems(draw, classes=(2, 2, 4)):
    seed, samples = draw(st.integers(0, 10**6)), draw(st.integers(6, 70))
    features, missing = draw(st.integers(1, 30)), draw(st.sampled_from([0, 0.1]))
    X = twins.awkward_matrix(seed, samples, features, draw(st.sampled_from(["f4", "f8"])), missing)
    count = draw(st.sampled_from(classes))
    scores = twins.TWO_GROUP_SCORES if count == 2 else twins.CLASS_SCORES
    return X, twins.shuffled_labels(seed, samples, count), scores


def assert_same(ours, theirs, rtol=1e-9):
    for column in (*theirs.scores, "n"):
        twins.assert_close(ours[column], theirs[column], column, rtol)


@given(problems())
def test_scores_match_their_twins(problem):
    X, y, scores = problem
    twins.assert_matches(
        fastfs.rank(X, y, scores=scores, p_values="textbook"), twins.expected_columns(X, y, scores)
    )


@given(problems(), st.integers(1, 70), st.integers(1, 30), st.sampled_from([None, "gzip"]))
def test_storage_makes_no_difference(problem, tall, wide, compression):
    X, y, scores = problem
    expected = fastfs.rank(X, y, scores=scores)
    for stored in (np.asfortranarray(X), sparse.csr_array(X), sparse.csc_array(X)):
        assert_same(fastfs.rank(stored, y, scores=scores), expected)
    with tempfile.TemporaryDirectory() as folder:
        with h5py.File(Path(folder, "x.h5"), "w") as file:
            chunks = tuple(map(min, (tall, wide), X.shape))
            file.create_dataset("X", data=X, chunks=chunks, compression=compression)
        assert_same(fastfs.rank(Path(folder, "x.h5"), y, scores=scores), expected)


@given(problems(), st.randoms())
def test_sample_order_makes_no_difference(problem, random):
    X, y, scores = problem
    order = random.sample(range(len(y)), len(y))
    assert_same(fastfs.rank(X[order], y[order], scores=scores), fastfs.rank(X, y, scores=scores))


@given(problems([2]), st.integers(-(10**9), 10**9), st.integers(-100, 100))
def test_shift_and_scale_make_no_difference(problem, shift, exponent):
    X, y, _ = problem
    X, scores = X.clip(-1e6, 1e6).round().astype("f8"), ["t", "welch", "f", "snr", "r", "auc"]
    moved = (X + shift) * 2.0**exponent
    assert_same(fastfs.rank(moved, y, scores=scores), fastfs.rank(X, y, scores=scores))


@given(problems([2]), st.integers(2, 12))
def test_monotone_maps_leave_rank_scores(problem, bins):
    X, y, _ = problem
    mapped = np.exp(stats.rankdata(X, "min", axis=0, nan_policy="omit")) - 40
    ours, theirs = (fastfs.rank(data, y, scores=BY_ORDER, bins=bins) for data in (X, mapped))
    assert_same(ours, theirs, rtol=0)


@given(problems([2]))
def test_swapping_classes_flips_signs(problem):
    X, y, scores = problem
    ours, swapped = (fastfs.rank(X, y, scores=scores, positive=label) for label in (1, 0))
    for name in scores:
        expected = 1 - ours[name] if name == "auc" else ours[name] * (-1 if name in SIGNED else 1)
        twins.assert_close(swapped[name], expected, name)
    np.testing.assert_array_equal(swapped["roc_area"], ours["roc_area"])


@given(problems(), st.sampled_from(["auto", 2, 7, 200]), st.sampled_from(["quantile", "width"]))
def test_information_lies_between_zero_and_the_entropy(problem, bins, binning):
    X, y, _ = problem
    X = np.nan_to_num(np.column_stack([X, y]))
    mi = fastfs.rank(X, y, scores="mi", bins=bins, binning=binning)["mi"]
    assert (mi >= 0).all()
    assert (mi <= stats.entropy(np.bincount(y)) + 1e-12).all()


@given(problems([2]))
def test_roc_curves_enclose_the_auc(problem):
    X, y, _ = problem
    X = np.nan_to_num(X)
    fpr, tpr, thresholds = fastfs.roc_curve(X, y, X.shape[1] - 1)
    twins.assert_close(np.trapezoid(tpr, fpr), fastfs.rank(X, y)["auc"][-1])
    twins.assert_close(tpr, (X[y == 1, -1:] >= thresholds).mean(axis=0))
