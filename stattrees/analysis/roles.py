"""Which column plays which part in a study."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from stattrees.inputs.columns import as_list
from stattrees.inputs.errors import InputError, unknown_column
from stattrees.inputs.follow_up import surv
from stattrees.inputs.labels import ordered_as
from stattrees.inputs.screening import end_dates, identifier_reason, leak_reason
from stattrees.inputs.table import as_vector
from stattrees.inputs.targets import read_target

FIT_ROLES = ("survey_weight", "freq_weight", "strata", "cluster", "treatment")


@dataclass(frozen=True)
class Roles:
    target: Any = None
    time: Any = None
    event: Any = None
    event_value: Any = None
    censored: Any = None
    survey_weight: Any = None
    freq_weight: Any = None
    strata: Any = None
    cluster: Any = None
    competing: Any = None
    entry: Any = None
    treatment: Any = None

    def __post_init__(self) -> None:
        survival = [self.time is not None, self.event is not None]
        if survival != [self.target is None] * 2:
            raise InputError("Name the outcome: either target, or both time and event.")
        if self.target is not None and not (self.event_value is None and self.censored is None):
            raise InputError("event_value and censored describe an event column, not a target.")
        if self.target is not None and not (self.competing is None and self.entry is None):
            raise InputError("competing and entry describe a survival outcome, not a target.")
        seen: dict[Any, str] = {}
        for role, column in self.columns():
            if is_list_like(column):
                raise InputError(f"{role} must be the name of a column, not its values.")
            if seen.setdefault(column, role) != role:
                raise InputError(f"{column!r} is both {seen[column]} and {role}. Give it one role.")

    def columns(self) -> Iterator[tuple[str, Any]]:
        """Each role that is filled, with its column."""
        for role in ("target", "time", "event", "entry", *FIT_ROLES):
            if (column := getattr(self, role)) is not None:
                yield role, column

    def check(self, data: pd.DataFrame) -> None:
        for role, column in self.columns():
            check_columns(data, [column], role)

    def outcome(self, data: pd.DataFrame, are_classes: bool = False) -> Any:
        """The y of `fit`. With `are_classes`, even fractions are taken as codes."""
        if self.target is not None:
            target = data[self.target]
            has_fractions = target.dtype.kind == "f" and (target.dropna() % 1 != 0).any()
            return target.astype("category") if are_classes and has_fractions else target
        codes = {"event_value": self.event_value, "censored": self.censored}
        entry = None if self.entry is None else data[self.entry]
        return surv(
            data[self.time], data[self.event], competing=self.competing, entry=entry, **codes
        )

    def event_notices(self) -> list[str]:
        """A printout should show which codes were taken for the event."""
        meanings = {"The event": self.event_value, "A competing event": self.competing}
        return [
            f"{meaning} is {self.event} = {' or '.join(map(str, codes))}."
            for meaning, given in meanings.items()
            if (codes := as_list(given))
        ]

    def weights(self, data: pd.DataFrame) -> dict[str, pd.Series]:
        """The keyword arguments of `fit`."""
        return {role: data[column] for role, column in self.columns() if role in FIT_ROLES}


def check_columns(data: pd.DataFrame, names: list[Any], role: str) -> None:
    for name in names:
        if name not in data.columns:
            raise unknown_column(name, data.columns, role)


def put_in_order(data: pd.DataFrame, scales: dict[Any, Any]) -> tuple[pd.DataFrame, dict[Any, Any]]:
    """A scale that lists a column's levels makes it an ordered categorical, and becomes ordinal."""
    orders = {name: list(scale) for name, scale in scales.items() if is_list_like(scale)}
    if orders:
        data = data.copy(deep=False)
    for name, levels in orders.items():
        data[name] = ordered_as(data[name], levels)
    return data, scales | dict.fromkeys(orders, "ordinal")


def choose_predictors(
    data: pd.DataFrame, roles: Roles, y: Any, outcome_type: str, predictors: Any, exclude: Any
) -> tuple[list[Any], list[str]]:
    """The predictors, and a notice for each column left out unasked."""
    named, excluded = as_list(predictors), as_list(exclude)
    check_columns(data, named, "predictors")
    taken = {column: role for role, column in roles.columns()}
    for name in named:
        if name in taken or name in excluded:
            raise InputError(
                f"{name!r} is named in predictors and in {taken.get(name, 'exclude')}. "
                "Take it out of one."
            )
    notices: list[str] = []
    if predictors is not None:
        chosen = list(dict.fromkeys(named))
    else:
        others = [name for name in data.columns if name not in taken and name not in excluded]
        chosen, notices = _screen(data, others, roles, y, outcome_type)
    if not chosen:
        raise InputError(" ".join(["No column is left to serve as a predictor.", *notices]))
    return chosen, notices


def _screen(
    data: pd.DataFrame, names: list[Any], roles: Roles, y: Any, outcome_type: str
) -> tuple[list[Any], list[str]]:
    known, outcomes = _known_outcomes(y, outcome_type)
    # In a table of counts, a row is a cell, so a column may well differ in every row.
    counts = None if roles.freq_weight is None else _numbers(data[roles.freq_weight])
    is_table_of_counts = counts is not None and pd.to_numeric(counts, "coerce").mean() >= 2
    ends = {}
    if "time" in outcomes:
        dates = [name for name, dtype in data.dtypes.items() if dtype.kind == "M"]
        ends = end_dates(data.loc[known, dates], outcomes["time"]) if len(dates) > 1 else {}
    chosen, notices = [], []
    for name in names:
        reason = None if is_table_of_counts else identifier_reason(data[name])
        if reason is None and outcomes:
            reason = leak_reason(data[name] if known.all() else data[name][known], outcomes)
        if reason is None and name in ends:
            reason = f"its distance from {ends[name]!r} gives away the follow-up time"
        if reason:
            notices.append(f"Left out {name!r}: {reason}. To use it, name it in predictors.")
        else:
            chosen.append(name)
    return chosen, notices


def _numbers(column: pd.Series) -> pd.Series:
    return pd.Series(as_vector(column, "y").as_numbers().column)


def _known_outcomes(y: Any, outcome_type: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Where the outcome is known, and its values there. Fitting reports an unusable outcome."""
    if outcome_type == "survival":
        known = ~np.isnan(y["time"])
        outcomes = {"time": y["time"][known], "event": y["event"][known]}
        if "entry" in y.dtype.names:
            outcomes["observed"] = (y["time"] - y["entry"])[known]
    elif outcome_type == "classes":
        codes = pd.factorize(read_target(y, "classes")[0].column)[0]
        known = codes >= 0
        outcomes = {"classes": codes[known]}
    else:
        values = pd.to_numeric(_numbers(y), "coerce").to_numpy(float, na_value=np.nan)
        known = np.isfinite(values)
        outcomes = {"number": values[known]}
    return known, outcomes if known.any() else {}
