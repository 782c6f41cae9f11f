"""Forests on a cluster, at a terminal and under Ctrl-C."""

import os
import signal
import subprocess
import sys

import dask
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from examples import ROOT
from forest_examples import cases, outputs, small

import stattrees as st
from stattrees.estimators import forest_workers

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")

# Far more trees than can be grown while a test waits. It says when the first are done.
LONG_FIT = """
import signal, sys, time
import numpy as np, stattrees as st
from stattrees.estimators import forest_workers

def announced(job, seeds, grow=forest_workers.grow_members):
    members = grow(job, seeds)
    print("growing", flush=True)
    time.sleep(pause)
    return members

signal.signal(signal.SIGINT, signal.default_int_handler)
n_trees, n_jobs, pause = map(float, sys.argv[1:])
forest_workers.grow_members, forest_workers._CASES_PER_TASK = announced, 1
X = np.random.default_rng(0).random((100, 3))
st.ForestRegressor(n_estimators=int(n_trees), n_jobs=int(n_jobs)).fit(X, X[:, 0])
"""


def start(n_trees, n_jobs, pause, stderr):
    command = [sys.executable, "-c", LONG_FIT, str(n_trees), str(n_jobs), str(pause)]
    return subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=stderr)


@posix_only
def test_a_long_fit_shows_a_bar_at_a_terminal_only():
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with start(3, 1, 1.1, terminal) as seen, start(3, 1, 1.1, subprocess.PIPE) as piped:
        assert piped.communicate()[1] == b"" and seen.wait() == piped.returncode == 0
    os.set_blocking(screen, False)
    shown = os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert b"/3 [" in shown and b"tree" in shown


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_long_fit(n_jobs):
    with start(20_000, n_jobs, 0.1, subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"growing")
            process.send_signal(signal.SIGINT)
            printed, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert b"KeyboardInterrupt" in errors and printed.count(b"growing") < 50


def test_a_dask_cluster_grows_the_same_forest_from_one_copy_per_worker(monkeypatch):
    def count_arrivals(dask_worker):
        from stattrees.growth.bagging import Bagging

        restore, dask_worker.arrivals = Bagging.__setstate__, 0

        def counted(self, state):
            dask_worker.arrivals += 1
            restore(self, state)

        Bagging.__setstate__ = counted

    def tally(dask_worker):
        return dask_worker.arrivals, dask_worker.state.executed_count

    X, y = cases(st.RandomSurvivalForest, 2000)
    expected = small(st.RandomSurvivalForest, n_estimators=40, oob_score=True).fit(X, y)
    monkeypatch.setattr(forest_workers, "_CASES_PER_TASK", 1)
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with (
        # Dask's memory manager may discard a copy while its worker is idle, and fetch it again.
        dask.config.set({"distributed.scheduler.active-memory-manager.start": False}),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **local) as cluster,
        Client(cluster) as client,
    ):
        client.run(count_arrivals)
        with joblib.parallel_config(backend="dask"):
            model = small(st.RandomSurvivalForest, n_estimators=40, oob_score=True, n_jobs=-1)
            predictions = outputs(model.fit(X, y), X)
        arrivals, tasks = np.transpose(list(client.run(tally).values()))
    assert np.array_equal(predictions, outputs(expected, X))
    assert model.oob_score_ == expected.oob_score_
    assert tasks.sum() == 40 and tasks.min() > 1
    assert arrivals.tolist() == [1, 1]
