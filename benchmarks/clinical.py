"""False splits with delayed entry, competing risks and treatments; power for a planted subgroup.

python benchmarks/clinical.py [RUNS [PART ...]]

The parts are survival, treatment and power; by default all. The tests run a short version.
"""

import sys
import warnings
from functools import partial

import numpy as np
from false_splits import mixed
from scipy.special import expit

import stattrees as st


def follow_up(rng, X, entry=0.0, competing=0.0, censoring=0.5, n_distinct=None):
    """The event's hazard is 1 for all. The other arguments are means of entry, and hazards."""
    n = len(X)
    start = rng.exponential(size=n) * entry
    rates = np.array([np.broadcast_to(rate, n) for rate in (censoring, 1.0, competing)])
    waits = rng.exponential(size=(3, n)) / np.maximum(rates, 1e-12)
    # Exponential waits have no memory, so these are the cases that survived until their entry.
    time = start + waits.min(axis=0)
    if n_distinct:
        start, time = np.floor(start * n_distinct), np.ceil(waits.min(axis=0) * n_distinct)
        time += start
    causes = {"competing": 2} if np.any(competing) else {}
    entered = {"entry": start} if np.any(entry) else {}
    return st.surv(time, waits.argmin(axis=0), event_value=1, censored=0, **causes, **entered)


def by_x0(X, strength=0.7):
    return np.exp(strength * X["x0"].to_numpy())


# The number of rows and of predictors, the test, and the arguments of `follow_up`.
SURVIVAL = {
    "entry": (500, 10, None, lambda X: {"entry": 0.5}),
    "entry, 80 rows": (80, 10, None, lambda X: {"entry": 0.5}),
    "entry depends on x0": (500, 10, None, lambda X: {"entry": by_x0(X)}),
    "entry depends on the only predictor": (500, 1, None, lambda X: {"entry": by_x0(X)}),
    "entry depends on x0, tied": (500, 10, None, lambda X: {"entry": by_x0(X), "n_distinct": 4}),
    "entry and the competing hazard depend on x0": (
        *(500, 10, None),
        lambda X: {"entry": by_x0(X), "competing": by_x0(X)},
    ),
    "cause-specific, the competing hazard depends on x0": (
        *(500, 10, "logrank"),
        lambda X: {"competing": by_x0(X)},
    ),
    "Gray": (500, 10, "gray", lambda X: {"competing": 1.0}),
    "Gray, 80 rows": (80, 10, "gray", lambda X: {"competing": 1.0}),
    "Gray, tied": (500, 10, "gray", lambda X: {"competing": 1.0, "n_distinct": 6}),
    "Gray, 8% events": (500, 30, "gray", lambda X: {"competing": 8.0, "censoring": 4.0}),
    "Gray, censoring depends on x0": (
        *(500, 10, "gray"),
        lambda X: {"competing": 1.0, "censoring": by_x0(X)},
    ),
    "Gray, censoring depends on the only predictor": (
        *(2000, 1, "gray"),
        lambda X: {"competing": 2.0, "censoring": by_x0(X)},
    ),
}


def survival_rate(scenario, runs, **settings):
    n, p, test, arguments = SURVIVAL[scenario]
    rng, n_splits = np.random.default_rng(0), 0
    tree = st.SurvivalTree(max_depth=1, test=test, **settings)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", st.DataWarning)
        for run in range(runs):
            if run % 50 == 0:
                X = mixed(rng, n, p)
            n_splits += len(tree.fit(X, follow_up(rng, X, **arguments(X))).tree_) > 1
    return n_splits / runs


def patients(rng, n):
    """Ten mixed predictors. x0 and x7 are normal, with a correlation of 0.7."""
    X = mixed(rng, n, 10)
    return X.assign(x7=0.7 * X["x0"] + 0.71 * X["x7"])


def linear(X):
    return X["x0"] + 0.8 * (X["x1"] == 1) - 0.3 * X["x4"]


