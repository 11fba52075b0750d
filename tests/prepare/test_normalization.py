import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastfs
from fastfs import FastfsWarning, InputError
from fastfs.data.blocks import to_dense
from fastfs.data.scale import Scale
from fastfs.io.inputs import as_dataset
from fastfs.prepare import Impute, Standardize, filter_expression, library_sizes, transform

REFERENCES = Path(__file__).parents[1] / "references"
FRAME = pd.read_table(REFERENCES / "voom_counts.tsv", index_col=0).T
SHEET = pd.read_table(REFERENCES / "voom_samples.tsv", index_col=0)
COUNTS = FRAME.to_numpy()


@pytest.mark.parametrize(
    ("method", "column", "tolerance"),
    # edgeR averages the two middle ratios, and DESeq2, which we follow, their logarithms.
    [
        ("tmm", "TMM", 1e-10),
        ("upper-quartile", "upperquartile", 1e-10),
        ("median-ratio", "RLE", 1e-4),
    ],
)
def test_library_sizes_are_edgers(layout, method, column, tolerance):
    found = library_sizes(layout(COUNTS), method, memory="200KB")
    np.testing.assert_allclose(found, SHEET[column], rtol=tolerance)


def test_tmm_of_proportional_and_of_mostly_zero_samples():
    np.testing.assert_allclose(library_sizes([[1, 2, 7], [3, 6, 21]]), [10, 30])
    # Upper quartiles are zero. The second sample's shares of the two shared genes are halved.
    rare = np.zeros((8, 26))
    rare[:, :2], rare[np.arange(8), np.arange(2, 10)] = 10, 5
    rare[np.arange(8).repeat(2), np.arange(10, 26)] = 2.5
    rare[1, 3] = 35
    np.testing.assert_allclose(library_sizes(rare), 30 * 2 ** (1 / 8))


def test_real_library_sizes(real_data):
    folder = real_data / "reference/counts"
    counts = pd.read_table(folder / "airway_counts.tsv.gz", index_col=0)
    kept = counts.loc[pd.read_table(folder / "airway_paired.tsv.gz")["gene"]].T
    sizes = pd.read_table(folder / "airway_paired_sizes.tsv")
    np.testing.assert_allclose(library_sizes(kept) / sizes["total"], sizes["tmm"], rtol=1e-9)
    ratios = library_sizes(kept, "median-ratio") / sizes["median_ratio"]
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-9)


