"""Trees whose leaves' values add up to scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from stattrees.inputs.schema import Schema
from stattrees.tree.forest import values_for_ensemble
from stattrees.tree.routing import descend, positions
from stattrees.tree.tree import Tree


def leaves_of(tree: Tree, values: np.ndarray, position: np.ndarray) -> np.ndarray:
    rows = np.arange(values.shape[1], dtype=np.uint32)
    return descend(tree, values, position, rows, to_a_leaf=True).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Ensemble:
    schema: Schema
    start: np.ndarray  # the scores before any tree
    trees: list[Tree]
    steps: list[np.ndarray]  # per tree: nodes by scores

    @cached_property
    def predictors_used(self) -> np.ndarray:
        used = [tree.predictors_used for tree in self.trees]
        return np.unique(np.concatenate([np.empty(0, np.intp), *used]))

    def scores(self, X: Any) -> np.ndarray:
        values = values_for_ensemble(self.schema, self.predictors_used, X)
        position = positions(self.schema, self.predictors_used)
        scores = np.tile(self.start, (values.shape[1], 1))
        for tree, step in zip(self.trees, self.steps, strict=True):
            scores += step.take(leaves_of(tree, values, position), axis=0)
        return scores
