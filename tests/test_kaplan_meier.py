import json
from pathlib import Path

import numpy as np
import pytest

from stattrees.inputs.errors import InputError
from stattrees.stats.kaplan_meier import EventTable, KaplanMeier

STORED = json.loads((Path(__file__).parent / "reference/survfit.json").read_text())
CASES = {case["name"]: case for case in STORED}
each_case = pytest.mark.parametrize("case", STORED, ids=list(CASES))


def rows_of(case):
    order = np.argsort(case["time"])
    return np.array([case["time"], case["event"], case["counts"]])[:, order]


def curve_of(case):
    return KaplanMeier(EventTable.of(*rows_of(case)))


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours, np.array(theirs, dtype=float), rtol=1e-10, atol=1e-12)


@each_case
def test_curves_equal_r(case):
    curve, times = curve_of(case), case["times"]
    assert_same(curve.table.at_risk_at(times), case["at_risk"])
    assert_same(curve.at(times), case["survival"])
    assert_same(curve.interval_at(times, case["level"]), [case["low"], case["high"]])
    assert_same(curve.cumulative_hazard_at(times), case["cumulative_hazard"])


@each_case
def test_median_is_the_one_r_prints(case):
    assert_same(curve_of(case).quantile(level=case["level"]), case["printed_median"])


# R's quantile() departs from its print() in two ways: it takes the middle of a flat stretch that
# ends the curve, and it sorts a limit that is not monotone. These are the first crossings.
FIRST_CROSSINGS = {
    ("ends at one half", 0.5): [2, 1, None],
    ("random 11", 0.25): [4, 4, None],
    ("upper limit rises again", 0.1): [1, 1, 1],
    ("upper limit rises again", 0.25): [1, 1, 1],
}


@each_case
def test_quantiles_equal_r(case):
    curve = curve_of(case)
    for q, theirs in zip(case["q"], case["quantiles"], strict=True):
        expected = FIRST_CROSSINGS.get((case["name"], q), theirs)
        assert_same(curve.quantile(q, case["level"]), expected)


@each_case
def test_restricted_means_equal_r(case):
    curve = curve_of(case)
    assert_same([curve.restricted_mean(h) for h in case["horizons"]], case["restricted_means"])


@each_case
def test_pooled_parts_equal_the_table_of_repeated_rows(case):
    rows = rows_of(case)
    pooled = EventTable.pooled(EventTable.of(*rows[:, part::3]) for part in range(3))
    time, event = np.repeat(rows[:2], rows[2].astype(int), axis=1)
    whole = EventTable.of(time, event)
    for field in ("time", "events", "censored"):
        np.testing.assert_array_equal(getattr(pooled, field), getattr(whole, field))
    assert pooled.last_time == time.max()
    assert pooled.at_risk.tolist() == [np.sum(time >= t) for t in np.unique(time)]


def test_fractional_counts_reach_exactly_zero():
    curve = KaplanMeier(EventTable.of([1, 2, 2, 3], [1, 0, 1, 1], [0.1, 0.2, 0.3, 0.7]))
    assert curve.at(1) == pytest.approx(12 / 13)
    assert curve.at(3) == 0
    assert np.isnan(curve.interval_at(3)).all()


def test_times_before_the_first_and_missing_times():
    curve = curve_of(CASES["uncensored"])
    assert_same(curve.at([[-1, 0.5], [np.nan, np.inf]]), [[1, 1], [np.nan, 0]])
    assert curve.restricted_mean(0.5) == (0.5, 0)


def test_table_without_cases_has_no_follow_up():
    table = EventTable.of([], [])
    assert np.isnan(table.last_time)
    assert table.at_risk_at(0) == 0
    assert np.isnan(KaplanMeier(table).quantile()).all()


def test_arguments_out_of_range_are_refused():
    curve = curve_of(CASES["uncensored"])
    with pytest.raises(InputError, match="level is 95"):
        curve.interval_at([1], 95)
    with pytest.raises(InputError, match="q is 50"):
        curve.quantile(50)
    for horizon in (-1, np.nan, np.inf):
        with pytest.raises(InputError, match="horizon"):
            curve.restricted_mean(horizon)
