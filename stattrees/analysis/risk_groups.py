"""Merging leaves with like survival into ordered risk groups."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from stattrees.analysis.leaves import EXPLORATORY, hazard_ratio_columns
from stattrees.analysis.placing import end_nodes, estimated_in_groups
from stattrees.estimators.significance import SurvivalTree
from stattrees.growth.retest import Retest
from stattrees.inputs.errors import InputError
from stattrees.inputs.settings import share, time_point, time_points, whole_number
from stattrees.tree.curves import SurvivalEstimates
from stattrees.tree.estimates import as_counts
from stattrees.tree.rules import rules
from stattrees.tree.tables import p_value

if TYPE_CHECKING:
    from stattrees.analysis.study import Analysis


@dataclass(frozen=True, eq=False, repr=False)
class RiskGroups:
    """A survival tree's leaves in groups, numbered from 1 for the lowest risk.

    Attributes
    ----------
    table : DataFrame
        Per `group`: its `leaves`, `rule` and `n`, the estimates of `Analysis.leaves`, and
        `p_previous`, the unadjusted p-value between it and the group before.
    """

    table: pd.DataFrame
    model: Any

    def assign(self, X: Any) -> pd.Series:
        """Each row's group.

        Parameters
        ----------
        X : DataFrame or array
            The predictors, as for `predict`.

        Returns
        -------
        Series
            Missing for a row with a level that keeps it from reaching a leaf.
        """
        group = np.zeros(len(self.model.tree_), np.int64)
        for number, leaves in zip(self.table["group"], self.table["leaves"], strict=True):
            group[list(leaves)] = number
        own = group[self.model.apply(X)]
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.Series(pd.arrays.IntegerArray(own, own == 0), index, name="risk_group")

    def __repr__(self) -> str:
        from stattrees.output.validation_text import risk_groups_text

        return risk_groups_text(self.table)


def risk_groups(
    study: "Analysis", n_groups: int | None, alpha: float | None, times: Any, horizon: Any
) -> RiskGroups:
    model = study._tree("risk_groups")
    if not isinstance(model.estimates_, SurvivalEstimates):
        raise InputError("risk_groups() needs a survival tree: time and event, and no treatment.")
    if n_groups is not None and alpha is not None:
        raise InputError("Give n_groups or alpha, not both.")
    tree, sample, times = model.tree_, study._sample, time_points(times)
    horizon = None if horizon is None else time_point("horizon", horizon)
    if n_groups is None:
        fewest, threshold = 1, math.log(share("alpha", 0.05 if alpha is None else alpha))
    else:
        fewest, threshold = whole_number("n_groups", n_groups, 1, len(tree.leaves)), -math.inf
    ends = end_nodes(model, study._X, sample)
    test = Retest(SurvivalTree(test=getattr(model, "test", None))._statistic(sample, 2), 2)
    rising = tree.leaves[np.argsort(model.estimates_.risk[tree.leaves], kind="stable")]
    groups, log_p = _merged(rising.tolist(), ends, test, fewest, threshold)

    group_of = np.zeros(len(tree), np.intp)
    for number, leaves in enumerate(groups):
        group_of[leaves] = number
    flat, estimates = estimated_in_groups(model, sample, group_of[ends])
    texts = rules(tree)
    table = pd.DataFrame(
        {
            "group": flat.leaves,
            "leaves": [tuple(sorted(leaves)) for leaves in groups],
            "rule": [_either([texts[leaf] for leaf in sorted(leaves)]) for leaves in groups],
            "n": as_counts(flat.nodes["n"][1:]),
        }
        | estimates.columns(flat.leaves, times, horizon)
        | hazard_ratio_columns(estimates, None)
        | {"p_previous": p_value(np.array([np.nan, *log_p])), "basis": EXPLORATORY}
    )
    return RiskGroups(table, model)


def _either(texts: list[str]) -> str:
    return texts[0] if len(texts) == 1 else " or ".join(f"({text})" for text in texts)


def _merged(
    leaves: list[int], ends: np.ndarray, test: Retest, fewest: int, threshold: float
) -> tuple[list[list[int]], list[float]]:
    """Join the least different neighbours, again and again. Also each boundary's log p-value."""
    rows_of = pd.Series(ends).groupby(ends).indices
    groups, rows = [[leaf] for leaf in leaves], [rows_of[leaf] for leaf in leaves]

    def between(k: int) -> float:
        both = np.append(rows[k], rows[k + 1])
        order = np.argsort(both, kind="stable")
        return test(both[order], order >= len(rows[k])).log_p

    log_p = [between(k) for k in range(len(groups) - 1)]
    while len(groups) > fewest and max(log_p) > threshold:
        k = log_p.index(max(log_p))
        groups[k] += groups.pop(k + 1)
        rows[k] = np.append(rows[k], rows.pop(k + 1))
        del log_p[k]
        for boundary in range(max(k - 1, 0), min(k + 1, len(log_p))):
            log_p[boundary] = between(boundary)
    return groups, log_p
