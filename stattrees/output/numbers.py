"""Numbers as a journal prints them."""

import math
import re
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

_LONGEST_CUT = 9  # characters
_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d{1,3})?"
# A whole word that follows a comparison's sign, or opens a range.
_CUT = re.compile(rf"(?:(?<=<=\s)|(?<=[≤>]\s)){_NUMBER}(?![^\s,:)])|(?<![^\s(]){_NUMBER}(?= < )")


def p_text(log_p: float) -> str:
    """What follows a p, such as "= 4.2e-437". It comes from the logarithm, so it is never zero."""
    if log_p == -math.inf:
        return "< 1e-300"
    if log_p >= math.log(0.0001):
        p = math.exp(min(log_p, 0.0))
        # Enough digits to tell which side of 0.05 the value lies on.
        digits = next((d for d in range(2, 6) if float(f"{p:.{d}g}") != 0.05), 2)
        return f"= {p:#.{digits}g}"
    exponent = math.floor(log_p / math.log(10))
    mantissa = round(math.exp(log_p - exponent * math.log(10)), 1)
    if mantissa >= 10:
        mantissa, exponent = 1.0, exponent + 1
    return f"= {mantissa:.1f}e{exponent}"


def p_of(p: float) -> str:
    """As `p_text`, where only the p-value itself was kept."""
    return p_text(math.log(p) if p > 1e-300 else -math.inf)


def rounded(value: float, digits: int = 4) -> str:
    """To so many significant digits, but never dropping any before the decimal point."""
    if value != 0 and not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:.0f}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def to_precision(value: float, margin: float) -> str:
    """An estimate with the decimals that its margin of error warrants."""
    if not 0 < margin < math.inf or value == 0:
        return rounded(value, 7)
    last_digit = math.floor(math.log10(margin)) - 1
    if 1e-5 <= max(abs(value), margin) < 1e15:
        return f"{value:z.{max(0, -last_digit)}f}"
    return f"{value:.{max(0, math.floor(math.log10(abs(value))) - last_digit)}e}"


def short_cuts(rules: Iterable[str]) -> list[str]:
    """Rules with their long cuts rounded.

    A cut keeps six digits, and more if needed for two decimals or to tell it from the others.
    """
    rules = list(rules)
    cuts = np.unique([float(cut) for rule in rules for cut in _CUT.findall(rule)])
    gaps = np.diff(cuts, prepend=-np.inf, append=np.inf).clip(max=1.0)
    nearest = dict(zip(cuts.tolist(), np.minimum(gaps[:-1], gaps[1:]).tolist(), strict=True))

    @cache
    def short(exact: str) -> str:
        if len(exact) <= _LONGEST_CUT or not (value := float(exact)):
            return exact
        digits = max(6, 3 + math.floor(math.log10(abs(value) / nearest[value])))
        return min(exact, rounded(value, digits), key=len)

    return [_CUT.sub(lambda found: short(found[0]), rule) for rule in rules]


def percent(share: float) -> str:
    """One decimal, and more where a rare class would otherwise show as 0.0% or 100.0%."""
    rarer = 100 * min(share, 1 - share)
    decimals = 1 - math.floor(math.log10(rarer)) if 1e-9 < rarer < 0.1 else 1
    return f"{100 * share:.{decimals}f}%"


def number(value: float) -> str:
    """A score or a statistic in a table."""
    if math.isnan(value):
        return "-"
    if 1000 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:z.3f}" if value == 0 or 0.01 <= abs(value) < 10 else rounded(value, 3)


def ratio(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:.2f}" if 0.1 <= value < 100 else rounded(value, 2)


def with_interval(text: Callable[[float], str], value: float, low: float, high: float) -> str:
    """An estimate, and its limits if it has any, each written by `text`."""
    if math.isnan(low) and math.isnan(high):
        return text(value)
    return f"{text(value)} ({text(low)} to {text(high)})"


def estimate_text(value: float, low: float, high: float, is_ratio: bool = False) -> str:
    """A ratio, a difference or a mean, with its interval."""
    if not math.isfinite(value):
        return "not estimable"
    text = ratio if is_ratio else lambda own: to_precision(own, high - value)
    return with_interval(text, value, low, high)


def time_text(time: float) -> str:
    """A time in a curve. NR, for not reached, stands for none."""
    return "NR" if math.isnan(time) else rounded(time, 5 if time >= 1000 else 4)


def counted(n: float, noun: str, plural: str | None = None) -> str:
    return f"{n:,.0f} {noun if n == 1 else plural or noun + 's'}"
