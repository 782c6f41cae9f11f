"""Value labels, variable labels and user-missing codes, as a DataFrame carries them.

Whatever can change a result lives in the column, so that it outlasts merges and renaming: a
labelled column is a Categorical of `ValueLabel`, and a quantity has NaN for its missing codes.
`attrs["variables"]` describes each column besides, and pandas may drop it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from stattrees.inputs.columns import (
    NUMERIC,
    Column,
    Level,
    as_column,
    as_floats,
    factorize,
    kind_of,
    occurring,
    plain,
)
from stattrees.inputs.errors import InputError, listed

_NON_ANSWER = re.compile(
    r"(do ?n[o']?t|does ?n[o']?t|did ?n[o']?t) (know|apply|remember|recall)|dk|na|iap"
    r"|refus(ed|al)( to (answer|say))?|declined to (answer|say)|(prefer|rather) not( to)? \w+"
    r"|can(no|')?t (say|choose)|no (answer|response|opinion)|inapplicable|missing|skipped|unknown"
    r"|not (applicable|answered|asked|stated|ascertained|known)"
    r"|weiss nicht|keine angabe|ne sait pas|refus|no sabe|no contesta|non sa|weet niet"
)
_NUMBERING = re.compile(r"^(\(-?\d+\)|\[-?\d+\]|-?\d+[.:)]) +")


class ValueLabel(str):
    """The text of a level, which remembers its code and whether that is declared missing."""

    code: Level
    missing: bool

    def __new__(cls, text: str, code: Level = "", missing: bool = False) -> Self:
        label = super().__new__(cls, text)
        label.code, label.missing = code, missing
        return label


class Variable(NamedTuple):
    """What a file says of a column. `attrs["variables"]` holds each as a plain dictionary."""

    label: str | None = None
    value_labels: Sequence[tuple[Level, str]] = ()  # no two codes have the same text
    missing_ranges: Sequence[tuple[Level, Level]] = ()  # both ends included
    missing_labels: Sequence[str] = ()  # of the codes that were replaced by NaN
    notice: str | None = None
    span: Sequence[float] = ()  # the least and greatest value, if the column was read as numbers

    def describes(self, values: np.ndarray) -> bool:
        """Whether these can be the numbers that were read, rather than a recoding of them."""
        if not self.span or ((values < self.span[0]) | (values > self.span[1])).any():
            return False
        return not numbers_in_ranges(values, self.missing_ranges).any()


class Variables(dict):
    """pandas copies `attrs` deeply for every column it hands out, which is slow in wide files."""

    def __deepcopy__(self, memo: dict) -> Self:
        return self


def variable_of(data: Any, name: Any) -> Variable:
    """The description of a column that a table or Series carries; empty if there is none."""
    variables = getattr(data, "attrs", {}).get("variables")
    found = variables.get(name) if isinstance(variables, dict) else None
    is_ours = isinstance(found, dict) and set(found) == set(Variable._fields)
    return Variable(**found) if found and is_ours else Variable()


def in_ranges(code: Level, ranges: Iterable[tuple[Any, Any]]) -> bool:
    is_text = isinstance(code, str)
    return any(isinstance(low, str) == is_text and low <= code <= high for low, high in ranges)


def numbers_in_ranges(values: np.ndarray, ranges: Iterable[tuple[Any, Any]]) -> np.ndarray:
    inside = np.zeros(len(values), bool)
    for low, high in ranges:
        if not isinstance(low, str):
            inside |= (low <= values) & (values <= high)
    return inside


def wording(label: str) -> str:
    """A label without its numbering, letter case and typography."""
    return re.sub("[’´`]", "'", _NUMBERING.sub("", label)).casefold()


def is_non_answer(label: str) -> bool:
    """Whether a label says nothing but "don't know", "refused" or the like."""
    text = re.sub(r"\(.*?\)", "", wording(label)).replace("n/a", "na")
    parts = [part.strip(" .") for part in re.split(r"[/,;]| or ", text)]
    parts = [part for part in parts if part not in ("not sure", "unsure")]
    return bool(parts) and all(map(_NON_ANSWER.fullmatch, parts))


def non_answer_notice(name: str, labels: Sequence[str]) -> str | None:
    if not labels:
        return None
    return (
        f"In {name!r}, {listed(labels)} has no place on the scale and is treated as missing, "
        "though the file does not declare it so."
    )


def distinct_labels(labels: dict[Level, str], codes: Iterable[Level] = ()) -> dict[Level, str]:
    """A text for each labelled code and each of `codes`. Shared texts get their code added."""
    texts = {code: str(code) for code in codes} | labels
    while shared := {text for text, n in Counter(texts.values()).items() if n > 1}:
        texts = {c: f"{text} ({c})" if text in shared else text for c, text in texts.items()}
    return texts


def with_labels(column: Column, variable: Variable, ordered: bool = False) -> pd.Categorical:
    """Codes as a Categorical of their labels, in the codes' order."""
    rows, distinct = factorize(column)
    found = [plain(value) for value in distinct]
    texts = distinct_labels(dict(variable.value_labels), found)
    missing = {code for code in texts if in_ranges(code, variable.missing_ranges)}
    codes = sorted(texts, key=lambda code: (isinstance(code, str), code))
    levels = [ValueLabel(texts[code], code, code in missing) for code in codes]
    position = {code: k for k, code in enumerate(codes)}
    recode = np.array([position[code] for code in found] + [-1])
    return pd.Categorical.from_codes(recode[rows], pd.Index(levels, dtype=object), ordered)


