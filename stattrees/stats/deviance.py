"""The exponential deviance, for survival times (LeBlanc and Crowley 1992), as rpart uses it.

A cell holds the number of cases, and their weighted events and exposure.
"""

import math
from typing import NamedTuple

import numpy as np

from stattrees.compiled import aligned, implements, inline
from stattrees.stats import criterion
from stattrees.stats import statistic as api


def exposures(time: np.ndarray, event: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Sorted times on a scale on which the whole sample's hazard is 1.

    The hazard is taken as constant between event times. The last interval runs on to the end of
    follow-up.
    """
    if time[-1] == 0:
        return np.ones(len(time))
    # An event at time zero still needs some exposure, or its rate would be infinite.
    time = np.maximum(time, time[time > 0][0] / 2)
    knots = np.concatenate([[0.0], np.unique(time[event])[:-1], time[-1:]])
    interval = np.searchsorted(knots, time) - 1
    n_intervals, widths = len(knots) - 1, np.diff(knots)
    leaving = np.bincount(interval, counts, n_intervals)
    time_at_risk = (counts.sum() - leaving.cumsum()) * widths
    time_at_risk += np.bincount(interval, counts * (time - knots[interval]), n_intervals)
    hazard = np.cumsum(np.bincount(interval, counts * event, n_intervals) / time_at_risk * widths)
    return np.interp(time, knots, np.append(0.0, hazard))


class Deviance(NamedTuple):
    exposure: np.ndarray
    event: np.ndarray
    counts: np.ndarray
    weights: np.ndarray  # of a row's cases together
    values: np.ndarray  # each of the node's rows as a cell
    total: np.ndarray  # the node's cell

    @property
    def width(self) -> int:
        return len(self.total)

    @classmethod
    def of(
        cls, exposure: np.ndarray, event: np.ndarray, counts: np.ndarray, weights: np.ndarray
    ) -> "Deviance":
        return cls(exposure, event, counts, weights, aligned(len(event), 4), np.zeros(4))


@inline
def _log_likelihood(events: float, exposure: float) -> float:
    return events * math.log(events / exposure) if events > 0 and exposure > 0 else 0.0


@implements(api.prepare, Deviance)
def _prepare(self: Deviance, rows: np.ndarray) -> bool:
    values = self.values
    n = events = exposure = 0.0
    for i in range(len(rows)):
        row, weight = rows[i], self.weights[rows[i]]
        values[i, 0], values[i, 1] = self.counts[row], weight * self.event[row]
        values[i, 2], values[i, 3] = weight * self.exposure[row], 0.0
        n, events, exposure = n + values[i, 0], events + values[i, 1], exposure + values[i, 2]
    self.total[0], self.total[1], self.total[2] = n, events, exposure
    return events > 0


implements(api.tabulate, Deviance)(api.add_values)


@implements(api.score_cuts, Deviance)
def _score_cuts(
    self: Deviance, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    all_events, all_exposure = self.total[1], self.total[2]
    unsplit = _log_likelihood(all_events, all_exposure)
    n_left = events = exposure = 0.0
    for c in range(len(order)):
        slot = order[c]
        n_left, events = n_left + cells[slot, 0], events + cells[slot, 1]
        exposure += cells[slot, 2]
        left = _log_likelihood(events, exposure)
        right = _log_likelihood(all_events - events, all_exposure - exposure)
        sizes[c], scores[c] = n_left, max(2 * (left + right - unsplit), 0.0)


implements(api.n_orderings, Deviance)(api.one_ordering)


@implements(api.sort_key, Deviance)
def _sort_key(self: Deviance, cell: np.ndarray, ordering: int) -> float:
    return cell[1] / cell[2]


implements(criterion.as_reported, Deviance)(criterion.as_it_is)
