"""`replicate`: a random intercept for each donor, against lmerTest and a dense twin."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, stats

import fastfs
from fastfs import FastfsWarning, InputError
from fastfs.io.inputs import as_dataset


def course(donors, times):
    """Each donor is in one arm, and is sampled at every time."""
    donor, time = np.divmod(np.arange(donors * times), times)
    sheet = pd.DataFrame({"donor": donor, "arm": donor % 2, "time": [f"t{t}" for t in time]})
    return sheet.assign(cell=sheet["time"] + "_" + sheet["arm"].astype(str), site=donor % 3)


def noise(sheet, features, sd=1.0, seed=0):
    random = np.random.default_rng(seed)
    own = random.normal(size=(sheet["donor"].max() + 1, features))[sheet["donor"]]
    return sd * own + random.normal(size=own.shape)


def rank(values, sheet, *args, **options):
    data = as_dataset(values).with_annotations(sheet.reset_index(drop=True))
    return fastfs.rank(data, *args, **{"replicate": "donor"} | options)


def twin(y, X, donor, weights, tested):
    """The last coefficient, F, and for one coefficient Satterthwaite's df: from whole matrices."""
    y, X, donor, weights = (each[y == y] for each in (y, X, donor, weights))

    def fit(logs):
        V = np.exp(logs[0]) * np.diag(1 / weights) + np.exp(logs[1]) * (donor == donor[:, None])
        covariance = np.linalg.inv(X.T @ np.linalg.solve(V, X))
        effects = covariance @ X.T @ np.linalg.solve(V, y)
        squares = (y - X @ effects) @ np.linalg.solve(V, y - X @ effects)
        deviance = np.linalg.slogdet(V)[1] - np.linalg.slogdet(covariance)[1] + squares
        return deviance, effects[-tested:], covariance[-tested:, -tested:]

    def slope(function, at):
        return np.array([(function(at + h) - function(at - h)) / 2e-4 for h in 1e-4 * np.eye(2)])

    best = optimize.minimize(lambda at: fit(at)[0], [0, 0], jac="3-point", tol=1e-7).x
    curvature = slope(lambda at: slope(lambda near: fit(near)[0], at), best)
    growth, (_, effects, covariance) = slope(lambda at: np.log(fit(at)[2][-1, -1]), best), fit(best)
    df = 1 / (growth @ np.linalg.solve(curvature, growth))
    return effects[-1], effects @ np.linalg.solve(covariance, effects) / tested, df


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("label", ["arm", "dose", "time"])
def test_uneven_donors_with_gaps_get_the_twins_fit(label, weighted):
    random = np.random.default_rng(1)
    sheet = course(10, 4).sample(34, random_state=0).assign(dose=random.normal(size=34))
    values, weights = noise(sheet, 5, sd=2) + 50, random.integers(1, 1 + 3**weighted, 34)
    values[:, 2:][random.random((34, 3)) < 0.15] = np.nan
    columns = {name: sheet[[name]] for name in ("arm", "dose")}
    columns["time"] = pd.get_dummies(sheet["time"], drop_first=True)
    own = columns.pop(label)
    X = np.hstack([np.ones((34, 1)), *columns.values(), own]).astype(float)
    fits = [twin(y, X, sheet["donor"].to_numpy(), weights, own.shape[1]) for y in values.T]
    effect, f, df = np.transpose(fits)
    options = {"covariates": list(columns), "p_values": "textbook"}
    options["weights"] = weights if weighted else None
    found = rank(
        values, sheet, label, scores="f" if label == "time" else "r,moderated_t", **options
    )
    assert list(found["n"]) == list(np.isfinite(values).sum(axis=0))
    if label == "time":
        return np.testing.assert_allclose(found["f"], f, rtol=1e-5)
    np.testing.assert_allclose(found["r_p"], stats.f.sf(f, 1, df), rtol=1e-4)
    np.testing.assert_allclose(found["r"], np.sign(effect) * np.sqrt(f / (f + df)), rtol=1e-4)
    if label == "arm":
        found = rank(values, sheet, label, scores="mean_diff", **options)
        margin = stats.t.isf(0.025, df) * np.abs(effect) / np.sqrt(f)
        np.testing.assert_allclose(found["mean_diff"], effect, rtol=1e-5)
        np.testing.assert_allclose(found["mean_diff_high"] - effect, margin, rtol=1e-4)


@pytest.mark.parametrize(("name", "design"), [("between", "+"), ("within", "*")])
def test_the_influenza_study_is_lmertests(real_data, name, design):
    folder = real_data / "reference/repeated"
    study = fastfs.open(folder / "expression.tsv.gz", samples=folder / "samples.tsv")
    expected = pd.read_table(folder / "reference.tsv.gz")
    sides = {"positive": "sx"} if name == "between" else {}
    found = fastfs.rank(study, design=f"~ phase {design} outcome", replicate="subject", **sides)
    for ours, theirs, rtol in (("mean_diff", "diff", 1e-4), ("t", "t", 1e-4), ("t_p", "p", 1e-3)):
        np.testing.assert_allclose(found[ours], expected[f"{name}_{theirs}"], rtol=rtol)


