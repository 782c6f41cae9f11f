"""Growing forests and predicting with them, against slow and obvious versions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from forest_examples import FORESTS, TIMES, cases, in_bag, outputs, small
from lifelines import KaplanMeierFitter, NelsonAalenFitter
from scipy.stats import chi2_contingency, chisquare
from selection_bias import root_shares
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

import stattrees as st
from stattrees.tree import routing

each_forest = pytest.mark.parametrize("forest", FORESTS)
each_draw = pytest.mark.parametrize("bootstrap", [False, True])


def over_trees(model, X, y, estimate):
    """For each row, the mean over the trees of an estimate from its leaf's in-bag outcomes."""
    trees = []
    for counts, leaves in zip(in_bag(model, X, y), model.apply(X).T, strict=True):
        known = {k: estimate(y[leaves == k].repeat(counts[leaves == k])) for k in set(leaves)}
        trees.append([known[k] for k in leaves])
    return np.mean(trees, axis=0)


@each_draw
def test_curves_and_risk_match_lifelines(bootstrap):
    X, y = cases(st.RandomSurvivalForest)
    model = small(st.RandomSurvivalForest, n_estimators=2, bootstrap=bootstrap).fit(X, y)
    times = np.append([30, 0, 1e6, 2.5, 30], np.unique(y["time"][y["event"]]))

    def survival(own):
        return KaplanMeierFitter().fit(own["time"], own["event"]).predict(times).to_numpy()

    def hazard(own):
        fitter = NelsonAalenFitter(nelson_aalen_smoothing=False)
        return fitter.fit(own["time"], own["event"]).predict(times).to_numpy()

    curves, hazards = over_trees(model, X, y, survival), over_trees(model, X, y, hazard)
    assert model.predict_survival(X, times) == pytest.approx(curves)
    assert model.predict_cumulative_hazard(X, times) == pytest.approx(hazards)
    assert model.predict(X) == pytest.approx(hazards[:, 5:].sum(axis=1))
    assert np.array([f(times) for f in model.predict_survival_function(X)]) == pytest.approx(curves)


@each_draw
def test_shares_votes_and_means_match_numpy(bootstrap):
    X, y = cases(st.ForestRegressor)
    model = small(st.ForestRegressor, bootstrap=bootstrap).fit(X, y)
    assert model.predict(X) == pytest.approx(over_trees(model, X, y, np.mean))

    def shares(own):
        return np.bincount(own, minlength=3) / len(own)

    def votes(own):
        leads = shares(own) == shares(own).max()
        return leads / leads.sum()

    X, y = X.assign(noise=np.arange(len(X)) % 60), np.digitize(y, [-0.7, 0.7])
    model = small(st.ForestClassifier, bootstrap=bootstrap).fit(X, y)
    assert model.predict_proba(X) == pytest.approx(over_trees(model, X, y, shares))
    assert model.predict_votes(X) == pytest.approx(over_trees(model, X, y, votes))
    assert np.array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


def slow_score(y, left):
    if y.dtype.names:
        time, event = y["time"], y["event"]
        expected = sum((time >= t) / (time >= t).sum() for t in time[event])
        on_left, total = expected[left].sum(), expected.sum()
        return (event[left].sum() - on_left) ** 2 / (on_left * (total - on_left) / total)
    if y.dtype.kind == "f":
        return np.corrcoef(y, left)[0, 1] ** 2 * (len(y) - 1)
    return chi2_contingency(pd.crosstab(y, left), correction=False).statistic


def slow_scores(X, y, column):
    x = X[column].to_numpy()
    if column == "age":
        below = [x <= cut for cut in np.unique(x)]
        splits = below + [left | np.isnan(x) for left in below]
    else:
        levels = np.array(list("abcde"))
        splits = [np.isin(x, levels[k >> np.arange(5) & 1 > 0]) for k in range(16)]
    return np.array([slow_score(y, left) for left in splits if 8 <= left.sum() <= len(x) - 8])


