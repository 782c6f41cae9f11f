"""The compiled driver: grows a whole tree, depth first, keeping only the winners' evidence."""

from typing import NamedTuple

import numpy as np

from stattrees.compiled import inner
from stattrees.growth.chance import advance, below
from stattrees.growth.sapling import Sapling, assign_branches, split_node
from stattrees.growth.splitter import Splitter, weigh_predictors
from stattrees.growth.stopping import Limits, Stop, stop_at
from stattrees.growth.surrogates import Surrogates, use_surrogates
from stattrees.inputs.codes import Codes
from stattrees.stats.statistic import prepare

# What is kept of each node's decision.
NOTE = np.dtype([("statistic", "f8"), ("log_p", "f4"), ("df", "u2"), ("stop", "u1")], align=True)


class Plan(NamedTuple):
    limits: Limits
    threshold: float  # the largest `log_p_adjusted` that makes a split
    usable: np.ndarray  # the predictors, which drawing shuffles
    n_tried: int
    most_levels: int  # that one split can add to `level_branch`
    waiting: np.ndarray  # the nodes still to be decided
    notes: np.ndarray
    exempt_from: float  # nodes with so many cases split whatever the threshold

    @classmethod
    def of(
        cls,
        limits: Limits,
        threshold: float,
        usable: np.ndarray,
        n_tried: int,
        codes: Codes,
        n_nodes: int,
        splits_per_node: int = 1,
    ) -> "Plan":
        most_levels = splits_per_node * int(np.diff(codes.starts)[~codes.ordered].max(initial=0))
        workspace = np.zeros(n_nodes, np.int64), np.zeros(n_nodes, NOTE)
        return cls(limits, threshold, usable.copy(), n_tried, most_levels, *workspace, np.inf)


@inner
def _best_of_a_draw(
    splitter: Splitter, plan: Plan, rows: np.ndarray, n_cases: float, state: np.uint64
) -> tuple[int, np.uint64]:
    """The best of `n_tried` predictors. If none of them can split, more are drawn."""
    predictors, winner, start = plan.usable, -1, 0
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
def grow(
    sapling: Sapling,
    splitter: Splitter,
    plan: Plan,
    surrogates: Surrogates | None,
    state: np.uint64,
    n_waiting: int,
    n_steps: int,
) -> int:
    """Decide the first nodes in `plan.waiting` and their descendants, and return how many remain.

    It stops after `n_steps` nodes, or when `level_branch` needs more room. With a generator's
    state of 0, predictors are tried in their order.
    """
    for _ in range(n_steps):
        if n_waiting == 0 or sapling.used[1] + plan.most_levels > len(sapling.level_branch):
            break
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
        if found.log_p_adjusted > plan.threshold and n_cases < plan.exempt_from:
            note.stop = Stop.NOT_SIGNIFICANT.value if found.df else Stop.SMALL_GAIN.value
            continue
        note.statistic, note.df, note.log_p = found.statistic, found.df, found.log_p_adjusted
        assign_branches(sapling, splitter.codes, splitter.candidates, node, j)
        use_surrogates(surrogates, sapling, node, j, plan.usable)
        split_node(sapling, splitter.codes, splitter.candidates, node, j)
        for branch in range(found.n_branches):
            plan.waiting[n_waiting] = sapling.used[0] - 1 - branch
            n_waiting += 1
    return n_waiting
