"""The mean squared error of predicted survival, weighted for censoring.

In every function, `survival` is rows by `times`, each row weighs `counts` (any number of zero or
more), and `training` gives the censoring curve G. Rows of weight zero are not read.

With `competing`, `survival` is one minus the incidence of the event, and a case with a competing
event is known never to have it. With `entry`, a case counts as a survivor only once it has entered.
"""

import numpy as np

from stattrees.inputs.errors import InputError
from stattrees.stats.censoring import uncensored_after, uncensored_before
from stattrees.stats.incidence import Incidence
from stattrees.stats.kaplan_meier import EventTable

_CELLS_PER_BLOCK = 2**16


def censoring_weights(
    time: np.ndarray, event: np.ndarray, times: np.ndarray, training: EventTable
) -> tuple[np.ndarray, np.ndarray]:
    """Per row, 1 / G(T-) for an event and otherwise 0; and per time, 1 / G(t)."""
    followed = uncensored_after(training, times)
    if training.entered is not None and not followed.all():
        raise InputError(
            f"times includes {times[followed == 0].min():g}, when nobody is followed, or after the "
            "survival curve has fallen to zero. Give other times, or start follow-up later."
        )
    if not followed.all():
        raise InputError(
            f"times includes {times[followed == 0].min():g}, but follow-up ends with censoring at "
            f"{training.last_time:g}, so nobody is known to survive beyond it. Give earlier times."
        )
    seen = uncensored_before(training, time)
    if (unseen := (event != 0) & (seen == 0) & (time <= times.max(initial=-np.inf))).any():
        raise InputError(
            f"There is an event at {time[unseen].min():g}, when none of the training rows is "
            "followed. Leave out train, so that the weights come from the rows being scored."
        )
    # An event with G(T-) = 0 is later than all the times, so its weight is never used.
    return np.divide(event, seen, out=np.zeros(len(time)), where=seen > 0), 1 / followed


def observed_and_weights(
    time: np.ndarray,
    event: np.ndarray,
    times: np.ndarray,
    of_event: np.ndarray,
    of_survivor: np.ndarray,
    entry: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Rows by times: whether the event has not happened, and the `censoring_weights` of that."""
    followed = time[:, None] > times
    weights = np.where(followed, of_survivor, of_event[:, None])
    if entry is not None:
        weights *= entry[:, None] <= times
    return followed | ~event[:, None], weights


def brier_score(
    time: np.ndarray,
    event: np.ndarray,
    counts: np.ndarray,
    survival: np.ndarray,
    times: np.ndarray,
    training: EventTable,
    competing: np.ndarray | None = None,
    entry: np.ndarray | None = None,
) -> np.ndarray:
    """At each t, the mean of S^2 / G(T-) for an event by t, and (1 - S)^2 / G(t) for T > t."""
    event = np.asarray(event, dtype=bool)
    ended = (event if competing is None else event | competing) & (counts > 0)
    of_event, of_survivor = censoring_weights(time, ended, times, training)
    rows = np.flatnonzero(counts)
    step = max(1, _CELLS_PER_BLOCK // len(times))
    total = np.zeros(len(times))
    for start in range(0, len(rows), step):
        block = rows[start : start + step]
        entered = None if entry is None else entry[block]
        free, weight = observed_and_weights(
            time[block], event[block], times, of_event[block], of_survivor, entered
        )
        total += counts[block] @ (weight * (free - survival[block].astype(float, copy=False)) ** 2)
    return total / counts.sum()


def brier_skill(
    time: np.ndarray,
    event: np.ndarray,
    counts: np.ndarray,
    survival: np.ndarray,
    times: np.ndarray,
    training: EventTable,
    competing: np.ndarray | None = None,
    entry: np.ndarray | None = None,
) -> float:
    """The share of the error of the training rows' one curve removed. NaN if it makes none."""
    one_curve = np.broadcast_to(1 - Incidence(training).at(times), survival.shape)
    model = brier_score(time, event, counts, survival, times, training, competing, entry).sum()
    baseline = brier_score(time, event, counts, one_curve, times, training, competing, entry).sum()
    return float(1 - model / baseline) if baseline > 0 else np.nan


def mean_over_time(scores: np.ndarray, times: np.ndarray) -> float:
    """The trapezoid rule's area under the scores, divided by the span of the times."""
    if np.ptp(times) == 0:
        raise InputError("An integral needs two or more different times. For one, use brier_score.")
    order = np.argsort(times)
    return float(np.trapezoid(scores[order], times[order]) / np.ptp(times))
