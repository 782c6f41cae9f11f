"""Held-out accuracy of the forests beside their peers, on the same five folds.

python benchmarks/forest_accuracy.py [confirmation] [development] [classes] [numbers]

Needs SurvSet, scikit-survival, and Rscript with ranger, randomForestSRC, partykit and jsonlite.
Every model has its own default settings. Ours were chosen on the development tables.
"""

import sys
import warnings
from functools import partial
from pathlib import Path

from harness import in_r, print_table  # isort: skip
import numpy as np
import pandas as pd
import synthetic
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sksurv.ensemble import RandomSurvivalForest
from sksurv.metrics import brier_score, concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator
from SurvSet.data import SurvLoader

import stattrees as st

DATA = Path(__file__).parents[1] / "data"
CONFIRMATION = ["GBSG2", "pbc", "veteran", "whas500", "colon", "rott2", "nwtco"]
DEVELOPMENT = [
    *["cancer", "prostate", "LeukSurv", "Melanoma", "actg", "rdata", "grace", "TRACE", "uis"],
    *["follic", "ova", "cost", "retinopathy", "Pbc3", "dataDIVAT2", "phpl04K8a", "synthetic"],
    *["e1684", "d.oropha.rec", "pharmacoSmoking", "zinc", "nki70", "burn", "stagec", "vlbw"],
    *["mgus", "wpbc", "hepatoCellular", "acath", "cgd", "Dialysis", "rhc", "dataDIVAT1", "smarto"],
    *["dataDIVAT3", "support2", "flchain", "Framingham", "UnempDur", "Aids2", "prostateSurvival"],
]

# Each leaves `risk`, and `curves` (rows by `times`), for the rows of `test`.
R_MODELS = {
    "ranger maxstat": """
        fit <- ranger::ranger(Surv(time, event) ~ ., train, splitrule = "maxstat",
                              num.threads = 1, oob.error = FALSE)
        found <- predict(fit, test, num.threads = 1)
        risk <- rowSums(found$chf)
        curves <- at(found$survival, found$unique.death.times)""",
    "randomForestSRC": """
        fit <- randomForestSRC::rfsrc(Surv(time, event) ~ ., train, perf.type = "none")
        found <- predict(fit, test)
        risk <- found$predicted
        curves <- at(found$survival, found$time.interest)""",
    "ctree": """
        fit <- partykit::ctree(Surv(time, event) ~ ., train)
        for (name in names(Filter(is.factor, test)))  # ctree refuses levels that it has not seen
          test[[name]][!test[[name]] %in% train[[name]]] <- names(which.max(table(train[[name]])))
        node <- predict(fit, test, type = "node")
        leaves <- lapply(split(train, predict(fit, type = "node")),
                         function(leaf) survfit(Surv(time, event) ~ 1, leaf))[as.character(node)]
        event_times <- unique(train$time[train$event == 1])
        risk <- sapply(leaves, function(km) sum(at(t(km$cumhaz), km$time, event_times, 0)))
        curves <- t(sapply(leaves, function(km) at(t(km$surv), km$time)))""",
}
R_FOLDS = """
    library(survival); options(rf.cores = 1); set.seed(0)
    at <- function(steps, knots, when = times$time, start = 1)
      cbind(start, steps)[, findInterval(when, knots) + 1]
    result <- lapply(0:4, function(k) {{
      train <- data[folds$fold != k, ]
      test <- data[folds$fold == k, !names(data) %in% c("time", "event")]
      {model}
      list(unname(risk), unname(curves))
    }})"""


class SurvivalTable:
    """Missing numbers become the column's median, since not every peer takes them."""

    def __init__(self, name, seed=0):
        if name == "synthetic":
            X, eta = synthetic.table(1000)
            self.y = synthetic.survival(eta)
        else:
            frame = SurvLoader().load_dataset(name)["df"].query("time > 0")
            X, self.y = frame.filter(regex="^(num|fac)_"), st.surv(frame.time, frame.event > 0)
        self.X = X.fillna(X.median(numeric_only=True))
        self.event, self.time = self.y["event"], self.y["time"]
        self.times = np.unique(np.quantile(self.time[self.event], np.arange(1, 10) / 10))
        self.folds = list(StratifiedKFold(5, shuffle=True, random_state=seed).split(X, self.event))

    def scores(self, predictions):
        """Mean concordance, and the share of Kaplan-Meier's Brier score that the model removes."""
        concordances = [
            concordance_index_censored(self.event[test], self.time[test], risk)[0]
            for (_, test), (risk, _) in zip(self.folds, predictions, strict=True)
        ]
        error = self._brier([curves for _, curves in predictions])
        baseline = self._brier([self._kaplan_meier(train) for train, _ in self.folds])
        return np.mean(concordances), 1 - error / baseline

    def _kaplan_meier(self, rows):
        knots, survival = kaplan_meier_estimator(self.event[rows], self.time[rows])
        return np.append(1, survival)[np.searchsorted(knots, self.times, "right")]

    def _brier(self, curves_by_fold):
        curves = np.empty((len(self.y), len(self.times)))
        for (_, test), own in zip(self.folds, curves_by_fold, strict=True):
            curves[test] = own
        return brier_score(self.y, self.y, curves, self.times)[1].mean()


def ours(model, table):
    for train, test in table.folds:
        model.fit(table.X.iloc[train], table.y[train])
        rows = table.X.iloc[test]
        yield model.predict(rows), model.predict_survival(rows, table.times)


