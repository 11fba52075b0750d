"""Covariates, pairs and effect sizes, against least squares and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import fastfs
from fastfs.design import linear_model
from tests import twins

RANDOM = np.random.default_rng(0)
SHEET = pd.DataFrame({"age": RANDOM.normal(50, 9, 48), "batch": RANDOM.choice(list("abc"), 48)})
NUISANCE = np.column_stack(
    [np.ones(48), SHEET["age"], SHEET["batch"] == "b", SHEET["batch"] == "c"]
)
X = RANDOM.normal(1000, 1, (48, 12)) + NUISANCE[:, 1:] @ RANDOM.normal(size=(3, 12))
X[RANDOM.random(X.shape) < np.linspace(-0.2, 0.2, 12)] = np.nan


def regression(x, tested, nuisance=NUISANCE):
    """The last coefficient, F, its p, and the partial correlation."""
    x, tested, nuisance = (part[x == x] for part in (x - np.nanmean(x), np.c_[tested], nuisance))
    full = np.column_stack([nuisance, tested])
    fits = [np.linalg.lstsq(design, x, rcond=None) for design in (nuisance, full)]
    without, left = (
        ((x - d @ fit[0]) ** 2).sum() for d, fit in zip((nuisance, full), fits, strict=True)
    )
    dfs = fits[1][2] - fits[0][2], len(x) - fits[1][2]
    f, effect = (without - left) / dfs[0] / (left / dfs[1]), fits[1][0][-1]
    return effect, f, stats.f.sf(f, *dfs), np.sign(effect) * np.sqrt(1 - left / without)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_two_groups_with_covariates(storage):
    y = twins.shuffled_labels(0, 48)
    ranking = fastfs.rank(storage(X), y, covariates=SHEET, scores="t,f,r")
    effect, f, p, r = np.transpose([regression(x, y) for x in X.T])
    expected = {"mean_diff": effect, "t": np.sign(effect) * f**0.5, "t_p": p, "f": f, "r": r}
    twins.assert_matches(ranking, expected)


def test_classes_and_continuous_targets_with_covariates():
    y = twins.shuffled_labels(0, 48, 4)
    _, f, p, _ = np.transpose([regression(x, y[:, None] == [1, 2, 3]) for x in X.T])
    twins.assert_matches(fastfs.rank(X, y, covariates=SHEET), {"f": f, "f_p": p})
    dose = np.random.default_rng(1).normal(size=48)
    *_, p, r = np.transpose([regression(x, dose) for x in X.T])
    twins.assert_matches(fastfs.rank(X, dose, covariates=SHEET), {"r": r, "r_p": p})


def test_pairs_match_by_value_and_not_by_position():
    order = np.random.default_rng(2).permutation(48)
    y, pairs = np.repeat([0, 1], 24), np.tile(np.arange(24), 2)
    ranking = fastfs.rank(X[order], y[order], pairs=pairs[order])
    t, p = stats.ttest_rel(X[24:], X[:24], nan_policy="omit")
    twins.assert_matches(ranking, {"t": t, "t_p": p, "mean_diff": np.nanmean(X[24:] - X[:24], 0)})


def test_blocks_of_three_classes():
    y, blocks = np.arange(48) % 3, np.arange(48) // 3
    nuisance = 1.0 * (blocks[:, None] == np.arange(16))
    _, f, p, _ = np.transpose([regression(x, y[:, None] == [1, 2], nuisance) for x in X.T])
    twins.assert_matches(fastfs.rank(X, y, pairs=blocks), {"f": f, "f_p": p})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"covariates": SHEET.assign(site=np.arange(48) % 4).astype({"site": str})},
            "with 'site':",
        ),
        ({"covariates": SHEET, "scores": "auc"}, "does not support"),
        ({"covariates": np.eye(48)[:, :46] + RANDOM.normal(size=(48, 46))}, "as many terms"),
        ({"pairs": np.arange(48) // 4}, "covariates or replicate instead"),
        ({"pairs": np.arange(48) % 2}, "no complete pairs"),
    ],
)
def test_designs_that_cannot_be_fitted(options, message):
    with pytest.raises(fastfs.InputError, match=message):
        fastfs.rank(X, np.arange(48) % 2, **options)


def test_effect_sizes():
    data, y = np.nan_to_num(X), twins.shuffled_labels(0, 48)
    high, low = data[y == 1], data[y == 0]
    ranking = fastfs.rank(data, y, scores="mean_diff,cohens_d,nonzero_share")
    interval = stats.ttest_ind(high, low).confidence_interval()
    spread = np.sqrt((high.var(axis=0, ddof=1) + low.var(axis=0, ddof=1)) / 2)
    expected = {
        "mean_diff_low": interval.low,
        "mean_diff_high": interval.high,
        "cohens_d": (high.mean(axis=0) - low.mean(axis=0)) / spread,
        "nonzero_positive": (high != 0).mean(axis=0),
        "nonzero_reference": (low != 0).mean(axis=0),
    }
    twins.assert_matches(ranking, expected)


@pytest.mark.parametrize("score", ["stump", "balanced_stump"])
def test_a_stump_has_the_error_rates_that_it_reports(score):
    data, y = twins.awkward_matrix(0, 48, 20), 1 * (twins.shuffled_labels(0, 48, 3) == 0)
    ranking = fastfs.rank(data, y, scores=score)
    called = (data > ranking[f"{score}_threshold"]) == (ranking[f"{score}_direction"] > 0)
    twins.assert_close(ranking[f"{score}_fpr"], called[y == 0].mean(axis=0))
    twins.assert_close(ranking[f"{score}_fnr"], (~called[y == 1]).mean(axis=0))


def test_a_stray_word_among_measurements_is_named():
    X, names = np.random.default_rng(0).normal(size=(60, 3)), [f"s{n}" for n in range(60)]
    sheet = pd.DataFrame({"sample": names, "ill": np.arange(60) // 30})
    sheet["age"] = ["unknown", *map(str, 30 + np.arange(14))] * 4
    sheet["cluster"] = ["doublet", *map(str, range(14))] * 4
    data = fastfs.open(X, sample_names=names, samples=sheet)
    for options in {"y": "ill", "covariates": "age"}, {"design": "~ age + ill"}, {"y": "age"}:
        with pytest.raises(fastfs.InputError, match="age holds numbers, but also 'unknown'"):
            fastfs.rank(data, scores="f", **options)
    fastfs.rank(data, "ill", scores="f", covariates="C(age)")
    fastfs.rank(data, "cluster", scores="f")


BATCH = RANDOM.permutation(48) % 4


@pytest.mark.parametrize(
    ("name", "values", "is_factor"),
    [
        ("batch", BATCH + 1, True),
        ("x", np.array([3, 17, 40, 41])[BATCH], True),
        ("x", np.append(BATCH[1:] * 7.0, 99), True),
        ("x", 101 + np.minimum(np.arange(48) // 3, 14), True),
        ("run_date", 20240101 + 100 * BATCH, True),
        ("age_group", BATCH, True),
        ("I(batch)", BATCH, False),
        ("patientAge", 6 + BATCH, False),
        ("dose_mg", 10 * BATCH, False),
        ("x", RANDOM.integers(20, 80, 48), False),
        ("platelets", RANDOM.integers(150, 250, 48), False),
    ],
)
def test_numbers_that_repeat_like_levels_are_a_factor(name, values, is_factor):
    y = twins.shuffled_labels(0, 48)
    ranking = fastfs.rank(X[:, :5], y, covariates={name: values}, scores="f")
    nuisance = values[:, None] == np.unique(values) if is_factor else np.c_[np.ones(48), values]
    twins.assert_close(ranking["f"], np.array([regression(x, y, nuisance)[1] for x in X.T[:5]]))
    assert any(f"For one slope, call it I({name})" in note for note in ranking.notes) == is_factor


def test_a_formula_keeps_numbers_a_slope():
    y, names = twins.shuffled_labels(0, 48), [f"s{n}" for n in range(48)]
    sheet = pd.DataFrame({"sample": names, "batch": BATCH, "y": y})
    data = fastfs.open(X[:, :5], sample_names=names, samples=sheet)
    with pytest.warns(fastfs.FastfsWarning, match=r"write C\(batch\)"):
        ranking = fastfs.rank(data, design="~ batch + y", scores="f")
    expected = [regression(x, y, np.c_[np.ones(48), BATCH])[1] for x in X.T[:5]]
    twins.assert_close(ranking["f"], np.array(expected))


def test_only_the_confounded_covariates_are_named_without_a_fit_for_each(monkeypatch):
    y, random = np.arange(48) % 2, np.random.default_rng(1)
    covariates = {f"x{n}": random.normal(size=48) for n in range(30)}
    covariates |= {"batch": BATCH, "copy": covariates["x1"]}
    covariates["last"] = 1e4 * (y - 3 * covariates["x7"] + covariates["x20"] / 100)
    calls, original = [], linear_model._factorise
    monkeypatch.setattr(linear_model, "_factorise", lambda *a: calls.append(1) or original(*a))
    with pytest.raises(fastfs.InputError, match="with 'x7', 'x20', 'last': their"):
        fastfs.rank(X, y, covariates=covariates)
    assert len(calls) <= 2
    with pytest.raises(fastfs.InputError, match="with 'batch', 'shifted': their"):
        fastfs.rank(X, y, covariates={**SHEET, "batch": BATCH, "shifted": y + BATCH**2 / 7})


def test_a_class_spelt_in_two_ways_is_refused():
    y = np.tile(["tumour", "normal", "Tumour"], 16)
    with pytest.raises(fastfs.InputError, match=r"'Tumour', 'tumour'\. If they are one"):
        fastfs.rank(X, y, positive="tumour")
    for labels, target in (y, "classes"), (np.tile(["AA", "Aa", "aa"], 16), "auto"):
        with pytest.warns(fastfs.FastfsWarning, match="kept apart"):
            assert len(fastfs.rank(X, labels, target=target).target.groups) == 3