@each_forest
@pytest.mark.parametrize("column", ["age", "site"])
def test_the_root_takes_the_best_split_of_a_slow_search(forest, column):
    X, y = cases(forest)
    model = small(forest, n_estimators=1, max_depth=1, max_samples=1.0, cuts="best")
    best = slow_scores(X, y, column).max()
    assert slow_score(y, model.fit(X[[column]], y).apply(X)[:, 0] == 1) == pytest.approx(best)
    assert model.tree(0).nodes().statistic[0] == pytest.approx(best, rel=0.03)


def test_random_cuts_are_drawn_evenly_from_those_near_the_best():
    X, y = cases(st.ForestRegressor)
    X = X[["age"]].fillna(50).floordiv(4)
    model = small(st.ForestRegressor, n_estimators=600, max_depth=1, max_samples=1.0, cuts="random")
    taken = np.array([slow_score(y, leaf == 1) for leaf in model.fit(X, y).apply(X).T])
    scores = np.unique(slow_scores(X, y, "age").round(6))
    near = scores[scores >= scores.max() - 20]
    found, times = np.unique(taken.round(6), return_counts=True)
    assert 1 < len(near) < len(scores) and found == pytest.approx(near)
    assert chisquare(times).pvalue > 0.001
    assert [model.tree(k).nodes().statistic[0] for k in range(9)] == pytest.approx(taken[:9])


@each_forest
def test_default_stopping_does_not_hide_a_pure_interaction(forest):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    signal = np.sign(X[:, 0] * X[:, 1])
    y = {
        st.ForestClassifier: signal + rng.normal(size=3000) > 0,
        st.ForestRegressor: signal + rng.normal(size=3000),
        st.RandomSurvivalForest: st.surv(rng.exponential(5 * np.exp(-signal)), np.ones(3000, bool)),
    }[forest]
    model = forest(n_estimators=50, random_state=0).fit(X[:1000], y[:1000])
    predicted = outputs(model, X[1000:])[:, 0]
    assert abs(np.corrcoef(predicted, signal[1000:])[0, 1]) > 0.9
    stops = model.tree(0).nodes().dropna(subset="predictor")
    small_nodes, alpha = stops["n"] < 100, model.settings_["alpha"]
    assert stops["p_adjusted"][small_nodes].max() <= alpha * 1.0001
    assert "in nodes of under 100 cases" in " ".join(str(model).split())


@each_forest
def test_rows_reach_the_same_leaves_together_as_alone(forest):
    X, y = cases(forest, 1000)
    model, new = small(forest).fit(X, y), cases(forest, 150, seed=1)[0]
    new = new.mask(np.random.default_rng(0).random(new.shape) < 0.05)
    new.loc[::40, "site"] = "elsewhere"
    with pytest.warns(st.DataWarning, match="elsewhere"):
        alone = [model.apply(new[i : i + 1]) for i in range(len(new))]
        assert np.array_equal(model.apply(new), np.vstack(alone))


@each_forest
@each_draw
def test_threads_order_units_and_names_change_nothing(forest, bootstrap):
    X, y = cases(forest)

    def predictions(other, y, rows=slice(None), **settings):
        model = small(forest, bootstrap=bootstrap, **settings).fit(other.iloc[rows], y[rows])
        return outputs(model, other)

    expected = predictions(X, y)
    assert np.array_equal(predictions(X, y, n_jobs=3), expected)
    assert np.array_equal(predictions(X, y, np.random.default_rng(0).permutation(len(X))), expected)
    assert np.array_equal(predictions(X.assign(age=X.age * 365.25 + 1e6), y), expected)
    assert not np.allclose(predictions(X, y, random_state=1), expected)


@each_forest
def test_renamed_levels_change_nothing(forest):
    X, y = cases(forest)
    renamed = X.replace({"site": dict(zip("abcde", "zxvyw", strict=True)), "sex": {"f": "w"}})
    first, second = (outputs(small(forest, n_estimators=40).fit(Z, y), Z) for Z in (X, renamed))
    assert first == pytest.approx(second)


