"""Treatment trees."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from clinical import OUTCOMES, TRIALS, subgroup_power, treatment_rate
from clinical_examples import BY_GROUP, assert_as_in_r, cohort, leaves_by_group
from examples import ROOT
from numpy.testing import assert_allclose
from scipy.stats import binom, chi2
from statsmodels.stats.contingency_tables import Table2x2

import stattrees as st
from stattrees.cli import main
from stattrees.inputs.errors import InputError

EFFECT = ["effect", "effect_low", "effect_high"]
TARGETS = {
    "hazard_ratio": lambda d: st.surv(d["time"], d["status"] > 0),
    "hazard_ratio_with_entry": lambda d: st.surv(d["time"], d["status"] > 0, entry=d["entry"]),
    "odds_ratio": lambda d: d["size"] > 0.3,
    "mean_difference": lambda d: d["size"],
}
every_outcome = pytest.mark.parametrize("outcome", OUTCOMES)


def trial(outcome, n=1500, strength=1.5):
    """The treatment works only where the marker is above 1."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"marker": rng.integers(0, 4, n), "age": rng.normal(size=n)})
    treated = rng.random(n) < 0.5
    eta = 0.5 * X["age"] - strength * treated * (X["marker"] > 1)
    return X, OUTCOMES[outcome](rng, eta.to_numpy()), treated


@pytest.mark.parametrize("name", ["tied", "untied"])
@pytest.mark.parametrize("effect", TARGETS)
def test_effects_in_leaves_equal_those_of_r(name, effect):
    data, r = cohort(name)
    tree = st.TreatmentTree(**BY_GROUP)
    tree.fit(data[["group"]], TARGETS[effect](data), treatment=data["treated"])
    leaves = leaves_by_group(tree, data)
    for group, expected in r["groups"].items():
        assert_as_in_r(leaves.loc[group, EFFECT], expected[effect])
    assert_allclose(tree.predict(data[["group"]]), leaves["effect"][data["group"]])


def test_the_risk_ratio_equals_that_of_statsmodels():
    X, y, treated = trial("binary")
    table = Table2x2(pd.crosstab(~treated, ~y).to_numpy())
    tree = st.TreatmentTree(effect="risk_ratio", max_depth=0).fit(X, y, treatment=treated)
    assert_allclose(tree.leaves()[EFFECT].iloc[0], [table.riskratio, *table.riskratio_confint()])
    tree.set_params(effect="risk_difference").fit(X, y, treatment=treated)
    assert tree.predict(X)[0] == pytest.approx(y[treated].mean() - y[~treated].mean())


@every_outcome
def test_tests_are_close_to_those_of_a_regression_with_an_interaction(outcome):
    X, y, treated = trial(outcome, 4000, 0.3)
    main_effects = np.column_stack([treated, X["age"], np.eye(4)[X["marker"]][:, 1:]])

    def wald(terms):
        design = np.column_stack([main_effects, terms * treated[:, None]])
        if outcome == "survival":
            fit = sm.PHReg(y["time"], design, y["event"]).fit()
        else:
            fit = (sm.OLS if outcome == "numeric" else sm.Logit)(1.0 * y, sm.add_constant(design))
            fit = fit.fit() if outcome == "numeric" else fit.fit(disp=0)
        k = terms.shape[1]
        return fit.params[-k:] @ np.linalg.solve(fit.cov_params()[-k:, -k:], fit.params[-k:])

    tree = st.TreatmentTree(**BY_GROUP | {"force": "marker"}).fit(X, y, treatment=treated)
    root = tree.nodes().iloc[0]
    assert root["statistic"] == pytest.approx(wald(main_effects[:, 2:]), rel=0.15)
    trend = wald(X[["marker"]].rank().to_numpy() / len(X))
    assert chi2.isf(root["p_global"], 1) == pytest.approx(trend, rel=0.15)


@every_outcome
@pytest.mark.parametrize("split", ["multiway", "binary"])
def test_the_subgroup_is_found_and_counts_equal_repeats(outcome, split):
    X, y, treated = trial(outcome)
    tree = st.TreatmentTree(split=split).fit(X, y, treatment=treated)
    assert (tree.apply(X) == 1 + (X["marker"] > 1)).all()
    counts = np.random.default_rng(1).integers(1, 4, len(y))
    rows = np.random.default_rng(2).permutation(np.repeat(np.arange(len(y)), counts))
    repeated = st.TreatmentTree(split=split).fit(X.iloc[rows], y[rows], treatment=treated[rows])
    tree.fit(X, y, treatment=treated, freq_weight=counts)
    pd.testing.assert_frame_equal(tree.nodes(), repeated.nodes())
    pd.testing.assert_frame_equal(tree.leaves(), repeated.leaves())


