"""C4.5's error-based pruning. From the leaves up, a subtree may give way to a leaf, or to its own
largest branch, which is then raised and takes all of the subtree's cases."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from stattrees.compiled import inner, kernel
from stattrees.growth.fractional import EVERY_BRANCH, Pieces, part, share_out
from stattrees.growth.sapling import LEAF, child_for, largest_child
from stattrees.growth.splitter import ABSENT
from stattrees.growth.stopping import Stop
from stattrees.inputs.codes import Codes
from stattrees.inputs.sample import Sample
from stattrees.stats.error_bound import Confidence, estimated_errors
from stattrees.tree.estimates import Reached
from stattrees.tree.tree import Tree, breadth_first

# The simpler tree is preferred unless it is worse by more than this many errors.
_MARGIN = 0.1
_SAME = 1e-11
# Per node: its number in the grown tree, and its weight and estimated errors when last pruned.
_STATE = np.dtype([("origin", "i8"), ("weight", "f8"), ("errors", "f8")])


class _Cases(NamedTuple):
    """The training data, and workspace for dividing them."""

    codes: Codes
    classes: np.ndarray
    weights: np.ndarray  # of one case of each row, with a mean of 1
    fractional: bool
    confidence: Confidence
    class_weights: np.ndarray
    branch: np.ndarray  # per piece
    branch_of_code: np.ndarray
    shares: np.ndarray  # per branch
    ends: np.ndarray  # per branch


@inner
def _as_leaf(cases: _Cases, pieces: Pieces) -> tuple[float, float]:
    """The weight of some pieces, and their estimated errors in one leaf."""
    sums, weight, most = cases.class_weights, 0.0, 0.0
    for k in range(len(sums)):
        sums[k] = 0.0
    for i in range(len(pieces.rows)):
        sums[cases.classes[pieces.rows[i]]] += pieces.counts[i] * cases.weights[pieces.rows[i]]
    for k in range(len(sums)):
        weight, most = weight + sums[k], max(most, sums[k])
    return weight, estimated_errors(weight, weight - most, cases.confidence)


@inner
def _divide(
    cases: _Cases,
    nodes: np.ndarray,
    level_branch: np.ndarray,
    node: int,
    pieces: Pieces,
    divided: Pieces,
) -> int:
    """Share pieces between a node's branches, and return how many those are: 0 for lack of room.

    Each level that the node has not seen gets a new branch, noted in `branch_of_code`.
    """
    parent, codes, branch_of_code = nodes[node], cases.codes, cases.branch_of_code
    column, start = codes.matrix[parent.predictor], codes.starts[parent.predictor]
    n_branches, nominal = np.int64(parent.n_children), parent.levels_start >= 0
    branch_of_code[0] = parent.missing_branch
    for code in range(1, codes.starts[parent.predictor + 1] - start if nominal else 0):
        branch_of_code[code] = level_branch[parent.levels_start + code - 1]
    for i in range(len(pieces.rows)):
        code = column[pieces.rows[i]]
        if code == 0 and cases.fractional:
            cases.branch[i] = EVERY_BRANCH
        elif nominal:
            if branch_of_code[code] == ABSENT:
                branch_of_code[code], n_branches = n_branches, n_branches + 1
            cases.branch[i] = branch_of_code[code]
        else:
            child = child_for(nodes, level_branch, node, codes.highest[start + code])
            cases.branch[i] = child - parent.first_child
    ends = cases.ends[:n_branches]
    fits = share_out(pieces, cases.branch, cases.weights, cases.shares, ends, divided)
    return len(ends) if fits else 0


_as_leaf_kernel, _divide_kernel = kernel(_as_leaf), kernel(_divide)


@kernel
def _errors_if_raised(
    cases: _Cases,
    nodes: np.ndarray,
    level_branch: np.ndarray,
    state: np.ndarray,
    root: int,
    n_pieces: int,
    pool: Pieces,
    waiting: np.ndarray,
    to_beat: float,
) -> float:
    """A subtree's estimated errors with the pieces that begin the pool; -1 for lack of room.

    It gives up once they exceed `to_beat`.
    """
    waiting[0, 0], waiting[0, 1], waiting[0, 2], n_waiting, errors = root, 0, n_pieces, 1, 0.0
    while n_waiting and errors <= to_beat:
        n_waiting -= 1
        node, start, top = waiting[n_waiting, 0], waiting[n_waiting, 1], waiting[n_waiting, 2]
        own, room = part(pool, start, top), part(pool, top, len(pool.rows))
        n_branches = _divide(cases, nodes, level_branch, node, own, room)
        if n_branches == 0:
            return -1.0
        for b in range(n_branches):
            start, stop = top + (cases.ends[b - 1] if b else 0), top + cases.ends[b]
            weight, as_leaf = _as_leaf(cases, part(pool, start, stop))
            child = nodes[node].first_child + b
            if b >= nodes[node].n_children or nodes[child].predictor == LEAF:
                errors += as_leaf
            elif abs(weight - state[child].weight) <= _SAME * weight:
                errors += state[child].errors  # none of the new cases came this way
            else:
                next_up = waiting[n_waiting]
                next_up[0], next_up[1], next_up[2], n_waiting = child, start, stop, n_waiting + 1
    return errors


class _Pruner:
    """A copy of a tree's nodes, edited in place."""

    def __init__(self, tree: Tree, cases: _Cases) -> None:
        self.cases, self.size = cases, len(tree)
        self.nodes, self.level_branch = tree.nodes.copy(), tree.level_branch.copy()
        if tree.missing:
            self.nodes["missing_branch"] = -1  # missing values have no branch of their own
        self.state = np.zeros(len(tree), _STATE)
        self.state["origin"], self.state["weight"] = np.arange(len(tree)), np.nan
        self.pool, self.waiting = Pieces.empty(len(cases.classes)), np.empty((len(tree), 3), int)

    def children(self, node: int) -> range:
        first = int(self.nodes["first_child"][node])
        return range(first, first + int(self.nodes["n_children"][node]))

    def divide(self, node: int, pieces: Pieces) -> list[tuple[int, Pieces]]:
        """Each child with its pieces."""
        arguments = self.cases, self.nodes, self.level_branch, node, pieces
        while not (n_branches := _divide_kernel(*arguments, self.pool)):
            self.pool = Pieces.empty(2 * len(self.pool.rows))
        if n_branches > len(self.children(node)):
            self._add_branches(node)
            return self.divide(node, pieces)
        bounds = [0, *self.cases.ends[:n_branches].tolist()]
        parts = (
            Pieces(self.pool.rows[start:stop].copy(), self.pool.counts[start:stop].copy())
            for start, stop in pairwise(bounds)
        )
        return list(zip(self.children(node), parts, strict=True))

    def _add_branches(self, node: int) -> None:
        """Move a node's children to the end, among new leaves for the levels just seen."""
        j, old = self.nodes["predictor"][node], self.children(node)
        n_codes = self.cases.codes.starts[j + 1] - self.cases.codes.starts[j]
        branches = np.roll(self.cases.branch_of_code[:n_codes], -1)  # missing values come last
        seen = branches != ABSENT
        sources, first = old.start + branches[seen], self.size
        self.size += len(sources)
        if self.size > len(self.nodes):
            self.nodes, self.state = (np.resize(a, 2 * self.size) for a in (self.nodes, self.state))
        for array in (self.nodes, self.state):
            array[first : self.size] = array[np.minimum(sources, old.stop - 1)]
        new = first + np.flatnonzero(sources >= old.stop)
        self._make_leaf(new)
        self.state[new] = (-1, np.nan, 0.0)
        branches[seen], record = np.arange(len(sources)), self.nodes[node]
        record["first_child"], record["n_children"] = first, len(sources)
        record["missing_branch"] = branches[-1]
        self.level_branch[record["levels_start"] :][: n_codes - 1] = branches[:-1]

    def _make_leaf(self, nodes: int | np.ndarray) -> None:
        for name, value in [("predictor", LEAF), ("n_children", 0), ("levels_start", -1)]:
            self.nodes[name][nodes] = value

    def _if_raised(self, node: int, pieces: Pieces, to_beat: float) -> float:
        n, tree = len(pieces.rows), (self.nodes, self.level_branch, self.state)
        while True:
            self.pool.rows[:n], self.pool.counts[:n] = pieces
            errors = _errors_if_raised(self.cases, *tree, node, n, self.pool, self.waiting, to_beat)
            if errors >= 0:
                return errors
            self.pool = Pieces.empty(2 * len(self.pool.rows))

    def _choose(self, node: int, pieces: Pieces, as_leaf: float) -> float | None:
        """Settle a node whose children are pruned, and return its errors; None if one is raised."""
        children = self.children(node)
        below = self.state[children.start : children.stop]
        as_tree, weights = below["errors"].sum(), below["weight"]
        largest = children[(weights >= weights.max() * (1 - _SAME)).argmax()]
        as_branch = as_leaf
        if self.nodes["predictor"][largest] != LEAF:
            as_branch = self._if_raised(largest, pieces, as_tree + _MARGIN)
        if as_leaf <= min(as_tree, as_branch) + _MARGIN:
            self._make_leaf(node)
            return as_leaf
        if as_branch > as_tree + _MARGIN:
            return as_tree
        for name in ("upper", "n"):
            self.nodes[name][largest] = self.nodes[name][node]
        self.nodes[node], self.state[node] = self.nodes[largest], self.state[largest]
        self.state["weight"][node] = np.nan
        return None

    def prune(self, everything: Pieces) -> None:
        waiting = [(0, everything, False)]
        while waiting:
            node, pieces, children_are_pruned = waiting.pop()
            weight, errors = _as_leaf_kernel(self.cases, pieces)
            if children_are_pruned:
                errors = self._choose(node, pieces, errors)  # type: ignore[assignment]
            elif abs(weight - self.state["weight"][node]) <= _SAME * weight:
                continue  # below a raised branch, and without new cases
            elif self.nodes["predictor"][node] != LEAF:
                waiting.append((node, pieces, True))
                waiting += [(*child, False) for child in self.divide(node, pieces)]
                continue
            if errors is None:
                waiting.append((node, pieces, False))
            else:
                self.state["weight"][node], self.state["errors"][node] = weight, errors

    def _note_missing_branch(self, node: int, pieces: Pieces) -> None:
        """Raising can bring a node its first missing values. They took its then largest child."""
        record = self.nodes[node]
        known = self.cases.codes.matrix[record["predictor"], pieces.rows].all()
        if not (known or self.cases.fractional or record["missing_branch"] >= 0):
            largest = largest_child(self.nodes.view(np.recarray), node)
            record["missing_branch"] = largest - record["first_child"]

    def recount(self, everything: Pieces) -> dict[int, Pieces]:
        """Bring each node's size up to date, and return the pieces in each leaf."""
        waiting, leaves = [(0, everything)], {}
        while waiting:
            node, pieces = waiting.pop()
            self.nodes["n"][node] = pieces.counts.sum()
            if self.nodes["predictor"][node] == LEAF:
                leaves[node] = pieces
            else:
                waiting += self.divide(node, pieces)
                self._note_missing_branch(node, pieces)
        return leaves


