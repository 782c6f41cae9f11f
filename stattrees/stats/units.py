"""Design-based variances within a node, which is a domain of the whole design.

Sums are laid out in columns: one for each of the node's clusters, then one for each of its strata.
A variance is Σ factor × column², with negative factors for strata. Without clusters, each case
would need a column, so callers add `row_factor` × value² for each row instead.
"""

from typing import NamedTuple

import numpy as np

from stattrees.compiled import inline, inner, vectorised
from stattrees.inputs.design import Design


class Units(NamedTuple):
    unit_of_row: np.ndarray
    stratum_of_cluster: np.ndarray
    cluster_factor: np.ndarray  # per stratum
    stratum_factor: np.ndarray
    # The rest describes the current node.
    size: np.ndarray  # the number of cluster columns, and of all columns
    column: np.ndarray  # per row
    row_factor: np.ndarray
    factor: np.ndarray  # per column
    member: np.ndarray  # per column: its cluster, or the number of clusters plus its stratum
    stratum_column: np.ndarray  # per cluster column
    column_of_member: np.ndarray  # -1 between uses

    @classmethod
    def of(cls, design: Design, spare_columns: int) -> "Units":
        n_rows, n = len(design.unit), len(design.stratum_of_cluster) + len(design.n_in_stratum)
        rows = np.empty(n_rows, np.uint32), np.empty(n_rows * (not design.clustered))
        columns = np.empty(n + spare_columns), np.empty(n, np.int64), np.empty(n, np.uint32)
        fixed = design.unit, design.stratum_of_cluster, *design.factors
        return cls(*fixed, np.zeros(2, np.int64), *rows, *columns, np.full(n, -1))


@inline
def is_clustered(units: Units) -> bool:
    return len(units.stratum_of_cluster) > 0


@inline
def _column_for(units: Units, member: int) -> int:
    if units.column_of_member[member] < 0:
        units.column_of_member[member], units.member[units.size[1]] = units.size[1], member
        units.size[1] += 1
    return units.column_of_member[member]


@inner
def locate(units: Units, rows: np.ndarray, counts: np.ndarray) -> None:
    """Give columns to the clusters and strata that a node's rows occupy."""
    n_clusters, units.size[1] = len(units.stratum_of_cluster), 0
    for i in range(len(rows)):
        unit = np.int64(units.unit_of_row[rows[i]])
        units.column[i] = _column_for(units, unit)  # type: ignore[arg-type]
        if not n_clusters:
            units.row_factor[i] = units.cluster_factor[unit] / counts[rows[i]]
    units.size[0] = units.size[1] if n_clusters else 0
    for c in range(units.size[0]):
        stratum = units.stratum_of_cluster[units.member[c]]
        units.factor[c] = units.cluster_factor[stratum]
        units.stratum_column[c] = _column_for(units, n_clusters + stratum)
    for c in range(units.size[1]):
        units.column_of_member[units.member[c]] = -1
        if c >= units.size[0]:
            units.factor[c] = -units.stratum_factor[units.member[c] - n_clusters]


@inner
def add_up_strata(units: Units, sums: np.ndarray) -> None:
    for c in range(units.size[0]):
        sums[units.stratum_column[c]] += sums[c]


@vectorised
def total_of(units: Units, sums: np.ndarray) -> float:
    strata, total = sums[units.size[0] : units.size[1]], 0.0
    for c in range(len(strata)):
        total += strata[c]
    return total


@vectorised
def add_covariances(
    factor: np.ndarray, sums: np.ndarray, m: int, n_columns: int, covariance: np.ndarray
) -> None:
    """Add to the lower triangle the covariances of the first m rows of `sums`."""
    for a in range(m):
        for b in range(a + 1):
            total = 0.0
            for c in range(n_columns):
                total += factor[c] * sums[a, c] * sums[b, c]
            covariance[a, b] += total


@inner
def degrees_of_freedom(units: Units, weights: np.ndarray, n_cases: float) -> float:
    """Occupied clusters less occupied strata, for a group with these weights in the columns."""
    n_clusters = n_strata = 0
    clusters, strata = weights[: units.size[0]], weights[units.size[0] : units.size[1]]
    for c in range(len(clusters)):
        n_clusters += clusters[c] > 0
    for c in range(len(strata)):
        n_strata += strata[c] > 0
    return (n_clusters if is_clustered(units) else n_cases) - n_strata


@inline
def node_df(units: Units, n_cases: float) -> float:
    return (units.size[0] if is_clustered(units) else n_cases) - (units.size[1] - units.size[0])
