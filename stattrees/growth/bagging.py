"""Growing the trees of a forest, each on its own draw of the cases."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import kernel
from stattrees.growth.chance import draw_cases, scramble
from stattrees.growth.design_draw import DesignDraw
from stattrees.growth.leaf_summaries import CLASSES, ENTRY, NUMBERS, SUMMARY, Target, summarise
from stattrees.growth.life_leaves import LifeTarget
from stattrees.growth.loop import Plan, grow
from stattrees.growth.quick_judge import QuickSignificance
from stattrees.growth.sapling import Sapling, replant
from stattrees.growth.splitter import Cut, Splitter
from stattrees.growth.stopping import Limits
from stattrees.inputs.codes import Codes
from stattrees.stats import survey
from stattrees.stats.chi_square import ChiSquare
from stattrees.stats.f_test import FTest
from stattrees.stats.log_rank import LogRank
from stattrees.stats.weighted_scores import weighted_statistic

# Trying every subset of more levels would take longer than all the rest of a tree.
_MAX_SUBSET_LEVELS = 5
# A random cut is one whose chi-square is within this of the best. Weak evidence then leaves a wide
# choice, which smooths the forest, while a clear step stays where it is.
_CUT_SLACK = 20.0


class Member(NamedTuple):
    """One tree of a forest. Its nodes are in the order in which they were made."""

    nodes: np.ndarray
    level_branch: np.ndarray
    notes: np.ndarray
    summaries: np.ndarray
    entries: np.ndarray


class Draw(NamedTuple):
    row_of_case: np.ndarray
    size: int
    replace: bool

    def counts(self, seed: int) -> np.ndarray:
        """How many cases of each row the tree with this seed is grown on."""
        counts = np.empty(self.row_of_case[-1] + 1)
        _draw(self, np.uint64(seed), counts)
        return counts

    def left_out(self, seed: int) -> np.ndarray:
        each_case = self._replace(row_of_case=np.arange(len(self.row_of_case), dtype=np.uint32))
        rows = self.row_of_case[each_case.counts(seed) == 0]
        return np.bincount(rows, minlength=self.row_of_case[-1] + 1)


@kernel
def _draw(draw: Draw, seed: np.uint64, counts: np.ndarray) -> None:
    draw_cases(seed, draw.row_of_case, draw.size, draw.replace, counts)


@kernel
def _grow_member(
    sapling: Sapling,
    splitter: Splitter,
    plan: Plan,
    draw: Draw | None,
    target: Target,
    summaries: np.ndarray,
    entries: np.ndarray,
    seed: np.uint64,
) -> int:
    """The number of entries, or -1 if the sapling needs more room.

    Without a `draw`, the sapling holds its counts already.
    """
    state = scramble(seed)
    if draw is not None:
        state = draw_cases(seed, draw.row_of_case, draw.size, draw.replace, sapling.counts)
    splitter.search.state[0] = scramble(state)
    replant(sapling)
    plan.waiting[0] = 0
    if grow(sapling, splitter, plan, None, state, 1, len(sapling.nodes)):
        return -1
    return summarise(sapling, target, summaries, entries)


@dataclass
class Bagging:
    """All that a worker needs to grow any of the forest's trees."""

    codes: Codes
    target: Target
    draw: Draw | DesignDraw
    usable: np.ndarray
    n_tried: int
    limits: Limits
    log_alpha: float
    exempt_from: float  # alpha does not stop nodes with so many cases
    random_cuts: bool
    life: LifeTarget | None = None  # with delayed entry or competing risks

    def __sizeof__(self) -> int:
        # Dask sends a large argument once to each worker, and a small one with every task.
        return 1024 + self.codes.matrix.nbytes

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Arrays arrive read-only from other processes, which would compile everything again.
        def writable(value: Any) -> Any:
            if isinstance(value, tuple):
                return type(value)(*map(writable, value))
            return np.array(value) if isinstance(value, np.ndarray) else value

        for field in fields(self):
            setattr(self, field.name, writable(state[field.name]))

    def _statistic(self, counts: np.ndarray) -> Any:
        kind, ranks, values, _, weights = self.target
        if len(weights) and kind == CLASSES:
            return weighted_statistic(survey.CLASSES, counts, weights, label=ranks.astype(np.uint8))
        if len(weights) and kind == NUMBERS:
            return weighted_statistic(survey.MEANS, counts, weights, y=values)
        if len(weights):
            event = (ranks & 1).astype(bool)
            return weighted_statistic(survey.SURVIVAL, counts, weights, y=values, event=event)
        if kind == CLASSES:
            return ChiSquare.of(ranks.astype(np.uint8), int(ranks[-1]) + 1, counts, False)
        if kind == NUMBERS:
            return FTest.of(values, counts, False, False)
        if self.life and (self.life.gray or self.life.timeline.has_entry):
            return self.life.statistic(counts)
        return LogRank.of(values, (ranks & 1).astype(bool), counts, 0)

    def _splitter(self, counts: np.ndarray) -> Splitter:
        parts = self._statistic(counts), QuickSignificance(), Cut.BETWEEN_BINS, self.limits.min_leaf
        slack = _CUT_SLACK * self.random_cuts
        return Splitter.two_way(
            self.codes, *parts, max_subset_levels=_MAX_SUBSET_LEVELS, slack=slack
        )


def grow_members(job: Bagging, seeds: Sequence[int]) -> list[Member]:
    """One tree for each seed, all in the same workspace."""
    n_rows = len(job.target.ranks)
    draw = job.draw if isinstance(job.draw, Draw) else None
    n_nodes = 2 * int(min(n_rows, draw.size // job.limits.min_leaf) if draw else n_rows) + 1
    sapling = Sapling.of(np.empty(n_rows, np.uint32), np.zeros(n_rows), n_nodes)
    splitter = job._splitter(sapling.counts)
    plan = Plan.of(job.limits, job.log_alpha, job.usable, job.n_tried, job.codes, n_nodes)
    plan = plan._replace(exempt_from=job.exempt_from)
    summaries, entries = np.empty(n_nodes, SUMMARY), np.empty(2 * n_rows, ENTRY)
    shared = splitter, plan, draw, job.target, summaries, entries
    members = []
    for seed in map(np.uint64, seeds):
        while True:
            plan.usable[:] = job.usable
            if draw is None:
                sapling.counts[:] = job.draw.counts(int(seed))
            if (n_entries := _grow_member(sapling, *shared, seed)) >= 0:
                break
            room = 4 * len(sapling.level_branch) + 4096
            sapling = sapling._replace(level_branch=np.empty(room, np.int16))
        if job.life:
            n_entries = job.life.summarise(sapling, summaries, entries)
        n_nodes, n_levels = sapling.used
        parts = sapling.nodes[:n_nodes], sapling.level_branch[:n_levels], plan.notes[:n_nodes]
        members.append(Member(*map(_copy, (*parts, summaries[:n_nodes], entries[:n_entries]))))
    return members


def _copy(records: np.ndarray) -> np.ndarray:
    """NumPy copies padded records field by field, which is far slower than copying bytes."""
    return records.view(np.uint8).copy().view(records.dtype)
