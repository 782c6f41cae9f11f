"""Reported statistics against SciPy, statsmodels and R."""

import json

import numpy as np
import pandas as pd
import pytest
import slow_statistics as slow
import statsmodels.api as sm
from examples import ESTIMATORS, ROOT, SEARCHES, from_table, outcome_for, patients
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

import stattrees as st


def stored(name):
    return json.loads((ROOT / "tests" / "reference" / f"{name}.json").read_text())


def close(value):
    return pytest.approx(value, rel=1e-8, abs=0, nan_ok=True)


def by_level(estimator, x, y, **settings):
    """A tree with one leaf per level of x."""
    split = st.Split("x", groups=[[level] for level in np.unique(x)])
    model = estimator(force=split, max_depth=1, scales={"x": "nominal"}, **settings)
    return model.fit(pd.DataFrame({"x": x}), y)


def trend_p(estimator, x, y, **settings):
    model = estimator(max_depth=1, **settings).fit(pd.DataFrame({"x": x}), y)
    return model.candidates().p_global[0]


def contrasts(x):
    """Centred mid-ranks, which are zero where x is missing, and an indicator of that."""
    ranks = stats.rankdata(x, nan_policy="omit")
    columns = [np.nan_to_num(ranks - np.nanmean(ranks)), np.isnan(x)]
    return np.column_stack(columns[: 1 + np.isnan(x).any()])


def ordered_predictor(rng, missing):
    x = rng.choice([1.0, 2, 4, 8, 50], 600, p=[0.1, 0.3, 0.2, 0.25, 0.15])
    effect = 0.08 * np.log(x)
    x[rng.random(600) < 0.2 * missing] = np.nan
    return x, effect


@pytest.mark.parametrize("n_groups", [2, 3, 6])
@pytest.mark.parametrize("test", ["pearson", "likelihood_ratio"])
def test_chi_square(test, n_groups):
    rng = np.random.default_rng(n_groups)
    x, y = rng.integers(0, n_groups, 90), rng.integers(0, 4, 90)
    root = by_level(st.CHAIDClassifier, x, y, test=test).nodes().loc[0]
    assert (root.statistic, root.p_raw) == close(getattr(slow, test)([y[x == k] for k in set(x)]))
    assert root.df == 3 * (n_groups - 1)


@pytest.mark.parametrize("n_groups", [2, 3, 6])
@pytest.mark.parametrize("test, small_group_spread", [("f", 4), ("robust", 4), ("robust", 0.1)])
def test_f_and_welch(test, small_group_spread, n_groups):
    rng = np.random.default_rng(n_groups)
    x = np.repeat(np.arange(n_groups), [10] + [50] * (n_groups - 1))
    y = rng.normal(2.0 * (x == 0), np.where(x == 0, small_group_spread, 1))
    expected = slow.welch if (test, small_group_spread) == ("robust", 4) else slow.f
    root = by_level(st.CHAIDRegressor, x, y, test=test).nodes().loc[0]
    assert (root.statistic, root.p_raw) == close(expected([y[x == k] for k in set(x)]))
    assert stats.f.sf(root.statistic, root.df, root.df2) == close(root.p_raw)


def test_logrank_equals_survdiff():
    for case in stored("survdiff"):
        y = st.surv(case["time"], case["event"])
        root = by_level(st.SurvivalTree, case["group"], y).nodes().loc[0]
        assert (root.statistic, root.df) == close((case["chisq"], case["df"]))
        assert root.p_raw == close(stats.chi2.sf(case["chisq"], case["df"]) if root.df else 1)


