"""Cumulative incidence under competing risks (Aalen-Johansen), as R's cmprsk gives it."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from stattrees.stats.kaplan_meier import EventTable


class Incidence:
    """The chance of having had the event of interest, or with `competing` any other, by a time."""

    def __init__(self, table: EventTable, competing: bool = False) -> None:
        self.table = table
        own, other = table.events, table.other_events
        if competing:
            own, other = other, own
        rises = own + other > 0
        own, other, at_risk = own[rises], other[rises], table.at_risk[rises]
        after = np.cumprod(1 - (own + other) / at_risk)
        before = np.append(1.0, after[:-1])
        incidence = np.cumsum(before * own / at_risk)
        self._times, self._incidence = table.time[rises], np.append(0.0, incidence)

        # Aalen's variance, Σ w (a - b F(t))² over the earlier times, expanded into running sums.
        inverse = np.divide(1, after, out=np.zeros(len(after)), where=after > 0)
        variance = np.zeros(len(after))
        for events, a in ((own, 1 + incidence * inverse), (other, incidence * inverse)):
            ties = 1 - (events - 1) / np.maximum(at_risk - 1, 1)
            w = (before / at_risk) ** 2 * events * ties
            variance += np.cumsum(w * a * a) - 2 * incidence * np.cumsum(w * a * inverse)
            variance += incidence**2 * np.cumsum(w * inverse**2)
        self._variance = np.append(0.0, variance.clip(min=0))

    def at(self, times: ArrayLike) -> np.ndarray:
        return self._incidence[np.searchsorted(self._times, times, side="right")]

    def variance_at(self, times: ArrayLike) -> np.ndarray:
        return self._variance[np.searchsorted(self._times, times, side="right")]

    def interval_at(self, times: ArrayLike, level: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """On the log(-log) scale, which keeps it between 0 and 1. NaN where the curve is either."""
        share = self.at(times)
        share = np.where((share > 0) & (share < 1), share, np.nan)
        z = NormalDist().inv_cdf(0.5 + level / 2)
        with np.errstate(over="ignore"):
            power = np.exp(z * np.sqrt(self.variance_at(times)) / (share * np.log(share)))
            return share ** (1 / power), share**power
