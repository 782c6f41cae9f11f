"""`analyze`: roles, the choice of model, and what is left out."""

import numpy as np
import pandas as pd
import pytest
from examples import DATA, assert_same_tree, patients

import stattrees as st

pytestmark = pytest.mark.filterwarnings("error")
SURVIVAL = {"time": "time", "event": "cens"}


@pytest.fixture
def gbsg2():
    return pd.read_csv(DATA / "gbsg2.csv")


def test_a_path_a_frame_and_the_estimator_agree(gbsg2):
    study = st.analyze(DATA / "gbsg2.csv", **SURVIVAL)
    model = st.SurvivalTree().fit(gbsg2.iloc[:, :8], st.surv(gbsg2.time, gbsg2.cens))
    assert_same_tree(study, model)
    assert_same_tree(st.analyze(gbsg2, **SURVIVAL), model)
    leaves = model.leaves(times=[365])
    assert study.leaves(times=[365])[leaves.columns].equals(leaves)
    assert study.candidates(1).equals(model.candidates(1))
    assert_same_tree(study.collapse(1), model.collapse(1))
    assert study.predictors == list(gbsg2.columns[:8])


@pytest.mark.parametrize(
    "options, estimator",
    [
        ({"target": "tgrade"}, st.CHAIDClassifier),
        ({"target": "cens"}, st.CHAIDClassifier),
        ({"target": "tsize"}, st.CHAIDRegressor),
        ({"target": "dose"}, st.CHAIDRegressor),
        ({"target": "dose", "scales": {"dose": "nominal"}}, st.CHAIDClassifier),
        ({"target": "cens", "scales": {"cens": "continuous"}}, st.CHAIDRegressor),
        ({"target": "tsize", "model": "spss"}, st.CHAIDRegressor),
        (SURVIVAL, st.SurvivalTree),
    ],
)
def test_the_model_suits_the_outcome_and_is_named(gbsg2, options, estimator):
    study = st.analyze(gbsg2.assign(dose=gbsg2.age % 3 / 2), **options)
    assert type(study.model) is estimator
    assert f"Chose {estimator.__name__}" in str(study)


def test_a_given_model_and_the_data_are_left_untouched(gbsg2):
    model, before = st.SurvivalTree(max_depth=1), gbsg2.copy()
    study = st.analyze(gbsg2, **SURVIVAL, model=model, alpha=0.01)
    assert (study.model.max_depth, study.model.alpha) == (1, 0.01)
    assert (model.alpha, hasattr(model, "tree_")) == (0.05, False)
    assert gbsg2.equals(before)


def test_scales_add_to_those_of_a_given_model(gbsg2):
    model = st.SurvivalTree(scales={"tgrade": "ordinal"})
    study = st.analyze(gbsg2, **SURVIVAL, model=model, scales={"menostat": "ordinal"})
    assert study.model.scales == {"tgrade": "ordinal", "menostat": "ordinal"}


@pytest.mark.parametrize("outcome", [SURVIVAL, {"target": "tgrade"}, {"target": "tsize"}])
def test_identifiers_are_left_out_unless_named(gbsg2, outcome):
    data = gbsg2.assign(row=gbsg2.index + 1, code=[f"P{k:04}" for k in gbsg2.index])
    study = st.analyze(data, **outcome)
    assert_same_tree(study, st.analyze(gbsg2, **outcome))
    assert "Left out 'row'" in str(study)
    assert "Left out 'code'" in str(study)
    named = st.analyze(data, **outcome, predictors=["row", "age"])
    assert set(named.candidates().predictor) == {"row", "age"}


@pytest.mark.parametrize(
    "outcome, copy",
    [
        (SURVIVAL, lambda data: (data.time / 30.44).round(1)),
        (SURVIVAL, lambda data: data.cens.map({0: "alive", 1: "dead"})),
        ({"target": "tgrade"}, lambda data: data.tgrade.str.len()),
        ({"target": "tsize"}, lambda data: np.log(data.tsize)),
    ],
)
def test_copies_of_the_outcome_are_left_out_unless_named(gbsg2, outcome, copy):
    data = gbsg2.assign(copy=copy)
    study = st.analyze(data, **outcome)
    assert "Left out 'copy'" in str(study)
    assert_same_tree(study, st.analyze(gbsg2, **outcome))
    assert st.analyze(data, **outcome, predictors=["age", "copy"]).nodes().predictor[0] == "copy"


