"""The rule that groups a continuous predictor's distinct values into bins."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from stattrees.compiled import inner
from stattrees.inputs.errors import InputError


@dataclass(frozen=True)
class Binning:
    """At most `n_bins` bins of about equal size, or with None one for each distinct value.

    A value with c cases, and b of the N cases below it, has mid-rank R = b + (c + 1) / 2 and
    goes to bin floor(n_bins * R / (N + 1)). Empty bins vanish. That is all SPSS does. Otherwise
    a column with at most `n_bins` distinct values keeps them all, and c is capped at the size of
    one bin, so that a heavy tie does not use up the others.
    """

    n_bins: int | None
    spss: bool = False

    def __post_init__(self) -> None:
        if self.n_bins is not None and not (isinstance(self.n_bins, Integral) and self.n_bins > 1):
            raise InputError(f"n_bins must be a whole number from 2, or None, not {self.n_bins!r}.")


@inner
def assign_bins(
    cases: np.ndarray, n_distinct: int, n_bins: int, spss: bool, bins: np.ndarray
) -> None:
    """Number the bin of each distinct value from 1, given the cases with each in rising order."""
    cap, unit, total = _capped(cases, n_distinct, n_bins, spss)
    below, code, next_bin, previous = 0.0, 0, 0.0, 0.0
    for r in range(n_distinct):
        count = min(cases[r] * unit, cap)
        # Both sides are whole numbers, so a mid-rank on a boundary is not left to rounding.
        numerator, denominator = n_bins * (2 * below + count + unit), 2 * (total + unit)
        # The + 1 in N + 1 makes a bin a little wider than the cap: keep two heavy ties apart.
        if numerator >= next_bin * denominator or count == previous == cap:
            code += 1
            next_bin = max(np.floor(numerator / denominator), next_bin) + 1
        bins[r] = code
        below += count
        previous = count


@inner
def _capped(
    cases: np.ndarray, n_distinct: int, n_bins: int, spss: bool
) -> tuple[float, float, float]:
    """The cap, the size of one case, and the total of the capped counts.

    Each heavy tie fills one bin and the other cases share the other bins, so the cap is
    (other cases) / (other bins). All three results are multiplied by that divisor.
    """
    cap, unit = np.inf, 1.0
    while True:
        other_cases, other_bins = 0.0, float(n_bins)
        for r in range(n_distinct):
            if cases[r] * unit > cap:
                other_bins -= 1
            else:
                other_cases += cases[r]
        if spss:
            return cap, unit, other_cases
        if other_cases == cap:
            return cap, unit, cap * n_bins
        cap, unit = other_cases, other_bins
