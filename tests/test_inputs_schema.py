"""Columns of every dtype, at fitting and at prediction."""

import dataclasses
import json
import pickle
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse

from stattrees.inputs.errors import InputError
from stattrees.inputs.sample import make_sample
from stattrees.inputs.schema import UNSEEN, Predictor

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
DAY = 86_400
DATES = pd.to_datetime(["1970-01-03", None, "1969-12-31"])
DURATIONS = pd.to_timedelta(["2D", None, "-1D"])


def fit(X, **options):
    return make_sample(
        X, np.zeros(X.shape[0] if hasattr(X, "shape") else len(X)), "numbers", **options
    )


def frame(values):
    return pd.DataFrame({"x": values})


def objects(*values):
    return pd.Series(values, dtype=object)


def arrow(values, arrow_type=None):
    return pd.arrays.ArrowExtensionArray(pa.array(values, arrow_type))


def check(column, scale, levels, values, **options):
    X = frame(column)
    sample = fit(X, **options)
    (predictor,) = sample.schema.predictors
    assert (predictor.scale, predictor.levels, predictor.ignored) == (scale, levels, None)
    np.testing.assert_array_equal(sample.values(0), values)
    np.testing.assert_array_equal(sample.schema.values(X, [0])[0], values)
    np.testing.assert_array_equal([predictor.value_of(raw) for raw in X["x"]], values)
    for value in sample.values(0)[~np.isnan(values)]:
        assert predictor.value_of(predictor.label(value)) == value
    saved = json.loads(json.dumps(dataclasses.asdict(predictor), allow_nan=False))
    assert Predictor(**saved | {"levels": tuple(saved["levels"])}) == predictor
    assert pickle.loads(pickle.dumps(sample.schema)) == sample.schema


@pytest.mark.parametrize(
    "column",
    [
        [2, NAN, -1],
        *(
            pd.array([2, None, -1], dtype=dtype)
            for dtype in ("Int8", "Float32", "Float64", "int64[pyarrow]", "double[pyarrow]")
        ),
        np.array([2, NAN, -1], dtype=np.float16),
        pd.arrays.SparseArray([2, NAN, -1]),
        *(objects(2, gap, -1.0) for gap in (None, NAN, pd.NA, pd.NaT)),
        objects(Decimal(2), None, Decimal(-1)),
        arrow([Decimal(2), None, Decimal(-1)]),
        pd.arrays.ArrowExtensionArray(pa.array([2, NAN, -1], from_pandas=False)),
    ],
)
def test_numbers(column):
    check(column, "continuous", (), [2, NAN, -1])


@pytest.mark.parametrize(
    "column",
    [
        *(times.as_unit(unit) for times in (DATES, DURATIONS) for unit in ("s", "ms", "us", "ns")),
        DATES.tz_localize("UTC").tz_convert("Asia/Tokyo"),
        DATES.tz_localize("UTC").tz_convert("+02:00"),
        DATES.to_period("D"),
        objects(date(1970, 1, 3), pd.NA, date(1969, 12, 31)),
        objects(timedelta(2), None, timedelta(-1)),
        arrow([date(1970, 1, 3), None, date(1969, 12, 31)]),
        arrow([2 * DAY, None, -DAY], pa.timestamp("s", "Europe/Paris")),
        arrow([2 * DAY, None, -DAY], pa.duration("s")),
    ],
)
def test_dates_and_durations_are_seconds(column):
    check(column, "continuous", (), [2 * DAY, NAN, -DAY])


@pytest.mark.parametrize(
    ("column", "levels"),
    [
        *((objects("b", gap, "a"), ("a", "b")) for gap in (None, NAN, pd.NA, pd.NaT)),
        *(
            (pd.array(["b", None, "a"], dtype=dtype), ("a", "b"))
            for dtype in ("string[python]", "string[pyarrow]", pd.ArrowDtype(pa.string()))
        ),
        (arrow(pa.array(["a", None, "b"]).dictionary_encode()[::-1]), ("a", "b")),
        (objects("nan", None, "None"), ("None", "nan")),
        (objects(b"b", None, b"a"), ("a", "b")),
        (objects("a", None, 2.0), (2, "a")),
        (objects([2], None, [1]), ("[1]", "[2]")),
        (objects(True, None, False), (False, True)),
        (pd.array([True, None, False], dtype="boolean"), (False, True)),
        (arrow([True, None, False]), (False, True)),
        (pd.Categorical(["a", None, "z"], ["z", "unused", "a"]), ("z", "a")),
        (pd.Categorical([2.5, None, 1.0]), (1, 2.5)),
        (pd.Categorical(DATES), ("1969-12-31", "1970-01-03")),
    ],
)
def test_nominal(column, levels):
    check(column, "nominal", levels, [1, NAN, 0])


def test_ordered_categoricals_keep_their_order():
    likert = pd.Categorical(["agree", None, "disagree"], ["disagree", "so-so", "agree"], True)
    check(likert, "ordinal", ("disagree", "agree"), [1, NAN, 0])
    check(pd.cut([15, NAN, 3], [0, 5, 20]), "ordinal", ("(0, 5]", "(5, 20]"), [1, NAN, 0])


