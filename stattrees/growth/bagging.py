"""Growing the trees of a forest, each on its own draw of the cases."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import inner, kernel
from stattrees.growth.binary import Binary
from stattrees.growth.chance import draw_cases, scramble
from stattrees.growth.design_draw import DesignDraw
from stattrees.growth.life_leaves import LifeTarget
from stattrees.growth.loop import Plan, grow
from stattrees.growth.quick_judge import QuickSignificance
from stattrees.growth.sapling import LEAF, Sapling, replant
from stattrees.growth.splitter import Candidates, Cut, Splitter
from stattrees.growth.stopping import Limits
from stattrees.growth.tally import Tally
from stattrees.inputs.codes import Codes
from stattrees.stats import survey
from stattrees.stats.chi_square import ChiSquare
from stattrees.stats.f_test import FTest
from stattrees.stats.log_rank import LogRank
from stattrees.stats.weighted_scores import weighted_statistic

# The cases of a leaf that share a class, or a time and status (see `canonical`).
ENTRY = np.dtype([("outcome", "u4"), ("count", "f4")])
# A leaf's mean and sum of squares, or its risk and entries.
SUMMARY = np.dtype([("value", "f8"), ("squares", "f8"), ("start", "u4"), ("stop", "u4")])

CLASSES, NUMBERS, SURVIVAL = range(3)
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


class Target(NamedTuple):
    """The outcome of the distinct rows, in the same types whatever its kind."""

    kind: int
    ranks: np.ndarray
    values: np.ndarray  # numbers, or times
    risk_weights: np.ndarray  # per distinct time: what a unit of hazard then adds to the risk
    weights: np.ndarray  # of a case of each row; empty without a survey design


@kernel
def _draw(draw: Draw, seed: np.uint64, counts: np.ndarray) -> None:
    draw_cases(seed, draw.row_of_case, draw.size, draw.replace, counts)


@inner
def _note_mean(summary: Any, rows: np.ndarray, n: float, counts: np.ndarray, y: np.ndarray) -> None:
    origin, total, squares = y[rows[0]], 0.0, 0.0
    for row in rows:
        total += counts[row] * (y[row] - origin)
        squares += counts[row] * (y[row] - origin) ** 2
    summary.value, summary.squares = origin + total / n, max(squares - total**2 / n, 0.0)


@inner
def _risk(entries: np.ndarray, n: float, risk_weights: np.ndarray) -> float:
    """The Nelson-Aalen hazard, weighted over time. At a tie, censoring has the earlier entry."""
    risk, at_risk, left = 0.0, n, n
    previous = np.uint32(0)
    for k in range(len(entries)):
        time, count = entries[k].outcome >> 1, np.float64(entries[k].count)
        at_risk = at_risk if time == previous else left
        risk += (entries[k].outcome & 1) * count / at_risk * risk_weights[time]
        left, previous = left - count, time
    return risk


@inner
def _reweigh(rows: np.ndarray, n: float, counts: np.ndarray, weights: np.ndarray) -> None:
    """Share a leaf's n cases among its rows by weight.

    The shares are whole multiples of a step that an entry can hold, so that they still add up to
    exactly n, and nobody is left at risk by rounding.
    """
    total = running = given = 0.0
    for row in rows:
        total += counts[row] * weights[row]
    step = 2.0 ** min(math.ceil(math.log2(n)) - 24, 0)
    for row in rows:
        running += counts[row] * weights[row]
        counts[row] = np.rint(running / total * n / step) * step - given
        given += counts[row]


@inner
def _summarise(sapling: Sapling, target: Target, summaries: np.ndarray, entries: np.ndarray) -> int:
    """Describe each leaf, and return the number of entries."""
    n_entries = 0
    for node in range(sapling.used[0]):
        summary, span, n = summaries[node], sapling.spans[node], sapling.nodes[node].n
        rows, start = sapling.rows[span.start : span.stop], n_entries
        summary.value = summary.squares = 0.0
        is_leaf = sapling.nodes[node].predictor == LEAF
        if is_leaf and len(target.weights):
            _reweigh(rows, n, sapling.counts, target.weights)
        if not is_leaf:
            pass
        elif target.kind == NUMBERS:
            _note_mean(summary, rows, n, sapling.counts, target.values)
        else:
            previous, count = -1, 0.0
            for row in rows:
                if sapling.counts[row] == 0:
                    continue
                is_new = target.ranks[row] != previous
                n_entries += is_new
                previous, count = target.ranks[row], count * (not is_new) + sapling.counts[row]
                entries[n_entries - 1].outcome, entries[n_entries - 1].count = previous, count
            if target.kind == SURVIVAL:
                summary.value = _risk(entries[start:n_entries], n, target.risk_weights)
        summary.start, summary.stop = start, n_entries
    return n_entries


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
    return _summarise(sapling, target, summaries, entries)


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
        statistic, n_codes = self._statistic(counts), int(np.diff(self.codes.starts).max())
        width, slack = statistic.width, _CUT_SLACK * self.random_cuts
        return Splitter(
            self.codes,
            statistic,
            Binary.of(self.limits.min_leaf, n_codes, n_codes + 1, width, _MAX_SUBSET_LEVELS, slack),
            QuickSignificance(),
            Cut.BETWEEN_BINS.value,
            Tally.of(len(counts), n_codes, 2, width),
            Candidates.of(self.codes, two_way=True),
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
