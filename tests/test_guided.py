"""The analyst's hand: forced splits, symmetric trees and collapsed nodes."""

import numpy as np
import pandas as pd
import pytest
from examples import ESTIMATORS, SEARCHES, assert_same_tree, outcome_for, patients

import stattrees as st
from stattrees import Split

every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)
X, Y = patients(st.CHAIDClassifier)


def forced(force, **settings):
    return st.CHAIDClassifier(force=force, **{"max_depth": 0} | settings).fit(X, Y)


@every_estimator
@pytest.mark.parametrize("split", SEARCHES)
def test_a_column_forces_the_first_split_however_weak(estimator, split):
    X, y = patients(estimator)
    model = estimator(split=split, force="noise").fit(X, y)
    nodes, candidates = model.nodes(), model.candidates().set_index("predictor")
    assert (nodes.predictor[0], nodes.decided_by[0]) == ("noise", "forced")
    assert nodes.p_adjusted[0] == candidates.p_adjusted["noise"] > 0.05
    assert "sex" in nodes.predictor[1:].tolist()
    assert "forced" not in nodes.decided_by[1:].tolist()


def test_paths_wildcards_and_leaves():
    nodes = forced({(): "sex", ("m",): "site"}).nodes()
    assert nodes.predictor[:3].fillna("").tolist() == ["sex", "", "site"]
    nodes = forced({(): "sex", (...,): "age", ("m",): "site"}).nodes()
    assert nodes.predictor[:3].tolist() == ["sex", "age", "site"]
    nodes = forced({(): "sex", ("f",): None}, max_depth=None).nodes()
    assert "by hand" in nodes.stop_reason[1]
    assert pd.notna(nodes.predictor[2])
    force = {(): Split("age", at=50), (60,): "sex", (None,): None, (..., "f"): Split("noise", at=0)}
    assert "age > 50 and sex = f and noise > 0" in forced(force).leaves().rule.tolist()


@pytest.mark.parametrize(
    "split, rules",
    [
        (Split("age", at=40), ["age <= 40", "age > 40", "age is missing"]),
        (Split("age", at=40.25, missing="below"), ["age <= 40.25 or missing", "age > 40.25"]),
        (
            Split("age", at=[60, 30], missing="above"),
            ["age <= 30", "30 < age <= 60", "age > 60 or missing"],
        ),
        (
            Split("stage", at="mid", missing="above"),
            ["stage in {low, mid}", "stage in {high, extreme} or missing"],
        ),
        (Split("site", groups=[["d", "b"]]), ["site in {b, d}", "site in {a, c, e}"]),
        (Split("site", groups=["e", ["a", "b", "c", "d"]]), ["site = e", "site in {a, b, c, d}"]),
    ],
)
@every_estimator
@pytest.mark.parametrize("search", ["multiway", "binary"])
def test_a_given_split(estimator, search, split, rules):
    X, y = patients(estimator)
    model = estimator(split=search, force=split, max_depth=1).fit(X, y)
    assert model.leaves().rule.tolist() == rules
    assert model.leaves().n.tolist() == np.bincount(model.apply(X))[1:].tolist()


def test_a_given_cut_is_exact_and_unadjusted():
    model = forced(Split("age", at=41, missing="above"))
    assert np.array_equal(model.apply(X) == 1, X.age <= 41)
    assert model.nodes().p_adjusted[0] == model.nodes().p_raw[0]
    assert "adjusted p" not in str(model)


def test_dates_can_be_cut():
    dates = pd.DataFrame({"seen": pd.date_range("2020-01-01", periods=len(Y))})
    model = st.CHAIDClassifier(force=Split("seen", at="2020-01-31"), max_depth=1).fit(dates, Y)
    assert model.leaves()[["rule", "n"]].loc[0].tolist() == ["seen <= 2020-01-31", 31]


@every_estimator
def test_a_given_split_of_a_pure_node_shows_no_evidence(estimator):
    male = (X.sex == "m").to_numpy()
    y = st.surv(np.ones(len(X)), male) if estimator is st.SurvivalTree else 1.0 * male
    model = estimator(force={(): "sex", (...,): Split("noise", at=0)}).fit(X, y)
    assert model.nodes().p_raw[1:3].tolist() == [1, 1]
    assert "nan" not in str(model)


