"""Morgan and Sonquist's tables: where a tree's explained variation comes from."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from stattrees.analysis.folds import Cases
from stattrees.inputs.targets import Classes, Numbers
from stattrees.stats.kaplan_meier import EventTable, KaplanMeier
from stattrees.tree.rules import edge_labels

NEAR_WINNER = 0.8  # of the best predictor's strength
MAX_NODES = 100


def node_variation(cases: Cases) -> np.ndarray:
    """Per node: the sum of squares, the multinomial deviance, or the exponential deviance on
    the time scale of the whole sample's cumulative hazard (LeBlanc and Crowley)."""
    model, outcome, counts = cases.study.model, cases.outcome, cases.row_weights
    tree, ends = model.tree_, model.apply(cases.X)

    def sums(values: Any) -> np.ndarray:
        return tree.summed_up(np.bincount(ends, counts * values, len(tree)))

    n = sums(1).clip(min=1e-100)
    if isinstance(outcome, Numbers):
        centred = outcome.values - np.average(outcome.values, weights=counts)
        return (sums(centred**2) - sums(centred) ** 2 / n).clip(min=0)
    if isinstance(outcome, Classes):
        sizes = np.array([sums(outcome.codes == k) for k in range(len(outcome.labels))])
        return 2 * np.abs(xlogy(sizes, sizes / n).sum(axis=0))
    curve = KaplanMeier(EventTable.of(outcome.time, outcome.event, counts))
    hazard = curve.cumulative_hazard_at(outcome.time)
    observed, expected = sums(outcome.event), sums(hazard)
    fitted = xlogy(observed, observed) - xlogy(observed, expected)
    return (-2 * (sums(xlogy(outcome.event, hazard)) + fitted)).clip(min=0)


def split_history(model: Any, variation: np.ndarray) -> pd.DataFrame:
    tree, edges = model.tree_, edge_labels(model.tree_)
    between = variation - np.bincount(tree.parent[1:], variation[1:], len(tree))
    history = model.nodes()[["node", "rule", "n", "predictor", "p_adjusted"]].assign(
        branches=[" | ".join(edges[k] for k in tree.children(node)) for node in range(len(tree))],
        variation=variation,
        between=between,
        explained=between / (variation[0] or 1),
    )[~tree.is_leaf]
    return history.assign(cumulative=history["explained"].cumsum()).reset_index(drop=True)


def final_groups(model: Any, variation: np.ndarray) -> pd.DataFrame:
    return model.leaves().assign(variation=variation[model.tree_.leaves])


def variation_table(history: pd.DataFrame, total: float) -> pd.DataFrame:
    """Each predictor's splits together, then the analysis of variance over the final groups."""
    own = history.groupby("predictor")["between"].sum().sort_values(ascending=False)
    sources = ["between final groups", "within final groups", "total"]
    table = pd.DataFrame(
        {
            "source": [*(f"splits on {name}" for name in own.index), *sources],
            "variation": np.array([*own, own.sum(), total - own.sum(), total], float),
        }
    )
    return table.assign(share=table["variation"] / (total or np.nan))


def strengths(model: Any) -> pd.DataFrame:
    """Strength is -ln p where the tree tests, and otherwise the criterion's improvement."""
    nodes = sorted(model.tree_.candidates)[:MAX_NODES] or [0]
    table = pd.concat([model.candidates(k).assign(node=k) for k in nodes], ignore_index=True)
    has_tests = table["p_raw"].notna().any()
    strength = (table["log_p_adjusted"].abs() if has_tests else table["statistic"]).fillna(0.0)
    best = strength.groupby(table["node"]).transform("max")
    relative = (strength / best).mask(strength == best, 1.0).where(best > 0, 0.0)
    used = pd.Series(model.nodes()["predictor"].to_numpy(object)[table["node"]])
    chosen = used == table["predictor"].astype(object)
    return table[["node", "predictor", "groups", "statistic", "df"]].assign(
        p_adjusted=table["p_adjusted"] if has_tests else np.nan,
        strength=strength,
        relative=relative,
        chosen=chosen,
        near_winner=used.notna() & ~chosen & (relative >= NEAR_WINNER),
    )
