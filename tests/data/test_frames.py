import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from numpy.testing import assert_allclose

import fastfs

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
