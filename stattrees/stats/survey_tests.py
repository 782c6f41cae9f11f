"""Design-based tests of groups and of trend. See `survey` for the sums that they read."""

import math

import numpy as np

from stattrees.compiled import implements, inline, inner
from stattrees.stats import statistic as api
from stattrees.stats.quadratic import quadratic_form
from stattrees.stats.rao_scott import rao_scott, two_by_two
from stattrees.stats.statistic import Result, Table, copy_to, has_missing
from stattrees.stats.survey import (
    CASES,
    CLASSES,
    DENOMINATOR,
    NUMERATORS,
    SQUARES,
    SURVIVAL,
    Survey,
    block,
    sum_groups_by_unit,
    unclustered_chi_square,
    unclustered_deviance,
)
from stattrees.stats.tails import log_chi2_tail, log_f_tail
from stattrees.stats.units import (
    add_covariances,
    add_up_strata,
    degrees_of_freedom,
    is_clustered,
    node_df,
    total_of,
)


@inline
def _df_of(self: Survey, sums: np.ndarray) -> float:
    return degrees_of_freedom(self.units, sums[block(self, -1) :], sums[0])


@inner
def _least_df(self: Survey, n_groups: int) -> float:
    """A variance is only as well known as in the group with the fewest clusters."""
    least = math.inf
    for g in range(n_groups):
        least = min(least, _df_of(self, self.by_group[g]))
    return max(least, 0.0)


@inner
def _clear(self: Survey, m: int) -> None:
    for a in range(m):
        self.vectors[0, a] = 0.0
        for b in range(a + 1):
            self.covariance[a, b] = 0.0
        for c in range(self.units.size[1]):
            self.contrasts[a, c] = 0.0


@inline
def _add_row(self: Survey, i: int, scores: np.ndarray, m: int) -> None:
    """Add one row's weighted scores to their totals, and to what their variance is made of."""
    for a in range(m):
        self.vectors[0, a] += scores[a]
        self.contrasts[a, self.units.column[i]] += scores[a]
    if not is_clustered(self.units):
        for a in range(m):
            for b in range(a + 1):
                self.covariance[a, b] += self.units.row_factor[i] * scores[a] * scores[b]


@inner
def _wald(self: Survey, m: int) -> tuple[float, float]:
    """The quadratic form of vector 0, with the variance in `contrasts` added to `covariance`."""
    add_covariances(self.units.factor, self.contrasts, m, self.units.size[1], self.covariance)
    return quadratic_form(self.vectors[0], self.covariance, m)


@inner
def _compare_ratios(self: Survey, n_groups: int) -> tuple[float, float]:
    """Wald's test that the groups' ratios are equal. For means it is that of R's svyglm."""
    units, z, last = self.units, self.contrasts, n_groups - 1
    ratios, own_variance = self.vectors[0], self.vectors[1]
    for g in range(n_groups):
        sums = self.by_group[g]
        denominators, numerators = sums[block(self, -1) :], sums[block(self, 0) :]
        denominator, numerator = total_of(units, denominators), total_of(units, numerators)
        if denominator <= 0:
            return 0.0, 1.0
        ratio = ratios[g] = numerator / denominator
        for c in range(units.size[1]):
            z[g, c] = (numerators[c] - ratio * denominators[c]) / denominator
        own_variance[g] = (sums[2] - 2 * ratio * sums[3] + ratio**2 * sums[1]) / denominator**2
    # Groups without any variation would otherwise have no variance, and so no test.
    least_variance = 1e-13 / (self.precision[0] * self.total[CASES])
    for g in range(last):
        ratios[g] -= ratios[last]
        for c in range(units.size[1]):
            z[g, c] -= z[last, c]
        for h in range(g + 1):
            self.covariance[g, h] = own_variance[last] + (g == h) * (
                own_variance[g] + least_variance
            )
    return _wald(self, last)


@inner
def _log_rank(self: Survey, table: Table, n_groups: int) -> tuple[float, float]:
    """R's svylogrank: each row's score is Σ (x - the mean x of those at risk) (dN - dΛ)."""
    m = n_groups - 1
    _clear(self, m)
    at_risk, expected, scores = self.vectors[1], self.vectors[2], self.vectors[3]
    share = self.second_matrix[0]
    for g in range(n_groups):
        at_risk[g] = expected[g] = share[g] = 0.0
    for i in range(len(table.slots)):
        at_risk[table.group[table.slots[i]]] += self.hazard[i, 0]
    for i in range(len(table.slots)):
        own, weight, jump = table.group[table.slots[i]], self.hazard[i, 0], self.hazard[i, 1]
        if jump > 0:
            all_at_risk = 0.0
            for g in range(n_groups):
                all_at_risk += at_risk[g]
            for g in range(m):
                share[g] = at_risk[g] / all_at_risk
                expected[g] += share[g] * jump
        observed = self.values[i, NUMERATORS]
        for g in range(m):
            scores[g] = weight * expected[g] - observed * share[g]
        scores[own] += observed - self.values[i, DENOMINATOR]
        _add_row(self, i, scores, m)
        at_risk[own] -= weight
    for g in range(m):
        add_up_strata(self.units, self.contrasts[g])
    return _wald(self, m)


