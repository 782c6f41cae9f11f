"""Small data sets that several test modules use."""

from pathlib import Path

import numpy as np
import pandas as pd

import stattrees as st

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT / "data"
ESTIMATORS = [st.CHAIDClassifier, st.CHAIDRegressor, st.SurvivalTree]
SEARCHES = ["multiway", "exhaustive", "binary"]


def outcome_for(estimator, effect, rng, n_classes=2):
    """An outcome of the estimator's kind that depends on `effect`."""
    if estimator is st.SurvivalTree:
        time, end = rng.exponential(np.exp(-effect)), rng.exponential(3, len(effect))
        return st.surv(np.ceil(20 * np.minimum(time, end)), time <= end)
    latent = effect + rng.normal(size=len(effect))
    if estimator is st.CHAIDRegressor:
        return latent
    return np.digitize(latent, np.quantile(latent, np.arange(1, n_classes) / n_classes))


def patients(estimator, n=400, seed=0):
    """Predictors of every scale, some with missing values, and an outcome that they affect."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], n),
            "age": rng.integers(20, 80, n).astype(float),
            "site": rng.choice(list("abcde"), n),
            "stage": pd.Categorical.from_codes(
                rng.integers(-1, 4, n), ["low", "mid", "high", "extreme"], ordered=True
            ),
            "noise": rng.normal(size=n).round(1),
        }
    )
    effect = 1.6 * (X.sex == "m") + 1.2 * (X.age > 50) + 1.0 * X.site.isin(["b", "d"])
    effect += 0.3 * X.stage.cat.codes
    X.loc[rng.random(n) < 0.08, "age"] = np.nan
    return X, outcome_for(estimator, (effect - effect.mean()).to_numpy(), rng)


def from_table(counts):
    """One predictor and a class outcome, from levels by class counts."""
    level, label = np.indices(np.shape(counts)).reshape(2, -1).repeat(np.ravel(counts), axis=1)
    return pd.DataFrame({"x": [f"level {k}" for k in level]}), label


def assert_same_tree(first, second):
    pd.testing.assert_frame_equal(first.nodes(), second.nodes(), rtol=1e-6, atol=0)