def test_units_and_the_choice_of_control_change_no_test():
    X, y, treated = trial("numeric")
    arm = np.where(treated, "drug", "placebo")
    tree = st.TreatmentTree().fit(X, y, treatment=arm)
    assert tree.predict(X).min() == pytest.approx(-1.5, abs=0.2)
    for factor, shift in [(1e-9, 0), (1e6, 1e9)]:
        other = st.TreatmentTree(control="drug").fit(X, y * factor + shift, treatment=arm)
        assert_allclose(other.predict(X), -factor * tree.predict(X), rtol=1e-6)
        assert_allclose(other.nodes()["statistic"], tree.nodes()["statistic"], rtol=1e-6)


@every_outcome
def test_awkward_predictors_are_taken(outcome):
    X, y, treated = trial(outcome)
    X = X.assign(copy=X["age"], only_missing=np.where(X["age"] > 1, np.nan, 1), arm=treated)
    X = X.assign(
        dose=treated * (1 + X.index % 50), rare=X.index < 3, wide=X["age"].mask(X.index == 0, 1e300)
    )
    assert st.TreatmentTree().fit(X, y, treatment=treated).nodes()["predictor"][0] == "marker"


def test_an_arm_without_events_has_no_hazard_ratio():
    X, y, treated = trial("survival")
    y["event"] &= treated
    tree = st.TreatmentTree().fit(X, y, treatment=treated)
    assert len(tree.nodes()) == 1 and tree.leaves()[EFFECT].isna().all(axis=None)
    assert "nan" not in str(tree).split()


def test_a_row_without_an_arm_is_left_out_with_a_notice():
    X, y, treated = trial("numeric")
    with pytest.warns(st.DataWarning, match="4 rows"):
        tree = st.TreatmentTree().fit(X, y, treatment=np.where(X.index < 4, np.nan, treated))
    assert tree.nodes()["n"][0] == len(y) - 4


def test_refusals():
    X, y, treated = trial("numeric", 200)
    causes = st.surv(np.exp(y), X["marker"], event_value=1, censored=0, competing=[2, 3])
    for message, (outcome, settings, arguments) in {
        "needs each row's arm": (y, {}, {"treatment": None}),
        "two arms": (y, {}, {"treatment": X["marker"].to_numpy()}),
        "also in X": (y, {}, {"treatment": X["marker"] > 1}),
        "rows": (y, {}, {"treatment": treated[1:]}),
        "control is": (y, {"control": "sham"}, {}),
        "does not suit": (y, {"effect": "hazard_ratio"}, {}),
        "effect": (y, {"effect": "ratio"}, {}),
        "needs two of them": (X["marker"].astype(str), {}, {}),
        "survey_weight": (y, {}, {"survey_weight": np.exp(y)}),
        "competing": (causes, {}, {}),
    }.items():
        with pytest.raises(InputError, match=message):
            st.TreatmentTree(**settings).fit(X, outcome, **{"treatment": treated} | arguments)


def test_the_command_line_prints_the_scale_and_the_arms(capsys):
    path = ROOT / "data" / "gbsg2.csv"
    assert main(["fit", str(path), "--time=time", "--event=cens", "--treatment=horTh"]) == 0
    study = st.analyze(path, time="time", event="cens", treatment="horTh")
    assert capsys.readouterr().out == f"{study}\n"
    assert "hazard ratios, of horTh = yes against no" in " ".join(str(study).split())
    assert study.leaves()["effect"].tolist() == pytest.approx([0.695], abs=0.001)


def test_chosen_effects_are_printed_with_a_caution():
    X, y, treated = trial("binary")
    assert "are exploratory" in " ".join(
        str(st.TreatmentTree().fit(X, y, treatment=treated)).split()
    )


@every_outcome
@pytest.mark.parametrize("name", [name for name in TRIALS if "5,000" not in name])
def test_a_constant_effect_is_split_at_most_alpha_of_the_time(name, outcome):
    assert treatment_rate(name, outcome, 40) * 40 <= binom.ppf(0.999, 40, 0.05)


def test_a_planted_subgroup_is_found():
    assert subgroup_power("a level of a binary predictor, 30%", 50) >= 0.8