def test_log_cpm_takes_a_method_own_sizes_by_name_or_an_annotation():
    expected = np.log2(1 + 1e6 * COUNTS / SHEET[["TMM"]].to_numpy())
    annotated = as_dataset(FRAME).with_annotations(SHEET)
    for normalize in ("tmm", SHEET["TMM"][::-1], "TMM"):
        logged = transform(annotated, "log-cpm", normalize=normalize)
        np.testing.assert_allclose(logged.read(), expected, rtol=1e-10)
        np.testing.assert_allclose(logged.library_sizes, SHEET["TMM"])
        assert logged.scale == Scale("log", 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: library_sizes([[1, 2], [0, 0]]), "library is empty in 1 sample"),
        (lambda: library_sizes([[1, 0], [0, 1]], "median-ratio"), "seen in every sample"),
        (lambda: library_sizes(np.eye(9), "upper-quartile"), "quartile of sample '0' is zero"),
        (lambda: library_sizes([[1], [2]], [5, 0]), "positive number"),
        (lambda: library_sizes([[1], [2]], "tnm"), "Did you mean 'tmm'"),
        (lambda: transform([[1]], "log2", normalize="tmm"), "normalize with log-cpm"),
        (lambda: transform([[1]], "log-cpm", total=10), "total with log1p"),
        (lambda: transform([[1]], "log1p", normalize="tmm"), "needs a total"),
        (lambda: transform([[0.5, 1]], "logit").read(), "logit of 1, .* between 0 and 1"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_scaling_to_a_total_keeps_the_layout(layout):
    cells = transform(layout(COUNTS), "log1p", total=1e4, memory="200KB")
    expected = np.log1p(1e4 * COUNTS / COUNTS.sum(1, keepdims=True))
    np.testing.assert_allclose(to_dense(cells.read()), expected)
    assert sparse.issparse(cells.read()) == sparse.issparse(layout(COUNTS))
    assert cells.scale == Scale("log", math.e)


@pytest.mark.slow
def test_scaling_to_a_total_is_scanpys(scanpy):
    cells = scanpy.AnnData(sparse.csr_matrix(COUNTS, dtype=np.float32))
    ours = transform(cells, "log1p", total=1e4).read().toarray()
    cells.X = cells.X.toarray()  # scanpy's sparse kernel works only when it is compiled.
    scanpy.pp.normalize_total(cells, target_sum=1e4)
    scanpy.pp.log1p(cells)
    np.testing.assert_allclose(ours, cells.X, rtol=1e-6)


def test_antibodies_enter_no_total():
    types = pd.DataFrame({"feature_type": ["Gene Expression"] * 2 + ["Antibody Capture"]})
    cells = as_dataset([[1, 3, 900], [2, 2, 5]]).with_features(types)
    assert transform(cells, "log1p", total=4).library_sizes.tolist() == [4, 4]
    assert transform(filter_expression(cells, min_value=3), "log-cpm").library_sizes[1] == 4
    assert library_sizes(cells, "none").tolist() == [4, 4]


def test_quantile_normalisation_is_limmas(layout):
    table = pd.read_table(REFERENCES / "quantiles.tsv")
    given, expected = (table.filter(like=part).T.to_numpy() for part in ("given", "normalized"))
    result = transform(layout(given), "quantile")
    np.testing.assert_allclose(result.read(), expected, rtol=1e-10)
    np.testing.assert_allclose(result.read([7, 3]), expected[:, [7, 3]], rtol=1e-10)


def test_median_and_logit():
    values = as_dataset([[1, 2, 3, np.nan], [50, 50, 50, 50], [5, 6, 6, 9]])
    centred = transform(values.take_samples(np.array([True, False, True])), "median")
    np.testing.assert_array_equal(centred.read(), [[3, 4, 5, np.nan], [3, 4, 4, 7]])
    np.testing.assert_allclose(transform([[0.2, 0.5, 0.8]], "logit").read(), [[-2, 0, 2]])
    padded = transform(sparse.csr_array([[0.0, 1]]), "logit", prior_count=1 / 3)
    np.testing.assert_allclose(padded.read(), [[-2, 2]])
    with pytest.raises(InputError, match="meant for logarithms"):
        transform(COUNTS, "median")


@pytest.mark.parametrize("method", ["log2", "log1p", "log-cpm"])
def test_a_second_logarithm_is_refused_where_the_first_is_recorded(method):
    with pytest.raises(InputError, match="second logarithm"):
        transform(transform([[1, 2]], "log1p"), method)
    with pytest.warns(FastfsWarning, match="second logarithm"):
        assert "second logarithm" in transform(np.log2(COUNTS + 2), method).notes[0]
    transform(np.random.default_rng(0).lognormal(size=(20, 500)), "log2")
    assert Standardize().fit_transform(transform(COUNTS, "log1p")).scale == Scale("scaled")


def test_log_cpm_is_by_tmm_for_bulk_samples_and_by_totals_for_cells(layout):
    logged = transform(layout(COUNTS), "log-cpm")
    expected = np.log2(1 + 1e6 * COUNTS / SHEET[["TMM"]].to_numpy())
    np.testing.assert_allclose(to_dense(logged.read()), expected, rtol=1e-10)
    assert "TMM" in logged.notes[0]
    cells = np.random.default_rng(0).poisson(0.5, (50, 200))
    np.testing.assert_allclose(transform(layout(cells), "log-cpm").library_sizes, cells.sum(1))


def test_an_empty_library_changes_no_other():
    with pytest.warns(FastfsWarning, match="no counts in 1 sample"):
        logged = transform(np.vstack([0 * COUNTS[0], COUNTS]), "log-cpm")
    np.testing.assert_allclose(logged.library_sizes, [0, *SHEET["TMM"]], rtol=1e-10)
    assert not logged.read()[0].any()


def test_a_few_abundant_genes_move_no_others():
    random, y = np.random.default_rng(0), np.repeat([0, 1], 4)
    means = np.tile(random.uniform(100, 400, 2000), (8, 1))
    means[:, :5] = np.where(y, 160_000, 20_000)[:, None]
    counts = random.negative_binomial(50, 50 / (50 + means))
    ranking = fastfs.rank(transform(counts, "log-cpm"), y, scores="moderated_t")
    called = ranking["moderated_t_q"] < 0.05
    assert called[:5].all() and called[5:].sum() <= 2


def censored(samples, limit, at_random=0.0):
    """Logarithms whose second half was loaded lower, and the same without loading or gaps."""
    random, y = np.random.default_rng(0), np.arange(samples) >= samples / 2
    true = random.normal(25, 2, 2000) + random.normal(0, 0.25, (samples, 2000))
    seen = true - 1.5 * y[:, None]
    seen[(seen < limit) | (random.random(seen.shape) < at_random)] = np.nan
    return seen, true, y


@pytest.mark.parametrize("method", ["median", "quantile"])
@pytest.mark.parametrize("study", [(12, 21), (12, 23), (8, 25), (60, 23, 0.3)], ids=str)
def test_a_detection_limit_makes_no_difference_between_groups(method, study):
    seen, true, y = censored(*study)
    normalised = transform(seen, method)
    errors = (normalised.read() - true)[:, true.mean(0) > study[1] + 2.5]
    assert abs(np.nanmean(errors[y]) - np.nanmean(errors[~y])) < 0.03
    np.testing.assert_array_equal(np.isnan(normalised.read()), np.isnan(seen))
    assert "features they share" in normalised.notes[0]


def test_quantiles_with_gaps_need_no_logarithms_and_no_layout(layout):
    seen, _, y = censored(8, 23)
    amounts = transform(layout(2**seen), "quantile", memory="2MB").read()
    np.testing.assert_allclose(amounts, transform(2**seen, "quantile").read(), rtol=1e-9)
    logs = np.log2(amounts[:, np.isfinite(seen).all(0)])
    assert abs(np.median(logs[y].mean(0) - logs[~y].mean(0))) < 0.03


def test_low_values_are_drawn_below_their_own_sample():
    random = np.random.default_rng(0)
    values = random.normal([[20], [26]], [[1], [2]], (2, 4000))
    missing = random.random(values.shape) < 0.4
    given = np.where(missing, np.nan, values)
    filled = Impute("low").fit_transform(given)
    np.testing.assert_array_equal(filled[~missing], values[~missing])
    for row, absent, mean, sd in zip(filled, missing, (20, 26), (1, 2), strict=True):
        assert row[absent].mean() == pytest.approx(mean - 1.8 * sd, abs=0.1 * sd)
        assert row[absent].std() == pytest.approx(0.3 * sd, rel=0.06)
    np.testing.assert_array_equal(Impute("low").fit(given).transform(given[1:]), filled[1:])
    by_state = Impute("low", random_state=3).fit_transform(given)
    np.testing.assert_array_equal(Impute("low", random_state=0).fit_transform(given), filled)
    assert (by_state != filled)[missing].all()
