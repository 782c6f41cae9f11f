"""What a statistic must provide, so that every search can use it.

A statistic is a NamedTuple holding the outcome and its own workspace, with one body for each
interface below. It is prepared once per node, then sees each predictor as a `Table`.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import add_four, inline, inner, interface
from stattrees.stats.tails import log_chi2_tail

# Results this close count as tied, so that rounding never decides between them.
TIE = 1e-11

# Skewness makes a chi-square tail too small on one side and too large on the other. The side that
# is too large is left as it is, which pays for the other's being too small by up to this factor.
_TAIL_TOLERANCE = 4 / 3


class Table(NamedTuple):
    """One predictor in one node. A slot is a category, bin or value; slot 0 means missing."""

    slots: np.ndarray  # the slot of each of the node's rows
    cells: np.ndarray  # per slot: the number of cases, then the statistic's own sums
    present: np.ndarray  # the slots that have cases, ascending
    group: np.ndarray  # per slot: its group in the grouping being tested
    grouped: np.ndarray  # per group: the sum of its cells
    score: np.ndarray  # per slot: its score in the trend test


class Result(NamedTuple):
    """A test. `df2` is NaN unless the statistic is referred to F."""

    statistic: float
    df: float
    df2: float
    log_p: float


@interface
def prepare(statistic: Any, rows: np.ndarray) -> bool:
    """Take up a node. False if its outcome does not vary, so that there is nothing to test."""
    raise NotImplementedError


@interface
def tabulate(statistic: Any, slots: np.ndarray, cells: np.ndarray) -> None:
    """Add each of the node's rows to the cells of its slot, which start at zero."""
    raise NotImplementedError


@interface
def score_cuts(
    statistic: Any, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    """For each c, count the cases in the slots `order[:c + 1]` and score them against the rest.

    Larger is better. A test's score is on the scale of a chi-square, and may be approximate.
    """
    raise NotImplementedError


@interface
def score_groups(statistic: Any, cells: np.ndarray, slots: np.ndarray) -> float:
    """Score the given slots, each as a group of its own, on the scale of `score_cuts`."""
    raise NotImplementedError


@interface
def cut_df(statistic: Any) -> float:
    """The degrees of freedom of a two-way split of the node."""
    raise NotImplementedError


@interface
def n_orderings(statistic: Any) -> int:
    """How many ways there are to sort nominal categories before cutting them in two."""
    raise NotImplementedError


@interface
def sort_key(statistic: Any, cell: np.ndarray, ordering: int) -> float:
    """Where a category stands in one of those orderings."""
    raise NotImplementedError


@interface
def tabulate_pairs(statistic: Any, table: Table, sums: np.ndarray) -> int:
    """Fill, per slot, the sums that `pair_log_p` needs, cases first, and return their number.

    Merging two categories adds their sums.
    """
    raise NotImplementedError


@interface
def pair_log_p(statistic: Any, first: np.ndarray, second: np.ndarray) -> float:
    """Test two groups against each other, from their sums alone."""
    raise NotImplementedError


@interface
def compare_groups(statistic: Any, table: Table, n_groups: int) -> Result:
    """Test the grouping in `table.group` and `table.grouped`."""
    raise NotImplementedError


@interface
def rank_groups(statistic: Any, table: Table, n_groups: int) -> float:
    """The log p-value by which a search chooses between groupings with more or fewer groups."""
    raise NotImplementedError


@interface
def compare_trend(statistic: Any, table: Table) -> Result:
    """Test for a trend over `table.score`, with missing values as a contrast of their own.

    The scores of valid cases sum to zero and missing cases score zero. `table.group` is free
    for the statistic's use.
    """
    raise NotImplementedError


@interface
def safe_log_p(
    statistic: Any, table: Table, n_groups: int, result: Result, thin_below: float, is_trend: bool
) -> float:
    """The log p-value of a test just made, raised where its usual tail cannot be trusted.

    A table is thin if an expected count is below `thin_below`. For a trend, the table's groups
    are the cases below and above the mean rank, and the missing ones.
    """
    raise NotImplementedError


@inner
def scaled_log_p(result: Result, ratio: float) -> float:
    """The chi-square tail of a statistic that is too large by a factor of 1 / ratio, if at all."""
    if ratio >= 1:
        return result.log_p
    safe = log_chi2_tail(ratio * result.statistic, result.df)
    return max(result.log_p, safe - math.log(_TAIL_TOLERANCE))


@inline
def has_missing(table: Table) -> bool:
    return table.present[0] == 0


@inline
def add_to(target: np.ndarray, source: np.ndarray) -> None:
    for k in range(len(target)):
        target[k] += source[k]


@inline
def copy_to(target: np.ndarray, source: np.ndarray) -> None:
    """Slice assignment would need a temporary array, and is slow to compile."""
    for k in range(len(target)):
        target[k] = source[k]


@inner
def sum_groups(table: Table, n_groups: int) -> None:
    """Fill `table.grouped` from `table.group`."""
    for g in range(n_groups):
        for k in range(table.cells.shape[1]):
            table.grouped[g, k] = 0.0
    cells, grouped = table.cells, table.grouped
    if cells.shape[1] != 4:
        for slot in table.present:
            add_to(grouped[table.group[slot]], cells[slot])
        return
    # Most cells have four columns. Carrying them along a run of slots is four times as fast.
    g, a, b, c, d = table.group[table.present[0]], 0.0, 0.0, 0.0, 0.0
    for slot in table.present:
        if table.group[slot] != g:
            grouped[g, 0], grouped[g, 1], grouped[g, 2], grouped[g, 3] = a, b, c, d
            g = table.group[slot]
            a, b, c, d = grouped[g, 0], grouped[g, 1], grouped[g, 2], grouped[g, 3]
        a, b, c, d = a + cells[slot, 0], b + cells[slot, 1], c + cells[slot, 2], d + cells[slot, 3]
    grouped[g, 0], grouped[g, 1], grouped[g, 2], grouped[g, 3] = a, b, c, d


def rank_by_test(statistic: Any, table: Table, n_groups: int) -> float:
    """`rank_groups` for a statistic whose own test serves."""
    return compare_groups(statistic, table, n_groups).log_p


def one_df(statistic: Any) -> float:
    """`cut_df` for a statistic with one contrast between two groups."""
    return 1.0


def ordering_per_class(statistic: Any) -> int:
    """`n_orderings` for a statistic whose `total` has the cases and then a column per class."""
    n_classes = len(statistic.total) - 1
    return 1 if n_classes == 2 else n_classes


def one_ordering(statistic: Any) -> int:
    return 1


def cells_as_pair_sums(statistic: Any, table: Table, sums: np.ndarray) -> int:
    """`tabulate_pairs` for a statistic that can test a pair from its cells."""
    for slot in table.present:
        copy_to(sums[slot], table.cells[slot])
    return table.cells.shape[1]


def add_values(statistic: Any, slots: np.ndarray, cells: np.ndarray) -> None:
    """`tabulate` for a statistic whose `values` hold each row as a cell of four columns."""
    for i in range(len(slots)):
        add_four(cells, slots[i], statistic.values, i)
