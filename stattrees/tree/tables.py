"""A tree's nodes and candidates as DataFrames."""

from typing import Any

import numpy as np
import pandas as pd

from stattrees.growth.judge import EVIDENCE
from stattrees.growth.splitter import Candidates
from stattrees.growth.stopping import REASONS, Stop
from stattrees.tree.estimates import as_counts
from stattrees.tree.rules import branch_conditions, rules, surrogate_conditions
from stattrees.tree.tree import Tree


def p_value(log_p: np.ndarray) -> np.ndarray:
    """Capped at 1, and never 0: a p-value too small for a float shows as the smallest one."""
    return np.exp(np.minimum(log_p, 0.0)).clip(min=np.finfo(float).tiny)


def is_score(evidence: np.ndarray) -> np.ndarray:
    """Whether evidence comes from a criterion."""
    return np.isnan(evidence["log_p_raw"]) & (evidence["df"] == 0)


def _test_columns(evidence: np.ndarray, tested: np.ndarray, ordered: np.ndarray) -> dict[str, Any]:
    def known(name: str) -> np.ndarray:
        return np.where(scored if name == "statistic" else tested, evidence[name], np.nan)

    # An impurity criterion has a value, but no degrees of freedom and no p-value.
    scored, tested = tested, tested & ~is_score(evidence)

    global_test = np.where(ordered, "trend", "all levels")
    decided_by = np.where(known("log_p_global") < known("log_p_search"), global_test, "groups")
    return {
        "statistic": known("statistic"),
        "df": known("df"),
        "df2": known("df2"),
        "p_raw": p_value(known("log_p_raw")),
        "p_global": p_value(known("log_p_global")),
        "decided_by": np.where(tested, decided_by.astype(object), None),  # type: ignore[call-overload]
        "p_adjusted": p_value(known("log_p_adjusted")),
        "log_p_adjusted": np.minimum(known("log_p_adjusted"), 0.0),
    }


def _is_ordered(tree: Tree) -> np.ndarray:
    return np.array([predictor.scale != "nominal" for predictor in tree.schema.predictors])


def identity_columns(tree: Tree, nodes: np.ndarray) -> dict[str, Any]:
    n = as_counts(tree.nodes["n"][nodes])
    return {"node": nodes, "rule": np.array(rules(tree), object)[nodes], "n": n}


def stop_reasons(tree: Tree, no_variation: str) -> list[str | None]:
    reasons = {**REASONS, Stop.NO_VARIATION: no_variation}
    return [reasons.get(stop) for stop in tree.stop.tolist()]


def nodes_table(tree: Tree, no_variation: str) -> pd.DataFrame:
    identity, predictor = identity_columns(tree, np.arange(len(tree))), tree.nodes["predictor"]
    names = np.array([*(p.name for p in tree.schema.predictors), None], object)
    tests = _test_columns(tree.evidence, ~tree.is_leaf, _is_ordered(tree)[predictor])
    tests["decided_by"][tree.forced] = "forced"
    parent = pd.arrays.IntegerArray(tree.parent, tree.parent < 0)
    return pd.DataFrame(
        {"node": identity["node"], "parent": parent, "depth": tree.depth}
        | identity
        | {"predictor": names[predictor]}
        | tests
        | {"stop_reason": stop_reasons(tree, no_variation)}
    )


def _groups_text(tree: Tree, candidates: Candidates, j: int) -> str | None:
    found, part = candidates.evidence[j], candidates.part(j)
    predictor, missing_branch = tree.schema.predictors[j], found["missing_branch"]
    if found["n_branches"] < 2:
        return None
    cuts = None if predictor.scale == "nominal" else candidates.cuts[part]
    conditions = branch_conditions(
        found["n_branches"],
        -1 if tree.missing else missing_branch,
        cuts,
        candidates.branches[part][1:],
    )
    return " | ".join(condition.text(predictor) for condition in conditions)


def candidates_table(tree: Tree, node: int) -> pd.DataFrame:
    """Best first. A predictor that cannot split the node has no test, and p = 1."""
    predictors, candidates = tree.schema.predictors, tree.candidates.get(node)
    if candidates is None:
        tried, evidence, groups = np.empty(0, np.intp), np.zeros(0, EVIDENCE), []
    else:
        tried = np.flatnonzero([not predictor.ignored for predictor in predictors])
        evidence = candidates.evidence[tried]
        rank = np.where(evidence["n_branches"] > 1, evidence["log_p_adjusted"], np.inf)
        tried = tried[np.argsort(rank, kind="stable")]
        evidence = candidates.evidence[tried]
        groups = [_groups_text(tree, candidates, j) for j in tried.tolist()]
    tested = evidence["n_branches"] > 1
    table = pd.DataFrame(
        {
            "predictor": [predictors[j].name for j in tried],
            "n_categories": evidence["n_categories"],
            "n_groups": evidence["n_branches"].astype(np.int64),
            "groups": groups,
        }
        | _test_columns(evidence, tested, _is_ordered(tree)[tried])
    )
    is_test = not is_score(evidence[tested]).any()
    return table.fillna({"p_adjusted": 1.0, "log_p_adjusted": 0.0}) if is_test else table


def surrogates_table(tree: Tree, node: int) -> pd.DataFrame:
    """Each surrogate's condition for the node's first and second child."""
    rows = []
    for found in () if tree.surrogates is None or tree.is_leaf[node] else tree.surrogates[node]:
        if found["predictor"] < 0:
            break
        predictor = tree.schema.predictors[found["predictor"]]
        texts = [own.text(predictor) for own in surrogate_conditions(tree, found)]
        rows.append((predictor.name, *texts, found["agreement"]))
    return pd.DataFrame(rows, columns=["predictor", "first", "second", "agreement"])
