"""False splits, power and speed under survey designs. The tests run a short version.

python benchmarks/survey.py [null | power | speed] [RUNS]
"""

import sys
import warnings
from functools import partial

from harness import print_table, seconds

# isort: split
import numpy as np
import pandas as pd
import synthetic
from false_splits import SEARCHES, mixed
from scipy.special import ndtr, ndtri

import stattrees as st

N_ROWS, N_PREDICTORS = 1200, 10
CLUSTER_SHARE = 0.1  # of the variance of the latent outcome


def draw_design(rng, n_clusters=0, n_strata=1, covered=None, constant=False, missing=0.0):
    """Predictors, the design's arguments, each row's cluster, and whether it is in the node.

    Half of the predictors vary between clusters as well as within them, unless all are `constant`
    within clusters. With `covered`, the node is a domain that lies in so many clusters.
    """
    design = {"survey_weight": rng.lognormal(sigma=0.8, size=N_ROWS)}
    X, cluster = mixed(rng, N_ROWS, N_PREDICTORS, missing), np.arange(N_ROWS)
    if n_clusters:
        cluster = rng.integers(n_clusters, size=N_ROWS)
        if covered:
            cluster[:600] = rng.integers(covered, size=600)
        design |= {"cluster": cluster, "strata": cluster * n_strata // n_clusters}
        shared = mixed(rng, n_clusters, N_PREDICTORS, missing).iloc[cluster].set_axis(X.index)
        for j, name in enumerate(X):
            both = pd.concat([X[name].astype(float), shared[name].astype(float)], axis=1)
            values = both.iloc[:, 0].where(
                rng.random(N_ROWS) >= (1 if constant else j % 2 / 2), both.iloc[:, 1]
            )
            is_categorical = isinstance(X[name].dtype, pd.CategoricalDtype)
            X[name] = (
                pd.Categorical(values, ordered=X[name].cat.ordered) if is_categorical else values
            )
    return X, design, cluster, cluster < (covered or N_ROWS)


def classes(*shares):
    return lambda rng, z: np.digitize(z, ndtri(np.cumsum(shares)[:-1])).astype(float)


def times(censored):
    def draw(rng, z):
        event, end = -np.log(ndtr(z)), rng.exponential((1 - censored) / censored, len(z))
        return np.minimum(event, end), event <= end

    return draw


DESIGNS = {
    "weights only": draw_design,
    "20 clusters": partial(draw_design, n_clusters=20, n_strata=5),
    "60 clusters, 15% missing": partial(draw_design, n_clusters=60, n_strata=15, missing=0.15),
    "node in 8 of 60 clusters": partial(draw_design, n_clusters=60, n_strata=5, covered=8),
    "constant in 20 clusters": partial(draw_design, n_clusters=20, constant=True),
    "constant in 60 clusters": partial(draw_design, n_clusters=60, n_strata=15, constant=True),
}
# Each outcome is a function of a standard normal latent variable.
OUTCOMES = {
    "coin flip": (st.CHAIDClassifier, classes(0.5, 0.5)),
    "5% class": (st.CHAIDClassifier, classes(0.95, 0.05)),
    "4 classes, one of 3%": (st.CHAIDClassifier, classes(0.5, 0.3, 0.17, 0.03)),
    "normal": (st.CHAIDRegressor, lambda rng, z: z),
    "log-normal": (st.CHAIDRegressor, lambda rng, z: np.exp(z)),
    "30% censored": (st.SurvivalTree, times(0.3)),
    "90% censored": (st.SurvivalTree, times(0.9)),
}
# Every outcome meets every design, and each of them meets every search.
SCENARIOS = [
    (outcome, design, SEARCHES[(i + j) % 3])
    for i, outcome in enumerate(OUTCOMES)
    for j, design in enumerate(DESIGNS)
]
EFFECTS = {
    "binary": lambda X: 0.4 * (X.x8 == 1),
    "linear": lambda X: 0.17 * X.x0.fillna(0),
    "5 levels": lambda X: 0.4 * X.x2.isin([1, 3]),
}


def samples(outcome, design, runs, effect=None):
    """Each run has a new outcome, and every 25th new predictors and a new design."""
    rng = np.random.default_rng(0)
    for run in range(runs):
        if run % 25 == 0:
            X, arguments, cluster, in_node = DESIGNS[design](rng)
        z = np.sqrt(CLUSTER_SHARE) * rng.normal(size=N_ROWS)[cluster]
        z += np.sqrt(1 - CLUSTER_SHARE) * rng.normal(size=N_ROWS)
        y = OUTCOMES[outcome][1](rng, z + (EFFECTS[effect](X).to_numpy() if effect else 0))
        # Rows without an outcome stay in the design, so the root is then a domain.
        if isinstance(y, tuple):
            yield X, st.surv(np.where(in_node, y[0], np.nan), y[1]), arguments
        else:
            yield X, np.where(in_node, y, np.nan), arguments


def splits(outcome, X, y, design, split):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", st.DataWarning)
        return len(OUTCOMES[outcome][0](max_depth=1, split=split).fit(X, y, **design).tree_) > 1


def plain_test_rejects(outcome, X, y, design):
    """The design's test of each predictor's levels, or of five bins, with Bonferroni's factor."""
    model = OUTCOMES[outcome][0](max_depth=1, alpha_merge=1 - 1e-9, adjust="none", n_bins=5)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", st.DataWarning)
        return model.fit(X, y, **design).candidates()["p_raw"].min() * N_PREDICTORS <= 0.05


def split_rate(outcome, design, split, runs, effect=None):
    drawn = samples(outcome, design, runs, effect)
    return np.mean([splits(outcome, *sample, split) for sample in drawn])


def plain_rate(outcome, design, runs, effect=None):
    drawn = samples(outcome, design, runs, effect)
    return np.mean([plain_test_rejects(outcome, *sample) for sample in drawn])


def null_rows(runs):
    for outcome in OUTCOMES:
        own = [scenario for scenario in SCENARIOS if scenario[0] == outcome]
        yield [outcome, *(f"{split_rate(*s, runs):.1%} {s[2][0]}" for s in own)]


def power_rows(runs):
    for outcome in ("coin flip", "normal", "30% censored"):
        for design in list(DESIGNS)[:3]:
            rates = (
                f"{split_rate(outcome, design, 'multiway', runs, effect):.2f} "
                f"({plain_rate(outcome, design, runs, effect):.2f})"
                for effect in (None, *EFFECTS)
            )
            yield [outcome, design, *rates]


def speed_rows(n=100_000):
    rng, (X, eta) = np.random.default_rng(2), synthetic.table(n)
    weights = {"survey_weight": rng.lognormal(sigma=0.5, size=n)}
    few, many = rng.integers(200, size=n), rng.permutation(n) // 2
    designs = [weights | {"cluster": c, "strata": c % 50} for c in (few, many)]
    for model, y in [
        (st.CHAIDClassifier, synthetic.classes(eta)),
        (st.CHAIDRegressor, synthetic.numbers(eta)),
        (st.SurvivalTree, synthetic.survival(eta)),
    ]:
        for split in SEARCHES:
            fit = partial(model(split=split).fit, X, y)
            plain, others = seconds(fit, 3), zip([*designs, weights], (3, 0, 1), strict=True)
            ratios = (seconds(partial(fit, **design), k) / plain for design, k in others)
            yield [model.__name__, split, plain, *ratios]


if __name__ == "__main__":
    parts = sys.argv[1:2] or ["null", "power", "speed"]
    runs = int(sys.argv[2]) if len(sys.argv) > 2 else 1000
    if "null" in parts:
        print("\nFalse splits, by m(ultiway), e(xhaustive) or b(inary) search")
        print_table(["outcome", *DESIGNS], null_rows(runs))
    if "power" in parts:
        print("\nShare of runs split, and in brackets rejected by the plain test")
        print_table(["outcome", "design", "no effect", *EFFECTS], power_rows(runs))
    if "speed" in parts:
        print("\nSeconds unweighted, and times as long with a design")
        designs = ["200 clusters", "50,000 clusters", "weights only"]
        print_table(["model", "search", "unweighted", *designs], speed_rows())
