"""Sending rows down a tree."""

import math
import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import inline, inner, kernel
from stattrees.growth.sapling import LEAF, SPAN, STUCK, child_for, largest_child, partition
from stattrees.growth.splitter import ABSENT
from stattrees.growth.surrogates import SURROGATE, branch_by
from stattrees.inputs.codes import Codes
from stattrees.inputs.errors import DataWarning, listed
from stattrees.inputs.schema import UNSEEN, Schema
from stattrees.tree.tree import Tree

_NO_SURROGATES = np.empty((0, 0), SURROGATE)
_HALF = np.uint64(32)
_BLOCK = 2**15
_FEW, _WALKERS = 32, 256  # so few rows are not worth sorting, and walk on in a larger company


class _Routes(NamedTuple):
    nodes: np.ndarray
    level_branch: np.ndarray
    surrogates: np.ndarray
    values: np.ndarray
    position: np.ndarray
    to_a_leaf: bool


class _Travellers(NamedTuple):
    """Rows on their way down. Those in one node move on together, as in a growing tree."""

    rows: np.ndarray  # in the lower half of each word; the upper has the row's place in the result
    spare: np.ndarray
    branch: np.ndarray
    walking: np.ndarray  # rows from nodes that had only a few
    waiting: np.ndarray  # nodes that rows have reached
    spans: np.ndarray  # per waiting node: its stretch of `rows`


@inner
def _unusual_child(routes: _Routes, node: int, row: np.uint32, value: float) -> int:
    """Where a row goes whose value is missing, or is a level that the node did not see."""
    nodes, level_branch, surrogates = routes.nodes, routes.level_branch, routes.surrogates
    if not math.isnan(value):
        return largest_child(nodes, node) if routes.to_a_leaf else STUCK
    for place in range(surrogates.shape[1]):
        other = surrogates[node, place]
        if other.predictor < 0:
            break
        branch = branch_by(
            other, level_branch, routes.values[routes.position[other.predictor], row]
        )
        if branch != ABSENT:
            return nodes[node].first_child + branch
    return child_for(nodes, level_branch, node, value)


@inline
def _child(routes: _Routes, node: Any, row: np.uint32) -> int:
    value = routes.values[routes.position[np.uint32(routes.nodes[node].predictor)], row]
    child = (
        STUCK if math.isnan(value) else child_for(routes.nodes, routes.level_branch, node, value)
    )
    return _unusual_child(routes, node, row, value) if child == STUCK else child


@inner
def _assign_branches(routes: _Routes, node: int, rows: np.ndarray, branch: np.ndarray) -> bool:
    """True if some rows are stuck. They get the branch after the last."""
    parent, any_stuck = routes.nodes[node], False
    column, first = routes.values[routes.position[parent.predictor]], parent.first_child
    missing = ABSENT if routes.surrogates.shape[1] else parent.missing_branch
    # The two usual kinds of split have loops without a jump, which serve if no value is unusual.
    all_done = parent.levels_start >= 0 or parent.n_children == 2
    if parent.levels_start >= 0:
        branches = routes.level_branch[parent.levels_start :]
        for i in range(len(rows)):
            value = column[np.uint32(rows[i])]
            found = branches[np.uint32(value if value > 0 else 0.0)]
            found += math.isnan(value) * (missing - found)
            branch[i], all_done = found, all_done & (value != UNSEEN) & (found >= 0)
    elif all_done:
        upper = routes.nodes[first].upper
        for i in range(len(rows)):
            value = column[np.uint32(rows[i])]
            found = (value > upper) + math.isnan(value) * missing
            branch[i], all_done = found, all_done & (value != UNSEEN) & (found >= 0)
    for i in range(0 if all_done else len(rows)):
        child = _child(routes, node, np.uint32(rows[i]))
        branch[i] = parent.n_children if child == STUCK else child - first
        any_stuck |= child == STUCK
    return any_stuck


@inner
def _walk(routes: _Routes, rows: np.ndarray, ends: np.ndarray) -> None:
    """Take rows on from their `ends`, a step each in turn, so that their waits overlap."""
    n_moving = np.uint64(len(rows))
    while n_moving:
        n_before, n_moving = n_moving, np.uint64(0)
        for k in range(n_before):
            row = rows[k]
            child = _child(routes, ends[row >> _HALF], np.uint32(row))
            if child != STUCK:
                ends[row >> _HALF], rows[n_moving] = child, row
                n_moving += np.uint64(routes.nodes[np.uint32(child)].predictor != LEAF)


