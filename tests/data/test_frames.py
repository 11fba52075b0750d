from decimal import Decimal

import numpy as np
import pandas as pd
import polars
import polars as pl
import pyarrow
import pytest
from numpy.testing import assert_allclose

import fastfs
from fastfs.select import MRMR

COLUMNS = {"age": [1.0, 2, None, 5, 7, 6], "visits": [3, 1, 2, 2, 9, 4], "y": list("aaabbb")}


@pytest.mark.parametrize(
    "make", [polars.DataFrame, polars.LazyFrame, pyarrow.table, pyarrow.record_batch]
)
def test_other_frames_keep_their_names_and_gaps(make):
    ours, theirs = (
        fastfs.rank(f(COLUMNS), "y", scores="t", positive="b") for f in (make, pd.DataFrame)
    )
    assert list(ours.names) == ["age", "visits"]
    assert_allclose(ours["t"], theirs["t"])
    assert np.isnan(np.asarray(fastfs.open(make(COLUMNS)))[2, 0])


@pytest.mark.parametrize("form", ["polars", "arrow", "objects", "arrow_dtype"])
def test_decimals_are_numbers(form):
    prices = [1.25, 1.5, np.nan, 1.75, 9.25, 9.5, 9.0, 9.75]
    exact = pl.Series([None if p != p else Decimal(p) for p in prices], dtype=pl.Decimal(6, 2))
    table = pl.DataFrame(
        {"price": exact, "dose": exact.reverse().fill_null(2), "noise": np.arange(8) % 3}
    )
    data = {
        "polars": table,
        "arrow": table.to_arrow(),
        "objects": table.to_pandas(),
        "arrow_dtype": table.to_pandas(use_pyarrow_extension_array=True),
    }[form]
    floats = table.cast(pl.Float64).to_pandas()
    np.testing.assert_array_equal(fastfs.open(data).read(), floats)
    found, expected = (fastfs.rank(each, "dose", scores="r") for each in (data, floats))
    np.testing.assert_array_equal(found["r"], expected["r"])
    found, expected = (MRMR(2).fit(each, np.arange(8) // 4) for each in (data, floats))
    assert list(found.get_feature_names_out()) == list(expected.get_feature_names_out())
