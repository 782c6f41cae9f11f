"""Small forests, and the cases behind their trees, for the forest tests."""

import numpy as np
import pandas as pd
from examples import patients

import stattrees as st

TREE_OF = {
    st.ForestClassifier: st.CHAIDClassifier,
    st.ForestRegressor: st.CHAIDRegressor,
    st.RandomSurvivalForest: st.SurvivalTree,
}
FORESTS = list(TREE_OF)
SETTINGS = {
    "n_estimators": 8,
    "max_features": 2,
    "min_samples_leaf": 8,
    "max_samples": 0.6,
    "bootstrap": False,
    "alpha": None,
    "n_bins": 64,
    "random_state": 0,
}
TIMES = [4.0, 11.0, 25.5]


def cases(forest, n=300, seed=0):
    return patients(TREE_OF[forest], n, seed)


def small(forest, **settings):
    return forest(**SETTINGS | settings)


def study_of(forest, X, y, **options):
    if forest is st.RandomSurvivalForest:
        outcome, roles = {"t": y["time"], "e": y["event"]}, {"time": "t", "event": "e"}
    else:
        outcome, roles = {"y": y}, {"target": "y"}
    predictors = [name for name in X if name != options.get("freq_weight")]
    return st.analyze(
        X.assign(**outcome), **roles, predictors=predictors, model=small(forest), **options
    )


def outputs(model, X):
    """Class shares, the mean or survival at TIMES, rows by columns."""
    if hasattr(model, "predict_survival"):
        return model.predict_survival(X, TIMES)
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X)[:, None]


def in_bag(model, X, y):
    """Trees by rows of X: the cases drawn. No two rows may be alike."""
    sample = model._sample(X, y)
    training = model._training(sample)
    assert len(training.rows.counts) == len(X)
    counts = [training.job.draw.counts(seed) for seed in model.forest_.seeds]
    return pd.DataFrame(np.array(counts)[:, training.rows.of_row], columns=sample.source_rows)[
        range(len(X))
    ].to_numpy(int)
