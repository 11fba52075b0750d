"""Pairing per-sample values with the data, and reading them as classes."""

import numpy as np
import pandas as pd
import pytest

import fastfs
from fastfs.data.categories import Categories
from fastfs.data.per_sample import by_position, per_sample


def paired(values, index):
    frame = pd.DataFrame({"x": np.zeros(len(index))}, index=index)
    return per_sample(values, fastfs.open(frame), "y").tolist()


def test_names_are_joined_in_silence():
    assert paired(pd.Series([1, 2, 3], list("cab")), list("abc")) == [2, 3, 1]
    assert paired(pd.Series([1, 2, 3]), list("cab")) == [1, 2, 3]
    assert paired(pd.Series([1, 2, 3]), [2, 0]) == [3, 1]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [([2, 0, 1], None), (["2", "0", "1"], None), (range(3), [2, 0, 1]), ("012", [2, 0, 1])],
)
def test_row_numbers_in_another_order_have_two_readings(ours, theirs):
    index = list(ours) if isinstance(ours, str) else ours
    with pytest.raises(fastfs.InputError, match="by index or by position"):
        paired(pd.Series([1, 2, 3], theirs), index)
    assert paired(pd.Categorical([1, 2, 3]), index) == [1, 2, 3]


def test_numbers_that_are_ids_are_joined_in_silence():
    assert paired(pd.Series([1, 2, 3], [11, 12, 15]), [15, 11, 12]) == [3, 1, 2]


def test_other_numbers_against_the_default_go_by_position():
    with pytest.warns(fastfs.FastfsWarning, match="paired by position"):
        assert paired(pd.Series([1, 2, 3], [7, 0, 5]), range(3)) == [1, 2, 3]


def test_estimators_go_by_position():
    frame = pd.DataFrame({"x": np.zeros(3)})
    with pytest.raises(fastfs.InputError, match="another order"):
        by_position(pd.Series([1, 2, 3], [2, 0, 1]), frame)
    assert paired(by_position(pd.Series([1, 2, 3], [7, 0, 5]), frame), range(3)) == [1, 2, 3]


@pytest.mark.parametrize(
    "y",
    [
        [["a", "b"], ["b"], []],
        [["a", "b"], ["b", "c"], ["a", "c"]],
        pd.Series([(True, 3.0), (False, 1.0), (True, 3.0)]),
        pd.Series([np.array(["a", "b"]), None, np.array(["a"])]),
        pd.Series([{"time": 1}, {"time": 2}, {"time": 1}]),
        np.array([(True, 3.0), (False, 1.0), (True, 3.0)], [("event", "?"), ("time", "f8")]),
    ],
)
def test_lists_and_records_are_no_classes(y):
    with pytest.raises(fastfs.InputError, match=r"several labels|records"):
        Categories.of(per_sample(y, fastfs.open(np.eye(3)), "y"), "y")


def test_a_categorical_keeps_its_order_beside_the_sorted_one():
    values = pd.Series(pd.Categorical(["10", "2", None, "1"], ["2", "unused", "10", "1"]))
    found = Categories.of(values, "y")
    assert (found.levels, found.order) == (["1", "10", "2"], [2, 1, 0])
    own = found.in_own_order()
    assert (own.levels, own.codes.tolist()) == (["2", "10", "1"], [1, 0, -1, 2])
