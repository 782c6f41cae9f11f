import tracemalloc

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from sksurv import metrics as peer
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv
from statsmodels.duration.survfunc import SurvfuncRight

from stattrees import metrics, surv
from stattrees.inputs.errors import DataWarning, InputError
from stattrees.stats import brier, concordance
from stattrees.stats.kaplan_meier import EventTable

TIMES = np.array([2.0, 3, 5, 8])


def sample(seed, n=300, tied=True):
    """Outcomes, risks and curves. The first row is censored last, at 20."""
    rng = np.random.default_rng(seed)
    risk = rng.normal(size=n).round(1)
    death, loss = rng.exponential(8 * np.exp(-risk)), rng.uniform(0, 18, n)
    if tied:
        death, loss = np.ceil(death), np.ceil(loss)
    death[0], loss[0] = 30, 20
    y = Surv.from_arrays(death <= loss, np.minimum(death, loss))
    return y, risk, np.exp(-np.outer(np.exp(risk), TIMES / 8))


def events_first(y):
    """Break ties between events and censoring, so that G(T) is G(T-)."""
    return Surv.from_arrays(y["event"], y["time"] - 0.25 * y["event"])


def every_score(y, risk, curves, freq_weight=None, **training):
    given = {"freq_weight": freq_weight, **training}
    table = metrics.calibration(y, curves[:, 2], 5, freq_weight=freq_weight)
    return np.hstack(
        [
            metrics.concordance(y, risk, freq_weight=freq_weight),
            metrics.uno_concordance(y, risk, **given),
            metrics.brier_score(y, curves, TIMES, **given),
            metrics.integrated_brier_score(y, curves, TIMES, **given),
            metrics.brier_skill(y, curves, TIMES, **given),
            table.to_numpy(float).ravel(),
        ]
    )


@pytest.mark.parametrize("tied", [False, True])
def test_concordances_equal_scikit_survival(tied):
    (y, risk, _), train = sample(0, tied=tied), sample(1, tied=tied)[0]
    harrell = peer.concordance_index_censored(y["event"], y["time"], risk)[0]
    assert metrics.concordance(y, risk) == pytest.approx(harrell, rel=1e-12)
    uno = peer.concordance_index_ipcw(train, y, risk, tau=8)[0]
    assert metrics.uno_concordance(y, risk, train=train, horizon=8) == pytest.approx(uno, rel=1e-12)
    own = peer.concordance_index_ipcw(y, y, risk)[0]
    assert metrics.uno_concordance(y, risk) == pytest.approx(own, rel=1e-12)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("held_out", [False, True])
def test_brier_scores_equal_scikit_survival(tied, held_out):
    y, _, curves = sample(0, n=20_000, tied=tied)
    train = sample(1, tied=tied)[0] if held_out else y
    both = [events_first(part) if tied else part for part in (train, y)]
    steps, heights = kaplan_meier_estimator(train["event"], train["time"])
    one_curve = np.tile(heights[np.searchsorted(steps, TIMES, side="right") - 1], (len(y), 1))
    scores, baseline = (peer.brier_score(*both, s, TIMES)[1] for s in (curves, one_curve))
    expected = {
        metrics.brier_score: scores,
        metrics.integrated_brier_score: peer.integrated_brier_score(*both, curves, TIMES),
        metrics.brier_skill: 1 - scores.sum() / baseline.sum(),
    }
    for metric, theirs in expected.items():
        ours = metric(y, curves, TIMES, train=train if held_out else None)
        assert ours == pytest.approx(theirs, rel=1e-7)


def test_a_coin_flip_scores_a_quarter_however_tied_the_times():
    y = sample(2)[0]
    assert metrics.brier_score(y, np.full((len(y), 4), 0.5), TIMES) == pytest.approx([0.25] * 4)


@pytest.mark.parametrize("held_out", [False, True])
def test_weights_equal_repeated_rows(held_out):
    parts, train = sample(3), sample(4)[0]
    counts, train_counts = np.random.default_rng(0).integers(4, size=(2, 300))
    weighted = {"train": train, "train_freq_weight": train_counts} if held_out else {}
    repeated = {"train": train.repeat(train_counts)} if held_out else {}
    np.testing.assert_allclose(
        every_score(*parts, counts, **weighted),
        every_score(*(part.repeat(counts, axis=0) for part in parts), **repeated),
    )


def test_the_statistics_take_fractional_weights():
    y, risk, curves = sample(5)
    counts = np.random.default_rng(0).integers(1, 9, size=300)
    time, event, weights = y["time"], y["event"], counts / 70
    order = np.argsort(time)
    table = EventTable.of(time[order], event[order], weights[order])
    assert brier.brier_score(time, event, weights, curves, TIMES, table) == pytest.approx(
        metrics.brier_score(y, curves, TIMES, freq_weight=counts)
    )
    uno = concordance.uno_concordance(time, event, time, event, risk, None, weights, weights)
    assert uno == pytest.approx(metrics.uno_concordance(y, risk, freq_weight=counts))


