import joblib
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from fastfs import InputError
from fastfs.extract import WordCounter

TRAIN = ["Oil prices rise", "the wheat crop", "oil and the café", "wheat prices rise and rise"] * 2
TEST = ["", "unseen words only", "Café oil oil prices rise", "the wheat, the crop", ""]


@pytest.mark.parametrize(
    "options",
    [{}, {"min_df": 3}, {"stop_words": "english"}, {"lowercase": False}, {"token_pattern": r"\w"}],
    ids=str,
)
def test_it_counts_as_count_vectorizer_does(options, tmp_path):
    ours, theirs = WordCounter(2, **options), CountVectorizer(ngram_range=(1, 2), **options)
    assert_array_equal(*(each.fit_transform(iter(TRAIN)).toarray() for each in (ours, theirs)))
    joblib.dump(ours, tmp_path / "counter")
    for fitted in (ours, joblib.load(tmp_path / "counter", mmap_mode="r"), clone(ours).fit(TRAIN)):
        assert_array_equal(fitted.transform(TEST).toarray(), theirs.transform(TEST).toarray())
        assert fitted.vocabulary_ == theirs.vocabulary_
        assert_array_equal(fitted.get_feature_names_out(), theirs.get_feature_names_out())
    assert ours.transform([]).shape == (0, len(ours.terms_))
    assert ours.transform([""]).shape == (1, len(ours.terms_))


def test_it_takes_a_column_inside_each_fold():
    frame, labels = pd.DataFrame({"text": TRAIN}), [0, 1] * 4
    models = (
        make_pipeline(make_column_transformer((counter, "text")), MultinomialNB())
        for counter in (WordCounter(), CountVectorizer())
    )
    chances = (cross_val_predict(m, frame, labels, cv=2, method="predict_proba") for m in models)
    assert_array_equal(*chances)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_mixin_order",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
    ],
)
def test_the_estimator_checks_that_need_no_numbers(check):
    getattr(estimator_checks, check)("WordCounter", WordCounter())


def test_mistakes_are_named():
    with pytest.raises(NotFittedError):
        WordCounter().transform(TEST)
    with pytest.raises(InputError, match="not one string"):
        WordCounter().fit("oil prices")
    with pytest.raises(InputError, match="one column"):
        WordCounter().fit(pd.DataFrame({"text": TRAIN}))
