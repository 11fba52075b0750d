"""The Cox fits of eight features at once, against Efron's likelihood and the general kernel."""

import tracemalloc

import numpy as np
import pytest

import fastfs
from fastfs_kernels.models import cox_strips
from tests import expect


def study(seed):
    """Tied times, and features from noise through strong and rare to broken."""
    random = np.random.default_rng(seed)
    n = int(random.choice([6, 15, 60, 200]))
    times = 1 + random.exponential(random.choice([2, 1000]), n).round()
    events = (random.random(n) < 0.6) | (np.arange(n) == 0)
    X = random.normal(size=(n, 45))
    X[:, :15] -= np.log(times)[:, None] * np.geomspace(0.1, 1000, 15)
    X[:, 15:25] = random.random((n, 10)) < 2 / n
    X[:, 25:30] = np.exp(4 * X[:, 25:30])
    X[:, 30:34] = X[:, 30:34] * [1, 1e-200, 1e200, 0] + [1e6, 0, 0, 3]
    X[times.argmin(), 34:36] = X[times.argmax(), 36:38] = np.nan, np.inf
    return X, times, events


def score_and_information(x, times, events, beta):
    x = x - x.mean()
    score, information = x[events].sum(), 0
    for time in np.unique(times[events]):
        tied = events & (times == time)
        for gone in np.arange(tied.sum()) / tied.sum():
            risks = np.exp(beta * x) * ((times >= time) - gone * tied)
            mean = np.average(x, weights=risks)
            score, information = score - mean, information + np.average((x - mean) ** 2, 0, risks)
    return score, information


@pytest.mark.parametrize("seed", range(30))
@expect.infinities
@expect.warnings_of("The events are perfectly separated")
def test_the_general_kernel_agrees_on_every_kind_of_feature(seed, monkeypatch):
    X, times, events = study(seed)
    found = fastfs.rank(X, times, event=events)
    monkeypatch.setattr(cox_strips, "fit_strips", lambda *arguments: None)
    expected = fastfs.rank(X, times, event=events)
    for column in ("cox", "log_hazard", "n"):
        np.testing.assert_allclose(found[column], expected[column], rtol=1e-6, atol=1e-12)
    assert found.notes == expected.notes


@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, np.float32, np.int16])
def test_estimates_maximise_efrons_likelihood(layout):
    random = np.random.default_rng(0)
    times, events = random.integers(1, 12, 70), random.random(70) < 0.6
    X = (10 * random.normal(size=(70, 11)) + times[:, None] * np.arange(11) / 4).round()
    ranking = fastfs.rank(layout(X), times, event=events)
    for x, beta, z in zip(X.T, ranking["log_hazard"], ranking["cox"], strict=True):
        score, information = score_and_information(x, times, events, beta)
        assert abs(score) < 1e-9
        assert z == pytest.approx(beta * np.sqrt(information), rel=1e-7)


@expect.infinities
@expect.warnings_of("The events are perfectly separated")
def test_a_feature_does_not_depend_on_its_neighbours():
    X, times, events = study(3)
    order = np.random.default_rng(0).permutation(X.shape[1])
    together, shuffled = (fastfs.rank(each, times, event=events) for each in (X, X[:, order]))
    np.testing.assert_array_equal(together["cox"][order], shuffled["cox"])


def test_a_tall_strip_is_within_the_budget():
    random = np.random.default_rng(0)
    X, times = random.normal(size=(100_000, 16)), random.exponential(size=100_000)
    fastfs.rank(X[:50], times[:50], event=np.ones(50))  # Compiles it.
    tracemalloc.start()
    fastfs.rank(X, times, event=np.ones(len(X), bool), memory="20MB", threads=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
