"""`differential_expression` against edgeR and limma: see ../references/voom.R."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from fastfs import FastfsWarning, InputError, differential_expression
from fastfs.io.inputs import as_dataset
from fastfs.scores.moderated import ModeratedF

REFERENCES = Path(__file__).parents[1] / "references"
FRAME = pd.read_table(REFERENCES / "voom_counts.tsv", index_col=0).T
SHEET = pd.read_table(REFERENCES / "voom_samples.tsv", index_col=0)
IN_R = pd.read_table(REFERENCES / "voom_results.tsv.gz", index_col="gene")
STUDY = as_dataset(FRAME).with_annotations(SHEET)
COUNTS, DRUG = FRAME.to_numpy(), (SHEET["treatment"] == "drug").to_numpy()
TREATED = {"y": "treatment", "positive": "drug"}


def assert_same(found, expected, rtol=1e-9):
    assert found.columns == expected.columns
    for column in expected:
        np.testing.assert_allclose(found[column], expected[column], rtol=rtol, atol=1e-11)


@pytest.mark.parametrize(
    ("test", "options"),
    [
        ("batch", {**TREATED, "covariates": ["C(batch)", "age"]}),
        ("threshold", {**TREATED, "lfc": 0.5}),
        ("f", {"y": "group"}),
        ("slope", {"y": "age", "target": "continuous", "normalize": "none"}),
        ("others", {"y": "group", "positive": "wt_drug", "reference": "wt_none"}),
        ("others", {"y": "group", "contrast": "wt_drug - wt_none"}),
        ("interaction", {"design": "~ genotype * treatment", "normalize": "upper-quartile"}),
        (
            "interaction",
            {
                "y": "group",
                "contrast": "(ko_drug - ko_none) - (wt_drug - wt_none)",
                "normalize": "upper-quartile",
            },
        ),
    ],
)
def test_every_design_is_limmas(test, options):
    found, expected = differential_expression(STUDY, **options), IN_R[IN_R["test"] == test]
    score = "moderated_f" if test == "f" else "moderated_t"
    assert list(expected.index) == list(FRAME.columns[found.kept])
    expected = expected.reindex(FRAME.columns)
    np.testing.assert_allclose(found[score], expected["statistic"], rtol=1e-8)
    np.testing.assert_allclose(found[f"{score}_p"], expected["p"], rtol=1e-8)
    assert (np.diff(expected["p"].to_numpy()[found.order]) >= 0).all()
    if test != "f":
        np.testing.assert_allclose(found["mean_diff"], expected["log_fc"], rtol=1e-8)


AVERAGE = "(treated_paired + treated_single) / 2 - (untreated_paired + untreated_single) / 2"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("airway_paired", {"y": "dex", "positive": "trt", "covariates": "cell"}),
        ("airway_paired", {"y": "dex", "positive": "trt", "pairs": "cell"}),
        ("pasilla_batch", {"y": "condition", "positive": "treated", "covariates": "type"}),
        ("pasilla_contrast", {"y": "group", "contrast": AVERAGE}),
        ("pasilla_interaction", {"design": "~ condition * type", "term": "condition:type"}),
        ("pasilla_f", {"y": "group"}),
    ],
)
def test_real_studies(real_data, name, options):
    folder, study = real_data / "reference/counts", name.split("_")[0]
    counts = fastfs.open(folder / f"{study}_counts.tsv.gz", samples=folder / f"{study}_samples.tsv")
    found = differential_expression(counts, **options)
    expected = pd.read_table(folder / f"{name}.tsv.gz", index_col=0)
    sizes = pd.read_table(folder / f"{name}_sizes.tsv")
    assert list(found.names[found.kept]) == list(expected.index)
    expected = expected.reindex(found.names)
    assert list(found.libraries["total"]) == list(sizes["total"])
    np.testing.assert_allclose(found.libraries["factor"], sizes["tmm"], rtol=1e-9)
    columns = {"t": "moderated_t", "f": "moderated_f", "log_fc": "mean_diff", "mean": "mean"}
    for theirs, ours in (columns | {"p": f"{found.by}_p"}).items():
        if theirs in expected:
            np.testing.assert_allclose(found[ours], expected[theirs], rtol=1e-7)


@pytest.mark.parametrize(
    "layout", [np.asfortranarray, sparse.csr_array, sparse.csc_array, np.float32, np.uint32]
)
def test_layout_budget_and_threads_change_nothing(layout):
    wide = np.random.default_rng(0).poisson(np.tile(COUNTS, 4))
    expected = differential_expression(wide, DRUG, threads=1)
    assert_same(differential_expression(layout(wide), DRUG, memory="300KB", threads=3), expected)


def test_samples_outside_the_fit_have_no_effect():
    counts, labels = COUNTS.astype(float), DRUG.astype(float)
    counts[0], counts[5], labels[5] = 0, -1, np.nan
    view = as_dataset(counts).take_samples(np.arange(1, 14))
    rest = np.delete(np.arange(14), [0, 5])
    with pytest.warns(FastfsWarning, match="Left out 1 sample with no label"):
        found = differential_expression(view, labels[1:])
    assert_same(found, differential_expression(COUNTS[rest], DRUG[rest]))
    logs = found.log_cpm(view).read()
    np.testing.assert_allclose(np.delete(logs, 4, axis=0).mean(axis=0), found["mean"])


@pytest.mark.filterwarnings("ignore:.*features of several kinds")
@pytest.mark.parametrize("options", [{}, {"replicate": np.arange(14)}, {"within": ["all"] * 14}])
def test_positions_are_the_datas_own_and_filtered_genes_stay_out_of_tables(options, tmp_path):
    """Three antibodies come before the genes."""
    names = ["CD3", "CD4", "CD8", *FRAME.columns]
    kinds = ["Antibody Capture"] * 3 + ["Gene Expression"] * FRAME.shape[1]
    features = pd.DataFrame({"name": names, "feature_type": kinds, "symbol": np.char.upper(names)})
    counts = np.c_[np.random.default_rng(0).poisson(500, (14, 3)), COUNTS]
    data = fastfs.open(pd.DataFrame(counts, columns=names), features=features)
    found = differential_expression(data, DRUG, **options)
    found = found["all"] if "within" in options else found
    table = differential_expression(FRAME, DRUG).to_frame()
    assert 100 < len(found) == len(table) < FRAME.shape[1] and list(found.names) == names
    assert list(data.feature_names[found.order]) == list(table.index)
    assert list(found.kept) == sorted(found.order)
    for column in ("moderated_t", "moderated_t_q", "mean"):
        np.testing.assert_allclose(found[column], table[column].reindex(names))
    np.testing.assert_array_equal(found.adjusted(), found["moderated_t_q"])
    np.testing.assert_allclose(found.log_cpm(data).read(found.order).mean(0), table["mean"])
    assert f"{len(table)} features" in repr(found) and "unscored" not in repr(found)

    found.add_column("place", np.arange(len(names)))
    found.add_column("again", table["mean"])
    own = found.to_frame()
    assert list(own["place"]) == list(found.order) and own["again"].equals(table["mean"])
    assert list(own["symbol"]) == list(table.index.str.upper())
    found.save(tmp_path / "genes.rnk")
    saved = pd.read_table(tmp_path / "genes.rnk", header=None, index_col=0)[1]
    assert saved.to_dict() == pytest.approx(own.set_index("symbol")["moderated_t"].to_dict())


def test_own_sizes_in_reads_or_as_factors():
    expected = differential_expression(COUNTS, DRUG)
    sizes = expected.libraries["size"].to_numpy()
    assert_same(differential_expression(COUNTS, DRUG, normalize=sizes), expected)
    with pytest.warns(FastfsWarning, match="size factors"):
        found = differential_expression(COUNTS, DRUG, normalize=sizes / sizes.mean())
    assert_same(found, expected)
    assert "size factors" in found.notes[0]


def test_abundant_genes_that_rise_drag_no_others_along():
    random, y = np.random.default_rng(0), np.repeat([0, 1], 4)
    means = np.tile(np.sort(random.lognormal(5, 2, 5000))[::-1], (8, 1))
    means[4:, :20] *= 8
    found = differential_expression(random.negative_binomial(30, 30 / (30 + means)), y)
    called = found["moderated_t_q"] < 0.05
    assert called[:20].all() and called[20:].sum() <= 5
    assert found["mean_diff"][:20].mean() == pytest.approx(3, abs=0.1)


def with_value(value):
    counts = COUNTS.astype(float)
    counts[3, 200] = value
    return counts


@pytest.mark.parametrize(
    ("counts", "options", "message"),
    [
        (with_value(-1), {}, "raw counts, but the data has negative"),
        (with_value(np.nan), {}, "has missing values"),
        (with_value(np.inf), {}, "has infinite values"),
        (with_value(-1), {"replicate": np.arange(14) // 2}, "negative"),
        (np.log2(COUNTS + 1), {}, "look like logarithms"),
        (np.log1p(COUNTS[:, 40:60]), {}, "look like logarithms"),
        (fastfs.prepare.transform(COUNTS, "log1p"), {}, r"are ln\(x \+ 1\)"),
        (COUNTS * (np.arange(14) != 2)[:, None], {}, "library is empty in 1 sample"),
        (COUNTS[3:5], {"y": [0, 1]}, "no replicates"),
        (COUNTS[[0, 0, 0, 9, 9]], {"y": [0, 0, 0, 1, 1]}, "copies of others"),
        (np.tile(COUNTS[:, [200]] + 50, 2), {}, "do not vary between replicates"),
        (COUNTS, {"replicate": DRUG}, "no replicates"),
        (COUNTS, {"min_count": 1e9}, "filter leaves 0 genes"),
        (COUNTS, {"y": np.arange(14) % 3, "lfc": 1}, "one fold change"),
        (COUNTS, {"y": np.arange(14) % 4, "covariates": {"odd": np.arange(14) % 2}}, "with 'odd':"),
        (COUNTS, {"lfc": -1}, "at least 0"),
        (COUNTS, {"min_cells": 5}, "replicate="),
    ],
)
def test_refusals(counts, options, message):
    with pytest.raises(InputError, match=message):
        differential_expression(counts, **{"y": DRUG} | options)


def sequenced(samples, noise):
    """Counts at 20 million reads, and their genes' kilobases."""
    random = np.random.default_rng(0)
    kilobases = random.lognormal(0.8, 0.7, 4000)
    means = random.lognormal(0, 2.2, 4000) * kilobases
    means = 2e7 * means / means.sum() * random.uniform(0.7, 1.3, (samples, 1))
    return random.poisson(means * random.gamma(1 / noise, noise, means.shape)), kilobases


