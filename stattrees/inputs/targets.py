"""The outcome: classes, numbers or survival times."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn.exceptions import DataConversionWarning

from stattrees.inputs.columns import (
    KIND_WORDS,
    NUMERIC,
    Column,
    Level,
    as_floats,
    factorize,
    kind_of,
    occurring,
    plain,
)
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.labels import ValueLabel, labels_of, on_scale
from stattrees.inputs.ranks import sort_order
from stattrees.inputs.table import Vector, as_vector

MAX_CLASSES = 100
# Times closer than this share of the mean distinct time differ by rounding error only.
TIE_TOLERANCE = 1.5e-8
SECONDS_PER_DAY = 86_400

OutcomeType: TypeAlias = Literal["classes", "numbers", "survival"]


@dataclass(frozen=True)
class Classes:
    name: str
    labels: np.ndarray
    codes: np.ndarray  # uint8 positions in labels
    places: np.ndarray | None = None  # of the labels among an ordered categorical's categories

    def scores(self) -> np.ndarray:
        """1, 2, 3 and so on in the classes' order. A category without cases keeps its number."""
        if self.places is not None:
            return self.places + 1.0
        if len(self.labels) > 2 and self.labels.dtype.kind in "OSU":
            raise InputError(
                f"The target {self.name!r} is declared ordinal, but its classes are text without "
                f"an order: {listed(self.labels)}. Make it an ordered categorical, or code it "
                "with numbers."
            )
        return np.argsort(np.argsort(self.labels)) + 1.0


@dataclass(frozen=True)
class Numbers:
    name: str
    values: np.ndarray


@dataclass(frozen=True)
class Survival:
    name: str
    time: np.ndarray
    event: np.ndarray
    competing: np.ndarray | None = None  # whether another kind of event ended follow-up
    entry: np.ndarray | None = None

    @property
    def status(self) -> np.ndarray:
        """0 censored, 1 the event of interest, 2 a competing one."""
        status = self.event.astype(np.uint8)
        return status if self.competing is None else status + 2 * self.competing.astype(np.uint8)

    def take(self, rows: np.ndarray) -> "Survival":
        optional = (part if part is None else part[rows] for part in (self.competing, self.entry))
        return Survival(self.name, self.time[rows], self.event[rows], *optional)


Outcome: TypeAlias = Classes | Numbers | Survival


def surv(
    time: Any,
    event: Any,
    *,
    event_value: Any = None,
    censored: Any = None,
    competing: Any = None,
    entry: Any = None,
) -> np.ndarray:
    """Combine follow-up times and statuses into a survival target.

    Parameters
    ----------
    time : array-like
        Follow-up time, zero or more. Timedeltas are converted to days.
    event : array-like
        Status at that time. Booleans and 0/1 are understood; other codes need `event_value`.
    event_value : scalar or list, optional
        The codes that mean the event happened, or their value labels.
    censored : scalar or list, optional
        The codes that mean it did not. Required when there are three or more codes.
    competing : scalar or list, optional
        The codes of other events, after which the event of interest cannot happen.
    entry : array-like, optional
        When each case came under observation, on the scale of `time` and before it.

    Returns
    -------
    ndarray
        A structured array with fields ``event`` and ``time``, as scikit-survival expects. A row
        whose time or status is missing has time NaN, and is left out of a fit. `competing` and
        `entry` add fields of those names, which scikit-survival does not take.

    Examples
    --------
    >>> surv([5, 8], ["dead", "alive"], event_value="dead").tolist()
    [(True, 5.0), (False, 8.0)]
    """
    times, status = as_vector(time, "time").as_numbers(), as_vector(event, "event")
    status.check_matches(repr(times.name), len(times.column), times.index)
    column = on_scale(status.column, status.variable, "nominal")
    if labels := labels_of(column):
        event_value, censored, competing = (
            _as_labels(given, labels) for given in (event_value, censored, competing)
        )
        used = {label.code for label in labels_of(column.remove_unused_categories())}
        if event_value is None and used <= {0, 1}:
            column = status.as_numbers().column
    codes, distinct = factorize(column)
    present = occurring(codes, len(distinct))
    is_event = np.zeros(len(distinct) + 1, dtype=bool)  # the last entry serves code -1
    found = [plain(value) for value in distinct[present]]
    events, others = _event_codes(status.name, found, event_value, censored, competing)
    is_event[present] = [code in events for code in found]

    fields = [("event", bool), ("time", float)] + [("competing", bool)] * (competing is not None)
    target = np.empty(len(codes), dtype=fields + [("entry", float)] * (entry is not None))
    target["time"] = np.where(codes < 0, np.nan, _follow_up(times))
    if entry is not None:
        entries = as_vector(entry, "entry").as_numbers()
        entries.check_matches(repr(times.name), len(times.column), times.index)
        target["entry"] = _entry_times(entries, times.name, target["time"])
        target["time"][np.isnan(target["entry"])] = np.nan
    target["event"] = is_event[codes] & ~np.isnan(target["time"])
    if competing is not None:
        is_event[present] = [code in others for code in found]
        target["competing"] = is_event[codes] & ~np.isnan(target["time"])
    return target


