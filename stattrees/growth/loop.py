"""The compiled driver: grows a whole tree, depth first, keeping only the winners' evidence."""

from typing import NamedTuple

import numpy as np

from stattrees.compiled import inner
from stattrees.growth.chance import advance, below
from stattrees.growth.sapling import Sapling, split_node
from stattrees.growth.splitter import Splitter, weigh_predictors
from stattrees.growth.stopping import Limits, Stop, stop_at
from stattrees.stats.statistic import prepare

# What is kept of each node's decision.
NOTE = np.dtype([("statistic", "f4"), ("log_p", "f4"), ("df", "u2"), ("stop", "u1")], align=True)


class Plan(NamedTuple):
    limits: Limits
    log_alpha: float
    usable: np.ndarray  # the predictors
    n_tried: int  # drawn at random in each node, unless that is all of them
    shuffled: np.ndarray  # workspace
    waiting: np.ndarray  # workspace: the nodes still to be decided
    notes: np.ndarray

    @classmethod
    def of(
        cls, limits: Limits, log_alpha: float, usable: np.ndarray, n_tried: int, n_nodes: int
    ) -> "Plan":
        workspace = usable.copy(), np.empty(n_nodes, np.int64), np.zeros(n_nodes, NOTE)
        return cls(limits, log_alpha, usable, n_tried, *workspace)


@inner
def _best_of_a_draw(
    splitter: Splitter, plan: Plan, rows: np.ndarray, n_cases: float, state: np.uint64
) -> tuple[int, np.uint64]:
    """The best of `n_tried` predictors. If none of them can split, more are drawn."""
    predictors, winner, start = plan.shuffled, -1, 0
    while winner < 0 and start < len(predictors):
        stop = min(start + plan.n_tried, len(predictors))
        if state:
            for k in range(start, stop):
                state = advance(state)
                other = k + np.int64(below(state, len(predictors) - k))
                predictors[k], predictors[other] = predictors[other], predictors[k]
        winner, start = weigh_predictors(splitter, rows, n_cases, predictors[start:stop]), stop
    return winner, state


@inner
def grow(sapling: Sapling, splitter: Splitter, plan: Plan, state: np.uint64) -> bool:
    """Grow from the root. False if the sapling ran out of room, and must be grown again.

    With a generator's state of 0, predictors are tried in their order.
    """
    for k in range(len(plan.usable)):
        plan.shuffled[k] = plan.usable[k]
    plan.waiting[0], n_waiting = 0, 1
    while n_waiting:
        n_waiting -= 1
        node = plan.waiting[n_waiting]
        span, note, n_cases = sapling.spans[node], plan.notes[node], sapling.nodes[node].n
        rows = sapling.rows[span.start : span.stop]
        note.statistic = note.log_p = note.df = 0
        note.stop = stop_at(plan.limits, n_cases, span.depth).value
        if note.stop:
            continue
        if not prepare(splitter.statistic, rows):
            note.stop = Stop.NO_VARIATION.value
            continue
        j, state = _best_of_a_draw(splitter, plan, rows, n_cases, state)
        if j < 0:
            note.stop = Stop.SMALL_BRANCHES.value
            continue
        found = splitter.candidates.evidence[j]
        if min(found.log_p_adjusted, 0.0) > plan.log_alpha:
            note.stop = Stop.NOT_SIGNIFICANT.value
            continue
        n_levels = (
            0
            if splitter.codes.ordered[j]
            else splitter.codes.starts[j + 1] - splitter.codes.starts[j]
        )
        if sapling.used[1] + n_levels > len(sapling.level_branch):
            return False
        note.statistic, note.df, note.log_p = found.statistic, found.df, found.log_p_adjusted
        split_node(sapling, splitter.codes, splitter.candidates, node, j)
        for branch in range(found.n_branches):
            plan.waiting[n_waiting] = sapling.used[0] - 1 - branch
            n_waiting += 1
    return True
