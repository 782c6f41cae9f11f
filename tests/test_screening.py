import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import stattrees as st
from stattrees.inputs.screening import end_dates, identifier_reason, is_text_identifier, leak_reason

ROOT = Path(__file__).parents[1]
REFERENCE = ROOT.parent / "shared" / "reference" / "data"
SIZES = [200, 20_000]  # below and above the size of the first-pass sample


def flagged(columns, reason):
    return {name for name, values in columns.items() if reason(pd.Series(values, name=name))}


def leaks(columns, **outcomes):
    return flagged(columns, lambda column: leak_reason(column, outcomes))


def test_text_rule():
    assert is_text_identifier(1307, 1309)
    assert is_text_identifier(20, 20)
    assert not any(is_text_identifier(*c) for c in [(0, 0), (3, 4), (4, 4), (50, 100)])


@pytest.mark.parametrize("n", SIZES)
def test_identifiers(n):
    rng = np.random.default_rng(0)
    rows = np.arange(n)
    columns = {
        "counter": rows + 1,
        "shuffled": rng.permutation(n) + 1000.0,
        "gaps": rng.choice(3 * n, n, replace=False),
        "blocks": rows % 4 * 1_000_000 + rows // 4,
        "nullable": pd.array([None, *rows[1:]], dtype="Int64"),
        "PatientID": rng.integers(10**8, 10**9, n),
        "record_no": rng.integers(10**8, 10**9, n),
        "subject": rows // 3,
        "text": [f"P{i}" for i in rows],
        "category": pd.Categorical([f"P{i}" for i in rows]),
    }
    assert flagged(columns, identifier_reason) == set(columns)


@pytest.mark.parametrize("n", [4, 30, *SIZES])
@pytest.mark.parametrize("seed", range(5))
def test_measurements_are_not_identifiers(n, seed):
    rng = np.random.default_rng(seed)
    columns = {
        "age": np.arange(n) + 18,
        "float": rng.normal(size=n),
        "lipid": rng.integers(0, 10**6, n),
        "patient_income": rng.lognormal(10, 1, n).round(),
        "sorted": np.sort(rng.lognormal(10, 1, n).round()),
        "dense": rng.integers(0, 10 * n, n),
        "number of cells": rng.integers(0, 10**7, n),
        "site_id": rng.integers(0, 12, n),
        "visit": pd.date_range("2000-01-01", periods=n),
        "region": rng.choice(["north", "south", "east"], n),
        "constant": np.ones(n),
        "empty": np.full(n, np.nan),
    }
    assert flagged(columns, identifier_reason) == set()


@pytest.mark.parametrize("n, rate", [(200, 0.4), (20_000, 0.4), (50_000, 0.001)])
def test_survival_outcome(n, rate):
    rng = np.random.default_rng(1)
    risk = rng.normal(size=n)
    time = np.ceil(rng.exponential(1000 * np.exp(-risk)))
    event = rng.random(n) < rate
    progression = np.where(rng.random(n) < 0.3, np.ceil(time * rng.random(n)), time)
    copies = {
        "months": (time / 30.44).round(1),
        "years": time // 365,
        "log": np.log(time),
        "duration": pd.to_timedelta(time, unit="h"),
        "progression months": (progression / 30.44).round(1),
        "status": event + 1,
        "vital": np.where(event, "dead", "alive"),
        "incomplete": pd.array(np.where(rng.random(n) < 0.3, None, event), dtype="boolean"),
        "cause": np.where(event, rng.choice(["heart", "cancer"], n), "none"),
        "age at death": np.where(event, rng.normal(70, 9, n), np.nan),
        "zero unless dead": np.where(event, rng.normal(70, 9, n), 0),
    }
    predictors = {
        "risk": risk,
        "high risk": risk > 0,
        "marker": event ^ (rng.random(n) < 0.05),
        "often missing": np.where(rng.random(n) < np.where(event, 0.1, 0.9), np.nan, risk),
        "rare": np.arange(n) == time.argmax(),
        "name": [f"P{i}" for i in range(n)],
        "empty": np.full(n, np.nan),
        "constant": np.ones(n),
    }
    assert leaks(copies | predictors, time=time, event=event) == set(copies)


