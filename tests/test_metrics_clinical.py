"""Scores for targets with delayed entry or competing risks."""

import numpy as np
import pytest
from lifelines import KaplanMeierFitter

import stattrees as st
from stattrees import metrics
from stattrees.inputs.errors import InputError

TIMES = np.array([0.5, 1.0])


def tied(entry, competing, n=120):
    rng = np.random.default_rng(1)
    time, status = rng.integers(1, 12, n), rng.integers(0, 2 + competing, n)
    start = rng.integers(0, time) * entry
    kinds = {"event_value": 1, "censored": 0, "competing": 2 if competing else None}
    y = st.surv(time, status, entry=start if entry else None, **kinds)
    return y, time, status, start, rng.integers(0, 6, n), rng.integers(1, 4, n)


def cohort(entry, n=60_000):
    """The target as seen, true incidences, and everyone's uncensored times and causes."""
    rng = np.random.default_rng(2)
    rate = rng.choice([0.3, 1.5], n)
    time, own = rng.exponential(1 / (rate + 0.5)), rng.random(n) < rate / (rate + 0.5)
    start = rng.uniform(-0.5, 1.5, n).clip(min=0) * entry
    end = start + rng.exponential(2, n)
    status, seen = np.where(time < end, 2 - own, 0), start < time
    kinds = {"event_value": 1, "censored": 0, "competing": 2}
    y = st.surv(
        np.minimum(time, end)[seen], status[seen], entry=start[seen] if entry else None, **kinds
    )
    incidence = (rate / (rate + 0.5))[:, None] * -np.expm1(-np.outer(rate + 0.5, TIMES))
    return y, seen, incidence, time, own


@pytest.mark.parametrize(("entry", "competing"), [(True, False), (False, True), (True, True)])
def test_concordance_equals_a_count_of_pairs(entry, competing):
    y, time, status, start, risk, counts = tied(entry, competing)
    i, j = np.indices((len(y), len(y)))
    outlives = (time[j] > time[i]) | ((time[j] == time[i]) & (status[j] == 0)) | (status[j] == 2)
    pairs = (status[i] == 1) * outlives * (start[j] < time[i]) * counts[i] * counts[j]
    expected = np.average((np.sign(risk[i] - risk[j]) + 1) / 2, weights=pairs)
    assert metrics.concordance(y, risk, freq_weight=counts) == pytest.approx(expected)


def test_weighted_concordance_recovers_that_without_censoring():
    y, _, incidence, time, own = cohort(False)
    complete = st.surv(np.where(own & (time < 2), time, 9), own & (time < 2))
    found = metrics.uno_concordance(y, incidence[:, 0], horizon=2)
    assert found == pytest.approx(metrics.concordance(complete, incidence[:, 0]), abs=0.004)


@pytest.mark.parametrize("entry", [False, True])
def test_brier_score_and_calibration_recover_those_of_the_whole_cohort(entry):
    y, seen, incidence, time, own = cohort(entry)
    ended = time[:, None] <= TIMES
    found = metrics.brier_score(y, incidence[seen], TIMES, incidence=True)
    assert found == pytest.approx((((ended & own[:, None]) - incidence) ** 2).mean(0), abs=0.004)
    found = metrics.brier_score(y, 1 - incidence[seen], TIMES)
    assert found == pytest.approx(((ended - incidence) ** 2).mean(0), abs=0.004)
    table = metrics.calibration(y, incidence[seen, 1], 1, incidence=True)
    assert table["observed"].tolist() == pytest.approx(table["predicted"].tolist(), abs=0.012)


def test_weights_for_entry_reproduce_the_kaplan_meier_curve():
    y, time, status, start, *_ = tied(True, False)
    curve = KaplanMeierFitter().fit(time, status, entry=start).predict([3, 6.5]).to_numpy()
    assert metrics.brier_score(y, np.zeros((len(y), 2)), [3, 6.5]) == pytest.approx(curve)
    assert metrics.brier_score(y, np.ones((len(y), 2)), [3, 6.5]) == pytest.approx(1 - curve)


def test_what_cannot_be_scored_is_refused():
    y = st.surv([5, 6, 7], [1, 0, 0], entry=[2, 2, 3])
    with pytest.raises(InputError, match="nobody is followed"):
        metrics.brier_score(y, [0.5] * 3, [1])
    with pytest.raises(InputError, match="delayed entry"):
        metrics.uno_concordance(y, [1, 2, 3])
    with pytest.raises(InputError, match="Only one of y and train has entry"):
        metrics.brier_score(y, [0.5] * 3, [5], train=st.surv([5, 6], [1, 0]))


def test_a_model_is_scored_on_its_incidence():
    y, *_, risk, _ = tied(True, True)
    X = risk[:, None]
    tree = st.SurvivalTree(alpha=0.9, adjust="none", split="binary").fit(X, y)
    assert tree.score(X, y) == metrics.concordance(y, tree.predict(X)) != 0.5
