"""Growing with fractional cases: one whose value is unknown goes down every branch.

A row can then be in many nodes, so each level of the tree has its own list of pieces of rows. The
compiled loop decides each node, with the pieces standing in for the rows' counts.
"""

from typing import NamedTuple

import numpy as np

from stattrees.compiled import inner, kernel
from stattrees.growth.loop import Plan, grow
from stattrees.growth.sapling import LEAF, Sapling
from stattrees.growth.splitter import Splitter
from stattrees.growth.stepwise import WEIGHED, Grower, Grown, n_with_candidates
from stattrees.inputs.errors import InputError

EVERY_BRANCH = -1
# Fractions that add up to a size limit must meet it, whatever their rounding.
SLACK = 1e-7
_NODES_AT_A_TIME = 256
# Pieces multiply with depth. These take about 2 GB; a very large sample is allowed more.
_MAX_PIECES, _PIECES_PER_ROW = 40_000_000, 10


class Pieces(NamedTuple):
    rows: np.ndarray  # ascending within a node
    counts: np.ndarray

    @classmethod
    def empty(cls, size: int) -> "Pieces":
        return cls(np.empty(size, np.uint32), np.empty(size))

    def take(self, which: slice | np.ndarray) -> "Pieces":
        return Pieces(self.rows[which], self.counts[which])


@inner
def part(pieces: Pieces, start: int, stop: int) -> Pieces:
    return Pieces(pieces.rows[start:stop], pieces.counts[start:stop])


@inner
def share_out(
    pieces: Pieces,
    branch: np.ndarray,
    case_weights: np.ndarray,
    shares: np.ndarray,
    ends: np.ndarray,
    divided: Pieces,
) -> bool:
    """List a node's pieces branch by branch, if `divided` has room. Branch b ends at `ends[b]`.

    An unknown goes down each branch with that branch's share of the known weight.
    """
    n_unknown, known_weight, size = 0, 0.0, 0
    for b in range(len(ends)):
        shares[b], ends[b] = 0.0, 0
    for i in range(len(pieces.rows)):
        if branch[i] == EVERY_BRANCH:
            n_unknown += 1
        else:
            shares[branch[i]] += pieces.counts[i] * case_weights[pieces.rows[i]]
            ends[branch[i]] += 1
    for b in range(len(ends)):
        known_weight += shares[b]
        ends[b], size = size, size + ends[b] + n_unknown
    if size > len(divided.rows):
        return False
    for i in range(len(pieces.rows)):
        row, count, b = pieces.rows[i], pieces.counts[i], branch[i]
        if b != EVERY_BRANCH:
            divided.rows[ends[b]], divided.counts[ends[b]] = row, count
            ends[b] += 1
            continue
        for b in range(len(ends)):
            divided.rows[ends[b]], divided.counts[ends[b]] = row, count * shares[b] / known_weight
            ends[b] += 1
    return True


@kernel
def _decide(
    sapling: Sapling,
    splitter: Splitter,
    plan: Plan,
    first: int,
    bounds: np.ndarray,
    pieces: Pieces,
    case_weights: np.ndarray,
    branch: np.ndarray,
) -> int:
    """Decide the nodes from `first` on, fill `branch`, and count the pieces of their children."""
    n_pieces = 0
    for k in range(len(bounds) - 1):
        node, own, n = first + k, part(pieces, bounds[k], bounds[k + 1]), 0.0
        for i in range(len(own.rows)):
            row = sapling.rows[i] = own.rows[i]
            sapling.counts[row], n = own.counts[i], n + own.counts[i]
            splitter.statistic.weights[row] = own.counts[i] * case_weights[row]
        record, span = sapling.nodes[node], sapling.spans[node]
        record.n, span.start, span.stop, plan.waiting[0] = n, 0, len(own.rows), node
        grow(sapling, splitter, plan, None, np.uint64(0), 1, 1)
        for i in range(0 if record.predictor == LEAF else len(own.rows)):
            known = splitter.codes.matrix[record.predictor, own.rows[i]] > 0
            branch[bounds[k] + i] = np.int64(sapling.branch[i]) if known else EVERY_BRANCH
            n_pieces += 1 if known else record.n_children
    return n_pieces


