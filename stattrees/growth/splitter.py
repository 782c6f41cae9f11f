"""The splitter: weigh predictors in a node, and record the best split of each."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import inner
from stattrees.growth.binary import Binary
from stattrees.growth.judge import EVIDENCE, settle, weigh_further, weigh_groups
from stattrees.growth.tally import Tally, code_of, tally
from stattrees.inputs.codes import Codes
from stattrees.stats.statistic import TIE, Table, has_missing

ABSENT = -1  # the branch of a level that no row of the node has


class Cut(IntEnum):
    """Where a cut is placed in the gap between two branches' values."""

    TOP_OF_BIN = 0
    HALFWAY = 1
    BETWEEN_BINS = 2  # at the middle one of the bin boundaries in the gap
    OBSERVED = 3  # at the sample's highest value that is not past halfway


class Candidates(NamedTuple):
    """Every predictor's best split in one node.

    Predictor j owns `starts[j]:starts[j + 1]` of `branches` and `cuts`. If it is nominal,
    `branches` gives each code's branch. If it is ordered, it gives each branch's last code and
    `cuts` each branch's upper bound, which is infinite for the last.
    """

    evidence: np.ndarray
    starts: np.ndarray
    branches: np.ndarray
    cuts: np.ndarray

    @classmethod
    def of(cls, codes: Codes, two_way: bool) -> "Candidates":
        room = np.where(codes.ordered & two_way, 2, np.diff(codes.starts))
        starts = np.concatenate([[0], np.cumsum(room)])
        evidence = np.zeros(len(room), EVIDENCE)
        return cls(evidence, starts, np.zeros(starts[-1], np.int32), np.zeros(starts[-1]))

    def part(self, j: int) -> slice:
        return slice(self.starts[j], self.starts[j + 1])

    def copy(self) -> "Candidates":
        return Candidates(self.evidence.copy(), self.starts, self.branches.copy(), self.cuts.copy())


class Splitter(NamedTuple):
    """A statistic, a search and a judge, with their data and workspace."""

    codes: Codes
    statistic: Any
    search: Any
    judge: Any
    cut: int  # a `Cut`
    work: Tally
    candidates: Candidates

    @classmethod
    def two_way(
        cls, codes: Codes, statistic: Any, judge: Any, cut: Cut, min_leaf: float, **options: Any
    ) -> "Splitter":
        """With the `Binary` search, which takes the options."""
        n_codes, width = np.diff(codes.starts), statistic.width
        max_groups = 1 + int(n_codes[~codes.ordered].max(initial=2))
        max_slots = max(int(n_codes.max()), max_groups)
        search = Binary.of(min_leaf, max_slots, max_groups, width, **options)
        work = Tally.of(codes.matrix.shape[1], max_slots, max_groups, width)
        return cls(codes, statistic, search, judge, cut.value, work, Candidates.of(codes, True))


@inner
def _last_before_halfway(values: np.ndarray, low: int, high: int) -> int:
    """A value that is halfway but for rounding counts."""
    halfway = values[low] * (0.5 - 1e-9) + values[high] * (0.5 + 1e-9)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if values[middle] <= halfway else (low, middle)
    return low


@inner
def _record_cuts(splitter: Splitter, table: Table, rows: np.ndarray, j: int) -> None:
    codes, candidates = splitter.codes, splitter.candidates
    column, n_codes = codes.matrix[j], codes.starts[j + 1] - codes.starts[j]
    valid, at = table.present[has_missing(table) :], candidates.starts[j]
    for branch in range(table.group[valid[-1]]):
        low, high = 0, len(valid) - 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if table.group[valid[middle]] <= branch else (low, middle)
        last_code = code_of(valid[low], table, column, n_codes, rows)
        next_code = code_of(valid[high], table, column, n_codes, rows)
        if splitter.cut == Cut.BETWEEN_BINS:
            last_code = (last_code + next_code - 1) // 2
            next_code = last_code + 1
        if splitter.cut == Cut.OBSERVED:
            last_code = _last_before_halfway(codes.highest[codes.starts[j] :], last_code, next_code)
        below = codes.highest[codes.starts[j] + last_code]
        above = codes.lowest[codes.starts[j] + next_code]
        midpoint = below / 2 + above / 2
        candidates.branches[at] = last_code
        at_top = splitter.cut == Cut.TOP_OF_BIN or splitter.cut == Cut.OBSERVED or midpoint >= above
        candidates.cuts[at] = below if at_top else midpoint
        at += 1
    candidates.branches[at], candidates.cuts[at] = n_codes, np.inf
    candidates.evidence[j].missing_branch = np.int64(table.group[0]) if has_missing(table) else -1


@inner
def _record_levels(splitter: Splitter, table: Table, rows: np.ndarray, j: int) -> None:
    """Number the branches in the order of their first levels, with missing values last."""
    candidates, present = splitter.candidates, table.present
    branches = candidates.branches[candidates.starts[j] : candidates.starts[j + 1]]
    branch_of_group = candidates.cuts[candidates.starts[j] : candidates.starts[j + 1]]
    for code in range(len(branches)):
        branches[code] = branch_of_group[code] = ABSENT
    n_branches = 0
    for c in range(len(present)):
        slot = present[(c + has_missing(table)) % len(present)]
        if branch_of_group[table.group[slot]] == ABSENT:
            branch_of_group[table.group[slot]] = n_branches
            n_branches += 1
        code = code_of(slot, table, splitter.codes.matrix[j], len(branches), rows)
        branches[code] = branch_of_group[table.group[slot]]
    candidates.evidence[j].missing_branch = branches[0]


@inner
def record_split(splitter: Splitter, table: Table, rows: np.ndarray, j: int) -> None:
    """Make the groups in the table predictor j's candidate."""
    if splitter.codes.ordered[j]:
        _record_cuts(splitter, table, rows, j)
    else:
        _record_levels(splitter, table, rows, j)


@inner
def weigh_predictors(
    splitter: Splitter, rows: np.ndarray, n_cases: float, predictors: np.ndarray
) -> int:
    """Fill the candidates of the given predictors, and return the best one, or -1.

    The statistic must have been prepared for these rows. Ties go to the predictor given first.
    """
    codes, statistic, evidence = splitter.codes, splitter.statistic, splitter.candidates.evidence
    winner, best = -1, np.inf
    for j in predictors:
        found, ordered = evidence[j], codes.ordered[j]
        n_codes = codes.starts[j + 1] - codes.starts[j]
        table = tally(splitter.work, statistic, codes.matrix[j], n_codes, rows)
        found.n_categories, found.n_branches = len(table.present), 1
        if len(table.present) > 1:
            weigh_groups(
                splitter.judge, splitter.search, statistic, table, ordered, n_cases, found, best
            )
        if found.n_branches < 2:
            continue
        record_split(splitter, table, rows, j)
        weigh_further(splitter.judge, statistic, table, ordered, found)
        if winner < 0 or found.log_p_adjusted < best - TIE * (1 + abs(best)):
            winner, best = j, found.log_p_adjusted
    return settle(splitter.judge, evidence, predictors, winner)
