"""What a tree says of a class or numeric outcome in each node. Only aggregates are kept."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri, stdtrit

from stattrees.growth.sapling import Sapling
from stattrees.inputs.columns import plain
from stattrees.inputs.targets import Classes, Numbers
from stattrees.tree.tree import Tree

LEVEL = 0.95


def leaf_of_rows(tree: Tree, sapling: Sapling) -> np.ndarray:
    """The leaf of each row of the sample."""
    spans = sapling.spans[tree.leaves]
    order = np.argsort(spans["start"])
    leaf = np.empty(len(sapling.rows), np.intp)
    leaf[sapling.rows] = np.repeat(tree.leaves[order], (spans["stop"] - spans["start"])[order])
    return leaf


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

    @classmethod
    def of(
        cls, tree: Tree, sapling: Sapling, outcome: Classes, costs: np.ndarray | None
    ) -> "ClassEstimates":
        n_classes = len(outcome.labels)
        cell = leaf_of_rows(tree, sapling) * n_classes + outcome.codes
        counts = np.bincount(cell, sapling.counts, len(tree) * n_classes).reshape(-1, n_classes)
        return cls(outcome.labels, tree.summed_up(counts), costs)

    def cut_back(self, tree: Tree, kept: np.ndarray) -> "ClassEstimates":
        return ClassEstimates(self.labels, self.counts[kept], self.costs)

    @property
    def shares(self) -> np.ndarray:
        return self.counts / self.counts.sum(axis=1, keepdims=True)

    @property
    def predicted(self) -> np.ndarray:
        """The class of least expected cost; the first on ties."""
        loss = -self.counts if self.costs is None else self.counts @ self.costs
        return self.labels[loss.argmin(axis=1)]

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
        low, high = wilson_interval(shares, counts.sum(axis=1, keepdims=True))
        columns = {"predicted": self.predicted[nodes]}
        for k, label in enumerate(self.column_labels):
            columns[f"n_{label}"] = counts[:, k].round().astype(np.int64)
            share = f"share_{label}"
            columns |= {share: shares[:, k], f"{share}_low": low[:, k], f"{share}_high": high[:, k]}
        return columns


@dataclass(frozen=True, eq=False)
class MeanEstimates:
    n: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # about the node's own mean

    @classmethod
    def of(cls, tree: Tree, sapling: Sapling, outcome: Numbers) -> "MeanEstimates":
        leaf, counts, n = leaf_of_rows(tree, sapling), sapling.counts, tree.nodes["n"]
        # Measuring from one of a leaf's own values keeps its mean exact if they are all equal.
        origin = outcome.values[sapling.rows[sapling.spans["start"][: len(tree)]]]
        mean = origin + np.bincount(leaf, counts * (outcome.values - origin[leaf]), len(tree)) / n
        squares = np.bincount(leaf, counts * (outcome.values - mean[leaf]) ** 2, len(tree))
        return cls.pooled(tree, mean, squares)

    @classmethod
    def pooled(cls, tree: Tree, mean: np.ndarray, squares: np.ndarray) -> "MeanEstimates":
        """From the leaves' means and sums of squares. The latter are zero at other nodes."""
        n, mean, squares = tree.nodes["n"], mean.copy(), squares.copy()
        for level in tree.levels[:0:-1]:
            parent = tree.parent[level]
            mean[parent] = origin = mean[tree.nodes["first_child"][parent]]
            np.add.at(mean, parent, n[level] * (mean[level] - origin) / n[parent])
            np.add.at(
                squares, parent, squares[level] + n[level] * (mean[level] - mean[parent]) ** 2
            )
        return cls(n.copy(), mean, squares)

    def cut_back(self, tree: Tree, kept: np.ndarray) -> "MeanEstimates":
        return MeanEstimates(self.n[kept], self.mean[kept], self.squares[kept])

    def columns(self, nodes: np.ndarray) -> dict[str, Any]:
        n, mean = self.n[nodes], self.mean[nodes]
        df = np.where(n > 1, n - 1, np.nan)
        sd = np.sqrt(self.squares[nodes] / df)
        margin = stdtrit(df, 0.5 + LEVEL / 2) * sd / np.sqrt(n)
        return {"mean": mean, "mean_low": mean - margin, "mean_high": mean + margin, "sd": sd}
