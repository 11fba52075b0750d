"""Real data against the statistics that R and GenePattern computed from it."""

import warnings

import numpy as np
import pandas as pd
import pytest

import fastfs
from tests import expect
from tests.twins import assert_close

STUDENT = {"mean_diff": "mean_diff", "t": "student_t", "t_p": "student_p"}
WELCH = {"welch": "welch_t", "welch_p": "welch_p"}
LIMMA = {"moderated_t": "limma_t", "moderated_t_p": "limma_p"}


class Study:
    def __init__(self, folder, matrix="expression"):
        self.folder = folder
        self.data = fastfs.open(folder / f"{matrix}.tsv.gz", samples=folder / "samples.tsv")

    def reference(self, name="reference"):
        return pd.read_csv(self.folder / f"{name}.tsv.gz", sep="\t", float_precision="round_trip")


def assert_columns(ranking, reference, columns):
    assert ranking.names.tolist() == reference["gene"].tolist()
    for ours, theirs in columns.items():
        assert_close(ranking[ours], reference[theirs], ours)


@pytest.fixture(scope="module")
def golub(real_data):
    return Study(real_data / "reference" / "golub")


@pytest.fixture(scope="module")
def leukemia(real_data):
    return Study(real_data / "reference" / "all")


def bcr_abl(study, **options):
    data = study.data.where("lineage", "B")
    return fastfs.rank(data, "mol.biol", positive="BCR/ABL", reference="NEG", **options)


def test_golub_scores(golub):
    scores = ["t", "welch", "auc", "auc_se", "r", "spearman", "moderated_t"]
    ranking, reference = (
        fastfs.rank(golub.data, "class", positive="AML", scores=scores),
        golub.reference(),
    )
    areas = {"auc": "auc", "auc_se": "auc_se", "auc_low": "auc_ci_low", "auc_high": "auc_ci_high"}
    others = {"t_q": "bh", "auc_p": "mw_p", "r": "pearson_r", "spearman": "spearman_r"}
    assert_columns(ranking, reference, STUDENT | WELCH | LIMMA | areas | others)
    for method in ("bh", "by", "holm", "bonferroni", "storey"):
        column = "storey_q" if method == "storey" else method
        assert_close(ranking.adjusted("t", method), reference[column], method)
    assert ranking.top(3).index.tolist() == ["M27891_at", "D88422_at", "X95735_at"]
    assert np.count_nonzero(ranking["t_q"] < 0.05) == 681


def test_golub_trend(golub):
    ranking = fastfs.rank(golub.data, "class", positive="AML", scores="moderated_t", trend=True)
    columns = {"moderated_t": "limma_trend_t", "moderated_t_p": "limma_trend_p"}
    assert_columns(ranking, golub.reference(), columns)


def test_golub_max_t(golub):
    ranking = fastfs.permutation_test(golub.data, "class", positive="AML", permutations=20_000)
    for ours, theirs in (("perm_p", "maxt_raw_p"), ("maxt_p", "maxt_adj_p")):
        p = (ranking[ours] + golub.reference()[theirs]) / 2
        error = np.sqrt(2 * np.maximum(p * (1 - p), 1e-4) / 20_000)
        assert (np.abs(ranking[ours] - golub.reference()[theirs]) < 5 * error).all(), ours


def test_two_subtypes(leukemia):
    ranking = bcr_abl(leukemia, scores=["t", "moderated_t"])
    assert_columns(ranking, leukemia.reference("reference_bcrabl"), STUDENT | LIMMA | {"t_q": "bh"})
    assert np.count_nonzero(ranking["moderated_t_q"] < 0.05) == 183


@expect.warnings_of("Left out 3 samples without a covariate")
def test_covariates(leukemia):
    ranking = bcr_abl(leukemia, scores="moderated_t", covariates=["sex", "age"])
    columns = {
        "mean_diff": "limma_cov_coef",
        "moderated_t": "limma_cov_t",
        "moderated_t_p": "limma_cov_p",
    }
    assert_columns(ranking, leukemia.reference("reference_bcrabl"), columns)
    assert set(ranking["n"]) == {76}
    assert ranking.target.left_out == 3


def test_four_subtypes(leukemia):
    data = leukemia.data.where("mol.biol", ["ALL1/AF4", "BCR/ABL", "E2A/PBX1", "NEG"])
    columns = {"f": "anova_f", "f_p": "anova_p", "kruskal": "kruskal_h", "kruskal_p": "kruskal_p"}
    ranking = fastfs.rank(data, "mol.biol", p_values="textbook")
    assert_columns(ranking, leukemia.reference("reference_molbiol"), columns)


@expect.unlabelled
def test_age(leukemia):
    ranking = fastfs.rank(leukemia.data, "age", scores="r")
    columns = {"r": "pearson_r", "r_p": "pearson_p"}
    assert_columns(ranking, leukemia.reference("reference_age"), columns)


def test_missing_values(real_data):
    study = Study(real_data / "reference" / "all", "expression_missing")
    ranking = bcr_abl(study, scores=["t", "welch", "auc", "moderated_t"])
    reference = study.reference("reference_missing")
    assert_columns(ranking, reference, STUDENT | WELCH | LIMMA | {"auc": "auc"})
    assert_close(ranking["n"], reference["n_pos"] + reference["n_neg"])


@expect.warnings_of("Left out 3 samples in incomplete pairs")
def test_pairs(real_data):
    study = Study(real_data / "reference" / "paired")
    options = {"positive": "RCC", "pairs": "patient", "scores": ["t", "moderated_t"]}
    ranking = fastfs.rank(study.data, "tissue", **options)
    columns = {"mean_diff": "mean_diff", "t": "paired_t", "t_p": "paired_p"}
    assert_columns(ranking, study.reference(), columns | LIMMA)
    assert ranking.target.left_out == 3


@pytest.mark.parametrize("name", ["zero_variance", "infinite_prior", "missing"])
@expect.gaps
def test_limma_at_its_edges(real_data, name):
    study = Study(real_data / "reference" / "limma_edge", name)
    ranking = fastfs.rank(
        study.data, "group", positive="case", scores="moderated_t,moderated_f", p_values="textbook"
    )
    reference = study.reference(f"reference_{name}")
    assert_columns(ranking, reference, LIMMA | {"mean_diff": "coef", "moderated_f_p": "limma_p"})
    assert_close(ranking["moderated_f"], reference["limma_t"] ** 2)


def test_genepattern_welch(real_data):
    folder = real_data / "formats" / "gct"
    markers = pd.read_csv(
        folder / "all_aml_test.comp.marker.odf", sep="\t", skiprows=21, header=None
    )
    with warnings.catch_warnings(action="ignore"):
        data = fastfs.open(folder / "all_aml_test.gct", samples=folder / "all_aml_test.cls")
    ours = fastfs.rank(data, positive="ALL", scores="welch").to_frame()["welch"]
    assert len(markers) == len(ours)
    assert_close(ours[markers[1]], markers[3])
