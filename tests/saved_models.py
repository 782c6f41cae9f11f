"""One model of each kind, on small seeded data.

Run this file to write tests/saved/version-N for a new format version. Older folders stay as they
are: they show that files from earlier releases still open.
"""

import gzip
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import stattrees as st
from stattrees.analysis.scored import prediction_table
from stattrees.output.storage import VERSION

SAVED = Path(__file__).parent / "saved"


def table(n=300):
    """Made by arithmetic, so that no library's random numbers can change it."""
    i = np.arange(n)
    X = pd.DataFrame(
        {
            "dose": np.where(i % 13 == 0, np.nan, i * 37 % 101 / 10),
            "site": np.array(["north", "O'Brien", "south", None])[i * 7 % 11 % 4],
            "grade": pd.Categorical.from_codes(i * 5 % 7 % 3, ["low", "mid", "high"], ordered=True),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(i * 53 % 400, "D"),
        }
    )
    signal = 1.0 * (X["dose"] > 5) + (X["site"] == "south") + (X["grade"] == "high")
    return X, signal.to_numpy(), i * 61 % 97 / 97


def fitted_models():
    X, signal, noise = table()
    i = np.arange(len(X))
    number, label = signal + 2 * noise, np.where(signal + 2 * noise > 2, "yes", "no")
    time = np.ceil(30 * (noise + 0.1) / (1 + signal))
    survival = st.surv(time, i % 4 > 0)
    causes = st.surv(time, i % 4, event_value=[1, 2], censored=0, competing=3)
    entered = st.surv(time, i % 4 > 0, entry=time / 4)
    design = {"survey_weight": 1 + i % 5, "cluster": i % 30}
    force = {(): st.Split("seen", at=pd.Timestamp("2020-06-01")), (...,): "dose"}
    forest = {"n_estimators": 3, "min_samples_leaf": 20, "random_state": 0}
    return {
        "chaid": st.CHAIDClassifier(costs={("yes", "no"): 2}, force=force).fit(X, label),
        "means": st.CHAIDRegressor(max_depth=2).fit(X, number),
        "survival": st.SurvivalTree(max_depth=2).fit(X, survival),
        "competing": st.SurvivalTree(max_depth=1).fit(X, causes),
        "entry": st.SurvivalTree(max_depth=1).fit(X, entered),
        "survey_classes": st.CHAIDClassifier(max_depth=1).fit(X, label, **design),
        "survey_means": st.CHAIDRegressor(max_depth=1).fit(X, number, **design),
        "survey_survival": st.SurvivalTree(max_depth=1).fit(X, survival, **design),
        "treatment": st.TreatmentTree(force="grade").fit(X, survival, treatment=i % 2),
        "cart": st.CARTClassifier(max_depth=3).fit(X, label),
        "aid": st.AIDRegressor().fit(X, number),
        "c45": st.C45Classifier(max_depth=2).fit(X, label),
        "boosted": st.BoostedRegressor(n_estimators=3).fit(X, number),
        "adaboost": st.BoostedClassifier(algorithm="adaboost", n_estimators=3).fit(X, label),
        "rules": st.RuleSetClassifier().fit(X, label),
        "class_forest": st.ForestClassifier(**forest).fit(X, label),
        "mean_forest": st.ForestRegressor(**forest).fit(X, number),
        "survival_forest": st.RandomSurvivalForest(**forest).fit(X, survival),
        "competing_forest": st.RandomSurvivalForest(**forest).fit(X, causes),
        "entry_forest": st.RandomSurvivalForest(**forest).fit(X, entered),
    }


def answers(model):
    """What a user can see of a model."""
    times = [3, 9] if hasattr(model, "predict_survival") else []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", st.DataWarning)
        tables = {"predictions": prediction_table(model, table(40)[0], times)}
    if hasattr(model, "nodes"):
        tables |= {"nodes": model.nodes(), "leaves": model.leaves(), "root": model.candidates(0)}
    return tables


if __name__ == "__main__":
    folder = SAVED / f"version-{VERSION}"
    folder.mkdir(parents=True)
    for name, model in fitted_models().items():
        model.save(path := folder / f"{name}.json")
        shown = {
            key: json.loads(t.to_json(double_precision=15)) for key, t in answers(model).items()
        }
        both = json.dumps({"file": path.read_text(), "answers": shown}).encode()
        path.with_suffix(".json.gz").write_bytes(gzip.compress(both, mtime=0))
        path.unlink()
