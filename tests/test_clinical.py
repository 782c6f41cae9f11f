"""Single trees with delayed entry and competing risks."""

import numpy as np
import pandas as pd
import pytest
from clinical import SURVIVAL, survival_rate
from clinical_examples import BY_GROUP, CODES, TIMES, assert_as_in_r, cohort, leaves_by_group
from examples import ROOT
from numpy.testing import assert_allclose
from scipy.stats import binom, chi2, norm

import stattrees as st
from stattrees.cli import main
from stattrees.inputs.errors import InputError
from stattrees.stats.incidence import Incidence

both_cohorts = pytest.mark.parametrize("name", ["tied", "untied"])
both_targets = pytest.mark.parametrize("kind", ["entry", "competing"])


def target(data, kind):
    if kind == "entry":
        return st.surv(data["time"], data["status"] == 1, entry=data["entry"])
    entry = data["entry"] if kind == "both" else None
    return st.surv(data["time"], data["status"], entry=entry, **CODES)


def by_group(data, kind, **settings):
    return st.SurvivalTree(**BY_GROUP, **settings).fit(data[["group"]], target(data, kind))


def statistic(tree):
    return tree.nodes()["statistic"][0]


def slow_log_rank(data, scores):
    """The score test, with a column of `scores` for each degree of freedom."""
    excess, variance = 0, 0
    for time in data["time"][data["status"] == 1].unique():
        at_risk = scores[(data["entry"] < time) & (data["time"] >= time)]
        events = scores[(data["time"] == time) & (data["status"] == 1)]
        n, d, centred = len(at_risk), len(events), at_risk - at_risk.mean(axis=0)
        excess += events.sum(axis=0) - d * at_risk.mean(axis=0)
        variance += d * (n - d) / max(n - 1, 1) * centred.T @ centred / n
    return excess @ np.linalg.solve(variance, excess)


@both_cohorts
def test_tests_equal_those_of_r(name):
    data, r = cohort(name)
    pair = data[data["group"].isin(["b", "d"])]
    assert_as_in_r(statistic(by_group(data, "entry")), r["score"])
    assert_as_in_r(statistic(by_group(data, "both")), r["score"])
    assert_as_in_r(statistic(by_group(pair, "entry")), r["score_pair"])
    assert_as_in_r(statistic(by_group(data, "competing")), r["gray"])
    assert_as_in_r(statistic(by_group(pair, "competing")), r["gray_pair"])
    assert_as_in_r(statistic(by_group(data, "competing", test="logrank")), r["cause_specific"])
    assert_as_in_r(st.metrics.concordance(target(data, "entry"), data["size"]), r["concordance"])
    if name == "untied":
        assert_as_in_r(statistic(by_group(data, "entry")), r["breslow"])


@both_cohorts
def test_curves_with_entry_equal_survfit(name):
    data, r = cohort(name)
    leaves = leaves_by_group(by_group(data, "entry"), data, times=TIMES)
    with_causes = leaves_by_group(by_group(data, "both"), data, times=TIMES)
    for group, expected in r["groups"].items():
        for key, suffix in [("survival", ""), ("low", "_low"), ("high", "_high")]:
            found = leaves.loc[group, [f"survival_{time}{suffix}" for time in TIMES]]
            assert_as_in_r(found, expected[key])
        found = with_causes.loc[group, [f"incidence_{time}" for time in TIMES]]
        assert_as_in_r(found, expected["incidence_with_entry"])


@both_cohorts
def test_incidence_equals_cuminc(name):
    data, r = cohort(name)
    tree = by_group(data, "competing")
    for group, expected in r["groups"].items():
        X = pd.DataFrame({"group": [group]})
        assert_as_in_r(tree.predict_incidence(X, TIMES)[0], expected["incidence"])
        assert_as_in_r(tree.predict_incidence(X, TIMES, competing=True)[0], expected["competing"])
        curve = Incidence(tree.estimates_.table(tree.apply(X)[0]))
        assert_as_in_r(curve.variance_at(TIMES), expected["variance"])
        free = 1 - np.add(expected["incidence"], expected["competing"])
        assert_as_in_r(tree.predict_survival(X, TIMES)[0], free)


