"""Do forests favour any kind of predictor when none has an effect, and are their errors honest?

Run: python benchmarks/selection_bias.py [runs]
"""

import sys

import harness
import numpy as np
import pandas as pd

import stattrees as st

FORESTS = {
    "classes": st.ForestClassifier,
    "numbers": st.ForestRegressor,
    "survival": st.RandomSurvivalForest,
}
KINDS = ["binary", "20 levels", "continuous"]


def simulate(outcome, rng, n=300, effect=0.0):
    """`effect` is that of the continuous predictor."""
    columns = rng.integers(0, 2, n), pd.Categorical(rng.integers(0, 20, n)), rng.normal(size=n)
    X, signal = pd.DataFrame(dict(zip(KINDS, columns, strict=True))), effect * columns[2]
    if outcome == "survival":
        time, end = rng.exponential(np.exp(-signal)), rng.exponential(2, n)
        return X, st.surv(np.minimum(time, end), time <= end)
    latent = signal + rng.normal(size=n)
    return X, latent > 0 if outcome == "classes" else latent


def root_shares(outcome, runs, **settings):
    """How often each kind splits the root when all three compete, over new data sets."""
    rng, roots = np.random.default_rng(0), []
    for run in range(runs):
        forest = FORESTS[outcome](
            n_estimators=5, max_depth=1, max_features=None, random_state=run, **settings
        ).fit(*simulate(outcome, rng))
        roots += [member.nodes["predictor"][0] for member in forest.forest_.members]
    splits = [root for root in roots if root >= 0]  # alpha may leave a root unsplit
    return np.bincount(splits, minlength=len(KINDS)) / len(splits)


def importances(outcome, runs, effect=0.0, **settings):
    """Importances and their standard errors, each runs by kinds."""
    rng, tables = np.random.default_rng(1), []
    for run in range(runs):
        X, y = simulate(outcome, rng, effect=effect)
        forest = FORESTS[outcome](random_state=run, **{"n_estimators": 100} | settings).fit(X, y)
        tables.append(forest.importance(X, y).set_index("predictor").loc[KINDS])
    return [np.array([t[name] for t in tables]) for name in ("importance", "standard_error")]


def importance_rows(runs):
    for outcome in FORESTS:
        for effect in (0.0, 0.7):
            found, errors = importances(outcome, runs, effect)
            mean, spread = found.mean(axis=0), found.std(axis=0, ddof=1)
            typical = np.sqrt((errors**2).mean(axis=0))
            covered = (abs(found - mean) <= 1.96 * errors).mean(axis=0)
            for k, kind in enumerate(KINDS):
                if not effect or kind == "continuous":
                    cells = mean[k], spread[k] / runs**0.5, typical[k] / spread[k], covered[k]
                    yield outcome, kind, effect, *cells


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    harness.print_table(
        ["share of roots", *KINDS], ([name, *root_shares(name, 5 * runs)] for name in FORESTS)
    )
    header = "mean importance", "its error", "reported error / true", "within 1.96 errors"
    harness.print_table(["outcome", "predictor", "effect", *header], importance_rows(runs))
