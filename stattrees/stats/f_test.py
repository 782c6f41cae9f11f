"""The F test of means, classical or guarded by Welch's, for a numeric target.

A cell holds the number of cases, and their sum and sum of squares about the node's mean. Its
fourth column is padding.
"""

import math
from typing import NamedTuple

import numpy as np

from stattrees.compiled import aligned, implements, inline, inner
from stattrees.stats import statistic as api
from stattrees.stats.statistic import Result, Table, copy_to, has_missing
from stattrees.stats.tails import log_f_tail

# A sum of squares below this share of the raw one is rounding error.
_ZERO = 1e-13


class FTest(NamedTuple):
    target: np.ndarray
    counts: np.ndarray
    welch: bool  # report the larger of the classical and Welch p-values
    infinite_f: bool  # as SPSS: no variation within groups gives p = 0, whatever the df
    values: np.ndarray  # each of the node's rows as a cell
    total: np.ndarray  # the node's cell
    pair: np.ndarray  # workspace for two cells

    width = pair_width = 4  # type: ignore[misc]

    @classmethod
    def of(cls, target: np.ndarray, counts: np.ndarray, welch: bool, infinite_f: bool) -> "FTest":
        workspace = aligned(len(target), 4), np.empty(3), np.empty((2, 3))
        return cls(target, counts, welch, infinite_f, *workspace)


@inline
def _within(cell: np.ndarray) -> float:
    squares = cell[2] - cell[1] ** 2 / cell[0]
    return squares if squares > _ZERO * cell[2] else 0.0


@inline
def _variance(cell: np.ndarray, pooled: float, pooled_df: float) -> tuple[float, float]:
    """A group's variance and its df. A group that shows none borrows the pooled one."""
    within = _within(cell)
    return (within / (cell[0] - 1), cell[0] - 1) if within > 0 else (pooled, pooled_df)


@inner
def _referred_to_f(statistic: float, df: float, df2: float) -> Result:
    return Result(statistic, df, df2, log_f_tail(statistic, df, df2))


@inner
def _welch(cells: np.ndarray, pooled: float, pooled_df: float) -> Result:
    """Welch (1951): each mean is weighted by its own precision."""
    k = len(cells)
    precision = centre = 0.0
    for g in range(k):
        variance, _ = _variance(cells[g], pooled, pooled_df)
        precision += cells[g, 0] / variance
        centre += cells[g, 1] / variance
    centre /= precision
    between = imbalance = 0.0
    for g in range(k):
        variance, df = _variance(cells[g], pooled, pooled_df)
        weight = cells[g, 0] / variance
        between += weight * (cells[g, 1] / cells[g, 0] - centre) ** 2
        imbalance += (1 - weight / precision) ** 2 / df
    statistic = between / (k - 1) / (1 + 2 * (k - 2) * imbalance / (k * k - 1))
    return _referred_to_f(statistic, k - 1.0, (k * k - 1) / (3 * imbalance))


@inner
def _compare_means(self: FTest, cells: np.ndarray, guarded: bool) -> Result:
    n = total = squares = within = between = 0.0
    for g in range(len(cells)):
        n, total, squares = n + cells[g, 0], total + cells[g, 1], squares + cells[g, 2]
        within += _within(cells[g])
    for g in range(len(cells)):
        between += cells[g, 0] * (cells[g, 1] / cells[g, 0] - total / n) ** 2
    df, df2 = len(cells) - 1.0, n - len(cells)
    if within == 0 and between <= _ZERO * squares:
        return Result(0.0, df, df2, 0.0)
    if within == 0 and self.infinite_f:
        return Result(math.inf, df, df2, -math.inf)
    if df2 <= 0:
        return Result(0.0, df, df2, 0.0)
    pooled = max(within, _ZERO * squares) / df2
    classical = _referred_to_f(between / df / pooled, df, df2)
    if not guarded:
        return classical
    welch = _welch(cells, pooled, df2)
    return welch if welch.log_p > classical.log_p else classical


@implements(api.prepare, FTest)
def _prepare(self: FTest, rows: np.ndarray) -> bool:
    origin = self.target[rows[0]]
    n = shift = 0.0
    for i in range(len(rows)):
        count, y = self.counts[rows[i]], self.target[rows[i]] - origin
        self.values[i, 0], self.values[i, 1], self.values[i, 3] = count, y, 0.0
        n, shift = n + count, shift + count * y
    mean, total, squares = shift / n, 0.0, 0.0
    for i in range(len(rows)):
        count, y = self.values[i, 0], self.values[i, 1] - mean
        self.values[i, 1], self.values[i, 2] = count * y, count * y * y
        total, squares = total + count * y, squares + count * y * y
    self.total[0], self.total[1], self.total[2] = n, total, squares
    return squares > 0


