"""The presence scores of real vocabularies, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chisquare, entropy
from sklearn.feature_extraction.text import CountVectorizer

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
    tables = np.stack([present, members.sum(0) - present], axis=1)
    chance = tables.sum(2, keepdims=True) * members.mean(0)
    cells, expected = (each.reshape(len(tables), -1) for each in (tables, chance))
    chi2, p = chisquare(cells, expected, ddof=members.shape[1], axis=1)
    gains = entropy(cells, expected, axis=1)

    ranking = fastfs.rank(fastfs.open_text(path), scores=["chi2", "info_gain"], p_values="textbook")
    assert_allclose(ranking["chi2"], chi2, rtol=1e-9, atol=1e-12)
    assert_allclose(ranking["chi2_p"], p, rtol=1e-9, atol=1e-300)
    assert_allclose(ranking["info_gain"], gains, rtol=1e-9, atol=1e-12)
    assert list(ranking["doc_freq"]) == list(present.sum(1))
