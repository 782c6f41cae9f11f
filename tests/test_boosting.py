import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.utils.estimator_checks import parametrize_with_checks

import stattrees as st
from stattrees.inputs import sample

pytestmark = pytest.mark.filterwarnings("ignore::stattrees.DataWarning")


def table(n=400, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 4)).astype(np.float32), columns=list("abcd"))
    return X, (X["a"] + (X["b"] > 0) * X["c"] + rng.normal(size=n) / 2).to_numpy(float)


def classes(y, n_classes):
    return np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_adaboost_equals_scikit_learn(n_classes):
    X, y = table()
    y, weights = classes(y, n_classes), np.random.default_rng(1).uniform(0.5, 2, len(y))
    ours = st.BoostedClassifier(algorithm="adaboost", n_estimators=25, learning_rate=0.7)
    theirs = ensemble.AdaBoostClassifier(n_estimators=25, learning_rate=0.7)
    ours.fit(X, y, weights), theirs.fit(X, y, weights)
    says = [step.max() * (n_classes - 1) for step in ours.ensemble_.steps]
    np.testing.assert_allclose(says, theirs.estimator_weights_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("n_classes", [None, 2, 3])
def test_gradient_boosting_equals_scikit_learn_where_there_is_no_predictor_to_choose(n_classes):
    X, y = table(200)
    X, weights = X[["a"]], np.random.default_rng(1).uniform(0.5, 2, len(y))
    settings = {"n_estimators": 15, "max_depth": 2, "min_samples_leaf": 10}
    if n_classes is None:
        models, method = (st.BoostedRegressor, ensemble.GradientBoostingRegressor), "predict"
    else:
        y, method = classes(y, n_classes), "predict_proba"
        models = st.BoostedClassifier, ensemble.GradientBoostingClassifier
    ours, theirs = (getattr(model(**settings).fit(X, y, weights), method)(X) for model in models)
    np.testing.assert_allclose(ours, theirs, atol=1e-9)


@pytest.mark.parametrize("algorithm", ["adaboost", "resampling"])
@pytest.mark.parametrize(
    "base",
    [
        st.C45Classifier(max_depth=2),
        st.CHAIDClassifier(max_depth=1, alpha=0.5),
        st.THAIDClassifier(max_depth=1),
        st.CARTClassifier(max_depth=2),
    ],
    ids=lambda base: type(base).__name__,
)
def test_adaboost_improves_on_each_kind_of_tree(base, algorithm, monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(3000, 6)))
    y = X.sum(axis=1) > 0
    X = (
        X.mask(rng.random(X.shape) < 0.02)
        .assign(noise=rng.choice(list("pqrs"), len(X)))
        .rename(columns=str)
    )
    alone = base.fit(X[:800], y[:800]).score(X[800:], y[800:])
    calls, encode = [], sample.encode
    monkeypatch.setattr(sample, "encode", lambda *parts: calls.append(1) or encode(*parts))
    boosted = st.BoostedClassifier(
        estimator=base, algorithm=algorithm, n_estimators=30, random_state=0
    )
    assert boosted.fit(X[:800], y[:800]).score(X[800:], y[800:]) > alone + 0.08
    assert len(calls) <= 2


def test_early_stopping_prevents_overfitting():
    X, y = table(3000)
    y = y + np.random.default_rng(1).normal(0, 2, len(y))
    settings = {"n_estimators": 400, "learning_rate": 0.5, "random_state": 0}
    stopped = st.BoostedRegressor(n_iter_no_change=10, **settings).fit(X[:1000], y[:1000])
    unchecked = st.BoostedRegressor(**settings).fit(X[:1000], y[:1000])
    assert stopped.n_estimators_ == len(stopped.ensemble_.trees) < 50
    assert stopped.score(X[1000:], y[1000:]) > unchecked.score(X[1000:], y[1000:]) + 0.1


@pytest.mark.parametrize(
    "model",
    [st.BoostedClassifier(n_estimators=20, subsample=0.5, random_state=0), st.RuleSetClassifier()],
)
def test_counts_equal_repeated_rows_in_any_order(model):
    X, y = table(200)
    counts = np.random.default_rng(0).integers(1, 4, len(y))
    repeated = np.random.default_rng(1).permutation(np.repeat(np.arange(len(y)), counts))
    expected = model.fit(X, y > 0, freq_weight=counts).predict_proba(X)
    np.testing.assert_allclose(
        model.fit(X.iloc[repeated], y[repeated] > 0).predict_proba(X), expected
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "adaboost", "max_depth": 2}, "applies to gradient boosting"),
        ({"algorithm": "gradient", "estimator": st.C45Classifier()}, "grows its own"),
        ({"estimator": st.CARTRegressor()}, "classification tree"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(settings, message):
    X, y = table(50)
    with pytest.raises(st.InputError, match=message):
        st.BoostedClassifier(**settings).fit(X, y > 0)


def test_a_planted_rule_list_is_recovered_with_its_negation():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"colour": rng.choice(list("rgbyw"), 2000), "size": rng.integers(0, 10, 2000)})
    X["noise"], X["gap"] = rng.normal(size=2000), np.where(rng.random(2000) < 0.05, np.nan, 1.0)
    y = ((X["colour"] != "r") & (X["size"] > 7)) | X["gap"].isna()
    model = st.RuleSetClassifier().fit(X, y)
    rules = model.rules()
    assert set(rules["rule"]) == {"size > 7 and not (colour = r)", "gap is missing", "otherwise"}
    assert (rules["precision"] == 1).all() and rules["coverage"].sum() == pytest.approx(1)
    assert rules["n"].tolist() == np.bincount(model.apply(X)).tolist()
    assert model.predict(X.head(1).assign(colour="new", size=9, gap=1.0)).tolist() == [True]
    assert "if gap is missing then True" in str(model)


def test_noise_gives_hardly_any_rules():
    X, _ = table(600)
    labels = (np.random.default_rng(seed).random(600) < 0.3 for seed in range(10))
    assert np.mean([len(st.RuleSetClassifier().fit(X, y).rules()) - 1 for y in labels]) < 0.5


@pytest.mark.parametrize(
    ("name", "binary"), [("boosted", False), ("boosted", True), ("rules", True)]
)
def test_they_work_in_a_study(name, binary, tmp_path):
    X, y = table()
    settings = {"n_estimators": 20} if name == "boosted" else {}
    study = st.analyze(X.assign(y=y > 0 if binary else y), target="y", model=name, **settings)
    assert type(study.model).__name__ in str(study)
    importance = study.importance().set_index("predictor")
    assert (
        importance.index[0] == "a"
        and importance["importance"]["d"] < importance["importance"]["a"] / 10
    )
    assert len(study.compare(["tree"], n_folds=3)) == 2
    study.save(tmp_path / "model.json")
    np.testing.assert_array_equal(
        st.load(tmp_path / "model.json").predict(X), study.model.predict(X)
    )


def sizes_count_rows(model):
    return {"check_sample_weight_equivalence_on_dense_data": "sizes and tests count rows"}


@parametrize_with_checks(
    [
        st.BoostedClassifier(n_estimators=20),
        st.BoostedClassifier(n_estimators=20, algorithm="adaboost"),
        st.BoostedRegressor(n_estimators=30),
        st.RuleSetClassifier(),
    ],
    expected_failed_checks=sizes_count_rows,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)
