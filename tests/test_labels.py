"""Labels, measurement levels and missing codes, from a file to the printout."""

import json
import pickle
from dataclasses import asdict

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import stattrees as st
from stattrees.cli import main
from stattrees.inputs.labels import is_non_answer, ordered_as
from stattrees.inputs.sample import make_sample
from stattrees.tree.rules import Condition

LIKERT = {1: "Strongly disagree", 2: "Disagree", 3: "Agree", 4: "Strongly agree", 8: "Don't know"}
N = 600


@pytest.fixture(scope="module")
def codes():
    rng = np.random.default_rng(0)
    choices = {
        "q1": [1, 2, 3, 4, 8],
        "q2": [1, 2, 3, 4, 8],
        "party": [1, 2, 3, 7, 8, 9],
        "income": [0, 10, 20, 35, 50, 999, -1],
        "months": [1, 2, 3, 99],
        "status": [1, 2, 9],
        "w": [1, 2],
    }
    frame = pd.DataFrame({name: rng.choice(own, N) for name, own in choices.items()})
    frame["vote"] = np.where(rng.random(N) < np.where(frame["q1"] > 2, 0.9, 0.1), 1, 2)
    frame.loc[:9, "vote"] = 9
    return frame


@pytest.fixture(scope="module")
def path(codes, tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "survey.sav"
    pyreadstat.write_sav(
        codes,
        path,
        column_labels={"q1": "Taxes are too high", "vote": "Will vote", "months": "Follow-up"},
        variable_value_labels={
            "q1": LIKERT,
            "q2": LIKERT,
            "party": {1: "Red", 2: "Other", 3: "Other", 8: "Don't know", 9: "Refused"},
            "income": {0: "No income", 999: "Refused"},
            "months": {1: "First", 99: "Lost"},
            "status": {1: "Alive", 2: "Dead", 9: "Not traced"},
            "w": {1: "Once", 2: "Twice"},
            "vote": {1: "Yes", 2: "No", 9: "Away"},
        },
        missing_ranges={
            "q1": [8],
            "party": [{"lo": 7, "hi": 9}],
            "income": [{"lo": -np.inf, "hi": -1}, 999],
            "months": [99],
            "status": [9],
            "vote": [9],
        },
        variable_measure=dict.fromkeys(codes, "nominal")
        | {"q1": "ordinal", "q2": "ordinal", "income": "scale"},
    )
    return path


@pytest.fixture
def survey(path):
    return st.read(path)


def sample_of(frame, name, **options):
    return make_sample(frame[[name]], np.arange(len(frame)), "numbers", **options)


def predictor_of(frame, name, **options):
    return sample_of(frame, name, **options).schema.predictors[0]


def test_a_missing_code_floats_outside_the_order(survey, codes):
    sample = sample_of(survey, "q1")
    (q1,) = sample.schema.predictors
    assert (q1.scale, q1.codes, q1.variable_label) == (
        "ordinal",
        (1, 2, 3, 4),
        "Taxes are too high",
    )
    assert q1.levels == tuple(LIKERT.values())[:4]
    np.testing.assert_array_equal(sample.values(0), (codes["q1"] - 1).where(codes["q1"] < 8))
    assert not sample.notices


def test_rules_name_only_the_kinds_of_missing_value_present(survey):
    agrees, only_missing = Condition(low=1, missing=True), Condition(0, 0, missing=True)
    q1 = predictor_of(survey, "q1")
    assert agrees.text(q1) == "q1 in {Agree, Strongly agree} or Don't know"
    assert only_missing.text(q1) == "q1 is Don't know"
    assert Condition().text(q1) == "q1 is not Don't know"
    survey.loc[0, "q1"] = np.nan
    q1 = predictor_of(survey, "q1")
    assert agrees.text(q1).endswith("or Don't know or missing")
    assert only_missing.has_alternatives(q1)
    answered = survey[survey["q1"] != "Don't know"]
    assert agrees.text(predictor_of(answered, "q1")).endswith("agree} or missing")
    assert only_missing.text(predictor_of(survey, "income")) == "income is Refused or missing"


def test_an_undeclared_non_answer_floats_with_a_notice(survey):
    sample = sample_of(survey, "q2")
    assert sample.schema.predictors[0].codes == (1, 2, 3, 4)
    assert "does not declare" in sample.notices[0]
    nominal = sample_of(survey, "q2", scales={"q2": "nominal"})
    assert nominal.schema.predictors[0].codes == (1, 2, 3, 4, 8) and not nominal.notices


def test_which_labels_are_non_answers():
    assert all(map(is_non_answer, ["8. DON’T KNOW", "DK/NA", "Refused (vol.)", "Weiß nicht"]))
    assert not any(map(is_non_answer, ["Not sure", "Refused surgery", "Don't know him well", "No"]))


def test_nominal_levels_stay_distinct(survey, codes):
    sample = sample_of(survey, "party")
    levels = ("Red", "Other (2)", "Other (3)", "Don't know", "Refused")
    assert sample.schema.predictors[0].levels == levels
    np.testing.assert_array_equal(np.isnan(sample.values(0)), codes["party"] == 7)


def test_scales_override_the_file(survey, codes):
    assert predictor_of(survey, "party", scales={"party": "ordinal"}).codes == (1, 2, 3)
    income = predictor_of(survey, "income", scales={"income": "ordinal"})
    assert income.levels == ("No income", "10", "20", "35", "50")
    values = sample_of(survey, "q1", scales={"q1": "continuous"}).values(0)
    np.testing.assert_array_equal(values, codes["q1"].where(codes["q1"] < 8))


def test_labels_outlast_changes_to_the_frame(survey, tmp_path):
    survey.to_parquet(tmp_path / "t.parquet")
    changed = [
        survey[survey["income"] > 0].dropna().sort_values("w"),
        pd.concat([survey, survey]),
        survey.merge(pd.DataFrame({"income": [10, 20], "band": [1, 2]})),
        pickle.loads(pickle.dumps(survey)),
        st.read(tmp_path / "t.parquet"),
        pd.read_parquet(tmp_path / "t.parquet"),
    ]
    for frame in changed:
        q1 = predictor_of(frame, "q1")
        assert (q1.codes, q1.missing_labels) == ((1, 2, 3, 4), ("Don't know",))
    assert predictor_of(changed[0], "q1").variable_label == "Taxes are too high"
    assert predictor_of(survey.rename(columns={"q1": "tax"}), "tax").codes == (1, 2, 3, 4)


def test_a_converted_quantity_loses_its_missing_codes(survey):
    survey["income"] -= 20
    assert predictor_of(survey, "income").value_of(-10) == -10
    survey["q1"] = survey["q1"].cat.codes
    assert predictor_of(survey, "q1", scales={"q1": "ordinal"}).levels == (0, 1, 2, 3, 4)


@pytest.mark.parametrize("scales", [None, {"q1": "continuous", "income": "nominal"}])
def test_new_rows_may_hold_codes_or_labels(survey, codes, scales):
    names = ["q1", "q2", "party", "income"]
    sample = make_sample(survey[names], np.arange(N), "numbers", scales=scales)
    expected = [sample.values(j) for j in range(4)]
    text = survey[names].astype(object).map(lambda v: f"{v}" if isinstance(v, str) else v)
    text["income"] = codes["income"].astype(object).map(lambda v: {999: "Refused"}.get(v, v))
    for new in (survey, codes, text):
        np.testing.assert_array_equal(sample.schema.values(new, range(4)), expected)
    json.dumps(asdict(sample.schema), allow_nan=False)


def test_labels_that_are_numbers_are_not_taken_for_codes(tmp_path):
    labels = {"kids": {1: "0", 2: "1", 3: "2 or more"}}
    pyreadstat.write_dta(
        pd.DataFrame({"kids": [1, 2, 3]}), tmp_path / "t.dta", variable_value_labels=labels
    )
    kids = predictor_of(st.read(tmp_path / "t.dta"), "kids")
    assert (kids.value_of(1), kids.value_of("1")) == (0, 1)


def test_a_missing_outcome_is_left_out_and_counted(survey, codes):
    sample = make_sample(survey[["q1"]], survey["vote"], "classes", freq_weight=survey["w"])
    assert sample.classes.labels.tolist() == ["Yes", "No"]
    assert sample.notices[0].startswith("Left out 10 rows")
    np.testing.assert_array_equal(sample.counts, codes["w"][10:])
    numbers = make_sample(survey[["w"]], survey["q1"], "numbers").numbers
    np.testing.assert_array_equal(numbers.values, codes["q1"][codes["q1"] < 8])


@pytest.mark.parametrize("event_value", [2, "2", "Dead"])
def test_labelled_times_and_events(survey, codes, event_value):
    y = st.surv(survey["months"], survey["status"], event_value=event_value)
    known = (codes["months"] < 99) & (codes["status"] < 9)
    np.testing.assert_array_equal(y["time"], codes["months"].where(known))
    np.testing.assert_array_equal(y["event"], known & (codes["status"] == 2))


def test_stata_scales_come_from_the_labels(tmp_path):
    frame = pd.DataFrame(
        {"q": [1, 2, 3, "a"], "region": [1, 2, 3, "a"], "age": [20, 30, 90, 99], "died": [0, 1] * 2}
    )
    labels = {
        "q": {1: "Never", 2: "Sometimes", 3: "Often", "a": "Not home"},
        "region": {1: "North", 2: "High Peak", 3: "South", "a": "Abroad"},
        "age": {90: "90 or older", 99: "Refused"},
        "died": {0: "No", 1: "Yes"},
    }
    tags = {"q": ["a"], "region": ["a"]}
    pyreadstat.write_dta(
        frame, tmp_path / "t.dta", variable_value_labels=labels, missing_user_values=tags
    )
    frame = st.read(tmp_path / "t.dta")
    q, region, age = (predictor_of(frame, name) for name in ("q", "region", "age"))
    assert (q.scale, q.codes, q.missing_labels) == ("ordinal", (1, 2, 3), ("Not home",))
    assert (region.scale, region.codes) == ("nominal", (1, 2, 3, ".a"))
    assert age.scale == "continuous" and frame["age"].max() == 90
    assert st.surv([1, 2, 3, 4], frame["died"])["event"].tolist() == [False, True] * 2


def test_the_printout(path):
    study = st.analyze(path, target="vote", freq_weight="w", max_depth=1)
    assert study.leaves()["rule"].tolist() == [
        "q1 in {Strongly disagree, Disagree}",
        "q1 in {Agree, Strongly agree} or Don't know",
    ]
    text = study.summary()
    assert "- vote: Will vote\n- q1: Taxes are too high" in text
    assert text.count("In 'q2'") == 1
    survival = st.analyze(path, time="months", event="status", event_value="Dead", max_depth=0)
    assert "- months: Follow-up" in survival.summary()
    classes = st.analyze(path, target="income", scales={"income": "nominal"}, max_depth=0)
    assert classes.model.classes_[0] == "No income"


def test_the_command_takes_a_sheet(codes, tmp_path, capsys):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        codes[["w"]].to_excel(book, sheet_name="weights", index=False)
        codes.to_excel(book, sheet_name="answers", index=False)
    options = ["--sheet", "answers", "--target", "vote", "--nominal", "vote"]
    assert main(["fit", str(tmp_path / "t.xlsx"), *options]) == 0
    assert "split on q1" in capsys.readouterr().out


def test_labels_that_say_1_is_no_event(tmp_path):
    frame = pd.DataFrame({"t": [1, 2, 3], "status": [0, 1, 1], "censored": [1, 0, 0]})
    labels = {"status": {0: "Dead", 1: "Alive"}, "censored": {0: "Censored", 1: "Died"}}
    pyreadstat.write_dta(frame, tmp_path / "trial.dta", variable_value_labels=labels)
    data = st.read(tmp_path / "trial.dta")
    with pytest.raises(st.InputError, match="1 seems to mean that there was no event"):
        st.surv(data["t"], data["status"])
    assert st.surv(data["t"], data["censored"])["event"].tolist() == [True, False, False]


def test_an_order_given_by_codes_or_labels(path):
    answers = st.read(path)["q1"]
    ordered = ordered_as(answers, ["4", "Agree", 2, 1])
    assert [level.code for level in ordered.categories] == [4, 3, 2, 1, 8]
    assert ordered.tolist() == answers.tolist()
    for wrong in ([1, 2, 3], [1, 2, 3, 4, 4], [1, 2, 3, 4, "Never"]):
        with pytest.raises(st.InputError, match="its levels are 'Strongly disagree', .*once"):
            ordered_as(answers, wrong)
