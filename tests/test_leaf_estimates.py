"""Hazard ratios, risk groups, held-out and corrected estimates, and pruning."""

import json

import numpy as np
import pandas as pd
import pytest
from examples import DATA, ROOT
from lifelines import CoxPHFitter
from lifelines.statistics import logrank_test, multivariate_logrank_test
from validation import coverage

import stattrees as st

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
COXPH = json.loads((ROOT / "tests/reference/leaf_hazards.json").read_text())
SURVIVAL = {"time": "time", "event": "cens"}
LOOSE = {"adjust": "none", "alpha": 0.5, "max_depth": 3}
ENDS = ("", "_low", "_high")


@pytest.fixture(scope="module")
def gbsg2():
    return pd.read_csv(DATA / "gbsg2.csv")


@pytest.fixture(scope="module")
def study(gbsg2):
    return st.analyze(gbsg2, **SURVIVAL)


def by_leaf(data, **roles):
    """A tree with a leaf for each value of the column "leaf"."""
    split = st.Split("leaf", groups=[[value] for value in sorted(set(data["leaf"]))])
    settings = {"scales": {"leaf": "nominal"}, "force": {(): split}, "max_depth": 1}
    return st.analyze(data, time="time", event="status", predictors=["leaf"], **roles, **settings)


@pytest.mark.parametrize(
    ("case", "roles"),
    [
        ("tied", {"censored": [0, 2]}),
        ("tied", {"censored": 0, "competing": 2}),
        ("entry", {"censored": [0, 2], "entry": "entry"}),
        ("counts", {"censored": [0, 2], "freq_weight": "count"}),
    ],
)
def test_hazard_ratios_are_those_of_coxph(case, roles):
    leaves = by_leaf(pd.DataFrame(COXPH["data"]), event_value=1, **roles).leaves(reference=1)
    name = "cause_specific_hazard_ratio" if "competing" in roles else "hazard_ratio"
    ratios = leaves[[name + end for end in ENDS]].to_numpy()
    np.testing.assert_allclose(ratios[1:], COXPH[case], rtol=1e-7)
    np.testing.assert_array_equal(ratios[0], [1, np.nan, np.nan])


def test_the_default_reference_has_the_lowest_hazard(gbsg2, study):
    leaves = study.leaves().set_index("node")
    assert leaves["hazard_ratio"].min() == 1
    assert set(leaves["basis"]) == {"exploratory"}
    dummies = pd.get_dummies(study.model.apply(gbsg2)).drop(columns=leaves["reference"].iloc[0])
    table = dummies.rename(columns=str).join(gbsg2[["time", "cens"]])
    cox = CoxPHFitter().fit(table, "time", "cens", fit_options={"precision": 1e-10})
    np.testing.assert_allclose(leaves["hazard_ratio"][dummies.columns], cox.hazard_ratios_, 1e-4)


def test_leaves_without_a_finite_ratio_leave_the_others_alone():
    data = pd.DataFrame(COXPH["data"]).assign(status=lambda own: own.status == 1)
    no_events = pd.DataFrame({"leaf": 5, "time": range(1, 9), "status": False})
    all_first = pd.DataFrame({"leaf": 6, "time": [0.1, 0.2], "status": True})
    study = by_leaf(pd.concat([data, no_events, all_first], ignore_index=True))
    ratios = study.leaves(reference=1)["hazard_ratio"]
    np.testing.assert_allclose(ratios[1:5], np.array(COXPH["tied"])[:, 0], rtol=1e-7)
    assert ratios[5:].isna().all()
    assert study.leaves()["reference"][0] == 3
    for reference, message in [(6, "no events"), (0, "the leaves are"), (99, "no node")]:
        with pytest.raises(st.InputError, match=message):
            study.leaves(reference)


def test_risk_groups_are_ordered_and_tested_by_log_rank(gbsg2, study):
    groups = study.risk_groups(3, times=[730])
    table, group = groups.table, groups.assign(gbsg2).to_numpy(int)
    assert sorted(sum(table["leaves"], ())) == study.leaves()["node"].tolist()
    assert np.bincount(group)[1:].tolist() == table["n"].tolist()
    assert table["hazard_ratio"].is_monotonic_increasing
    assert table["survival_730"].is_monotonic_decreasing
    for k in (1, 2):
        low, high = gbsg2[group == k], gbsg2[group == k + 1]
        expected = logrank_test(low.time, high.time, low.cens, high.cens).p_value
        assert table["p_previous"][k] == pytest.approx(expected)
    assert "exploratory" in repr(groups)
    assert study.risk_groups(1).table["n"].tolist() == [686]


