"""Goodman's (1979) row-effects test, for an ordered target.

In group i, the share of class j is proportional to b_j exp(g_i z_j), where z_j is the class's
score. The statistic is the likelihood ratio against equal g_i, on one df per extra group. Cells
are those of `ChiSquare`.
"""

import math
from typing import NamedTuple

import numpy as np

from stattrees.compiled import implements, inline, inner
from stattrees.stats import statistic as api
from stattrees.stats.chi_square import ChiSquare
from stattrees.stats.statistic import Result, Table, copy_to, has_missing
from stattrees.stats.tails import log_chi2_tail

_SPSS_ROUNDS, _SPSS_TOLERANCE = 100, 0.001
_MOST_STEPS, _LONGEST_STEP = 200, 2.0
# Per case. It keeps Newton's equations solvable, as the model has two parameters to spare.
_RIDGE = 1e-12
# The rows of `by_class` and `by_group`. A group's SLOPE and CURVE are derivatives in its g.
VALUE, STEP, MARGIN, CENTRED, SHARE = range(5)
SLOPE, CURVE = 2, 3


class RowEffects(NamedTuple):
    nominal: ChiSquare
    scores: np.ndarray  # per class
    spss: bool  # take SPSS's rounds, converged or not
    node_scores: np.ndarray  # with mean 0 and variance 1 in the node
    by_class: np.ndarray
    by_group: np.ndarray
    crossed: np.ndarray  # groups by classes
    hessian: np.ndarray

    @classmethod
    def of(
        cls,
        classes: np.ndarray,
        scores: np.ndarray,
        counts: np.ndarray,
        max_groups: int,
        spss: bool,
    ) -> "RowEffects":
        k, nominal = len(scores), ChiSquare.of(classes, len(scores), counts, True)
        shapes = k, (5, k), (4, max_groups), (max_groups, k), (k, k)
        return cls(nominal, scores, spss, *map(np.empty, shapes))  # type: ignore[arg-type]

    @property
    def width(self) -> int:
        return self.nominal.width

    @property
    def pair_width(self) -> int:
        return self.width


@inline
def _score_sum(cell: np.ndarray, scores: np.ndarray) -> float:
    total = 0.0
    for j in range(len(scores)):
        total += cell[1 + j] * scores[j]
    return total


@inner
def _take_margins(self: RowEffects, cells: np.ndarray) -> tuple[float, float]:
    """Fill the classes' totals and centred scores; return the cases and the scores' variance."""
    margin, z, n, mean, variance = self.by_class[MARGIN], self.by_class[CENTRED], 0.0, 0.0, 0.0
    for j in range(len(z)):
        margin[j] = 0.0
        for i in range(len(cells)):
            margin[j] += cells[i, 1 + j]
        n, mean = n + margin[j], mean + margin[j] * self.scores[j]
    for j in range(len(z)):
        z[j] = self.scores[j] - mean / n
        variance += margin[j] * z[j] ** 2 / n
    return n, variance


@inner
def _fit_shares(self: RowEffects, i: int, length: float) -> float:
    """Group i's shares after a step of this length. Returns the log of what they are divided by."""
    b, shares = self.by_class, self.by_class[SHARE]
    g, top, total = self.by_group[VALUE, i] + length * self.by_group[STEP, i], -math.inf, 0.0
    for j in range(len(shares)):
        exponent = b[VALUE, j] + length * b[STEP, j] + g * b[CENTRED, j]
        shares[j] = exponent if b[MARGIN, j] > 0 else -math.inf
        top = max(top, shares[j])
    for j in range(len(shares)):
        shares[j] = b[MARGIN, j] * math.exp(shares[j] - top)
        total += shares[j]
    for j in range(len(shares)):
        shares[j] /= total
    return top + math.log(total)


@inner
def _log_ratio(self: RowEffects, cells: np.ndarray, n: float, length: float) -> float:
    """The log-likelihood after a step of this length, less that of independence."""
    b, total = self.by_class, 0.0
    for j in range(b.shape[1]):
        total += b[MARGIN, j] * (b[VALUE, j] + length * b[STEP, j])
    for i in range(len(cells)):
        g = self.by_group[VALUE, i] + length * self.by_group[STEP, i]
        total += g * _score_sum(cells[i], b[CENTRED])
        total -= cells[i, 0] * (_fit_shares(self, i, length) - math.log(n))
    return total


@inner
def _solve(matrix: np.ndarray, vector: np.ndarray) -> None:
    """In place, for a positive definite matrix."""
    for j in range(len(vector)):
        for other in range(len(vector)):
            if other != j:
                factor = matrix[other, j] / matrix[j, j]
                vector[other] -= factor * vector[j]
                for k in range(j, len(vector)):
                    matrix[other, k] -= factor * matrix[j, k]
    for j in range(len(vector)):
        vector[j] /= matrix[j, j]


