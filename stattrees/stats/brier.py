"""The mean squared error of predicted survival, weighted for censoring.

In every function, `survival` is rows by `times`, each row weighs `counts` (any number of zero or
more), and `training` gives the censoring curve G. Rows of weight zero are not read.
"""

import numpy as np

from stattrees.inputs.errors import InputError
from stattrees.stats.censoring import uncensored_after, uncensored_before
from stattrees.stats.kaplan_meier import EventTable, KaplanMeier

_CELLS_PER_BLOCK = 2**16


def censoring_weights(
    time: np.ndarray, event: np.ndarray, times: np.ndarray, training: EventTable
) -> tuple[np.ndarray, np.ndarray]:
    """Per row, 1 / G(T-) for an event and otherwise 0; and per time, 1 / G(t)."""
    followed = uncensored_after(training, times)
    if not followed.all():
        raise InputError(
            f"times includes {times[followed == 0].min():g}, but follow-up ends with censoring at "
            f"{training.last_time:g}, so nobody is known to survive beyond it. Give earlier times."
        )
    seen = uncensored_before(training, time)
    # An event with G(T-) = 0 is later than all the times, so its weight is never used.
    return np.divide(event, seen, out=np.zeros(len(time)), where=seen > 0), 1 / followed


def brier_score(
    time: np.ndarray,
    event: np.ndarray,
    counts: np.ndarray,
    survival: np.ndarray,
    times: np.ndarray,
    training: EventTable,
) -> np.ndarray:
    """At each t, the mean of S^2 / G(T-) for an event by t, and (1 - S)^2 / G(t) for T > t."""
    of_event, of_survivor = censoring_weights(time, event, times, training)
    rows = np.flatnonzero(counts)
    step = max(1, _CELLS_PER_BLOCK // len(times))
    total = np.zeros(len(times))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        alive = time[block, None] > times
        weight = counts[block, None] * np.where(alive, of_survivor, of_event[block, None])
        total += (weight * (alive - survival[block].astype(float, copy=False)) ** 2).sum(axis=0)
    return total / counts.sum()


def brier_skill(
    time: np.ndarray,
    event: np.ndarray,
    counts: np.ndarray,
    survival: np.ndarray,
    times: np.ndarray,
    training: EventTable,
) -> float:
    """The share of the training Kaplan-Meier curve's error removed. NaN if it makes none."""
    one_curve = np.broadcast_to(KaplanMeier(training).at(times), survival.shape)
    model = brier_score(time, event, counts, survival, times, training).sum()
    baseline = brier_score(time, event, counts, one_curve, times, training).sum()
    return float(1 - model / baseline) if baseline > 0 else np.nan


def mean_over_time(scores: np.ndarray, times: np.ndarray) -> float:
    """The trapezoid rule's area under the scores, divided by the span of the times."""
    if np.ptp(times) == 0:
        raise InputError("An integral needs two or more different times. For one, use brier_score.")
    order = np.argsort(times)
    return float(np.trapezoid(scores[order], times[order]) / np.ptp(times))
