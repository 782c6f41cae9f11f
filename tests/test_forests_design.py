"""Forests under a survey design."""

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter

import stattrees as st

DESIGN = {"survey_weight": "w", "strata": "stratum", "cluster": "psu"}
OUTCOMES = [{"target": "high"}, {"target": "y"}, {"time": "time", "event": "event"}]


@pytest.fixture(scope="module")
def data():
    """Each cluster has a level of its own, which `place` gives away."""
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(40), 20)
    x = rng.normal(size=800)
    y = x + 2 * rng.normal(size=40)[cluster] + rng.normal(size=800)
    columns = {"x": x, "place": rng.random(40)[cluster], "kind": rng.choice(list("abcd"), 800)}
    columns |= {"y": y, "high": y > 0, "time": np.exp(-y / 3), "event": rng.random(800) < 0.7}
    design = {"w": rng.lognormal(0.2 * y, 0.5), "stratum": cluster // 4, "psu": cluster % 4}
    return pd.DataFrame(columns | design)


def forest(data, **options):
    options = {"predictors": ["x", "place", "kind"], "n_estimators": 40} | DESIGN | options
    return st.analyze(data, model="forest", **options)


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_the_scale_of_weights_the_order_of_rows_and_the_names_of_clusters_do_not_matter(
    data, outcome
):
    other = data.sample(frac=1, random_state=0).assign(w=data["w"] * 1234.567, psu=9 - data["psu"])
    first, second = forest(data, **outcome), forest(other, **outcome)
    np.testing.assert_array_equal(*(s.model.predict(data[s.predictors]) for s in (first, second)))
    pd.testing.assert_frame_equal(first.importance(), second.importance())
    assert first.importance()["predictor"][0] == "x"
    assert "clusters drawn" in str(first)


@pytest.mark.parametrize("cluster", ["psu", None])
def test_counts_are_like_repeated_rows(data, cluster):
    counted = data.assign(count=1 + np.arange(800) % 3)
    repeated = counted.loc[counted.index.repeat(counted["count"])]
    first = forest(counted, target="y", freq_weight="count", cluster=cluster)
    second = forest(repeated, target="y", cluster=cluster)
    pd.testing.assert_series_equal(first.out_of_bag(), second.out_of_bag())


def test_leaves_are_weighted(data):
    classes, numbers, survival = (
        forest(data, max_depth=0, max_samples=1.0, **outcome).model for outcome in OUTCOMES
    )
    X, w, times = data[["x", "place", "kind"]].head(1), data["w"], [0.5, 1, 2]
    assert classes.predict_proba(X)[0, 1] == pytest.approx(np.average(data["high"], weights=w))
    assert numbers.predict(X)[0] == pytest.approx(np.average(data["y"], weights=w), rel=1e-5)
    whole = (w * 1e8).round()
    expected = KaplanMeierFitter().fit(data["time"], data["event"], weights=whole).predict(times)
    np.testing.assert_allclose(survival.predict_survival(X, times)[0], expected, atol=1e-6)


def test_splits_follow_the_weights_and_sizes_count_cases():
    rng = np.random.default_rng(0)
    X, heavy = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"]), np.arange(600) < 150
    y = np.where(heavy, X["a"], X["b"])
    model = st.ForestRegressor(n_estimators=1, max_features=None, max_samples=1.0)
    assert model.fit(X, y).tree(0).nodes()["predictor"][0] == "b"
    nodes = model.fit(X, y, survey_weight=1 + 99 * heavy).tree(0).nodes()
    assert (nodes["predictor"][0], nodes["n"][0], nodes["n"].min()) == ("a", 600, 3)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_whole_clusters_are_drawn_evenly_from_the_strata(data, bootstrap):
    study = forest(data, target="y", n_estimators=1, bootstrap=bootstrap)
    left_out = study.oob_predictions()["mean"].notna().groupby([data["stratum"], data["psu"]])
    assert set(left_out.mean()) == {0, 1}
    assert bootstrap or set(left_out.mean().groupby("stratum").sum()) == {1, 2}


def test_out_of_bag_scores_are_weighted_and_do_not_reward_knowing_the_cluster(data):
    study, naive = forest(data, target="y"), forest(data, target="y", cluster=None)
    errors = (study.oob_predictions()["mean"] - data["y"]) ** 2
    found = study.out_of_bag()
    assert found["squared_error"] == pytest.approx(np.average(errors, weights=data["w"]))
    assert found["score"] < 0.25 < 0.45 < naive.out_of_bag()["score"]
    place, naive_place = (
        s.importance().set_index("predictor").loc["place"] for s in (study, naive)
    )
    assert place["importance"] < 2 * place["standard_error"] < naive_place["importance"]


def test_partial_dependence_is_weighted(data):
    study = forest(data, target="y")
    predicted = study.model.predict(data[study.predictors].assign(kind="a"))
    found = study.partial_dependence("kind", values=["a"])["mean"][0]
    assert found == pytest.approx(np.average(predicted, weights=data["w"]))
