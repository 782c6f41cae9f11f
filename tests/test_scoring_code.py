"""Exported code is run, and must put every row where `apply` does."""

import os
import shutil
import sqlite3
import subprocess

import duckdb
import numpy as np
import pandas as pd
import pyreadstat
import pytest

import stattrees as st

pytestmark = pytest.mark.filterwarnings("ignore::stattrees.DataWarning")
HOSTILE = ["<script>", "O'Brien", "=1+1", "$5 to $10", 'say "no"', "back\\slash", "&amp; %x"]
NAMES = {"level": 'O\'Brien "x"; --', "x": "$5 to <b>"}


def table(n, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    X = pd.DataFrame(
        {
            "x": x,
            "near": (x + rng.normal(size=n) / 2).round(1).astype(np.float32),
            "level": rng.choice(HOSTILE, n),
            "side": np.where(x + rng.normal(size=n) > 0, "up", "down"),
            "grade": pd.Categorical.from_codes(
                rng.integers(0, 3, n), ["lo", "mid", "hi"], ordered=True
            ),
            "flag": pd.array(rng.random(n) < 0.4, "boolean"),
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 90, n), "D"),
        }
    )
    y = 2 * x + X["near"] + 2 * X["level"].isin(HOSTILE[::2]) + X["grade"].cat.codes
    y += 2.0 * X["flag"].to_numpy(bool) + 2 * (X["day"] > "2021-02-10") + rng.normal(size=n)
    return X.mask(rng.random(X.shape) < 0.15), y.to_numpy()


def awkward_rows(tree, names):
    """New rows with unseen levels, and with values on and beside every cut."""
    X = table(1500, seed=1)[0].astype({"grade": object, "near": float}).rename(columns=names)
    X["near"] = X["near"].round(1)
    X.loc[::17, names.get("level", "level")], X.loc[::19, "grade"] = "new", "unheard of"
    nodes = tree.tree_.nodes
    cuts = nodes["upper"][1:][nodes["predictor"][tree.tree_.parent[1:]] == 0]
    cuts = cuts[np.isfinite(cuts)]
    X.iloc[:1000, 0] = np.resize(np.append(cuts, np.nextafter(cuts, np.inf)), 1000)
    return X


def fit(kind, names):
    X, y = table(1200, seed=0)
    X, label = X.rename(columns=names), np.where(y > 3, "O'Brien", "=1+1")
    return {
        "chaid": lambda: st.CHAIDClassifier().fit(X, label),
        "binary": lambda: st.CHAIDRegressor(split="binary").fit(X, y),
        "survival": lambda: st.SurvivalTree().fit(X, st.surv(np.exp(-y / 3), y > -2)),
        "surrogates": lambda: st.CARTRegressor(max_depth=5, ccp_alpha=0).fit(X, y),
        "deep": lambda: st.CARTRegressor(ccp_alpha=0, min_samples_leaf=2, max_surrogates=2).fit(
            X, y
        ),
        "imputed": lambda: st.CARTRegressor(max_depth=5, ccp_alpha=0, missing="impute").fit(X, y),
    }[kind]()


@pytest.fixture(
    scope="module", params=["chaid", "binary", "survival", "surrogates", "deep", "imputed"]
)
def case(request):
    tree = fit(request.param, NAMES)
    X = awkward_rows(tree, NAMES)
    assert len(set(tree.apply(X)) - set(tree.leaves()["node"])) > 0  # some rows get stuck
    return tree, X


def check(tree, X, nodes, predictions):
    np.testing.assert_array_equal(nodes, tree.apply(X))
    expected = tree.predict(X).tolist()
    assert list(predictions) == (expected if hasattr(tree, "classes_") else pytest.approx(expected))


def test_sqlite(case):
    tree, X = case
    with sqlite3.connect(":memory:") as database:
        X.to_sql('my "table"', database, index_label="row")
        found = pd.read_sql(tree.to_sql("sqlite", 'my "table"', keep="row"), database)
    assert found["row"].tolist() == list(range(len(X)))
    check(tree, X, found["node"], found["prediction"])


