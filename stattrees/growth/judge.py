"""How a predictor's grouping becomes a p-value on which predictors can compete."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from stattrees.compiled import implements, inner, interface
from stattrees.growth.search import allow_for_search, find_groups
from stattrees.stats.statistic import (
    Table,
    compare_groups,
    compare_trend,
    has_missing,
    safe_log_p,
    sum_groups,
)

# What is known of one predictor in one node. Fewer than two branches means it cannot split.
EVIDENCE = np.dtype(
    [
        ("statistic", "f8"),
        ("df", "f8"),
        ("df2", "f8"),
        ("log_p_raw", "f8"),
        ("log_p_search", "f8"),  # allowing for the search
        ("log_p_global", "f8"),  # of the test that involves no search
        ("log_p_adjusted", "f8"),  # the smallest wins
        ("n_categories", "i8"),
        ("n_branches", "i8"),
        ("missing_branch", "i8"),  # -1 if the node has no missing values
    ]
)

# The test without a search pools nominal categories with fewer cases than this.
POOL_BELOW = 5


@interface
def weigh_groups(
    judge: Any,
    search: Any,
    statistic: Any,
    table: Table,
    ordered: bool,
    n_cases: float,
    found: Any,
    to_beat: float,
) -> None:
    """Search the table, leave the groups in it, and fill the `EVIDENCE` record `found`.

    `to_beat` is the best `log_p_adjusted` of the predictors before this one.
    """
    raise NotImplementedError


@interface
def weigh_further(judge: Any, statistic: Any, table: Table, ordered: bool, found: Any) -> None:
    """Complete the evidence once the groups have been recorded and may be overwritten."""
    raise NotImplementedError


@interface
def settle(judge: Any, evidence: np.ndarray, predictors: np.ndarray, best: int) -> int:
    """The winner, now that all are known. `best` has the smallest `log_p_adjusted`, or is -1."""
    raise NotImplementedError


def nothing_further(judge: Any, statistic: Any, table: Table, ordered: bool, found: Any) -> None:
    pass


def as_chosen(judge: Any, evidence: np.ndarray, predictors: np.ndarray, best: int) -> int:
    return best


class Significance(NamedTuple):
    """The judge of the significance trees."""

    allow_for_search: bool
    family: bool  # add the test without a search, and allow for the number of predictors
    thin_below: float

    @classmethod
    def of(cls, adjust: str, alpha: float, n_predictors: int) -> "Significance":
        # Skewness adds about z³ / (6 √m) to the log of a tail at z, where m is the expected
        # count. Beyond z⁶ / 7 that is under a half, and the two tails' errors nearly cancel.
        z = -ndtri(alpha / (4 * max(n_predictors, 1)))
        family = adjust == "family"
        return cls(adjust != "none", family, max(5.0, float(z) ** 6 / 7))


@inner
def record_test(judge: Significance, statistic: Any, table: Table, found: Any) -> None:
    """Test the groups in the table as if they had been fixed beforehand."""
    sum_groups(table, found.n_branches)
    result = compare_groups(statistic, table, found.n_branches)
    found.statistic, found.df, found.df2, found.log_p_raw = result
    found.log_p_search = result.log_p
    if judge.family:
        found.log_p_search = safe_log_p(
            statistic, table, found.n_branches, result, judge.thin_below, False
        )
    found.log_p_global = math.nan
    found.log_p_adjusted = found.log_p_search


@implements(weigh_groups, Significance)
def _weigh_groups(
    judge: Significance,
    search: Any,
    statistic: Any,
    table: Table,
    ordered: bool,
    n_cases: float,
    found: Any,
    to_beat: float,
) -> None:
    n_groups = found.n_branches = find_groups(search, statistic, table, ordered, n_cases)
    if n_groups < 2:
        return
    record_test(judge, statistic, table, found)
    if judge.allow_for_search:
        found.log_p_adjusted = found.log_p_search = allow_for_search(
            search, table, ordered, n_cases, n_groups, found.df, found.log_p_search
        )


@inner
def _score_by_rank(table: Table) -> int:
    """Score slots by centred mid-rank, and group them as below, above and missing."""
    valid, n_valid = table.present[has_missing(table) :], 0.0
    for slot in valid:
        table.score[slot] = n_valid + table.cells[slot, 0] / 2
        n_valid += table.cells[slot, 0]
    for slot in valid:
        table.score[slot] -= n_valid / 2
        table.group[slot] = table.score[slot] > 0
    table.score[0], table.group[0] = 0.0, 2
    return 2 + has_missing(table)


@inner
def pool_thin_categories(table: Table) -> int:
    """Give each category its own group, except that the thin ones share one."""
    n_groups, pool = 0, -1
    for slot in table.present:
        if table.cells[slot, 0] >= POOL_BELOW or pool < 0:
            table.group[slot] = n_groups
            pool = n_groups if table.cells[slot, 0] < POOL_BELOW else pool
            n_groups += 1
        else:
            table.group[slot] = pool
    return n_groups


@implements(weigh_further, Significance)
def _add_global_test(
    judge: Significance, statistic: Any, table: Table, ordered: bool, found: Any
) -> None:
    if not judge.family or len(table.present) == 2:
        return
    n_groups = _score_by_rank(table) if ordered else pool_thin_categories(table)
    found.log_p_global = 0.0
    if n_groups > 1:
        sum_groups(table, n_groups)
        if ordered:
            result = compare_trend(statistic, table)
        else:
            result = compare_groups(statistic, table, n_groups)
        found.log_p_global = safe_log_p(
            statistic, table, n_groups, result, judge.thin_below, ordered
        )
    found.log_p_adjusted = min(found.log_p_search, found.log_p_global) + math.log(2)


@implements(settle, Significance)
def _allow_for_competitors(
    judge: Significance, evidence: np.ndarray, predictors: np.ndarray, best: int
) -> int:
    if judge.family and best >= 0:
        n_competitors = 0
        for j in predictors:
            n_competitors += evidence[j].n_branches > 1
        for j in predictors:
            evidence[j].log_p_adjusted += math.log(n_competitors)
    return best
