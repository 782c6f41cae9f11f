"""Gains, risk and the classification table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shared_files import shared

import stattrees as st
from stattrees.cli import main

ROOT = Path(__file__).parents[1]
R = json.loads((ROOT / "tests/reference/gains.json").read_text())
SCALES = {"scale": "continuous", "ordinal": "ordinal", "nominal": "nominal"}


def table_of_counts(**hits):
    """Levels a, b and c have 100, 300 and 600 cases."""
    sizes = {"a": 100, "b": 300, "c": 600}
    rows = [(x, "yes", n) for x, n in hits.items()]
    rows += [(x, "no", sizes[x] - n) for x, n in hits.items()]
    return pd.DataFrame(rows, columns=["x", "y", "count"])


@pytest.fixture(scope="module")
def study():
    data = table_of_counts(a=40, b=240, c=120)
    return st.analyze(data, target="y", freq_weight="count", predictors=["x"])


def test_gains_by_leaf(study):
    gains = study.gains("yes")
    assert gains["rule"].tolist() == ["x = b", "x = a", "x = c"]
    expected = {
        "n": [300, 100, 600],
        "hits": [240, 40, 120],
        "response": [0.8, 0.4, 0.2],
        "gain": [0.6, 0.1, 0.3],
        "index": [200, 100, 50],
        "cumulative_share": [0.3, 0.4, 1],
        "cumulative_response": [0.8, 0.7, 0.4],
        "cumulative_gain": [0.6, 0.7, 1],
        "cumulative_index": [200, 175, 100],
    }
    np.testing.assert_allclose(gains[list(expected)].T, list(expected.values()))
    assert study.gains("no")["rule"].tolist() == ["x = c", "x = a", "x = b"]
    pd.testing.assert_frame_equal(study.gains(), gains)


def test_percentiles_share_out_the_leaf_that_they_cut(study):
    gains = study.gains(by="percentile", step=25)
    assert gains["percentile"].tolist() == [25, 50, 75, 100]
    np.testing.assert_allclose(gains["hits"], [200, 40 + 40 + 20, 50, 50])
    np.testing.assert_allclose(gains["cumulative_gain"], [0.5, 0.75, 0.875, 1])


def test_held_out_leaves_keep_their_order(study, tmp_path):
    table_of_counts(a=90, b=30).to_csv(path := tmp_path / "new.csv", index=False)
    gains = study.gains(data=path)
    np.testing.assert_allclose(gains["response"], [0.1, 0.9, np.nan])
    assert study.risk(path)["risk"] == pytest.approx((270 + 90) / 400)


def test_new_levels_new_classes_and_missing_outcomes_are_accounted_for(study):
    new = pd.DataFrame({"x": list("bzbb"), "y": ["yes", "yes", "maybe", None], "count": 1})
    with pytest.warns(st.DataWarning) as caught:
        gains, table, risk = study.gains(data=new), study.classification_table(new), study.risk(new)
    assert any("Left out 1 " in str(warning.message) for warning in caught)
    assert gains.set_index("node")["n"][0] == 1 and gains["n"].sum() == 3
    assert table["observed"].tolist() == ["no", "yes", "maybe"]
    assert table["predicted_yes"].tolist() == [0, 1, 1]
    assert risk["risk"] == pytest.approx(2 / 3)


def test_a_numeric_target_gets_means():
    study = st.analyze(ROOT / "data/gbsg2.csv", target="age", predictors=["menostat"])
    by_group = study.data.groupby("menostat", observed=True)["age"]
    np.testing.assert_allclose(study.gains()["mean"], sorted(by_group.mean(), reverse=True))
    squares = (study.data["age"] - by_group.transform("mean")) ** 2
    expected = [squares.mean(), squares.std(ddof=0) / 686**0.5, 686]
    np.testing.assert_allclose(study.risk(), expected)


@pytest.mark.parametrize("name", ["spss_credit_forced_age", "spss_iris"])
def test_risk_equals_spss(name):
    expected = json.loads(shared(f"reference/expected/{name}.json").read_text())
    settings = expected["settings"]
    study = st.analyze(
        pd.read_csv(shared("reference/data") / expected["data"], float_precision="round_trip"),
        target=expected["target"],
        predictors=list(expected["predictors"]),
        model="spss",
        max_depth=settings["max_depth"],
        min_samples_split=settings["min_parent"],
        min_samples_leaf=settings["min_child"],
        force=settings.get("force_first"),
        scales={column: SCALES[scale] for column, scale in expected["predictors"].items()},
    )
    np.testing.assert_allclose(study.risk().iloc[:2], [expected["risk"], expected["risk_se"]])


@pytest.mark.parametrize(("name", "cluster"), [("clustered", "SDMVPSU"), ("stratified", None)])
def test_risk_with_costs_equals_r_survey(name, cluster):
    data = pd.read_csv(ROOT / "data/nhanes.csv")
    data["older"] = data["agecat"].isin(["(39,59]", "(59,Inf]"])
    design = {"survey_weight": "WTMEC2YR", "strata": "SDMVSTRA", "cluster": cluster}
    study = st.analyze(data, target="HI_CHOL", predictors=["older"], costs={(1, 0): 9}, **design)
    np.testing.assert_allclose(study.risk().iloc[:2], R[name], rtol=1e-9)
    table = study.classification_table()
    np.testing.assert_allclose(table[["predicted_0", "predicted_1"]], R["table"])
    np.testing.assert_allclose(study.gains()["hits"], R["table"][1][::-1])
    assert table["n"].sum() == study.gains()["n"].sum() == data["HI_CHOL"].count()


def test_a_forest_is_not_flattered_by_its_own_cases():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(600, 3))).add_prefix("x").assign(y=rng.random(600) < 0.5)
    study = st.analyze(data, target="y", model="forest", n_estimators=40, alpha=None)
    assert study.risk()["risk"] == pytest.approx(1 - study.out_of_bag()["score"])
    assert study.gains(by="percentile", step=50)["gain"][0] < 0.6
    assert study.gains(by="percentile", step=50, data=data)["gain"][0] > 0.9
    with pytest.raises(st.InputError, match="by='percentile'"):
        study.gains()


def test_mistakes_are_named(study):
    with pytest.raises(st.InputError, match="no class 'Yes'"):
        study.gains("Yes")
    with pytest.raises(st.InputError, match="count"):
        study.risk(study.data.drop(columns="count"))
    with pytest.raises(st.InputError, match="Code it as"):
        study.risk(study.data.assign(y=1))


def test_the_command_prints_gains(capsys):
    command = ["fit", str(ROOT / "data/titanic.csv"), "--target", "survived", "--max-depth", "1"]
    assert main([*command, "--gains", "yes"]) == 0
    printed = capsys.readouterr().out.partition("Gains for yes")[2]
    assert "72.7%" in printed and "Risk: 0.22" in printed
