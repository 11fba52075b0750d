"""Every score against its twin, on every kind of column and storage."""

from functools import cache

import numpy as np
import pytest
from scipy import sparse

import fastfs
from tests import expect, twins

STORAGES = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
}
TARGETS = {
    "two": (2, twins.TWO_GROUP_SCORES),
    "many": (5, twins.CLASS_SCORES),
    "continuous": (0, twins.CONTINUOUS_SCORES),
}


@cache
def case(target, samples, dtype, missing):
    classes, scores = TARGETS[target]
    X = twins.awkward_matrix(samples, samples, 23, dtype, missing)
    y = np.random.default_rng(1).normal(50, 2, samples).round(1) + 0.05
    if classes:
        y = twins.shuffled_labels(1, samples, classes)
    return X, y, twins.expected_columns(X, y, scores, continuous=not classes)


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("samples", "dtype", "missing"),
    [(7, "f8", 0.3), (45, "f4", 0.0), (90, "f8", 0.1), (130, "f4", 0.1)],
)
@expect.gaps
@expect.no_variation
def test_scores_match_their_twins(storage, target, samples, dtype, missing):
    X, y, expected = case(target, samples, dtype, missing)
    scores = TARGETS[target][1]
    twins.assert_matches(
        fastfs.rank(STORAGES[storage](X), y, scores=scores, p_values="textbook"), expected
    )
    for score in scores:  # Alone, a score may take another route.
        alone = {name: values for name, values in expected.items() if name in (score, "n")}
        twins.assert_matches(
            fastfs.rank(STORAGES[storage](X), y, scores=[score], p_values="textbook"), alone
        )


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("binning", ["quantile", "width"])
@pytest.mark.parametrize("bins", ["auto", 2, 3, 16, 5000])
def test_binnings(target, binning, bins):
    X, y, _ = case(target, 90, "f8", 0.1)
    options = {"bins": bins, "binning": binning}
    expected = twins.expected_columns(X, y, ["mi"], continuous=target == "continuous", **options)
    for stored in (X, sparse.csc_matrix(X)):
        found = fastfs.rank(stored, y, scores="mi", p_values="textbook", **options)
        twins.assert_matches(found, expected)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8", "u2"])
@pytest.mark.parametrize("odd", [None, 0.5, -1, np.nan, 2**24 + 1, 1 + 2**-30])
def test_sparse_counts_up_to_and_past_what_a_packed_slot_holds(dtype, odd):
    y = twins.shuffled_labels(1, 90, 3)
    X = np.random.default_rng(0).poisson(0.7, (90, 6)).astype(np.float64)
    X[:, 0] += 60_000  # Thirty of these nearly fill a slot's squares.
    X[:, 1] = 3
    if dtype[0] == "f":
        X[y == 2, 2] += 70_000 * (odd is None)
        X[np.flatnonzero(y == 1)[-1], 3] = odd or 0
    X = X.astype(dtype)
    expected = twins.expected_columns(X, y, ["f"])
    twins.assert_matches(
        fastfs.rank(sparse.csr_array(X), y, scores="f", p_values="textbook"), expected
    )