@pytest.mark.parametrize(("samples", "noise"), [(4, 0.002), (8, 0.05), (40, 0.3)])
def test_normalised_values_are_refused_and_estimated_counts_are_not(samples, noise):
    (counts, kilobases), y = sequenced(samples, noise), np.arange(samples) % 2
    cpm = 1e6 * counts / counts.sum(1, keepdims=True)
    fpkm = cpm / kilobases
    tpm = 1e6 * fpkm / fpkm.sum(1, keepdims=True)
    for values in (cpm, cpm[:, :2000], fpkm.round(2), sparse.csr_array(fpkm), tpm, np.log1p(fpkm)):
        with pytest.raises(InputError, match="needs raw counts"):
            differential_expression(values, y)
    with pytest.raises(InputError, match="FPKM"):
        differential_expression(fpkm, y, replicate=np.arange(samples) // 4)
    estimated = counts * np.random.default_rng(1).uniform(0.8, 1, 4000)
    found, expected = differential_expression(estimated, y), differential_expression(counts, y)
    assert len(found) == pytest.approx(len(expected), rel=0.03)


def three_groups(sizes, dispersions, silent=0, genes=3000):
    """No gene differs between the first two. The third lacks the first `silent` genes."""
    random, y = np.random.default_rng(0), np.repeat([0, 1, 2], sizes)
    means = np.tile(random.lognormal(4.5, 1, genes), (len(y), 1))
    means[y == 2, :silent] = 0
    size = 1 / (np.array(dispersions)[y, None] * random.lognormal(0, 0.7, genes))
    return random.negative_binomial(size, size / (size + means)), y


@pytest.mark.parametrize("silent", [20, 1000])
@pytest.mark.parametrize("covariates", [None, {"batch": list("ab" * 7)}])
def test_a_group_that_lacks_a_gene_has_no_part_in_its_variance(silent, covariates):
    counts, y = three_groups([3, 3, 8], [0.1] * 3, silent)
    options = {"covariates": covariates, "positive": 1, "reference": 0}
    found = differential_expression(counts, y, **options)
    alone = differential_expression(
        counts[:6], y[:6], covariates=covariates and {"batch": list("ab" * 3)}
    )
    assert re.search(r"In [\d,]+ genes, groups without a read", found.model)
    errors = found["mean_diff_se"][:silent] / alone["mean_diff_se"][:silent]
    assert np.nanmedian(errors) == pytest.approx(1, abs=0.1)
    df = found.table.values["_df"]
    assert set(df[found.kept < silent]) == {4 - bool(covariates)}
    assert set(df[found.kept >= silent]) == {11 - bool(covariates)}


def test_silent_groups_with_a_random_intercept():
    counts, y = three_groups([4, 4, 8], [0.1] * 3, 1000)
    donors = np.arange(16) % 4
    each = differential_expression(counts, y, replicate=np.r_[donors[:8], 4:12], compare="all")
    silent = np.intersect1d(each["1 vs 0"].kept, np.arange(1000))
    assert np.mean(each["1 vs 0"]["moderated_t_p"][silent] < 0.05) < 0.075
    assert np.mean(each["2 vs 0"]["moderated_t_q"][silent] < 0.05) > 0.99


@pytest.mark.parametrize("covariates", [None, {"batch": list("ab" * 9)}])
def test_a_quiet_group_makes_no_false_calls(covariates):
    counts, y = three_groups([4, 4, 10], [0.15, 0.15, 0.002])
    each = differential_expression(counts, y, covariates=covariates, compare="all")
    p = each["1 vs 0"]["moderated_t_p"]
    assert np.nanmean(p < 0.05) == pytest.approx(0.05, abs=0.015) and np.sum(p < 0.001) <= 9
    single = differential_expression(counts, y, covariates=covariates, positive=1, reference=0)
    assert_same(each["1 vs 0"], single)
    assert "its own trend" in single.model
    alike = differential_expression(*three_groups([4, 4, 10], [0.15, 0.12, 0.1]))
    assert "its own trend" not in alike.model


def plain_voom(found, counts, matrix, tested):
    """Each gene by itself, with every column written out: limma's F, less its moderation."""
    sizes, trend = found.libraries["size"].to_numpy()[:, None] + 1, found.trend
    logs = np.log2((counts[:, found.kept] + 0.5) / sizes * 1e6)
    fitted = matrix @ np.linalg.lstsq(matrix, logs)[0]
    df = len(matrix) - matrix.shape[1]
    np.testing.assert_allclose(trend.sqrt_sd**4, np.square(logs - fitted).sum(0) / df)
    weights = np.interp(fitted + np.log2(sizes / 1e6), trend.knots, trend.levels) ** -4
    unweighted = np.linalg.inv(matrix.T @ matrix)[-tested:, -tested:]
    correlation = unweighted / np.sqrt(np.outer(*[np.diag(unweighted)] * 2))
    for values, weight in zip(logs.T, weights.T, strict=True):
        covariance = np.linalg.inv(matrix.T * weight @ matrix)
        effects = covariance @ matrix.T @ (weight * values)
        t = (effects / np.sqrt(np.diag(covariance)))[-tested:]
        variance = weight @ (values - matrix @ effects) ** 2 / df
        yield t @ np.linalg.solve(correlation, t) / tested, variance


@pytest.mark.parametrize(
    ("classes", "batches", "slopes"),
    [(2, 60, 0), (2, 7, 2), (4, 7, 1), (9, 1, 0), (9, 4, 2), (2, 7, 50), (9, 4, 50), (55, 56, 0)],
)
def test_absorbed_factors_give_the_fit_of_the_whole_matrix(classes, batches, slopes):
    random = np.random.default_rng(0)
    y, batch = (random.permutation(180) % count for count in (classes, batches))
    numbers = random.normal(size=(180, slopes)) + y[:, None] / classes
    counts = random.poisson(random.gamma(5, 1, (180, 30)) * np.geomspace(8, 900, 30))
    covariates = {"C(batch)": batch} | {f"x{at}": x for at, x in enumerate(numbers.T)}
    found = differential_expression(counts, y, target="classes", covariates=covariates)
    matrix = np.c_[np.eye(batches)[batch], numbers, np.eye(classes)[y, 1:]]
    explained, variances = np.transpose(list(plain_voom(found, counts, matrix, classes - 1)))
    df = np.full(len(variances), 180.0 - matrix.shape[1])
    moderated = {"_residual": variances * df, "_df": df, "_average": df, "moderated_f": explained}
    ModeratedF().finish(moderated)
    f = found["moderated_f"] if classes > 2 else found["moderated_t"] ** 2
    np.testing.assert_allclose(f[found.kept], moderated["moderated_f"], rtol=1e-8)


@pytest.mark.parametrize("kind", ["pairs", "batches", "classes", "other classes"])
def test_thousands_of_levels_take_no_room(kind):
    counts, place = np.random.default_rng(0).poisson(100, (5000, 4)), np.arange(5000)
    options = {
        "pairs": {"y": place % 2, "pairs": place // 2},
        "batches": {"y": place % 2, "covariates": {"batch": place // 2}},
        "classes": {"y": place // 2, "target": "classes"},
        "other classes": {"y": place // 2, "positive": 1, "reference": 0},
    }[kind]
    differential_expression(counts, **options)
    tracemalloc.start()
    found = differential_expression(counts, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6 and not found.unscored.any()


def test_gsea_gets_all_genes(tmp_path):
    found = differential_expression(COUNTS, DRUG)
    with pytest.warns(FastfsWarning, match="GSEA needs all genes"):
        found.save(tmp_path / "genes.rnk", top=3)
    assert len((tmp_path / "genes.rnk").read_text().splitlines()) == len(found)
