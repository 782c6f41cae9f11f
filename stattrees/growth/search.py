"""What a search must provide. A search groups a predictor's categories; it computes no test."""

from typing import Any

from stattrees.compiled import interface
from stattrees.stats.statistic import Table


@interface
def find_groups(search: Any, statistic: Any, table: Table, ordered: bool, n_cases: float) -> int:
    """Fill `table.group` with the best grouping and return the number of groups.

    Fewer than two means that no grouping gives every group enough cases. The groups of an
    ordered predictor are numbered in its order; missing values on their own come last.
    """
    raise NotImplementedError


@interface
def allow_for_search(
    search: Any, table: Table, ordered: bool, n_cases: float, n_groups: int, df: float, log_p: float
) -> float:
    """Raise the log p-value of the grouping just found, for its having been searched for."""
    raise NotImplementedError
