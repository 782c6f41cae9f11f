"""A regression formula on the user's own columns, for statsmodels and lifelines."""

import keyword
import re
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from stattrees.analysis.interaction_pairs import Grouping
from stattrees.analysis.regression_terms import MAX_LEVELS, Terms
from stattrees.inputs.columns import NUMERIC
from stattrees.inputs.targets import Classes
from stattrees.tree.rules import Condition

_ROWS_AT_ONCE = 2**13


class Term(NamedTuple):
    code: str
    values: np.ndarray


def literal(value: Any) -> str:
    """Code for a value. Unusual characters go by number, as formulaic undoes backslash escapes
    and then evaluates a name that holds a quote."""
    if not isinstance(value, str):
        return repr(value.item() if isinstance(value, np.generic) else value)

    parts = re.split(r"([^A-Za-z0-9_ .,+<>=/-])", value)
    pieces = [f"chr({ord(part)})" if k % 2 else f"'{part}'" for k, part in enumerate(parts) if part]
    return " + ".join(pieces) or "''"


def _variable(name: Any) -> str:
    is_plain = isinstance(name, str) and name.isascii() and name.isidentifier()
    return name if is_plain and not keyword.iskeyword(name) else "_x"


def _factor(name: Any, code: str) -> str:
    """Bind an awkward name to _x, since formulaic cannot call a method on Q(...)."""
    if _variable(name) == name:
        return f"I({code})"
    return f"I(((_x := Q({literal(name)})), {code})[1])"


def _spelled(column: pd.Series, name: Any) -> tuple[str, pd.Series]:
    """Code for a column whose values can be written as literals, and those values."""
    values, plain = column.astype(object), str | int | float | np.number | np.bool_
    if all(isinstance(value, plain) for value in values.dropna().unique()):
        return _variable(name), values
    return f"{_variable(name)}.astype('object').map(str)", values.map(str)


class Formula:
    def __init__(self, terms: Terms) -> None:
        self.terms, self.study, self.X = terms, terms.cases.study, terms.cases.X
        self._steps = cache(self._steps_of)

    def text(self, interactions: list[tuple[Grouping, Grouping]]) -> str:
        """The tree's predictors uncut, then the interactions with their cuts' main effects."""
        used = self.study.model.tree_.predictors_used.tolist()
        wanted = [term for j in used for term in self._main_effect(j)]
        wanted += [term for pair in interactions for own in pair for term in self._steps(own)]
        wanted += [term for pair in interactions for term in self._products(*pair)]
        return self._outcome() + (" + ".join(_independent(wanted)) or "1")

    def interaction(self, outer: Grouping, inner: Grouping) -> str:
        """One pair's products, with the main effects of its cuts."""
        wanted = [*self._steps(outer), *self._steps(inner), *self._products(outer, inner)]
        return " + ".join(_independent(wanted))

    def _outcome(self) -> str:
        """Empty for survival, whose models take the outcome apart from the formula."""
        cases, target = self.terms.cases, self.study.roles.target
        if target is None:
            return ""
        if not isinstance(cases.outcome, Classes):
            return _factor(target, f"{_variable(target)}.astype('float')") + " ~ "
        code, values = _spelled(cases.y, target)
        numbers = dict(zip(values, cases.outcome.codes.tolist(), strict=True))
        entries = ", ".join(f"({literal(value)}, {k})" for value, k in numbers.items())
        return _factor(target, f"{code}.map(dict([{entries}])).astype('float')") + " ~ "

    def _main_effect(self, j: int) -> Iterator[Term]:
        coding, values, name = self.terms.codings[j], self.terms.values[j], self.study.predictors[j]
        column, predictor = _variable(name), coding.predictor
        if predictor.scale != "continuous":
            for rows in (values == level for level in coding.values[1:MAX_LEVELS]):
                yield Term(_factor(name, f"1 * {self._among(j, rows)}"), rows)
        else:
            if predictor.kind not in NUMERIC:
                column, values = f"{column}.rank(pct=True)", coding.ranks(values)
            code = f"{column}.astype('float')" + ".fillna(0)" * coding.has_missing
            yield Term(_factor(name, code), np.nan_to_num(values))
        if coding.has_missing:
            yield Term(_factor(name, f"1 * {_variable(name)}.isna()"), np.isnan(values))

    def _steps_of(self, grouping: Grouping) -> list[Term]:
        groups = grouping.groups(self.terms.values[grouping.j])
        name = self.study.predictors[grouping.j]
        return [
            Term(_factor(name, f"1 * ({self._condition(grouping, own, groups == g)})"), groups == g)
            for g, own in enumerate(grouping.conditions)
            if g
        ]

    def _products(self, outer: Grouping, inner: Grouping) -> list[Term]:
        pairs = product(self._steps(outer), self._steps(inner))
        return [Term(f"{a.code}:{b.code}", a.values * b.values) for a, b in pairs]

    def _condition(self, grouping: Grouping, own: Condition, inside: np.ndarray) -> str:
        j, predictor = grouping.j, grouping.predictor
        column, parts = _variable(self.study.predictors[j]), []
        if predictor.scale != "continuous":
            parts.append(self._among(j, inside & ~np.isnan(self.terms.values[j])))
        elif own.low < own.high:
            is_number = predictor.kind in NUMERIC
            values = f"{column}.astype('float')" if is_number else column
            bounds = [
                f"{values}.{test}({literal(cut if is_number else predictor.label(cut))})"
                for test, cut in [("gt", own.low), ("le", own.high)]
                if np.isfinite(cut)
            ]
            parts.append(" & ".join(bounds) or f"{column}.notna()")
        return " | ".join(parts + [f"{column}.isna()"] * own.missing)

    def _among(self, j: int, rows: np.ndarray) -> str:
        """Code that is true for the values which these rows have."""
        distinct = self.X.iloc[:, j][rows].drop_duplicates()
        code, values = _spelled(distinct, self.study.predictors[j])
        return f"{code}.isin([{', '.join(sorted(map(literal, values.unique())))}])"


def _independent(terms: list[Term]) -> Iterator[str]:
    """Leave out terms that earlier ones determine, such as the product for an empty cell."""
    if not terms:
        return
    means, left = np.array([[term.values.mean()] for term in terms]), np.zeros((len(terms),) * 2)
    for start in range(0, len(terms[0].values), _ROWS_AT_ONCE):
        columns = np.array([term.values[start : start + _ROWS_AT_ONCE] for term in terms]) - means
        left += columns @ columns.T
    for k, (term, squares) in enumerate(zip(terms, left.diagonal().copy(), strict=True)):
        if left[k, k] > 1e-9 * squares:
            left -= np.outer(left[k], left[k] / left[k, k])
            yield term.code
