"""How often an interaction report is wrong, and right. Usage: interactions.py [null runs]"""

import sys
from functools import partial

import harness
import numpy as np
import pandas as pd

import stattrees as st
from stattrees.analysis.folds import Cases
from stattrees.analysis.interactions import adjustment_order, examine_pairs
from stattrees.analysis.regression_terms import Terms

OUTCOMES = ["numbers", "two classes", "three classes", "survival"]
CART = {"numbers": st.CARTRegressor, "survival": st.CARTSurvivalTree}


def predictors(rng, n, p=6):
    """Standard normal, all correlated at 0.5."""
    values = (rng.normal(size=(n, p)) + rng.normal(size=(n, 1))) / np.sqrt(2)
    return pd.DataFrame(values).add_prefix("x")


def linear(rng, n, p=6):
    X = predictors(rng, n, p)
    return X, X.x0 + X.x1 + X.x2


def curved(rng, n):
    """A step, a U, a skewed predictor, a nominal one, and 15% of one predictor missing."""
    X = predictors(rng, n)
    X["x2"], levels = np.exp(X.x2), np.digitize(X.x3, [-0.7, 0, 0.7])
    effect = 1.5 * (X.x0 > 0.3) + 0.5 * X.x1**2 + np.log(X.x2) + np.array([0, 1, 0.5, 1.5])[levels]
    X["x3"], X["x0"] = np.array(list("abcd"))[levels], X.x0.mask(rng.random(n) < 0.15)
    return X, effect - 1.8


def reversal(rng, n, slope):
    """The slope of x1 changes sign where x0 does."""
    X = predictors(rng, n)
    return X, 1.5 * (X.x0 > 0) + slope * np.sign(X.x0) * X.x1 + 0.5 * X.x2 - 1


def study_of(outcome, X, effect, rng, **settings):
    effect, n = np.asarray(effect), len(X)
    if outcome == "survival":
        time, end = rng.exponential(np.exp(-effect)), rng.exponential(3, n)
        data = X.assign(time=np.minimum(time, end), event=time <= end)
        return st.analyze(data, time="time", event="event", predictors=list(X), **settings)
    if outcome == "numbers":
        y = effect + rng.normal(size=n) * np.where(X.x1 > 0, 1.5, 0.75)
    else:
        slopes = [0, 1] if outcome == "two classes" else [0, 1, 0.5]
        y = (np.outer(effect, slopes) + rng.gumbel(size=(n, len(slopes)))).argmax(axis=1)
        y = y.astype(str)
    return st.analyze(X.assign(y=y), target="y", predictors=list(X), **settings)


def verdicts(outcome, scenario, n, seed, **settings):
    """Each interaction claimed. The report's other parts are skipped, to save time."""
    rng = np.random.default_rng(seed)
    study = study_of(outcome, *scenario(rng, n), rng, **settings)
    results, _ = examine_pairs(Terms(Cases.of(study), adjustment_order(study.model)), 10)
    return {
        frozenset([pair.outer.j, pair.inner.j]): judgement.verdict
        for pair, _, judgement in results
        if judgement.is_interaction
    }


def rates(outcome, runs):
    cart = CART.get(outcome, st.CARTClassifier)(max_depth=3, ccp_alpha=0.0)
    nulls = [(linear, 500, {}), (curved, 2000, {"split": "binary"}), (linear, 500, {"model": cart})]
    false = [
        sum(bool(verdicts(outcome, scenario, n, 1000 * k + i, **settings)) for i in range(runs))
        for k, (scenario, n, settings) in enumerate(nulls)
    ]
    power = []
    for slope in (0.5, 0.75):
        planted = partial(reversal, slope=slope)
        found = [
            verdicts(outcome, planted, 2000, i).get(frozenset([0, 1])) for i in range(runs // 2)
        ]
        power.append(f"{sum(map(bool, found))}/{len(found)} ({found.count('reverses')})")
    return [outcome, *(f"{k}/{runs}" for k in false), *power]


def timings():
    gbsg2 = st.analyze("data/gbsg2.csv", time="time", event="cens")
    yield "GBSG2", harness.seconds(gbsg2.interactions, 1)
    for outcome in OUTCOMES:
        rng = np.random.default_rng(0)
        X = predictors(rng, 100_000, 20)
        study = study_of(outcome, X, X.iloc[:, :8].sum(axis=1) / 2, rng)
        yield f"100,000 by 20, {outcome}", harness.seconds(study.interactions, 0)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 100
    harness.print_table(["data", "seconds"], timings())
    header = ["outcome", "linear", "curved", "linear, CART", "reversal of 0.5", "reversal of 0.75"]
    harness.print_table(header, (rates(outcome, runs) for outcome in OUTCOMES if runs))
