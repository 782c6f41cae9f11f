"""Out-of-bag accuracy, importance, partial dependence and printouts."""

import numpy as np
import pandas as pd
import pytest
from examples import DATA
from forest_examples import FORESTS, TIMES, cases, in_bag, outputs, small, study_of
from selection_bias import importances
from sklearn import inspection
from sklearn.metrics import accuracy_score, brier_score_loss, mean_squared_error, r2_score
from sksurv.metrics import concordance_index_censored

import stattrees as st
from stattrees.cli import main

each_forest = pytest.mark.parametrize("forest", FORESTS)


def slow_out_of_bag(model, X, y, n_trees):
    left_out = (in_bag(model, X, y) == 0)[:n_trees, :, None]
    each = np.array([outputs(model.tree(k), X) for k in range(n_trees)])
    with np.errstate(invalid="ignore"):
        return (each * left_out).sum(axis=0) / left_out.sum(axis=0)


@each_forest
@pytest.mark.parametrize("bootstrap", [False, True])
def test_out_of_bag_predictions_and_scores(forest, bootstrap):
    X, y = cases(forest)
    study = study_of(forest, X, y, n_estimators=4, bootstrap=bootstrap, oob_score=True)
    times = TIMES if y.dtype.names else None
    model, expected = study.model, slow_out_of_bag(study.model, X, y, 4)
    table, found = study.oob_predictions(times), study.out_of_bag(times)
    np.testing.assert_allclose(table.drop(columns="risk", errors="ignore"), expected)
    known = ~np.isnan(expected[:, 0])
    assert found.rows_never_out_of_bag == (~known).sum() > 0
    assert f"leaves out {(~known).sum()} of the rows" in model.notices_[-1]
    own, expected, kept = y[known], expected[known], model.oob_prediction_[known]
    if forest is st.ForestRegressor:
        score = r2_score(own, kept)
        assert found.squared_error == pytest.approx(mean_squared_error(own, expected))
    elif forest is st.ForestClassifier:
        score = accuracy_score(own, kept.argmax(axis=1))
        assert found.brier == pytest.approx(brier_score_loss(own, expected[:, 1]))
        baseline = brier_score_loss(own, np.full(len(own), y.mean()))
        assert found.brier_skill == pytest.approx(1 - found.brier / baseline)
    else:
        score = concordance_index_censored(own["event"], own["time"], kept, tied_tol=0)[0]
        arguments = own, expected, TIMES
        assert found.brier == pytest.approx(st.metrics.brier_score(*arguments, train=y).mean())
        assert found.brier_skill == pytest.approx(st.metrics.brier_skill(*arguments, train=y))
    assert found.score == model.oob_score_ == pytest.approx(score)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_a_case_is_out_of_bag_even_if_its_twin_is_not(bootstrap):
    # Each case's 3 companions in the tree are a draw from the other 5 cases, whose mean is known.
    model = st.ForestRegressor(
        n_estimators=3000, max_samples=3, bootstrap=bootstrap, max_depth=0, oob_score=True
    ).set_params(random_state=0)
    model.fit([[0], [1]], [0.0, 1.0], freq_weight=[4, 2])
    assert model.oob_prediction_ == pytest.approx([2 / 5, 1 / 5], abs=0.015)


def test_rows_left_out_of_the_fit_keep_their_place():
    X, y = cases(st.RandomSurvivalForest)
    X.index, gaps = X.index[::-1] + 1000, y.copy()
    gaps["time"][[0, 7, -1]] = np.nan
    kept = ~np.isnan(gaps["time"])
    with pytest.warns(st.DataWarning):
        model = small(st.RandomSurvivalForest, n_estimators=40, oob_score=True).fit(X, gaps)
    study = study_of(st.RandomSurvivalForest, X[kept], y[kept], n_estimators=40)
    aligned = study.oob_predictions().risk.reindex(X.index)
    np.testing.assert_array_equal(model.oob_prediction_, aligned)
    assert not hasattr(model.set_params(oob_score=False).fit(X, y), "oob_prediction_")


def test_the_error_curve_is_that_of_the_first_trees():
    X, y = cases(st.ForestRegressor)
    study = study_of(st.ForestRegressor, X, y, n_estimators=60)
    curve = study.error_curve().set_index("n_trees")
    assert curve.index[[0, -1]].tolist() == [1, 60] and 25 <= len(curve) <= 30
    for n_trees in (1, 3, 60):
        errors = (slow_out_of_bag(study.model, X, y, n_trees)[:, 0] - y) ** 2
        assert curve.error[n_trees] == pytest.approx(np.nanmean(errors))
        assert curve.rows_never_out_of_bag[n_trees] == np.isnan(errors).sum()


def test_without_cases_out_of_bag_there_is_no_score():
    study = study_of(st.ForestRegressor, *cases(st.ForestRegressor), max_samples=1.0)
    for method in (study.out_of_bag, study.importance, study.error_curve, study.oob_predictions):
        with pytest.raises(st.InputError, match="max_samples"):
            method()
    assert "No case is out of bag" in str(study)


