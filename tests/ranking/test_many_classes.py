"""The routes that serve many classes from one sort, and CSR from its rows, against twins."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import fastfs
from fastfs.engine import row_runs, spill, tasks
from fastfs.engine.band import Band
from tests import expect, twins

#: The scores that rows' runs can give.
BY_RUNS = ["auc", "spearman", "kruskal", "welch", "chi2"]


def cells(seed, height=60, width=40, classes=5, gaps=0.03, dtype=np.float32):
    """CSR with few values a row, ties across rows, negatives, stored zeros, some rows unsorted.

    In its first feature, class 0 has no values at all.
    """
    random = np.random.default_rng(seed)
    y = random.permutation(np.arange(height) % classes)
    levels = random.choice([-1, 0, 1, 1, 1, 2, 3], (height, width))
    values = (levels * random.choice([1, 2, 0.3], (height, 1))).astype(dtype)
    stored = random.random(values.shape) < random.uniform(0.1, 1.3, width)
    if gaps:
        values[random.random(values.shape) < gaps] = np.nan
        values[y == 0, 0], stored[y == 0, 0] = np.nan, True
    rows = enumerate(map(np.flatnonzero, stored))
    columns = np.concatenate([row if at % 3 else random.permutation(row) for at, row in rows])
    offsets = np.append(0, stored.sum(axis=1).cumsum())
    data = values[np.arange(height).repeat(np.diff(offsets)), columns]
    return sparse.csr_array((data, columns, offsets), values.shape), y


@pytest.fixture
def bands(monkeypatch):
    """Let small matrices go by their rows' runs, and list the bands that did."""
    seen, layers = [], Band.layers
    monkeypatch.setattr(row_runs, "_FEWEST_VALUES", 1)
    monkeypatch.setattr(row_runs, "_SHORTEST_RUNS", 0)
    monkeypatch.setattr(Band, "layers", lambda b: seen.append(b.n_features) or layers(b))
    return seen


def assert_as_twins(found, X, y, reference, **options):
    for label, ranking in found.items():
        used = np.isin(y, [label, reference]) if reference is not None else y == y
        groups = (y[used] == label).astype(int)
        expected = twins.expected_columns(X[used], groups, ranking.scores, **options)
        twins.assert_matches({name: ranking[name] for name in ranking}, expected)


@pytest.mark.parametrize("reference", [None, 0, 2])
def test_runs_of_rows_give_what_the_twins_do(bands, reference):
    X, y = cells(0, classes=3, width=12)
    found = fastfs.markers(X, y, scores=BY_RUNS, reference=reference, p_values="textbook")
    assert sum(bands) == X.shape[1]
    assert_as_twins(found, X.toarray(), y, reference)


@pytest.mark.parametrize(("own", "controls"), [(40, 7000), (40, 7500), (1200, 100), (2000, 100)])
def test_ties_against_a_reference_on_both_sides_of_32_bits(bands, own, controls):
    y = np.repeat([0, 1, 2], [controls, own, 30])
    X = np.ones((len(y), 4), np.float32)
    X[::997, 0], X[::3, 1], X[controls + 1, 2], X[:, 3] = 2, 0, -1, y == 1
    found = fastfs.markers(sparse.csr_array(X), y, scores="auc", reference=0, p_values="textbook")[
        1
    ]
    assert sum(bands) == 4
    expected = stats.mannwhitneyu(X[y == 1].astype(float), X[y == 0], use_continuity=False)
    twins.assert_close(found["auc"], expected.statistic / own / controls)
    np.testing.assert_allclose(found["auc_p"], expected.pvalue, 1e-9, 1e-300)


def test_runs_of_rows_equal_the_general_route(bands):
    @given(st.integers(0, 10**6), st.sampled_from([None, 0, 1]), st.integers(2, 12), st.booleans())
    def check(seed, reference, classes, with_gaps):
        X, y = cells(seed, classes=classes, gaps=0.03 * with_gaps)
        y = np.where(np.arange(len(y)) % 17 == 3, np.nan, y)
        options = {"scores": BY_RUNS, "reference": reference, "min_nonzero": seed % 4}
        bands.clear()
        ours = fastfs.markers(X, y, threads=1 + seed % 3, **options)
        assert sum(bands) == X.shape[1]
        for label, theirs in fastfs.markers(X.tocsc(), y, **options).items():
            for name in ("auc", "spearman", "kruskal", "chi2", "n"):
                np.testing.assert_array_equal(ours[label][name], theirs[name])
            for name in ("auc_p", "welch", "welch_p"):
                twins.assert_close(ours[label][name], theirs[name], name)

    check()


