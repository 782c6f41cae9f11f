"""What a tree says of a class or numeric outcome in each node. Only aggregates are kept."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from stattrees.inputs.columns import plain
from stattrees.inputs.targets import Classes, Numbers
from stattrees.tree.tree import Tree

LEVEL = 0.95


class Reached(NamedTuple):
    """The rows of a sample in the leaves of a tree, leaf by leaf."""

    rows: np.ndarray
    leaf: np.ndarray
    counts: np.ndarray
    weights: np.ndarray | None  # of each case, if they differ

    @classmethod
    def of(
        cls,
        tree: Tree,
        rows: np.ndarray,
        spans: np.ndarray,
        counts: np.ndarray,
        weights: Any = None,
    ) -> "Reached":
        """From a sapling's rows and counts, and its spans in the order of the tree's nodes."""
        leaves = tree.leaves[np.argsort(spans["start"][tree.leaves])]
        leaf = np.repeat(leaves, (spans["stop"] - spans["start"])[leaves])
        rows = rows[: len(leaf)]
        return cls(rows, leaf, counts[rows], None if weights is None else weights[rows])

    @property
    def row_weights(self) -> np.ndarray:
        return self.counts if self.weights is None else self.counts * self.weights

    def leaves(self) -> Iterator[tuple[int, slice]]:
        """Each leaf, and its stretch of the arrays."""
        starts = np.flatnonzero(np.diff(self.leaf, prepend=-1, append=-1)).tolist()
        return ((int(self.leaf[start]), slice(start, stop)) for start, stop in pairwise(starts))

    def total(self, tree: Tree, values: np.ndarray) -> np.ndarray:
        """Per node, the sum of values given for each of the rows."""
        return tree.summed_up(np.bincount(self.leaf, values, len(tree)))

    def effective_n(self, tree: Tree) -> np.ndarray | None:
        """Kish's: the number of equally weighted cases that would be as precise."""
        if self.weights is None:
            return None
        weights = self.row_weights
        return self.total(tree, weights) ** 2 / self.total(tree, weights * self.weights)


def as_counts(counts: np.ndarray) -> np.ndarray:
    """Integers, unless there are fractional cases."""
    whole = counts.round()
    return whole.astype(np.int64) if np.allclose(counts, whole, rtol=0, atol=1e-6) else counts


def class_sums(
    tree: Tree, leaf: np.ndarray, classes: np.ndarray, n_classes: int, weights: np.ndarray
) -> np.ndarray:
    sums = np.bincount(leaf * n_classes + classes, weights, len(tree) * n_classes)
    return tree.summed_up(sums.reshape(-1, n_classes))