@pytest.mark.parametrize("split", SEARCHES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_class_trend_is_kruskal_wallis(n_classes, split):
    rng = np.random.default_rng(0)
    x, effect = ordered_predictor(rng, missing=False)
    y = outcome_for(st.CHAIDClassifier, effect, rng, n_classes)
    expected = stats.kruskal(*(x[y == label] for label in range(n_classes))).pvalue
    assert trend_p(st.CHAIDClassifier, x, y, split=split) == close(expected)


def test_class_trend_with_missing_values_is_pillais_trace():
    rng = np.random.default_rng(0)
    x, effect = ordered_predictor(rng, missing=True)
    y = outcome_for(st.CHAIDClassifier, effect, rng, 3)
    manova = sm.MANOVA(contrasts(x), np.column_stack([np.ones(len(y)), y == 1, y == 2]))
    table = manova.mv_test([("classes", np.eye(3)[1:])]).results["classes"]["stat"]
    statistic = (len(y) - 1) * table.loc["Pillai's trace", "Value"]
    assert trend_p(st.CHAIDClassifier, x, y) == close(stats.chi2.sf(statistic, 4))


@pytest.mark.parametrize("split", SEARCHES)
@pytest.mark.parametrize("missing", [False, True])
def test_mean_trend_is_a_regression_on_ranks(missing, split):
    rng = np.random.default_rng(0)
    x, effect = ordered_predictor(rng, missing)
    y = outcome_for(st.CHAIDRegressor, effect, rng)
    expected = sm.OLS(y, sm.add_constant(contrasts(x))).fit().f_pvalue
    assert trend_p(st.CHAIDRegressor, x, y, test="f", split=split) == close(expected)
    assert trend_p(st.CHAIDRegressor, x, y, split=split) >= expected * (1 - 1e-8)


def test_robust_mean_trend_uses_the_sandwich_variance():
    rng = np.random.default_rng(0)
    x, effect = ordered_predictor(rng, missing=False)
    y, score = rng.normal(5 * effect, np.where(x == 50, 5, 1)), contrasts(x)
    t = sm.OLS(y, sm.add_constant(score)).fit(cov_type="HC1").tvalues[1]
    df = np.sum(score**2) ** 2 / np.sum(score**4)
    assert trend_p(st.CHAIDRegressor, x, y) == close(2 * stats.t.sf(abs(t), df))


@pytest.mark.parametrize("split", SEARCHES)
@pytest.mark.parametrize("missing", [False, True])
def test_logrank_trend_is_the_cox_score_test(missing, split):
    rng = np.random.default_rng(0)
    x, effect = ordered_predictor(rng, missing)
    y = st.surv(rng.exponential(np.exp(-effect)), rng.random(len(x)) < 0.8)
    cox, zero = sm.PHReg(y["time"], contrasts(x), y["event"]), np.zeros(1 + missing)
    statistic = cox.score(zero) @ np.linalg.solve(-cox.hessian(zero), cox.score(zero))
    expected = stats.chi2.sf(statistic, 1 + missing)
    assert trend_p(st.SurvivalTree, x, y, split=split) == close(expected)


def test_maximally_selected_p_equals_maxstat():
    """Each case's cuts, on an outcome that makes the first cut best, with a p-value to match b."""
    n_checked = 0
    for case in stored("maxstat"):
        n, left = case["n"], case["left_sizes"]
        if n > 1000 or left[0] < 10 or case["b"] > 3 or case["p"] > 1:
            continue
        x = np.repeat(np.arange(len(left) + 1), np.diff([0, *left, n]))
        # Two cases a row, either side of its mean, keep the noise out of every cut's sum.
        noise = np.tile([1.0, -1.0], n // 2)
        for side in (x == 0, x > 0):
            noise[side] -= noise[side].mean()
        t = stats.t.isf(stats.norm.sf(case["b"]), n - 2)
        gap = t * np.sqrt(noise @ noise / (n - 2) * n / (left[0] * (n - left[0])))
        y = noise + gap * (x == 0)
        model = st.CHAIDRegressor(
            split="binary", test="f", adjust="kass", max_depth=1, min_samples_leaf=10
        )
        best = model.fit(pd.DataFrame({"x": x}), y).candidates().loc[0]
        assert best.groups.startswith("x <= 0.5 ")
        assert best.p_adjusted == close(case["p"])
        n_checked += 1
    assert n_checked >= 15


@pytest.mark.parametrize("split", ["multiway", "binary"])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_family_adjustment(estimator, split):
    X, y = patients(estimator, n=2000)
    X = X[["sex", "site", "noise"]].assign(constant=1, rare=np.arange(len(X)) < 3)

    def candidates(adjust):
        with pytest.warns(st.DataWarning, match="constant"):
            model = estimator(split=split, adjust=adjust, max_depth=1).fit(X, y)
        return model.candidates().set_index("predictor")

    family, kass, none = map(candidates, ["family", "kass", "none"])
    assert none.p_adjusted["site"] == none.p_raw["site"]
    assert kass.p_adjusted["site"] > none.p_adjusted["site"]
    assert family.p_adjusted["rare"] == 1
    # Three predictors could split the node.
    assert family.p_adjusted["sex"] == close(3 * kass.p_raw["sex"])
    smaller = min(kass.p_adjusted["site"], family.p_global["site"])
    assert family.p_adjusted["site"] == close(3 * 2 * smaller)
    assert family.p_global["site"] == close(by_level(estimator, X.site, y).nodes().p_raw[0])


def test_decided_by_names_the_test_with_the_smaller_p():
    steady = [[100 + 6 * k, 100 - 6 * k] for k in range(-4, 5)]
    step = [[100, 100]] * 8 + [[150, 50]]
    for counts, scale, expected in [
        (steady, "ordinal", "trend"),
        (steady, "nominal", "all levels"),
        (step, "ordinal", "groups"),
    ]:
        X, y = from_table(counts)
        X["x"] = pd.Categorical(X.x, ordered=scale == "ordinal")
        assert st.CHAIDClassifier().fit(X, y).nodes().decided_by[0] == expected


def test_class_shares_have_wilson_intervals():
    X, y = from_table([[30, 0, 2], [5, 20, 9], [0, 0, 17]])
    leaves = by_level(st.CHAIDClassifier, X.x, y).leaves()
    for k in range(3):
        low, high = proportion_confint(leaves[f"n_{k}"], leaves.n, method="wilson")
        ours = leaves[[f"share_{k}_low", f"share_{k}_high"]].to_numpy().T
        np.testing.assert_allclose(ours, [low, high], atol=1e-12)


def test_means_have_t_intervals():
    X, y = patients(st.CHAIDRegressor)
    model = st.CHAIDRegressor().fit(X, y)
    for tree in (model, model.collapse(1), model.collapse(0)):
        for leaf in tree.leaves().itertuples():
            own = y[tree.apply(X) == leaf.node]
            assert (leaf.mean, leaf.sd) == close((own.mean(), own.std(ddof=1)))
            interval = stats.ttest_1samp(own, 0).confidence_interval()
            assert (leaf.mean_low, leaf.mean_high) == close(tuple(interval))


def test_leaves_equal_survfit():
    cases = [case for case in stored("survfit") if case["level"] == 0.95]
    rows = pd.concat(
        pd.DataFrame({"x": k} | {name: case[name] for name in ("time", "event", "counts")})
        for k, case in enumerate(cases)
    )
    rows = rows.iloc[np.repeat(np.arange(len(rows)), rows.counts)].reset_index()
    model = by_level(st.SurvivalTree, rows.x, st.surv(rows.time, rows.event))

    def same(ours, theirs):
        np.testing.assert_allclose(np.array(ours, float), np.array(theirs, float), 1e-8, 1e-12)

    for k, case in enumerate(cases):
        row, times = pd.DataFrame({"x": [k]}), case["times"]
        same(model.predict_survival(row, times)[0], case["survival"])
        same(model.predict_cumulative_hazard(row, times)[0], case["cumulative_hazard"])
        leaf = model.leaves(times, horizon=case["horizons"][1]).loc[k]
        same(leaf[["median", "median_low", "median_high"]], case["printed_median"])
        names = [np.format_float_positional(time, trim="-") for time in times]
        same([leaf[f"survival_{name}_low"] for name in names], case["low"])
        same([leaf[f"survival_{name}_high"] for name in names], case["high"])
        same([leaf[f"at_risk_{name}"] for name in names], case["at_risk"])
        same(leaf["restricted_mean"], case["restricted_means"][1][0])
        curve = model.curve(leaf["node"]).set_index("time")
        at_steps = np.isin(times, curve.index)
        for ours, theirs in [("survival", "survival"), ("survival_low", "low")]:
            same(curve[ours][np.array(times)[at_steps]], np.array(case[theirs])[at_steps])


def test_risk_is_observed_over_expected_events():
    X, y = patients(st.SurvivalTree)
    model = st.SurvivalTree().fit(X, y)
    leaves, position = np.unique(model.apply(X), return_inverse=True)
    observed, expected = slow.observed_and_expected([y[position == k] for k in range(len(leaves))])
    assert model.predict(X) == close((observed / expected)[position])
