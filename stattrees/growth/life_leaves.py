"""The leaves of a survival forest with delayed entry or competing risks.

An entry of such a leaf holds four times the rank of a time, plus what happened then.

With delayed entry, a small leaf often has nobody at risk, and its own curve would be too flat.
Every leaf therefore has one more case, always at risk, whose hazard is that of the whole sample
times the leaf's relative rate.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import inline, inner, kernel
from stattrees.growth.sapling import LEAF, Sapling
from stattrees.inputs.targets import Survival
from stattrees.stats.kaplan_meier import EventTable
from stattrees.stats.life_table import CENSORED, COMPETING, EVENT, LifeTable

ENTERED = 3
EVENT_FREE, ANY_HAZARD, INCIDENCE, OTHER_INCIDENCE = range(4)
# Risk is the mean of a curve at these quantiles of the event times.
_RISK_SHARES = (np.arange(20) + 0.5) / 20
# Added to a leaf's observed and expected events, which can both be near zero.
_PRIOR_EVENTS = 0.5


class Timeline(NamedTuple):
    """What a forest keeps of its sample, in order to read its leaves."""

    times: np.ndarray  # of exits and entries, after minus infinity
    hazards: np.ndarray  # per time: the cumulative hazard of the event, and of competing ones
    has_entry: bool
    has_competing: bool

    def ranks(self, times: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.times, times, side="right") - 1

    def table(self, entries: np.ndarray) -> EventTable:
        rank, what = np.divmod(entries["outcome"], 4)
        ranks, place = np.unique(rank, return_inverse=True)
        sums = [np.bincount(place, entries["count"] * (what == k)) for k in range(4)]
        competing = sums[COMPETING] if self.has_competing else None
        entered = sums[ENTERED] if self.has_entry else None
        return EventTable(self.times[ranks], sums[EVENT], sums[CENSORED], competing, entered)


class LifeTarget(NamedTuple):
    timeline: Timeline
    outcomes: np.ndarray  # per row: how it leaves and, with delayed entry, how it enters
    risk_ranks: np.ndarray
    gray: bool

    @classmethod
    def of(cls, outcome: Survival, counts: np.ndarray, gray: bool) -> "LifeTarget":
        time, event, competing, entry = (
            outcome.time,
            outcome.event,
            outcome.competing,
            outcome.entry,
        )
        table = EventTable.of(time, event, counts, competing, entry)
        jumps = np.column_stack([table.events, table.other_events])
        hazards = np.cumsum(jumps / np.maximum(table.at_risk, 1)[:, np.newaxis], axis=0)
        timeline = Timeline(
            np.append(-np.inf, table.time),
            np.vstack([np.zeros(2), hazards]),
            entry is not None,
            competing is not None,
        )
        outcomes = [4 * timeline.ranks(time) + outcome.status]
        if entry is not None:
            outcomes.append(4 * timeline.ranks(entry) + ENTERED)
        spread = np.quantile(
            time[event], _RISK_SHARES, weights=counts[event], method="inverted_cdf"
        )
        return cls(timeline, np.column_stack(outcomes), timeline.ranks(spread), gray)

    def statistic(self, counts: np.ndarray) -> LifeTable:
        times, status = self.timeline.times[self.outcomes.T >> 2], self.outcomes[:, 0] & 3
        time, entry = times[0].copy(), times[1].copy() if self.timeline.has_entry else None
        return LifeTable.of(time, status.astype(np.uint8), entry, counts, self.gray, 0)

    def summarise(self, sapling: Sapling, summaries: np.ndarray, entries: np.ndarray) -> int:
        """Fill in each leaf's entries and risk, and return the number of entries."""
        leaves = np.flatnonzero(sapling.nodes["predictor"][: sapling.used[0]] == LEAF)
        leaves = leaves[np.argsort(sapling.spans["start"][leaves])]
        sizes = sapling.spans["stop"][leaves] - sapling.spans["start"][leaves]
        rows = sapling.rows[: sizes.sum()]
        keys = np.repeat(leaves << 32, sizes)[:, np.newaxis] + self.outcomes[rows]
        keys, place = np.unique(keys.ravel(), return_inverse=True)
        counts = np.bincount(place, np.repeat(sapling.counts[rows], self.outcomes.shape[1]))
        entries["outcome"][: len(keys)], entries["count"][: len(keys)] = keys % 2**32, counts
        summaries["start"][leaves] = np.searchsorted(keys, leaves << 32)
        summaries["stop"][leaves] = np.searchsorted(keys, (leaves + 1) << 32)
        kind = INCIDENCE if self.timeline.has_competing else ANY_HAZARD
        curves = np.empty((len(leaves), len(self.risk_ranks)))
        leaf_curves(summaries, entries, leaves, self.timeline, kind, self.risk_ranks, curves)
        summaries["value"][leaves] = curves.mean(axis=1)
        return len(keys)


