"""What a fitted tree reports: tables, rules, the printout, and errors in its settings."""

import doctest
import importlib
import math
import pkgutil
import re

import numpy as np
import pandas as pd
import pytest
from examples import ESTIMATORS, ROOT, SEARCHES, from_table, patients

import stattrees as st
from stattrees.output.numbers import p_text

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)


def rows_meeting(rule, X):
    """Read a rule as a person would."""
    rows = pd.Series(True, X.index)
    for words in rule.split(" and ") if rule != "all cases" else []:
        words = words.strip("()")
        name = next(word for word in words.split() if word in X)
        column, valid = X[name], words.removesuffix(" or missing")
        if valid.endswith("missing"):
            meets = column.notna() if " not " in valid else column.isna()
        elif "<" in valid or ">" in valid:
            meets = X.eval(valid)
        elif " from " in valid:
            meets = column.between(*valid.split()[2::2])
        else:
            meets = column.isin(valid.split(" ", 2)[2].strip("{}").split(", "))
        rows &= meets | (column.isna() & (valid != words))
    return rows.to_numpy()


@every_estimator
@pytest.mark.parametrize("split", SEARCHES)
def test_rules_routing_and_sizes_agree(estimator, split):
    X, y = patients(estimator, 700)
    model = estimator(split=split, adjust="none", alpha=0.3).fit(X, y)
    nodes, leaves, ends = model.nodes(), model.leaves(), model.apply(X)
    assert nodes.depth.max() >= 4
    for node in nodes.itertuples():
        assert rows_meeting(node.rule, X).sum() == node.n
        assert all(node.rule.replace("(", "").split().count(name) <= 1 for name in X)
    for leaf in leaves.itertuples():
        assert np.array_equal(rows_meeting(leaf.rule, X), ends == leaf.node)

    is_leaf = nodes.node.isin(leaves.node)
    assert nodes.node.tolist() == list(range(len(nodes)))
    assert nodes.parent[1:].is_monotonic_increasing
    assert nodes.groupby("parent").n.sum().tolist() == nodes.n[~is_leaf].tolist()
    assert nodes.predictor.isna().equals(is_leaf)
    assert nodes.stop_reason.notna().equals(is_leaf)
    assert leaves.n.min() >= 15
    assert nodes.p_adjusted.max() <= 0.3


@every_estimator
@pytest.mark.parametrize("split", SEARCHES)
def test_the_first_candidate_is_the_split_made(estimator, split):
    model = estimator(split=split, max_depth=2).fit(*patients(estimator))
    nodes = model.nodes()
    for node in nodes[nodes.predictor.notna()].itertuples():
        candidates = model.candidates(node.node)
        best = candidates.loc[0]
        assert len(candidates) == 5
        assert candidates.log_p_adjusted.is_monotonic_increasing
        assert (best.predictor, best.p_adjusted) == (node.predictor, node.p_adjusted)
        assert best.n_groups == (nodes.parent == node.node).sum()
    assert model.candidates(0).groups[0] == "sex = f | sex = m"
    untried = model.candidates(len(nodes) - 1)
    assert untried.empty
    assert untried.columns.equals(candidates.columns)


def test_conditions_on_one_predictor_become_one():
    X, y = patients(st.CHAIDClassifier)
    force = {(): st.Split("age", at=40, missing="above"), (50,): st.Split("age", at=60)}
    rules = st.CHAIDClassifier(force=force, max_depth=0).fit(X, y).leaves().rule
    assert rules.tolist() == ["age <= 40", "40 < age <= 60", "age > 60", "age is missing"]


