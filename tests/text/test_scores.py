"""The presence scores of real vocabularies, against SciPy and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2_contingency
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import mutual_info_score

import fastfs


@pytest.mark.parametrize(
    "name", ["reuters_r8/r8-train-all-terms.txt", "sms_spam/SMSSpamCollection"]
)
def test_every_word_scores_as_its_table_does(real_data, name):
    path = real_data / "text" / name
    labels, texts = zip(
        *(line.decode().split("\t", 1) for line in path.read_bytes().splitlines()), strict=True
    )
    members = np.array(labels)[:, None] == np.unique(labels)
    present = CountVectorizer(binary=True).fit_transform(texts).T @ members.astype(int)
    # Rare words share their tables, and the oracles are slow.
    distinct, table_of = np.unique(present, axis=0, return_inverse=True)
    tables = [np.array([row, members.sum(0) - row]) for row in distinct]
    tests = np.array([chi2_contingency(table, correction=False)[:2] for table in tables])
    gains = np.array([mutual_info_score(None, None, contingency=table) for table in tables])

    ranking = fastfs.rank(fastfs.open_text(path), scores=["chi2", "info_gain"], p_values="textbook")
    assert_allclose(ranking["chi2"], tests[table_of, 0], rtol=1e-9, atol=1e-12)
    assert_allclose(ranking["chi2_p"], tests[table_of, 1], rtol=1e-9, atol=1e-300)
    assert_allclose(ranking["info_gain"], gains[table_of], rtol=1e-9, atol=1e-12)
    assert list(ranking["doc_freq"]) == list(present.sum(1))