@inner
def _test_by_group(self: Survey, n_groups: int) -> Result:
    least_df = _least_df(self, n_groups)
    if self.kind == CLASSES:
        statistic, df = rao_scott(self, n_groups)
        return Result(statistic, df, df * least_df, log_f_tail(statistic, df, df * least_df))
    wald, df = _compare_ratios(self, n_groups)
    df = max(df, 1.0)
    return Result(wald / df, df, least_df, log_f_tail(wald / df, df, least_df))


@implements(api.pair_log_p, Survey)
def _pair_log_p(self: Survey, first: np.ndarray, second: np.ndarray) -> float:
    statistic = two_by_two(self, first, second) if len(self.precision) == 2 else -1.0
    if statistic >= 0:
        return log_f_tail(statistic, 1.0, min(_df_of(self, first), _df_of(self, second)))
    copy_to(self.by_group[0][: len(first)], first)
    copy_to(self.by_group[1][: len(first)], second)
    return _test_by_group(self, 2).log_p


@implements(api.compare_groups, Survey)
def _compare_groups(self: Survey, table: Table, n_groups: int) -> Result:
    sum_groups_by_unit(self, table, n_groups)
    if self.kind != SURVIVAL:
        return _test_by_group(self, n_groups)
    least_df = _least_df(self, n_groups)
    statistic, df = _log_rank(self, table, n_groups)
    df = max(df, 1.0)
    return Result(statistic, df, least_df, log_f_tail(statistic / df, df, least_df))


@inner
def _hotelling_log_p(self: Survey, wald: float, df: float, least_df: float) -> float:
    """Inverting an estimated covariance inflates a statistic, the more so with few clusters."""
    design_df = node_df(self.units, self.total[CASES])
    df2 = design_df - df + 1
    if df2 <= 0 or df == 0:
        return 0.0
    return log_f_tail(wald / df * df2 / design_df, df, min(df2, least_df))


@inner
def _cautious_log_p(self: Survey, table: Table, n_groups: int, result: Result) -> float:
    """A small group can show far too little variance by chance, so Kish's serves as a floor."""
    n_classes = 0
    for k in range(len(self.precision)):
        n_classes += self.precision[k] > 0
    df = (n_groups - 1.0) * max(n_classes - 1, 1)
    statistic = unclustered_chi_square(self, table.grouped[:n_groups])
    if self.kind == CLASSES:
        # Pearson's tail is too small for a thin cell with a few heavy cases too many.
        statistic = min(statistic, unclustered_deviance(self, table.grouped[:n_groups]))
        return max(log_chi2_tail(statistic, df), result.log_p)
    floor = log_chi2_tail(statistic, df)
    if result.df < n_groups - 1:
        return 0.0
    wald = result.statistic * (1 if self.kind == SURVIVAL else result.df)
    return max(floor, _hotelling_log_p(self, wald, result.df, result.df2))


@implements(api.rank_groups, Survey)
def _rank_groups(self: Survey, table: Table, n_groups: int) -> float:
    """With few clusters, F's tail is so flat that a wide table would always look the best."""
    n_contrasts = max(len(self.precision) - 1, 1)
    statistic = unclustered_chi_square(self, table.grouped[:n_groups])
    ranking = log_chi2_tail(statistic, (n_groups - 1.0) * n_contrasts)
    return max(ranking, api.compare_groups(self, table, n_groups).log_p)


@implements(api.safe_log_p, Survey)
def _safe_log_p(
    self: Survey, table: Table, n_groups: int, result: Result, thin_below: float, is_trend: bool
) -> float:
    return result.log_p if is_trend else _cautious_log_p(self, table, n_groups, result)


@inner
def _sum_scored(self: Survey, table: Table, sums: np.ndarray) -> None:
    """Fill the columns of one group's sums with those of the node, each row times its score."""
    units, n_classes, first = self.units, len(self.precision), block(self, -1)
    columns, n_columns = sums[first : block(self, n_classes)], np.uint64(units.size[1])
    for c in range(len(columns)):
        columns[c] = 0.0
    if self.has_slots[0]:
        for slot in table.present:
            _add_scaled(columns, table.score[slot], self.by_slot[slot][first:])
        return
    for i in range(len(table.slots)):
        score, at = table.score[table.slots[i]], units.column[i]
        columns[at] += score * self.values[i, DENOMINATOR]
        columns[at + n_columns + self.node_label[i] * n_columns] += (
            score * self.values[i, NUMERATORS]
        )
    for k in range(-1, n_classes):
        add_up_strata(units, sums[block(self, k) :])


