"""Cross-validation, validation on another table, and stability."""

import numpy as np
import pandas as pd
import pytest
from examples import DATA
from sklearn.metrics import adjusted_rand_score, brier_score_loss, roc_auc_score
from sksurv.metrics import concordance_index_censored

import stattrees as st
from stattrees import metrics
from stattrees.analysis.agreement import Pairs
from stattrees.analysis.folds import Cases
from stattrees.cli import main

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
SURVIVAL = {"time": "time", "event": "cens"}
DEEP = {"adjust": "none", "alpha": 1.0}


@pytest.fixture(scope="module")
def gbsg2():
    return pd.read_csv(DATA / "gbsg2.csv")


def noise(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde"))
    return X.assign(time=rng.exponential(size=n), cens=rng.random(n) < 0.7), rng


def test_a_deep_tree_on_noise_validates_at_chance():
    scores = st.analyze(noise(1000)[0], **SURVIVAL, **DEEP).validate(3).scores
    assert scores.loc["concordance", "apparent"] > 0.6
    assert scores.loc["concordance", "validated"] == pytest.approx(0.5, abs=0.025)
    assert scores.loc["concordance", "low"] < 0.5 < scores.loc["concordance", "high"]
    assert scores.loc["brier_skill", "high"] < 0
    assert scores.loc["calibration_slope", "low"] < 0 < scores.loc["calibration_slope", "high"]


def test_each_fold_is_grown_anew_and_scored_by_itself(gbsg2):
    study = st.analyze(gbsg2, **SURVIVAL)
    result, expected = study.validate(1, 4), []
    for train, test in Cases.of(study).folds(4):
        model = st.analyze(gbsg2.iloc[train.rows], **SURVIVAL).model
        rows = gbsg2.iloc[test.rows]
        expected.append(
            concordance_index_censored(rows.cens == 1, rows.time, model.predict(rows))[0]
        )
    np.testing.assert_allclose(result.folds["concordance"], expected)
    assert result.scores.loc["concordance", "validated"] == pytest.approx(np.mean(expected))
    assert result.calibration["n"].sum() == 686


def test_another_table_of_classes(tmp_path):
    data = pd.read_csv(DATA / "titanic.csv")
    study, test = st.analyze(data[::2], target="survived"), data[1::2]
    test.to_csv(path := tmp_path / "test.csv", index=False)
    scores = study.validate(data=path).scores
    p, hit = study.model.predict_proba(test)[:, 1], test.survived == study.model.classes_[1]
    expected = {"auc": roc_auc_score(hit, p), "brier": brier_score_loss(hit, p)}
    expected["brier_skill"] = 1 - expected["brier"] / hit.var(ddof=0)
    expected["calibration_slope"] = np.polyfit(p, hit, 1)[0]
    np.testing.assert_allclose(scores["validated"][list(expected)], list(expected.values()))
    width = scores.loc["brier", "high"] - scores.loc["brier", "low"]
    assert width == pytest.approx(4 * ((hit - p) ** 2).sem(), rel=0.5)
    with pytest.raises(st.InputError, match="study's classes"):
        study.validate(data=test.assign(survived=["maybe", *test.survived.astype(str)[1:]]))


def test_another_table_of_numbers_reports_the_rows_left_out(gbsg2):
    study, test = st.analyze(gbsg2[::2], target="age"), gbsg2[1::2]
    result = study.validate(data=test.assign(age=test.age.mask(test.index == 1)))
    error = ((test.age - study.model.predict(test))[1:] ** 2).mean()
    assert result.scores.loc["squared_error", "validated"] == pytest.approx(error)
    assert "Left out 1 row" in repr(result)


@pytest.mark.parametrize("delayed", [False, True])
def test_competing_risks_and_delayed_entry_reach_the_scores(delayed):
    data = pd.read_csv(DATA / "mgus2.csv").drop(columns="id")
    codes = {"event_value": "death", "censored": "censored", "competing": "progression"}
    if delayed:
        data["entry"] = np.random.default_rng(0).uniform(-30, 50, len(data)).clip(min=0)
        data = data.query("entry < time")
    roles = {"time": "time", "event": "cause", "entry": "entry" if delayed else None}
    study, test = st.analyze(data[::2], **roles, **codes), data[1::2]
    result = study.validate(data=test, times=[60])
    y, scores = st.surv(test.time, test.cause, entry=test.get("entry"), **codes), result.scores
    expected = metrics.concordance(y, study.model.predict(test))
    assert scores.loc["concordance", "validated"] == pytest.approx(expected)
    assert 0 < scores.loc["brier_skill", "validated"] < 0.5
    assert scores.loc["calibration_slope", "apparent"] == pytest.approx(1, abs=0.15)
    assert "incidence at 60" in repr(result)


def test_a_forest_validates_below_its_apparent_figures(gbsg2):
    result = st.analyze(gbsg2, **SURVIVAL, model="forest", n_estimators=20).validate(n_folds=3)
    concordance = result.scores.loc["concordance"]
    assert 0.62 < concordance["validated"] < concordance["apparent"]


def test_treatment_subgroups_validate_only_if_they_are_real():
    data, rng = noise(1500)
    data["arm"] = np.arange(1500) % 2
    roles = SURVIVAL | {"treatment": "arm"}
    chance = st.analyze(data, **roles, **DEEP).validate(2).scores.loc["effect_contrast"]
    assert chance["low"] < 1 < chance["high"] < chance["apparent"]
    data["time"] *= 1 + 2 * data.arm * (data.a > 0)
    result = st.analyze(data, **roles).validate(2)
    assert result.scores.loc["effect_contrast", "low"] > 1.5
    observed = result.calibration.set_index("group")["observed"]
    assert observed[["lower", "higher"]].tolist() == pytest.approx([1 / 3, 1], rel=0.25)
    assert "hazard ratio by predicted effect" in repr(result)


def test_counts_and_order_change_nothing():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(2, size=(900, 4)), columns=["a", "b", "arm", "y"])
    data["y"] |= data.a & data.arm
    counted = data.value_counts().reset_index()
    roles = {"target": "y", "treatment": "arm", "effect": "risk_difference"}
    first, second = st.analyze(data, **roles), st.analyze(counted, freq_weight="count", **roles)
    assert Cases.of(first).sample().counts.tolist() == Cases.of(second).sample().counts.tolist()
    assert len(Cases.of(first).rows) == len(counted)
    pd.testing.assert_frame_equal(first.validate(1).scores, second.validate(1).scores)
    pd.testing.assert_frame_equal(first.honest().leaves(), second.honest().leaves())


