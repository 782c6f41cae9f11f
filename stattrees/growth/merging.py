"""CHAID's search (Kass 1980) and its exhaustive form (Biggs, de Ville and Suen 1991)."""

import math
from typing import Any, NamedTuple

from stattrees.compiled import implements, inner
from stattrees.growth.binary import Binary, best_split
from stattrees.growth.groups import Groups, join, most_alike, publish, separate
from stattrees.growth.resplit import Resplit, begin_resplits, resplit
from stattrees.growth.search import allow_for_search, find_groups
from stattrees.stats.multipliers import log_exhaustive_multiplier, log_kass_multiplier
from stattrees.stats.statistic import (
    TIE,
    Table,
    has_missing,
    pair_log_p,
    rank_groups,
    sum_groups,
)

# The exhaustive search does not consider giving a node more children than this.
MAX_EXHAUSTIVE_GROUPS = 100


class Merging(NamedTuple):
    log_alpha_merge: float
    exhaustive: bool
    ibm_multiplier: bool  # the exhaustive multiplier that SPSS documents, which is too small
    # Two departures from the textbook: missing values may stand alone against all valid ones,
    # and a predictor whose groups come out too small falls back on its best two-way split.
    thorough: bool
    groups: Groups
    binary: Binary
    resplit: Resplit | None


@inner
def _whole_table_log_p(statistic: Any, table: Table, n_groups: int) -> float:
    sum_groups(table, n_groups)
    return rank_groups(statistic, table, n_groups)


@inner
def _merge(self: Merging, statistic: Any, table: Table, ordered: bool, width: int) -> int:
    """Join the most alike pair until all pairs differ. A floating category stays out of it."""
    groups, floating = self.groups, ordered and has_missing(table)
    n_groups = len(table.present)
    begin_resplits(self.resplit, statistic, table)
    while n_groups - floating > 2:
        a, b, log_p = most_alike(
            groups, statistic, width, n_groups - floating, ordered, False, math.inf
        )
        if log_p <= self.log_alpha_merge:
            break
        join(groups, table, width, n_groups, a, b)
        n_groups += resplit(self.resplit, groups, statistic, table, width, a, ordered) - 1
    return n_groups


@inner
def _merge_exhaustively(
    self: Merging, statistic: Any, table: Table, ordered: bool, width: int
) -> int:
    """Merge down to two groups, then start again and stop at the most significant stage."""
    groups, floating = self.groups, ordered and has_missing(table)
    best_n_groups, best = min(2 + floating, len(table.present)), 1.0
    for searching in (True, False):
        for n_groups in range(len(table.present), best_n_groups - 1, -1):
            if searching and n_groups <= MAX_EXHAUSTIVE_GROUPS:
                publish(groups, table, n_groups)
                log_p = _whole_table_log_p(statistic, table, n_groups)
                if log_p < best * (1 + TIE) - TIE:
                    best_n_groups, best = n_groups, log_p
            if n_groups - floating > 2 and (searching or n_groups > best_n_groups):
                a, b, _ = most_alike(
                    groups, statistic, width, n_groups - floating, ordered, False, math.inf
                )
                join(groups, table, width, n_groups, a, b)
        if searching:
            separate(groups, statistic, table, ordered)
    return best_n_groups


@inner
def _place_missing(self: Merging, statistic: Any, table: Table, width: int, n_groups: int) -> int:
    """Join the missing values to the group most like them, if that is the more significant."""
    groups, sums, missing = self.groups, self.groups.sums, n_groups - 1
    nearest, largest = 0, -math.inf
    for position in range(missing):
        log_p = pair_log_p(statistic, sums[groups.leaders[position]][:width], sums[0][:width])
        if log_p > largest * (1 - TIE) + TIE:
            nearest, largest = position, log_p
    if self.thorough and n_groups == 3:
        _, _, log_p = most_alike(groups, statistic, width, 2, True, False, math.inf)
        if log_p > max(self.log_alpha_merge, largest):
            join(groups, table, width, n_groups, 0, 1)
            return 2

    publish(groups, table, n_groups)
    alone = _whole_table_log_p(statistic, table, n_groups)
    table.group[0] = nearest
    if _whole_table_log_p(statistic, table, missing) > alone * (1 - TIE):
        return n_groups
    join(groups, table, width, n_groups, nearest, missing)
    return n_groups - 1


@implements(find_groups, Merging)
def _find_groups(self: Merging, statistic: Any, table: Table, ordered: bool, n_cases: float) -> int:
    groups, floating = self.groups, ordered and has_missing(table)
    # Two categories have one grouping, which the two-way search finds or rules out.
    if len(table.present) > 2:
        width = separate(groups, statistic, table, ordered)
        if self.exhaustive:
            n_groups = _merge_exhaustively(self, statistic, table, ordered, width)
        else:
            n_groups = _merge(self, statistic, table, ordered, width)
        if floating:
            n_groups = _place_missing(self, statistic, table, width, n_groups)
        while n_groups > 1:
            lone_missing = floating and groups.leader_of[0] == 0
            a, b, _ = most_alike(
                groups, statistic, width, n_groups, ordered, lone_missing, self.binary.min_cases
            )
            if a < 0:
                publish(groups, table, n_groups)
                return n_groups
            join(groups, table, width, n_groups, a, b)
            n_groups -= 1
        if not self.thorough:
            return 1
    return 2 if best_split(self.binary, statistic, table, ordered, n_cases) >= 0 else 1


@implements(allow_for_search, Merging)
def _allow_for_search(
    self: Merging,
    table: Table,
    ordered: bool,
    n_cases: float,
    n_groups: int,
    df: float,
    log_p: float,
) -> float:
    n_categories, floating = len(table.present), ordered and has_missing(table)
    if self.exhaustive and self.ibm_multiplier:
        return log_p + log_exhaustive_multiplier(n_categories, ordered)
    return log_p + log_kass_multiplier(n_categories, n_groups, ordered, floating, self.groups.keys)
