"""A single tree as scoring code: SQL, SAS, SPSS syntax or Python.

Users' text appears only in quoted names and literals, never in a comment.
"""

import math
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from stattrees.inputs.columns import plain
from stattrees.inputs.errors import InputError
from stattrees.inputs.schema import Predictor
from stattrees.inputs.settings import one_of
from stattrees.output.conditions import Language, entry_conditions
from stattrees.output.numbers import rounded
from stattrees.tree.rules import edge_labels
from stattrees.tree.tree import Tree

# SQLite before 3.46 cannot parse CASE nested much deeper, nor Python indentation beyond 100.
_DEEPEST_CASE, _DEEPEST_IF = 8, 90
_SPSS_EPOCH = 12_219_379_200  # seconds from 14 October 1582 to 1970


def _predictions(model: Any) -> list[Any]:
    return [None if pd.isna(value) else plain(value) for value in model._node_predictions()]


def _timestamp(seconds: float) -> pd.Timestamp:
    return pd.Timestamp(math.floor(round(seconds * 1e6, 1)), unit="us")


def _cannot_write(predictor: Predictor, language: str) -> InputError:
    return InputError(
        f"{predictor.name!r} holds {predictor.kind}s, which {language} stores in more than one "
        "way. Convert it to a number, such as days, and fit again."
    )


class Sql(Language):
    def __init__(self, dialect: str, codes: bool) -> None:
        super().__init__(codes)
        self.is_sqlite = dialect == "sqlite"
        self.guards_comparisons = not self.is_sqlite  # there, NaN is above every number

    @staticmethod
    def quoted(name: Any) -> str:
        return '"' + str(name).replace('"', '""') + '"'

    def name(self, predictor: Predictor) -> str:
        # Without the table's name, SQLite would take a missing column for a piece of text.
        column = f"source.{self.quoted(predictor.name)}"
        is_date = predictor.scale == "continuous" and predictor.kind == "date"
        return f"strftime('%Y-%m-%d %H:%M:%f', {column})" if is_date and self.is_sqlite else column

    def literal(self, value: Any) -> str:
        if value is None or isinstance(value, bool):
            return {None: "NULL", True: "TRUE", False: "FALSE"}[value]
        text = super().literal(value)
        # Without an exponent, a fraction would be read as a decimal, and rounded twice.
        return f"{text}e0" if isinstance(value, float) and "e" not in text else text

    def is_null(self, predictor: Predictor) -> str:
        tests = [f"{self.name(predictor)} IS NULL"]
        is_number = predictor.kind in ("number", "float32") and predictor.scale == "continuous"
        if is_number and not self.is_sqlite:
            tests.append(f"CAST({self.name(predictor)} AS FLOAT8) = CAST('NaN' AS FLOAT8)")
        return self.any_of(tests)

    def moment(self, predictor: Predictor, seconds: float) -> str:
        if predictor.kind == "duration":
            if self.is_sqlite:
                raise _cannot_write(predictor, "SQLite")
            return f"INTERVAL '{_timestamp(seconds).value // 1000} microseconds'"
        text = _timestamp(seconds).isoformat(" ", "milliseconds" if self.is_sqlite else "auto")
        if self.is_sqlite:
            return self.text(text)
        return f"TIMESTAMPTZ '{text}+00'" if predictor.zone else f"TIMESTAMP '{text}'"


def _nested_case(tree: Tree, conditions: list[str], node: int, indent: str) -> str:
    if tree.is_leaf[node]:
        return str(node)
    indent += "  "
    lines = [
        f"\n{indent}WHEN {conditions[child]} THEN {_nested_case(tree, conditions, child, indent)}"
        for child in tree.children(node)
    ]
    return f"CASE{''.join(lines)}\n{indent}ELSE {node} END"


def _flat_case(tree: Tree, conditions: list[str], indent: str) -> str:
    """A line per node, children before their parents."""
    paths: list[list[str]] = [[]]
    for node in range(1, len(tree)):
        paths.append([*paths[tree.parent[node]], conditions[node]])
    lines = (
        f"\n{indent}  WHEN {' AND '.join(paths[k])} THEN {k}" for k in range(len(tree) - 1, 0, -1)
    )
    return f"CASE{''.join(lines)}\n{indent}  ELSE 0 END"


