"""The design-based statistic: its data, and the sums that its tests are made of.

Each outcome is a set of ratios with one denominator: the weight in each class, or the weighted sum
of a number, over the weight; or observed events over expected ones. The tests themselves are in
`survey_tests`.
"""

import math
from typing import NamedTuple

import numpy as np

from stattrees.compiled import add_four, aligned, implements, inline, inner
from stattrees.inputs.design import Design
from stattrees.inputs.errors import InputError
from stattrees.stats import statistic as api
from stattrees.stats.statistic import Table, add_to, copy_to
from stattrees.stats.units import Units, add_up_strata, is_clustered, locate

CLASSES, MEANS, SURVIVAL = range(3)
# The columns of a cell. SQUARES, the sum of squared weights (times expected events, for survival),
# gives the variance that the ratios would have without clusters or strata.
CASES, DENOMINATOR, SQUARES, NUMERATORS = range(4)
# Beyond these, one test would take minutes or the workspace gigabytes.
_MAX_CELLS, _MAX_SUMS = 3500, 10**8


class Survey(NamedTuple):
    kind: int
    label: np.ndarray  # per row: which numerator it adds to
    y: np.ndarray  # the number, or the time
    event: np.ndarray
    counts: np.ndarray
    weights: np.ndarray  # per case, with a mean of 1
    units: Units
    node_label: np.ndarray
    values: np.ndarray  # each of the node's rows as a cell with one numerator
    hazard: np.ndarray  # survival: each row's weight, and the jump on the first row of its time
    total: np.ndarray  # the node's cell
    precision: np.ndarray  # per numerator: one over the variance of a case
    # Per slot or group: the cases; for rows without a cluster, Σ denominator², then each
    # Σ numerator², then Σ numerator × denominator (for classes, Σ numerator² alone); then the
    # columns (see `units`) of the denominator and of each numerator.
    by_slot: np.ndarray
    by_group: np.ndarray
    has_slots: np.ndarray  # whether `by_slot` is that of the current predictor
    contrasts: np.ndarray  # workspace: contrasts by columns
    covariance: np.ndarray
    second_matrix: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(
        cls,
        kind: int,
        counts: np.ndarray,
        weights: np.ndarray,
        design: Design,
        max_groups: int,
        label: np.ndarray | None = None,
        y: np.ndarray | None = None,
        event: np.ndarray | None = None,
    ) -> "Survey":
        n, k = len(counts), 1 if label is None else int(label.max()) + 1
        n_cells, n_columns = (
            max_groups * k,
            len(design.stratum_of_cluster) + len(design.n_in_stratum),
        )
        pair_width = 3 + k + (1 + k) * n_columns
        if n_cells > _MAX_CELLS or max_groups * pair_width > _MAX_SUMS:
            raise InputError(
                f"A predictor has too many levels (about {max_groups:,}) for design-based tests "
                f"of this outcome with {n_columns:,} clusters and strata. Combine its levels, "
                "or leave it out."
            )
        weights = weights / weights.max()
        return cls(
            kind,
            np.zeros(n, np.uint8) if label is None else label,
            np.empty(0) if y is None else np.array(y, float),
            np.empty(0, bool) if event is None else event,
            counts,
            weights / np.average(weights, weights=counts),
            Units.of(design, n_cells),
            np.empty(n, np.uint8),
            aligned(n, 4),
            np.empty((n * (kind == SURVIVAL), 2)),
            np.empty(NUMERATORS + k),
            np.empty(k),
            np.empty((max_groups, pair_width)),
            np.empty((max_groups, pair_width)),
            np.zeros(1, bool),
            np.empty((n_cells, n_columns + n_cells * (not design.clustered))),
            np.empty((n_cells, n_cells)),
            np.empty((n_cells, n_cells)),
            np.empty((4, n_cells)),
        )

    @property
    def width(self) -> int:
        return len(self.total)

    @property
    def pair_width(self) -> int:
        return self.by_slot.shape[1]


@inline
def block(self: Survey, k: int) -> int:
    """Where numerator k's columns start in a group's sums; -1 is the denominator."""
    return 3 + len(self.precision) + (k + 1) * self.units.size[1]


@inner
def _expect_events(self: Survey, rows: np.ndarray) -> None:
    """Turn each row's weight into weighted expected events, by the weighted Nelson-Aalen hazard."""
    values, at_risk, tied = self.values, 0.0, 0.0
    for i in range(len(rows) - 1, -1, -1):
        at_risk, tied = at_risk + values[i, DENOMINATOR], tied + values[i, NUMERATORS]
        first_of_its_time = i == 0 or self.y[rows[i - 1]] != self.y[rows[i]]
        self.hazard[i, 0], self.hazard[i, 1] = (
            values[i, DENOMINATOR],
            first_of_its_time * tied / at_risk,
        )
        tied *= not first_of_its_time
    hazard = 0.0
    for i in range(len(rows)):
        hazard += self.hazard[i, 1]
        values[i, DENOMINATOR] *= hazard
        values[i, SQUARES] *= hazard