@inner
def _newton_step(self: RowEffects, cells: np.ndarray, n: float) -> float:
    """Fill the steps, and return the longest of any g.

    Each g meets only the b's in the Hessian, so the g's are eliminated first.
    """
    z, shares, step = self.by_class[CENTRED], self.by_class[SHARE], self.by_class[STEP]
    groups, crossed, hessian = self.by_group, self.crossed, self.hessian
    for j in range(len(z)):
        step[j] = self.by_class[MARGIN, j]
        for k in range(len(z)):
            hessian[j, k] = _RIDGE * n * (j == k)
    for i in range(len(cells)):
        _fit_shares(self, i, 0.0)
        size, mean, curve = cells[i, 0], 0.0, _RIDGE * cells[i, 0]
        for j in range(len(z)):
            mean += shares[j] * z[j]
        for j in range(len(z)):
            crossed[i, j] = size * shares[j] * (z[j] - mean)
            curve += crossed[i, j] * (z[j] - mean)
        groups[SLOPE, i], groups[CURVE, i] = _score_sum(cells[i], z) - size * mean, curve
        for j in range(len(z)):
            step[j] -= size * shares[j] + crossed[i, j] * groups[SLOPE, i] / curve
            for k in range(len(z)):
                hessian[j, k] += size * shares[j] * ((j == k) - shares[k])
                hessian[j, k] -= crossed[i, j] * crossed[i, k] / curve
    _solve(hessian, step)
    longest = 0.0
    for i in range(len(cells)):
        groups[STEP, i] = groups[SLOPE, i] / groups[CURVE, i]
        for j in range(len(z)):
            groups[STEP, i] -= crossed[i, j] * step[j] / groups[CURVE, i]
        longest = max(longest, abs(groups[STEP, i]))
    return longest


@inner
def _converged(self: RowEffects, cells: np.ndarray, n: float) -> float:
    """By Newton's method, which reaches the limit even when the groups' classes do not overlap."""
    b, g, best, noise = self.by_class, self.by_group, 0.0, 1e-14 * n
    for j in range(b.shape[1]):
        b[VALUE, j] = 0.0
    for i in range(len(cells)):
        g[VALUE, i] = g[STEP, i] = 0.0
    for _ in range(_MOST_STEPS):
        length = min(1.0, _LONGEST_STEP / _newton_step(self, cells, n))
        reached = _log_ratio(self, cells, n, length)
        while reached < best - noise and length > 1e-9:
            length /= 2
            reached = _log_ratio(self, cells, n, length)
        if not reached > best + noise:
            break
        best = reached
        for j in range(b.shape[1]):
            b[VALUE, j] += length * b[STEP, j]
        for i in range(len(cells)):
            g[VALUE, i] += length * g[STEP, i]
    return 2 * best


@inner
def _spss_round(self: RowEffects, cells: np.ndarray) -> float:
    """Scale the fitted counts to each margin, then tilt each row. Returns the largest change."""
    fitted, z, margin = self.crossed, self.by_class[CENTRED], self.by_class[MARGIN]
    row_factor, column_factor, change = self.by_group[STEP], self.by_class[STEP], 0.0
    for i in range(len(cells)):
        total = 0.0
        for j in range(len(z)):
            total += fitted[i, j]
        row_factor[i] = cells[i, 0] / total
    for j in range(len(z)):
        total = 0.0
        for i in range(len(cells)):
            total += fitted[i, j] * row_factor[i]
        column_factor[j] = margin[j] / total if total > 0 else 0.0
    for i in range(len(cells)):
        excess = squares = 0.0
        for j in range(len(z)):
            scaled = fitted[i, j] * row_factor[i] * column_factor[j]
            excess += z[j] * (cells[i, 1 + j] - scaled)
            squares += z[j] ** 2 * scaled
        tilt = 1 + excess / squares
        for j in range(len(z)):
            new = fitted[i, j] * row_factor[i] * column_factor[j]
            new *= tilt ** z[j] if tilt > 0 else 1.0
            change, fitted[i, j] = max(change, abs(new - fitted[i, j])), new
    return change


