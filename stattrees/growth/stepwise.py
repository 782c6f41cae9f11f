"""Growing one tree with the compiled loop, and keeping the candidates of its upper nodes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from stattrees.compiled import kernel
from stattrees.growth.loop import Plan, grow
from stattrees.growth.sapling import Sapling, replant
from stattrees.growth.splitter import Candidates, Splitter
from stattrees.growth.stopping import Limits, Stop
from stattrees.growth.surrogates import Surrogates

# Candidates are kept for the first nodes only, since a full tree has about as many as it has rows.
MAX_NODES_WITH_CANDIDATES, _MAX_CANDIDATES = 511, 200_000
# Python gets control back this often, so that Ctrl-C works.
_STEPS_AT_A_TIME = 2000
WEIGHED = (Stop.NONE, Stop.SMALL_GAIN, Stop.NOT_SIGNIFICANT)


@kernel
def _grow(
    sapling: Sapling,
    splitter: Splitter,
    plan: Plan,
    surrogates: Surrogates | None,
    n_waiting: int,
    n_steps: int,
) -> int:
    return grow(sapling, splitter, plan, surrogates, np.uint64(0), n_waiting, n_steps)


@kernel
def _replant(sapling: Sapling) -> None:
    replant(sapling)


def n_with_candidates(plan: Plan) -> int:
    return min(MAX_NODES_WITH_CANDIDATES, max(_MAX_CANDIDATES // plan.n_tried, 15))


class Grown(NamedTuple):
    """Views of a grower's workspace, valid until it grows its next tree."""

    sapling: Sapling
    notes: np.ndarray
    candidates: dict[int, Candidates]
    surrogates: np.ndarray | None

    def parts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The nodes, a copy of `level_branch`, and the notes."""
        n_nodes, n_levels = self.sapling.used
        return self.sapling.nodes[:n_nodes], self.sapling.level_branch[:n_levels].copy(), self.notes


@dataclass
class Grower:
    """Grows trees again and again in one workspace, on the rows whose count is not zero."""

    sapling: Sapling
    splitter: Splitter
    plan: Plan
    surrogates: Surrogates | None

    @classmethod
    def of(
        cls,
        splitter: Splitter,
        usable: np.ndarray,
        limits: Limits,
        threshold: float = np.inf,
        n_surrogates: int | None = None,
    ) -> "Grower":
        """The statistic's own `counts` and `weights` say which rows count, and for how much."""
        counts = splitter.statistic.counts
        n_nodes = 2 * len(counts) + 1
        sapling = Sapling.of(np.empty(len(counts), np.uint32), counts, n_nodes)
        n_splits, n_tried = 1 + (n_surrogates or 0), max(len(usable), 1)
        plan = Plan.of(limits, threshold, usable, n_tried, splitter.codes, n_nodes, n_splits)
        surrogates = None
        if n_surrogates is not None:
            surrogates = Surrogates.of(splitter, splitter.statistic.weights, n_nodes, n_surrogates)
        return cls(sapling, splitter, plan, surrogates)

    def replant(self) -> None:
        _replant(self.sapling)

    def step(self, n_waiting: int, n_steps: int, surrogates: Surrogates | None) -> int:
        sapling, needed = self.sapling, self.sapling.used[1] + self.plan.most_levels
        if needed > len(sapling.level_branch):
            self.sapling = sapling._replace(
                level_branch=np.resize(sapling.level_branch, 4 * needed)
            )
        return _grow(self.sapling, self.splitter, self.plan, surrogates, n_waiting, n_steps)

    def grow(self, keep_candidates: bool = False, find_surrogates: bool = True) -> Grown:
        surrogates, plan = self.surrogates, self.plan
        if surrogates is not None and not find_surrogates:
            surrogates = surrogates._replace(found=surrogates.found[:, :0].copy())
        self.replant()
        candidates, node = {}, 0
        n_kept = n_with_candidates(plan)
        while keep_candidates and node < min(n_kept, self.sapling.used[0]):
            plan.waiting[0] = node
            self.step(1, 1, surrogates)
            if plan.notes["stop"][node] in WEIGHED:
                candidates[node] = self.splitter.candidates.copy()
            node += 1
        n_waiting = int(self.sapling.used[0]) - node
        plan.waiting[:n_waiting] = np.arange(node, node + n_waiting)
        while n_waiting:
            n_waiting = self.step(n_waiting, _STEPS_AT_A_TIME, surrogates)
        found = None if surrogates is None else surrogates.found
        return Grown(self.sapling, plan.notes, candidates, found)
