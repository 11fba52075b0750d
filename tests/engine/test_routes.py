"""Every route that applies gives the same result, and that of the twins."""

import logging

import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import fastfs
from fastfs.engine import plan, routes, row_runs
from fastfs.summaries import order
from tests import expect, twins

#: `test_cluster` has the one route that needs Dask.
ROUTES = [
    (table, route)
    for table, rows in routes.TABLES.items()
    for route in rows
    if routes.Fact.CLUSTER not in route.needs
]
#: Sums alone; ranks; what strips can give; what only runs can.
TWO_GROUPS = ["t,welch,chi2", "t,auc,spearman,chi2", "auc,mi", "r,auc,mi,stump,balanced_stump"]
SCORES = {
    "two classes": TWO_GROUPS,
    "classes": ["f,chi2", "f,kruskal,info_gain", "kruskal,mi"],
    "continuous": ["r", "r,spearman,mi"],
    "against the rest": TWO_GROUPS,
    "against a reference": TWO_GROUPS,
}


@st.composite
def matrices(draw):
    seed, shape = (
        draw(st.integers(0, 10**6)),
        (draw(st.integers(12, 70)), 12 - draw(st.integers(0, 11))),
    )
    dtype, missing = draw(st.sampled_from(["f4", "f8"])), draw(st.sampled_from([0.1, 0]))
    X = twins.awkward_matrix(seed, *shape, dtype, missing)
    return X if draw(st.booleans()) else X.clip(-3, 9).round()


def rankings(kind, data, y, **options):
    if kind.startswith("against"):
        reference = 2 if kind == "against a reference" else None
        return list(fastfs.markers(data, y, reference=reference, **options).values())
    target = "continuous" if kind == "continuous" else "classes"
    return [fastfs.rank(data, y, target=target, **options)]


def by_twins(kind, X, y, scores):
    if kind == "against the rest":
        return [twins.expected_columns(X, (y == c) * 1, scores) for c in range(3)]
    if kind == "against a reference":
        pairs = (y != 1, y != 0)
        return [twins.expected_columns(X[rows], (y[rows] != 2) * 1, scores) for rows in pairs]
    return [twins.expected_columns(X, y, scores, continuous=kind == "continuous")]


@expect.gaps
def test_every_route_gives_what_the_others_and_the_twins_do(monkeypatch, caplog, tmp_path):
    caplog.set_level(logging.DEBUG, "fastfs")
    # Small data takes the routes of large data, in several tiles.
    monkeypatch.setattr(row_runs, "_FEWEST_VALUES", 1)
    monkeypatch.setattr(row_runs, "_SHORTEST_RUNS", 0)
    monkeypatch.setattr(order, "_CELLS_PER_ROW", 20)
    monkeypatch.setattr(plan, "_tile_values", lambda matrix: 200)
    monkeypatch.setattr(plan, "_SPARSE_TILE", 200)
    finished = set()

    def taken(kind, data, y, usual, **options):
        """Compare with the usual result, and tell the route of each table that was tried first."""
        caplog.clear()
        options["p_values"] = "textbook"  # Only the scores are compared.
        for ours, theirs in zip(rankings(kind, data, y, **options), usual, strict=True):
            for name in (*theirs.scores, "n"):
                twins.assert_close(ours[name], theirs[name], (name, caplog.messages))
        tried = [record.args for record in caplog.records]
        finished.update(dict(tried).items())
        return dict(reversed(tried))

    @settings(max_examples=3)
    @given(matrices(), st.tuples(st.integers(1, 70), st.integers(1, 12)), st.integers(1, 3))
    def check(kind, scores, X, chunks, threads):
        y = twins.shuffled_labels(0, len(X), 2 if kind == "two classes" else 3)
        y = y * 0.7 + np.arange(len(y)) % 5 if kind == "continuous" else y
        usual = rankings(kind, X, y, scores=scores)
        for ours, theirs in zip(usual, by_twins(kind, X, y, scores), strict=True):
            twins.assert_matches(ours, {name: theirs[name] for name in (*scores, "n")})
        with h5py.File(tmp_path / "x.h5", "w") as file:
            file.create_dataset("X", data=X, chunks=tuple(map(min, chunks, X.shape)))
        with fastfs.open(tmp_path / "x.h5") as stored:
            for data in (X, np.asfortranarray(X), sparse.csr_array(X), sparse.csc_array(X), stored):
                unforced = taken(kind, data, y, usual, scores=scores, threads=4 - threads)
                for table, route in ROUTES:
                    if unforced.get(table, route.name) != route.name:
                        forced = route._replace(pays=routes.Fact(0)), *routes.TABLES[table]
                        with monkeypatch.context() as patch:
                            patch.setitem(routes.TABLES, table, forced)
                            taken(kind, data, y, usual, scores=scores, threads=threads)

    for kind, choices in SCORES.items():
        for scores in choices:
            check(kind, scores.split(","))
    assert finished == {(table, route.name) for table, route in ROUTES}


CELLS = sparse.csr_array(np.random.default_rng(0).poisson(1, (600, 400)).astype("f4"))


@pytest.mark.parametrize(
    ("data", "scores", "expected"),
    [
        (CELLS, "chi2", ["classes"]),
        (CELLS, "auc", ["bands"]),
        (CELLS, "mi", ["columns", "regrouping", "runs"]),
        (CELLS.toarray(), "t", ["tiles"]),
        (CELLS.toarray(), "auc", ["columns", "panels", "counting"]),
        (
            np.random.default_rng(0).random((600, 4000), "f4"),
            "auc",
            ["columns", "panels", "strips"],
        ),
    ],
)
def test_the_usual_jobs_take_their_routes_and_log_each_once(data, scores, expected, caplog):
    caplog.set_level(logging.DEBUG, "fastfs")
    fastfs.rank(data, np.arange(600) % 2, scores=scores, threads=1)
    assert [message.split(": ")[1] for message in caplog.messages] == expected
