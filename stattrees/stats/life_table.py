"""Survival with delayed entry or competing risks, tested on life tables. Rows are sorted by time.

A cell is as in `log_rank`. Under Gray's test, expected events are those of the subdistribution
hazard. A group's life table is a row: its cases, then per period the numbers at risk, then the
events, then the competing events.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stattrees.compiled import aligned, implements, inner
from stattrees.stats import log_rank
from stattrees.stats import statistic as api
from stattrees.stats.gray import gray_scores
from stattrees.stats.quadratic import quadratic_form
from stattrees.stats.statistic import Result, Table, copy_to, has_missing
from stattrees.stats.tails import log_chi2_tail

CENSORED, EVENT, COMPETING = range(3)
# A test uses every event time, unless it compares so many groups that it would need more room or
# (for Gray's test) more steps than this. Neighbouring times then share a period.
_MIN_ROOM, _MAX_STEPS = 2**20, 10**8
_TREND_GROUPS, _TREND_PERIODS = 10, 1024.0
_PAIR_WIDTH = 4 + 3 * log_rank.MAX_PERIODS


class LifeTable(NamedTuple):
    time: np.ndarray
    status: np.ndarray
    entry: np.ndarray  # empty if all enter at the start
    counts: np.ndarray
    gray: bool
    values: np.ndarray  # each of the node's rows as a cell
    node_status: np.ndarray
    span: np.ndarray  # per row: it is at risk in the periods after the first, up to the second
    periods: np.ndarray  # per event time, from 1: the time, and three columns of workspace
    total: np.ndarray  # the node's cases, events and periods
    room: np.ndarray  # for the life tables of one test
    vectors: np.ndarray
    matrices: np.ndarray

    width, pair_width = 4, _PAIR_WIDTH  # type: ignore[misc]

    @classmethod
    def of(
        cls,
        time: np.ndarray,
        status: np.ndarray,
        entry: np.ndarray | None,
        counts: np.ndarray,
        gray: bool,
        max_groups: int,
    ) -> "LifeTable":
        """With `max_groups` 0, it can score cuts but not test them."""
        n, entry = len(time), np.empty(0) if entry is None else entry
        node = (
            aligned(n, 4),
            np.empty(n, np.uint8),
            np.empty((n, 2), np.uint32),
            np.empty((n + 2, 4)),
        )
        room = 3 * max(_MIN_ROOM, 4 * (n + 2)) + max_groups * _PAIR_WIDTH if max_groups else 0
        groups = np.empty((8, max_groups)), np.empty((3, max_groups, max_groups))
        return cls(time, status, entry, counts, gray, *node, np.empty(3), np.empty(room), *groups)


@inner
def _find_periods(self: LifeTable, rows: np.ndarray) -> int:
    """Number the times at which anything but censoring happens, and place each row among them."""
    periods, n_periods = self.periods, 0
    periods[0, 0] = -math.inf
    for i in range(len(rows)):
        time, self.node_status[i] = self.time[rows[i]], self.status[rows[i]]
        periods[n_periods + 1, 0] = time
        n_periods += (self.node_status[i] != CENSORED) & (time != periods[n_periods, 0])
        self.span[i, 0], self.span[i, 1] = 0, n_periods
    # A row censored at an event time may come before that event's row.
    for i in range(len(rows) - 2, -1, -1):
        tied = self.time[rows[i]] == self.time[rows[i + 1]]
        self.span[i, 1] = self.span[i + 1, 1] if tied else self.span[i, 1]
    for i in range(len(rows) if len(self.entry) else 0):
        low, size, entry = 0, np.int64(self.span[i, 1]) + 1, self.entry[rows[i]]
        while size > 1:
            low += (size // 2) * (periods[low + size // 2, 0] <= entry)
            size -= size // 2  # type: ignore[assignment]
        self.span[i, 0] = low
    return n_periods


@implements(api.prepare, LifeTable)
def _prepare(self: LifeTable, rows: np.ndarray) -> bool:
    periods, values, span = self.periods, self.values, self.span
    n_periods, n, events = _find_periods(self, rows), 0.0, 0.0
    for t in range(n_periods + 2):
        periods[t, 1] = periods[t, 2] = periods[t, 3] = 0.0
    for i in range(len(rows)):
        count, status, last = self.counts[rows[i]], self.node_status[i], span[i, 1]
        values[i, 0], values[i, 1], values[i, 3] = count, count * (status == EVENT), 0.0
        n, events = n + count, events + values[i, 1]
        if span[i, 0]:
            periods[0, 1] -= count
            periods[span[i, 0], 1] += count
        periods[last, 1] -= count
        periods[last, 2] += values[i, 1]
        periods[last, 3] += count * (status == COMPETING)
    self.total[0], self.total[1], self.total[2] = n, events, n_periods

    # The columns become the cumulative hazard, and for Gray's test h (the number at risk over
    # survival) and the hazard summed with h as weight.
    at_risk, hazard, weighted, survival, incidence = n + periods[0, 1], 0.0, 0.0, 1.0, 0.0
    periods[0, 1], information = 0.0, 0.0
    for t in range(1, n_periods + 1):
        change, d, competing = periods[t, 1], periods[t, 2], periods[t, 3]
        information += d * (at_risk - d)
        jump = d / at_risk
        if self.gray:
            h = at_risk / survival
            jump = d / (h * (1 - incidence))
            incidence, weighted = incidence + d / h, weighted + jump * h
            survival *= 1 - (d + competing) / at_risk
            periods[t, 2], periods[t, 3] = h, weighted
        hazard += jump
        periods[t, 1], at_risk = hazard, at_risk + change
    for i in range(len(rows)):
        last = span[i, 1]
        expected = periods[last, 1] - periods[span[i, 0], 1]
        if self.gray and self.node_status[i] == COMPETING:
            # It stays in the risk set, discounted by its chance of having been censored since.
            expected += (weighted - periods[last, 3]) / periods[last, 2]
        values[i, 2] = values[i, 0] * expected
    return information > 0


implements(api.tabulate, LifeTable)(api.add_values)
implements(api.score_cuts, LifeTable)(log_rank.score_cuts)
implements(api.score_groups, LifeTable)(log_rank.score_groups)
implements(api.sort_key, LifeTable)(log_rank.relative_rate)
implements(api.cut_df, LifeTable)(api.one_df)
implements(api.n_orderings, LifeTable)(api.one_ordering)
implements(api.rank_groups, LifeTable)(api.rank_by_test)


@inner
def _fill(self: LifeTable, table: Table, n_groups: int, n_periods: int, tables: np.ndarray) -> None:
    """The life table of each of `table.group`, with a period 0 before the first event."""
    per_time, size = n_periods / max(self.total[2], 1.0), n_periods + 1
    for g in range(n_groups):
        for k in range(1 + 3 * size):
            tables[g, k] = 0.0
    for i in range(len(table.slots)):
        own, count = tables[table.group[table.slots[i]]], self.values[i, 0]
        first = int(self.span[i, 0] * per_time)
        last = min(math.ceil(self.span[i, 1] * per_time), n_periods)
        own[0] += count
        own[1 + first] -= count
        own[1 + last] += count
        own[1 + self.node_status[i] * size + last] += count * (self.node_status[i] != CENSORED)
    for g in range(n_groups):
        for t in range(n_periods - 1, -1, -1):
            tables[g, 1 + t] += tables[g, 2 + t]


@inner
def _log_rank_scores(tables: np.ndarray, scores: np.ndarray, covariance: np.ndarray) -> None:
    size = tables.shape[1] // 3
    for t in range(1, size):
        at_risk = d = 0.0
        for g in range(len(tables)):
            at_risk, d = at_risk + tables[g, 1 + t], d + tables[g, 1 + size + t]
        if d == 0:
            continue
        spread = d * (at_risk - d) / max(at_risk - 1, 1.0)
        for g in range(len(tables)):
            share = tables[g, 1 + t] / at_risk
            scores[g] += tables[g, 1 + size + t] - d * share
            for h in range(g + 1):
                covariance[g, h] += spread * share * ((g == h) - tables[h, 1 + t] / at_risk)


@inner
def _scores(self: LifeTable, tables: np.ndarray, mixed_ties: bool) -> None:
    """Each group's excess of events into vector 0, and their covariance into matrix 0."""
    scores, covariance = self.vectors[0], self.matrices[0]
    for g in range(len(tables)):
        scores[g] = 0.0
        for h in range(g + 1):
            covariance[g, h] = 0.0
    if self.gray:
        gray_scores(tables, self.vectors, self.matrices, mixed_ties)
    else:
        _log_rank_scores(tables, scores, covariance)


