"""Weakest-link pruning: the penalty at which each split stops paying for itself."""

import heapq
from typing import NamedTuple

import numpy as np

from stattrees.tree.tree import Tree


class Links(NamedTuple):
    """The splits in blocks that go together, weakest first."""

    penalty: np.ndarray  # per node: it is split at any smaller penalty; 0 in leaves
    block_penalty: np.ndarray
    block_gain: np.ndarray


def weakest_links(tree: Tree, gain: np.ndarray, size: np.ndarray) -> Links:
    """For the subtrees that maximise Σ gain - penalty × Σ size over their splits.

    Working upwards, a split absorbs the blocks below it that gain more per size than it does,
    since they can only go when it goes. What is left of the blocks is the pruning sequence.
    """
    penalty = np.zeros(len(tree))
    below: dict[int, list[tuple[float, float, float]]] = {}
    first, count = tree.nodes["first_child"].tolist(), tree.nodes["n_children"].tolist()
    gains, sizes = gain.tolist(), size.tolist()
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        blocks: list[tuple[float, float, float]] = []
        for child in range(first[node], first[node] + count[node]):
            others = below.pop(child, [])
            if len(others) > len(blocks):
                blocks, others = others, blocks
            for block in others:
                heapq.heappush(blocks, block)
        own_gain, own_size = gains[node], sizes[node]
        while blocks and -blocks[0][0] >= own_gain / own_size:
            _, more_gain, more_size = heapq.heappop(blocks)
            own_gain, own_size = own_gain + more_gain, own_size + more_size
        penalty[node] = own_gain / own_size
        heapq.heappush(blocks, (-own_gain / own_size, own_gain, own_size))
        below[node] = blocks
    for level in tree.levels[1:]:
        penalty[level] = np.minimum(penalty[level], penalty[tree.parent[level]])
    sequence = np.array(sorted(below.get(0, []), reverse=True)).reshape(-1, 3)
    return Links(penalty, -sequence[:, 0], sequence[:, 1])


def gains_of_splits(tree: Tree, risk: np.ndarray) -> np.ndarray:
    """Per node: its own risk less its children's; 0 in leaves."""
    in_children = np.bincount(tree.parent[1:], risk[1:], len(tree))
    return np.where(tree.is_leaf, 0.0, risk - in_children)


def cost_complexity(tree: Tree, risk: np.ndarray) -> Links:
    """The links of risk + penalty × leaves."""
    return weakest_links(tree, gains_of_splits(tree, risk), tree.nodes["n_children"] - 1.0)


def sums_above(penalty: np.ndarray, values: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """For each threshold, the sum of the values of the nodes that stay split at it."""
    order = np.argsort(penalty)
    from_here_on = np.append(np.cumsum(values[order][::-1])[::-1], 0.0)
    return from_here_on[np.searchsorted(penalty[order], thresholds, side="right")]


def typical_penalties(links: Links) -> np.ndarray:
    """One penalty for each subtree of the sequence: the geometric mean of its range."""
    bounds = np.unique(np.append(links.block_penalty.clip(min=0), 0.0))
    return np.append(np.sqrt(bounds[:-1] * bounds[1:]), np.inf)
