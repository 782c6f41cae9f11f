"""CART against scikit-learn, rpart and slow versions."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from examples import ROOT, assert_same_tree, from_table, patients
from impurity import STUMPS, root_shares
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from slow_criteria import assert_best_scores, mixed

import stattrees as st
from stattrees.analysis.folds import Cases
from stattrees.growth.folding import folds_of_sample
from stattrees.inputs.binning import Binning
from stattrees.stats.deviance import exposures

pytestmark = pytest.mark.filterwarnings("ignore::stattrees.DataWarning")

RPART = json.loads((ROOT / "tests/reference/rpart.json").read_text())
# Each kind of CART, and the significance tree whose example data it takes.
TWINS = {
    st.CARTClassifier: st.CHAIDClassifier,
    st.CARTRegressor: st.CHAIDRegressor,
    st.CARTSurvivalTree: st.SurvivalTree,
}
MISSING = ["surrogate", "branch", "complete_cases", "complete_variables", "impute"]


def assert_same_groups(first, second):
    assert np.array_equal(pd.factorize(np.array(first))[0], pd.factorize(np.array(second))[0])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_equals_scikit_learn(criterion, weighted):
    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(2, 1500, 4)).astype(np.float32).astype(float)
    y = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X))
    weights = rng.uniform(0.2, 3, len(X)) if weighted else None
    sizes = {"max_depth": 5, "min_samples_leaf": 25}
    ours, theirs, method = st.CARTRegressor(**sizes), DecisionTreeRegressor(**sizes), "predict"
    if criterion != "squared_error":
        y, method = np.digitize(y, [-0.5, 0.7]), "predict_proba"
        ours = st.CARTClassifier(criterion=criterion, **sizes)
        theirs = DecisionTreeClassifier(criterion=criterion, random_state=0, **sizes)
    path, expected = (
        model.cost_complexity_pruning_path(X, y, sample_weight=weights) for model in (ours, theirs)
    )
    np.testing.assert_allclose(path.ccp_alphas, expected.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(path.impurities, expected.impurities)
    for alpha in [0.0, *(1.0001 * expected.ccp_alphas[[3, 10, -2, -1]])]:
        for model in (ours, theirs):
            model.set_params(ccp_alpha=alpha).fit(X, y, sample_weight=weights)
        assert len(ours.leaves()) == theirs.get_n_leaves()
        np.testing.assert_allclose(getattr(ours, method)(new), getattr(theirs, method)(new))


def rpart_problem(case):
    X = pd.DataFrame(RPART["gaps" if case["table"] == "gaps" else "full"])
    X = X[["f", "g", "h"]] if case["table"] == "categories" else X
    y, kind = np.array(RPART["outcomes"][case["outcome"]]), st.CARTClassifier
    if case["outcome"] == "number":
        kind = st.CARTRegressor
    if case["outcome"] == "time":
        y, kind = st.surv(y, RPART["outcomes"]["event"]), st.CARTSurvivalTree
    return kind(ccp_alpha=0, max_depth=3, min_samples_split=40, min_samples_leaf=15), X, y


def rpart_cases(*outcomes):
    cases = [case for case in RPART["cases"] if not outcomes or case["outcome"] in outcomes]
    return pytest.mark.parametrize("case", cases, ids=lambda c: f"{c['outcome']}-{c['table']}")


@rpart_cases()
def test_splits_and_surrogates_equal_rparts(case):
    model, X, y = rpart_problem(case)
    assert_same_groups(model.fit(X, y).apply(X), case["leaf"])
    splits = model.nodes().dropna(subset="predictor")
    assert len(splits) == len(case["splits"])
    for expected in case["splits"]:
        gain = splits["statistic"] * (splits["n"] if isinstance(model, st.CARTClassifier) else 1)
        (split,) = splits[np.isclose(gain, expected["improvement"], rtol=1e-8)].itertuples()
        assert (split.n, split.predictor) == (expected["n"], expected["predictor"])
        surrogates = model.surrogates(split.node)
        assert surrogates["predictor"].tolist() == expected["surrogates"]
        assert surrogates["agreement"].tolist() == pytest.approx(expected["agreement"])
        for rule, cut in zip(surrogates["first"], expected["cuts"], strict=True):
            assert cut is None or float(rule.split()[-1]) == pytest.approx(cut)


@rpart_cases()
def test_new_rows_with_gaps_go_where_rpart_sends_them(case):
    model, X, y = rpart_problem(case)
    new = pd.DataFrame(RPART["new"])
    nodes, tree = model.fit(X, y).apply(new), model.tree_
    # The programs differ on unseen levels, and on the larger branch where the two are close.
    compared = tree.is_leaf[nodes]
    for node in np.flatnonzero(~tree.is_leaf):
        sizes, branch = tree.nodes["n"][tree.children(node)], tree.nodes["missing_branch"][node]
        if sizes[0] == sizes[1] or branch == sizes.argmin():
            unplaced = new[model.nodes()["predictor"][node]].isna().to_numpy()
            compared &= ~(unplaced & np.isin(nodes, list(tree.depth_first(node))))
    assert compared.mean() > 0.5
    their_leaf = dict(zip(model.apply(X), case["leaf"], strict=True))
    assert [their_leaf[k] for k in nodes[compared]] == list(np.array(case["new_node"])[compared])


@rpart_cases("number", "time")
def test_complexity_values_equal_rparts(case):
    model, X, y = rpart_problem(case)
    path, unit = model.cost_complexity_pruning_path(X, y), case["root_risk"] / len(y)
    np.testing.assert_allclose(path.ccp_alphas[::-1] / unit, case["cp"], rtol=1e-7)
    np.testing.assert_allclose(path.impurities[::-1] / unit, case["risk"], rtol=1e-7)


def test_exposures_equal_rparts():
    time, event = (np.array(RPART["outcomes"][name], float) for name in ("time", "event"))
    order = np.argsort(time)
    found = exposures(time[order], event[order] > 0, np.ones(len(time)))
    np.testing.assert_allclose(found, np.array(RPART["exposure"])[order])


def test_events_at_time_zero_are_taken():
    X, y = patients(st.SurvivalTree)
    y["time"] -= 1
    tree = st.CARTSurvivalTree().fit(X, y)
    assert np.isfinite(tree.pruning_["error"]).all() and tree.score(X, y) > 0.65


def test_worked_entropy():
    """Humidity in Quinlan's weather data gains 0.152 bits."""
    tree = st.CARTClassifier(criterion="entropy", ccp_alpha=0).fit(*from_table([[3, 4], [6, 1]]))
    assert tree.nodes()["statistic"][0] == pytest.approx(0.152, abs=5e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("criterion", ["gini", "entropy", "twoing", "misclassification"])
def test_criteria_find_the_best_of_all_splits(criterion, n_classes):
    model = st.CARTClassifier(criterion=criterion, ccp_alpha=0)
    assert_best_scores(model, *mixed(n_classes=n_classes), criterion)


@pytest.mark.parametrize("kind", [st.CARTClassifier, st.CARTRegressor])
def test_cross_validation_equals_refitting_at_every_penalty(kind):
    X, y = patients(TWINS[kind], 200)
    model = kind(cv=3, min_samples_leaf=8).fit(X, y)
    sample, table = model._sample(X, y), model.pruning_
    folds = list(folds_of_sample(sample.codes(Binning(None)), sample.outcome, sample.counts, 3))
    assert (sum(folds) == 1).all()
    given = [(np.flatnonzero(fold == 0), np.flatnonzero(fold)) for fold in folds]
    pd.testing.assert_frame_equal(clone(model).set_params(cv=given).fit(X, y).pruning_, table)
    for row in table.itertuples():
        fixed, losses = clone(model).set_params(ccp_alpha=row.ccp_alpha), np.empty(len(y))
        for test in np.array(folds, bool):
            fixed.fit(X[~test], y[~test])
            if kind is st.CARTClassifier:
                losses[test] = 2 * (fixed.predict_proba(X[test])[:, 1] - y[test]) ** 2
            else:
                losses[test] = (fixed.predict(X[test]) - y[test]) ** 2
        assert (row.error, row.se) == pytest.approx((losses.mean(), losses.std() / len(y) ** 0.5))
        assert row.leaves == len(fixed.fit(X, y).leaves())
    best = table.loc[table["error"].idxmin()]
    assert len(model.leaves()) == table["leaves"][table["error"] <= best.error + best.se].min() > 1


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("kind", TWINS)
def test_noise_is_pruned_to_a_stump(kind, categorical):
    """The one-standard-error rule is no test, and now and then keeps a split of noise."""
    stumps = 0
    for seed in range(20):
        rng, (_, y) = np.random.default_rng(100 + seed), patients(TWINS[kind], 300, seed)
        X = rng.choice(list("abc"), (300, 3)) if categorical else rng.normal(size=(300, 3))
        stumps += len(kind().fit(pd.DataFrame(X), y).leaves()) == 1
    assert stumps >= 18


@pytest.mark.parametrize(
    ("table", "cv", "n_used"),
    [
        ([[30, 20], [20, 30]], None, 1),
        ([[30, 20], [20, 30]], 10, 10),
        ([[49, 1], [50, 0]], None, 10),
    ],
)
def test_a_large_sample_stops_early_unless_a_class_is_rare(table, cv, n_used):
    X, y = from_table(table)
    tree = st.CARTClassifier(cv=cv).fit(X, y, freq_weight=np.full(len(y), 1000))
    assert tree.folds_ == (n_used, 10)
    assert ("stopped after" in " ".join(str(tree).split())) == (n_used < 10)


@pytest.mark.parametrize("missing", MISSING)
@pytest.mark.parametrize("kind", TWINS)
def test_counts_equal_repeated_rows_in_any_order(kind, missing):
    X, y = patients(TWINS[kind], 200)
    rng = np.random.default_rng(0)
    counts = rng.integers(0, 4, len(y))
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    counted = kind(missing=missing).fit(X, y, freq_weight=counts)
    repeated = kind(missing=missing).fit(X.iloc[rows], y[rows])
    assert_same_tree(counted, repeated)
    pd.testing.assert_frame_equal(counted.pruning_, repeated.pruning_)
    assert np.array_equal(counted.apply(X), repeated.apply(X))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e8), (1e12, 0)])