def scikit_survival(table):
    X = pd.get_dummies(table.X, drop_first=True).to_numpy(float)
    for train, test in table.folds:
        model = RandomSurvivalForest(random_state=0).fit(X[train], table.y[train])
        curves = [curve(table.times) for curve in model.predict_survival_function(X[test])]
        yield model.predict(X[test]), curves


def r_peer(model, table):
    fold = np.empty(len(table.y), int)
    for k, (_, test) in enumerate(table.folds):
        fold[test] = k
    # Prefixed, or R would read levels such as "1" and "2" as numbers.
    factors = table.X.select_dtypes(exclude="number").astype(str).radd("level ")
    return in_r(
        R_FOLDS.format(model=R_MODELS[model]),
        data=table.X.assign(**factors, time=table.time, event=table.event.astype(int)),
        folds=pd.DataFrame({"fold": fold}),
        times=pd.DataFrame({"time": table.times}),
    )


SURVIVAL_MODELS = {
    "RandomSurvivalForest": partial(ours, st.RandomSurvivalForest(random_state=0)),
    "ranger maxstat": partial(r_peer, "ranger maxstat"),
    "randomForestSRC": partial(r_peer, "randomForestSRC"),
    "scikit-survival": scikit_survival,
    "SurvivalTree": partial(ours, st.SurvivalTree()),
    "ctree": partial(r_peer, "ctree"),
}


def survival_scores(name):
    table = SurvivalTable(name)
    return [table.scores(list(predict(table))) for predict in SURVIVAL_MODELS.values()]


def from_file(name, target, unused=()):
    frame = pd.read_csv(DATA / f"{name}.csv").dropna(subset=target)
    return frame.drop(columns=[target, *unused]), frame[target]


def class_tables():
    X, eta = synthetic.table(2000)
    return {
        "iris": datasets.load_iris(return_X_y=True, as_frame=True),
        "wine": datasets.load_wine(return_X_y=True, as_frame=True),
        "breast cancer": datasets.load_breast_cancer(return_X_y=True, as_frame=True),
        "digits": datasets.load_digits(return_X_y=True, as_frame=True),
        "titanic": from_file("titanic", "survived", ["name"]),
        "nhanes": from_file("nhanes", "HI_CHOL", ["SDMVPSU", "SDMVSTRA", "WTMEC2YR"]),
        "mgus2 cause": from_file("mgus2", "cause", ["id", "time"]),
        "synthetic": (X, synthetic.classes(eta).astype(str)),
    }


def number_tables():
    X, eta = synthetic.table(2000)
    friedman_X, friedman_y = datasets.make_friedman1(1000, noise=1, random_state=0)
    return {
        "diabetes": datasets.load_diabetes(return_X_y=True, as_frame=True),
        "titanic age": from_file("titanic", "age", ["name"]),
        "mgus2 hgb": from_file("mgus2", "hgb", ["id", "time", "cause"]),
        "lung ph.karno": from_file("lung", "ph.karno", ["inst", "time", "status"]),
        "gbsg2 age": from_file("gbsg2", "age", ["time", "cens"]),
        "Friedman 1": (pd.DataFrame(friedman_X).add_prefix("x"), friedman_y),
        "synthetic": (X, synthetic.numbers(eta)),
    }


def class_scores(model, X, y):
    """Accuracy, and the Brier score summed over the classes."""
    codes = np.unique(y, return_inverse=True)[1]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    shares = cross_val_predict(model, X, codes, cv=folds, method="predict_proba")
    misses = shares - np.eye(codes.max() + 1)[codes]
    return np.mean(shares.argmax(axis=1) == codes), (misses**2).sum(axis=1).mean()


def number_scores(model, X, y):
    predicted = cross_val_predict(model, X, y, cv=KFold(5, shuffle=True, random_state=0))
    return (1 - np.mean((y - predicted) ** 2) / np.var(y),)


def beside_scikit_learn(own, peer, tables, score):
    def scores(name):
        X, y = tables[name]
        dummies = pd.get_dummies(X, drop_first=True).astype(float)
        return [
            score(own(random_state=0), X, y),
            score(peer(random_state=0), dummies, y),
            score(own(**alike), X, y),
            score(peer(**alike), dummies, y),
        ]

    alike = {"n_estimators": 100, "min_samples_leaf": 5, "random_state": 0}
    models = [own.__name__, "scikit-learn"]
    report([*models, *(f"{model}, 100 trees, leaves of 5" for model in models)], tables, scores)


def report(models, names, scores):
    def cells(row):
        return [" / ".join(f"{score:.3f}" for score in own) for own in row]

    def rows():
        found = []
        for name in names:
            found.append(scores(name))
            yield [name, *cells(found[-1])]
        yield ["mean", *cells(np.mean(found, axis=0))]

    print_table(["table", *models], rows())


def main(parts):
    warnings.simplefilter("ignore", st.DataWarning)  # rare levels are missing from some folds
    for part, names in {"confirmation": CONFIRMATION, "development": DEVELOPMENT}.items():
        if part in parts:
            print(f"\nConcordance / Brier skill on the {part} tables")
            report(SURVIVAL_MODELS, names, survival_scores)
    if "classes" in parts:
        print("\nAccuracy / Brier score")
        tables = class_tables()
        beside_scikit_learn(st.ForestClassifier, RandomForestClassifier, tables, class_scores)
    if "numbers" in parts:
        print("\nR squared")
        tables = number_tables()
        beside_scikit_learn(st.ForestRegressor, RandomForestRegressor, tables, number_scores)


if __name__ == "__main__":
    main(sys.argv[1:] or ["confirmation", "development", "classes", "numbers"])
