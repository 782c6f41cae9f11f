"""Pearson's and the likelihood-ratio chi-square, for a nominal target.

A cell holds the number of cases, then the number in each class.
"""

import math
from typing import NamedTuple

import numpy as np

from stattrees.compiled import implements, inner
from stattrees.stats import statistic as api
from stattrees.stats.statistic import Result, Table, add_to, copy_to, has_missing
from stattrees.stats.tails import log_chi2_tail


class ChiSquare(NamedTuple):
    classes: np.ndarray
    counts: np.ndarray
    likelihood_ratio: bool
    node_classes: np.ndarray
    node_counts: np.ndarray
    total: np.ndarray  # the node's cell
    pair: np.ndarray  # workspace for two cells

    @classmethod
    def of(
        cls, classes: np.ndarray, n_classes: int, counts: np.ndarray, likelihood_ratio: bool
    ) -> "ChiSquare":
        node = np.empty_like(classes), np.empty_like(counts), np.empty(1 + n_classes)
        return cls(classes, counts, likelihood_ratio, *node, np.empty((2, 1 + n_classes)))

    @property
    def width(self) -> int:
        return max(len(self.total), 4)  # an empty class does no harm, and four is the fast width

    @property
    def pair_width(self) -> int:
        return self.width


@inner
def _chi_square(cells: np.ndarray, likelihood_ratio: bool) -> tuple[float, float, float]:
    """The statistic, its degrees of freedom and the smallest expected count of a table."""
    n = 0.0
    for g in range(len(cells)):
        n += cells[g, 0]
    statistic, n_classes, least_expected = 0.0, 0, n
    for k in range(1, cells.shape[1]):
        in_class = 0.0
        for g in range(len(cells)):
            in_class += cells[g, k]
        if in_class == 0:
            continue
        n_classes += 1
        for g in range(len(cells)):
            observed, expected = cells[g, k], cells[g, 0] * in_class / n
            least_expected = min(least_expected, expected)
            if not likelihood_ratio:
                statistic += (observed - expected) ** 2 / expected
            elif observed > 0:
                statistic += 2 * observed * math.log(observed / expected)
    return max(statistic, 0.0), float((len(cells) - 1) * (n_classes - 1)), least_expected


@implements(api.prepare, ChiSquare)
def _prepare(self: ChiSquare, rows: np.ndarray) -> bool:
    for k in range(len(self.total)):
        self.total[k] = 0.0
    n = 0.0
    for i in range(len(rows)):
        label, count = self.classes[rows[i]], self.counts[rows[i]]
        self.node_classes[i], self.node_counts[i] = label, count
        self.total[1 + label] += count
        n += count
    self.total[0] = n
    return self.total[1 + self.node_classes[0]] < n


@implements(api.tabulate, ChiSquare)
def _tabulate(self: ChiSquare, slots: np.ndarray, cells: np.ndarray) -> None:
    for i in range(len(slots)):
        cells[slots[i], 1 + self.node_classes[i]] += self.node_counts[i]
    for slot in range(len(cells)):
        n = 0.0
        for k in range(1, cells.shape[1]):
            n += cells[slot, k]
        cells[slot, 0] = n


@implements(api.score_cuts, ChiSquare)
def _score_cuts(
    self: ChiSquare, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    left, right, total = self.pair[0], self.pair[1], self.total
    for k in range(len(total)):
        left[k] = 0.0
    for c in range(len(order)):
        add_to(left, cells[order[c]])
        sizes[c] = left[0]
        if self.likelihood_ratio:
            for k in range(len(total)):
                right[k] = total[k] - left[k]
            scores[c] = _chi_square(self.pair, True)[0]
            continue
        # With two groups, Pearson's statistic follows from one group's deviations.
        deviations = 0.0
        for k in range(1, len(total)):
            if total[k] > 0:
                deviations += (left[k] * total[0] - left[0] * total[k]) ** 2 / total[k]
        scores[c] = deviations / (left[0] * (total[0] - left[0]))


@implements(api.score_groups, ChiSquare)
def _score_groups(self: ChiSquare, cells: np.ndarray, slots: np.ndarray) -> float:
    total, score = self.total, 0.0
    for slot in slots:
        for k in range(1, len(total)):
            if total[k] > 0:
                expected = cells[slot, 0] * total[k] / total[0]
                score += (cells[slot, k] - expected) ** 2 / expected
    return score


@implements(api.cut_df, ChiSquare)
def _cut_df(self: ChiSquare) -> float:
    n_classes = 0
    for k in range(1, len(self.total)):
        n_classes += self.total[k] > 0
    return n_classes - 1.0


implements(api.n_orderings, ChiSquare)(api.ordering_per_class)


@implements(api.sort_key, ChiSquare)
def _sort_key(self: ChiSquare, cell: np.ndarray, ordering: int) -> float:
    return cell[1 + ordering] / cell[0]


implements(api.tabulate_pairs, ChiSquare)(api.cells_as_pair_sums)


@implements(api.pair_log_p, ChiSquare)
def _pair_log_p(self: ChiSquare, first: np.ndarray, second: np.ndarray) -> float:
    copy_to(self.pair[0], first)
    copy_to(self.pair[1], second)
    statistic, df, _ = _chi_square(self.pair, self.likelihood_ratio)
    return log_chi2_tail(statistic, df)


@implements(api.compare_groups, ChiSquare)
def _compare_groups(self: ChiSquare, table: Table, n_groups: int) -> Result:
    statistic, df, _ = _chi_square(table.grouped[:n_groups], self.likelihood_ratio)
    return Result(statistic, df, math.nan, log_chi2_tail(statistic, df))


implements(api.rank_groups, ChiSquare)(api.rank_by_test)


@implements(api.compare_trend, ChiSquare)
def _compare_trend(self: ChiSquare, table: Table) -> Result:
    """(n - 1) times the share of each contrast's variation that lies between classes.

    Without missing values this is the Kruskal-Wallis test of the predictor by class.
    """
    n, n_missing = self.total[0], table.cells[0, 0]
    score_sums = self.pair[0]
    for k in range(len(score_sums)):
        score_sums[k] = 0.0
    score_squares = 0.0
    for slot in table.present:
        score_squares += table.cells[slot, 0] * table.score[slot] ** 2
        for k in range(1, len(score_sums)):
            score_sums[k] += table.cells[slot, k] * table.score[slot]
    explained, n_classes = 0.0, 0
    for k in range(1, len(score_sums)):
        if self.total[k] > 0:
            n_classes += 1
            explained += score_sums[k] ** 2 / (self.total[k] * score_squares)
            if has_missing(table):
                excess = table.cells[0, k] - n_missing * self.total[k] / n
                explained += excess**2 / (self.total[k] * n_missing * (1 - n_missing / n))
    statistic, df = (n - 1) * explained, (n_classes - 1.0) * (1 + has_missing(table))
    return Result(statistic, df, math.nan, log_chi2_tail(statistic, df))


@implements(api.safe_log_p, ChiSquare)
def _safe_log_p(
    self: ChiSquare, table: Table, n_groups: int, result: Result, thin_below: float, is_trend: bool
) -> float:
    """Fall back on the smaller of the two statistics.

    The likelihood ratio is the leading term of the saddlepoint tail, and tames an excess in a
    thin cell. Pearson's statistic tames an empty cell.
    """
    grouped = table.grouped[:n_groups]
    own, _, least_expected = _chi_square(grouped, self.likelihood_ratio)
    if least_expected >= thin_below or own == 0:
        return result.log_p
    return api.scaled_log_p(result, _chi_square(grouped, not self.likelihood_ratio)[0] / own)
