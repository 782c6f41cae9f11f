"""Kass's optional step: after a merge, split the new group again if its parts differ."""

import math
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import inline, inner
from stattrees.growth.binary import MAX_SUBSET_LEVELS
from stattrees.growth.groups import Groups, forget_tests
from stattrees.stats.statistic import TIE, Table, add_to, copy_to, pair_log_p, tabulate_pairs


class Resplit(NamedTuple):
    log_alpha: float
    category_sums: np.ndarray
    halves: np.ndarray
    members: np.ndarray
    # Fingerprints of the partitions that re-splits have undone, ending in a zero. Meeting one
    # again would start a cycle.
    undone: np.ndarray

    @classmethod
    def of(cls, alpha: float, n_codes: int, pair_width: int) -> "Resplit":
        sums = np.empty((n_codes, pair_width)), np.empty((2, pair_width))
        lists = np.empty(n_codes, np.uint32), np.empty(8 * n_codes, np.uint64)
        return cls(math.log(alpha), *sums, *lists)


@inner
def begin_resplits(options: Resplit | None, statistic: Any, table: Table) -> None:
    if options is not None:
        tabulate_pairs(statistic, table, options.category_sums)
        options.undone[0] = 0


@inline
def _side(partition: int, member: int, ordered: bool) -> int:
    """An order is cut before member `partition`; otherwise its bits pick the members to move."""
    return int(member >= partition) if ordered else (2 * partition) >> member & 1


@inner
def _sum_halves(
    options: Resplit, members: np.ndarray, partition: int, ordered: bool, width: int
) -> None:
    for k in range(width):
        options.halves[0, k] = options.halves[1, k] = 0.0
    for m in range(len(members)):
        half = options.halves[_side(partition, m, ordered)]
        add_to(half[:width], options.category_sums[members[m]])


@inner
def _is_new(options: Resplit, groups: Groups, table: Table) -> bool:
    fingerprint = np.uint64(1)
    for slot in table.present:
        fingerprint = fingerprint * np.uint64(0x100000001B3) + groups.leader_of[slot]
    for k in range(len(options.undone) - 1):
        if options.undone[k] == fingerprint:
            return False
        if options.undone[k] == 0:
            options.undone[k], options.undone[k + 1] = fingerprint, np.uint64(0)
            return True
    return False


@inner
def resplit(
    options: Resplit | None,
    groups: Groups,
    statistic: Any,
    table: Table,
    width: int,
    position: int,
    ordered: bool,
) -> bool:
    """Split the group at `position` in two if that is significant, and say whether it was."""
    if options is None:
        return False
    leader, n_members = groups.leaders[position], 0
    for slot in groups.order[: len(table.present)]:
        options.members[n_members] = slot
        n_members += groups.leader_of[slot] == leader
    if n_members < 3 or (not ordered and n_members > MAX_SUBSET_LEVELS):
        return False

    members, best_partition, best = options.members[:n_members], 0, 1.0
    for partition in range(1, n_members if ordered else 1 << (n_members - 1)):
        _sum_halves(options, members, partition, ordered, width)
        log_p = pair_log_p(statistic, options.halves[0][:width], options.halves[1][:width])
        if log_p < best * (1 + TIE) - TIE:
            best_partition, best = partition, log_p
    if best > options.log_alpha or not _is_new(options, groups, table):
        return False

    new_leader = leader
    for m in range(n_members):
        if _side(best_partition, m, ordered):
            new_leader = members[m] if new_leader == leader else new_leader
            groups.leader_of[members[m]] = new_leader
    _sum_halves(options, members, best_partition, ordered, width)
    for side, slot in enumerate((leader, new_leader)):
        copy_to(groups.sums[slot][:width], options.halves[side])
        forget_tests(groups, table, slot)
    n_leaders = 0
    for slot in groups.order[: len(table.present)]:
        if groups.leader_of[slot] == slot:
            groups.leaders[n_leaders] = slot
            n_leaders += 1
    return True
