"""The hand-vectorised kernels at every size where their loops change shape."""

import numpy as np
import pytest
from scipy import sparse, stats

import fastfs
from fastfs.data.blocks import frozen
from fastfs_kernels.jit import lean_kernel
from fastfs_kernels.lanes import LANES
from fastfs_kernels.layout.transpose import transpose
from fastfs_kernels.order.bitonic import padded_rows, sort_lanes
from tests import expect, twins


def sort_columns(values):
    rows = len(values) // LANES
    keys = np.full(padded_rows(rows) * LANES, 2**31 - 1, np.int32)
    keys[: len(values)] = values
    sort_keys(keys, rows)
    return keys[: len(values)]


@lean_kernel
def sort_keys(keys, rows):
    sort_lanes(keys, rows)


def test_the_network_sorts_any_number_of_rows():
    random = np.random.default_rng(0)
    near_powers = [2**power + step for power in range(7, 14) for step in (-1, 0, 1, 77)]
    for rows in [*range(1, 70), *near_powers]:
        values = random.integers(-rows, rows, (rows, LANES), np.int32)
        np.testing.assert_array_equal(sort_columns(values.ravel()), np.sort(values, 0).ravel())


@pytest.mark.parametrize("shape", [(8, 8), (9, 15), (31, 8), (40, 17)])
def test_transpose(shape):
    padded = np.random.default_rng(0).random((shape[1], shape[0] + 3), np.float32)
    out = np.empty(shape, np.float32)
    transpose(frozen(padded.ravel()), padded.shape[1], *shape, out.ravel())
    np.testing.assert_array_equal(out, padded[:, : shape[0]].T)


@pytest.mark.parametrize("samples", [4, 513, 1500])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("classes", [2, 3])
@expect.gaps
def test_strips_and_runs_agree_with_the_twins(samples, dtype, classes):
    X = twins.awkward_matrix(1, samples, 19, dtype, 0.05)
    y, scores = twins.shuffled_labels(1, samples, classes), ["kruskal", "mi"]
    expected = twins.expected_columns(X, y, scores)
    for data in (X, np.asfortranarray(X), sparse.csc_array(X), sparse.csr_array(X)):
        twins.assert_matches(fastfs.rank(data, y, scores=scores, p_values="textbook"), expected)


@pytest.mark.parametrize("samples", [9, 300])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_one_near_tie_among_real_ones_is_told_apart(samples, dtype):
    random = np.random.default_rng(0)
    X = random.normal(0, 1, (samples, 24)).round(1).astype(dtype)
    X[0], X[1], X[2], X[3] = 1e-30, 1e30, np.nan, -0.0  # A range too wide for exact keys.
    for column in range(0, 24, 2):
        first, second = random.choice(np.arange(4, samples), 2, replace=False)
        X[first, column] = 0.7 if column % 4 else -0.7
        X[second, column] = np.nextafter(X[first, column], X.dtype.type(1))
    y, scores = twins.shuffled_labels(1, samples, 5), ["kruskal", "mi"]
    twins.assert_matches(
        fastfs.rank(X, y, scores=scores, p_values="textbook"), twins.expected_columns(X, y, scores)
    )


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("step", [1, 0.1])
@expect.gaps
def test_counting_leaves_to_sorting_what_its_probes_missed(classes, step):
    random = np.random.default_rng(0)
    X = (random.integers(-3, 9, (600, 43)) * step).astype("f4")  # Probed: 0, 15 and 30.
    X[random.random(X.shape) < 0.02] = np.nan
    X[:, 1], X[:, 2], X[:, 3] = np.nan, 5, random.integers(0, 2, 600)
    X[7, 9], X[7, 17], X[8, 25] = 1e6, np.nextafter(X[0, 17], 99, dtype="f4"), np.inf
    X[:, 41] = random.normal(size=600)
    y, scores = twins.shuffled_labels(1, 600, classes), ["kruskal", "mi"]
    twins.assert_matches(
        fastfs.rank(X, y, scores=scores, p_values="textbook"), twins.expected_columns(X, y, scores)
    )


@pytest.mark.parametrize("classes", [2, 7])
@pytest.mark.parametrize("levels", [3, 15, 16])
@expect.gaps
def test_tallies_in_a_register_never_overflow(classes, levels):
    X = np.random.default_rng(0).integers(-1, levels - 1, (600, 19)).astype("f4")
    X[:400, 1], X[:400, 2], X[100:, 3], X[:, 4] = levels - 2, -1, np.nan, np.nan
    y, scores = twins.shuffled_labels(1, 600, classes), ["kruskal", "mi"]
    twins.assert_matches(
        fastfs.rank(X, y, scores=scores, p_values="textbook"), twins.expected_columns(X, y, scores)
    )


@pytest.mark.parametrize("dtype", ["?", "i1", "i4", "u4", "i8"])
@pytest.mark.slow  # Each dtype compiles the kernels anew.
def test_integers_are_counted_only_where_float32_holds_them(dtype):
    X = np.random.default_rng(0).integers(0, 4, (600, 67))  # Probed: 0, 23 and 46.
    if np.dtype(dtype).itemsize >= 4:
        X[:, 9] += 2**24 - 4
        X[:, 17] += 2**24 - 2
        X[:, 33] = -X[:, 33] - 2**24 + 2
        X[:, 41] += 2**30 if dtype != "i8" else 2**60
    X[5, 57] = 127
    X, y = X.astype(dtype), twins.shuffled_labels(1, 600, 3)
    dense_ranks = stats.rankdata(X, "dense", axis=0).astype(float)
    expected = twins.expected_columns(dense_ranks, y, ["kruskal", "mi"])
    for data in (X, np.asfortranarray(X)):
        twins.assert_matches(
            fastfs.rank(data, y, scores="kruskal,mi", p_values="textbook"), expected
        )


@pytest.mark.slow
def test_ranks_of_a_column_too_long_for_32_bit_sums():
    samples, random = 9_000_000, np.random.default_rng(0)
    values = np.arange(samples, dtype="f4")
    y = random.random(samples, "f4") < 0.9 * (values > 0.99 * samples)
    X = np.broadcast_to(values[:, None], (samples, 4))
    found, positives = fastfs.rank(X, y, scores="kruskal,auc", memory="4GB"), int(y.sum())
    pairs = positives * (samples - positives)
    wins = int(np.flatnonzero(y).sum()) - positives * (positives - 1) // 2
    twins.assert_close(found["auc"], np.full(4, wins / pairs))
    kruskal = 12 * (wins - pairs / 2) ** 2 / (pairs * (samples + 1))
    twins.assert_close(found["kruskal"], np.full(4, kruskal))


@pytest.mark.parametrize("samples", [300, 70_000])
def test_values_that_keys_cannot_tell_apart(samples):
    X = 1 + np.random.default_rng(0).random((samples, 4)) * 1e-12
    X[0], X[1] = 1e-200, 1e200
    y = twins.shuffled_labels(1, samples)
    twins.assert_matches(
        fastfs.rank(X, y, scores="auc", p_values="textbook"), twins.expected_columns(X, y, ["auc"])
    )
