"""The kernels against CountVectorizer, with Python's lower, NFC and regular expressions."""

import pickle
import sys
import threading
import tracemalloc
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.feature_extraction.text import CountVectorizer

import fastfs
from fastfs.io.text import words
from fastfs.io.text.words import word_pattern
from tests import expect

#: Final sigma, lowercasing that changes length, marks, jamo, astral letters, a lone surrogate.
AWKWARD = "aAbz_1  .\n\0ΣσςΑİıȺⱥKÅẞße\u0301\u0323\u0338=किऩ्ा각\u1100\u1161\u11a8中𐐀𐐨😀\ufe0f²\ud800"  # noqa: RUF001
DOCUMENTS = st.lists(
    st.one_of(
        st.text(st.sampled_from(AWKWARD), max_size=40),
        st.text(st.characters(), max_size=20),
        st.text("ab ", max_size=60),
    ),
    max_size=8,
)


def assert_same(ours, theirs):
    assert list(ours.feature_names) == list(theirs.feature_names)
    for part in ("data", "indices", "indptr"):
        assert_array_equal(getattr(ours.read(), part), getattr(theirs.read(), part))


def assert_as_python(texts, lowercase, ngrams=1, stop_words=None, min_df=1):
    lowered = partial(words.normalized, lowercase=lowercase)
    peer = CountVectorizer(
        preprocessor=lowered,
        token_pattern=word_pattern(),
        ngram_range=ngrams if isinstance(ngrams, tuple) else (1, ngrams),
        stop_words=stop_words and list(map(lowered, stop_words)),
        min_df=min_df,
    )
    expected = peer.fit_transform(texts)
    ours = fastfs.open_text(
        texts, ngrams=ngrams, lowercase=lowercase, stop_words=stop_words, min_df=min_df
    )
    assert list(ours.feature_names) == list(peer.get_feature_names_out())
    assert (ours.read() != expected).nnz == 0


@settings(max_examples=200)
@given(
    DOCUMENTS,
    st.sampled_from([1, 2, (2, 3)]),
    st.booleans(),
    st.sampled_from([None, ["ab", "Σσ", "one two", ""]]),
    st.sampled_from([1, 2]),
)
@expect.warnings_of("Your stop_words may be inconsistent", category="UserWarning")
def test_any_text_has_the_same_terms(texts, ngrams, lowercase, stop_words, min_df):
    texts = ["one two", *texts, "one two"]
    assert_as_python(texts, lowercase, ngrams, stop_words, min_df)


@pytest.mark.slow
@pytest.mark.parametrize("lowercase", [True, False])
def test_every_character_has_the_same_terms(lowercase):
    characters = map(chr, range(sys.maxunicode + 1))
    assigned = [c for c in characters if unicodedata.category(c) not in ("Cn", "Co")]
    texts = [f"a{c} {c}{c} {c}" for c in assigned]
    # Each step of a composition alone, so that no other character sends it the general way.
    parts = [unicodedata.normalize("NFD", c) for c in assigned]
    texts += [f"a{unicodedata.normalize('NFC', p[:-1])}{p[-1]}" for p in parts if len(p) > 1]
    assert_as_python(texts, lowercase)


def test_threads_that_start_together_share_one_table_of_characters(monkeypatch):
    barrier, fill = threading.Barrier(2), words._fill

    def fill_together(table, page, lowercase):
        if page == 0:
            barrier.wait(10)
        fill(table, page, lowercase)

    monkeypatch.setattr(words, "_TABLES", {})
    monkeypatch.setattr(words, "_fill", fill_together)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(words._table, [True, True])
    assert first is second


@pytest.fixture(scope="module")
def corpus():
    """Zipf's law over words of many lengths, which share their first 8 and 16 bytes."""
    random = np.random.default_rng(0)
    stems = ["w", "é", "prefixed", "a_prefix_of_more_than_sixteen_bytes"]
    draws = (random.zipf(1.3, random.integers(80)) for _ in range(1500))
    return [" ".join(f"{stems[n % 4]}{n}" for n in drawn) for drawn in draws]


def test_threads_and_budgets_change_nothing(corpus, monkeypatch):
    monkeypatch.setattr("fastfs.io.text.vocabulary._PIECE", 1000)
    vectorizer = CountVectorizer(ngram_range=(1, 2))
    counts, terms = vectorizer.fit_transform(corpus), vectorizer.get_feature_names_out()
    for threads, memory, min_df in (1, "1GB", 3), (3, "1GB", 1), (3, "300KB", 1), (3, "300KB", 3):
        data = fastfs.open_text(corpus, ngrams=2, min_df=min_df, threads=threads, memory=memory)
        kept = np.bincount(counts.indices) >= min_df
        assert data.matrix.resident == (memory == "1GB")
        assert list(data.feature_names) == list(terms[kept])
        assert (data.read() != counts[:, kept]).nnz == 0


def test_counts_on_disk_rank_and_pickle_until_closed(corpus):
    labels, held = np.arange(len(corpus)) % 3, fastfs.open_text(corpus)
    with fastfs.open_text(corpus, memory="200KB") as spooled:
        assert not spooled.matrix.resident
        ours, theirs = (fastfs.rank(d, labels, scores="chi2")["chi2"] for d in (spooled, held))
        assert_array_equal(ours, theirs)
        copy = pickle.loads(pickle.dumps(spooled))
    assert_same(copy, held)
    with pytest.raises(fastfs.InputError, match="closed"):
        spooled.read()


def test_counts_keep_to_the_budget():
    document = " ".join(f"w{number}" for number in range(1000))
    fastfs.open_text([document], min_df=1.0)
    tracemalloc.start()
    data = fastfs.open_text((document for _ in range(1500)), memory="3MB", threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.matrix.offsets[-1] * 8 == 12e6
    assert peak < 3e6


def test_a_missing_folder_for_the_counts_is_named(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path / "absent"))
    with pytest.raises(fastfs.InputError, match=r"absent.*TMPDIR"):
        fastfs.open_text(corpus, memory="100KB")


def test_many_short_documents_of_many_words():
    """Row and column then need more than 32 bits together."""
    counts = fastfs.open_text(f"w{number:06} w{number:06}" for number in range(200_000)).read()
    assert np.array_equal(counts.indices, np.arange(200_000))
    assert np.array_equal(counts.indptr, np.arange(200_001))
    assert (counts.data == 2).all()


def test_a_turkish_capital_i_is_lowered_to_a_plain_one():
    data = fastfs.open_text(["İYİ FİLM", "iyi bir film", "I\u0307yi BİR"], stop_words=["BİR"])
    assert list(data.feature_names) == ["film", "iyi"]
    assert data.read().toarray().tolist() == [[1, 1], [1, 1], [0, 1]]
