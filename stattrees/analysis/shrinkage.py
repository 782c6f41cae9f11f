"""Leaf estimates shrunk by the bootstrap's calibration slope (van Houwelingen and le Cessie)."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from stattrees.analysis.folds import Cases
from stattrees.analysis.leaves import ratio_name
from stattrees.analysis.placing import end_nodes, estimated
from stattrees.inputs.settings import whole_number
from stattrees.tree.curves import SurvivalEstimates
from stattrees.tree.effects import EffectEstimates
from stattrees.tree.estimates import ClassEstimates

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis


class _Effects(NamedTuple):
    """What is shrunk, leaves by columns, on the scale on which it is shrunk."""

    names: list[str]
    values: np.ndarray
    weights: np.ndarray
    are_logs: bool = False

    @classmethod
    def of(cls, tree: Any, estimates: Any) -> "_Effects":
        weights, are_logs = tree.nodes["n"], False
        if isinstance(estimates, ClassEstimates):
            names, values = [f"share_{name}" for name in estimates.column_labels], estimates.shares
        elif isinstance(estimates, SurvivalEstimates):
            names, values, are_logs = ["relative_rate"], estimates.relative_rate, True
        elif isinstance(estimates, EffectEstimates):
            names, values = ["effect"], estimates.effects[:, 0]
            are_logs = estimates.effect.endswith("ratio")
        else:
            names, values = ["mean"], estimates.mean
        values = values[tree.leaves].reshape(len(tree.leaves), -1)
        if are_logs:
            values = np.log(np.where(values > 0, values, np.nan))
        return cls(names, values, weights[tree.leaves], are_logs)

    def centre(self, known: np.ndarray) -> np.ndarray:
        return np.average(self.values[known], axis=0, weights=self.weights[known])

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.values).all(axis=1)


def _slope(study: "Analysis", n_resamples: int, seed: int) -> float:
    """Of the leaves' estimates in the study on those in the resample that grew the tree."""
    cases = Cases.of(study)
    sample, X, products, squares = cases.sample(), cases.X, 0.0, 0.0
    for resample in cases.bootstraps(n_resamples, seed):
        model = resample.refit()
        drawn = _Effects.of(model.tree_, model.estimates_)
        again = _Effects.of(*estimated(model, sample, model.tree_, end_nodes(model, X, sample)))
        # A rare class can be absent from a resample.
        shared = [again.names.index(name) for name in drawn.names if name in again.names]
        if (known := drawn.known & again.known).sum() > 1 and len(shared) == len(drawn.names):
            x, y = (own.values[known] - own.centre(known) for own in (drawn, again))
            products += (drawn.weights[known] @ (x * y[:, shared])).sum()
            squares += (drawn.weights[known] @ x**2).sum()
    return float(np.clip(products / squares, 0, 1)) if squares else 0.0


def corrected_leaves(study: "Analysis", n_resamples: int | None, random_state: int) -> pd.DataFrame:
    model = study._tree("corrected_leaves")
    seed, leaves = whole_number("random_state", random_state, 0), study.leaves()
    if n_resamples is None:
        n_resamples = int(np.clip(10**6 // len(study.data), 10, 100))
    n_resamples = whole_number("n_resamples", n_resamples, 1)
    slope = _slope(study, n_resamples, seed) if len(leaves) > 1 else 1.0
    effects = _Effects.of(model.tree_, model.estimates_)
    table = leaves[["node", "rule", "n"]].copy()
    centre = effects.centre(effects.known) if effects.known.any() else np.nan
    shrunk = centre + slope * (effects.values - centre)
    for name, values in zip(effects.names, shrunk.T, strict=True):
        table[name] = leaves[name]
        table[f"{name}_corrected"] = np.exp(values) if effects.are_logs else values
    if "reference" in leaves:
        name = ratio_name(model.estimates_)
        table[name], table["reference"] = leaves[name], leaves["reference"]
        table[f"{name}_corrected"] = (leaves[name] ** slope).where(leaves[name].notna())
    if isinstance(model.estimates_, EffectEstimates):
        table["scale"] = leaves["scale"]
    return table.assign(shrinkage=slope, basis="bootstrap-corrected")
