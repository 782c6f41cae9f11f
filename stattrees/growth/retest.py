"""Testing groups that are fixed beforehand, with the statistic that a tree is grown by."""

from typing import Any

import numpy as np

from stattrees.compiled import kernel
from stattrees.growth.tally import Tally, tally
from stattrees.stats.statistic import Result, compare_groups, prepare, sum_groups


@kernel
def _compare(
    work: Tally, statistic: Any, group: np.ndarray, n_groups: int, rows: np.ndarray
) -> tuple[float, float, float, float]:
    if prepare(statistic, rows):
        table = tally(work, statistic, group, n_groups, rows)
        for g in range(len(table.present)):
            table.group[table.present[g]] = g
        if len(table.present) > 1:
            sum_groups(table, len(table.present))
            result = compare_groups(statistic, table, len(table.present))
            return result.statistic, result.df, result.df2, result.log_p
    return 0.0, 0.0, np.nan, 0.0


class Retest:
    """Call it with ascending rows of the statistic's sample, and the group of each from 0."""

    def __init__(self, statistic: Any, max_groups: int) -> None:
        n_rows = len(statistic.counts)
        self._statistic, self._group = statistic, np.zeros(n_rows, np.uint16)
        self._work = Tally.of(n_rows, max_groups + 1, max_groups, statistic.width)

    def __call__(self, rows: np.ndarray, group: np.ndarray) -> Result:
        self._group[rows] = group + 1  # slot 0 means missing
        grouping = self._group, int(group.max()) + 2, rows.astype(np.uint32)
        return Result(*_compare(self._work, self._statistic, *grouping))
