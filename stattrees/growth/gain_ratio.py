"""The judge of C4.5 (Quinlan 1993), with the rules for thresholds of its release 8."""

import math
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import implements, inner
from stattrees.growth.binary import Binary, best_split
from stattrees.growth.improvement import best_known_split, record_score
from stattrees.growth.judge import nothing_further, settle, weigh_further, weigh_groups
from stattrees.stats.impurity import Impurity, weight_of, x_log_x
from stattrees.stats.statistic import Table, has_missing, sum_groups

# Tests are ranked by minus the log of their score, which is always less than this. It is added
# once to the rank of a test of less than average gain, and a threshold that does not pay for
# itself ranks after those.
PASSED_OVER = 1000.0
_ROUNDING = 1e-9


class GainRatio(NamedTuple):
    """It keeps a test's gain in `log_p_search`, or NaN if the test is out of the running."""

    by_ratio: bool  # or by plain gain
    known_only: bool  # judge a predictor on the cases in which it is known


@inner
def _information(cell: np.ndarray) -> float:
    """The entropy of a cell's classes, times its weight."""
    bits = x_log_x(weight_of(cell))
    for k in range(1, len(cell)):
        bits -= x_log_x(cell[k])
    return bits


@inner
def _branch_per_level(search: Binary, table: Table, slots: np.ndarray) -> float:
    """The information gained, or -1 unless two branches have enough cases."""
    known, n_large, remaining = search.subset[0], 0, 0.0
    for k in range(len(known)):
        known[k] = 0.0
    for branch in range(len(slots)):
        cell = table.cells[slots[branch]]
        table.group[slots[branch]] = branch
        n_large += cell[0] >= search.min_cases
        remaining += _information(cell)
        for k in range(len(known)):
            known[k] += cell[k]
    gained = _information(known) - remaining
    if n_large < 2:
        return -1.0
    return gained if gained > 1e-12 * weight_of(known) else 0.0


@inner
def _best_threshold(
    search: Binary, statistic: Impurity, table: Table, n_cases: float, set_aside: bool
) -> tuple[float, int]:
    """The information gained, or -1, and the number of thresholds that were open."""
    n_known = n_cases - table.cells[0, 0] * set_aside
    a_tenth_of_a_class = 0.1 * n_known / (len(statistic.total) - 1)
    least = max(search.min_cases, min(25.0, a_tenth_of_a_class) - _ROUNDING)
    stricter = Binary(least, *search[1:])
    if set_aside:
        gained = best_known_split(stricter, statistic, table, True, n_cases)
    else:
        gained = best_split(stricter, statistic, table, True, n_cases)
    n_thresholds = 0
    for n_left in search.sizes[: len(table.present) - set_aside - 1]:
        n_thresholds += min(n_left, n_known - n_left) >= least
    return gained, max(n_thresholds, 1)


@inner
def _split_information(table: Table, n_branches: int, weight: float, set_aside: bool) -> float:
    """The entropy of the branches' weights. Cases set aside count as one more branch."""
    n_groups, missing_group = n_branches + set_aside, table.group[0]
    if set_aside:
        table.group[0] = n_branches
    sum_groups(table, n_groups)
    table.group[0] = missing_group
    bits = 0.0
    for group in range(n_groups):
        bits -= x_log_x(weight_of(table.grouped[group]) / weight)
    return bits


@implements(weigh_groups, GainRatio)
def _weigh_groups(
    judge: GainRatio,
    search: Binary,
    statistic: Impurity,
    table: Table,
    ordered: bool,
    n_cases: float,
    found: Any,
    to_beat: float,
) -> None:
    set_aside, weight = judge.known_only and has_missing(table), weight_of(statistic.total)
    if ordered:
        gained, n_thresholds = _best_threshold(search, statistic, table, n_cases, set_aside)
        n_branches = 2
    else:
        table.group[0], slots = 0, table.present[np.int64(set_aside) :]
        gained, n_thresholds, n_branches = _branch_per_level(search, table, slots), 1, len(slots)
    if gained < 0:
        return
    gain = score = gained / weight - math.log2(n_thresholds) / n_cases
    if judge.by_ratio:
        score = gain / max(_split_information(table, n_branches, weight, set_aside), 1e-300)
    record_score(found, max(score, 0.0), score, n_branches)
    found.log_p_search = gain
    if ordered and gain <= 1e-12:
        found.log_p_search, found.log_p_adjusted = math.nan, 2 * PASSED_OVER - gain


implements(weigh_further, GainRatio)(nothing_further)


@implements(settle, GainRatio)
def _best_of_at_least_average_gain(
    judge: GainRatio, evidence: np.ndarray, predictors: np.ndarray, best: int
) -> int:
    n_tests, total_gain = 0, 0.0
    for j in predictors:
        if evidence[j].n_branches > 1 and evidence[j].log_p_search >= 0:
            n_tests, total_gain = n_tests + 1, total_gain + evidence[j].log_p_search
    winner, rank = best, np.inf
    for j in predictors:
        found = evidence[j]
        if found.n_branches < 2:
            continue
        if found.log_p_search * n_tests < total_gain * (1 - _ROUNDING):
            found.log_p_adjusted += PASSED_OVER
        elif found.log_p_adjusted < rank - _ROUNDING:
            winner, rank = j, found.log_p_adjusted
    return winner
