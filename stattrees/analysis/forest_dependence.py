"""A forest's partial dependence, without a row for every combination of case and point.

Cases and points go down each tree together. A split on a held predictor divides the points, and
any other split divides the cases. A leaf then serves all its points, for its cases' share.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stattrees.analysis.importance import child_taken, leaf_predictions
from stattrees.compiled import inline, kernel
from stattrees.growth.sapling import LEAF
from stattrees.tree.forest import Forest
from stattrees.tree.readings import Reading
from stattrees.tree.routing import writable


class _Rows(NamedTuple):
    """The cases, or the points."""

    values: np.ndarray  # predictors by rows
    position: np.ndarray  # of each of the forest's predictors in `values`, or -1
    order: np.ndarray  # in which those in a node are side by side


@inline
def _gather(
    nodes: np.ndarray, branches: np.ndarray, node: int, child: int, rows: _Rows, span: np.ndarray
) -> int:
    """Move a child's rows to the front of a span of the order, and return where they end."""
    column, order, end = rows.values[rows.position[nodes[node].predictor]], rows.order, span[0]
    for i in range(span[0], span[1]):
        if child_taken(nodes, branches, node, column[order[i]]) == child:
            order[end], order[i] = order[i], order[end]
            end += 1
    return end


@kernel
def _add_tree(
    nodes: np.ndarray,
    branches: np.ndarray,
    predictions: np.ndarray,
    cases: _Rows,
    shares: np.ndarray,
    points: _Rows,
    spans: np.ndarray,
    waiting: np.ndarray,
    sums: np.ndarray,
) -> None:
    """`spans[node]` has the start and stop of its cases, and of its points. The root's is given."""
    waiting[0], n_waiting = 0, 1
    while n_waiting:
        n_waiting -= 1
        node = waiting[n_waiting]
        parent, own = nodes[node], spans[node]
        if parent.predictor == LEAF:
            share = 0.0
            for i in range(own[0, 0], own[0, 1]):
                share += shares[cases.order[i]]
            for k in range(len(sums)):
                total, part = sums[k], share * predictions[node, k]
                for point in points.order[own[1, 0] : own[1, 1]]:
                    total[point] += part
            continue
        side = 1 if points.position[parent.predictor] >= 0 else 0
        start, stop = own[side, 0], own[side, 1]
        for child in range(parent.first_child, parent.first_child + parent.n_children):
            span, whole = spans[child, side], spans[child, 1 - side]
            span[0], span[1], whole[0], whole[1] = start, stop, own[1 - side, 0], own[1 - side, 1]
            span[1] = start = _gather(nodes, branches, node, child, points if side else cases, span)
            waiting[n_waiting] = child
            n_waiting += span[1] > span[0]


def forest_means(
    forest: Forest,
    reading: Reading,
    values: np.ndarray,
    shares: np.ndarray,
    grids: Sequence[tuple[list[int], np.ndarray]],
) -> list[np.ndarray]:
    """The mean prediction over the cases at each point of each grid, points by outputs.

    `values` is `forest.values` of the cases. A grid has the positions of the predictors that are
    held, and their values, predictors by points.
    """

    def rows(predictors: Sequence[int] | np.ndarray, own: np.ndarray) -> _Rows:
        position = np.full(len(forest.schema.predictors), -1)
        position[predictors] = np.arange(len(predictors))
        return _Rows(own, position, np.arange(own.shape[1], dtype=np.uint32))

    cases, point_sets = rows(forest.predictors_used, values), [rows(*grid) for grid in grids]
    sums = [np.zeros((reading.width, len(points.order))) for points in point_sets]
    for member in forest.members:
        nodes, branches = writable(member.nodes), writable(member.level_branch)
        tree = nodes, branches, leaf_predictions(member, reading)
        spans, waiting = np.zeros((len(nodes), 2, 2), np.intp), np.empty(len(nodes), np.intp)
        for points, total in zip(point_sets, sums, strict=True):
            spans[0, :, 1] = len(shares), len(points.order)
            _add_tree(*tree, cases, shares, points, spans, waiting, total)
    return [total.T / len(forest.members) for total in sums]