def to_sql(model: Any, dialect: str, table: Any, keep: Any, codes: bool) -> str:
    sql = Sql(one_of("dialect", dialect, ("sqlite", "postgresql", "postgres", "duckdb")), codes)
    tree, conditions = model.tree_, entry_conditions(model.tree_, sql)
    is_deep = len(tree.levels) > _DEEPEST_CASE
    case = (
        _flat_case(tree, conditions, "  ") if is_deep else _nested_case(tree, conditions, 0, "  ")
    )
    names = [keep] if isinstance(keep, str) else list(keep)
    if {"node", "prediction"} & {str(name).lower() for name in names}:
        raise InputError("keep cannot name 'node' or 'prediction', which the query yields itself.")
    kept = [sql.quoted(name) for name in names]
    source = ".".join(map(sql.quoted, table if isinstance(table, tuple) else [table]))
    predictions = "".join(
        f"\n  WHEN {node} THEN {sql.literal(value)}"
        for node, value in enumerate(_predictions(model))
    )
    return (
        f"SELECT {''.join(f'{name}, ' for name in kept)}node, CASE node{predictions}\n"
        f"  END AS prediction\nFROM (\n  SELECT {''.join(f'source.{name}, ' for name in kept)}"
        f"{case} AS node\n  FROM {source} AS source\n) AS routed"
    )


def _is_text(predictor: Predictor, language: Language) -> bool:
    levels = language.levels(predictor, range(len(predictor.levels)))
    return any(isinstance(level, str) for level in levels)


class _StatisticalPackage(Language):
    def text(self, text: str) -> str:
        if re.search(r"[\x00-\x1f]", text):
            raise InputError(
                f"{text!r} has a line break or control code, which syntax cannot hold."
            )
        return super().text(text)

    def steps(self, model: Any) -> Iterator[tuple[int, str, str]]:
        """A node, a condition or none, and an assignment. Parents come before their children."""
        tree = model.tree_
        for j in tree.predictors_used:
            if (name := tree.schema.predictors[j].name).lower() in ("node", "prediction"):
                raise InputError(f"The syntax would overwrite the predictor {name!r}. Rename it.")
        for node, condition in enumerate(entry_conditions(tree, self)[1:], start=1):
            yield tree.parent[node], f" AND {condition}", f"node = {node}"
        for node, value in enumerate(_predictions(model)):
            if value is not None:
                yield node, "", f"prediction = {self.literal(value)}"

    @staticmethod
    def text_width(model: Any) -> int:
        return max(len(p.encode()) if isinstance(p, str) else 0 for p in _predictions(model))


class Sas(_StatisticalPackage):
    guards_comparisons = True  # a missing value is below every number

    def name(self, predictor: Predictor) -> str:
        is_plain = re.fullmatch(r"[A-Za-z_]\w{0,31}", predictor.name, re.ASCII)
        return predictor.name if is_plain else f"{self.text(predictor.name)}n"

    def is_null(self, predictor: Predictor) -> str:
        return f"MISSING({self.name(predictor)})"

    def moment(self, predictor: Predictor, seconds: float) -> str:
        if predictor.kind == "date":
            raise _cannot_write(predictor, "SAS")
        return repr(seconds)


def to_sas(model: Any, codes: bool) -> str:
    sas = Sas(codes)
    lines = ["/* Statements for a DATA step, after SET. They add node and prediction. */"]
    if width := sas.text_width(model):
        lines.append(f"LENGTH prediction $ {width};")
    steps = [f"IF node = {node}{test} THEN {action};" for node, test, action in sas.steps(model)]
    return "\n".join([*lines, "node = 0;", *map(_short_lines, steps), ""])


class Spss(_StatisticalPackage):
    def _variable(self, predictor: Predictor) -> str:
        reserved = r"ALL|AND|BY|EQ|GE|GT|LE|LT|NE|NOT|OR|TO|WITH"
        if not re.fullmatch(
            rf"(?i)(?!({reserved})$)([^\W\d_]|@)([\w.@#$]*[\w@#$])?", predictor.name
        ):
            raise InputError(
                f"{predictor.name!r} is not a name that SPSS allows. Rename it and refit."
            )
        return predictor.name

    def name(self, predictor: Predictor) -> str:
        """VALUE sees through the file's missing values, which the conditions name themselves."""
        name = self._variable(predictor)
        return name if _is_text(predictor, self) else f"VALUE({name})"

    def is_null(self, predictor: Predictor) -> str:
        name = self._variable(predictor)
        return f"{name} = ''" if _is_text(predictor, self) else f"SYSMIS({name})"

    def among(self, predictor: Predictor, values: list[Any]) -> str:
        return f"ANY({', '.join([self.name(predictor), *map(self.literal, values)])})"

    def negated(self, condition: str) -> str:
        return f"(NOT ({condition}))"

    def moment(self, predictor: Predictor, seconds: float) -> str:
        return repr(seconds + _SPSS_EPOCH * (predictor.kind == "date"))


