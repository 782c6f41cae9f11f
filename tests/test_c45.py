"""C4.5, and fractional cases in every impurity tree."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import slow_c45
from scipy.stats import entropy
from sklearn.utils.estimator_checks import parametrize_with_checks

import stattrees as st
from stattrees.growth import fractional
from stattrees.stats.error_bound import Confidence, estimated_errors
from stattrees.tree import mixing

pytestmark = pytest.mark.filterwarnings("ignore::stattrees.DataWarning")

SKY = {"s": "sunny", "o": "overcast", "r": "rain"}
PLAY = pd.Series([{"y": "yes", "n": "no"}[k] for k in "nnyyynynyyyyyn"], name="play")
NOMINAL = pd.DataFrame(
    {
        "outlook": [SKY[k] for k in "ssorrrossrsoor"],
        "temperature": [{"h": "hot", "m": "mild", "c": "cool"}[k] for k in "hhhmcccmcmmmhm"],
        "humidity": [{"h": "high", "n": "normal"}[k] for k in "hhhhnnnhnnnhnh"],
        "windy": [{"y": "yes", "n": "no"}[k] for k in "nynnnyynnnyyny"],
    }
)
NUMERIC = NOMINAL.assign(
    temperature=[85, 80, 83, 70, 68, 65, 64, 72, 69, 75, 75, 72, 81, 71],
    humidity=[85, 90, 78, 96, 80, 70, 65, 95, 70, 80, 70, 90, 75, 80],
)
# Quinlan's example of an unknown value: the overcast day with temperature 72 and humidity 90.
UNKNOWN = NUMERIC.assign(outlook=NUMERIC["outlook"].mask(NUMERIC.index == 11))


def mixed_data(seed, n=120, gaps=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "a": rng.choice(list("pqrst"), n, p=[0.4, 0.3, 0.15, 0.1, 0.05]),
            "b": rng.choice(list("uv"), n, p=[0.8, 0.2]),
            "c": rng.choice(list("klm"), n, p=[0.7, 0.2, 0.1]),
            "x": rng.normal(size=n).round(1),
            "z": rng.integers(0, 6, n).astype(float),
        }
    )
    signal = X["x"] + (X["a"] == "q") - (X["b"] == "v") * (X["z"] - 2) + rng.normal(size=n)
    y = np.digitize(signal, [0.0, 1.2][: 1 + seed % 2])
    return X.mask(rng.random(X.shape) < gaps), y


def outline(model):
    tree, names = model.tree_, model.feature_names_in_
    for node in tree.depth_first():
        record, leaf = tree.nodes[node], tree.is_leaf[node]
        has_cut = not leaf and record["levels_start"] < 0
        cut = tree.nodes["upper"][record["first_child"]] if has_cut else None
        yield None if leaf else names[record["predictor"]], cut, record["n"]


def assert_same_outline(first, second):
    first, second = list(first), list(second)
    assert [node[:2] for node in first] == [node[:2] for node in second]
    assert [node[2] for node in first] == pytest.approx([node[2] for node in second])


def root_scores(X, **settings):
    model = st.C45Classifier(confidence=None, **settings).fit(X, PLAY)
    return model.candidates(0).set_index("predictor")["statistic"]


@pytest.mark.parametrize("settings", [{}, {"criterion": "entropy", "confidence": None}])
@pytest.mark.parametrize(
    ("X", "dry", "humid"), [(NOMINAL, "= normal", "= high"), (NUMERIC, "<= 75", "> 75")]
)
def test_the_textbook_weather_trees(X, dry, humid, settings):
    leaves = st.C45Classifier(**settings).fit(X, PLAY).leaves()
    assert set(leaves[["rule", "predicted", "n"]].itertuples(index=False, name=None)) == {
        ("outlook = overcast", "yes", 4),
        ("outlook = rain and windy = no", "yes", 3),
        ("outlook = rain and windy = yes", "no", 2),
        (f"outlook = sunny and humidity {dry}", "yes", 2),
        (f"outlook = sunny and humidity {humid}", "no", 3),
    }


def test_gains_and_ratios_match_worked_values_and_scipy():
    gains, ratios = (root_scores(NOMINAL, criterion=name) for name in ("entropy", "gain_ratio"))
    assert list(gains[NOMINAL.columns]) == pytest.approx([0.247, 0.029, 0.152, 0.048], abs=5e-4)
    assert list(ratios[NOMINAL.columns]) == pytest.approx([0.156, 0.019, 0.152, 0.049], abs=5e-4)
    for name in NOMINAL:
        table = pd.crosstab(NOMINAL[name], PLAY).to_numpy()
        rows, columns, cells = (
            entropy(t, base=2) for t in (table.sum(1), table.sum(0), table.flat)
        )
        assert gains[name] == pytest.approx(rows + columns - cells)
        assert ratios[name] == pytest.approx(gains[name] / rows)


def test_the_textbook_example_of_an_unknown_value():
    assert root_scores(UNKNOWN, criterion="entropy")["outlook"] == pytest.approx(0.199, abs=5e-4)
    assert root_scores(UNKNOWN)["outlook"] == pytest.approx(0.199 / 1.809, abs=5e-4)
    model = st.C45Classifier(confidence=None).fit(UNKNOWN, PLAY)
    assert sorted(model.leaves()["n"]) == pytest.approx([2, 2 + 5 / 13, 3, 3 + 3 / 13, 3 + 5 / 13])
    day = pd.DataFrame([["sunny", 70, np.nan, "no"]], columns=UNKNOWN.columns)
    assert model.predict_proba(day)[0] == pytest.approx([0.56, 0.44], abs=5e-3)
    assert model.nodes()["rule"][model.apply(day)[0]] == "outlook = sunny and humidity > 75"
    assert " 3.4 " in str(model)


def test_a_better_ratio_with_less_than_average_gain_is_passed_over():
    y = np.repeat([0, 1], 20)
    X = pd.DataFrame(
        {
            "rare": ["a"] * 4 + ["b"] * 36,
            "many": list("ccccddddeeeeffffghij" + "gggghhhhiiiijjjjcdef"),
        }
    )
    found = st.C45Classifier(confidence=None).fit(X, y).candidates(0)
    assert list(found["predictor"]) == ["many", "rare"]
    assert found["statistic"][0] < found["statistic"][1]


def test_a_threshold_that_does_not_pay_for_itself_is_no_split():
    model = st.C45Classifier(confidence=None).fit(NUMERIC[["temperature"]], PLAY)
    assert list(model.nodes()["stop_reason"]) == ["no split gains enough"]


@pytest.mark.parametrize(
    ("errors", "n", "rate"), [(0, 6, 0.206), (0, 9, 0.143), (0, 1, 0.750), (1, 16, 0.157)]
)
def test_the_error_bound_matches_quinlans_example(errors, n, rate):
    assert estimated_errors(n, errors, Confidence.of(0.25)) / n == pytest.approx(rate, abs=5e-4)


def test_quinlans_example_of_pruning():
    X, y = pd.DataFrame({"vote": list("n" * 6 + "y" * 9 + "u")}), [0] * 15 + [1]
    assert len(st.C45Classifier(confidence=None).fit(X, y).leaves()) == 3
    assert list(st.C45Classifier().fit(X, y).nodes()["stop_reason"]) == ["pruned"]


@pytest.mark.parametrize("gaps", [0.0, 0.15])
def test_whole_trees_match_a_slow_c45(gaps):
    n_raised = 0
    for seed in range(12):
        X, y = mixed_data(seed, gaps=gaps)
        by_ratio = seed % 4 < 3
        weights = np.random.default_rng(seed).uniform(0.2, 3, len(y)) ** (seed % 3 == 0)
        records = X.astype(object).where(X.notna(), None).to_dict("records")
        cases = list(zip(records, y, np.ones(len(y)), weights / weights.mean(), strict=True))
        full = slow_c45.grow(cases, cases, by_ratio)
        pruned = slow_c45.prune(slow_c45.collapse(full, cases), cases)
        for confidence, slow in [(None, full), (0.25, pruned)]:
            criterion = "gain_ratio" if by_ratio else "entropy"
            model = st.C45Classifier(criterion=criterion, confidence=confidence).fit(X, y, weights)
            assert_same_outline(outline(model), slow_c45.outline(slow, cases))
            new = mixed_data(99, 15, 0.3)[0]
            rows = new.astype(object).where(new.notna(), None).to_dict("records")
            expected = [slow_c45.shares(slow, cases, row, model.classes_) for row in rows]
            np.testing.assert_allclose(model.predict_proba(new), expected, atol=1e-12)
        n_raised += "before pruning added cases" in str(model)
    assert n_raised >= 2


@pytest.mark.parametrize("gaps", [0.0, 0.15])
def test_weights(gaps):
    X, y = mixed_data(3, 400, gaps)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = st.C45Classifier().fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    counted = st.C45Classifier().fit(X, y, freq_weight=counts)
    assert_same_outline(outline(counted), outline(repeated))
    weighted = st.C45Classifier().fit(X, y, counts)
    assert len(weighted.leaves()) > 5
    for scale in (1e-9, 1 / counts.sum(), 1e9):
        rescaled = st.C45Classifier().fit(X, y, counts * scale)
        assert_same_outline(outline(rescaled), outline(weighted))
        assert np.array_equal(rescaled.predict(X), weighted.predict(X))


@pytest.mark.parametrize("missing", ["branch", "impute"])
def test_after_raising_rows_end_where_they_were_counted(missing):
    for seed in range(8):
        X, y = mixed_data(seed, 1500, 0.02)
        model = st.C45Classifier(missing=missing).fit(X, y)
        leaves = model.leaves()
        counted = np.bincount(model.apply(X), minlength=len(model.tree_))
        assert list(counted[leaves["node"]]) == list(leaves["n"])
        assert leaves["n"].min() > 0


def test_too_many_pieces_are_refused_with_a_depth_that_fits(monkeypatch):
    monkeypatch.setattr(fractional, "_MAX_PIECES", 1500)
    monkeypatch.setattr(fractional, "_PIECES_PER_ROW", 1)
    X, y = mixed_data(0, 400, 0.4)
    with pytest.raises(st.InputError, match="max_depth") as refusal:
        st.C45Classifier().fit(X, y)
    depth = int(re.search(r"max_depth=(\d+)", str(refusal.value))[1])
    assert st.C45Classifier(max_depth=depth, confidence=None).fit(X, y).tree_.depth.max() == depth


@pytest.mark.parametrize(
    "settings",
    [{"missing": "surrogate"}, {"confidence": 0}, {"confidence": 25}, {"criterion": "gini"}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(st.InputError, match=next(iter(settings))):
        st.C45Classifier(**settings).fit(NOMINAL, PLAY)


def test_the_printout_of_a_study():
    text = " ".join(str(st.analyze(NUMERIC.assign(play=PLAY), target="play", model="c45")).split())
    assert "Grown by the gain ratio" in text
    assert "Pruned by estimated errors at confidence = 0.25." in text
    assert "split on outlook: gain ratio = 0.156" in text
    assert "humidity <= 75" in text


@parametrize_with_checks(
    [st.C45Classifier()],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "freq_weight is what repeats rows"
    },
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_regression_stump_shares_and_mixes_by_known_weight():
    X, y = pd.DataFrame({"x": [1, 2, 3, 4, np.nan]}), np.array([0.0, 0, 0, 10, 4])
    model = st.CARTRegressor(missing="fractional", ccp_alpha=0, max_depth=1)
    model.fit(X, y, [1, 1, 1, 2, 1])
    left, right = 0.6 * 4 / 3.6, (20 + 0.4 * 4) / 2.4
    assert list(model.leaves()["n"]) == pytest.approx([3.6, 1.4])
    assert list(model.predict(X)) == pytest.approx([left] * 3 + [right, 0.6 * left + 0.4 * right])


@pytest.mark.parametrize(
    "estimator", [st.CARTClassifier, st.CARTRegressor, st.AIDRegressor, st.THAIDClassifier]
)
def test_every_impurity_tree_takes_fractional_cases(estimator, monkeypatch):
    X, y = mixed_data(0, 400, 0.1)
    model = pickle.loads(pickle.dumps(estimator(missing="fractional").fit(X, y)))
    predict = getattr(model, "predict_proba", model.predict)
    assert len(model.leaves()) > 1
    assert model.leaves()["n"].sum() == pytest.approx(400)
    assert predict(X[:1].mask(np.ones((1, 5), bool))).flat[-1] == pytest.approx(y.mean())
    at_once = predict(X)
    monkeypatch.setattr(mixing, "_PIECES_AT_A_TIME", 5)
    np.testing.assert_allclose(predict(X), at_once)


def test_survival_curves_are_mixed():
    rng = np.random.default_rng(0)
    x = rng.choice([0.0, 1.0], 300, p=[0.7, 0.3])
    y = st.surv(rng.exponential(1 + 4 * x), rng.random(300) < 0.8)
    x[:30] = np.nan
    model = st.CARTSurvivalTree(missing="fractional").fit(x[:, None], y)
    new, times, share = np.array([[0.0], [1.0], [np.nan]]), [0.5, 2.0], np.nanmean(x)
    survival = model.predict_survival(new, times)
    for low, high, both in (survival, model.predict_cumulative_hazard(new, times)):
        assert abs(low - high).min() > 0.1
        assert both == pytest.approx((1 - share) * low + share * high)
    curves = model.predict_survival_function(new)
    np.testing.assert_allclose([curve(times) for curve in curves], survival)
