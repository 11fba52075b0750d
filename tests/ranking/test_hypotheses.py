"""Contrasts, formulas, weights and survival, against R (see references/designs.R) and by hand."""

import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import fastfs
from fastfs.ranking.columns import effect_column
from tests import twins

REFERENCES = Path(__file__).parent.parent / "references"
TABLE, EXPECTED = (
    pd.read_csv(REFERENCES / f"designs_{n}.tsv", sep="\t") for n in ("data", "results")
)
X, SHEET = TABLE.filter(regex=r"^g\d").to_numpy(), TABLE.iloc[:, :8].copy()
SHEET["genotype"] = pd.Categorical(SHEET["genotype"], ["wt", "ko"])
SHEET["treatment"] = pd.Categorical(SHEET["treatment"], ["none", "low", "high"])
CONTRAST = {"y": "group", "covariates": "C(batch)"}
INTERACTION = "(ko_high - ko_none) - (wt_high - wt_none)"
FACTORIAL = "~ C(batch) + age + genotype * treatment"
CALLS = {
    "contrast": {**CONTRAST, "contrast": INTERACTION},
    "weighted_contrast": {"design": "~ 0 + group + C(batch)", "term": "group"}
    | {"contrast": INTERACTION, "weights": "precision"},
    "joint": CONTRAST
    | {"contrast": ["ko_high - ko_none", {"ko_low": 0.5, "wt_low": 0.5, "wt_none": -1}]},
    "interaction": {"design": FACTORIAL},
    "main_effect": {"design": FACTORIAL, "term": "genotype"},
    "slopes": {"design": "~ C(batch) + genotype * age", "term": "age : genotype"},
    "curve": {"design": "~ genotype + poly(age, 2)"},
    "weighted": {"y": "genotype", "positive": "ko", "weights": "precision"},
    "weighted_classes": {"y": "treatment", "weights": "precision"},
    "cox": {"y": "months", "event": "relapsed"},
    "adjusted_cox": {"y": "months", "event": "relapsed", "covariates": ["age", "C(batch)"]},
}


def dataset(values=X, sheet=SHEET):
    return fastfs.open(values).with_annotations(sheet)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", CALLS)
def test_r_agrees(name, storage):
    expected = EXPECTED.filter(regex=rf"^{name}\.").rename(columns=lambda c: c.partition(".")[2])
    scores = [s for s in ("t", "f", "moderated_t", "moderated_f", "cox") if s in expected]
    ranking = fastfs.rank(dataset(storage(X)), scores=scores, **CALLS[name])
    for column, values in expected.items():
        np.testing.assert_allclose(ranking[column], values, rtol=1e-8, err_msg=column)


def test_the_default_score_follows_the_width_of_the_hypothesis():
    found = [
        fastfs.rank(dataset(), **CALLS[n]).scores for n in ("contrast", "joint", "curve", "cox")
    ]
    assert found == [("t",), ("f",), ("f",), ("cox",)]


def test_the_result_names_its_model():
    ranking = fastfs.rank(
        dataset(), "group", contrast="ko_high - wt_high", covariates=["C(batch)", "age"]
    )
    assert (ranking.positive, ranking.reference) == ("ko_high", "wt_high")
    assert ranking.model == (
        "group: ko_high (8) against wt_high (8). "
        "Adjusted for batch as a factor of 4 levels, age as a slope."
    )
    assert "genotype[T.ko]:age" in fastfs.rank(dataset(), **CALLS["slopes"]).model


def test_a_formula_follows_the_order_of_a_categorical_unless_told():
    with pytest.warns(fastfs.FastfsWarning, match="Taking 'ko' as the positive"):
        own = fastfs.rank(dataset(), design="~ age + genotype")
    turned = fastfs.rank(dataset(), design="~ age + genotype", positive="wt")
    twins.assert_close(own["t"], -turned["t"])
    plain = fastfs.rank(dataset(), "genotype", positive="ko", covariates="age")
    twins.assert_close(own["t"], plain["t"])


def test_a_class_without_values_spoils_only_the_contrasts_that_use_it():
    values = X[:, :2].copy()
    values[SHEET["group"] == "wt_low", 0] = values[SHEET["group"] == "ko_low", 1] = np.nan
    with pytest.warns(fastfs.FastfsWarning, match="No t for 1 feature"):
        ranking = fastfs.rank(dataset(values), "group", contrast="(ko_high + ko_low)/2 - ko_none")
    means = pd.Series(values[:, 0]).groupby(SHEET["group"]).mean()
    expected = (means["ko_high"] + means["ko_low"]) / 2 - means["ko_none"]
    twins.assert_close(ranking["mean_diff"], np.array([expected, np.nan]))


