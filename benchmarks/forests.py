"""Forests beside their peers: 100 trees, leaves of 15, and √p predictors tried in each node.

python benchmarks/forests.py PEERS_PYTHON [PART ...]

PEERS_PYTHON is the interpreter of an environment with rftvc and comprisk. Rscript needs ranger,
randomForestSRC and jsonlite. The parts are survival, competing, others and scaling; by
default all.
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import in_r, print_table, seconds  # isort: skip
import numpy as np
import pandas as pd
import synthetic
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import stattrees as st

N_TEST = 10_000
TIMES = np.arange(1, 11) * 60.0
SETTINGS = {"n_estimators": 100, "min_samples_leaf": 15, "random_state": 0}
# By default a survival forest draws fewer cases than its peers, and stops weak splits.
EQUAL_WORK = {"max_samples": 0.632, "alpha": None, "cuts": "best"}
JOBS = {
    "2,000 × 20": {"n_rows": 2000, "all_peers": True},
    "20,000 × 20": {"n_rows": 20_000, "all_peers": True},
    "100,000 × 20": {"n_rows": 100_000},
    "500 × 5,000": {"n_rows": 500, "n_predictors": 5000},
    "20,000 × 20, no ties": {"n_rows": 20_000, "tied": False},
    "20,000 × 20, categorical": {"n_rows": 20_000, "categorical": True},
}
R_FORESTS = """
suppressMessages({library(ranger); library(randomForestSRC); library(survival)})
options(rf.cores = 1)
timed <- function(fit, risk) {
  fit_time <- seconds(forest <- fit(), 1)
  predict_time <- seconds(predicted <- risk(forest), 1)
  list(fit = fit_time, predict = predict_time, curves = predict_time, risk = predicted)
}
result <- list(
  "ranger, maxstat" = timed(
    function() ranger(Surv(time, event) ~ ., data, num.trees = 100, mtry = 5, min.bucket = 15,
      splitrule = "maxstat", time.interest = 50, oob.error = FALSE, num.threads = 1),
    function(forest) rowSums(predict(forest, test, num.threads = 1)$chf)))
if (nrow(data) <= 2000) result$randomForestSRC <- timed(
    function() rfsrc(Surv(time, event) ~ ., data, ntree = 100, mtry = 5, nodesize = 15,
      ntime = 50, perf.type = "none"),
    function(forest) predict(forest, test)$predicted)
