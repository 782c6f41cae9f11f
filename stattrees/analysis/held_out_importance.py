"""How much each predictor matters to a model that has no out-of-bag cases."""

from typing import Any

import numpy as np
import pandas as pd

from stattrees.analysis.folds import Cases
from stattrees.analysis.predicting import copies, expected, needed_columns, squared_errors

N_FOLDS = 5
# A fold is tested on a sample of at most so many cases. With that many, one fold is enough.
_ENOUGH_CASES = 10_000


def _losses(model: Any, X: pd.DataFrame, cases: Cases) -> np.ndarray:
    """Each case's Brier score or squared error, with a row for each copy of the cases in X."""
    predicted = expected(model, X, cases.outcome)
    return squared_errors(predicted.reshape(-1, len(cases.rows), predicted.shape[1]), cases.outcome)


def _rises(model: Any, cases: Cases, random: np.random.Generator) -> np.ndarray:
    """Cases by predictors: the loss with that predictor permuted, less the loss without."""
    names, used, n = cases.study.predictors, model.predictors_used_, len(cases.rows)
    X = needed_columns(model, cases.X)
    before, rises = _losses(model, X, cases), np.zeros((n, len(names)))
    for numbers, permuted in copies(X, len(used)):
        for k, j in enumerate(used[numbers]):
            rows = np.tile(np.arange(n), (len(numbers), 1))
            rows[k] = random.permutation(n)
            permuted[names[j]] = X[names[j]].iloc[rows.ravel()].reset_index(drop=True)
        rises[:, used[numbers]] = (_losses(model, permuted, cases) - before).T
    return rises


def held_out_importance(study: Any) -> pd.DataFrame:
    """The rise in cross-validated loss when a predictor is permuted among the held-out cases."""
    random, rises = np.random.default_rng(0), []
    for train, test in Cases.of(study).folds(N_FOLDS):
        test = test.subsample(_ENOUGH_CASES / test.n).one_per_row()
        rises.append(_rises(train.refit(), test, random))
        if sum(map(len, rises)) >= _ENOUGH_CASES:
            break
    rise = np.concatenate(rises)
    table = {
        "predictor": study.predictors,
        "importance": rise.mean(axis=0),
        "standard_error": rise.std(axis=0, ddof=1) / np.sqrt(len(rise)),
    }
    return pd.DataFrame(table).sort_values(
        "importance", ascending=False, kind="stable", ignore_index=True
    )
