"""C4.5's pessimistic estimate of a leaf's errors: an upper confidence limit on their number."""

import math
from typing import NamedTuple

import numpy as np

from stattrees.compiled import inner

# C4.5 interpolates between these normal deviates, which gives 0.6925 at 25% and not 0.6745.
_TAILS = (0.0, 0.001, 0.005, 0.01, 0.05, 0.1, 0.2, 0.4, 1.0)
_DEVIATES = (4.0, 3.09, 2.58, 2.33, 1.65, 1.28, 0.84, 0.25, 0.0)


class Confidence(NamedTuple):
    tail: float
    z: float

    @classmethod
    def of(cls, tail: float) -> "Confidence":
        return cls(tail, float(np.interp(tail, _TAILS, _DEVIATES)))


@inner
def _wilson_limit(n: float, errors: float, z: float) -> float:
    """With a continuity correction."""
    q = errors + 0.5
    if q >= n - 1e-9:
        return errors + 0.67 * (n - errors)
    return n * (q + z**2 / 2 + z * math.sqrt(q * (1 - q / n) + z**2 / 4)) / (n + z**2)


@inner
def estimated_errors(n: float, errors: float, confidence: Confidence) -> float:
    """The limit is exact for no errors, and linear from there to one."""
    if errors >= 1:
        return _wilson_limit(n, errors, confidence.z)
    at_zero = n * (1 - confidence.tail ** (1 / n))
    return at_zero + errors * (_wilson_limit(n, 1.0, confidence.z) - at_zero)