def _as_labels(given: Any, labels: list[ValueLabel]) -> list[Any] | None:
    """The user's statuses, each a label or a code, as labels."""
    if given is None:
        return None
    label_of = {label.code: plain(label) for label in labels}
    named = []
    for value in _as_list(given):
        codes = set() if value in labels else _matching(value, list(label_of))
        named += [label_of[code] for code in codes] or [value]
    return named


def _event_codes(
    name: str, found: list[Level], event_value: Any, censored: Any, competing: Any
) -> tuple[set[Level], set[Level]]:
    """Which status codes mean the event, and which a competing one. Nothing is guessed."""
    shown = listed(sorted(found, key=str))
    event_values = _as_list(event_value)
    if not event_values and not set(found) <= {0, 1}:
        raise InputError(
            f"{name!r} has the codes {shown}, and only booleans and 0/1 are understood unaided. "
            "Name the code that means the event happened in event_value."
        )
    events: set[Level] = set() if event_values else {1}
    for given in event_values:
        if not (matches := _matching(given, found)):
            raise InputError(
                f"event_value {listed([given])} never occurs in {name!r}, whose codes are {shown}."
            )
        events |= matches
    named = set().union(*(_matching(given, found) for given in _as_list(censored)))
    if both := events & named:
        raise InputError(
            f"In {name!r}, {listed(both)} cannot mean both an event and censoring. Name each "
            "code in either event_value or censored."
        )
    others = set().union(*(_matching(given, found) for given in _as_list(competing)))
    if competing is not None and (not others or others & (events | named)):
        raise InputError(
            f"competing is {competing!r}, and {name!r} has the codes {shown}. Name codes that "
            "occur, and that are in neither event_value nor censored."
        )
    unnamed = sorted(set(found) - events - named - others, key=str)
    if event_values and unnamed and (len(found) > 2 or censored is not None):
        raise InputError(
            f"{name!r} has the codes {shown}, and the meaning of {listed(unnamed)} is not given. "
            "Name each code in event_value, censored or competing, or set it to missing."
        )
    return events, others


def _entry_times(entries: Vector, time_name: str, time: np.ndarray) -> np.ndarray:
    entry = _follow_up(entries)
    entries.refuse(
        entry >= time,
        f"A case must enter before its follow-up ends ({time_name!r}), and on the same time scale. "
        "Correct it, or set it to missing.",
    )
    return entry


def _as_list(given: Any) -> list[Any]:
    if is_list_like(given):
        return list(given)
    return [] if given is None else [given]


def _matching(given: Any, found: list[Level]) -> set[Level]:
    """The codes that a user's value names. Text, as from a command line, can name a number."""
    value = plain(given)
    if value in found:
        return {value}
    return {code for code in found if _as_number(code) == _as_number(value)}


def _as_number(code: Level) -> float:
    if not isinstance(code, str):
        return code
    return {"true": 1, "false": 0}.get(code.lower(), pd.to_numeric(code, errors="coerce"))


def _follow_up(times: Vector) -> np.ndarray:
    kind = kind_of(times.column)
    if kind == "date":
        raise InputError(
            f"{times.name!r} holds dates, not follow-up times. Subtract the date on which "
            "follow-up began, as in df['end'] - df['start']."
        )
    if kind == "boolean":
        raise InputError(f"{times.name!r} holds booleans. Give the time first, then the event.")
    if kind == "duration":
        values = as_floats(times.column, kind) / SECONDS_PER_DAY
    elif kind in NUMERIC:
        values = as_floats(times.column, kind)
    else:
        raise InputError(
            f"Follow-up times must be numbers, but {times.name!r} holds {KIND_WORDS[kind]}. "
            "Convert it with pd.to_numeric."
        )
    times.refuse(
        (values < 0) | np.isinf(values),
        "A follow-up time cannot be negative or infinite. Correct it, or set it to missing.",
    )
    return values


