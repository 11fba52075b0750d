"""p-values against SciPy, and against mpmath where SciPy's underflow."""

import mpmath
import numpy as np
import pytest
from scipy import special, stats

from fastfs.stats.tails import Tail
from tests.twins import assert_close

FEW, MANY = (np.append(0, np.geomspace(1e-4, 30, count)) for count in (200, 4000))


def assert_tail(tail, expected):
    usable = expected > 1e-290
    np.testing.assert_allclose(tail.p()[usable], expected[usable], rtol=1e-10)
    assert_close(tail.log10p()[usable], np.log10(expected[usable]))


@pytest.mark.parametrize("values", [FEW, MANY], ids=["each", "curve"])
@pytest.mark.parametrize("df", [1, 2, 3.7, 36, 998, 2e5, 5e7])
def test_against_scipy(values, df):
    assert_tail(Tail.of_t(-values, df), 2 * stats.t.sf(values, df))
    for classes in (1, 2, 19, 199):
        assert_tail(Tail.of_chi2(values**2, classes), stats.chi2.sf(values**2, classes))
        # For large df, `stats.f.sf` loses digits that the beta function keeps.
        share = classes * values / (classes * values + df)
        assert_tail(Tail.of_f(values, classes, df), special.betaincc(classes / 2, df / 2, share))


@pytest.mark.parametrize("df", [3, 19, 199, 2388])
def test_the_narrow_bulk_of_many_df(df):
    f = stats.chi2.isf(np.geomspace(1e-25, 0.999, 4000), df) / df
    assert_tail(Tail.of_chi2(f * df, df), stats.chi2.sf(f * df, df))
    assert_tail(Tail.of_f(f, df, 1800), special.betaincc(df / 2, 900, df * f / (df * f + 1800)))


def test_each_feature_may_have_its_own_df():
    df = np.where(np.arange(len(MANY)) % 3, 50, np.linspace(1, 90, len(MANY)))
    assert_tail(Tail.of_t(MANY, df), 2 * stats.t.sf(MANY, df))


@pytest.mark.parametrize(("f", "df1", "df2"), [(1e4, 1, 4000), (1e300, 1, 5), (900, 19, 2000)])
def test_logs_stay_accurate_past_underflow(f, df1, df2):
    with mpmath.workdps(50):
        f, half = mpmath.mpf(f), mpmath.mpf(0.5)
        tail = mpmath.betainc(df2 * half, df1 * half, 0, df2 / (df2 + df1 * f), regularized=True)
        limit = mpmath.gammainc(df1 * half, df1 * f * half, regularized=True)
        expected = [float(mpmath.log10(p)) for p in (tail, limit)]
    found = Tail.of_f(np.full(2, float(f)), df1, np.array([df2, np.inf]))
    assert_close(found.log10p(), expected)
    assert found.p().tolist() == [0, 0]


def test_undefined_and_infinite_statistics():
    tail = Tail.of_t(np.array([np.nan, np.inf, 1, 0]), np.array([5, 5, 0, 5.0]))
    np.testing.assert_array_equal(tail.p(), [np.nan, 0, np.nan, 1])