def node_means(
    tree: Tree, leaf: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's weight, mean and sum of squares about that mean."""
    weight = tree.summed_up(np.bincount(leaf, weights, len(tree)))
    # Measuring from one of a leaf's own values keeps its mean exact if they are all equal.
    mean = np.zeros(len(tree))
    mean[leaf] = y
    mean += np.bincount(leaf, weights * (y - mean[leaf]), len(tree)) / weight
    squares = np.bincount(leaf, weights * (y - mean[leaf]) ** 2, len(tree))
    return weight, *pooled_means(tree, weight, mean, squares)


def pooled_means(
    tree: Tree, weight: np.ndarray, mean: np.ndarray, squares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """From the leaves' means and sums of squares. The latter are zero at other nodes."""
    mean, squares = mean.copy(), squares.copy()
    for level in tree.levels[:0:-1]:
        parent, own = tree.parent[level], weight[level]
        mean[parent] = origin = mean[tree.nodes["first_child"][parent]]
        np.add.at(mean, parent, own * (mean[level] - origin) / weight[parent])
        np.add.at(squares, parent, squares[level] + own * (mean[level] - mean[parent]) ** 2)
    return mean, squares


def _kept(estimates: Any, kept: np.ndarray, shared: tuple[str, ...] = ()) -> Any:
    """The estimates of some nodes only."""
    per_node = {name: array for name, array in vars(estimates).items() if name not in shared}
    return replace(estimates, **{k: a[kept] for k, a in per_node.items() if a is not None})


def cheapest_class(shares: np.ndarray, costs: np.ndarray | None) -> np.ndarray:
    """The first of those that are tied but for rounding."""
    expected = -shares if costs is None else shares @ costs
    least = expected.min(axis=1, keepdims=True)
    return (expected <= least + 1e-12 * np.abs(least)).argmax(axis=1)


def wilson_interval(share: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    z_squared = ndtri(0.5 + LEVEL / 2) ** 2
    centre = share * n + z_squared / 2
    margin = np.sqrt(z_squared * (n * share * (1 - share) + z_squared / 4))
    low, high = (centre - margin) / (n + z_squared), (centre + margin) / (n + z_squared)
    return np.where(share > 0, low, 0.0), np.where(share < 1, high, 1.0)


@dataclass(frozen=True, eq=False)
class ClassEstimates:
    labels: np.ndarray
    counts: np.ndarray  # nodes by classes
    costs: np.ndarray | None  # true class by predicted class
    weights: np.ndarray | None = None  # nodes by classes, if cases are weighted
    effective_n: np.ndarray | None = None

    @classmethod
    def of(
        cls, tree: Tree, reached: Reached, outcome: Classes, costs: np.ndarray | None = None
    ) -> "ClassEstimates":
        cells = tree, reached.leaf, outcome.codes[reached.rows], len(outcome.labels)
        weights = None if reached.weights is None else class_sums(*cells, reached.row_weights)
        counts = class_sums(*cells, reached.counts)
        return cls(outcome.labels, counts, costs, weights, reached.effective_n(tree))

    def cut_back(self, tree: Tree, kept: np.ndarray) -> "ClassEstimates":
        return _kept(self, kept, ("labels", "costs"))

    @property
    def totals(self) -> np.ndarray:
        return self.counts if self.weights is None else self.weights

    @property
    def shares(self) -> np.ndarray:
        return self.totals / self.totals.sum(axis=1, keepdims=True)

    @property
    def predicted(self) -> np.ndarray:
        """The class of least expected cost; the first on ties."""
        return self.labels[cheapest_class(self.totals, self.costs)]

    @property
    def names(self) -> list[str]:
        """The labels as text. Whole codes read the same whether or not a gap made them floats."""
        return [str(plain(label)) for label in self.labels]

    @property
    def column_labels(self) -> list[str]:
        """In brackets if need be, or "medium_low" would be the lower limit of "medium"."""
        texts = self.names
        clash = any(text + end in texts for text in texts for end in ("_low", "_high"))
        return [f"[{text}]" for text in texts] if clash else texts

    def columns(self, nodes: np.ndarray) -> dict[str, Any]:
        counts, shares = self.counts[nodes], self.shares[nodes]
        n = counts.sum(axis=1) if self.effective_n is None else self.effective_n[nodes]
        low, high = wilson_interval(shares, n[:, np.newaxis])
        columns = {"predicted": self.predicted[nodes]}
        for k, label in enumerate(self.column_labels):
            columns[f"n_{label}"] = as_counts(counts[:, k])
            share = f"share_{label}"
            columns |= {share: shares[:, k], f"{share}_low": low[:, k], f"{share}_high": high[:, k]}
        return columns


@dataclass(frozen=True, eq=False)
class MeanEstimates:
    weight: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # about the node's own mean
    effective_n: np.ndarray | None = None  # if cases are weighted

    @classmethod
    def of(cls, tree: Tree, reached: Reached, outcome: Numbers) -> "MeanEstimates":
        sums = node_means(tree, reached.leaf, outcome.values[reached.rows], reached.row_weights)
        return cls(*sums, reached.effective_n(tree))

    @classmethod
    def pooled(cls, tree: Tree, mean: np.ndarray, squares: np.ndarray) -> "MeanEstimates":
        n = tree.nodes["n"].copy()
        return cls(n, *pooled_means(tree, n, mean, squares))

    def cut_back(self, tree: Tree, kept: np.ndarray) -> "MeanEstimates":
        return _kept(self, kept)

    def columns(self, nodes: np.ndarray) -> dict[str, Any]:
        n = (self.weight if self.effective_n is None else self.effective_n)[nodes]
        mean, df = self.mean[nodes], np.where(n > 1 + 1e-9, n - 1, np.nan)
        sd = np.sqrt(self.squares[nodes] / self.weight[nodes] * n / df)
        margin = stdtrit(df, 0.5 + LEVEL / 2) * sd / np.sqrt(n)
        return {"mean": mean, "mean_low": mean - margin, "mean_high": mean + margin, "sd": sd}
