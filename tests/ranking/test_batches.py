"""Comparing within batches: against slow twins, real shuffles, and simulated cells."""

from functools import partial

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from typer.testing import CliRunner

import fastfs
from fastfs.cli.app import app
from fastfs.data.scale import Scale
from fastfs.engine import row_runs
from fastfs.io.inputs import as_dataset
from tests import expect, twins

NAN = np.nan


def within(x, y, batch):
    """The values and labels of each batch that has two classes among the feature's values."""
    seen = (x == x) & (y >= 0)
    parts = [(x[seen & (batch == b)], y[seen & (batch == b)]) for b in np.unique(batch)]
    return [(x.astype(float), y) for x, y in parts if len(set(y)) > 1]


def stratified_test(parts, score):
    """Chi-squared and p of the classes' summed scores, by their covariance under shuffling."""
    if not parts:
        return NAN, NAN
    sums, covariance = np.zeros(4), np.zeros((4, 4))
    for x, y in parts:
        scores, labels = score(x), np.eye(4)[y]
        sums += (scores - scores.mean()) @ labels
        covariance += np.cov(labels.T) * np.var(scores - scores[0]) * len(x)
    df = np.linalg.matrix_rank(covariance, 1e-10)
    chi2 = sums @ np.linalg.pinv(covariance, 1e-10) @ sums
    return chi2, stats.chi2.sf(chi2, max(df, 1))


def twin(x, y, batch):
    parts = within(x, y, batch)
    found = {"n": sum(len(x) for x, _ in parts)}
    found["doc_freq"] = sum(np.count_nonzero(x) for x, _ in parts)
    by_ranks = stratified_test(parts, lambda x: stats.rankdata(x) / (len(x) + 1))
    found["kruskal"], found["kruskal_p"] = by_ranks
    found["chi2"], found["chi2_p"] = stratified_test(parts, lambda x: 1.0 * (x != 0))
    if y.max() > 1:
        return found

    def average(function, more=0):
        weights = [y.sum() * (1 - y).sum() / (len(y) + more) for _, y in parts]
        values = [function(x[y == 1], x[y == 0]) for x, y in parts]
        return np.average(values, weights=weights) if parts else NAN

    means = average(lambda own, other: own.mean()), average(lambda own, other: other.mean())
    if parts and not (x < 0).any():
        found["log2fc"] = np.log2(np.divide(*np.add(means, 2 / found["n"])))
    return found | {
        "auc": average(lambda own, other: (1 + np.sign(own[:, None] - other).mean()) / 2, 1),
        "auc_p": by_ranks[1],
        "nonzero_positive": average(lambda own, other: np.mean(own != 0)),
        "nonzero_reference": average(lambda own, other: np.mean(other != 0)),
    }


def assert_matches_twin(ranking, X, y, batch):
    expected = pd.DataFrame([twin(x, y, batch) for x in X.T])
    if "log2fc" in expected and "log2fc" in ranking:  # Negative values have none.
        amounts = expected.pop("log2fc").dropna()
        twins.assert_close(ranking["log2fc"][amounts.index], amounts)
    twins.assert_matches(ranking, {n: v.to_numpy() for n, v in expected.items() if n in ranking})


@st.composite
def studies(draw):
    """Every class is in the first batch. Other batches may lack any."""
    seed, samples = draw(st.integers(0, 10**6)), draw(st.integers(12, 60))
    dtype, missing = draw(st.sampled_from(["f4", "f8"])), draw(st.sampled_from([0, 0.1]))
    X = twins.awkward_matrix(seed, samples, draw(st.integers(1, 10)), dtype, missing)
    random, classes = np.random.default_rng(seed), draw(st.integers(2, 4))
    y, batch = random.integers([[classes], [draw(st.integers(1, 7))]], size=(2, samples))
    y[:classes], batch[:classes] = range(classes), 0
    return X, y, batch, draw(st.sampled_from([np.asarray, sparse.csr_array, sparse.csc_array]))


@pytest.fixture
def small_bands(monkeypatch):
    """Small CSR takes the route of cells."""
    monkeypatch.setattr(row_runs, "_FEWEST_VALUES", 1)
    monkeypatch.setattr(row_runs, "_SHORTEST_RUNS", 0)


few_compared = expect.warnings_of("Only .* samples have another class")


