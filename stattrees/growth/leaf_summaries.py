"""What a forest keeps of the cases in each leaf."""

import math
from typing import Any, NamedTuple

import numpy as np

from stattrees.compiled import inner
from stattrees.growth.sapling import LEAF, Sapling

# The cases of a leaf that share a class, or a time and status (see `canonical`).
ENTRY = np.dtype([("outcome", "u4"), ("count", "f4")])
# A leaf's mean and sum of squares, or its risk and entries.
SUMMARY = np.dtype([("value", "f8"), ("squares", "f8"), ("start", "u4"), ("stop", "u4")])

CLASSES, NUMBERS, SURVIVAL = range(3)


class Target(NamedTuple):
    """The outcome of the distinct rows, in the same types whatever its kind."""

    kind: int
    ranks: np.ndarray
    values: np.ndarray  # numbers, or times
    risk_weights: np.ndarray  # per distinct time: what a unit of hazard then adds to the risk
    weights: np.ndarray  # of a case of each row; empty without a survey design


@inner
def _note_mean(summary: Any, rows: np.ndarray, n: float, counts: np.ndarray, y: np.ndarray) -> None:
    origin, total, squares = y[rows[0]], 0.0, 0.0
    for row in rows:
        total += counts[row] * (y[row] - origin)
        squares += counts[row] * (y[row] - origin) ** 2
    summary.value, summary.squares = origin + total / n, max(squares - total**2 / n, 0.0)


@inner
def _risk(entries: np.ndarray, n: float, risk_weights: np.ndarray) -> float:
    """The Nelson-Aalen hazard, weighted over time. At a tie, censoring has the earlier entry."""
    risk, at_risk, left = 0.0, n, n
    previous = np.uint32(0)
    for k in range(len(entries)):
        time, count = entries[k].outcome >> 1, np.float64(entries[k].count)
        at_risk = at_risk if time == previous else left
        risk += (entries[k].outcome & 1) * count / at_risk * risk_weights[time]
        left, previous = left - count, time
    return risk


@inner
def _reweigh(rows: np.ndarray, n: float, counts: np.ndarray, weights: np.ndarray) -> None:
    """Share a leaf's n cases among its rows by weight.

    The shares are whole multiples of a step that an entry can hold, so that they still add up to
    exactly n, and nobody is left at risk by rounding.
    """
    total = running = given = 0.0
    for row in rows:
        total += counts[row] * weights[row]
    step = 2.0 ** min(math.ceil(math.log2(n)) - 24, 0)
    for row in rows:
        running += counts[row] * weights[row]
        counts[row] = np.rint(running / total * n / step) * step - given
        given += counts[row]


@inner
def summarise(sapling: Sapling, target: Target, summaries: np.ndarray, entries: np.ndarray) -> int:
    """Describe each leaf, and return the number of entries."""
    n_entries = 0
    for node in range(sapling.used[0]):
        summary, span, n = summaries[node], sapling.spans[node], sapling.nodes[node].n
        rows, start = sapling.rows[span.start : span.stop], n_entries
        summary.value = summary.squares = 0.0
        is_leaf = sapling.nodes[node].predictor == LEAF
        if is_leaf and len(target.weights):
            _reweigh(rows, n, sapling.counts, target.weights)
        if not is_leaf:
            pass
        elif target.kind == NUMBERS:
            _note_mean(summary, rows, n, sapling.counts, target.values)
        else:
            previous, count = -1, 0.0
            for row in rows:
                if sapling.counts[row] == 0:
                    continue
                is_new = target.ranks[row] != previous
                n_entries += is_new
                previous, count = target.ranks[row], count * (not is_new) + sapling.counts[row]
                entries[n_entries - 1].outcome, entries[n_entries - 1].count = previous, count
            if target.kind == SURVIVAL:
                summary.value = _risk(entries[start:n_entries], n, target.risk_weights)
        summary.start, summary.stop = start, n_entries
    return n_entries
