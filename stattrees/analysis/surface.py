"""A model's predictions over a grid of two predictors."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from stattrees.estimators.single_tree import SingleTree
from stattrees.inputs.errors import InputError
from stattrees.inputs.schema import Predictor
from stattrees.inputs.settings import cost_matrix
from stattrees.tree.estimates import cheapest_class

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis

MAX_LEVELS, _MAX_CUTS = 30, 200


class Surface(NamedTuple):
    """Partial dependence in each cell. Edges are in value space, where a level is its position."""

    predictors: list[Predictor]
    edges: list[np.ndarray]
    predictions: np.ndarray  # cells of the first predictor by cells of the second by `headings`
    headings: list[str]
    classes: np.ndarray | None  # per cell: the position of the predicted class
    is_averaged: bool  # whether other predictors count too


def surface(study: "Analysis", names: list[Any], times: Any) -> Surface:
    model, schema = study.model, study.model.schema_
    positions = [schema.position(name, "predictors") for name in names]
    if len(positions) != 2 or positions[0] == positions[1]:
        raise InputError(f"A boundary takes two predictors, and there are {names!r}. Name two.")
    is_tree = isinstance(model, SingleTree)
    used = model.tree_.predictors_used if is_tree else study._sample.usable
    is_averaged = bool(set(used.tolist()) - set(positions))
    # Averaging multiplies an ensemble's work, so it gets a coarser grid and fewer cases.
    is_slow = is_averaged and not is_tree
    edges = [_edges(study, j, 32 if is_slow else 120) for j in positions]
    predictors = [schema.predictors[j] for j in positions]
    values = {
        study.predictors[j]: _middles(predictor, own)
        for j, predictor, own in zip(positions, predictors, edges, strict=True)
    }
    max_cases = 50 if is_slow else 1000 if is_averaged else 2
    table = study.partial_dependence(list(values), times, values=values, max_cases=max_cases)
    means, shape = table.iloc[:, 2:].to_numpy(float), [len(own) - 1 for own in edges]
    classes = None
    if model._outcome == "classes":
        costs = cost_matrix(getattr(model, "costs", None), model.classes_)
        classes = cheapest_class(means, costs).reshape(shape)
    headings = table.columns[2:].tolist()
    return Surface(predictors, edges, means.reshape(*shape, -1), headings, classes, is_averaged)


def _edges(study: "Analysis", j: int, n_cells: int) -> np.ndarray:
    """A single tree's cells end at its cuts, so that its boundary is exact."""
    predictor, values = study.model.schema_.predictors[j], study._sample.values(j)
    if predictor.ignored:
        raise InputError(f"The model ignores {predictor.name!r}. Name another predictor.")
    if predictor.scale != "continuous":
        if len(predictor.levels) > MAX_LEVELS:
            raise InputError(
                f"{predictor.name!r} has {len(predictor.levels):,} levels, and an axis holds "
                f"{MAX_LEVELS}. Name another predictor."
            )
        return np.arange(len(predictor.levels) + 1) - 0.5
    values = values[~np.isnan(values)]
    least, low, high, most = np.quantile(values, [0, 0.01, 0.99, 1])
    if not 0 < high - low < 0.7 * (most - least):  # else outliers would take up the axis
        low, high = least, most
    # With few values, each needs room on both sides.
    margin = (high - low) * max(0.03, 0.5 / max(len(np.unique(values)) - 1, 1)) or 0.5
    if isinstance(study.model, SingleTree):
        tree = study.model.tree_
        cuts = np.unique(tree.nodes["upper"][1:][tree.nodes["predictor"][tree.parent[1:]] == j])
        if len(cuts := cuts[np.isfinite(cuts)]) <= _MAX_CUTS:
            ends = cuts.min(initial=low) - margin, cuts.max(initial=high) + margin
            return np.union1d(cuts, ends)
    # Half the edges are evenly spaced, and half lie where the cases do.
    crowded = np.quantile(values, np.linspace(0.02, 0.98, n_cells // 2))
    return np.union1d(np.linspace(low - margin, high + margin, n_cells // 2), crowded)


def _middles(predictor: Predictor, edges: np.ndarray) -> list[Any]:
    """One value in each cell, as the column would hold it."""
    if predictor.scale != "continuous":
        return list(predictor.levels)
    middles = (edges[:-1] + edges[1:]) / 2
    if predictor.kind == "date":
        return [pd.Timestamp(round(1e6 * x), unit="us", tz=predictor.zone) for x in middles]
    if predictor.kind == "duration":
        return [pd.Timedelta(seconds=x) for x in middles]
    return middles.tolist()
