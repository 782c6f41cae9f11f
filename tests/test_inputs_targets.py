"""Targets, weights and the rows that are left out."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import DataConversionWarning

from stattrees.inputs.binning import Binning
from stattrees.inputs.errors import InputError
from stattrees.inputs.follow_up import surv
from stattrees.inputs.sample import make_sample

pytestmark = pytest.mark.filterwarnings("error")


def sample_of(y, outcome, **options):
    return make_sample(np.arange(len(y))[:, None], y, outcome, **options)


@pytest.mark.parametrize(
    ("status", "options"),
    [
        ([True, False, True], {}),
        ([1.0, 0.0, 1.0], {}),
        (pd.array([1, 0, 1], dtype="int8[pyarrow]"), {}),
        (pd.Categorical([1, 0, 1], categories=[0, 1, 9]), {}),
        ([0, 1, 0], {"event_value": 0}),
        ([1, 0, 1], {"censored": 0}),
        ([2, 1, 2], {"event_value": "2"}),
        ([2.0, 1.0, 2.0], {"event_value": "2.0", "censored": "1"}),
        (["2", "1", "2"], {"event_value": 2}),
        ([False, True, False], {"event_value": "false"}),
        ([True, False, True], {"event_value": "1"}),
        (["dead", "alive", "dead"], {"event_value": "dead", "censored": ["alive", "lost"]}),
        ([1, 0, 2], {"event_value": [1, 2], "censored": 0}),
    ],
)
def test_event_codings(status, options):
    target = surv([3, 0, 2], status, **options)
    assert target.dtype == np.dtype([("event", bool), ("time", float)])
    assert target.tolist() == [(True, 3), (False, 0), (True, 2)]


@pytest.mark.parametrize(
    ("status", "options", "message"),
    [
        ([1, 2, 2], {}, "'status' has the codes 1, 2.*event_value"),
        (["yes", "no", "no"], {}, "event_value"),
        ([1, 2, 2], {"event_value": 3}, "3 never occurs in 'status'"),
        ([1, 2, 2], {"event_value": [2, "x"]}, "'x' never occurs"),
        ([1, 2, 2], {"event_value": []}, "event_value"),
        ([0, 1, 2], {"event_value": 1}, "meaning of 0, 2 is not given"),
        ([0, 1, 2], {"event_value": 1, "censored": 0}, "meaning of 2 is not given"),
        ([0, 1, 1], {"censored": 1}, "both"),
        ([0, 1], {}, "3 rows but 'status' has 2"),
    ],
)
def test_unclear_event_codings(status, options, message):
    with pytest.raises(InputError, match=message):
        surv([1, 2, 3], pd.Series(status, name="status"), **options)


def test_lung_needs_its_event_value():
    lung = pd.read_csv(Path(__file__).parents[1] / "data" / "lung.csv")
    with pytest.raises(InputError, match="event_value"):
        surv(lung["time"], lung["status"])
    assert surv(lung["time"], lung["status"], event_value=2)["event"].sum() == 165


@pytest.mark.parametrize(
    ("time", "message"),
    [
        ([1, -1, -2], r"'months' is -1 in row 1 \(index 'b'\)"),
        ([1, 2, np.inf], "'months' is inf in row 2"),
        (pd.date_range("2020", periods=3), "dates.*Subtract"),
        (["1", "2", "x"], "holds text"),
        ([True, False, True], "time first"),
    ],
)
def test_bad_times(time, message):
    with pytest.raises(InputError, match=message):
        surv(pd.Series(time, index=list("abc"), name="months"), [1, 1, 0])


def test_durations_become_days_and_gaps_become_nan():
    time = pd.to_timedelta(["36h", None, "1D"])
    np.testing.assert_array_equal(surv(time, [1, 1, None])["time"], [1.5, np.nan, np.nan])


def test_survival_samples_are_sorted_by_time():
    target = np.array([(1, 5), (0, 2), (1, 9), (1, 2)], dtype=[("dead", bool), ("days", int)])
    sample = sample_of(target, "survival", freq_weight=[1, 2, 0, 4])
    assert sample.source_rows.tolist() == sample.values(0).tolist() == [1, 3, 0]
    assert sample.outcome.time.tolist() == [2, 2, 5]
    assert sample.outcome.time.dtype == float
    assert sample.outcome.event.tolist() == [False, True, True]
    assert sample.counts.tolist() == [2, 4, 1]


@pytest.mark.parametrize("unit", [1, 1e-12, 1e12])
def test_near_ties_are_joined_in_any_unit(unit):
    time = np.array([0.3 + 1e-12, 0.3, 1, 1 + 1e-7, 0.1 + 0.2]) * unit
    outcome = sample_of(surv(time, [1, 0, 1, 0, 1]), "survival").outcome
    np.testing.assert_array_equal(outcome.time, time[[1, 1, 1, 2, 3]])


@pytest.mark.parametrize(
    ("y", "dtype", "labels", "codes"),
    [
        (["b", "a", "b"], "O", ["a", "b"], [1, 0, 1]),
        (np.array(["b", "a", "b"]), "U", ["a", "b"], [1, 0, 1]),
        ([10, -1, 2], "i", [-1, 2, 10], [2, 0, 1]),
        ([True, None, False], "b", [False, True], [1, 0]),
        ([2.0, np.nan, 1.0], "f", [1, 2], [1, 0]),
        (pd.array([7, None, 3], dtype="Int64"), "i", [3, 7], [1, 0]),
        (pd.array(["b", None, "a"], dtype="string[pyarrow]"), "O", ["a", "b"], [1, 0]),
        (pd.Categorical(["hi", "lo", None], ["lo", "mid", "hi"]), "O", ["lo", "hi"], [1, 0]),
    ],
)
def test_classes(y, dtype, labels, codes):
    outcome = sample_of(y, "classes").outcome
    assert (outcome.labels.tolist(), outcome.labels.dtype.kind) == (labels, dtype)
    assert (outcome.codes.tolist(), outcome.codes.dtype) == (codes, np.uint8)


@pytest.mark.parametrize(
    ("y", "outcome", "message"),
    [
        ([0.5, 1.0], "classes", "Unknown label type: 'y' is continuous"),
        ([np.inf, 1.0], "classes", "continuous"),
        ([1, "a"], "classes", "Unknown label type"),
        (np.arange(101), "classes", "101 classes.*regressor"),
        (np.array([1j, 2j]), "classes", "Complex data not supported"),
        (np.array([1j, 2j]), "numbers", "Complex data not supported"),
        (["a", "b"], "numbers", "holds text.*classifier"),
        ([np.nan, 1, np.inf], "numbers", "inf in row 2"),
        ([np.nan, None], "numbers", "no rows to fit.*2 rows"),
        (np.zeros((2, 2)), "numbers", "y should be a 1d array"),
        (surv([1, 2], [1, 0]), "classes", "SurvivalTree"),
        ([1.0, 2.0], "survival", "surv"),
        (surv([1, 2, None], [0, 0, 1]), "survival", "All 2 rows are censored"),
        (np.array([(1, -1)], dtype="?,f8"), "survival", "negative"),
    ],
)
def test_bad_targets(y, outcome, message):
    with pytest.raises(InputError, match=message):
        sample_of(y, outcome)


def test_a_column_vector_is_flattened_with_a_warning():
    with pytest.warns(DataConversionWarning, match="column-vector y"):
        assert sample_of(np.array([[1], [2]]), "numbers").outcome.values.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("weight", "message"),
    [(-1, "negative"), (np.nan, "missing"), (np.inf, "infinite"), (1.5, "survey_weight")],
)
def test_bad_weights(weight, message):
    with pytest.raises(InputError, match=f"'n' is .* in row 1.*{message}"):
        sample_of([1, 2, 3], "numbers", freq_weight=pd.Series([1, weight, weight], name="n"))


def test_spss_rounds_weights_and_drops_rows_without_predictors():
    X = pd.DataFrame({"a": [1, 2, 3, np.nan, np.nan], "b": ["u", "v", "u", None, "v"]})
    sample = make_sample(X, range(5), "numbers", freq_weight=[0.4, 0.5, 2.5, 3, 1.2], spss=True)
    assert (sample.source_rows.tolist(), sample.counts.tolist()) == ([1, 2, 4], [1, 3, 1])
    assert sample.notices == [
        "Left out 1 row where the weight 'freq_weight' rounds to zero.",
        "Left out 1 row (3 cases) where every predictor is missing.",
    ]
    assert len(make_sample(X, range(5), "numbers").counts) == 5


def test_rows_left_out_leave_no_trace():
    X = pd.DataFrame(
        {
            "text": ["gone", "b", "a", "lost", "b"],
            "category": pd.Categorical([0, 1, 2, 3, 1]),
            "number": [np.inf, 1, 2, 0, 3],
            "objects": ["?", 1.5, 2, "?", 3],
            "constant": [0, 1, 1, 2, 1],
        }
    )
    y = pd.Series([None, "no", "yes", "maybe", "no"], name="voted")
    sample = make_sample(X, y, "classes", freq_weight=[1, 1, 1, 0, 1])
    clean = make_sample(X.iloc[[1, 2, 4]], y.iloc[[1, 2, 4]], "classes")
    assert sample.schema == clean.schema
    assert sample.outcome.labels.tolist() == ["no", "yes"]
    np.testing.assert_equal(sample.codes(Binning(10)), clean.codes(Binning(10)))
    assert sample.notices == [
        "Left out 1 row where the target 'voted' is missing.",
        "Left out 1 row where the weight 'freq_weight' is zero.",
        "Left out 'constant': it is constant.",
    ]


def test_rows_are_never_paired_wrongly():
    X = pd.DataFrame({"x": [1, 2, 3], "y": [0, 1, 1]})
    backwards = X["y"][::-1]
    with pytest.raises(InputError, match="another order"):
        make_sample(X, backwards, "classes")
    with pytest.raises(InputError, match="another order"):
        make_sample(X, X["y"], "classes", freq_weight=backwards)
    with pytest.raises(InputError, match="another order"):
        surv(X["x"], backwards)
    with pytest.raises(InputError, match="X has 3 rows but 'y' has 2"):
        make_sample(X, [0, 1], "classes")
    with pytest.raises(InputError, match="target y is None"):
        make_sample(X, None, "classes")
    other_labels = X["y"].set_axis([7, 8, 9])
    assert make_sample(X, other_labels, "classes").outcome.codes.tolist() == [0, 1, 1]


@pytest.mark.parametrize("name", ["CNSR", "censored", "is_alive"])
def test_a_column_of_censoring_is_not_taken_for_one_of_events(name):
    status = pd.Series([0, 1, 1], name=name)
    with pytest.raises(InputError, match="1 seems to mean that there was no event"):
        surv([1, 2, 3], status)
    assert surv([1, 2, 3], status, event_value=0)["event"].tolist() == [True, False, False]
