"""The state of a merge: which categories have been joined, and how alike the groups are."""

import math
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import inner
from stattrees.growth.binary import sort_slots
from stattrees.stats.statistic import (
    TIE,
    Table,
    add_to,
    has_missing,
    pair_log_p,
    tabulate_pairs,
)


class Groups(NamedTuple):
    """A group is known by its leader, the slot of its first category."""

    order: np.ndarray  # the categories, with a floating missing one last
    leaders: np.ndarray  # the groups, in that order
    leader_of: np.ndarray  # per slot
    sums: np.ndarray  # per leader: what the statistic needs to test a pair
    log_p: np.ndarray  # per pair of leaders; NaN until it is needed
    keys: np.ndarray

    @classmethod
    def of(cls, n_codes: int, pair_width: int) -> "Groups":
        slots = (np.empty(n_codes, np.uint32) for _ in range(3))
        sums, log_p = np.empty((n_codes, pair_width)), np.empty((n_codes, n_codes))
        return cls(*slots, sums, log_p, np.empty(n_codes + 1))  # type: ignore[call-arg]


@inner
def separate(groups: Groups, statistic: Any, table: Table, ordered: bool) -> int:
    """Make each category a group of its own, and return the width of the groups' sums."""
    present = table.present
    if ordered:
        for c in range(len(present)):
            groups.order[c] = present[(c + has_missing(table)) % len(present)]
    else:
        for c in range(len(present)):
            groups.keys[c] = 0.0
        sort_slots(present, table.cells, groups.order, groups.keys)
    for c in range(len(present)):
        slot = groups.order[c]
        groups.leaders[c] = groups.leader_of[slot] = slot
        for other in present:
            groups.log_p[slot, other] = math.nan
    return tabulate_pairs(statistic, table, groups.sums)


@inner
def most_alike(
    groups: Groups,
    statistic: Any,
    width: int,
    n_groups: int,
    ordered: bool,
    last_floats: bool,
    small_below: float,
) -> tuple[int, int, float]:
    """The positions and log p-value of the allowed pair with the largest p; the first on ties.

    One of the pair must have fewer than `small_below` cases, and -1 means that none has. In an
    order only neighbours may pair, and the last group with any if it floats.
    """
    sums, best_a, best_b, best = groups.sums, -1, -1, -math.inf
    for a in range(n_groups - 1):
        first = groups.leaders[a]
        for b in range(a + 1, n_groups):
            if ordered and b > a + 1 and not (last_floats and b == n_groups - 1):
                continue
            second = groups.leaders[b]
            if min(sums[first, 0], sums[second, 0]) >= small_below:
                continue
            log_p = groups.log_p[first, second]
            if math.isnan(log_p):
                log_p = pair_log_p(statistic, sums[first][:width], sums[second][:width])
                groups.log_p[first, second] = log_p
            if best_a < 0 or log_p > best * (1 - TIE) + TIE:
                best_a, best_b, best = a, b, log_p
    return best_a, best_b, best


@inner
def forget_tests(groups: Groups, table: Table, leader: int) -> None:
    for other in table.present:
        groups.log_p[leader, other] = groups.log_p[other, leader] = math.nan


@inner
def join(groups: Groups, table: Table, width: int, n_groups: int, a: int, b: int) -> None:
    """Add the group at position b to the one at a, and close the gap among the first n_groups."""
    kept, dropped = groups.leaders[a], groups.leaders[b]
    add_to(groups.sums[kept][:width], groups.sums[dropped])
    forget_tests(groups, table, kept)
    for slot in table.present:
        if groups.leader_of[slot] == dropped:
            groups.leader_of[slot] = kept
    for position in range(b, n_groups - 1):
        groups.leaders[position] = groups.leaders[position + 1]


@inner
def publish(groups: Groups, table: Table, n_groups: int) -> None:
    """Number the groups in `table.group`."""
    for position in range(n_groups):
        table.group[groups.leaders[position]] = position
    for slot in table.present:
        table.group[slot] = table.group[groups.leader_of[slot]]