def test_units_do_not_matter(scale, shift):
    X, y = patients(st.CHAIDRegressor)
    first, second = (st.CARTRegressor().fit(X, own) for own in (y, scale * y + shift))
    assert first.nodes()["rule"].tolist() == second.nodes()["rule"].tolist()


def test_units_of_time_and_of_weights_do_not_matter():
    X, y = patients(st.SurvivalTree)
    years = st.surv(y["time"] / 365.25, y["event"])
    assert_same_tree(st.CARTSurvivalTree().fit(X, y), st.CARTSurvivalTree().fit(X, years))
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    for kind, twin in TWINS.items():
        first, second = (kind().fit(*patients(twin), weights * scale) for scale in (1, 1e-4))
        assert first.nodes()["rule"].tolist() == second.nodes()["rule"].tolist()


@pytest.mark.parametrize("missing", ["surrogate", "branch", "complete_variables", "impute"])
@pytest.mark.parametrize("kind", TWINS)
def test_training_rows_are_predicted_in_the_leaves_that_count_them(kind, missing):
    X, y = patients(TWINS[kind])
    tree = pickle.loads(pickle.dumps(kind(missing=missing, ccp_alpha=0).fit(X, y)))
    leaves = tree.leaves()
    assert np.array_equal(np.bincount(tree.apply(X))[leaves["node"]], leaves["n"])


