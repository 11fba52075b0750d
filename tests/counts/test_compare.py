"""`compare=` and the columns of a comparison. The intervals are from ../references/compare.R."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook
from scipy import stats

import fastfs
from fastfs import FastfsWarning, InputError, differential_expression, rank
from fastfs.io.inputs import as_dataset
from fastfs.io.output.spreadsheets import sheet_names
from tests.counts.test_differential import FRAME, REFERENCES, SHEET, STUDY, assert_same

IN_R = pd.read_table(REFERENCES / "compare_results.tsv", index_col="gene")
NAMED = {
    "drug": "wt_drug - wt_none",
    "average": "(ko_drug + ko_none) / 2 - wt_none",
    "either": ["wt_drug - wt_none", "ko_drug - ko_none"],
}
VALUES = np.random.default_rng(0).normal(size=(12, 40))
CLASSES = np.array(list("abcabcabcabb"))


@pytest.mark.parametrize("method", ["voom", "deseq2"])
@pytest.mark.parametrize(
    "options",
    [
        {"y": "group", "covariates": ["C(batch)", "age"]},
        {"y": "group", "pairs": "batch", "lfc": 0.5},
        {"y": "group", "replicate": np.arange(14) // 2},
        {"design": "~ age + group"},
    ],
)
def test_each_comparison_is_the_single_call(method, options):
    named = dict(list(NAMED.items())[: 2 if "lfc" in options else 3])
    found = differential_expression(STUDY, compare=named, method=method, **options)
    assert list(found) == list(named)
    for name, contrast in named.items():
        single = differential_expression(STUDY, contrast=contrast, method=method, **options)
        assert_same(found[name], single, rtol=1e-6 if method == "deseq2" else 1e-9)
        assert found[name].model == single.model
        assert found[name].trend is found["drug"].trend


@pytest.mark.parametrize("call", [differential_expression, partial(rank, scores="moderated_t")])
def test_so_it_is_with_a_random_intercept(call):
    random, donor = np.random.default_rng(0), np.arange(24) // 2
    label = np.array(list("abcd"))[donor // 6 * 2 + np.arange(24) % 2]
    counts = random.poisson(np.arange(50, 150) * random.lognormal(0, 0.3, (12, 100))[donor])
    values = counts if call is differential_expression else np.log(counts)
    found = call(values, label, compare="reference", reference="a", replicate=donor)
    for each in found.values():
        single = call(values, label, contrast=f"{each.positive} - a", replicate=donor)
        assert_same(each, single, rtol=1e-6)
        np.testing.assert_allclose(each["mean_diff"] / each["mean_diff_se"], each["moderated_t"])
        assert (
            (each["moderated_t_p"] < 0.05) == (each["mean_diff_low"] * each["mean_diff_high"] > 0)
        ).all()


def test_pairs_of_classes_are_named_and_the_reference_is_their_baseline():
    def names(**options):
        found = rank(VALUES, CLASSES, **options)
        assert list(found) == [f"{each.positive} vs {each.reference}" for each in found.values()]
        return list(found)

    assert names(compare="all") == ["b vs a", "c vs a", "c vs b"]
    assert names(compare="all", reference="c") == ["a vs c", "b vs c", "b vs a"]
    assert names(compare="reference", reference="b") == ["a vs b", "c vs b"]


@pytest.mark.parametrize("test", ["voom", "logs"])
def test_intervals_are_limmas(test):
    options = {"compare": "reference", "reference": "wt_none", "covariates": "C(batch)"}
    found = differential_expression(STUDY, "group", **options)
    if test == "logs":
        logs = as_dataset(np.log2(FRAME.iloc[:, found["ko_none vs wt_none"].kept] + 1))
        found = rank(logs.with_annotations(SHEET), "group", scores="moderated_t", **options)
    for name, expected in IN_R[IN_R["test"] == test].groupby("class"):
        table = found[f"{name} vs wt_none"].to_frame().loc[expected.index]
        for column in ("se", "low", "high"):
            np.testing.assert_allclose(table[f"mean_diff_{column}"], expected[column], rtol=1e-7)


def test_standard_errors_are_near_deseq2s():
    table = pd.read_table(REFERENCES / "deseq2_results.tsv.gz").query("test == 'batch'")
    options = {"positive": "drug", "covariates": ["batch", "age"], "method": "deseq2", "lfc": 1}
    found = differential_expression(STUDY, "treatment", **options)
    errors = found["mean_diff_se"][found.kept]
    assert np.mean(np.abs(errors * table["statistic"] / table["log_fc"] - 1) < 0.03) >= 0.97
    margins = (found["mean_diff_high"] - found["mean_diff"])[found.kept]
    np.testing.assert_allclose(margins, stats.norm.ppf(0.975) * errors)


def test_a_side_has_the_average_of_its_classes_means():
    shuffled = STUDY.take_samples(np.random.default_rng(0).permutation(14)[:13])
    found = differential_expression(shuffled, "group", compare=NAMED, pairs="batch")
    logs = pd.DataFrame(found["average"].log_cpm(shuffled).read())
    means = logs.groupby(shuffled.annotation("group").to_numpy()).mean()
    np.testing.assert_allclose(found["average"]["mean_reference"], means.loc["wt_none"])
    np.testing.assert_allclose(found["average"]["mean_positive"], means[:2].mean())
    assert "mean_positive" not in found["either"]


@pytest.mark.parametrize(
    "scores", [["t", "auc", "welch"], ["auc", "moderated_t"], ["welch"], ["mi"]]
)
def test_scores_that_take_no_contrast_compare_two_classes(scores):
    found = rank(VALUES, CLASSES, compare="all", scores=scores)["c vs b"]
    for score in scores:
        sides = {"positive": "c", "reference": "b"}
        options = {"contrast": "c - b"} if score.endswith("t") else sides
        single = rank(VALUES, CLASSES, scores=score, **options)
        for column in (name for name in single if name.startswith(score)):
            np.testing.assert_allclose(found[column], single[column])
        if score == scores[0]:
            assert found.order.tolist() == single.order.tolist()
    own, other = VALUES[CLASSES == "c"], VALUES[CLASSES == "b"]
    np.testing.assert_allclose(found["mean_positive"], own.mean(axis=0))
    np.testing.assert_allclose(found["mean_reference"], other.mean(axis=0))
    if len(scores) == 1:
        test = stats.ttest_ind(own, other, equal_var=scores != ["welch"])
        np.testing.assert_allclose(found["mean_diff_low"], test.confidence_interval().low)
    else:
        test = next(score for score in scores if score.endswith("t"))
        np.testing.assert_allclose(found["mean_diff"] / found["mean_diff_se"], found[test])


def test_within_skips_only_the_comparisons_that_lack_samples():
    counts = np.random.default_rng(0).poisson(np.arange(30, 130), (14, 100))
    label, tissue = np.array(list("aaabbbccc" + "aaabb")), ["gut"] * 9 + ["skin"] * 5
    with pytest.warns(FastfsWarning, match="Skipped 2 of 6 comparisons"):
        found = differential_expression(counts, label, within=tissue, compare="all")
    assert list(found.skipped) == ["skin: c vs a", "skin: c vs b"]
    assert_same(found["skin: b vs a"], differential_expression(counts[9:], label[9:], positive="b"))
    assert found.top(1).iloc[-1, :2].to_dict() == {"within": "skin", "comparison": "b vs a"}


@pytest.mark.parametrize("call", [rank, differential_expression])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"compare": "every"}, 'compare is "all"'),
        ({"compare": ["a - b"]}, 'compare is "all"'),
        ({"compare": {}}, 'compare is "all"'),
        ({"compare": {"x": None}}, 'compare is "all"'),
        ({"compare": "reference"}, "needs reference"),
        ({"compare": "all", "positive": 1}, "does not go with positive"),
        ({"compare": {"x": {1: 1, 0: -1}}, "reference": 0}, "does not go with reference"),
        ({"compare": "all", "target": "continuous"}, "needs classes"),
        ({"compare": "all"}, "1,225 comparisons of the 50 classes"),
    ],
)
def test_what_makes_no_sense_is_refused(call, options, message):
    with pytest.raises(InputError, match=message):
        call(np.ones((100, 3)), np.arange(100) // 2, **options)


def test_a_protein_in_one_group_is_listed_for_each_comparison(tmp_path):
    values = pd.DataFrame(VALUES.copy()).add_prefix("=p")
    values.loc[CLASSES != "b", "=p1"] = values.loc[CLASSES == "a", "=p2"] = np.nan
    values.iloc[1, 2] = np.nan
    with pytest.warns(FastfsWarning, match="one group only"):
        found = rank(values, CLASSES, compare="all", scores="moderated_t")
    assert [each.one_group_only()["only_in"].to_dict() for each in found.values()] == [
        {"=p1": "b", "=p2": "b"},
        {"=p2": "c"},
        {"=p1": "b"},
    ]
    assert "2 in one group only" in found["b vs a"].summary()
    found.save(tmp_path / "x.xlsx", top=3)
    sheets = pd.read_excel(tmp_path / "x.xlsx", sheet_name=None)
    assert list(sheets) == ["Summary", "b vs a", "c vs a", "c vs b", "One group only"]
    assert sheets["Summary"]["one_group_only"][:3].tolist() == [2, 1, 1]
    assert sheets["One group only"]["feature"].tolist() == ["=p1", "=p2", "=p2", "=p1"]
    assert sheets["One group only"]["n_positive"].tolist() == [5, 4, 3, 0]


def test_a_workbook_has_a_summary_and_keeps_text_as_text(tmp_path):
    named = {"=1+1": "wt_drug - wt_none", "summary": NAMED["average"], "a/b": NAMED["either"]}
    found = differential_expression(STUDY, "group", compare=named)
    assert isinstance(found, fastfs.Rankings)
    found.notes.append(f"Read {tmp_path / 'counts.tsv'}.")
    found.save(tmp_path / "x.xlsx")
    book = load_workbook(tmp_path / "x.xlsx")
    assert list(book["Summary"].values)[-1][-1] == "Read counts.tsv."
    assert book.sheetnames == ["Summary", "=1+1", "summary (2)", "a b"]
    assert (book["Summary"]["A2"].value, book["Summary"]["A2"].data_type) == ("=1+1", "s")
    table = pd.read_excel(tmp_path / "x.xlsx", "=1+1", index_col=0)
    np.testing.assert_allclose(table, found["=1+1"].to_frame())
    hits = table.query("moderated_t_q < 0.05")["mean_diff"]
    counted = [len(table), len(hits), sum(hits > 0), sum(hits < 0)]
    assert [cell.value for cell in book["Summary"][2][2:6]] == counted
    found.save(tmp_path / "x.tsv", top=2)
    assert (
        pd.read_table(tmp_path / "x.tsv")["comparison"].tolist() == np.repeat([*named], 2).tolist()
    )


def test_sheet_names_are_legal_and_distinct():
    given = ["x" * 40, "X" * 41, "'a'", "", "[]:*?/\\", "History", "😀" * 20, "a\nb", "_x0041_"]
    names = sheet_names(given)
    assert len({name.casefold() for name in [*names, "history"]}) == len(given) + 1
    for name in names:
        assert 0 < len(name.encode("utf-16-le")) <= 62
        assert name.isprintable() and name == name.strip("'") and not {*name} & {*"[]:*?/\\"}
