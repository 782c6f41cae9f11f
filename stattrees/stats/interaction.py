"""The score test that a treatment's effect is the same in all groups.

It works on residuals from the model of `main_effects`, recalibrated in each arm of each node. In a
group, an arm's residual sum over its information estimates how far that arm lies from the model.
The difference between the arms is the group's excess effect, which Cochran's Q compares.
"""

import math
from typing import NamedTuple

import numpy as np

from stattrees.compiled import aligned, implements, inline, inner
from stattrees.stats import statistic as api
from stattrees.stats.main_effects import IDENTITY, LOG, LOGIT
from stattrees.stats.statistic import Result, Table, add_to, copy_to, has_missing
from stattrees.stats.tails import log_chi2_tail

# A cell holds the cases, then these four for the controls, then for the treated.
CASES, RESIDUAL, INFORMATION, SQUARES = 1, 2, 3, 4
TREATED = 4
# A group with fewer cases than this in an arm says nothing of the effect.
MIN_IN_ARM = 5


class Interaction(NamedTuple):
    y: np.ndarray
    fitted: np.ndarray
    treated: np.ndarray
    counts: np.ndarray
    link: int
    values: np.ndarray  # each of the node's rows as one arm's part of a cell
    node_treated: np.ndarray
    total: np.ndarray
    pair: np.ndarray

    width = pair_width = 9  # type: ignore[misc]

    @classmethod
    def of(
        cls, y: np.ndarray, fitted: np.ndarray, treated: np.ndarray, counts: np.ndarray, link: int
    ) -> "Interaction":
        node = aligned(len(y), 4), np.empty(len(y), np.uint8), np.empty(9), np.empty((2, 9))
        return cls(y, fitted, treated.astype(np.uint8), counts, link, *node)


@inline
def _shifted(link: int, mean: float, shift: float) -> tuple[float, float]:
    """The mean and its variance function. Except on the identity scale, the shift is a factor."""
    if link == IDENTITY:
        return mean + shift, 1.0
    if link == LOG:
        return mean * shift, mean * shift
    chance = mean * shift / (1 - mean + mean * shift)
    return chance, chance * (1 - chance)


@implements(api.prepare, Interaction)
def _prepare(self: Interaction, rows: np.ndarray) -> bool:
    total, shifts, values = self.total, self.pair[0], self.values
    shifts[0] = shifts[1] = 0.0 if self.link == IDENTITY else 1.0
    for _ in range(2 if self.link in (IDENTITY, LOG) else 8):
        for k in range(len(total)):
            total[k] = 0.0
        for i in range(len(rows)):
            row = rows[i]
            count, arm = self.counts[row], self.treated[row]
            mean, variance = _shifted(self.link, self.fitted[row], shifts[arm])
            residual, self.node_treated[i] = self.y[row] - mean, arm
            values[i, 0], values[i, 1] = count, count * residual
            values[i, 2], values[i, 3] = count * variance, count * residual**2
            add_to(total[CASES + arm * TREATED : CASES + (arm + 1) * TREATED], values[i])
        for arm in range(2):
            step = total[RESIDUAL + arm * TREATED] / max(total[INFORMATION + arm * TREATED], 1e-300)
            if self.link == IDENTITY:
                shifts[arm] += step
            else:
                shifts[arm] *= 1 + step if self.link == LOG else math.exp(min(max(step, -2), 2))
    total[0] = total[CASES] + total[CASES + TREATED]
    return _has_both_arms(total) and total[SQUARES] + total[SQUARES + TREATED] > 0


@implements(api.tabulate, Interaction)
def _tabulate(self: Interaction, slots: np.ndarray, cells: np.ndarray) -> None:
    for i in range(len(slots)):
        cell, start = cells[slots[i]], CASES + self.node_treated[i] * TREATED
        cell[0] += self.values[i, 0]
        for k in range(4):
            cell[start + k] += self.values[i, k]


@inline
def _has_both_arms(cell: np.ndarray) -> bool:
    enough = min(cell[CASES], cell[CASES + TREATED]) >= MIN_IN_ARM
    return enough and min(cell[INFORMATION], cell[INFORMATION + TREATED]) > 1e-9


@inline
def _dispersion(self: Interaction, arm: int) -> float:
    """Residual variance per unit of information. A logistic model fixes it at 1."""
    if self.link == LOGIT:
        return 1.0
    at = arm * TREATED
    return (
        self.total[SQUARES + at] / self.total[INFORMATION + at] / (1 - 1 / self.total[CASES + at])
    )


