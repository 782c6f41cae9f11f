"""`study.compare()` and the scores behind it."""

import numpy as np
import pandas as pd
import pytest
from examples import DATA, ESTIMATORS, patients
from scipy import stats
from sklearn import metrics
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.svm import FastSurvivalSVM

import stattrees as st
from stattrees.analysis.folds import Cases
from stattrees.analysis.outsiders import outsiders_data
from stattrees.analysis.scoring import Scorer
from stattrees.cli import main


def frame_for(estimator, n=300):
    X, y = patients(estimator, n)
    if estimator is st.SurvivalTree:
        return X.assign(time=y["time"], event=y["event"]), {"time": "time", "event": "event"}
    return X.assign(y=y), {"target": "y"}


def study_for(estimator, **settings):
    frame, roles = frame_for(estimator)
    return st.analyze(frame, **roles, **settings)


def folds_of(study, n_folds):
    return [(train, test.one_per_row()) for train, test in Cases.of(study).folds(n_folds)]


def test_class_scores_and_the_corrected_interval():
    study, rival = study_for(st.CHAIDClassifier), st.CHAIDClassifier(max_depth=1)
    table = study.compare({"stump": rival}, n_folds=5)
    scores = np.empty((2, 5, 3))
    for k, (train, test) in enumerate(folds_of(study, 5)):
        for own, model in zip(scores, (train.refit(), train.refit(rival)), strict=True):
            brier = metrics.brier_score_loss(test.y, model.predict_proba(test.X)[:, 1])
            own[k] = model.score(test.X, test.y), brier, len(model.leaves())
    assert table["model"].tolist() == ["CHAIDClassifier (study)", "stump"]
    np.testing.assert_allclose(table[["accuracy", "brier", "leaves"]], scores.mean(axis=1))
    gaps = scores[1, :, 1] - scores[0, :, 1]
    limits = stats.t.interval(0.95, 4, gaps.mean(), np.sqrt((1 / 5 + 60 / 240) * gaps.var(ddof=1)))
    assert table.loc[1, ["brier_diff_low", "brier_diff_high"]].tolist() == pytest.approx(limits)
    assert (table["fit_seconds"] > 0).all() and table["problem"].isna().all()


def test_r_squared_is_that_of_the_pooled_predictions():
    study = study_for(st.CHAIDRegressor)
    pairs = [(test.y, train.refit().predict(test.X)) for train, test in folds_of(study, 3)]
    expected = metrics.r2_score(*np.hstack(pairs))
    assert study.compare([], n_folds=3)["r_squared"].tolist() == pytest.approx([expected])


def test_survival_scores():
    study, times, scores = study_for(st.SurvivalTree), [5, 15], []
    table = study.compare([CoxPHSurvivalAnalysis(), FastSurvivalSVM()], n_folds=3, times=times)
    everyone = Cases.of(study).one_per_row().y
    for train, test in folds_of(study, 3):
        X, y, _, new = outsiders_data(cox := CoxPHSurvivalAnalysis(), train, test)
        risk = cox.fit(X, y).predict(new)
        curves = [curve(times) for curve in cox.predict_survival_function(new)]
        ranking = concordance_index_censored(test.y["event"], test.y["time"], risk)[0]
        scores.append((ranking, st.metrics.brier_skill(test.y, curves, times, train=everyone)))
    found = table[["concordance", "brier_skill"]].to_numpy()
    np.testing.assert_allclose(found[1], np.mean(scores, axis=0))
    assert found[2, 0] > 0.7 and np.isnan(found[2, 1])


@pytest.mark.parametrize("part", ["entry", "competing"])
def test_entry_and_competing_risks_are_scored_as_validate_scores_them(part):
    frame, roles = frame_for(st.SurvivalTree)
    random = np.random.default_rng(0)
    if part == "entry":
        frame["start"], roles["entry"] = frame["time"] * random.uniform(0, 0.6, len(frame)), "start"
    else:
        frame["event"] = frame["event"] * random.choice([1, 1, 2], len(frame))
        roles |= {"event_value": 1, "censored": 0, "competing": 2}
    study, forest = (
        st.analyze(frame, **roles),
        st.RandomSurvivalForest(n_estimators=5, random_state=0),
    )
    table = study.compare([forest, "cart", CoxPHSurvivalAnalysis()], n_folds=3)
    measures = ["concordance", "brier_skill"]
    for k, own in enumerate([study, st.analyze(frame, **roles, model=forest)]):
        expected = own.validate(1, 3).scores.loc[measures, "validated"]
        assert table.loc[k, measures].tolist() == pytest.approx(expected.tolist())
    assert table.loc[2:, "problem"].str.contains(part).all()
    assert table.loc[2:, measures].isna().all(axis=None)
    usual = study.compare(n_folds=2)
    assert usual["problem"].isna().all() and len(usual) == 3


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_scores_take_weights_on_any_scale(estimator):
    study = study_for(estimator)
    cases = Cases.of(study)
    cases = cases.with_counts(np.random.default_rng(0).integers(1, 4, len(cases.rows)))
    found, expected = (
        scorer.score(scorer.predict(study.model, part.X, part.outcome), part.outcome, weights)
        for part, weights in [(cases, cases.counts / 1e4), (cases.one_per_row(), np.ones(cases.n))]
        for scorer in [Scorer.of(part.outcome, weights, [5, 15])]
    )
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("estimator", "others"),
    [
        (st.CHAIDClassifier, ["CARTClassifier", "THAIDClassifier", "ForestClassifier"]),
        (st.CHAIDRegressor, ["CARTRegressor", "AIDRegressor", "ForestRegressor"]),
        (st.SurvivalTree, ["CARTSurvivalTree", "RandomSurvivalForest"]),
    ],
)
def test_the_usual_rivals(estimator, others):
    table, name = study_for(estimator).compare(n_folds=2), estimator.__name__
    assert table["model"][:2].tolist() == [f"{name} (study)", f"{name}, binary"]
    assert set(others) <= set(table["model"])
    assert table["problem"].isna().all()
    assert table.drop(columns=["leaves", "stability", "problem"]).notna().all(axis=None)