@pytest.mark.parametrize("n", SIZES)
def test_class_outcome(n):
    rng = np.random.default_rng(2)
    classes = rng.integers(0, 3, n)
    copies = {
        "recoded": np.array(["c", "a", "b"])[classes],
        "finer": classes * 10 + rng.integers(0, 3, n),
        "one slip": np.r_[(classes[0] + 1) % 3, classes[1:]],
        "asked of one class": np.where(classes == 1, rng.normal(size=n), np.nan),
    }
    predictors = {
        "separating measurement": classes * 10 + rng.normal(size=n),
        "agrees mostly": np.where(rng.random(n) < 0.9, classes, rng.integers(0, 3, n)),
        "many levels": rng.integers(0, n // 2, n).astype(str),
    }
    assert leaks(copies | predictors, classes=classes) == set(copies)


@pytest.mark.parametrize("n", SIZES)
def test_numeric_outcome(n):
    rng = np.random.default_rng(3)
    y = rng.normal(50, 10, n)
    copies = {
        "units": y * 2.2,
        "reciprocal": 1 / y,
        "rounded": y.round(-1),
        "high": y > 60,
        "bands": pd.qcut(y, 4, labels=["d", "a", "c", "b"]),
        "some corrected": np.where(rng.random(n) < 0.03, 0, y),
    }
    predictors = {"r = 0.99": y + rng.normal(0, 1.4, n), "noisy": y + rng.normal(0, 2, n) > 50}
    assert leaks(copies | predictors, number=y) == set(copies)


@pytest.mark.parametrize("n", SIZES)
def test_groups_that_lie_apart_are_a_finding(n):
    rng = np.random.default_rng(4)
    group = rng.integers(0, 2, n)
    assert not leaks({"group": group}, number=10 * group + rng.normal(size=n))
    assert not leaks({"group": group}, number=group * rng.poisson(1, n).astype(float))


@pytest.mark.parametrize("n", [6, 12, 25])
def test_chance_matches_in_small_tables_are_not_leaks(n):
    rng = np.random.default_rng(5)
    noise = {i: rng.integers(0, 2 + i % 12, n) for i in range(200)}
    assert not leaks(noise, time=rng.exponential(size=n), event=np.arange(n) % 2 == 0)


def test_row_order_does_not_matter():
    rng = np.random.default_rng(6)
    classes = rng.integers(0, 2, 20_000)
    columns = {r: classes ^ (rng.random(20_000) < r) for r in (0.005, 0.012, 0.018, 0.03)}
    for order in (np.arange(20_000), np.argsort(classes), rng.permutation(20_000)):
        ordered = {rate: values[order] for rate, values in columns.items()}
        assert leaks(ordered, classes=classes[order]) == {0.005, 0.012}


@pytest.mark.parametrize(
    "path, roles, identifiers",
    [
        (ROOT / "data/gbsg2.csv", {"time": "time", "event": "cens"}, set()),
        (ROOT / "data/lung.csv", {"time": "time", "event": "status"}, set()),
        (ROOT / "data/mgus2.csv", {"time": "time", "event": "cause"}, {"id"}),
        (ROOT / "data/nhanes.csv", {"classes": "HI_CHOL"}, set()),
        (ROOT / "data/titanic.csv", {"classes": "survived"}, {"name"}),
        (REFERENCE / "iris.csv", {"classes": "species"}, set()),
        (REFERENCE / "iris.csv", {"number": "petal_length"}, set()),
        (REFERENCE / "boston.csv", {"number": "MEDV"}, set()),
        (REFERENCE / "employee.csv", {"number": "salary"}, set()),
        (REFERENCE / "tree_credit.csv", {"classes": "credit_rating"}, set()),
        (REFERENCE / "usvote_961.csv", {"classes": "vote3"}, set()),
    ],
)
def test_real_predictors_are_kept(path, roles, identifiers):
    if not path.exists() and os.environ.get("CI") != "true":
        pytest.skip("the reference tables are absent")
    table = pd.read_csv(path).dropna(subset=list(roles.values()))
    as_outcome = {
        "time": lambda column: column.to_numpy(float),
        "number": lambda column: column.to_numpy(float),
        "classes": lambda column: pd.factorize(column)[0],
        "event": lambda column: pd.factorize(column)[0] == 0,
    }
    outcomes = {key: as_outcome[key](table.pop(name)) for key, name in roles.items()}
    assert flagged(table, identifier_reason) == identifiers
    assert leaks(table, **outcomes) == set()


@pytest.mark.parametrize("n, days_per_unit", [(100, 1), (100, 30.4375), (5000, 365.25)])
def test_the_date_on_which_follow_up_ended(n, days_per_unit):
    rng = np.random.default_rng(0)
    days = rng.integers(0, 900, (4, n))
    start = pd.Timestamp("2010-01-01") + pd.to_timedelta(3 * days[0], "D")
    dates = pd.DataFrame(
        {
            "born": start - pd.to_timedelta(20_000 + days[1], "D"),
            "last seen": start + pd.to_timedelta(days[2], "D"),
            "start": start,
            "scanned": (start + pd.to_timedelta(days[3], "D")).where(days[3] < 500),
        }
    )
    assert end_dates(dates, (days[2] / days_per_unit).round(2)) == {"last seen": "start"}


def test_a_study_leaves_out_what_gives_the_time_away_with_another_column():
    rng = np.random.default_rng(0)
    age, years = rng.uniform(40, 80, 200), rng.exponential(3, 200)
    start = pd.Timestamp("2010-01-01") + pd.to_timedelta(rng.integers(0, 3000, 200), "D")
    data = pd.DataFrame({"age": age, "years": years, "died": rng.random(200) < 0.6, "start": start})
    ended = data.assign(end=start + pd.to_timedelta(years * 365, "D"))
    assert "Left out 'end': its distance from 'start'" in str(
        st.analyze(ended, time="years", event="died")
    )
    study = st.analyze(data.assign(exit=age + years), time="exit", event="died", entry="age")
    assert "Left out 'years'" in str(study)
