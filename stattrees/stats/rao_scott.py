"""The second-order Rao-Scott chi-square test, as R's svychisq gives it."""

import numpy as np

from stattrees.compiled import inline, inner, vectorised
from stattrees.stats.quadratic import factorise
from stattrees.stats.survey import Survey, block
from stattrees.stats.units import add_covariances, is_clustered, total_of


@inner
def _cell_shares(self: Survey, n_groups: int) -> tuple[int, float, float]:
    """Fill vectors 0 and 1 with the shares of the cells and the classes present, group by group.

    Returns the number of those classes, the weight, and Pearson's statistic over n.
    """
    sums, units = self.by_group, self.units
    shares, classes, n_classes, weight = self.vectors[0], self.vectors[1], 0, 0.0
    for k in range(len(self.precision)):
        in_class = 0.0
        for g in range(n_groups):
            cell = total_of(units, sums[g][block(self, k) :])
            shares[n_classes * n_groups + g], in_class = cell, in_class + cell
        if in_class > 0:
            classes[n_classes], n_classes, weight = k, n_classes + 1, weight + in_class
    for cell_number in range(n_classes * n_groups):
        shares[cell_number] /= weight

    pearson = 0.0
    for g in range(n_groups):
        in_group = 0.0
        for k in range(n_classes):
            in_group += shares[k * n_groups + g]
        for k in range(n_classes):
            in_class = 0.0
            for h in range(n_groups):
                in_class += shares[k * n_groups + h]
            pearson += (shares[k * n_groups + g] - in_group * in_class) ** 2 / (in_group * in_class)
    return n_classes, weight, pearson


@inline
def _inverse(share: float) -> float:
    return 1 / share if share > 0 else 0.0


@inner
def _influence(self: Survey, n_groups: int, n_classes: int, weight: float) -> int:
    """Each column's influence on the table's log odds ratios, taken against the last row and class.

    Returns the number of columns: without clusters, there is one more for each cell.
    """
    sums, units, z = self.by_group, self.units, self.contrasts
    shares, classes, n_columns = self.vectors[0], self.vectors[1], units.size[1]
    n_cells = n_groups * n_classes
    n_all = n_columns + (0 if is_clustered(units) else n_cells)
    for k in range(n_classes):
        for g in range(n_groups):
            cell, label = k * n_groups + g, int(classes[k])
            scale, own, row = (
                _inverse(shares[cell]) / weight,
                sums[g][block(self, label) :],
                z[cell],
            )
            for c in range(n_columns):
                row[c] = scale * own[c]
            for c in range(n_columns, n_all):
                row[c] = scale * (c - n_columns == cell) - (shares[cell] > 0) / weight
            if n_all > n_columns:
                units.factor[n_columns + cell] = sums[g, 2 + label]
    # A unit's weight bears on all shares alike, which cancels out unless a cell is empty.
    for cell in range(n_cells):
        if shares[cell] == 0:
            for g in range(n_groups):
                own = sums[g][block(self, -1) :]
                for c in range(n_columns):
                    z[cell, c] += own[c] / weight
    last = (n_classes - 1) * n_groups
    for k in range(n_classes - 1):
        corner, bottom = z[n_cells - 1], z[k * n_groups + n_groups - 1]
        for g in range(n_groups - 1):
            row, side, target = z[k * n_groups + g], z[last + g], z[k * (n_groups - 1) + g]
            for c in range(n_all):
                target[c] = row[c] - side[c] - bottom[c] + corner[c]
    return n_all


@inner
def _multinomial_covariance(self: Survey, n_groups: int, n_classes: int) -> None:
    """Of the same log odds ratios under simple random sampling, times n."""
    shares, last, rows = self.vectors[0], (n_classes - 1) * n_groups, n_groups - 1
    for a in range(rows * (n_classes - 1)):
        k, g = divmod(a, rows)
        for b in range(a + 1):
            same_class, same_group = b // rows == k, b % rows == g
            self.second_matrix[a, b] = (
                _inverse(shares[last + rows])
                + same_class * _inverse(shares[k * n_groups + rows])
                + same_group * _inverse(shares[last + g])
                + (a == b) * _inverse(shares[k * n_groups + g])
            )


@inner
def rao_scott(self: Survey, n_groups: int) -> tuple[float, float]:
    """Pearson's statistic over the sum of the design effects, and its df, for `by_group`."""
    n_classes, weight, pearson = _cell_shares(self, n_groups)
    m = (n_groups - 1) * (n_classes - 1)
    if m == 0:
        return 0.0, 1.0
    n_columns = _influence(self, n_groups, n_classes, weight)
    _multinomial_covariance(self, n_groups, n_classes)
    # In coordinates where that covariance is the identity, the design's is the design effects.
    z, factors, effects = self.contrasts, self.second_matrix, self.covariance
    factorise(factors, m)
    for a in range(m):
        for b in range(a):
            for c in range(n_columns):
                z[a, c] -= factors[a, b] * z[b, c]
        for b in range(a + 1):
            effects[a, b] = 0.0
    add_covariances(self.units.factor, z, m, n_columns, effects)
    trace = trace_of_square = 0.0
    for a in range(m):
        trace += effects[a, a] * _inverse(factors[a, a])
        for b in range(a + 1):
            square = effects[a, b] ** 2 * _inverse(factors[a, a]) * _inverse(factors[b, b])
            trace_of_square += square if a == b else 2 * square
    # A perfect association leaves no variance: the limit is that of a very large statistic.
    if trace <= 1e-12 / weight:
        return (1e12 if pearson > 1e-12 else 0.0), 1.0
    return pearson / trace, max(trace**2 / trace_of_square, 1.0)


@vectorised
def two_by_two(self: Survey, first: np.ndarray, second: np.ndarray) -> float:
    """`rao_scott` for two groups and two classes, in one pass, since merging asks for thousands.

    Negative if a cell is empty or there is no variance, which need the general form.
    """
    units, no, yes = self.units, block(self, 0), block(self, 1)
    in_a, in_b, in_c, in_d = first[no:], first[yes:], second[no:], second[yes:]
    a, b = total_of(units, in_a), total_of(units, in_b)
    c, d = total_of(units, in_c), total_of(units, in_d)
    if min(a, b, c, d) <= 0:
        return -1.0
    per_a, per_b, per_c, per_d = 1 / a, 1 / b, 1 / c, 1 / d
    # The variance of the log odds ratio. The sums of squares are zero if there are clusters.
    variance = first[2] / a**2 + first[3] / b**2 + second[2] / c**2 + second[3] / d**2
    for u in range(units.size[1]):
        influence = in_a[u] * per_a - in_b[u] * per_b - in_c[u] * per_c + in_d[u] * per_d
        variance += units.factor[u] * influence * influence
    effect = variance / (per_a + per_b + per_c + per_d)
    pearson = (a * d - b * c) ** 2 * (a + b + c + d) / ((a + b) * (c + d) * (a + c) * (b + d))
    return pearson / effect if effect > 1e-12 else -1.0
