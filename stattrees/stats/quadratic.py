"""The quadratic form of a score test."""

import numpy as np

from stattrees.compiled import inner

# A contrast that keeps less than this share of its variance repeats the ones before it.
_COLLINEAR = 1e-10


@inner
def factorise(covariance: np.ndarray, k: int) -> None:
    """Replace the lower triangle of V = L D L' by L, with D on the diagonal; 0 where singular."""
    for a in range(k):
        variance = covariance[a, a]
        for b in range(a):
            for c in range(b):
                covariance[a, b] -= covariance[a, c] * covariance[b, c]
        for b in range(a):
            factor = covariance[a, b] / covariance[b, b] if covariance[b, b] > 0 else 0.0
            covariance[a, a] -= factor * covariance[a, b]
            covariance[a, b] = factor
        if covariance[a, a] <= _COLLINEAR * abs(variance):
            covariance[a, a] = 0.0


@inner
def quadratic_form(scores: np.ndarray, covariance: np.ndarray, k: int) -> tuple[float, float]:
    """u' V⁻ u and the rank of V, for the first k scores. Both arrays are overwritten."""
    factorise(covariance, k)
    statistic = rank = 0.0
    for a in range(k):
        for b in range(a):
            scores[a] -= covariance[a, b] * scores[b]
        if covariance[a, a] > 0:
            statistic, rank = statistic + scores[a] ** 2 / covariance[a, a], rank + 1
    return statistic, rank
