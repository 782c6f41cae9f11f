"""Surrogate splits (Breiman and others 1984), found and used as rpart does.

A surrogate is the split on another predictor that best agrees with a node's own. Finding it is a
classification problem, so the splitter does it, with the branch taken as the class.
"""

import math
from typing import NamedTuple

import numpy as np

from stattrees.compiled import inline, inner
from stattrees.growth.binary import Binary, best_split
from stattrees.growth.improvement import Improvement, best_known_split
from stattrees.growth.sapling import Sapling
from stattrees.growth.splitter import ABSENT, Candidates, Splitter, record_split
from stattrees.growth.tally import Tally, tally
from stattrees.inputs.schema import UNSEEN
from stattrees.stats.impurity import Impurity
from stattrees.stats.statistic import TIE, Table, has_missing, prepare, sum_groups

SURROGATE = np.dtype(
    [
        ("cut", "f8"),
        ("agreement", "f8"),  # the share of the cases with a known branch that it sends there
        ("predictor", "i4"),  # -1 ends a node's list
        ("levels_start", "i4"),  # in `level_branch`; -1 if the predictor is ordered
        ("reversed", "?"),  # its first group takes the second branch
    ],
    align=True,
)

# Cases without a known branch count for nothing, but their values still bear on where a cut lies.
# A power of two keeps sums exact, so that the order of the rows decides nothing.
_NEXT_TO_NOTHING = 2.0**-30


class Surrogates(NamedTuple):
    splitter: Splitter
    weights: np.ndarray  # the tree's own
    found: np.ndarray  # per node, best first

    @classmethod
    def of(cls, main: Splitter, weights: np.ndarray, n_nodes: int, most: int) -> "Surrogates":
        n, n_codes = len(weights), len(main.work.table.cells)
        arrays = np.empty(n), np.empty(n)
        splitter = main._replace(
            statistic=Impurity.of("misclassification", np.empty(n, np.uint8), 2, *arrays),
            search=Binary.of(2, n_codes, len(main.search.order), 3),
            judge=Improvement(True),
            work=Tally.of(n, n_codes, 2, 3),
            candidates=Candidates.of(main.codes, two_way=True),
        )
        return cls(splitter, weights, np.zeros((n_nodes, most), SURROGATE))


@inline
def branch_by(surrogate: np.void, level_branch: np.ndarray, value: float) -> int:
    """Where a surrogate sends a value, or ABSENT if it cannot say."""
    if math.isnan(value) or value == UNSEEN:
        return ABSENT
    if surrogate["levels_start"] < 0:
        return int((value > surrogate["cut"]) != surrogate["reversed"])
    group = level_branch[surrogate["levels_start"] + int(value)]
    return ABSENT if group == ABSENT else int((group == 1) != surrogate["reversed"])


@inner
def _known_levels(table: Table) -> Table:
    """Without the levels that occur only in cases whose branch is unknown."""
    n_kept = 0
    for slot in table.present:
        table.present[n_kept] = slot
        n_kept += table.cells[slot, 1] + table.cells[slot, 2] > 0
    present = table.present[:n_kept]
    return Table(table.slots, table.cells, present, table.group, table.grouped, table.score)


@inner
def _group(splitter: Splitter, table: Table, ordered: bool) -> bool:
    """Fill `table.group` with the best stand-in. Each side needs two cases."""
    cells, agreement = table.cells, splitter.statistic
    if ordered:
        n_cases = agreement.total[0]
        if has_missing(table):
            return best_known_split(splitter.search, agreement, table, True, n_cases) > 0
        return best_split(splitter.search, agreement, table, True, n_cases) > 0
    n_first = n_second = 0.0
    # A level that is evenly divided goes the way of most cases in which both are known.
    majority = agreement.total[2] - cells[0, 2] > agreement.total[1] - cells[0, 1]
    for slot in table.present:
        tied = cells[slot, 1] == cells[slot, 2]
        table.group[slot] = majority if tied else cells[slot, 2] > cells[slot, 1]
        n_second += cells[slot, 0] * (slot > 0 and table.group[slot] == 1)
        n_first += cells[slot, 0] * (slot > 0 and table.group[slot] == 0)
    return min(n_first, n_second) >= 2


