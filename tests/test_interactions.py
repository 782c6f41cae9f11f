from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from examples import DATA
from interactions import OUTCOMES, curved, linear, reversal, study_of, verdicts
from lifelines import CoxPHFitter

import stattrees as st
from stattrees.analysis.regression import regression
from stattrees.cli import main
from stattrees.inputs.targets import Classes, Numbers, Survival

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
TABLES = ["pairs", "effects", "history", "groups", "variation", "strengths", "comparison"]


def small_design(n=300):
    rng = np.random.default_rng(0)
    X = np.column_stack([np.ones(n), rng.normal(size=(n, 2))])
    counts = rng.integers(1, 4, n)
    return rng, X, counts.astype(float), np.repeat(np.arange(n), counts)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_linear_and_logistic_fits_equal_statsmodels_on_repeated_rows(n_classes):
    rng, X, counts, rows = small_design()
    y = X[:, 1] + rng.normal(size=len(X))
    if n_classes:
        codes = np.digitize(y, [0, 1][: n_classes - 1])
        outcome = Classes("y", np.arange(n_classes), codes)
        expected = sm.MNLogit(codes[rows], X[rows]).fit(disp=False)
    else:
        outcome = Numbers("y", y)
        expected = sm.OLS(y[rows] - y[rows].mean(), X[rows]).fit(cov_type="HC3")
    model = regression([X], outcome, counts)
    fit = model.estimate()
    assert model.unit * fit.coefficients == pytest.approx(np.ravel(expected.params), abs=1e-4)
    assert model.unit * fit.covariance.diagonal() ** 0.5 == pytest.approx(
        expected.bse.ravel(), 1e-4
    )


def slow_cox_scores(X, time, event, beta):
    scores = np.zeros_like(X)
    for now in np.unique(time[event]):
        dead = event & (time == now)
        for fraction in np.arange(dead.sum()) / dead.sum():
            risk = np.exp(X @ beta) * (time >= now) * (1 - fraction * dead)
            residual = dead / dead.sum() - risk / risk.sum()
            scores += residual[:, None] * (X - risk @ X / risk.sum())
    return scores


def test_cox_fit_with_ties_equals_statsmodels_and_lifelines():
    rng, X, counts, rows = small_design()
    time = np.ceil(10 * rng.exponential(np.exp(-X[:, 1])))
    X, time, event = X[np.argsort(time), 1:], np.sort(time), rng.random(len(X)) < 0.7
    model = regression([X], Survival("t", time, event), counts)
    fit = model.estimate()
    expected = sm.PHReg(time[rows], X[rows], event[rows], ties="efron").fit()
    assert fit.coefficients == pytest.approx(expected.params, abs=1e-5)
    assert fit.covariance == pytest.approx(expected.cov_params(), abs=1e-7)
    slow = slow_cox_scores(X[rows], time[rows], event[rows], fit.coefficients)
    assert model.scores(fit.coefficients)[rows] == pytest.approx(slow)

    data = pd.DataFrame(X).add_prefix("x").assign(t=np.arange(1.0, len(X) + 1), e=event)
    untied = regression([X], Survival("t", data.t.to_numpy(), event), np.ones(len(X)))
    expected = CoxPHFitter().fit(data, "t", "e")
    curves = untied.predict_survival(expected.params_.to_numpy(), X[:3], np.array([50, 200]))
    assert pytest.approx(expected.predict_survival_function(data[:3], [50, 200]).values) == curves.T


def test_score_test_is_the_smaller_of_the_classical_and_the_robust_one():
    rng, X, counts, rows = small_design()
    codes = (X[:, 1] + 0.3 * X[:, 2] + rng.logistic(size=len(X)) > 0).astype(int)
    outcome = Classes("y", np.arange(2), codes)
    null = regression([X[:, :2]], outcome, counts).estimate()
    (test,) = regression([X], outcome, counts).score_tests(null, [1])
    fitted = sm.GLM(codes[rows], X[rows, :2], sm.families.Binomial()).fit()
    # The robust statistic is the explained sum of squares when ones are regressed on the scores.
    new = sm.WLS(X[rows, 2], X[rows, :2], fitted.mu * (1 - fitted.mu)).fit().resid
    robust = len(rows) - sm.OLS(np.ones(len(rows)), new * fitted.resid_response).fit().ssr
    expected = min(np.ravel(fitted.score_test(X[rows, 2:])[0])[0], robust)
    assert test.statistic == pytest.approx(expected * (1 - 2 / len(rows)), 1e-3)


