"""Bonferroni multipliers for merged categories, as logarithms.

`n_categories` counts the categories present in the node, the missing one included.
"""

import math

import numpy as np

from stattrees.compiled import inner


@inner
def _log_stirling(n: int, k: int, scratch: np.ndarray) -> float:
    """ln S(n, k), the number of ways to divide n things into k groups.

    Runs S(j + d, j) = S(j + d - 1, j - 1) + j S(j + d - 1, j) for j up to k, keeping
    S(j + d, j) / k^d in scratch[d]. That is below both 2^n and e^k, so it overflows only with
    more than 1,000 things in more than 700 groups.
    """
    spare = n - k
    for d in range(spare + 1):
        scratch[d] = 0.0
    scaled = 1.0
    for j in range(1, k + 1):
        share = j / k
        scaled = 1.0
        for d in range(1, spare + 1):
            scaled = scratch[d] + share * scaled
            scratch[d] = scaled
    return math.log(scaled) + spare * math.log(k)


@inner
def log_kass_multiplier(
    n_categories: int, n_groups: int, ordered: bool, floating: bool, scratch: np.ndarray
) -> float:
    """ln of the number of ways to merge I categories into r groups (Kass, 1980).

    `floating` means ordered with a missing category, which may join any group or stand alone.
    `scratch` is float64 with at least I + 1 entries, and is overwritten.
    """
    if n_groups <= 1 or n_groups >= n_categories:
        return 0.0
    if not (ordered or floating):
        return _log_stirling(n_categories, n_groups, scratch)
    i, r = float(n_categories), float(n_groups)
    log_ordinal = math.lgamma(i) - math.lgamma(r) - math.lgamma(i - r + 1.0)  # C(I-1, r-1)
    if not floating:
        return log_ordinal
    # C(I-2, r-2) + r C(I-2, r-1), with C(I-1, r-1) taken out.
    return log_ordinal + math.log((r - 1.0 + r * (i - r)) / (i - 1.0))


@inner
def log_exhaustive_multiplier(n_categories: int, ordered: bool) -> float:
    """ln of the multiplier IBM prints for exhaustive CHAID. Floating counts as ordered."""
    if n_categories <= 1:
        return 0.0
    i = float(n_categories)
    return math.log(0.5 * i * (i - 1.0 if ordered else i * i - 1.0))