def non_linear(X):
    return 0.5 * X["x0"] ** 2 + 1.5 * (X["x7"] > 0.5) - 1


def interacting(X):
    return X["x0"] * (0.3 + 1.2 * (X["x1"] == 1))


def randomised(X):
    return 0.5


def by_indication(X):
    return expit(X["x0"])


def survival_times(rng, eta):
    event, censoring = rng.exponential(np.exp(-eta)), rng.exponential(3, len(eta))
    return st.surv(np.minimum(event, censoring), event <= censoring)


OUTCOMES = {
    "survival": survival_times,
    "binary": lambda rng, eta: rng.random(len(eta)) < expit(eta),
    "numeric": lambda rng, eta: eta + rng.normal(size=len(eta)),
}
# The number of patients, the prognosis, and the chance of being treated.
TRIALS = {
    "linear": (1000, linear, randomised),
    "linear, 200 patients": (200, linear, randomised),
    "linear, one in six treated": (600, linear, lambda X: 1 / 6),
    "correlated": (1000, lambda X: 1.2 * X["x0"] - 0.9 * X["x7"], randomised),
    "non-linear": (1000, non_linear, randomised),
    "non-linear, 5,000 patients": (5000, non_linear, randomised),
    "predictors interact": (2000, interacting, randomised),
    "linear, treatment depends on x0": (1000, linear, by_indication),
    "non-linear, treatment depends on x0": (2000, non_linear, by_indication),
    "predictors interact, treatment depends on x0": (2000, interacting, by_indication),
}


def first_splits(outcome, n, prognosis, chance, effect, runs, **settings):
    """The root's predictor in each run, or -1. `effect` is on the linear predictor's scale."""
    rng, tree = np.random.default_rng(0), st.TreatmentTree(max_depth=1, **settings)
    found = np.empty(runs, int)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", st.DataWarning)
        for run in range(runs):
            if run % 50 == 0:
                X = patients(rng, n)
                baseline, effects, chances = np.asarray(prognosis(X)), effect(X), chance(X)
            treated = rng.random(n) < np.asarray(chances)
            y = OUTCOMES[outcome](rng, baseline + np.asarray(effects) * treated)
            found[run] = tree.fit(X, y, treatment=treated).tree_.nodes["predictor"][0]
    return found


def treatment_rate(trial, outcome, runs, **settings):
    found = first_splits(outcome, *TRIALS[trial], lambda X: np.log(0.5), runs, **settings)
    return np.mean(found >= 0)


SUBGROUPS = {
    "a level of a binary predictor, 30%": (1, lambda X: X["x1"] == 1),
    "the upper half of a continuous predictor": (0, lambda X: X["x0"] > 0),
    "two of five levels": (2, lambda X: X["x2"].isin([1, 3])),
}


def subgroup_power(subgroup, runs, **settings):
    """The hazard ratio is 0.5 in the subgroup and 1 outside it, among 2,000 patients."""
    predictor, is_member = SUBGROUPS[subgroup]
    trial = 2000, linear, randomised, lambda X: np.log(0.5) * is_member(X)
    return np.mean(first_splits("survival", *trial, runs, **settings) == predictor)


def row(name, rates):
    return [name, *(f"{rate:.1%}" for rate in rates)]


if __name__ == "__main__":
    from harness import print_table

    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    parts, searches = sys.argv[2:] or ["survival", "treatment", "power"], ["multiway", "binary"]
    for part, heading, names, rate in [
        ("survival", "false splits", SURVIVAL, survival_rate),
        *(
            ("treatment", f"false splits, {kind}", TRIALS, partial(treatment_rate, outcome=kind))
            for kind in OUTCOMES
        ),
        ("power", "subgroup found", SUBGROUPS, subgroup_power),
    ]:
        if part in parts:
            rows = (row(n, [rate(n, runs=runs, split=s) for s in searches]) for n in names)
            print_table([heading, *searches], rows)
