"""The loops that check and count CSR rows eight entries at a time."""

import numpy as np
import pytest
from scipy import sparse

import fastfs
from fastfs.data.matrix import in_memory
from fastfs.engine import classwise
from fastfs_kernels.layout import compressed
from tests import twins


@pytest.mark.parametrize("odd_value", [1, 0, np.nan])
def test_one_stored_zero_or_nan_counts_wherever_it_lies(odd_value, monkeypatch):
    monkeypatch.setattr(classwise, "_TASK_VALUES", 100)
    random, y = np.random.default_rng(0), twins.shuffled_labels(0, 60, 3)
    words = sparse.csr_array((random.random((60, 30)) < random.random((60, 1))).astype("f4"))
    for place in (0, 7, 8, 100, words.nnz - 1):
        X = words.copy()
        X.data[place] = odd_value
        ranking = fastfs.rank(X, y, scores="chi2", threads=2)
        twins.assert_matches(ranking, twins.expected_columns(X.toarray(), y, ["chi2"]))


def test_duplicates_that_cancel_are_absent():
    X = sparse.csr_array(([1, -1, 2, 3, 4], [0, 0, 1, 0, 1], [0, 3, 4, 5, 5]), (4, 2), "f4")
    np.testing.assert_array_equal(fastfs.rank(X, [0, 1, 0, 1], scores="chi2")["doc_freq"], [1, 2])


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_one_repeated_index_is_found_wherever_it_lies(dtype):
    def verdict(indices):
        offsets = np.array([0, 0, len(indices)])
        indices.flags.writeable = offsets.flags.writeable = False
        return compressed.inspect_indices(indices, offsets, 99)

    for length in range(27):
        assert verdict(np.arange(length, dtype=dtype)) == compressed.ASCENDING
        for place in range(1, length):
            indices = np.arange(length, dtype=dtype)
            indices[place] -= 1
            assert verdict(indices) == compressed.DUPLICATES


def test_the_check_of_indices_leaves_out_no_row():
    offsets = np.array([0, 0, 2, 11, 13, 13, 15, 15])
    for last in np.unique(offsets)[1:] - 1:
        indices = np.concatenate([np.arange(count) for count in np.diff(offsets)])
        X = sparse.csr_array((np.ones(15), indices, offsets), (7, 9))
        X.indices[last] = 0
        block = in_memory(X).read_whole()
        assert block.nnz == 14
        np.testing.assert_array_equal(block.toarray(), X.toarray())
        X.indices[last] = 9
        with pytest.raises(fastfs.InputError, match="out of range"):
            in_memory(X).read_whole()
