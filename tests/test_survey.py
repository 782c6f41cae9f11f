"""Design-based tests and estimates, against R's survey package (see reference/survey.R)."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from examples import DATA, ESTIMATORS, ROOT, SEARCHES, assert_same_tree, from_table, patients
from numpy.testing import assert_allclose
from scipy import stats
from survey import SCENARIOS, plain_rate, samples, split_rate, splits

import stattrees as st
from stattrees.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::stattrees.DataWarning")

CASES = json.loads((ROOT / "tests/reference/survey.json").read_text())
NHANES = {"survey_weight": "WTMEC2YR", "strata": "SDMVSTRA", "cluster": "SDMVPSU"}
MODELS = dict(zip(("shares", "means", "curves"), ESTIMATORS, strict=True))


def table(name):
    if name != "nhanes":
        return pd.read_csv(ROOT / "tests/reference/api.csv").query("sample == @name")
    rows = pd.read_csv(DATA / "nhanes.csv")
    time = (rows.WTMEC2YR % 7 + rows.race).rank(method="first")
    return rows.assign(time=time, event=(rows.index + 1) % 3 > 0)


def case_name(case):
    return "-".join(map(str, [case["kind"], case["table"], *case["design"], *case["within"]]))


def fit_case(case):
    """The tree that splits the case's node by all levels of x, and that node's number."""
    rows, x = table(case["table"]), case["x"]
    by_level = st.Split(x, groups=[[level] for level in rows[x].unique()])
    force, names = {(): by_level, (...,): None}, [x]
    if case["within"]:
        column, value = case["within"]
        rest = [level for level in rows[column].unique() if level != value]
        force = {(): st.Split(column, groups=[[value], rest]), (value,): by_level}
        names.append(column)
    y = st.surv(rows.time, rows.event) if case["kind"] == "curves" else rows[case["y"]]
    tree = MODELS[case["kind"]](force=force, max_depth=0, scales=dict.fromkeys(names, "nominal"))
    tree.fit(rows[names], y, **{role: rows[name] for role, name in case["design"].items()})
    return tree, int(np.flatnonzero(tree.nodes()["predictor"] == x)[0])


@pytest.mark.parametrize("case", CASES, ids=case_name)
def test_statistics_equal_rs(case):
    tree, node = fit_case(case)
    found = tree.nodes().loc[node]
    if case["statistic"] is not None:  # R treats tied times differently
        # R centres a lonely cluster's log-rank score on the scores' mean, rather than on zero.
        is_lonely = case["kind"] == "curves" and case["design"].get("strata") == "region"
        assert found.statistic == pytest.approx(case["statistic"], rel=0.01 if is_lonely else 1e-6)
    if case["kind"] == "curves":
        assert found.df2 == case["least_df"]
        expected = stats.f.sf(found.statistic / found.df, found.df, case["least_df"])
    else:
        scale = case["df"] if case["kind"] == "shares" else 1
        assert_allclose([found.df, found.df2], [case["df"], scale * case["least_df"]], rtol=1e-6)
        expected = stats.f.sf(case["statistic"], case["df"], scale * case["least_df"])
        if case["least_df"] == case["design_df"]:
            expected = case["p"]
    assert found.p_raw == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("case", CASES, ids=case_name)
def test_estimates_equal_rs(case):
    tree, node = fit_case(case)
    options = {name: case[name] for name in ("times", "horizon") if name in case}
    leaf = tree.collapse(node).leaves(**options).set_index("node").loc[node]
    assert (leaf.n, leaf.design_df) == (case["n"], case["design_df"])
    assert leaf.population == pytest.approx(case["population"])

    def columns(names, end):
        return leaf[[name + end for name in names]].to_numpy(float)

    if case["kind"] == "curves":
        names = [*(f"survival_{time}" for time in case["times"]), "restricted_mean"]
        estimate = np.append(case["survival"], case["restricted_mean"])
        error = np.append(case["se"], case["restricted_mean_se"])
        assert_allclose([columns(names, ""), columns(names, "_se")], [estimate, error], rtol=1e-6)
        margin = stats.t.ppf(0.975, case["design_df"]) * error
        low = np.append((estimate * np.exp(-margin / estimate))[:-1], estimate[-1] - margin[-1])
        assert_allclose(columns(names, "_low"), low, rtol=1e-6)
        return
    names = ["mean"]
    if case["kind"] == "shares":
        names = [f"share_{name}" for name in tree.estimates_.names if leaf[f"n_{name}"]]
    assert_allclose(columns(names, ""), case["estimate"], rtol=1e-6)
    for end in ("se", "deff", "low", "high"):
        assert_allclose(columns(names, f"_{end}"), case[end], rtol=1e-6)


def surveyed(estimator, n=900):
    X, y = patients(estimator, n)
    rng = np.random.default_rng(1)
    design = {"strata": rng.integers(4, size=n), "cluster": rng.integers(10, size=n)}
    return X, y, design | {"survey_weight": rng.lognormal(sigma=0.5, size=n)}


@pytest.mark.parametrize("split", SEARCHES)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_scale_of_the_weights_changes_only_the_population(estimator, split):
    X, y, design = surveyed(estimator)
    tree = estimator(split=split).fit(X, y, **design)
    assert {"sex", "age"} <= set(tree.nodes()["predictor"])
    for scale in (1e-9, 2000, 1e12):
        weights = {"survey_weight": scale * design["survey_weight"]}
        scaled = estimator(split=split).fit(X, y, **design | weights)
        assert_same_tree(tree, scaled)
        expected = tree.leaves().eval("population = population * @scale")
        pd.testing.assert_frame_equal(scaled.leaves(), expected, rtol=1e-6)


@pytest.mark.parametrize("roles", [["survey_weight", "strata"], ["survey_weight", "cluster"]])
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_counts_are_repeated_rows_under_a_design(estimator, roles):
    X, y, design = surveyed(estimator, 400)
    counts = np.random.default_rng(2).integers(4, size=len(X))
    rows = np.repeat(np.arange(len(X)), counts)
    tree = estimator().fit(X, y, freq_weight=counts, **{role: design[role] for role in roles})
    repeated = estimator().fit(
        X.iloc[rows], y[rows], **{role: design[role][rows] for role in roles}
    )
    assert_same_tree(tree, repeated)
    pd.testing.assert_frame_equal(tree.leaves(), repeated.leaves(), rtol=1e-6)


@pytest.mark.parametrize("split", SEARCHES)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_no_clusters_is_a_cluster_for_each_case(estimator, split):
    X, y, design = surveyed(estimator, 400)
    tree = estimator(split=split).fit(X, y, **design | {"cluster": None})
    singles = estimator(split=split).fit(X, y, **design | {"cluster": np.arange(len(X))})
    assert_same_tree(tree, singles)
    pd.testing.assert_frame_equal(tree.candidates(), singles.candidates(), rtol=1e-6)
    pd.testing.assert_frame_equal(tree.leaves(), singles.leaves(), rtol=1e-6)


@pytest.mark.parametrize("split", ["multiway", "binary"])
def test_the_trend_is_the_score_test_of_ranks_and_missingness(split):
    rng, n = np.random.default_rng(3), 600
    x, cluster, w = rng.integers(6, size=n), rng.integers(15, size=n), rng.uniform(1, 3, n)
    y, known = 0.1 * x + rng.normal(size=n), rng.random(n) > 0.2
    y += rng.normal(size=15)[cluster] * (x - 2.5 + 3 * ~known) / 4
    score = np.zeros(n)
    score[known] = (ranks := stats.rankdata(x[known])) - np.average(ranks, weights=w[known])
    covariates = np.column_stack([score, known - np.average(known, weights=w)])
    rows = covariates * (w * (y - np.average(y, weights=w)))[:, np.newaxis]
    totals = pd.DataFrame(rows).groupby(cluster).sum()
    wald = totals.sum() @ np.linalg.solve(15 * totals.cov(), totals.sum())
    X = pd.DataFrame({"x": np.where(known, x, np.nan)})
    tree = st.CHAIDRegressor(split=split).fit(X, y, survey_weight=w, cluster=cluster)
    assert tree.candidates()["p_global"][0] == pytest.approx(stats.f.sf(wald / 2 * 13 / 14, 2, 13))


@pytest.mark.parametrize("weight", [2000, 1 / 200])
def test_large_weights_are_not_extra_cases(weight):
    X, y = from_table([[52, 48], [48, 52]])
    tree = st.CHAIDClassifier().fit(X, y, survey_weight=np.full(200, weight))
    assert len(tree.nodes()) == 1
    assert tree.candidates()["p_raw"][0] == pytest.approx(0.573, abs=0.002)


def test_separation_splits_and_pure_leaves_keep_an_interval():
    X, y = from_table([[40, 0], [0, 40]])
    leaves = st.CHAIDClassifier().fit(X, y, survey_weight=np.ones(80)).leaves()
    t_squared = stats.t.ppf(0.975, 39) ** 2
    assert_allclose(leaves["share_1_low"], [0, 40 / (40 + t_squared)])
    assert leaves["share_1_se"].tolist() == [0, 0]
    assert not leaves["small_base"].any()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_zero_weight_leaves_the_row_out(estimator):
    X, y, design = surveyed(estimator)
    kept = (design["cluster"] > 0) & (np.arange(len(X)) % 7 > 0)
    tree = estimator().fit(X, y, **design | {"survey_weight": design["survey_weight"] * kept})
    without = estimator().fit(X[kept], y[kept], **{role: v[kept] for role, v in design.items()})
    assert_same_tree(tree, without)
    pd.testing.assert_frame_equal(tree.leaves(), without.leaves())


@pytest.mark.parametrize(
    ("design", "message"),
    [
        *(({"survey_weight": [1, 1, bad, 1] * 10}, "'given'.* 2") for bad in (-1, np.nan, np.inf)),
        ({"survey_weight": ["a"] * 40}, "must be numbers"),
        ({"survey_weight": [0] * 40}, "no rows"),
        ({"survey_weight": [1] * 39}, "39"),
        ({"cluster": [1, 2, None, 3] * 10}, "needs its stratum and cluster"),
        ({"strata": ["a", None] * 20}, "needs its stratum and cluster"),
        ({"cluster": [1] * 40}, "No stratum has more than one cluster"),
        ({"strata": [1, 2, 3, 4] * 10, "cluster": [1, 2] * 20}, "swapped"),
    ],
)
def test_bad_designs_are_refused(design, message):
    X, y = from_table([[10, 10], [10, 10]])
    with pytest.raises(st.InputError, match=message):
        st.CHAIDClassifier().fit(X, y, **{k: pd.Series(v, name="given") for k, v in design.items()})


def test_a_test_without_a_design_based_form_is_refused():
    X, y, design = surveyed(st.CHAIDClassifier)
    with pytest.raises(st.InputError, match="no design-based form"):
        st.CHAIDClassifier(test="likelihood_ratio").fit(X, y, **design)


@pytest.mark.parametrize("split", SEARCHES)
@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_exhausted_degrees_of_freedom_are_no_evidence(estimator, split):
    X, y = patients(estimator)
    X, design = X[["sex"]], {"cluster": X["sex"]}
    tree = estimator(split=split).fit(X, y, **design)
    assert len(tree.nodes()) == 1
    assert tree.candidates()["p_raw"].tolist() == [1]
    forced = estimator(split=split, force="sex").fit(X, y, **design)
    leaves = forced.leaves()
    assert leaves["small_base"].all()
    assert leaves.filter(regex="_low|_high").isna().all(axis=None)
    assert str(forced).count("(no interval)") == 2


def test_a_small_base_is_few_effective_cases_or_few_clusters():
    X = pd.DataFrame({"x": np.repeat(["ample", "few cases", "few clusters"], [400, 25, 400])})
    rng = np.random.default_rng(0)
    cluster = np.arange(len(X)) % np.where(X.x == "few clusters", 8, 40)
    force = {(): st.Split("x", groups=[[level] for level in X.x.unique()])}
    tree = st.CHAIDRegressor(force=force).fit(X, rng.normal(size=len(X)), cluster=cluster)
    assert tree.leaves()["small_base"].tolist() == [False, True, True]
    assert tree.leaves()["design_df"].tolist() == [39, 24, 7]
    assert "* Small base" in str(tree)


def test_survival_counts_are_of_respondents():
    X, y, design = surveyed(st.SurvivalTree)
    tree = pickle.loads(pickle.dumps(st.SurvivalTree(max_depth=2).fit(X, y, **design)))
    rows = pd.DataFrame({"event": y["event"], "at_risk": y["time"] >= 5})
    expected = rows.groupby(tree.apply(X)).sum().to_numpy()
    assert (tree.leaves(times=[5])[["events", "at_risk_5"]] == expected).all(axis=None)
    curve, root = tree.curve(0), tree.collapse(0).leaves().iloc[0]
    assert (curve["at_risk"][0], curve["events"].sum()) == (len(X), y["event"].sum())
    for end in ("", "_low", "_high"):
        assert root[f"median{end}"] == curve["time"][curve[f"survival{end}"] <= 0.5].min()
    assert_allclose(tree.predict_incidence(X, [5]), 1 - tree.predict_survival(X, [5]), atol=1e-12)
    assert "design-based log-rank" in str(tree)
    assert "chi2 = " in str(tree)


def test_with_equal_weights_a_curves_error_is_greenwoods():
    X, y = patients(st.SurvivalTree)
    plain = st.SurvivalTree(max_depth=0).fit(X, y).leaves(times=[9]).iloc[0]
    tree = st.SurvivalTree(max_depth=0).fit(X, y, survey_weight=np.full(len(X), 7))
    leaf = tree.leaves(times=[9]).iloc[0]
    greenwood = plain.survival_9 * np.log(plain.survival_9 / plain.survival_9_low) / 1.959964
    assert leaf.survival_9_se == pytest.approx(greenwood * np.sqrt(400 / 399))
    assert leaf.restricted_mean_deff == pytest.approx(1)


def test_the_command_line_prints_the_study(capsys):
    options = [f"--{role.replace('_', '-')}={name}" for role, name in NHANES.items()]
    assert main(["fit", str(DATA / "nhanes.csv"), "--target", "HI_CHOL", *options]) == 0
    study = st.analyze(DATA / "nhanes.csv", target="HI_CHOL", **NHANES)
    assert capsys.readouterr().out == f"{study}\n"
    assert study.predictors == ["race", "agecat", "RIAGENDR"]
    population = f"{CASES[0]['population']:,.0f}"
    for words in ("15 strata, 31 clusters, 16 degrees of freedom", "Rao-Scott", population):
        assert words in str(study)


def test_lonely_clusters_are_named():
    design = {"survey_weight": "pw", "strata": "region", "cluster": "dnum"}
    study = st.analyze(table("clus2"), target="api00", predictors="meals", **design)
    assert any("only one cluster ('region' = 9)" in notice for notice in study.notices)


@pytest.mark.parametrize("scenario", SCENARIOS[::5], ids="-".join)
def test_noise_is_split_at_most_alpha_of_the_time(scenario):
    assert 150 * split_rate(*scenario, 150) <= stats.binom.ppf(0.99, 150, 0.05)


def test_the_simulation_catches_a_tree_that_ignores_clusters():
    drawn = samples("normal", "constant in 20 clusters", 25)
    assert np.mean([splits("normal", X, y, {}, "multiway") for X, y, _ in drawn]) > 0.5


def test_power_is_near_that_of_the_plain_test():
    scenario = "coin flip", "20 clusters"
    power = split_rate(*scenario, "multiway", 75, "binary")
    assert power > max(0.3, plain_rate(*scenario, 75, "binary") - 0.1)
