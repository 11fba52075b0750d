"""How `rank` reads its arguments, and what it says of bad ones."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from tests import twins

X = np.random.default_rng(0).normal(size=(60, 5))
TWO, THREE = np.arange(60) % 2, np.array(["a", "b", "c"] * 20)


@pytest.mark.parametrize(
    ("y", "options", "scores"),
    [
        (TWO, {}, ("t", "r", "mi", "auc")),
        (TWO + 0.5, {}, ("t", "r", "mi", "auc")),
        (TWO == 1, {}, ("t", "r", "mi", "auc")),
        (THREE, {}, ("f", "mi", "kruskal")),
        (np.arange(60.0) % 3, {}, ("f", "mi", "kruskal")),
        (THREE, {"positive": "b"}, ("t", "r", "mi", "auc")),
        (X[:, 0], {}, ("r", "spearman", "mi")),
        (np.arange(60), {"target": "continuous"}, ("r", "spearman", "mi")),
        (TWO, {"covariates": X[:, 0]}, ("t",)),
        (TWO, {"scores": "roc_area", "by": "welch_p"}, ("auc", "welch")),
    ],
)
def test_scores_follow_the_target(y, options, scores):
    assert fastfs.rank(X[:, 1:], y, **options).scores == scores


def test_whole_numbers_are_continuous_for_a_correlation():
    ranking = fastfs.rank(X, np.arange(60) % 3, scores="r")
    twins.assert_matches(ranking, twins.expected_columns(X, np.arange(60) % 3, ["r"]))


def test_positive_against_the_rest_or_a_reference():
    ranking = fastfs.rank(X, THREE, positive="a")
    twins.assert_matches(ranking, twins.expected_columns(X, 1 * (THREE == "a"), ranking.scores))
    ranking, used = fastfs.rank(X, THREE, positive="a", reference="c"), THREE != "b"
    expected = twins.expected_columns(X[used], 1 * (THREE[used] == "a"), ranking.scores)
    twins.assert_matches(ranking, expected)
    assert (ranking.positive, ranking.reference) == ("a", "c")


def test_a_guessed_text_class_is_announced():
    y = np.where(TWO, "case", "control")
    with pytest.warns(fastfs.FastfsWarning, match="'control' as the positive class"):
        assert fastfs.rank(X, y).positive == "control"
    assert fastfs.rank(X, y, reference="control").positive == "case"


def test_named_labels_are_joined_by_name():
    frame = pd.DataFrame(X, [f"s{i}" for i in range(60)])
    shuffled = pd.Series(TWO, frame.index).sample(frac=1, random_state=0)
    twins.assert_close(fastfs.rank(frame, shuffled)["t"], fastfs.rank(X, TWO)["t"])


def test_a_column_of_the_frame_may_be_the_label():
    ranking = fastfs.rank(pd.DataFrame(X).assign(kind=THREE), "kind")
    twins.assert_close(ranking["f"], fastfs.rank(X, THREE)["f"])


def corrupt(**arrays):
    matrix = sparse.csr_array(X)
    for name, (place, value) in arrays.items():
        getattr(matrix, name)[place] = value
    return matrix


@pytest.mark.parametrize(
    ("data", "y", "options", "message"),
    [
        (X, TWO[:-1], {}, "59.*60"),
        (X.T, TWO, {}, "features_in|transpos"),
        (X, np.zeros(60), {}, "two classes"),
        (X, None, {}, "No label"),
        (X, "kind", {}, "kind"),
        (X, np.arange(60), {}, "target="),
        (X, np.c_[TWO, TWO], {}, "one value per sample"),
        (X, THREE, {"positive": "d"}, "'d'.*'a', 'b', 'c'"),
        (X, THREE, {"reference": "a"}, "positive"),
        (X, THREE, {"positive": "a", "reference": "a"}, "both"),
        (X, THREE, {"scores": "t"}, "positive.*markers"),
        (X, THREE, {"target": "continuous"}, "numbers"),
        (X, X[:, 0], {"scores": "auc"}, "needs classes"),
        (X, TWO, {"scores": "tt"}, "'tt'.*'t'"),
        (X, TWO, {"scores": []}, "empty"),
        (X, TWO, {"by": "snr_p"}, "snr_p"),
        (X, TWO, {"bins": 1}, "bins"),
        (X, TWO, {"binning": "log"}, "quantile"),
        (X, TWO, {"threads": 0}, "threads"),
        (X, TWO, {"memory": "lots"}, "512MB"),
        (X, TWO, {"min_nonzero": -1}, "min_nonzero"),
        (X, TWO, {"trend": True}, "moderated_t"),
        (X, TWO, {"client": "here"}, "Client"),
        (X[:, :0], TWO, {}, "empty"),
        (X[:0], [], {}, "empty"),
        (X[:, 0], TWO, {}, "2-D"),
        (X + 1j, TWO, {}, "complex"),
        ([[1, "high"], [2, 3]], [0, 1], {}, "'high' in row 0, column 1"),
        ([[1, 2], [3]], [0, 1], {}, "not a matrix"),
        (pd.DataFrame(X).assign(site=THREE), TWO, {}, "'site'"),
        (corrupt(indices=(7, 5)), TWO, {}, "out of range"),
        (corrupt(indices=(7, -1)), TWO, {"scores": "t"}, "out of range"),
        (corrupt(indptr=(3, 10**6)), TWO, {}, "indptr"),
    ],
)
def test_bad_input_names_its_cause(data, y, options, message):
    with pytest.raises(fastfs.InputError, match=message):
        fastfs.rank(data, y, **options)


def test_order_is_by_strength_then_index_with_nan_last():
    data = np.column_stack([np.zeros(60), X[:, 0], -X[:, 0], X[:, 1] - 3 * TWO, X[:, 0]])
    assert fastfs.rank(data, TWO).order.tolist() == [3, 1, 2, 4, 0]
    assert fastfs.rank(data, TWO, by="auc").order.tolist() == [3, 1, 2, 4, 0]
    assert fastfs.rank(data, TWO, by="stump").order[0] == 3


def test_a_ranking_shows_pickles_and_names_its_columns():
    ranking = fastfs.rank(
        pd.DataFrame(X + np.c_[TWO] * [0, 0, 5, 0, 0], columns=[*"ab", "<b>", *"de"]), TWO
    )
    assert "<b>" in repr(ranking)
    assert "&lt;b&gt;" in ranking._repr_html_()
    assert ranking.top(1).index.tolist() == ["<b>"]
    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(ranking)).to_frame(), ranking.to_frame()
    )
    with pytest.raises(fastfs.InputError, match="t_p"):
        ranking["p"]
    with pytest.raises(fastfs.InputError, match="no p-values"):
        fastfs.rank(X, TWO, scores="snr").adjusted()


def test_chosen_classes_apply_to_a_score_that_needs_no_label(tmp_path):
    lines = (
        f"{at % 3} " + " ".join(f"{j}:{value}" for j, value in enumerate(row, 1))
        for at, row in enumerate(X)
    )
    (tmp_path / "x.svm").write_text("\n".join(lines))
    ranking = fastfs.rank(tmp_path / "x.svm", scores="variance", positive=0, reference=1)
    twins.assert_close(ranking["variance"], X[THREE != "c"].var(axis=0, ddof=1))
    with pytest.raises(fastfs.InputError, match="label"):
        fastfs.rank(X, scores="variance", positive="a")
    with pytest.raises(fastfs.InputError, match="label"):
        fastfs.rank(X, scores="variance", event=THREE == "a")


@pytest.mark.parametrize("name", ["x.rnk", "x.tsv"])
@pytest.mark.parametrize("top", [-2, 2.5])
def test_save_refuses_a_bad_top(name, top, tmp_path):
    with pytest.raises(fastfs.InputError, match="top must"):
        fastfs.rank(X, TWO, scores="t").save(tmp_path / name, top=top)
