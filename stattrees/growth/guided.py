"""Growing one significance tree, level by level, under the analyst's hand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import kernel
from stattrees.growth.judge import EVIDENCE, Significance, record_test
from stattrees.growth.sapling import (
    STUCK,
    Sapling,
    add_children,
    assign_branches,
    child_for,
    split_node,
)
from stattrees.growth.splitter import Candidates, Splitter, weigh_predictors
from stattrees.growth.stopping import Limits, Stop, stop_at
from stattrees.growth.tally import Tally, tally
from stattrees.inputs.codes import Codes
from stattrees.inputs.errors import InputError
from stattrees.inputs.forcing import Given, Order, apply_split
from stattrees.inputs.sample import Sample
from stattrees.stats.statistic import prepare

_NO_VARIATION = -2


@kernel
def _weigh(splitter: Splitter, rows: np.ndarray, n_cases: float, predictors: np.ndarray) -> int:
    if not prepare(splitter.statistic, rows):
        return _NO_VARIATION
    return weigh_predictors(splitter, rows, n_cases, predictors)


@kernel
def _split(sapling: Sapling, codes: Codes, candidates: Candidates, node: int, j: int) -> None:
    assign_branches(sapling, codes, candidates, node, j)
    split_node(sapling, codes, candidates, node, j)


@kernel
def _split_as_given(
    sapling: Sapling,
    work: Tally,
    statistic: Any,
    judge: Significance,
    node: int,
    j: int,
    found: np.ndarray,
    cuts: np.ndarray,
    branches: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Test and make the split in `sapling.branch`, whose entries `positions` numbers."""
    span = sapling.spans[node]
    prepare(statistic, sapling.rows[span.start : span.stop])
    table = tally(work, statistic, sapling.branch, found[0].n_branches, positions)
    for slot in table.present:
        table.group[slot] = slot
    record_test(judge, statistic, table, found[0])
    add_children(sapling, node, j, found[0], cuts, branches)


def _wildcards(order: Order) -> list[bool]:
    return [step is ... for step in order.path]


class Decision(NamedTuple):
    """What happened at one node."""

    stop: Stop
    candidates: Candidates | None = None
    evidence: np.ndarray | None = None  # of the split made
    forced: bool = False


