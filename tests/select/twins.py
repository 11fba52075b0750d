"""Slow, obvious versions of the subset methods, written from their definitions, and their data."""

from collections import Counter
from functools import cache
from itertools import combinations
from math import log

import numpy as np


def mixed_data():
    """Three classes; continuous, discrete, copied, constant, sparse and incomplete features."""
    random = np.random.default_rng(0)
    y = random.integers(0, 3, 150)
    X = random.normal(size=(150, 18)) + y[:, None] * random.uniform(-1, 1, 18)
    X[:, :4] = X[:, :4].round()
    X[:, 4], X[:, 5] = X[:, 10], 7
    X[:, 6:9] *= random.random((150, 3)) < 0.4
    X[:, 9] = X[:, 11] + random.normal(size=150) / 3
    X[:, 12:16][random.random((150, 4)) < 0.15] = np.nan
    X[:, 16], X[:, 17] = 0, np.nan
    return X, y


def bin_column(values, bins="auto"):
    """Quantile bins, with -1 for NaN."""
    present = values[values == values]
    n, distinct = len(present), np.unique(present)
    count = bins if bins != "auto" else min(max(next(c for c in range(99) if c**3 >= n), 2), 32)
    discrete = len(distinct) <= count and (bins != "auto" or (distinct == np.floor(distinct)).all())

    def bin_of(value):
        if discrete:
            return (distinct < value).sum()
        return count * (2 * (present < value).sum() + (present == value).sum()) // (2 * n)

    return np.array([bin_of(value) if value == value else -1 for value in values])


def bin_columns(X, bins="auto"):
    return [bin_column(column, bins) for column in X.T]


@cache
def of_mixed_data(twin, bins, *options, features=18, classes=3):
    """A twin's answer, worked out once for all kinds of storage."""
    X, y = mixed_data()
    return twin(bin_columns(X[:, :features], bins), y % classes, *options)


def information(a, b, given=(), having=()):
    """I(a; b | given), each a list of columns, on the samples that have these and `having`."""
    complete = np.all([column >= 0 for column in (*a, *b, *given, *having)], axis=0)
    n = complete.sum()

    def entropy(*columns):
        counts = Counter(zip(*(column[complete].tolist() for column in columns), strict=True))
        return -sum(count / n * log(count / n) for count in counts.values())

    return entropy(*a, *given) + entropy(*b, *given) - entropy(*a, *b, *given) - entropy(*given)


def weighted(a, b, given=()):
    """`information` times the share of the samples that it rests on."""
    return information(a, b, given) * np.all([c >= 0 for c in (*a, *b, *given)], axis=0).mean()


def redundancy(x, pick):
    shared = ((x >= 0) & (pick >= 0)).mean()
    return information([x], [pick]) * np.sqrt(shared * (pick >= 0).mean())


def first_best(scores):
    highest = max(scores.values())
    return min(key for key, score in scores.items() if score >= highest - 1e-12)


def greedy(columns, y, method, k):
    def score(x, picks):
        relevance = weighted([x], [y])
        if (x >= 0).sum() < 2:
            return -99
        if not picks:
            return relevance
        if method == "MRMR":
            return relevance - np.mean([redundancy(x, s) for s in picks])
        if method == "JMI":
            return np.mean([weighted([s], [y]) + weighted([x], [y], [s]) for s in picks])
        return min(weighted([x], [y], [s]) for s in picks)

    order = []
    for _ in range(k):
        picks = [columns[f] for f in order]
        order.append(
            first_best({f: score(x, picks) for f, x in enumerate(columns) if f not in order})
        )
    return order


def markov_blanket(columns, y, neighbours):
    left, dropped = list(range(len(columns))), []
    closeness = [[weighted([a], [b]) for b in columns] for a in columns]
    while left:
        added = {}
        for f in left:
            others, blanket = {g: closeness[f][g] for g in left if g != f}, []
            while others and len(blanket) < neighbours:
                blanket.append(first_best(others))
                del others[blanket[-1]]
            added[-f] = -weighted([columns[f]], [y], [columns[g] + 1 for g in blanket])
            added[-f] += 99 * ((columns[f] >= 0).sum() < 2)
        dropped.append(-first_best(added))
        left.remove(dropped[-1])
    return dropped[::-1]


def pairs(columns, y):
    found = {}
    for (i, a), (j, b) in combinations(enumerate(columns), 2):
        joint = information([a, b], [y])
        singles = information([a], [y], having=[b]) + information([b], [y], having=[a])
        found[i, j] = joint, joint - singles
    return found


def cross_validated(model, X, y, folds):
    """The mean accuracy, as `cross_val_score` gives it in several times as long."""
    return np.mean([np.mean(model.fit(X[a], y[a]).predict(X[b]) == y[b]) for a, b in folds])


def sequential(score, features, k, forward, floating):
    """Pudil's floating search, or the plain one. `score` takes a set."""

    def move(subset, add):
        options = set(range(features)) - subset if add else subset
        moved = subset ^ {first_best({f: score(subset ^ {f}) for f in options})}
        return moved, score(moved)

    subset, records = set() if forward else set(range(features)), {}
    while len(subset) != k:
        subset, value = move(subset, forward)
        if value > records.get(len(subset), (-np.inf,))[0] + 1e-12:
            records[len(subset)] = value, subset
        while floating and (size := len(subset) + (-1 if forward else 1)) in records:
            back, value = move(subset, not forward)
            if value <= records[size][0] + 1e-12:
                break
            subset, records[size] = back, (value, back)
    return records[k]