@pytest.mark.parametrize("missing", [False, True])
def test_the_trend_with_entry_equals_a_slow_score_test(missing):
    data, _ = cohort("tied")
    x = data["group"].map({"d": 0, "a": 1, "b": 2, "c": 3}) + (data["size"] > 0.5)
    x = x.mask(missing & (data.index % 3 == 0))
    ranks = (x.rank() - x.rank().mean()).fillna(0)
    scores = np.column_stack([ranks, x.isna()])[:, : 1 + missing].astype(float)
    tree = st.SurvivalTree(max_depth=1, min_samples_leaf=1).fit(x.to_frame(), target(data, "entry"))
    expected = chi2.sf(slow_log_rank(data, scores), 1 + missing)
    assert tree.candidates()["p_global"][0] == pytest.approx(expected, rel=1e-6)


def slow_gray(time, status, group):
    """Gray's scores and their covariance, without ties."""
    times, groups = np.sort(time[status > 0]), np.unique(group)
    member = group[:, None] == groups
    at_risk = (time >= times[:, None]) @ (1.0 * member)
    d, c = (((time == times[:, None]) & (status == k)) @ (1.0 * member) for k in (1, 2))
    safe = np.maximum(at_risk, 1)
    after = np.cumprod(1 - (d + c) / safe, axis=0)
    before = np.vstack([np.ones(len(groups)), after[:-1]])
    h = at_risk / np.where(at_risk > 0, before, 1)
    rises = before * d / safe
    exposed = h * (1 - rises.cumsum(axis=0) + rises)
    scores = (d - d.sum(axis=1)[:, None] * exposed / exposed.sum(axis=1)[:, None]).sum(axis=0)
    step = d.sum(axis=1) / h.sum(axis=1)
    pooled = step.cumsum()
    a = np.array([np.diag(own) - np.outer(own, own) / own.sum() for own in h])
    terms, covariance = a * (step / (1 - pooled + step))[:, None, None], 0
    for t in range(len(times)):
        later = terms[t + 1 :].sum(axis=0)
        f = np.divide(1 - pooled[t], after[t], out=np.zeros(len(groups)), where=after[t] > 0)
        own, other = a[t] + (1 - f) * later, f * later
        covariance += own * (at_risk[t] > 0) * before[t] * step[t] / safe[t] @ own.T
        covariance += other * c[t] * (before[t] / safe[t]) ** 2 @ other.T
    return scores, covariance


def test_grays_trend_equals_a_slow_contrast():
    data, r = cohort("untied")
    x = data["group"].map({"d": 0, "a": 1, "b": 2, "c": 3})
    scores, covariance = slow_gray(data["time"].to_numpy(), data["status"].to_numpy(), x.to_numpy())
    assert_as_in_r(scores[1:] @ np.linalg.solve(covariance[1:, 1:], scores[1:]), r["gray"])
    ranks = np.unique(x.rank())
    tree = st.SurvivalTree(max_depth=1).fit(x.to_frame(), target(data, "competing"))
    expected = chi2.sf((ranks @ scores) ** 2 / (ranks @ covariance @ ranks), 1)
    assert tree.candidates()["p_global"][0] == pytest.approx(expected, rel=1e-6)


@both_targets
def test_the_binary_search_finds_a_cut_as_good_as_trying_each(kind):
    data, _ = cohort("untied")
    x = data["group"].map({"d": 0, "a": 2, "b": 4, "c": 6}) + (data["size"] > 0.5)
    each = [statistic(by_group(data.assign(group=x > cut), kind)) for cut in range(7)]
    tree = st.SurvivalTree(split="binary", min_samples_leaf=1, max_depth=1)
    assert statistic(tree.fit(x.to_frame(), target(data, kind))) == pytest.approx(max(each))


@both_targets
def test_merging_joins_the_pair_that_differs_least(kind):
    data, _ = cohort("tied")
    pairs = [[a, b] for a in "abcd" for b in "abcd" if a < b]
    each = [statistic(by_group(data[data["group"].isin(pair)], kind)) for pair in pairs]
    settings = BY_GROUP | {"alpha_merge": chi2.sf(min(each), 1) * 0.999}
    tree = st.SurvivalTree(**settings).fit(data[["group"]], target(data, kind))
    first, second = tree.apply(pd.DataFrame({"group": pairs[np.argmin(each)]}))
    assert first == second != 0
    settings["alpha_merge"] /= 0.998
    assert len(tree.set_params(**settings).fit(data[["group"]], target(data, kind)).leaves()) == 4


@pytest.mark.parametrize("split", ["multiway", "exhaustive", "binary"])
@pytest.mark.parametrize("kind", ["entry", "competing", "both"])
def test_counts_equal_repeated_rows_in_any_order(kind, split):
    data, rng = cohort("tied")[0], np.random.default_rng(0)
    X, y, counts = data[["group", "size"]], target(data, kind), rng.integers(1, 5, len(data))
    rows = rng.permutation(np.repeat(np.arange(len(y)), counts))
    counted = st.SurvivalTree(split=split).fit(X, y, freq_weight=counts)
    repeated = st.SurvivalTree(split=split).fit(X.iloc[rows], y[rows])
    assert len(counted.nodes()) > 1
    pd.testing.assert_frame_equal(counted.nodes(), repeated.nodes())
    pd.testing.assert_frame_equal(counted.leaves(TIMES), repeated.leaves(TIMES))