@inner
def _centre(self: Survey, rows: np.ndarray) -> float:
    """Make the numerators deviations from the node's mean, and return their variance."""
    values, origin, weight, shift, squares = self.values, self.y[rows[0]], 0.0, 0.0, 0.0
    for i in range(len(rows)):
        weight += values[i, DENOMINATOR]
        shift += values[i, DENOMINATOR] * (self.y[rows[i]] - origin)
    for i in range(len(rows)):
        deviation = self.y[rows[i]] - origin - shift / weight
        values[i, NUMERATORS] = values[i, DENOMINATOR] * deviation
        squares += values[i, NUMERATORS] * deviation
    return squares / weight


@implements(api.prepare, Survey)
def _prepare(self: Survey, rows: np.ndarray) -> bool:
    locate(self.units, rows, self.counts)
    values, total, variance = self.values, self.total, 1.0
    for i in range(len(rows)):
        row = rows[i]
        count, weight = self.counts[row], self.weights[row]
        self.node_label[i], values[i, CASES], values[i, SQUARES] = (
            self.label[row],
            count,
            count * weight**2,
        )
        values[i, DENOMINATOR] = values[i, NUMERATORS] = count * weight
        if self.kind == SURVIVAL:
            values[i, NUMERATORS] *= self.event[row]
    if self.kind == SURVIVAL:
        _expect_events(self, rows)
    if self.kind == MEANS:
        variance = _centre(self, rows)

    for k in range(len(total)):
        total[k] = 0.0
    n = denominator = squares = 0.0
    for i in range(len(rows)):
        n, denominator = n + values[i, CASES], denominator + values[i, DENOMINATOR]
        squares += values[i, SQUARES]
        total[NUMERATORS + self.node_label[i]] += values[i, NUMERATORS]
    total[CASES], total[DENOMINATOR], total[SQUARES] = n, denominator, squares
    n_classes = 0
    for k in range(len(self.precision)):
        if self.kind == CLASSES:
            variance = total[NUMERATORS + k] / denominator
        self.precision[k] = 1 / variance if variance > 0 else 0.0
        n_classes += variance > 0
    return denominator > 0 and n_classes > (self.kind == CLASSES)


@implements(api.tabulate, Survey)
def _tabulate(self: Survey, slots: np.ndarray, cells: np.ndarray) -> None:
    self.has_slots[0], values = False, self.values
    if cells.shape[1] == 4:
        for i in range(len(slots)):
            add_four(cells, slots[i], values, i)
        return
    for i in range(len(slots)):
        slot, count, squares, weight = (
            slots[i],
            values[i, CASES],
            values[i, SQUARES],
            values[i, NUMERATORS],
        )
        cells[slot, CASES] += count
        cells[slot, SQUARES] += squares
        cells[slot, NUMERATORS + self.node_label[i]] += weight
    for slot in range(len(cells)):
        for k in range(NUMERATORS, cells.shape[1]):
            cells[slot, DENOMINATOR] += cells[slot, k]


@inner
def _sum_by_unit(self: Survey, table: Table, n_rows: int, sums: np.ndarray) -> None:
    """Add each of the node's rows to row `table.group[slot]` of `sums`."""
    units, values, n_classes = self.units, self.values, len(self.precision)
    n_columns, first = np.uint64(units.size[1]), np.uint64(block(self, -1))
    for g in range(n_rows):
        for k in range(block(self, n_classes)):
            sums[g, k] = 0.0
    for slot in table.present:
        sums[table.group[slot], 0] += table.cells[slot, CASES]
    slots, group, labels, column = table.slots, table.group, self.node_label, units.column
    if self.kind == CLASSES:
        for i in range(len(slots)):
            at = first + n_columns + labels[i] * n_columns + column[i]
            sums[group[slots[i]], at] += values[i, NUMERATORS]
    else:
        for i in range(len(slots)):
            g, numerator, denominator = (
                group[slots[i]],
                values[i, NUMERATORS],
                values[i, DENOMINATOR],
            )
            sums[g, first + column[i]] += denominator
            sums[g, first + n_columns + column[i]] += numerator
    for i in range(len(slots) * (not is_clustered(units))):
        g, numerator, denominator = group[slots[i]], values[i, NUMERATORS], values[i, DENOMINATOR]
        factor = units.row_factor[i]
        sums[g, 2 + labels[i]] += factor * numerator**2
        if self.kind != CLASSES:
            sums[g, 1] += factor * denominator**2
            sums[g, 3] += factor * numerator * denominator
    for g in range(n_rows):
        denominators = sums[g][block(self, -1) : block(self, 0)]
        if self.kind != CLASSES:
            add_up_strata(units, denominators)
        for k in range(n_classes):
            add_up_strata(units, sums[g][block(self, k) :])
            if self.kind == CLASSES:
                add_to(denominators, sums[g][block(self, k) :])


