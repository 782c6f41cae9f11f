"""One column of any dtype as floats, or as integer codes of its distinct values."""

from collections.abc import Hashable
from datetime import date, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_list_like

# A one-dimensional NumPy array or pandas extension array.
Column: TypeAlias = Any
Level: TypeAlias = bool | int | float | str
Kind: TypeAlias = Literal[
    "number", "float32", "date", "duration", "boolean", "text", "mixed", "complex", "empty"
]

NUMERIC: tuple[Kind, ...] = ("number", "float32", "boolean", "empty")
MEASURED: tuple[Kind, ...] = ("number", "float32", "date", "duration")
KIND_WORDS: dict[Kind, str] = {
    "number": "numbers",
    "float32": "numbers",
    "date": "dates",
    "duration": "durations",
    "boolean": "booleans",
    "text": "text",
    "mixed": "text mixed with other values",
    "complex": "complex numbers",
    "empty": "no values",
}

_DTYPE_KINDS: dict[str, Kind] = {
    **dict.fromkeys("iuf", "number"),
    **dict.fromkeys("UST", "text"),
    "b": "boolean",
    "c": "complex",
    "M": "date",
    "m": "duration",
}
# The first match counts: a bool is a Real, and so is NumPy's timedelta.
_OBJECT_KINDS: tuple[tuple[Any, Kind], ...] = (
    (bool | np.bool_, "boolean"),
    (timedelta | np.timedelta64, "duration"),
    (date | np.datetime64, "date"),
    (Real | Decimal, "number"),
    (complex, "complex"),
)


def as_list(given: Any) -> list[Any]:
    """An argument that may be one value, several, or None for none."""
    if is_list_like(given):
        return list(given)
    return [] if given is None else [given]


def as_column(values: Any) -> Column:
    """The array behind a Series, index or array, without a copy where pandas allows."""
    dtype = values.dtype
    if isinstance(dtype, np.dtype | pd.SparseDtype):
        return np.asarray(values)
    column = getattr(values, "array", values)
    if isinstance(dtype, pd.PeriodDtype):
        return column.to_timestamp()
    if isinstance(dtype, pd.ArrowDtype) and dtype.name.startswith("dictionary"):
        return column.__arrow_array__().to_pandas().array
    return column


def kind_of(column: Column) -> Kind:
    """What the column's values are, whichever way they are stored."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return kind_of(as_column(dtype.categories))
    if dtype.kind == "f" and dtype.itemsize == 4:
        return "float32"
    if dtype.kind in _DTYPE_KINDS:
        return _DTYPE_KINDS[dtype.kind]
    if isinstance(dtype, pd.StringDtype):
        return "text"
    objects = np.asarray(column, dtype=object)
    if infer_dtype(objects) == "string":
        return "text"
    kinds = {_kind_of_type(found) for found in set(map(type, objects[~pd.isna(objects)]))}
    return "mixed" if len(kinds) > 1 else next(iter(kinds), "empty")


def _kind_of_type(found: type) -> Kind:
    return next((kind for types, kind in _OBJECT_KINDS if issubclass(found, types)), "text")


def as_floats(column: Column, kind: Kind) -> np.ndarray:
    """Numbers as they are, dates and durations in seconds, missing as NaN. May be a view."""
    if isinstance(column, pd.Categorical):
        return np.append(as_floats(as_column(column.categories), kind), np.nan)[column.codes]
    if kind == "date":
        return _seconds(_as_times(column, "datetime64[us, UTC]"))
    if kind == "duration":
        return _seconds(_as_times(column, "timedelta64[us]"))
    if not isinstance(column, np.ndarray):
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    if column.dtype == object:
        column = np.where(pd.isna(column), np.nan, column)
    return column.astype(np.float64, copy=False)


def _as_times(column: Column, dtype_for_objects: str) -> pd.Index:
    if isinstance(column.dtype, pd.ArrowDtype):
        column = column.__arrow_array__().to_pandas(date_as_object=False)
    if column.dtype == object:
        # In microseconds, a date such as 9999-12-31 is within range.
        return pd.Index(np.where(pd.isna(column), pd.NaT, column), dtype=dtype_for_objects)
    return pd.Index(column)


def _seconds(times: pd.Index) -> np.ndarray:
    """Whole seconds and the fraction are converted apart, so every unit rounds alike."""
    ticks_per_second = np.timedelta64(1, "s") // np.timedelta64(1, times.unit)
    whole, rest = np.divmod(times.astype(np.int64).to_numpy(), ticks_per_second)
    seconds = whole + rest / ticks_per_second
    seconds[times.isna()] = np.nan
    return seconds


def zone_of(column: Column) -> str | None:
    """The time zone of a column of dates by its IANA name (else UTC), or None if it has none."""
    first = column[int(np.argmin(pd.isna(column)))]
    zone = getattr(first, "tzinfo", None)
    if zone is None:
        return None
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC"


def factorize(column: Column) -> tuple[np.ndarray, Column]:
    """Each row's position among the distinct values (-1 if missing), and those values.

    A categorical gives its categories, in their order and whether or not they occur.
    """
    if isinstance(column, pd.Categorical):
        return column.codes, as_column(column.categories)
    if column.dtype == np.bool_:
        return column.astype(np.int8), np.array([False, True])
    try:
        # Without the hint, pandas sizes its hash table for a different value in every row.
        codes, distinct = pd.factorize(column, size_hint=1024)
    except (TypeError, NotImplementedError):
        # Lists and dictionaries cannot be hashed; like any other object they count as text.
        cells = (cell if isinstance(cell, Hashable) else str(cell) for cell in column)
        codes, distinct = pd.factorize(np.fromiter(cells, dtype=object))
    return codes.astype(np.min_scalar_type(-len(distinct) - 1)), distinct


def occurring(codes: np.ndarray, n_distinct: int) -> np.ndarray:
    """The codes from 0 to n_distinct - 1 that some row has."""
    # The first rows usually show them all, which saves a pass over the rest.
    for rows in (codes[:2048], codes):
        found = np.flatnonzero(np.bincount(rows.astype(np.intp) + 1)[1:])
        if len(found) == n_distinct:
            break
    return found


def plain(value: Any) -> Level:
    """A value that is not missing as a bool, int, float or str, which JSON can hold."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, pd.Interval):
        left, right = "[" if value.closed_left else "(", "]" if value.closed_right else ")"
        return f"{left}{plain(value.left)}, {plain(value.right)}{right}"
    kind = _kind_of_type(type(value))
    if kind == "boolean":
        return bool(value)
    if kind == "date":
        moment = pd.Timestamp(value)
        return date_text(moment.tz_convert("UTC") if moment.tzinfo else moment)
    if kind == "duration":
        return duration_text(pd.Timedelta(value))
    if kind != "number":
        return str(value)
    if isinstance(value, Integral):
        return int(value)
    # By way of text, a single-precision 0.1 stays 0.1.
    number = float(str(value) if isinstance(value, np.floating) else value)
    return int(number) if number.is_integer() and abs(number) < 1e16 else number


def date_text(moment: datetime) -> str:
    return moment.isoformat(sep=" ").removesuffix(" 00:00:00")


def duration_text(duration: pd.Timedelta) -> str:
    if duration < pd.Timedelta(0):
        text = duration_text(-duration)
        return f"-({text})" if ":" in text else f"-{text}"
    return str(duration).removesuffix(" 00:00:00").removeprefix("0 days ")