@pytest.mark.parametrize(
    ("column", "scale", "levels", "values"),
    [
        ([10, NAN, 9], "nominal", (9, 10), [1, NAN, 0]),
        (np.float32([0.7, NAN, 0.1]), "ordinal", (0.1, 0.7), [1, NAN, 0]),
        (["10-14", None, "5-9"], "ordinal", ("5-9", "10-14"), [1, NAN, 0]),
        (pd.to_timedelta(["10D", "9D"]), "ordinal", ("9 days", "10 days"), [1, 0]),
        (pd.Categorical([10, None, 9]), "continuous", (), [10, NAN, 9]),
        ([True, False], "continuous", (), [1, 0]),
    ],
)
@pytest.mark.parametrize("key", ["x", 0])
def test_scales(column, scale, levels, values, key):
    check(column, scale, levels, values, scales={key: scale})


@pytest.mark.parametrize(
    ("scales", "message"),
    [
        ({"X": "nominal"}, "Did you mean 'x'"),
        ({3: "nominal"}, "no column 3"),
        ({"x": "scale"}, "Choose 'nominal'"),
        ({"x": "continuous"}, "'x' holds text"),
        (["x"], "dictionary"),
    ],
)
def test_bad_scales(scales, message):
    with pytest.raises(InputError, match=message):
        fit(frame(["a", "b"]), scales=scales)


def test_readings_that_may_surprise_are_noted():
    assert "'high', 'low'" in fit(frame(["low", "high"]), scales={"x": "ordinal"}).notices[0]
    sample = fit(frame(objects(1, "1", 2.5, "?")))
    assert sample.schema.predictors[0].levels == (1, 2.5, "?")
    assert "read as text" in sample.notices[0]


def test_useless_columns_are_ignored_with_a_notice():
    n = 3000
    X = pd.DataFrame(
        {
            "id": [f"p{i}" for i in range(n)],
            "same": 1.5,
            "word": "a",
            "gaps": NAN,
            "nones": None,
            "never": pd.NaT,
            "ticked": [1, None] * (n // 2),
            "said": ["a", None] * (n // 2),
            "late": [0] * (n - 1) + [1],
            "late word": pd.Categorical(["a"] * (n - 1) + ["b"]),
        }
    )
    sample = fit(X)
    reasons = ["text identifier"] + ["constant"] * 2 + ["all missing"] * 3
    assert [p.ignored for p in sample.schema.predictors] == reasons + [None] * 4
    for notice, name, reason in zip(sample.notices, X.columns[:6], reasons, strict=True):
        assert repr(name) in notice and reason in notice
    values = [sample.values(j) for j in range(10)]
    np.testing.assert_array_equal(sample.schema.values(X, range(10)), values)


def test_the_identifier_rule_counts_cases():
    X = frame([f"town {i}" for i in range(300)])
    assert fit(X).schema.predictors[0].ignored
    assert fit(X, freq_weight=np.full(300, 20)).schema == fit(X.loc[X.index.repeat(20)]).schema
    assert not fit(X, scales={"x": "nominal"}).schema.predictors[0].ignored


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (frame([1, -np.inf]), "'x' is -inf in row 1"),
        (frame(objects(1, np.inf)), "'x' is inf in row 1"),
        (np.array([[1, 2], [3, np.inf]]), "'x1' is inf in row 1"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "duplicate column names: 'a'"),
        (np.array([[1j], [2]]), "Complex data not supported"),
        (scipy.sparse.csr_array(np.eye(2)), "Sparse"),
        (np.arange(3), "Reshape your data"),
        ([[1, 2], [3]], "Reshape your data"),
        (np.empty((0, 3)), "0 sample"),
        (
            np.empty((12, 0)),
            r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1 is required.",
        ),
        (frame([f"{i}" for i in range(1001)] * 20), "'x' has 1,001 levels"),
    ],
)
def test_bad_tables(X, message):
    with pytest.raises(InputError, match=message):
        fit(X)


def test_arrays_and_lists():
    schema = fit([[1, "a"], [2.5, "b"], [None, "a"]]).schema
    assert not schema.named
    assert [(p.name, p.scale) for p in schema.predictors] == [
        ("x0", "continuous"),
        ("x1", "nominal"),
    ]
    assert schema.position("x1", "force") == schema.position(1, "force") == 1
    assert schema.values([[7, "b"]], [1, 0]).tolist() == [[1], [7]]
    assert schema.values(pd.DataFrame({1: ["b"], 0: [7]}), [0, 1]).tolist() == [[7], [1]]
    with pytest.raises(InputError, match=r"X has 1 features, but \w+ is expecting 2 features"):
        schema.values([[1]], [])

    strided = np.arange(24.0).reshape(6, 4)[::-2, ::2]
    strided.flags.writeable = False
    assert fit(strided).values(1).tolist() == [22, 14, 6]
    np.testing.assert_array_equal(
        fit(np.ma.masked_equal([[1], [9], [2]], 9)).values(0), [1, NAN, 2]
    )


