"""The outcome: classes, numbers or survival times."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from sklearn.exceptions import DataConversionWarning

from stattrees.inputs.columns import (
    KIND_WORDS,
    NUMERIC,
    Column,
    as_floats,
    factorize,
    kind_of,
    occurring,
    plain,
)
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.follow_up import entry_times, follow_up_times
from stattrees.inputs.labels import labels_of
from stattrees.inputs.ranks import sort_order
from stattrees.inputs.table import Vector, as_vector

MAX_CLASSES = 100
# Times closer than this share of the mean distinct time differ by rounding error only.
TIE_TOLERANCE = 1.5e-8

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
                f"an order: {listed(self.labels)}. List them from lowest to highest in scales "
                "(--order on the command line), or make it an ordered categorical."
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
        time = follow_up_times(Vector(target.column[fields[1]], fields[1], None))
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
    time = follow_up_times(Vector(time, name, None))
    order = sort_order(time)
    competing = records["competing"][order] if "competing" in fields[2:] else None
    if "entry" not in fields[2:]:
        return Survival(name, _join_near_ties(time[order]), event[order], competing), order
    both, place = np.unique(np.append(time, records["entry"]), return_inverse=True)
    time, entry = np.split(_join_near_ties(both)[place], 2)
    entry_times(Vector(entry, "entry", None), name, time)
    return Survival(name, time[order], event[order], competing, entry[order]), order


def _join_near_ties(time: np.ndarray) -> np.ndarray:
    """Give each run of nearly equal sorted times its smallest value, like R's aeqSurv."""
    gaps = np.diff(time, prepend=-np.inf)
    distinct = gaps > 0
    starts_run = gaps > TIE_TOLERANCE * time[distinct].mean()
    if np.array_equal(starts_run, distinct):
        return time
    return np.maximum.accumulate(np.where(starts_run, time, 0.0))
