"""Sending rows down a tree."""

import math
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from stattrees.compiled import kernel
from stattrees.growth.sapling import LEAF, STUCK, child_for, largest_child
from stattrees.growth.splitter import ABSENT
from stattrees.growth.surrogates import SURROGATE, branch_by
from stattrees.inputs.codes import Codes
from stattrees.inputs.errors import DataWarning, listed
from stattrees.inputs.schema import Schema
from stattrees.tree.tree import Tree

# Rows go down a step at a time, in blocks, so that the processor can work on many at once.
_BLOCK = 512
_NO_SURROGATES = np.empty((0, 0), SURROGATE)


@kernel
def _descend(
    nodes: np.ndarray,
    level_branch: np.ndarray,
    surrogates: np.ndarray,
    values: np.ndarray,
    position: np.ndarray,
    rows: np.ndarray,
    to_a_leaf: bool,
    moving: np.ndarray,
    ends: np.ndarray,
) -> None:
    for start in range(0, len(rows), len(moving)):
        n_moving = np.uint64(0)
        for i in range(start, min(start + len(moving), len(rows))):
            ends[i], moving[n_moving] = 0, i
            n_moving += np.uint64(nodes[0].predictor != LEAF)
        while n_moving:
            n_before, n_moving = n_moving, np.uint64(0)
            for k in range(n_before):
                i = moving[k]
                node = ends[i]
                value = values[position[np.uint32(nodes[node].predictor)], rows[i]]
                child = child_for(nodes, level_branch, node, value)
                if math.isnan(value):
                    for place in range(surrogates.shape[1]):
                        other = surrogates[node, place]
                        if other.predictor < 0:
                            break
                        value = values[position[other.predictor], rows[i]]
                        branch = branch_by(other, level_branch, value)
                        if branch != ABSENT:
                            child = nodes[node].first_child + branch
                            break
                elif child == STUCK:
                    if not to_a_leaf:
                        continue
                    child = largest_child(nodes, node)
                ends[i], moving[n_moving] = child, i
                n_moving += np.uint64(nodes[np.uint32(child)].predictor != LEAF)


def writable(array: np.ndarray) -> np.ndarray:
    """A loaded or memory-mapped model can be read-only, which would compile a second kernel."""
    return array if array.flags.writeable else array.copy()


def descend(
    tree: Any, values: np.ndarray, position: np.ndarray, rows: np.ndarray, to_a_leaf: bool
) -> np.ndarray:
    """The node in which each of the given rows ends. Predictor j is `values[position[j]]`.

    A row whose level a node never saw stops there, or with `to_a_leaf` takes the largest child.
    """
    ends, moving = np.empty(len(rows), np.uint32), np.empty(_BLOCK, np.uint32)
    surrogates = getattr(tree, "surrogates", None)
    surrogates = _NO_SURROGATES if surrogates is None else surrogates
    nodes, level_branch, surrogates = map(writable, (tree.nodes, tree.level_branch, surrogates))
    _descend(nodes, level_branch, surrogates, values, position, rows, to_a_leaf, moving, ends)
    return ends


def positions(schema: Schema, used: np.ndarray) -> np.ndarray:
    position = np.zeros(len(schema.predictors), np.uint32)
    position[used] = np.arange(len(used))
    return position


def descend_codes(tree: Tree, codes: Codes, rows: np.ndarray) -> np.ndarray:
    """The node in which each of some training rows ends, if each code stands for one value."""
    used = tree.predictors_used
    values = codes.highest[codes.starts[used, np.newaxis] + codes.matrix[np.ix_(used, rows)]]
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
