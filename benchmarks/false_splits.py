"""How often the root splits when nothing is going on. The tests run a short version.

python benchmarks/false_splits.py [RUNS]
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

import stattrees as st

SEARCHES = ("multiway", "exhaustive", "binary")


def levels(rng, n, k, shares=None):
    return pd.Categorical(rng.choice(k, n, p=shares))


def mixed(rng, n, p, missing=0.0):
    """Continuous, binary, nominal, ordinal, skewed, mostly zero and many-level columns in turn."""
    kinds = [
        lambda: rng.normal(size=n),
        lambda: levels(rng, n, 2, [0.7, 0.3]),
        lambda: levels(rng, n, 5),
        lambda: levels(rng, n, 5, [0.05, 0.15, 0.4, 0.3, 0.1]).as_ordered(),
        lambda: rng.poisson(1.0, n).astype(float),
        lambda: rng.exponential(size=n) * (rng.random(n) < 0.15),
        lambda: levels(rng, n, 12, 0.7 ** np.arange(12) / (0.7 ** np.arange(12)).sum()),
    ]
    X = pd.DataFrame({f"x{j}": kinds[j % len(kinds)]() for j in range(p)})
    return X.mask(rng.random(X.shape) < missing) if missing else X


def nominal(rng, n, k, p=1):
    return pd.DataFrame({f"x{j}": levels(rng, n, k) for j in range(p)})


def rare_binaries(rng, n, p):
    return pd.DataFrame(rng.random((n, p)) < rng.uniform(0.03, 0.08, p)).add_prefix("x")


def sized(rng, sizes):
    return pd.DataFrame({"x": pd.Categorical(np.repeat(np.arange(len(sizes)), sizes))})


def classes(shares):
    return lambda rng, X: rng.choice(len(shares), len(X), p=shares)


def grades(shares):
    return lambda rng, X: pd.Categorical(classes(shares)(rng, X), range(len(shares)), ordered=True)


def normal(rng, X):
    return rng.normal(size=len(X))


def lognormal(rng, X):
    return rng.lognormal(size=len(X))


def mostly_zero(rng, X):
    return rng.lognormal(size=len(X)) * (rng.random(len(X)) < 0.2)


def unequal_spread(rng, X):
    """Three times the spread in the tenth of the rows where the first predictor is highest."""
    rank = X.iloc[:, 0].astype(float).rank(method="first")
    return rng.normal(size=len(X)) * np.where(rank > 0.9 * len(X), 3, 1)


def times(censored, n_distinct=None):
    def draw(rng, X):
        event = rng.exponential(size=len(X))
        censoring = rng.exponential((1 - censored) / censored, len(X))
        time = np.minimum(event, censoring)
        return st.surv(np.ceil(time * n_distinct / 2) if n_distinct else time, event <= censoring)

    return draw


DESIGNS = {
    "60 rows, 1 continuous": partial(mixed, n=60, p=1),
    "60 rows, 10 mixed": partial(mixed, n=60, p=10),
    "500 rows, one of 20 levels": partial(nominal, n=500, k=20),
    "500 rows, one of 40 levels": partial(nominal, n=500, k=40),
    "500 rows, one of 100 levels": partial(nominal, n=500, k=100),
    "500 rows, ten of 20 levels": partial(nominal, n=500, k=20, p=10),
    "500 rows, 1 continuous": partial(mixed, n=500, p=1),
    "500 rows, 10 mixed, 15% missing": partial(mixed, n=500, p=10, missing=0.15),
    "500 rows, 100 rare binary": partial(rare_binaries, n=500, p=100),
    "500 rows, 100 mixed": partial(mixed, n=500, p=100),
    "20,000 rows, 10 mixed, 15% missing": partial(mixed, n=20_000, p=10, missing=0.15),
    "20,000 rows, 100 mixed": partial(mixed, n=20_000, p=100),
    "a level of 270 rows and ten of 3": partial(sized, sizes=[270] + [3] * 10),
    "185 rows against 15": partial(sized, sizes=[185, 15]),
    "450 rows against 50": partial(sized, sizes=[450, 50]),
}
OUTCOMES = {
    "coin flip": (st.CHAIDClassifier, classes([0.5, 0.5])),
    "5% class": (st.CHAIDClassifier, classes([0.95, 0.05])),
    "4 classes, one of 3%": (st.CHAIDClassifier, classes([0.5, 0.3, 0.17, 0.03])),
    "5 ordered classes": (st.CHAIDClassifier, grades([0.1, 0.2, 0.4, 0.2, 0.1])),
    "4 ordered classes, 90% lowest": (st.CHAIDClassifier, grades([0.9, 0.05, 0.03, 0.02])),
    "normal": (st.CHAIDRegressor, normal),
    "log-normal": (st.CHAIDRegressor, lognormal),
    "80% zeros": (st.CHAIDRegressor, mostly_zero),
    "unequal spread": (st.CHAIDRegressor, unequal_spread),
    "30% censored": (st.SurvivalTree, times(0.3)),
    "90% censored": (st.SurvivalTree, times(0.9)),
    "tied times": (st.SurvivalTree, times(0.3, n_distinct=8)),
}
SCENARIOS = [
    ("coin flip", "60 rows, 1 continuous"),
    ("coin flip", "60 rows, 10 mixed"),
    ("coin flip", "500 rows, one of 20 levels"),
    ("coin flip", "500 rows, one of 40 levels"),
    ("coin flip", "500 rows, 100 mixed"),
    ("5% class", "a level of 270 rows and ten of 3"),
    ("5% class", "185 rows against 15"),
    ("5% class", "500 rows, 100 rare binary"),
    ("5% class", "20,000 rows, 10 mixed, 15% missing"),
    ("4 classes, one of 3%", "500 rows, 10 mixed, 15% missing"),
    ("normal", "60 rows, 1 continuous"),
    ("normal", "500 rows, one of 40 levels"),
    ("normal", "500 rows, 100 mixed"),
    ("log-normal", "60 rows, 10 mixed"),
    ("log-normal", "500 rows, 100 rare binary"),
    ("log-normal", "20,000 rows, 10 mixed, 15% missing"),
    ("80% zeros", "500 rows, 10 mixed, 15% missing"),
    ("unequal spread", "450 rows against 50"),
    ("unequal spread", "500 rows, 1 continuous"),
    ("30% censored", "60 rows, 1 continuous"),
    ("30% censored", "60 rows, 10 mixed"),
    ("30% censored", "500 rows, one of 40 levels"),
    ("30% censored", "500 rows, one of 100 levels"),
    ("30% censored", "500 rows, ten of 20 levels"),
    ("30% censored", "500 rows, 100 rare binary"),
    ("30% censored", "20,000 rows, 10 mixed, 15% missing"),
    ("90% censored", "500 rows, 100 mixed"),
    ("90% censored", "185 rows against 15"),
    ("tied times", "500 rows, 10 mixed, 15% missing"),
    ("5 ordered classes", "60 rows, 10 mixed"),
    ("5 ordered classes", "500 rows, one of 100 levels"),
    ("5 ordered classes", "500 rows, 10 mixed, 15% missing"),
    ("4 ordered classes, 90% lowest", "500 rows, 100 rare binary"),
    ("4 ordered classes, 90% lowest", "500 rows, one of 40 levels"),
    ("4 ordered classes, 90% lowest", "185 rows against 15"),
    ("5% class", "20,000 rows, 100 mixed"),
]


def false_split_rate(outcome, predictors, runs, **settings):
    """Each run has a new outcome, and every 50th new predictors."""
    rng = np.random.default_rng(0)
    model, draw = OUTCOMES[outcome]
    n_splits = 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", st.DataWarning)
        for run in range(runs):
            if run % 50 == 0:
                X = DESIGNS[predictors](rng)
            n_splits += len(model(max_depth=1, **settings).fit(X, draw(rng, X)).tree_) > 1
    return n_splits / runs


def row(scenario, runs):
    rates = (false_split_rate(*scenario, runs, split=split) for split in SEARCHES)
    return [*scenario, *(f"{rate:.1%}" for rate in rates)]


if __name__ == "__main__":
    from harness import print_table

    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print_table(["outcome", "predictors", *SEARCHES], (row(s, runs) for s in SCENARIOS))