@inline
def _step(curves: Any, own: float, other: float, falls_by: float) -> Any:
    """The four curves, in the order of their kinds, after a step in the two hazards."""
    survival, hazard, incidence, other_incidence = curves
    share = survival * falls_by / max(own + other, 1e-300)
    survival, hazard = survival * max(1 - falls_by, 0.0), hazard + own + other
    return survival, hazard, incidence + share * own, other_incidence + share * other


@inline
def _drift(curves: Any, line: Timeline, start: int, stop: int, rates: Any, at_risk: float) -> Any:
    """The curves after the added case's events between two times."""
    if not line.has_entry:
        return curves
    own = rates[0] * (line.hazards[stop, 0] - line.hazards[start, 0]) / at_risk
    other = rates[1] * (line.hazards[stop, 1] - line.hazards[start, 1]) / at_risk
    return _step(curves, own, other, -math.expm1(-own - other))


@inner
def _relative_rate(entries: np.ndarray, line: Timeline, cause: int) -> float:
    observed = expected = _PRIOR_EVENTS
    for k in range(len(entries)):
        rank, what, count = entries[k].outcome >> 2, entries[k].outcome & 3, entries[k].count
        observed += count * (what == cause)
        expected += (-count if what == ENTERED else count) * line.hazards[rank, cause - EVENT]
    return observed / expected


@inner
def _curve(
    entries: np.ndarray, line: Timeline, kind: int, ranks: np.ndarray, row: np.ndarray
) -> None:
    """Kaplan-Meier, Nelson-Aalen or Aalen-Johansen, at the times of the ascending `ranks`."""
    at_risk, rates = 1.0, (0.0, 0.0)
    if line.has_entry:
        rates = _relative_rate(entries, line, EVENT), _relative_rate(entries, line, COMPETING)
    else:
        at_risk = 0.0
        for k in range(len(entries)):
            at_risk += entries[k].count
    curves, previous, column, k = (1.0, 0.0, 0.0, 0.0), 0, 0, 0
    while column < len(ranks):
        rank: Any = np.int64(entries[k].outcome >> 2) if k < len(entries) else len(line.times)
        if ranks[column] < rank:
            row[column] = _drift(curves, line, previous, ranks[column], rates, at_risk)[kind]
            column += 1
            continue
        own = other = change = 0.0
        while k < len(entries) and entries[k].outcome >> 2 == rank:
            what, count = entries[k].outcome & 3, np.float64(entries[k].count)
            own, other = own + count * (what == EVENT), other + count * (what == COMPETING)
            change, k = change + (count if what == ENTERED else -count), k + 1
        curves = _drift(curves, line, previous, rank, rates, at_risk)
        curves = _step(curves, own / at_risk, other / at_risk, (own + other) / at_risk)
        at_risk, previous = at_risk + change, rank


@kernel
def leaf_curves(
    summaries: np.ndarray,
    entries: np.ndarray,
    leaves: np.ndarray,
    line: Timeline,
    kind: int,
    ranks: np.ndarray,
    curves: np.ndarray,
) -> None:
    for i in range(len(leaves)):
        summary = summaries[leaves[i]]
        _curve(entries[summary.start : summary.stop], line, kind, ranks, curves[i])