def test_missing_outcomes_are_left_out_with_a_warning():
    y, risk, curves = sample(6)
    expected = every_score(y[:-2], risk[:-2], curves[:-2])
    y["time"][-2:] = risk[-1] = curves[-1] = np.nan
    with pytest.warns(DataWarning, match="Left out 2 of the rows of y"):
        np.testing.assert_allclose(every_score(y, risk, curves), expected)
    with pytest.warns(DataWarning, match="rows of train"):
        metrics.brier_score(y[:-2], curves[:-2], TIMES, train=y)


def test_times_in_any_order_and_curves_in_any_container():
    y, _, curves = sample(7)
    scores, mixed = metrics.brier_score(y, curves, TIMES), [2, 0, 3, 1]
    assert metrics.integrated_brier_score(y, curves[:, mixed], TIMES[mixed]) == pytest.approx(
        metrics.integrated_brier_score(y, curves, TIMES)
    )
    for given in (curves.tolist(), pd.DataFrame(curves, dtype="Float64"), curves.astype("f4")):
        assert metrics.brier_score(y, given, TIMES) == pytest.approx(scores)
    assert metrics.brier_score(y, curves[:, 1], 3) == pytest.approx(scores[1:2])


def test_brier_scores_do_not_copy_the_curves():
    y, curves = sample(8, n=5000)[0], np.full((5000, 1000), 0.5, dtype="f4")
    metrics.brier_score(y, curves[:, 0], 1)
    tracemalloc.start()
    metrics.brier_skill(y, curves, np.linspace(1, 9, 1000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < curves.nbytes / 4


def test_calibration_equals_lifelines_and_statsmodels():
    y = sample(9)[0]
    predicted = np.random.default_rng(0).random(300)
    table = metrics.calibration(y, predicted, 5, n_groups=4)
    assert table["group"].tolist() == [1, 2, 3, 4]
    for row in table.itertuples():
        inside = pd.qcut(predicted, 4, labels=False) == row.group - 1
        time, event = y["time"][inside], y["event"][inside]
        observed = KaplanMeierFitter().fit(time, event).predict(5)
        curve = SurvfuncRight(time, event)
        factor = np.exp(1.959964 * curve.surv_prob_se[curve.surv_times <= 5][-1] / observed)
        assert (row.n, row.events) == (75, event[time <= 5].sum())
        assert (row.predicted, row.observed, row.observed_low, row.observed_high) == pytest.approx(
            (predicted[inside].mean(), observed, observed / factor, observed * factor)
        )


def test_calibration_keeps_ties_whole_and_flags_short_follow_up():
    y = surv(np.arange(1, 11), [1, 0] * 5)
    table = metrics.calibration(y, [0.1, 0.2] + [0.5] * 6 + [0.8, 0.9], 8, n_groups=4)
    assert table["n"].tolist() == [2, 6, 2]
    assert table["beyond_follow_up"].tolist() == [True, False, False]
    few = metrics.calibration(y, [0.1, 0.2] + [0.5] * 8, 8, n_groups=3)
    assert few["n"].tolist() == [1, 1, 8]


Y = surv([1, 2, 3], [1, 1, 0])
HALF = np.full((3, 2), 0.5)
BACKWARDS = pd.Series([1, 1, 2], index=[2, 1, 0])


@pytest.mark.parametrize(
    ("metric", "arguments", "options", "message"),
    [
        ("concordance", ([1, 2, 3], [1, 2, 3]), {}, "survival target"),
        ("concordance", (Y, [1, 2]), {}, "y has 3 rows but 'risk' has 2"),
        ("concordance", (Y, [1, None, 2]), {}, "'risk' is nan in row 1"),
        ("concordance", (Y, list("abc")), {}, "holds text"),
        ("concordance", (Y, [1, 2, 3]), {"freq_weight": [1, 0.5, 1]}, "whole numbers"),
        ("concordance", (Y, [1, 2, 3]), {"freq_weight": [0, 0, 0]}, "no row"),
        ("concordance", (Y, pd.Series([1, 2, 3])), {"freq_weight": BACKWARDS}, "another order"),
        ("concordance", (Y[2:], [1]), {}, "no events"),
        ("uno_concordance", (Y, [1, 2, 3]), {"horizon": -1}, "horizon is -1"),
        ("uno_concordance", (Y, [1, 2, 3]), {"train": [1, 2]}, "train cannot"),
        ("brier_score", (Y, HALF, [1, 3]), {}, "includes 3, but follow-up ends"),
        ("brier_score", (Y, HALF.T, [1, 2]), {}, r"shape \(2, 3\), not \(3, 2\)"),
        ("brier_score", (Y, HALF * 100, [1, 2]), {}, "is 50.0 in row 0"),
        ("brier_score", (Y, HALF * [1, np.nan], [1, 2]), {}, "is nan in row 0"),
        ("brier_score", (Y, HALF, []), {}, "times is empty"),
        ("brier_skill", (Y, HALF, [1, 2]), {"train_freq_weight": [1, 1, 1]}, "without train"),
        ("integrated_brier_score", (Y, HALF, [1, 1]), {}, "two or more"),
        ("calibration", (Y, [0.1, -0.2, 0.3], 2), {}, "is -0.2 in row 1"),
        ("calibration", (Y, HALF[:, 0], 2), {"n_groups": 0}, "n_groups is 0"),
    ],
)
def test_bad_input_is_refused(metric, arguments, options, message):
    with pytest.raises(InputError, match=message):
        getattr(metrics, metric)(*arguments, **options)
