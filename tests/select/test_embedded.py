from itertools import product

import numpy as np
import pytest

from fastfs.select import BoostedStumps, Winnow


def test_winnow_learns_a_disjunction_among_many():
    X = np.random.default_rng(0).random((1500, 500)) < 0.15
    y = X[:, [7, 90, 311]].any(axis=1)
    fitted = Winnow(3).fit(X[:1000], y[:1000])
    assert sorted(fitted.order_) == [7, 90, 311]
    assert fitted.mistakes_[-1] == 0
    assert fitted.score(X[1000:], y[1000:]) > 0.97


def test_winnow_equals_multiplying_weights_by_hand(mixed, stored):
    X, y = mixed
    finite = np.ma.masked_invalid(X)
    means = finite.mean(axis=0).filled(0)
    active = np.column_stack([np.where(means < 0, means > X, means < X), np.ones(len(X), bool)])
    up, down, logs = np.ones((19, 3)), np.ones((19, 3)), []
    random = np.random.default_rng(0)
    for sample in np.concatenate([random.permutation(150) for _ in range(3)]):
        on, votes = active[sample], active[sample] @ (up - down)
        rival = max({0, 1, 2} - {y[sample]}, key=lambda c: (votes[c], -c))
        if votes[y[sample]] <= votes[rival]:
            for c, factor in ((y[sample], 2), (rival, 0.5)):
                up[on, c] *= factor
                down[on, c] /= factor
        logs.append(np.log(up))
    weights = 2 * np.sinh(np.mean(logs, axis=0))
    data = stored(X)
    fitted = Winnow(rate=2, epochs=3).fit(data, y)
    np.testing.assert_allclose(fitted.coef_.T, weights[:-1], atol=1e-9)
    np.testing.assert_allclose(fitted.decision_function(data), active @ weights, atol=1e-9)


def best_stump(X, y, weights):
    """The first stump with the lowest weighted error: its feature, threshold and predictions."""
    found = (np.inf,)
    for feature, values in enumerate(X.T):
        distinct = np.unique(values[values == values])
        gaps = np.isnan(values)
        thresholds = [*(distinct[:-1] + distinct[1:]) / 2, *distinct[-1:]]
        for threshold, gaps_low in product(thresholds, (False, True)):
            guess, low = np.zeros(len(y), int), (values <= threshold) | (gaps & gaps_low)
            for side in (low, ~low):
                guess[side] = np.bincount(y[side], weights[side], 3).round(12).argmax()
            if weights[guess != y].sum() < found[0] - 1e-12:
                found = weights[guess != y].sum(), feature, threshold, guess
    return found


def test_boosting_equals_the_twin(mixed, stored):
    X, y = mixed[0][:60], mixed[1][:60]
    data, weights, votes = stored(X), np.full(60, 1 / 60), np.zeros((60, 3))
    fitted = BoostedStumps(rounds=8).fit(data, y)
    assert len(fitted.stumps_) == 8
    for stump in fitted.stumps_.itertuples():
        error, feature, threshold, guess = best_stump(X, y, weights)
        assert (stump.feature, stump.threshold, stump.error) == pytest.approx(
            (feature, threshold, error)
        )
        weights[guess != y] *= 2 * (1 - error) / error
        weights /= weights.sum()
        votes[np.arange(60), guess] += np.log(2 * (1 - error) / error)
    np.testing.assert_allclose(fitted.decision_function(data), votes)
    assert set(fitted.order_) == set(fitted.stumps_.feature)


def test_after_a_perfect_stump_the_best_single_ones_follow():
    y = np.array(["a", "b"]).repeat(10)
    X = np.column_stack([np.arange(20) % 2, np.roll(np.arange(20), 2), np.arange(20)])
    fitted = BoostedStumps(2).fit(X, y)
    assert fitted.order_.tolist() == [2, 1]
    assert fitted.stumps_.threshold.tolist() == [9.5]
    assert (fitted.predict(X) == y).all()


def test_boosting_without_a_useful_stump_guesses():
    fitted = BoostedStumps(1).fit(np.ones((4, 2)), [0, 1, 0, 1])
    assert fitted.predict_proba(np.ones((1, 2))).tolist() == [[0.5, 0.5]]
