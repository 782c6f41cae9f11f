"""A tree being grown, and the partition step that adds children to it."""

import math
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import inline, inner, vectorised
from stattrees.growth.splitter import Candidates
from stattrees.inputs.codes import Codes
from stattrees.inputs.schema import UNSEEN

LEAF = -1

# A node's children are consecutive. Those of an ordered split each carry their upper bound.
# A nominal split has a stretch of `level_branch`, which gives each level's branch.
NODE = np.dtype(
    [
        ("upper", "f8"),
        ("n", "f8"),
        ("predictor", "i4"),  # or LEAF
        ("first_child", "i4"),
        ("levels_start", "i4"),  # -1 unless the split is nominal
        ("n_children", "i2"),
        ("missing_branch", "i2"),  # -1 if the node had no missing values
    ],
    align=True,
)
STUCK = -1  # the child for a level that a node did not see
SPAN = np.dtype([("start", "i8"), ("stop", "i8"), ("depth", "i8")])


@inline
def largest_child(nodes: np.ndarray, node: int) -> int:
    largest = first = nodes[node].first_child
    for child in range(first + 1, first + nodes[node].n_children):
        if nodes[child].n > nodes[largest].n:
            largest = child
    return largest


@inline
def child_for(nodes: np.ndarray, level_branch: np.ndarray, node: int, value: float) -> int:
    """Where a value goes. Missing values go to the largest child if the node saw none."""
    parent = nodes[node]
    child = parent.first_child
    if math.isnan(value):
        branch = parent.missing_branch
        return child + branch if branch >= 0 else largest_child(nodes, node)
    if value == UNSEEN:
        return STUCK
    if parent.levels_start >= 0:
        branch = level_branch[parent.levels_start + int(value)]
        return child + branch if branch >= 0 else STUCK
    child += value > nodes[np.uint32(child)].upper
    for _ in range(2, parent.n_children):
        child += value > nodes[np.uint32(child)].upper
    return child


class Sapling(NamedTuple):
    nodes: np.ndarray
    level_branch: np.ndarray
    used: np.ndarray  # how much of each of the two is filled
    spans: np.ndarray  # per node: its stretch of `rows`
    rows: np.ndarray  # ascending within each leaf
    counts: np.ndarray  # cases per row of the sample
    branch: np.ndarray  # workspace: the branch of each row of the node being split
    spare: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, counts: np.ndarray, n_nodes: int = 64) -> "Sapling":
        nodes, spans = np.zeros(n_nodes, NODE), np.zeros(n_nodes, SPAN)
        nodes[0] = (np.inf, counts.sum(), LEAF, 0, -1, 0, -1)
        spans[0] = (0, len(rows), 0)
        workspace = np.empty(len(rows), np.uint16), np.empty_like(rows)
        return cls(nodes, np.zeros(0, np.int16), np.array([1, 0]), spans, rows, counts, *workspace)

    def with_room_for(self, n_codes: int) -> "Sapling":
        """Enlarged, if need be, to take one more split into or of so many codes."""

        def enlarged(array: np.ndarray, used: int) -> np.ndarray:
            return array if used + n_codes <= len(array) else np.resize(array, 2 * used + n_codes)

        return self._replace(
            nodes=enlarged(self.nodes, self.used[0]),
            spans=enlarged(self.spans, self.used[0]),
            level_branch=enlarged(self.level_branch, self.used[1]),
        )

    def rows_of(self, node: int) -> np.ndarray:
        return self.rows[self.spans[node]["start"] : self.spans[node]["stop"]]


@inline
def _make_leaf(node: Any, n: float, upper: float) -> None:
    node.n, node.upper, node.predictor, node.first_child, node.n_children = n, upper, LEAF, 0, 0
    node.levels_start = node.missing_branch = -1


@inner
def replant(sapling: Sapling) -> None:
    """Start again from a root that holds the rows whose count is not zero."""
    n_rows, n = np.uint64(0), 0.0
    for row in range(len(sapling.counts)):
        sapling.rows[n_rows] = row
        n_rows, n = n_rows + np.uint64(sapling.counts[row] > 0), n + sapling.counts[row]
    _make_leaf(sapling.nodes[0], n, np.inf)
    sapling.spans[0].stop, sapling.used[0], sapling.used[1] = n_rows, 1, 0