@inline
def _effect(self: Interaction, cell: np.ndarray, own_spread: bool) -> tuple[float, float]:
    """A group's excess effect, and its variance by the model or by its own residuals."""
    effect = variance = 0.0
    for arm in range(2):
        at = arm * TREATED
        information = cell[INFORMATION + at]
        effect += (2 * arm - 1) * cell[RESIDUAL + at] / information
        spread = cell[SQUARES + at] if own_spread else _dispersion(self, arm) * information
        variance += spread / information**2
    return effect, variance


@inner
def _heterogeneity(self: Interaction, cells: np.ndarray, own_spread: bool) -> tuple[float, float]:
    """Cochran's Q, and its degrees of freedom."""
    precision = centre = squares = n_groups = 0.0
    for g in range(len(cells)):
        if _has_both_arms(cells[g]):
            effect, variance = _effect(self, cells[g], own_spread)
            if variance > 0:
                precision, centre = precision + 1 / variance, centre + effect / variance
                squares, n_groups = squares + effect**2 / variance, n_groups + 1
    return (max(squares - centre**2 / precision, 0.0), n_groups - 1) if n_groups > 1 else (0.0, 0.0)


@inner
def _result(statistic: float, df: float) -> Result:
    return Result(statistic, df, math.nan, log_chi2_tail(statistic, df))


@implements(api.score_cuts, Interaction)
def _score_cuts(
    self: Interaction, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    left, right = self.pair[0], self.pair[1]
    for k in range(len(left)):
        left[k] = 0.0
    for c in range(len(order)):
        for k in range(len(left)):
            left[k] += cells[order[c], k]
            right[k] = self.total[k] - left[k]
        sizes[c], scores[c] = left[0], _heterogeneity(self, self.pair, False)[0]


@implements(api.sort_key, Interaction)
def _sort_key(self: Interaction, cell: np.ndarray, ordering: int) -> float:
    known = min(cell[INFORMATION], cell[INFORMATION + TREATED]) > 0
    return _effect(self, cell, False)[0] if known else 0.0


implements(api.n_orderings, Interaction)(api.one_ordering)
implements(api.tabulate_pairs, Interaction)(api.cells_as_pair_sums)
implements(api.rank_groups, Interaction)(api.rank_by_test)


@implements(api.pair_log_p, Interaction)
def _pair_log_p(self: Interaction, first: np.ndarray, second: np.ndarray) -> float:
    copy_to(self.pair[0], first)
    copy_to(self.pair[1], second)
    return log_chi2_tail(*_heterogeneity(self, self.pair, False))


@implements(api.compare_groups, Interaction)
def _compare_groups(self: Interaction, table: Table, n_groups: int) -> Result:
    return _result(*_heterogeneity(self, table.grouped[:n_groups], False))


@implements(api.safe_log_p, Interaction)
def _safe_log_p(
    self: Interaction,
    table: Table,
    n_groups: int,
    result: Result,
    thin_below: float,
    is_trend: bool,
) -> float:
    """Each group's own residuals guard against unequal spread, skew and thin cells."""
    if is_trend:
        return result.log_p
    return max(result.log_p, log_chi2_tail(*_heterogeneity(self, table.grouped[:n_groups], True)))


@implements(api.compare_trend, Interaction)
def _compare_trend(self: Interaction, table: Table) -> Result:
    """The difference between the arms' slopes over the score, by its larger variance."""
    cells, valid = table.cells, table.present[has_missing(table) :]
    for k in range(len(self.total)):
        self.pair[0, k], self.pair[1, k] = self.total[k] - cells[0, k], cells[0, k]
    if not _has_both_arms(self.pair[0]):
        return _result(0.0, 0.0)
    difference = by_model = by_residuals = 0.0
    for arm in range(2):
        at, centre, information, products, squares = arm * TREATED, 0.0, 0.0, 0.0, 0.0
        for slot in valid:
            centre += (
                table.score[slot] * cells[slot, INFORMATION + at] / self.pair[0, INFORMATION + at]
            )
        for slot in valid:
            score = table.score[slot] - centre
            information += score**2 * cells[slot, INFORMATION + at]
            products += score * cells[slot, RESIDUAL + at]
            squares += score**2 * cells[slot, SQUARES + at]
        if information <= 1e-9:
            return _result(0.0, 0.0)
        difference += (2 * arm - 1) * products / information
        by_model += _dispersion(self, arm) / information
        by_residuals += squares / information**2
    missing, df = _heterogeneity(self, self.pair, False)
    missing = min(missing, _heterogeneity(self, self.pair, True)[0])
    return _result(difference**2 / max(by_model, by_residuals) + missing, 1 + df)