@each_forest
def test_importance_matches_permuting_and_predicting(forest):
    X, y = cases(forest)
    model = small(forest).fit(X, y)
    sample = model._sample(X, y)
    in_order = sample.source_rows[model._training(sample).rows.first]

    def loss(tree, rows, own):
        predicted = outputs(tree, rows)
        if own.dtype.names:
            return st.metrics.brier_score(own, predicted, TIMES, train=y).mean()
        return np.mean((own - predicted[:, -1]) ** 2)

    rises, depths = [], []
    for k, counts in enumerate(in_bag(model, X, y)):
        tree, rows = model.tree(k), in_order[counts[in_order] == 0]
        donors = np.random.default_rng(model.forest_.seeds[k]).permutation(rows)
        before, nodes = loss(tree, X.iloc[rows], y[rows]), tree.nodes()
        permuted = (X.iloc[rows].assign(**{name: X[name].array[donors]}) for name in X)
        rises.append([loss(tree, Z, y[rows]) - before for Z in permuted])
        depths.append(nodes.groupby("predictor").depth.min().reindex(X.columns))
        depths[-1] = depths[-1].fillna(nodes.depth.max())
    table = model.importance(X, y, times=TIMES if y.dtype.names else None)
    assert table.importance.is_monotonic_decreasing
    table = table.set_index("predictor").loc[X.columns]
    assert table.importance.to_numpy() == pytest.approx(np.mean(rises, axis=0))
    assert table.minimal_depth.to_numpy() == pytest.approx(np.mean(depths, axis=0))


@pytest.mark.parametrize("outcome", ["classes", "numbers", "survival"])
def test_the_importance_of_noise_centres_on_zero(outcome):
    found, errors = importances(outcome, 60, n_estimators=20, min_samples_leaf=10)
    assert (abs(found.mean(axis=0)) < 3.3 * found.std(axis=0) / 60**0.5).all()
    assert (found > 1.96 * errors).mean() < 0.05


def test_standard_errors_match_the_spread_over_new_samples():
    found, errors = importances("numbers", 80, 0.7, n_estimators=50, min_samples_leaf=10)
    assert 0.75 < errors[:, 2].mean() / found[:, 2].std() < 1.3


def test_importance_takes_the_training_data_only():
    X, y = cases(st.ForestRegressor)
    model = small(st.ForestRegressor).fit(X, y)
    table = model.importance(X, y)
    assert model.set_params(n_jobs=2).importance(X[::-1], y[::-1]).equals(table)
    for other in [(X[1:], y[1:]), (X, y[::-1]), (X, y + 1), (X.assign(age=X.age + 1), y)]:
        with pytest.raises(st.InputError, match="fitted with"):
            model.importance(*other)
    with pytest.raises(st.InputError, match="fitted with"):
        model.importance(X, y, freq_weight=np.full(len(X), 2))
    assert model.set_params(max_samples=0.3, bootstrap=True).importance(X, y).equals(table)


def test_a_large_table_of_counts_has_the_importance_of_its_cases():
    X, y = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}), [0.0, 0.0, 1.0, 1.0]
    counts = [90_000, 90_000, 10_000, 10_000]
    model = small(st.ForestRegressor).fit(X, y, freq_weight=counts)
    table = model.importance(X, y, freq_weight=counts)
    assert table.importance.tolist() == pytest.approx([2 * 0.9 * 0.1, 0], abs=0.005)


@each_forest
@pytest.mark.filterwarnings("ignore::stattrees.DataWarning")
def test_partial_dependence_is_the_mean_prediction(forest):
    X, y = cases(forest)
    counts = np.arange(len(X)) % 3
    study = study_of(forest, X.assign(w=counts), y, freq_weight="w")
    roles = {"time": "t", "event": "e"} if y.dtype.names else {"target": "y"}
    for own in (study, st.analyze(study.data, **roles, freq_weight="w")):
        table = own.partial_dependence(
            ["age", "stage"], TIMES if y.dtype.names else None, n_points=2
        )
        assert len(table) == 3 * 5  # missing is a value of both
        for age, stage, *means in table.itertuples(index=False):
            predicted = outputs(own.model, X.assign(age=age, stage=stage))
            assert means == pytest.approx(np.average(predicted, axis=0, weights=counts))


@each_forest
def test_interaction_strength_is_that_of_every_combination_of_cases(forest):
    X, y = cases(forest, 80)
    study = study_of(forest, X, y)
    first, second = np.indices((len(X), len(X))).reshape(2, -1)

    def centred(*names):
        crossed = X.iloc[second].assign(**{name: X[name].array.take(first) for name in names})
        means = outputs(study.model, crossed).reshape(len(X), len(X), -1).mean(axis=1)
        return means - means.mean(axis=0)

    table = study.interaction_strength(["age", "site", "stage"], TIMES if y.dtype.names else None)
    gaps = [centred(a, b) - centred(a) - centred(b) for a, b in table.iloc[:, :2].to_numpy()]
    assert table["strength"].tolist() == pytest.approx([np.sqrt(np.mean(g**2)) for g in gaps])
    assert table["strength"][0] > 0


