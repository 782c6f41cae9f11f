"""What can be read from the leaves of a forest's trees."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from stattrees.compiled import add_four, inner, kernel
from stattrees.growth.bagging import Member
from stattrees.growth.life_leaves import Timeline, leaf_curves
from stattrees.tree.routing import writable

SHARES, VOTES, SURVIVAL, HAZARD = range(4)


class Reading(Protocol):
    @property
    def width(self) -> int: ...

    def add(self, member: Member, leaves: np.ndarray, sums: np.ndarray) -> None:
        """Add each leaf's numbers to the matching row of `sums`."""


@kernel
def _add_values(summaries: np.ndarray, leaves: np.ndarray, sums: np.ndarray) -> None:
    for i in range(len(leaves)):
        sums[i, 0] += summaries[leaves[i]].value


class Values:
    """A leaf's mean, or its risk."""

    width = 1

    def add(self, member: Member, leaves: np.ndarray, sums: np.ndarray) -> None:
        _add_values(writable(member.summaries), leaves, sums)


@inner
def _classes(entries: np.ndarray, n: float, votes: bool, row: np.ndarray) -> None:
    """Classes that tie for the lead share the tree's vote."""
    most, n_leading = 0.0, 0
    for k in range(len(entries)):
        n_leading = 1 if entries[k].count > most else n_leading + (entries[k].count == most)
        most = max(most, entries[k].count)
    for k in range(len(row)):
        row[k] = 0.0
    for k in range(len(entries)):
        count = entries[k].count
        row[entries[k].outcome] = (count == most) / n_leading if votes else count / n


@inner
def _curve(
    entries: np.ndarray, n: float, survival: bool, column_of_time: np.ndarray, row: np.ndarray
) -> None:
    """Kaplan-Meier survival or the Nelson-Aalen hazard. At a tie, censoring is entered first.

    The row has a spare last column, for times after all that were asked for.
    """
    height, at_risk, left, previous = 1.0 * survival, n, n, np.uint32(0)
    for column in range(len(row)):
        row[column] = height
    for k in range(len(entries)):
        time, count = entries[k].outcome >> 1, np.float64(entries[k].count)
        at_risk = min(at_risk, left + n * (time == previous))
        hazard = (entries[k].outcome & 1) * count / at_risk
        height = height * max(1 - hazard, 0.0) if survival else height + hazard
        row[np.uint64(column_of_time[time])], left, previous = height, left - count, time
    height = row[0]
    for column in range(len(row)):
        row[column] = height = min(height, row[column]) if survival else max(height, row[column])


@kernel
def _add_rows(
    nodes: np.ndarray,
    summaries: np.ndarray,
    entries: np.ndarray,
    kind: int,
    column_of_time: np.ndarray,
    leaves: np.ndarray,
    place: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each leaf's row is worked out once, if it is reached, and kept in `table`."""
    n_known = 0
    for i in range(len(leaves)):
        place[leaves[i]] = 1
    for leaf in range(len(place)):
        if place[leaf]:
            own, n = entries[summaries[leaf].start : summaries[leaf].stop], nodes[leaf].n
            n_known += 1
            place[leaf] = n_known
            if kind in (SHARES, VOTES):
                _classes(own, n, kind == VOTES, table[n_known])
            else:
                _curve(own, n, kind == SURVIVAL, column_of_time, table[n_known])
    for i in range(len(leaves)):
        total, row, n_fours = sums[i], table[place[leaves[i]]], sums.shape[1] // 4
        for k in range(n_fours):
            add_four(total, k, row, k)
        for k in range(4 * n_fours, len(total)):
            total[k] += row[k]


@dataclass(frozen=True)
class Rows:
    """A leaf's class shares or votes, or its curve at ascending times."""

    kind: int
    width: int
    column_of_time: np.ndarray  # per training time: the first column that it affects

    @classmethod
    def of_classes(cls, kind: int, n_classes: int) -> "Rows":
        return cls(kind, n_classes, np.empty(0, np.intp))

    @classmethod
    def of_curves(cls, kind: int, training_times: np.ndarray, times: np.ndarray) -> "Rows":
        return cls(kind, len(times), np.searchsorted(times, training_times))

    def add(self, member: Member, leaves: np.ndarray, sums: np.ndarray) -> None:
        arrays = writable(member.nodes), writable(member.summaries), writable(member.entries)
        table = np.empty((min(len(leaves), len(member.nodes)) + 1, self.width + 1))
        place = np.zeros(len(member.nodes), np.uint32)
        _add_rows(*arrays, self.kind, self.column_of_time, leaves, place, table, sums)


class LifeCurves:
    """A leaf's curve at ascending times, with delayed entry or competing risks."""

    def __init__(self, kind: int, timeline: Timeline, times: np.ndarray) -> None:
        line = timeline._replace(times=writable(timeline.times), hazards=writable(timeline.hazards))
        self.wanted, self.width = (line, kind, line.ranks(times)), len(times)

    def add(self, member: Member, leaves: np.ndarray, sums: np.ndarray) -> None:
        is_reached = np.bincount(leaves) > 0
        reached, curves = np.flatnonzero(is_reached), np.empty((is_reached.sum(), self.width))
        summaries, entries = writable(member.summaries), writable(member.entries)
        leaf_curves(summaries, entries, reached, *self.wanted, curves)
        sums += curves.take((is_reached.cumsum() - 1)[leaves], axis=0)