def test_titanic_age_reverses_between_the_sexes_and_class_explains_the_women():
    force = {(): "sex", ("female",): st.Split("age", at=30.75, missing="below"), ("male",): "age"}
    settings = {"force": force, "max_depth": 2, "split": "binary"}
    report = st.analyze(DATA / "titanic.csv", target="survived", **settings).interactions()
    assert report.pairs.unadjusted.tolist() == ["reverses"]
    assert report.pairs.verdict.tolist() == ["stronger in sex = male"]
    own = report.effects[report.effects.in_tree].set_index("within")
    men, women = own.loc["sex = male"], own.loc["sex = female"]
    assert (men.n_versus, men.n, women.n_versus, women.n) == (43, 800, 314, 152)
    shares = [men.observed_versus, men.observed, women.observed_versus, women.observed]
    assert shares == pytest.approx([0.581, 0.170, 0.678, 0.829], abs=5e-4)
    assert women.unadjusted == pytest.approx((126 / 26) / (213 / 101), 1e-4)
    assert men.adjusted_high < 1 < women.unadjusted_low
    assert women.adjusted_low < 1 < women.adjusted_high
    assert women.explained_by == "passengerClass"
    assert "passengerClass explains" in str(report)


def test_gbsg2_hormone_therapy_does_not_interact_with_nodes():
    force = {(): st.Split("pnodes", at=3), (1,): "horTh"}
    study = st.analyze(DATA / "gbsg2.csv", time="time", event="cens", force=force, max_depth=2)
    report = study.interactions()
    pair = report.pairs.set_index("inner").loc["horTh"]
    assert pair.verdict == "no evidence"
    assert pair.p_unadjusted == pytest.approx(0.49, abs=0.02)
    data = pd.read_csv(DATA / "gbsg2.csv")
    cox = CoxPHFitter().fit(data, "time", "cens", formula=pair.terms)
    effects = report.effects[report.effects.group == "horTh = yes"]
    assert np.log(effects.unadjusted).tolist() == pytest.approx(
        cox.params_[1:].cumsum().tolist(), 1e-3
    )


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_additive_effects_are_rarely_called_interactions(outcome):
    runs = [(scenario, seed) for scenario in (linear, curved) for seed in range(10)]
    assert sum(bool(verdicts(outcome, own, 600, seed, max_depth=3)) for own, seed in runs) <= 2


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_a_planted_reversal_is_found(outcome):
    planted = partial(reversal, slope=0.75)
    found = [verdicts(outcome, planted, 2000, seed).get(frozenset([0, 1])) for seed in range(4)]
    assert found.count("reverses") >= 3


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_counts_give_the_report_of_shuffled_repeated_rows(outcome):
    rng = np.random.default_rng(1)
    study = study_of(outcome, *curved(rng, 300), rng)
    data = study.data.assign(w=rng.integers(0, 4, 300))
    roles = dict(study.roles.columns()) | {"predictors": study.predictors, "max_depth": 2}
    counted = st.analyze(data, freq_weight="w", **roles).interactions(max_pairs=2, max_rows=200)
    rows = data.loc[data.index.repeat(data.w)].sample(frac=1, random_state=0)
    repeated = st.analyze(rows, **roles).interactions(max_pairs=2, max_rows=200)
    assert len(counted.pairs) and "a random" in str(counted)
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(counted, name), getattr(repeated, name))


@pytest.mark.parametrize("model", [None, st.CARTRegressor(max_depth=3), st.AIDRegressor()])
def test_explained_variation_is_that_of_the_predictions(model):
    rng = np.random.default_rng(0)
    study = study_of("numbers", *linear(rng, 500), rng, model=model)
    report, y = study.interactions(), study.data.y
    r_squared = study.model.score(study.data[study.predictors], y)
    assert report.history.cumulative.iloc[-1] == pytest.approx(r_squared)
    assert report.variation.variation.iloc[-1] == pytest.approx(len(y) * y.var(ddof=0))
    assert report.groups.variation.sum() == pytest.approx(report.variation.variation.iloc[-2])
    assert (report.strengths.query("chosen").relative == 1).all()
    tree, additive = report.comparison.explained
    assert 0.4 < tree < r_squared and tree < additive < 0.85
    assert "near-winner" in str(report)