@inner
def _score_groups(
    self: LifeTable, table: Table, n_groups: int, mixed_ties: bool, n_periods: float
) -> None:
    """On life tables of at most so many periods."""
    size = min(int(n_periods), len(self.room) // (3 * n_groups) - 2)
    if self.gray:
        size = min(size, max(_MAX_STEPS // n_groups**3, 16))
    width = 4 + 3 * size
    tables = self.room[: n_groups * width].reshape(n_groups, width)
    _fill(self, table, n_groups, size, tables)
    _scores(self, tables, mixed_ties)


@inner
def _result(scores: np.ndarray, covariance: np.ndarray, k: int) -> Result:
    statistic, df = quadratic_form(scores, covariance, k)
    return Result(statistic, df, math.nan, log_chi2_tail(statistic, df))


@implements(api.tabulate_pairs, LifeTable)
def _tabulate_pairs(self: LifeTable, table: Table, sums: np.ndarray) -> int:
    n_periods = min(int(self.total[2]), log_rank.MAX_PERIODS)
    for slot in table.present:
        table.group[slot] = slot
    _fill(self, table, len(table.cells), n_periods, sums)
    return 4 + 3 * n_periods


@implements(api.pair_log_p, LifeTable)
def _pair_log_p(self: LifeTable, first: np.ndarray, second: np.ndarray) -> float:
    tables = self.room[: 2 * len(first)].reshape(2, len(first))
    copy_to(tables[0], first)
    copy_to(tables[1], second)
    _scores(self, tables, False)
    return _result(self.vectors[0], self.matrices[0], 1).log_p


@implements(api.compare_groups, LifeTable)
def _compare_groups(self: LifeTable, table: Table, n_groups: int) -> Result:
    _score_groups(self, table, n_groups, False, self.total[2])
    return _result(self.vectors[0], self.matrices[0], n_groups - 1)


_saddlepoint_log_p: Callable[..., float] = inner(log_rank.saddlepoint_log_p)


@implements(api.safe_log_p, LifeTable)
def _safe_log_p(
    self: LifeTable, table: Table, n_groups: int, result: Result, thin_below: float, is_trend: bool
) -> float:
    """Gray's statistic is reported as cmprsk gives it, but judged with its full variance."""
    if self.gray and not is_trend:
        _score_groups(self, table, n_groups, True, self.total[2])
        corrected = _result(self.vectors[0], self.matrices[0], n_groups - 1)
        result = corrected if corrected.log_p > result.log_p else result
    return _saddlepoint_log_p(self, table, n_groups, result, thin_below, is_trend)


@implements(api.compare_trend, LifeTable)
def _compare_trend(self: LifeTable, table: Table) -> Result:
    """A contrast between groups of neighbouring values, each scored by its mean rank."""
    valid, n_valid = table.present[has_missing(table) :], self.total[0] - table.cells[0, 0]
    ranks, sizes, n_groups, previous = self.vectors[6], self.vectors[7], 0, -1
    for slot in valid:
        tenth = int(_TREND_GROUPS * (table.score[slot] / n_valid + 0.5))
        if tenth != previous or len(valid) <= _TREND_GROUPS:
            ranks[n_groups] = sizes[n_groups] = 0.0
            n_groups, previous = n_groups + 1, tenth
        table.group[slot] = n_groups - 1
        ranks[n_groups - 1] += table.cells[slot, 0] * table.score[slot]
        sizes[n_groups - 1] += table.cells[slot, 0]
    table.group[0] = missing = n_groups
    # Periods that grow with the root of the times keep their error a small part of the noise.
    n_periods = min(self.total[2], max(_TREND_PERIODS, 16 * math.sqrt(self.total[2])))
    _score_groups(self, table, n_groups + has_missing(table), True, n_periods)

    scores, covariance = self.vectors[0], self.matrices[0]
    excess = variance = with_missing = 0.0
    for g in range(n_groups):
        ranks[g] /= sizes[g]
        excess += ranks[g] * scores[g]
        with_missing += ranks[g] * covariance[missing, g]
        for h in range(g + 1):
            variance += (1 + (h < g)) * ranks[g] * ranks[h] * covariance[g, h]
    scores[0], scores[1] = excess, scores[missing]
    covariance[0, 0], covariance[1, 0], covariance[1, 1] = (
        variance,
        with_missing,
        covariance[missing, missing],
    )
    return _result(scores, covariance, 1 + has_missing(table))
