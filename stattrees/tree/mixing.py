"""Predicting with fractional cases: a row with an unknown value mixes the leaves it could reach."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from stattrees.compiled import kernel
from stattrees.growth.sapling import LEAF, STUCK, child_for
from stattrees.tree.estimates import Reached
from stattrees.tree.routing import positions, writable
from stattrees.tree.tree import Tree

# One row can reach every leaf, so rows are taken in blocks of about so many pieces.
_PIECES_AT_A_TIME = 500_000


def with_shares(tree: Tree, reached: Reached) -> Tree:
    """The tree with each node's share of its parent's weight, which is also that of the known."""
    weight, nodes = reached.total(tree, reached.row_weights), tree.nodes.copy()
    nodes["missing_branch"] = -1
    shares = weight / weight[tree.parent.clip(min=0)]
    return replace(tree, nodes=nodes, missing="fractional", shares=shares)


@kernel
def _spread(
    nodes: np.ndarray,
    level_branch: np.ndarray,
    branch_shares: np.ndarray,
    values: np.ndarray,
    position: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    ends: np.ndarray,
    shares: np.ndarray,
) -> int:
    """Fill a sparse matrix with as many of the rows as surely fit, and return how many."""
    size = 0
    for i in range(len(rows)):
        if size + len(nodes) > len(ends):
            return i
        ends[size], shares[size], at, size = 0, 1.0, size, size + 1
        while at < size:
            node, share = nodes[ends[at]], shares[at]
            if node.predictor == LEAF:
                at += 1
                continue
            value = values[position[node.predictor], rows[i]]
            if math.isnan(value):
                ends[at], shares[at] = node.first_child, share * branch_shares[node.first_child]
                for child in range(node.first_child + 1, node.first_child + node.n_children):
                    ends[size], shares[size], size = child, share * branch_shares[child], size + 1
                continue
            child = child_for(nodes, level_branch, ends[at], value)
            if child == STUCK:
                at += 1
            else:
                ends[at] = child
        bounds[i + 1] = size
    return len(rows)


def spread(tree: Tree, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray, csr_array]]:
    """Blocks of the rows with unknown values, the nodes they end in, and their shares in those."""
    if tree.shares is None:
        return
    values = tree.schema.values(X, tree.predictors_used.tolist())
    rows = np.flatnonzero(np.isnan(values).any(axis=0))
    arrays = writable(tree.nodes), writable(tree.level_branch), writable(tree.shares)
    position, room = positions(tree.schema, tree.predictors_used), _PIECES_AT_A_TIME + len(tree)
    while len(rows):
        bounds, ends, shares = np.zeros(room + 1, np.intp), np.empty(room, np.intp), np.empty(room)
        n_rows = _spread(*arrays, values, position, rows, bounds, ends, shares)
        size = bounds[n_rows]
        reached = np.bincount(ends[:size], minlength=len(tree)) > 0
        columns = (np.cumsum(reached) - 1)[ends[:size]]
        matrix = csr_array((shares[:size], columns, bounds[: n_rows + 1]))
        yield rows[:n_rows], np.flatnonzero(reached), matrix
        rows = rows[n_rows:]


def mixed(
    tree: Tree, X: Any, ends: np.ndarray, read: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """What `read` says of the node in which each row ends, or its mean over several such nodes."""
    answers = read(ends)
    for rows, nodes, shares in spread(tree, X):
        answers[rows] = shares @ read(nodes)
    return answers


@dataclass(frozen=True, eq=False)
class MixedCurve:
    """The weighted mean of some step functions, and like one of them in use."""

    curves: np.ndarray
    shares: np.ndarray

    def __call__(self, times: Any) -> Any:
        return self.shares @ np.array([curve(times) for curve in self.curves])

    @property
    def x(self) -> np.ndarray:
        return np.unique(np.concatenate([curve.x for curve in self.curves]))

    @property
    def y(self) -> np.ndarray:
        return self(self.x)


def mixed_curves(
    tree: Tree, X: Any, ends: np.ndarray, read: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Like `mixed`, where `read` gives step functions."""
    answers = read(ends)
    for rows, nodes, shares in spread(tree, X):
        curves = read(nodes)
        for row, own in zip(rows, map(slice, shares.indptr, shares.indptr[1:]), strict=False):
            answers[row] = MixedCurve(curves[shares.indices[own]], shares.data[own])
    return answers
