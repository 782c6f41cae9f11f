"""The design-based variance of a Kaplan-Meier curve, by linearisation, in time linear in the rows.

Let Y be the weight at risk and d that of the events. A unit's influence on -log S(t) is

    U(t) = Σ_{s ≤ t} (its events at s - its weight at risk at s × d / Y) / (Y - d),

and on the area under the curve it is minus R(t) = ∫ S U. With G = Σ d / (Y (Y - d)), M = ∫ S and
K = ∫ S G, these are U = a - y G and R = a M - b - y K, where y is the unit's weight still at risk
and a and b change only when one of its own rows leaves. So the variances follow from the sums of
products of a, b and y over the units, and each row updates those once.
"""

import numpy as np

from stattrees.compiled import inline, inner, kernel
from stattrees.stats.units import Units, is_clustered, locate

A, B, Y = range(3)
_Products = tuple[float, float, float, float, float]  # aa, ab, bb, ay, by


@inline
def _leave(
    sums: _Products, factor: float, unit: np.ndarray, a: float, b: float, weight: float
) -> _Products:
    """Let a row leave its unit, to which it adds a and b."""
    a0, b0, y0 = unit[A], unit[B], unit[Y]
    a1, b1, y1 = a0 + a, b0 + b, y0 - weight
    unit[A], unit[B], unit[Y] = a1, b1, y1
    return (
        sums[0] + factor * (a1 * a1 - a0 * a0),
        sums[1] + factor * (a1 * b1 - a0 * b0),
        sums[2] + factor * (b1 * b1 - b0 * b0),
        sums[3] + factor * (a1 * y1 - a0 * y0),
        sums[4] + factor * (b1 * y1 - b0 * y0),
    )


@inline
def _join(factor: float, unit: np.ndarray, weight: float) -> float:
    """Put a row at risk in its unit, and return the rise in the sum of squares of y."""
    unit[Y] += weight
    return factor * weight * (2 * unit[Y] - weight)


@inner
def _sum_backwards(
    units: Units, rows: np.ndarray, weights: np.ndarray, state: np.ndarray, after: np.ndarray
) -> None:
    """Fill `after` with Σ y and Σ y² of the later rows. Subtraction would lose the curve's tail."""
    for c in range(units.size[1]):
        state[c, A] = state[c, B] = state[c, Y] = 0.0
    at_risk = squares = 0.0
    for i in range(len(rows) - 1, -1, -1):
        after[i, 0], after[i, 1] = at_risk, squares
        c, weight = units.column[i], weights[rows[i]]
        at_risk += weight
        squares += _join(units.factor[c], state[c], weight)
        if is_clustered(units):
            h = units.stratum_column[c]
            squares += _join(units.factor[h], state[h], weight)
        else:
            squares += units.row_factor[i] * weight**2


@kernel
def curve_variances(
    units: Units,
    rows: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray,
    time: np.ndarray,
    event: np.ndarray,
    state: np.ndarray,
    after: np.ndarray,
    out: np.ndarray,
) -> int:
    """Write var U, cov(U, R) and var R at each of a node's event times, and return their number.

    The rows are in order of time, and `weights` are those of whole rows. `state` has three
    columns and a row per cluster and stratum, plus one; `after` has two, and a row per row.
    """
    locate(units, rows, counts)
    _sum_backwards(units, rows, weights, state, after)
    sums, lone_row = (0.0, 0.0, 0.0, 0.0, 0.0), state[len(state) - 1]
    survival, g, m, k, before, start, n_times = 1.0, 0.0, 0.0, 0.0, 0.0, 0, 0
    while start < len(rows):
        now, stop, events, censored = time[rows[start]], start, 0.0, 0.0
        while stop < len(rows) and time[rows[stop]] == now:
            events += weights[rows[stop]] * event[rows[stop]]
            censored += weights[rows[stop]] * (not event[rows[stop]])
            stop += 1
        survivors = after[stop - 1, 0] + censored
        per_survivor = 1 / survivors if survivors > 0 else 0.0
        m, k = m + survival * (now - before), k + survival * g * (now - before)
        hazard = events / (survivors + events)
        survival, g = survival * (1 - hazard), g + hazard * per_survivor
        for i in range(start, stop):
            c, weight = units.column[i], weights[rows[i]]
            a = weight * (event[rows[i]] * per_survivor - g)
            b = a * m + weight * k
            sums = _leave(sums, units.factor[c], state[c], a, b, weight)
            if is_clustered(units):
                h = units.stratum_column[c]
                sums = _leave(sums, units.factor[h], state[h], a, b, weight)
            else:
                lone_row[A], lone_row[B], lone_row[Y] = 0.0, 0.0, weight
                sums = _leave(sums, units.row_factor[i], lone_row, a, b, weight)
        if events > 0:
            (aa, ab, bb, ay, by), yy = sums, after[stop - 1, 1]
            out[n_times, 0] = aa - 2 * g * ay + g * g * yy
            out[n_times, 1] = m * aa - ab - (k + g * m) * ay + g * by + g * k * yy
            out[n_times, 2] = m * m * aa + bb + k * k * yy - 2 * (m * ab + m * k * ay - k * by)
            n_times += 1
        before, start = now, stop
    return n_times
