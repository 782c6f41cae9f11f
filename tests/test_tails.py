import math

import mpmath
import numpy as np
import pytest
from scipy import stats

from stattrees.compiled import kernel
from stattrees.stats.tails import chi2_with_log_tail, log_add, log_chi2_tail, log_f_tail


@kernel
def compiled_chi2(statistic, df):
    return log_chi2_tail(statistic, df)


@kernel
def compiled_f(statistic, df1, df2):
    return log_f_tail(statistic, df1, df2)


@kernel
def compiled_inverse(log_p, df):
    return chi2_with_log_tail(log_p, df)


@kernel
def compiled_add(a, b):
    return log_add(a, b)


CHI2 = (log_chi2_tail, compiled_chi2)
F = (log_f_tail, compiled_f)
INVERSE = (chi2_with_log_tail, compiled_inverse)
DFS = [0.05, 0.5, 1.0, 2.0, 3.0, 7.3, 39.0, 41.0, 999.0, 1e5]


def close_to(log_p):
    """Twelve digits of p, or as many as a large logarithm can hold."""
    return pytest.approx(float(log_p), abs=1e-12, rel=2e-14)


def around(mean, sd):
    return [x for z in (-6, -1, -0.01, 0, 0.01, 1, 3, 12) if (x := mean + z * sd) > 0]


@mpmath.workdps(40)
def exact_f_tail(statistic, df1, df2):
    """The incomplete beta function as a series of positive terms, or else by quadrature."""
    a, b = mpmath.mpf(df2) / 2, mpmath.mpf(df1) / 2
    odds = b * statistic / a
    x, y = 1 / (1 + odds), odds / (1 + odds)
    log_density = a * mpmath.log(x) + b * mpmath.log(y) - mpmath.log(mpmath.beta(a, b))
    if x < 0.5 and statistic >= 1:
        return log_density + mpmath.log(mpmath.hyp2f1(a + b, 1, a + 1, x) / a)
    if statistic < 1:
        series = mpmath.hyp2f1(a + b, 1, b + 1, y, maxterms=10**6)
        return mpmath.log1p(-mpmath.exp(log_density) * series / b)

    def relative_density(u):  # of ln(F / statistic)
        return mpmath.exp(b * u - (a + b) * mpmath.log1p(y * mpmath.expm1(u)))

    width = 1 / (a * y - b * x + mpmath.sqrt((a + b) * x * y))
    pieces = [width * step for step in (0, 4, 16, 200)]
    return log_density + mpmath.log(mpmath.quad(relative_density, pieces, method="gauss-legendre"))


@pytest.mark.parametrize("df", DFS)
def test_chi2_tail_equals_mpmath(df):
    extremes = [1e-200, 1e-9, 0.3, df + 1.999, df + 2, 1399.0, 1401.0, 1e7, 1e300]
    for statistic in around(df, math.sqrt(2 * df)) + extremes:
        with mpmath.workdps(40):
            exact = mpmath.log(mpmath.gammainc(df / 2, statistic / 2, regularized=True))
        for tail in CHI2:
            assert tail(statistic, df) == close_to(exact), statistic


@pytest.mark.parametrize("df1", [0.5, 1.0, 2.0, 7.3, 999.0])
@pytest.mark.parametrize("df2", [0.7, 3.0, 41.5, 2e4, 1e9])
def test_f_tail_equals_mpmath(df1, df2):
    for statistic in around(1.0, math.sqrt(2 / df1 + 2 / df2)) + [1e-200, 1e-3, 2e3, 1e12, 1e300]:
        exact = exact_f_tail(statistic, df1, df2)
        for tail in F:
            assert tail(statistic, df1, df2) == close_to(exact), statistic


def test_tails_equal_scipy_at_ordinary_values():
    rng = np.random.default_rng(0)
    df1, df2 = np.exp(rng.uniform(-1, [6, 12], (2000, 2))).T
    p = np.exp(-rng.exponential(4, 2000))
    chi2, f = stats.chi2.isf(p, df1), stats.f.isf(np.maximum(p, 1e-6), df1, df2)
    np.testing.assert_allclose(list(map(compiled_chi2, chi2, df1)), np.log(p), atol=1e-10)
    np.testing.assert_allclose(
        list(map(compiled_f, f, df1, df2)), stats.f.logsf(f, df1, df2), atol=1e-10
    )


def test_tails_are_ordered_where_p_underflows():
    assert log_chi2_tail(2000.0, 1.0) == pytest.approx(-1004.0, abs=0.05)
    assert log_chi2_tail(2010.0, 9.0) == pytest.approx(-983.3, abs=0.05)


@pytest.mark.parametrize(
    ("statistic", "df"), [(0.0, 3.0), (-1.0, 1.0), (math.nan, 3.0), (5.0, 0.0), (math.inf, -1.0)]
)
def test_no_evidence_gives_p_of_one(statistic, df):
    for tail in CHI2:
        assert tail(statistic, df) == 0
    for tail in F:
        assert tail(statistic, df, 9.0) == tail(statistic, 9.0, df) == 0


def test_infinite_statistic_gives_p_of_zero():
    for chi2, f, inverse in zip(CHI2, F, INVERSE, strict=True):
        assert chi2(math.inf, 1.0) == chi2(math.inf, 5.0) == f(math.inf, 2.0, 9.0) == -math.inf
        assert inverse(-math.inf, 3.0) == math.inf
        assert inverse(0.0, 3.0) == inverse(0.5, 3.0) == inverse(-1.0, 0.0) == 0


@pytest.mark.parametrize("df", DFS)
def test_inverse_recovers_the_tail(df):
    for inverse in INVERSE:
        assert inverse(math.log(0.05), df) == pytest.approx(stats.chi2.isf(0.05, df), rel=1e-11)
        for log_p in (-1e-6, -0.01, -0.7, -3.0, -40.0, -800.0, -1e6, -1e18, -1e300):
            assert log_chi2_tail(inverse(log_p, df), df) == pytest.approx(log_p, rel=1e-11, abs=0)


@pytest.mark.parametrize("add", [log_add, compiled_add])
def test_log_add_equals_numpy(add):
    values = [-math.inf, -1e300, -1000.0, -999.0, -1e-20, 0.0, 3.0, 800.0, math.inf]
    for a in values:
        for b in values:
            assert add(a, b) == pytest.approx(np.logaddexp(a, b), rel=1e-15)