def labels_of(column: Column) -> list[ValueLabel]:
    """The categories of a column that are value labels."""
    if not isinstance(column, pd.Categorical) or column.categories.dtype != object:
        return []
    return [level for level in column.categories.tolist() if isinstance(level, ValueLabel)]


def restored(column: Column, variable: Variable) -> Column:
    """Turn categories back into value labels, which saving as Parquet makes plain text."""
    if not variable.value_labels or not isinstance(column, pd.Categorical) or labels_of(column):
        return column
    code_of = {text: code for code, text in variable.value_labels}
    if not all(text in code_of for text in column.categories):
        return column
    levels = [
        ValueLabel(text, code_of[text], in_ranges(code_of[text], variable.missing_ranges))
        for text in column.categories
    ]
    return pd.Categorical.from_codes(column.codes, pd.Index(levels, dtype=object), column.ordered)


def off_scale(column: Column, ordered: bool) -> list[ValueLabel]:
    """The labels that are no real values: user-missing ones and, in an order, non-answers."""
    return [x for x in labels_of(column) if x.missing or (ordered and is_non_answer(x))]


def without(column: Column, labels: Sequence[ValueLabel]) -> Column:
    """The column with the given levels set to missing."""
    if not labels:
        return column
    kept = ~column.categories.isin(labels)
    recode = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
    return pd.Categorical.from_codes(recode[column.codes], column.categories[kept], column.ordered)


def real_values(column: Column) -> Column:
    """The column with everything that is no real value set to missing."""
    return without(column, off_scale(column, getattr(column, "ordered", False)))


def as_numbers(column: Column) -> Column:
    """The numeric codes behind a labelled column. Any other column is returned as it is."""
    if not labels_of(column):
        return column
    valid = without(column, off_scale(column, ordered=True))
    codes = [getattr(level, "code", level) for level in valid.categories]
    if any(isinstance(code, str) for code in codes):
        return column
    return np.array([*codes, np.nan], float)[valid.codes]


def on_scale(column: Column, variable: Variable, scale: str) -> Column:
    """A column as the scale wants it: codes for a quantity, and otherwise labels."""
    if scale == "continuous":
        return as_numbers(column)
    has_labelled_numbers = bool(variable.value_labels) and column.dtype.kind in "iuf"
    if has_labelled_numbers and variable.describes(as_floats(column, "number")):
        return with_labels(column, variable, scale == "ordinal")
    return column


def series_on_scale(series: pd.Series, scale: str) -> pd.Series:
    variable = variable_of(series, series.name)
    column = restored(as_column(series), variable)
    if not labels_of(column) and not (variable.value_labels and kind_of(column) in NUMERIC):
        return series
    return pd.Series(on_scale(column, variable, scale), series.index, name=series.name)


def ordered_as(series: pd.Series, levels: list[Any]) -> pd.Categorical:
    """The column with its levels in the given order. Each is named by its text or its code."""
    column = as_column(series_on_scale(series, "nominal"))
    rows, distinct = factorize(column)
    codes = {str(x.code): k for k, x in enumerate(distinct) if isinstance(x, ValueLabel)}
    position = codes | {str(plain(level)): k for k, level in enumerate(distinct)}
    order = [position.get(str(plain(level)), -1) for level in levels]
    # Missing codes have no place on the scale, so they need not be listed.
    floating = [position[label] for label in off_scale(column, ordered=True)]
    needed = [k for k in occurring(rows, len(distinct)) if k not in floating]
    if -1 in order or len(set(order)) < len(order) or not set(needed) <= set(order):
        raise InputError(
            f"The order of {series.name!r} is given as {listed(levels, 20)}, but its levels are "
            f"{listed((plain(distinct[k]) for k in needed), 20)}. List each of them once."
        )
    order += [k for k in floating if k not in order]
    recode = np.full(len(distinct) + 1, -1)
    recode[order] = np.arange(len(order))
    categories = pd.Index(distinct[order], dtype=distinct.dtype)  # inferring would strip labels
    return pd.Categorical.from_codes(recode[rows], categories, ordered=True)
