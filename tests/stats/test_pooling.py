import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fastfs import InputError
from fastfs.stats import pool


def test_matches_mice(real_data):
    given = pd.read_table(real_data / "reference/imputation/rubin_input.tsv")
    for row in pd.read_table(real_data / "reference/imputation/rubin_output.tsv").itertuples():
        ours = pool(given["estimate"], given["variance"], row.n - row.k)
        found = ours.estimate, ours.within, ours.between, ours.variance, ours.r, ours.df, ours.fmi
        np.testing.assert_allclose(found, row[4:], rtol=1e-11)


def test_pools_each_column_by_itself():
    ours = pool([[1, 0.1], [2, 0.1], [3, 0.1]], [[2, 1], [2, 1], [2, 1]])
    np.testing.assert_allclose(ours.variance, [2 + 4 / 3, 1])
    np.testing.assert_allclose(ours.df, [2 * 2.5**2, np.inf])
    np.testing.assert_allclose(
        ours.interval(0.9), stats.t.interval(0.9, ours.df, [2, 0.1], ours.se)
    )
    assert ours.p[1] == pytest.approx(2 * stats.norm.sf(0.1))
    assert ours.fmi[1] == 0


@pytest.mark.parametrize("given", [([1], [1]), ([1, 2], [1]), ([1, 2], [1, -1]), ("ab", "cd")])
def test_unusable_input_is_refused(given):
    with pytest.raises(InputError):
        pool(*given)
