"""Seeded data for the speed benchmarks: a few real effects among noise."""

import numpy as np
import pandas as pd

import stattrees as st


def table(n_rows, n_predictors=20, categorical=False, seed=0):
    """Predictors, and the linear predictor that the outcomes share."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({f"x{j}": rng.normal(size=n_rows) for j in range(n_predictors)})
    eta = 0.6 * X.x0 - 0.5 * (X.x1 > 0.3) + 0.4 * X.x2 * (X.x3 > 0) + 0.3 * X.x4.abs()
    if categorical:
        for j, name in enumerate(X):
            levels = [f"level{k}" for k in range(2 + (j + 3) % 9)]
            X[name] = pd.qcut(X[name], len(levels), labels=levels).cat.as_unordered()
    return X, eta.to_numpy()


def classes(eta, seed=1):
    chance = np.random.default_rng(seed).random(len(eta))
    return pd.Series(pd.Categorical(np.where(chance < 1 / (1 + np.exp(-eta)), "yes", "no")))


def numbers(eta, seed=1):
    return eta + np.random.default_rng(seed).normal(size=len(eta))


def competing_risks(eta, seed=1):
    """About 45% events, 25% competing events and 30% censored, in whole days."""
    rng = np.random.default_rng(seed)
    scales = [np.full(len(eta), 1.5), np.exp(-eta), 2 * np.exp(-0.3 * eta)]
    times = rng.exponential(scales)
    codes = {"event_value": 1, "censored": 0, "competing": 2}
    return st.surv(np.ceil(365 * times.min(axis=0)), times.argmin(axis=0), **codes)


def survival(eta, tied=True, seed=1):
    """About 40% censored. Tied times are whole days."""
    rng = np.random.default_rng(seed)
    event, censoring = rng.exponential(np.exp(-eta)), rng.exponential(1.5, len(eta))
    time = 365 * np.minimum(event, censoring)
    return st.surv(np.ceil(time) if tied else time, event <= censoring)
