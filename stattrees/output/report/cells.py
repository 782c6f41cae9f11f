"""A table of results as the text of its cells."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from stattrees.output.numbers import (
    number,
    p_of,
    p_text,
    percent,
    ratio,
    rounded,
    short_cuts,
)

_SHARES = r"(cumulative_)?(share|response|gain)|share_(correct|of_trees)"
_SHARES += "|coverage|precision|explained|cumulative"
_RULES = ("rule", "branches", "within", "group", "versus", "best_groups")
_HEADINGS = {
    "p_raw": "unadjusted p",
    "p_unadjusted": "unadjusted p",
    "p_adjusted": "adjusted p",
    "h_squared": "H-squared",
}
# The rest of such a heading is the user's own text.
_BEFORE_A_LEVEL = ("predicted_", "probability_")


class Column(NamedTuple):
    heading: str
    texts: list[str]
    is_prose: bool  # set flush left, and wrapped


Cells = list[Column]


def is_share(name: str) -> bool:
    return re.fullmatch(_SHARES, name) is not None


def heading(name: str) -> str:
    """Our own names are in snake case. Anything else is left as it is."""
    if name.startswith(_BEFORE_A_LEVEL):
        return name.replace("_", " ", 1)
    if timed := re.fullmatch(r"(survival|incidence)_([\d.]+)", name):
        return f"{timed[1]} at {rounded(float(timed[2]), 7)}"
    return _HEADINGS.get(name, name.replace("_", " ") if re.fullmatch(r"\w+", name) else name)


def p_cell(log_p: float) -> str:
    return "–" if math.isnan(log_p) else p_text(log_p).removeprefix("= ")


def _format(name: str, column: pd.Series) -> Callable[[Any], str]:
    if column.dtype.kind == "b":
        return lambda value: "yes" if value else "no"
    if column.dtype.kind in "iu":
        return str if name == "node" else "{:,}".format
    if column.dtype.kind != "f":
        return str
    if is_share(name) or re.fullmatch(r"(survival|incidence)_[\d.]+(_low|_high)?", name):
        return percent
    if name.startswith("hazard_ratio"):
        return ratio
    if name.startswith("p_"):
        return lambda p: p_of(p).removeprefix("= ")
    if name.endswith(("index", "hits")) or (column.dropna() % 1 == 0).all():
        return "{:z,.0f}".format
    return number


def _as_given(value: Any) -> str:
    if pd.isna(value):
        return "missing"
    return rounded(value, 7) if isinstance(value, float) else str(value)


def _with_limits(value: str, low: str, high: str) -> str:
    return value if low == high == "–" else f"{value} ({low} to {high})"


def table_cells(table: pd.DataFrame, verbatim: str | None = None) -> Cells:
    """An estimate and its `_low` and `_high` columns share one cell."""

    def texts(name: str) -> list[str]:
        as_text = _format(name, table[name])
        cells = ["–" if pd.isna(value) else as_text(value) for value in table[name]]
        return short_cuts(cells) if name in _RULES else cells

    names, columns = list(table), []
    paired = [name for name in names if f"{name}_low" in names and f"{name}_high" in names]
    paired = [name for name in paired if not name.startswith(_BEFORE_A_LEVEL)]
    limits = {name + end for name in paired for end in ("_low", "_high")}
    for name in names:
        if str(name) == verbatim:
            columns.append(Column(str(name), [*map(_as_given, table[name])], True))
        elif name in paired:
            joined = map(_with_limits, texts(name), texts(f"{name}_low"), texts(f"{name}_high"))
            columns.append(Column(f"{heading(name)} (95% CI)", list(joined), False))
        elif name not in limits:
            is_figure = table[name].dtype.kind in "iuf" or name.endswith("CI)")
            is_figure |= all(re.fullmatch(r"[-–\d.,%e* ]+", text) for text in texts(name))
            columns.append(Column(heading(name), texts(name), not is_figure))
    return columns
