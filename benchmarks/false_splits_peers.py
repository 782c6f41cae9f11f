"""How often other trees split the root when nothing is going on, on the same simulated data.

python benchmarks/false_splits_peers.py [RUNS]

Needs Rscript with partykit, rpart and jsonlite.
"""

import sys
import warnings

from harness import in_r, print_table  # isort: skip
import numpy as np
import pandas as pd
from false_splits import DESIGNS, OUTCOMES

import stattrees as st

RUNS_PER_TABLE = 250
SCENARIOS = [
    ("coin flip", "60 rows, 10 mixed"),
    ("coin flip", "500 rows, 10 mixed, 15% missing"),
    ("5% class", "a level of 270 rows and ten of 3"),
    ("5% class", "500 rows, 100 rare binary"),
    ("log-normal", "500 rows, 100 rare binary"),
    ("unequal spread", "450 rows against 50"),
    ("30% censored", "500 rows, 10 mixed, 15% missing"),
    ("30% censored", "500 rows, 100 rare binary"),
    ("90% censored", "185 rows against 15"),
]
# Each column of `y`, and of `event` if there is one, is a run.
R_TREES = """
suppressMessages({{library(partykit); library(rpart); library(survival)}}); set.seed(0)
for (j in c({ordered})) X[[j]] <- as.ordered(X[[j]])
result <- rowSums(sapply(seq_along(y), function(k) {{
  X$y <- if (exists("event")) Surv(y[[k]], event[[k]]) else y[[k]]
  cp <- rpart(y ~ ., X)$cptable
  least <- which.min(cp[, "xerror"])
  c(length(ctree(y ~ ., X, maxdepth = 1)) > 1, nrow(cp) > 1,
    nrow(cp) > 1 && cp[1, "xerror"] > cp[least, "xerror"] + cp[least, "xstd"])
}}))"""


def in_r_terms(model, X, outcomes):
    """Categories become text, which R reads as factors."""
    text = {name: "level " + X[name].astype("string") for name in X.select_dtypes("category")}
    frames = {"X": X.assign(**text)}
    if model is st.SurvivalTree:
        frames["event"] = pd.DataFrame([y["event"] for y in outcomes], dtype=int).T
        outcomes = [y["time"] for y in outcomes]
    frames["y"] = pd.DataFrame(outcomes).T
    if model is st.CHAIDClassifier:
        frames["y"] = "class " + frames["y"].astype(str)
    ordered = ", ".join(f'"{name}"' for name in text if X[name].cat.ordered)
    return R_TREES.format(ordered=ordered), frames


def n_splits(model, X, outcomes):
    return sum(len(model.fit(X, y).tree_) > 1 for y in outcomes)


def row(outcome, predictors, n_tables):
    rng, (model, draw), counts = np.random.default_rng(1), OUTCOMES[outcome], np.zeros(5)
    for _ in range(n_tables):
        X = DESIGNS[predictors](rng)
        outcomes = [draw(rng, X) for _ in range(RUNS_PER_TABLE)]
        counts[0] += n_splits(model(max_depth=1), X, outcomes)
        if hasattr(model, "spss"):
            spss = model.spss(max_depth=1, min_samples_split=30, min_samples_leaf=15)
            counts[1] += n_splits(spss, X, outcomes)
        code, frames = in_r_terms(model, X, outcomes)
        counts[2:] += in_r(code, **frames)
    rates = [f"{count / (n_tables * RUNS_PER_TABLE):.1%}" for count in counts]
    return outcome, predictors, rates[0], rates[1] if hasattr(model, "spss") else "", *rates[2:]


if __name__ == "__main__":
    warnings.simplefilter("ignore", st.DataWarning)
    n_tables = max(int(sys.argv[1] if len(sys.argv) > 1 else 1000) // RUNS_PER_TABLE, 1)
    trees = ["stattrees", "SPSS's rules", "ctree", "rpart", "rpart, pruned"]
    print_table(["outcome", "predictors", *trees], (row(*s, n_tables) for s in SCENARIOS))
