"""Upper tails of the chi-square and F distributions, as logarithms that never underflow.

A statistic of 0/0, or one without degrees of freedom, is no evidence: its p-value is 1.
"""

import math

from stattrees.compiled import inner

_LOG_TWO_PI = math.log(2 * math.pi)
_TOLERANCE = 1e-15
# Smaller statistics count as zero, so that no ratio below underflows.
_NEGLIGIBLE = 1e-300
_BELOW_ONE = math.nextafter(1.0, 0.0)


@inner
def log_add(a: float, b: float) -> float:
    """ln(e^a + e^b)."""
    high, low = (a, b) if a > b else (b, a)
    if low == -math.inf or low == math.inf:
        return high
    return high + math.log1p(math.exp(low - high))


@inner
def _log_gamma_density(a: float, x: float, excess: float) -> float:
    """ln(x^a e^-x / Gamma(a)), where `excess` is x - a computed without cancellation.

    For large a the three terms nearly cancel, so Stirling's series cancels them on paper.
    """
    if a < 20.0:
        return a * math.log(x) - x - math.lgamma(a)
    s = 1.0 / (a * a)
    stirling = (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680)))) / a
    log_ratio = math.log1p(excess / a) if x > 0.5 * a else math.log(x / a)
    return a * log_ratio - excess + 0.5 * (math.log(a) - _LOG_TWO_PI) - stirling


@inner
def _log_complement(p: float) -> float:
    """ln(1 - p), finite even if p has been rounded up to 1."""
    return math.log1p(-p if p < 1.0 else -_BELOW_ONE)


@inner
def _whole_df_tail(a: float, x: float) -> float:
    """Q(a, x) from Q(0, x) = 0 or Q(1/2, x), since Q(s + 1, x) = Q(s, x) + x^s e^-x / s!."""
    s = a - math.floor(a)
    tail = math.erfc(math.sqrt(x)) if s else 0.0
    if s < a:
        term = math.exp(-x) * (2 * math.sqrt(x / math.pi) if s else 1.0)
        while s < a:
            s += 1.0
            tail, term = tail + term, term * (x / s)
    return tail


@inner
def log_chi2_tail(statistic: float, df: float) -> float:
    """ln P(X > statistic) for X chi-square on `df` degrees of freedom."""
    if not (statistic > _NEGLIGIBLE and df > 0.0):
        return 0.0
    a, x = 0.5 * df, 0.5 * statistic
    if df == 2.0 or x == math.inf:
        return -x
    if df == 1.0 and x <= 0.01:
        return math.log1p(-math.erf(math.sqrt(x)))
    if df <= 40.0 and df == math.floor(df) and x < 700.0:
        tail = _whole_df_tail(a, x)
        if tail < 0.99:  # nearer to 1, its logarithm would lose digits
            return math.log(tail)

    log_density = _log_gamma_density(a, x, x - a)
    if x < a + 1.0:
        # The lower tail's series: 1/a + x/(a(a+1)) + x^2/(a(a+1)(a+2)) + ...
        term = total = 1.0 / a
        while term > _TOLERANCE * total:
            a += 1.0
            term *= x / a
            total += term
        return _log_complement(math.exp(log_density) * total)

    # Legendre's continued fraction for the upper tail, by Lentz's method.
    fraction = c = denominator = x - a + 1.0
    d = m = change = 0.0
    while abs(change - 1.0) > _TOLERANCE:
        m += 1.0
        numerator = m * (a - m)
        denominator += 2.0
        c = denominator + numerator / c
        d = 1.0 / (denominator + numerator * d)
        change = c * d
        fraction *= change
    return log_density - math.log(fraction)


@inner
def _beta_fraction(a: float, b: float, x: float, gap: float) -> float:
    """x^a (1-x)^b / (B(a, b) I_x(a, b)), where `gap` is a - (a + b)x.

    DiDonato and Morris's continued fraction, by Lentz's method. Unlike the usual one it takes
    no difference of near-equal terms when a is huge.
    """
    fraction = c = a * (gap + 1.0) / (a + 1.0)
    d = m = change = 0.0
    while abs(change - 1.0) > _TOLERANCE:
        previous = a + 2.0 * m + 1.0
        ratio = (a + m) * (a + b + m) * x / previous
        m += 1.0
        shared = m * (b - m) * x / previous
        numerator = ratio * shared
        denominator = m + shared + (a + m) * (gap + 1.0 + m * (2.0 - x)) / (previous + 2.0)
        c = denominator + numerator / c
        d = 1.0 / (denominator + numerator * d)
        change = c * d
        fraction *= change
    return fraction


@inner
def log_f_tail(statistic: float, df1: float, df2: float) -> float:
    """ln P(X > statistic) for X distributed as F on finite `df1` and `df2` degrees of freedom."""
    if not (statistic > _NEGLIGIBLE and df1 > 0.0 and df2 > 0.0):
        return 0.0
    if statistic == math.inf:
        return -math.inf
    # The tail is the incomplete beta function I_x(a, b), and y = 1 - x.
    a, b = 0.5 * df2, 0.5 * df1
    total = a + b
    x = a / b / (a / b + statistic)
    y = statistic / (a / b + statistic)
    gap = b * x * (statistic - 1.0)
    log_density = (
        _log_gamma_density(a, total * x, -gap)
        + _log_gamma_density(b, total * y, gap)
        - _log_gamma_density(total, total, 0.0)
    )
    if gap > (a - b) / (total + 2.0):
        return log_density - math.log(_beta_fraction(a, b, x, gap))
    return _log_complement(math.exp(log_density) / _beta_fraction(b, a, y, -gap))


@inner
def chi2_with_log_tail(log_p: float, df: float) -> float:
    """The statistic whose `log_chi2_tail` on `df` degrees of freedom is `log_p`."""
    if not (log_p < 0.0 and df > 0.0):
        return 0.0
    if df == 2.0 or log_p == -math.inf:
        return -2.0 * log_p
    # The log tail is concave in ln(statistic), so secant steps on that scale close in from
    # above without overshooting. They start at Laurent and Massart's upper bound.
    statistic = df + 2.0 * math.sqrt(df) * math.sqrt(-log_p) - 2.0 * log_p
    step = -0.01
    last_miss = log_chi2_tail(statistic * math.exp(-step), df) - log_p
    while abs(step) > _TOLERANCE:
        miss = log_chi2_tail(statistic, df) - log_p
        if not abs(miss) < abs(last_miss):
            break
        step *= miss / (last_miss - miss)
        statistic *= math.exp(step)
        last_miss = miss
    return statistic