def read_target(y: Any, outcome: OutcomeType) -> tuple[Vector, np.ndarray]:
    """The target as one column, and which of its rows are missing."""
    if y is None:
        raise InputError("Fitting requires y to be passed, but the target y is None.")
    target = as_vector(y, "y")
    fields: tuple[str, ...] = getattr(target.column.dtype, "names", None) or ()
    if outcome == "survival":
        is_known = len(fields) >= 2 and set(fields[2:]) <= {"competing", "entry"}
        if not is_known or target.column.dtype[0].kind != "b":
            raise InputError(
                "y must be a survival target: a structured array of a boolean event and a time. "
                "Make one with stattrees.surv(time, event)."
            )
        time = _follow_up(Vector(target.column[fields[1]], fields[1], None))
        return Vector(target.column, fields[1], None), np.isnan(time)
    if fields:
        raise InputError("y is a survival target. Fit it with a survival model: SurvivalTree.")
    if len(getattr(y, "shape", ())) == 2:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.squeeze().",
            DataConversionWarning,
            stacklevel=4,
        )
    if outcome == "numbers":
        target = target.as_numbers()
    return target, np.asarray(pd.isna(target.column))


def make_classes(name: str, column: Column) -> Classes:
    """Code a target that has no missing values."""
    codes, distinct = factorize(column)
    present = occurring(codes, len(distinct))
    labels = np.asarray(distinct[present])
    if labels_of(column):
        labels = np.array([plain(label) for label in labels], dtype=object)
    if labels.dtype == object:
        labels = pd.Series(labels, dtype=object).infer_objects().to_numpy()
    declared = isinstance(column, pd.Categorical)
    if not declared:
        _check_labels(name, labels)
    if len(labels) > MAX_CLASSES:
        raise InputError(
            f"{name!r} has {len(labels):,} classes; the limit is {MAX_CLASSES}. Combine the rare "
            "ones, or use a regressor if it is a quantity."
        )
    order = np.arange(len(labels)) if declared else np.argsort(labels)
    recode = np.zeros(len(distinct), dtype=np.uint8)
    recode[present[order]] = np.arange(len(labels))
    places = present if isinstance(column, pd.Categorical) and column.ordered else None
    return Classes(name, labels[order], recode.take(codes), places)


def _check_labels(name: str, labels: np.ndarray) -> None:
    kind = kind_of(labels)
    if kind == "complex":
        raise InputError(f"Complex data not supported: {name!r} holds complex numbers.")
    if kind == "mixed":
        raise InputError(
            f"Unknown label type: {name!r} holds {KIND_WORDS[kind]}. Convert it with .astype(str)."
        )
    if labels.dtype.kind == "f" and (np.isinf(labels) | (labels != np.floor(labels))).any():
        raise InputError(
            f"Unknown label type: {name!r} is continuous. Use a regressor, or convert it with "
            ".astype('category') if its values are classes."
        )


def make_numbers(target: Vector, kept: np.ndarray) -> Numbers:
    """The values of a numeric target in the rows where `kept` is true."""
    column = target.column[kept]
    kind = kind_of(column)
    if kind not in NUMERIC:
        raise InputError(
            ("Complex data not supported: " if kind == "complex" else "")
            + f"{target.name!r} holds {KIND_WORDS[kind]}, but a regressor needs real numbers. "
            "Convert it to numbers, or use a classifier."
        )
    values = as_floats(column, kind)
    infinite = np.zeros(len(kept), dtype=bool)
    infinite[kept] = np.isinf(values)
    target.refuse(infinite, "A target cannot be infinite. Correct it, or set it to missing.")
    return Numbers(target.name, values)


def make_survival(name: str, records: np.ndarray) -> tuple[Survival, np.ndarray]:
    """The outcome sorted by time, and the order that sorts it. No time may be missing."""
    fields = records.dtype.names or ()
    event, time = records[fields[0]], records[fields[1]]
    if not event.any():
        raise InputError(
            f"All {len(event):,} rows are censored, so there are no events to compare. Check the "
            "event column and event_value."
        )
    time = _follow_up(Vector(time, name, None))
    order = sort_order(time)
    competing = records["competing"][order] if "competing" in fields[2:] else None
    if "entry" not in fields[2:]:
        return Survival(name, _join_near_ties(time[order]), event[order], competing), order
    both, place = np.unique(np.append(time, records["entry"]), return_inverse=True)
    time, entry = np.split(_join_near_ties(both)[place], 2)
    _entry_times(Vector(entry, "entry", None), name, time)
    return Survival(name, time[order], event[order], competing, entry[order]), order


def _join_near_ties(time: np.ndarray) -> np.ndarray:
    """Give each run of nearly equal sorted times its smallest value, like R's aeqSurv."""
    gaps = np.diff(time, prepend=-np.inf)
    distinct = gaps > 0
    starts_run = gaps > TIE_TOLERANCE * time[distinct].mean()
    if np.array_equal(starts_run, distinct):
        return time
    return np.maximum.accumulate(np.where(starts_run, time, 0.0))
