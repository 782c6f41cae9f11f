"""Weakest-link pruning: the penalty at which each split stops paying for itself."""

from typing import NamedTuple

import numpy as np

from stattrees.compiled import inner, kernel
from stattrees.tree.tree import Tree


class Links(NamedTuple):
    """The splits in blocks that go together, weakest first."""

    penalty: np.ndarray  # per node: it is split at any smaller penalty; 0 in leaves
    block_penalty: np.ndarray
    block_gain: np.ndarray


@inner
def _merge(below: np.ndarray, penalty: np.ndarray, first: int, second: int) -> int:
    """Join two skew heaps of nodes, highest penalty on top, and return the top. -1 is empty."""
    top = last = -1
    while first >= 0 or second >= 0:
        if first < 0 or (second >= 0 and penalty[second] > penalty[first]):
            first, second = second, first
        if last < 0:
            top = first
        else:
            below[last, 0] = first
        if second < 0:
            break
        last, first = first, below[first, 1]
        below[last, 1] = below[last, 0]
    return top


@kernel
def _absorb(
    nodes: np.ndarray,
    gain: np.ndarray,
    size: np.ndarray,
    penalty: np.ndarray,
    heads_block: np.ndarray,
    below: np.ndarray,
) -> None:
    """A split's own block ends up strongest in its subtree, so it is the top of that heap."""
    for node in range(len(nodes) - 1, -1, -1):
        if not heads_block[node]:
            continue
        top, first_child = -1, nodes[node].first_child
        for child in range(first_child, first_child + nodes[node].n_children):
            if heads_block[child]:
                top = _merge(below, penalty, top, child)
        while top >= 0 and penalty[top] >= gain[node] / size[node]:
            gain[node] += gain[top]
            size[node] += size[top]
            heads_block[top] = False
            top = _merge(below, penalty, below[top, 0], below[top, 1])
        penalty[node], below[node, 0] = gain[node] / size[node], top


def weakest_links(tree: Tree, gain: np.ndarray, size: np.ndarray) -> Links:
    """For the subtrees that maximise Σ gain - penalty × Σ size over their splits.

    Working upwards, a split absorbs the blocks below it that gain more per size than it does,
    since they can only go when it goes. What is left of the blocks is the pruning sequence.
    """
    gain, penalty, heads_block = gain.astype(float), np.zeros(len(tree)), ~tree.is_leaf
    below = np.full((len(tree), 2), -1)
    _absorb(tree.nodes.copy(), gain, size.astype(float), penalty, heads_block, below)
    blocks = np.flatnonzero(heads_block)
    blocks = blocks[np.argsort(penalty[blocks], kind="stable")]
    block_penalty = penalty[blocks]
    for level in tree.levels[1:]:
        penalty[level] = np.minimum(penalty[level], penalty[tree.parent[level]])
    return Links(penalty, block_penalty, gain[blocks])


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
    # Penalties that differ by rounding error are one, and enclose no subtree.
    apart = np.diff(bounds) > 1e-9 * bounds[1:]
    return np.append(np.sqrt(bounds[:-1] * bounds[1:])[apart], np.inf)