def test_duckdb(case):
    tree, X = case
    database = duckdb.connect()
    database.register("data", X.reset_index())
    found = database.sql(tree.to_sql("duckdb", keep="index")).df().sort_values("index")
    check(tree, X, found["node"], found["prediction"])


def test_python(case):
    tree, X = case
    exec(tree.to_python(), code := {})
    rows = X.to_dict("records")
    check(tree, X, [code["node"](row) for row in rows], [code["predict"](row) for row in rows])


def test_sqlite_does_not_take_a_missing_column_for_text(case):
    with sqlite3.connect(":memory:") as database, pytest.raises(sqlite3.Error, match="no such col"):
        database.execute("CREATE TABLE data (other)")
        database.execute(case[0].to_sql())


def run_in_pspp(syntax, data, folder):
    if not shutil.which("pspp") and not os.environ.get("CI"):
        pytest.skip("PSPP is not installed")
    job = f"GET FILE='{data}'.\n{syntax}SAVE OUTFILE='{folder / 'out.sav'}'.\n"
    (folder / "job.sps").write_text(job)
    subprocess.run(["pspp", folder / "job.sps"], check=True, capture_output=True)
    return pyreadstat.read_sav(folder / "out.sav")[0]


@pytest.mark.parametrize("kind", ["chaid", "surrogates"])
def test_spss_syntax(kind, tmp_path):
    tree = fit(kind, {})
    X = awkward_rows(tree, {})
    stored = X.astype({"flag": float}).fillna({"level": "", "side": "", "grade": ""})
    pyreadstat.write_sav(stored, tmp_path / "in.sav")
    found = run_in_pspp(tree.to_spss(), tmp_path / "in.sav", tmp_path)
    check(tree, X, found["node"], found["prediction"])


def test_labelled_columns_are_scored_by_their_codes(tmp_path):
    rng = np.random.default_rng(0)
    codes = pd.DataFrame(
        {"q": rng.choice([1.0, 2, 3, 9], 600), "pay": rng.choice([10.0, 20, 30, 999], 600)}
    )
    codes["y"] = codes["q"] % 9 + codes["pay"] % 999 / 10 + rng.normal(size=600) / 3
    pyreadstat.write_sav(
        codes,
        path := tmp_path / "in.sav",
        variable_value_labels={"q": {1: "No", 2: "Maybe", 3: "Yes", 9: "Don't know"}},
        missing_ranges={"q": [9], "pay": [{"lo": 900, "hi": 999}]},
        variable_measure={"q": "ordinal", "pay": "scale", "y": "scale"},
    )
    study = st.analyze(path, target="y")
    tree, expected = study.model, study.model.apply(study.data)
    with sqlite3.connect(":memory:") as database:
        codes.to_sql("data", database)
        study.data.astype({"q": str}).to_sql("labels", database)
        assert pd.read_sql(tree.to_sql(), database)["node"].tolist() == expected.tolist()
        by_label = pd.read_sql(tree.to_sql(table="labels", codes=False), database)
        assert by_label["node"].tolist() == expected.tolist()
    assert run_in_pspp(tree.to_spss(), path, tmp_path)["node"].tolist() == expected.tolist()


def test_sas_and_dot_quote_what_users_wrote():
    X = pd.DataFrame({"it's": ["O'Brien", 'a "b"\\'] * 40})
    tree = st.CHAIDClassifier().fit(X, ["&x", "no"] * 40)
    assert "'it''s'n IN ('O''Brien')" in tree.to_sas() and "prediction = '&x';" in tree.to_sas()
    assert '\\"b\\"' in tree.to_dot() and "&amp;x" in tree.to_dot()
    with pytest.raises(st.InputError, match="not a name that SPSS allows"):
        tree.to_spss()
