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
        digits = next((d for d in range(2, 6) if float(f"{p:.{d}g}") != 0.05), 2)
        return f"= {p:#.{digits}g}"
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
    if not 0 < margin < math.inf or value == 0:
        return rounded(value, 7)
    last_digit = math.floor(math.log10(margin)) - 1
    if 1e-5 <= max(abs(value), margin) < 1e15:
        return f"{value:z.{max(0, -last_digit)}f}"
    return f"{value:.{max(0, math.floor(math.log10(abs(value))) - last_digit)}e}"


def short_cut(value: float, others: np.ndarray) -> str:
    """Six digits, and more if needed for two decimals or to tell the cut from the others."""
    gap = np.abs(others[others != value] - value).min(initial=1.0)
    digits = max(6, 3 + math.floor(math.log10(abs(value) / gap))) if value else 1
    return rounded(value, digits)


def percent(share: float) -> str:
    """One decimal, and more where a rare class would otherwise show as 0.0% or 100.0%."""
    rarer = 100 * min(share, 1 - share)
    decimals = 1 - math.floor(math.log10(rarer)) if 1e-9 < rarer < 0.1 else 1
    return f"{100 * share:.{decimals}f}%"


def counted(n: float, noun: str, plural: str | None = None) -> str:
    return f"{n:,.0f} {noun if n == 1 else plural or noun + 's'}"
