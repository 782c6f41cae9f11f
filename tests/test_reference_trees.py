"""`.spss()` against trees grown by SPSS and by R's CHAID package."""

import json

import numpy as np
import pandas as pd
import pytest
from shared_files import shared

import stattrees as st

REFERENCE = shared("reference")
SCALES = {"scale": "continuous", "ordinal": "ordinal", "nominal": "nominal"}


def close(value):
    return pytest.approx(value, rel=1e-8, abs=0)


def grown(name):
    expected = json.loads((REFERENCE / "expected" / f"{name}.json").read_text())
    data = pd.read_csv(REFERENCE / "data" / expected["data"], float_precision="round_trip")
    for column, levels in expected.get("levels", {}).items():
        data[column] = pd.Categorical(data[column], levels, ordered=True)
    settings = expected["settings"]
    estimator = st.CHAIDRegressor if expected["target_type"] == "scale" else st.CHAIDClassifier
    model = estimator.spss(
        max_depth=settings["max_depth"],
        min_samples_split=settings["min_parent"],
        min_samples_leaf=settings["min_child"],
        force=settings.get("force_first"),
        scales={column: SCALES[scale] for column, scale in expected["predictors"].items()},
    )
    X, y = data[list(expected["predictors"])], data[expected["target"]]
    return expected, model.fit(X, y), X, y


def matched(expected, model, X):
    """Each expected node with its rows, our node for those rows, and our tree cut off there."""
    ours = model.nodes()
    assert len(ours) == len(expected["nodes"])
    stumps = [model.collapse(*ours.node[ours.depth == depth]) for depth in ours.depth.unique()]
    ends = [stump.apply(X) for stump in stumps]
    above = {}
    for node in expected["nodes"]:
        rows, depth = np.ones(len(X), bool), 0
        if node["parent"] is not None:
            rows, depth, name = above[node["parent"]]
            if "values" in node:
                rows = rows & X[name].isin(node["values"]).to_numpy()
            else:
                printed = X[name].map(lambda value: float(f"{value:.15g}")).to_numpy()
                rows = rows & (node.get("gt", -np.inf) < printed)
                rows &= printed <= node.get("le", np.inf)
        name = node["split"]["var"] if "split" in node else node.get("split_var")
        above[node["id"]] = rows, depth + 1, name
        (number,) = set(ends[depth][rows])
        assert np.array_equal(ends[depth] == number, rows)
        assert ours.n[number] == node["n"]
        assert ours.predictor[number] == name if name else pd.isna(ours.predictor[number])
        yield node, rows, ours.loc[number], stumps[depth]


@pytest.mark.parametrize("name", ["spss_credit_forced_age", "spss_iris", "spss_employee"])
def test_every_node_of_an_spss_tree(name):
    expected, model, X, y = grown(name)
    for node, rows, ours, stump in matched(expected, model, X):
        leaf = stump.leaves().set_index("node").loc[ours.node]
        if "counts" in node:
            assert [leaf[f"n_{label}"] for label in expected["classes"]] == node["counts"]
            assert leaf["predicted"] == node["predicted"]
        else:
            assert (leaf["mean"], leaf["sd"]) == close((node["mean"], node["sd"]))
        if split := node.get("split"):
            assert (ours.statistic, ours.p_adjusted) == close((split["stat"], split["adj_p"]))
            assert ours.df == split["df"]
            assert ours.df2 == split["df2"] if "df2" in split else np.isnan(ours.df2)
        if node["parent"] is None:
            continue
        column, row = model.nodes().predictor[ours.parent], X[rows].head(1)
        is_default = stump.apply(row.assign(**{column: np.nan}))[0] == ours.node
        parent_rule = model.nodes().rule[ours.parent]
        if column not in parent_rule:  # or the missing value would turn off higher up
            assert is_default == node.get("default_child", False)
        if "le" in node:
            around = [node["le"] * (1 - 1e-13), node["le"] * (1 + 1e-13)]
            if expected["predictors"][column] == "scale":
                below, above = stump.apply(pd.concat([row, row]).assign(**{column: around}))
                assert (below, above) == (ours.node, ours.node + 1)
    if "risk" in expected:
        loss = model.predict(X) != y
        assert loss.mean() == close(expected["risk"])
        assert loss.std(ddof=0) / np.sqrt(len(y)) == close(expected["risk_se"])


def test_every_node_and_candidate_of_r_chaid():
    expected, model, X, _ = grown("r_chaid_usvote")
    for node, _, ours, stump in matched(expected, model, X):
        leaf = stump.leaves().set_index("node").loc[ours.node]
        assert [leaf[f"n_{label}"] for label in expected["classes"]] == node["counts"]
        if node["n"] >= expected["settings"]["min_parent"]:
            p = model.candidates(ours.node).set_index("predictor").p_adjusted.to_dict()
            assert p == close({name: min(p, 1) for name, p in node["adj_p"].items()})


def test_the_credit_case_study():
    expected, model, X, y = grown("spss_credit_tutorial")
    nodes = model.nodes()
    splits = nodes[nodes.predictor.notna()].set_index("n")
    assert len(splits) == len(expected["splits"])
    for split in expected["splits"]:
        ours = splits.loc[split["n"]]
        assert (ours.predictor, ours.df) == (split["var"], split["df"])
        assert round(ours.statistic, 3) == split["stat"]
        if "cut" in split:
            rule = nodes.rule[nodes.parent == ours.node].iloc[0]
            assert round(float(rule.rpartition("<= ")[2]), 3) == split["cut"]
    leaves = model.leaves()[["n_0", "n_1"]].to_numpy().tolist()
    assert all(leaf in leaves for leaf in expected["leaves"])
    assert round((model.predict(X) != y).mean(), 3) == expected["risk"]
