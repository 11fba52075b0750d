"""Keyness and weighted log odds: their values, and p-values that hold."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.stats import chi2_contingency

import fastfs
from fastfs.select import Filter

BOTH = ["keyness", "weighted_log_odds"]


def bursty(lengths, random, words=300):
    """Zipf's law, with rates that vary from one document to the next."""
    rates = random.gamma(0.3, size=(len(lengths), words)) / np.arange(1, words + 1)
    return random.multinomial(lengths, rates / rates.sum(axis=1, keepdims=True))


@pytest.fixture(scope="module")
def corpus():
    random = np.random.default_rng(0)
    labels = random.choice(4, 200, p=[0.1, 0.2, 0.3, 0.4])
    counts = bursty(random.integers(0, 150, 200), random)
    counts[labels == 0, 100:105] += random.poisson(1, (np.count_nonzero(labels == 0), 5))
    return counts, labels


def as_texts(counts):
    return [" ".join(f"w{word:03} " * n for word, n in enumerate(row) if n) for row in counts]


@settings(max_examples=40)
@given(arrays(np.int32, (6, 4), elements=st.integers(0, 9)), st.sampled_from([2, 3]))
def test_the_scores_follow_their_definitions(X, classes):
    X, y = np.column_stack([X, np.ones((6, 2), np.int32)]), np.arange(6) % classes
    ranking = fastfs.rank(X, y, scores=BOTH[: 4 - classes], p_values="textbook")
    by_class = np.array([X[y == label].sum(axis=0) for label in range(classes)])
    totals = by_class.sum(axis=1)
    for word, counts in enumerate(by_class.T):
        if not counts.any():
            assert all(np.isnan(ranking[score][word]) for score in ranking.scores)
            continue
        g2, p = chi2_contingency([counts, totals - counts], False, "log-likelihood")[:2]
        expected = {"keyness": g2, "keyness_p": p}
        if classes == 2:
            (b, a), (m, n), prior, weight = counts, totals, counts.sum(), totals.sum()
            odds = [(c + prior) / (t + weight - c - prior) for c, t in ((a, n), (b, m))]
            expected |= {
                "keyness": g2 * np.sign(a * m - b * n),
                "log_ratio": np.log2((a or 0.5) / n / ((b or 0.5) / m)),
                "count_positive": a,
                "count_reference": b,
                "weighted_log_odds": np.log(odds[0] / odds[1])
                / np.sqrt(1 / (a + prior) + 1 / (b + prior)),
            }
        for column, value in expected.items():
            assert ranking[column][word] == pytest.approx(value, rel=1e-9, abs=1e-7), column


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_array, np.float32])
def test_layouts_and_budgets_agree(corpus, layout):
    X, y = corpus
    for labels in (y, y == 0):
        expected = fastfs.rank(X, labels, scores="keyness")
        found = fastfs.rank(layout(X), labels, scores="keyness", memory="300KB", threads=2)
        for column in expected.columns:
            assert_allclose(found[column], expected[column], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("way", ["rest", "reference", "several labels"])
def test_markers_are_the_rankings_of_two_groups(corpus, way):
    X, y = corpus
    options = {"reference": 3} if way == "reference" else {}
    lists = [[label, 0] if label == 1 else [label] for label in y]
    found = fastfs.markers(X, lists if way == "several labels" else y, scores=BOTH, **options)
    for label, ranking in found.items():
        inside = (
            np.array([label in own for own in lists]) if way == "several labels" else y == label
        )
        kept = inside | (y == 3) if options else slice(None)
        expected = fastfs.rank(X[kept], inside[kept], scores=BOTH)
        for column in expected.columns:
            assert_allclose(ranking[column], expected[column], rtol=1e-9, atol=1e-12)


def test_p_values_are_near_those_of_real_shuffles(corpus):
    X, y = corpus
    inside, random = (y == 1) * 1.0, np.random.default_rng(1)
    residuals = X - np.outer(X.sum(axis=1), X.sum(axis=0) / X.sum())
    shuffles = random.permuted(np.tile(inside, (5000, 1)), axis=1)
    exact = (np.abs(shuffles @ residuals) >= np.abs(inside @ residuals) - 1e-9).mean(axis=0)
    some = (exact > 0.004) & (exact < 0.1)
    ratios = fastfs.rank(X, inside, scores="keyness")["keyness_p"][some] / exact[some]
    assert some.sum() > 15
    assert ratios.min() > 0.5
    assert np.median(ratios) < 1.5


@pytest.mark.parametrize(
    ("sizes", "lengths"),
    [
        ((200, 200), (60, 60)),
        ((390, 10), (60, 60)),
        ((380, 20), (30, 300)),
        ((380, 20), (300, 30)),
        ((300, 70, 20, 10), (30, 60, 300, 100)),
    ],
)
def test_noise_gives_no_key_words(sizes, lengths):
    random, y = np.random.default_rng(0), np.arange(len(sizes)).repeat(sizes)
    runs = [bursty(random.poisson(np.array(lengths)[y]), random) for _ in range(10)]
    calibrated, textbook = (
        np.array([fastfs.rank(X, y, scores="keyness", p_values=kind)["keyness_p"] for X in runs])
        for kind in ("calibrated", "textbook")
    )
    assert np.mean(calibrated < 0.01) < 0.015
    assert np.mean(calibrated < 0.001) < 0.003
    assert np.mean(textbook < 0.001) > 0.005


def test_keyness_leads_for_a_corpus_and_a_stored_one(corpus, tmp_path):
    X, y = corpus
    words, planted = fastfs.open_text(as_texts(X)), {f"w{word}" for word in range(100, 105)}
    fastfs.convert(words, tmp_path / "words.h5ad")
    for data in (words, tmp_path / "words.h5ad"):
        many, two = fastfs.rank(data, y), fastfs.rank(data, y == 0)
        assert many.scores == ("keyness", "f", "mi", "kruskal")
        assert two.scores == ("keyness", "t", "r", "mi", "auc")
        for ranking in (many, two, fastfs.markers(data, y)[0]):
            assert ranking.by == "keyness"
            found = set(ranking.names[ranking["keyness_q"] < 0.01])
            assert planted <= found
            assert len(found - planted) <= 1
        assert many.tally()["found"] >= two.tally()["up"] >= 5
    kept = Filter("keyness", fdr=0.01).fit(words, y).get_support()
    assert np.array_equal(kept, many["keyness_q"] <= 0.01)
    assert fastfs.rank(words, y == 0, covariates=np.sin(np.arange(len(y)))).by == "t"
    assert fastfs.rank(words.read(), y).by == "f"
    assert {each.by for each in fastfs.rank(words, y, compare="all").values()} == {"keyness"}


def test_a_view_keeps_the_totals_of_its_documents(corpus):
    X, y = corpus
    view = fastfs.open_text(as_texts(X)).take_features(["w000", "w100"]).take_samples(y < 2)
    found, expected = (fastfs.rank(data, y[y < 2], scores="keyness") for data in (view, X[y < 2]))
    for column in ("keyness", "log_ratio", "keyness_p"):
        assert_allclose(found[column], expected[column][[0, 100]], rtol=1e-9)


def test_one_batch_changes_no_score(corpus):
    plain, pooled = (fastfs.markers(*corpus, scores=BOTH, batch=b) for b in (None, [0] * 200))
    for column in (*BOTH, "log_ratio", "count_positive", "count_reference", "n"):
        assert_allclose(pooled[0][column], plain[0][column], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("options", [{}, {"reference": 3}], ids=str)
def test_batches_pool_rates_as_mantel_and_haenszel_do(corpus, options):
    (X, y), batch = corpus, np.arange(200) % 3
    found = fastfs.markers(X, y, scores="keyness", batch=batch, **options)[1]
    sides = [y == 3 if options else y != 1, y == 1]
    counts = np.array([[X[side & (batch == b)].sum(axis=0) for b in range(3)] for side in sides])
    words = counts.sum(axis=2, keepdims=True)
    other, own = (counts * words[::-1] / words.sum(axis=0)).sum(axis=1)
    both = (own > 0) & (other > 0)
    assert_allclose(found["log_ratio"][both], np.log2(own[both] / other[both]), atol=1e-9)
    tight = fastfs.markers(
        sparse.csr_array(X), y, scores="keyness", batch=batch, memory="400KB", **options
    )[1]
    for column in found.columns:
        assert_allclose(tight[column], found[column], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("shares", [(0.1, 0.5, 0.8), (0.01, 0.02, 0.2)])
def test_neither_batches_nor_lengths_make_key_words(shares):
    """Each batch has its own common words, and the class writes five times as much."""
    random, batch, p = np.random.default_rng(0), np.arange(600) % 3, []
    for _ in range(8):
        y = random.random(600) < np.array(shares)[batch]
        X = bursty(random.poisson(40 + 160 * y), random)
        X = np.take_along_axis(X, (np.arange(300) + 20 * batch[:, None]) % 300, axis=1)
        p.append([fastfs.rank(X, y, scores="keyness", batch=b)["keyness_p"] for b in (None, batch)])
    plain, pooled = np.swapaxes(p, 0, 1)
    assert np.mean(plain < 0.001) > 0.005
    assert np.mean(pooled < 0.01) < 0.015 and np.mean(pooled < 0.001) < 0.003


def test_keyness_leads_within_batches_and_filters_by_rates():
    """The short texts favour words 50 to 54, and words 55 to 59 in only one of two batches."""
    random, (y, batch) = np.random.default_rng(0), np.indices((2, 2)).reshape(2, -1).repeat(100, 1)
    rates = np.tile(1 / np.arange(1, 101), (400, 1))
    rates[y == 0, 50:55] *= 5
    rates[(y == 0) & (batch == 0), 55:60] *= 12
    counts = random.multinomial(40 + 200 * y, rates / rates.sum(axis=1, keepdims=True))
    words = fastfs.open_text(as_texts(counts))
    for options, last in (
        ({"min_log2fc": 1}, 60),
        ({"batch": batch, "top": 10}, 60),
        ({"batch": batch, "top": 5, "conserved": True}, 55),
    ):
        table = fastfs.markers(words, y, **options)[0].to_frame()
        assert sorted(table.index) == [f"w0{word}" for word in range(50, last)]
        assert (table["keyness_q"] < 0.01).all() and "log2fc" not in table
    assert fastfs.rank(words, y, batch=batch).scores == ("keyness", "auc")
    with pytest.raises(fastfs.InputError, match="'keyness' compares two groups"):
        fastfs.rank(words, np.arange(400) % 3, batch=batch)


def test_one_document_has_a_score_and_no_p():
    books = fastfs.open_text(["the whale " * 30 + "the sea", "the moor " * 9, "the moor the sea"])
    found = fastfs.markers(books, ["whale", "moor", "moor"])
    for label, ranking in found.items():
        assert ranking.names[ranking.order[0]] == label
        assert np.isnan(ranking["keyness_p"]).all()
        assert "found" not in ranking.tally()
        assert "one document" in " ".join(ranking.notes)
    by_p = fastfs.markers(books, ["whale", "moor", "moor"], by="keyness_p")
    assert list(by_p.top(1).index) == ["moor", "whale"]
    fastfs.markers(fastfs.open_text(["aa", "bb", "bb bb", "cc", "cc cc"]), [0, 1, 1, 2, 2])
    assert (fastfs.rank(books, [0, 1, 1], p_values="textbook")["keyness_p"] <= 1).all()


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_array])
def test_values_that_are_no_counts_are_refused(value, layout):
    X = layout([[1.0, 2], [3, 4], [5, value], [7, 8]])
    with pytest.raises(fastfs.InputError, match=r"needs counts.*sample '2'"):
        fastfs.rank(X, [0, 0, 1, 1], scores="keyness")


def test_logarithms_are_refused():
    logs = fastfs.prepare.transform(fastfs.open_text(["aa bb", "bb cc"]), "log1p")
    with pytest.raises(fastfs.InputError, match=r"needs counts.*ln\(x \+ 1\)"):
        fastfs.rank(logs, [0, 1], scores="weighted_log_odds")


@pytest.mark.slow
def test_shuffled_topics_have_no_key_words(real_data):
    words = fastfs.open_text(real_data / "text/reuters_r8/r8-train-all-terms.txt")
    topics, random = words.annotation("label").to_numpy(), np.random.default_rng(0)

    def found(labels):
        return fastfs.rank(words, labels, scores="keyness").tally()["found"]

    assert found(topics) > 1000
    shuffles = [random.permutation(topics) for _ in range(5)]
    assert sum(found(labels) + found(labels == "ship") for labels in shuffles) <= 1