@dataclass
class GuidedGrowth:
    """Breadth-first growth that keeps every node's candidates."""

    sample: Sample
    splitter: Splitter
    limits: Limits
    alpha: float
    orders: Sequence[Order] = ()
    symmetric: bool = False
    decisions: list[Decision] = field(default_factory=list)

    def grow(self) -> Sapling:
        counts = self.sample.counts
        self.sapling = Sapling.of(np.flatnonzero(counts).astype(np.uint32), counts)
        self.predictors = self.sample.usable
        # The orders whose path has led to each node so far.
        self.pending: dict[int, list[Order]] = {0: list(self.orders)}
        self.unreached = {order.path for order in self.orders}
        while level := range(len(self.decisions), self.sapling.used[0]):
            self._grow_level(level)
        if self.unreached:
            raise InputError(
                f"force has the path {next(iter(self.unreached))!r}, which leads to no node. "
                "Force the splits above it too, or print the tree without it to see its branches."
            )
        return self.sapling

    def _grow_level(self, level: range) -> None:
        orders = {node: self._order_at(node) for node in level}
        weighed = {node: self._weigh(node, orders[node]) for node in level}
        shared = None
        if self.symmetric:
            shared = self._shared([weighed[node][1] for node in level if orders[node] is None])
        for node in level:
            winner, decision = weighed[node]
            if (order := orders[node]) is not None:
                decision = self._obey(node, order, decision)
            elif decision.candidates is not None and winner >= 0:
                decision = self._decide(node, winner, shared, decision.candidates)
            self.decisions.append(decision)
            self._hand_down_orders(node)

    def _weigh(self, node: int, order: Order | None) -> tuple[int, Decision]:
        """The best predictor, or -1, and how things stand if the node is not split."""
        n_cases = float(self.sapling.nodes[node]["n"])
        if order is None:
            if stop := stop_at(self.limits, n_cases, self.sapling.spans[node]["depth"]):
                return -1, Decision(stop)
        elif order.predictor is None:
            return -1, Decision(Stop.BY_HAND)
        winner = _weigh(self.splitter, self.sapling.rows_of(node), n_cases, self.predictors)
        if winner == _NO_VARIATION:
            return -1, Decision(Stop.NO_VARIATION)
        candidates = self.splitter.candidates.copy()
        if winner >= 0:
            return winner, Decision(Stop.NOT_SIGNIFICANT, candidates)
        varies = (candidates.evidence["n_categories"] > 1).any()
        return -1, Decision(Stop.SMALL_BRANCHES if varies else Stop.NO_PREDICTOR, candidates)

    def _log_p(self, candidates: Candidates) -> np.ndarray:
        """Each predictor's capped log p-value; infinite if it cannot split."""
        evidence = candidates.evidence
        return np.where(evidence["n_branches"] > 1, evidence["log_p_adjusted"].clip(max=0), np.inf)

    def _shared(self, decisions: list[Decision]) -> int | None:
        """Of the predictors significant somewhere in the level, the best by Fisher's method."""
        log_p = np.array([self._log_p(d.candidates) for d in decisions if d.candidates])
        if not (log_p <= math.log(self.alpha)).any():
            return None
        eligible = (log_p <= math.log(self.alpha)).any(axis=0)
        return int(np.where(eligible, log_p.clip(max=0).sum(axis=0), np.inf).argmin())

    def _decide(
        self, node: int, winner: int, shared: int | None, candidates: Candidates
    ) -> Decision:
        significant = self._log_p(candidates) <= math.log(self.alpha)
        j = winner if shared is None else shared
        if significant[j]:
            return self._split(node, j, candidates, forced=False)
        return Decision(Stop.SYMMETRY if significant[winner] else Stop.NOT_SIGNIFICANT, candidates)

    def _split(self, node: int, j: int, candidates: Candidates, forced: bool) -> Decision:
        self.sapling = self.sapling.with_room_for(len(candidates.branches[candidates.part(j)]) + 1)
        _split(self.sapling, self.splitter.codes, candidates, node, j)
        return Decision(Stop.NONE, candidates, candidates.evidence[j], forced)

    def _obey(self, node: int, order: Order, unsplit: Decision) -> Decision:
        j, candidates = order.predictor, unsplit.candidates
        if j is None:
            return unsplit
        if order.split is not None:
            values = self.sample.values(j)[self.sapling.rows_of(node)]
            if given := apply_split(order.split, self.sample.schema.predictors[j], values):
                return Decision(Stop.NONE, candidates, self._split_as_given(node, j, given), True)
        elif candidates is not None and candidates.evidence[j]["n_branches"] > 1:
            return self._split(node, j, candidates, forced=True)
        if ... in order.path:
            return unsplit if candidates is None else Decision(Stop.CANNOT_FORCE, candidates)
        if order.split is not None:
            raise InputError(
                f"{order.split} leaves a branch without cases at the path {order.path!r}. Give a "
                "split that has cases on every side."
            )
        cause = (
            "the outcome does not vary there"
            if candidates is None
            else f"no grouping of it leaves {self.limits.min_leaf:g} cases in each branch"
        )
        raise InputError(
            f"{self.sample.schema.predictors[j].name!r} cannot be forced at the path "
            f"{order.path!r}: {cause}. Give the split in full with Split, or force another."
        )

    def _split_as_given(self, node: int, j: int, given: Given) -> np.ndarray:
        self.sapling = self.sapling.with_room_for(given.n_branches + len(given.branches))
        self.sapling.branch[: len(given.branch)] = given.branch
        found = np.zeros(1, EVIDENCE)
        found["n_branches"], found["missing_branch"] = given.n_branches, given.missing_branch
        parts = self.splitter.work, self.splitter.statistic, self.splitter.judge
        positions = np.arange(len(given.branch), dtype=np.uint32)
        _split_as_given(self.sapling, *parts, node, j, found, given.cuts, given.branches, positions)
        return found[0]

    def _order_at(self, node: int) -> Order | None:
        depth = self.sapling.spans[node]["depth"]
        here = [order for order in self.pending.get(node, ()) if len(order.path) == depth]
        self.unreached -= {order.path for order in here}
        if len(here) > 1 and _wildcards(here[0]) == _wildcards(here[1]):
            raise InputError(
                f"The paths {here[0].path!r} and {here[1].path!r} in force lead to the same node. "
                "Keep one of them."
            )
        return here[0] if here else None

    def _hand_down_orders(self, node: int) -> None:
        parent, depth = self.sapling.nodes[node], self.sapling.spans[node]["depth"]
        children = range(parent["first_child"], parent["first_child"] + parent["n_children"])
        for order in self.pending.pop(node, ()):
            if len(order.path) > depth and children:
                step = order.path[depth]
                for child in children if step is ... else [self._child_for(node, step)]:
                    self.pending.setdefault(child, []).append(order)

    def _child_for(self, node: int, step: Any) -> int:
        predictor = self.sample.schema.predictors[self.sapling.nodes[node]["predictor"]]
        try:
            value = predictor.value_of(step)
        except InputError as error:
            raise InputError(
                f"A path in force has the step {step!r} at a node that splits on "
                f"{predictor.name!r}. Force that split too, or change the path. {error}"
            ) from None
        nodes = self.sapling.nodes.view(np.recarray)
        if math.isnan(value) and nodes[node].missing_branch < 0:
            return STUCK
        return child_for(nodes, self.sapling.level_branch, node, value)
