"""Numbers as a journal prints them."""

import math

import numpy as np


def p_text(log_p: float) -> str:
    """What follows a p, such as "= 4.2e-437". It comes from the logarithm, so it is never zero."""
    if log_p == -math.inf:
        return "< 1e-300"
    if log_p >= math.log(0.0001):
        p = math.exp(min(log_p, 0.0))
        # Enough digits to tell which side of 0.05 the value lies on.
        return f"= {p:#.{3 if 0.049 < p < 0.051 else 2}g}"
    exponent = math.floor(log_p / math.log(10))
    mantissa = round(math.exp(log_p - exponent * math.log(10)), 1)
    if mantissa >= 10:
        mantissa, exponent = 1.0, exponent + 1
    return f"= {mantissa:.1f}e{exponent}"


def rounded(value: float, digits: int = 4) -> str:
    """To so many significant digits, but never dropping any before the decimal point."""
    if value != 0 and not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:.0f}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def to_precision(value: float, margin: float) -> str:
    """An estimate with the decimals that its margin of error warrants."""
    if not 1e-7 < margin < 1e15:
        return rounded(value)
    return f"{value:.{max(0, 1 - math.floor(math.log10(margin)))}f}"


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def counted(n: float, noun: str, plural: str | None = None) -> str:
    return f"{n:,.0f} {noun if n == 1 else plural or noun + 's'}"
