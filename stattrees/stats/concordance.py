"""How often the case with the higher predicted risk has the event first.

A pair is comparable if one case has the event before the other's time, or at the time when the
other is censored. Exactly equal risks count one half. With no comparable pair the answer is NaN.

With delayed entry, the other case must have entered before the event. A case with a competing
event never has the event, so it is comparable with every event (Wolbers and others, 2014).
"""

import numpy as np
from numpy.typing import ArrayLike

from stattrees.compiled import inline, kernel
from stattrees.inputs.errors import InputError
from stattrees.stats.censoring import uncensored_after, uncensored_before
from stattrees.stats.kaplan_meier import EventTable


def concordance(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    counts: ArrayLike | None = None,
    competing: np.ndarray | None = None,
    entry: np.ndarray | None = None,
) -> float:
    """Harrell's C. Each row stands for `counts` cases."""
    time, event, risk, counts = _columns(
        time=time, event=event, risk=risk, counts=_or_ones(counts, time)
    )
    if competing is not None:
        time = np.where(competing, np.inf, time)
    if entry is not None:
        # A negative case, censored at the entry, cancels the pairs with events up to then.
        time, event = np.append(time, entry), np.append(event, np.zeros(len(entry)))
        risk, counts = np.tile(risk, 2), np.append(counts, -counts)
    return _share(*_pairs(time, event != 0, risk, counts, counts))


def uno_concordance(
    train_time: ArrayLike,
    train_event: ArrayLike,
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    horizon: float | None = None,
    counts: ArrayLike | None = None,
    train_counts: ArrayLike | None = None,
    competing: np.ndarray | None = None,
) -> float:
    """Uno's C, over the pairs whose event comes before `horizon`.

    A pair weighs 1 / G(t)^2, where G(t) is the training rows' chance of being uncensored after
    the event's time. The default horizon is the time at which G reaches zero, if it does.
    Each row stands for `counts` cases, and each training row for `train_counts`.

    `train_event` marks events of any kind. A pair with a `competing` event at an earlier time s
    weighs 1 / (G(t) G(s-)).
    """
    train_time, train_event, train_counts = _columns(
        train_time=train_time,
        train_event=train_event,
        train_counts=_or_ones(train_counts, train_time),
    )
    time, event, risk, counts = _columns(
        time=time, event=event, risk=risk, counts=_or_ones(counts, time)
    )
    event = event != 0
    order = np.argsort(train_time)
    training = EventTable.of(train_time[order], train_event[order], train_counts[order])
    uncensored = uncensored_after(training, time)
    counted = event & (counts > 0) & (uncensored > 0 if horizon is None else time < horizon)
    if not uncensored[counted].all():
        raise InputError(
            f"The horizon is {horizon:g}, but the training rows are followed only until "
            f"{training.last_time:g}. Give a horizon no later than that."
        )
    weight = np.divide(counts, uncensored**2, out=np.zeros(len(time)), where=counted)
    pairs = _pairs(time, event, risk, weight, counts)
    if competing is not None:
        seen = uncensored_before(training, time)
        earlier = np.divide(counts * competing, seen, out=np.zeros(len(time)), where=seen > 0)
        pairs += _pairs(-time, np.ones(len(time), bool), risk, weight * uncensored, earlier)
    return _share(*pairs)


def _share(concordant: float, comparable: float) -> float:
    return float(concordant / comparable) if comparable > 0 else np.nan


def _or_ones(counts: ArrayLike | None, time: ArrayLike) -> ArrayLike:
    return np.ones(np.shape(time)) if counts is None else counts


def _columns(**named: ArrayLike) -> list[np.ndarray]:
    """Float columns of one length: the kernel does not check its indices."""
    columns = [np.asarray(values, dtype=float) for values in named.values()]
    for name, column in zip(named, columns, strict=True):
        if column.shape != (columns[0].size,):
            raise InputError(
                f"{name} has shape {column.shape}. Give one value for each row in "
                f"{', '.join(named)}."
            )
        if np.isnan(column).any():
            row = np.isnan(column).argmax()
            raise InputError(f"{name} is missing at position {row}. Leave such rows out.")
    return columns


def _pairs(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, weight: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Concordant and comparable pairs, each weighing its event's `weight` by the other's count."""
    risks, rank = np.unique(risk, return_inverse=True)
    order = np.argsort(-time)
    pairs = _count_pairs(
        time[order],
        event[order],
        rank[order],
        weight[order],
        counts[order],
        np.zeros(len(risks)),
        np.zeros(len(risks)),
    )
    return np.array(pairs)


@inline
def _add(at_rank: np.ndarray, fenwick: np.ndarray, rank: int, count: float) -> None:
    at_rank[rank] += count
    while rank < len(fenwick):
        fenwick[rank] += count
        rank |= rank + 1


@inline
def _sum_below(fenwick: np.ndarray, rank: int) -> float:
    total = 0.0
    while rank > 0:
        total += fenwick[rank - 1]
        rank &= rank - 1
    return total


@kernel
def _count_pairs(
    time: np.ndarray,
    event: np.ndarray,
    rank: np.ndarray,
    weight: np.ndarray,
    counts: np.ndarray,
    at_rank: np.ndarray,
    fenwick: np.ndarray,
) -> tuple[float, float]:
    """The concordant and the comparable pairs among rows in descending order of time.

    `at_rank` counts the cases passed so far by the rank of their risk, and `fenwick` is a
    Fenwick tree over the same counts. Both start as zeros.
    """
    concordant = comparable = passed = 0.0
    start = stop = 0
    while start < len(time):
        while stop < len(time) and time[stop] == time[start]:
            stop += 1
        # Rows censored at this time outlive its events; those events do not outlive each other.
        for i in range(start, stop):
            if not event[i]:
                _add(at_rank, fenwick, rank[i], counts[i])
                passed += counts[i]
        for i in range(start, stop):
            if event[i]:
                concordant += weight[i] * (_sum_below(fenwick, rank[i]) + 0.5 * at_rank[rank[i]])
                comparable += weight[i] * passed
        for i in range(start, stop):
            if event[i]:
                _add(at_rank, fenwick, rank[i], counts[i])
                passed += counts[i]
        start = stop
    return concordant, comparable
