"""How well each node of an impurity tree fits, in training and on rows held out."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import xlogy

from stattrees.tree.estimates import class_sums, node_means
from stattrees.tree.tree import Tree


class Fit(NamedTuple):
    prediction: np.ndarray  # per node
    risk: np.ndarray  # per node: its impurity times its weight


class Loss(Protocol):
    def fit(self, tree: Tree, leaf: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> Fit:
        """From the given rows of the sample, their leaves and their weights."""

    def of(self, prediction: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The loss of one case in each of the given rows."""


@dataclass(frozen=True)
class Brier:
    """Held-out error rates would often keep splits of noise, and drop those on a rare class."""

    classes: np.ndarray
    n_classes: int
    criterion: str

    def fit(self, tree: Tree, leaf: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> Fit:
        sums = class_sums(tree, leaf, self.classes[rows], self.n_classes, weights)
        weight = sums.sum(axis=1)
        shares = sums / weight[:, np.newaxis]
        if self.criterion == "entropy":
            impurity = -xlogy(shares, shares).sum(axis=1) / np.log(2)
        elif self.criterion == "misclassification":
            impurity = 1 - shares.max(axis=1)
        else:
            impurity = 1 - (shares**2).sum(axis=1)
        return Fit(shares, weight * impurity)

    def of(self, prediction: np.ndarray, rows: np.ndarray) -> np.ndarray:
        of_truth = prediction[np.arange(len(rows)), self.classes[rows]]
        return 1 - 2 * of_truth + np.einsum("ik,ik->i", prediction, prediction)


@dataclass(frozen=True)
class SquaredError:
    target: np.ndarray

    def fit(self, tree: Tree, leaf: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> Fit:
        _, mean, squares = node_means(tree, leaf, self.target[rows], weights)
        return Fit(mean, squares)

    def of(self, prediction: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (self.target[rows] - prediction) ** 2


@dataclass(frozen=True)
class PoissonDeviance:
    """As in rpart, a node's rate is shrunk towards the root's by one event, so it is never 0."""

    exposure: np.ndarray
    event: np.ndarray
    one_event: float  # the mean weight of a case

    def fit(self, tree: Tree, leaf: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> Fit:
        event, exposure = self.event[rows], self.exposure[rows]
        events, exposures, log_exposures = (
            tree.summed_up(np.bincount(leaf, weights * values, len(tree)))
            for values in (event, exposure, xlogy(event, exposure))
        )
        prior = self.one_event
        rate = (events + prior) / (exposures + prior * exposures[0] / (events[0] or prior))
        return Fit(rate, 2 * (rate * exposures - events - events * np.log(rate) - log_exposures))

    def of(self, prediction: np.ndarray, rows: np.ndarray) -> np.ndarray:
        event, expected = self.event[rows], prediction * self.exposure[rows]
        return 2 * (expected - event - xlogy(event, expected))
