"""The search for the best two-way split."""

from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import implements, inner, vectorised
from stattrees.growth.chance import advance, below
from stattrees.growth.search import allow_for_search, find_groups
from stattrees.stats.maximal_selection import crossings, log_p_best_cut
from stattrees.stats.multipliers import log_kass_multiplier
from stattrees.stats.statistic import (
    TIE,
    Table,
    add_to,
    has_missing,
    n_orderings,
    score_cuts,
    sort_key,
)
from stattrees.stats.tails import chi2_with_log_tail

# With three or more classes, no one ordering of the categories is sure to hold the best subset.
# Up to this many categories every subset is tried; beyond, the ordering by each class in turn.
MAX_SUBSET_LEVELS = 12


class Binary(NamedTuple):
    min_cases: float
    max_subset_levels: int
    sizes: np.ndarray  # per cut: the cases on its left
    scores: np.ndarray  # per cut
    order: np.ndarray  # nominal slots, sorted
    keys: np.ndarray
    subset: np.ndarray  # workspace for one cell
    slack: float  # if not 0, the cut is drawn from those that score within this of the best
    state: np.ndarray  # of the generator that draws it
    taken: np.ndarray  # the score of the cut that was taken

    @classmethod
    def of(
        cls,
        min_cases: float,
        n_codes: int,
        max_groups: int,
        width: int,
        max_subset_levels: int = MAX_SUBSET_LEVELS,
        slack: float = 0.0,
    ) -> "Binary":
        cuts = np.empty(n_codes + 1), np.empty(n_codes)
        nominal = np.empty(max_groups, np.uint32), np.empty(max_groups), np.empty((1, width))
        state, taken = np.zeros(1, np.uint64), np.zeros(1)
        return cls(float(min_cases), max_subset_levels, *cuts, *nominal, slack, state, taken)


@inner
def _allowed(self: Binary, sizes: np.ndarray, offset: float, n_cases: float) -> tuple[int, int]:
    """The range of cuts that leave enough cases on both sides."""
    start, stop = 0, len(sizes)
    while start < stop and sizes[start] - offset < self.min_cases:
        start += 1
    while start < stop and n_cases - sizes[stop - 1] + offset < self.min_cases:
        stop -= 1
    return start, stop


@vectorised
def _largest(scores: np.ndarray) -> float:
    top = 0.0
    for c in range(len(scores)):
        top = scores[c] if scores[c] > top else top
    return top


@vectorised
def _n_at_least(scores: np.ndarray, least: float) -> int:
    n = 0
    for c in range(len(scores)):
        n += scores[c] >= least
    return n


@inner
def _best_cut(
    self: Binary, statistic: Any, cells: np.ndarray, order: np.ndarray, n_cases: float, best: float
) -> tuple[int, float]:
    """How many slots of `order` go left, and the top score; 0 slots if no cut beats `best`."""
    score_cuts(statistic, cells, order, self.sizes, self.scores)
    start, stop = _allowed(self, self.sizes[: len(order)], 0.0, n_cases)
    scores = self.scores[start:stop]
    top = _largest(scores)
    if top <= best * (1 + TIE) or start == stop:
        return 0, best
    least, n_to_pass = top * (1 - TIE) - self.slack, np.int64(0)
    if self.slack:
        self.state[0] = advance(self.state[0])
        n_to_pass = np.int64(below(self.state[0], _n_at_least(scores, least)))
    cut = 0
    while scores[cut] < least or n_to_pass:
        n_to_pass, cut = n_to_pass - (scores[cut] >= least), cut + 1
    self.taken[0] = scores[cut]
    return start + cut + 1, top


@inner
def _send_left(table: Table, order: np.ndarray, n_left: int) -> None:
    for c in range(len(order)):
        table.group[order[c]] = c >= n_left


@inner
def _cut_in_order(self: Binary, statistic: Any, table: Table, n_cases: float) -> float:
    """Scan the cuts with missing values on the right, then with them on the left."""
    present, n_valid_left, best = table.present, 0, -1.0
    if has_missing(table):
        n_valid_left, best = _best_cut(self, statistic, table.cells, present[1:-1], n_cases, best)
    n_left, best = _best_cut(self, statistic, table.cells, present[:-1], n_cases, best)
    if has_missing(table) and n_left <= 1:
        _send_left(table, present[1:], len(present) if n_left else n_valid_left)
        table.group[0] = 1
    else:
        _send_left(table, present, n_left)
    return best