@kernel
def _descend(routes: _Routes, rows: np.ndarray, work: _Travellers, ends: np.ndarray) -> None:
    for i in range(len(rows)):
        work.rows[i] = np.uint64(i) << _HALF | rows[i]
    spans, n_waiting, n_walking = work.spans, 1, 0
    work.waiting[0], spans[0].start, spans[0].stop = 0, 0, len(rows)
    while n_waiting:
        n_waiting -= 1
        node, span = work.waiting[n_waiting], spans[n_waiting]
        own, parent = work.rows[span.start : span.stop], routes.nodes[node]
        walks = parent.predictor != LEAF and len(own) <= _FEW
        if parent.predictor != LEAF and not walks:
            n_parts = parent.n_children + _assign_branches(routes, node, own, work.branch)
            parts = spans[n_waiting + 1 : n_waiting + 1 + n_parts]
            partition(work.rows, span, work.branch, work.spare, parts)
            own = own[parts[parent.n_children - 1].stop - span.start :]
            for b in range(parent.n_children):
                start, stop = parts[b].start, parts[b].stop
                work.waiting[n_waiting] = parent.first_child + b
                spans[n_waiting].start, spans[n_waiting].stop = start, stop
                n_waiting += stop > start
        for i in range(len(own)):
            ends[own[i] >> _HALF] = node
        for i in range(len(own) * walks):
            work.walking[n_walking], n_walking = own[i], n_walking + 1
        if n_walking >= _WALKERS or n_waiting == 0:
            _walk(routes, work.walking[:n_walking], ends)
            n_walking = 0


def block_size(n_nodes: int) -> int:
    """Few enough rows to stay in the processor's cache, unless a large tree would scatter them."""
    return max(_BLOCK, n_nodes)


def writable(array: np.ndarray) -> np.ndarray:
    """A loaded or memory-mapped model can be read-only, which would compile a second kernel."""
    return array if array.flags.writeable else array.copy()


def descend(
    tree: Any, values: np.ndarray, position: np.ndarray, rows: np.ndarray, to_a_leaf: bool
) -> np.ndarray:
    """The node in which each of the given rows ends. Predictor j is `values[position[j]]`.

    A row whose level a node never saw stops there, or with `to_a_leaf` takes the largest child.
    """
    surrogates = getattr(tree, "surrogates", None)
    surrogates = _NO_SURROGATES if surrogates is None else surrogates
    nodes, level_branch, surrogates = map(writable, (tree.nodes, tree.level_branch, surrogates))
    routes = _Routes(nodes, level_branch, surrogates, values, position, to_a_leaf)
    ends, size, room = np.empty(len(rows), np.uint32), block_size(len(nodes)), len(nodes) + 2
    n = min(len(rows), size)
    moving = np.empty(n, np.uint64), np.empty(n, np.uint64), np.empty(n, np.uint16)
    walking = np.empty(_WALKERS + _FEW, np.uint64)
    work = _Travellers(*moving, walking, np.empty(room, np.uint32), np.empty(room, SPAN))
    for start in range(0, len(rows), size):
        _descend(routes, rows[start : start + size], work, ends[start : start + size])
    return ends


def positions(schema: Schema, used: np.ndarray) -> np.ndarray:
    position = np.zeros(len(schema.predictors), np.uint32)
    position[used] = np.arange(len(used))
    return position


def values_of_codes(codes: Codes, predictors: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
    """Predictors by rows. No cut falls inside a bin, so its top stands for all its values."""
    values = np.empty((len(predictors), len(codes.matrix[0, rows])))
    for own, j in zip(values, predictors, strict=True):
        codes.highest[codes.starts[j] :].take(codes.matrix[j, rows], out=own, mode="clip")
    return values


def descend_codes(tree: Tree, codes: Codes, rows: np.ndarray) -> np.ndarray:
    """The node in which each of some training rows ends, if each code stands for one value."""
    used = tree.predictors_used
    values = values_of_codes(codes, used, rows)
    numbers = np.arange(len(rows), dtype=np.uint32)
    return descend(tree, values, positions(tree.schema, used), numbers, False).astype(np.intp)


def with_imputation(tree: Tree, fills: np.ndarray) -> Tree:
    """The tree with each missing value going where its predictor's stand-in would."""
    nodes = tree.nodes.copy().view(np.recarray)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        child = child_for(nodes, tree.level_branch, node, fills[nodes[node].predictor])
        nodes.missing_branch[node] = -1 if child == STUCK else child - nodes[node].first_child
    return replace(tree, nodes=np.array(nodes, tree.nodes.dtype), missing="impute")


def route(tree: Tree, X: Any) -> np.ndarray:
    """The node in which each row ends: a leaf, unless a node on the way never saw its level."""
    values = tree.schema.values(X, tree.predictors_used.tolist())
    rows = np.arange(values.shape[1], dtype=np.uint32)
    position = positions(tree.schema, tree.predictors_used)
    ends = descend(tree, values, position, rows, to_a_leaf=False).astype(np.intp)
    if len(stuck := np.flatnonzero(~tree.is_leaf[ends])):
        predictors = tree.nodes["predictor"][ends[stuck]]
        levels = unseen_levels(
            tree.schema, X, {j: stuck[predictors == j] for j in np.unique(predictors).tolist()}
        )
        warnings.warn(
            f"{len(stuck):,} of the rows reached a node that had not seen their level in training "
            f"({levels}). They get that node's estimate.",
            DataWarning,
            stacklevel=3,
        )
    return ends


def unseen_levels(schema: Schema, X: Any, rows: dict[int, np.ndarray]) -> str:
    """For a warning: each predictor's levels in the rows given for it."""
    return "; ".join(
        f"{schema.predictors[j].name!r} = {listed(schema.unseen(X, j, own))}"
        for j, own in rows.items()
    )
