"""How often a survival tree detects a real effect. The tests run a short version.

400 rows and one predictor at alpha = 0.005, as if it were one of ten. Event times are exponential
with the log hazards below, and censoring is exponential with mean 1.5.

python benchmarks/power.py [RUNS]
"""

import sys

import numpy as np
import pandas as pd

import stattrees as st

N_ROWS = 400


def continuous(log_hazard):
    return lambda rng: (x := rng.normal(size=N_ROWS), log_hazard(x))


def alternating(n_levels, size):
    return lambda rng: (pd.Categorical(x := rng.integers(0, n_levels, N_ROWS)), size * (x % 2))


EFFECTS = {
    "none": continuous(lambda x: 0 * x),
    "linear": continuous(lambda x: 0.22 * x),
    "step": continuous(lambda x: 0.5 * (x > 0.5)),
    "U-shaped": continuous(lambda x: 0.45 * (abs(x) > 0.67)),
    "10 levels": alternating(10, 0.5),
    "20 levels": alternating(20, 0.6),
}


def power(effect, runs, **settings):
    rng, n_splits = np.random.default_rng(0), 0
    for _ in range(runs):
        x, eta = EFFECTS[effect](rng)
        event, censoring = rng.exponential(np.exp(-eta)), rng.exponential(1.5, N_ROWS)
        y = st.surv(np.minimum(event, censoring), event <= censoring)
        tree = st.SurvivalTree(alpha=0.005, max_depth=1, **settings).fit(pd.DataFrame({"x": x}), y)
        n_splits += len(tree.tree_) > 1
    return n_splits / runs


if __name__ == "__main__":
    from harness import print_table

    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    methods = {
        "default": {},
        '`split="binary"`': {"split": "binary"},
        '`adjust="kass"`, merging at 0.05': {"adjust": "kass", "alpha_merge": 0.05},
    }
    rows = (
        [name, *(f"{power(e, runs, **kw):.3f}" for e in EFFECTS)] for name, kw in methods.items()
    )
    print_table(["settings", *EFFECTS], rows)