@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
def test_a_contrast_that_does_not_sum_to_zero_tests_the_level(storage):
    values, y = np.where(X[:, :10] > 8, X[:, :10], 0), SHEET["genotype"]
    with pytest.warns(fastfs.FastfsWarning, match="do not sum to 0"):
        ranking = fastfs.rank(storage(values), y, contrast="ko")
    pooled = (values[y == "ko"].var(0, ddof=1) + values[y == "wt"].var(0, ddof=1)) / 2
    twins.assert_close(ranking["t"], values[y == "ko"].mean(0) / np.sqrt(pooled / 24))


def test_an_interaction_with_an_empty_cell_tests_what_is_left():
    data = dataset().take_samples((SHEET["group"] != "ko_low").to_numpy())
    with pytest.warns(fastfs.FastfsWarning, match="Only 1 of the 2 columns"):
        ranking = fastfs.rank(data, design="~ genotype * treatment", scores="f")
    twins.assert_close(ranking["f"], fastfs.rank(data, "group", contrast=INTERACTION)["t"] ** 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"y": "group", "contrast": "ko_hihg - wt_none"}, "Did you mean 'ko_high'.*'wt_none'"),
        ({"y": "batch", "contrast": "2 - 1"}, "backticks"),
        ({"y": "group", "contrast": "ko_high * wt_none"}, "Cannot read the contrast"),
        ({"y": "group", "contrast": "ko_high", "covariates": "age"}, "do not sum to 0"),
        ({"y": "group", "contrast": "ko_low - wt_low", "covariates": "genotype"}, "confounded"),
        ({"y": "group", "contrast": "ko_low - wt_low", "positive": "ko_low"}, "does not go with"),
        ({"y": "group", "contrast": "ko_low - wt_low", "scores": "auc"}, "contrast or design"),
        (
            {"y": "genotype", "covariates": "group", "positive": "ko"},
            "replicate='group'",
        ),
        ({"design": FACTORIAL, "term": "sex"}, "Choose from.*'genotype:treatment'"),
        ({"design": FACTORIAL, "scores": "t"}, "tested jointly"),
        ({"design": "~ genotyp"}, "Did you mean 'genotype'"),
        ({"design": "age ~ genotype"}, "one-sided"),
        ({"design": "~ genotype +"}, "Cannot read the design"),
        ({"design": "~ log(age - 50)"}, "not finite"),
        ({"y": "age", "term": "age"}, "Give the formula"),
        ({"y": "genotype", "positive": "ko", "weights": "precision", "scores": "auc"}, "weights"),
        ({"y": "age", "weights": -np.ones(48)}, "not negative"),
        ({"y": "months", "event": "batch"}, "true or 1"),
        ({"y": "months", "event": np.zeros(48)}, "all are censored"),
        ({"y": "months", "event": "relapsed", "scores": "r"}, "censored times"),
        ({"y": "age", "scores": "cox"}, "needs survival"),
    ],
)
def test_what_cannot_be_tested_says_why(options, message):
    with pytest.raises(fastfs.InputError, match=message):
        fastfs.rank(dataset(), **options)


@pytest.mark.parametrize(
    "term",
    [
        "open(PATH, 'w')",
        "np.save(PATH, age)",
        "I(age.to_csv(PATH))",
        "{__import__('pathlib').Path(PATH).touch()}",
        "I([age for _ in age])",
        "I((lambda: age)())",
        "I(age + 9**9**9)",
    ],
)
def test_a_formula_runs_no_code(term, tmp_path):
    with pytest.raises(fastfs.InputError, match="A design may hold"):
        fastfs.rank(
            dataset(), design=f"~ {term}".replace("PATH", repr((tmp_path / "x").as_posix()))
        )
    assert not list(tmp_path.iterdir())


