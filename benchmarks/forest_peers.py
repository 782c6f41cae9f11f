"""Times the Python survival forests that need an environment of their own. `forests.py` runs it."""

import json
import sys

from harness import seconds  # isort: skip
import comprisk
import numpy as np
import rftvc

data = np.load(sys.argv[1])
X, time, event, X_test, times = (data[name] for name in ("X", "time", "event", "X_test", "times"))
shared = {"n_estimators": 100, "max_features": int(data["n_tried"]), "n_jobs": 1, "random_state": 0}
repeats = 2 if X.size < 100_000 else 0
results = {}

if sys.argv[2] == "competing":
    # Both split on the first cause alone, which is the one scored.
    forest = rftvc.CompetingRisksForestTV(min_ids_leaf=15, ntime=50, split_cause=1, **shared)
    y = rftvc.make_competing_risks_y(time, event)
    taken = seconds(lambda: forest.fit(X, y), repeats)
    incidence = forest.predict_cumulative_incidence(X_test, times, cause=1)
    results["rftvc"] = {"fit": taken, "risk": incidence.mean(axis=1).tolist()}
    forest = comprisk.CompetingRiskForest(min_samples_leaf=15, cause=1, device="cpu", **shared)
    forest.fit(X[:200], time[:200], event[:200])  # compiles
    taken = seconds(lambda: forest.fit(X, time, event), repeats)
    incidence = forest.predict_cif(X_test, times)[:, 0]
    results["comprisk"] = {"fit": taken, "risk": incidence.mean(axis=1).tolist()}
    print(json.dumps(results))
    sys.exit()

forest = rftvc.SurvivalForestTV(min_ids_leaf=15, ntime=50, **shared)
y = rftvc.make_survival_y(time, event)
results["rftvc"] = {
    "fit": seconds(lambda: forest.fit(X, y), repeats),
    "predict": seconds(lambda: forest.predict(X_test), 1),
    "curves": seconds(lambda: forest.predict_survival_function(X_test, times), 1),
    "risk": forest.predict(X_test).tolist(),
}
if sys.argv[2] == "all":
    forest = comprisk.CompetingRiskForest(min_samples_leaf=15, device="cpu", **shared)
    forest.fit(X[:200], time[:200], event[:200].astype(int))  # compiles
    results["comprisk"] = {
        "fit": seconds(lambda: forest.fit(X, time, event.astype(int)), repeats),
        "predict": seconds(lambda: forest.predict(X_test), 0),
        "curves": seconds(lambda: forest.predict_cif(X_test, times), 0),
        "risk": forest.predict(X_test).tolist(),
    }
print(json.dumps(results))