@implements(api.tabulate_pairs, Survey)
def _tabulate_pairs(self: Survey, table: Table, sums: np.ndarray) -> int:
    width = block(self, len(self.precision))
    if not self.has_slots[0]:
        for slot in table.present:
            table.group[slot] = slot
        _sum_by_unit(self, table, len(table.cells), self.by_slot)
        self.has_slots[0] = True
    for slot in table.present:
        copy_to(sums[slot][:width], self.by_slot[slot])
    return width


@inner
def sum_groups_by_unit(self: Survey, table: Table, n_groups: int) -> None:
    """Fill `by_group`, without going through the rows if the slots' sums are at hand."""
    if not self.has_slots[0]:
        _sum_by_unit(self, table, n_groups, self.by_group)
        return
    width = block(self, len(self.precision))
    for g in range(n_groups):
        for k in range(width):
            self.by_group[g, k] = 0.0
    for slot in table.present:
        add_to(self.by_group[table.group[slot]][:width], self.by_slot[slot])


@inline
def unclustered_chi_square(self: Survey, cells: np.ndarray) -> float:
    """Compare the groups' ratios as if weights were the design's only feature (Kish)."""
    statistic = 0.0
    for k in range(len(self.precision)):
        size = centre = squares = 0.0
        for g in range(len(cells)):
            if cells[g, DENOMINATOR] > 0 and cells[g, SQUARES] > 0:
                effective_n = cells[g, DENOMINATOR] ** 2 / cells[g, SQUARES]
                ratio = cells[g, NUMERATORS + k] / cells[g, DENOMINATOR]
                size, centre = size + effective_n, centre + effective_n * ratio
                squares += effective_n * ratio**2
        statistic += self.precision[k] * (squares - centre**2 / size)
    return max(statistic, 0.0)


@inner
def unclustered_deviance(self: Survey, cells: np.ndarray) -> float:
    """The likelihood-ratio form of `unclustered_chi_square`, for classes."""
    deviance = 0.0
    for k in range(NUMERATORS, NUMERATORS + len(self.precision)):
        size = in_class = 0.0
        for g in range(len(cells)):
            cases_per_weight = cells[g, DENOMINATOR] / cells[g, SQUARES]
            observed = cells[g, k] * cases_per_weight
            size, in_class = size + cells[g, DENOMINATOR] * cases_per_weight, in_class + observed
            if observed > 0:
                deviance += 2 * observed * math.log(cells[g, k] / cells[g, DENOMINATOR])
        if in_class > 0:
            deviance -= 2 * in_class * math.log(in_class / size)
    return deviance


@implements(api.score_cuts, Survey)
def _score_cuts(
    self: Survey, cells: np.ndarray, order: np.ndarray, sizes: np.ndarray, scores: np.ndarray
) -> None:
    """Cuts are ranked with the weights alone. The one chosen is tested with the whole design."""
    left, total = self.by_group[0][: len(self.total)], self.total
    for k in range(len(left)):
        left[k] = 0.0
    for c in range(len(order)):
        add_to(left, cells[order[c]])
        share, deviations = left[DENOMINATOR] / total[DENOMINATOR], 0.0
        for k in range(len(self.precision)):
            deviations += (
                self.precision[k] * (left[NUMERATORS + k] - share * total[NUMERATORS + k]) ** 2
            )
        variance = (1 - share) ** 2 * left[SQUARES] + share**2 * (total[SQUARES] - left[SQUARES])
        sizes[c], scores[c] = left[CASES], deviations / (abs(variance) + 1e-12 * total[SQUARES])


@implements(api.n_orderings, Survey)
def _n_orderings(self: Survey) -> int:
    return len(self.precision) if len(self.precision) > 2 else 1


@implements(api.sort_key, Survey)
def _sort_key(self: Survey, cell: np.ndarray, ordering: int) -> float:
    return cell[NUMERATORS + ordering] / cell[DENOMINATOR] if cell[DENOMINATOR] > 0 else 1.0
