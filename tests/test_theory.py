import math

import numpy as np
import pytest
from scipy import stats

from fastfs import InputError
from fastfs.theory import log_tree_count, pac_sample_size, peaking_error, tree_count


@pytest.mark.parametrize(("samples", "best", "error"), [(20, 39, 0.046553), (100, 156, 0.018241)])
def test_peaking_minima(samples, best, error):
    errors = peaking_error(np.arange(1, 2000), samples)
    assert (errors.argmin() + 1, round(errors.min(), 6)) == (best, error)
    assert peaking_error(10**12, samples) == pytest.approx(0.5, abs=1e-3)


def test_known_means_never_peak():
    features = np.arange(1, 500)
    np.testing.assert_allclose(
        peaking_error(features), stats.norm.sf(np.cumsum(1 / features) ** 0.5)
    )


def test_pac_bound_for_trees():
    assert [tree_count(10, depth) for depth in range(3)] == [2, 42, 17_642]
    assert log_tree_count(1000, 9) == pytest.approx(math.log(tree_count(np.int64(1000), 9)))
    assert pac_sample_size(log_tree_count(10, 2), 0.1, 0.05) == 128


@pytest.mark.parametrize(
    "call",
    [
        lambda: peaking_error(0),
        lambda: peaking_error(3, samples=-1),
        lambda: pac_sample_size(3, 0, 0.1),
        lambda: pac_sample_size(-1, 0.1, 0.1),
        lambda: tree_count(10, 50),
        lambda: log_tree_count(10, 10**9),
    ],
)
def test_impossible_arguments_are_refused(call):
    with pytest.raises(InputError):
        call()
