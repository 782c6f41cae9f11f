"""Gradient boosting (Friedman 2001), with predictors chosen by test."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logsumexp, softmax

from stattrees.growth.quick_judge import QuickSignificance
from stattrees.growth.splitter import Cut, Splitter
from stattrees.growth.stepwise import Grower
from stattrees.growth.stopping import Limits
from stattrees.inputs.codes import Codes
from stattrees.inputs.sample import Sample
from stattrees.inputs.targets import Classes
from stattrees.stats.squares import Squares
from stattrees.tree.ensemble import leaves_of
from stattrees.tree.tree import Tree


@dataclass(frozen=True)
class Objective:
    """Squared error, or log loss with one score for two classes and one per class for more."""

    y: np.ndarray  # rows by scores
    is_classes: bool

    @classmethod
    def of(cls, sample: Sample) -> "Objective":
        if not isinstance(outcome := sample.outcome, Classes):
            return cls(sample.numbers.values[:, np.newaxis], False)
        indicators = np.eye(len(outcome.labels))[outcome.codes]
        return cls(indicators[:, 1:] if len(outcome.labels) == 2 else indicators, True)

    def start(self, weights: np.ndarray) -> np.ndarray:
        mean = weights @ self.y / weights.sum()
        if not self.is_classes:
            return mean
        mean = mean.clip(1e-12, 1 - 1e-12)
        return np.log(mean / (1 - mean) if len(mean) == 1 else mean)

    def slopes(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The residuals, and the curvature unless it is 1."""
        if not self.is_classes:
            return self.y - scores, None
        n_scores = scores.shape[1]
        chance = expit(scores) if n_scores == 1 else softmax(scores, axis=1)
        return self.y - chance, chance * (1 - chance) * n_scores / max(n_scores - 1, 1)

    def loss(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        y, scores = self.y[rows], scores[rows]
        if not self.is_classes:
            return (y - scores)[:, 0] ** 2
        total = np.logaddexp(0, scores[:, 0]) if y.shape[1] == 1 else logsumexp(scores, axis=1)
        return total - (y * scores).sum(axis=1)


class ResidualTrees:
    """Grows one tree after another on the same codes, in the same workspace."""

    def __init__(self, sample: Sample, codes: Codes, limits: Limits, log_alpha: float) -> None:
        target, counts, weights = np.zeros((3, len(sample.counts)))
        self.squares = Squares.of(target, counts, weights, as_test=True)
        parts = self.squares, QuickSignificance(), Cut.BETWEEN_BINS, limits.min_leaf
        splitter = Splitter.two_way(codes, *parts)
        self.grower, self.sample = Grower.of(splitter, sample.usable, limits, log_alpha), sample
        self.values = np.array([sample.values(j) for j in range(len(codes.ordered))])
        self.position = np.arange(len(codes.ordered), dtype=np.uint32)

    def use(self, counts: np.ndarray) -> None:
        weights = self.sample.weights
        self.squares.counts[:] = counts
        self.squares.weights[:] = counts if weights is None else counts * weights

    def grow(
        self, residual: np.ndarray, curvature: np.ndarray | None
    ) -> tuple[Tree, np.ndarray, np.ndarray]:
        """A tree, the Newton step in each of its leaves, and every row's leaf."""
        self.squares.target[:], weights = residual, self.squares.weights
        tree, _ = Tree.of_notes(self.sample.schema, *self.grower.grow().parts())
        leaf = leaves_of(tree, self.values, self.position)
        slope = np.bincount(leaf, weights * residual, len(tree))
        bend = np.bincount(leaf, weights if curvature is None else weights * curvature, len(tree))
        step = np.divide(slope, bend, out=np.zeros(len(tree)), where=bend > 1e-150)
        # Where a leaf is confidently wrong, the curvature vanishes and the step would be huge.
        return tree, step if curvature is None else step.clip(-20, 20), leaf
