"""Scores for the predictions of any survival model.

Targets come from `stattrees.surv` or scikit-survival. Rows are paired by position. A row with a
missing outcome is left out with a `DataWarning`, and `freq_weight` is like repeating rows.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from stattrees.inputs.columns import KIND_WORDS, NUMERIC, Column, as_floats, kind_of
from stattrees.inputs.errors import DataWarning, InputError
from stattrees.inputs.settings import time_point, time_points, whole_number
from stattrees.inputs.table import Vector, as_vector
from stattrees.inputs.targets import Survival, make_survival, read_target
from stattrees.inputs.weights import read_counts
from stattrees.stats import brier
from stattrees.stats import calibration as grouped
from stattrees.stats import concordance as pairs
from stattrees.stats.kaplan_meier import EventTable
from stattrees.tree.curves import event_table

__all__ = [
    "brier_score",
    "brier_skill",
    "calibration",
    "concordance",
    "integrated_brier_score",
    "uno_concordance",
]

# A mean of probabilities in single precision can pass 0 or 1 by this much.
_ROUNDING = 1e-6


def concordance(y: Any, risk: Any, *, freq_weight: Any = None) -> float:
    """Harrell's C: how often the case with the higher risk has the event first.

    With delayed entry, both cases of a pair must be at risk. Under competing risks this is
    Wolbers' C: a case with a competing event should have a lower risk than any with the event.

    Parameters
    ----------
    y : structured array
        The outcomes.
    risk : array-like
        One number for each row; higher is riskier. Equal risks count one half.
    freq_weight : array-like, optional
        How many cases each row stands for.

    Returns
    -------
    float
        0.5 is chance and 1 is perfect. NaN if no pair can be compared.

    Examples
    --------
    >>> from stattrees import surv
    >>> concordance(surv([1, 2, 3], [1, 1, 0]), [9, 5, 2])
    1.0
    """
    test = _read_outcomes(y, freq_weight)
    y, counts = test.kept()
    return pairs.concordance(y.time, y.event, _read_risk(risk, test), counts, y.competing, y.entry)


def uno_concordance(
    y: Any,
    risk: Any,
    *,
    train: Any = None,
    horizon: float | None = None,
    freq_weight: Any = None,
    train_freq_weight: Any = None,
) -> float:
    """Uno's C: `concordance` with pairs weighted to undo censoring.

    Parameters
    ----------
    y, risk, freq_weight
        As in `concordance`.
    train, train_freq_weight
        As in `brier_score`.
    horizon : float, optional
        Only events before it count. By default, the time when the censoring curve reaches zero.

    Returns
    -------
    float
        As in `concordance`.
    """
    test = _read_outcomes(y, freq_weight)
    training, train_counts = _read_training(train, train_freq_weight, test).of_any_event().kept()
    y, counts = test.kept()
    if y.entry is not None:
        raise InputError("Uno's C does not allow for delayed entry. Use concordance, which does.")
    horizon = None if horizon is None else time_point("horizon", horizon)
    scored = y.time, y.event, _read_risk(risk, test), horizon, counts
    return pairs.uno_concordance(training.time, training.event, *scored, train_counts, y.competing)


def brier_score(
    y: Any,
    survival: Any,
    times: Any,
    *,
    train: Any = None,
    freq_weight: Any = None,
    train_freq_weight: Any = None,
    incidence: bool = False,
) -> np.ndarray:
    """The mean squared error of predicted survival at each time, weighted to undo censoring.

    Parameters
    ----------
    y : structured array
        The outcomes.
    survival : array-like, rows by times
        The predicted probability of surviving beyond each time.
    times : array-like
        The times of those columns, in any order.
    train : structured array, optional
        The outcomes from which censoring is estimated. By default `y`, with its weights.
    freq_weight, train_freq_weight : array-like, optional
        How many cases each row of `y`, and of `train`, stands for.
    incidence : bool, default False
        The predictions are the event's cumulative incidence, as from `predict_incidence`.
        Otherwise, under competing risks, they are of survival free of every kind of event.

    Returns
    -------
    ndarray
        One score for each time. Lower is better.

    Examples
    --------
    >>> from stattrees import surv
    >>> brier_score(surv([1, 3], [1, 0]), [[0.5], [1.0]], [2])
    array([0.125])
    """
    test = _read_outcomes(y, freq_weight)
    training = _read_training(train, train_freq_weight, test)
    return brier.brier_score(*_brier_arguments(test, training, survival, times, incidence))


def integrated_brier_score(
    y: Any,
    survival: Any,
    times: Any,
    *,
    train: Any = None,
    freq_weight: Any = None,
    train_freq_weight: Any = None,
    incidence: bool = False,
) -> float:
    """The mean of `brier_score` from the earliest time to the latest, by the trapezoid rule.

    The parameters are those of `brier_score`, with at least two different times.

    Returns
    -------
    float
        Lower is better.
    """
    scores = brier_score(
        y,
        survival,
        times,
        train=train,
        freq_weight=freq_weight,
        train_freq_weight=train_freq_weight,
        incidence=incidence,
    )
    return brier.mean_over_time(scores, time_points(times))


def brier_skill(
    y: Any,
    survival: Any,
    times: Any,
    *,
    train: Any = None,
    freq_weight: Any = None,
    train_freq_weight: Any = None,
    incidence: bool = False,
) -> float:
    """One minus the summed Brier scores over those of the Kaplan-Meier curve of `train`.

    The parameters are those of `brier_score`.

    Returns
    -------
    float
        1 is perfect, and 0 is no better than giving everyone the same curve. NaN if that curve
        makes no error.
    """
    test = _read_outcomes(y, freq_weight)
    training = _read_training(train, train_freq_weight, test)
    return brier.brier_skill(*_brier_arguments(test, training, survival, times, incidence))


def calibration(
    y: Any,
    survival_at_horizon: Any,
    horizon: float,
    *,
    n_groups: int = 10,
    freq_weight: Any = None,
    incidence: bool = False,
) -> pd.DataFrame:
    """Predicted against observed survival, in groups of similar predictions.

    Parameters
    ----------
    y, freq_weight
        As in `concordance`.
    survival_at_horizon : array-like
        Each row's predicted probability of surviving beyond `horizon`.
    horizon : float
        The time at which to compare.
    n_groups : int, default 10
        The most groups. Equal predictions are never parted, so there may be fewer.
    incidence : bool, default False
        As in `brier_score`. ``observed`` is then the Aalen-Johansen estimate.

    Returns
    -------
    DataFrame
        For each ``group``, lowest predictions first: ``n``, ``events`` by the horizon, mean
        ``predicted`` survival, Kaplan-Meier ``observed`` survival with the 95% limits
        ``observed_low`` and ``observed_high``, and ``beyond_follow_up``.
    """
    test = _read_outcomes(y, freq_weight)
    horizon, n_groups = time_point("horizon", horizon), whole_number("n_groups", n_groups, 1)
    predicted = _read_predictions(survival_at_horizon, "survival_at_horizon", test)
    _check_probabilities(predicted, test)
    y, counts = (test if incidence else test.of_any_event()).kept()
    scored = y.time, y.event, counts, predicted.column[test.rows], horizon, n_groups
    table = grouped.calibration(*scored, y.competing, y.entry, incidence)
    return table.astype({"n": np.int64, "events": np.int64})


@dataclass(frozen=True)
class _Outcomes:
    """Every row in its given order, so that predictions need no copy. Left-out rows count 0."""

    outcome: Survival
    counts: np.ndarray
    rows: np.ndarray  # those that count, in order of time
    index: pd.Index | None  # of the weights

    def kept(self) -> tuple[Survival, np.ndarray]:
        return self.outcome.take(self.rows), self.counts[self.rows]

    def table(self) -> EventTable:
        return event_table(*self.kept())

    def of_any_event(self) -> "_Outcomes":
        ended = self.outcome.status > 0
        return replace(self, outcome=replace(self.outcome, event=ended, competing=None))

    def check_matches(self, vector: Vector) -> None:
        vector.check_matches(
            "y" if self.index is None else "freq_weight", len(self.counts), self.index
        )


def _read_outcomes(
    y: Any, freq_weight: Any, name: str = "y", weight_name: str = "freq_weight", stacklevel: int = 3
) -> _Outcomes:
    try:
        target, missing = read_target(y, "survival")
    except InputError as error:
        raise InputError(f"{name} cannot be scored. {error}") from None
    counts, index = np.ones(len(missing)), None
    if freq_weight is not None:
        weights = as_vector(freq_weight, weight_name)
        weights.check_matches(name, len(missing), None)
        counts, index = read_counts(weights, rounded=False), weights.index
    counts = np.where(missing, 0.0, counts)
    rows = np.flatnonzero(counts)
    if len(rows) == 0:
        raise InputError(
            f"{name} has no row with a known outcome and a weight above zero. Check the time, "
            "the status and the weights."
        )
    if missing.any():
        notice = f"Left out {missing.sum():,} of the rows of {name}: the time or status is missing."
        warnings.warn(notice, DataWarning, stacklevel=stacklevel)
    outcome, order = make_survival(target.name, target.column[rows])
    rows = rows[order]
    place = np.zeros(len(counts), np.intp)
    place[rows] = np.arange(len(rows))
    return _Outcomes(outcome.take(place), counts, rows, index)


def _read_training(train: Any, freq_weight: Any, test: _Outcomes) -> _Outcomes:
    if train is not None:
        training = _read_outcomes(train, freq_weight, "train", "train_freq_weight", stacklevel=4)
        for part in ("entry", "competing"):
            if (getattr(training.outcome, part) is None) != (getattr(test.outcome, part) is None):
                raise InputError(f"Only one of y and train has {part}. Make both in the same way.")
        return training
    if freq_weight is not None:
        raise InputError("train_freq_weight is given without train. Use freq_weight to weight y.")
    return test


def _brier_arguments(
    test: _Outcomes, training: _Outcomes, predicted: Any, times: Any, incidence: bool
) -> tuple[Any, ...]:
    predicted, times = _read_curves(predicted, times, test)
    if not incidence:
        test, training = test.of_any_event(), training.of_any_event()
    y, free = test.outcome, 1 - predicted if incidence else predicted
    return y.time, y.event, test.counts, free, times, training.table(), y.competing, y.entry


def _as_numbers(column: Column, name: str) -> np.ndarray:
    kind = kind_of(column)
    if kind not in NUMERIC:
        raise InputError(f"{name!r} holds {KIND_WORDS[kind]}. Give the predictions as numbers.")
    return as_floats(column, kind)


def _read_predictions(values: Any, role: str, test: _Outcomes) -> Vector:
    vector = as_vector(values, role)
    test.check_matches(vector)
    return Vector(_as_numbers(vector.column, vector.name), vector.name, vector.index)


def _read_risk(risk: Any, test: _Outcomes) -> np.ndarray:
    """The risks of the rows that count, in order of time."""
    vector = _read_predictions(risk, "risk", test)
    vector.refuse(
        np.isnan(vector.column) & (test.counts > 0), "Give every row a risk, or leave the row out."
    )
    return vector.column[test.rows]


def _read_curves(survival: Any, times: Any, test: _Outcomes) -> tuple[np.ndarray, np.ndarray]:
    times = time_points(times)
    if len(times) == 0:
        raise InputError("times is empty. Give the time of each column of survival.")
    index = survival.index if isinstance(survival, pd.DataFrame | pd.Series) else None
    matrix = np.asarray(survival, dtype=None if hasattr(survival, "__array__") else object)
    if matrix.ndim == 1 and len(times) == 1:
        matrix = matrix[:, None]
    if matrix.shape != (len(test.counts), len(times)):
        raise InputError(
            f"survival has shape {matrix.shape}, not {(len(test.counts), len(times))}. Give a row "
            "for each row of y and a column for each time, as predict_survival(X, times) does."
        )
    if matrix.dtype.kind not in "iuf":
        matrix = _as_numbers(matrix.ravel(), "survival").reshape(matrix.shape)
    for extremes in (matrix.min(axis=1), matrix.max(axis=1)):
        vector = Vector(extremes, "survival", index)
        test.check_matches(vector)
        _check_probabilities(vector, test)
    return matrix, times


def _check_probabilities(vector: Vector, test: _Outcomes) -> None:
    within = (vector.column >= -_ROUNDING) & (vector.column <= 1 + _ROUNDING)
    vector.refuse(~within & (test.counts > 0), "Give probabilities of survival, from 0 to 1.")
