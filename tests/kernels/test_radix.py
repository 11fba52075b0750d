"""The radix sort, beside NumPy's stable sort."""

import numpy as np
import pytest

from fastfs_kernels.order.radix import radix_sorted


@pytest.mark.parametrize("length", [0, 1, 5000])
@pytest.mark.parametrize(
    ("dtype", "first", "stop"),
    [("i4", 0, 1), ("i4", 0, 12), ("i4", 0, 31), ("i8", 0, 45), ("i8", 32, 64), ("i8", 7, 7)],
)
def test_only_the_chosen_bits_count_and_ties_keep_their_order(dtype, first, stop, length):
    limits = np.iinfo(dtype)
    keys = np.random.default_rng(0).integers(limits.min, limits.max, length, dtype)
    keys[::3] &= 0xFF
    chosen = [key >> first & (1 << stop - first) - 1 for key in keys.tolist()]
    expected = keys[np.argsort(chosen, kind="stable")]
    np.testing.assert_array_equal(radix_sorted(keys, first, stop), expected)
