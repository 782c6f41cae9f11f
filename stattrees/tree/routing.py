"""Sending rows down a tree."""

import warnings
from typing import Any

import numpy as np

from stattrees.compiled import kernel
from stattrees.growth.sapling import LEAF, STUCK, child_for
from stattrees.inputs.errors import DataWarning, listed
from stattrees.tree.tree import Tree


@kernel
def _descend(
    nodes: np.ndarray,
    level_branch: np.ndarray,
    values: np.ndarray,
    position: np.ndarray,
    ends: np.ndarray,
) -> None:
    for i in range(len(ends)):
        node = 0
        while nodes[node].predictor != LEAF:
            child = child_for(nodes, level_branch, node, values[position[nodes[node].predictor], i])
            if child == STUCK:
                break
            node = child
        ends[i] = node


def route(tree: Tree, X: Any) -> np.ndarray:
    """The node in which each row ends: a leaf, unless a node on the way never saw its level."""
    values = tree.schema.values(X, tree.predictors_used.tolist())
    position = np.zeros(len(tree.schema.predictors), np.intp)
    position[tree.predictors_used] = np.arange(len(values))
    ends = np.empty(values.shape[1], np.intp)
    # A loaded or memory-mapped tree can be read-only, which would compile a second kernel.
    nodes, level_branch = (np.require(a, requirements="W") for a in (tree.nodes, tree.level_branch))
    _descend(nodes, level_branch, values, position, ends)
    if len(stuck := np.flatnonzero(~tree.is_leaf[ends])):
        _warn_of_unseen(tree, X, stuck, tree.nodes["predictor"][ends[stuck]])
    return ends


def _warn_of_unseen(tree: Tree, X: Any, rows: np.ndarray, predictors: np.ndarray) -> None:
    levels = "; ".join(
        f"{tree.schema.predictors[j].name!r} = "
        + listed(tree.schema.unseen(X, int(j), rows[predictors == j]))
        for j in np.unique(predictors)
    )
    warnings.warn(
        f"{len(rows):,} of the rows reached a node that had not seen their level in training "
        f"({levels}). They get that node's estimate.",
        DataWarning,
        stacklevel=4,
    )