def test_deviance_explained_is_the_likelihood_ratio():
    study = st.analyze(DATA / "titanic.csv", target="survived")
    leaves = pd.get_dummies(study.model.apply(study.data), dtype=float)
    fitted = sm.GLM(1.0 * (study.data.survived == "yes"), leaves, sm.families.Binomial()).fit()
    within, total = study.interactions().variation.variation.iloc[-2:]
    assert (within, total) == pytest.approx((fitted.deviance, fitted.null_deviance))


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("inner", ["number", "date", "interval"])
def test_formula_runs_on_awkward_columns(outcome, inner):
    rng, n = np.random.default_rng(0), 800
    levels = np.array(["O'Brien", 'a "b" `c` {d} \\ ~ é\n', "') + str(1 / 0) + ('", None])
    codes, x = rng.integers(0, 4, n), rng.normal(size=n)
    columns = {
        "number": pd.Series(x, dtype="Float64"),
        "date": pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta((99 * x).round(), "D")),
        "interval": pd.cut(pd.Series(x), [-9, -0.5, 0, 0.5, 9]),
    }
    a, b = "doctor's `name` ~ 1", 'dose (mg) \\ "é"'
    X = pd.DataFrame({a: levels[codes], b: columns[inner].mask(rng.random(n) < 0.1), "x1": x[::-1]})
    effect = np.where(codes == 0, 1.5 * np.sign(x) + 1, -1.0 * np.sign(x) * (codes == 1))
    force = {(): st.Split(a, groups=[[levels[0]], [levels[1], None]]), (levels[0],): b}
    study = study_of(outcome, X, effect, rng, force=force, max_depth=1, split="binary")
    report, data = study.interactions(), study.data
    assert report.pairs.interaction.tolist() == [True]
    if outcome == "survival":
        fitted = CoxPHFitter().fit(data, "time", "event", formula=report.formula)
        p_values, n_used = fitted.summary.p, len(fitted.durations)
    else:
        fit = {"numbers": smf.ols, "two classes": smf.logit, "three classes": smf.mnlogit}[outcome]
        fitted = fit(report.formula, data).fit(disp=False)
        p_values, n_used = fitted.pvalues, fitted.nobs
    assert n_used == n
    assert np.min(p_values[p_values.index.str.contains("):I(", regex=False)].to_numpy()) < 1e-4


def cells(counts):
    index = pd.MultiIndex.from_product([["p", "q"], ["r", "s"], [0, 1]], names=["a", "b", "y"])
    data = pd.Series(counts, index, name="w").reset_index()
    force = {(): st.Split("a", groups=[["p"]]), ("p",): st.Split("b", groups=[["r"]])}
    return st.analyze(data, target="y", freq_weight="w", force=force)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ([40, 0, 0, 40, 0, 40, 40, 0], "differs, by an amount that cannot be estimated"),
        ([40, 0, 20, 20, 40, 0, 20, 20], "too few cases"),
        ([30, 10, 10, 30, 20, 20, 0, 0], "too few cases"),
        ([2, 1, 1, 1, 1, 1, 1, 1], "too few cases"),
    ],
)
def test_separation_and_empty_cells_get_an_honest_row(counts, verdict):
    report = cells(counts).interactions()
    assert report.pairs.verdict.tolist() == [verdict]
    assert "not estimable" in str(report)


def test_many_classes_are_pooled_with_a_notice():
    rng = np.random.default_rng(0)
    X, effect = linear(rng, 600)
    y = np.digitize(effect + rng.normal(size=600), [-3, -1, 0, 1, 3, 8]).astype(str)
    report = st.analyze(X.assign(y=y), target="y", max_depth=2).interactions()
    assert report.effects.outcome.nunique() == 3
    assert (report.comparison.explained > 0).all()
    assert "3 largest classes" in str(report)


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize("n", [8, 100])
def test_a_stump_has_no_pairs(outcome, n):
    rng = np.random.default_rng(0)
    report = study_of(outcome, *linear(rng, n), rng, max_depth=0).interactions()
    assert report.pairs.empty and "no pair to test" in str(report)


def test_what_the_regressions_would_ignore_is_refused():
    data = pd.read_csv(DATA / "gbsg2.csv")
    forest = st.analyze(data, target="horTh", model=st.ForestClassifier(n_estimators=2))
    with pytest.raises(st.InputError, match="one tree"):
        forest.interactions()
    with pytest.raises(st.InputError, match="entry"):
        st.analyze(data.assign(start=1), time="time", event="cens", entry="start").interactions()


def test_command_line(capsys):
    assert main(["fit", str(DATA / "titanic.csv"), "--target", "survived", "--interactions"]) == 0
    assert "passengerClass within sex: " in capsys.readouterr().out
