"""Estimates for cases that are placed in a given tree, or in given groups."""

from dataclasses import replace
from typing import Any

import numpy as np

from stattrees.analysis.predicting import quietly
from stattrees.growth.sapling import LEAF, NODE
from stattrees.inputs.sample import Sample
from stattrees.tree.domains import design_based
from stattrees.tree.estimates import Reached
from stattrees.tree.tree import Tree


def end_nodes(model: Any, X: Any, sample: Sample | None = None) -> np.ndarray:
    """The node of each row of X, or of a sample that was made from it."""
    with quietly():
        return model.apply(X)[slice(None) if sample is None else sample.source_rows]


def estimated(model: Any, sample: Sample, tree: Tree, ends: np.ndarray) -> tuple[Tree, Any]:
    """The tree with the sample's sizes, and its estimates. Every leaf must have a row.

    Rows that end above the leaves are left out.
    """
    rows = np.flatnonzero(tree.is_leaf[ends])
    rows = rows[np.argsort(ends[rows], kind="stable")].astype(np.uint32)
    weights = None if sample.weights is None else sample.weights[rows]
    reached, nodes = Reached(rows, ends[rows], sample.counts[rows], weights), tree.nodes.copy()
    nodes["n"] = reached.total(tree, reached.counts)
    tree = replace(tree, nodes=nodes)
    estimates = model._estimates(sample, tree, reached)
    if sample.design:
        estimates = design_based(sample.design, estimates, tree, reached, sample.outcome)
    return tree, estimates


def estimated_in_groups(model: Any, sample: Sample, group: np.ndarray) -> tuple[Tree, Any]:
    """As `estimated`, for a root whose leaves are the groups that occur, in ascending order."""
    labels, leaf = np.unique(group, return_inverse=True)
    nodes = np.zeros(1 + len(labels), NODE)
    nodes["predictor"][1:] = LEAF
    nodes["first_child"][0], nodes["n_children"][0] = 1, len(labels)
    return estimated(model, sample, replace(model.tree_, nodes=nodes), 1 + leaf)