def _renumbered(grown: Tree, pruner: _Pruner) -> tuple[Tree, np.ndarray]:
    """The pruner's tree, and the new number of each of its nodes.

    What was recorded of a node no longer describes it once it has taken on other cases.
    """
    order, number = np.concatenate(breadth_first(pruner.nodes)), np.zeros(pruner.size, np.intp)
    number[order] = np.arange(len(order))
    nodes, origin = pruner.nodes[order], pruner.state["origin"][order]
    nodes["first_child"] = number[nodes["first_child"]]
    same = (origin >= 0) & np.isclose(nodes["n"], grown.nodes["n"][origin], rtol=_SAME, atol=0)
    evidence, stop = grown.evidence[origin], grown.stop[origin]
    evidence["statistic"][~same] = np.nan
    stop[(nodes["predictor"] == LEAF) & ~(same & grown.is_leaf[origin])] = Stop.PRUNED
    kept = zip(np.flatnonzero(same).tolist(), origin[same].tolist(), strict=True)
    candidates = {new: grown.candidates[old] for new, old in kept if old in grown.candidates}
    forced = np.zeros(len(nodes), bool)
    return Tree(
        grown.schema, nodes, pruner.level_branch, evidence, forced, stop, candidates
    ), number


def prune_by_errors(
    tree: Tree, sample: Sample, codes: Codes, confidence: float
) -> tuple[Tree, Reached]:
    """The pruned tree, which has yet to be told its way with missing values, and its cases."""
    counts, n_rows = sample.counts, len(sample.counts)
    weights = np.ones(n_rows) if sample.weights is None else sample.weights
    n_codes = np.diff(codes.starts)[~codes.ordered].max(initial=2)
    cases = _Cases(
        codes,
        sample.classes.codes,
        weights / np.average(weights, weights=counts),
        tree.missing == "fractional",
        Confidence.of(confidence),
        np.empty(len(sample.classes.labels)),
        np.empty(n_rows, np.int32),
        np.empty(n_codes, np.int32),
        np.empty(n_codes),
        np.empty(n_codes, np.int64),
    )
    pruner = _Pruner(tree, cases)
    everything = Pieces(np.arange(n_rows, dtype=np.uint32), counts.copy())
    pruner.prune(everything)
    leaves = pruner.recount(everything)
    pruned, number = _renumbered(tree, pruner)
    leaf = np.repeat(number[list(leaves)], [len(own.rows) for own in leaves.values()])
    rows, counts = map(np.concatenate, zip(*leaves.values(), strict=True))
    return pruned, Reached(rows, leaf, counts, None if sample.weights is None else weights[rows])