def test_leaves_with_the_same_hazard_share_a_group():
    rng = np.random.default_rng(0)
    leaf = np.arange(1200) % 4
    data = pd.DataFrame({"leaf": leaf, "time": rng.exponential(1 + 2 * (leaf % 2)), "status": 1})
    assert by_leaf(data).risk_groups(alpha=0.01).table["leaves"].tolist() == [(2, 4), (1, 3)]


def test_held_out_estimates_use_only_the_held_out_cases(gbsg2):
    result = st.analyze(gbsg2, target="age", exclude=["time", "cens"]).honest(0.4)
    held, leaves = gbsg2[result.counts == 1], result.leaves()
    assert len(held) == leaves["n"].sum() == 274
    np.testing.assert_allclose(leaves["mean"], held.age.groupby(result.grown.apply(held)).mean())
    regrown = st.analyze(gbsg2[result.counts == 0], target="age", exclude=["time", "cens"])
    pd.testing.assert_frame_equal(result.nodes(), regrown.nodes())
    assert set(leaves["basis"]) == {"held-out"}
    assert "274 held-out cases" in repr(result)
    assert "exploratory" not in repr(result)
    assert "exploratory" in repr(regrown)


@pytest.mark.parametrize(
    "roles",
    [
        SURVIVAL,
        SURVIVAL | {"treatment": "horTh"} | LOOSE,
        {"target": "tgrade"},
        {"target": "age", "model": "cart", "ccp_alpha": 0},
    ],
)
def test_every_kind_of_tree_can_be_held_out(gbsg2, roles):
    result = st.analyze(gbsg2, **roles).honest()
    leaves = result.leaves()
    assert leaves["n"].sum() == 343
    assert leaves["n"].min() > 0
    assert "held-out" in repr(result)


def test_held_out_intervals_cover_where_in_sample_ones_do_not():
    n_leaves, held_out, in_sample = coverage("mean difference", 60)
    assert abs(held_out - 0.95) < 3 * np.sqrt(0.95 * 0.05 / n_leaves)
    assert in_sample < held_out


def test_correction_shrinks_noise_and_spares_a_strong_effect(study):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 5)), columns=list("abcde")).assign(g=np.arange(500) % 2)
    noise = X.assign(y=rng.normal(size=500))
    shrunk = st.analyze(noise, target="y", **LOOSE).corrected_leaves(30)
    assert shrunk["mean_corrected"].std() < 0.6 * shrunk["mean"].std()
    strong = st.analyze(noise.assign(y=noise.y + 3 * X.g), target="y", max_depth=1)
    assert strong.corrected_leaves(30)["shrinkage"][0] > 0.97
    table = study.corrected_leaves(10).query("node != reference")
    assert (table["hazard_ratio_corrected"].between(1, table["hazard_ratio"], "neither")).all()


def test_a_test_sample_measures_the_splits_by_log_rank(gbsg2):
    train, test = gbsg2[::2], gbsg2[1::2]
    full = st.analyze(train, **SURVIVAL, **LOOSE)
    pruned, nodes = full.prune(data=test), full.nodes()
    expected = 0.0
    for node in nodes.dropna(subset="predictor")["node"]:
        children = nodes["node"][nodes["parent"].eq(node).fillna(False)]
        at, parent = full.model.apply(test), nodes["parent"].fillna(0).to_numpy(int)
        for _ in range(3):
            at = np.where(np.isin(at, children), at, parent[at])
        own = test[at > 0]
        expected += multivariate_logrank_test(own.time, at[at > 0], own.cens).test_statistic
    table = pruned.pruning
    assert table["test_statistic"][0] == pytest.approx(expected)
    assert table["statistic"][0] == pytest.approx(nodes["statistic"].sum())
    assert table["leaves"][table["penalized"].idxmax()] == len(pruned.leaves()) < len(full.leaves())
    assert full.pruning is None


def test_bootstrap_pruning_keeps_only_the_real_split():
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(400, 4)), columns=list("abcd")).assign(g=np.arange(400) % 2)
    full = st.analyze(X.assign(time=rng.exponential(1 + 2 * X.g), cens=1), **SURVIVAL, **LOOSE)
    pruned = full.prune()
    assert len(full.leaves()) > 4
    assert pruned.nodes()["predictor"].dropna().tolist() == ["g"]
    assert "Pruned from" in repr(pruned)
    # Resampling prunes each of its trees too.
    assert pruned.stability(3).sizes["leaves"].max() < full.stability(3).sizes["leaves"].min()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda study: study.honest(1), "without cases"),
        (lambda study: study.prune(-1), "penalty"),
        (lambda study: study.risk_groups(99), "n_groups"),
        (lambda study: study.risk_groups(2, alpha=0.1), "not both"),
        (lambda study: study.prune(data=study.data.drop(columns="pnodes")), "pnodes"),
    ],
)
def test_bad_settings_are_refused(study, call, message):
    with pytest.raises(st.InputError, match=message):
        call(study)