@expect.gaps
@expect.no_zeros
@few_compared
@settings(max_examples=25)
@given(studies())
def test_rank_matches_the_twins(small_bands, study):
    X, y, batch, layout = study
    scores = ["kruskal", "chi2", *["auc", "nonzero_share"] * int(y.max() == 1)]
    ranking = fastfs.rank(layout(X), y, batch=batch, scores=scores, p_values="textbook")
    assert_matches_twin(ranking, X, y, batch)


def test_the_test_of_presence_is_that_of_r():
    """Admissions to six departments at Berkeley: mantelhaen.test(UCBAdmissions, correct=FALSE)."""
    men = [512, 313, 353, 207, 120, 205, 138, 279, 53, 138, 22, 351]
    women = [89, 19, 17, 8, 202, 391, 131, 244, 94, 299, 24, 317]
    sex, department, refused = np.indices((2, 6, 2)).reshape(3, -1).repeat(men + women, axis=1)
    ranking = fastfs.rank(1 - refused[:, None], sex, batch=department, scores="chi2")
    assert (ranking["chi2"][0].round(4), ranking["chi2_p"][0].round(4)) == (1.5246, 0.2169)


def uneven_labels(random, batches, size, share):
    batch = np.arange(batches).repeat(size)
    shares = np.minimum(share * random.lognormal(-0.5, 1, batches), 0.9)
    return (random.random(len(batch)) < shares[batch]) * 1, batch


@pytest.mark.slow
@pytest.mark.parametrize("score", ["auc", "chi2"])
def test_calibrated_tails_follow_shuffles_within_batches(score):
    """Rare genes and a small class, both uneven. Each column is a shuffle of one gene."""
    random = np.random.default_rng(0)
    y, batch = uneven_labels(random, 6, 60, 0.05)
    gene = random.poisson(0.04 * random.lognormal(-0.5, 1, 6)[batch]) * random.random(360)
    shuffles = np.tile(gene.astype("f4").reshape(6, 60, 1), 20_000)
    X = sparse.csc_array(random.permuted(shuffles, axis=1).reshape(360, -1))
    ours, textbook = (
        fastfs.rank(X, y, batch=batch, scores=score, p_values=kind)[f"{score}_p"]
        for kind in ("calibrated", "textbook")
    )
    assert (textbook < 1e-3).mean() > 5e-3
    assert (ours < 1e-3).mean() < 1.5e-3
    assert 2e-3 < (ours < 2e-2).mean() < 2.5e-2


def test_one_batch_changes_no_auc():
    random = np.random.default_rng(0)
    X, y = random.poisson(0.1, (300, 200)), (np.arange(300) < 15) * 1
    plain, pooled = (fastfs.rank(X, y, scores="auc", batch=b) for b in (None, np.zeros(300)))
    for column in ("auc", "auc_p"):
        twins.assert_close(pooled[column], plain[column], column, 1e-6)


def test_a_few_pairs_cannot_beat_the_sign_test():
    y = np.arange(10) % 2
    p = fastfs.rank(y[:, None] + 0.5, y, batch=np.arange(10) // 2)["auc_p"]
    assert p == pytest.approx(2 / 2**5, rel=0.1)


def test_rank_says_what_it_compared():
    frame = pd.DataFrame({"x": np.arange(9.0), "y": [0, 1] * 4 + [1], "run": [*"aaaabbbbc"]})
    ranking = fastfs.rank(frame, "y", batch="run")
    assert (list(ranking.scores), ranking.options["batch"], ranking["n"][0]) == (["auc"], "run", 8)
    assert "Left out 1 sample in batches that have only one class." in ranking.notes
    assert any("only within a level of run" in note for note in ranking.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": "welch"}, "'welch' cannot compare within batches. Scores that can: 'auc'"),
        ({"scores": lambda X, y: X[0]}, "cannot compare within batches"),
        ({"covariates": np.arange(8)}, "batch does not go with covariates"),
        ({"compare": "all"}, "compare does not go with batch"),
        ({"batch": [NAN] * 8}, "No sample has a batch"),
        ({"batch": [0, 1] * 4}, "No batch of 'batch' has both sides"),
        ({"batch": np.linspace(0, 1, 8)}, "cut it into bins"),
        ({"y": np.linspace(0, 1, 8)}, "batch needs classes"),
    ],
)
def test_what_cannot_be_compared_within_batches(options, message):
    with pytest.raises(fastfs.InputError, match=message):
        fastfs.rank(np.eye(8), **{"y": [0, 1] * 4, "batch": [0] * 4 + [1] * 4} | options)


