"""CPU seconds of every estimator, study method, metric and command, at several sizes.

    python benchmarks/sweep.py [PATTERN] [--sizes 1000x20 ...] [--limit SECONDS]

Each cell is one run, after compiling, in a forked process that is stopped at the limit. A dash
means that the cell needs one that was stopped. Commands leave out Python's start and the imports.
"""

import argparse
import contextlib
import io
import multiprocessing
import re
import signal
import tempfile
import time
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from harness import print_table  # isort: skip

import numpy as np
import synthetic

import stattrees as st
from stattrees import cli

FOLDER = tempfile.TemporaryDirectory()
TIMES = [90, 180, 365]
SURVIVAL = {"time": "time", "event": "event"}
FEW = {"n_estimators": 10, "random_state": 0}
JOBS = {}  # name: what to do with a table and an earlier job's result, and that job's name


@cache
def table(size):
    X, eta = synthetic.table(*size)
    y = synthetic.survival(eta)
    arm = np.random.default_rng(2).choice(["control", "drug"], len(X))
    outcomes = {"label": synthetic.classes(eta), "number": synthetic.numbers(eta)}
    frame = X.assign(**outcomes, time=y["time"], event=y["event"])
    folder = Path(tempfile.mkdtemp(dir=FOLDER.name))
    curves = np.exp(-np.outer(np.exp(eta), TIMES) / 365)
    return SimpleNamespace(X=X, y=y, risk=eta, curves=curves, arm=arm, frame=frame, folder=folder)


def job(name, work, needs=None):
    JOBS[name] = work, needs
    return name


def add_estimator(kind, outcome, **settings):
    def fit(t, _):
        arguments = {"treatment": t.arm} if kind is st.TreatmentTree else {}
        return kind(**settings).fit(t.X, t.frame.get(outcome, t.y), **arguments)

    name = kind.__name__ + (f", {settings['n_estimators']} trees" if settings else "")
    job(f"{name}: predict", lambda t, model: model.predict(t.X), job(f"{name}: fit", fit))


def add_study(name, methods, **arguments):
    """A job for `analyze`, and one for each method, which finds the study as yet unused."""

    def analyze(t, _):
        named = [column for column in arguments.values() if column in t.frame]
        return st.analyze(t.frame[[*t.X, *named]], **arguments)

    study = job(f"{name}: analyze", analyze)
    for method in methods.split():
        given = ARGUMENTS.get(method, lambda t: [])
        job(f"{name}: {method}", lambda t, s, m=method, a=given: getattr(s, m)(*a(t)), study)


def add_command(name, line, needs=None):
    def run(t, _):
        with contextlib.chdir(t.folder), contextlib.redirect_stdout(io.StringIO()):
            assert cli.main(line.split()) == 0

    return job(f"command: {name}", run, needs)


def write_csv(t, _):
    from pyarrow import Table, csv

    frame = t.frame.drop(columns=["label", "number"]).round(3)
    csv.write_csv(Table.from_pandas(frame), t.folder / "table.csv")


ARGUMENTS = {
    "collapse": lambda t: [0],
    "tree": lambda t: [0],
    "partial_dependence": lambda t: ["x0"],
    "plot": lambda t: [t.folder / "figure.png"],
    "report": lambda t: [t.folder / "report.html"],
    "save": lambda t: [t.folder / "saved.json"],
}
for kind in ("CHAID", "CART", "C45", "THAID", "RuleSet"):
    add_estimator(getattr(st, f"{kind}Classifier"), "label")
for kind in (st.CHAIDRegressor, st.CARTRegressor, st.AIDRegressor):
    add_estimator(kind, "number")
for kind in (st.SurvivalTree, st.CARTSurvivalTree, st.TreatmentTree):
    add_estimator(kind, "survival")