def test_partial_dependence_matches_scikit_learn_and_samples_in_any_order():
    X, y = cases(st.ForestRegressor)
    study = study_of(st.ForestRegressor, X, y)
    theirs = inspection.partial_dependence(study.model, X, ["noise"], grid_resolution=5)
    ours = study.partial_dependence("noise", values=theirs["grid_values"][0])
    assert ours["mean"].to_numpy() == pytest.approx(theirs["average"][0])
    sampled = study.partial_dependence("sex", max_cases=100)
    backwards = study_of(st.ForestRegressor, X[::-1], y[::-1])
    assert sampled.equals(backwards.partial_dependence("sex", max_cases=100))
    assert sampled["mean"].tolist() == pytest.approx(
        study.partial_dependence("sex")["mean"], abs=0.2
    )


@pytest.mark.parametrize("model", ["forest", "tree"])
def test_interaction_strength_recovers_a_known_product(model):
    X = pd.DataFrame(np.indices((2, 2, 2)).reshape(3, -1).T * 2.0 - 1, columns=list("abc"))
    data = X.assign(y=4 * X.a + 2 * X.b + 0.5 * X.a * X.b + X.c, n=100)
    settings = {"n_estimators": 5, "alpha": None} if model == "forest" else {}
    study = st.analyze(
        data, target="y", predictors=list(X), freq_weight="n", model=model, **settings
    )
    table = study.interaction_strength()
    assert table.iloc[0, :2].tolist() == ["a", "b"]
    assert table.strength.tolist() == pytest.approx([0.5, 0, 0], abs=1e-9)
    assert table.h_squared[0] == pytest.approx(0.25 / 20.25)


def test_methods_say_what_they_need():
    X, y = cases(st.RandomSurvivalForest)
    y["event"][y["time"].argmax()] = False
    forest = study_of(st.RandomSurvivalForest, X, y)
    tree = st.analyze(forest.data, target="e", predictors=list(X))
    refusals = {
        "single tree": [forest.nodes, forest.leaves, forest.candidates, forest.collapse],
        "model='forest'": [
            tree.importance,
            tree.out_of_bag,
            tree.error_curve,
            tree.oob_predictions,
        ],
        "Did you mean 'age'": [lambda: forest.partial_dependence("agee")],
        "no level 'z'": [lambda: forest.partial_dependence("site", values=["z"])],
        "values must": [lambda: forest.partial_dependence(["age", "sex"], values=[1])],
        "each of them once": [lambda: forest.interaction_strength(["age", "age"])],
        "two predictors": [lambda: forest.interaction_strength("age")],
        "follow-up ends": [lambda: forest.partial_dependence("age", [1e6])],
        "survival outcome only": [lambda: tree.partial_dependence("age", [1])],
    }
    for message, calls in refusals.items():
        for call in calls:
            with pytest.raises(st.InputError, match=message):
                call()


@each_forest
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("settings", [{}, {"n_estimators": 1}, {"max_depth": 0}])
def test_the_printout_shows_the_tables(forest, settings):
    X, y = cases(forest)
    study = study_of(forest, X.assign(same=1), y, **settings)
    text, table = str(study), study.importance()
    assert f"{study.out_of_bag().score:.3f}" in text and "Left out 'same'" in text
    assert [line.split()[0] for line in text.split("\n\n")[2].splitlines()[1:]] == [
        *table.predictor
    ]
    assert "180 cases drawn without replacement" in str(study.model) and "nan" not in text.split()


def test_the_command_prints_the_same_forest_each_time(capsys):
    def run(*options):
        command = ["fit", str(DATA / "gbsg2.csv"), "--time", "time", "--event", "cens"]
        status = main([*command, "--n-estimators", "20", *options])
        return status, "".join(capsys.readouterr())

    status, text = run("--model", "forest")
    study = st.analyze(
        DATA / "gbsg2.csv", time="time", event="cens", model="forest", n_estimators=20
    )
    assert status == 0 and text == f"{study}\n" == run("--model", "forest", "--n-jobs", "2")[1]
    assert run("--model", "forest", "--random-state", "1")[1].split("\n\n")[2] not in text
    assert "trying 8 predictors" in run("--model", "forest", "--max-features", "all")[1]
    assert "the times 365, 730" in " ".join(
        run("--model", "forest", "--times", "365", "730")[1].split()
    )
    assert run("--model", "forest", "--max-features", "0")[1].startswith(
        "stattrees: --max-features"
    )
    assert run()[0] == 2
