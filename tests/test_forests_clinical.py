"""Survival forests with delayed entry and competing risks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import stattrees as st
from stattrees import metrics
from stattrees.inputs.errors import InputError

TIMES = np.array([0.3, 1.0, 0.6])
CODES = {"event_value": 1, "censored": 0, "competing": 2}


def cohort(n, entry, seed=0):
    """`own` raises the event's hazard and `other` the competing one. Returns true incidence too."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"own": rng.random(n), "other": rng.random(n), "noise": rng.random(n)})
    own, other = np.where(X["own"] > 0.5, 1.2, 0.3), np.where(X["other"] > 0.5, 1.5, 0.2)
    time, is_own = rng.exponential(1 / (own + other)), rng.random(n) < own / (own + other)
    start = rng.uniform(-0.2, 1.2, n).clip(min=0) * entry
    end = start + rng.exponential(0.3 if entry else 2, n)
    status = np.where(time < end, 2 - is_own, 0)
    data = X.assign(time=np.minimum(time, end), status=status, start=start)[start < time]
    truth = (own / (own + other))[:, None] * -np.expm1(-np.outer(own + other, TIMES))
    y = st.surv(data["time"], data["status"], entry=data["start"] if entry else None, **CODES)
    return data[list(X)], y, truth[start < time], data


def forest(**settings):
    return st.RandomSurvivalForest(**{"n_estimators": 60, "random_state": 0} | settings)


@pytest.mark.parametrize("test", ["gray", "logrank"])
def test_curves_are_the_means_of_the_trees_aalen_johansen_curves(test):
    X, y, *_ = cohort(400, False)
    y["time"] = np.ceil(y["time"] * 10) / 10
    model = forest(n_estimators=3, test=test).fit(X, y)
    for method, *options in [
        ("predict_incidence",),
        ("predict_incidence", True),
        ("predict_survival",),
        ("predict_cumulative_hazard",),
    ]:
        each = [getattr(model.tree(k), method)(X, TIMES, *options) for k in range(3)]
        assert_allclose(getattr(model, method)(X, TIMES, *options), np.mean(each, 0), atol=1e-12)
    assert "incidence" in model.tree(0).leaves() and "incidence" in str(model.tree(0))


@pytest.mark.parametrize("entry", [False, True])
def test_incidence_is_near_the_truth_even_with_thin_risk_sets(entry):
    X, y, truth, _ = cohort(8000, entry)
    model = forest().fit(X, y)
    found = model.predict_incidence(X, TIMES)
    assert_allclose(found.mean(0), truth.mean(0), atol=0.025)
    assert np.corrcoef(model.predict(X), truth[:, 2])[0, 1] > 0.85
    others = model.predict_incidence(X, TIMES, competing=True)
    assert_allclose(found + others + model.predict_survival(X, TIMES), 1)


def test_survival_with_entry_alone_is_near_the_whole_samples_curve():
    X, _, _, data = cohort(6000, True)
    X, y = X[["noise"]], st.surv(data["time"], data["status"] > 0, entry=data["start"])
    whole = forest(n_estimators=1, max_depth=0, max_samples=1.0).fit(X, y)
    expected = whole.tree(0).predict_survival(X[:1], TIMES)[0]
    assert_allclose(whole.predict_survival(X[:1], TIMES)[0], expected, atol=0.002)
    found = forest(alpha=None).fit(X, y).predict_survival(X, TIMES).mean(0)
    assert_allclose(found, expected, atol=0.03)


def test_only_grays_test_follows_a_predictor_of_the_competing_event():
    X, y, *_ = cohort(3000, False)
    for test, follows in [("gray", True), ("logrank", False)]:
        model = forest(test=test, alpha=0.001, max_depth=1).fit(X[["other"]], y)
        assert (np.mean([len(model.tree(k).tree_) > 1 for k in range(20)]) > 0.5) == follows


@pytest.mark.parametrize("entry", [False, True])
def test_counts_order_and_pickling_change_nothing(entry):
    X, y, *_ = cohort(400, entry)
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(len(y)), counts))
    repeated = forest(n_estimators=8, n_jobs=2).fit(X.iloc[rows], y[rows])
    counted = pickle.loads(pickle.dumps(forest(n_estimators=8).fit(X, y, freq_weight=counts)))
    assert_allclose(counted.predict_incidence(X, TIMES), repeated.predict_incidence(X, TIMES))
    assert_allclose(counted.predict(X), repeated.predict(X))


@pytest.mark.parametrize("entry", [False, True])
def test_a_study_scores_and_explains_the_incidence(entry):
    X, y, _, data = cohort(2500, entry)
    roles = {"time": "time", "event": "status", "entry": "start" if entry else None} | CODES
    study = st.analyze(data, predictors=list(X), model=forest(oob_score=True), **roles)
    model, times = study.model, [0.3, 0.6]
    assert model.oob_score_ == pytest.approx(metrics.concordance(y, model.oob_prediction_))
    predicted = study.oob_predictions(times)[["incidence_0.3", "incidence_0.6"]]
    expected = metrics.brier_score(y, predicted, times, incidence=True).mean()
    assert study.out_of_bag(times)["brier"] == pytest.approx(expected)
    assert study.importance()["predictor"][0] == "own"
    low, high = study.partial_dependence("own", values=[0.2, 0.8], times=[0.6])["incidence_0.6"]
    assert high > low + 0.15
    assert "Aalen-Johansen" in str(study)


def test_refusals():
    X, y, *_ = cohort(300, True)
    with pytest.raises(InputError, match="delayed entry"):
        forest(test="gray").fit(X, y)
    model, changed = forest(n_estimators=2).fit(X, y), y.copy()
    changed["entry"] /= 2
    with pytest.raises(InputError, match="not the data"):
        model.importance(X, changed)
