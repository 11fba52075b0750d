"""The kernels behind differential expression, each against NumPy or SciPy."""

import math

import numpy as np
import pytest
from scipy.stats import rankdata

from fastfs.data.blocks import frozen
from fastfs.stats.lowess import lowess
from fastfs_kernels.models import tmm, voom

log2 = np.vectorize(math.log2, otypes=[float])


def draws(seed):
    """Three samples: all ties, some ties, neighbours of a key's edge, or a vast range."""
    random = np.random.default_rng(seed)
    shape = 3, int(random.choice([1, 2, 7, 9, 40, 700]))
    return [
        random.poisson(1, shape),
        random.poisson(np.exp(random.normal(3, 2, shape[1])), shape),
        2 + random.integers(-3, 4, shape) * 1e-8,
        np.exp(random.normal(0, 40, shape)),
    ][seed % 4].astype(float)


def trimmed_mean(own, other, totals):
    shared = (own > 0) & (other > 0)
    own, other = own[shared], other[shared]
    x, y, kept = own / totals[0], other / totals[1], np.ones(len(own), bool)
    for values, trim in ((log2(x / y), 0.3), ((log2(x) + log2(y)) / 2, 0.05)):
        cut, ranks = int(len(own) * trim), rankdata(values)
        kept &= (ranks >= cut + 1) & (ranks <= len(own) - cut)
    variances = (1 - x) / own + (1 - y) / other
    return np.average(log2(x / y)[kept], weights=1 / variances[kept]) if kept.any() else 0


@pytest.mark.parametrize("seed", range(120))
def test_trimming_goes_by_mean_ranks(seed):
    counts, found = draws(seed), np.empty(3)
    totals = 2 * counts.sum(1) + 1
    tmm.trimmed_means(counts, frozen(totals), frozen(counts[0]), totals[0], found)
    expected = [trimmed_mean(counts[at], counts[0], totals[[at, 0]]) for at in range(3)]
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("seed", range(40))
def test_quantiles_are_numpys(seed):
    counts, found = draws(seed), np.empty(3)
    counts[counts == 0] = -0.0
    for share in (0.0, 0.75, 1.0):
        tmm.quantiles(counts, share * (counts.shape[1] - 1), found)
        np.testing.assert_allclose(found, np.quantile(counts, share, axis=1), rtol=1e-14)


def test_logarithms_are_good_to_the_last_places():
    counts = np.concatenate([np.linspace(0, 4, 9001), np.geomspace(1, 1e308, 9001)])[None]
    logs = np.empty_like(counts)
    voom.log_counts(frozen(counts), frozen(np.zeros(1, int)), np.zeros(1), logs)
    np.testing.assert_allclose(logs, log2(counts + 0.5), rtol=1e-15)


def test_weights_follow_knots_that_share_a_bucket():
    random = np.random.default_rng(0)
    knots = np.sort(np.append(random.uniform(0, 10, 30), 5 + random.uniform(0, 1e-3, 9)))
    levels, offsets = random.uniform(0.5, 2, len(knots)), np.array([0.0, 1.0])
    fitted = np.tile(
        np.append(random.uniform(-2, 12, 500), 5 + random.uniform(0, 1e-3, 99)), (2, 1)
    )
    np.testing.assert_allclose(
        voom.weights_by_trend(frozen(knots), frozen(levels), offsets, fitted),
        np.interp(fitted + offsets[:, None], knots, levels) ** -4,
    )


@pytest.mark.parametrize("bounds", [[0, 12], [0, 1, 5, 12]])
def test_the_weighted_factor_is_that_of_the_products_within_levels(bounds):
    random, sizes = np.random.default_rng(0), np.diff(bounds)
    basis, logs = random.normal(size=(12, 4)), random.normal(size=(12, 11))
    weights, means = random.uniform(0.1, 5, logs.shape), np.empty((len(sizes), 6, 11))
    found = voom.weighted_factor(frozen(basis), frozen(bounds), logs, 0 * logs, weights, means)
    levels = np.eye(len(sizes)).repeat(sizes, axis=0)
    for gene, weight in enumerate(weights.T):
        columns = np.c_[levels, basis, logs[:, gene]]
        products = columns.T * weight @ columns
        expected = np.linalg.cholesky(products)[-5:, -5:]
        expected[-1, -1] **= 2
        np.testing.assert_allclose(found[:, :, gene], expected, rtol=1e-10)
        totals = weight @ levels
        centres = products[: len(sizes), -5:] / totals[:, None]
        np.testing.assert_allclose(means[:, :, gene], np.c_[centres, totals])


@pytest.mark.parametrize("count", [8, 9, 301])
def test_lowess_of_a_line_is_the_line(count):
    x = np.random.default_rng(0).permutation(count) / 7
    knots, levels = lowess(x, 2 - x)
    assert (knots[0], knots[-1]) == (x.min(), x.max())
    np.testing.assert_allclose(levels, 2 - knots, atol=1e-10)