def test_frames_are_matched_by_name():
    schema = fit(pd.DataFrame({"a": [1, 2], "b": ["u", "v"], "c": [0, 1]})).schema
    new = pd.DataFrame({"extra": [1j, 2j], "b": ["v", "u"], "a": [5, 6]})
    values = schema.values(new, [0, 1])
    assert schema.named and values.flags.c_contiguous
    assert values.tolist() == [[5, 6], [1, 0]]
    assert schema.values(new, []).shape == (0, 2)
    with pytest.raises(InputError, match="no column 'c'"):
        schema.values(new, [2])
    with pytest.raises(InputError, match="duplicate"):
        schema.values(new[["a", "a"]], [0])


@pytest.mark.parametrize(
    ("old", "new", "values"),
    [
        (pd.Categorical([1, 2]), [2.0, NAN, 3.0], [1, NAN, UNSEEN]),
        (pd.Categorical([1.0, 2.0]), ["2", "1", "x"], [1, 0, UNSEEN]),
        (["1", "2", "other"], [2.0, 1.0], [1, 0]),
        (["a", "b"], pd.Categorical(["b", "a", "c"], ["c", "b", "a"]), [1, 0, UNSEEN]),
        (pd.Categorical(["a", "b"], ["b", "a"]), ["a", "b"], [1, 0]),
        ([True, False], [0, 1], [0, 1]),
        ([1.5, 2], pd.Categorical([3, None]), [3, NAN]),
        ([1.5, 2], pd.array([None], dtype="string"), [NAN]),
        (["a", "b"], [NAN], [NAN]),
        (DATES, [NAN], [NAN]),
        (DATES, [None], [NAN]),
        (np.float32([0.7, 0.9]), [0.7], [np.float32(0.7)]),
    ],
)
def test_dtypes_may_drift(old, new, values):
    np.testing.assert_array_equal(fit(frame(old)).schema.values(frame(new), [0])[0], values)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ([1, 2], ["1", "n/a"], "'x' held numbers.*now holds text"),
        ([1, 2], DATES, "now holds dates"),
        ([1, 2], [1, np.inf], "'x' is inf in row 1"),
        (DATES, [1, 2], "held dates.*to_datetime"),
        (DATES, DATES.tz_localize("UTC"), "no time zone"),
    ],
)
def test_drift_that_cannot_be_followed(old, new, message):
    with pytest.raises(InputError, match=message):
        fit(frame(old)).schema.values(frame(new), [0])


def test_unseen_values_are_named():
    schema = fit(frame(["a", "b"])).schema
    new = frame(["z", "a", "y", "z", "w"]).set_axis([5, 4, 3, 2, 1])
    assert schema.unseen(new, 0, [0, 2, 3]) == ["z", "y"]
    with pytest.raises(InputError, match="no level 'z'.*'a', 'b'"):
        schema.predictors[0].value_of("z")


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        ("number", 3.0, "3"),
        ("number", -0.0, "0"),
        ("number", (0.1 + 0.2) / 2, "0.15"),
        ("number", 100_000_000.25, "100000000.25"),
        ("number", 1_000_000_000_000_001.0, "1000000000000001"),
        ("number", 1 / 3, "0.3333333333333333"),
        ("number", 2.5e-9, "2.5e-09"),
        ("float32", float(np.float32(0.1)), "0.1"),
        ("float32", (float(np.float32(0.1)) + float(np.float32(0.2))) / 2, "0.15"),
        ("date", DAY, "1970-01-02"),
        ("date", 1.5 * DAY, "1970-01-02 12:00:00"),
        ("duration", 3 * DAY, "3 days"),
        ("duration", -3600, "-(01:00:00)"),
        ("duration", -DAY - 3600, "-(1 days 01:00:00)"),
        ("duration", 0, "0 days"),
    ],
)
def test_labels(kind, value, text):
    predictor = Predictor("x", "continuous", kind=kind)
    assert predictor.label(value) == text
    assert predictor.value_of(text) == pytest.approx(
        value, rel=1e-7 if kind == "float32" else 1e-15
    )


def test_far_dates():
    check([date(9999, 12, 31), date(1970, 1, 1)], "continuous", (), [2_932_896 * DAY, 0])


def test_dates_are_shown_in_their_own_zone():
    sample = fit(frame(DATES.tz_localize("America/New_York")))
    assert sample.schema.predictors[0].label(sample.values(0)[0]) == "1970-01-03"


def test_alphabetical_categories_are_no_order():
    X = pd.DataFrame({"x": pd.Categorical(["10-14", "5-9", "0-4"])})
    sample = fit(X, scales={"x": "ordinal"})
    assert sample.schema.predictors[0].levels == ("0-4", "5-9", "10-14")
    assert "taken in the order" in sample.notices[0]


def test_numbers_stored_as_text_are_pointed_out():
    X = pd.DataFrame({"wage": [f"{k},5" for k in range(20)] * 3})
    assert "'wage' holds numbers stored as text" in fit(X).notices[0]
    assert fit(X, scales={"wage": "nominal"}).notices == []
