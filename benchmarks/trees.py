"""Single significance trees beside their peers, and the command line.

python benchmarks/trees.py    (needs Rscript with partykit and jsonlite, and the CHAID package)
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc

from harness import in_r, print_table, seconds  # isort: skip
import CHAID
import synthetic
from sklearn.tree import DecisionTreeClassifier

import stattrees as st

N_ROWS = 100_000


def ctree(formula, data, depth):
    return in_r(
        "suppressMessages({library(partykit); library(survival)})\n"
        f"result <- seconds(ctree({formula}, data, control = ctree_control(maxdepth = {depth})))",
        data=data,
    )


def chaid_rows():
    X, eta = synthetic.table(N_ROWS, categorical=True)
    y = synthetic.classes(eta)
    ours = seconds(lambda: st.CHAIDClassifier(max_depth=3).fit(X, y))
    data, types = X.assign(y=y), dict.fromkeys(X, "nominal")
    cart = DecisionTreeClassifier(max_depth=3, min_samples_leaf=15)
    peers = {
        "partykit ctree": ctree("y ~ .", data, 3),
        "scikit-learn CART": seconds(lambda: cart.fit(X.apply(lambda x: x.cat.codes), y)),
        "CHAID (Python package)": seconds(
            lambda: CHAID.Tree.from_pandas_df(data, types, "y", max_depth=3).build_tree(), 1
        ),
    }
    for peer, theirs in peers.items():
        yield "CHAID, categorical, depth 3", ours, peer, theirs, theirs / ours


def survival_rows():
    X, eta = synthetic.table(N_ROWS)
    for tied in (True, False):
        y = synthetic.survival(eta, tied)
        data = X.assign(time=y["time"], event=y["event"].astype(int))
        theirs = ctree("Surv(time, event) ~ .", data, 4)
        for split in ("binary", "multiway"):
            tree = st.SurvivalTree(max_depth=4, split=split)
            ours = seconds(lambda tree=tree, y=y: tree.fit(X, y))
            job = f"survival, {split}, depth 4, {'whole days' if tied else 'no ties'}"
            yield job, ours, "partykit ctree", theirs, theirs / ours


def scaling_row(job, model, categorical, outcome):
    times = []
    for n_rows in (N_ROWS, 10 * N_ROWS):
        X, eta = synthetic.table(n_rows, categorical=categorical)
        y = outcome(eta)
        times.append(seconds(lambda X=X, y=y: model.fit(X, y), 3))
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return job, *times, times[1] / times[0], round(peak / len(X))


def command_rows():
    command = [sys.executable, "-m", "stattrees", "fit", "data/gbsg2.csv"]
    command += ["--time", "time", "--event", "cens"]
    with tempfile.TemporaryDirectory() as empty:
        for run in ("first, compiling", "second", "third"):
            start = time.perf_counter()
            environment = os.environ | {"NUMBA_CACHE_DIR": empty}
            subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
            yield run, time.perf_counter() - start


if __name__ == "__main__":
    header = ["100,000 rows by 20", "stattrees", "peer", "its time", "times as fast"]
    print_table(header, [*chaid_rows(), *survival_rows()])
    jobs = [
        ("CHAID, categorical, depth 3", st.CHAIDClassifier(max_depth=3), True, synthetic.classes),
        ("F tests, continuous, depth 3", st.CHAIDRegressor(max_depth=3), False, synthetic.numbers),
        ("survival, continuous, depth 4", st.SurvivalTree(max_depth=4), False, synthetic.survival),
    ]
    header = ["multiway, 20 predictors", "100,000 rows", "1,000,000", "ratio", "extra bytes a row"]
    print_table(header, (scaling_row(*job) for job in jobs))
    print_table(["`stattrees fit` on GBSG2", "wall seconds"], command_rows())