implements(api.tabulate, FTest)(api.add_values)


@implements(api.score_cuts, FTest)
def _score_cuts(
    self: FTest, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    """The between-group sum of squares over the node's variance, which ranks cuts as F does."""
    n = self.total[0]
    scale = n * (n - 1) / self.total[2]
    n_left = sum_left = 0.0
    for c in range(len(order)):
        n_left += cells[order[c], 0]
        sum_left += cells[order[c], 1]
        sizes[c], scores[c] = n_left, scale * sum_left**2 / (n_left * (n - n_left))


@implements(api.score_groups, FTest)
def _score_groups(self: FTest, cells: np.ndarray, slots: np.ndarray) -> float:
    between = 0.0
    for slot in slots:
        between += cells[slot, 1] ** 2 / cells[slot, 0]
    return between * (self.total[0] - 1) / self.total[2]


implements(api.cut_df, FTest)(api.one_df)
implements(api.n_orderings, FTest)(api.one_ordering)


@implements(api.sort_key, FTest)
def _sort_key(self: FTest, cell: np.ndarray, ordering: int) -> float:
    return cell[1] / cell[0]


implements(api.tabulate_pairs, FTest)(api.cells_as_pair_sums)


@implements(api.pair_log_p, FTest)
def _pair_log_p(self: FTest, first: np.ndarray, second: np.ndarray) -> float:
    copy_to(self.pair[0], first)
    copy_to(self.pair[1], second)
    return _compare_means(self, self.pair, self.welch).log_p


@implements(api.compare_groups, FTest)
def _compare_groups(self: FTest, table: Table, n_groups: int) -> Result:
    return _compare_means(self, table.grouped[:n_groups], self.welch)


@implements(api.rank_groups, FTest)
def _rank_groups(self: FTest, table: Table, n_groups: int) -> float:
    """Classical, because Welch's df grow with the groups, which rewards splitting equal ones."""
    return _compare_means(self, table.grouped[:n_groups], False).log_p


@implements(api.compare_trend, FTest)
def _compare_trend(self: FTest, table: Table) -> Result:
    """Regress on the score and the missing indicator, which are orthogonal.

    The counterpart of Welch's test uses the sandwich variance, with Satterthwaite's df.
    """
    cells, n, n_missing = table.cells, self.total[0], table.cells[0, 0]
    n_valid = n - n_missing
    valid_mean = (self.total[1] - cells[0, 1]) / n_valid
    score_squares = score_fourths = products = 0.0
    for slot in table.present:
        score = table.score[slot]
        score_squares += cells[slot, 0] * score**2
        score_fourths += cells[slot, 0] * score**4
        products += cells[slot, 1] * score
    slope = products / score_squares
    residual = sandwich = 0.0
    for slot in table.present[has_missing(table) :]:
        fitted = valid_mean + slope * table.score[slot]
        squares = cells[slot, 2] - fitted * (2 * cells[slot, 1] - cells[slot, 0] * fitted)
        residual += squares
        sandwich += squares * table.score[slot] ** 2

    explained, df, gap, missing_within = slope * products, 1.0, 0.0, 0.0
    if has_missing(table):
        df, gap, missing_within = 2.0, cells[0, 1] / n_missing - valid_mean, _within(cells[0])
        explained += gap**2 * n_missing * n_valid / n
    df2 = n - df - 1
    if n_valid <= 2:
        return Result(0.0, df, df2, 0.0)
    pooled = max(residual + missing_within, _ZERO * self.total[2]) / df2
    classical = _referred_to_f(explained / df / pooled, df, df2)
    if not self.welch or residual <= _ZERO * self.total[2]:
        return classical

    wald = products**2 / (sandwich * n_valid / (n_valid - 2))
    df2 = min(df2, score_squares**2 / score_fourths)
    if has_missing(table):
        variance, missing_df = _variance(cells[0], pooled, df2)
        missing_part, valid_part = variance / n_missing, residual / (n_valid - 2) / n_valid
        wald += gap**2 / (missing_part + valid_part)
        gap_df = (missing_part + valid_part) ** 2 / (
            missing_part**2 / missing_df + valid_part**2 / (n_valid - 2)
        )
        df2 = 2 / (1 / df2 + 1 / gap_df)
    robust = _referred_to_f(wald / df, df, df2)
    return robust if robust.log_p > classical.log_p else classical


@implements(api.safe_log_p, FTest)
def _safe_log_p(
    self: FTest, table: Table, n_groups: int, result: Result, thin_below: float, is_trend: bool
) -> float:
    return result.log_p
