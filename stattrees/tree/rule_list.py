"""A fitted list of rules."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stattrees.inputs.schema import UNSEEN, Predictor, Schema
from stattrees.tree.forest import values_for_ensemble
from stattrees.tree.rules import Condition


def _is_negation(condition: Condition) -> bool:
    """Of a nominal predictor: it excludes some levels, and lets anything else pass."""
    return bool(condition.missing and condition.levels)


def _meets(condition: Condition, predictor: Predictor, values: np.ndarray) -> np.ndarray:
    if predictor.scale == "continuous":
        valid = (condition.low < values) & (values <= condition.high)
    else:
        valid = np.isin(values, condition.members(predictor) + [UNSEEN] * _is_negation(condition))
    return valid | (np.isnan(values) & condition.missing)


def _text(condition: Condition, predictor: Predictor) -> str:
    if not _is_negation(condition):
        return condition.text(predictor)
    others = frozenset(range(len(predictor.levels))) - (condition.levels or set())
    return f"not ({Condition(levels=others).text(predictor)})"


@dataclass(frozen=True, eq=False)
class RuleList:
    schema: Schema
    rules: list[dict[int, Condition]]  # the last has no conditions
    counts: np.ndarray  # rules by classes: the training cases that each decided
    default: int  # the class of a rule that decided none

    @cached_property
    def predictors_used(self) -> np.ndarray:
        return np.array(sorted({j for rule in self.rules for j in rule}), np.intp)

    @property
    def shares(self) -> np.ndarray:
        counts = self.counts.copy()
        counts[counts.sum(axis=1) == 0, self.default] = 1
        return counts / counts.sum(axis=1, keepdims=True)

    def first_match(self, X: Any) -> np.ndarray:
        outcome = "They pass negated conditions only."
        values = values_for_ensemble(self.schema, self.predictors_used, X, outcome)
        column = dict(zip(self.predictors_used.tolist(), values, strict=True))
        first = np.zeros(values.shape[1], np.intp)
        for number, rule in reversed(list(enumerate(self.rules))):
            rows = np.arange(len(first))
            for j, condition in rule.items():
                rows = rows[_meets(condition, self.schema.predictors[j], column[j][rows])]
            first[rows] = number
        return first

    def texts(self) -> list[str]:
        predictors = self.schema.predictors
        return [
            " and ".join(_text(own, predictors[j]) for j, own in rule.items()) or "otherwise"
            for rule in self.rules
        ]
