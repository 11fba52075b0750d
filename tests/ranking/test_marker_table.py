"""The columns that papers print, their filters, and screens."""

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import fastfs
from fastfs import InputError
from fastfs.data.scale import Scale
from fastfs.ranking.markers import procedure

PRINTED = ["log2fc", "nonzero_positive", "nonzero_reference"]
RANDOM = np.random.default_rng(0)
Y = RANDOM.choice(list("abcd"), 300, p=[0.5, 0.3, 0.15, 0.05])
RATES = np.geomspace(0.02, 20, 60) * np.where(np.resize(list("abcdef"), 60) == Y[:, None], 4, 1)
COUNTS = RANDOM.poisson(RATES * RANDOM.lognormal(0, 0.3, (300, 1))) * (np.arange(60) != 3)
LINEAR = COUNTS / COUNTS.sum(axis=1, keepdims=True) * 1e4
LOGGED = np.log1p(LINEAR)


def twin(values, own, other):
    sides = values[own], values[other]
    counts = [np.count_nonzero(~np.isnan(side), axis=0) for side in sides]
    means = [np.nanmean(side, axis=0) + 2 / sum(counts) for side in sides]
    shares = [(side > 0).sum(axis=0) / n for side, n in zip(sides, counts, strict=True)]
    return np.log2(means[0] / means[1]), *shares


def assert_printed(found, values, y=Y, reference=None):
    for label, ranking in found.items():
        other = y != label if reference is None else np.isin(y, reference)
        ours = [ranking[name] for name in PRINTED]
        np.testing.assert_allclose(ours, twin(values, y == label, other), atol=1e-9)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("options", [{}, {"scores": "t", "reference": ["a", "c"]}], ids=str)
@pytest.mark.parametrize("memory", ["1GB", "200kB"])
def test_the_columns_match_their_twin(storage, options, memory):
    gaps = np.where(np.random.default_rng(1).random(LINEAR.shape) < 0.01, np.nan, 0)
    found = fastfs.markers(storage(LOGGED + gaps), Y, memory=memory, **options)
    assert_printed(found, LINEAR + gaps, reference=options.get("reference"))


@pytest.mark.parametrize("reference", [None, ["a"]])
def test_they_come_from_the_runs_of_csr_too(reference, caplog):
    values, y = np.tile(LINEAR, (2, 8)), np.tile(Y, 2)
    with caplog.at_level("DEBUG", "fastfs"):
        found = fastfs.markers(
            sparse.csr_array(np.log1p(values)), y, scores="auc", reference=reference
        )
    assert "bands" in caplog.text and "summaries: columns" not in caplog.text
    assert_printed(found, values, y, reference)


@pytest.mark.parametrize(
    ("data", "values"),
    [
        (anndata.AnnData(COUNTS), LINEAR),
        (LINEAR, LINEAR),
        (LINEAR / 1000, LINEAR / 1000),
        (np.log2(1 + LINEAR[:, :40]), LINEAR[:, :40]),  # Some genes: only the counts tell the base.
        (np.log10(1 + LINEAR), LINEAR),
        (sparse.csr_array((COUNTS > 0) * 1.0), (COUNTS > 0) * 1.0),
    ],
)
def test_the_fold_change_is_that_of_the_amounts_on_any_scale(data, values):
    assert_printed(fastfs.markers(data, Y, scores="auc"), values)


def test_another_offset_keeps_the_fold_change_and_loses_the_zeros():
    data = fastfs.open(np.log2(LINEAR + 0.5)).with_scale(Scale("log", 2, 0.5))
    found = fastfs.markers(data, Y, min_log2fc=0)["b"]
    np.testing.assert_allclose(found["log2fc"], twin(LINEAR, Y == "b", Y != "b")[0], atol=1e-9)
    assert "nonzero_positive" not in found
    with pytest.raises(InputError, match="min_share counts zeros"):
        fastfs.markers(data, Y, min_share=0.1)


def test_equal_totals_tell_the_base_where_the_values_are_no_counts():
    amounts = COUNTS / np.random.default_rng(0).uniform(1, 9, COUNTS.shape)
    amounts *= 1e6 / amounts.sum(axis=1, keepdims=True)
    found = fastfs.markers(np.log2(1 + amounts), Y)
    assert str(found.scale) == "log2(x + 1)"
    assert_printed(found, amounts)


def test_a_gene_that_no_cell_has_is_unchanged_however_small_the_class():
    assert fastfs.markers(LOGGED, Y)["d"]["log2fc"][3] == 0


@pytest.mark.parametrize(
    "values",
    [LOGGED - LOGGED.mean(axis=0), np.sqrt(LOGGED), (LOGGED * np.linspace(0.01, 1, 60)).round(1)],
)
def test_no_fold_change_is_given_where_the_scale_has_none(values):
    assert "log2fc" not in fastfs.markers(values, Y, scores="auc")["a"]
    with pytest.raises(InputError, match="min_log2fc cannot be applied"):
        fastfs.markers(values, Y, min_log2fc=1)