def test_the_units_of_the_outcome_change_nothing():
    X, y = cases(st.ForestRegressor)
    leaves = [small(st.ForestRegressor).fit(X, z).apply(X) for z in (y, y * 1e-9, y + 1e6)]
    assert np.array_equal(leaves[0], leaves[1]) and np.array_equal(leaves[0], leaves[2])
    X, y = cases(st.RandomSurvivalForest)
    years = st.surv(y["time"] / 365.25, y["event"])
    risks = [small(st.RandomSurvivalForest).fit(X, z).predict(X) for z in (y, years)]
    assert np.array_equal(*risks)


@each_forest
@each_draw
def test_counts_are_repeated_rows(forest, bootstrap):
    X, y = cases(forest)
    counts = np.random.default_rng(0).integers(1, 4, len(X))
    rows = np.arange(len(X)).repeat(counts)
    settings = {"bootstrap": bootstrap, "oob_score": True, "n_estimators": 40}
    weighted = small(forest, **settings).fit(X, y, freq_weight=counts)
    repeated = small(forest, **settings).fit(X.iloc[rows], y[rows])
    assert np.array_equal(outputs(weighted, X), outputs(repeated, X))
    assert np.array_equal(weighted.oob_prediction_[rows], repeated.oob_prediction_)
    assert weighted.oob_score_ == repeated.oob_score_
    pd.testing.assert_frame_equal(
        weighted.importance(X, y, freq_weight=counts), repeated.importance(X.iloc[rows], y[rows])
    )


@each_draw
def test_draws_have_the_size_asked_for_and_treat_rows_alike(bootstrap):
    X, y = cases(st.ForestRegressor, 100)
    model = small(st.ForestRegressor, n_estimators=400, max_samples=50, bootstrap=bootstrap)
    counts = in_bag(model.fit(X, y), X, y)
    assert (counts.sum(axis=1) == 50).all() and (counts.max() > 1) == bootstrap
    assert abs(counts.mean(axis=0) - 0.5).max() < 0.14


@each_forest
def test_limits_hold_in_every_tree(forest):
    X, y = cases(forest)

    def nodes(**settings):
        model = small(forest, **settings).fit(X, y)
        return pd.concat(model.tree(k).nodes() for k in range(8))

    free, strict = nodes(), nodes(alpha=0.01)
    assert free.n.min() == 8 and free.depth.max() > 2 == nodes(max_depth=2).depth.max()
    assert strict.p_adjusted.max() <= 0.01 < free.p_adjusted.max()
    assert "no significant split" in set(strict.stop_reason)


def test_max_features_sets_how_often_the_best_predictor_is_tried():
    X = np.random.default_rng(0).normal(size=(200, 10))
    for max_features, share in [(1, 0.1), ("sqrt", 0.4), (0.7, 0.7), (None, 1)]:
        model = small(st.ForestRegressor, n_estimators=500, max_depth=1, max_features=max_features)
        table = model.fit(X, X[:, 3]).importance(X, X[:, 3]).set_index("predictor")
        assert table.share_of_trees["x3"] == pytest.approx(share, abs=0.06)


def test_missing_values_are_learnt_and_unseen_levels_take_the_larger_branch():
    x = np.where(np.arange(200) % 4, np.arange(200.0), np.nan)[:, None]
    model = small(st.ForestClassifier).fit(x, np.isnan(x[:, 0]))
    assert model.predict_proba([[np.nan], [0], [500]])[:, 1].tolist() == [1, 0, 0]
    X = pd.DataFrame({"site": ["a"] * 50 + ["b"] * 150})
    model = small(st.ForestRegressor).fit(X, 1.0 * (X.site == "b"))
    with pytest.warns(st.DataWarning, match="'site' = 'new'") as caught:
        assert model.predict(pd.DataFrame({"site": ["a", "new", None]})).tolist() == [0, 1, 1]
    assert len(caught) == 1


