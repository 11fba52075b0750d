"""The sample audit names the faults that are planted, and nothing in sound studies."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fastfs
from fastfs import FastfsWarning
from fastfs.ranking.audit.swaps import _centred, _LeftOut

GROUP = np.arange(12) % 2
PAIR = np.array(list("abcdef")).repeat(2)


def logs(group=GROUP, seed=0, genes=600, effect=1.5, noise=0.25):
    random = np.random.default_rng(seed)
    changes = random.normal(0, effect, (3, genes)) * (random.random((3, genes)) < 0.2)
    noise = random.normal(size=(len(group), genes)) * np.reshape(noise, (-1, 1))
    return random.uniform(5, 10, genes) + changes[group] + noise


def counted(values):
    return np.random.default_rng(0).poisson(2**values)


def findings(counts, group=GROUP, **options):
    with pytest.warns(FastfsWarning, match="No sample was dropped") as said:
        ranking = fastfs.differential_expression(counts, group, **options)
    assert len(said) == 1 and str(said[0].message) in ranking.notes
    assert np.nanmax(ranking["n"]) == len(group)
    audit = pickle.loads(pickle.dumps(ranking)).audit
    assert all(evidence in str(said[0].message) for evidence in audit["evidence"])
    return dict(zip(audit["sample"].map(int), audit["finding"], strict=True))


@pytest.mark.parametrize("options", [{}, {"pairs": PAIR}, {"covariates": np.repeat(["x", "y"], 6)}])
@pytest.mark.parametrize("other", [3, 9])
def test_traded_samples(options, other):
    counts = counted(logs() + np.random.default_rng(1).normal(0, 0.3, (6, 600)).repeat(2, axis=0))
    counts[[2, other]] = counts[[other, 2]]
    assert findings(counts, **options) == {2: "swapped", other: "swapped"}


@pytest.mark.parametrize("options", [{}, {"positive": 1, "reference": 0}])
def test_a_wrong_label_among_three_classes(options):
    group = np.arange(12) % 3
    counts = counted(logs(group))
    group[4] = 2
    assert findings(counts, group, **options) == {4: "swapped"}


def test_failed_and_duplicated_samples():
    counts, random = counted(logs()), np.random.default_rng(1)
    counts[0] = random.binomial(counts[0], 0.01)
    counts[1] = random.poisson(counts[1] * 2 ** random.normal(size=600))
    counts[[4, 6]] = counts[2]
    expected = {0: "failed", 1: "failed", 2: "duplicated", 4: "duplicated", 6: "duplicated"}
    assert findings(counts) == expected


def test_a_large_study_within_its_budget():
    group = np.arange(1500) % 2
    counts = counted(logs(group, genes=400))
    counts[1400], counts[7] = counts[20] + (counts[0] % 3), counts[7, ::-1]
    group[900] = 1
    findings(counts, group)
    tracemalloc.start()
    found = findings(counts, group, memory="32MB")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == {7: "failed", 20: "duplicated", 900: "swapped", 1400: "duplicated"}
    assert peak < 32e6


@pytest.mark.parametrize("seed", range(5))
def test_sound_studies_are_silent(seed):
    random = np.random.default_rng(seed)
    batch = np.r_[GROUP[:10], 1, 0]  # All but two samples are in the batch of their class.
    sex = np.outer(np.r_[1, GROUP[1:]], np.arange(600) < 8)
    for values, group, options in [
        (logs(seed=seed), GROUP, {}),
        (logs(seed=seed, effect=0)[:6], GROUP[:6], {}),
        (logs(seed=seed), random.normal(size=12), {}),
        (logs(seed=seed, noise=np.where(GROUP, 0.8, 0.05)), GROUP, {}),
        (logs(seed=seed) - 5 * GROUP[:, None], GROUP, {}),
        (logs(seed=seed) + random.normal(0, 2, (6, 600)).repeat(2, 0), GROUP, {"pairs": PAIR}),
        (logs(batch, seed), GROUP, {"covariates": np.array(["x", "y"])[batch]}),
        (logs(seed=seed, effect=0) + 4 * sex, GROUP, {}),
    ]:
        audit = fastfs.differential_expression(counted(values), group, **options).audit
        assert audit.empty and list(audit) == ["sample", "finding", "evidence"]


def test_a_sum_of_few_cells_has_not_failed():
    donors = np.r_[0, np.arange(1, 12).repeat(40)]
    cells = counted(logs()[donors] - 6)
    assert fastfs.differential_expression(cells, GROUP[donors], replicate=donors).audit.empty


def test_left_out_fits_against_refitting():
    values, bounds, age = logs(genes=5), np.array([0, 6, 12]), np.arange(12.0)[:, None] ** 2
    fit = _LeftOut(_centred(values, bounds), GROUP, age, bounds)
    model = np.c_[np.eye(2).repeat(6, axis=0), GROUP, age]
    for sample in range(12):
        found = np.linalg.lstsq(np.delete(model, sample, 0), np.delete(values, sample, 0))[0]
        np.testing.assert_allclose(fit.errors[sample], values[sample] - model[sample] @ found)


def test_the_report_audits_what_rank_scored(tmp_path):
    values = logs().clip(0)
    values[[0, 1]] = values[[1, 0]]
    values[np.random.default_rng(0).random(values.shape) < 0.02] = np.nan
    table = pd.DataFrame(values, [f"s{number}" for number in range(12)])
    ranking = fastfs.rank(table, GROUP, scores="t")
    assert ranking.audit is None
    with pytest.warns(FastfsWarning, match="'s1' looks swapped"):
        fastfs.write_report(ranking, tmp_path / "page.html", table)
    assert list(ranking.audit["sample"]) == ["s0", "s1"]
    assert ranking.audit["evidence"][0][:14] in (tmp_path / "page.html").read_text("utf-8")


def test_airway_clean_and_with_a_trade(real_data):
    folder = real_data / "reference/counts"
    with fastfs.open(
        folder / "airway_counts.tsv.gz", samples=folder / "airway_samples.tsv"
    ) as data:
        counts, group = data.read(), data.samples["dex"].to_numpy() == "trt"
        cell = data.samples["cell"].to_numpy()
    assert fastfs.differential_expression(counts, group, pairs=cell).audit.empty
    counts[[2, 3]] = counts[[3, 2]]
    assert findings(counts, group, pairs=cell) == {2: "swapped", 3: "swapped"}


def test_a_donors_only_sample_has_not_failed():
    donor = np.append(np.arange(8).repeat(3), 8)
    own = np.random.default_rng(1).normal(0, 0.8, (9, 600))[donor]
    counts, visit = counted(logs(donor % 2) + own), {"C(visit)": np.arange(25) % 3}
    assert findings(counts, donor % 2, covariates=visit) == {24: "failed"}
    assert fastfs.differential_expression(
        counts, donor % 2, covariates=visit, replicate=donor
    ).audit.empty