@pytest.mark.parametrize("top", [None, 4, 100])
@pytest.mark.parametrize(("direction", "turn"), [("up", 1), ("down", -1), ("both", None)])
def test_filters_change_what_is_listed_and_no_number(direction, turn, top):
    every = fastfs.markers(LOGGED, Y, direction=direction).to_frame()
    size = every["log2fc"].abs() if turn is None else every["log2fc"] * turn
    passed = every[(size >= 1.5) & (every[PRINTED[1:]].max(axis=1) >= 0.3)]
    found = fastfs.markers(LOGGED, Y, direction=direction, top=top, min_share=0.3, min_log2fc=1.5)
    expected = passed.groupby("class").head(top or 60)
    assert 0 < len(expected) < len(every)
    pd.testing.assert_frame_equal(found.to_frame(), expected)
    for label, ranking in found.items():
        own = expected[expected["class"] == label].drop(columns="class")
        pd.testing.assert_frame_equal(ranking.to_frame(), own)


@pytest.mark.parametrize("top", [None, 3])
def test_filters_may_leave_nothing(top):
    found = fastfs.markers(LOGGED, Y, min_log2fc=50, top=top)
    assert found.to_frame().empty and len(found["a"]) == 0 and "0 features" in repr(found["a"])


GUIDES = {"g1": "A", "g2": "A", "g3": "A", "g4": "B", "g5": "B", "n1": "none", "n2": "none"}
GUIDE = np.resize([*GUIDES, "stray"], 400)
SCREEN = np.random.default_rng(2).poisson(
    4 * 0.1 ** np.array([np.isin(GUIDE, hit) for hit in (["g1", "g2"], ["g4", "g5"], *[[]] * 8)]).T
)


@pytest.mark.parametrize("form", ["mapping", "frame", "indexed", "file", "bare file", "column"])
@pytest.mark.parametrize("reference", ["none", ["n1", "n2"]], ids=str)
def test_a_target_pools_its_guides_and_counts_those_that_agree(form, reference, tmp_path):
    gene = pd.Series(GUIDE).map(GUIDES)
    frame = pd.DataFrame({"id": list(GUIDES), "sequence": "ACGT", "Gene": list(GUIDES.values())})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame[["Gene", "id"]].to_csv(tmp_path / "b.tsv", sep="\t", index=False, header=False)
    targets = {
        "mapping": GUIDES,
        "frame": frame,
        "indexed": frame.set_index("id"),
        "file": tmp_path / "a.csv",
        "bare file": str(tmp_path / "b.tsv"),
        "column": "gene",
    }[form]
    data = fastfs.open(SCREEN).with_annotations(gene.to_frame("gene"))
    options = {"scores": "auc", "direction": "both", "p_values": "textbook"}
    found = fastfs.markers(data, GUIDE, reference=reference, targets=targets, **options)
    pooled = fastfs.markers(SCREEN, gene.fillna("stray"), reference="none", **options)
    assert list(found) == ["A", "B", "stray"] and "'stray'" in " ".join(found.notes)
    pd.testing.assert_frame_equal(found.to_frame()[list(pooled.to_frame())], pooled.to_frame())
    controls = SCREEN[gene == "none"]
    for target, ranking in found.items():
        own = [SCREEN[guide == GUIDE] for guide in set(GUIDE) if GUIDES.get(guide, guide) == target]
        tests = [stats.mannwhitneyu(each, controls, use_continuity=False) for each in own]
        agree = [(p < 0.05) & ((u < 2500) == (ranking["auc"] < 0.5)) for u, p in tests]
        np.testing.assert_array_equal(ranking["guides_agreeing"], np.sum(agree, axis=0))
        assert (ranking["guides"] == len(own)).all()
    assert found["A"]["guides_agreeing"][0] == found["B"]["guides_agreeing"][1] == 2


def test_a_guide_in_no_batch_of_the_controls_is_not_counted():
    options = {"reference": "none", "targets": GUIDES, "groups": "A"}
    plain, pooled = (
        fastfs.markers(SCREEN, GUIDE, batch=batch, **options)["A"]
        for batch in (None, GUIDE == "g1")
    )
    assert (pooled["guides"] == plain["guides"] - 1).all()


@pytest.mark.parametrize("stored", [np.asarray, np.log1p])
def test_shares_of_one_have_the_fold_changes_of_counts_per_10000(stored):
    assert_printed(fastfs.markers(stored(LINEAR / 1e4), Y), LINEAR)


def test_targets_give_the_same_in_several_scans(monkeypatch):
    options = {"reference": "none", "targets": GUIDES, "direction": "down", "scores": "auc"}
    expected = fastfs.markers(SCREEN, GUIDE, groups=["B", "A"], **options).top(2)
    monkeypatch.setattr(procedure, "_classes_per_scan", lambda analysis: 1)
    best = fastfs.markers(SCREEN, GUIDE, top=2, groups=["B", "A"], **options)
    pd.testing.assert_frame_equal(best.to_frame(), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_share": 10}, "from 0 to 1"),
        ({"min_log2fc": -1}, "0 or more"),
        ({"reference": []}, "reference is empty"),
        ({"reference": ["n1", "n3"]}, "'n3'"),
        ({"targets": GUIDES}, "needs reference"),
        ({"targets": {"x": "A"}, "reference": "n1"}, "no target for any guide"),
        ({"targets": pd.Series(["A", "B"], ["g1", "g1"]), "reference": "n1"}, "several targets"),
        ({"targets": pd.DataFrame([["g1", "A", "B"]]), "reference": "n1"}, "head that one"),
        ({"targets": GUIDES, "reference": "none", "scores": "snr"}, "score with p-values"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        fastfs.markers(SCREEN, GUIDE, **options)