def comparisons(found, y, reference):
    """Each class's ranking, with labels that are 1 in the class and -1 outside its comparison."""
    for label, ranking in found.items():
        yield ranking, np.where(y == label, 1, 0 if reference is None else -1 * (y != reference))


@expect.no_zeros
@few_compared
@settings(max_examples=25)
@given(studies(), st.sampled_from([None, 0]), st.booleans())
def test_markers_match_the_twins(small_bands, study, reference, overlapping):
    X, y, batch, layout = study
    options = {"scores": "auc,chi2", "p_values": "textbook", "min_share": 0, "batch": batch}
    labels = np.eye(y.max() + 1)[y] if overlapping and reference is None else y
    data = as_dataset(layout(X)).with_scale(Scale("linear"))
    found = fastfs.markers(data, labels, reference=reference, **options)
    for ranking, sides in comparisons(found, y, reference):
        assert_matches_twin(ranking, X, sides, batch)


@pytest.mark.parametrize("reference", [None, 0])
def test_a_conserved_marker_is_as_good_as_in_its_worst_batch(reference):
    random = np.random.default_rng(0)
    y, batch = random.integers(3, size=(2, 240))
    batch[:4], y[:4] = 3, [0, 0, 1, 2]  # Too few to count.
    X = random.poisson(
        (random.lognormal(-1, 0.5, (4, 3, 60)) * random.lognormal(0, 1, (3, 60)))[batch, y]
    )
    found = fastfs.markers(X, y, batch=batch, conserved=True, reference=reference)
    for ranking, sides in comparisons(found, y, reference):
        rows = [(batch == b) & (sides >= 0) for b in range(3)]
        each = [fastfs.rank(sparse.csr_array(X[own]), sides[own], scores="auc") for own in rows]
        excess, p = np.array([[one["auc"] - 0.5, one["auc_p"]] for one in each]).swapaxes(0, 1)
        agree = (excess > 0).all(axis=0) | (excess < 0).all(axis=0)
        worst = np.abs(excess).min(axis=0) * np.sign(excess[0]) * agree
        twins.assert_close(ranking["auc"], 0.5 + worst)
        twins.assert_close(ranking["auc_p"], np.where(agree, p.max(axis=0), 1), rtol=1e-6)
        assert (ranking["auc_q"] < 0.05).any() and (ranking["batches"] == 3).all()


@pytest.mark.parametrize(
    ("sizes", "judged"),
    [([40, 40, 40, 4], 3), ([400, 400, 400, 20], 4), ([400, 4], 2), ([5, 6, 4], 3)],
)
def test_only_an_unusually_small_batch_has_no_veto(sizes, judged):
    """The last batch lacks the marker."""
    batch = np.arange(len(sizes)).repeat(2 * np.array(sizes))
    y = np.arange(len(batch)) % 2
    found = fastfs.markers((y * (batch < batch[-1]))[:, None], y, batch=batch, conserved=True)[1]
    assert (found["batches"][0], found["auc"][0]) == (judged, 1 if judged < len(sizes) else 0.5)


def test_information_within_batches_is_that_of_the_pooled_shares():
    random = np.random.default_rng(0)
    X, y = random.poisson(0.5, (50, 9)), np.arange(50) % 2
    plain = fastfs.rank(X, y, scores="info_gain")
    pooled = fastfs.rank(X, y, scores="info_gain", batch=np.zeros(50))
    twins.assert_close(pooled["info_gain"], plain["info_gain"])
    batch = (y + (np.arange(50) < 10)) % 2  # A feature that is the batch tells nothing within it.
    assert fastfs.rank(batch[:, None], y, scores="info_gain", batch=batch)["info_gain"] < 1e-12


