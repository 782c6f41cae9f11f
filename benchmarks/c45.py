"""How long C4.5 takes, with and without missing values."""

from harness import print_table, seconds  # isort: skip

import numpy as np
import pandas as pd

import stattrees as st


def sample(n, n_nominal, gaps):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n, 20)))
    y = X[0] + X[1] * X[2] + np.sin(2 * X[3]) + rng.normal(size=n) > 0
    for j in range(20 - n_nominal, 20):
        X[j] = pd.Categorical(rng.integers(0, 4, n))
    return X.mask(rng.random(X.shape) < gaps), y


def fit_seconds(X, y):
    return seconds(lambda: st.C45Classifier().fit(X, y), repeats=int(len(y) < 100_000))


if __name__ == "__main__":
    print_table(
        ["nominal predictors", "missing", "10,000 rows", "100,000 rows"],
        (
            [n_nominal, f"{gaps:.0%}"]
            + [fit_seconds(*sample(n, n_nominal, gaps)) for n in (10_000, 100_000)]
            for n_nominal, gaps in [(0, 0), (10, 0), (10, 0.05), (10, 0.3)]
        ),
    )
