"""Sorting rows in lanes, beside NumPy, whatever the processor."""

import numpy as np
import pytest

from fastfs_kernels.order import row_sort


@pytest.mark.parametrize("count", [1, 5, 8, 11, 23])
@pytest.mark.parametrize("length", [200, 257, 512, 1300])
def test_rows_sort_as_in_numpy(count, length, monkeypatch):
    monkeypatch.setattr(row_sort, "_NUMPY_IS_SLOW", True)
    limits = np.iinfo(np.int64)
    keys = np.random.default_rng(0).integers(limits.min, limits.max, (count, length))
    keys[:, ::7], keys[:, ::11] = limits.max, -3
    expected = np.sort(keys)
    row_sort.sort_rows(keys)
    np.testing.assert_array_equal(keys, expected)