def test_entry_at_zero_changes_nothing():
    data = cohort("tied")[0].assign(entry=0)
    plain = st.SurvivalTree(**BY_GROUP).fit(data[["group"]], st.surv(data.time, data.status == 1))
    entered = by_group(data, "entry")
    assert statistic(entered) == pytest.approx(statistic(plain))
    assert_allclose(entered.predict(data[["group"]]), plain.predict(data[["group"]]))


def test_a_thin_early_risk_set_is_flagged():
    X, time = np.arange(42.0)[:, None] % 2, np.append([1, 9], np.linspace(5, 9, 40))
    for early, is_thin in [(2, True), (42, False)]:
        y = st.surv(time, np.ones(42), entry=np.where(np.arange(42) < early, 0, 3))
        tree = st.SurvivalTree(max_depth=0).fit(X, y)
        assert tree.leaves()["thin_risk_set"][0] == is_thin == ("unsteady" in str(tree))


def test_refusals():
    data, _ = cohort("tied")
    X, both = data[["group"]], target(data, "both")
    for message, attempt in {
        "delayed entry": lambda: st.SurvivalTree(test="gray").fit(X, both),
        "needs competing": lambda: by_group(data, "entry", test="gray"),
        "design-based": lambda: st.SurvivalTree().fit(X, both, survey_weight=data["time"]),
        "cannot honour": lambda: st.CARTSurvivalTree().fit(X, both),
        "must enter before": lambda: st.surv([1, 2], [1, 0], entry=[0, 2]),
        "negative": lambda: st.surv([1, 2], [1, 0], entry=[-1, 0]),
        "codes that occur": lambda: st.surv([1, 2], [1, 0], competing=2),
        "neither event_value": lambda: st.surv([1, 2], [1, 0], event_value=1, competing=1),
    }.items():
        with pytest.raises(InputError, match=message):
            attempt()


def test_a_row_without_an_entry_is_left_out_with_a_notice():
    data, _ = cohort("tied")
    with pytest.warns(st.DataWarning, match="3 rows"):
        tree = by_group(data.assign(entry=data["entry"].mask(data.index < 3)), "entry")
    assert statistic(tree) == pytest.approx(statistic(by_group(data[3:], "entry")))


def test_progression_in_mgus2_from_the_command_line(capsys):
    path = ROOT / "data" / "mgus2.csv"
    codes = {"event_value": "progression", "competing": "death", "censored": "censored"}
    options = [f"--{name.replace('_', '-')}={code}" for name, code in codes.items()]
    assert main(["fit", str(path), "--time=time", "--event=cause", *options]) == 0
    study = st.analyze(path, time="time", event="cause", **codes)
    assert capsys.readouterr().out == f"{study}\n"
    assert "Gray's test" in " ".join(str(study).split()) and "incidence" in str(study)
    assert study.collapse(0).leaves(times=[240])["incidence_240"][0] == pytest.approx(
        0.1, abs=0.005
    )


@pytest.mark.parametrize(("number", "scenario"), list(enumerate(SURVIVAL)))
def test_noise_is_split_at_most_alpha_of_the_time(number, scenario):
    rate = survival_rate(scenario, 150, split=("multiway", "binary")[number % 2])
    assert rate * 150 <= binom.ppf(0.998, 150, 0.05)


def test_a_trend_on_shared_periods_is_close_to_the_exact_one():
    """Entry at the very start changes nothing but the method, which then pools 4,000 times."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 5, (6000, 4))).add_prefix("x")
    time, end = rng.exponential(np.exp(-0.03 * X.x0)), rng.exponential(1 + X.x1)
    follow_up = 1 + np.minimum(time, end), time <= end
    pooled, exact = (
        st.SurvivalTree(max_depth=1).fit(X, y).candidates(0).set_index("predictor")["p_global"]
        for y in (st.surv(*follow_up, entry=np.full(6000, 0.5)), st.surv(*follow_up))
    )
    assert exact["x0"] < 0.05 and not pooled.equals(exact)
    assert norm.isf(pooled[X.columns] / 2) == pytest.approx(norm.isf(exact[X.columns] / 2), abs=0.1)
