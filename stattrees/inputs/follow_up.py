"""Follow-up times and status codes, combined into the `y` of a survival model."""

import re
from typing import Any

import numpy as np
import pandas as pd

from stattrees.inputs.columns import (
    KIND_WORDS,
    NUMERIC,
    Level,
    as_floats,
    as_list,
    factorize,
    kind_of,
    occurring,
    plain,
)
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.labels import ValueLabel, labels_of, on_scale, wording
from stattrees.inputs.table import Vector, as_vector

SECONDS_PER_DAY = 86_400
_MOST_STATUSES = 20
# In CDISC's time-to-event tables, CNSR is 1 for a censored case and 0 for an event.
_NO_EVENT = re.compile(r"(is.?)?(cnsr|censored|alive|living|survived|event.?free|no.?event)")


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
    labels = labels_of(column)
    if labels:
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
    if event_value is None and set(found) <= {0, 1}:
        _refuse_reversed_coding(status.name, labels)
    events, others = _event_codes(status.name, found, event_value, censored, competing)
    is_event[present] = [code in events for code in found]

    fields = [("event", bool), ("time", float)] + [("competing", bool)] * (competing is not None)
    target = np.empty(len(codes), dtype=fields + [("entry", float)] * (entry is not None))
    target["time"] = np.where(codes < 0, np.nan, follow_up_times(times))
    if entry is not None:
        entries = as_vector(entry, "entry").as_numbers()
        entries.check_matches(repr(times.name), len(times.column), times.index)
        target["entry"] = entry_times(entries, times.name, target["time"])
        target["time"][np.isnan(target["entry"])] = np.nan
    target["event"] = is_event[codes] & ~np.isnan(target["time"])
    if competing is not None:
        is_event[present] = [code in others for code in found]
        target["competing"] = is_event[codes] & ~np.isnan(target["time"])
    return target


def _refuse_reversed_coding(name: str, labels: list[ValueLabel]) -> None:
    """A 1 is taken for the event, unless its label, or else the column's name, says otherwise."""
    meaning = next((str(plain(label)) for label in labels if label.code == 1), "yes")
    if _NO_EVENT.fullmatch(wording(name if wording(meaning) == "yes" else meaning)):
        raise InputError(
            f"In {name!r}, 1 seems to mean that there was no event. Name the code that means the "
            "event happened in event_value."
        )


def _as_labels(given: Any, labels: list[ValueLabel]) -> list[Any] | None:
    """The user's statuses, each a label or a code, as labels."""
    if given is None:
        return None
    label_of = {label.code: plain(label) for label in labels}
    named = []
    for value in as_list(given):
        codes = set() if value in labels else _matching(value, list(label_of))
        named += [label_of[code] for code in codes] or [value]
    return named


def _event_codes(
    name: str, found: list[Level], event_value: Any, censored: Any, competing: Any
) -> tuple[set[Level], set[Level]]:
    """Which status codes mean the event, and which a competing one. Nothing is guessed."""
    shown = listed(sorted(found, key=str))
    event_values = as_list(event_value)
    if not event_values and len(found) > _MOST_STATUSES:
        raise InputError(
            f"{name!r} has {len(found):,} values, too many for a status. The time and the event "
            "may have been swapped. If not, name the codes of the event in event_value."
        )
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
    named = set().union(*(_matching(given, found) for given in as_list(censored)))
    if both := events & named:
        raise InputError(
            f"In {name!r}, {listed(both)} cannot mean both an event and censoring. Name each "
            "code in either event_value or censored."
        )
    others = set().union(*(_matching(given, found) for given in as_list(competing)))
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


def entry_times(entries: Vector, time_name: str, time: np.ndarray) -> np.ndarray:
    entry = follow_up_times(entries)
    entries.refuse(
        entry >= time,
        f"A case must enter before its follow-up ends ({time_name!r}), and on the same time scale. "
        "Correct it, or set it to missing.",
    )
    return entry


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


def follow_up_times(times: Vector) -> np.ndarray:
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