@kernel
def _pass_down(
    nodes: np.ndarray,
    bounds: np.ndarray,
    pieces: Pieces,
    case_weights: np.ndarray,
    branch: np.ndarray,
    shares: np.ndarray,
    next_bounds: np.ndarray,
    next_pieces: Pieces,
) -> None:
    """From the pieces of one level's nodes to those of the next."""
    child = 0
    for k in range(len(nodes)):
        n_children = nodes[k].n_children
        if n_children:
            start, ends = next_bounds[child], next_bounds[child + 1 : child + 1 + n_children]
            own = part(pieces, bounds[k], bounds[k + 1])
            room = part(next_pieces, start, len(next_pieces.rows))
            share_out(own, branch[bounds[k] :], case_weights, shares, ends, room)
            for b in range(n_children):
                ends[b] += start
            child += n_children


def _make_room(grower: Grower, n_splits: int) -> None:
    most_levels = grower.plan.most_levels
    grower.sapling = grower.sapling.with_room_for(n_splits * max(most_levels, 2))
    if len(grower.plan.notes) < len(grower.sapling.nodes):
        notes = np.resize(grower.plan.notes, len(grower.sapling.nodes))
        grower.plan = grower.plan._replace(notes=notes)


def _check_size(n_pieces: int, n_rows: int, depth: int) -> None:
    if n_pieces > (most := max(_MAX_PIECES, _PIECES_PER_ROW * n_rows)):
        raise InputError(
            f"With missing='fractional', the rows with missing values fall into more than {most:,} "
            f"pieces, which is the limit. Set max_depth={depth}, or use missing='branch'."
        )


def grow_with_fractions(
    grower: Grower, counts: np.ndarray, case_weights: np.ndarray, keep_candidates: bool
) -> tuple[Grown, np.ndarray, Pieces]:
    """The tree, numbered breadth-first, and the pieces in its leaves with the leaf of each."""
    grower.replant()
    rows = np.flatnonzero(counts).astype(np.uint32)
    pieces, bounds, first = Pieces(rows, counts[rows]), np.array([0, len(rows)]), 0
    n_kept = n_with_candidates(grower.plan) * keep_candidates
    candidates, finished = {}, []
    while n_nodes := len(bounds) - 1:
        branch, n_pieces, k = np.empty(len(pieces.rows), np.int32), 0, 0
        while k < n_nodes:
            node = first + k
            batch = bounds[k : k + (2 if node < n_kept else _NODES_AT_A_TIME)]
            _make_room(grower, len(batch))
            workspace = grower.sapling, grower.splitter, grower.plan
            n_pieces += _decide(*workspace, node, batch, pieces, case_weights, branch)
            if node < n_kept and grower.plan.notes["stop"][node] in WEIGHED:
                candidates[node] = grower.splitter.candidates.copy()
            k += len(batch) - 1
        nodes = grower.sapling.nodes[first : first + n_nodes]
        is_leaf, sizes = nodes["predictor"] == LEAF, np.diff(bounds)
        leaf = np.repeat(first + np.flatnonzero(is_leaf), sizes[is_leaf])
        finished.append((leaf, *pieces.take(np.repeat(is_leaf, sizes))))
        _check_size(n_pieces + sum(len(own[0]) for own in finished), len(rows), len(finished) - 1)
        n_children = int(nodes["n_children"].sum())
        below = np.zeros(n_children + 1, np.int64), Pieces.empty(n_pieces)
        _pass_down(nodes, bounds, pieces, case_weights, branch, np.empty(n_children), *below)
        (bounds, pieces), first = below, first + n_nodes
    leaf, rows, counts = map(np.concatenate, zip(*finished, strict=True))
    return Grown(grower.sapling, grower.plan.notes, candidates, None), leaf, Pieces(rows, counts)