def test_missing_values_take_the_branch_that_suits_them():
    x = np.append(np.arange(30.0), [np.nan] * 5)
    tree = st.CARTRegressor(missing="branch").fit(pd.DataFrame({"x": x}), 1.0 * ~(x >= 10))
    assert tree.leaves()[["n", "mean"]].to_numpy().tolist() == [[15, 1], [20, 0]]


def test_simple_missing_choices_equal_preparing_the_data():
    X, y = patients(st.CHAIDRegressor)
    complete = X.notna().all(axis=1).to_numpy()
    filled = X.fillna({"age": X.age.mean(), "stage": X.stage.mode()[0]})
    for missing, prepared, rows, notice in [
        ("complete_cases", X, complete, f"{(~complete).sum()} rows"),
        ("complete_variables", X.dropna(axis=1), slice(None), "'age'"),
        ("impute", filled, slice(None), ""),
    ]:
        tree = st.CARTRegressor(missing=missing, ccp_alpha=0.01).fit(X, y)
        plain = st.CARTRegressor(ccp_alpha=0.01).fit(prepared[rows], y[rows])
        np.testing.assert_allclose(tree.predict(X[rows]), plain.predict(prepared[rows]))
        assert notice in " ".join(tree.notices_)


def test_a_study_of_complete_cases_resamples_only_those():
    X, y = patients(st.CHAIDRegressor)
    study = st.analyze(X.assign(y=y), target="y", model="cart", missing="complete_cases")
    assert Cases.of(study).n == len(X.dropna())


@pytest.mark.parametrize("kind", TWINS)
def test_printout_and_tables(kind):
    tree = kind().fit(*patients(TWINS[kind]))
    text, nodes, candidates = " ".join(str(tree).split()), tree.nodes(), tree.candidates(0)
    assert "without tests" in text and "10-fold" in text and "surrogate" in text
    assert "split on sex" in text and "adjusted p" not in text
    assert nodes[["df", "p_raw", "p_adjusted"]].isna().all(axis=None)
    assert candidates["p_adjusted"].isna().all() and candidates["statistic"].is_monotonic_decreasing
    assert nodes["stop_reason"].notna().equals(nodes["predictor"].isna())
    assert len(tree.collapse(0).leaves()) == 1 and tree.collapse(0).surrogates(0).empty


@pytest.mark.parametrize(
    "setting",
    [
        {"ccp_alpha": -1},
        {"cv": 1},
        {"cv": [([0], [999])]},
        {"missing": "drop"},
        {"criterion": "theta"},
    ],
)
def test_bad_settings(setting):
    with pytest.raises(st.InputError, match=next(iter(setting))):
        st.CARTClassifier(**setting).fit(*mixed(n_classes=2))


def test_a_survey_design_is_refused():
    with pytest.raises(st.InputError, match="survey_weight"):
        st.CARTRegressor().fit(*mixed(), survey_weight=np.ones(200))


@parametrize_with_checks([st.CARTClassifier(), st.CARTRegressor()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_cart_favours_noise_with_many_values_and_significance_trees_do_not():
    gini, _ = root_shares(STUMPS["CART, Gini"], runs=100)
    chaid, split = root_shares(STUMPS["CHAID"], runs=100)
    assert gini[2:].sum() > 0.85 and gini[0] < 0.05
    assert chaid[2:].sum() < 0.6 and chaid[0] > 0.15 and split < 0.12