@inner
def sort_slots(slots: np.ndarray, cells: np.ndarray, order: np.ndarray, keys: np.ndarray) -> None:
    """Put the slots into `order` by their `keys`.

    Ties go by the cells, so that the names of levels never decide anything.
    """
    for c in range(len(slots)):
        slot, key, place = slots[c], keys[c], c
        while place > 0 and (
            keys[place - 1] > key
            or (keys[place - 1] == key and _follows(cells[order[place - 1]], cells[slot]))
        ):
            order[place], keys[place] = order[place - 1], keys[place - 1]
            place -= 1
        order[place], keys[place] = slot, key


@inner
def _follows(first: np.ndarray, second: np.ndarray) -> bool:
    for k in range(len(first)):
        if first[k] != second[k]:
            return first[k] > second[k]
    return False


@inner
def _cut_sorted(self: Binary, statistic: Any, table: Table, n_cases: float) -> float:
    order, best = self.order[: len(table.present)], -1.0
    for ordering in range(n_orderings(statistic)):
        for c in range(len(order)):
            self.keys[c] = sort_key(statistic, table.cells[table.present[c]], ordering)
        sort_slots(table.present, table.cells, order, self.keys)
        n_left, best = _best_cut(self, statistic, table.cells, order[:-1], n_cases, best)
        if n_left:
            _send_left(table, order, n_left)
    return best


@inner
def _try_subsets(self: Binary, statistic: Any, table: Table, n_cases: float) -> float:
    order, best = self.order[: len(table.present)], -1.0
    for c in range(len(order)):
        self.keys[c] = 0.0
    sort_slots(table.present, table.cells, order, self.keys)
    only_cell = self.order[len(order) : len(order) + 1]
    only_cell[0] = 0
    for members in range(1, 1 << (len(order) - 1)):
        for k in range(self.subset.shape[1]):
            self.subset[0, k] = 0.0
        for c in range(len(order)):
            if members >> c & 1:
                add_to(self.subset[0], table.cells[order[c]])
        found, best = _best_cut(self, statistic, self.subset, only_cell, n_cases, best)
        if found:
            for c in range(len(order)):
                table.group[order[c]] = members >> c & 1
    return best


@inner
def best_split(self: Binary, statistic: Any, table: Table, ordered: bool, n_cases: float) -> float:
    """Fill `table.group` with the best split and return its score: negative if there is none."""
    if ordered:
        return _cut_in_order(self, statistic, table, n_cases)
    if n_orderings(statistic) > 1 and len(table.present) <= self.max_subset_levels:
        return _try_subsets(self, statistic, table, n_cases)
    return _cut_sorted(self, statistic, table, n_cases)


@implements(find_groups, Binary)
def _find_groups(self: Binary, statistic: Any, table: Table, ordered: bool, n_cases: float) -> int:
    return 2 if best_split(self, statistic, table, ordered, n_cases) >= 0 else 1


@inner
def log_p_of_best_cut(
    self: Binary, table: Table, n_cases: float, statistic: float, df: float
) -> float:
    """The maximally selected p-value for the cuts of the ordered predictor just scanned."""
    sizes, offset = self.sizes[: len(table.present) - 1], 0.0
    n_chains, n_crossings = 0, 0.0
    for _ in range(1 + has_missing(table)):
        start, stop = _allowed(self, sizes, offset, n_cases)
        if start < stop:
            n_chains += 1
            n_crossings += crossings(sizes[start:stop], offset, n_cases, statistic)
        # The same cuts with the missing values on the other side form a second chain.
        sizes, offset = sizes[1:], sizes[0]
    return log_p_best_cut(statistic, df, n_chains, n_crossings)


@implements(allow_for_search, Binary)
def _allow_for_search(
    self: Binary,
    table: Table,
    ordered: bool,
    n_cases: float,
    n_groups: int,
    df: float,
    log_p: float,
) -> float:
    if not ordered:
        return log_p + log_kass_multiplier(len(table.present), 2, False, False, self.sizes)
    if len(table.present) == 2 or not -np.inf < log_p < 0:
        return log_p
    return log_p_of_best_cut(self, table, n_cases, chi2_with_log_tail(log_p, df), df)