def test_counts_equal_repeated_rows_in_any_order():
    frame, roles = frame_for(st.CHAIDClassifier, 150)
    counts = np.random.default_rng(0).integers(1, 4, len(frame))
    repeated = frame.loc[frame.index.repeat(counts)].sample(frac=1, random_state=0)
    studies = (
        st.analyze(frame.assign(w=counts), freq_weight="w", **roles),
        st.analyze(repeated, **roles),
    )
    tables = (study.compare(["cart", LogisticRegression()], n_folds=3) for study in studies)
    pd.testing.assert_frame_equal(*(table.drop(columns="fit_seconds") for table in tables))


def test_pipelines_get_the_frame_and_plain_estimators_numbers():
    encoder = make_column_transformer((OneHotEncoder(), ["sex", "site"]))
    pipeline = make_pipeline(encoder, DecisionTreeClassifier(max_depth=2))
    search = GridSearchCV(clone(pipeline), {"decisiontreeclassifier__max_depth": [1]}, cv=2)
    models = [pipeline, search, LogisticRegression(), LogisticRegression(C=9), RidgeClassifier()]
    table = study_for(st.CHAIDClassifier).compare(models, n_folds=3)
    assert table["model"].is_unique and (table["accuracy"] > 0.6).all()
    assert table["leaves"][1:3].tolist() == [4, 2] and table["leaves"][3:].isna().all()
    assert table["brier"].isna().tolist() == [False] * 5 + [True]
    assert not hasattr(models[2], "coef_")


def test_the_encoding_is_learned_from_the_training_fold():
    study = study_for(st.CHAIDRegressor)
    cases = Cases.of(study)
    held_out = ((cases.X.site == "e") | (cases.X.age > 70)).to_numpy()
    train, test = cases.with_counts(1.0 * ~held_out), cases.with_counts(1.0 * held_out)
    X, y, _, new = outsiders_data(LinearRegression(), train, test)
    # Three ordered predictors, two of them with gaps; two sexes; four sites.
    assert X.shape[1] == new.shape[1] == np.linalg.matrix_rank(X) == 3 + 2 + 1 + 3
    age = train.X.age
    np.testing.assert_allclose(new[:, 0], ((test.X.age - age.mean()) / age.std(ddof=0)).fillna(0))
    assert abs(np.corrcoef(y, np.arange(len(y)))[0, 1]) < 0.2
    assert np.isnan(outsiders_data(HistGradientBoostingRegressor(), train, test)[0]).any()


def test_a_failure_is_a_row_that_says_why():
    models = [LinearRegression(), st.CARTRegressor(), st.CARTClassifier(criterion="no"), "cart"]
    table = study_for(st.CHAIDClassifier).compare(models, n_folds=2)
    for problem, word in zip(
        table["problem"][1:], ["classifier", "numbers", "criterion"], strict=False
    ):
        assert word in problem
    assert table["accuracy"].isna().tolist() == [False, True, True, True, False]


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ({"models": [LogisticRegression]}, "estimators"),
        ({"models": "oak"}, "oak"),
        ({"n_folds": 1}, "n_folds"),
        ({"n_repeats": 0}, "n_repeats"),
        ({"times": [1]}, "survival"),
    ],
)
def test_bad_arguments(options, word):
    with pytest.raises(st.InputError, match=word):
        study_for(st.CHAIDClassifier).compare(**options)


def test_a_surveys_weights_reach_every_fit_and_score():
    rng = np.random.default_rng(0)
    x, heavy = rng.choice([-1.0, 1.0], 600), np.arange(600) % 2
    # Without the weights, x has no effect. With them it explains 92% of the variance.
    frame = pd.DataFrame({"x": x, "y": 0.5 * x * (2 * heavy - 1), "w": 1 + 49 * heavy})
    frame["psu"] = frame.index // 20
    study = st.analyze(frame, target="y", predictors=["x"], survey_weight="w", cluster="psu")
    line = make_pipeline(StandardScaler(), LinearRegression())
    table = study.compare(["cart", LinearRegression(), line, KNeighborsRegressor()], n_repeats=1)
    np.testing.assert_allclose(table["r_squared"][:4], (49 / 51) ** 2, atol=0.01)
    assert "takes no sample_weight" in table["problem"][4]


def test_command_line(capsys):
    data = [str(DATA / "titanic.csv"), "--target", "survived"]
    assert main(["compare", *data, "--models", "cart", "aid", "--n-folds", "3"]) == 0
    text = capsys.readouterr().out
    table = st.analyze(data[0], target="survived").compare(["cart", "aid"], n_folds=3)
    for row in table.itertuples():
        assert row.model in text and f"{row.accuracy:.3f}" in text and f"{row.brier:.3f}" in text
    options = "--model cart --criterion entropy --ccp-alpha 0.02 --missing impute"
    assert main(["fit", *data, *options.split()]) == 0
    text = " ".join(capsys.readouterr().out.split())
    assert "information gain" in text and "ccp_alpha = 0.02" in text and "by the mean" in text
