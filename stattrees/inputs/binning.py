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

    def most_codes(self, n_rows: int) -> int:
        """The most codes that a column can have, the one for missing included."""
        return min(self.n_bins or n_rows, n_rows) + 1


@inner
def merge_into_bins(first: np.ndarray, below: np.ndarray, n_bins: int, spss: bool) -> int:
    """Keep in `first` only the entries of values that begin a bin, and return how many do.

    Both arrays have an entry for each distinct value, rising, and one to close the last.
    `below` counts the cases below the value, and may be `first` itself.
    """
    n_distinct = len(first) - 1
    if n_distinct <= n_bins and not spss:
        return n_distinct
    cap, unit, total = below[-1] + 1, 1, below[-1]
    if not spss:
        cap, unit, total = _cap(below, n_bins)
    denominator = 2.0 * (total + unit)
    n_found, next_bin, capped_below, previous = 0, 0.0, 0, 0
    for r in range(n_distinct):
        count = min((below[r + 1] - below[r]) * unit, cap)
        # Both sides are whole numbers, so a mid-rank on a boundary is not left to rounding.
        numerator = float(n_bins) * (2 * capped_below + count + unit)
        # The + 1 in N + 1 makes a bin a little wider than the cap: keep two heavy ties apart.
        if numerator >= next_bin * denominator or count == previous == cap:
            next_bin = max(np.floor(numerator / denominator), next_bin) + 1
            first[n_found] = first[r]
            n_found += 1
        capped_below += count
        previous = count
    first[n_found] = first[n_distinct]
    return n_found


@inner
def _cap(below: np.ndarray, n_bins: int) -> tuple[int, int, int]:
    """The cap, the size of one case, and the total of the capped counts.

    Each heavy tie fills one bin and the other cases share the other bins, so the cap is
    (other cases) / (other bins). All three results are multiplied by that divisor.
    """
    cap, unit = below[-1], n_bins
    while True:
        other_cases, other_bins, largest = below[-1], n_bins, cap // unit
        for r in range(len(below) - 1):
            count = below[r + 1] - below[r]
            other_cases -= count if count > largest else 0
            other_bins -= count > largest
        if other_bins == unit:
            return cap, unit, cap * n_bins
        cap, unit = other_cases, other_bins
