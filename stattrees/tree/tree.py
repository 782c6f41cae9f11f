"""The structure of a fitted tree, with the evidence at each node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stattrees.growth.guided import Decision
from stattrees.growth.judge import EVIDENCE
from stattrees.growth.sapling import LEAF, Sapling
from stattrees.growth.splitter import Candidates
from stattrees.growth.stopping import Stop
from stattrees.inputs.errors import InputError
from stattrees.inputs.schema import Schema


def breadth_first(nodes: np.ndarray) -> list[np.ndarray]:
    """The nodes at each depth, however they are numbered, so long as siblings are neighbours."""
    levels = [np.zeros(1, np.intp)]
    while (n_children := nodes["n_children"][levels[-1]].astype(np.intp)).any():
        shift = nodes["first_child"][levels[-1]] - (n_children.cumsum() - n_children)
        levels.append(np.repeat(shift, n_children) + np.arange(n_children.sum()))
    return levels


@dataclass(frozen=True, eq=False)
class Tree:
    """Nodes are numbered breadth-first from 0. See `growth.sapling.NODE` for their layout."""

    schema: Schema
    nodes: np.ndarray
    level_branch: np.ndarray
    evidence: np.ndarray  # per node: the `EVIDENCE` of its split
    forced: np.ndarray
    stop: np.ndarray  # per node: a `Stop`
    candidates: dict[int, Candidates]  # of the nodes where predictors were weighed
    # How a missing value is routed, where `missing_branch` is not the whole story: "surrogate",
    # "impute" or "fractional". Rules then speak of known values only.
    missing: str | None = None
    surrogates: np.ndarray | None = None  # per node: `SURROGATE`s, best first
    shares: np.ndarray | None = None  # per node: how much of a fractional case its parent sends it

    @classmethod
    def of(cls, schema: Schema, sapling: Sapling, decisions: Sequence[Decision]) -> "Tree":
        evidence = np.zeros(len(decisions), EVIDENCE)
        for node, decision in enumerate(decisions):
            if decision.evidence is not None:
                evidence[node] = decision.evidence
        return cls(
            schema,
            sapling.nodes[: sapling.used[0]].copy(),
            sapling.level_branch[: sapling.used[1]].copy(),
            evidence,
            np.array([decision.forced for decision in decisions]),
            np.array([decision.stop for decision in decisions], np.uint8),
            {node: d.candidates for node, d in enumerate(decisions) if d.candidates is not None},
        )

    @classmethod
    def of_notes(
        cls, schema: Schema, nodes: np.ndarray, level_branch: np.ndarray, notes: np.ndarray
    ) -> tuple["Tree", np.ndarray]:
        """A tree that `growth.loop` grew depth first, and the old number of each of its nodes."""
        order = np.concatenate(breadth_first(nodes))
        nodes, notes = nodes[order], notes[order]
        nodes["first_child"] = np.argsort(order)[nodes["first_child"]]
        evidence = np.zeros(len(nodes), EVIDENCE)
        evidence["statistic"], evidence["df"] = notes["statistic"], notes["df"]
        evidence["log_p_search"] = evidence["log_p_adjusted"] = notes["log_p"]
        evidence["df2"] = evidence["log_p_raw"] = evidence["log_p_global"] = np.nan
        evidence["n_categories"] = evidence["n_branches"] = nodes["n_children"]
        evidence["missing_branch"] = nodes["missing_branch"]
        forced, stop = np.zeros(len(nodes), bool), notes["stop"].copy()
        return cls(schema, nodes, level_branch, evidence, forced, stop, {}), order

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.nodes["predictor"] == LEAF

    @cached_property
    def leaves(self) -> np.ndarray:
        return np.flatnonzero(self.is_leaf)

    @cached_property
    def parent(self) -> np.ndarray:
        """-1 for the root."""
        return np.append(-1, np.repeat(np.arange(len(self)), self.nodes["n_children"]))

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes at each depth."""
        levels, n_children = [slice(0, 1)], self.nodes["n_children"]
        while width := int(n_children[levels[-1]].sum()):
            levels.append(slice(levels[-1].stop, levels[-1].stop + width))
        return levels

    @cached_property
    def depth(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.levels)), [s.stop - s.start for s in self.levels])

    @cached_property
    def predictors_used(self) -> np.ndarray:
        used = self.nodes["predictor"]
        if self.surrogates is not None:
            used = np.append(used, self.surrogates["predictor"][~self.is_leaf])
        return np.unique(used[used >= 0])

    def children(self, node: int) -> range:
        first = int(self.nodes["first_child"][node])
        return range(first, first + int(self.nodes["n_children"][node]))

    def depth_first(self, node: int = 0) -> Iterator[int]:
        """A node and all below it, in reading order."""
        waiting = [node]
        while waiting:
            yield (node := waiting.pop())
            waiting.extend(reversed(self.children(node)))

    def summed_up(self, at_leaves: np.ndarray) -> np.ndarray:
        """Per node, the sum over the leaves below it. The input is zero at other nodes."""
        sums = at_leaves.copy()
        for level in self.levels[:0:-1]:
            np.add.at(sums, self.parent[level], sums[level].copy())
        return sums

    def check_node(self, node: Any) -> int:
        is_whole = isinstance(node, int | np.integer) and not isinstance(node, bool)
        if not is_whole or not 0 <= node < len(self):
            raise InputError(f"There is no node {node!r}. Give a number from 0 to {len(self) - 1}.")
        return int(node)

    def cut_back(self, new_leaves: Any, reason: Stop) -> tuple["Tree", np.ndarray]:
        """The tree with the given nodes as leaves, and the old number of each node it keeps."""
        cut = np.zeros(len(self), bool)
        cut[new_leaves] = True
        cut &= ~self.is_leaf
        stays = np.ones(len(self), bool)
        for level in self.levels[1:]:
            stays[level] = stays[self.parent[level]] & ~cut[self.parent[level]]
        kept, number = np.flatnonzero(stays), np.cumsum(stays) - 1
        nodes, cut = self.nodes[kept], cut[kept]
        nodes["first_child"] = number[nodes["first_child"]]
        for name, value in [("predictor", LEAF), ("n_children", 0), ("levels_start", -1)]:
            nodes[name][cut] = value
        tree = Tree(
            self.schema,
            nodes,
            self.level_branch,
            self.evidence[kept],
            self.forced[kept] & ~cut,
            np.where(cut, reason, self.stop[kept]).astype(np.uint8),
            {int(number[node]): found for node, found in self.candidates.items() if stays[node]},
            self.missing,
            None if self.surrogates is None else self.surrogates[kept],
            None if self.shares is None else self.shares[kept],
        )
        return tree, kept