@pytest.mark.parametrize("wish", ["age", Split("age", at=[30, 40], missing="above")])
def test_a_wildcard_passes_over_nodes_that_cannot_obey(wish):
    nodes = forced({(): Split("age", at=70), (...,): wish}).nodes()
    assert nodes.predictor[1] == "age"
    assert nodes.stop_reason[3] == "the forced predictor cannot split here"


@pytest.mark.parametrize(
    "force, message",
    [
        ("agee", "Did you mean 'age'"),
        (["sex", "age"], "force"),
        ({(): ["sex", "age"]}, "force"),
        ({"f": "age"}, "paths"),
        ({(): "sex", ("x",): "age"}, "no level 'x'"),
        ({("f",): "age"}, "leads to no node"),
        ({(): "sex", (None,): "age"}, "leads to no node"),
        ({(): "sex", ("f",): "sex"}, "cannot be forced"),
        ({(): Split("age", at=50), (30,): "sex", (40,): "site"}, "same node"),
        (Split("age"), "at="),
        (Split("age", at=[]), "cuts"),
        (Split("age", at="old"), "'old'"),
        (Split("age", at=np.nan), "finite"),
        (Split("age", at=200), "without cases"),
        (Split("age", at=50, missing="left"), "missing"),
        (Split("age", at=np.arange(25, 70)), "at most 32"),
        (Split("site", at="b"), "groups="),
        (Split("site", groups=3), "groups="),
        (Split("site", groups=[["a"], ["a", "b"]]), "twice"),
        (Split("site", groups=[["a"], ["q"]]), "no level 'q'"),
        (Split("site", groups=[["a", None], ["b"]], missing="above"), "twice"),
        (Split("site", groups=[list("abcde")]), "without cases"),
        (Split("site", groups=[["a"], list("bcde"), []]), "without cases"),
    ],
)
def test_orders_that_cannot_be_obeyed(force, message):
    with pytest.raises(st.InputError, match=message):
        forced(force)


def test_missing_values_in_given_groups():
    gaps = X.assign(site=X.site.mask(X.site == "e"))
    for groups, rules in [
        ([["a", None]], ["site = a or missing", "site in {b, c, d}"]),
        ([None, "a"], ["site is missing", "site = a", "site in {b, c, d}"]),
        ([["a"]], ["site = a", "site in {b, c, d}", "site is missing"]),
    ]:
        model = st.CHAIDClassifier(force=Split("site", groups=groups), max_depth=1).fit(gaps, Y)
        assert model.leaves().rule.tolist() == rules


@every_estimator
@pytest.mark.parametrize("split", SEARCHES)
def test_symmetric_levels_share_a_predictor(estimator, split):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 2, (2000, 3)), columns=list("abc"))
    effect = np.where(X.a, 1.5 * X.b, 0.7 * X.c) + 0.3 * X.a
    y = outcome_for(estimator, effect.to_numpy(), rng)
    settings = {"split": split, "force": "a", "max_depth": 2}
    assert estimator(**settings).fit(X, y).nodes().predictor[1:3].tolist() == ["c", "b"]
    nodes = estimator(symmetric=np.True_, **settings).fit(X, y).nodes()
    assert "shared predictor" in nodes.stop_reason[1]
    assert nodes.predictor[2] == "b"

    nodes = estimator(split=split, symmetric=True).fit(*patients(estimator, 2000)).nodes()
    assert nodes.depth.max() >= 3
    assert nodes.groupby("depth").predictor.nunique().max() == 1
    assert nodes.p_adjusted.max() <= 0.05


@every_estimator
def test_collapsing_equals_never_splitting(estimator):
    X, y = patients(estimator, 1000)
    model = estimator().fit(X, y)
    before = str(model)
    smaller, never = model.collapse(1), estimator(force={("f",): None}).fit(X, y)
    assert len(smaller.nodes()) < len(model.nodes())
    assert_same_tree(smaller, never)
    pd.testing.assert_frame_equal(smaller.leaves(), never.leaves())
    pd.testing.assert_frame_equal(smaller.candidates(3), never.candidates(3))
    assert np.array_equal(smaller.apply(X), never.apply(X))
    assert str(model) == before
    assert_same_tree(model.collapse(model.leaves().node[0]), model)
    assert_same_tree(model.collapse(2, 1, 3), smaller.collapse(2))


@pytest.mark.parametrize("node", [-1, 99, "1", 1.5, True])
def test_a_node_that_is_not_there(node):
    model = forced("sex")
    for method in (model.collapse, model.candidates):
        with pytest.raises(st.InputError, match="from 0 to 2"):
            method(node)
