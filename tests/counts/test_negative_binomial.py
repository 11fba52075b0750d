"""`method="deseq2"` against DESeq2 (see ../references/deseq2.R), and in data with no effect."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import fastfs
from fastfs import InputError, differential_expression
from tests.counts.test_differential import COUNTS, DRUG, REFERENCES, STUDY, TREATED, assert_same

IN_R = pd.read_table(REFERENCES / "deseq2_results.tsv.gz", index_col="gene")


def deseq2(*arguments, **options):
    return differential_expression(*arguments, method="deseq2", **options)


def assert_near(found, log_fc, statistic, df):
    assert list(found.names[found.kept]) == list(statistic.index)
    ours = found[found.leading_score][found.kept] * df
    assert np.mean(np.abs(ours / statistic - 1) < 0.03) >= 0.97
    if df == 1:
        assert np.mean(np.abs(found["mean_diff"][found.kept] - log_fc) < 0.02) >= 0.97


def noise(depths, genes=2000, level=5):
    random = np.random.default_rng(0)
    size = 1 / random.lognormal(-2.7, 0.5, genes)
    means = np.outer(depths, random.lognormal(level, 1.5, genes))
    return random.negative_binomial(size, size / (size + means))


@pytest.mark.parametrize(
    ("test", "df", "options"),
    [
        ("batch", 1, {**TREATED, "covariates": ["batch", "age"]}),
        ("interaction", 1, {"design": "~ genotype * treatment"}),
        ("interaction", 1, {"y": "group", "contrast": "wt_none - wt_drug - ko_none + ko_drug"}),
        ("classes", 3, {"y": "group", "covariates": "batch"}),
        ("joint", 2, {"y": "group", "contrast": ["wt_none - wt_drug", "ko_none - ko_drug"]}),
    ],
)
def test_every_design_is_near_deseq2(test, df, options):
    expected = IN_R[IN_R["test"] == test]
    assert_near(deseq2(STUDY, **options), expected["log_fc"], expected["statistic"], df)


@pytest.mark.parametrize(
    ("name", "df", "options"),
    [
        ("airway_paired", 1, {"y": "dex", "positive": "trt", "pairs": "cell"}),
        ("pasilla_batch", 1, {"y": "condition", "positive": "treated", "covariates": "type"}),
        ("pasilla_f", 3, {"y": "group"}),
    ],
)
def test_real_studies(real_data, name, df, options):
    folder, study = real_data / "reference/counts", name.split("_")[0]
    counts = fastfs.open(folder / f"{study}_counts.tsv.gz", samples=folder / f"{study}_samples.tsv")
    found = deseq2(counts, **options)
    expected = pd.read_table(folder / f"{name}_deseq2.tsv.gz", index_col=0)
    assert_near(found, expected["log_fc"], expected["stat"], df)
    calls = (stats.false_discovery_control(expected["p"]) < 0.05).sum()
    assert (found[f"{found.leading_score}_q"] < 0.05).sum() == pytest.approx(calls, rel=0.015)


def test_it_gives_vooms_columns_on_any_layout():
    found = deseq2(COUNTS, DRUG, threads=1)
    assert found.columns == differential_expression(COUNTS, DRUG).columns
    assert (found.options["method"], found.options["normalize"]) == ("deseq2", "median-ratio")
    assert_same(deseq2(sparse.csr_array(COUNTS), DRUG, memory="300KB", threads=3), found)
    with pytest.raises(InputError, match="deseq2"):
        differential_expression(COUNTS, DRUG, method="deseq")


def test_a_threshold_is_tested_with_the_wald_standard_error():
    plain, found = deseq2(COUNTS, DRUG), deseq2(COUNTS, DRUG, lfc=0.5)
    size, error = np.abs(plain["mean_diff"]), plain["mean_diff"] / plain["moderated_t"]
    expected = stats.norm.sf((size - 0.5) / error) + stats.norm.sf((size + 0.5) / error)
    np.testing.assert_allclose(found["moderated_t_p"], expected, rtol=1e-8)


N = np.arange(12)


@pytest.mark.parametrize("method", ["voom", "deseq2"])
@pytest.mark.parametrize(
    "design",
    [
        {"y": N % 2},
        {"y": N % 2, "pairs": N // 2},
        {"y": N % 2, "covariates": np.sin(N)},
        {"y": N % 3},
        {"y": np.sqrt(N)},
        {"y": np.array(list("abc"))[N % 3], "contrast": "a - (b + c) / 2"},
    ],
)
def test_noise_is_calibrated(method, design):
    found = differential_expression(noise(1 + np.cos(N) / 2), method=method, **design)
    score = found.leading_score
    assert 0.03 < np.mean(found[f"{score}_p"][found.kept] < 0.05) < 0.07
    assert np.sum(found[f"{score}_q"] < 0.05) <= 3


@pytest.mark.filterwarnings("ignore:.*(failed|swapped):fastfs.FastfsWarning")
@pytest.mark.parametrize("times", [30, 1000])
@pytest.mark.parametrize(("size", "paired"), [(2, False), (3, False), (4, True), (20, False)])
def test_one_wild_count_makes_no_call(size, paired, times):
    counts, samples = noise(np.ones(2 * size)), np.arange(2 * size)
    counts[1, :50] *= times
    found = deseq2(counts, samples % 2, pairs=samples // 2 if paired else None)
    assert not (found["moderated_t_q"][:50] < 0.05).any()
    assert any("wild count" in note for note in found.notes)


def test_low_and_uneven_counts_take_it_by_themselves():
    y = np.repeat([0, 1], [6, 30])
    counts = noise(np.where(y, 1, 0.02), level=3.5)
    found, by_voom = (differential_expression(counts, y, method=m) for m in (None, "voom"))
    assert np.sum(by_voom["moderated_t_q"] < 0.05) > 100
    assert np.sum(found["moderated_t_q"] < 0.05) <= 3
    assert "negative binomial" in found.model
    assert any("times as deep" in note for note in found.notes)
    assert differential_expression(noise(np.where(y, 1, 0.4)), y).options["method"] == "voom"


def test_antibodies_do_not_hide_that_the_genes_are_shallow():
    y = np.repeat([0, 1], [6, 30])
    genes = noise(np.where(y, 1, 0.02), level=3.5)
    kinds = ["Gene Expression"] * genes.shape[1] + ["Antibody Capture"]
    data = fastfs.open(np.c_[genes, np.full(len(y), genes.sum(1).max())])
    found = differential_expression(data.with_features(pd.DataFrame({"feature_type": kinds})), y)
    assert found.options["method"] == "deseq2"