"""


def as_numbers(X):
    return X.apply(lambda x: x.cat.codes if x.dtype == "category" else x).to_numpy(float)


def survival_rows(peers_python, job, n_rows, tied=True, all_peers=False, **shape):
    X, eta = synthetic.table(n_rows, **shape)
    X_test, eta_test = synthetic.table(N_TEST if X.shape[1] < 100 else 2000, seed=2, **shape)
    y, y_test = synthetic.survival(eta, tied), synthetic.survival(eta_test, tied, seed=3)
    n_tried = math.ceil(math.sqrt(X.shape[1]))

    def timed(work):
        forest = st.RandomSurvivalForest(max_features=n_tried, **SETTINGS, **work)
        return {
            "fit": seconds(lambda: forest.fit(X, y), 2),
            "predict": seconds(lambda: forest.predict(X_test), 2),
            "curves": seconds(lambda: forest.predict_survival(X_test, TIMES), 2),
            "risk": forest.predict(X_test),
        }

    ours = timed(EQUAL_WORK)
    with tempfile.TemporaryDirectory() as folder:
        arrays = {"X": as_numbers(X), "X_test": as_numbers(X_test), "times": TIMES}
        path = Path(folder, "data.npz")
        np.savez(path, time=y["time"], event=y["event"], n_tried=n_tried, **arrays)
        script = Path(__file__).with_name("forest_peers.py")
        output = subprocess.check_output(
            [peers_python, script, path, "all" if all_peers else "one"]
        )
    results = {
        "**stattrees**": ours,
        "stattrees, other settings at their defaults": timed({}),
    } | json.loads(output.splitlines()[-1])
    if all_peers:
        data = X.assign(time=y["time"], event=y["event"].astype(int))
        results |= in_r(R_FORESTS, data=data, test=pd.DataFrame(X_test))
    for name, own in results.items():
        times = (
            f"{own[key]:.3g}" + ("" if own is ours else f" ({own[key] / ours[key]:.1f}×)")
            for key in ("fit", "predict", "curves")
        )
        yield job, name, *times, f"{st.metrics.concordance(y_test, own['risk']):.4f}"


def competing_rows(peers_python, n_rows):
    (X, eta), (X_test, eta_test) = synthetic.table(n_rows), synthetic.table(N_TEST, seed=2)
    y, y_test = synthetic.competing_risks(eta), synthetic.competing_risks(eta_test, seed=3)
    with tempfile.TemporaryDirectory() as folder:
        arrays = {"X": as_numbers(X), "X_test": as_numbers(X_test), "times": TIMES}
        path, status = Path(folder, "data.npz"), y["event"] + 2 * y["competing"]
        np.savez(path, time=y["time"], event=status, n_tried=5, **arrays)
        script = Path(__file__).with_name("forest_peers.py")
        output = subprocess.check_output([peers_python, script, path, "competing"])
    peers = json.loads(output.splitlines()[-1])
    results = {}
    for name, draws in [("**stattrees**", {}), ("stattrees, equal work", EQUAL_WORK)]:
        forest = st.RandomSurvivalForest(max_features=5, **SETTINGS, **draws)
        taken = seconds(lambda forest=forest: forest.fit(X, y), 2)
        results[name] = {"fit": taken, "risk": forest.predict_incidence(X_test, TIMES).mean(axis=1)}
    for name, own in (results | peers).items():
        ratio = own["fit"] / results["**stattrees**"]["fit"]
        score = st.metrics.concordance(y_test, own["risk"])
        yield f"{n_rows:,}", name, f"{own['fit']:.3g} ({ratio:.1f}×)", f"{score:.4f}"


def other_rows():
    X, eta = synthetic.table(20_000)
    X_test, eta_test = synthetic.table(N_TEST, seed=2)
    for job, ours, theirs, outcome in [
        ("classes", st.ForestClassifier, RandomForestClassifier, synthetic.classes),
        ("numbers", st.ForestRegressor, RandomForestRegressor, synthetic.numbers),
    ]:
        y, y_test = outcome(eta), outcome(eta_test, seed=3)
        for leaf in (1, 15):
            settings = SETTINGS | {"min_samples_leaf": leaf, "max_features": 5}
            pair = ours(**settings), theirs(**settings)
            own = seconds(lambda model=pair[0], y=y: model.fit(X, y), 1)
            other = seconds(lambda model=pair[1], y=y: model.fit(X, y), 0)
            scores = (f"{model.score(X_test, y_test):.4f}" for model in pair)
            yield job, leaf, own, other, other / own, *scores


MILLION = """
import resource, time, synthetic, stattrees as st
X, eta = synthetic.table(1_000_000)
y = synthetic.survival(eta, tied=False)
start = time.process_time()
st.RandomSurvivalForest(n_estimators=100, min_samples_leaf=15, max_features=5,
    max_samples=0.632, alpha=None).fit(X, y)
print(time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20)
"""


def scaling_rows():
    X, eta = synthetic.table(100_000)
    y = synthetic.survival(eta)
    one, two = (
        seconds(
            lambda n=n: st.RandomSurvivalForest(
                n_jobs=n, max_features=5, **SETTINGS, **EQUAL_WORK
            ).fit(X, y),
            2,
            time.time,
        )
        for n in (1, 2)
    )
    yield "100,000 rows, one thread and two", f"{one:.2f} s and {two:.2f} s: {one / two:.2f}×"
    output = subprocess.check_output([sys.executable, "-c", MILLION], cwd=Path(__file__).parent)
    taken, memory = map(float, output.split())
    yield "1,000,000 rows without ties", f"{taken:.1f} s; the process peaks at {memory:.2f} GB"


if __name__ == "__main__":
    parts = sys.argv[2:] or ["survival", "competing", "others", "scaling"]
    if "survival" in parts:
        rows = (r for job, shape in JOBS.items() for r in survival_rows(sys.argv[1], job, **shape))
        print_table(
            ["data", "forest", "fit", "predict risk", "predict curves", "concordance"], rows
        )
    if "competing" in parts:
        rows = (row for n in (2000, 20_000) for row in competing_rows(sys.argv[1], n))
        print_table(["rows", "forest", "fit", "Wolbers' concordance"], rows)
    if "others" in parts:
        header = [
            "outcome",
            "leaf",
            "stattrees",
            "scikit-learn",
            "times as fast",
            "score",
            "theirs",
        ]
        print_table(header, other_rows())
    if "scaling" in parts:
        print_table(["survival forest", "result"], scaling_rows())
