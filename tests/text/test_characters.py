"""N-grams of characters, against `CountVectorizer`."""

import pickle
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

import fastfs
from fastfs.extract import WordCounter
from fastfs.io.text.characters import _IS_SPACE

#: White space of one to three bytes, final sigma, a mark, an astral letter, a lone surrogate.
AWKWARD = "aAb|  \n\n\t\0\x1c\x85\u3000ΣİȺ\u0301ÿ中𐐀\ud800"
TEXTS = st.one_of(st.text(st.sampled_from(AWKWARD), max_size=40), st.text(max_size=12))
ANALYZERS = st.sampled_from(["char", "char_wb"])
SIZES = st.sampled_from([(1, 1), (1, 3), (2, 2), (3, 5), (5, 99)])


def assert_as_scikit_learn(texts, ngrams, memory="1GB", **options):
    peer = CountVectorizer(ngram_range=ngrams, **options)
    expected = peer.fit_transform(texts)
    ours = fastfs.open_text(texts, ngrams=ngrams, memory=memory, **options)
    assert list(ours.feature_names) == list(peer.get_feature_names_out())
    assert (ours.read() != expected).nnz == 0


@settings(max_examples=200)
@given(st.lists(TEXTS, max_size=6), ANALYZERS, SIZES, st.booleans(), st.sampled_from([1, 2]))
def test_any_text_has_the_same_terms(texts, analyzer, ngrams, lowercase, min_df):
    texts = ["a b c", *texts, "a b c"]
    assert_as_scikit_learn(texts, ngrams, analyzer=analyzer, lowercase=lowercase, min_df=min_df)


@settings(max_examples=100)
@given(TEXTS, ANALYZERS, SIZES, st.integers(1, 9))
def test_a_long_document_may_be_cut_anywhere(text, analyzer, ngrams, piece):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fastfs.io.text.counting._SHORTEST_PIECE", piece)
        patch.setattr("fastfs.io.text.counting._LARGEST_BATCH", piece)
        assert_as_scikit_learn([text, "", "a b c"], ngrams, analyzer=analyzer)


def test_the_end_of_a_line_is_no_character_of_its_document(saved):
    data = fastfs.open_text(saved("spam\tab\r\nham\tb a\r\n", "sms.txt"), analyzer="char")
    assert list(data.feature_names) == [" ", "a", "b"]


def test_all_white_space_is_known():
    assert not any(map(str.isspace, map(chr, range(len(_IS_SPACE), sys.maxunicode + 1))))


@pytest.mark.parametrize("analyzer", ["char", "char_wb"])
def test_a_counter_applies_its_terms_to_new_text(analyzer):
    old, new = ["我们去公园散步然后回家吃晚饭", "WIN a\nprize"], ["去公园", " ", "win a car"]
    counter = pickle.loads(pickle.dumps(WordCounter((2, 3), analyzer=analyzer).fit(old)))
    peer = CountVectorizer(analyzer=analyzer, ngram_range=(2, 3)).fit(old)
    assert counter.vocabulary_ == peer.vocabulary_
    assert (counter.transform(new) != peer.transform(new)).nnz == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"analyzer": "chars"}, "char_wb"),
        ({"analyzer": "char", "stop_words": "english"}, "stop_words is for words"),
        ({"analyzer": "char_wb", "tokenizer": str.split}, "tokenizer is for words"),
        ({"analyzer": "char", "ngrams": (9, 9)}, "no runs of that many characters"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fastfs.InputError, match=message):
        fastfs.open_text(["one two"], **options)
