import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from fastfs import FastfsWarning, InputError
from fastfs.data.blocks import to_dense
from fastfs.io.inputs import as_dataset
from fastfs.prepare import filter_expression, transform

COUNTS = np.random.default_rng(0).poisson(np.geomspace(0.02, 40, 300), (12, 300))
CPM = 1e6 * COUNTS / COUNTS.sum(1, keepdims=True)


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("log1p", {}, np.log(1 + COUNTS)),
        ("log2", {"prior_count": 1}, np.log2(1 + COUNTS)),
        ("log-cpm", {}, np.log2(1 + CPM)),
    ],
)
def test_transforms_that_keep_zeros_keep_the_layout(layout, method, options, expected):
    given = layout(COUNTS)
    result = transform(given, method, memory="150KB", **options).read()
    assert sparse.issparse(result) == sparse.issparse(given)
    np.testing.assert_allclose(to_dense(result), expected, rtol=1e-13)
    np.testing.assert_array_equal(to_dense(given), COUNTS)


def test_prior_count_gives_the_definition_of_edger(layout):
    sizes = COUNTS.sum(1, keepdims=True)
    prior = 2 * sizes / sizes.mean()
    expected = np.log2(1e6 * (COUNTS + prior) / (sizes + 2 * prior))
    np.testing.assert_allclose(transform(layout(COUNTS), "log-cpm", prior_count=2).read(), expected)


def test_library_sizes_come_from_before_the_filter(layout):
    kept = (CPM >= 5000).sum(0) >= 3  # Too few genes for TMM.
    filtered = filter_expression(layout(COUNTS), min_cpm=5000, min_samples=3)
    assert list(filtered.feature_names) == [str(i) for i in np.flatnonzero(kept)]
    result = transform(filtered, "log-cpm").read()
    np.testing.assert_allclose(to_dense(result), np.log2(1 + CPM)[:, kept])


@pytest.mark.parametrize("least", [-1, 0, 2, None])
def test_filter_counts_zeros_negatives_and_gaps(layout, least):
    values = np.random.default_rng(1).choice([-2, 0, 0, 2, np.nan], (12, 80))
    kept = (values > 0 if least is None else values >= least).sum(0) >= 5
    filtered = filter_expression(layout(values), min_value=least, min_samples=5)
    np.testing.assert_array_equal(to_dense(filtered.read()), values[:, kept])


def test_a_value_without_a_logarithm_is_named_or_missing_on_request():
    frame = pd.DataFrame([[1.0, 2], [4, 0]], index=["s1", "s2"], columns=["a", "b"])
    with pytest.raises(InputError, match="log2 of 0, in sample 's2' and feature 'b'"):
        transform(frame, "log2").read()
    result = transform(frame, "log2", undefined="missing").read()
    np.testing.assert_array_equal(result, [[0, 1], [2, np.nan]])
    first = as_dataset(frame).take_samples(np.array([True, False]))
    np.testing.assert_array_equal(transform(first, "log2").read(), [[0, 1]])
    with pytest.raises(InputError, match="log1p of -3, in sample '1' and feature '0'"):
        transform(sparse.csc_array([[0, 1], [-3, 0]]), "log1p").read()


def test_unusable_counts_and_options():
    with pytest.raises(InputError, match="1 negative or infinite value"):
        transform([[1, -1.5]], "log-cpm")
    with pytest.warns(FastfsWarning, match="no counts in 1 sample"):
        assert not transform([[0, 0], [1, 2]], "log-cpm").read()[0].any()
    with pytest.raises(InputError, match="No feature"):
        filter_expression(COUNTS, min_value=1e9)
    with pytest.raises(InputError, match="Did you mean 'log-cpm'"):
        transform(COUNTS, "logcpm")


@pytest.mark.slow
def test_transforms_and_filter_load_nothing_heavy():
    code = (
        "import sys, fastfs.stats; from fastfs.prepare import transform, filter_expression;"
        "transform(filter_expression([[1, 2]]), 'log-cpm').read();"
        "assert not {'sklearn', 'pandas', 'scipy.stats', 'fastfs.ranking'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