def to_spss(model: Any, codes: bool) -> str:
    spss = Spss(codes)
    width = spss.text_width(model)
    lines = [
        "* Adds node and prediction to the active data set.",
        "NUMERIC node (F8.0).",
        f"STRING prediction (A{width})." if width else "NUMERIC prediction (F12.4).",
        "COMPUTE node = 0.",
    ]
    steps = [f"IF (node = {node}{test}) {action}." for node, test, action in spss.steps(model)]
    return "\n".join([*lines, *map(_short_lines, steps), "EXECUTE.", ""])


def _short_lines(statement: str) -> str:
    """Break a statement at spaces outside quotes, since both packages limit a line's length."""
    lines = [""]
    for word in re.findall(r"(?:'[^']*'|[^\s'])+", statement):
        if len(lines[-1]) + len(word) > 95:
            lines.append(" ")
        lines[-1] += f" {word}" if lines[-1] else word
    return "\n".join(lines)


class Python(Language):
    AND, OR, guards_comparisons = "and", "or", True

    def name(self, predictor: Predictor) -> str:
        return f"row[{predictor.name!r}]"

    def literal(self, value: Any) -> str:
        return repr(value)

    def negated(self, condition: str) -> str:
        return f"not ({condition})"

    def is_null(self, predictor: Predictor) -> str:
        return f"is_missing({self.name(predictor)})"

    def among(self, predictor: Predictor, values: list[Any]) -> str:
        return f"{self.name(predictor)} in {{{', '.join(map(repr, values))}}}"

    def moment(self, predictor: Predictor, seconds: float) -> str:
        if predictor.kind == "duration":
            return f"datetime.timedelta(microseconds={_timestamp(seconds).value // 1000})"
        text = _timestamp(seconds).isoformat() + "+00:00" * bool(predictor.zone)
        return f"datetime.datetime.fromisoformat({text!r})"


_PYTHON = '''\
import datetime

PREDICTIONS = {predictions!r}


def is_missing(value):
    return not isinstance(value, str) and str(value) in ("None", "nan", "NaN", "NaT", "<NA>")


def predict(row):
    """The prediction for a mapping from column names to values."""
    return PREDICTIONS[node(row)]


def node(row):
    """The node in which a mapping from column names to values ends."""
'''


def to_python(model: Any, codes: bool) -> str:
    tree, conditions = model.tree_, entry_conditions(model.tree_, Python(codes))
    if len(tree.levels) > _DEEPEST_IF:
        raise InputError(f"Python cannot nest more than {_DEEPEST_IF} levels. Set max_depth.")

    def lines(node: int, indent: str) -> Iterator[str]:
        for child in tree.children(node):
            yield f"{indent}if {conditions[child]}:\n"
            yield from lines(child, indent + "    ")
        yield f"{indent}return {node}\n"

    return _PYTHON.format(predictions=_predictions(model)) + "".join(lines(0, "    "))


def to_dot(model: Any) -> str:
    def quoted(*lines: str) -> str:
        escaped = (re.sub(r'(["\\])', r"\\\1", line).replace("&", "&amp;") for line in lines)
        return '"' + "\\n".join(" ".join(line.split()) for line in escaped) + '"'

    tree, lines = model.tree_, ["digraph tree {", "  node [shape=box];"]
    for node, (label, value) in enumerate(zip(edge_labels(tree), _predictions(model), strict=True)):
        shown = rounded(value) if isinstance(value, float) else str(value)
        last = (
            shown
            if tree.is_leaf[node]
            else tree.schema.predictors[tree.nodes["predictor"][node]].name
        )
        size = f"n = {tree.nodes['n'][node]:,.0f}"
        lines.append(f"  {node} [label={quoted(f'Node {node}', size, last)}];")
        if node:
            lines.append(f"  {tree.parent[node]} -> {node} [label={quoted(label)}];")
    return "\n".join([*lines, "}", ""])
