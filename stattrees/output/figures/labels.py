"""The words in a tree's nodes and on its edges."""

import math
import re
from typing import Any

from stattrees.inputs.schema import Predictor
from stattrees.output.numbers import p_text, rounded
from stattrees.output.wording import CRITERIA
from stattrees.tree.rules import Condition, missing_words
from stattrees.tree.tables import is_score
from stattrees.tree.tree import Tree

DAGGER = "† Small base: too few respondents or clusters for a steady estimate."
_MOST_LEVELS = 12
# Levels that would be invisible, or read as something else.
_NEEDS_QUOTES = re.compile(r"^$|^\s|\s$|(^| or )missing$|;")


def unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def size_text(tree: Tree, node: int) -> str:
    return unbroken(f"n = {tree.nodes['n'][node]:,.1f}".removesuffix(".0"))


def predictor_text(tree: Tree, node: int) -> str:
    """The variable label, with the column's name if another column has that label too."""
    predictors = tree.schema.predictors
    own = predictors[tree.nodes["predictor"][node]]
    if not own.variable_label:
        return own.name
    is_shared = sum(other.variable_label == own.variable_label for other in predictors) > 1
    return f"{own.name}: {own.variable_label}" if is_shared else own.variable_label


def evidence_text(model: Any, node: int) -> str:
    """The p-value of a split, or the value of its criterion."""
    found, forced = model.tree_.evidence[node], model.tree_.forced[node]
    if is_score(found):
        if math.isnan(found["statistic"]):
            return "chosen before pruning"
        return f"{CRITERIA[model.criterion][1]} {unbroken('= ' + rounded(found['statistic'], 3))}"
    searched = found["n_categories"] > 0  # not so for a given `Split`
    log_p = found["log_p_adjusted" if searched else "log_p_raw"]
    p = unbroken("p < 0.001" if log_p < math.log(0.001) else f"p {p_text(log_p)}")
    return "forced, " * bool(forced) + "unadjusted " * (not searched) + p


def edge_text(tree: Tree, node: int, conditions: dict[int, Condition]) -> str:
    """The values that lead to a node. The predictor is named in the node above."""
    j = int(tree.nodes["predictor"][tree.parent[node]])
    predictor, condition = tree.schema.predictors[j], conditions[j]
    missing = " or ".join(missing_words(predictor))
    if condition.low >= condition.high or condition.levels == frozenset():
        return missing
    if condition.levels is None and (condition.low, condition.high) == (-math.inf, math.inf):
        return "not missing"
    if predictor.scale == "continuous":
        valid = _range_text(predictor, condition)
    else:
        valid = _levels_text(predictor, condition)
    return f"{valid} or {missing}" if condition.missing else valid


def _range_text(predictor: Predictor, condition: Condition) -> str:
    def bound(sign: str, cut: float) -> str:
        text, meaning = predictor.label(cut), dict(predictor.value_labels).get(cut)
        return unbroken(f"{sign} ") + text + (f" ({meaning})" if meaning else "")

    ends = (">", condition.low), ("≤", condition.high)
    return ", ".join(bound(sign, cut) for sign, cut in ends if math.isfinite(cut))


def _levels_text(predictor: Predictor, condition: Condition) -> str:
    names = [predictor.label(k) for k in condition.members(predictor)]
    names = [f'"{name}"' if _NEEDS_QUOTES.search(name) else name for name in names]
    if predictor.scale == "ordinal" and len(names) > 3:
        return f"from {names[0]} to {names[-1]}"
    if len(names) > _MOST_LEVELS:
        names[_MOST_LEVELS - 2 :] = [f"and {len(names) - _MOST_LEVELS + 2:,} more"]
    return ("; " if any("," in name or " " in name for name in names) else ", ").join(names)
