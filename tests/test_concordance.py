import json
from pathlib import Path

import numpy as np
import pytest
from sksurv.metrics import concordance_index_censored, concordance_index_ipcw
from sksurv.util import Surv

from stattrees.inputs.errors import InputError
from stattrees.stats.concordance import concordance, uno_concordance

STORED = json.loads((Path(__file__).parent / "reference/concordance.json").read_text())


def sample(seed, distinct, n=200):
    rng = np.random.default_rng(seed)
    time = rng.integers(distinct, size=n).astype(float)
    return time, rng.random(n) < 0.6, rng.integers(distinct, size=n) - time


@pytest.mark.parametrize("case", STORED)
def test_counts_equal_repeated_rows_in_r(case):
    ours = concordance(case["time"], case["event"], case["risk"], case["counts"])
    assert ours == pytest.approx(case["concordance"], rel=1e-12)


@pytest.mark.parametrize("distinct", [2, 7, 64, 10**6])
def test_harrell_equals_scikit_survival(distinct):
    time, event, risk = sample(0, distinct)
    theirs = concordance_index_censored(event, time, risk)[0]
    assert concordance(time, event, risk) == pytest.approx(theirs, rel=1e-12)
    assert concordance(time, event, risk * 1e-20) == pytest.approx(theirs, rel=1e-12)


@pytest.mark.parametrize("distinct", [4, 64, 10**6])
@pytest.mark.parametrize("share", [None, 0.5])
def test_uno_equals_scikit_survival(distinct, share):
    train_time, train_event, _ = sample(1, distinct)
    train_time[0] = distinct
    time, event, risk = sample(2, distinct)
    horizon = share and share * distinct
    train, test = Surv.from_arrays(train_event, train_time), Surv.from_arrays(event, time)
    theirs = concordance_index_ipcw(train, test, risk, tau=horizon)[0]
    ours = uno_concordance(train_time, train_event, time, event, risk, horizon)
    assert ours == pytest.approx(theirs, rel=1e-12)


def test_uno_stops_where_the_training_rows_are_all_censored():
    train_time, train_event = np.array([1.0, 2, 3, 5]), np.array([True, False, True, False])
    time, event, risk = sample(3, 10)
    train, test = Surv.from_arrays(train_event, train_time), Surv.from_arrays(event, time)
    theirs = concordance_index_ipcw(train, test, risk, tau=5)[0]
    assert uno_concordance(train_time, train_event, time, event, risk) == pytest.approx(theirs)
    with pytest.raises(InputError, match="followed only until 5"):
        uno_concordance(train_time, train_event, time, event, risk, horizon=8)


@pytest.mark.parametrize(
    ("time", "event"), [([], []), ([1], [1]), ([1, 2], [0, 0]), ([1, 2], [0, 1]), ([3, 3], [1, 1])]
)
def test_no_comparable_pairs_gives_nan(time, event):
    assert np.isnan(concordance(time, event, range(len(time))))
    assert np.isnan(uno_concordance([1, 9], [1, 1], time, event, range(len(time))))


def test_missing_or_misshapen_columns_are_refused():
    with pytest.raises(InputError, match="risk is missing at position 1"):
        concordance([1, 2], [1, 1], [0, np.nan])
    with pytest.raises(InputError, match="time is missing at position 0"):
        concordance([np.nan, 2], [1, 1], [0, 1])
    for risk in ([1, 2, 3], [[1], [2]]):
        with pytest.raises(InputError, match="risk has shape"):
            concordance([1, 2], [1, 1], risk)
