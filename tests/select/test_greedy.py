import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.feature_selection import f_classif, f_regression

import fastfs
from fastfs import select
from fastfs.engine import spill
from tests import expect
from tests.select import twins

METHODS = ["MRMR", "JMI", "CMIM"]


@pytest.mark.parametrize("method", METHODS)
def test_picks_are_those_of_the_twin(method, mixed, stored):
    X, y = mixed
    found = getattr(select, method)(18).fit(stored(X), y).order_
    assert found.tolist() == twins.of_mixed_data(twins.greedy, "auto", method, 18)


@given(
    X=arrays(
        np.float64, (14, 6), elements=st.sampled_from([0, 0, 0, 1, 2, -1, 0.5, np.inf, np.nan])
    ),
    method=st.sampled_from(METHODS),
    bins=st.sampled_from(["auto", 2, 4]),
    layout=st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_awkward_values(X, method, bins, layout):
    y = np.arange(14) % 2
    found = getattr(select, method)(6, bins=bins).fit(layout(X), y).order_
    assert found.tolist() == twins.greedy(twins.bin_columns(X, bins), y, method, 6)


@pytest.mark.parametrize("method", METHODS)
def test_a_continuous_target_is_binned(method, mixed):
    X, target = mixed[0][:, :10], mixed[0][:, 11]
    found = getattr(select, method)(5).fit(X, target).order_
    assert found.tolist() == twins.greedy(twins.bin_columns(X), twins.bin_column(target), method, 5)


@pytest.mark.parametrize("bins", ["auto", 3, 40])
@pytest.mark.parametrize("binning", ["quantile", "width"])
@expect.gaps
def test_relevance_is_the_mi_of_rank_times_the_share_observed(mixed, stored, bins, binning):
    X, y = stored(mixed[0]), mixed[1]
    expected = fastfs.rank(X, y, scores=["mi"], bins=bins, binning=binning)["mi"]
    expected = expected * np.isfinite(mixed[0]).mean(axis=0)
    found = select.MRMR(1, bins=bins, binning=binning).fit(X, y).relevance_
    np.testing.assert_allclose(found, np.nan_to_num(expected), rtol=1e-9, atol=1e-12)


def test_large_integers_keep_their_own_bins():
    y = np.arange(20) % 2
    assert select.MRMR(1).fit(2**60 + y[:, None], y).relevance_ == pytest.approx([np.log(2)])


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", [*METHODS, "BoostedStumps"])
def test_codes_beyond_the_budget_go_to_a_file(name, layout, monkeypatch):
    random = np.random.default_rng(1)
    X, y = layout(random.poisson(0.5, (400, 1000)).astype(float)), random.integers(0, 2, 400)
    make, options = getattr(select, name), {"rounds": 8} if name == "BoostedStumps" else {}
    expected = make(8, threads=1, **options).fit(X, y).order_
    fetches, fetch = [], spill.FileStore.fetch
    monkeypatch.setattr(spill.FileStore, "fetch", lambda *a: fetches.append(fetch(*a)))
    assert make(8, threads=2, memory="600KB", **options).fit(X, y).order_.tolist() == list(expected)
    assert fetches


def test_order_is_by_pick_and_not_by_score(real_data):
    cases = json.loads((real_data / "hard-cases.json").read_text())
    [case] = [case for case in cases if "mrmr_order" in case]
    fitted = select.MRMR(4).fit(np.array(case["x"]), case["y"])
    assert fitted.order_.tolist() == case["mrmr_order"]
    assert (np.diff(fitted.pick_scores_) > 0).any()


@pytest.mark.parametrize("criterion", ["fcq", "fcd"])
@pytest.mark.parametrize("continuous", [False, True])
def test_f_and_correlation(criterion, continuous, mixed, stored):
    X = np.delete(mixed[0][:, :12], 5, axis=1)
    y = mixed[1] + np.linspace(0, 1, len(X)) if continuous else mixed[1]
    f, r, order = (f_regression if continuous else f_classif)(X, y)[0], abs(np.corrcoef(X.T)), []
    while len(order) < 8:
        redundancy = r[:, order].mean(axis=1) if order else 1
        scores = f / np.maximum(redundancy, 0.001) if criterion == "fcq" else f - redundancy
        order.append(twins.first_best({j: s for j, s in enumerate(scores) if j not in order}))
    assert select.MRMR(8, criterion=criterion).fit(stored(X), y).order_.tolist() == order


@expect.gaps
def test_features_without_an_f_come_last(mixed):
    assert select.MRMR(18, criterion="fcq").fit(*mixed).order_[-3:].tolist() == [5, 16, 17]


@pytest.mark.parametrize("neighbours", [1, 2, 4])
def test_markov_blanket_drops_as_the_twin(neighbours, mixed, stored, monkeypatch):
    monkeypatch.setattr("fastfs.select.multivariate.blanket._SPARE_NEIGHBOURS", 1)
    X, y = mixed
    found = select.MarkovBlanket(18, neighbours=neighbours, bins=3).fit(stored(X), y).order_
    assert found.tolist() == twins.of_mixed_data(twins.markov_blanket, 3, neighbours)


def test_markov_blanket_keeps_one_of_each_copy():
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (800, 60))
    X[:, 50:53] = X[:, 3:6]
    y = X[:, 3:6].sum(axis=1) > 1
    assert sorted(select.MarkovBlanket(3, prefilter=20).fit(X, y).order_) == [3, 4, 5]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"bins": 256}, "at most 255"), ({"k": 0}, "k must"), ({"criterion": "x"}, "criterion")],
)
def test_bad_options(options, message, mixed):
    with pytest.raises(fastfs.InputError, match=message):
        select.MRMR(**options).fit(*mixed)


@pytest.mark.parametrize("method", ["JMI", "CMIM"])
def test_a_feature_that_helps_only_beside_the_first_pick_comes_second(method):
    X = (np.random.default_rng(0).random((2000, 30)) < [0.5] * 29 + [0.2]).astype(int)
    assert getattr(select, method)(2).fit(X, X[:, 7] ^ X[:, 29]).order_.tolist() == [7, 29]