def test_rank_takes_runs_for_many_classes(bands):
    X, y = cells(1)
    ours = fastfs.rank(X, y, scores=["kruskal", "f"], p_values="textbook")
    assert bands
    expected = twins.expected_columns(X.toarray(), y, ["kruskal", "f"])
    twins.assert_matches({name: ours[name] for name in ours}, expected)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.float64, np.int64, np.uint8, bool])
def test_runs_of_other_types_and_of_long_rows(bands, dtype):
    X, y = cells(2, height=12, width=6000, classes=2, gaps=0, dtype=np.float64)
    if dtype is np.float64:
        X.data[::3] += 1e-12  # Values that float32 would tie.
        X.data[::101] = np.inf
    X = X if dtype is np.float64 else abs(X).astype(dtype)
    dense = X.toarray().astype(float)
    u = stats.mannwhitneyu(dense[y == 1], dense[y == 0], method="asymptotic").statistic
    for reference in (None, 0):
        found = fastfs.markers(X, y, scores="auc", reference=reference)
        np.testing.assert_allclose(found[1]["auc"], u / 36, rtol=1e-14)
    assert sum(bands) == 2 * X.shape[1]


def test_runs_beyond_the_budget_go_to_disk(bands, monkeypatch):
    X, y = cells(3, height=4000, width=300, gaps=0)
    on_disk, store = [], spill.store
    monkeypatch.setattr(spill, "store", lambda **how: on_disk.append(how) or store(**how))
    ours = fastfs.markers(X, y, reference=1, memory="3MB")
    assert on_disk == [{"on_disk": True}] and sum(bands) == 300
    for label, theirs in fastfs.markers(X.tocsc(), y, reference=1).items():
        np.testing.assert_array_equal(ours[label]["auc_p"], theirs["auc_p"])


@pytest.mark.parametrize("reference", [None, 1])
@pytest.mark.parametrize("sign", [1, -1, 0])
def test_layers_of_values_change_nothing(bands, monkeypatch, reference, sign):
    X, y = cells(5, height=1500, width=100)
    X.data = sign * abs(X.data) if sign else X.data
    whole = fastfs.markers(X, y, reference=reference, memory="4MB", threads=1)
    monkeypatch.setattr(row_runs, "_LARGEST_LAYER", 5000)
    layered = fastfs.markers(X, y, reference=reference, memory="4MB", threads=2)
    assert sum(bands) == 200
    for label, theirs in fastfs.markers(X.tocsc(), y, reference=reference).items():
        np.testing.assert_array_equal(layered[label]["auc_p"], theirs["auc_p"])
        np.testing.assert_array_equal(layered[label]["welch"], whole[label]["welch"])


@pytest.mark.parametrize("memory", ["12MB", "16MB", "24MB"])
def test_bands_with_unequal_runs_leave_room_for_two_threads(monkeypatch, memory):
    random, used, in_threads = np.random.default_rng(0), [], tasks.in_threads
    X = np.ones((4000, 400), np.float32)
    X[:, :100] = random.integers(1, 60, (4000, 100))
    monkeypatch.setattr(tasks, "in_threads", lambda *job: used.append(job[2]) or in_threads(*job))
    fastfs.markers(sparse.csr_array(X), np.arange(4000) % 3, scores="auc", memory=memory, threads=2)
    assert used == [2, 2]


def test_values_that_all_differ_are_transposed(monkeypatch):
    monkeypatch.setattr(row_runs, "_FEWEST_VALUES", 1)
    monkeypatch.delattr(Band, "layers")
    X, y = cells(4, gaps=0)
    X.data = np.random.default_rng(0).random(X.nnz, np.float32)
    assert_as_twins(fastfs.markers(X, y, scores="auc", p_values="textbook"), X.toarray(), y, None)


@given(
    st.integers(0, 10**6),
    st.sampled_from([None, 0, 3]),
    st.sampled_from(["auto", 2, 3, 7]),
    st.sampled_from(["quantile", "width"]),
    st.booleans(),
)
@expect.gaps
def test_one_sort_gives_each_class_what_its_own_would(seed, reference, bins, binning, dense):
    X, y = cells(seed, height=20 + seed % 50, width=10)
    X = X.toarray()
    X[:, 1:4] = np.random.default_rng(seed).normal(size=(len(y), 3)).round(seed % 3)
    X[:3, 3] = np.inf, -np.inf, np.inf
    scores = ["auc", "auc_se", "mi", "stump", "balanced_stump"]
    options = {"scores": scores, "reference": reference, "bins": bins, "binning": binning}
    for label, ours in fastfs.markers(X if dense else sparse.csc_array(X), y, **options).items():
        theirs = fastfs.rank(X, y, positive=label, **options)
        for column in set(theirs) - twins.RANK_ALONE:
            twins.assert_close(ours[column], theirs[column], (label, column))
