"""CART's speed beside scikit-learn's, and which kind of noise each tree splits on first.

Run: python benchmarks/impurity.py [speed | bias]
"""

import sys
from functools import partial

import harness
import numpy as np
import pandas as pd
import synthetic
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import stattrees as st

KINDS = ["binary", "4 levels", "20 levels", "continuous"]
# CART is left unpruned, since the question is which predictor it picks.
STUMPS = {
    "CART, Gini": st.CARTClassifier(max_depth=1, ccp_alpha=0),
    "CART, entropy": st.CARTClassifier(max_depth=1, ccp_alpha=0, criterion="entropy"),
    "THAID": st.THAIDClassifier(max_depth=1),
    "CHAID": st.CHAIDClassifier(max_depth=1),
    "CHAID, binary": st.CHAIDClassifier(max_depth=1, split="binary"),
}


def speed_rows(n_rows=100_000):
    X, eta = synthetic.table(n_rows)
    for outcome, y, ours, theirs in [
        ("classes", synthetic.classes(eta), st.CARTClassifier, DecisionTreeClassifier),
        ("numbers", synthetic.numbers(eta), st.CARTRegressor, DecisionTreeRegressor),
    ]:
        ours().fit(X[:200], y[:200])  # compiles
        for depth in (8, None):
            timed = partial(harness.seconds, repeats=1 if depth else 0)
            peer = timed(partial(theirs(max_depth=depth).fit, X, y))
            for pruning, alpha in [("none", 0), ("default", None)]:
                own = timed(partial(ours(max_depth=depth, ccp_alpha=alpha).fit, X, y))
                yield outcome, depth or "full", pruning, own, peer, peer / own


def root_shares(model, runs, n=300, effect=0.0):
    """How often each kind ranks first at the root, and how often the root is split.

    `effect` is the binary predictor's, in log odds. The others never have one.
    """
    rng, firsts, n_split = np.random.default_rng(0), [], 0
    for _ in range(runs):
        levels = [pd.Categorical(rng.integers(0, k, n)) for k in (2, 4, 20)]
        X = pd.DataFrame(dict(zip(KINDS, [*levels, rng.normal(size=n)], strict=True)))
        model.fit(X, rng.logistic(size=n) < effect * (levels[0].codes - 0.5))
        firsts.append(KINDS.index(model.candidates(0)["predictor"][0]))
        n_split += len(model.tree_) > 1
    return np.bincount(firsts, minlength=len(KINDS)) / runs, n_split / runs


def bias_rows(runs=500):
    for effect in (0.0, 0.6):
        for name, model in STUMPS.items():
            shares, split = root_shares(model, runs, effect=effect)
            yield effect, name, *shares, split


if __name__ == "__main__":
    parts = sys.argv[1:] or ["speed", "bias"]
    if "speed" in parts:
        header = ["outcome", "depth", "pruning", "stattrees (s)", "scikit-learn (s)", "ratio"]
        harness.print_table(header, speed_rows())
    if "bias" in parts:
        harness.print_table(["effect of binary", "tree", *KINDS, "root split"], bias_rows())
