"""The conditions that lead to a node, simplified to one per predictor."""

import math
import re
from dataclasses import dataclass

import numpy as np

from stattrees.inputs.schema import Predictor
from stattrees.tree.tree import Tree

ROOT_RULE = "all cases"
# Levels that would be invisible, or read as part of the rule.
_NEEDS_QUOTES = re.compile(r"^$|^\s|\s$|^missing$| or | and ")


@dataclass(frozen=True)
class Condition:
    """The values of one predictor in (low, high], among `levels` if those are given."""

    low: float = -math.inf
    high: float = math.inf
    levels: frozenset[int] | None = None
    missing: bool = False

    def __and__(self, other: "Condition") -> "Condition":
        levels = other.levels if self.levels is None else self.levels & (other.levels or set())
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Condition(low, high, levels, self.missing and other.missing)

    def text(self, predictor: Predictor) -> str:
        name, valid = predictor.name, self._valid_text(predictor)
        missing = " or ".join(missing_words(predictor))
        if valid is None:
            return f"{name} is {missing}"
        return f"{valid} or {missing}" if self.missing else valid

    def has_alternatives(self, predictor: Predictor) -> bool:
        """Whether the text has an "or", and so needs brackets beside an "and"."""
        if self._valid_text(predictor) is None:
            return len(predictor.missing_labels) > 1
        return self.missing

    def members(self, predictor: Predictor) -> list[int]:
        """The levels of a categorical predictor that meet the condition."""
        if self.levels is not None:
            return sorted(self.levels)
        return [k for k in range(len(predictor.levels)) if self.low < k <= self.high]

    def _valid_text(self, predictor: Predictor) -> str | None:
        name = predictor.name
        if self.low >= self.high or self.levels == frozenset():
            return None
        if self.levels is None and (self.low, self.high) == (-math.inf, math.inf):
            words = missing_words(predictor)
            return f"{name} is {'neither' if words[1:] else 'not'} {' nor '.join(words)}"
        if predictor.scale != "continuous":
            labels = [predictor.label(k) for k in self.members(predictor)]
            if len(labels) == 1:
                return f"{name} = {_quoted(labels[0])}"
            if predictor.scale == "ordinal" and len(labels) > 3:
                return f"{name} from {_quoted(labels[0])} to {_quoted(labels[-1])}"
            return f"{name} in {{{', '.join(_quoted(text, ',' in text) for text in labels)}}}"
        if self.low == -math.inf:
            return f"{name} <= {predictor.label(self.high)}"
        if self.high == math.inf:
            return f"{name} > {predictor.label(self.low)}"
        return f"{predictor.label(self.low)} < {name} <= {predictor.label(self.high)}"


def missing_words(predictor: Predictor) -> list[str]:
    """Missing codes float together, so a rule names every kind that the training data had."""
    words = [text if text == "missing" else _quoted(text) for text in predictor.missing_labels]
    return words or ["missing"]


def _quoted(label: str, always: bool = False) -> str:
    return f'"{label}"' if always or _NEEDS_QUOTES.search(label) else label


def branch_conditions(
    n_branches: int, missing_branch: int, cuts: np.ndarray | None, level_branch: np.ndarray
) -> list[Condition]:
    """The condition of each branch of a split: by `cuts` if it is ordered, else by its levels."""
    if cuts is None:
        levels = [frozenset(np.flatnonzero(level_branch == b).tolist()) for b in range(n_branches)]
        return [Condition(levels=own, missing=b == missing_branch) for b, own in enumerate(levels)]
    conditions, low = [], -math.inf
    for b in range(n_branches):
        high = float(cuts[b]) if low < math.inf else low
        conditions.append(Condition(low, high, None, b == missing_branch))
        low = high
    return conditions


def split_conditions(tree: Tree, node: int) -> list[Condition]:
    """The condition of each of a node's children."""
    parent, children = tree.nodes[node], tree.children(node)
    start, n_levels = (
        parent["levels_start"],
        len(tree.schema.predictors[parent["predictor"]].levels),
    )
    cuts = tree.nodes["upper"][children.start : children.stop] if start < 0 else None
    level_branch = tree.level_branch[start : start + n_levels]
    missing_branch = -1 if tree.missing else int(parent["missing_branch"])
    return branch_conditions(len(children), missing_branch, cuts, level_branch)


def surrogate_conditions(tree: Tree, surrogate: np.void) -> list[Condition]:
    """What a surrogate sends to the first branch, and to the second."""
    start, n_levels = (
        surrogate["levels_start"],
        len(tree.schema.predictors[surrogate["predictor"]].levels),
    )
    cuts = np.array([surrogate["cut"], np.inf]) if start < 0 else None
    conditions = branch_conditions(2, -1, cuts, tree.level_branch[start : start + n_levels])
    return conditions[::-1] if surrogate["reversed"] else conditions


def node_conditions(tree: Tree) -> list[dict[int, Condition]]:
    """Per node, the condition on each predictor above it, in the order of first use."""
    conditions: list[dict[int, Condition]] = [{}]
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        j, above = int(tree.nodes["predictor"][node]), conditions[node]
        for own in split_conditions(tree, node):
            conditions.append({**above, j: above[j] & own if j in above else own})
    return conditions


def rules(tree: Tree) -> list[str]:
    """Each node's rule as text."""
    texts, parts = [ROOT_RULE], [dict[int, str]()]
    predictors, parents = tree.nodes["predictor"].tolist(), tree.parent.tolist()
    for parent, own in zip(parents[1:], node_conditions(tree)[1:], strict=True):
        j = predictors[parent]
        words = own[j].text(predictor := tree.schema.predictors[j])
        parts.append(
            parts[parent] | {j: f"({words})" if own[j].has_alternatives(predictor) else words}
        )
        texts.append(" and ".join(parts[-1].values()) if len(own) > 1 else words)
    return texts


def edge_labels(tree: Tree) -> list[str]:
    """Per node, the part of its rule that concerns its parent's predictor."""
    predictors = tree.nodes["predictor"][tree.parent].tolist()
    return [
        own[j].text(tree.schema.predictors[j]) if own else ROOT_RULE
        for j, own in zip(predictors, node_conditions(tree), strict=True)
    ]
