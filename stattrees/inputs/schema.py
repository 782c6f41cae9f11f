"""What a fitted model remembers of its predictors, and how it reads new rows.

Models work in *value space*, float64: a continuous value is itself (dates and durations in
seconds), a level is its position in `levels`, missing is NaN, and an unseen level is -inf.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from stattrees.inputs.columns import (
    KIND_WORDS,
    NUMERIC,
    Column,
    Kind,
    Level,
    as_floats,
    date_text,
    duration_text,
    factorize,
    kind_of,
    plain,
    zone_of,
)
from stattrees.inputs.errors import InputError, listed, unknown_column
from stattrees.inputs.labels import ValueLabel, as_numbers, in_ranges, numbers_in_ranges
from stattrees.inputs.table import Table, Vector, as_table, refuse_duplicates

Scale: TypeAlias = Literal["nominal", "ordinal", "continuous"]
UNSEEN = -np.inf  # no real value can be infinite
NOT_FINITE = "A predictor cannot be infinite. Correct it, or set it to missing (NaN)."


@dataclass(frozen=True)
class Predictor:
    """One column of X. Every field is a plain value that JSON can hold."""

    name: str
    scale: Scale
    levels: tuple[Level, ...] = ()
    ignored: str | None = None  # why it is never tried
    kind: Kind = "number"  # what the column held
    zone: str | None = None  # the time zone in which its dates are shown
    variable_label: str | None = None
    codes: tuple[Level, ...] = ()  # if `levels` are value labels, the file's code for each
    value_labels: tuple[tuple[Level, str], ...] = ()  # every labelled code, with its label
    missing_ranges: tuple[tuple[Level, Level], ...] = ()  # codes that are missing unless levels
    missing_labels: tuple[str, ...] = ()  # what the missing values were, if some had a label

    def __post_init__(self) -> None:
        """Take lists too, which is what JSON makes of tuples."""
        for name, items in vars(self).items():
            if isinstance(items, list):
                vars(self)[name] = tuple(tuple(x) if isinstance(x, list) else x for x in items)

    def label(self, value: float) -> str:
        """The text for a value in value space."""
        if np.isnan(value):
            return "missing"
        if self.scale != "continuous":
            return "unseen" if value == UNSEEN else str(self.levels[int(value)])
        if self.kind == "date":
            moment = pd.Timestamp(_microseconds(value), unit="us", tz=self.zone)
            return date_text(moment.tz_localize(None))
        if self.kind == "duration":
            return duration_text(pd.Timedelta(np.timedelta64(_microseconds(value), "us")))
        return _number_text(float(value), single=self.kind == "float32")

    def value_of(self, users_value: Any) -> float:
        """The inverse of `label`, which also takes values as the column held them."""
        if pd.isna(users_value) is True:
            return np.nan
        if self.scale != "continuous":
            value = self._level_value(users_value)
            if value == UNSEEN:
                raise InputError(
                    f"{self.name!r} has no level {listed([users_value])}. Its levels are "
                    f"{listed(self.levels, 20)}."
                )
            return value
        try:
            parsed = self._parse(self._code(users_value))
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.name!r} holds {KIND_WORDS[self.kind]}, so {listed([users_value])} cannot "
                "be one of its values."
            ) from error
        return float(self.read(np.array([parsed], dtype=object))[0])

    def read(self, column: Column) -> np.ndarray:
        """A column of new rows in value space."""
        if self.scale != "continuous":
            codes, distinct = factorize(column)
            return np.array([*map(self._level_value, distinct), np.nan]).take(codes)
        column = self._without_labels(column)
        kind = kind_of(column)
        if kind != self.kind and not (kind in NUMERIC and self.kind in NUMERIC):
            if pd.isna(column).all():
                return np.full(len(column), np.nan)
            convert = {"date": "to_datetime", "duration": "to_timedelta"}.get(self.kind)
            raise InputError(
                f"{self.name!r} held {KIND_WORDS[self.kind]} when the model was fitted, but now "
                f"holds {KIND_WORDS[kind]}. Convert it with pd.{convert or 'to_numeric'}."
            )
        values = as_floats(column, kind)
        if self.missing_ranges:
            values = np.where(numbers_in_ranges(values, self.missing_ranges), np.nan, values)
        if (
            kind == "date"
            and bool(zone_of(column)) != bool(self.zone)
            and not np.isnan(values).all()
        ):
            raise InputError(
                f"{self.name!r} had {'a' if self.zone else 'no'} time zone when the model was "
                f"fitted. Make the new dates agree with .dt.tz_localize({self.zone!r})."
            )
        if self.kind == "float32" and kind != "float32":
            # Cuts lie at single-precision values, and 0.7 is above the single-precision 0.7.
            with np.errstate(over="ignore"):
                rounded = values.astype(np.float32)
            return np.where(np.isinf(rounded), values, rounded)
        return values

    @cached_property
    def _code_of_text(self) -> dict[str, Level]:
        """Codes by their labels, and by their own spelling."""
        spelled = {str(code): code for code, _ in self.value_labels}
        return spelled | {text: code for code, text in self.value_labels}

    def _code(self, value: Any) -> Any:
        """The code of a label. Any other value is returned as it is."""
        if not isinstance(value, str):
            return value
        return self._code_of_text.get(value, getattr(value, "code", value))

    def _without_labels(self, column: Column) -> Column:
        column = as_numbers(column)
        if not self.value_labels or kind_of(column) not in ("text", "mixed"):
            return column
        rows, distinct = factorize(column)
        codes = [self._code(value) for value in distinct]
        codes = [None if in_ranges(plain(code), self.missing_ranges) else code for code in codes]
        return np.array([*codes, None], dtype=object)[rows]

    @cached_property
    def _positions(self) -> dict[Level, int]:
        """Levels by value and by text, since a file may give 1 where training had "1"."""
        levels = self.codes or self.levels
        by_text: dict[Level, int] = {str(level): i for i, level in enumerate(levels)}
        return by_text | {level: i for i, level in enumerate(levels)}

    def _level_value(self, raw: Any) -> float:
        level = plain(raw)
        if self.codes or (isinstance(raw, ValueLabel) and level not in self._positions):
            level = plain(self._code(raw))
        if self.kind == "float32" and isinstance(level, float):
            level = plain(np.float32(level))
        is_missing = getattr(raw, "missing", False) or in_ranges(level, self.missing_ranges)
        otherwise = np.nan if is_missing else UNSEEN
        return float(self._positions.get(level, self._positions.get(str(level), otherwise)))

    def _parse(self, value: Any) -> Any:
        if self.kind in NUMERIC:
            return float(value)
        if isinstance(plain(value), int | float):
            return value  # a bare number has no unit, and `read` says so
        if self.kind == "duration":
            negated = isinstance(value, str) and value.startswith("-(")
            return -pd.Timedelta(value[2:-1]) if negated else pd.Timedelta(value)
        moment = value.start_time if isinstance(value, pd.Period) else pd.Timestamp(value)
        if moment.tzinfo:
            return moment
        return moment.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")


def _microseconds(seconds: float) -> int:
    whole, fraction = divmod(float(seconds), 1)
    return int(whole) * 10**6 + round(fraction * 1e6)


def _number_text(value: float, *, single: bool) -> str:
    """The exact value, unless it is only rounding error away from a far shorter one."""
    if single and float(np.float32(value)) == value:
        return str(plain(np.float32(value)))
    short, full = (6, 7) if single else (12, 15)
    rounded = float(f"{value:.{short}g}")
    is_noise = rounded == float(f"{value:.{full}g}") and not value.is_integer()
    return str(plain(rounded if is_noise else value))


def find_column(key: Any, names: Sequence[str], role: str) -> int:
    """The position of a column given by name or by position. `role` is the argument giving it."""
    if str(key) in names:
        return names.index(str(key))
    if isinstance(key, Integral) and 0 <= int(key) < len(names):
        return int(key)
    raise unknown_column(key, names, role)


@dataclass(frozen=True)
class Schema:
    """The columns of X in their order, ignored ones included."""

    predictors: tuple[Predictor, ...]
    named: bool  # whether X had column names
    outcome_label: str | None = None

    def position(self, name: Any, role: str) -> int:
        """The position of a predictor given by name or position in the argument `role`."""
        return find_column(name, [predictor.name for predictor in self.predictors], role)

    def values(self, X: Any, columns: Sequence[int]) -> np.ndarray:
        """The given predictors of new rows in value space, shaped (len(columns), n_rows)."""
        table = as_table(X)
        values = np.empty((len(columns), table.shape[0]))
        for row, j, place in zip(values, columns, self._locate(table, columns), strict=True):
            predictor, column = self.predictors[j], table.column(place)
            row[:] = predictor.read(column)
            if predictor.scale == "continuous":
                Vector(column, predictor.name, table.index).refuse(np.isinf(row), NOT_FINITE)
        return values

    def unseen(self, X: Any, column: int, rows: Any) -> list[Any]:
        """The distinct values of a predictor at the given row positions; None if missing."""
        table = as_table(X)
        (place,) = self._locate(table, [column])
        codes, distinct = factorize(table.column(place)[np.asarray(rows, dtype=np.intp)])
        return [None if code < 0 else plain(distinct[code]) for code in pd.unique(codes)]

    def _locate(self, table: Table, columns: Sequence[int]) -> list[int]:
        """Where the given predictors are in a table: by name if both have names."""
        width = len(self.predictors)
        numbered = [str(j) for j in range(width)]
        own = [predictor.name for predictor in self.predictors] if self.named else numbered
        theirs = table.names or (numbered if table.index is not None else [])
        # Frames labelled 0, 1, 2, ... count as unnamed, unless the labels have been reordered.
        if (self.named and table.names) or (table.shape[1] == width and set(own) == set(theirs)):
            wanted = dict.fromkeys(own[j] for j in columns)
            refuse_duplicates([name for name in theirs if name in wanted])
            places = {name: place for place, name in enumerate(theirs)}
            for name in wanted:
                if name not in places:
                    raise unknown_column(name, theirs, "the fitted model")
            return [places[own[j]] for j in columns]
        if table.shape[1] != width:
            raise InputError(
                f"X has {table.shape[1]} features, but stattrees is expecting {width} features "
                "as input. Pass the columns it was fitted on, in the same order."
            )
        return list(columns)