@pytest.mark.parametrize("trend", [False, True])
def test_a_balanced_study_is_limma_of_the_donors_means_or_with_fixed_donors(trend):
    sheet = course(12, 3)
    values = noise(sheet, 200, sd=30) * np.random.default_rng(1).lognormal(0, 0.3, 200)
    means, t, f = values.reshape(12, 3, -1).mean(axis=1), ["t", "moderated_t"], ["f", "moderated_f"]
    for scores, options, plain in (
        (t, {"y": "arm", "covariates": "time"}, (means, sheet[::3], "arm")),
        (f, {"y": "site", "covariates": "time"}, (means, sheet[::3], "site")),
        (f, {"y": "time"}, (values, sheet, "time")),
    ):
        shared = {"scores": scores, "trend": trend, "p_values": "textbook", "target": "classes"}
        found = rank(values, sheet, **options, **shared)
        expected = rank(*plain, covariates=None if "covariates" in options else "donor", **shared)
        assert "random intercept for donor" in found.model and "random" not in expected.model
        for column in (*scores, *(f"{score}_p" for score in scores)):
            np.testing.assert_allclose(found[column], expected[column], rtol=1e-7)


@pytest.mark.parametrize(
    ("score", "options"),
    [
        ("t", {"y": "arm", "covariates": "time"}),
        ("t", {"y": "cell", "contrast": "t0_1 - t0_0"}),
        ("f", {"y": "site", "target": "classes"}),
        ("f", {"design": "~ C(arm) * time"}),
        ("f", {"y": "cell"}),
    ],
)
def test_six_donors_make_no_false_calls(score, options):
    sheet = course(6, 3).drop(index=[4, 17])
    values = noise(sheet, 5000, sd=np.geomspace(0.3, 3, 5000))
    found = rank(values, sheet, scores=[score, f"moderated_{score}"], **options)
    # With so few df, the plain tests are cautious.
    for p, least in ((found[f"{score}_p"], 0.01), (found[f"moderated_{score}_p"], 0.035)):
        assert least < np.mean(p < 0.05) < 0.065 and np.sum(p < 0.001) <= 13


def test_donors_that_seem_alike_are_still_few():
    sheet = course(6, 4)
    values = noise(sheet, 1, sd=0).reshape(6, 4)
    values = (values - values.mean(axis=1, keepdims=True)).reshape(-1, 1) + sheet[["arm"]].values
    t = stats.ttest_ind(*(values[sheet["arm"] == arm, 0] for arm in (1, 0))).statistic
    for p_values, df in (("calibrated", 4), ("textbook", 22)):
        found = rank(values, sheet, "arm", p_values=p_values)
        assert (found["t"][0], found["t_p"][0]) == pytest.approx((t, 2 * stats.t.sf(t, df)))


def test_layout_budget_and_threads_change_nothing():
    sheet = course(8, 3).sample(frac=1, random_state=0)
    values = noise(sheet, 600).clip(0).astype(np.float32)
    options = {"y": "arm", "scores": "t,moderated_t", "trend": True}
    expected = rank(values, sheet, **options)
    for layout in (sparse.csr_array, np.asfortranarray):
        found = rank(layout(values), sheet, **options, memory="200KB", threads=3)
        for column in expected:
            np.testing.assert_allclose(found[column], expected[column], rtol=1e-9)


def test_awkward_features():
    sheet = course(6, 3)
    values, donor, arm = noise(sheet, 7), sheet["donor"].to_numpy(), sheet["arm"].to_numpy()
    values[:, 0], values[:, 1], values[arm == 0, 2], values[donor > 1, 3] = 0.1, *[np.nan] * 3
    values[:, 4], values[sheet["time"] != "t0", 5] = values[3 * donor, 4], np.nan
    values[0, 6] = np.inf
    with pytest.warns(FastfsWarning, match="No t for|Infinite values in 1 feature"):
        found = rank(values, sheet, "arm", scores="t,moderated_t")
    assert np.isnan(found["t_p"][[0, 1, 2, 3, 6]]).all()
    assert np.isnan(found["moderated_t_p"][[1, 2, 3, 6]]).all()
    expected = stats.ttest_ind(values[3::6, 4:6], values[::6, 4:6]).pvalue
    np.testing.assert_allclose(found["t_p"][4:6], expected, rtol=1e-5)


def test_nothing_changes_where_donors_are_fixed_or_single():
    sheet = course(8, 2).assign(late=[0, 1] * 8)
    values = noise(sheet, 20)
    for options in ({"pairs": "donor"}, {"covariates": "C(donor)"}, {"replicate": np.arange(16)}):
        found = rank(values, sheet, "late", **options)
        expected = rank(values, sheet, "late", **options | {"replicate": None})
        assert found.to_frame().equals(expected.to_frame()) and found.model == expected.model


def test_a_sample_without_a_donor_is_left_out_of_a_view():
    sheet = course(8, 3)
    values, order = noise(sheet, 20), np.random.default_rng(0).permutation(24)[:22]
    donors = np.where(order == order[0], np.nan, sheet["donor"][order])
    view = as_dataset(values).with_annotations(sheet).take_samples(order)
    with pytest.warns(FastfsWarning, match="Left out 1 sample with no donor"):
        found = fastfs.rank(view, "arm", replicate=donors)
    rest = np.sort(order[1:])
    np.testing.assert_allclose(found["t_p"], rank(values[rest], sheet.iloc[rest], "arm")["t_p"])


@pytest.mark.parametrize(
    ("donors", "options", "message"),
    [
        (6, {"scores": "auc"}, "'auc' takes all samples as independent.*fit: 't'"),
        (6, {"scores": "welch"}, "'welch' takes all samples"),
        (6, {"event": "arm"}, "event does not go with replicate"),
        (6, {"covariates": "donor"}, "confounded with 'donor'.*replicate='donor'"),
        (2, {}, "The label 'arm' cannot be tested.*2 levels of 'donor'"),
        (310, {"covariates": {"C(plate)": np.arange(930) // 2}}, "with plate this one has"),
    ],
)
def test_refusals(donors, options, message):
    sheet = course(donors, 3)
    with pytest.raises(InputError, match=message):
        rank(noise(sheet, 3), sheet, "arm", **options)
