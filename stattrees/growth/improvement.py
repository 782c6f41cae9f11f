"""The judge of impurity trees: the predictor whose best split scores highest wins."""

import math
from typing import Any, NamedTuple

from stattrees.compiled import implements, inner
from stattrees.growth.binary import Binary, best_split
from stattrees.growth.judge import as_chosen, nothing_further, settle, weigh_further, weigh_groups
from stattrees.stats.criterion import as_reported
from stattrees.stats.statistic import Table, has_missing


class Improvement(NamedTuple):
    """It has no p-value. Minus the log of the score takes that place in ranking predictors."""

    known_only: bool  # judge a predictor on the cases in which it is known


@inner
def best_known_split(
    search: Binary, statistic: Any, table: Table, ordered: bool, n_cases: float
) -> float:
    """`best_split` without the missing values, which then join the larger group."""
    if len(table.present) == 2:
        return -1.0
    cells, total, valid = table.cells, statistic.total, table.present[1:]
    for k in range(len(total)):
        total[k] -= cells[0, k]
    known = Table(table.slots, cells, valid, table.group, table.grouped, table.score)
    score = best_split(search, statistic, known, ordered, n_cases - cells[0, 0])
    for k in range(len(total)):
        total[k] += cells[0, k]
    lead = 0.0
    for slot in valid:
        lead += cells[slot, 0] if table.group[slot] else -cells[slot, 0]
    table.group[0] = lead > 0
    return score


@inner
def record_score(found: Any, score: float, statistic: float, n_branches: int) -> None:
    found.n_branches, found.statistic, found.df = n_branches, statistic, 0.0
    found.log_p_raw, found.log_p_adjusted = math.nan, -math.log(score + 1e-300)


@implements(weigh_groups, Improvement)
def _weigh_groups(
    judge: Improvement,
    search: Binary,
    statistic: Any,
    table: Table,
    ordered: bool,
    n_cases: float,
    found: Any,
    to_beat: float,
) -> None:
    if judge.known_only and has_missing(table):
        score = best_known_split(search, statistic, table, ordered, n_cases)
    else:
        score = best_split(search, statistic, table, ordered, n_cases)
    if score >= 0:
        record_score(found, score, as_reported(statistic, score), 2)


implements(weigh_further, Improvement)(nothing_further)
implements(settle, Improvement)(as_chosen)
