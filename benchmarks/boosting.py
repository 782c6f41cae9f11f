"""Boosting and rule sets beside scikit-learn and the wittgenstein package.

python benchmarks/boosting.py [accuracy] [rules] [speed]
"""

import sys
import warnings

from harness import print_table, seconds  # isort: skip
import numpy as np
import pandas as pd
import synthetic
from sklearn import datasets, ensemble
from sklearn.model_selection import StratifiedKFold, cross_val_score

import stattrees as st

FOLDS = StratifiedKFold(10, shuffle=True, random_state=0)


def tables():
    """Real tables with two classes. Missing numbers are filled in, since the peers need that."""
    yield "breast cancer", *datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    X, y = datasets.load_wine(return_X_y=True, as_frame=True)
    yield "wine, second cultivar", X, y == 1
    for name, target, positive, dropped in [
        ("titanic", "survived", "yes", ["name"]),
        ("gbsg2", "cens", 1, ["time"]),
        ("mgus2", "cause", "death", ["id", "time"]),
        ("nhanes", "HI_CHOL", 1, ["SDMVPSU", "SDMVSTRA", "WTMEC2YR"]),
    ]:
        data = pd.read_csv(f"data/{name}.csv").drop(columns=dropped).dropna(subset=target)
        X = data.drop(columns=target).reset_index(drop=True)
        yield name, X.fillna(X.median(numeric_only=True)), data[target].to_numpy() == positive


def with_mean(rows):
    yield from (rows := list(rows))
    yield "**mean**", *np.mean([row[1:] for row in rows], axis=0)


def accuracy_rows():
    models = [
        st.BoostedClassifier(algorithm="adaboost", n_estimators=50),
        ensemble.AdaBoostClassifier(random_state=0),
        st.BoostedClassifier(),
        ensemble.GradientBoostingClassifier(random_state=0),
    ]
    for name, X, y in tables():
        inputs = [X, pd.get_dummies(X)] * 2
        scores = (
            cross_val_score(m, own, y, cv=FOLDS) for m, own in zip(models, inputs, strict=True)
        )
        yield name, *(100 * own.mean() for own in scores)


def rule_rows():
    import wittgenstein

    for name, X, y in tables():
        y, found = np.asarray(y, int), []
        for train, test in FOLDS.split(X, y):
            ours = st.RuleSetClassifier().fit(X.iloc[train], y[train])
            theirs = wittgenstein.RIPPER(random_state=0)
            theirs.fit(X.iloc[train], y[train], pos_class=np.bincount(y).argmin())
            is_rarer = np.array(theirs.predict(X.iloc[test]), bool)
            accuracy = np.mean(is_rarer == (y[test] == np.bincount(y).argmin()))
            own = 100 * ours.score(X.iloc[test], y[test])
            found.append([own, 100 * accuracy, len(ours.rules()) - 1, len(theirs.ruleset_.rules)])
        yield name, *np.mean(found, axis=0)


def speed_rows():
    X, eta = synthetic.table(100_000)
    X_test, eta_test = synthetic.table(20_000, seed=2)
    y, y_test = synthetic.numbers(eta), synthetic.numbers(eta_test, seed=3)
    settings = {"max_depth": 3, "learning_rate": 0.1}
    models = {
        "BoostedRegressor": (st.BoostedRegressor(**settings), 2),
        "HistGradientBoostingRegressor": (
            ensemble.HistGradientBoostingRegressor(early_stopping=False, **settings),
            2,
        ),
        "GradientBoostingRegressor": (ensemble.GradientBoostingRegressor(**settings), 0),
    }
    for name, (model, repeats) in models.items():
        taken = seconds(lambda model=model: model.fit(X, y), repeats)
        yield name, taken, f"{model.score(X_test, y_test):.4f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = sys.argv[1:] or ["accuracy", "rules", "speed"]
    if "accuracy" in parts:
        header = ["% correct", "AdaBoost", "scikit-learn", "gradient", "scikit-learn"]
        print_table(header, with_mean(accuracy_rows()))
    if "rules" in parts:
        header = ["table", "% correct", "wittgenstein", "rules", "wittgenstein"]
        print_table(header, with_mean(rule_rows()))
    if "speed" in parts:
        print_table(["100,000 × 20, 100 rounds, depth 3", "seconds", "held-out R²"], speed_rows())