@each_forest
def test_chunks_and_threads_predict_alike(forest, monkeypatch):
    X, y = cases(forest)
    model = small(forest).fit(X, y)
    whole = outputs(model, X)
    monkeypatch.setattr(routing, "_BLOCK", 37)
    assert np.array_equal(outputs(model.set_params(n_jobs=2), X), whole)


def test_size_grows_with_the_rows_and_not_with_rows_times_times():
    def size(n):
        rng = np.random.default_rng(0)
        y = st.surv(rng.exponential(size=n), rng.random(n) < 0.7)
        return len(pickle.dumps(small(st.RandomSurvivalForest).fit(rng.random((n, 3)), y)))

    assert size(20_000) < 11 * size(2_000)


@each_forest
def test_a_pickled_forest_does_all_that_the_first_did(forest):
    X, y = cases(forest)
    model = small(forest).fit(X, y)
    loaded = pickle.loads(pickle.dumps(model))
    assert np.array_equal(outputs(loaded, X), outputs(model, X)) and str(loaded) == str(model)
    assert loaded.importance(X, y).equals(model.importance(X, y))


@pytest.mark.filterwarnings("ignore::stattrees.DataWarning")
@parametrize_with_checks(
    [st.ForestClassifier(n_estimators=10), st.ForestRegressor(n_estimators=10)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "setting",
    [
        {"n_estimators": 0},
        {"max_features": "half"},
        {"max_samples": 1.5},
        {"alpha": 5},
        {"bootstrap": "no"},
        {"oob_score": "no"},
        {"n_jobs": 0},
        {"random_state": -1},
        {"random_state": "seed"},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(st.InputError, match=next(iter(setting))):
        small(st.ForestRegressor, **setting).fit(*cases(st.ForestRegressor))


@each_forest
@each_draw
def test_the_single_trees_make_up_the_forest(forest, bootstrap):
    X, y = cases(forest)
    model = small(forest, bootstrap=bootstrap).fit(X, y)
    trees = [model.tree(k) for k in range(8)]
    assert np.mean([outputs(tree, X) for tree in trees], axis=0) == pytest.approx(outputs(model, X))
    assert np.array_equal(np.transpose([tree.apply(X) for tree in trees]), model.apply(X))
    tree, drawn = trees[3], np.arange(len(X)).repeat(in_bag(model, X, y)[3])
    nodes, leaves = tree.nodes(), tree.leaves()
    assert nodes.parent.dropna().is_monotonic_increasing
    assert leaves.n.tolist() == np.bincount(tree.apply(X.iloc[drawn]))[leaves.node].tolist()
    assert "approximate scores" in " ".join(str(tree).split())
    root = tree.collapse(0).leaves().iloc[0]
    if forest is st.ForestRegressor:
        assert [root["mean"], root["sd"]] == pytest.approx([y[drawn].mean(), y[drawn].std(ddof=1)])
    elif forest is st.ForestClassifier:
        assert root["n_1"] == y[drawn].sum()
    else:
        fitter = KaplanMeierFitter().fit(y["time"][drawn], y["event"][drawn])
        curve = tree.curve(0)
        assert curve.survival.to_numpy() == pytest.approx(fitter.predict(curve.time).to_numpy())
        assert f"survival_{TIMES[2]}" in tree.leaves(TIMES)


def test_a_tree_that_is_not_there_is_refused():
    X, y = cases(st.ForestRegressor)
    model = small(st.ForestRegressor)
    with pytest.raises(NotFittedError):
        model.tree(0)
    with pytest.raises(st.InputError, match="from 0 to 7"):
        model.fit(X, y).tree(8)
    with pytest.raises(st.InputError, match="alone"):
        model.tree(0).fit(X, y)


@pytest.mark.parametrize("outcome", ["classes", "numbers", "survival"])
@pytest.mark.parametrize("max_samples", [100, 190])
def test_no_kind_of_noise_is_favoured_at_the_root(outcome, max_samples):
    shares = root_shares(outcome, 300, min_samples_leaf=7, max_samples=max_samples, alpha=None)
    assert shares.max() < 2 * shares.min()