@inner
def _as_spss(self: RowEffects, cells: np.ndarray, n: float) -> float:
    fitted, margin, statistic = self.crossed, self.by_class[MARGIN], 0.0
    for i in range(len(cells)):
        for j in range(len(margin)):
            fitted[i, j] = margin[j] > 0
    for _ in range(_SPSS_ROUNDS):
        if _spss_round(self, cells) < _SPSS_TOLERANCE:
            break
    for i in range(len(cells)):
        for j in range(len(margin)):
            if fitted[i, j] > 0:
                statistic += fitted[i, j] * math.log(fitted[i, j] * n / (cells[i, 0] * margin[j]))
    return max(2 * statistic, 0.0)


@inner
def _test(self: RowEffects, cells: np.ndarray) -> Result:
    n, variance = _take_margins(self, cells)
    statistic, df = 0.0, len(cells) - 1.0
    if variance > 0:
        statistic = _as_spss(self, cells, n) if self.spss else _converged(self, cells, n)
    return Result(statistic, df, math.nan, log_chi2_tail(statistic, df))


@implements(api.prepare, RowEffects)
def _prepare(self: RowEffects, rows: np.ndarray) -> bool:
    if not api.prepare(self.nominal, rows):
        return False
    copy_to(self.nominal.pair[0], self.nominal.total)
    _, variance = _take_margins(self, self.nominal.pair[:1])
    for j in range(len(self.scores)):
        self.node_scores[j] = self.by_class[CENTRED, j] / math.sqrt(variance)
    return True


@implements(api.tabulate, RowEffects)
def _tabulate(self: RowEffects, slots: np.ndarray, cells: np.ndarray) -> None:
    api.tabulate(self.nominal, slots, cells)


@implements(api.score_cuts, RowEffects)
def _score_cuts(
    self: RowEffects, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    """The model's score test, which compares mean scores and needs no iteration."""
    n, n_left, sum_left = self.nominal.total[0], 0.0, 0.0
    for c in range(len(order)):
        n_left += cells[order[c], 0]
        sum_left += _score_sum(cells[order[c]], self.node_scores)
        sizes[c], scores[c] = n_left, n * sum_left**2 / (n_left * (n - n_left))


implements(api.cut_df, RowEffects)(api.one_df)
implements(api.n_orderings, RowEffects)(api.one_ordering)
implements(api.tabulate_pairs, RowEffects)(api.cells_as_pair_sums)
implements(api.rank_groups, RowEffects)(api.rank_by_test)


@implements(api.sort_key, RowEffects)
def _sort_key(self: RowEffects, cell: np.ndarray, ordering: int) -> float:
    return _score_sum(cell, self.scores) / cell[0]


@implements(api.pair_log_p, RowEffects)
def _pair_log_p(self: RowEffects, first: np.ndarray, second: np.ndarray) -> float:
    copy_to(self.nominal.pair[0], first)
    copy_to(self.nominal.pair[1], second)
    return _test(self, self.nominal.pair).log_p


@implements(api.compare_groups, RowEffects)
def _compare_groups(self: RowEffects, table: Table, n_groups: int) -> Result:
    return _test(self, table.grouped[:n_groups])


@implements(api.compare_trend, RowEffects)
def _compare_trend(self: RowEffects, table: Table) -> Result:
    """Mantel's linear-by-linear test, (n - 1) r², plus the like for being missing."""
    n, n_missing, products, squares = self.nominal.total[0], table.cells[0, 0], 0.0, 0.0
    for slot in table.present:
        products += table.score[slot] * _score_sum(table.cells[slot], self.node_scores)
        squares += table.score[slot] ** 2 * table.cells[slot, 0]
    explained, df = products**2 / squares, 1.0 + has_missing(table)
    if has_missing(table):
        excess = _score_sum(table.cells[0], self.node_scores)
        explained += excess**2 / (n_missing * (1 - n_missing / n))
    statistic = explained * (n - 1) / n
    return Result(statistic, df, math.nan, log_chi2_tail(statistic, df))


@implements(api.safe_log_p, RowEffects)
def _safe_log_p(
    self: RowEffects, table: Table, n_groups: int, result: Result, thin_below: float, is_trend: bool
) -> float:
    """As for `ChiSquare`: in a thin table, the smaller of the likelihood ratio and score tests."""
    grouped, total = table.grouped[:n_groups], self.nominal.total
    score_test, thin = 0.0, False
    for i in range(n_groups):
        score_test += _score_sum(grouped[i], self.node_scores) ** 2 / grouped[i, 0]
        for j in range(1, len(total)):
            thin |= 0 < grouped[i, 0] * total[j] / total[0] < thin_below
    if not thin or score_test == 0 or result.statistic == 0:
        return result.log_p
    if is_trend:
        return api.scaled_log_p(result, _test(self, grouped).statistic / score_test)
    return api.scaled_log_p(result, score_test / result.statistic)
