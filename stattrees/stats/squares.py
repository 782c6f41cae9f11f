"""The between-group sum of squares, for a numeric target.

A cell holds the number of cases, their weight, and their weighted sum about the node's mean.
"""

from typing import NamedTuple

import numpy as np

from stattrees.compiled import aligned, implements
from stattrees.stats import criterion
from stattrees.stats import statistic as api


class Squares(NamedTuple):
    target: np.ndarray
    counts: np.ndarray
    weights: np.ndarray  # of a row's cases together
    as_test: bool  # score over the node's variance, which is roughly chi-square
    values: np.ndarray  # each of the node's rows as a cell
    total: np.ndarray  # the node's cell, and in the last column the factor on scores

    @property
    def width(self) -> int:
        return len(self.total)

    @classmethod
    def of(
        cls, target: np.ndarray, counts: np.ndarray, weights: np.ndarray, as_test: bool = False
    ) -> "Squares":
        return cls(target, counts, weights, as_test, aligned(len(target), 4), np.zeros(4))


@implements(api.prepare, Squares)
def _prepare(self: Squares, rows: np.ndarray) -> bool:
    values, origin = self.values, self.target[rows[0]]
    n = total_weight = shift = 0.0
    varies = False
    for i in range(len(rows)):
        count, weight, y = (
            self.counts[rows[i]],
            self.weights[rows[i]],
            self.target[rows[i]] - origin,
        )
        values[i, 0], values[i, 1], values[i, 2], values[i, 3] = count, weight, y, 0.0
        n, total_weight, shift = n + count, total_weight + weight, shift + weight * y
        varies |= y != 0
    mean = shift / total_weight
    squares = 0.0
    for i in range(len(rows)):
        deviation = values[i, 2] - mean
        values[i, 2] = values[i, 1] * deviation
        squares += values[i, 2] * deviation
    self.total[3] = (n - 1) / squares if self.as_test else 1.0
    self.total[0], self.total[1], self.total[2] = n, total_weight, 0.0
    return varies and (squares > 1e-290 or not self.as_test)


implements(api.tabulate, Squares)(api.add_values)


@implements(api.score_cuts, Squares)
def _score_cuts(
    self: Squares, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    """W_left W_right / W × (the difference of means)²."""
    weight, mean = self.total[1], self.total[2] / self.total[1]
    n_left = w_left = sum_left = 0.0
    for c in range(len(order)):
        slot = order[c]
        n_left, w_left = n_left + cells[slot, 0], w_left + cells[slot, 1]
        sum_left += cells[slot, 2]
        balance = w_left * (weight - w_left)
        score = self.total[3] * weight * (sum_left - w_left * mean) ** 2 / balance
        sizes[c], scores[c] = n_left, score if balance > 1e-14 * weight**2 else 0.0


@implements(api.score_groups, Squares)
def _score_groups(self: Squares, cells: np.ndarray, slots: np.ndarray) -> float:
    between = 0.0
    for slot in slots:
        between += cells[slot, 2] ** 2 / cells[slot, 1]
    return self.total[3] * between


implements(api.cut_df, Squares)(api.one_df)
implements(api.n_orderings, Squares)(api.one_ordering)


@implements(api.sort_key, Squares)
def _sort_key(self: Squares, cell: np.ndarray, ordering: int) -> float:
    return cell[2] / cell[1]


implements(criterion.as_reported, Squares)(criterion.as_it_is)
