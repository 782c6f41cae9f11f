"""The time that resampling takes, and how often held-out intervals cover the truth.

python benchmarks/validation.py [speed] [coverage]    (speed needs Rscript with partykit)
"""

import sys
from pathlib import Path

from harness import in_r, print_table, seconds  # isort: skip
import numpy as np
import pandas as pd
import synthetic
from scipy.special import expit

import stattrees as st

GBSG2 = Path(__file__).parents[1] / "data" / "gbsg2.csv"
N_TREES, N_RUNS, N_CASES = 1000, 400, 1500
SURVIVAL = {"time": "time", "event": "event"}
CTREE_LOOP = f"""
suppressMessages({{library(partykit); library(survival)}})
result <- seconds(for (k in 1:{N_TREES}) {{
  rows <- sample(nrow(data), round(0.632 * nrow(data)))
  predict(ctree(Surv(time, cens) ~ ., data[rows, ]), data, type = "node")
}}, 1)
"""


def stability_rows():
    data = pd.read_csv(GBSG2)
    theirs = in_r(CTREE_LOOP, data=data)
    for split in ("multiway", "binary"):
        study = st.analyze(data, time="time", event="cens", split=split)
        ours = seconds(lambda study=study: study.stability(N_TREES), 2)
        yield split, ours, theirs, theirs / ours


def effort_rows():
    small = st.analyze(GBSG2, time="time", event="cens")
    yield "validate(), GBSG2", seconds(small.validate, 1)
    X, eta = synthetic.table(100_000)
    y = synthetic.survival(eta, False)
    data = X.assign(time=y["time"], event=y["event"])
    large = st.analyze(data, **SURVIVAL)
    yield "validate(), 100,000 rows by 20", seconds(large.validate, 1)
    yield f"leaves(), 100,000 rows, {len(large.leaves())} leaves", seconds(large.leaves, 1)


def patients(kind, n, rng):
    """The table, its roles, and each row's true value of what a leaf estimates."""
    X = pd.DataFrame(rng.normal(size=(n, 4)).round(2), columns=list("abcd"))
    eta, arm = (0.5 * (X.a > 0) + 0.3 * X.b).to_numpy(), rng.integers(2, size=n)
    if kind == "mean":
        return X.assign(y=eta + rng.normal(size=n)), {"target": "y"}, eta
    if kind == "share_1":
        return X.assign(y=rng.binomial(1, expit(eta))), {"target": "y"}, expit(eta)
    if kind == "mean difference":
        y = X.c + arm * eta + rng.normal(size=n)
        return X.assign(y=y, arm=arm), {"target": "y", "treatment": "arm"}, eta
    roles = SURVIVAL
    if kind == "treatment hazard ratio":
        X, eta, roles = X.assign(arm=arm), -arm * eta, SURVIVAL | {"treatment": "arm"}
    time, end = rng.exponential(np.exp(-eta)), rng.exponential(2, n)
    return (
        X.assign(time=np.minimum(time, end), event=time <= end),
        roles,
        np.exp(-0.5 * np.exp(eta)),
    )


def true_values(kind, model, leaves, population, truth):
    """Ratios are those of Cox's model in the population; the rest are means of the truth."""
    leaf = model.apply(population)
    if "hazard" not in kind:
        return pd.Series(truth).groupby(leaf).mean()[leaves["node"]].to_numpy()
    roles = {"treatment": "arm"} if "arm" in population else {}
    given = population.assign(leaf=leaf)
    force = st.Split("leaf", groups=[[node] for node in leaves["node"].tolist()])
    settings = {"predictors": ["leaf"], "scales": {"leaf": "nominal"}, "max_depth": 1}
    study = st.analyze(given, **SURVIVAL, **roles, **settings, force={(): force})
    if roles:
        return study.leaves()["effect"].to_numpy()
    reference = 1 + leaves["node"].tolist().index(leaves["reference"][0])
    return study.leaves(reference)["hazard_ratio"].to_numpy()


def coverage(kind, n_runs=N_RUNS):
    """The leaves judged, and the share covered by held-out and by in-sample intervals."""
    rng = np.random.default_rng(0)
    name = {"mean difference": "effect", "treatment hazard ratio": "effect"}.get(kind, kind)
    options = {"times": [0.5]} if kind == "survival_0.5" else {}
    population, _, truth = patients(kind, 40_000, rng)
    held_out, in_sample = [], []
    for run in range(n_runs):
        data, roles, _ = patients(kind, N_CASES, rng)
        # Loose settings, so that many splits owe something to chance.
        loose = {"adjust": "none", "max_depth": 2, "min_samples_leaf": 60, "split": "binary"}
        result = st.analyze(data, **roles, **loose).honest(random_state=run)
        leaves = result.leaves(**options)
        if len(leaves) < 2:
            continue
        true = true_values(kind, result.grown, leaves, population, truth)
        for found, table in ((held_out, leaves), (in_sample, result.grown.leaves(**options))):
            if name in table:
                low, high = table[f"{name}_low"], table[f"{name}_high"]
                found += ((low <= true) & (true <= high))[low.notna()].tolist()
    return len(held_out), float(np.mean(held_out)), float(np.mean(in_sample)) if in_sample else "-"


if __name__ == "__main__":
    parts = sys.argv[1:] or ["speed", "coverage"]
    if "speed" in parts:
        header = ["1,000 subsampled trees, GBSG2", "stattrees", "ctree", "times as fast"]
        print_table(header, stability_rows())
        print_table(["job", "CPU seconds"], effort_rows())
    if "coverage" in parts:
        kinds = ["mean", "share_1", "survival_0.5", "hazard_ratio", "mean difference"]
        rows = ((kind, *coverage(kind)) for kind in [*kinds, "treatment hazard ratio"])
        print_table(["estimate", "leaves", "held-out coverage", "in-sample coverage"], rows)
