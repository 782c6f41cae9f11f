"""The condition for taking each branch, as code in another language.

The conditions of a node's children exclude each other. If none holds, a row stays in that node,
as it does in `apply`. No comparison is negated, so an unknown one can count as false.
"""

import math
from typing import Any

import numpy as np

from stattrees.growth.sapling import largest_child
from stattrees.inputs.labels import in_ranges
from stattrees.inputs.schema import Predictor
from stattrees.tree.rules import Condition, split_conditions, surrogate_conditions
from stattrees.tree.tree import Tree


class Language:
    """The spelling of conditions. Subclasses say how names, text and missing values are written."""

    AND, OR = "AND", "OR"
    # Whether a missing value could satisfy a comparison, or make it fail.
    guards_comparisons = False

    def __init__(self, codes: bool = True) -> None:
        self.codes = codes

    def name(self, predictor: Predictor) -> str:
        raise NotImplementedError

    def is_null(self, predictor: Predictor) -> str:
        raise NotImplementedError

    def moment(self, predictor: Predictor, seconds: float) -> str:
        """A date or a duration."""
        raise NotImplementedError

    def text(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def literal(self, value: Any) -> str:
        return self.text(value) if isinstance(value, str) else repr(value + 0)

    def negated(self, condition: str) -> str:
        return f"NOT ({condition})"

    def among(self, predictor: Predictor, values: list[Any]) -> str:
        return f"{self.name(predictor)} IN ({', '.join(map(self.literal, values))})"

    def all_of(self, parts: list[str]) -> str:
        return self._joined(parts, self.AND)

    def any_of(self, parts: list[str]) -> str:
        return self._joined(parts, self.OR)

    def _joined(self, parts: list[str], word: str) -> str:
        return parts[0] if len(parts) == 1 else f"({f' {word} '.join(parts)})"

    def levels(self, predictor: Predictor, members: Any) -> list[Any]:
        values = predictor.codes if self.codes and predictor.codes else predictor.levels
        return [values[k] for k in members]

    def _declared_missing(self, predictor: Predictor) -> list[str]:
        """Codes that a file declared missing, unless they became levels."""
        ranges = predictor.missing_ranges
        if not self.codes and predictor.codes:
            labels = [text for code, text in predictor.value_labels if in_ranges(code, ranges)]
            labels = [text for text in labels if text not in predictor.levels]
            return [self.among(predictor, labels)] if labels else []
        levels = self.levels(predictor, range(len(predictor.levels)))
        kinds = {isinstance(level, str) for level in levels or [0]}
        name, parts = self.name(predictor), []
        for low, high in (pair for pair in ranges if isinstance(pair[0], str) in kinds):
            ends = [(">=", low), ("<=", high)]
            finite = [
                (sign, end) for sign, end in ends if isinstance(end, str) or math.isfinite(end)
            ]
            tests = [f"{name} {sign} {self.literal(end)}" for sign, end in finite]
            if kept := [level for level in levels if in_ranges(level, [(low, high)])]:
                tests.append(self.negated(self.among(predictor, kept)))
            parts.append(self.all_of(tests))
        return parts

    def is_missing(self, predictor: Predictor) -> str:
        return self.any_of([self.is_null(predictor), *self._declared_missing(predictor)])

    def meets(self, predictor: Predictor, condition: Condition) -> list[str]:
        """The test for the valid values of a condition, or nothing if it has none."""
        if predictor.scale != "continuous":
            members = self.levels(predictor, condition.members(predictor))
            return [self.among(predictor, members)] if members else []
        if condition.low >= condition.high:
            return []
        bounds = [(">", condition.low), ("<=", condition.high)]
        tests = [self._compared(predictor, sign, cut) for sign, cut in bounds if math.isfinite(cut)]
        if self.guards_comparisons or predictor.missing_ranges or not tests:
            tests.insert(0, self.negated(self.is_missing(predictor)))
        return [self.all_of(tests)]

    def _compared(self, predictor: Predictor, sign: str, cut: float) -> str:
        if predictor.kind in ("date", "duration"):
            return f"{self.name(predictor)} {sign} {self.moment(predictor, cut)}"
        if predictor.kind == "float32":
            cut = _past_rounding(cut)
        return f"{self.name(predictor)} {sign} {self.literal(cut)}"


def _past_rounding(cut: float) -> float:
    """`apply` rounds to single precision first. This cut has the same effect without that."""
    below = np.float32(cut)
    below = below if float(below) <= cut else np.nextafter(below, np.float32(-np.inf))
    middle = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return middle if np.float32(middle) == below else math.nextafter(middle, -math.inf)


def _if_missing(tree: Tree, node: int, branch: int, language: Language) -> list[str] | None:
    """What else must hold for a missing value to take a branch. None if it never does."""
    parent, predictors = tree.nodes[node], tree.schema.predictors
    default = int(parent["missing_branch"])
    if default < 0:
        default = largest_child(tree.nodes.view(np.recarray), node) - parent["first_child"]
    further: list[str] | None = [] if branch == default else None
    surrogates: Any = [] if tree.surrogates is None else tree.surrogates[node]
    n_surrogates = next(
        (k for k, s in enumerate(surrogates) if s["predictor"] < 0), len(surrogates)
    )
    for found in surrogates[:n_surrogates][::-1]:
        predictor = predictors[found["predictor"]]
        sides = surrogate_conditions(tree, found)
        options = language.meets(predictor, sides[branch])
        if further is not None:
            silent = [language.is_missing(predictor)]
            if predictor.scale != "continuous":
                known = language.levels(predictor, [k for s in sides for k in s.members(predictor)])
                silent.append(language.negated(language.among(predictor, known)))
            options.append(language.all_of([language.any_of(silent), *further]))
        further = [language.any_of(options)] if options else None
    return further


def entry_conditions(tree: Tree, language: Language) -> list[str]:
    """Per node, the condition for reaching it from its parent; empty for the root."""
    conditions = [""]
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        predictor = tree.schema.predictors[tree.nodes["predictor"][node]]
        for branch, condition in enumerate(split_conditions(tree, node)):
            options = language.meets(predictor, condition)
            if (further := _if_missing(tree, node, branch, language)) is not None:
                options.append(language.all_of([language.is_missing(predictor), *further]))
            conditions.append(language.any_of(options))
    return conditions
