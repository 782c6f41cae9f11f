"""The tree against a main-effects regression, on the same folds."""

import numpy as np
import pandas as pd

from stattrees.analysis.folds import Cases
from stattrees.analysis.predicting import as_columns, expected, quietly
from stattrees.analysis.regression_terms import Terms
from stattrees.inputs.errors import InputError
from stattrees.inputs.targets import Classes, Survival
from stattrees.stats.brier import brier_skill
from stattrees.stats.kaplan_meier import EventTable

N_FOLDS = 5
MODELS = ["tree", "main effects"]


def cross_validated(terms: Terms) -> tuple[pd.DataFrame, list[str]]:
    """One minus the held-out squared error over that of a model without predictors."""
    cases, scores, notices = terms.cases, np.full((N_FOLDS, 2), np.nan), []
    if cases.design and cases.design.clustered and cases.n_units < N_FOLDS:
        notices.append("There are too few clusters to cross-validate.")
    elif terms.effective_size < 2 * N_FOLDS:
        notices.append("There are too few cases or events to cross-validate.")
    else:
        for fold, (train, test) in enumerate(cases.folds(N_FOLDS)):
            times = _times(train)
            predicted = _regress(train, test, list(terms.main_effects), times)
            scores[fold, 1] = _skill(train, test, predicted, times)
            try:
                scores[fold, 0] = _skill(train, test, _regrow(train, test, times), times)
            except InputError as error:
                notices = [f"The tree cannot be regrown in every fold. {error}"]
    error_of_mean = scores.std(axis=0, ddof=1) / np.sqrt(N_FOLDS)
    table = {"model": MODELS, "explained": scores.mean(axis=0), "standard_error": error_of_mean}
    return pd.DataFrame(table), notices


def _times(cases: Cases) -> np.ndarray:
    """For survival, the deciles of the event times."""
    if not isinstance(outcome := cases.outcome, Survival):
        return np.empty(0)
    events = (cases.row_weights * outcome.event).cumsum()
    return np.unique(outcome.time[np.searchsorted(events, events[-1] * np.arange(1, 10) / 10)])


def _regress(train: Cases, test: Cases, wanted: list[int], times: np.ndarray) -> np.ndarray:
    terms, new = Terms(train, wanted), Terms(test, wanted).values
    model = terms.model()
    beta = model.estimate().coefficients
    columns = [terms.main_effect(j, new[j]) for j in terms.main_effects]
    X = np.column_stack([np.ones(len(test.rows)), *columns])
    if isinstance(train.outcome, Survival):
        return model.predict_survival(beta, X, times)
    if isinstance(train.outcome, Classes):
        return np.exp(model.log_shares(beta, X))
    return model.predict_mean(beta, X)[:, None]


def _regrow(train: Cases, test: Cases, times: np.ndarray) -> np.ndarray:
    tree = train.refit()
    if not isinstance(train.outcome, Classes):
        return expected(tree, test.X, train.outcome, times)
    # The fold may lack a class, and the regressions may have pooled some.
    row_of = {label: row for row, label in enumerate(train.y.tolist())}
    rows = [row_of[label] for label in tree.classes_.tolist()]
    with quietly():
        return tree.predict_proba(test.X) @ as_columns(train.outcome)[rows]


def _skill(train: Cases, test: Cases, predicted: np.ndarray, times: np.ndarray) -> float:
    if isinstance(known := train.outcome, Survival) and isinstance(new := test.outcome, Survival):
        table = EventTable.of(known.time, known.event, train.row_weights)
        return brier_skill(new.time, new.event, test.row_weights, predicted, times, table)
    mean = np.average(as_columns(known), axis=0, weights=train.row_weights)
    error, baseline = (
        (test.row_weights @ (as_columns(test.outcome) - own) ** 2).sum()
        for own in (predicted, mean)
    )
    return 1 - error / baseline if baseline > 0 else np.nan