def test_numbered_batches_are_factors_and_ages_are_not():
    options = {"y": "genotype", "positive": "ko"}
    ranking = fastfs.rank(dataset(), covariates="batch", **options)
    twins.assert_close(fastfs.rank(dataset(), covariates="C(batch)", **options)["t"], ranking["t"])
    random = np.random.default_rng(0)
    ages = {"age": random.integers(20, 80, 2000)}
    assert fastfs.rank(random.random((2000, 2)), np.arange(2000) % 2, covariates=ages).notes == [
        "Adjusted for age as a slope."
    ]


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (2, {"scores": "t,welch,r,snr,cohens_d,moderated_t,variance,chi2,info_gain,bns,log_odds"}),
        (3, {"scores": "f,chi2,info_gain", "min_nonzero": 30}),
        (48, {"scores": "r,variance", "target": "continuous"}),
        (2, {"scores": "t,moderated_t", "covariates": ["age", "C(batch)"]}),
    ],
)
def test_whole_weights_are_repeated_rows(classes, options, storage):
    values, y = np.where(X < 8, 0, X), twins.shuffled_labels(0, 48, classes)
    values[:, 0] = 0.1
    weights = np.random.default_rng(0).integers(0, 4, 48)
    rows = np.arange(48).repeat(weights)
    repeated = fastfs.rank(dataset(values[rows], SHEET.iloc[rows]), y[rows], **options)
    weighted = fastfs.rank(dataset(storage(values)), y, weights=weights, **options)
    columns = [c for c in repeated if not c.startswith("n_")]
    twins.assert_matches(weighted, {column: repeated[column] for column in columns})


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("scores", ["t,welch,cohens_d,variance", "chi2,log_odds"])
def test_the_unit_of_fractional_weights_does_not_matter(scores, storage):
    data = dataset(storage(np.where(np.random.default_rng(0).random(X.shape) < 0.5, X, 0)))
    options = {"scores": scores, "positive": "ko", "min_nonzero": 5}
    first, second = (
        fastfs.rank(data, "genotype", weights=SHEET["precision"].to_numpy() * unit, **options)
        for unit in (1, 1e-3)
    )
    twins.assert_matches(first, {column: second[column] for column in second})


@pytest.mark.parametrize("weight", [1 / 48, 0.1, 0.7, 100.5])
def test_equal_fractional_weights_count_each_sample_once(weight):
    data = dataset(np.triu(np.ones((48, 48)))[:, :40])
    options = {"scores": "chi2,log_odds", "positive": "ko", "min_nonzero": 5}
    plain = fastfs.rank(data, "genotype", **options)
    weighted = fastfs.rank(data, "genotype", weights=np.full(48, weight), **options)
    twins.assert_matches(weighted, {column: plain[column] for column in plain})


@pytest.mark.parametrize("lone", [1, 0.5])
def test_the_weight_of_a_sample_without_its_partner_does_not_count(lone):
    values, places = X[:21].copy(), np.arange(21)
    values[:, 0] = 1
    options = {"y": places % 2, "pairs": places // 2, "weights": [2, 2, 3, 3] * 5 + [lone]}
    with pytest.warns(fastfs.FastfsWarning, match="in incomplete pairs"):
        found = fastfs.rank(values, **options)
    expected = fastfs.rank(values[:20], **{name: each[:20] for name, each in options.items()})
    assert found.columns == expected.columns
    twins.assert_matches(found, {column: expected[column] for column in expected})


def test_large_weights_do_not_make_the_prior_costly():
    values = X.copy()
    values[::2, 0] = np.nan
    options = {"scores": "moderated_t", "positive": "ko", "weights": np.full(48, 200_000)}
    fastfs.rank(dataset(), "genotype", **options)  # Loads the kernels.
    tracemalloc.start()
    try:
        fastfs.rank(dataset(values), "genotype", **options)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("score", "effect"), [("cox", "log_hazard"), ("t", "mean_diff"), ("r", "r"), ("auc", "auc")]
)
def test_a_score_is_shown_with_its_own_effect(score, effect):
    if score == "cox":
        ranking = fastfs.rank(X, SHEET["months"], event=SHEET["relapsed"])
    else:
        ranking = fastfs.rank(dataset(), "genotype", positive="ko", scores="t,r,auc")
    assert effect_column(ranking, score) == effect


def test_survival_records_and_missing_events():
    y = np.array(list(zip(SHEET["relapsed"], SHEET["months"], strict=True)), "?,f8")
    np.testing.assert_allclose(fastfs.rank(X, y)["cox"], EXPECTED["cox.cox"], rtol=1e-8)
    events = np.where(np.arange(48) < 2, np.nan, SHEET["relapsed"])
    with pytest.warns(fastfs.FastfsWarning, match="Left out 2 samples without event"):
        ranking = fastfs.rank(X, SHEET["months"], event=events)
    twins.assert_close(ranking["cox"], fastfs.rank(X[2:], y[2:])["cox"])