def test_a_level_called_missing_is_told_from_missing_values():
    X = pd.DataFrame({"x": np.repeat(["missing", "a or b", "", None], 30)})
    rules = st.CHAIDClassifier().fit(X, np.arange(120) // 30).leaves().rule
    assert rules.tolist() == ['x = ""', 'x = "a or b"', 'x = "missing"', "x is missing"]


def test_class_names_cannot_overwrite_each_others_columns():
    X, y = from_table([[30, 10, 0], [0, 15, 25]])
    labels = np.array(["medium", "medium_high", "medium_low"])
    leaves = st.CHAIDClassifier().fit(X, labels[y]).leaves()
    plain = st.CHAIDClassifier().fit(X, y).leaves()
    assert np.array_equal(leaves.filter(like="share"), plain.filter(like="share"))


def test_costs_change_predictions_only():
    X, y = from_table([[70, 30], [95, 5]])
    table = pd.DataFrame([[1, 0], [0, 4]], index=[0, 1], columns=[1, 0])
    plain = st.CHAIDClassifier().fit(X, y)
    assert plain.leaves().predicted.tolist() == [0, 0]
    for costs in ({(1, 0): 4}, [[0, 1], [4, 0]], table):
        model = st.CHAIDClassifier(costs=costs).fit(X, y)
        assert model.leaves().predicted.tolist() == [1, 0]
        assert np.array_equal(model.predict_proba(X), plain.predict_proba(X))


@pytest.mark.parametrize(
    "name, value",
    [
        *[("alpha", value) for value in (0, 5, "0.05", np.nan, None)],
        ("alpha_merge", -1),
        ("alpha_resplit", 0.5),
        ("split", "twoway"),
        ("adjust", None),
        ("test", "f"),
        ("max_depth", -1),
        ("max_depth", 2.5),
        ("min_samples_leaf", 0),
        ("min_samples_split", "many"),
        ("n_bins", 1),
        ("symmetric", "yes"),
        ("scales", {"y": "nominal"}),
        *[("costs", value) for value in ({(0, 2): 1}, {(0, 1): -1}, {(0, 1): "high"}, [1, 2])],
        ("costs", [[0, 1], [2]]),
        ("costs", [[0, "a"], [1, 0]]),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(st.InputError, match=name):
        st.CHAIDClassifier(**{name: value}).fit(*from_table([[70, 30], [95, 5]]))


@pytest.mark.parametrize(
    "options",
    [{"times": value} for value in ([-1], "soon", [np.nan], [np.inf], pd.Timedelta(days=3))]
    + [{"times": np.array([3], "m8[D]").astype("m8[s]")}]
    + [{"horizon": value} for value in (-1, np.nan, np.inf, "5", [1, 2])],
)
def test_bad_times_are_named(options):
    model = st.SurvivalTree().fit(*patients(st.SurvivalTree))
    with pytest.raises(st.InputError, match=next(iter(options))):
        model.leaves(**options)


def test_times_beyond_follow_up_are_flagged():
    X = pd.DataFrame({"x": np.repeat(["short", "long"], 40)})
    y = st.surv(np.r_[1:41, 61:101], np.arange(80) != 39)
    leaves = st.SurvivalTree().fit(X, y).leaves(times=[40, 200]).set_index("rule")
    assert leaves.beyond_follow_up_200.to_dict() == {"x = long": False, "x = short": True}
    assert not leaves.beyond_follow_up_40.any()
    assert leaves.horizon.tolist() == [40, 40]


@pytest.mark.parametrize(
    "log_p, text",
    [
        (0.0, "= 1.0"),
        (math.log(0.0312), "= 0.031"),
        (math.log(0.0504), "= 0.0504"),
        (math.log(0.04999), "= 0.04999"),
        (math.log(9.99e-7), "= 1.0e-6"),
        (-1004.0, "= 9.3e-437"),
        (-math.inf, "< 1e-300"),
    ],
)
def test_p_values_in_print(log_p, text):
    assert p_text(log_p) == text


@every_estimator
def test_the_printout_shows_every_node(estimator):
    model = estimator().fit(*patients(estimator, 2000))
    text = str(model)
    assert text.isascii()
    assert text.startswith(f"{estimator.__name__} for ")
    for node in model.nodes().itertuples():
        row, note = re.search(rf"\[{node.node}\] (.*)\n(.*)", text).groups()
        assert f" {node.n:,} " in row
        assert (node.stop_reason if pd.isna(node.predictor) else node.predictor) in note


@pytest.mark.parametrize(
    "centres, spreads",
    [
        ([0, 1e-9], [1e-10] * 2),
        ([1, 1 + 1e-9], [1e-10] * 2),
        ([1e8, 1e8 + 1], [0.1] * 2),
        ([1e20, 2e20], [1e19] * 2),
        ([0.003, 5e4], [0.001, 1e4]),
    ],
)
def test_printed_means_are_as_precise_as_their_intervals(centres, spreads):
    x = np.repeat([0, 1], 50)
    y = np.random.default_rng(0).normal(np.take(centres, x), np.take(spreads, x))
    model = st.CHAIDRegressor().fit(x[:, None], y)
    printed = re.findall(r"(\S+) \((\S+) to (\S+)\)", str(model).replace(",", ""))[1:]
    exact = model.leaves()[["mean", "mean_low", "mean_high"]].to_numpy()
    error = np.abs(np.array(printed, float) - exact).max(axis=1)
    assert (error < 0.06 * (exact[:, 1:].max(axis=1) - exact[:, 0])).all()


def test_long_cuts_are_rounded_in_print_only():
    X, y = from_table([[40, 5], [5, 40]])
    for x, printed in [(math.pi, "3.14159"), (1e8 + math.pi, "100000003.14")]:
        model = st.CHAIDClassifier().fit(X.assign(x=np.where(X.x == "level 0", x, 2 * x)), y)
        assert f"x <= {printed} " in str(model)
        assert "rounded" in str(model)
        assert float(model.leaves().rule[0].split()[-1]) == x


def test_a_rare_class_is_not_printed_as_absent():
    assert "0.020% (0.0035% to 0.1%)" in str(
        st.CHAIDClassifier().fit(*from_table([[2500, 1], [2499, 0]]))
    )


def test_long_and_broken_labels_keep_the_table_in_shape():
    question = "How satisfied were you with the way your most recent\ncomplaint was handled? " * 2
    answers = ["Very satisfied indeed, and I would say so\nto anyone who asked me", "No\x1b[2J"]
    X, y = from_table([[40, 5], [5, 40]])
    X = pd.DataFrame({question: np.where(X.x == "level 0", *answers)})
    text = str(st.CHAIDClassifier().fit(X, pd.Series(np.take(answers, y), name=question)))
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 120
    body = text[text.index("[0]") :].split("\n\n")[0].splitlines()[1:]
    assert all(line[0] in "|+ " for line in body)


def test_docstring_examples(monkeypatch):
    monkeypatch.chdir(ROOT)
    names = [module.name for module in pkgutil.walk_packages(st.__path__, "stattrees.")]
    modules = [importlib.import_module(name) for name in names if "__main__" not in name]
    failed, attempted = np.sum([tuple(doctest.testmod(module)) for module in modules], axis=0)
    assert attempted > 10
    assert not failed
