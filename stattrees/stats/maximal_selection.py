"""The p-value of the best of many cuts (Lausen, Sauerbrei and Schumacher 1994).

The best cut exceeds b only if the first does, or if the statistic crosses b between two
neighbouring cuts. Neighbours are highly correlated, so crossings are rare.
"""

import math

import numpy as np

from stattrees.compiled import inner, vectorised
from stattrees.stats.tails import log_add, log_chi2_tail


@vectorised
def crossings(sizes: np.ndarray, offset: float, n: float, statistic: float) -> float:
    """Σ t - (b²/4 - 1) t³/6 over neighbouring cuts, with `sizes - offset` cases on the left.

    The series holds for small b t only, and turns negative beyond. Past its peak a term is
    replaced by Bonferroni's, which always holds.
    """
    curvature, bonferroni = statistic / 4 - 1, math.sqrt(2 * math.pi / statistic)
    before, after = sizes[:-1], sizes[1:]
    total = 0.0
    for k in range(len(after)):
        t_squared = n * (after[k] - before[k]) / ((n - before[k] + offset) * (after[k] - offset))
        term = math.sqrt(t_squared) * (1 - curvature * t_squared / 6)
        total += term if curvature * t_squared <= 2 else bonferroni
    return total


@inner
def log_p_best_cut(statistic: float, df: float, n_chains: int, n_crossings: float) -> float:
    """With one chain of cuts and 1 df, 2 Φ(-b) + exp(-b²/2) / π × `crossings`. It can pass 1.

    For other df the chi density at b takes the place of the normal one.
    """
    if df == 1 and statistic < 1000:  # the usual case, in which nothing underflows
        first = math.erfc(math.sqrt(statistic / 2))
        return math.log(n_chains * first + math.exp(-statistic / 2) / math.pi * n_crossings)
    log_density = (
        (df - 1) / 2 * math.log(statistic)
        - statistic / 2
        - (df / 2 - 1) * math.log(2)
        - math.lgamma(df / 2)
    )
    log_crossing = log_density + math.log(n_crossings / math.sqrt(2 * math.pi))
    return log_add(math.log(n_chains) + log_chi2_tail(statistic, df), log_crossing)