def test_a_feature_that_separates_the_events_leads():
    times = np.arange(1.0, 49)
    values = np.column_stack([X[:, 0], -times, times > 24, np.ones(48)])
    with pytest.warns(fastfs.FastfsWarning, match="perfectly separated by 2 features"):
        ranking = fastfs.rank(values, times, event=np.ones(48))
    assert ranking.order.tolist() == [1, 2, 0, 3]
    assert ranking["log_hazard"][1:3].tolist() == [np.inf, -np.inf]
    # In the limit only the order within each half is left to chance.
    ratio = 2 * np.log(np.arange(25, 49) / np.arange(1, 25)).sum()
    np.testing.assert_allclose(ranking["cox"][2], -np.sqrt(ratio), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "time", "covariates"),
    [("days", "days", None), ("years", "years", None), ("adjusted", "days", ["age", "er"])],
)
def test_cox_on_breast_tumours(real_data, name, time, covariates):
    folder = real_data / "reference/survival"
    expected = pd.read_csv(folder / "reference.tsv.gz", sep="\t", index_col=0)
    with fastfs.open(folder / "expression.tsv.gz", samples=folder / "samples.tsv") as data:
        ranking = fastfs.rank(data, time, event="event", covariates=covariates)
    for ours, theirs in (("cox", "z"), ("cox_p", "p"), ("log_hazard", "log_hazard")):
        np.testing.assert_allclose(ranking[ours], expected[f"{name}_{theirs}"], rtol=1e-6)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_variance_needs_no_label(storage):
    ranking = fastfs.rank(storage(X), scores="variance")
    expected = {"variance": np.nanvar(X, axis=0, ddof=1), "mean": np.nanmean(X, axis=0)}
    twins.assert_matches(ranking, expected)
    twins.assert_matches(fastfs.rank(storage(X), SHEET["group"], scores="variance"), expected)


def spread(X, y):
    return np.nanmax(X[y == "ko"], axis=0) - np.nanmin(X[y == "wt"], axis=0)


def test_a_function_is_a_score(tmp_path):
    from sklearn.feature_selection import f_classif

    np.save(tmp_path / "x.npy", wide := np.tile(X[:, :10], 300))
    y = SHEET["genotype"].to_numpy(str)
    with pytest.warns(fastfs.FastfsWarning, match="positive class"):
        ranking = fastfs.rank(tmp_path / "x.npy", y, scores=[spread, f_classif, "t"], memory="2MB")
    assert ranking.by == "spread" and "spread_p" not in ranking
    twins.assert_close(ranking["spread"], spread(wide, y))
    twins.assert_close(ranking["f_classif_q"], stats.false_discovery_control(ranking["t_p"]))
    with pytest.raises(fastfs.InputError, match="a number for each of the 40 columns"):
        fastfs.rank(X, y, scores=lambda X, y: X.mean())


def test_unscored_features_are_counted_by_group():
    values, y = X[:, :10].copy(), np.arange(48) % 2
    values[y == 0, :3], values[:, 3] = np.nan, 1
    with pytest.warns(fastfs.FastfsWarning, match="No t for 3 features.*3 of them.*one group"):
        ranking = fastfs.rank(values, y, scores="t")
    assert ranking["n_reference"][:4].tolist() == [0, 0, 0, 24]
    assert ranking["n_positive"][:4].tolist() == [24] * 4
    assert "4 unscored" in repr(ranking)


def test_add_column_joins_by_name():
    ranking = fastfs.rank(pd.DataFrame(X[:, :3], columns=list("abc")), np.arange(48) % 2)
    ranking.add_column("series", pd.Series({"c": "C", "x": "X", "a": "A", "b": "B"}))
    assert ranking["series"].tolist() == ["A", "B", "C"]
    with pytest.warns(fastfs.FastfsWarning, match="no value for 2 features"):
        ranking.add_column("mapping", {"b": 2})
    twins.assert_close(ranking["mapping"], np.array([np.nan, 2, np.nan]))
    with pytest.raises(fastfs.InputError, match="No name"):
        ranking.add_column("other", {"x": 1, "y": 2, "z": 3})


def test_presence_scores_say_when_nothing_is_zero():
    with pytest.warns(fastfs.FastfsWarning) as said:
        fastfs.rank(X[:, :10], np.arange(48) % 2, scores="info_gain")
    assert "only whether a value is zero" in str(said[0].message)