@pytest.fixture(scope="module")
def cells():
    """Sparse counts of 12 uneven types in 8 donors. Type t has 5 markers, from gene 5 t on."""
    random = np.random.default_rng(0)
    donor = random.integers(8, size=3000)
    shares = random.dirichlet(np.geomspace(0.3, 1, 12), 8).cumsum(axis=1)
    kind = (random.random((3000, 1)) > shares[donor]).sum(axis=1)
    rates = (random.lognormal(-3, 1.5, 600) * random.lognormal(0, 0.7, (8, 600)))[donor]
    rates[:, :60] = 0.3 + 2 * (kind[:, None] == np.arange(60) // 5)
    obs = pd.DataFrame({"kind": kind, "donor": donor}).rename(str)
    return anndata.AnnData(sparse.csr_array(random.poisson(rates).astype("f4")), obs)


def test_donors_make_no_markers_and_true_ones_are_found(cells):
    plain, pooled = (
        fastfs.markers(cells, "kind", scores="auc,chi2", batch=batch, normalize="none")
        for batch in (None, "donor")
    )
    for score in ("auc", "chi2"):
        p, q = (np.array([r[score + end] for r in pooled.values()]) for end in ("_p", "_q"))
        assert sum((ranking[f"{score}_q"][60:] < 0.05).sum() for ranking in plain.values()) > 500
        assert 0.005 < (p[:, 60:] < 0.02).mean() < 0.025 and p[:, 60:].min() > 1e-5
        assert (q[np.arange(60) // 5, np.arange(60)] < 0.05).all()
    common = cells.X.mean(axis=0) > 0.5
    common[:60], largest = False, cells.obs["kind"].mode()[0]
    assert np.abs(pooled[largest]["log2fc"][common]).max() < 0.3
    assert np.abs(plain[largest]["log2fc"][common]).max() > 0.5


@pytest.mark.slow
def test_layouts_budgets_and_the_command_agree(cells, tmp_path):
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    expected = fastfs.markers(cells, "kind", batch="donor").top(5)
    by_genes = anndata.AnnData(cells.X.tocsc(), cells.obs)
    for data, memory in ((by_genes, "1GB"), (path, "6MB")):
        found = fastfs.markers(data, "kind", batch="donor", top=5, memory=memory, threads=1)
        pd.testing.assert_frame_equal(found.top(5), expected, rtol=1e-9)
    for command, *options in (["markers", "--conserved"], ["rank", "--positive", "11"]):
        options += ["--label", "kind", "--batch", "donor", "-o", str(tmp_path / "out.tsv")]
        assert CliRunner().invoke(app, [command, str(path), *options]).exit_code == 0
        table = pd.read_csv(tmp_path / "out.tsv", sep="\t")
        assert ("batches" in table) == (command == "markers")
    twins.assert_close(table["auc"][:5], expected["auc"][-5:], rtol=1e-5)


@pytest.mark.slow
def test_a_cluster_gives_the_same(cells):
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, **options) as local, Client(local) as client:
        there, here = (
            fastfs.markers(cells, "kind", batch="donor", client=c) for c in (client, None)
        )
    pd.testing.assert_frame_equal(there.to_frame(), here.to_frame(), rtol=1e-9)


def test_samples_and_classes_with_nothing_to_compare():
    X, y, batch = np.eye(9), [*"ababcccab"], [0, 0, 1, 1, 2, 2, 2, None, None]
    with (
        pytest.warns(fastfs.FastfsWarning, match="No scores for 'c': no batch"),
        pytest.warns(fastfs.FastfsWarning, match="Left out 2 samples with no batch"),
    ):
        found = fastfs.markers(X, y, batch=batch)
    assert np.isnan(found["c"]["auc"]).all() and found["a"]["auc"][0] == 0.75
    with pytest.raises(fastfs.InputError, match="No batch of 'batch' has both sides"):
        fastfs.markers(X, y, batch=y)
    for call in (fastfs.markers, partial(fastfs.rank, positive="a")):
        with pytest.warns(fastfs.FastfsWarning, match="Only 3 of 9 samples have another class"):
            call(X, y, batch=[0, 0, 1, 2, 0, 3, 4, 5, 6])
    with pytest.raises(fastfs.InputError, match="up to 200 classes"):
        fastfs.rank(np.eye(402), np.arange(402) // 2, target="classes", batch=[0] * 402)
    with pytest.raises(fastfs.InputError, match="conserved needs batch"):
        fastfs.markers(X, y, conserved=True)
    with pytest.raises(fastfs.InputError, match="conserved needs a test"):
        fastfs.markers(X, y, batch=[0] * 9, conserved=True, scores="log_odds")