@vectorised
def _n_cases(counts: np.ndarray, rows: np.ndarray) -> float:
    n = 0.0
    for i in range(len(rows)):
        n += counts[rows[i]]
    return n


@inner
def partition(
    all_rows: np.ndarray, span: Any, branch: np.ndarray, spare: np.ndarray, spans: np.ndarray
) -> None:
    """Sort a span of rows by branch, keeping their order within each, and note their `spans`."""
    rows, n_children = all_rows[span.start : span.stop], len(spans)
    if n_children == 2:
        # Writing to both sides and advancing one spares the processor an unpredictable jump.
        n_left = n_right = np.uint64(0)
        for i in range(len(rows)):
            rows[n_left] = spare[n_right] = rows[i]
            n_left, n_right = n_left + np.uint64(branch[i] == 0), n_right + branch[i]
        right = rows[n_left:]
        for i in range(len(right)):
            right[i] = spare[i]
        spans[0].start, spans[1].stop = span.start, span.stop
        spans[0].stop = spans[1].start = span.stop - len(right)
        return
    for b in range(n_children):
        spans[b].stop = 0
    for i in range(len(rows)):
        spare[i] = rows[i]
        spans[branch[i]].stop += 1
    start = span.start
    for b in range(n_children):
        size = spans[b].stop
        spans[b].start = spans[b].stop = start
        start += size
    for i in range(len(rows)):
        all_rows[spans[branch[i]].stop] = spare[i]
        spans[branch[i]].stop += 1


@inner
def add_children(
    sapling: Sapling, node: int, j: int, found: Any, cuts: np.ndarray, branches: np.ndarray
) -> None:
    """Split a node whose rows' branches are in `sapling.branch`.

    An ordered split has `cuts`, ending in infinity. A nominal one has none, and `branches` per
    code instead.
    """
    parent, first_child = sapling.nodes[node], sapling.used[0]
    parent.predictor, parent.first_child = j, first_child
    parent.n_children, parent.missing_branch = found.n_branches, found.missing_branch
    sapling.used[0] += found.n_branches
    if len(cuts) == 0:
        parent.levels_start = sapling.used[1]
        for code in range(1, len(branches)):
            sapling.level_branch[sapling.used[1]] = branches[code]
            sapling.used[1] += 1

    spans = sapling.spans[first_child : first_child + found.n_branches]
    partition(sapling.rows, sapling.spans[node], sapling.branch, sapling.spare, spans)
    for b in range(found.n_branches):
        child, span = sapling.nodes[first_child + b], sapling.spans[first_child + b]
        span.depth = sapling.spans[node].depth + 1
        n = _n_cases(sapling.counts, sapling.rows[span.start : span.stop])
        _make_leaf(child, n, cuts[b] if b < len(cuts) else np.nan)


@inner
def assign_branches(
    sapling: Sapling, codes: Codes, candidates: Candidates, node: int, j: int
) -> None:
    """Fill `sapling.branch` as predictor j's candidate says."""
    column, span = codes.matrix[j], sapling.spans[node]
    rows, at = sapling.rows[span.start : span.stop], candidates.starts[j]
    if not codes.ordered[j]:
        branches = candidates.branches[at:]
        for i in range(len(rows)):
            sapling.branch[i] = branches[column[rows[i]]]
        return
    bound, missing_branch = candidates.branches[at], candidates.evidence[j].missing_branch
    for i in range(len(rows)):
        code = column[rows[i]]
        sapling.branch[i] = np.int64(code > bound) if code else missing_branch
    while candidates.cuts[at] < np.inf and candidates.cuts[at + 1] < np.inf:
        at += 1
        bound = candidates.branches[at]
        for i in range(len(rows)):
            sapling.branch[i] += column[rows[i]] > bound


@inner
def split_node(sapling: Sapling, codes: Codes, candidates: Candidates, node: int, j: int) -> None:
    """Split a node on predictor j's candidate, once its rows have been assigned branches."""
    start, stop = candidates.starts[j], candidates.starts[j + 1]
    cuts, n_bounds = candidates.cuts[start:stop], 0
    while codes.ordered[j] and (n_bounds == 0 or cuts[n_bounds - 1] < np.inf):
        n_bounds += 1
    found, branches = candidates.evidence[j], candidates.branches[start:stop]
    add_children(sapling, node, j, found, cuts[:n_bounds], branches)