def test_settings_may_name_a_column_that_is_left_out(gbsg2):
    data = gbsg2.assign(row=gbsg2.index)
    scales = {"row": "continuous", "tgrade": "ordinal"}
    study = st.analyze(data, **SURVIVAL, exclude="tgrade", scales=scales)
    assert not {"row", "tgrade"} & set(study.predictors)
    with pytest.raises(st.InputError, match="'row'.*name it in predictors"):
        st.analyze(data, **SURVIVAL, force="row")


def test_every_row_and_column_left_out_is_in_the_printout(gbsg2):
    data = gbsg2.assign(time=gbsg2.time.mask(gbsg2.index < 4), n=np.sign(gbsg2.index % 100), k=1)
    text = str(st.analyze(data, **SURVIVAL, freq_weight="n"))
    assert "676 cases" in text
    assert "Left out 4 rows" in text
    assert "Left out 6 rows" in text
    assert "Left out 'k'" in text


def test_a_given_cut_prints_the_p_value_of_its_statistic():
    outcome = {"time": "time", "event": "status", "event_value": 2}
    study = st.analyze(DATA / "lung.csv", **outcome, force=st.Split("age", at=70))
    assert "forced on age: chi2 = 4.64, df = 1, p = 0.031" in str(study)


def test_whole_class_codes_read_as_whole_numbers_despite_gaps():
    study = st.analyze(DATA / "nhanes.csv", target="HI_CHOL", max_depth=1)
    assert "% 1 (95% CI)" in str(study)
    assert "share_1" in study.leaves()


def test_a_table_of_counts():
    X, y = patients(st.CHAIDClassifier)
    rows = X[["sex", "site"]].assign(y=y)
    study = st.analyze(rows.value_counts().reset_index(), target="y", freq_weight="count")
    assert_same_tree(study, st.analyze(rows, target="y"))


def test_columns_need_not_be_named_by_text(gbsg2):
    study = st.analyze(gbsg2.set_axis(range(10), axis=1), time=8, event=9, exclude=0, force=5)
    assert study.nodes().predictor[0] == "5"
    assert study.leaves().n.equals(st.analyze(gbsg2, **SURVIVAL, exclude="horTh").leaves().n)


def test_survival_at_chosen_times_is_printed(gbsg2):
    text = st.analyze(gbsg2, **SURVIVAL).summary([365, 5000])
    assert "91.6% (89.5% to 93.7%)" in text
    assert "beyond follow-up" in text


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, "Name the outcome"),
        ({"time": "time"}, "Name the outcome"),
        ({"target": "age", **SURVIVAL}, "Name the outcome"),
        ({"target": "Age"}, "Did you mean 'age'"),
        ({"target": ["age"]}, "name of a column"),
        ({"target": "age", "event_value": 1}, "event_value"),
        ({"target": "age", "event_value": np.array([1, 2])}, "event_value"),
        ({"time": "time", "event": "time"}, "one role"),
        ({"target": "age", "predictors": ["age"]}, "predictors and in target"),
        ({"target": "age", "predictors": []}, "No column is left"),
        ({"target": "age", "predictors": "size"}, "Did you mean 'tsize'"),
        ({"target": "age", "exclude": "size"}, "Did you mean 'tsize'"),
        ({"target": "age", "scales": {"size": "ordinal"}}, "Did you mean 'tsize'"),
        ({"target": "age", "scales": "ordinal"}, "scales"),
        ({"target": "age", "scales": {"age": "interval"}}, "scale"),
        ({"target": "age", "depth": 2}, "no setting 'depth'"),
        ({"target": "age", "model": "oak"}, "model"),
        ({"target": "age", "model": st.CHAIDRegressor}, "Give an estimator"),
        ({"target": "age", "model": st.SurvivalTree()}, "time and event"),
        ({"target": "age", "model": st.CHAIDRegressor(), "scales": {"age": "nominal"}}, "nominal"),
        ({"target": "tgrade", "model": st.CHAIDRegressor()}, "needs real numbers"),
        ({**SURVIVAL, "model": st.CHAIDClassifier()}, "survival"),
        ({**SURVIVAL, "model": st.CHAIDRegressor()}, "survival"),
        ({**SURVIVAL, "model": "spss"}, "survival"),
    ],
)
def test_mistakes_are_explained(gbsg2, options, message):
    with pytest.raises(st.InputError, match=message):
        st.analyze(gbsg2, **options)


def test_the_printout_names_the_codes_taken_for_events():
    codes = {"event_value": "progression", "competing": "death", "censored": "censored"}
    text = str(st.analyze(DATA / "mgus2.csv", time="time", event="cause", **codes, max_depth=0))
    assert "The event is cause = progression." in text
    assert "A competing event is cause = death." in text
