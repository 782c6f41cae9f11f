"""The k-sample log-rank test, for right-censored times. Rows must be sorted by time.

A cell holds the number of cases and their observed and expected events.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import aligned, implements, inner, vectorised
from stattrees.stats import statistic as api
from stattrees.stats.quadratic import quadratic_form
from stattrees.stats.statistic import Result, Table, has_missing
from stattrees.stats.tails import log_chi2_tail

# Pairs of categories are tested on a life table. Beyond this many event times, neighbouring
# ones share a period.
MAX_PERIODS = 512
# The column that holds d (Y - d) / (Y² (Y - 1)) on the first row of each event time, else zero.
SPREAD = 3


class LogRank(NamedTuple):
    time: np.ndarray
    event: np.ndarray
    counts: np.ndarray
    values: np.ndarray  # each of the node's rows as a cell, and its SPREAD
    period: np.ndarray  # per row: its last period at risk; 0 if it left before the first event
    total: np.ndarray  # the node's cases, events and distinct event times
    vectors: np.ndarray  # workspace per group
    covariance: np.ndarray

    width, pair_width = 4, 3 + 2 * MAX_PERIODS  # type: ignore[misc]

    @classmethod
    def of(
        cls, time: np.ndarray, event: np.ndarray, counts: np.ndarray, max_groups: int
    ) -> "LogRank":
        """With `max_groups` 0, it can score cuts but not test them."""
        n = len(time) if max_groups else 0
        node = aligned(len(time), 4), np.empty(n, np.uint16), np.empty(3)
        groups = np.empty((3, max_groups)), np.empty((max_groups, max_groups))
        return cls(time, event, counts, *node, *groups)


@implements(api.prepare, LogRank)
def _prepare(self: LogRank, rows: np.ndarray) -> bool:
    """Going back in time gives the risk sets; going forward again, the expected events."""
    values, time = self.values, self.time[rows[-1]]
    at_risk = events = later_events = information = 0.0
    for back in range(len(rows)):
        i: Any = np.uint64(len(rows) - 1 - back)
        row, earlier_time = rows[i], self.time[rows[i - np.uint64(i > 0)]]
        count = self.counts[row]
        observed = count * self.event[row]
        at_risk, events = at_risk + count, events + observed
        # A time's events are counted on its first row. A maximum is faster than a condition.
        counted = max(later_events, events * ((i == 0) | (earlier_time < time)))
        d, later_events, time = counted - later_events, counted, earlier_time
        information += d * (at_risk - d)
        values[i, 0], values[i, 1], values[i, 2], values[i, SPREAD] = (
            count,
            observed,
            d / at_risk,
            0,
        )
    self.total[0], self.total[1] = at_risk, events
    if len(self.period):
        _prepare_tests(self, len(rows))
    hazard = 0.0
    for i in range(len(rows)):
        hazard += values[i, 2]
        values[i, 2] = values[i, 0] * hazard
    return information > 0


@inner
def _prepare_tests(self: LogRank, n_rows: int) -> None:
    """Fill in SPREAD and the periods, while column 2 holds each time's hazard, d / Y."""
    values, at_risk, n_times, n_passed = self.values, self.total[0], 0, 0
    for i in range(n_rows):
        hazard = values[i, 2]
        values[i, SPREAD] = hazard * (1 - hazard) / max(at_risk - 1, 1.0)
        at_risk, n_times = at_risk - values[i, 0], n_times + (hazard > 0)
    self.total[2], periods_per_time = n_times, min(1.0, MAX_PERIODS / max(n_times, 1))
    for i in range(n_rows):
        n_passed += values[i, 2] > 0
        self.period[i] = min(math.ceil(n_passed * periods_per_time), MAX_PERIODS)


implements(api.tabulate, LogRank)(api.add_values)


