"""Totals of every node in each cluster and stratum, and the variances that follow."""

import numpy as np
from scipy.sparse import csr_array

from stattrees.inputs.design import Design
from stattrees.tree.estimates import Reached
from stattrees.tree.tree import Tree


def _leaves_below(tree: Tree) -> csr_array:
    """Nodes by nodes: 1 where the column is a leaf at or below the row."""
    pairs = [np.array([tree.leaves, tree.leaves])]
    for _ in tree.levels[1:]:
        node, leaf = pairs[-1][:, pairs[-1][0] > 0]
        pairs.append(np.array([tree.parent[node], leaf]))
    node, leaf = np.hstack(pairs)
    return csr_array((np.ones(len(node)), (node, leaf)), shape=(len(tree), len(tree)))


class Totals:
    """Totals of all nodes at once, in each of their clusters and strata. See `Design.factors`."""

    def __init__(self, tree: Tree, reached: Reached, design: Design) -> None:
        self.tree, self.reached, self.design = tree, reached, design
        self.below = _leaves_below(tree)
        self.unit = design.unit[reached.rows].astype(np.intp)
        self.unit_factor, stratum_factor = design.factors
        strata = np.arange(len(stratum_factor))
        self.stratum_of_unit = design.stratum_of_cluster if design.clustered else strata
        self.n_clusters, self.n_units = len(design.stratum_of_cluster), len(self.stratum_of_unit)
        self.factor = np.append(self.unit_factor[design.stratum_of_cluster], -stratum_factor)
        # A cell is one leaf's part of one unit.
        key, n_keys = reached.leaf * self.n_units + self.unit, len(tree) * self.n_units
        if n_keys <= 8 * len(key):
            cells = np.flatnonzero(occurs := np.bincount(key, minlength=n_keys) > 0)
            self.cell = (occurs.cumsum() - 1)[key]
        else:
            cells, self.cell = np.unique(key, return_inverse=True)
        leaf, unit = np.divmod(cells, self.n_units)
        self.cell_at = leaf, unit
        if design.clustered:
            stratum = self.n_clusters + self.stratum_of_unit[unit]
            self.cell_at = np.tile(leaf, 2), np.append(unit, stratum)
        self.weights = self.of(reached.row_weights)

    def of(self, values: np.ndarray) -> csr_array:
        """Nodes by clusters and then strata, from a value for each row."""
        sums = np.tile(np.bincount(self.cell, values), 1 + self.design.clustered)
        return self.below @ csr_array((sums, self.cell_at), (len(self.tree), len(self.factor)))

    def degrees_of_freedom(self) -> np.ndarray:
        """Occupied clusters, or cases, less occupied strata."""
        occupied = self.weights.sign() @ np.where(
            np.arange(len(self.factor)) < self.n_clusters, 1, -1
        )
        return occupied + (0 if self.design.clustered else self.tree.nodes["n"])

    def variance(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Of each node's weighted mean of y, as R's svymean gives it for a subset of the design."""
        reached, shift = self.reached, mean - mean[0]
        residuals = self.of(reached.row_weights * (y - mean[0]))
        residuals -= self.weights.multiply(shift[:, np.newaxis])
        squares = residuals.power(2) @ self.factor
        if not self.design.clustered:
            squares += self._squares_of_cases(y, mean)
        return np.maximum(squares, 0.0) / reached.total(self.tree, reached.row_weights) ** 2

    def _squares_of_cases(self, y: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """Σ factor × (weight × (y - the node's mean))², from sums about the leaves' means."""
        leaf, n_nodes = self.reached.leaf, len(self.tree)
        scale = self.unit_factor[self.unit] * self.reached.row_weights**2 / self.reached.counts
        deviation = y - mean[leaf]
        s0, s1, s2 = (np.bincount(leaf, scale * deviation**p, n_nodes) for p in range(3))
        node, below = self.below.nonzero()
        gap = mean[below] - mean[node]
        return np.bincount(node, s2[below] + 2 * gap * s1[below] + gap**2 * s0[below], n_nodes)