@inner
def _rank(
    splitter: Splitter, rows: np.ndarray, others: np.ndarray, j: int, best: np.ndarray
) -> None:
    """Keep the predictors that agree more often than sending every case the commoner way."""
    codes, total = splitter.codes, splitter.statistic.total
    weight, majority, n_kept = total[1] + total[2], int(total[2] > total[1]), 0
    for k in others:
        if k == j:
            continue
        n_codes, ordered = codes.starts[k + 1] - codes.starts[k], codes.ordered[k]
        table = tally(splitter.work, splitter.statistic, codes.matrix[k], n_codes, rows)
        if not ordered:
            table = _known_levels(table)
        if len(table.present) < 2 or not _group(splitter, table, ordered):
            continue
        for column in range(3):
            table.cells[0, column] = 0.0  # a missing value agrees with nothing
        sum_groups(table, 2)
        same = table.grouped[0, 1] + table.grouped[1, 2]
        opposite = table.grouped[0, 2] + table.grouped[1, 1]
        agreement, place = max(same, opposite) / weight, n_kept
        while place > 0 and agreement > best[place - 1].agreement + TIE:
            place -= 1
        if place == len(best) or agreement <= total[1 + majority] / weight + TIE:
            continue
        n_kept = min(n_kept + 1, len(best))
        for later in range(n_kept - 1, place, -1):
            best[later] = best[later - 1]
        record_split(splitter, table, rows, k)
        # A nominal split's branches are numbered from that of its first level.
        first_group = table.group[table.present[np.int64(has_missing(table))]]
        best[place].predictor, best[place].agreement = k, agreement
        best[place].reversed = (opposite > same) != (first_group == 1)


@inner
def use_surrogates(
    surrogates: Surrogates | None, sapling: Sapling, node: int, j: int, predictors: np.ndarray
) -> None:
    """Find the surrogates of the split in `sapling.branch`, and place the rows that lack j."""
    if surrogates is None:
        return
    if surrogates.found.shape[1] == 0:
        return
    splitter, best, span = surrogates.splitter, surrogates.found[node], sapling.spans[node]
    codes, candidates, agreement = splitter.codes, splitter.candidates, splitter.statistic
    rows, column = sapling.rows[span.start : span.stop], codes.matrix[j]
    for i in range(len(rows)):
        row = rows[i]
        agreement.classes[row] = sapling.branch[i]
        agreement.counts[row] = sapling.counts[row] if column[row] else _NEXT_TO_NOTHING
        agreement.weights[row] = surrogates.weights[row] if column[row] else 0.0
    for place in range(len(best)):
        best[place].predictor = -1
    prepare(agreement, rows)
    _rank(splitter, rows, predictors, j, best)

    n_kept = 0
    while n_kept < len(best) and best[n_kept].predictor >= 0:
        kept, k = best[n_kept], best[n_kept].predictor
        kept.cut, kept.levels_start = candidates.cuts[candidates.starts[k]], -1
        if not codes.ordered[k]:
            kept.levels_start = sapling.used[1]
            for at in range(candidates.starts[k] + 1, candidates.starts[k + 1]):
                sapling.level_branch[sapling.used[1]] = candidates.branches[at]
                sapling.used[1] += 1
        n_kept += 1
    for i in range(len(rows)):
        for place in range(0 if column[rows[i]] else n_kept):
            k = best[place].predictor
            value = codes.highest[codes.starts[k] + codes.matrix[k, rows[i]]]
            branch = branch_by(best[place], sapling.level_branch, value)
            if branch != ABSENT:
                sapling.branch[i] = branch
                break