@implements(api.score_cuts, LogRank)
def score_cuts(
    self: LogRank, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    """The exact numerator over the variance E_left E_right / E, which needs no pass over time."""
    events = self.total[1]
    n_left = observed = expected = 0.0
    for c in range(len(order)):
        slot = order[c]
        n_left += cells[slot, 0]
        observed += cells[slot, 1]
        expected += cells[slot, 2]
        variance = expected * (events - expected) + 1e-12 * events**2
        sizes[c], scores[c] = n_left, events * (observed - expected) ** 2 / variance


@implements(api.score_groups, LogRank)
def score_groups(self: LogRank, cells: np.ndarray, slots: np.ndarray) -> float:
    """The Poisson deviance. With few events per group, the sum of (O - E)²/E is far too large."""
    score = 0.0
    for slot in slots:
        observed, expected = cells[slot, 1], cells[slot, 2]
        if observed > 0 and expected > 0:
            score += observed * math.log(observed / expected)
        score += expected - observed
    return max(2 * score, 0.0)


implements(api.cut_df, LogRank)(api.one_df)
implements(api.n_orderings, LogRank)(api.one_ordering)


@implements(api.sort_key, LogRank)
def relative_rate(self: LogRank, cell: np.ndarray, ordering: int) -> float:
    return cell[1] / cell[2] if cell[2] > 0 else 1.0


@implements(api.tabulate_pairs, LogRank)
def _life_tables(self: LogRank, table: Table, sums: np.ndarray) -> int:
    """Per slot: the cases, then the number at risk in each period, then the events in each."""
    n_periods = 1 + min(int(self.total[2]), MAX_PERIODS)
    for slot in table.present:
        for k in range(1 + 2 * n_periods):
            sums[slot, k] = 0.0
    for i in range(len(table.slots)):
        slot, period = table.slots[i], self.period[i]
        sums[slot, 1 + period] += self.values[i, 0]
        sums[slot, 1 + n_periods + period] += self.values[i, 1]
    for slot in table.present:
        at_risk = 0.0
        for k in range(n_periods, -1, -1):
            at_risk += sums[slot, k]
            sums[slot, k] = at_risk
    return 1 + 2 * n_periods


@vectorised
def _two_samples(first: np.ndarray, second: np.ndarray) -> float:
    n_periods = len(first) // 2
    at_risk_1, events_1 = first[1 : 1 + n_periods], first[1 + n_periods :]
    at_risk_2, events_2 = second[1 : 1 + n_periods], second[1 + n_periods :]
    excess = variance = 0.0
    for t in range(n_periods):
        y, d = at_risk_1[t] + at_risk_2[t], events_1[t] + events_2[t]
        share = at_risk_1[t] / max(y, 1.0)
        excess += events_1[t] - d * share
        variance += d * share * (1 - share) * (y - d) / max(y - 1, 1.0)
    return excess**2 / variance if variance > 0 else 0.0


@implements(api.pair_log_p, LogRank)
def _pair_log_p(self: LogRank, first: np.ndarray, second: np.ndarray) -> float:
    return log_chi2_tail(_two_samples(first, second), 1.0)


@inner
def _covariance(self: LogRank, slots: np.ndarray, x: np.ndarray, z: np.ndarray) -> float:
    """The covariance of two contrasts, Σ x (O - E) and Σ z (O - E), given per slot."""
    at_risk = sum_x = sum_z = sum_xz = covariance = 0.0
    for i in range(len(slots) - 1, -1, -1):
        count, x_i, z_i = self.values[i, 0], x[slots[i]], z[slots[i]]
        at_risk += count
        sum_x += count * x_i
        sum_z += count * z_i
        sum_xz += count * x_i * z_i
        covariance += self.values[i, SPREAD] * (at_risk * sum_xz - sum_x * sum_z)
    return covariance


@inner
def _group_covariance(self: LogRank, table: Table, n_groups: int) -> None:
    """V[g, h] = -Σ spread Y_g Y_h off the diagonal; each row sums to zero.

    Summing over cases instead of times takes n k steps rather than n k².
    """
    at_risk, exposure, covariance = self.vectors[1], self.vectors[2], self.covariance
    for g in range(n_groups):
        at_risk[g], exposure[g] = table.grouped[g, 0], 0.0
        for h in range(n_groups):
            covariance[g, h] = 0.0
    for i in range(len(table.slots)):
        own, count, spread = table.group[table.slots[i]], self.values[i, 0], self.values[i, SPREAD]
        for h in range(n_groups):
            exposure[h] += spread * at_risk[h]
            covariance[own, h] -= count * exposure[h]
        at_risk[own] -= count
    for g in range(n_groups):
        covariance[g, g] = 0.0
        others = 0.0
        for h in range(n_groups):
            others += covariance[g, h]
        covariance[g, g] = -others


@inner
def _score_test(self: LogRank, n_contrasts: int) -> Result:
    statistic, df = quadratic_form(self.vectors[0], self.covariance, n_contrasts)
    return Result(statistic, df, math.nan, log_chi2_tail(statistic, df))


@implements(api.compare_groups, LogRank)
def _compare_groups(self: LogRank, table: Table, n_groups: int) -> Result:
    for g in range(n_groups):
        self.vectors[0, g] = table.grouped[g, 1] - table.grouped[g, 2]
    if n_groups == 2:
        self.covariance[0, 0] = _covariance(self, table.slots, table.group, table.group)
    else:
        _group_covariance(self, table, n_groups)
    return _score_test(self, n_groups - 1)


implements(api.rank_groups, LogRank)(api.rank_by_test)


@implements(api.compare_trend, LogRank)
def _compare_trend(self: LogRank, table: Table) -> Result:
    cells, score, missing = table.cells, table.score, table.group
    excess = 0.0
    for slot in table.present:
        excess += score[slot] * (cells[slot, 1] - cells[slot, 2])
    self.vectors[0, 0] = excess
    self.covariance[0, 0] = _covariance(self, table.slots, score, score)
    if has_missing(table):
        for slot in table.present:
            missing[slot] = slot == 0
        self.vectors[0, 1] = cells[0, 1] - cells[0, 2]
        self.covariance[1, 0] = _covariance(self, table.slots, score, missing)
        self.covariance[1, 1] = _covariance(self, table.slots, missing, missing)
    return _score_test(self, 1 + has_missing(table))


@implements(api.safe_log_p, LogRank)
def saddlepoint_log_p(
    self: LogRank, table: Table, n_groups: int, result: Result, thin_below: float, is_trend: bool
) -> float:
    """The Poisson deviance, the leading term of the saddlepoint tail, over its quadratic form.

    Each group adds about 1 / (6 E) too much to the deviance, which tells when there are many.
    Williams's (1976) correction takes that out.
    """
    grouped = table.grouped[:n_groups]
    deviance = quadratic = bias = 0.0
    thin = False
    for g in range(len(grouped)):
        observed, expected = grouped[g, 1], grouped[g, 2]
        if expected > 0:
            thin |= expected < thin_below
            quadratic += (observed - expected) ** 2 / expected
            bias += 1 / (6 * max(expected, 1.0))
            if observed > 0:
                deviance += 2 * observed * math.log(observed / expected)
    if not thin or quadratic == 0:
        return result.log_p
    return api.scaled_log_p(result, max(deviance, 0.0) / (1 + bias / n_groups) / quadratic)
