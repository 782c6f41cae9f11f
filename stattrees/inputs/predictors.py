"""Work out each training column's scale and levels, and whether it is of any use."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd

from stattrees.inputs.cells import MOST_CODES, is_number
from stattrees.inputs.columns import (
    KIND_WORDS,
    MEASURED,
    Column,
    Kind,
    Level,
    as_floats,
    factorize,
    kind_of,
    occurring,
    plain,
    zone_of,
)
from stattrees.inputs.errors import InputError, listed
from stattrees.inputs.labels import (
    ValueLabel,
    Variable,
    as_numbers,
    labels_of,
    non_answer_notice,
    off_scale,
    on_scale,
    restored,
    variable_of,
    without,
)
from stattrees.inputs.schema import NOT_FINITE, UNSEEN, Predictor, Scale, find_column
from stattrees.inputs.screening import is_text_identifier
from stattrees.inputs.table import Table, Vector, refuse_duplicates

MAX_LEVELS = 1000
CONSTANT, ALL_MISSING, IDENTIFIER = "constant", "all missing", "text identifier"
INCOMPLETE = "incomplete"


class Source(NamedTuple):
    """A predictor and its training data, converted only when asked for so that X is not copied."""

    predictor: Predictor
    column: Column  # for a predictor with levels, codes as `factorize` gives them
    rows: np.ndarray | None = None  # the rows of the column that count; None for all
    recode: np.ndarray | None = None  # from those codes to level positions + 1, unless that is + 1
    notice: str | None = None  # a reading of the column that the user may not expect
    fill: float | None = None  # stands in for missing values, in value space

    def level_codes(self) -> np.ndarray:
        """0 for missing, and otherwise the position of the level plus one."""
        codes = _take(self.column, self.rows)
        codes = codes + 1 if self.recode is None else self.recode.take(codes)
        return codes if self.fill is None else np.where(codes == 0, int(self.fill) + 1, codes)

    def values(self) -> np.ndarray:
        """The rows that count, in value space. May be a view of X."""
        if self.predictor.scale == "continuous":
            values = as_floats(_take(self.column, self.rows), self.predictor.kind)
            return values if self.fill is None else np.where(np.isnan(values), self.fill, values)
        codes = self.level_codes()
        if self.predictor.ignored == IDENTIFIER:
            return np.where(codes == 0, np.nan, UNSEEN)
        return np.where(codes == 0, np.nan, codes - 1.0)


def _take(column: Column, rows: np.ndarray | None) -> Column:
    return column if rows is None else column[rows]


def read_predictors(
    table: Table, rows: np.ndarray | None, counts: np.ndarray, scales: Mapping[Any, Scale] | None
) -> list[Source]:
    """Describe every column from the given rows (None for all), which hold `counts` cases."""
    names = table.names or [f"x{j}" for j in range(table.shape[1])]
    refuse_duplicates(names)
    asked = _asked_scales(scales, names)
    # One pass in memory order is much quicker than one for each column of a row-major array.
    all_finite = _is_finite_array(table.data)
    n_cases = counts.sum()
    sources = []
    for j, (name, column) in enumerate(zip(names, table.columns(), strict=True)):
        variable = variable_of(table, name)
        column = restored(column, variable)
        if asked.get(j) in ("nominal", "ordinal"):
            column = on_scale(column, variable, asked[j])
        as_given, floating = column, _floating(column, asked.get(j))
        column = without(column, floating)
        if asked.get(j) == "continuous":
            column = as_numbers(column)
        kind = kind_of(_take(column, rows) if column.dtype.kind == "O" else column)
        scale = _scale(name, column, kind, asked.get(j))
        if kind in ("number", "float32") and not all_finite:
            _refuse_infinite(Vector(column, name, table.index), rows)
        if scale == "continuous":
            source = _continuous(name, column, rows, kind)
        else:
            may_be_identifier = kind in ("text", "mixed") and scale == "nominal" and j not in asked
            source = _with_levels(
                name, column, rows, kind, scale, counts, n_cases, may_be_identifier
            )
        sources.append(_with_labels(source, as_given, variable, floating))
    return sources


def _floating(column: Column, asked: Scale | None) -> list[ValueLabel]:
    """The labels that join the missing values. In a nominal predictor they all stay levels."""
    ordered = asked != "nominal" if asked else getattr(column, "ordered", False)
    return off_scale(column, ordered=True) if ordered else []


def _with_labels(
    source: Source, column: Column, variable: Variable, floating: list[ValueLabel]
) -> Source:
    """Add what the file said of the column to its predictor."""
    labels = labels_of(column)
    if not labels and variable == Variable():
        return source
    predictor = source.predictor
    if column.dtype.kind in "iufmM" and not variable.describes(as_floats(column, predictor.kind)):
        variable = Variable(variable.label)  # the column has been recoded since it was read
    ranges = [(low, high) for low, high in variable.missing_ranges]
    ranges += [(x.code, x.code) for x in labels if x.missing or x in floating]
    names, notice = list(variable.missing_labels), variable.notice
    has_blanks = True  # among numbers, a missing code can no longer be told from a blank
    if labels:
        kept = _take(column, source.rows)
        found = set(kept.categories[occurring(kept.codes, len(kept.categories))])
        named = [label for label in floating if label in found]
        notice = non_answer_notice(predictor.name, [x for x in named if not x.missing]) or (
            notice if names else None
        )
        has_blanks = bool(kept.isna().any())
        names = [*names * has_blanks, *map(str, map(plain, named))]
    pairs = [(x.code, str(plain(x))) for x in labels] or [(c, x) for c, x in variable.value_labels]
    code_of: dict[Level, Level] = {text: code for code, text in pairs}
    predictor = replace(
        predictor,
        variable_label=variable.label,
        codes=tuple(code_of.get(level, level) for level in predictor.levels) if labels else (),
        value_labels=tuple(pairs),
        missing_ranges=tuple(dict.fromkeys(ranges)),
        missing_labels=tuple(dict.fromkeys(names + ["missing"] * has_blanks)) if names else (),
    )
    return source._replace(predictor=predictor, notice=source.notice or notice)


def _asked_scales(scales: Mapping[Any, Scale] | None, names: list[str]) -> dict[int, Scale]:
    if scales is None:
        return {}
    if not isinstance(scales, Mapping):
        raise InputError("scales must be a dictionary such as {'stage': 'ordinal'}.")
    for key, scale in scales.items():
        if scale not in get_args(Scale):
            raise InputError(
                f"scales gives {key!r} the scale {scale!r}. Choose 'nominal', 'ordinal' or "
                "'continuous'."
            )
    return {find_column(key, names, "scales"): scale for key, scale in scales.items()}


def _scale(name: str, column: Column, kind: Kind, asked: Scale | None) -> Scale:
    if kind == "complex":
        raise InputError(f"Complex data not supported: {name!r} holds complex numbers.")
    if asked == "continuous" and kind in ("text", "mixed"):
        raise InputError(
            f"{name!r} holds {KIND_WORDS[kind]}, so it cannot be continuous. Convert it with "
            "pd.to_numeric or pd.to_datetime, or make it 'ordinal' in scales."
        )
    if asked:
        return asked
    if isinstance(column, pd.Categorical):
        return "ordinal" if column.ordered else "nominal"
    return "continuous" if kind in MEASURED else "nominal"


def _is_finite_array(data: Any) -> bool:
    """Whether the data are one array of numbers, none of them infinite."""
    if not isinstance(data, np.ndarray) or data.dtype.kind not in "iuf":
        return False
    step = max(2**18 // data.shape[1], 1)
    return not any(np.isinf(data[i : i + step]).any() for i in range(0, len(data), step))


def _refuse_infinite(vector: Vector, rows: np.ndarray | None) -> None:
    column = vector.column
    stored = column.categories if isinstance(column, pd.Categorical) else column
    if stored.dtype.kind not in "iu":
        infinite = np.isinf(as_floats(_take(column, rows), "number"))
        if rows is not None and infinite.any():
            infinite = np.isin(np.arange(len(column)), rows[infinite])
        vector.refuse(infinite, NOT_FINITE)


def _continuous(name: str, column: Column, rows: np.ndarray | None, kind: Kind) -> Source:
    ignored = None
    # Two rows usually show that a column varies.
    head = as_floats(column[:2] if rows is None else column[rows[:2]], kind).tolist()
    first, second = head[0], head[-1]
    if not (first < second or first > second):
        values = as_floats(_take(column, rows), kind)
        if np.isnan(values).all():
            ignored = ALL_MISSING
        elif (values == first).all():
            ignored = CONSTANT
    zone = zone_of(_take(column, rows)) if kind == "date" else None
    return Source(Predictor(name, "continuous", (), ignored, kind, zone), column, rows)


def _with_levels(
    name: str,
    column: Column,
    rows: np.ndarray | None,
    kind: Kind,
    scale: Scale,
    counts: np.ndarray,
    n_cases: float,
    may_be_identifier: bool,
) -> Source:
    all_codes, distinct = factorize(column)
    codes = _take(all_codes, rows)
    present = occurring(codes, len(distinct))
    missing = codes < 0
    n_present = int(n_cases - counts[missing].sum())
    if may_be_identifier and is_text_identifier(len(present), n_present):
        predictor = Predictor(name, scale, (), IDENTIFIER, kind)
        return Source(predictor, all_codes, rows, notice=_notice(predictor))
    if len(present) > MAX_LEVELS:
        raise InputError(
            f"{name!r} has {len(present):,} levels; the limit is {MAX_LEVELS:,}. Combine the rare "
            "ones, leave the column out, or convert it if it holds numbers or dates."
        )

    raw = list(distinct[present])
    found = [plain(value) for value in raw]
    order = list(range(len(found)))
    in_order = _has_own_order(column, scale)
    if not in_order:
        keys = raw if kind in MEASURED else [_sort_key(level, scale) for level in found]
        order.sort(key=keys.__getitem__)
    # Values that read alike, such as 1 and "1", are one level.
    levels: dict[str, Level] = {}
    for i in order:
        levels.setdefault(str(found[i]), found[i])
    code_of = {text: code for code, text in enumerate(levels, start=1)}
    new_codes = [code_of[str(level)] for level in found]

    recode = None
    if new_codes != list(range(1, len(distinct) + 1)):
        recode = np.zeros(len(distinct) + 1, dtype=np.min_scalar_type(len(levels)))
        recode[present] = new_codes
    ignored = None
    if not levels:
        ignored = ALL_MISSING
    elif len(levels) == 1 and not missing.any():
        ignored = CONSTANT
    predictor = Predictor(name, scale, tuple(levels.values()), ignored, kind)
    notice = None if in_order else _notice(predictor)
    if may_be_identifier and len(levels) > MOST_CODES and all(map(is_number, levels)):
        notice = notice or (
            f"{name!r} holds numbers stored as text, so each is a category of its own. If it is a "
            "quantity, convert it to numbers."
        )
    return Source(predictor, all_codes, rows, recode, notice)


def _has_own_order(column: Column, scale: Scale) -> bool:
    """Categories that are merely alphabetical, as those of a file are, make no ordinal scale."""
    if not isinstance(column, pd.Categorical):
        return False
    if scale == "nominal" or column.ordered or labels_of(column):
        return True
    return not column.categories.is_monotonic_increasing


def _notice(predictor: Predictor) -> str | None:
    if predictor.scale == "ordinal" and predictor.kind in ("text", "mixed"):
        return (
            f"The levels of {predictor.name!r} are taken in the order {listed(predictor.levels)}. "
            "For another order, list them in scales (--order on the command line), or make it an "
            "ordered pd.Categorical."
        )
    if predictor.kind == "mixed":
        return (
            f"{predictor.name!r} holds {KIND_WORDS['mixed']}, so it is read as text. If it is a "
            "quantity, set the text to missing with pd.to_numeric(..., errors='coerce')."
        )
    return None


def _sort_key(level: Level, scale: Scale) -> tuple[Any, ...]:
    """Numbers come before text. On an ordinal scale "5-9" comes before "10-14"."""
    if not isinstance(level, str):
        return (0, level)
    if scale == "nominal":
        return (1, level)
    parts = re.split(r"((?:^-)?\d+(?:\.\d+)?)", level)
    return (1, [float(part) if i % 2 else part for i, part in enumerate(parts)], level)