def test_clusters_stay_whole():
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(60), 12)
    # The outcome is its cluster's, which x identifies.
    x, y = rng.normal(size=(2, 60))[:, cluster]
    data = pd.DataFrame(
        {"x": x, "y": y + rng.normal(0, 0.1, 720), "psu": cluster, "w": 1 + cluster % 3}
    )
    study = st.analyze(data, target="y", cluster="psu", survey_weight="w", n_bins=20, **DEEP)
    scores = study.validate(1).scores.loc["r_squared"]
    assert scores["validated"] < 0.05 < scores["apparent"]
    held_out = study.honest()
    assert set(held_out.counts.groupby(cluster).sum()) == {0, 12}
    assert held_out.leaves()["design_df"].max() < 30
    assert study.stability(3).predictors["anywhere"].tolist() == [1]
    for refused in (study.prune, study.corrected_leaves):
        with pytest.raises(st.InputError, match="survey design"):
            refused()


def test_the_command_line_validates(capsys):
    path = str(DATA / "gbsg2.csv")
    assert main(["fit", path, "--time", "time", "--event", "cens", "--validate"]) == 0
    assert "10 repeats of 10 folds" in capsys.readouterr().out


@pytest.mark.parametrize("n_leaves", [3, 40])
def test_pairs_are_those_of_the_full_matrix(n_leaves):
    rng = np.random.default_rng(0)
    (first, second), counts = rng.integers(n_leaves, size=(2, 50)), rng.integers(1, 4, 50)
    pairs, a, b = Pairs.of(first, second, counts), first.repeat(counts), second.repeat(counts)
    same_a, same_b = (own[:, None] == own for own in (a, b))
    np.testing.assert_allclose(pairs.within_shared, np.bincount(a, (same_a & same_b).sum(1) - 1))
    np.testing.assert_allclose(pairs.across_shared, np.bincount(a, (~same_a & same_b).sum(1)))
    assert pairs.adjusted_rand == pytest.approx(adjusted_rand_score(a, b))


@pytest.mark.parametrize("roles", [SURVIVAL, {"target": "tgrade"}, {"target": "age"}])
def test_regrowing_in_place_equals_refitting(gbsg2, roles):
    # With a bin for every value, holding the bins fixed changes nothing.
    coarse = gbsg2.assign(**{name: gbsg2[name].rank() // 100 for name in gbsg2.select_dtypes(int)})
    data = coarse.assign(cens=gbsg2.cens, menostat=gbsg2.menostat.mask(gbsg2.index % 9 == 0))
    fast = st.analyze(data, **roles, min_samples_leaf=0.05).stability(15)
    slow = st.analyze(data, **roles, min_samples_leaf=0.05, force={}).stability(15)
    assert fast.notices != slow.notices
    for table in ("predictors", "sizes"):
        pd.testing.assert_frame_equal(getattr(fast, table), getattr(slow, table))
    assert fast.agreement == pytest.approx(slow.agreement, abs=0.02)


def test_a_real_cut_recurs_and_noise_seldom_splits():
    data, rng = noise(600)
    assert st.analyze(data, **SURVIVAL).stability(100).sizes["share"][0] > 0.85
    data["stage"] = rng.integers(1, 5, 600)
    data["time"] /= 1 + 4 * (data.stage > 2)
    result = st.analyze(data, **SURVIVAL).stability(100)
    assert result.cuts.iloc[0].tolist() == ["stage", "<= 2", 1, 1, True]
    assert result.predictors["anywhere"][1:].max() < 0.15
    assert result.leaves["together"].min() > 0.9
    assert result.leaves["with_others"].max() == 0
    assert "stage      <= 2" in repr(result)


def test_compare_reports_stability(gbsg2):
    rivals = {"deep": st.SurvivalTree(**DEEP), "forest": st.RandomSurvivalForest(n_estimators=3)}
    stability = st.analyze(gbsg2, **SURVIVAL, max_depth=1).compare(rivals, n_folds=4)["stability"]
    assert 0 < stability[1] < stability[0] <= 1
    assert np.isnan(stability[2])


def test_refusals_name_only_what_would_work(gbsg2):
    with pytest.raises(st.InputError, match="no option 'times'"):
        st.analyze(gbsg2, target="horTh", max_depth=1).leaves(times=[365])
    boosted = st.analyze(gbsg2, target="horTh", model="boosted", n_estimators=2)
    with pytest.raises(st.InputError, match=r"Use importance\(\)\.$"):
        boosted.nodes()
    with pytest.raises(st.InputError, match="survival outcome only"):
        boosted.importance(times=[365])