add_estimator(st.ForestClassifier, "label", **FEW)
add_estimator(st.ForestRegressor, "number", **FEW)
add_estimator(st.RandomSurvivalForest, "survival", **FEW)
add_estimator(st.BoostedClassifier, "label", **FEW)
add_estimator(st.BoostedRegressor, "number", **FEW)
add_study(
    "survival tree",
    "summary nodes leaves candidates collapse risk_groups honest corrected_leaves prune validate "
    "stability interactions partial_dependence interaction_strength plot report save",
    **SURVIVAL,
)
job(
    "survival tree: compare with CART, 3 folds",
    lambda t, s: s.compare("cart", n_folds=3),
    "survival tree: analyze",
)
add_study("class tree", "gains risk classification_table validate report", target="label")
add_study(
    "survival forest, 10 trees",
    "summary tree out_of_bag oob_predictions error_curve importance partial_dependence "
    "interaction_strength validate plot report save",
    model=st.RandomSurvivalForest(**FEW),
    **SURVIVAL,
)
for f in (st.metrics.concordance, st.metrics.uno_concordance):
    job(f"metrics.{f.__name__}", lambda t, _, f=f: f(t.y, t.risk))
for f in (st.metrics.brier_score, st.metrics.integrated_brier_score, st.metrics.brier_skill):
    job(f"metrics.{f.__name__}", lambda t, _, f=f: f(t.y, t.curves, TIMES))
job("metrics.calibration", lambda t, _: st.metrics.calibration(t.y, t.curves[:, 0], TIMES[0]))
STUDY, CSV = "table.csv --time time --event event", job("(write the table)", write_csv)
FITTED = add_command("fit --save", f"fit {STUDY} --save model.json", CSV)
add_command("score", "score model.json table.csv --output scored.csv", FITTED)
add_command("export", "export model.json sqlite", FITTED)
add_command("compare with CART, 3 folds", f"compare {STUDY} --models cart --n-folds 3", CSV)


@cache
def warm(name, size):
    """Run a job here, so that the forked processes find its code imported and compiled."""
    work, needs = JOBS[name]
    return work(table(size), needs and warm(needs, size))


@cache
def measure(name, size, limit):
    """The cell, and the result if a later job needs it."""
    work, needs = JOBS[name]
    before, earlier = measure(needs, size, limit) if needs else (0.0, None)
    if isinstance(before, str):
        return "–", None
    own, (receiver, sender) = table(size), multiprocessing.Pipe(duplex=False)

    def run():
        signal.setitimer(signal.ITIMER_PROF, limit)  # its signal ends even compiled loops
        start = time.process_time()
        result = work(own, earlier)
        spent = time.process_time() - start
        signal.setitimer(signal.ITIMER_PROF, 0)
        sender.send((spent, result if any(name == n for _, n in JOBS.values()) else None))

    (process := multiprocessing.get_context("fork").Process(target=run)).start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        return f"over {limit:g}" if process.exitcode == -signal.SIGPROF else "failed", None


def row(name, sizes, limit):
    warm(name, (1000, 20))
    if name.endswith(": fit") and max(sizes)[0] > 2**16:
        warm(name, (70_000, 5))  # so many distinct values take wider codes
    cells = (measure(name, size, limit)[0] for size in sizes)
    return [name, *(cell if isinstance(cell, str) else f"{cell:.2f}" for cell in cells)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the rows")
    usual = ["1000x20", "100000x20", "1000000x20", "1000x2000"]
    parser.add_argument("--sizes", nargs="+", default=usual, help="rows x predictors")
    parser.add_argument("--limit", type=float, default=15, help="CPU seconds for each cell")
    options = parser.parse_args()
    sizes = [tuple(map(int, size.split("x"))) for size in options.sizes]
    names = [name for name in JOBS if name != CSV and re.search(options.pattern, name)]
    header = ["job", *(f"{n:,} × {p:,}" for n, p in sizes)]
    print_table(header, (row(name, sizes, options.limit) for name in names))