@inline
def _add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for c in range(len(target)):
        target[c] += factor * source[c]


@inner
def _add_residuals(self: Survey, factor: float, sums: np.ndarray, first_contrast: int) -> None:
    """Add each numerator's columns, less what the node's ratio would make them, to a contrast."""
    for k in range(len(self.precision)):
        contrast = self.contrasts[first_contrast + k][: self.units.size[1]]
        ratio = self.total[NUMERATORS + k] / self.total[DENOMINATOR]
        _add_scaled(contrast, factor, sums[block(self, k) :])
        _add_scaled(contrast, -factor * ratio, sums[block(self, -1) :])


@inner
def _sum_residuals(self: Survey, table: Table, missing_share: float) -> None:
    """Fill the trend's contrasts. `by_group` holds the cases below, above and missing."""
    _sum_scored(self, table, self.by_group[3])
    _add_residuals(self, 1.0, self.by_group[3], 0)
    for g in range(3 * has_missing(table)):
        _add_residuals(self, (g == 2) - missing_share, self.by_group[g], len(self.precision))


@inner
def _add_squares_of_cases(self: Survey, table: Table, missing_share: float) -> None:
    """Without clusters, each row adds to the trend's covariance by itself."""
    n_classes, values, covariance = len(self.precision), self.values, self.covariance
    moments = self.second_matrix  # per numerator: Σ numerator², Σ numerator × denominator
    for pair in range(1 + 2 * has_missing(table)):  # score², score × missing, missing²
        for k in range(n_classes):
            moments[k, 0] = moments[k, 1] = 0.0
        squares = 0.0
        for i in range(len(table.slots)):
            score, missing = table.score[table.slots[i]], (table.slots[i] == 0) - missing_share
            product = (missing if pair > 0 else score) * (missing if pair > 1 else score)
            factor, label = self.units.row_factor[i] * product, self.node_label[i]
            numerator, denominator = values[i, NUMERATORS], values[i, DENOMINATOR]
            moments[label, 0] += factor * numerator**2
            moments[label, 1] += factor * numerator * denominator
            squares += factor * denominator**2
        for k in range(n_classes):
            ratio = self.total[NUMERATORS + k] / self.total[DENOMINATOR]
            for h in range(n_classes):
                other = self.total[NUMERATORS + h] / self.total[DENOMINATOR]
                covariance[(pair > 0) * n_classes + k, (pair > 1) * n_classes + h] = (
                    (k == h) * moments[k, 0]
                    - other * moments[k, 1]
                    - ratio * moments[h, 1]
                    + ratio * other * squares
                )


@implements(api.compare_trend, Survey)
def _compare_trend(self: Survey, table: Table) -> Result:
    """The score test of each numerator's residuals against the score and the missing indicator."""
    cells, total, n_classes = table.cells, self.total, len(self.precision)
    n_groups = 2 + has_missing(table)
    sum_groups_by_unit(self, table, n_groups)
    least_df = _least_df(self, n_groups)
    missing_share, centre = cells[0, DENOMINATOR] / total[DENOMINATOR], 0.0
    for slot in table.present:
        centre += table.score[slot] * cells[slot, DENOMINATOR]
    centre /= max(total[DENOMINATOR] - cells[0, DENOMINATOR], 1e-300)
    score_squares = 0.0
    for slot in table.present[has_missing(table) :]:
        table.score[slot] -= centre
        score_squares += cells[slot, SQUARES] * table.score[slot] ** 2
    missing_squares = (
        cells[0, SQUARES] * (1 - 2 * missing_share) + total[SQUARES] * missing_share**2
    )

    m = n_classes * (n_groups - 1)
    _clear(self, m)
    _sum_residuals(self, table, missing_share)
    if not is_clustered(self.units):
        _add_squares_of_cases(self, table, missing_share)
    floor = 0.0
    for a in range(m):
        self.vectors[0, a] = total_of(self.units, self.contrasts[a])
        squares = score_squares if a < n_classes else missing_squares
        if squares > 0:
            floor += self.precision[a % n_classes] * self.vectors[0, a] ** 2 / squares
    wald, df = _wald(self, m)
    log_p = max(_hotelling_log_p(self, wald, df, least_df), log_chi2_tail(floor, df))
    return Result(wald, df, least_df, log_p)
