"""Criteria for a nominal target that measure a split without testing it.

A cell holds the number of cases, then the weight in each class.
"""

import math
from typing import NamedTuple

import numpy as np

from stattrees.compiled import implements, inline
from stattrees.stats import criterion
from stattrees.stats import statistic as api
from stattrees.stats.statistic import add_to

CRITERIA = ("gini", "entropy", "twoing", "misclassification", "theta", "delta", "belson")
GINI, ENTROPY, TWOING, MISCLASSIFICATION, THETA, DELTA, BELSON = range(len(CRITERIA))


class Impurity(NamedTuple):
    kind: int
    classes: np.ndarray
    counts: np.ndarray
    weights: np.ndarray  # of a row's cases together
    node_classes: np.ndarray
    node_values: np.ndarray  # each of the node's rows' count and weight
    total: np.ndarray  # the node's cell
    left: np.ndarray  # workspace

    @classmethod
    def of(
        cls, name: str, classes: np.ndarray, n_classes: int, counts: np.ndarray, weights: np.ndarray
    ) -> "Impurity":
        node = np.empty_like(classes), np.empty((len(classes), 2))
        cells = np.empty(1 + n_classes), np.empty(1 + n_classes)
        return cls(CRITERIA.index(name), classes, counts, weights, *node, *cells)

    @property
    def width(self) -> int:
        return len(self.total)


@inline
def weight_of(cell: np.ndarray) -> float:
    weight = 0.0
    for k in range(1, len(cell)):
        weight += cell[k]
    return weight


@inline
def x_log_x(x: float) -> float:
    """In bits. Rounding can leave an empty class slightly negative."""
    return x * math.log2(x) if x > 0 else 0.0


@inline
def _gain(kind: int, left: np.ndarray, total: np.ndarray, weight: float) -> float:
    """A two-way split's worth, times the node's weight, but for a constant that `_base` gives."""
    w_left = weight_of(left)
    w_right, gain = weight - w_left, 0.0
    if min(w_left, w_right) <= 1e-14 * weight:
        return 0.0
    if kind == ENTROPY:
        for k in range(1, len(total)):
            gain += x_log_x(left[k]) + x_log_x(total[k] - left[k])
        return gain - x_log_x(w_left) - x_log_x(w_right)
    if kind in (MISCLASSIFICATION, THETA):
        most_left = most_right = 0.0
        for k in range(1, len(total)):
            most_left, most_right = max(most_left, left[k]), max(most_right, total[k] - left[k])
        return most_left + most_right
    # The others are functions of how far the left counts are from independence.
    for k in range(1, len(total)):
        deviation = left[k] * weight - w_left * total[k]
        gain += deviation**2 if kind == GINI else abs(deviation)
    if kind == GINI:
        return gain / (weight * w_left * w_right)
    if kind == TWOING:
        return gain**2 / (4 * weight * w_left * w_right)
    return gain / weight * (2 if kind == DELTA else 0.5)


@inline
def _base(kind: int, total: np.ndarray, weight: float) -> float:
    """What `_gain` gives for a split that achieves nothing."""
    base = 0.0
    for k in range(1, len(total)):
        if kind == ENTROPY:
            base += x_log_x(total[k])
        elif kind in (MISCLASSIFICATION, THETA):
            base = max(base, total[k])
    return base - x_log_x(weight) if kind == ENTROPY else base


@implements(api.prepare, Impurity)
def _prepare(self: Impurity, rows: np.ndarray) -> bool:
    for k in range(len(self.total)):
        self.total[k] = 0.0
    n, varies = 0.0, False
    for i in range(len(rows)):
        label, count, weight = self.classes[rows[i]], self.counts[rows[i]], self.weights[rows[i]]
        self.node_classes[i], self.node_values[i, 0], self.node_values[i, 1] = label, count, weight
        self.total[1 + label] += weight
        n, varies = n + count, varies | (label != self.node_classes[0])
    self.total[0] = n
    return varies


@implements(api.tabulate, Impurity)
def _tabulate(self: Impurity, slots: np.ndarray, cells: np.ndarray) -> None:
    for i in range(len(slots)):
        slot, count, weight = slots[i], self.node_values[i, 0], self.node_values[i, 1]
        cells[slot, 1 + self.node_classes[i]] += weight
        cells[slot, 0] += count


@inline
def _score_two_classes(
    self: Impurity, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    """The commonest criteria, those of default trees and surrogates, without loops over classes."""
    all_0, all_1, is_gini = self.total[1], self.total[2], self.kind == GINI
    weight, n_left, left_0, left_1 = all_0 + all_1, 0.0, 0.0, 0.0
    for c in range(len(order)):
        slot = order[c]
        n_left += cells[slot, 0]
        left_0, left_1 = left_0 + cells[slot, 1], left_1 + cells[slot, 2]
        if is_gini:
            balance = (left_0 + left_1) * (weight - left_0 - left_1)
            gain = 2 * (left_0 * all_1 - left_1 * all_0) ** 2 / (weight * balance)
            gain = gain if balance > 1e-14 * weight**2 else 0.0
        else:
            gain = max(left_0, left_1) + max(all_0 - left_0, all_1 - left_1) - max(all_0, all_1)
            gain = gain if gain > 1e-13 * weight else 0.0
        sizes[c], scores[c] = n_left, gain


@implements(api.score_cuts, Impurity)
def _score_cuts(
    self: Impurity, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    if len(self.total) == 3 and self.kind in (GINI, MISCLASSIFICATION):
        _score_two_classes(self, cells, order, sizes, scores)
        return
    left, weight = self.left, weight_of(self.total)
    base = _base(self.kind, self.total, weight)
    for k in range(len(left)):
        left[k] = 0.0
    for c in range(len(order)):
        add_to(left, cells[order[c]])
        gain = _gain(self.kind, left, self.total, weight) - base
        sizes[c], scores[c] = left[0], gain if gain > 1e-13 * abs(base) else 0.0


implements(api.n_orderings, Impurity)(api.ordering_per_class)


@implements(api.sort_key, Impurity)
def _sort_key(self: Impurity, cell: np.ndarray, ordering: int) -> float:
    return cell[1 + ordering] / weight_of(cell) if weight_of(cell) > 0 else 0.0


@implements(criterion.as_reported, Impurity)
def _as_reported(self: Impurity, score: float) -> float:
    """Theta is the share of correct predictions; an impurity's decrease is per unit of weight."""
    weight = weight_of(self.total)
    if self.kind in (DELTA, BELSON):
        return score
    return (score + (_base(THETA, self.total, weight) if self.kind == THETA else 0.0)) / weight
